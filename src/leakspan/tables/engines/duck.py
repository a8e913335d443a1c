"""DuckDB, in this process: on a frame, or streaming from Parquet and spilling to disk."""

import glob
import itertools
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import polars as pl
import pyarrow
from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_file, output_file
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine, EngineError, Storage, by_name, position_name
from leakspan.tables.engines.sources import is_parquet
from leakspan.tables.engines.syntax import Sql
from leakspan.tables.folders import parquet_parts
from leakspan.tables.frames import parquet_types

Batches: TypeAlias = Callable[[], Iterator[pl.DataFrame]]

MEMORY_LIMIT = "2GB"

_ROWS_PER_BATCH = 250_000
_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "preserve_insertion_order": False,
    # This rewrite of "the first rows of each partition" holds every partition in memory.
    "disabled_optimizers": "top_n_window_elimination",
}
_STORAGES = {
    "DECIMAL": Storage.DECIMAL,
    "FLOAT": Storage.FLOAT,
    "DOUBLE": Storage.FLOAT,
    "VARCHAR": Storage.TEXT,
    "ENUM": Storage.TEXT,
    "BOOLEAN": Storage.BOOLEAN,
    "DATE": Storage.DATE,
    "TIMESTAMP": Storage.TIMESTAMP,
}


class DuckDB(Engine):
    name = "DuckDB"
    dialect = "duckdb"

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, columns: Mapping[str, Storage], view: str = "source"
    ) -> None:
        """`connection` has a `view`, with the columns named by position."""
        self._connection = connection
        self._uploads = itertools.count()
        super().__init__(exp.to_table(view), columns)

    def run(self, query: exp.Select) -> pl.DataFrame:
        with _explained():
            return pl.DataFrame(self._connection.sql(self.render(query)).pl())

    def upload(self, frame: pl.DataFrame) -> exp.Table:
        name = f"upload_{next(self._uploads)}"
        self._connection.register(name, frame.to_arrow())
        return exp.to_table(name)

    def with_batches(self, batches: Batches) -> "DuckDB":
        """One more table in the same database, as `open_batches` gives it."""
        return _registered(self._connection, _Stream(batches), f"source_{next(self._uploads)}")

    def check_destination(self, destination: str, *, force: bool) -> None:
        if not is_parquet(destination):
            raise InputError(f"DuckDB writes large tables as Parquet. End {destination} in .parquet.")
        check_output_file(destination, force=force)

    @contextmanager
    def writing(
        self, query: exp.Select, names: Sequence[str], destination: str, *, force: bool
    ) -> Iterator[Engine]:
        self.check_destination(destination, force=force)
        renamed = ", ".join(exp.to_identifier(name, quoted=True).sql(self.dialect) for name in names)
        with output_file(destination, force=force) as scratch:
            with _explained():
                rows = self._connection.sql(f"FROM ({self.render(query)}) AS result({renamed})")
                rows.to_parquet(str(scratch))
            with open_parquet(scratch) as written:
                yield written

    def trim(self, value: Sql, characters: str) -> Sql:
        return syntax.call("TRIM", value, syntax.text(characters))

    def matches(self, value: Sql, pattern: str) -> Sql:
        return syntax.call("REGEXP_FULL_MATCH", value, syntax.text(pattern))

    def quick_hash(self, *values: Sql) -> Sql:
        # The hash of several values joins theirs by exclusive or, which alone would not mix them.
        return syntax.call("HASH", syntax.call("HASH", *values))

    def hex_integer(self, digits: Sql) -> Sql:
        return syntax.cast(syntax.binary(exp.DPipe, syntax.text("0x"), digits), "BIGINT")

    def _encoded(self, value: str) -> Sql:
        return syntax.call("DECODE", syntax.call("UNHEX", syntax.text(value.encode().hex())))


