"""A trained scorecard: all that may be published, and nothing else."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from leakspan.accounting.accountant import Accounting
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Guarantee
from leakspan.core.results import Result
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import Schema
from leakspan.tables.table import Table
from leakspan.training.arrays import DataSource
from leakspan.training.frames import read_leniently, typed_columns
from leakspan.training.reliability import Band
from leakspan.training.scorecard.axes import Axis
from leakspan.training.scorecard.points import Points
from leakspan.training.scorecard.recipe import ScorecardRecipe, Task, scorecard_task


@dataclass(frozen=True, eq=False)
class Scorecard(Result):
    """A private scorecard. Every field is a public fact, or a noisy result that `accounting` has priced.

    - `points`: a base score, and a table of points for each column and for a few pairs of columns.
    - `classes`: the names of the classes. There are none if the label is a number.
    - `calibration`: the noisy share of each class at each predicted probability. None for a number.
    - `recipe`: the settings, which followed from public facts.
    - `people`: the public, rounded number of people that the user stated.
    - `guarantee`: its ε and δ, under the adjacency that was asked for.
    - `accounting`: the one Gaussian step that all its queries amount to, and its ε under each adjacency.
    - `schema`, `label`: the table's columns, and the one predicted.
    """

    points: Points
    classes: tuple[str, ...]
    calibration: tuple[Band, ...] | None
    recipe: ScorecardRecipe
    people: int
    guarantee: Guarantee
    accounting: Accounting
    schema: Schema
    label: str

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return tuple(axis.column for axis in self._axes)

    @property
    def noise_multiplier(self) -> float:
        """The noise multiplier of the whole run."""
        return self.accounting.schedule[-1].noise_multiplier

    @property
    def task(self) -> Task:
        """The columns and the label as training saw them."""
        unused = self.schema.columns.keys() - {*self.columns, self.label}
        return scorecard_task(self.schema, self.label, unused)[0]

    def probabilities(self, source: DataSource, options: ReadOptions | None = None) -> Floats:
        """The probability of each class (columns) for each row of `source`, which is read with `options`."""
        if not self.classes:
            raise InputError(f"This scorecard predicts the number {self.label!r}, and gives no probability.")
        shares: Floats = special.softmax(self.points.logits(self.typed(source, options)), axis=1)
        return shares

    def numbers(self, source: DataSource, options: ReadOptions | None = None) -> Floats:
        """The predicted number, within the label's bounds, for each row of `source`, read with `options`."""
        bounds = self.schema.column(self.label).numeric_bounds
        if self.classes or bounds is None:
            raise InputError(f"This scorecard predicts a class of {self.label!r}, and gives no number.")
        return np.clip(self.points.scores(self.typed(source, options))[:, 0], *bounds)

    def read(self, source: DataSource, options: ReadOptions | None = None) -> Table:
        """Read `source` with `options`, as a table with the columns that the model was trained on."""
        return read_leniently(source, self.schema, options)

    def typed(self, source: DataSource, options: ReadOptions | None = None) -> pl.DataFrame:
        """The columns that it reads, from `source` read with `options`, typed as in training."""
        return typed_columns(self.read(source, options), self.schema, self.columns)

    def unknown_cells(self, table: Table) -> dict[str, int]:
        """For each column that it reads, how many cells of `table` are missing, unreadable or unlisted."""
        frame = self.typed(table)
        return {
            axis.column: int(np.sum(axis.bins(frame[axis.column]) == axis.size - 1)) for axis in self._axes
        }

    @property
    def _axes(self) -> list[Axis]:
        return [term.axes[0] for term in self.points.terms if len(term.axes) == 1]
