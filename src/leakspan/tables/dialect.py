"""How a table is written down: what the user states, and what was settled in the end."""

import codecs
import dataclasses
from dataclasses import dataclass
from enum import StrEnum

from leakspan.core import checks
from leakspan.core.errors import InputError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_SHIFTING_ENCODINGS = ("iso2022", "utf-7", "hz", "escape", "idna", "punycode")
_DATE_ORDER_NAMES = {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd", "iso": "ymd"}


class Format(StrEnum):
    CSV = "csv"
    EXCEL = "excel"
    PARQUET = "parquet"
    JSON_LINES = "jsonl"
    FRAME = "frame"
    SAS = "sas"
    SPSS = "spss"
    STATA = "stata"

    @property
    def is_labelled(self) -> bool:
        """Whether it is a statistical program's, whose cells are codes that a dictionary explains."""
        return self in (Format.SAS, Format.SPSS, Format.STATA)

    @property
    def is_written(self) -> bool:
        """Whether its cells reach us as people wrote them, with their own decimal mark."""
        return self in (Format.CSV, Format.EXCEL)


class DateOrder(StrEnum):
    """How 01/02/2024 is read. A date that begins with a four-digit year is read under every order."""

    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


@dataclass(frozen=True)
class ReadOptions:
    """What the user states about a file. None means: detect it, or on a private path take the default.

    - `separator`: the mark between cells, such as ";" or "tab".
    - `decimal`: the decimal mark, "." or ",".
    - `encoding`: such as "utf-8" or "cp1252".
    - `sheet`: a workbook's sheet, by name or by position from 1.
    - `header`: False if the table has no row of column names.
    - `header_row`: counted from 1, as a spreadsheet does. Without a header it is the first row of data.
    - `date_order`: "dmy", "mdy" or "ymd".
    - `multiline`: False says that no cell holds a line break, so that every line is a row.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    header_row: int | None = None
    date_order: str | None = None
    multiline: bool | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        if self.encoding is not None:
            object.__setattr__(self, "encoding", _encoding(self.encoding))
        if self.date_order is not None:
            order = _DATE_ORDER_NAMES.get(self.date_order, self.date_order)
            object.__setattr__(self, "date_order", checks.choice("date_order", order, DateOrder))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.header_row is not None:
            checks.whole("header_row", self.header_row, least=1)

    def over(self, fallback: "ReadOptions") -> "ReadOptions":
        """These options, completed from `fallback`."""
        stated = {name: value for name, value in vars(self).items() if value is not None}
        return dataclasses.replace(fallback, **stated)


@dataclass(frozen=True)
class Dialect:
    """How a table was read. `write_table` writes CSV the same way. The defaults are plain UTF-8 CSV.

    `format` is the kind of file, and `line_end` what ends its lines. `separator`, `decimal`, `encoding`,
    `sheet`, `header`, `header_row` and `date_order` are as in `ReadOptions`, whether stated or detected.
    """

    format: Format = Format.CSV
    separator: str = ","
    decimal: str = "."
    encoding: str = "utf-8"
    sheet: str | None = None
    header: bool = True
    header_row: int = 1
    date_order: DateOrder = DateOrder.YMD
    line_end: str = "\n"


def _separator(stated: str) -> str:
    separator = _SEPARATOR_NAMES.get(stated, stated)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n':
        raise InputError(f"separator must be one mark, such as ',' or ';', or 'tab', not {stated!r}.")
    return separator


def _encoding(stated: str) -> str:
    try:
        "".encode(stated)
    except (LookupError, ValueError):
        raise InputError(f"encoding {stated!r} is unknown. Try 'utf-8', 'cp1252' or 'utf-16'.") from None
    name = codecs.lookup(stated).name
    if any(part in name for part in _SHIFTING_ENCODINGS):
        raise InputError(f"In {name}, one cell can change how the next are read. Save the file as UTF-8.")
    return name
