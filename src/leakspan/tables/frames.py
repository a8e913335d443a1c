"""Tables that are typed already: frames, arrays and Parquet files."""

import datetime
import math
import numbers
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from leakspan.core.errors import InputError
from leakspan.tables.cells import UNDECODABLE, as_text
from leakspan.tables.folders import parquet_parts
from leakspan.tables.names import column_names
from leakspan.tables.sources import first_bytes
from leakspan.tables.table import Table

_BATCH_ROWS = 250_000
_PRINTABLE_TYPES = ("UUID", "timedelta", "Timedelta", "Period", "Interval")


def as_frame(source: Any, *, keep_numbers: bool = False) -> pl.DataFrame:
    """Any frame or array as a Polars frame, in the order of its rows; pandas' index is ignored.

    Columns of Python objects become text cell by cell, so that no cell decides another's type.
    With `keep_numbers`, which is not for private paths, one that holds only numbers becomes numeric.
    """
    if isinstance(source, Table):
        return source.frame
    return _frame(*_header_and_columns(source), keep_numbers=keep_numbers)


def cell_text(cell: object) -> str | None:
    """One Python value as the text that a file would hold; null for a list, a mapping and the like."""
    try:
        match cell:
            case str():
                return (
                    cell if cell.isascii() else cell.encode(errors="surrogatepass").decode(errors="replace")
                )
            case bytes():
                return cell.decode(errors="replace")
            case bool() | np.bool_():
                return "true" if cell else "false"
            case numbers.Integral() | Decimal():
                return str(cell)
            case numbers.Real():
                return _float_text(float(cell))
            case datetime.date() | datetime.time() | np.datetime64():
                return None if str(cell) == "NaT" else str(cell).removesuffix(" 00:00:00")
    except (ValueError, OverflowError):
        return UNDECODABLE
    return str(cell) if type(cell).__name__ in _PRINTABLE_TYPES else None


def read_parquet(path: Path) -> pl.DataFrame:
    """A file or a folder. A column that the parts store as numbers and as something else becomes text."""
    if not path.is_dir():
        with _parquet(path) as file:
            return _without_pandas_index(as_frame(file.read()))
    names = parquet_names(path)
    batches = list(parquet_batches(path, names)) or [pl.DataFrame(schema=dict.fromkeys(names, pl.String))]
    columns = []
    for name in names:
        parts = [batch[[name]] for batch in batches]
        types = {part.dtypes[0] for part in parts if part[name].count()} or {pl.String()}
        if len(types) > 1 and not all(kind.is_numeric() for kind in types):
            parts = [as_text(part[name]).to_frame() for part in parts]
        else:
            parts = [part if part[name].count() else part.cast(next(iter(types))) for part in parts]
        columns.append(pl.concat(parts, how="vertical_relaxed").to_series())
    return _without_pandas_index(pl.DataFrame(columns))


def parquet_names(path: Path) -> list[str]:
    """The columns of a file, or of any part of a folder."""
    return list(parquet_types(path))


def parquet_rows(path: Path) -> int:
    with _parquet(path) as file:
        return int(file.metadata.num_rows)


def parquet_types(path: Path) -> dict[str, set[Any]]:
    """The Arrow types that each column has in the parts. What a folder's name gives is text."""
    import pyarrow

    types: dict[str, set[Any]] = {}
    for part in parquet_parts(path):
        with _parquet(part.path) as file:
            stored = dict(zip(column_names(file.schema_arrow.names), file.schema_arrow.types, strict=True))
        named = {name: pyarrow.string() for name in part.partition if name not in stored}
        for name, kind in (stored | named).items():
            types.setdefault(name, set()).add(kind)
    return types


def parquet_integers(path: Path) -> list[str]:
    """The columns that every part stores as signed integers."""
    from pyarrow.types import is_signed_integer

    return [name for name, kinds in parquet_types(path).items() if all(map(is_signed_integer, kinds))]


