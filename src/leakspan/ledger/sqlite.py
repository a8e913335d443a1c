"""A ledger in a SQLite file, for the processes of one machine."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from leakspan.core.errors import InputError, LeakspanError
from leakspan.core.files import check_output_file
from leakspan.ledger.statement import damaged
from leakspan.ledger.store import SECONDS_TO_WAIT_FOR_LOCK, Access, Tables, no_ledger

_PRIMARY_CODE = 0xFF


@dataclass(frozen=True)
class SqliteStore:
    name: str
    path: Path

    @property
    def short_name(self) -> str:
        return self.path.stem

    @contextmanager
    def transaction(self, access: Access) -> Iterator[Tables]:
        try:
            with closing(self._connect(access)) as connection:
                # At a lower level, a power cut just after a commit may undo it.
                connection.execute("PRAGMA synchronous = EXTRA")
                connection.execute("BEGIN" if access is Access.READ else "BEGIN IMMEDIATE")
                tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
                if tables and "leakspan_ledger" not in tables:
                    raise self._not_a_ledger()
                yield Tables(
                    self.name, lambda sql, values: connection.execute(sql, values).fetchall(), bool(tables)
                )
                connection.execute("COMMIT")
        except sqlite3.Error as error:
            raise self._explained(error) from error
        except OSError as error:
            raise InputError(f"Cannot use the ledger {self.name}: {error.strerror}.") from error

    def _connect(self, access: Access) -> sqlite3.Connection:
        if access is Access.CREATE:
            check_output_file(self.path, force=True).parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.is_file():
            raise no_ledger(self.name)
        address = f"{self.path.as_uri()}?mode={'rwc' if access is Access.CREATE else 'rw'}"
        connection = sqlite3.connect(address, SECONDS_TO_WAIT_FOR_LOCK, isolation_level=None, uri=True)
        # Damaged text must get as far as the hash check, which names its entry.
        connection.text_factory = lambda content: content.decode("utf-8", "replace")
        return connection

    def _explained(self, error: sqlite3.Error) -> LeakspanError:
        match getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE:
            case sqlite3.SQLITE_NOTADB:
                return self._not_a_ledger()
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR | sqlite3.SQLITE_CONSTRAINT:
                return damaged(self.name, str(error))
            case sqlite3.SQLITE_BUSY:
                return InputError(f"Another process keeps the ledger {self.name} locked. Try again later.")
            case _:
                return InputError(f"Cannot use the ledger {self.name}: {error}.")

    def _not_a_ledger(self) -> InputError:
        return InputError(f"{self.name} is not a leakspan ledger, and is left as it is. Check the path.")
