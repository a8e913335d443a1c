"""The ways in which a column's cells can misfit its schema, each with the line that mends it.

Each check takes a column's distinct cells and says which are affected. `fit` decides whether they matter.
"""

import difflib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

import polars as pl
import tomlkit

from leakspan.tables import cells
from leakspan.tables.cells import Spelling
from leakspan.tables.dialect import DateOrder
from leakspan.tables.schema import Column, ColumnType

# Fewer people than this never stop a release, and their cells are never quoted.
FEWEST_PEOPLE = 10
SIZEABLE = 0.05
NEARLY_ALL = 0.9

_MOST_QUOTED = 5
_MOST_COMPARED = 50
# UTF-8 that was read as a Western code page: é becomes Ã©.
_GARBLED = "[ÃÂÐÑ][\u0080-\u00bf\u0152-\u2122]|â€|√[©®†™ß]"
_THREE_DECIMALS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_CODE_NUMBER = r"^(?:-[1-9]|-?0|-?(?:9+[5-9]|8{2,}|7{2,}|6{3,}))(?:\.0|\.9+)?$"
_CODE_DATE = r"^(?:0001|1753|1800|1899|190[01]|[2-9][09]99)-|^1970-01-01$"


class Harm(Enum):
    MISREAD = auto()
    """The owner would read another value in these cells than the release does."""
    UNUSABLE = auto()
    """The release reads what the owner would, but the schema has no place for it."""
    CLAMPED = auto()
    """As `UNUSABLE`, but bounds are there to cut off a few values."""


@dataclass(frozen=True, eq=False)
class Misfit:
    harm: Harm
    where: pl.Series
    cause: str
    mend: str


@dataclass(frozen=True, eq=False)
class Tally:
    """A column's distinct cells that are not missing, commonest first, and what the release reads in each.

    A person's weight of 1 is shared among their rows, so `people` adds up to at most the people sampled.
    """

    name: str
    column: Column
    spelling: Spelling
    text: pl.Series
    values: pl.Series
    people: pl.Series

    def holders(self, where: pl.Series) -> float:
        return round(float(self.people.filter(where).sum()), 6)

    def share(self, where: pl.Series) -> float:
        return self.holders(where) / float(self.people.sum() or 1)

    def common(self, where: pl.Series) -> list[str]:
        return self.text.filter(where & (self.people >= FEWEST_PEOPLE)).head(_MOST_QUOTED).to_list()

    def reread(self, spelling: Spelling) -> pl.Series:
        return cells.typed(self.text, self.column, spelling)

    def within_bounds(self, values: pl.Series) -> pl.Series:
        if self.column.numeric_bounds is None:
            return values.is_not_null()
        return values.to_physical().is_between(*self.column.numeric_bounds).fill_null(False)

    @property
    def section(self) -> str:
        return f"[columns.{tomlkit.key(self.name).as_string()}]"


def misfits(tally: Tally, encoding_line: Callable[[], str]) -> Iterator[Misfit]:
    """Each cell is given to the first cause that explains it. `encoding_line` mends the file's encoding."""
    judge = {ColumnType.NUMBER: _numbers, ColumnType.DATE: _dates}.get(tally.column.type, _words)
    unexplained = tally.text.is_not_null()
    for misfit in (_garbled(tally, encoding_line), *judge(tally)):
        where = misfit.where.fill_null(False) & unexplained
        if where.any():
            unexplained &= ~where
            yield replace(misfit, where=where)


def _garbled(tally: Tally, encoding_line: Callable[[], str]) -> Misfit:
    where = tally.text.str.contains(f"{cells.UNDECODABLE}|{_GARBLED}")
    if tally.column.values is not None:
        where &= ~tally.values.is_in(tally.column.values).fill_null(False)
    return Misfit(
        Harm.MISREAD, where, "hold letters of another encoding", encoding_line() if where.any() else ""
    )


