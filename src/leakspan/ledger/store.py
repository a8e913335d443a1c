"""The three tables of a ledger, which are the same in SQLite and PostgreSQL."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

from leakspan.core.stored import check_format
from leakspan.ledger.chain import FIRST_FORMAT, FORMAT, Link
from leakspan.ledger.errors import NoLedger
from leakspan.ledger.statement import damaged

SECONDS_TO_WAIT_FOR_LOCK = 120

_COLUMNS = {
    "leakspan_ledger": "format INTEGER NOT NULL, head TEXT NOT NULL",
    "leakspan_entries": "number INTEGER PRIMARY KEY, record TEXT NOT NULL, hash TEXT NOT NULL",
    "leakspan_answers": "entry INTEGER PRIMARY KEY, answer BYTEA NOT NULL",
}


class Access(Enum):
    READ = auto()
    WRITE = auto()
    CREATE = auto()


@dataclass(frozen=True)
class Tables:
    """A ledger inside one transaction. `run` takes SQL with ? for its parameters, and returns the rows."""

    name: str
    run: Callable[[str, Sequence[Any]], list[Any]]
    exist: bool

    def create(self) -> None:
        for table, columns in _COLUMNS.items():
            self.run(f"DELETE FROM {table}" if self.exist else f"CREATE TABLE {table} ({columns})", ())
        self.run("INSERT INTO leakspan_ledger VALUES (?, '')", (FIRST_FORMAT,))

    def raise_format(self) -> None:
        """So that a release that knows no periods says that the ledger is newer, not that it is damaged."""
        self.run("UPDATE leakspan_ledger SET format = ?", (FORMAT,))

    def links(self, start: int = 0) -> list[Link]:
        """The records from number `start` on."""
        if not self.exist:
            raise no_ledger(self.name)
        header = self.run("SELECT format, head FROM leakspan_ledger", ())
        if len(header) != 1:
            raise damaged(self.name, "its header is missing or repeated")
        [(version, head)] = header
        check_format(self.name, version, FORMAT)
        later, values = (" WHERE number >= ?", (start,)) if start else ("", ())
        rows = self.run(f"SELECT number, record, hash FROM leakspan_entries{later} ORDER BY number", values)
        for expected, (number, _, _) in enumerate(rows, start):
            if number != expected:
                raise damaged(self.name, f"entry {expected} is missing")
        if rows and rows[-1][2] != head:
            raise damaged(self.name, "its last entry is not the one that was written last")
        return [Link(text, digest) for _, text, digest in rows]

    def append(self, number: int, link: Link) -> None:
        self.run("INSERT INTO leakspan_entries VALUES (?, ?, ?)", (number, link.text, link.digest))
        self.run("UPDATE leakspan_ledger SET head = ?", (link.digest,))

    def store_answer(self, entry: int, answer: bytes) -> None:
        self.run("INSERT INTO leakspan_answers VALUES (?, ?)", (entry, answer))

    def answer(self, entry: int) -> bytes | None:
        rows = self.run("SELECT answer FROM leakspan_answers WHERE entry = ?", (entry,))
        return rows[0][0] if rows and isinstance(rows[0][0], bytes) else None


class Store(Protocol):
    @property
    def name(self) -> str:
        """What messages call the ledger. It holds no password."""

    @property
    def short_name(self) -> str: ...

    def transaction(self, access: Access) -> AbstractContextManager[Tables]:
        """Open a new connection, committed durably if the block succeeds and rolled back otherwise.

        A reader sees a consistent snapshot. A writer sees all earlier writes and excludes other writers.
        """


def no_ledger(name: str) -> NoLedger:
    return NoLedger(
        f"There is no ledger at {name}. Check the name, or create one with `leakspan budget init`."
    )
