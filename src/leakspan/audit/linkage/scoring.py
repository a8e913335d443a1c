"""What one run of the attack achieved. Only counts come out, never who was found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.tally import Flags, coded, positions, sums
from leakspan.audit.linkage.matching import Matcher
from leakspan.audit.linkage.truth import Answers
from leakspan.core.arrays import Integers
from leakspan.tables.cells import as_text, person_keys
from leakspan.tables.schema import Column, ColumnType


@dataclass(frozen=True)
class Inference:
    """What the attack learns about one sensitive column.

    - `disclosed`: the people whose candidates all hold one value, so the attacker need not pick a row.
    - `uncommon`: those of them for whom that value is not the column's commonest.
    - `correct`: those of them for whom it is their true value. None if the truth was not given.
    - `commonest_share`: the accuracy of always guessing the commonest value, without any linkage.
    """

    disclosed: int
    uncommon: int
    correct: int | None
    commonest_share: float


@dataclass(frozen=True)
class Matches:
    """The attack on one table. An outside person's candidates are the rows that cover all their values.

    - `rows`: the number of rows in the table attacked.
    - `matched`: the outside people with at least one candidate.
    - `unique_matches`: those with exactly one. For `correct_unique_matches` of them it is their own row;
      that is None if the truth was not given.
    - `expected_correct`: how many people an attacker would get right by picking one candidate at random
      for each. Without the truth, it assumes that whoever has a candidate is in the table, as far as the
      number of rows allows.
    - `candidates`: for each number of candidates, how many people have that many.
    - `sensitive`: what is learnt about each sensitive column.
    - `unread`: the columns whose labels were not understood.
    - `means`: the microaggregated columns, in which people were matched to the nearest value.
    """

    rows: int
    matched: int
    unique_matches: int
    correct_unique_matches: int | None
    expected_correct: float
    candidates: Mapping[int, int]
    sensitive: Mapping[str, Inference]
    unread: tuple[str, ...]
    means: tuple[str, ...]


def score(
    table: pl.DataFrame,
    people: int,
    matcher: Matcher,
    sensitive: Sequence[str],
    answers: Answers | None,
    person: str | None,
) -> Matches:
    sizes = np.bincount(matcher.classes)
    candidates, crowding = np.zeros(people, np.int64), np.zeros(len(sizes))
    successes = np.zeros(len(sizes))
    holders = _holders(table, person)
    guesses = {name: _Guesses(table[name], matcher.classes, holders) for name in sensitive}
    reached = np.zeros(0 if answers is None else len(answers.classes), np.bool_)
    for persons, classes in matcher.pairs():
        candidates += sums(persons, sizes[classes], people)
        crowding += np.bincount(classes, 1 / candidates[persons], len(sizes))
        successes += np.bincount(classes, sizes[classes] / candidates[persons] ** 2.0, len(sizes))
        for guess in guesses.values():
            guess.add(persons, classes)
        if answers is not None:
            own = answers.pairs.people[answers.pair_numbers] * len(sizes) + answers.classes
            reached |= np.isin(own, persons * len(sizes) + classes)

    if answers is None:
        # A class that matches more people than it has rows cannot really contain them all.
        expected, correct = float((successes / np.maximum(crowding, 1)).sum()), None
    else:
        owners = answers.pairs.people[answers.pair_numbers[reached]]
        own_rows = np.bincount(owners, answers.chances[reached], people)
        chances = np.minimum(own_rows / np.maximum(candidates, 1), 1)
        expected, correct = float(chances.sum()), int(((candidates == 1) & (chances == 1)).sum())
    return Matches(
        rows=table.height,
        matched=int((candidates > 0).sum()),
        unique_matches=int((candidates == 1).sum()),
        correct_unique_matches=correct,
        # Rounded, so that a hundred hundredths make one.
        expected_correct=round(expected, 6),
        candidates=dict(
            zip(*(part.tolist() for part in np.unique(candidates, return_counts=True)), strict=True)
        ),
        sensitive={name: guess.inference(answers) for name, guess in guesses.items()},
        unread=matcher.unread,
        means=matcher.means,
    )


def _holders(table: pl.DataFrame, person: str | None) -> Integers:
    """A number for the person of each row. A row without a key is a person of its own."""
    rows = np.arange(table.height)
    if person not in table.columns:
        return rows
    keys = person_keys(table[str(person)], Column(type=ColumnType.TEXT))
    return np.where(keys.is_null().to_numpy(), -1 - rows, coded(keys).codes)


class _Guesses:
    """The values of one column that all of a person's candidates hold, among those with a known value."""

    def __init__(self, cells: pl.Series, classes: Integers, holders: Integers) -> None:
        column = coded(cells)
        self._values = column.values.drop_nulls()
        known: Flags = column.codes < len(self._values)
        self._frequencies = np.bincount(column.codes[known], minlength=1)
        self._tells = np.bincount(classes, known) > 0
        held = (
            pl.DataFrame({"class": classes, "value": column.codes, "holder": holders}).filter(known).unique()
        )
        by_all = pl.len().over("class", "value") == pl.col("holder").n_unique().over("class")
        self._shared = held.filter(by_all).select("class", "value").unique().cast(pl.Int64)
        self._learnt = [pl.DataFrame(schema={"person": pl.Int64, "value": pl.Int64})]

    def add(self, persons: Integers, classes: Integers) -> None:
        """All the classes of a person must come in one call."""
        pairs = (
            pl.DataFrame({"person": persons, "class": classes}).filter(self._tells[classes]).cast(pl.Int64)
        )
        found = pairs.with_columns(classes=pl.len().over("person")).join(self._shared, on="class")
        in_all = found.group_by("person", "value", "classes").len().filter(pl.col("len") == pl.col("classes"))
        self._learnt.append(in_all.select("person", "value"))

    def inference(self, answers: Answers | None) -> Inference:
        learnt, correct = pl.concat(self._learnt), None
        if answers is not None:
            true_cells = as_text(answers.private[self._values.name]).gather(answers.pairs.rows)
            own = positions(true_cells, as_text(self._values))
            truth = pl.DataFrame({"person": answers.pairs.people, "value": own}).cast(pl.Int64)
            correct = learnt.join(truth, on=["person", "value"])["person"].n_unique()
        return Inference(
            disclosed=learnt["person"].n_unique(),
            uncommon=learnt.filter(pl.col("value") != self._frequencies.argmax())["person"].n_unique(),
            correct=correct,
            commonest_share=float(self._frequencies.max() / max(self._frequencies.sum(), 1)),
        )
