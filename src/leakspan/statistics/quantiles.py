"""Quantiles and their confidence intervals, by the exponential mechanism on a public grid.

For the quantile p = a/d, a grid point's score is minus its distance in rank from the quantile (see
`mechanisms.quantiles`).

The value is drawn first. Each end of its interval then targets a rank `rank_margin` rows further out, and
chooses among K stretches of the grid that widen away from the value. A stretch has the score of its best
point, so it has the sensitivity of one point. The stretches depend on the data only through the value, which
is already paid for.

The end is the outer edge of the chosen stretch. If that edge misses the true quantile, the whole stretch is
`margin` rows off its target, which happens with probability at most K·exp(−d·margin/scale) = α. Only the end
on the true quantile's side of the value can miss, so the two ends need not share α.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from leakspan.core.randomness import Randomness
from leakspan.mechanisms.quantiles import Histogram, Runs
from leakspan.mechanisms.quantiles import scored_runs as scored_runs
from leakspan.mechanisms.selection import exponential_choice
from leakspan.statistics.measures import Quantile
from leakspan.statistics.pricing import Noise

# More rows than any table has; it keeps scores within 64 bits when ε is tiny.
_LARGEST_MARGIN = 2**45
# Wider stretches are fewer, which narrows the margin, but their edges lie further out.
_WIDENING = 2**0.25


def rank_margin(measure: Quantile, noise: Noise, alpha: float) -> int:
    rows = noise.scale / measure.share.denominator * math.log(len(_distances(measure.grid.width)) / alpha)
    return min(math.ceil(rows), _LARGEST_MARGIN)


def aims(measure: Quantile, noise: Noise, alpha: float) -> tuple[int, int, int]:
    """The target ranks of the value, the low end and the high end, in rows above the quantile."""
    margin = rank_margin(measure, noise, alpha)
    return 0, -margin, margin


def draw_quantile(
    measure: Quantile, histogram: Histogram, noise: Noise, alpha: float, randomness: Randomness
) -> tuple[int, ...]:
    """Three points of the grid: the value, the low end and the high end."""
    grid, weight = measure.grid, 1 / noise.scale
    centred, lower, higher = (scored_runs(measure, histogram, aim) for aim in aims(measure, noise, alpha))
    value = centred.draw(weight, randomness)

    distances = np.array(_distances(grid.width))
    lows = np.unique(np.maximum(value - distances, grid.low))
    highs = np.unique(np.minimum(value + distances, grid.high))
    low = lows[exponential_choice(_best_scores(lower, lows), weight, randomness)]
    high_starts = np.concatenate([[grid.low], highs[:-1] + 1])
    high = highs[exponential_choice(_best_scores(higher, high_starts), weight, randomness)]
    return value, int(low), int(high)


@functools.lru_cache(maxsize=64)
def _distances(width: int) -> tuple[int, ...]:
    """How far from the value an end may lie, in points of the grid."""
    distances = [0]
    while distances[-1] < width:
        distances.append(max(distances[-1] + 1, round(distances[-1] * _WIDENING)))
    return tuple(distances)


def _best_scores(runs: Runs, starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """The best score in each stretch. One begins at each of `starts`, and together they cover the grid."""
    cuts = np.union1d(runs.starts, starts)
    scores = runs.scores[np.searchsorted(runs.starts, cuts, side="right") - 1]
    return np.maximum.reduceat(scores, np.searchsorted(cuts, starts))
