"""Reference models for a scorecard: its own training, on other people."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.audit.canaries.design import Dataset
from leakspan.audit.inference.inputs import Inputs
from leakspan.core.arrays import Floats, Integers
from leakspan.core.randomness import Rehearsal
from leakspan.training.examples import Grouping
from leakspan.training.meter import Meter
from leakspan.training.scorecard import boosting
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.scorecard.recipe import ScorecardRecipe, Task


@dataclass(frozen=True)
class Refits:
    """The noise is given per person, so that it weighs as much as in the attacked training."""

    task: Task
    recipe: ScorecardRecipe
    noise_per_person: float

    def trained(self, data: Dataset, persons: Integers, seed: int) -> Callable[[Inputs], Floats]:
        """The features are typed cells, and each person's rows stand together."""
        starts = np.append(np.flatnonzero(np.diff(persons, prepend=-1)), len(persons))
        meter = Meter(starts, self.noise_per_person * max(len(starts) - 1, 1), Rehearsal(seed))
        cells: Inputs = data.features
        if not self.task.classes:
            cells = cells.with_columns(pl.Series(self.task.label, data.labels))
        grouping = Grouping(np.arange(len(persons)), starts, data.labels)
        points = boosting.fit(self.task, self.recipe, cells, grouping, meter)[0]
        return points.logits if self.task.classes else points.scores


def like_scorecard(model: Scorecard, members: int) -> Refits:
    """Members who are under half of the stated number of people are taken to be a sample of them."""
    trained_on = members if 2 * members >= model.people else model.people
    return Refits(model.task, model.recipe, model.noise_multiplier / trained_on)
