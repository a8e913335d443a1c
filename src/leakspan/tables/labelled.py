"""The files of SAS, SPSS and Stata, with their value labels, missing codes and dates.

Each cell is read by itself and the file's dictionary, and none raises. The library would stop at a cell
that is not in the file's encoding, or at a date past the year 9999. So it is asked for bytes and plain
numbers, and both are converted here. Stata's long text is the exception: see `require_safe`.
"""

import codecs
import datetime
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables import cells, limits
from leakspan.tables.dialect import Format, ReadOptions
from leakspan.tables.frames import cell_text
from leakspan.tables.names import column_names
from leakspan.tables.schema import Column, ColumnType
from leakspan.tables.sources import first_bytes

_BYTES = "ISO-8859-1"
_DAY = 86_400
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799
_UNICODE_STATA = re.compile(rb"<stata_dta><header><release>(?!117)")
_SAS_DAYS = (
    "DATE|DAY|DOWNAME|JULIAN|MONYY|MONNAME|WEEKDAT[EX]|WORDDAT[EX]|YEAR|YYMON|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM"
    "|YYQ)[BCDNPS]?|(?:[BE]|IS)8601DA|NLDATE[A-Z]*|(?:EUR|FRA|DEU)DF(?:DD|DE|MY|WDX|WKX)"
)
_SAS_SECONDS = "DATETIME|DATEAMPM|MDYAMPM|DTDATE|NLDATM|(?:[BE]|IS)8601D[TNZ]"
# For each program: its first day, and the seconds in one unit of each display format that shows a date.
_CALENDARS: dict[Format, tuple[datetime.date, dict[str, float]]] = {
    Format.SAS: (
        datetime.date(1960, 1, 1),
        {f"(?:{_SAS_DAYS})[0-9.]*": _DAY, f"(?:{_SAS_SECONDS})[0-9.]*": 1},
    ),
    Format.SPSS: (datetime.date(1582, 10, 14), {"(?:[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[0-9.]*": 1}),
    Format.STATA: (datetime.date(1960, 1, 1), {"%-?t?d.*": _DAY, "%-?t[cC](?!HH:MM(?::SS)?$).*": 1e-3}),
}


@dataclass(frozen=True, eq=False)
class Variable:
    """A column's `codes`, with null for each kind of missing value, and the labels of the codes as text."""

    codes: pl.Series
    labels: Mapping[str, str]

    def stated_as(self, column: Column) -> pl.Series:
        """Labels, unless the schema calls for numbers or itself names the code."""
        if not self.labels or column.type in (ColumnType.NUMBER, ColumnType.DATE):
            return self.codes
        named = {*(column.values or ()), *(column.aliases or ()), *(column.missing or ())}
        labels = {code: label for code, label in self.labels.items() if code not in named}
        return cells.as_text(self.codes).replace(labels)

    def detected(self) -> pl.Series:
        """For the table's owner: labels if every code has one. An age that only labels 99 stays a number."""
        is_covered = self.labels and cells.as_text(self.codes.drop_nulls()).is_in(list(self.labels)).all()
        return self.stated_as(Column(type=ColumnType.TEXT)) if is_covered else self.codes


