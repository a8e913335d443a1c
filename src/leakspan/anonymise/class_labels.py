"""What each class of a local recoding publishes: ranges, sets, ancestors or means."""

from collections.abc import Mapping
from decimal import Decimal

import numpy as np
import polars as pl

from leakspan.anonymise import labels, mondrian
from leakspan.anonymise.axes import Axis
from leakspan.anonymise.bands import is_whole
from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.pooling import FEWEST_PEOPLE, pooled, usual_value
from leakspan.anonymise.recoding import Recoding
from leakspan.anonymise.stored_classes import NO_CLASS, Placement
from leakspan.anonymise.tally import Tally, examples, group_numbers
from leakspan.core.arrays import Floats, Integers
from leakspan.tables.cells import as_text

_EXTRA_MEAN_DECIMALS = 2


def labelled(
    table: Tally, axes: Mapping[str, Axis], classes: Integers, k: int, earlier: Placement | None = None
) -> Recoding:
    """A class that is all of one `earlier` class keeps that one's labels."""
    written, costs = {}, {}
    source = None if earlier is None else _sources(classes, earlier.classes)
    for name, axis in axes.items():
        pairs = np.unique(classes * axis.tree.leaves + axis.leaves)
        owners, leaves = np.divmod(pairs, axis.tree.leaves)
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        if axis.kind == mondrian.ANCESTOR:
            text, spans = _ancestors(axis.tree, leaves, starts)
        elif axis.kind == mondrian.SET:
            text, spans = _sets(axis.values, leaves, starts)
        else:
            text, spans = _ranges(axis.values, leaves, starts)
        if axis.kind == mondrian.MEAN:
            text = _means(name, axis, classes, table, k, earlier)
        is_changed = bool(spans.any())
        if earlier is not None and source is not None:
            keeps, stored = pl.Series(source != NO_CLASS), earlier.labels[name].gather(source)
            own = as_text(table.frame[name].gather(examples(classes)))
            is_changed = is_changed or (keeps & stored.ne_missing(own)).any()
            text = stored.cast(text.dtype, strict=False).zip_with(keeps, text)
            spans = np.where(keeps.to_numpy(), np.maximum(spans, earlier.spans[name][source]), spans)
        written[name] = text.gather(classes).alias(name) if is_changed else table.frame[name]
        costs[name] = spans[classes] / max(axis.tree.leaves - 1, 1)
    return Recoding(written, np.ones(len(classes), np.bool_), costs)


def _sources(classes: Integers, earlier: Integers) -> Integers:
    """For each class, the earlier one that all its rows are in, or `NO_CLASS`."""
    pairs = examples(group_numbers([classes, earlier - NO_CLASS], len(classes)))
    return np.where(np.bincount(classes[pairs]) == 1, earlier[examples(classes)], NO_CLASS)


def _ancestors(tree: Hierarchy, leaves: Integers, starts: Integers) -> tuple[pl.Series, Integers]:
    """The lowest label common to each class, whose `leaves` begin at `starts`, and its other leaves."""
    first, last = leaves[starts], np.maximum.reduceat(leaves, starts)
    level = np.argmax([group.codes[first] == group.codes[last] for group in tree.groups], axis=0)
    return pl.concat(tree.levels).gather(level * tree.leaves + first), tree.spans[level, first]


def _sets(values: pl.Series, leaves: Integers, starts: Integers) -> tuple[pl.Series, Integers]:
    names, flat = values.to_list(), leaves.tolist()
    held = [tuple(flat[start:stop]) for start, stop in zip(starts, [*starts[1:], len(flat)], strict=True)]

    def label(members: tuple[int, ...]) -> str | None:
        if len(members) == 1:
            return names[members[0]]  # type: ignore[no-any-return]
        return labels.ROOT if len(members) == len(names) else labels.union_of(names[leaf] for leaf in members)

    text = {members: label(members) for members in set(held)}
    return pl.Series([text[members] for members in held], dtype=pl.String), np.diff([*starts, len(flat)]) - 1


def _ranges(values: pl.Series, leaves: Integers, starts: Integers) -> tuple[pl.Series, Integers]:
    known = values.drop_nulls()
    first = leaves[starts]
    last = np.maximum.reduceat(np.where(leaves < len(known), leaves, -1), starts)
    has_missing = np.maximum.reduceat(leaves, starts) == len(known)
    numeric = known.dtype.is_numeric()
    whole = numeric and is_whole(known)
    ends = (known if numeric else known.cast(pl.Date)).to_list()

    def label(low: int, high: int, with_missing: bool) -> str | None:
        if high < 0:
            return None
        text = (
            labels.closed(ends[low], ends[high], whole=whole)
            if numeric
            else labels.closed_dates(ends[low], ends[high])
        )
        return labels.set_of([text, None]) if with_missing else text

    boxes = list(zip(first.tolist(), last.tolist(), has_missing.tolist(), strict=True))
    text = {box: label(*box) for box in set(boxes)}
    spans = np.where(last < 0, 0, last - first + has_missing)
    return pl.Series([text[box] for box in boxes], dtype=pl.String), spans


def _means(
    name: str, axis: Axis, classes: Integers, table: Tally, k: int, earlier: Placement | None
) -> pl.Series:
    """Microaggregation. The mean is that of the values present, and every row of the class takes it.

    Claim: no amount of a row in an `earlier` class enters a mean, so none comes out when two deliveries'
    means are subtracted. Such a row counts for the mean that its class has already published. What is left
    after subtracting those is a mean of new rows, and they count only where enough people stand behind it.
    What an attacker presumes of them is the usual value of the whole table.
    """
    numbers: Floats = axis.values.cast(pl.Float64).to_numpy()[axis.leaves]
    persons = None if table.person is None else table.columns[table.person].codes
    usual = usual_value(numbers, table.counts, k)
    if earlier is None:
        numbers = pooled(numbers, usual, classes, table.counts, persons, k)
    else:
        is_new = earlier.classes == NO_CLASS
        newcomers = np.zeros(len(classes), np.int64)
        newcomers[is_new] = table.people_in(classes[is_new], is_new)[classes[is_new]]
        counted = np.where(newcomers >= min(k, FEWEST_PEOPLE), numbers, np.nan)
        published = earlier.labels[name].cast(pl.Float64, strict=False).to_numpy()[earlier.classes]
        numbers = np.where(is_new, pooled(counted, usual, classes, table.counts, persons, k), published)
    weights = np.where(np.isnan(numbers), 0, table.counts)
    totals = pl.Series(np.bincount(classes, np.nan_to_num(numbers) * weights))
    means = (totals / pl.Series(np.bincount(classes, weights))).fill_nan(None)
    return means.round(decimal_places(axis.values) + _EXTRA_MEAN_DECIMALS)


def decimal_places(numbers: pl.Series) -> int:
    """The most digits that any of the numbers has after its decimal mark."""
    exponents = (Decimal(text).as_tuple().exponent for text in as_text(numbers.drop_nulls().unique()))
    return max((-int(exponent) for exponent in exponents if int(exponent) < 0), default=0)
