"""Choosing the engine for a source."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from leakspan.tables.detection.read import read_table
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines.base import Engine
from leakspan.tables.engines.duck import DuckDB, open_batches, open_parquet
from leakspan.tables.engines.postgres import open_postgres
from leakspan.tables.engines.sources import PostgresTable, SparkTable, is_parquet, is_remote
from leakspan.tables.engines.spark import open_spark
from leakspan.tables.engines.spark_text import multiline_refusal
from leakspan.tables.frames import as_frame, parquet_integers
from leakspan.tables.private import private_batches
from leakspan.tables.schema import Schema
from leakspan.tables.table import TableSource

# A Spark DataFrame is also accepted; PySpark is optional, so its type cannot stand here.
EngineSource: TypeAlias = TableSource | PostgresTable | SparkTable


def open_engine(source: Any, options: ReadOptions | None = None) -> AbstractContextManager[Engine]:
    """For the table's owner. Parquet stays on disk; other files and frames are read whole, with detection."""
    if isinstance(source, PostgresTable):
        return open_postgres(source)
    if is_remote(source):
        return open_spark(source, options or ReadOptions())
    if is_parquet(source):
        return open_parquet(source)
    frame = read_table(source, options).frame
    return open_batches(lambda: iter([frame]))


def open_private(
    source: Any, schema: Schema, columns: Sequence[str], options: ReadOptions, beside: Engine | None = None
) -> AbstractContextManager[Engine]:
    """For private releases. Nothing is detected, and opening reads only the header or the metadata.

    The engine `beside`, which must have the same `place_of`, can then read this table too.
    """
    source = private_source(source, options)
    if isinstance(source, PostgresTable):
        return open_postgres(source, private=True)
    if is_remote(source):
        return open_spark(source, options)
    if not isinstance(source, str | os.PathLike):
        source = as_frame(source)

    def batches() -> Iterator[pl.DataFrame]:
        # Integers group and sort quicker than their text.
        whole = schema.person in _integer_columns(source)
        return private_batches(source, schema, columns, options, whole_person=whole)

    return nullcontext(beside.with_batches(batches)) if isinstance(beside, DuckDB) else open_batches(batches)


def place_of(source: Any, options: ReadOptions) -> str:
    """Tables can be joined if this is the same for all."""
    source = private_source(source, options)
    return source.url if isinstance(source, PostgresTable) else "Spark" if is_remote(source) else "here"


def private_source(source: Any, options: ReadOptions) -> Any:
    """The source that a private release really reads. Spark cannot tell where a quoted cell ends."""
    if not (isinstance(source, SparkTable) and source.is_text) or options.multiline is False:
        return source
    if source.master.startswith("local") and Path(source.path).is_file():
        return source.path
    raise multiline_refusal("a quoted cell may span lines")


def _integer_columns(source: Any) -> list[str]:
    if isinstance(source, pl.DataFrame):
        return [name for name, kind in source.schema.items() if kind in (pl.Int32, pl.Int64)]
    return parquet_integers(Path(source)) if is_parquet(source) else []
