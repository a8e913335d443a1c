"""Training a scorecard: checked and priced first, then fitted, then scored on test rows."""

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from leakspan.accounting.accountant import Accounting
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.progress import announce, progress
from leakspan.core.randomness import Randomness, Rehearsal
from leakspan.mechanisms.rounded_gaussian import noise_grid
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import Schema
from leakspan.tables.table import Table
from leakspan.training.arrays import DataSource
from leakspan.training.encoding import Omission
from leakspan.training.evaluation import Evaluation, RegressionEvaluation, compared, regression_scores
from leakspan.training.family import Evaluator
from leakspan.training.frames import read_leniently, typed_columns
from leakspan.training.meter import Meter
from leakspan.training.networks.pricing import price_as_one_step
from leakspan.training.scorecard import boosting
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.scorecard.recipe import ScorecardRecipe, Task, scorecard_recipe, scorecard_task
from leakspan.training.sources import TableRequest

# The ordinary model is the same scorecard with next to no noise.
_NEGLIGIBLE_NOISE = 0.01


@dataclass(frozen=True, eq=False)
class ScorecardData:
    batches: Iterator[pl.DataFrame]
    schema: Schema
    label: str
    classes: tuple[str, ...]
    people: int
    omitted: Mapping[str, Omission]

    @functools.cached_property
    def frame(self) -> pl.DataFrame:
        return pl.concat(self.batches, rechunk=False)


@dataclass(frozen=True, eq=False)
class ScorecardJob:
    data: ScorecardData
    task: Task
    recipe: ScorecardRecipe
    stated_pairs: int | None
    accounting: Accounting

    @property
    def columns(self) -> tuple[str, ...]:
        return self.task.columns

    @property
    def settings(self) -> Mapping[str, Any]:
        """Only what the user stated: a later release that derives other settings must not charge again."""
        return {"model": "scorecard", "pairs": self.stated_pairs}

    def fit(self, guarantee: Guarantee, noise: Randomness) -> Scorecard:
        data, task, frame = self.data, self.task, self.data.frame
        person = data.schema.person
        grouping = boosting.grouped(task, frame, None if person is None else frame[person])
        meter = Meter(grouping.starts, self.accounting.schedule[-1].noise_multiplier, noise)
        with progress("Training", boosting.query_count(self.recipe, len(task.features))) as advance:
            points, bands = boosting.fit(task, self.recipe, frame, grouping, meter, advance)
        return Scorecard(
            points=points,
            classes=task.classes,
            calibration=bands if task.classes else None,
            recipe=self.recipe,
            people=data.people,
            guarantee=guarantee,
            accounting=self.accounting,
            schema=data.schema,
            label=data.label,
        )

    def evaluator(self, test: DataSource, options: ReadOptions | None) -> Evaluator:
        task, schema = self.task, self.data.schema
        rows = typed_columns(read_leniently(test, schema, options), schema, [*task.columns, task.label])
        labelled = boosting.grouped(task, rows, None)
        if not len(labelled.rows):
            raise InputError("No test row has a label that the model can predict. Check the test file.")
        rows = rows[labelled.rows]

        def evaluate(private: Scorecard) -> Evaluation | RegressionEvaluation:
            models = (private, self._ordinary(private))
            if task.classes:
                return compared(labelled.labels, *(model.points.logits(rows) for model in models))
            truth = rows[task.label].to_numpy()
            scores = (regression_scores(model.numbers(Table(rows)), truth) for model in models)
            return RegressionEvaluation(len(truth), *scores)

        return evaluate

    def _ordinary(self, private: Scorecard) -> Scorecard:
        announce("Training an ordinary model, for comparison")
        task, frame = self.task, self.data.frame
        grouping = boosting.grouped(task, frame, None)
        recipe = scorecard_recipe(task, self.data.people, 1.0, self.stated_pairs)
        meter = Meter(grouping.starts, _NEGLIGIBLE_NOISE, Rehearsal(0))
        return replace(private, points=boosting.fit(task, recipe, frame, grouping, meter)[0])


def scorecard_job(
    request: TableRequest,
    drop: Collection[str],
    pairs: int | None,
    *,
    epsilon: float,
    delta: float,
    adjacency: Adjacency,
) -> ScorecardJob:
    task, omitted = scorecard_task(request.schema, request.label, drop)
    people = request.nominal_people()
    accounting = price_as_one_step(epsilon, delta, adjacency)
    noise = accounting.schedule[-1].noise_multiplier
    recipe = scorecard_recipe(task, people, noise, pairs)
    # Refuse now, and not after the charge, noise that is too large to draw.
    noise_grid(noise / boosting.least_share(task) ** 0.5)
    data = ScorecardData(
        request.batches(task.columns), request.schema, task.label, task.classes, people, omitted
    )
    return ScorecardJob(data, task, recipe, None if pairs is None else recipe.pairs, accounting)
