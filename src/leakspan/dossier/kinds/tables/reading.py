"""Reading a dossier's released table back, to measure it again."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import polars as pl

from leakspan.core.errors import InputError
from leakspan.dossier.kinds.tables.finding import TableFinding
from leakspan.tables import cells
from leakspan.tables.detection.read import detect_table, typed_frame
from leakspan.tables.dialect import DateOrder, Format, ReadOptions
from leakspan.tables.schema import Column, ColumnType, Schema
from leakspan.tables.table import Table


def released_table(path: Path, finding: TableFinding, schema: Schema) -> Table:
    """Quasi-identifiers as they are spelt, and sensitive cells as the values that they stand for."""
    dialect = finding.dialect
    options = ReadOptions(
        dialect.separator, dialect.decimal, dialect.encoding, None, True, 1, dialect.date_order
    )
    table = detect_table(path, options, dict.fromkeys(finding.roles.released, Column(type=ColumnType.TEXT)))
    columns = {name: text for name, (_, text) in table.spellings.items()}
    for name, stated in finding.after.sensitive.items():
        if name in columns:
            columns[name] = _values(columns[name], stated.reference.values, options, schema)
    return Table(pl.DataFrame(columns), dialect)


def _values(
    text: pl.Series, known: Collection[str | None], options: ReadOptions, schema: Schema
) -> pl.Series:
    """Read a column that left unchanged, in whichever way gives the `known` values of the original.

    Text that was typed into a workbook may have another decimal mark or date order than the file.
    """
    listed = tuple(value for value in known if value is not None)
    plain = cells.unmarked(cells.composed(text), listed=listed)
    if plain.drop_nulls().is_in(listed).all():
        return plain
    others = (ReadOptions(decimal=mark, date_order=order) for mark in ".," for order in DateOrder)
    for reading in (options, *others):
        with suppress(InputError):
            typed = typed_frame(plain.to_frame(), Format.CSV, reading, schema.columns)
            if (values := cells.as_text(typed.frame[text.name])).drop_nulls().is_in(listed).all():
                return values
    return plain