class LabelledFile:
    """Opening reads the dictionary alone."""

    def __init__(self, path: Path, kind: Format, stated: ReadOptions) -> None:
        first_bytes(path)
        limits.TABLE_BYTES.check(path.stat().st_size, f"Save {path} as Parquet.")
        self._path, self._kind = path, kind
        self._encoding = stated.encoding or self._own_encoding()
        self._facts = self._read(metadataonly=True, encoding=_BYTES)[1]
        self.names = column_names([self._text(name) for name in self._facts.column_names])

    def variables(self, names: Sequence[str]) -> list[Variable]:
        stored = dict(zip(self.names, self._facts.column_names, strict=True))
        data, facts = self._read(usecols=[stored[name] for name in names], encoding=_BYTES)
        label_sets = self._catalogue() if self._kind is Format.SAS else facts.value_labels
        variables = []
        for name in names:
            codes = self._codes(data.pop(stored[name]), stored[name]).alias(name)
            label_set = facts.variable_to_label.get(stored[name], "")
            listed = label_sets.get(label_set) or label_sets.get(label_set.rstrip("0123456789."), {})
            labels = {self._text(cell_text(code) or ""): self._text(label) for code, label in listed.items()}
            variables.append(Variable(codes, {code: label for code, label in labels.items() if label}))
        return variables

    @property
    def safe_names(self) -> list[str]:
        """The columns in which no cell can raise: all but those that the library does not give as bytes."""
        pairs = zip(self.names, self._facts.column_names, strict=True)
        return [name for name, stored in pairs if not self._is_long_text(stored)]

    def require_safe(self, names: Iterable[str]) -> None:
        safe = set(self.safe_names)
        for name in names:
            if name not in safe:
                raise InputError(
                    f"{name!r} is a strL, in which one odd cell can stop the reading. In Stata, recast it to "
                    "a str of fixed width, or export CSV."
                )

    def _is_long_text(self, stored: str) -> bool:
        return self._kind is Format.STATA and not self._facts.variable_storage_width[stored]

    def _codes(self, values: Sequence[Any], stored: str) -> pl.Series:
        storage = self._facts.readstat_variable_types[stored]
        if self._is_long_text(stored):
            return cells.trimmed(pl.Series(values, dtype=pl.String))
        if storage == "string":
            return cells.trimmed(pl.Series([cell and self._text(cell) for cell in values], dtype=pl.String))
        numbers = pl.Series(values, dtype=pl.Float64, strict=False).fill_nan(None)
        origin, units = _CALENDARS[self._kind]
        shown = self._facts.original_variable_types.get(stored) or ""
        for pattern, unit in units.items():
            if re.fullmatch(pattern, shown):
                seconds = numbers * unit + (origin - datetime.date(1970, 1, 1)).days * _DAY
                seconds = cells.nulled(seconds, ~seconds.is_between(_FIRST_SECOND, _LAST_SECOND))
                moments = (seconds * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
                return moments.cast(pl.Date) if unit == _DAY else moments
        # As a double, Stata's 0.1 would be 0.10000000149.
        return numbers.cast(pl.Float32) if storage == "float" else numbers

    def _text(self, latin: str) -> str:
        return latin if latin.isascii() else latin.encode(_BYTES).decode(self._encoding, errors="replace")

    def _own_encoding(self) -> str:
        if self._kind is Format.STATA:
            with self._path.open("rb") as file:
                return "utf-8" if _UNICODE_STATA.match(file.read(40)) else "cp1252"
        named = self._read(metadataonly=True)[1].file_encoding or "utf-8"
        try:
            return codecs.lookup(named).name
        except LookupError:
            raise InputError(f"{self._path} is in {named}. Name it with {option('encoding')}.") from None

    def _catalogue(self) -> Mapping[str, Mapping[Any, str]]:
        """SAS keeps its labels in another file, under the table's name or as formats.sas7bcat."""
        for path in (self._path.with_suffix(".sas7bcat"), self._path.with_name("formats.sas7bcat")):
            if path.is_file():
                return _library("read_sas7bcat", path, encoding=_BYTES)[1].value_labels  # type: ignore[no-any-return]
        return {}

    def _read(self, **settings: Any) -> Any:
        reader = {Format.SAS: "read_sas7bdat", Format.SPSS: "read_sav", Format.STATA: "read_dta"}[self._kind]
        reader = "read_xport" if self._path.suffix.lower() == ".xpt" else reader
        return _library(reader, self._path, disable_datetime_conversion=True, **settings)


def _library(reader: str, path: Path, **settings: Any) -> Any:
    import pyreadstat

    try:
        with warnings.catch_warnings(action="ignore"):
            return getattr(pyreadstat, reader)(path, output_format="dict", **settings)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError):
        raise InputError(
            f"{path} is not a whole {path.suffix} file that can be read: it is damaged, protected by a "
            "password, or another kind of file. Export it again."
        ) from None
