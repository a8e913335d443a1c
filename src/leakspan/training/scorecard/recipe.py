"""What a scorecard is asked to learn, and the settings that follow. Only public facts enter."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.mechanisms.binning_grid import Grid, public_grid
from leakspan.tables.schema import Column, ColumnType, Role, Schema
from leakspan.training import limits
from leakspan.training.encoding import Omission, layout, omitted_columns
from leakspan.training.examples import schema_classes
from leakspan.training.scorecard.axes import Groups

_ANY_DATE = Column.model_validate({"type": "date", "bounds": ["1900-01-01", "2100-01-01"]})
_UPDATES_A_COLUMN = 6
_FEWEST_UPDATES = 48
_SIGNAL_A_BIN = 50
_BINS = (4, 32)
_SIGNAL_A_PAIR = 150
_MOST_PAIRS = 12


@dataclass(frozen=True)
class Measured:
    """A number or a date, and the public grid on which it is counted."""

    column: str
    grid: Grid
    is_date: bool


@dataclass(frozen=True)
class Task:
    """The `features`, and the `label`: one of its `classes` or, if there are none, a number on `grid`."""

    features: tuple[Measured | Groups, ...]
    label: str
    classes: tuple[str, ...]
    grid: Grid | None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(feature.column for feature in self.features)

    @property
    def outputs(self) -> int:
        return len(self.classes) if len(self.classes) > 2 else 1


@dataclass(frozen=True)
class ScorecardRecipe:
    """A scorecard's settings.

    - `bins`: about how many bins a number is cut into.
    - `updates`: how many times a column's points are corrected, all columns together.
    - `pairs`: how many pairs of columns get a table of their own.
    """

    bins: int
    updates: int
    pairs: int


def scorecard_task(
    schema: Schema, label: str, drop: Collection[str] = ()
) -> tuple[Task, dict[str, Omission]]:
    """The task, and the columns that it leaves out.

    A category whose values are not public is one of them: its bins could not be named in a table of points.
    """
    omitted = omitted_columns(schema, label, drop)
    for name, column in schema.columns.items():
        if column.type is ColumnType.CATEGORY and column.values is None and name != label:
            omitted.setdefault(name, Omission.UNLISTED)
    features = tuple(_feature(name, schema.column(name)) for name in layout(schema, label, omitted).columns)
    if _is_amount(schema, label):
        return Task(features, label, (), public_grid(schema.column(label), repr(label))), omitted
    return Task(features, label, schema_classes(schema, label), None), omitted


def scorecard_recipe(task: Task, people: int, noise_multiplier: float, pairs: int | None) -> ScorecardRecipe:
    """The more people there are for the noise that each column gets, the finer the tables."""
    columns = len(task.features)
    signal = people / noise_multiplier / math.sqrt(columns * task.outputs)
    possible = min(math.comb(columns, 2), limits.PAIRS.most)
    if pairs is None:
        pairs = min(int(signal / _SIGNAL_A_PAIR), _MOST_PAIRS, possible // 2)
    elif checks.whole("pairs", pairs) > possible:
        raise InputError(f"These columns allow {possible} pairs at most. Give a smaller {option('pairs')}.")
    cells = sum(each.size for each in task.features if isinstance(each, Groups)) + columns * _BINS[1]
    limits.WEIGHTS.check(cells * task.outputs, "Use fewer columns, values or classes.")
    limits.FEATURE_CELLS.check(people * (columns + 2 * task.outputs), "Use fewer columns, people or classes.")
    bins = min(max(round(signal / _SIGNAL_A_BIN), _BINS[0]), _BINS[1])
    return ScorecardRecipe(bins, max(_UPDATES_A_COLUMN * columns, _FEWEST_UPDATES), int(pairs))


def _is_amount(schema: Schema, label: str) -> bool:
    """A number is predicted as one, unless it lists its values or can take only two, such as 0 and 1."""
    column = schema.column(label)
    if column.role is Role.IDENTIFIER or label == schema.person:
        return False
    bounds = column.numeric_bounds
    has_two_values = column.step == 1 and bounds is not None and bounds[1] - bounds[0] == 1
    return column.type is ColumnType.NUMBER and column.values is None and not has_two_values


def _feature(name: str, column: Column) -> Measured | Groups:
    if column.type is ColumnType.POSTCODE:
        return Groups(name, tuple((f"{prefix:02}",) for prefix in range(100)), by_prefix=True)
    if column.type is ColumnType.CATEGORY:
        return Groups(name, tuple((value,) for value in column.values or ()))
    bounded = _ANY_DATE if column.bounds is None else column
    return Measured(name, public_grid(bounded, repr(name)), column.type is ColumnType.DATE)
