"""Which outside values each label of a release covers.

A join on equal text finds nothing in generalised data, and so would report false safety.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from leakspan.anonymise import labels
from leakspan.anonymise.hierarchy import Hierarchy, HierarchySource, load_hierarchy
from leakspan.anonymise.postcodes import REGIONS
from leakspan.anonymise.tally import Coded, positions
from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.tables.cells import as_text

_NOBODY: Integers = np.zeros(0, np.int64)
_POSTCODE_LENGTH = 5
_LAST_CHARACTER = "\U0010ffff"


@dataclass(frozen=True, eq=False)
class Coverage:
    """Label i covers the outside values from `lows[j]` up to `stops[j]`, for `starts[i]` ≤ j < `starts[i+1]`.

    `understood` is False when under half of the labels cover anyone and under half of the people are
    covered, not counting blanks and the label that covers everything. `all_cover` says that every other
    label covers someone.
    """

    starts: Integers
    lows: Integers
    stops: Integers
    understood: bool
    all_cover: bool


def coverage(
    released: Coded, outside: Coded, hierarchy: HierarchySource | None, tolerance: float, *, exact: bool
) -> Coverage:
    """For an attacker a blank, on either side, matches everything. With `exact` it matches only a blank."""
    text = as_text(released.values)
    names = text.to_list()
    if exact and hierarchy is None and labels.ROOT not in names:
        # A column released as it is has many labels, and none needs reading.
        places = positions(text, as_text(outside.values))
        if (places >= 0).all():
            return Coverage(np.arange(len(places) + 1), places, places + 1, understood=True, all_cover=True)
    reader = _Reader(outside.values.drop_nulls(), tolerance)
    known = len(reader.values)
    listed: dict[str, Integers] = {}
    unlisted = np.ones(known, np.bool_)
    if hierarchy is not None:
        tree = load_hierarchy(hierarchy, reader.values, complete=False)
        listed, unlisted = _by_hierarchy(tree, reader.values, names), tree.leaves_of(reader.values) < 0

    runs, reached = [], np.zeros(known, np.bool_)
    telling = useful = 0
    for name in names:
        if name is None:
            found, blank = _NOBODY if exact else np.arange(known), True
        elif name == labels.ROOT:
            found, blank = np.arange(known), True
        else:
            found, blank = reader.covered(name), not exact or "" in (labels.members_of(name) or ())
            if name in listed:
                found = np.union1d(reader.widened(listed[name]), found[unlisted[found]])
            reached[found] = True
            telling, useful = telling + 1, useful + bool(len(found))
        runs.append(_runs(np.append(found, known) if blank else found))
    people = outside.codes[outside.codes < known]
    understood = 2 * useful >= telling or 2 * int(reached[people].sum()) >= max(len(people), 1)
    lows, stops = (np.concatenate(part) for part in zip(*runs, strict=True))
    starts = np.cumsum([0, *(len(low) for low, _ in runs)])
    return Coverage(starts, lows, stops, understood, all_cover=useful == telling)


def as_numbers(values: pl.Series) -> Floats:
    """Numbers as they are, and dates in days since 1970. Missing is NaN."""
    days = values.cast(pl.Date).to_physical() if values.dtype.is_temporal() else values
    return days.cast(pl.Float64).to_numpy()


class _Reader:
    """Reads labels from their text alone, against one column's ascending values."""

    def __init__(self, values: pl.Series, tolerance: float) -> None:
        if tolerance and values.dtype == pl.String:
            raise InputError(f"A tolerance is for numbers and dates, and {values.name!r} holds text.")
        self.values, self._tolerance = values, tolerance
        self._numbers = None if values.dtype == pl.String else as_numbers(values)
        self._by_text = {text: position for position, text in enumerate(as_text(values))}
        # A value that is a group, such as {clerk|nurse}, is covered by any label that lists its items.
        for text, position in list(self._by_text.items()) if self._numbers is None else ():
            for member in labels.members_of(text) or ():
                self._by_text.setdefault(member, position)

    def covered(self, label: str) -> Integers:
        if label in self._by_text or (members := labels.members_of(label)) is None:
            return self._covered_by_one(label)
        return np.unique(np.concatenate([self._covered_by_one(member) for member in members]))

    def widened(self, found: Integers) -> Integers:
        """These values, and those within the tolerance of one."""
        if self._numbers is None or not self._tolerance:
            return found
        return np.concatenate([_NOBODY, *(self._between(self._numbers, x, x) for x in self._numbers[found])])

    def _covered_by_one(self, label: str) -> Integers:
        if label in self._by_text:
            return self.widened(np.array([self._by_text[label]]))
        if self._numbers is not None:
            interval = labels.interval_of(label, dates=self.values.dtype.is_temporal())
            if interval is not None:
                return self._between(self._numbers, interval.low, interval.high)
        if label in REGIONS:
            return self._beginning_with(REGIONS[label], _POSTCODE_LENGTH)
        if label.endswith("*"):
            return self._beginning_with((label.rstrip("*"),), len(label))
        return _NOBODY

    def _between(self, numbers: Floats, low: float, high: float) -> Integers:
        first = np.searchsorted(numbers, low - self._tolerance)
        return np.arange(first, np.searchsorted(numbers, high + self._tolerance, side="right"))

    def _beginning_with(self, prefixes: tuple[str, ...], width: int) -> Integers:
        found = [
            position
            for prefix in prefixes
            for code, position in self._codes[
                bisect_left(self._codes, (prefix,)) : bisect_left(self._codes, (prefix + _LAST_CHARACTER,))
            ]
            if len(prefix) < len(code) <= width
        ]
        return np.array(sorted(found), np.int64)

    @cached_property
    def _codes(self) -> list[tuple[str, int]]:
        """The values in the order of their text. A postcode read as a number gets its zero back."""
        width = _POSTCODE_LENGTH if self.values.dtype.is_integer() else 0
        return sorted((text.zfill(width), position) for text, position in self._by_text.items())


def _by_hierarchy(tree: Hierarchy, values: pl.Series, names: list[str | None]) -> dict[str, Integers]:
    """The values under each label. If one level has all of the release's labels, they are that level's."""
    leaves = tree.leaves_of(values)
    present = np.flatnonzero(leaves >= 0)
    whole_levels = [level for level in tree.levels if {*names} <= {*level, None}]
    found: dict[str, set[int]] = {}
    for level in whole_levels[:1] or tree.levels:
        for label in level:
            found.setdefault(label, set())
        for position, label in zip(present.tolist(), level.gather(leaves[present]), strict=True):
            found[label].add(position)
    return {label: np.array(sorted(under), np.int64) for label, under in found.items()}


def _runs(ascending: Integers) -> tuple[Integers, Integers]:
    if not len(ascending):
        return _NOBODY, _NOBODY
    ends = np.flatnonzero(np.diff(ascending) > 1)
    return ascending[np.append(0, ends + 1)], ascending[np.append(ends, -1)] + 1
