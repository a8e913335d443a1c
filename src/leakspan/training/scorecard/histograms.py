"""A number's private histogram and bins, with a second look where loose bounds left most people in one cell.

The two looks share the price of one histogram. Whether and where to look again is decided from the first
noisy answer, and not looking is the same as ignoring the second answer.
"""

import math
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from leakspan.core.arrays import Floats, Integers
from leakspan.mechanisms.binning import NumberBins, equal_runs, measured_bins
from leakspan.mechanisms.binning_grid import Grid
from leakspan.training.meter import Meter

_Item = TypeVar("_Item", bound=np.generic)

_SECOND_LOOK_SHARE = 0.25
_CROWDED_SHARE = 0.3
_SIGNIFICANT_DEVIATIONS = 6
_FAR_FROM_ZERO = 8


@dataclass(frozen=True, eq=False)
class Histogram:
    """For each cell: its `least` and `greatest` value, its noisy `mass`, and its bin among the `runs`."""

    least: Floats
    greatest: Floats
    mass: Floats
    runs: Integers
    missing: float

    @property
    def cuts(self) -> tuple[float, ...]:
        return tuple(self.least[1:][np.diff(self.runs) > 0].tolist())

    @property
    def people(self) -> Floats:
        """The size of each bin, and then that of the missing values."""
        return np.append(np.bincount(self.runs, self.mass), self.missing)


def private_histogram(
    values: Floats, grid: Grid, meter: Meter, noise: float, count: int, *, smooth: bool = False
) -> Histogram:
    """About `count` bins, for the price of one query with this `noise`. NaN is a missing value.

    `smooth` is slower, and gives tails that are good enough for a mean.
    """

    def look(seen: Floats, within: Grid, share: float) -> NumberBins:
        return measured_bins(
            lambda cells, size, sigma: meter.counts(cells(seen), size, sigma),
            within,
            noise / math.sqrt(share),
            count,
            smooth=smooth,
        )

    if np.all(np.diff(grid.edges) == 1):
        return _histogram(look(values, grid, 1))
    first = look(values, grid, 1 - _SECOND_LOOK_SHARE)
    outer, edges = _histogram(first), first.grid.edges
    enough = max(_CROWDED_SHARE * outer.mass.sum(), _SIGNIFICANT_DEVIATIONS * first.sigma)
    crowded = np.flatnonzero((np.diff(edges) > 1) & (first.noisy[:-1] > enough))
    if not len(crowded):
        return outer

    start, end = max(crowded[0] - 1, 0), min(crowded[-1] + 2, len(outer.mass))
    low, high = int(edges[start]), int(edges[end]) - 1
    is_even = grid.even or (low * high > 0 and _FAR_FROM_ZERO * min(abs(low), abs(high)) > max(-low, high))
    cells = first.grid.cells(values)
    inside = np.where((start <= cells) & (cells < end), values, np.nan)
    second = look(inside, replace(first.grid, low=low, high=high, even=is_even), _SECOND_LOOK_SHARE)
    inner = _histogram(second)

    def spliced(wide: NDArray[_Item], narrow: NDArray[_Item]) -> NDArray[_Item]:
        return np.concatenate([wide[:start], narrow, wide[end:]])

    mass, alone = spliced(outer.mass, inner.mass), spliced(_point_masses(first), _point_masses(second))
    least, greatest = spliced(outer.least, inner.least), spliced(outer.greatest, inner.greatest)
    return Histogram(least, greatest, mass, equal_runs(mass, count, alone), outer.missing)


def _histogram(bins: NumberBins) -> Histogram:
    grid = bins.grid
    least, greatest = grid.values(grid.edges[:-1]), grid.values(grid.edges[1:] - 1)
    return Histogram(least, greatest, bins.mass[:-1], bins.of_cell[:-1], float(bins.mass[-1]))


def _point_masses(bins: NumberBins) -> NDArray[np.bool_]:
    alone: NDArray[np.bool_] = bins.apart[bins.of_cell[:-1]] & (np.diff(bins.grid.edges) == 1)
    return alone
