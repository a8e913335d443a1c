"""What becomes of each column. All of it follows from the schema.

A column that a rule bounds from below is modelled as its gap above that bound. So the rule holds in every
synthetic row, and a short stay between two far-ranging dates is not lost inside their bins.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.generation import limits
from leakspan.mechanisms.binning_grid import Grid, public_grid
from leakspan.tables.rules import Rule, parsed_rules
from leakspan.tables.schema import ColumnType, Role, Schema, load_schema

Values: TypeAlias = Floats | pl.Series

_COLUMN_KEYS = ("type", "bounds", "step", "values", "missing", "aliases")
_ORDERED = (ColumnType.NUMBER, ColumnType.DATE)


@dataclass(frozen=True)
class Layout:
    """The columns that are `modelled` from the data, and those that are `made_up` without reading it."""

    schema: Schema
    modelled: tuple[str, ...]
    made_up: tuple[str, ...]
    rules: tuple[Rule, ...]

    @property
    def read(self) -> tuple[str, ...]:
        return (*self.modelled, *([self.schema.person] if self.schema.person else []))

    @cached_property
    def unlisted(self) -> tuple[str, ...]:
        """The categories and postcodes whose values are not public."""
        others = (name for name in self.modelled if name not in self.grids)
        return tuple(name for name in others if not self.schema.column(name).values)

    @cached_property
    def grids(self) -> dict[str, Grid]:
        """The range of each number and date, narrowed so that the rules can always be met."""
        ordered = (name for name in self.modelled if self.schema.column(name).type in _ORDERED)
        grids = {name: public_grid(self.schema.column(name), repr(name)) for name in ordered}
        for rule in reversed(self.rules):
            lower, upper = grids[rule.lower], grids[rule.upper]
            room = upper.high * upper.step / lower.step
            most = min(lower.high, room // 1 - (rule.strict and room.denominator == 1))
            if most < lower.low:
                raise InputError(f"No values within the schema's bounds meet the rule {rule}.")
            grids[rule.lower] = replace(lower, high=most, guessed=False)
        return grids

    def modelled_grid(self, name: str) -> Grid:
        grid = self.grids[name]
        if name not in self._gaps:
            return grid
        return replace(grid, step=Fraction(1), low=0, high=grid.high - grid.low, even=False, guessed=False)

    def values(self, frame: pl.DataFrame) -> dict[str, Values]:
        """What is modelled of each column: floats with NaN for missing, or text. Each row is taken alone."""
        numbers = {
            name: np.clip(frame[name].to_physical().cast(pl.Float64).to_numpy(), *_ends(grid))
            for name, grid in self.grids.items()
        }
        gaps = {
            name: np.rint(numbers[name] / float(self.grids[name].step)) - self._least(name, numbers)
            for name in self._gaps
        }
        found: dict[str, Values] = {**numbers, **gaps}
        return {name: found[name] if name in found else frame[name].cast(pl.String) for name in self.modelled}

    def without_gaps(self, modelled: Mapping[str, Floats]) -> dict[str, Floats]:
        """The inverse of `values`, for numbers and dates."""
        numbers = dict(modelled)
        for name in self._gaps:
            grid = self.grids[name]
            numbers[name] = grid.values(np.minimum(self._least(name, numbers) + modelled[name], grid.high))
        return numbers

    def facts(self) -> dict[str, Any]:
        """The layout as JSON. Request ids hash it, so its keys and their order are a stored format."""
        names = dict.fromkeys((*self.read, *self.made_up))
        stated = {name: self.schema.column(name).model_dump(mode="json", exclude_none=True) for name in names}
        return {
            "person": self.schema.person,
            "columns": {
                name: {key: column[key] for key in _COLUMN_KEYS if key in column}
                for name, column in stated.items()
            },
            "modelled": list(self.modelled),
            "made_up": list(self.made_up),
            "rules": [str(rule) for rule in self.rules],
        }

    @property
    def _gaps(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule.upper for rule in self.rules))

    def _least(self, name: str, numbers: Mapping[str, Floats]) -> Floats:
        """In each row, the least point of a column's grid that its rules allow."""
        grid = self.grids[name]
        least = np.full(len(numbers[name]), float(grid.low))
        for rule in (each for each in self.rules if each.upper == name):
            lower = numbers[rule.lower]
            nearest = np.rint(lower / float(grid.step))
            short = grid.values(nearest) <= lower if rule.strict else grid.values(nearest) < lower
            least = np.fmax(least, nearest + short)
        return least


def layout_of(schema: Schema, drop: Collection[str] = ()) -> Layout:
    """Identifiers and free text are made up, and the other columns are modelled."""
    for name in drop:
        schema.column(name)
    kept = {name: column for name, column in schema.columns.items() if name not in drop}
    made_up = tuple(
        name
        for name, column in kept.items()
        if name == schema.person or column.role is Role.IDENTIFIER or column.type is ColumnType.TEXT
    )
    modelled = tuple(name for name in kept if name not in made_up)
    if not modelled:
        raise InputError(
            "No column is left to model: identifiers and free text are never read. Give the others a type "
            "in the schema."
        )
    limits.COLUMNS.check(len(modelled), f"Leave some out with {option('drop')}.")
    for name in modelled:
        if kept[name].type in _ORDERED and kept[name].bounds is None:
            raise InputError(
                f"Column {name!r} has no public bounds. State its `bounds` in the schema, or leave it out "
                f"with {option('drop')}."
            )
    rules = (rule for rule in _rules(schema, schema.rules) if {rule.lower, rule.upper} <= set(modelled))
    return Layout(schema, modelled, made_up, tuple(rules))


def layout_from(facts: Mapping[str, Any]) -> Layout:
    schema = load_schema({"person": facts["person"], "columns": facts["columns"]})
    return Layout(schema, tuple(facts["modelled"]), tuple(facts["made_up"]), _rules(schema, facts["rules"]))


def _rules(schema: Schema, texts: Collection[str] | None) -> tuple[Rule, ...]:
    return parsed_rules(texts or (), {name: column.type for name, column in schema.columns.items()})


def _ends(grid: Grid) -> Floats:
    return grid.values(np.array([grid.low, grid.high]))
