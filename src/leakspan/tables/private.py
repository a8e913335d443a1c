"""Reading for differentially private releases.

Claim: each row of the result is a function of that row of the table and of public facts (the schema,
the options, the file's name and its header), and no row raises or warns. So neighbouring tables are
read as neighbouring frames. It holds because `cells` maps each cell by itself, nothing is detected, and
rows are cut apart as they were written: `records` says when that is so of delimited text, and
`require_certain_rows` refuses the rest. The other errors concern the file as a whole: it is absent, its
container is damaged or too large, or its header lacks a column.
"""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import TypeAlias

import polars as pl

from leakspan.core.errors import InputError, suggestion
from leakspan.tables import frames, jsonlines, records, sources
from leakspan.tables.asides import are_asides
from leakspan.tables.cells import Spelling, nulled, person_column, person_keys, trimmed, typed
from leakspan.tables.dialect import DateOrder, Dialect, Format, ReadOptions
from leakspan.tables.labelled import LabelledFile
from leakspan.tables.names import as_known, column_names, headings_of
from leakspan.tables.schema import ColumnType, Schema, SchemaSource, load_schema
from leakspan.tables.table import TableSource

_DTYPES: dict[ColumnType, pl.DataType] = {ColumnType.NUMBER: pl.Float64(), ColumnType.DATE: pl.Date()}


class Unread(Enum):
    """Why a row of a sheet or a text file gives no cells."""

    ASIDE = auto()
    TOO_LONG = auto()
    OTHER_SEPARATOR = auto()


# Is shown such rows, for the fit check: long ones as lists of cells, and the others as text.
_Watcher: TypeAlias = Callable[[Unread, pl.Series], None]


def read_private(
    source: TableSource, schema: SchemaSource, columns: Sequence[str], options: ReadOptions | None = None
) -> pl.DataFrame:
    """Read a table as a private release does: each row by itself, with nothing detected.

    `source` is a path, a frame or an array, and `options` override the `schema`'s `[file]`. The `columns`
    named are typed by the schema alone: finite Float64, Date or String, and null for a bad cell. The result
    is exact, so it is still private data.

    Values are not clamped to their bounds, nor checked against their list. With no column named, the frame
    holds the schema's first, so that its rows can be counted. The person column is always String: as floats,
    two long keys could become one person.

    Example:

        >>> frame = read_private("bank.csv", "bank.toml", ["age", "income"])
    """
    return pl.concat(private_batches(source, schema, columns, options), rechunk=True)


def private_batches(
    source: TableSource,
    schema: SchemaSource,
    columns: Sequence[str],
    options: ReadOptions | None = None,
    *,
    whole_person: bool = False,
) -> Iterator[pl.DataFrame]:
    """`read_private` a part at a time, in bounded memory for CSV, JSON Lines and Parquet.

    The header is checked by this call, and the rows are read as the parts are asked for.
    The first part is always empty, and gives the types. `whole_person` says that the source stores the
    person as a signed integer, and leaves it one.
    """
    facts = load_schema(schema)
    wanted = {name: facts.column(name) for name in columns or list(facts.columns)[:1]}
    if facts.person in wanted:
        wanted[facts.person] = person_column(wanted[facts.person])
    stated = (options or ReadOptions()).over(facts.file.options())
    spelling = private_spelling(source, stated)
    batches = cell_batches(source, facts, list(wanted), stated)
    dtypes = {name: _DTYPES.get(column.type, pl.String()) for name, column in wanted.items()}
    whole = facts.person if whole_person and facts.person in wanted else None
    if whole is not None:
        dtypes[whole] = pl.Int64()

    def read(cells: pl.Series, name: str) -> pl.Series:
        if name == facts.person:
            return cells.cast(pl.Int64) if name == whole else person_keys(cells, wanted[name])
        return typed(cells, wanted[name], spelling)

    parts = (pl.DataFrame({name: read(batch[name], name) for name in wanted}) for batch in batches)
    return itertools.chain([pl.DataFrame(schema=dtypes)], parts)


