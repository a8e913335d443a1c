"""The ways in which a schema may say that a column's dates are spelt. The readers understand each of them."""

from typing import Annotated, TypeAlias

import polars as pl
from pydantic import AfterValidator

from leakspan.tables.dialect import DateOrder

USUAL = {DateOrder.YMD: "%Y-%m-%d", DateOrder.DMY: "%d/%m/%Y", DateOrder.MDY: "%m/%d/%Y"}

_TIMES = ("", " %H:%M:%S", "T%H:%M:%S", "T%H:%M:%SZ", " %H:%M", " %-H:%M")
_SAMPLE_CELLS = 200


def _days() -> dict[str, DateOrder | None]:
    found: dict[str, DateOrder | None] = {}
    for month, day in (("%m", "%d"), ("%-m", "%-d")):
        for year in ("%Y", "%y"):
            for mark in "-/.":
                found[mark.join(("%Y", month, day))] = None
                found[mark.join((day, month, year))] = DateOrder.DMY
                found[mark.join((month, day, year))] = DateOrder.MDY
            for name in ("%b", "%B"):
                found |= dict.fromkeys(mark.join((day, name, year)) for mark in "- ")
                found[f"{name} {day}, {year}"] = None
    return found


# Each format, in the codes of strftime, with the order that a reader must be told for it, if any.
DATE_FORMATS = {day + time: order for time in _TIMES for day, order in _days().items()} | {"%Y%m%d": None}


def _checked(stated: str) -> str:
    if stated not in DATE_FORMATS:
        raise ValueError(
            f"{stated!r} is no spelling of a date that can be read back. Write one such as "
            '"%d.%m.%Y", "%-m/%-d/%y", "%Y%m%d", "%d %b %Y" or "%Y-%m-%d %H:%M:%S"'
        )
    return stated


DateFormat: TypeAlias = Annotated[str, AfterValidator(_checked)]


def spelt_dates(days: pl.Series, date_format: str) -> pl.Series:
    """A date that has no time of day is at midnight."""
    return days.cast(pl.Datetime("ms")).dt.to_string(date_format)


def commonest_format(values: pl.Series, text: pl.Series, order: DateOrder) -> str | None:
    """The format that gives most of these dates their `text`. It reads cells, so it is for drafts only."""
    present = values.is_not_null().arg_true()
    sample = present.gather_every(len(present) // _SAMPLE_CELLS + 1)
    moments, cells = values.gather(sample).cast(pl.Datetime("ms")), text.gather(sample)
    best, most = None, len(sample) // 2
    for candidate, needed in DATE_FORMATS.items():
        if needed in (None, order) and most < len(sample):
            matches = int((moments.dt.to_string(candidate) == cells).sum())
            best, most = (candidate, matches) if matches > most else (best, most)
    return best