def _numbers(tally: Tally) -> Iterator[Misfit]:
    if (
        tally.within_bounds(tally.values).all()
        and not tally.text.str.contains("[.,][0-9]{3}(?:[^0-9]|$)|%").any()
    ):
        return
    yield from _doubtful_commas(tally)
    mark = "," if tally.spelling.decimal == "." else "."
    values, other = tally.values, tally.reread(replace(tally.spelling, decimal=mark))
    mend = f'Set `decimal = "{mark}"` under [file].'
    only_other_fits = tally.within_bounds(other) & ~tally.within_bounds(values)
    yield Misfit(
        Harm.MISREAD,
        (values.is_null() & other.is_not_null()) | only_other_fits,
        f'are numbers written for the decimal mark "{mark}", not "{tally.spelling.decimal}"',
        mend,
    )
    if (tally.column.step or 1) > 0.001 and (tally.column.step or tally.column.bounds):
        # Real decimals vary in length, or follow more than three digits.
        marked = tally.text.str.contains(tally.spelling.decimal, literal=True)
        grouped = marked & tally.text.str.contains(_THREE_DECIMALS) & (other != values).fill_null(False)
        on_grid = tally.text.str.ends_with("0")
        if tally.holders(grouped) >= NEARLY_ALL * tally.holders(marked) > tally.holders(grouped & on_grid):
            yield Misfit(
                Harm.MISREAD,
                grouped & tally.within_bounds(other),
                f"look like thousands (12{tally.spelling.decimal}345), and would be read as decimals",
                f"{mend} If they are decimals, set `step = 0.001` under {tally.section}.",
            )
    if tally.column.numeric_bounds is not None and tally.column.numeric_bounds[1] >= 10:
        yield Misfit(
            Harm.MISREAD,
            tally.text.str.ends_with("%") & tally.within_bounds(values * 100) & (values.abs() <= 1),
            "are percentages, and 12% would be read as 0.12",
            f"Set `bounds = [0, 1]` under {tally.section}, or export them without the sign.",
        )
    yield from _unread(tally, "Export them as bare numbers, without a unit or a word.")


def _doubtful_commas(tally: Tally) -> Iterator[Misfit]:
    """A whole `step` makes 74,460 a thousand despite a decimal comma. The column must bear that out."""
    if cells.thousands_range(tally.column, tally.spelling.decimal) is None:
        return
    decimals = cells.typed(tally.text, tally.column.model_copy(update={"step": None}), tally.spelling)
    thousands = (tally.values != decimals).fill_null(False)
    if not thousands.any():
        return
    # In 1,234,567 the commas group thousands either way.
    others = (tally.text.str.count_matches(",", literal=True) == 1) & decimals.is_not_null() & ~thousands
    all_round = (tally.values.filter(thousands) % 1000 == 0).all()
    is_doubtful = all_round or tally.holders(others) >= min(FEWEST_PEOPLE, tally.holders(thousands))
    yield Misfit(
        Harm.MISREAD,
        thousands | others if is_doubtful else others,
        "have a comma that may mark thousands or decimals (12,000)",
        f'For thousands, set `decimal = "."` under [file]. '
        f"For decimals, set `step = 0.001` under {tally.section}.",
    )


def _dates(tally: Tally) -> Iterator[Misfit]:
    if tally.within_bounds(tally.values).all() and tally.share(tally.values.dt.month() == 1) < NEARLY_ALL:
        return
    stated = tally.spelling.date_order
    orders = [order for order in (DateOrder.DMY, DateOrder.MDY) if order is not stated]
    readings = {order: tally.reread(replace(tally.spelling, date_order=order)) for order in orders}
    order = max(readings, key=lambda each: tally.holders(readings[each].is_not_null()))
    values, other = tally.values, readings[order]
    swapped = values.is_null() & other.is_not_null()
    # The first days of months, read the wrong way round, are all valid days of early January.
    january = ((values.dt.month() == 1) & (other.dt.day() == 1)).fill_null(False)
    if tally.share(january) >= NEARLY_ALL and values.filter(january).dt.year().n_unique() > 1:
        swapped |= january & (values != other)
    yield Misfit(
        Harm.MISREAD,
        swapped,
        f"are dates that are not in the order {stated.value}",
        f'Set `date_order = "{order.value}"` under [file].',
    )
    short_year = tally.text.str.contains(rf"^[0-9]{{1,2}}[-/. ]?[^-/ ]+[-/. ]?[^0-9][0-9]{{2}}{cells.TIME}?$")
    centuries = [tally.within_bounds(values.dt.offset_by(shift)) for shift in ("-100y", "100y")]
    yield Misfit(
        Harm.MISREAD,
        short_year & ~tally.within_bounds(values) & (centuries[0] | centuries[1]),
        "have two-digit years, which would be read as 1930 to 2029, outside the bounds",
        "Export the years with four digits.",
    )
    yield from _unread(tally, "Export them in a form such as 1990-12-27.")


