"""Writing a table, whole or not at all, so that it reads back the same and no cell runs as a formula."""

import codecs
import dataclasses
import datetime
import gzip
import io
import logging
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_file, output_file
from leakspan.tables import limits, sources
from leakspan.tables.cells import CURRENCY, FORMULA, as_text
from leakspan.tables.date_formats import USUAL
from leakspan.tables.dialect import DateOrder, Dialect, Format
from leakspan.tables.frames import as_frame
from leakspan.tables.table import Table, TableSource

_log = logging.getLogger("leakspan")

_WRITTEN = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".parquet", ".pq", ".jsonl", ".ndjson")
_HARMLESS = r"^(?:-|-[0-9]+(?:[.,][0-9]+)?(?:[eE][+-]?[0-9]+)?)$"
# An amount with its sign, as people type one. Nine digits after a plus are a phone number.
_SIGNED_AMOUNT = (
    rf"^(?:-{CURRENCY}? ?[0-9.,][0-9 .,'’\u00a0\u202f]*|\+[0-9]{{1,8}}(?:[.,][0-9]+)?)"
    rf"(?:[eE][+-]?[0-9]+)? ?(?:%|{CURRENCY})?$|^--$"
)
_BATCH_ROWS = 200_000
_EXCEL_DIGITS = 15
_FIRST_EXCEL_YEAR = 1901


def check_table_output(path: PathLike, *, force: bool) -> Path:
    """Refuse now, before any work or charge, a name that `write_table` would refuse."""
    target = Path(path)
    packs = sources.named_format(target) in (Format.CSV, Format.JSON_LINES)
    if sources.inner_suffix(target) not in _WRITTEN or (sources.is_gzip_name(target) and not packs):
        raise InputError(
            f"Cannot tell which format to write from the name {path}. "
            "End it with .csv, .tsv, .jsonl (each also with .gz), .xlsx or .parquet."
        )
    return check_output_file(target, force=force)


def write_table(
    frame: TableSource, path: PathLike, *, dialect: Dialect | None = None, force: bool = False
) -> None:
    """Write `frame`, which may be a `Table`, in the format that the suffix of `path` names.

    CSV follows `dialect`, or else the table's own. A file that exists is replaced only with `force`.

    Example:

        >>> write_table(read_table("bank.xlsx"), "bank.parquet")
    """
    dialect = dialect or (frame.dialect if isinstance(frame, Table) else Dialect())
    write_checked(as_frame(frame, keep_numbers=True), path, dialect, force=force)


def write_checked(
    frame: pl.DataFrame,
    path: PathLike,
    dialect: Dialect,
    *,
    force: bool,
    as_typed: Collection[str] = (),
    check: Callable[[pl.DataFrame], None] = lambda cells: None,
) -> Dialect:
    """`write_table`, once `check` has seen the very cells that the file will hold. Gives the dialect of CSV.

    In the text columns `as_typed`, an amount such as -5% is no formula, and is left as it is.
    """
    target = check_table_output(path, force=force)
    if not frame.width:
        raise InputError("A table without columns cannot be written.")
    kind, dialect = sources.named_format(target), dialect if dialect.format is Format.CSV else Dialect()
    if kind is Format.EXCEL:
        frame = _without_blank_rows([_for_excel(column) for column in frame])
    elif kind not in (Format.PARQUET, Format.JSON_LINES):
        frame = _without_blank_rows([_spelt(column, dialect, column.name in as_typed) for column in frame])
    check(frame)
    with output_file(target, force=force) as scratch:
        match kind:
            case Format.PARQUET:
                _write_parquet(frame, scratch)
            case Format.EXCEL:
                _write_sheet(frame, scratch)
            case Format.JSON_LINES:
                with _opened(scratch) as file:
                    for part in frame.iter_slices(_BATCH_ROWS):
                        file.write(part.write_ndjson().encode())
            case _:
                dialect = _write_delimited(frame, scratch, dialect)
    return dialect


def merges_in_excel(column: pl.Series) -> bool:
    """Whether two of its numbers differ only past the digits that a spreadsheet keeps."""
    numbers = column.drop_nulls().unique() if column.dtype.is_float() else ()
    return len({f"{number:.{_EXCEL_DIGITS}g}" for number in numbers}) < len(numbers)


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedIOBase]:
    with path.open("wb") as file:
        if not sources.is_gzip_name(path):
            yield file
            return
        # Without a name or a time in it, equal tables give equal files.
        with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
            yield packed


