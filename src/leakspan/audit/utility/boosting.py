"""Small gradient-boosted trees (Friedman, 2002): the yardstick that `compare` trains on both tables.

They need no extra, and take a target between 0 and 1, as a generalised label gives.
"""

import numpy as np
from scipy.special import expit

from leakspan.core.arrays import Floats, Integers

_ROUNDS, _DEPTH, _RATE = 80, 4, 0.12
_BINS = 64
_MOST_ROWS_A_ROUND = 10_000
_PENALTY = 5.0


def boosted_scores(features: Floats, target: Floats, test: Floats, *, logistic: bool) -> Floats:
    """Learn `target` from `features`, and give the log-odds or the value predicted for each row of `test`."""
    rows = len(target)
    cells = np.column_stack([_binned(*pair) for pair in zip(features.T, test.T, strict=True)])
    mean = float(np.clip(target.mean(), 1e-6, 1 - 1e-6) if logistic else target.mean())
    scores = np.full(len(cells), np.log(mean / (1 - mean)) if logistic else mean)
    draw = np.random.default_rng(0)
    for _ in range(_ROUNDS):
        batch = draw.choice(rows, min(rows - rows // 3, _MOST_ROWS_A_ROUND), replace=False)
        fitted = expit(scores[batch]) if logistic else scores[batch]
        curvatures = fitted * (1 - fitted) if logistic else np.ones(len(batch))
        scores += _RATE * _tree(cells, batch, target[batch] - fitted, curvatures)
    return scores[rows:]


def _binned(learnt: Floats, tested: Floats) -> Integers:
    """The bins of both, cut halfway between values that were learnt from. Bin 0 is for NaN."""
    known, both = learnt[~np.isnan(learnt)], np.append(learnt, tested)
    if not len(known):
        return np.zeros(len(both), np.int64)
    values = np.unique(known)
    below = np.arange(len(values))
    if len(values) >= _BINS:
        quantiles = np.quantile(known, np.arange(1, _BINS - 1) / (_BINS - 1), method="inverted_cdf")
        below = np.searchsorted(values, np.unique(quantiles))
    below = below[below < len(values) - 1]
    return np.where(np.isnan(both), 0, 1 + np.searchsorted(values[below] / 2 + values[below + 1] / 2, both))


def _tree(cells: Integers, batch: Integers, residuals: Floats, curvatures: Floats) -> Floats:
    """Grow one tree on the `batch`, level by level, and give its Newton step for every row."""
    columns = cells.shape[1]
    slots = cells[batch] + np.arange(columns) * _BINS
    repeated = [np.repeat(figure, columns) for figure in (residuals, curvatures)]
    everyone, nodes = np.arange(len(cells)), np.zeros(len(cells), np.int64)
    for level in range(_DEPTH):
        shape = (2**level, columns, _BINS)
        places = (slots + nodes[batch, None] * columns * _BINS).ravel()
        pull, weight = (
            np.bincount(places, figure, int(np.prod(shape))).reshape(shape).cumsum(axis=2)
            for figure in repeated
        )
        gains = pull**2 / (weight + _PENALTY)
        gains += (pull[..., -1:] - pull) ** 2 / (weight[..., -1:] - weight + _PENALTY)
        column, cut = np.divmod(gains.reshape(2**level, -1).argmax(axis=1), _BINS)
        nodes = 2 * nodes + (cells[everyone, column[nodes]] > cut[nodes])
    pull, weight = (np.bincount(nodes[batch], figure, 2**_DEPTH) for figure in (residuals, curvatures))
    return (pull / (weight + _PENALTY))[nodes]
