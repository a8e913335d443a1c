"""A quantile by the exponential mechanism on a public grid.

For the quantile p = a/d of n rows, a grid point's score is minus its distance in rank from the quantile:
max(0, d·below − a·n, d·above − (d − a)·n), where `below` and `above` count the rows on each side of it. Some
point always scores 0, ties or not.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from leakspan.core.randomness import Randomness
from leakspan.mechanisms.bounding import Quantile, Value
from leakspan.mechanisms.selection import exponential_choice


@dataclass(frozen=True, eq=False)
class Histogram:
    """The grid points that hold any row, ascending, and the number of rows on each."""

    points: NDArray[np.int64]
    counts: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Runs:
    """The grid, cut into runs of points that score alike: each one's first point, length and score."""

    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    scores: NDArray[np.int64]

    def draw(self, weight: Fraction, randomness: Randomness) -> int:
        """A point, with probability proportional to exp(weight·score)."""
        run = exponential_choice(self.scores, weight, randomness, self.lengths)
        return int(self.starts[run]) + randomness.below(int(self.lengths[run]))


def scored_runs(measure: Quantile[Value], histogram: Histogram, aim: int) -> Runs:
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
