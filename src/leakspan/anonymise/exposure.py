"""Who stands alone in a release, for someone who knows more than the quasi-identifiers.

k covers the quasi-identifiers only. These figures cover every column that leaves. A pseudonym is known to
nobody, but it ties rows together: where one repeats, a row is taken with the whole history that it is in.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from leakspan.anonymise.roles import Roles
from leakspan.anonymise.tally import coded, examples, group_numbers
from leakspan.core.arrays import Integers

_MOST_ROWS_COMPARED = 50_000
# A column gives another back if it mends nine in ten of the mistakes that the label leaves.
_SHARE_OF_MISTAKES_LEFT = 0.1
_FEWEST_MISTAKES = 10


@dataclass(frozen=True)
class AsReleased:
    """The people who are alone in their class, by what the attacker knows.

    - `k`, `unique_people`: the smallest class and the people alone, over every released column.
    - `unique_without_sensitive`: the people alone over all but the sensitive columns.
    - `by_column`: for each kept or sensitive column, the people alone over it and the quasi-identifiers.
    - `unique_histories`: where a pseudonym ties rows together, the people alone on the quasi-identifiers of
      all their rows. It is None if nothing does, or if an engine wrote the release.
    """

    k: int
    unique_people: int
    unique_without_sensitive: int
    by_column: Mapping[str, int]
    unique_histories: int | None = None


def as_released(
    roles: Roles, count: Callable[[tuple[str, ...]], tuple[int, int]], *, by_history: bool = False
) -> AsReleased:
    """`count` gives the smallest class and the people alone, if some more columns are known."""
    count = cache(count)
    kept = tuple(name for name in roles.keep if name != roles.person)
    k, alone = count((*kept, *roles.sensitive))
    return AsReleased(
        k=k,
        unique_people=alone,
        unique_without_sensitive=count(kept)[1],
        by_column={name: count((name,))[1] for name in (*kept, *roles.sensitive)},
        unique_histories=count(())[1] if by_history else None,
    )


def measure_rows(
    rows: pl.DataFrame, roles: Roles, linked_by: Sequence[str], known: Mapping[str, Integers] | None = None
) -> AsReleased:
    """Measure a release in memory. People are counted if `rows` has their column, and otherwise rows.

    `known` holds the codes of the columns that have been numbered already. They need not be in `rows`.
    """
    known = known or {}
    codes = cache(lambda name: known[name] if name in known else coded(rows[name]).codes)
    classes = group_numbers([codes(name) for name in roles.qi], rows.height)
    people = codes(roles.person) if roles.person in (*known, *rows.columns) else None

    def count(names: tuple[str, ...]) -> tuple[int, int]:
        groups = group_numbers([classes, *map(codes, names)], rows.height) if names else classes
        if histories := [_histories(rows[name], groups) for name in linked_by]:
            groups = group_numbers([groups, *histories], rows.height)
        if people is None:
            sizes = np.bincount(groups)
            return int(sizes.min()), int((sizes == 1).sum())
        sizes = np.bincount(groups[examples(group_numbers([groups, people], rows.height))])
        return int(sizes.min()), len(np.unique(people[sizes[groups] == 1]))

    return as_released(roles, count, by_history=bool(linked_by))


def _histories(keys: pl.Series, groups: Integers) -> Integers:
    """The same number for rows whose keys have equally many rows in each group. An empty key ties nothing."""
    owners = np.where(keys.is_null().to_numpy(), len(keys) + np.arange(len(keys)), coded(keys).codes)
    whole = pl.col("group").sort().cast(pl.String).str.join(" ").over("owner")
    return coded(pl.DataFrame({"owner": owners, "group": groups}).select(whole).to_series()).codes


def given_back(
    original: Mapping[str, Integers], labels: Mapping[str, Integers], unchanged: Mapping[str, Integers]
) -> dict[str, tuple[str, ...]]:
    """For each column that leaves `unchanged`, the generalised ones whose hidden detail it tells.

    That is so if it predicts the `original` value, as `job_no` does `job`, or if that value predicts it, as a
    birth date does an age; in either case far better than the label does. All are codes of the same rows.
    """
    found: dict[str, tuple[str, ...]] = {}
    for name, cells in unchanged.items():
        some = slice(None, None, -(-len(cells) // _MOST_ROWS_COMPARED))
        for other in labels:
            own, value, label = cells[some], original[other][some], labels[other][some]
            if _tells_more(own, label, value) or _tells_more(value, label, own):
                found[name] = (*found.get(name, ()), other)
    return found


def _tells_more(clue: Integers, label: Integers, secret: Integers) -> bool:
    mistakes, tries = _mistakes(clue, secret)
    if mistakes > _SHARE_OF_MISTAKES_LEFT * tries:
        return False
    blind_mistakes, blind_tries = _mistakes(label, secret)
    expected = tries * blind_mistakes / max(blind_tries, 1)
    return expected >= _FEWEST_MISTAKES and mistakes <= _SHARE_OF_MISTAKES_LEFT * expected


def _mistakes(clue: Integers, secret: Integers) -> tuple[int, int]:
    """How often the commonest secret of a row's clue is not its own, and how often that could have been.

    One row of each clue is right by construction, so it is no try: a unique clue proves nothing.
    """
    clues, secrets = int(clue.max()) + 1, int(secret.max()) + 1
    if clues * secrets <= len(clue):
        commonest = (
            np.bincount(clue * secrets + secret, minlength=clues * secrets).reshape(clues, -1).max(axis=1)
        )
    else:
        pairs, commonest = group_numbers([clue, secret], len(clue)), np.zeros(clues, np.int64)
        np.maximum.at(commonest, clue[examples(pairs)], np.bincount(pairs))
    return len(clue) - int(commonest.sum()), len(clue) - int(np.count_nonzero(commonest))
