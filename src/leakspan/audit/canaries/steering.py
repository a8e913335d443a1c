"""The search for two records whose gradients stay far apart all through training.

A canary that is built at one set of weights fades: the weights move, its two gradients stop being opposite,
and the other records undo its push. So the gap between the two sides is averaged along pilot trajectories,
and counts only in the directions that the data leaves free.
"""

from dataclasses import dataclass

import numpy as np

from leakspan.audit.canaries.allowed import AllowedRows
from leakspan.audit.canaries.trajectories import Trajectories
from leakspan.core.arrays import Floats, Labels
from leakspan.training.networks.descent import descend, final
from leakspan.training.networks.network import Weights
from leakspan.training.networks.recipe import Recipe

STEPS = 120
_SEARCH = Recipe(optimiser="adam", steps=STEPS, learning_rate=0.1)
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Freedom:
    """How much of a push the other records leave in place, along each direction of (features, 1).

    Where the inputs have the second moment λ, a share 1/(1 + κλ) is left, for a stiffness κ. `undone` holds
    the rest, with one row for each pair of records and one column for each of `directions`.
    """

    directions: Floats
    undone: Floats

    def of(self, pairs: Floats) -> Floats:
        """What is left of pushes along (pairs, 2, features), with the bias last."""
        pushes = _with_bias(pairs)
        return pushes - ((pushes @ self.directions.T) * self.undone[:, None]) @ self.directions


def freedom_of(features: Floats, stiffnesses: Floats) -> Freedom:
    _, spreads, directions = np.linalg.svd(_with_bias(features), full_matrices=False)
    return Freedom(directions, 1 - 1 / (1 + np.outer(stiffnesses, spreads**2 / len(features))))


@dataclass(frozen=True, eq=False)
class Gap:
    """The length of the push by which two sides differ. Side i's gradient counts `signs[i]` times."""

    trajectories: Trajectories
    freedom: Freedom
    labels: Labels
    signs: Floats

    def __call__(self, pairs: Floats) -> tuple[Floats, Floats]:
        """For each of (pairs, 2, features): the mean length over the pilots, and its derivative."""
        count, _, inputs = pairs.shape
        flat, backward = self.trajectories.errors(pairs.reshape(-1, inputs), self.labels.ravel())
        errors = flat.reshape(len(flat), count, 2, -1) * self.signs[:, None]
        left, dense = self.freedom.of(pairs), self.trajectories.dense
        overlaps = _with_bias(pairs) @ left.swapaxes(1, 2) if dense else np.ones((count, 2, 2))
        products = errors @ errors.swapaxes(2, 3)
        lengths = np.sqrt(np.maximum((products * overlaps).sum(axis=(2, 3), keepdims=True), _TINY))

        by_errors = overlaps @ errors / lengths / len(flat) * self.signs[:, None]
        slope = backward(by_errors.reshape(flat.shape)).reshape(pairs.shape)
        if dense:
            slope = slope + (products / lengths).mean(axis=0) @ left[..., :-1]
        return lengths.mean(axis=0)[:, 0, 0], slope


def steer(gap: Gap, starts: Floats, allowed: AllowedRows | None) -> Floats:
    """Raise the gap of each pair by Adam, and return the best point that each reached.

    With `allowed`, the first half of the search moves among mixtures of rows, and the rest among rows.
    """
    inputs = starts.shape[-1]
    unit = np.sqrt(np.mean(starts**2)) if allowed is None else np.subtract(*allowed.bounds[::-1])
    best, longest = starts.copy(), np.full(len(starts), -np.inf)
    steps = iter(range(STEPS))

    def slope(position: Weights) -> Floats:
        pairs, is_legal = starts + unit * position[0], True
        if allowed is not None:
            is_legal = next(steps) >= STEPS // 2
            nearest = allowed.nearest if is_legal else allowed.nearest_mixture
            pairs = nearest(pairs.reshape(-1, inputs)).reshape(starts.shape)
        lengths, by_pairs = gap(pairs)
        better = is_legal & (np.nan_to_num(lengths) > longest)
        best[better], longest[better] = pairs[better], np.nan_to_num(lengths[better])
        slope: Floats = -np.nan_to_num(unit * by_pairs).ravel()
        return slope

    final(descend(_SEARCH, (np.zeros_like(starts),), slope))
    return best


def _with_bias(features: Floats) -> Floats:
    rows: Floats = np.concatenate([features, np.ones_like(features[..., :1])], axis=-1, dtype=np.float64)
    return rows
