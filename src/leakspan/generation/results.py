"""A synthetic table, and writing it as the real one is written."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from leakspan.core.files import PathLike
from leakspan.core.guarantee import Guarantee
from leakspan.core.results import Result
from leakspan.generation.fit import MOST_MISFIT, Fitted
from leakspan.generation.layout import Layout
from leakspan.generation.measurements import Measurements
from leakspan.tables import sources
from leakspan.tables.cells import as_text
from leakspan.tables.date_formats import USUAL, spelt_dates
from leakspan.tables.dialect import Dialect, Format
from leakspan.tables.write import check_table_output, write_checked


@dataclass(frozen=True, eq=False)
class Answer:
    """What a ledger keeps: the noisy `measurements`, the bins `fitted` to them, and a `frame` of rows.

    `dialect` and `date_formats` say how to write the rows. They come from the schema and the header.
    """

    layout: Layout
    measurements: Measurements
    fitted: Fitted
    frame: pl.DataFrame
    dialect: Dialect
    date_formats: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class SyntheticTable(Result):
    """Synthetic rows. All of it may be published, unless its `guarantee` says that it is a rehearsal.

    `answer` holds the rows and the noisy measurements behind them. `max_rows` is the most rows that a person
    counted for. `entry` is the ledger's entry that paid; a `replayed` table came from it again, for free.
    """

    answer: Answer = field(repr=False)
    guarantee: Guarantee
    max_rows: int
    entry: int | None = None
    replayed: bool = False

    @property
    def rows(self) -> int:
        return self.answer.frame.height

    @property
    def measured(self) -> tuple[tuple[str, ...], ...]:
        """The pairs and triples of columns whose tables were measured. Other relations follow from these."""
        names, tables = self.answer.layout.modelled, self.answer.measurements.tables
        sets = sorted({tuple(sorted(table.columns)) for table in tables if len(table.columns) > 1})
        return tuple(tuple(names[column] for column in columns) for columns in sets)

    @property
    def fits(self) -> bool:
        """Whether the rows agree with every measurement, as far as its noise lets one tell."""
        return self.answer.fitted.misfit <= MOST_MISFIT

    def to_frame(self) -> pl.DataFrame:
        """The rows, with null for a missing cell."""
        return self.answer.frame


def write_rows(table: SyntheticTable, out: PathLike, *, force: bool) -> None:
    """In CSV, a missing cell is written as the schema's first code for it. A rehearsal gains a column."""
    frame, dialect = table.answer.frame, table.answer.dialect
    columns = dict(frame.to_dict())
    kind = sources.named_format(check_table_output(out, force=force))
    for name, column in frame.to_dict().items():
        usual = USUAL[dialect.date_order] if kind is Format.CSV else None
        date_format = table.answer.date_formats.get(name, usual)
        if column.dtype == pl.Date and date_format and kind in (Format.CSV, Format.JSON_LINES):
            columns[name] = spelt_dates(column, date_format)
        codes = table.answer.layout.schema.column(name).missing
        if kind is Format.CSV and codes and column.has_nulls():
            text = as_text(columns[name])
            spelt = text.str.replace(".", dialect.decimal, literal=True) if column.dtype.is_float() else text
            columns[name] = spelt.fill_null(codes[0])
    if table.guarantee.rehearsal:
        mark = "leakspan_rehearsal" if "rehearsal" in columns else "rehearsal"
        columns[mark] = pl.repeat(True, frame.height, eager=True)
    write_checked(pl.DataFrame(columns), out, dialect, force=force, as_typed=frame.columns)
