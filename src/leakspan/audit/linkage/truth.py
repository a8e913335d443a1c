"""The ground truth for scoring the attack: who is who, and where each person's own row lies."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.class_labels import decimal_places
from leakspan.anonymise.hierarchy import HierarchySource
from leakspan.anonymise.tally import Flags, coded, examples
from leakspan.audit.linkage.coverage import as_numbers, coverage
from leakspan.audit.linkage.matching import Matcher
from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.core.options import option, spelt
from leakspan.tables.cells import as_text
from leakspan.tables.names import require_columns

_log = logging.getLogger("leakspan")


@dataclass(frozen=True, eq=False)
class TruePairs:
    """Row `rows[i]` of the private table belongs to row `people[i]` of the outside table."""

    rows: Integers
    people: Integers


def listed_pairs(pairs: pl.DataFrame, private: pl.DataFrame, outside: pl.DataFrame) -> TruePairs:
    if pairs.width != 2 or not all(cells.dtype.is_integer() and not cells.has_nulls() for cells in pairs):
        raise InputError(
            "The true pairs must be two columns of row numbers, counted from 0: "
            "the row of the private table, then the row of the outside table."
        )
    for cells, table, name in zip(pairs, (private, outside), ("private", "outside"), strict=True):
        wrong = cells.filter(~cells.is_between(0, table.height - 1))
        if len(wrong):
            raise InputError(
                f"The true pairs name row {wrong[0]} of the {name} table, whose rows run from 0 to "
                f"{table.height - 1}. Check the order of the two columns."
            )
    return TruePairs(*(cells.to_numpy() for cells in pairs.unique()))


def pairs_by_identity(names: Sequence[str], private: pl.DataFrame, outside: pl.DataFrame) -> TruePairs:
    """The rows that agree on these columns, none of them empty."""
    sides = []
    for table in (private, outside):
        require_columns(names, table.columns)
        identities = pl.DataFrame({str(place): as_text(table[name]) for place, name in enumerate(names)})
        sides.append(identities.with_row_index("row"))
    joined = sides[0].join(sides[1], on=sides[0].columns[1:], suffix="_outside")
    if shared := joined.filter(pl.col("row").is_duplicated())["row_outside"].n_unique():
        _log.warning(
            "%s outside people share their %s with another, so the truth counts too many. Add a column to "
            "%s.",
            f"{shared:,}",
            ", ".join(names),
            spelt(option("identity")),
        )
    return TruePairs(*(joined[name].cast(pl.Int64).to_numpy() for name in ("row", "row_outside")))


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

    It is equally likely to be any released row that covers it, and was suppressed if none does. Means cover
    nobody, and her own need not be the nearest: so there she counts only if her class is certain.
    """
    suppressed = max(private.height - released.height, 0)
    for columns in ([*dict.fromkeys([*attack.on, *readable])], attack.on):
        tracer = Matcher(released, private[truth.rows], columns, trees, {}, exact=True)
        numbers, classes = (np.concatenate(part) for part in zip(*tracer.pairs(), strict=True))
        # If more rows go untraced than were suppressed, some other column was perturbed and hides them.
        # The second pass then uses only the columns matched on.
        if len(np.setdiff1d(truth.rows, truth.rows[numbers])) <= suppressed:
            break
    sizes = np.bincount(tracer.classes)[classes]
    chances = sizes / np.bincount(numbers, sizes)[numbers]
    if tracer.means:
        chances *= _certain(private, released, tracer, trees)[truth.rows[numbers]]
    if suppressed:
        # A class may then match rows that are not its own, so its total is capped at its size.
        chances *= np.minimum(sizes / np.bincount(classes, chances)[classes], 1)
    return Answers(truth, private, numbers, attack.classes[examples(tracer.classes)][classes], chances)


def _certain(
    private: pl.DataFrame, released: pl.DataFrame, tracer: Matcher, trees: Mapping[str, HierarchySource]
) -> Flags:
    """The private rows whose own class is the nearest.

    Either the other columns leave a row no other class, or the rows nearest to her class are as many as it
    has, and have its means.
    """
    labelled = Matcher(
        released, private, [name for name in tracer.on if name not in tracer.means], trees, {}, exact=True
    )
    classes_under, choices = np.bincount(labelled.classes[examples(tracer.classes)]), np.zeros(private.height)
    for rows, found in labelled.pairs():
        choices += np.bincount(rows, classes_under[found], private.height)

    nearest = Matcher(released, private, tracer.on, trees, {}, exact=True)
    rows, found = (np.concatenate(part) for part in zip(*nearest.pairs(), strict=True))
    sizes, own = np.bincount(nearest.classes), examples(nearest.classes)
    whole = np.bincount(found, minlength=len(sizes)) == sizes
    for name in nearest.means:
        values, stated = as_numbers(private[name])[rows], as_numbers(released[name])[own]
        misses = np.bincount(found, np.nan_to_num(values - stated[found]), len(sizes))
        whole &= np.abs(misses) <= sizes * 10.0 ** -decimal_places(released[name])
    certain: Flags = (choices == 1) | (np.bincount(rows, ~whole[found], private.height) == 0)
    return certain