class _Stream:
    """Batches as an Arrow stream that starts afresh for each scan. DuckDB pulls them as it needs them."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        rest = batches()
        first = next(rest)
        self.layout = first.clear()
        # Opening a workbook takes as long as reading it, so the first scan goes on from here.
        self._opened: list[Iterator[pl.DataFrame]] = [itertools.chain([first], rest)]

    def __arrow_c_schema__(self) -> Any:
        return _arrow(self.layout).schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        reader = pyarrow.RecordBatchReader.from_batches(_arrow(self.layout).schema, self._parts())
        return reader.__arrow_c_stream__(requested_schema)

    def _parts(self) -> Iterator[Any]:
        for frame in self._opened.pop() if self._opened else self._batches():
            yield from _arrow(frame).to_batches(_ROWS_PER_BATCH)


@contextmanager
def open_batches(batches: Batches) -> Iterator[DuckDB]:
    """Frames from our own reader. Each call of `batches` starts anew, and its first frame gives the types."""
    stream = _Stream(batches)
    with _connection() as connection:
        yield _registered(connection, stream, "source")


def _registered(connection: duckdb.DuckDBPyConnection, stream: _Stream, view: str) -> DuckDB:
    connection.register(view, stream)
    storages = [Storage.CLEAN_TEXT if kind is Storage.TEXT else kind for kind in _storages(connection, view)]
    return DuckDB(connection, by_name(stream.layout.columns, storages), view)


@contextmanager
def open_parquet(source: PathLike) -> Iterator[DuckDB]:
    """A Parquet file or folder as it is stored, for its owner. A bad cell can raise."""
    path = Path(source)
    if not path.exists():
        raise InputError(f"Cannot read {path}: there is no such file. Check the path.")
    _require_alike_parts(path)
    paths = [syntax.text(glob.escape(str(part.path.resolve()))) for part in parquet_parts(path)]
    # A file's statistics leave NaN out, and would be trusted. Types guessed from folders' names lose zeros.
    files = (
        f"read_parquet([{', '.join(each.sql(DuckDB.dialect) for each in paths)}], union_by_name = true, "
        f"can_have_nan = true, hive_partitioning = {path.is_dir()}, hive_types_autocast = false)"
    )
    with _connection() as connection:
        try:
            names = connection.sql(f"FROM {files}").columns
        except duckdb.Error:
            raise InputError(
                f"Cannot read {path} as Parquet. It is damaged, or its parts lie in unlike folders."
            ) from None
        positions = ", ".join(map(position_name, range(len(names))))
        connection.sql(f"CREATE VIEW source AS FROM {files} AS stored({positions})")
        yield DuckDB(connection, by_name(names, _storages(connection)))


def _require_alike_parts(path: Path) -> None:
    """DuckDB gives a column one type. As text, 7 and 7.0 would be two people; as doubles, 0.1 two values."""
    for name, types in parquet_types(path).items():
        kinds = set(map(_kind, types)) - {"null"}
        if len(kinds) > 1 and kinds not in ({"integer", "double"}, {"integer", "text"}):
            raise InputError(
                f"The parts of {path} store {name!r} as {' and as '.join(sorted(kinds))}, so equal values "
                "could be told apart. Write the folder again with one type for that column."
            )


def _kind(stored: Any) -> str:
    if pyarrow.types.is_dictionary(stored):
        return _kind(stored.value_type)
    if pyarrow.types.is_timestamp(stored):
        return "zoned timestamp" if stored.tz else "timestamp"
    if pyarrow.types.is_nested(stored):
        return "nested"
    if pyarrow.types.is_decimal(stored):
        return "decimal"
    return (
        "integer" if pyarrow.types.is_integer(stored) else "text" if "string" in str(stored) else str(stored)
    )


@contextmanager
def _connection() -> Iterator[duckdb.DuckDBPyConnection]:
    """A database in memory. What outgrows the limit goes to a private scratch folder."""
    with tempfile.TemporaryDirectory(prefix="leakspan-") as scratch:
        settings: dict[str, Any] = {**_SETTINGS, "memory_limit": MEMORY_LIMIT, "temp_directory": scratch}
        with duckdb.connect(config=settings) as connection:
            connection.sql("SET TimeZone = 'UTC'")
            # In a notebook without ipywidgets the bar is already off, and DuckDB refuses to set it at all.
            if connection.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
                connection.sql("SET enable_progress_bar = false")
            yield connection


def _arrow(frame: pl.DataFrame) -> Any:
    return frame.to_arrow().rename_columns([position_name(position) for position in range(frame.width)])


def _storages(connection: duckdb.DuckDBPyConnection, view: str = "source") -> list[Storage]:
    return [_storage(str(kind)) for kind in connection.sql(f"FROM {view}").types]


def _storage(kind: str) -> Storage:
    if kind.endswith("]"):
        return Storage.OTHER
    if kind.endswith(("INT", "INTEGER")):
        return Storage.INTEGER
    return next((storage for start, storage in _STORAGES.items() if kind.startswith(start)), Storage.OTHER)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise EngineError(
            "DuckDB ran out of memory or of scratch space. Point TMPDIR at a larger disk."
        ) from None
    except duckdb.Error as error:
        raise EngineError(
            f"DuckDB failed ({type(error).__name__}). Its message is withheld, as it may quote a cell. "
            "Check that the table is whole and readable, and that its text is UTF-8."
        ) from None
