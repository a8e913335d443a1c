"""`compare`: what a release keeps of the table that it came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.hierarchy import HierarchySource
from leakspan.anonymise.roles import Names, as_names
from leakspan.audit.utility.learning import ModelScores, model_scores
from leakspan.audit.utility.marginals import association, column_sets, distance, shares
from leakspan.audit.utility.reading import Axis, Reading, axis_of, dropped, reading
from leakspan.audit.utility.suppression import SuppressedGroup, suppressed_groups
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError, suggestion
from leakspan.core.options import option
from leakspan.core.results import Result
from leakspan.tables import cells
from leakspan.tables.detection.guess import guess_columns
from leakspan.tables.detection.read import detect_table, read_table
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.names import as_known
from leakspan.tables.schema import Column, Role, Schema, SchemaSource, load_schema
from leakspan.tables.table import TableSource


@dataclass(frozen=True)
class TableErrors:
    """The mean total-variation distance over the tables of so many columns; None if there are none."""

    one_way: float
    two_way: float | None
    three_way: float | None


@dataclass(frozen=True)
class ColumnComparison:
    """The shares of the rows in each of the `bins`, then of the missing cells and of those that say nothing.

    `unread` is the share of the release's cells that were not understood. `means` are those of the original
    and of the release, for numbers.
    """

    dropped: bool
    error: float
    bins: tuple[str, ...]
    original: tuple[float, ...]
    release: tuple[float, ...]
    unread: float
    means: tuple[float, float] | None


@dataclass(frozen=True)
class PairComparison:
    """The error of two columns' table, and their correlation in the `original` and in the `release`."""

    columns: tuple[str, str]
    error: float
    original: float
    release: float


@dataclass(frozen=True)
class Comparison(Result):
    """The result of `compare`. It describes the private table, so it is not for publication.

    - `original_rows`, `release_rows`: the sizes of the two tables.
    - `error`: the mean errors of the `one_way`, `two_way` and `three_way` tables, from 0 to 1.
    - `columns`: each column's distribution before and after.
    - `pairs`: the error and the correlation of each pair of columns.
    - `correlation_error`: the mean change in those correlations.
    - `ignored`: the original's columns that were not compared, such as identifiers.
    - `suppressed`: the groups that lost most rows. None if the release's rows are not the original's.
    - `model`: the test scores of a model learnt from the `original` and from the `release`.
    """

    original_rows: int
    release_rows: int
    error: TableErrors
    columns: Mapping[str, ColumnComparison]
    pairs: tuple[PairComparison, ...]
    correlation_error: float | None
    ignored: tuple[str, ...]
    suppressed: tuple[SuppressedGroup, ...] | None
    model: ModelScores | None


