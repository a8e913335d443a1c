"""`link`: attack a release, and the table that it came from, with an outside table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leakspan.anonymise.hierarchy import HierarchySource
from leakspan.anonymise.roles import Names, as_names
from leakspan.audit.linkage.matching import Matcher
from leakspan.audit.linkage.scoring import Matches, score
from leakspan.audit.linkage.truth import (
    answers_by_cover,
    answers_by_row,
    listed_pairs,
    pairs_by_identity,
    readable_columns,
)
from leakspan.core import checks
from leakspan.core.errors import InputError, suggestion
from leakspan.core.options import option
from leakspan.core.results import Result
from leakspan.tables.detection.read import read_table
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.table import TableSource


@dataclass(frozen=True)
class Linkage(Matches, Result):
    """The attack on the release, and in `before` the same attack on the original table.

    `on` lists the columns matched on. `outside_people` counts the rows of the outside table, and
    `true_pairs` those who really are in the private table, when that is known.
    """

    on: tuple[str, ...]
    outside_people: int
    true_pairs: int | None
    before: Matches | None


def link(
    release: TableSource,
    outside: TableSource,
    *,
    on: Names,
    sensitive: Names = (),
    original: TableSource | None = None,
    identity: Names = (),
    pairs: TableSource | None = None,
    hierarchies: Mapping[str, HierarchySource] | None = None,
    tolerance: Mapping[str, float] | None = None,
    options: ReadOptions | None = None,
    person: str | None = None,
) -> Linkage:
    """Look for each person of `outside` in `release`, by the columns `on` that both have.

    Labels are read from the release alone, as an attacker would read them. A blank matches anything.

    - `sensitive`: columns of the release whose value the attacker wants to learn.
    - `person`: the column that says whose row it is, in the release, the original or both. Where it is, a
      value is disclosed if each candidate person holds it, whatever their other rows hold.
    - `original`: the table before anonymising, to attack as well.
    - `identity` or `pairs`: the truth, as columns that name a person in both tables, or as pairs of row
      numbers. It ties `outside` to `original` if there is one, and otherwise to `release`. Since a release
      is shuffled, a person's own row in it is traced by their original values, in all the columns that it
      keeps.
    - `hierarchies`: for columns whose labels do not say what they cover.
    - `tolerance`: for each column, how far off an outside number, or a date in days, may be.
    - `options`: how the tables' files are read.

    Example:

        >>> link("release.csv", "voters.csv", on=["birth_date", "sex", "postcode"]).unique_matches
    """
    shared, secrets, identifying = as_names(on), as_names(sensitive), as_names(identity)
    trees = hierarchies or {}
    slack = {name: checks.non_negative("tolerance", amount) for name, amount in (tolerance or {}).items()}
    _check_request(shared, [*trees, *slack], both_truths=bool(identifying) and pairs is not None)
    released = _read(release, "release", [*shared, *secrets], options)
    known = _read(outside, "outside table", [*shared, *identifying], options)
    private = released if original is None else _read(original, "original", [*shared, *secrets], options)

    if person is not None and person not in (columns := [*released.columns, *private.columns]):
        raise InputError(f"The tables attacked have no column {person!r}. {suggestion(person, columns)}")

    truth = None
    if pairs is not None:
        truth = listed_pairs(read_table(pairs).frame, private, known)
    elif identifying:
        truth = pairs_by_identity(identifying, private, known)

    matcher = Matcher(released, known, shared, trees, slack)
    if original is None:
        before, unread = None, matcher.unread
        answers = None if truth is None else answers_by_row(truth, private, matcher)
    else:
        plain = Matcher(private, known, shared, {}, slack)
        rows = None if truth is None else answers_by_row(truth, private, plain)
        before = score(private, known.height, plain, secrets, rows, person)
        readable = readable_columns(released if truth else released[list(shared)], private, trees)
        understood = {*readable, *matcher.means} - {*matcher.unread}
        unread = tuple(name for name in shared if name not in understood)
        answers = (
            None if truth is None else answers_by_cover(truth, private, released, matcher, readable, trees)
        )
    after = score(released, known.height, matcher, secrets, answers, person)
    return Linkage(
        **vars(replace(after, unread=unread)),
        on=shared,
        outside_people=known.height,
        true_pairs=None if truth is None else len(np.unique(truth.people)),
        before=before,
    )


def _check_request(shared: Sequence[str], described: Sequence[str], *, both_truths: bool) -> None:
    if not shared:
        raise InputError(
            f"No column to match on is named. Give {option('on')}, such as "
            f"{option('on', ['birth_date', 'sex', 'postcode'])}."
        )
    for name in described:
        if name not in shared:
            raise InputError(f"{name!r} is not among the columns matched on. {suggestion(name, shared)}")
    if both_truths:
        raise InputError(f"Give the truth once: by {option('identity')} or by {option('pairs')}.")


def _read(source: TableSource, title: str, names: Sequence[str], options: ReadOptions | None) -> pl.DataFrame:
    frame = read_table(source, options).frame
    for name in names:
        if name not in frame.columns:
            raise InputError(f"The {title} has no column {name!r}. {suggestion(name, frame.columns)}")
    if frame.is_empty():
        raise InputError(f"The {title} has no rows.")
    return frame
