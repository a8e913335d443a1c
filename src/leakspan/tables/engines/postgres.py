"""PostgreSQL: the work is done by the server, and only results cross the network."""

import itertools
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import polars as pl
from sqlglot import exp

from leakspan.core.errors import InputError, import_extra
from leakspan.core.options import option
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine, EngineError, Storage, by_name, position_name
from leakspan.tables.engines.sources import PostgresTable
from leakspan.tables.engines.syntax import Sql

if TYPE_CHECKING:
    from psycopg import Connection

# Without these, a server that vanishes would be awaited for hours. A URL may override them.
_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
# Doubles must come back whole. Compiling wide expressions takes longer than running them.
_SESSION = "SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET extra_float_digits = 3; SET jit = off"
# Whatever a database in one of these holds can be sent as UTF-8.
_SAFE_ENCODINGS = ("UTF8", "LATIN1", "LATIN2", "LATIN9")
_STORAGES = {
    **dict.fromkeys(("int2", "int4", "int8"), Storage.INTEGER),
    **dict.fromkeys(("float4", "float8"), Storage.FLOAT),
    **dict.fromkeys(("text", "varchar", "bpchar", "name"), Storage.TEXT),
    **dict.fromkeys(("timestamp", "timestamptz"), Storage.TIMESTAMP),
    "numeric": Storage.DECIMAL,
    "bool": Storage.BOOLEAN,
    "date": Storage.DATE,
}
_FRAME_TYPES = {
    Storage.INTEGER: pl.Int64,
    Storage.FLOAT: pl.Float64,
    Storage.TEXT: pl.String,
    Storage.BOOLEAN: pl.Boolean,
    Storage.DATE: pl.Date,
}


class Postgres(Engine):
    name = "PostgreSQL"
    dialect = "postgres"

    def __init__(self, connection: "Connection[Any]", source: PostgresTable) -> None:
        self._connection, self._source = connection, source
        self._uploads = itertools.count()
        stored = connection.info.parameter_status("server_encoding") or ""
        self.encoding = stored if stored in _SAFE_ENCODINGS else "ascii"
        table = _table(source.table)
        with _explained(source.table):
            connection.execute(_SESSION)
            names, storages = self._layout(self._execute(f"SELECT * FROM {table.sql(self.dialect)} LIMIT 0"))
        positions = [exp.to_identifier(position_name(position)) for position in range(len(names))]
        table.set("alias", exp.TableAlias(this=exp.to_identifier("source"), columns=positions))
        super().__init__(table, by_name(names, storages))

    def run(self, query: exp.Select) -> pl.DataFrame:
        with _explained(self._source.table):
            cursor = self._execute(self.render(query))
            rows = cursor.fetchall()
        layout = [(name, _FRAME_TYPES.get(kind)) for name, kind in zip(*self._layout(cursor), strict=True)]
        return pl.DataFrame(rows, layout, orient="row", infer_schema_length=None)

    def upload(self, frame: pl.DataFrame) -> exp.Table:
        name = f"leakspan_upload_{next(self._uploads)}"
        layout = ", ".join(f"{_quoted(column)} {_sql_type(kind)}" for column, kind in frame.schema.items())
        with _explained(name):
            self._execute(f"CREATE TEMPORARY TABLE {name} ({layout})")
            with self._connection.cursor().copy(f"COPY {name} FROM STDIN".encode()) as copy:
                for row in frame.iter_rows():
                    copy.write_row(row)
            self._execute(f"ANALYZE {name}")
        return exp.to_table(name)

    def check_destination(self, destination: str, *, force: bool) -> None:
        # Only trying tells whether this user may create the table, and drop the old one.
        with _explained(destination), self._connection.transaction(force_rollback=True):
            table = _table(destination).sql(self.dialect)
            if force:
                self._execute(f"DROP TABLE IF EXISTS {table}")
            self._execute(f"CREATE TABLE {table} ()")

    @contextmanager
    def writing(
        self, query: exp.Select, names: Sequence[str], destination: str, *, force: bool
    ) -> Iterator[Engine]:
        final = _table(destination)
        scratch = f"{destination.removesuffix(final.name)}leakspan_partial_{secrets.token_hex(8)}"
        table = _table(scratch).sql(self.dialect)
        with _explained(destination), self._connection.transaction():
            self._execute(f"CREATE TABLE {table} ({', '.join(map(_quoted, names))}) AS {self.render(query)}")
            yield Postgres(self._connection, PostgresTable(self._source.url, scratch))
            if force:
                self._execute(f"DROP TABLE IF EXISTS {final.sql(self.dialect)}")
            self._execute(f"ALTER TABLE {table} RENAME TO {_quoted(final.name)}")

    def as_text(self, value: Sql) -> Sql:
        return syntax.binary(exp.Collate, super().as_text(value), exp.to_identifier("C", quoted=True))

    def matches(self, value: Sql, pattern: str) -> Sql:
        return syntax.binary(exp.RegexpLike, value, syntax.text(f"^({pattern})$"))

    def quick_hash(self, *values: Sql) -> Sql:
        joined = syntax.call("CONCAT_WS", syntax.text("|"), *values)
        return syntax.call("HASHTEXTEXTENDED", joined, syntax.integer(0))

    def hex_integer(self, digits: Sql) -> Sql:
        bits = syntax.cast(syntax.binary(exp.DPipe, syntax.text("x"), digits), "BIT(32)")
        return syntax.cast(bits, "BIGINT")

    def quotient(self, dividend: Sql, divisor: Sql) -> Sql:
        return syntax.call("DIV", dividend, divisor)

    def _encoded(self, value: str) -> Sql:
        escapes = "".join(rf"\U{ord(character):08x}" for character in value)
        return exp.var(f"E'{escapes}'")

    def _execute(self, statement: str) -> Any:
        return self._connection.execute(statement.encode())

    def _layout(self, cursor: Any) -> tuple[list[str], list[Storage]]:
        def storage(code: int) -> Storage:
            kind = self._connection.adapters.types.get(code)
            # The code of an array finds the type of its items.
            return _STORAGES.get(kind.name, Storage.OTHER) if kind and kind.oid == code else Storage.OTHER

        columns = cursor.description
        return [column.name for column in columns], [storage(column.type_code) for column in columns]


