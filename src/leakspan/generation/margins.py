"""The first questions: each column's bins, and their sizes."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats
from leakspan.generation.coding import CategoryBins, Coding, Labels, area_of, bins_of
from leakspan.generation.curator import Curator
from leakspan.generation.layout import Layout
from leakspan.generation.measurements import Measurement, Measurements
from leakspan.generation.views import grouping
from leakspan.mechanisms.binning import category_bins, measured_bins
from leakspan.mechanisms.binning_density import positive
from leakspan.tables.schema import ColumnType

OTHER = "(other)"
OTHER_POSTCODE = "00000"
_MANY_CELLS = 200
_KEY_SHARE = 0.75
_OTHER_DEVIATIONS = 4


def measured_codings(curator: Curator, layout: Layout, precision: float, key_delta: float) -> list[Coding]:
    """Each column's bins. `precision` is the sum of 1/σ² to spend."""

    def cells(name: str) -> int:
        if name in layout.grids:
            return layout.modelled_grid(name).size - 1
        return min(len(layout.schema.column(name).values or ()) or _MANY_CELLS, _MANY_CELLS)

    codings: list[Coding] = []
    for name, sigma in zip(layout.modelled, _sigmas([*map(cells, layout.modelled)], precision), strict=True):
        column = layout.schema.column(name)
        if name in layout.grids:
            counter = functools.partial(curator.histogram, name)
            codings.append(measured_bins(counter, layout.modelled_grid(name), sigma))
        elif column.values:
            labels = Labels(column.values)
            noisy = curator.histogram(name, labels.cells, len(labels.texts), sigma)
            bins = category_bins(noisy, sigma, expects_missing=bool(column.missing))
            codings.append(CategoryBins(labels, bins))
        else:
            delta = key_delta / len(layout.unlisted)
            codings.append(_unlisted(curator, name, column.type is ColumnType.POSTCODE, sigma, delta))
    return codings


def measured_margins(
    curator: Curator, codings: Sequence[Coding], precision: float, sigma: float
) -> Measurements:
    """Count each column's bins again, and pool the two counts. The number of rows comes from their totals."""
    curator.put_in_bins([coding.of for coding in codings])
    every = [bins_of(coding) for coding in codings]
    views = [grouping(np.arange(bins.size)) for bins in every]
    counts, variances = [], []
    for at, (bins, noise) in enumerate(zip(every, _sigmas([b.size for b in every], precision), strict=True)):
        again = curator.table([at], [views[at]], noise)
        first, doubt = np.bincount(bins.of_cell, bins.noisy), np.bincount(bins.of_cell) * bins.sigma**2
        variances.append(1 / (1 / doubt + noise**-2))
        counts.append(variances[-1] * (first / doubt + again / noise**2))
    total = np.average([each.sum() for each in counts], weights=[1 / each.sum() for each in variances])
    rows, masses, margins = max(1, round(total)), [], []
    for at, (count, variance) in enumerate(zip(counts, variances, strict=True)):
        agreed = count + (rows - count.sum()) * variance / variance.sum()
        masses.append(positive(agreed, np.sqrt(variance)))
        margins.append(Measurement((at,), (views[at],), agreed, math.sqrt(variance.mean())))
    return Measurements(tuple(codings), tuple(masses), rows, sigma, tuple(margins))


def _unlisted(curator: Curator, name: str, postcodes: bool, sigma: float, delta: float) -> CategoryBins:
    """Values that are not public. A postcode that too few people share may still give its area."""
    rounds = 2 if postcodes else 1
    noise = sigma * math.sqrt(rounds / _KEY_SHARE)
    known = curator.keys(name, lambda values: values, noise, delta / rounds)
    if postcodes:
        shown = pl.Series(known, dtype=pl.String).implode()
        areas = curator.keys(name, lambda codes: area_of(codes.filter(~codes.is_in(shown))), noise, delta / 2)
        known = sorted({*known, *areas})
    sigma /= math.sqrt(1 - _KEY_SHARE)
    labels = Labels(tuple(known), OTHER_POSTCODE if postcodes else OTHER, postcodes)
    noisy = curator.histogram(name, labels.cells, len(labels.texts), sigma)
    if known and noisy[-2] < _OTHER_DEVIATIONS * sigma:
        labels, noisy = Labels(tuple(known), None, postcodes), np.delete(noisy, -2)
    return CategoryBins(labels, category_bins(noisy, sigma))


def _sigmas(cells: Sequence[int], precision: float) -> Floats:
    """The noise of each histogram that makes their total absolute error least."""
    shares = np.array(cells) ** (2 / 3)
    sigmas: Floats = np.sqrt(shares.sum() / shares / precision)
    return sigmas
