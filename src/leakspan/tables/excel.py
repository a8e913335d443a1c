"""Workbooks. A sheet is read as text, cell by cell, at the cells' true positions."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fastexcel
import polars as pl

from leakspan.core.errors import InputError, suggestion
from leakspan.tables import limits
from leakspan.tables.cells import as_text
from leakspan.tables.sources import first_bytes

_ROW_NUMBER = re.compile(rb'<(?:\w+:)?row [^>]*?\br="([0-9]{1,9})"')
_FAR_COLUMN = re.compile(rb'<(?:\w+:)?c r="([A-Z]{2,3})[0-9]+"[^>/]*>')
_SHEET_PART = re.compile(r"worksheets/[^/]*\.xml$")
# The library aborts on a date below about -1e11 days. Without its style, such a cell is an ordinary number.
_HUGE_NEGATIVE = re.compile(rb"v>-(?:[0-9]{12}|[0-9.]+[eE]\+?[0-9])")
_STYLED_HUGE_NEGATIVE = re.compile(
    rb'(<(?:\w+:)?c\b[^<>]*?) s="[0-9]+"([^<>/]*>\s*(?:<f\b[^<]*(?:</f>)?\s*)?<(?:\w+:)?%b)'
    % _HUGE_NEGATIVE.pattern
)


class Workbook:
    """An open workbook, whose failures are explained without quoting a cell."""

    def __init__(self, path: Path) -> None:
        self._path = path
        first_bytes(path)
        with self._explained():
            self._reader = fastexcel.read_excel(_safe_content(path))
        self.sheets: list[str] = self._reader.sheet_names

    def sheet_name(self, sheet: str | int) -> str:
        return sheet_name(self._path, self.sheets, sheet)

    def is_visible(self, sheet: str) -> bool:
        with self._explained():
            return self._reader.load_sheet(sheet, n_rows=0).visible == "visible"

    def grid(self, sheet: str, decimal: str = ".") -> pl.DataFrame:
        """Every cell from A1 on, as a CSV file with this decimal mark would hold it. Error cells are null."""
        with self._explained():
            loaded = self._load(sheet, "string")
            text = loaded.to_polars()
            if text.is_empty():
                return pl.DataFrame()
            columns = list(map(_precise, text, self._load(sheet, "float").to_polars()))
            if decimal == ",":
                # Only a cell that holds a number converts to a boolean; text that looks like one does not.
                columns = list(map(_with_comma, columns, self._load(sheet, "boolean").to_polars()))
        margin = [pl.Series([None] * text.height, dtype=pl.String)] * loaded.selected_columns[
            0
        ].absolute_index
        return pl.DataFrame({str(position): column for position, column in enumerate(margin + columns)})

    def _load(self, sheet: str, dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
        return self._reader.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
            raise InputError(
                f"{self._path} is not a workbook that can be read: it is damaged, protected by a password, "
                "or another kind of file. Save it again as .xlsx or CSV."
            ) from None


def sheet_name(path: Path, sheets: list[str], sheet: str | int) -> str:
    """The sheet of this name, or else at this position, counted from 1."""
    if str(sheet) in sheets:
        return str(sheet)
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(sheets):
        return sheets[int(sheet) - 1]
    raise InputError(f"{path} has no sheet {sheet!r}. {suggestion(str(sheet), sheets)}")


def _precise(text: pl.Series, exact: pl.Series) -> pl.Series:
    """The library prints numbers to nine decimals, and dates with a time of day."""
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return as_text(exact).zip_with(rounded, text).str.replace(r"^([0-9-]{10}) 00:00:00$", "$1")


def _with_comma(text: pl.Series, booleans: pl.Series) -> pl.Series:
    return text.str.replace(".", ",", literal=True).zip_with(booleans.is_not_null(), text)


def _safe_content(path: Path) -> bytes:
    """The file's bytes, once they are known not to exhaust the memory or to crash the library."""
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    mended = {}
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        limits.WORKBOOK_BYTES.check(sum(part.file_size for part in parts), f"Save {path} as CSV or Parquet.")
        for name in filter(_SHEET_PART.search, archive.namelist()):
            xml = archive.read(name)
            limits.SHEET_CELLS.check(_rectangle(xml), f"Delete the stray cells far from the table in {path}.")
            if _HUGE_NEGATIVE.search(xml):
                mended[name] = _STYLED_HUGE_NEGATIVE.sub(rb"\1\2", xml)
        if not mended:
            return path.read_bytes()
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as copy:
            for name in dict.fromkeys(archive.namelist()):
                copy.writestr(name, mended.get(name) or archive.read(name))
        return content.getvalue()


def _rectangle(xml: bytes) -> int:
    """The cells that a sheet spans. All are held, so two far cells in a tiny file could fill the memory."""
    rows = max(map(int, _ROW_NUMBER.findall(xml)), default=1)
    return rows * max(map(_column_number, set(_FAR_COLUMN.findall(xml))), default=26)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
