"""What one run of the attack achieved. Only counts come out, never who was found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.tally import Flags, coded, positions, sums
from leakspan.audit.linkage.matching import Matcher
from leakspan.audit.linkage.truth import Answers
from leakspan.core.arrays import Integers
from leakspan.tables.cells import as_text


@dataclass(frozen=True)
class Inference:
    """`disclosed` people have candidates that all share one value, so the attacker need not pick a row.

    It is not the commonest value for `uncommon` of them. With the truth, it is their own for `correct`.
    Guessing the commonest value, without any linkage, is right for `commonest_share` of the rows.
    """

    disclosed: int
    uncommon: int
    correct: int | None
    commonest_share: float


@dataclass(frozen=True)
class Matches:
    """The candidates of an outside person are the rows whose cells all cover her values.

    `candidates` maps a number of candidates to the people who have so many. `expected_correct` is the
    number of people whose own row an attacker would get by picking one candidate at random for each.
    Without the truth it assumes that whoever has a candidate is in the table, as far as its rows allow.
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
    table: pl.DataFrame, people: int, matcher: Matcher, sensitive: Sequence[str], answers: Answers | None
) -> Matches:
    sizes = np.bincount(matcher.classes)
    candidates, crowding = np.zeros(people, np.int64), np.zeros(len(sizes))
    successes = np.zeros(len(sizes))
    guesses = {name: _Guesses(table[name], matcher.classes, people) for name in sensitive}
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
        # A class that draws more people than it has rows cannot hold them all.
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


class _Guesses:
    """The lowest and the highest known value of one column among each person's candidates."""

    def __init__(self, cells: pl.Series, classes: Integers, people: int) -> None:
        column = coded(cells)
        self._values = column.values.drop_nulls()
        known: Flags = column.codes < len(self._values)
        self._frequencies = np.bincount(column.codes[known], minlength=1)
        self._class_lows, self._class_highs = self._no_extremes(int(classes.max()) + 1)
        np.minimum.at(self._class_lows, classes[known], column.codes[known])
        np.maximum.at(self._class_highs, classes[known], column.codes[known])
        self._lows, self._highs = self._no_extremes(people)

    def add(self, persons: Integers, classes: Integers) -> None:
        np.minimum.at(self._lows, persons, self._class_lows[classes])
        np.maximum.at(self._highs, persons, self._class_highs[classes])

    def inference(self, answers: Answers | None) -> Inference:
        disclosed, correct = self._lows == self._highs, None
        if answers is not None:
            people = answers.pairs.people
            true_cells = as_text(answers.private[self._values.name]).gather(answers.pairs.rows)
            right = disclosed[people] & (positions(true_cells, as_text(self._values)) == self._lows[people])
            correct = len(np.unique(people[right]))
        return Inference(
            disclosed=int(disclosed.sum()),
            uncommon=int((disclosed & (self._lows != self._frequencies.argmax())).sum()),
            correct=correct,
            commonest_share=float(self._frequencies.max() / max(self._frequencies.sum(), 1)),
        )

    def _no_extremes(self, count: int) -> tuple[Integers, Integers]:
        return np.full(count, len(self._values)), np.full(count, -1)