@contextmanager
def open_postgres(source: PostgresTable, *, private: bool = False) -> Iterator[Postgres]:
    psycopg = import_extra("psycopg", "postgres")
    try:
        settings = _TIMEOUTS | psycopg.conninfo.conninfo_to_dict(source.url)
        connection = psycopg.connect(**settings | {"client_encoding": "utf8"}, autocommit=True)
    except (psycopg.Error, UnicodeError):
        # A password with an unescaped @ or / ends up in the host's name, so no part of the URL is shown.
        raise EngineError(
            "Cannot connect to PostgreSQL. Check that the server is running, and the host, port, database, "
            "user and password in the URL."
        ) from None
    with connection:
        encoding = connection.info.parameter_status("server_encoding")
        if private and encoding not in _SAFE_ENCODINGS:
            raise InputError(
                f"This database stores text as {encoding}, so one cell could fail a query and give itself "
                "away. Copy the table to a UTF8 database, or export it as Parquet."
            )
        yield Postgres(connection, source)


def _table(name: str) -> exp.Table:
    schema, _, table = name.rpartition(".")
    return exp.table_(table, db=schema or None, quoted=True)


def _quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("postgres")


def _sql_type(kind: pl.DataType) -> str:
    return "BIGINT" if kind.is_integer() else "DOUBLE PRECISION" if kind.is_float() else 'TEXT COLLATE "C"'


@contextmanager
def _explained(table: str) -> Iterator[None]:
    from psycopg import Error, OperationalError, errors

    try:
        yield
    except (errors.UndefinedTable, errors.InvalidSchemaName):
        raise InputError(f"PostgreSQL has no table {table!r}. Check its name, case and schema.") from None
    except errors.DuplicateTable:
        raise InputError(
            f"{table} already exists. Give another name, or pass {option('force', True)} to replace it."
        ) from None
    except errors.InsufficientPrivilege:
        raise InputError(f"PostgreSQL denies this user access to {table!r}. Ask its owner.") from None
    except Error as error:
        lost = isinstance(error, OperationalError)
        what = "stopped or lost its connection during the query" if lost else "could not run the query"
        raise EngineError(
            f"PostgreSQL {what} ({type(error).__name__}). Its message is withheld, as it may quote a cell. "
            "The server's log says more."
        ) from None