def check_private(
    source: TableSource, schema: SchemaSource, columns: Sequence[str], options: ReadOptions | None = None
) -> None:
    """Refuse now, before any charge, a missing file or column. It depends on the header alone."""
    private_batches(source, schema, columns, options)


def require_certain_rows(source: TableSource, schema: Schema, options: ReadOptions | None = None) -> None:
    """Refuse delimited text that can be cut into rows in two ways, unless `multiline` says which is meant.

    It reads every line, so it belongs with the fit check: before the charge, for whoever holds the file.
    """
    stated = (options or ReadOptions()).over(schema.file.options())
    if not isinstance(source, str | os.PathLike) or stated.multiline is not None:
        return
    path = Path(source)
    if sources.named_format(path) is not Format.CSV:
        return
    separator = stated.separator or sources.named_separator(path)
    header, lines = _header_and_lines(path, separator, stated)
    doubtful = records.first_doubtful_line(lines, separator, len(header or schema.columns))
    if doubtful is not None:
        above = (stated.header_row or 1) + bool(header) + "".join(header).count("\n")
        raise InputError(
            f"{path}, line {above + doubtful}: a quote leaves in doubt where this row ends, so one person "
            "could hide or add other rows. Mend the line, or state under [file] in the schema "
            "`multiline = true` if the program that wrote the file quotes its cells, or `multiline = false` "
            "if each line is a row."
        )


def headings(source: TableSource, schema: Schema, stated: ReadOptions) -> list[str]:
    """All the table's columns, by the names that `cell_batches` takes. JSON Lines has no header to ask."""
    found: Sequence[str | None] = list(schema.columns)
    if not isinstance(source, str | os.PathLike):
        found = frames.as_frame(source).columns
    elif (kind := sources.named_format(path := Path(source))) is Format.PARQUET:
        found = frames.parquet_names(path)
    elif kind.is_labelled:
        found = LabelledFile(path, kind, stated).safe_names
    elif kind is Format.EXCEL and stated.header is not False:
        found = _sheet_grid(path, stated).row(0)
    elif kind is Format.CSV and stated.header is not False:
        found = _header_and_lines(path, stated.separator or sources.named_separator(path), stated)[0]
    return as_known(column_names(found), schema.columns)


def public_headings(source: TableSource, schema: Schema, stated: ReadOptions) -> list[str]:
    """`headings` for a release that copies them: no row can add one, remove one or change their order.

    One long cell makes Stata store its column as a strL, which `headings` leaves out. A folder has no header:
    its parts may differ in their columns, and one person may have a part to herself.
    """
    if isinstance(source, str | os.PathLike):
        if (path := Path(source)).is_dir():
            return list(schema.columns)
        if (kind := sources.named_format(path)).is_labelled:
            return as_known(LabelledFile(path, kind, stated).names, schema.columns)
    return headings(source, schema, stated)


def private_dialect(source: TableSource, stated: ReadOptions) -> Dialect:
    """How to write CSV like the table's: as stated, with the line end of its header."""
    separator, line_end = ",", "\n"
    if isinstance(source, str | os.PathLike) and sources.named_format(path := Path(source)) is Format.CSV:
        separator = sources.named_separator(path)
        if stated.header is not False:
            line_end = records.first_line_end(next(_texts(path, stated)))
    return Dialect(
        separator=stated.separator or separator,
        decimal=stated.decimal or ".",
        encoding=stated.encoding or "utf-8",
        header=stated.header is not False,
        date_order=DateOrder(stated.date_order or "ymd"),
        line_end=line_end,
    )


def private_spelling(source: TableSource, stated: ReadOptions) -> Spelling:
    kind = sources.named_format(Path(source)) if isinstance(source, str | os.PathLike) else Format.FRAME
    return Spelling(stated.decimal or ".", DateOrder(stated.date_order or "ymd"), native=not kind.is_written)


