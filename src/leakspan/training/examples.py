"""Rows that are ready for training: encoded, labelled and grouped by person."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.core import checks
from leakspan.core.arrays import Floats, Integers, Labels
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables.cells import as_text
from leakspan.tables.schema import ColumnType, Role, Schema
from leakspan.training import limits

_MOST_NUMBERED_CLASSES = 101


@dataclass(frozen=True, eq=False)
class Grouping:
    """The usable rows, by their number in the table. Person p holds rows[starts[p]:starts[p + 1]]."""

    rows: Integers
    starts: Integers
    labels: Labels


@dataclass(frozen=True, eq=False)
class Examples:
    """Person p holds the examples from starts[p] up to starts[p + 1]. `rows` are their row numbers."""

    features: Floats
    labels: Labels
    classes: tuple[str, ...]
    starts: Integers
    rows: Integers


def group_rows(labels: pl.Series, persons: pl.Series | None, classes: Sequence[str]) -> Grouping:
    """Leave out the rows that have no listed label or no person, and bring each person's rows together.

    Whether a row is kept depends on that row alone, so one person's rows never change another's. Rows that
    name no person cannot be pooled into one extra person: removing a real person would then change that
    pooled contribution, where the guarantee needs a whole contribution to go.
    """
    numbers = as_text(labels).replace_strict(
        classes, range(len(classes)), default=None, return_dtype=pl.Int64
    )
    row_numbers = pl.int_range(len(labels), eager=True)
    frame = pl.DataFrame(
        {"row": row_numbers, "label": numbers, "person": row_numbers if persons is None else persons}
    )
    ordered = frame.drop_nulls().sort(pl.col("row").min().over("person"), "row")
    starts = np.append(np.flatnonzero(ordered["person"].is_first_distinct().to_numpy()), ordered.height)
    return Grouping(ordered["row"].to_numpy(writable=True), starts, ordered["label"].to_numpy(writable=True))


def examples_of(features: Floats, grouping: Grouping, classes: Sequence[str]) -> Examples:
    """`features` has one row for each of the grouping's rows."""
    return Examples(features, grouping.labels, tuple(classes), grouping.starts, grouping.rows)


def stated_classes(classes: int | Sequence[str | int]) -> tuple[str, ...]:
    """The classes from their names, or from their number K, which stands for 0 to K − 1."""
    if isinstance(classes, str):
        raise InputError(f"Give the classes as a number or as a list, not as the text {classes!r}.")
    if isinstance(classes, Sequence):
        names = tuple(map(str, classes))
    else:
        limits.CLASSES.check(checks.whole("classes", classes, least=2))
        names = tuple(map(str, range(classes)))
    limits.CLASSES.check(len(names))
    if len(set(names)) < max(len(names), 2):
        raise InputError("A model needs two classes or more, each listed once.")
    return names


def schema_classes(schema: Schema, label: str) -> tuple[str, ...]:
    """The label's listed values, or the few whole numbers within its bounds."""
    column = schema.column(label)
    if column.role is Role.IDENTIFIER or label == schema.person:
        raise InputError(f"{label!r} is an identifier, so it cannot be the label. Choose another column.")
    if column.values is not None:
        return stated_classes(column.values)
    if column.type is ColumnType.NUMBER and column.step == 1 and column.numeric_bounds is not None:
        low, high = column.numeric_bounds
        if high - low < _MOST_NUMBERED_CLASSES:
            return stated_classes(range(math.ceil(low), math.floor(high) + 1))
    raise InputError(
        f"The schema does not list the classes of {label!r}, and they are never read from the data. "
        'Give it type = "category" and its values, such as values = ["no", "yes"].'
        + (f" To predict a number, give {option('model', 'scorecard')}." if column.type == "number" else "")
    )


def observed_classes(labels: pl.Series) -> tuple[str, ...]:
    """The distinct labels, in order. They come from the data: for audits, never for a release."""
    distinct = labels.drop_nulls().unique()
    limits.CLASSES.check(len(distinct), "The label must be a category.")
    if len(distinct) < 2:
        raise InputError(f"The label {labels.name!r} needs two different values or more.")
    return tuple(as_text(distinct.sort()).drop_nulls())
