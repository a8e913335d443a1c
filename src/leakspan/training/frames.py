"""Reading tables for prediction, testing or attack. No release reads its data this way."""

from collections.abc import Sequence

import polars as pl

from leakspan.tables.cells import Spelling, person_keys, typed
from leakspan.tables.detection.read import read_table
from leakspan.tables.dialect import Format, ReadOptions
from leakspan.tables.names import as_known, headings_of
from leakspan.tables.schema import Column, ColumnType, Schema
from leakspan.tables.table import Table
from leakspan.training.arrays import DataSource, table_source
from leakspan.training.encoding import Encoding
from leakspan.training.examples import Examples, examples_of, group_rows

_ORDERED_TYPES = (ColumnType.NUMBER, ColumnType.DATE)


def read_leniently(source: DataSource, schema: Schema, options: ReadOptions | None) -> Table:
    """Read the whole table, in whatever format this copy was saved. A bad number or date is not an error.

    The schema is used only for what a few rows cannot show: the order of dates, and the lack of a header.
    """
    if isinstance(source, Table):
        return source
    facts = schema.file.options()
    fallback = facts if facts.header is False else ReadOptions(date_order=facts.date_order)
    stated = (options or ReadOptions()).over(fallback)
    # Numbers and dates are detected, not enforced. Without a header every column is listed, to be named.
    ordered = {name for name, column in schema.columns.items() if column.type in _ORDERED_TYPES}
    known = {
        name: Column(type=ColumnType.TEXT) if name in ordered else column
        for name, column in schema.columns.items()
        if name not in ordered or stated.header is False
    }
    return read_table(table_source(source), stated, schema=Schema(columns=known))


def typed_columns(table: Table, schema: Schema, columns: Sequence[str]) -> pl.DataFrame:
    """The columns, typed cell by cell as in training."""
    headings = headings_of(columns, table.frame.columns, schema.columns)
    dialect = table.dialect
    spelling = Spelling(dialect.decimal, dialect.date_order, native=dialect.format is not Format.CSV)

    def read(name: str) -> pl.Series:
        cells, column = table.frame[headings[name]], schema.column(name)
        return person_keys(cells, column) if name == schema.person else typed(cells, column, spelling)

    return pl.DataFrame({name: read(name) for name in columns})


def person_if_present(table: Table, schema: Schema) -> list[str]:
    """The name of the person column, unless this copy of the table lacks it."""
    return [name for name in as_known(table.frame.columns, schema.columns) if name == schema.person]


def frame_examples(
    frame: pl.DataFrame, encoding: Encoding, label: str, person: str | None, classes: Sequence[str]
) -> Examples:
    """Rows are grouped by `person` when the frame has that column."""
    persons = frame[person] if person is not None and person in frame.columns else None
    grouping = group_rows(frame[label], persons, classes)
    return examples_of(encoding.encode(frame[grouping.rows]), grouping, classes)