def cell_batches(
    source: TableSource,
    schema: Schema,
    columns: Sequence[str],
    stated: ReadOptions,
    watch: _Watcher | None = None,
) -> Iterator[pl.DataFrame]:
    """The cells of `columns` before they are typed."""
    if not isinstance(source, str | os.PathLike):
        frame = frames.as_frame(source)
        headings = headings_of(columns, frame.columns, schema.columns)
        return iter([pl.DataFrame({name: frame[heading] for name, heading in headings.items()})])
    path = Path(source)
    if not path.is_dir():
        sources.first_bytes(path)
    match sources.named_format(path):
        case Format.PARQUET:
            headings = headings_of(columns, frames.parquet_names(path), schema.columns)
            names = {heading: name for name, heading in headings.items()}
            return (batch.rename(names) for batch in frames.parquet_batches(path, list(names)))
        case kind if kind.is_labelled:
            file = LabelledFile(path, kind, stated)
            headings = headings_of(columns, file.names, schema.columns)
            file.require_safe(headings.values())
            return _labelled_cells(file, headings, schema)
        case Format.EXCEL if sources.inner_suffix(path) not in (".xlsx", ".xlsm", ".ods"):
            raise InputError(
                f"In a file like {path}, one odd cell can stop the reading. Save it as .xlsx or CSV."
            )
        case Format.EXCEL:
            return iter([_sheet_cells(path, schema, columns, stated, watch)])
        case Format.JSON_LINES if sources.inner_suffix(path) == ".json":
            raise InputError(
                f"A private release reads one JSON object a line. If {path} is so, name it .jsonl."
            )
        case Format.JSON_LINES:
            lines = records.line_batches(_texts(path, stated))
            return (jsonlines.private_cells(batch, columns, schema.columns) for batch in lines)
        case _:
            return _delimited_cells(path, schema, columns, stated, watch)


def _labelled_cells(file: LabelledFile, headings: dict[str, str], schema: Schema) -> Iterator[pl.DataFrame]:
    """Two codes may share a label, so people are told apart by their codes."""
    cells = {}
    for name, variable in zip(headings, file.variables(list(headings.values())), strict=True):
        column = None if name == schema.person else schema.columns.get(name)
        cells[name] = variable.codes if column is None else variable.stated_as(column)
    yield pl.DataFrame(cells)


def _texts(path: Path, stated: ReadOptions) -> Iterator[str]:
    blocks = sources.blocks(path, gzipped=sources.is_gzip_name(path))
    encoding = stated.encoding or "utf-8"
    try:
        yield from records.decoded(blocks, "utf-8-sig" if encoding == "utf-8" else encoding)
    except UnicodeError:
        raise InputError(f"{path} lacks the byte-order mark of {encoding}. Check its encoding.") from None


def _positions(
    header: Sequence[str | None], schema: Schema, columns: Sequence[str], stated: ReadOptions
) -> dict[str, int]:
    """Where each column stands. A header with no known name may be data, so it is never quoted."""
    names = list(schema.columns) if stated.header is False else as_known(column_names(header), schema.columns)
    places = {name: position for position, name in enumerate(names)}
    for name in columns:
        if name not in places:
            is_header = any(known in places for known in schema.columns)
            hint = suggestion(name, names) if is_header else ""
            raise InputError(
                f"The table's header has no column {name!r}. "
                + (
                    hint
                    or (
                        "A private release detects nothing: state the separator, encoding and header_row "
                        "under [file] in the schema, as `leakspan scan TABLE --draft SCHEMA` does."
                    )
                )
            )
    return {name: places[name] for name in columns}


def _sheet_grid(path: Path, stated: ReadOptions) -> pl.DataFrame:
    from leakspan.tables.excel import Workbook
    from leakspan.tables.opendocument import sheet_grid

    if sources.inner_suffix(path) == ".ods":
        grid = sheet_grid(path, stated.sheet or 1, stated.decimal or ".")
    else:
        book = Workbook(path)
        grid = book.grid(book.sheet_name(stated.sheet or 1), stated.decimal or ".")
    return grid.slice((stated.header_row or 1) - 1)


