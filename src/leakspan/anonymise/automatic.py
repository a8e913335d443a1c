"""Hierarchies built from a column's own values, so that nobody has to write one."""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

import numpy as np
import polars as pl

from leakspan.anonymise import labels, postcodes
from leakspan.anonymise.bands import is_whole
from leakspan.anonymise.hierarchy import Hierarchy, with_missing_leaf
from leakspan.core.arrays import Floats, Integers
from leakspan.tables.cells import as_text
from leakspan.tables.folding import folded
from leakspan.tables.schema import ColumnType

_MOST_EVEN_INTERVALS = 20
_QUANTILES = 32
_YEAR_WIDTHS = (5, 10, 20)
_CODE = r"^[0-9A-Z][0-9A-Z ./_-]{1,19}$"
_FEWEST_CODES = 8
_MOST_MEMBERS_NAMED = 200
# So many codes such as "N" or "unknown" may stand beside a scale.
_MOST_OFF_SCALE = 2
_SCALES = [
    [folded(step.strip()) for step in scale.split(",")]
    for scale in (
        "jan, feb, mar, apr, may, jun, jul, aug, sep, oct, nov, dec",
        "january, february, march, april, may, june, july, august, september, october, november, december",
        "janvier, février, mars, avril, mai, juin, juillet, août, septembre, octobre, novembre, décembre",
        "mon, tue, wed, thu, fri, sat, sun",
        "monday, tuesday, wednesday, thursday, friday, saturday, sunday",
        "none, very low, low, mild, medium, moderate, high, severe, very high",
        "very poor, poor, fair, good, very good, excellent",
        "never, rarely, sometimes, often, always",
        "strongly disagree, disagree, neutral, agree, strongly agree",
        "none, primary, secondary, tertiary",
        "0, I, II, III, IV, V",
    )
]


def automatic_hierarchy(
    values: pl.Series, counts: Integers, kind: ColumnType, country: str | None = None
) -> Hierarchy:
    """A hierarchy with a single root over distinct ascending `values`. `counts` gives the rows of each.

    Postcodes rise to French regions if the `country` is France or is not stated.
    """
    known = values.drop_nulls()
    leaves = as_text(known)
    if known.is_empty():
        return Hierarchy((pl.Series([None], dtype=pl.String), pl.Series([labels.ROOT])))
    levels = [leaves]
    for level in _levels(known, counts[: len(known)], kind, country):
        if 1 < level.n_unique() < levels[-1].n_unique():
            levels.append(level)
    hierarchy = Hierarchy((*levels, pl.Series([labels.ROOT] * len(leaves))))
    return with_missing_leaf(hierarchy) if values.has_nulls() else hierarchy


def _levels(
    values: pl.Series, counts: Integers, kind: ColumnType, country: str | None
) -> Iterable[pl.Series]:
    text = as_text(values)
    if kind is ColumnType.POSTCODE:
        return _postcode_levels(text.str.zfill(5) if values.dtype.is_numeric() else text, country)
    if values.dtype.is_temporal():
        return _date_levels(values.cast(pl.Date))
    if values.dtype.is_numeric():
        return _number_levels(values, counts)
    if (ranks := _ranks_on_a_scale(text)) is not None:
        return _ordered_levels(text, counts, ranks)
    if len(text) >= _FEWEST_CODES and (text.str.contains(_CODE) & text.str.contains("[0-9]")).all():
        return _code_levels(text)
    return _category_levels(text, counts)


def _number_levels(values: pl.Series, counts: Integers) -> Iterator[pl.Series]:
    """Nested intervals: of round widths, or at round quantiles when the numbers crowd at one end."""
    numbers, whole = values.cast(pl.Float64).to_numpy(), is_whole(values)
    if numbers[0] == numbers[-1]:
        return
    crowded = len(numbers) > _QUANTILES and _is_crowded(numbers, counts)
    for cuts in _quantile_cuts(numbers, counts) if crowded else _even_cuts(numbers, whole):
        ends = [None, *cuts, None]
        names = [labels.half_open(low, high, whole=whole) for low, high in itertools.pairwise(ends)]
        yield pl.Series(names).gather(np.searchsorted([float(cut) for cut in cuts], numbers, side="right"))


def _is_crowded(numbers: Floats, counts: Integers) -> bool:
    """Whether the interquartile range is under a seventh of the whole range."""
    lower, upper = _quantiles(numbers, counts, np.array([0.25, 0.75]))
    return bool(upper - lower < numbers[-1] / 7 - numbers[0] / 7)


def _quantiles(numbers: Floats, counts: Integers, shares: Floats) -> Floats:
    below = np.cumsum(counts)
    found: Floats = numbers[np.searchsorted(below, shares * below[-1], side="right")]
    return found