def _unread(tally: Tally, advice: str) -> Iterator[Misfit]:
    """What is left among numbers or dates. The owner would find a value in a cell that has a digit."""
    unread, has_digit = tally.values.is_null(), tally.text.str.contains("[0-9０-９]")
    cause = f"are not readable as a {tally.column.type}, and would count as missing"
    codes = tally.common(unread & has_digit)
    mend = f"{advice} {_if_missing(tally, codes)}" if 0 < len(codes) < _MOST_QUOTED else advice
    yield Misfit(Harm.MISREAD, unread & has_digit, cause, mend)
    words = _if_missing(tally, tally.common(unread & ~has_digit))
    yield Misfit(Harm.UNUSABLE, unread, cause, f"{words} Otherwise correct them, or the column's `type`.")
    outside = ~unread & ~tally.within_bounds(tally.values)
    mend = f"Check their unit, and `bounds` under {tally.section}."
    if 0 < len(codes := tally.common(outside & _look_like_codes(tally))) < _MOST_QUOTED:
        mend += f" {_if_missing(tally, codes)}"
    yield Misfit(Harm.CLAMPED, outside, "lie outside the bounds", mend)


def _look_like_codes(tally: Tally) -> pl.Series:
    """Stand-ins for no value, such as -1, 9998 or 1900-01-01. A salary of 250,000 is common, but real."""
    if tally.column.type is ColumnType.DATE:
        return tally.values.cast(pl.String).str.contains(_CODE_DATE).fill_null(False)
    return tally.values.cast(pl.String).str.contains(_CODE_NUMBER).fill_null(False)


def _words(tally: Tally) -> Iterator[Misfit]:
    listed = tally.column.values
    if listed is None:
        yield Misfit(
            Harm.UNUSABLE, tally.values.is_null(), "are not readable as text", "Export the column as text."
        )
        return
    unlisted = ~tally.values.is_in(listed).fill_null(False)
    if not unlisted.any():
        return
    held = pl.DataFrame({"value": tally.values, "people": tally.people}).group_by("value").sum()
    taken = set(held.filter(pl.col("people") >= FEWEST_PEOPLE)["value"])
    vacant = [value for value in listed if value not in taken]
    meant = {
        cell: nearest[0]
        for cell in tally.text.filter(unlisted).head(_MOST_COMPARED)
        if (nearest := _nearest(cell, vacant))
    }
    misspelt = tally.text.is_in(list(meant))
    aliases = {cell: meant[cell] for cell in tally.common(misspelt)}
    yield Misfit(Harm.MISREAD, misspelt, "look like listed values, spelt otherwise", _alias(tally, aliases))
    # Where most of the list is unused and other words are common, the values have been renamed.
    common = tally.common(unlisted & ~misspelt)
    renamed = bool(common) and 2 * len(vacant) >= len(listed) > 1
    yield Misfit(
        Harm.MISREAD if renamed else Harm.UNUSABLE,
        unlisted,
        f"are none of the listed values ({_items(listed)})",
        f"{_alias(tally, dict.fromkeys(common, '…'))} Or add them to its `values` or to its `missing`.",
    )


def _nearest(cell: str, listed: list[str]) -> list[str]:
    """Codes and bands that differ in a digit are different values, however alike they look."""
    digits = [letter for letter in cell if letter.isdigit()]
    alike = {
        value.casefold(): value
        for value in listed[: 10 * _MOST_COMPARED]
        if [letter for letter in value if letter.isdigit()] == digits
    }
    return [alike[near] for near in difflib.get_close_matches(cell[:100].casefold(), alike, 1, 0.85)]


def _alias(tally: Tally, aliases: dict[str, str]) -> str:
    pairs = ", ".join(f"{_quoted(cell)} = {_quoted(value)}" for cell, value in aliases.items()) or "…"
    return f"Say which listed value each means, with `aliases = {{ {pairs} }}` under {tally.section}."


def _if_missing(tally: Tally, codes: list[str]) -> str:
    return f"If they mean no value, set `missing = [{_items(codes) or '…'}]` under {tally.section}."


def _items(texts: tuple[str, ...] | list[str]) -> str:
    return ", ".join([*map(_quoted, texts[:_MOST_QUOTED]), *["…"] * (len(texts) > _MOST_QUOTED)])


def _quoted(text: str) -> str:
    return json.dumps(text[:60], ensure_ascii=False)
