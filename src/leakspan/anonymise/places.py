"""Where the work on a table's rows is done: in this process, or in the engine that holds the table."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

from leakspan.anonymise.in_memory import InMemory
from leakspan.anonymise.publication import Destination, Publication
from leakspan.anonymise.recoding import Recoding
from leakspan.anonymise.roles import Roles, column_roles
from leakspan.anonymise.solving import Problem
from leakspan.anonymise.tally import Tally
from leakspan.anonymise.treatments import Treatment
from leakspan.core.errors import InputError
from leakspan.core.randomness import Randomness
from leakspan.tables.detection.people import RepeatingKey, repeating_key
from leakspan.tables.detection.read import read_table
from leakspan.tables.dialect import Format, ReadOptions
from leakspan.tables.engines.sources import SparkTable, is_parquet, is_remote
from leakspan.tables.frames import parquet_rows
from leakspan.tables.schema import Schema
from leakspan.tables.write import check_table_output

MOST_PARQUET_ROWS_IN_MEMORY = 2_000_000


class Place(Protocol):
    """The steps that need a table's rows. All others work on its tally."""

    @property
    def columns(self) -> list[str]: ...

    def treat(self, treatments: Sequence[Treatment], person: str | None, key: bytes) -> None:
        """Apply treatments to the table, before it is counted."""

    def tally(self, roles: Roles) -> Tally: ...

    def settled(self, roles: Roles) -> Roles:
        """A role for every column. Refuses, before the search, a release that could not be made."""

    def publish(
        self, problem: Problem, recoding: Recoding, roles: Roles, *, key: bytes, source: Randomness
    ) -> Publication:
        """Apply the recoding, check the result, shuffle it and write it."""


def open_to_measure(
    table: Any, options: ReadOptions | None = None, schema: Schema | None = None, roles: Roles | None = None
) -> AbstractContextManager[Place]:
    """Open a table. If `roles` would count each row as a person, one whose key repeats is refused."""
    return _opened(table, options, schema, roles, None, may_stream=True)


def open_to_release(
    table: Any, options: ReadOptions | None, schema: Schema | None, roles: Roles, out: Destination | None
) -> AbstractContextManager[Place]:
    """DuckDB writes only Parquet, so for any other release even a large Parquet file is read whole."""
    return _opened(table, options, schema, roles, out, may_stream=out is not None and is_parquet(out.name))


@contextmanager
def _opened(
    table: Any,
    options: ReadOptions | None,
    schema: Schema | None,
    roles: Roles | None,
    out: Destination | None,
    *,
    may_stream: bool,
) -> Iterator[Place]:
    if not _needs_engine(table, may_stream):
        if out is not None:
            check_table_output(out.name, force=out.force)
        read = read_table(table, options, schema=schema)
        if roles is not None and _counts_rows(roles, schema, read.frame.columns):
            _refuse(repeating_key(read.frame, column_roles(roles, schema)))
        yield InMemory(read, out)
        return
    # These load DuckDB and SQLGlot, which a small table can do without.
    from leakspan.anonymise.in_engine import InEngine
    from leakspan.anonymise.key_search import repeating_key_in
    from leakspan.anonymise.reduction import EngineTable
    from leakspan.tables.engines.opening import open_engine

    stated = (options or ReadOptions()).over(ReadOptions() if schema is None else schema.file.options())
    is_written = isinstance(table, SparkTable) and table.is_text
    origin = Format.CSV if is_written else Format.FRAME
    with open_engine(table, stated) as engine:
        known = {} if schema is None else schema.columns
        stored = EngineTable(engine, known)
        if roles is not None and _counts_rows(roles, schema, stored.names):
            _refuse(repeating_key_in(stored, column_roles(roles, schema)))
        yield InEngine(engine, origin, stated, known, out)


def _counts_rows(roles: Roles, schema: Schema | None, columns: list[str]) -> bool:
    """Whether each row would count as a person, though the owner has not said that it is one.

    That includes a table that lacks the person column which its schema names.
    """
    if roles.person is None:
        return not roles.no_person
    return roles.person not in columns and schema is not None and roles.person == schema.person


def _refuse(key: RepeatingKey | None) -> None:
    if key is not None:
        raise InputError(key.message())


def _needs_engine(table: Any, may_stream: bool) -> bool:
    if not is_parquet(table):
        return is_remote(table)
    path = Path(table)
    return path.is_dir() or (may_stream and parquet_rows(path) > MOST_PARQUET_ROWS_IN_MEMORY)
