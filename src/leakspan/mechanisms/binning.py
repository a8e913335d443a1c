"""Private binning: a noisy histogram on a public grid, then bins that keep point masses and tails.

Claim: `noisy_counts` and `private_bins` are μ-Gaussian differentially private, with μ = c/σ under
add/remove and √2·c/σ under substitution, when a person has at most c rows. A row falls in one cell of a
grid that does not depend on the other rows, so a person adds a vector of counts with length at most c. Two
such vectors have no negative entry, so they lie at most √2·c apart. The noise is a true Gaussian, rounded to
integers before any float is formed (see `rounded_gaussian`; the caller adds `sampler_delta` to its δ).
Everything after the noise is post-processing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.core.randomness import Randomness
from leakspan.mechanisms.binning_density import denoised, pooled, positive
from leakspan.mechanisms.binning_grid import Grid
from leakspan.mechanisms.rounded_gaussian import noise_grid

_FEW_CELLS = 12
_SLIVER = 0.004
_RARE_DEVIATIONS = 2
_MISSING_DEVIATIONS = 3.5
_EXPECTED_MISSING_DEVIATIONS = 0.5
_ROUNDNESS_SHARE = 0.02
_ROUNDNESS_SHARE_WITHOUT_STEP = 0.06

# Gives a noisy histogram, from: what maps values to cells, the number of cells, and the noise's deviation.
Counter: TypeAlias = Callable[[Callable[[Floats], Integers], int, float], Floats]


@dataclass(frozen=True, eq=False)
class Bins:
    """Groups of cells, numbered from 0. The last cell is that of missing values.

    For each cell, `of_cell` is its bin, `noisy` its noisy count, with deviation `sigma`, and `mass` a
    cleaned count that is never negative. `apart` marks the bins that are a point mass or the missing values.
    Where no missing values stand out from the noise, their cell has no mass and joins the heaviest bin.
    """

    of_cell: Integers
    noisy: Floats
    sigma: float
    mass: Floats
    apart: NDArray[np.bool_]

    @property
    def size(self) -> int:
        return len(self.apart)

    @property
    def masses(self) -> Floats:
        """The cleaned count of each bin."""
        return np.bincount(self.of_cell, self.mass).astype(np.float64)

    @property
    def has_missing(self) -> bool:
        """Whether the last bin is that of missing values."""
        return bool(self.mass[-1] > 0)


@dataclass(frozen=True, eq=False)
class NumberBins(Bins):
    """Bins of a number or a date: runs of the cells of `grid`, in order."""

    grid: Grid

    def of(self, values: Floats) -> Integers:
        """Each value's bin. NaN is missing."""
        return self.of_cell[self.grid.cells(values)]

    @property
    def cuts(self) -> Floats:
        """Where each ordered bin but the first begins: half a step below its least value."""
        starts = self.grid.edges[1:-1][np.diff(self.of_cell[:-1]) > 0]
        return self.grid.values(2 * starts - 1) / 2

    def quantile(self, share: float) -> float:
        """The value below which this share of the cleaned counts lies, missing values aside."""
        below = np.r_[0, np.cumsum(self.mass[:-1])]
        point = min(math.floor(np.interp(share * below[-1], below, self.grid.edges)), self.grid.high)
        return float(self.grid.values(np.array([point]))[0])


def noisy_totals(totals: Integers, unit: int, sigma: float, randomness: Randomness) -> Floats:
    """`totals`/`unit` plus Gaussian noise of deviation `sigma` or slightly more.

    A row must add a vector of length at most `unit`, and there must be at most 2**29 rows. The totals are
    multiplied by a whole number that keeps a row within the radius of the noise's grid.
    """
    grid = noise_grid(sigma)
    factor = grid.radius // unit
    if not factor or grid.bits is None:
        raise InputError(f"Noise of deviation {sigma:g} cannot be drawn. Choose a less extreme ε.")
    noisy = grid.noisy(totals.astype(np.int64).ravel() * factor, randomness)
    return (noisy * (grid.radius / (factor * unit))).reshape(totals.shape)


def noisy_counts(cells: Integers, size: int, sigma: float, randomness: Randomness) -> Floats:
    """The number of rows in each of `size` cells, plus Gaussian noise of deviation `sigma`."""
    return noisy_totals(np.bincount(cells, minlength=size), 1, sigma, randomness)


def private_bins(
    values: Floats, grid: Grid, sigma: float, randomness: Randomness, *, count: int = 16
) -> NumberBins:
    """About `count` bins of equal mass, for the price of one histogram with noise `sigma`."""
    return measured_bins(
        lambda cells, size, noise: noisy_counts(cells(values), size, noise, randomness), grid, sigma, count
    )


