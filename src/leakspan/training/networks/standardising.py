"""Private means and variances, however loose the schema's bounds.

The noise on a mean grows with the range that values are clamped to. So noisy histograms first narrow each
column's range to where its values lie: one has bins that grow geometrically, to find the magnitude, and two
have even bins, to find the place. A last query then measures the count, the sum and the sum of squares.

Claim: all this is `Steps(1, noise_multiplier, QUERIES)`, under either adjacency and up to the sampler's
error. In each query a row gives each of the m columns a vector of length 1 at most. A person gives the mean
of their rows' vectors, clipped to radius/√m on the noise grid, so the m columns together are within the
radius. A column's bins and range depend only on the schema and on its own earlier noisy answers, so going
column by column is the same as going query by query. The counts that divide the sums are noisy too.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leakspan.core.arrays import Floats, Integers
from leakspan.core.randomness import Randomness
from leakspan.mechanisms.rounded_gaussian import noise_grid
from leakspan.training.encoding import Encoding, Scaled
from leakspan.training.networks.clipping import Vectors, clipped_mean_sum

_EVEN_BINS = 16
_MAGNITUDES = 4.0 ** np.arange(-12, 33)
_EXTRA_EDGES = (np.concatenate([-_MAGNITUDES, [0], _MAGNITUDES]), (), ())
_SIGNIFICANT_DEVIATIONS = 4
_LEAST_SHARE_HELD = 2 / 3
_MOMENTS_LENGTH = math.sqrt(3)

QUERIES = len(_EXTRA_EDGES) + 1


@dataclass(frozen=True)
class _Range:
    low: float
    high: float

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2


def privately_standardised(
    encoding: Encoding,
    frame: pl.DataFrame,
    starts: Integers,
    *,
    people: int,
    noise_multiplier: float,
    randomness: Randomness,
) -> Encoding:
    """The encoding, with noisy means and scales. Person p holds the rows from starts[p] to starts[p + 1]."""
    numbers = encoding.scaled
    grid = noise_grid(noise_multiplier)
    column_radius = math.isqrt(grid.radius**2 // len(numbers))
    deviation = noise_multiplier * math.sqrt(len(numbers))

    def noisy_sum(vectors: Vectors) -> Floats:
        """One column's part of a query, in people. Its noise has about `deviation`."""
        total = clipped_mean_sum(vectors, starts, 1.0, column_radius)
        return grid.noisy(total, randomness) * (grid.radius / column_radius)

    def standardised(number: Scaled) -> Scaled:
        values = number.clamped(frame[number.column])
        found = bounds = _Range(number.low, number.high)
        for marks in _EXTRA_EDGES:
            edges = _edges(found, marks)
            counts = noisy_sum(_bin_indicators(values, edges))
            found = _narrowed(edges, counts, deviation, people, bounds)
        sums = noisy_sum(_moment_vectors(values, found)) * _MOMENTS_LENGTH
        return number.standardised(*_mean_and_scale(sums, deviation * _MOMENTS_LENGTH, found))

    return encoding.with_scales([standardised(number) for number in numbers])


def _edges(within: _Range, marks: Iterable[float]) -> Floats:
    inside = [mark for mark in marks if within.low < mark < within.high]
    return np.unique(np.concatenate([np.linspace(within.low, within.high, _EVEN_BINS + 1), inside]))


def _bin_indicators(values: Floats, edges: Floats) -> NDArray[np.bool_]:
    """A value beyond the edges counts in the nearest bin, and a missing one in none."""
    indicators = np.zeros((len(values), len(edges) - 1), dtype=np.bool_)
    indicators[np.arange(len(values)), np.searchsorted(edges[1:-1], values, side="right")] = ~np.isnan(values)
    return indicators


def _narrowed(edges: Floats, counts: Floats, deviation: float, people: int, bounds: _Range) -> _Range:
    """The range of the bins whose counts stand out from the noise, plus a margin.

    If those bins hold too few of the people, the range stays as it was.
    """
    full = np.flatnonzero(counts > _SIGNIFICANT_DEVIATIONS * deviation)
    # Overestimate the total, so that a small table is not narrowed to its single fullest bin.
    everyone = min(counts.sum() + deviation * math.sqrt(len(counts)), people)
    if len(full) == 0 or counts[full].sum() < _LEAST_SHARE_HELD * everyone:
        return _Range(float(edges[0]), float(edges[-1]))
    held = _Range(float(edges[full[0]]), float(edges[full[-1] + 1]))
    return _Range(max(bounds.low, held.low - held.half_width), min(bounds.high, held.high + held.half_width))


def _moment_vectors(values: Floats, within: _Range) -> Floats:
    """(1, z, 2z² − 1)/√3, for z in [−1, 1]: centring the square halves the noise on it."""
    placed = (np.clip(values, within.low, within.high) - within.middle) / within.half_width
    vectors: Floats = np.column_stack([np.ones(len(values)), placed, 2 * placed**2 - 1]) / _MOMENTS_LENGTH
    vectors[np.isnan(values)] = 0
    return vectors


def _mean_and_scale(sums: Floats, deviation: float, within: _Range) -> tuple[float, float]:
    """The mean and standard deviation, from the noisy count, sum and sum of squares.

    The variance is kept at least as large as its own noise: too small a scale would magnify the error of
    the mean.
    """
    count = max(float(sums[0]), deviation, 1.0)
    mean, centred_square = np.clip(sums[1:] / count, -1, 1).tolist()
    variance = max((centred_square + 1) / 2 - mean**2, deviation / count / 2, 1e-12)
    return within.middle + within.half_width * mean, within.half_width * math.sqrt(variance)
