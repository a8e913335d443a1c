"""A table in memory, and what may stand for one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol, TypeAlias

import polars as pl

from leakspan.core.files import PathLike
from leakspan.core.options import option, spelt
from leakspan.core.results import Result
from leakspan.tables.dialect import Dialect


class Remark(StrEnum):
    """Something that the reader decided, and that the table's owner may want to overrule."""

    OTHER_SHEETS = (
        f"The workbook has {{count}} sheets, and {{subject}} was read. Choose another with {option('sheet')}."
    )
    TITLES = (
        f"The table was taken to start on line {{line}}. If it starts higher, pass {option('header_row')}."
    )
    NO_HEADER = (
        "The first row looks like data, so the columns were numbered. If it is not, pass "
        f"{option('header_row')}."
    )
    ROWS_LEFT_OUT = "Rows left out as totals, notes, units or repeated headers: {count}, from line {line}."
    SHORT_ROWS = "Rows that lack their last cells, which count as missing: {count}, from line {line}."
    TWO_DIGIT_YEARS = "{subject} has two-digit years, which were read as 1930 to 2029."
    SERIAL_DATES = "{subject} holds a spreadsheet's day numbers, which were read as dates."
    ZEROS_RESTORED = "{subject} has four-digit postcodes, which were given back their leading zero: {count}."
    SPELLINGS = (
        "{subject} has values that differ only in case, accents or a full stop, and stay apart: {count}."
    )
    MOSTLY_NUMBERS = (
        "{subject} was read as text, for its cells that are not numbers: {count}, from line {line}."
    )
    MOSTLY_DATES = "{subject} was read as text, for its cells that are not dates: {count}, from line {line}."


@dataclass(frozen=True)
class Note:
    """A remark, with the column or sheet that it concerns, how many cells or rows, and the first line."""

    remark: Remark
    subject: str = ""
    count: int = 0
    line: int = 0

    def __str__(self) -> str:
        return spelt(self.remark.value).format(subject=repr(self.subject), count=self.count, line=self.line)


@dataclass(frozen=True, eq=False)
class Table(Result):
    """A table that was read into memory.

    - `frame`: columns of Int64, Float64, Date, Datetime or String, with null for a missing cell.
    - `dialect`: how the file was read.
    - `notes`: what the reader decided, which the owner may want to overrule.
    - `spellings`: pairs each column that was read from text with that text.
    """

    frame: pl.DataFrame
    dialect: Dialect = field(default_factory=Dialect)
    notes: tuple[Note, ...] = ()
    spellings: Mapping[str, tuple[pl.Series, pl.Series]] = field(default_factory=dict, repr=False)

    def spelt(self, name: str) -> pl.Series | None:
        """A column's cells as they were typed; None if they never were, or the column has changed since."""
        if name not in self.spellings or name not in self.frame.columns:
            return None
        values, text = self.spellings[name]
        return text if values.equals(self.frame[name]) else None


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class _Array(Protocol):
    def __array__(self) -> Any: ...


TableSource: TypeAlias = PathLike | Table | pl.DataFrame | pl.LazyFrame | _ArrowStream | _Array
