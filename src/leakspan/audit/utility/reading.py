"""A release as an analyst reads it: each cell becomes a spread over the bins of the original column.

An exact value falls in one bin. A label is spread evenly over what it covers, since the release says no more.
`*`, a dropped column and a label that covers nothing fall in a last bin, which no real row is in.
"""

import datetime
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from leakspan.anonymise import labels
from leakspan.anonymise.hierarchy import HierarchySource
from leakspan.anonymise.tally import Coded, coded, positions
from leakspan.audit.linkage.coverage import as_numbers, coverage
from leakspan.core.arrays import Floats, Integers
from leakspan.tables.cells import as_text

_FEW_NUMBERS = 12
_MOST_CATEGORIES = 100


@dataclass(frozen=True, eq=False)
class Axis:
    """The bins of an original column: those in `names`, then one for missing cells and one for unknown ones.

    `bins` places each distinct value. An amount has `edges`, and its bins are closed on the right.
    """

    column: Coded
    known: pl.Series
    names: tuple[str, ...]
    bins: Integers
    edges: Floats | None

    @property
    def missing(self) -> int:
        return len(self.names)

    @property
    def unknown(self) -> int:
        return len(self.names) + 1

    @property
    def size(self) -> int:
        return len(self.names) + 2

    @cached_property
    def numbers(self) -> Floats | None:
        return None if self.known.dtype == pl.String else as_numbers(self.known)

    def bins_of(self, numbers: Floats) -> Integers:
        """A number between the few values of a column, such as a class mean, goes to the nearest."""
        assert self.numbers is not None
        edges = self.numbers[:-1] / 2 + self.numbers[1:] / 2 if self.edges is None else self.edges
        return np.where(np.isnan(numbers), self.missing, np.searchsorted(edges, numbers))


@dataclass(frozen=True, eq=False)
class Reading:
    """One column of a table. Row i is spread as `spreads[codes[i]]`; with no `spreads`, its code is its bin.

    `numbers` holds the middle of each row's label, or NaN. `unread` is the share of the rows whose label was
    not understood.
    """

    size: int
    codes: Integers
    spreads: sparse.csr_array | None = None
    numbers: Floats | None = None
    unread: float = 0.0

    def expected(self, by_bin: Floats) -> Floats:
        """For each row, the mean of a figure over its bins."""
        by_code: Floats = by_bin if self.spreads is None else self.spreads @ by_bin
        return by_code[self.codes]

    def totals(self, by_row: Floats | None = None) -> Floats:
        """For each bin, its rows or the sum of a figure over them."""
        if self.spreads is None:
            return np.bincount(self.codes, by_row, self.size).astype(float)
        by_bin: Floats = np.bincount(self.codes, by_row, self.spreads.shape[0]) @ self.spreads
        return by_bin


def axis_of(values: pl.Series) -> Axis:
    """Deciles for an amount or a date, and otherwise the commonest values, with one bin for the rest."""
    column = coded(values)
    known = column.values.drop_nulls()
    edges = None
    if known.dtype != pl.String and len(known) > _FEW_NUMBERS:
        deciles = np.quantile(as_numbers(values.drop_nulls()), np.arange(1, 10) / 10, method="inverted_cdf")
        edges, repeats = np.unique(deciles, return_counts=True)
        # A value that is two deciles at once is a bin of its own.
        edges = np.sort(np.append(edges, np.nextafter(edges[repeats > 1], -np.inf)))
        bins = np.searchsorted(edges, as_numbers(known))
        names = [_span(known.filter(bins == place)) for place in range(len(edges) + 1)]
    else:
        rows = np.bincount(column.codes)[: len(known)]
        listed = np.sort(np.argsort(-rows, kind="stable")[:_MOST_CATEGORIES])
        bins = np.full(len(known), len(listed))
        bins[listed] = np.arange(len(listed))
        names = as_text(known).gather(listed).to_list() + ["…"] * (len(listed) < len(known))
    return Axis(column, known, tuple(names), np.append(bins, len(names)), edges)


