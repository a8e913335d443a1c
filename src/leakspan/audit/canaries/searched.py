"""The searched canary: the real record, and the other label, that the training exposes most.

Wherever the data constrains the model well, the other records' gradients undo a canary's effect on the
weights. So we look for a large gradient in a direction that the data leaves free. All the runs here are
pilots with seeds of their own: the runs that count towards the bound start afresh.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from leakspan.audit.canaries.design import Dataset, Design, Record, two_labels
from leakspan.audit.games.trials import Arena
from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Adjacency
from leakspan.core.randomness import simulator

_MOST_PILOTS, _FEWEST_PILOTS = 600, 8
_MOST_PAIRS = 16
_LONGEST_SHORTLIST, _SHORTEST_SHORTLIST = 20, 2
_MOST_CANDIDATES = 5000
_MOST_LOGITS = 2**23
_TINY = 1e-12


@dataclass(frozen=True)
class _Candidate:
    design: Design
    spread: float


def searched(game: Adjacency, arena: Arena, counted_runs: int) -> Design:
    """Shortlist records with pilot runs, then pick the best of them with paired runs.

    Each of the two stages trains about a quarter as many models as the audit itself, and 640 at most.
    """
    budget = counted_runs // 4
    pairs = int(np.clip(budget // (2 * _LONGEST_SHORTLIST), 1, _MOST_PAIRS))
    length = int(np.clip(budget // (2 * pairs), _SHORTEST_SHORTLIST, _LONGEST_SHORTLIST))
    shortlist = _shortlist(game, arena, int(np.clip(budget, _FEWEST_PILOTS, _MOST_PILOTS)), length)

    # With common noise, the two sides of a pair differ by the canary's effect alone.
    arms = [arm for candidate in shortlist for arm in (candidate.design.side0, candidate.design.side1)]
    means = arena.paired_terms(arms, pairs).sum(axis=2).mean(axis=1)
    separations = (means[1::2] - means[::2]) / [candidate.spread + _TINY for candidate in shortlist]
    return shortlist[int(np.argmax(separations))].design


def _shortlist(game: Adjacency, arena: Arena, pilots: int, length: int) -> list[_Candidate]:
    data = arena.data
    affordable = max(length, min(_MOST_CANDIDATES, _MOST_LOGITS // (pilots * data.classes)))
    rows = simulator(arena.seed, "candidates").permutation(data.rows)[:affordable]
    candidates = data.take(rows)
    logits = arena.pilot_logits(candidates.features, pilots)

    own = np.take_along_axis(logits, candidates.labels[None, :, None], axis=2)
    spreads = (own - logits).std(axis=0)
    shares = softmax(logits, axis=2).mean(axis=0)
    lengths = np.sqrt(np.sum(candidates.features**2, axis=1, keepdims=True) + 1)
    promise = _gradient_gaps(game, candidates, shares, arena.subject.recipe.clip / lengths) * spreads
    promise[np.arange(len(rows)), candidates.labels] = -1

    shortlist = []
    for position in np.argsort(-promise.max(axis=1), kind="stable")[:length]:
        record, rival = candidates.record(position), int(np.argmax(promise[position]))
        spread = float(spreads[position, rival])
        if game is Adjacency.ADD_REMOVE and shares[position, rival] < shares[position, record.label]:
            # Only one of the two labels enters the game, and the less likely one has the larger gradient.
            record, rival = Record(record.features, rival), record.label
        shortlist.append(_Candidate(two_labels(game, record, rival, target=int(rows[position])), spread))
    return shortlist


def _gradient_gaps(game: Adjacency, candidates: Dataset, shares: Floats, longest: Floats) -> Floats:
    """For each record and other label: the gap between the sides' clipped gradients, per unit of input.

    In a linear model the gradient under label k is (shares − one-hot k) ⊗ input, so only those errors
    matter, scaled down to `longest`. For other models this is a guide, which the paired runs then test.
    """
    outputs = 0.5 if candidates.classes == 2 else 1.0  # One sigmoid has one of a softmax's two errors.
    squared = np.sum(shares**2, axis=1, keepdims=True)
    norms = np.sqrt(outputs * np.maximum(squared - 2 * shares + 1, _TINY))
    scales = np.minimum(1, longest / norms)
    own_share, own_norm, own_scale = (
        np.take_along_axis(values, candidates.labels[:, None], axis=1) for values in (shares, norms, scales)
    )
    clipped, own_clipped = scales * norms, own_scale * own_norm
    if game is Adjacency.ADD_REMOVE:
        return np.asarray(np.maximum(clipped, own_clipped))
    products = outputs * (squared - shares - own_share) * scales * own_scale
    gaps: Floats = np.sqrt(np.maximum(clipped**2 + own_clipped**2 - 2 * products, 0))
    return gaps