def _sheet_cells(
    path: Path, schema: Schema, columns: Sequence[str], stated: ReadOptions, watch: _Watcher | None
) -> pl.DataFrame:
    grid = _sheet_grid(path, stated)
    positions = _positions(grid.row(0) if grid.height else [], schema, columns, stated)
    body = grid if stated.header is False else grid.slice(1)
    if body.is_empty():
        return pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    body = body.filter(pl.any_horizontal(trimmed(column).is_not_null() for column in body))
    if stated.header is not False:
        # One person's row may set the sheet's width, so it must not show in the header or in a row.
        header = [heading or "" for heading in grid.row(0)]
        header = header[: max(at for at, heading in enumerate(header) if heading or not at) + 1]
        lines = body.select(pl.concat_str(pl.all().fill_null(""), separator="\x1f")).to_series()
        body = body.filter(_are_people(lines.str.strip_chars_end("\x1f"), header, schema, "\x1f", watch))
    absent = pl.Series([None] * body.height, dtype=pl.String)
    return pl.DataFrame({name: body.get_column(str(at), default=absent) for name, at in positions.items()})


def _are_people(
    rows: pl.Series, header: Sequence[str], schema: Schema, separator: str, watch: _Watcher | None
) -> pl.Series:
    asides = are_asides(rows, header, schema, separator)
    if watch:
        watch(Unread.ASIDE, rows.filter(asides))
    return ~asides


def _delimited_cells(
    path: Path, schema: Schema, columns: Sequence[str], stated: ReadOptions, watch: _Watcher | None
) -> Iterator[pl.DataFrame]:
    separator = stated.separator or sources.named_separator(path)
    header, lines = _header_and_lines(path, separator, stated)
    positions = _positions(header, schema, columns, stated)
    width = len(header or schema.columns)
    if stated.multiline is not False:
        lines = records.record_batches(lines, separator, width)
    rows = (batch.filter(_are_people(batch, header, schema, separator, watch)) for batch in lines)
    return (_row_cells(batch, separator, width, positions, watch) for batch in rows)


def _header_and_lines(
    path: Path, separator: str, stated: ReadOptions
) -> tuple[list[str], Iterator[pl.Series]]:
    texts = _texts(path, stated)
    start = next(texts)
    # Only a header may tell how lines end: without one, the first line is somebody's.
    line_end = "\n" if stated.header is False else records.first_line_end(start)[-1]
    lines = records.line_batches(itertools.chain([start], texts), line_end)
    lines = _after(lines, (stated.header_row or 1) - 1)
    return ([], lines) if stated.header is False else _take_header(lines, separator)


def _after(lines: Iterator[pl.Series], count: int) -> Iterator[pl.Series]:
    for batch in lines:
        if count < len(batch):
            yield batch.slice(count)
        count = max(0, count - len(batch))


def _take_header(lines: Iterator[pl.Series], separator: str) -> tuple[list[str], Iterator[pl.Series]]:
    batch = next(lines, pl.Series([""]))
    taken = records.header_lines(batch, separator)
    header = records.cells_of("\n".join(batch.head(taken)), separator)
    return header, itertools.chain([batch.slice(taken)], lines)


def _row_cells(
    batch: pl.Series, separator: str, width: int, positions: dict[str, int], watch: _Watcher | None
) -> pl.DataFrame:
    """Blank rows are dropped, and short ones end in nulls. A long row is all null: its cells have shifted."""
    rows = records.split(batch.filter(~records.is_blank(batch, separator)), separator)
    columns = records.columns_at(rows, positions.values())
    if records.has_quotes(batch):
        columns = [records.unquoted(column) for column in columns]
    overflowing = records.overflows(rows, width)
    if watch:
        watch(Unread.TOO_LONG, rows.filter(overflowing))
        whole = rows.filter(rows.list.len() < width).list.join(separator)
        counts = (whole.str.count_matches(other, literal=True) for other in ",;\t|" if other != separator)
        watch(
            Unread.OTHER_SEPARATOR,
            whole.filter(pl.select(pl.max_horizontal(counts) >= width - 1).to_series()),
        )
    return pl.DataFrame(
        {name: nulled(column, overflowing) for name, column in zip(positions, columns, strict=True)}
    )
