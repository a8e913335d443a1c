"""The distinct rows of a table that lies in an engine, with their counts. Nothing else is fetched.

Cells are fetched as the engine's text, so that a mapping from these spellings joins back to the very rows
that were counted, whatever their type or collation. They are typed here, by the reader of files.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl
from sqlglot import exp

from leakspan.anonymise import limits
from leakspan.anonymise.inputs import refuse_missing_persons
from leakspan.anonymise.tally import Tally, coded, examples, group_numbers, sums
from leakspan.core.arrays import Integers
from leakspan.core.errors import InputError
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine, Storage
from leakspan.tables.engines.cells import person_cells
from leakspan.tables.engines.syntax import Sql, call, select
from leakspan.tables.names import as_known, column_names, require_columns

_COUNT = call("COUNT", exp.Star())
_SIGNATURE_WORDS = 3
_COARSEN = (
    "Name fewer quasi-identifiers, or coarsen the finest columns first, such as times to days or amounts "
    "to hundreds."
)


@dataclass(frozen=True, eq=False)
class Reduction:
    """`spellings` holds distinct rows of text, and `counts` how many rows of the table each stands for.

    A *crowd* is the people who have exactly the same distinct rows. If someone has several rows, `persons`
    gives the number of each distinct row's crowd, and `crowds` the number of people in each crowd.
    """

    spellings: pl.DataFrame
    counts: Integers
    persons: Integers | None = None
    crowds: Integers | None = None


class EngineTable:
    """The table of an engine, under the column names that a file with its header would have."""

    def __init__(self, engine: Engine, known: Iterable[str] = ()) -> None:
        self.engine = engine
        names = zip(as_known(column_names(list(engine.columns)), known), engine.columns, strict=True)
        self._own_names = {name: own for name, own in names if not name.startswith("__index_level_")}
        self.names = list(self._own_names)

    def column(self, name: str) -> Sql:
        return self.engine.column(self._own_name(name))

    def spelling(self, name: str) -> Sql:
        return self.engine.as_text(self.column(name))

    def first_rows(self, names: Sequence[str], count: int, where: Sql | None = None) -> pl.DataFrame:
        found = self.engine.run(select(self.engine.table, **self._cells(names)).where(where).limit(count))
        return self.values(_named(found, names))

    def values(self, spellings: pl.DataFrame) -> pl.DataFrame:
        """Spellings as the numbers, dates and text that are stored."""
        storages = self.engine.columns
        return pl.DataFrame([_parsed(text, storages[self._own_name(text.name)]) for text in spellings])

    def repeats(self, name: str) -> bool:
        """Whether two rows have the same value."""
        _, filled, distinct = self._value_counts(self.spelling(name))
        return distinct < filled

    def reduced(
        self, names: Sequence[str], person: str | None = None, *, advice: str = _COARSEN
    ) -> Reduction:
        """`advice` says what to do if the distinct rows are too many."""
        if person is not None:
            own = self._own_name(person)
            is_integer = self.engine.columns[own] is Storage.INTEGER
            key = self.column(person) if is_integer else person_cells(self.engine, own)
            rows, filled, people = self._value_counts(key)
            refuse_missing_persons(person, rows - filled)
            if people < rows:
                return self._reduced_by_crowd(names, key)
        cells = self._cells(names)
        found = self._fetched(_grouped(select(self.engine.table, **cells), list(cells), n=_COUNT), advice)
        return Reduction(_named(found, names), found["n"].to_numpy())

    def _reduced_by_crowd(self, names: Sequence[str], person: Sql) -> Reduction:
        """People who have the same distinct rows fall in the same classes, whatever the recoding.

        So they can be counted together, and nobody's key need be fetched. They are known by a signature:
        the sum of the hashes of these rows. Two different sets share one with a chance of 2^-96.
        """
        cells = self._cells(names)
        columns = {alias: exp.column(alias) for alias in (*cells, "person", "n")}
        own_rows = _grouped(select(self.engine.table, person=person, **cells), ["person", *cells], n=_COUNT)
        hashed = select(own_rows, **columns, digest=digest([columns[alias] for alias in cells], self.engine))
        words = {}
        for word in range(_SIGNATURE_WORDS):
            digits = call("SUBSTR", exp.column("digest"), *map(exp.Literal.number, (8 * word + 1, 8)))
            total = syntax.over(call("SUM", self.engine.hex_integer(digits)), [columns["person"]])
            words[f"word{word}"] = syntax.cast(total, "BIGINT")
        signed = select(hashed, **columns, **words)
        rows = syntax.cast(call("SUM", columns["n"]), "BIGINT")
        found = self._fetched(_grouped(signed, [*cells, *words], n=rows, people=_COUNT), _COARSEN)
        persons = row_numbers(found[list(words)])
        crowds = found["people"].to_numpy()[examples(persons)]
        return Reduction(_named(found, names), found["n"].to_numpy(), persons, crowds)

    def _own_name(self, name: str) -> str:
        require_columns([name], self.names)
        return self._own_names[name]

    def _cells(self, names: Sequence[str]) -> dict[str, Sql]:
        return {f"cell{position}": self.spelling(name) for position, name in enumerate(names)}

    def _value_counts(self, value: Sql) -> tuple[int, int, int]:
        """The rows, those that have a value, and the different values."""
        distinct = call("COUNT", exp.Distinct(expressions=[value]))
        counts = select(self.engine.table, n=_COUNT, filled=call("COUNT", value), different=distinct)
        rows, filled, different = self.engine.run(counts).row(0)
        return rows, filled, different

    def _fetched(self, query: exp.Select, advice: str) -> pl.DataFrame:
        """Sorted, so that nothing later depends on the engine's order."""
        found = self.engine.run(query.limit(limits.DISTINCT_ROWS.most + 1))
        limits.DISTINCT_ROWS.check(found.height, advice)
        if found.is_empty():
            raise InputError("The table has no rows.")
        return found.sort(found.columns)


