"""What every engine offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from enum import StrEnum
from typing import ClassVar

import polars as pl
from sqlglot import exp

from leakspan.core.errors import InputError, LeakspanError, suggestion
from leakspan.tables.engines import syntax
from leakspan.tables.engines.syntax import Sql

_PLAIN_TEXT = re.compile(r"[A-Za-z0-9 _.,:+|-]*")


class EngineError(LeakspanError):
    """An engine cannot be reached, or failed. Its own message is never shown: it may quote a cell."""


class Storage(StrEnum):
    """How a column is stored. This comes from the table's metadata, never from its cells."""

    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    TEXT = "text"
    CLEAN_TEXT = "clean text"
    """Text that has been through our own reader."""
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    OTHER = "other"


class Engine(ABC):
    """One open table. Queries are SQLGlot trees that select from `table`.

    No text of the user's is spliced into SQL: columns go by position (`column`), and a string literal
    with any unusual character travels as hexadecimal.
    """

    name: ClassVar[str]
    dialect: ClassVar[str]
    encoding = "utf-8"
    """The encoding of its text. A literal with a character that the encoding lacks fails the query."""

    def __init__(self, table: exp.Table, columns: Mapping[str, Storage]) -> None:
        self.table = table
        self.columns = columns

    @abstractmethod
    def run(self, query: exp.Select) -> pl.DataFrame:
        """The whole result. A sum from `exact_sum` arrives as a Decimal."""

    @abstractmethod
    def upload(self, frame: pl.DataFrame) -> exp.Table:
        """A small frame of text, integers and floats, as a table that lasts until the engine closes."""

    @abstractmethod
    def check_destination(self, destination: str, *, force: bool) -> None:
        """Refuse now, before any work, a destination that `writing` would refuse."""

    @abstractmethod
    def writing(
        self, query: exp.Select, names: Sequence[str], destination: str, *, force: bool
    ) -> AbstractContextManager["Engine"]:
        """Store the result under a scratch name, with the column `names`, and open it for checking.

        It takes the place of `destination`, a Parquet path or on PostgreSQL a table, if the block succeeds.
        """

    def column(self, name: str) -> Sql:
        """A column of `table`, as it is stored. `cells` reads it as a number, a date or text."""
        if name not in self.columns:
            raise InputError(f"The table has no column {name!r}. {suggestion(name, self.columns)}")
        return exp.column(position_name(list(self.columns).index(name)))

    def render(self, query: Sql) -> str:
        def protected(node: Sql) -> Sql:
            if isinstance(node, exp.Literal) and node.is_string and not _PLAIN_TEXT.fullmatch(node.this):
                return self._encoded(node.this)
            return node

        return query.transform(protected).sql(self.dialect, copy=False)

    def can_hold(self, text: str) -> bool:
        return text.encode(self.encoding, "ignore").decode(self.encoding) == text

    def as_text(self, value: Sql) -> Sql:
        """Text that groups and sorts by its bytes, whatever the column's collation."""
        return syntax.cast(value, "TEXT")

    def trim(self, value: Sql, characters: str) -> Sql:
        return syntax.call("BTRIM", value, syntax.text(characters))

    def floor(self, value: Sql) -> Sql:
        """The floor of a double, as a double."""
        return syntax.call("FLOOR", value)

    def exact_sum(self, value: Sql) -> Sql:
        """The sum of 64-bit integers, in at least 38 digits."""
        return syntax.call("SUM", value)

    def quotient(self, dividend: Sql, divisor: Sql) -> Sql:
        """Exact integer division, towards zero. The result must fit in 64 bits."""
        return syntax.binary(exp.IntDiv, dividend, divisor)

    @abstractmethod
    def matches(self, value: Sql, pattern: str) -> Sql:
        """Whether the whole text matches a regular expression."""

    @abstractmethod
    def quick_hash(self, *values: Sql) -> Sql:
        """A well-mixed 64-bit hash, which differs between engines."""

    @abstractmethod
    def hex_integer(self, digits: Sql) -> Sql:
        """The value of exactly eight hexadecimal digits, as a 64-bit integer."""

    @abstractmethod
    def _encoded(self, value: str) -> Sql:
        """A string literal, written in hexadecimal."""


def position_name(position: int) -> str:
    return f"c{position}"


def by_name(names: Sequence[str], storages: Sequence[Storage]) -> dict[str, Storage]:
    if len(set(names)) < len(names):
        raise InputError("Two columns of the table have the same name. Rename one of them.")
    return dict(zip(names, storages, strict=True))
