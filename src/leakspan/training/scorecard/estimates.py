"""From noisy sums of residuals to a table of points. All of it is post-processing: it sees no data.

Each noisy sum gives a Newton estimate of every cell's points. The estimates are averaged, later ones counting
more, and the average is shrunk by a Gaussian prior: towards zero and, along a number, towards its neighbours.
The prior's size is learnt from the table itself (MacKay 1992), so a column that says little is kept quiet.
"""

import math

import numpy as np

from leakspan.core.arrays import Floats
from leakspan.training.scorecard.axes import Axis, Ranges
from leakspan.training.scorecard.residuals import slopes

# Deviations of the prior, in log-odds or in deviations of the label.
_GROUP_SPREAD = 0.35
_RANGE_SPREAD = 0.7
_NEIGHBOUR_SPREAD = 0.14
_PAIR_SPREAD = 0.3
# The prior's own size counts for as much as this many well-measured cells.
_PRIOR_CELLS = 2.0
_FIRST_STEP = 0.85
# A cell's noisy size may be far too small. These keep its points from running away.
_WIDEST_PRIOR = 16.0
_LONGEST_STEP = 2.0
_WIDEST_POINTS = 12.0
_WIDEST_LOCAL_POINTS = 3.0


class Estimate:
    """One table's `points` so far, with a row for each cell. `people` is each cell's noisy size."""

    def __init__(self, axes: tuple[Axis, ...], people: Floats, base: Floats, *, is_number: bool) -> None:
        self.axes, self.people, self.updates = axes, people, 0
        self.points = np.zeros((len(people), len(base)))
        self._base, self._is_number = base, is_number
        self._prior, self._prior_variance = _prior(axes), 1.0
        self._mean, self._noise_variance = np.zeros_like(self.points), 0.0

    @property
    def importance(self) -> float:
        """The deviation of the points among people."""
        shares = self.people / max(self.people.sum(), 1e-9)
        return math.sqrt(float(np.sum(shares @ (self.points - shares @ self.points) ** 2)))

    def update(self, sums: Floats, noise: float) -> Floats:
        """Take in each cell's sum of residuals, whose noise has this deviation. Gives the points' change."""
        weight = _FIRST_STEP / (1 + self.updates / 2)
        self.updates += 1
        slope, variance = slopes(
            self._base + self.points.clip(-_WIDEST_LOCAL_POINTS, _WIDEST_LOCAL_POINTS),
            is_number=self._is_number,
        )
        people = np.maximum(self.people, 1e-9)[:, None]
        self._mean += weight * (self.points + sums / (people * slope) - self._mean)
        self._noise_variance = (1 - weight) ** 2 * self._noise_variance + (weight * noise) ** 2
        precisions = (people * slope) ** 2 / (self._noise_variance + people * variance)
        points = self._shrunk(precisions).clip(self.points - _LONGEST_STEP, self.points + _LONGEST_STEP)
        points = points.clip(-_WIDEST_POINTS, _WIDEST_POINTS)
        if points.shape[1] > 1:
            # What all the classes share changes no probability.
            points -= points.mean(axis=1, keepdims=True)
        change: Floats = points - self.points
        self.points = points
        return change

    def _shrunk(self, precisions: Floats) -> Floats:
        prior = self._prior / self._prior_variance
        if prior.ndim == 1:
            kept = precisions / (precisions + prior[:, None])
            points = kept * self._mean
            size, measured = np.sum(self._prior[:, None] * points**2), kept.sum()
        else:
            covariances = np.linalg.inv(prior + precisions.T[:, :, None] * np.eye(len(prior)))
            points = np.einsum("kij,jk->ik", covariances, precisions * self._mean)
            size = np.sum(points * (self._prior @ points))
            measured = np.einsum("kii,ik->", covariances, precisions)
        self._prior_variance = min(float((size + _PRIOR_CELLS) / (measured + _PRIOR_CELLS)), _WIDEST_PRIOR)
        return np.ascontiguousarray(points)


def _prior(axes: tuple[Axis, ...]) -> Floats:
    """The prior's precision: a matrix or, for a single category, its diagonal."""
    cells = math.prod(axis.size for axis in axes)
    if len(axes) == 1 and not isinstance(axes[0], Ranges):
        return np.full(cells, _GROUP_SPREAD**-2)
    if len(axes) == 2:
        return np.eye(cells) / _PAIR_SPREAD**2
    precision = np.eye(cells) / _RANGE_SPREAD**2
    # The bin of missing values is nobody's neighbour.
    steps = np.diff(np.eye(cells)[:-1], axis=0)
    return precision + steps.T @ steps / _NEIGHBOUR_SPREAD**2