def merged(table: Tally) -> Tally:
    """Merge the rows that became equal, by typing or by recoding."""
    groups = table.groups(table.frame.columns)
    frame = table.frame[examples(groups)]
    return Tally(frame, sums(groups, table.counts), table.qi, table.sensitive, table.person, table.crowds)


def row_numbers(frame: pl.DataFrame) -> Integers:
    """The same number for equal rows."""
    return group_numbers([coded(column).codes for column in frame], frame.height)


def digest(texts: Sequence[Sql], engine: Engine) -> Sql:
    """The MD5 of several texts, in hexadecimal. Each follows its length, so no two lists read alike."""
    pieces: list[Sql] = []
    for text in texts:
        length = call("COALESCE", engine.as_text(call("LENGTH", text)), syntax.text("null"))
        pieces += length, syntax.text(":"), call("COALESCE", text, syntax.text(""))
    return call("MD5", call("CONCAT", *pieces))


def _grouped(source: exp.Select, keys: Sequence[str], **totals: Sql) -> exp.Select:
    columns = {key: exp.column(key) for key in keys}
    return select(source, **columns, **totals).group_by(*columns.values())


def _named(found: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(names, found, strict=False)))


def _parsed(text: pl.Series, storage: Storage) -> pl.Series:
    """An infinite date or decimal is missing, as the reader has it for floats."""
    match storage:
        case Storage.INTEGER:
            whole = text.cast(pl.Int64, strict=False)
            return whole if whole.null_count() == text.null_count() else text
        case Storage.FLOAT:
            return text.cast(pl.Float64, strict=False)
        case Storage.DECIMAL:
            places = max(text.str.extract(r"\.([0-9]+)").str.len_bytes().drop_nulls(), default=0)
            exact = text.cast(pl.Decimal(38, min(places, 38)), strict=False)
            return exact if exact.null_count() == text.null_count() else text.cast(pl.Float64, strict=False)
        case Storage.DATE:
            return text.str.to_date("%Y-%m-%d", strict=False)
        case Storage.TIMESTAMP:
            return text.str.strip_suffix("+00").str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    return text