def compare(
    original: TableSource,
    release: TableSource,
    *,
    schema: SchemaSource | None = None,
    label: str | None = None,
    test: TableSource | None = None,
    ignore: Names = (),
    hierarchies: Mapping[str, HierarchySource] | None = None,
    options: ReadOptions | None = None,
) -> Comparison:
    """Measure how useful `release`, an anonymised or a synthetic table, is in place of `original`.

    A label such as `30-39` is spread evenly over what it covers. A dropped column and `*` count as wholly
    lost. Direct identifiers are not compared.

    - `schema`: the original's types, missing codes, identifiers and hierarchies. Otherwise they are detected.
    - `label`, `test`: learn to predict this column from each table, and score both models on these real rows,
      which must be in neither.
    - `ignore`: other columns to leave out.
    - `hierarchies`: for columns whose labels do not say what they cover.
    - `options`: how the files of `original` and `test` are read.

    Example:

        >>> result = compare("train.csv", "release.csv", label="default", test="test.csv")
        >>> print(result.error.two_way, result.model.release)
    """
    if (label is None) != (test is None):
        raise InputError(
            f"Give {option('label')} and {option('test')} together: the column to predict, and real rows "
            "that are in neither table."
        )
    facts = None if schema is None else load_schema(schema)
    real = _filled("original", read_table(original, options, schema=facts).frame)
    released = _filled("release", detect_table(release, ReadOptions(), {}).frame)
    released.columns = as_known(released.columns, real.columns)
    _require("original", real, [*as_names(ignore), *(hierarchies or {}), *([] if label is None else [label])])
    ignored = {*as_names(ignore)} - {label}
    if {*released.columns} - ignored - (identifiers := _identifiers(real, facts) - {label}):
        ignored.update(name for name in real.columns if name in identifiers)
    axes = {column.name: axis_of(column) for column in real if column.name not in ignored}
    if not axes.keys() & released.columns:
        raise InputError("The two tables have no column to compare. Check their headings.")
    stated = {} if facts is None else facts.columns
    released = released.with_columns(
        _as_stated(released[name], column) for name, column in stated.items() if name in released.columns
    )
    trees: dict[str, HierarchySource] = {n: c.hierarchy for n, c in stated.items() if c.hierarchy is not None}
    trees |= hierarchies or {}

    before = {name: reading(axis, real[name]) for name, axis in axes.items()}
    after = {
        name: reading(axis, released[name], trees.get(name))
        if name in released.columns
        else dropped(axis, released.height)
        for name, axis in axes.items()
    }
    model = None
    if label is not None and test is not None:
        unseen = _filled("test table", read_table(test, options, schema=facts).frame)
        _require("test table", unseen, axes)
        tested = {name: reading(axis, unseen[name]) for name, axis in axes.items()}
        model = model_scores(label, axes[label], before, after, tested)

    def tables(size: int) -> Iterable[tuple[list[str], Floats, Floats]]:
        order = list(axes)
        for places in column_sets(len(order), size):
            names = [order[place] for place in places]
            yield names, shares([before[name] for name in names]), shares([after[name] for name in names])

    columns = {
        name: _column(axes[name], before[name], after[name], is_dropped=name not in released.columns)
        for name in axes
    }
    pairs = tuple(
        PairComparison(
            (a, b), distance(p, q), association(before[a], before[b], p), association(after[a], after[b], q)
        )
        for (a, b), p, q in tables(2)
    )
    return Comparison(
        original_rows=real.height,
        release_rows=released.height,
        error=TableErrors(
            float(np.mean([column.error for column in columns.values()])),
            _mean([pair.error for pair in pairs]),
            _mean([distance(p, q) for _, p, q in tables(3)]),
        ),
        columns=columns,
        pairs=pairs,
        correlation_error=_mean([abs(pair.original - pair.release) for pair in pairs]),
        ignored=tuple(name for name in real.columns if name in ignored),
        suppressed=suppressed_groups(axes, released, trees) if released.height < real.height else (),
        model=model,
    )


def _filled(title: str, frame: pl.DataFrame) -> pl.DataFrame:
    if frame.is_empty():
        raise InputError(f"The {title} has no rows.")
    return frame


def _require(title: str, frame: pl.DataFrame, names: Iterable[str]) -> None:
    for name in names:
        if name not in frame.columns:
            raise InputError(f"The {title} has no column {name!r}. {suggestion(name, frame.columns)}")


def _identifiers(real: pl.DataFrame, schema: Schema | None) -> set[str | None]:
    columns = guess_columns(real) if schema is None else schema.columns
    person = None if schema is None else schema.person
    return {person, *(name for name, column in columns.items() if column.role is Role.IDENTIFIER)}


def _as_stated(released: pl.Series, column: Column) -> pl.Series:
    """A column that left as it was typed still has its missing codes and its other spellings."""
    if column.aliases:
        released = cells.as_text(released).replace(column.aliases)
    if column.missing:
        released = cells.nulled(released, cells.as_text(released).is_in(column.missing).fill_null(False))
    return released


def _column(axis: Axis, before: Reading, after: Reading, *, is_dropped: bool) -> ColumnComparison:
    p, q = shares([before]), shares([after])
    known = [each.numbers[~np.isnan(each.numbers)] for each in (before, after) if each.numbers is not None]
    has_means = axis.known.dtype.is_numeric() and all(map(len, known))
    return ColumnComparison(
        dropped=is_dropped,
        error=distance(p, q),
        bins=axis.names,
        original=tuple(p.tolist()),
        release=tuple(q.tolist()),
        unread=after.unread,
        means=(float(known[0].mean()), float(known[1].mean())) if has_means else None,
    )


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None
