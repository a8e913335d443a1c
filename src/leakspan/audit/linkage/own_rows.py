"""Where each person's own row lies in the table attacked, so that the attack can be scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.hierarchy import HierarchySource
from leakspan.anonymise.tally import coded, examples
from leakspan.audit.linkage.coverage import coverage
from leakspan.audit.linkage.matching import Matcher
from leakspan.audit.linkage.truth import TruePairs
from leakspan.core.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Answers:
    """Pair `pair_numbers[i]` has its row in the attack's class `classes[i]`, with chance `chances[i]`."""

    pairs: TruePairs
    private: pl.DataFrame
    pair_numbers: Integers
    classes: Integers
    chances: Floats


def answers_by_row(truth: TruePairs, private: pl.DataFrame, attack: Matcher) -> Answers:
    count = len(truth.rows)
    return Answers(truth, private, np.arange(count), attack.classes[truth.rows], np.ones(count))


def readable_columns(
    released: pl.DataFrame, private: pl.DataFrame, trees: Mapping[str, HierarchySource]
) -> list[str]:
    """The columns in which every label of the release covers some value of its original."""
    return [
        name
        for name in released.columns
        if name in private.columns
        and coverage(coded(released[name]), coded(private[name]), trees.get(name), 0, exact=True).all_cover
    ]


def answers_by_cover(
    truth: TruePairs,
    private: pl.DataFrame,
    released: pl.DataFrame,
    attack: Matcher,
    readable: Sequence[str],
    trees: Mapping[str, HierarchySource],
) -> Answers:
    """A release is shuffled, so a row is traced by its values, in every column that can be read.

    It is equally likely to be any released row that covers it, and was suppressed if none does.
    """
    suppressed = max(private.height - released.height, 0)
    for columns in ([*dict.fromkeys([*attack.on, *readable])], attack.on):
        tracer = Matcher(released, private[truth.rows], columns, trees, {}, exact=True)
        numbers, classes = (np.concatenate(part) for part in zip(*tracer.pairs(), strict=True))
        # If more rows are lost than were suppressed, some other column was perturbed, and would hide them.
        if len(np.setdiff1d(truth.rows, truth.rows[numbers])) <= suppressed:
            break
    sizes = np.bincount(tracer.classes)[classes]
    chances = sizes / np.bincount(numbers, sizes)[numbers]
    if suppressed or tracer.means:
        # A class may then draw rows that are not its own, but cannot hold more than it has.
        chances *= np.minimum(sizes / np.bincount(classes, chances)[classes], 1)
    return Answers(truth, private, numbers, attack.classes[examples(tracer.classes)][classes], chances)
