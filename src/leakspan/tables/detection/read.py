"""Reading a table for its owner: whatever was not stated is detected."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from leakspan.core.decoding import decode
from leakspan.core.errors import InputError
from leakspan.tables import cells, frames, limits, sources
from leakspan.tables.detection import layout, vocabulary
from leakspan.tables.detection.delimited import read_delimited
from leakspan.tables.detection.infer import narrowed, one_key_each, typed_table
from leakspan.tables.dialect import Dialect, Format, ReadOptions
from leakspan.tables.jsonlines import read_json_lines
from leakspan.tables.labelled import LabelledFile
from leakspan.tables.names import as_known
from leakspan.tables.schema import Column, ColumnType, SchemaSource, load_schema
from leakspan.tables.table import Note, Remark, Table, TableSource

_log = logging.getLogger("leakspan")


def read_table(
    source: TableSource, options: ReadOptions | None = None, *, schema: SchemaSource | None = None
) -> Table:
    """Read and type a table. It guesses from the cells, so private releases never use it.

    `source` is a path, a frame or an array. `options` override the `schema`'s `[file]`, which overrides
    detection. The schema's types are enforced, and a cell that does not fit is an error. Its `missing` codes
    become null, and its headings and listed values are spelt as it spells them. The table's notes are also
    logged, as warnings.

    Example:

        >>> table = read_table("bank.csv", ReadOptions(decimal=","))
        >>> print(table.frame.head())
    """
    if isinstance(source, Table) and schema is None:
        return source
    facts = None if schema is None else load_schema(schema)
    stated = options or ReadOptions()
    table = detect_table(
        source, stated.over(facts.file.options()) if facts else stated, facts.columns if facts else {}
    )
    for note in table.notes:
        _log.warning("%s", note)
    if facts is None or facts.person not in table.frame.columns:
        return table
    return dataclasses.replace(table, frame=table.frame.with_columns(one_key_each(table.frame[facts.person])))


def detect_table(source: TableSource, stated: ReadOptions, known: Mapping[str, Column]) -> Table:
    """`read_table` without its logging. `known` gives the columns whose type is stated."""
    if not isinstance(source, str | os.PathLike):
        table = typed_frame(frames.as_frame(source, keep_numbers=True), Format.FRAME, stated, known)
        if not isinstance(source, Table):
            return table
        spelt = dict(zip(table.frame.columns, map(source.spelt, source.frame.columns), strict=True))
        spellings = {name: (table.frame[name], text) for name, text in spelt.items() if text is not None}
        return dataclasses.replace(table, dialect=source.dialect, spellings=spellings)
    path = Path(source)
    match sources.detected_format(path):
        case Format.PARQUET:
            return typed_frame(frames.read_parquet(path), Format.PARQUET, stated, known)
        case kind if kind.is_labelled:
            file = LabelledFile(path, kind, stated)
            columns = [
                variable.stated_as(known[name]) if name in known else variable.detected()
                for name, variable in zip(
                    as_known(file.names, known), file.variables(file.names), strict=True
                )
            ]
            return typed_frame(pl.DataFrame(columns), kind, stated, known)
        case Format.EXCEL:
            body, dialect = _read_sheet(path, stated)
        case named:
            body, dialect = _read_text(path, named, stated)
    if stated.header_row is None and dialect.header_row > 1:
        body = dataclasses.replace(body, notes=(Note(Remark.TITLES, line=dialect.header_row), *body.notes))
    if not dialect.header:
        body = _named_by_position(body, stated, list(known))
    return typed_table(dataclasses.replace(body, frame=_renamed(body.frame, known)), dialect, stated, known)


def _renamed(frame: pl.DataFrame, known: Mapping[str, Column]) -> pl.DataFrame:
    return frame.rename(dict(zip(frame.columns, as_known(frame.columns, known), strict=True)))


def _read_text(path: Path, named: Format, stated: ReadOptions) -> tuple[layout.Body, Dialect]:
    text, encoding = decode(sources.whole_content(path), stated.encoding, str(path))
    text = text.rstrip("\x1a")  # DOS ends a file with this character.
    start = text[:1000].lstrip()
    if named is Format.JSON_LINES or start.startswith('{"'):
        frame = read_json_lines(text, str(path))
        if not frame.width:
            raise InputError(f"{path} holds no table: it is empty.")
        return _whole_body(frame), Dialect(Format.JSON_LINES, encoding=encoding)
    if start.lower().startswith(("<?xml", "<!doctype", "<html", "<table")):
        raise InputError(
            f"{path} is a web page or XML. Open it in a spreadsheet, and save it as .xlsx or CSV."
        )
    body, dialect = read_delimited(text, stated, sources.named_separator(path), str(path))
    return body, dataclasses.replace(dialect, encoding=encoding)


def _read_sheet(path: Path, stated: ReadOptions) -> tuple[layout.Body, Dialect]:
    """The sheet asked for, or else the visible one with the most cells filled: the first is often a cover."""
    from leakspan.tables.excel import Workbook

    book = Workbook(path)
    if stated.sheet is None:
        names = [name for name in book.sheets if book.is_visible(name)] or book.sheets
    else:
        names = [book.sheet_name(stated.sheet)]
    sheet, grid = max(
        ((name, book.grid(name)) for name in names),
        key=lambda pair: sum(column.count() for column in pair[1]),
    )
    limits.COLUMNS.check(grid.width)
    if stated.decimal == "," or (stated.decimal is None and any(map(_has_decimal_commas, grid))):
        grid = book.grid(sheet, ",")
    grid = pl.DataFrame([cells.trimmed(column) for column in grid])
    start = layout.find_start(grid.head(layout.SAMPLE_ROWS).rows(), stated)
    body = layout.body(grid.slice(start.row).get_columns(), start, f"{path}, sheet {sheet!r},")
    if len(names) > 1:
        body = dataclasses.replace(body, notes=(Note(Remark.OTHER_SHEETS, sheet, len(names)), *body.notes))
    return body, Dialect(Format.EXCEL, sheet=sheet, header=start.header, header_row=start.row + 1)


def _has_decimal_commas(text: pl.Series) -> bool:
    """Whether numbers were typed into the sheet as text, in a way that only a decimal comma explains."""
    with_comma = text.filter(text.str.contains("[0-9],[0-9]"))
    point, comma = (cells.numbers(with_comma, cells.Spelling(decimal)).count() for decimal in ".,")
    return comma > point


def _named_by_position(body: layout.Body, stated: ReadOptions, names: list[str]) -> layout.Body:
    frame = body.frame
    if len(names) == frame.width:
        frame = pl.DataFrame(dict(zip(names, frame, strict=True)))
    notes = (Note(Remark.NO_HEADER),) if stated.header is None else ()
    return layout.Body(frame, body.lines, notes + body.notes)


def _whole_body(text: pl.DataFrame) -> layout.Body:
    trimmed = pl.DataFrame([cells.trimmed(column) for column in text])
    return layout.Body(trimmed, pl.int_range(1, text.height + 1, eager=True))


def typed_frame(frame: pl.DataFrame, kind: Format, stated: ReadOptions, known: Mapping[str, Column]) -> Table:
    """Numbers and dates keep their values. The rest goes through text, as in a file."""
    if not frame.width:
        raise InputError("The table has no columns.")
    frame = _renamed(frame, known)
    native = {column.name: _native(column, known.get(column.name)) for column in frame}
    text = pl.DataFrame([_spelt(frame[name]) for name, column in native.items() if column is None])
    table = typed_table(_whole_body(text), Dialect(kind), stated, known)
    columns = [table.frame[name] if column is None else column for name, column in native.items()]
    spellings = {name: pair for name, pair in table.spellings.items() if frame[name].dtype == pl.String}
    return dataclasses.replace(table, frame=pl.DataFrame(columns), spellings=spellings)


def _native(values: pl.Series, column: Column | None) -> pl.Series | None:
    """The column in one of `Table`'s types, or None if it must go through text."""
    dtype = values.dtype
    if column is not None and (dtype.is_numeric() or dtype == pl.Date):
        values = cells.without_missing(values, column, cells.Spelling())
    if dtype.is_numeric():
        if column.type is not ColumnType.NUMBER if column else vocabulary.names_a_code(values.name):
            return None
        if dtype.is_integer():
            whole = values.cast(pl.Int64, strict=False)
            return whole if whole.null_count() == values.null_count() else None
        return narrowed(cells.typed(values, Column(type=ColumnType.NUMBER), cells.Spelling()))
    return values if dtype == pl.Date and (column is None or column.type is ColumnType.DATE) else None


def _spelt(column: pl.Series) -> pl.Series:
    """As `as_text`, but the owner's lists and durations are shown, not lost."""
    if column.dtype.is_nested() or column.dtype == pl.Duration:
        return pl.Series(
            column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String
        )
    return cells.as_text(column)
