"""The secret of an attribute attack: its possible values, and how a model is asked about each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leakspan.audit import limits
from leakspan.audit.inference.inputs import Inputs, take, with_cell_of
from leakspan.audit.inference.learners import Predictor
from leakspan.audit.inference.outputs import sureness
from leakspan.audit.inference.population import FEWEST_PEOPLE, Population
from leakspan.audit.inference.results import Band
from leakspan.audit.inference.targets import Target, spans
from leakspan.audit.inference.values import MISSING, Values, values_of
from leakspan.audit.predictors import log_odds
from leakspan.core.arrays import Floats, Integers, Labels
from leakspan.core.errors import InputError, suggestion

_MOST_PEOPLE_PER_SIDE = 5000
# As a share of the label's range, the distance to a band that counts as none.
_NEAR = 0.01


@dataclass(frozen=True, eq=False)
class EachLabel:
    """How sure is the model of each class, for each of `rows`? Of a number: how near to each band?"""

    rows: Integers
    classes: int
    band_ends: Floats | None = None

    @property
    def size(self) -> int:
        return len(self.rows) * self.classes

    def answers(self, predict: Predictor, inputs: Inputs, *, encoded: bool) -> Floats:
        return self.of_logits(predict(take(inputs, self.rows)))

    def of_logits(self, logits: Floats) -> Floats:
        if (ends := self.band_ends) is not None:
            distances = np.abs(logits - np.clip(logits, *ends.T))
            odds: Floats = -np.log(distances / np.ptp(ends) + _NEAR)
            return odds
        return np.column_stack([log_odds(logits, label) for label in range(self.classes)])


@dataclass(frozen=True, eq=False)
class EachValue:
    """How sure is the model of each row's label, when the secret is replaced by that of each `donors` row?

    The secret is at `place` in the attacked model's inputs, and at `span` in our features.
    """

    rows: Integers
    labels: NDArray[Any]
    donors: Integers
    place: str | slice
    span: slice

    @property
    def size(self) -> int:
        return len(self.rows) * len(self.donors)

    def answers(self, predict: Predictor, inputs: Inputs, *, encoded: bool) -> Floats:
        place = self.span if encoded else self.place
        changed = (with_cell_of(inputs, self.rows, place, donor) for donor in self.donors)
        return np.column_stack([sureness(predict(rows), self.labels) for rows in changed])


@dataclass(frozen=True, eq=False)
class Secret:
    """One row of each attacked person: its true value, and the features that the attacker knows."""

    values: tuple[str | Band, ...]
    truth: Labels
    known: Floats
    question: EachLabel | EachValue


def label_secret(pool: Population, generator: np.random.Generator) -> Secret:
    limits.SECRET_VALUES.check(len(pool.classes))
    rows = _attacked_rows(pool, np.arange(len(pool.labels)), generator)
    question = EachLabel(rows, len(pool.classes), pool.band_ends)
    return Secret(pool.bands or pool.classes, pool.labels[rows], pool.features[rows], question)


def column_values(target: Target, name: str, bands: int) -> Values:
    pool = target.population
    if target.predict is None:
        raise InputError(
            f"A file of predictions cannot say what the model would answer with another {name!r}. Give the "
            "model as FILE.py:FUNCTION, or attack the label."
        )
    readable = [column for column in spans(pool) if column in target.places]
    if name not in readable:
        raise InputError(
            f"The secret must be the label or a column that the model reads, other than an identifier or "
            f"free text, and {name!r} is not. {suggestion(name, [pool.label, *readable])}"
        )
    cells = pl.Series(pool.features[:, int(name)]) if pool.encoding is None else pool.cells[name]
    values = values_of(cells, bands)
    limits.SECRET_VALUES.check(len(values.names), f"Group those of {name!r}, or choose another column.")
    if len(values.names) < 2:
        raise InputError(f"{name!r} has fewer than two values in these tables, so there is nothing to guess.")
    return values


def column_secret(target: Target, name: str, values: Values, generator: np.random.Generator) -> Secret:
    pool, span = target.population, spans(target.population)[name]
    rows = _attacked_rows(pool, np.flatnonzero(values.codes != MISSING), generator)
    question = EachValue(rows, pool.truth[rows], values.typical, target.places[name], span)
    return Secret(values.names, values.codes[rows], np.delete(pool.features[rows], span, axis=1), question)


def _attacked_rows(pool: Population, usable: Integers, generator: np.random.Generator) -> Integers:
    """One random row per person, since a person's rows are not independent trials, for a limited sample."""
    shuffled = generator.permutation(usable)
    people, first = np.unique(pool.person_of_row[shuffled], return_index=True)
    sides = [shuffled[first[pool.is_member[people] == side]] for side in (True, False)]
    if min(map(len, sides)) < FEWEST_PEOPLE:
        raise InputError(f"The secret must be filled in for {FEWEST_PEOPLE} members and as many non-members.")
    return np.concatenate([generator.permutation(side)[:_MOST_PEOPLE_PER_SIDE] for side in sides])