def parquet_batches(path: Path, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    """The columns named, which must be at least one and among `parquet_names`.

    Each part of a folder keeps its own types, and its statistics are ignored. A column that it lacks is null.
    """
    for part in parquet_parts(path):
        with _parquet(part.path) as file:
            stored = dict(zip(column_names(file.schema_arrow.names), file.schema_arrow.names, strict=True))
            held = [stored[name] for name in columns if name in stored]
            for batch in file.iter_batches(_BATCH_ROWS, columns=held):
                cells = [
                    _arrow_column(batch[stored[name]])
                    if name in stored
                    else pl.repeat(part.partition.get(name), batch.num_rows, dtype=pl.String, eager=True)
                    for name in columns
                ]
                yield _frame(columns, cells)


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    first_bytes(path)
    try:
        with (
            path.open("rb") as stream,
            # In nanoseconds, Spark's timestamps would wrap round after the year 2262.
            pyarrow.parquet.ParquetFile(stream, coerce_int96_timestamp_unit="us") as file,
        ):
            yield file
    except (pyarrow.ArrowException, OSError):
        raise InputError(f"{path} is not a whole Parquet file. Export or copy it again.") from None


def _without_pandas_index(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop(name for name in frame.columns if name.startswith("__index_level_"))


def _float_text(number: float) -> str | None:
    return None if math.isnan(number) else repr(number).removesuffix(".0")


def _header_and_columns(source: Any) -> tuple[Sequence[object], list[pl.Series]]:
    pandas = sys.modules.get("pandas")
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.lazy().collect()
        return frame.columns, frame.get_columns()
    if pandas is not None and isinstance(source, pandas.DataFrame):
        return list(source.columns), [_pandas_column(column) for _, column in source.items()]
    if isinstance(source, Mapping):
        return list(source), [_array_column(_array(column)) for column in source.values()]
    if hasattr(source, "__arrow_c_stream__") and not hasattr(source, "dtype"):
        import pyarrow

        table = pyarrow.table(source)
        return table.column_names, [_arrow_column(column) for column in table.columns]
    array = _array(source)
    if array.dtype.names:
        return array.dtype.names, [_array_column(array[name]) for name in array.dtype.names]
    if array.ndim != 2:
        raise InputError(
            "A table must be a path, a pandas, Polars or Arrow frame, or an array of rows and columns, "
            f"not this {type(source).__name__}."
        )
    return [""] * array.shape[1], [_array_column(column) for column in array.T]


def _frame(
    header: Sequence[object], columns: Sequence[pl.Series], *, keep_numbers: bool = False
) -> pl.DataFrame:
    if len({len(column) for column in columns}) > 1:
        raise InputError("The columns of a table must all have the same length.")
    names = column_names([str(name) for name in header])
    plain = (_plain(column, keep_numbers) for column in columns)
    return pl.DataFrame(dict(zip(names, plain, strict=True)))


def _plain(column: pl.Series, keep_numbers: bool) -> pl.Series:
    if column.dtype not in (pl.Object, pl.Binary):
        return column
    cells = column.to_list()
    text = pl.Series([cell_text(cell) for cell in cells], dtype=pl.String)
    if keep_numbers and not any(isinstance(cell, str | bytes) for cell in cells):
        for dtype in (pl.Int64, pl.Float64):
            if (values := text.cast(dtype, strict=False)).count() == text.count():
                return values
    return text


def _array(values: Any) -> Any:
    return np.asarray(values) if hasattr(values, "__array__") else np.array(values, dtype=object)


def _objects(cells: Iterable[object]) -> pl.Series:
    return pl.Series(list(cells), dtype=pl.Object)


def _array_column(values: Any) -> pl.Series:
    if values.dtype.kind in "iub" or values.dtype in (np.float32, np.float64):
        return pl.Series(np.ascontiguousarray(values, dtype=values.dtype.newbyteorder("=")))
    return _objects(values)


def _arrow_column(column: Any) -> pl.Series:
    """Arrow does not check that text is UTF-8, and Polars trusts it to be."""
    import pyarrow

    if pyarrow.types.is_decimal256(column.type):
        # Polars has no such type.
        return pl.Series(column.cast(pyarrow.string()))
    try:
        column.validate(full=True)
    except pyarrow.ArrowInvalid:
        kind = getattr(column.type, "value_type", column.type)
        if pyarrow.types.is_nested(column.type):
            return _objects([None] * len(column))
        if "string" in str(kind):
            return _objects(column.cast(kind).cast(pyarrow.large_binary()).to_pylist())
    return pl.Series(column)


def _pandas_column(column: Any) -> pl.Series:
    if column.dtype.kind in "iufbM" or getattr(column.dtype, "storage", None) == "pyarrow":
        return pl.Series(pl.from_pandas(column.rename(None)))
    if column.dtype.name == "category":
        labels = [cell_text(label) or str(label) for label in column.cat.categories]
        return pl.Series([*labels, None], dtype=pl.String).gather(
            column.cat.codes.to_numpy().astype(np.int64)
        )
    return _objects(column.to_numpy(dtype=object))
