"""Spark: the work is done by the cluster, and only results reach this process."""

import logging
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
from sqlglot import exp

from leakspan.core.errors import InputError, LeakspanError, import_extra
from leakspan.core.options import option
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine, EngineError, Storage, by_name, position_name
from leakspan.tables.engines.sources import SparkTable
from leakspan.tables.engines.spark_parquet import read_parquet
from leakspan.tables.engines.spark_text import check_text_options, read_text
from leakspan.tables.engines.syntax import Sql
from leakspan.tables.sources import named_separator

SESSION = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    # Spark's log quotes cells.
    "spark.log.level": "OFF",
}
LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}

_PARTITION_TYPE_INFERENCE = "spark.sql.sources.partitionColumnTypeInference.enabled"
_LOCAL_MASTERS = ("local", "spark://127.0.0.1:", "spark://localhost:")
_ERROR_LOGS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger", "py4j")
_LARGEST_FRACTIONAL = 2.0**52
_STORAGES = {
    **dict.fromkeys(("byte", "short", "integer", "long"), Storage.INTEGER),
    **dict.fromkeys(("float", "double"), Storage.FLOAT),
    **dict.fromkeys(("string", "varchar", "char"), Storage.TEXT),
    **dict.fromkeys(("timestamp", "timestamp_ntz"), Storage.TIMESTAMP),
    "decimal": Storage.DECIMAL,
    "boolean": Storage.BOOLEAN,
    "date": Storage.DATE,
}


class Spark(Engine):
    name = "Spark"
    dialect = "spark"

    def __init__(self, frame: Any, closing: ExitStack) -> None:
        self._session, self._closing = frame.sparkSession, closing
        storages = [_STORAGES.get(field.dataType.typeName(), Storage.OTHER) for field in frame.schema]
        columns = by_name(frame.columns, storages)
        super().__init__(self._view(frame.toDF(*map(position_name, range(len(columns))))), columns)

    def run(self, query: exp.Select) -> pl.DataFrame:
        with _explained("failed during the query"):
            return pl.DataFrame(self._session.sql(self.render(query)).toArrow())

    def upload(self, frame: pl.DataFrame) -> exp.Table:
        with _explained("could not take a table"):
            return self._view(self._session.createDataFrame(frame.to_arrow()))

    def check_destination(self, destination: str, *, force: bool) -> None:
        if type(self._session).__module__.startswith("pyspark.sql.connect"):
            raise InputError(
                "Spark Connect cannot rename files, so a release could not be checked before it appears. "
                "Pass a DataFrame of a classic session, or the table itself, from `frame.toArrow()`."
            )
        if not destination.rstrip("/").lower().endswith(".parquet"):
            raise InputError(f"Spark writes a folder of Parquet files. End {destination} in .parquet.")
        with _explained(f"could not look at {destination}"):
            files, target = self._located(destination)
            if not files.exists(target):
                return
            if files.isDirectory(target) and not files.exists(target.suffix("/_SUCCESS")):
                raise InputError(f"{destination} holds other files, which would be lost. Give another name.")
        if not force:
            raise InputError(
                f"{destination} already exists. Give another name, or pass {option('force', True)} to "
                "replace it."
            )

    @contextmanager
    def writing(
        self, query: exp.Select, names: Sequence[str], destination: str, *, force: bool
    ) -> Iterator[Engine]:
        self.check_destination(destination, force=force)
        failure = f"could not write {destination}"
        with ExitStack() as closing:
            with _explained(failure):
                files, target = self._located(destination)
                scratch, replaced = (target.suffix(f".partial-{secrets.token_hex(4)}") for _ in range(2))
                closing.callback(_tidy, files.delete, scratch)
                self._session.sql(self.render(query)).toDF(*names).write.parquet(scratch.toString())
                written = Spark(self._session.read.parquet(scratch.toString()), closing)
            yield written
            self.check_destination(destination, force=force)
            with _explained(failure):
                is_free = not files.exists(target) or files.rename(target, replaced)
                if not (is_free and files.rename(scratch, target)):
                    if files.exists(replaced):
                        files.rename(replaced, target)
                    raise EngineError(f"Spark {failure}. Check that you may rename files there.")
                files.delete(replaced)

    def trim(self, value: Sql, characters: str) -> Sql:
        # A column may ignore case, and hold bytes that are no UTF-8, on which fetching it would fail.
        binary = syntax.call("COLLATE", value, syntax.text("UTF8_BINARY"))
        return super().trim(syntax.call("TRY_VALIDATE_UTF8", binary), characters)

    def floor(self, value: Sql) -> Sql:
        # Spark's own floor gives a 64-bit integer. Larger doubles are whole already.
        small = syntax.binary(exp.LT, syntax.call("ABS", value), syntax.double(_LARGEST_FRACTIONAL))
        return syntax.case((small, syntax.cast(super().floor(value), "DOUBLE")), otherwise=value)

    def exact_sum(self, value: Sql) -> Sql:
        return super().exact_sum(syntax.cast(value, "DECIMAL(38, 0)"))

    def matches(self, value: Sql, pattern: str) -> Sql:
        return syntax.call("REGEXP_LIKE", value, syntax.text(rf"\A({pattern})\z"))

    def quick_hash(self, *values: Sql) -> Sql:
        return syntax.call("XXHASH64", *values)

    def hex_integer(self, digits: Sql) -> Sql:
        return syntax.cast(
            syntax.call("CONV", digits, exp.Literal.number(16), exp.Literal.number(10)), "BIGINT"
        )

    def _encoded(self, value: str) -> Sql:
        return self.as_text(syntax.call("UNHEX", syntax.text(value.encode().hex())))

    def _located(self, path: str) -> tuple[Any, Any]:
        """Hadoop's file system for a path, and the path: PySpark has no way of its own to rename a file."""
        located = self._session._jvm.org.apache.hadoop.fs.Path(path)
        return located.getFileSystem(self._session._jsc.hadoopConfiguration()), located

    def _view(self, frame: Any) -> exp.Table:
        name = f"leakspan_{secrets.token_hex(8)}"
        frame.createTempView(name)
        self._closing.callback(_tidy, self._session.catalog.dropTempView, name)
        return exp.to_table(name)


