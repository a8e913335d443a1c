"""Quantiles and their confidence intervals, by the exponential mechanism on a public grid.

For the quantile p = a/d of n rows, a grid point's score is minus its distance in rank from the quantile:
max(0, d·below − a·n, d·above − (d − a)·n), where `below` and `above` count the rows on each side of it. Some
point always scores 0, ties or not.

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
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakspan.core.randomness import Randomness
from leakspan.mechanisms.selection import exponential_choice
from leakspan.statistics.aggregates import Histogram
from leakspan.statistics.measures import Quantile
from leakspan.statistics.pricing import Noise

# More rows than any table has; it keeps scores within 64 bits when ε is tiny.
_LARGEST_MARGIN = 2**45
# Wider stretches are fewer, which narrows the margin, but their edges lie further out.
_WIDENING = 2**0.25


@dataclass(frozen=True, eq=False)
class Runs:
    """The grid, cut into runs of points that score alike: each one's first point, length and score."""

    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    scores: NDArray[np.int64]


def rank_margin(measure: Quantile, noise: Noise, alpha: float) -> int:
    rows = noise.scale / measure.share.denominator * math.log(len(_distances(measure.grid.width)) / alpha)
    return min(math.ceil(rows), _LARGEST_MARGIN)


def aims(measure: Quantile, noise: Noise, alpha: float) -> tuple[int, int, int]:
    """The target ranks of the value, the low end and the high end, in rows above the quantile."""
    margin = rank_margin(measure, noise, alpha)
    return 0, -margin, margin


def scored_runs(measure: Quantile, histogram: Histogram, aim: int) -> Runs:
    """`aim` is public, so it changes no sensitivity. The grid's ends stand for all that lies beyond them."""
    grid, share = measure.grid, measure.share
    cuts = np.concatenate([[grid.low, grid.low + 1, grid.high], histogram.points, histogram.points + 1])
    starts = np.unique(cuts[cuts <= grid.high])
    running = np.concatenate([[0], np.cumsum(histogram.counts)])
    below = running[np.searchsorted(histogram.points, starts, side="left")]
    up_to = running[np.searchsorted(histogram.points, starts, side="right")]
    target = share.numerator * int(running[-1]) + share.denominator * aim
    too_high = np.where(starts > grid.low, share.denominator * below - target, 0)
    too_low = np.where(starts < grid.high, target - share.denominator * up_to, 0)
    return Runs(starts, np.diff(starts, append=grid.high + 1), -np.maximum(0, np.maximum(too_high, too_low)))


def draw_quantile(
    measure: Quantile, histogram: Histogram, noise: Noise, alpha: float, randomness: Randomness
) -> tuple[int, ...]:
    """Three points of the grid: the value, the low end and the high end."""
    grid, weight = measure.grid, 1 / noise.scale
    centred, lower, higher = (scored_runs(measure, histogram, aim) for aim in aims(measure, noise, alpha))
    run = exponential_choice(centred.scores, weight, randomness, centred.lengths)
    value = int(centred.starts[run]) + randomness.below(int(centred.lengths[run]))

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