def measured_bins(
    counter: Counter, grid: Grid, sigma: float, count: int = 16, *, smooth: bool = True
) -> NumberBins:
    """`private_bins` for a caller that keeps the data to itself.

    A small share of the price may first ask how round the values are. The two histograms' 1/σ² add up to
    that of `sigma`.
    """
    if len(grid.steps) > 1:
        share = _ROUNDNESS_SHARE_WITHOUT_STEP if grid.guessed else _ROUNDNESS_SHARE
        rough, sigma = (sigma / math.sqrt(part) * (1 + 1e-12) for part in (share, 1 - share))
        grid = grid.refined(counter(grid.roundness, len(grid.steps) + 1, rough), rough)
    return number_bins(grid, counter(grid.cells, grid.size, sigma), sigma, count, smooth=smooth)


def number_bins(
    grid: Grid, noisy: Floats, sigma: float, count: int = 16, *, smooth: bool = True
) -> NumberBins:
    """Bins from a noisy histogram on `grid`. A heavy point mass is a bin of its own.

    Without `smooth`, no density is fitted. That is much quicker, and serves where only the bins matter.
    """
    if grid.size - 1 <= min(count, _FEW_CELLS):
        mass = positive(noisy[:-1], sigma)
        rare = noisy[:-1] < _RARE_DEVIATIONS * sigma
        runs = np.cumsum(np.r_[0, ~(rare[1:] & rare[:-1])])
        alone = np.zeros(len(mass), bool)
    else:
        mass, heaped = denoised(grid, noisy[:-1], sigma) if smooth else pooled(noisy[:-1], sigma)
        heavy = mass > np.where(heaped, 1, 2) * mass.sum() / count
        alone = heavy & (np.diff(grid.edges) == 1)
        runs = equal_runs(mass, count, alone)
    apart = np.bincount(runs, alone) > 0
    return NumberBins(*_with_missing(runs, noisy, sigma, mass, apart, grid.expects_missing), grid)


def category_bins(noisy: Floats, sigma: float, most: int = 32, *, expects_missing: bool = False) -> Bins:
    """A bin for each category, in order, and one for all that are lost in the noise or beyond the `most`.

    `noisy` ends with the count of missing values. Less evidence gives them a bin if one `expects_missing`.
    """
    counts = noisy[:-1]
    rare = counts < _RARE_DEVIATIONS * sigma
    rare[np.argsort(-counts, kind="stable")[most - 1 :]] = True
    groups = np.where(rare, np.sum(~rare), np.cumsum(~rare) - 1) if rare.sum() > 1 else np.arange(len(counts))
    apart = np.zeros(groups.max() + 1, bool)
    return Bins(*_with_missing(groups, noisy, sigma, positive(counts, sigma), apart, expects_missing))


def equal_runs(mass: Floats, count: int, alone: NDArray[np.bool_]) -> Integers:
    """Number about `count` runs of cells with about equal mass. A cell marked `alone` starts and ends one.

    A run with almost no mass joins the one before it.
    """
    wanted = max(mass[~alone].sum() / max(count - alone.sum(), 2), mass.sum() / count / 2)
    stretch = np.cumsum(np.r_[0, alone[1:] | alone[:-1]])
    totals = np.bincount(stretch, mass)
    middle = np.cumsum(mass) - mass / 2 - (np.cumsum(totals) - totals)[stretch]
    parts = np.maximum(1, np.rint(totals / wanted))[stretch]
    part = np.clip(np.floor(middle / totals[stretch] * parts), 0, parts - 1)
    runs = np.cumsum(np.r_[0, (np.diff(stretch) != 0) | (np.diff(part) != 0)])
    kept = np.bincount(runs, mass) >= _SLIVER * mass.sum()
    merged: Integers = np.maximum(np.cumsum(kept) - 1, 0)[runs]
    return merged


def _with_missing(
    groups: Integers, noisy: Floats, sigma: float, mass: Floats, apart: NDArray[np.bool_], expected: bool
) -> tuple[Integers, Floats, float, Floats, NDArray[np.bool_]]:
    if noisy[-1] > (_EXPECTED_MISSING_DEVIATIONS if expected else _MISSING_DEVIATIONS) * sigma:
        return np.r_[groups, len(apart)], noisy, sigma, np.r_[mass, noisy[-1]], np.r_[apart, True]
    return np.r_[groups, np.argmax(np.bincount(groups, mass))], noisy, sigma, np.r_[mass, 0], apart