def _write_parquet(frame: pl.DataFrame, path: Path) -> None:
    try:
        frame.write_parquet(path)
    except pl.exceptions.ComputeError as error:
        # Polars reports a full disk as a fault of the file's format.
        if found := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(found[1]), os.strerror(int(found[1]))) from error
        raise


def _write_delimited(rows: pl.DataFrame, path: Path, dialect: Dialect) -> Dialect:
    separator = "\t" if sources.named_separator(path) == "\t" else dialect.separator
    header = pl.DataFrame([_guarded(pl.Series(name, [name])) for name in rows.columns])
    encoder = codecs.getincrementalencoder(dialect.encoding)()
    try:
        with _opened(path) as file:
            for part in [*([header] if dialect.header else []), *rows.iter_slices(_BATCH_ROWS)]:
                text = part.write_csv(
                    include_header=False, separator=separator, line_terminator=dialect.line_end
                )
                file.write(encoder.encode(text))
    except UnicodeEncodeError:
        _log.warning("%s lacks some of the table's characters, so it is written in UTF-8.", dialect.encoding)
        return _write_delimited(rows, path, dataclasses.replace(dialect, encoding="utf-8-sig"))
    return dialect


def _without_blank_rows(columns: list[pl.Series]) -> pl.DataFrame:
    """A row that is missing in every cell would be read as no row at all, so its first cell is written N/A.

    So are the other missing cells of that column: equal cells are written alike.
    """
    frame = pl.DataFrame(columns)
    blank = frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
    return frame.with_columns(as_text(columns[0]).fill_null("N/A")) if blank.any() else frame


def _spelt(column: pl.Series, dialect: Dialect, as_typed: bool) -> pl.Series:
    if column.dtype == pl.Date:
        # Without a day past the 12th, only ISO dates would read back without a question.
        shows_its_order = (column.dt.day() > 12).any()
        return column.dt.to_string(USUAL[dialect.date_order if shows_its_order else DateOrder.YMD])
    if column.dtype.is_float():
        return _number_text(column).str.replace(".", dialect.decimal, literal=True)
    if column.dtype.is_numeric():
        return column.cast(pl.String).str.replace(".", dialect.decimal, literal=True)
    return _guarded(as_text(column), f"{_HARMLESS}|{_SIGNED_AMOUNT}" if as_typed else _HARMLESS)


def _number_text(column: pl.Series) -> pl.Series:
    """1.234 is written 1.2340 when nothing else in its column shows that the mark groups no thousands."""
    text = as_text(column)
    fractions = text.filter(text.str.contains(".", literal=True))
    if len(fractions) and fractions.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$").all():
        return text.str.replace(r"(\.[0-9]{3})$", "${1}0")
    return text


def _guarded(text: pl.Series, harmless: str = _HARMLESS) -> pl.Series:
    runs = text.str.contains(f"^{FORMULA}") & ~text.str.contains(harmless)
    return ("'" + text).zip_with(runs, text).alias(text.name) if runs.any() else text


def _write_sheet(frame: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    advice = "Write .csv or .parquet."
    limits.EXCEL_ROWS.check(frame.height, advice)
    limits.EXCEL_COLUMNS.check(frame.width, advice)
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})
        sheet = book.add_worksheet("data")
        bold, day = book.add_format({"bold": True}), book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.freeze_panes(1, 0)
        for position, column in enumerate(frame):
            sheet.write_string(0, position, column.name, bold)
            sheet.set_column(position, position, min(40, max(12, len(column.name) + 2)))
            # A cell written as a string is never a formula or a link, whatever it holds.
            write = sheet.write_number if column.dtype.is_numeric() else sheet.write_string
            for row, cell in enumerate(column, 1):
                if isinstance(cell, datetime.date):
                    sheet.write_datetime(row, position, cell, day)
                elif cell is not None:
                    write(row, position, cell)
    path.write_bytes(packed.getbuffer())


def _for_excel(column: pl.Series) -> pl.Series:
    """Numbers and dates that Excel can hold stay so; the rest is text."""
    if column.dtype.is_float() and not column.is_infinite().any():
        return column.fill_nan(None)
    if column.dtype.is_integer() and not (column.cast(pl.Float64).abs() >= 10**_EXCEL_DIGITS).any():
        return column
    if column.dtype == pl.Date and not (column.dt.year() < _FIRST_EXCEL_YEAR).any():
        return column
    text = as_text(column)
    limits.EXCEL_CHARACTERS.check(
        max(text.str.len_chars().drop_nulls(), default=0), "Write .csv or .parquet."
    )
    return text