def _quantile_cuts(numbers: Floats, counts: Integers) -> Iterator[list[Decimal]]:
    exact = _quantiles(numbers, counts, np.arange(1, _QUANTILES) / _QUANTILES)
    # Two digits tell the quantiles apart unless they all lie far from zero.
    for digits in range(2, 18):
        cuts = [Decimal(f"{quantile:.{digits}g}") for quantile in exact]
        if 4 * len(set(cuts)) >= 3 * len(set(exact)):
            break
    while cuts:
        yield sorted({cut for cut in cuts if cut > numbers[0]})
        cuts = cuts[1::2]


def _even_cuts(numbers: Floats, whole: bool) -> Iterator[list[Decimal]]:
    low, high = Decimal(str(numbers[0])), Decimal(str(numbers[-1]))
    width = _round_width((high - low) / _MOST_EVEN_INTERVALS, whole)
    while width <= high - low:
        multiples = range(math.floor(low / width) + 1, math.floor(high / width) + 1)
        yield [(multiple * width).normalize() for multiple in multiples]
        width *= 2


def _round_width(least: Decimal, whole: bool) -> Decimal:
    if whole and least <= 5:
        return Decimal(1 if least <= 1 else 5)
    power = Decimal(1).scaleb(least.adjusted())
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least)


def _date_levels(days: pl.Series) -> Iterator[pl.Series]:
    for pattern in ("%Y-%m-%d", "%Y-%m", "%Y"):
        yield days.dt.to_string(pattern)
    for width in _YEAR_WIDTHS:
        first = days.dt.year() // width * width
        ends = (year.clip(1, 9999).cast(pl.String).str.zfill(4) for year in (first, first + width - 1))
        yield next(ends) + "-" + next(ends)


def _postcode_levels(codes: pl.Series, country: str | None) -> Iterable[pl.Series]:
    if country not in (None, "FR") or 10 * sum(map(postcodes.is_french, codes)) < 9 * len(codes):
        return _code_levels(codes)
    return map(pl.Series, zip(*map(postcodes.ancestors, codes), strict=True))


def _code_levels(codes: pl.Series) -> Iterator[pl.Series]:
    width = max(map(len, codes))
    for kept in range(min(width - 1, 20), 0, -1):
        yield pl.Series([labels.masked(code, kept, width) for code in codes])


def _ranks_on_a_scale(text: pl.Series) -> list[float | None] | None:
    """Where each value stands, if they are small numbers, bands or the words of a scale. None is off it.

    Longer codes, such as those of diagnoses, are nested by their first characters and not ordered.
    """
    names = text.to_list()
    if len(names) > _MOST_MEMBERS_NAMED or 2 * text.str.contains("^[0-9]{3,}(?:[.][0-9]+)?$").sum() > len(
        names
    ):
        return None
    spelt = [folded(name) for name in names]
    readings: list[list[float | None]] = [
        [None if (band := labels.interval_of(name, dates=False)) is None else band.low for name in names],
        *([float(scale.index(name)) if name in scale else None for name in spelt] for scale in _SCALES),
    ]
    ranks = min(readings, key=lambda reading: reading.count(None))
    off = text.filter(pl.Series([rank is None for rank in ranks]))
    is_scale = len(off) <= min(_MOST_OFF_SCALE, len(names) - 3) and not off.str.contains("[0-9]").any()
    return ranks if is_scale else None


def _ordered_levels(names: pl.Series, counts: Integers, ranks: list[float | None]) -> Iterator[pl.Series]:
    """Each level halves the groups, by merging the rarest neighbours. Values off the scale stay apart."""
    placed = sorted((rank, position) for position, rank in enumerate(ranks) if rank is not None)
    groups = [(int(counts[position]), [position]) for _, position in placed]
    while len(groups) > 1:
        for _ in range(len(groups) // 2):
            at = min(range(len(groups) - 1), key=lambda at: groups[at][0] + groups[at + 1][0])
            (count, held), (other_count, other_held) = groups[at : at + 2]
            groups[at : at + 2] = [(count + other_count, held + other_held)]
        yield _named(groups, names.to_list())


def _category_levels(names: pl.Series, counts: Integers) -> Iterator[pl.Series]:
    """Each level halves the groups, by repeatedly merging the two rarest.

    The levels stop where a group is too large to name by its members: a label must say what it covers.
    """
    members = names.to_list()
    groups = [(int(count), [position]) for position, count in enumerate(counts)]
    heapq.heapify(groups)
    while len(groups) > 2:
        for _ in range(len(groups) // 2):
            (count, held), (other_count, other_held) = heapq.heappop(groups), heapq.heappop(groups)
            if len(held) + len(other_held) > _MOST_MEMBERS_NAMED:
                return
            heapq.heappush(groups, (count + other_count, held + other_held))
        yield _named([(count, sorted(held)) for count, held in groups], members)


def _named(groups: list[tuple[int, list[int]]], members: Sequence[str]) -> pl.Series:
    level = list(members)
    for _, held in groups:
        if len(held) > 1:
            label = labels.union_of(members[position] for position in held)
            for position in held:
                level[position] = label
    return pl.Series(level)