def _span(ascending: pl.Series) -> str:
    if ascending.is_empty():
        return "–"
    first, last = (
        str(end)[:10] if isinstance(end, datetime.date) else labels.number_text(round(end, 4))
        for end in (ascending[0], ascending[-1])
    )
    return first if first == last else f"{first} – {last}"


def dropped(axis: Axis, rows: int) -> Reading:
    numbers = None if axis.numbers is None else np.full(rows, np.nan)
    return Reading(axis.size, np.full(rows, axis.unknown), numbers=numbers)


def reading(axis: Axis, cells: pl.Series, hierarchy: HierarchySource | None = None) -> Reading:
    """Read a column of a release, of the original or of a test table."""
    is_exact = cells.dtype.is_temporal() if axis.known.dtype.is_temporal() else cells.dtype.is_numeric()
    if axis.numbers is not None and len(axis.known) and is_exact and hierarchy is None:
        numbers = as_numbers(cells)
        return Reading(axis.size, axis.bins_of(numbers), numbers=numbers)
    written = coded(cells)
    text = as_text(written.values)
    places = positions(text, as_text(axis.known))
    if axis.numbers is None and hierarchy is None and (places[text.is_not_null().to_numpy()] >= 0).all():
        return Reading(axis.size, axis.bins[places][written.codes])
    spreads, middles = np.zeros((len(text), axis.size)), np.full(len(text), np.nan)
    unread = np.zeros(len(text), np.bool_)
    widths = _widths(axis)
    for code, (label, covered) in enumerate(zip(text, covers(axis, written, hierarchy), strict=True)):
        if label is None:
            spreads[code, axis.missing] = 1
        elif len(covered) and label != labels.ROOT:
            shares = widths[covered] / widths[covered].sum()
            spreads[code] = np.bincount(axis.bins[covered], shares, axis.size)
            if label.startswith(("<", ">")) and (end := _middle(axis, label)) is not None:
                middles[code] = end
            elif axis.numbers is not None and (present := covered < len(axis.known)).any():
                middles[code] = np.average(axis.numbers[covered[present]], weights=shares[present])
        elif (middle := _middle(axis, label)) is not None:
            spreads[code, axis.bins_of(np.array([middle]))[0]], middles[code] = 1, middle
        else:
            spreads[code, axis.unknown], unread[code] = 1, label != labels.ROOT
    distinct, codes = np.unique(spreads, axis=0, return_inverse=True)
    return Reading(
        axis.size,
        codes.ravel()[written.codes],
        sparse.csr_array(distinct),
        None if axis.numbers is None else middles[written.codes],
        float(unread[written.codes].mean()),
    )


def covers(axis: Axis, written: Coded, hierarchy: HierarchySource | None) -> list[Integers]:
    """The original's distinct values that each label covers. The one after the last stands for missing."""
    found = coverage(written, axis.column, hierarchy, 0, exact=True)
    runs = [np.arange(low, stop) for low, stop in zip(found.lows, found.stops, strict=True)]
    return [
        np.concatenate([np.zeros(0, np.int64), *runs[start:stop]])
        for start, stop in zip(found.starts[:-1], found.starts[1:], strict=True)
    ]


def _widths(axis: Axis) -> Floats:
    """How much of a label each value takes. For amounts this makes the spread even along the number line."""
    if axis.edges is None or axis.numbers is None:
        return np.ones(len(axis.bins))
    gaps = np.maximum(np.gradient(axis.numbers), np.finfo(float).tiny)
    return np.append(gaps, np.median(gaps))


def _middle(axis: Axis, label: str) -> float | None:
    """The middle of a label by its text alone. One that is open, such as `>=70`, counts as its end."""
    if axis.numbers is None or not len(axis.known):
        return None
    interval = labels.interval_of(label, dates=axis.known.dtype.is_temporal())
    ends = [] if interval is None else [end for end in (interval.low, interval.high) if np.isfinite(end)]
    return float(np.mean(ends)) if ends else None
