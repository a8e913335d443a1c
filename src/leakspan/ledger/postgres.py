"""A ledger in a PostgreSQL database, for a team.

The driver's error messages can quote the URL, and so a password. They are never passed on, not even as the
cause of our own error.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from leakspan.core.errors import InputError, LeakspanError, import_extra
from leakspan.ledger.statement import damaged
from leakspan.ledger.store import SECONDS_TO_WAIT_FOR_LOCK, Access, Tables

_SECONDS_TO_CONNECT = 10
_URL = re.compile(
    r"postgres(?:ql)?://(?:[^@/?]*@)?"
    r"(?P<server>(?:[\w.%-]*|\[[\w:.%]+\])(?::\d+)?(?:,[\w.-]+(?::\d+)?)*)"
    r"(?:/(?P<database>[^@/?]*))?(?:\?[^@]*)?"
)
# Parts of the driver's message, or else codes of the server, and what we say in their place.
_CAUSES = {
    "password": "the password is missing or wrong",
    "does not exist": "the database or the user does not exist",
    "timeout expired": "the server did not answer in time",
    "refused": "no server answers there",
    "resolve host": "the name of the host is unknown",
    "pg_hba": "the server does not accept this user from this machine",
    "invalid": "the URL is not valid",
}
_CAUSES_BY_CODE = {
    "25006": "the database is read-only",
    "42501": "this user lacks a privilege on its tables or schema",
    "53100": "the server's disk is full",
    "55P03": "another process keeps it locked",
}
_MISSING_TABLE_OR_COLUMN = ("42P01", "42703")


@dataclass(frozen=True)
class PostgresStore:
    name: str
    short_name: str
    url: str = field(repr=False)

    @contextmanager
    def transaction(self, access: Access) -> Iterator[Tables]:
        psycopg = import_extra("psycopg", "postgres")
        try:
            settings = {"connect_timeout": _SECONDS_TO_CONNECT, **psycopg.conninfo.conninfo_to_dict(self.url)}
            with psycopg.connect(**settings) as connection:

                def run(sql: str, values: Sequence[Any] = ()) -> list[Any]:
                    cursor = connection.execute(sql.replace("?", "%s"), values, binary=True)
                    return cursor.fetchall() if cursor.description else []

                # A writer must see what was committed while it waited for the lock.
                level = "REPEATABLE READ" if access is Access.READ else "READ COMMITTED"
                run(f"SET TRANSACTION ISOLATION LEVEL {level}")
                run(f"SET LOCAL lock_timeout = '{SECONDS_TO_WAIT_FOR_LOCK}s'")
                if run("SHOW synchronous_commit") == [("off",)]:
                    run("SET LOCAL synchronous_commit = on")
                [(exist,)] = run("SELECT to_regclass('leakspan_ledger') IS NOT NULL")
                if exist and access is not Access.READ:
                    run("LOCK TABLE leakspan_ledger IN EXCLUSIVE MODE")
                yield Tables(self.name, run, exist)
        except (psycopg.Error, UnicodeError) as error:
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> LeakspanError:
        code = getattr(error, "sqlstate", None)
        if code in _MISSING_TABLE_OR_COLUMN:
            return damaged(self.name, "one of its tables or columns is missing")
        if code:
            cause = _CAUSES_BY_CODE.get(code, f"the server reported error {code}")
        else:
            known = (cause for part, cause in _CAUSES.items() if part in str(error))
            cause = next(known, "the connection failed or was lost")
        return InputError(f"Cannot use the ledger {self.name}: {cause}.")


def postgres_store(url: str) -> PostgresStore:
    # The driver would take part of a password with a bare @ or / for a host's name, and look it up.
    parts = _URL.fullmatch(url)
    if parts is None:
        raise InputError(
            "A ledger is a file, or a URL of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "In a user's name or a password, write @ as %40, / as %2F and ? as %3F."
        )
    database = parts["database"] or ""
    return PostgresStore(f"postgresql://{parts['server']}/{database}", database or "postgres", url)