@contextmanager
def open_spark(source: Any, options: ReadOptions) -> Iterator[Spark]:
    """A DataFrame or a `SparkTable`."""
    with ExitStack() as closing:
        frame = source
        if isinstance(source, SparkTable):
            if source.is_text:
                check_text_options(options)
            frame = _read(_session(source.master, closing), source, options)
        with _explained("could not open the table"):
            engine = Spark(frame, closing)
        yield engine


def _session(master: str, closing: ExitStack) -> Any:
    """The running session, which stays the caller's, or a new one that stops with `closing`."""
    if master.startswith("sc://"):
        raise InputError(
            f"{option('spark')} takes a classic master, such as spark://HOST:7077, and this is the address "
            "of Spark Connect."
        )
    sessions = import_extra("pyspark.sql", "spark").SparkSession
    with _explained("could not start or reach its master"):
        running = sessions.getActiveSession()
        if running is not None:
            if running.conf.get("spark.master") != master:
                raise InputError("This process already uses another Spark master. Pass a DataFrame instead.")
            return running
        settings = SESSION | (LOOPBACK if master.startswith(_LOCAL_MASTERS) else {})
        session = sessions.builder.master(master).appName("leakspan").config(map=settings).getOrCreate()
    closing.callback(_tidy, session.stop)
    return session


def _read(session: Any, source: SparkTable, options: ReadOptions) -> Any:
    path = source.path
    with _explained(f"could not read {path}"):
        if source.is_text:
            return read_text(session, path, options.separator or named_separator(Path(path)), options)
        # One person's folder, `code=x`, must not decide whether `code=01` is a number. Merging the parts'
        # types refuses unlike ones now: otherwise the first's are forced on the others, during the query.
        before = session.conf.get(_PARTITION_TYPE_INFERENCE)
        session.conf.set(_PARTITION_TYPE_INFERENCE, "false")
        try:
            return read_parquet(session, path)
        except Exception as error:
            if "CANNOT_MERGE_SCHEMAS" not in str(error):
                raise
            raise InputError(
                f"The parts of {path} store a column in unlike types, which Spark cannot read together. "
                f"Write the folder again with one type for each column, or leave out {option('spark')}."
            ) from None
        finally:
            session.conf.set(_PARTITION_TYPE_INFERENCE, before)


def _tidy(step: Any, *arguments: object) -> None:
    # A cluster that has died has nothing left to tidy, and its failure has been reported.
    with suppress(EngineError), _explained("could not tidy up"):
        step(*arguments)


def _condition(error: Exception) -> str | None:
    """Spark's name for a kind of failure, such as PATH_NOT_FOUND."""
    with suppress(Exception):
        return str(error.getCondition() or "") or None  # type: ignore[attr-defined]
    return None


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    """Failures come as errors of PySpark, Py4J, gRPC or sockets. Each may quote a cell, and log it."""
    logs = [logging.getLogger(name) for name in _ERROR_LOGS]
    were_disabled = [log.disabled for log in logs]
    for log in logs:
        log.disabled = True
    try:
        yield
    except LeakspanError:
        raise
    except Exception as error:
        raise EngineError(
            f"Spark {failure} ({_condition(error) or type(error).__name__}). Its message is withheld, as it "
            "may quote a cell. Check that Java is installed, the cluster is running and the table is there."
        ) from None
    finally:
        for log, disabled in zip(logs, were_disabled, strict=True):
            log.disabled = disabled
