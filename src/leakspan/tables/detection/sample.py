"""The fit check's sample: people drawn evenly from the whole table, in one pass and in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from leakspan.tables import cells
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.private import Unread, cell_batches
from leakspan.tables.schema import Schema
from leakspan.tables.table import TableSource

SAMPLE_PEOPLE = 100_000
SAMPLE_ROWS = 2_000_000
# Rows are drawn in runs, so that a key which repeats on the next row is still seen to.
_RUN = 16
_MOST_UNREAD_KEPT = 10_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Untyped `cells`, from a table of `rows` rows. `examples` are some of the rows that `unread` counts."""

    cells: pl.DataFrame
    rows: int
    unread: Counter[Unread]
    examples: dict[Unread, pl.Series]


def draw_sample(table: TableSource, schema: Schema, names: Sequence[str], stated: ReadOptions) -> Sample:
    """Each person and each run of rows draws a lot. The highest lot kept halves whenever too many are."""
    unread: Counter[Unread] = Counter()
    examples: dict[Unread, list[pl.Series]] = defaultdict(list)

    def note(kind: Unread, found: pl.Series) -> None:
        if len(found) and unread[kind] < _MOST_UNREAD_KEPT:
            examples[kind].append(found.head(_MOST_UNREAD_KEPT))
        unread[kind] += len(found)

    most_rows = SAMPLE_ROWS if schema.person else SAMPLE_PEOPLE
    top_person = top_run = 2**64 - 1
    parts: list[tuple[pl.DataFrame, pl.DataFrame]] = []
    rows, people = 0, pl.Series(dtype=pl.UInt64)

    def drawn(part: pl.DataFrame, lots: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        kept = (lots["person"] <= top_person) & (lots["run"] <= top_run)
        return part.filter(kept), lots.filter(kept)

    for batch in cell_batches(table, schema, names, stated, note):
        for part in batch.iter_slices(SAMPLE_PEOPLE):
            own = pl.DataFrame({name: part[name] for name in names})
            parts.append(drawn(own, _lots(part, schema.person, rows)))
            rows += part.height
            people = pl.concat([people, parts[-1][1]["person"]]).unique()
            while len(people) > SAMPLE_PEOPLE or sum(kept.height for kept, _ in parts) > most_rows:
                if len(people) > SAMPLE_PEOPLE:
                    top_person //= 2
                    people = people.filter(people <= top_person)
                else:
                    top_run //= 2
                parts = [drawn(*each) for each in parts]
    joined = _joined([part for part, _ in parts], names)
    return Sample(joined, rows, unread, {kind: pl.concat(found) for kind, found in examples.items()})


def _lots(part: pl.DataFrame, person: str | None, rows_before: int) -> pl.DataFrame:
    runs = (pl.int_range(rows_before, rows_before + part.height, eager=True) // _RUN).hash(1)
    if not person:
        return pl.DataFrame({"person": pl.zeros(part.height, pl.UInt64, eager=True), "run": runs})
    keys = cells.as_text(part[person])
    return pl.DataFrame({"person": keys.hash().zip_with(keys.is_not_null(), runs.hash()), "run": runs})


def _joined(parts: Sequence[pl.DataFrame], names: Sequence[str]) -> pl.DataFrame:
    """The parts of a folder may store a column in different types."""

    def column(name: str) -> pl.Series:
        pieces = [part[name] for part in parts] or [pl.Series(name, dtype=pl.String)]
        alike = all(piece.dtype == pieces[0].dtype for piece in pieces)
        return pl.concat(pieces if alike else map(cells.as_text, pieces))

    return pl.DataFrame([column(name) for name in names])
