"""A table reduced to its distinct rows with counts: all that the measures and the search need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leakspan.core.arrays import Integers
from leakspan.tables.cells import whole_keys

Flags: TypeAlias = NDArray[np.bool_]

_KEY_LIMIT = 2**62
# Counting beats sorting while the keys are at most this many times as spread out as they are numerous.
_DENSE_ENOUGH = 8
# Below this, plain Python is done before a Polars query has started.
_FEW_CELLS = 2_000
_SAMPLED = 500
# So few values are found sooner by comparing than by hashing.
_FEW_VALUES = 2


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as positions in `values`, which ascend. Missing is a value, and comes last."""

    codes: Integers
    values: pl.Series


@dataclass(frozen=True, eq=False)
class Tally:
    """`frame` holds each combination of the columns named once, and `counts` says how many rows have it.

    `person` is None when every row is a different person. With `crowds`, the value n in the person column
    stands for a *crowd*: `crowds[n]` people who all have the same distinct rows.
    """

    frame: pl.DataFrame
    counts: Integers
    qi: tuple[str, ...]
    sensitive: tuple[str, ...] = ()
    person: str | None = None
    crowds: Integers | None = None

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    @property
    def people(self) -> int:
        return self.rows if self.person is None else int(self.crowd_sizes.sum())

    @cached_property
    def crowd_sizes(self) -> Integers:
        """How many people each code of the person column stands for; empty if there is no such column."""
        if self.person is None:
            return np.zeros(0, np.int64)
        persons = self.columns[self.person].values
        return np.ones(len(persons), np.int64) if self.crowds is None else self.crowds[persons.to_numpy()]

    @cached_property
    def columns(self) -> dict[str, Coded]:
        return {column.name: coded(column) for column in self.frame}

    def as_one_class(self) -> "Tally":
        whole = replace(self, qi=())
        vars(whole)["columns"] = self.columns
        return whole

    def groups(self, names: Sequence[str]) -> Integers:
        """For each distinct row, the number of the group that agrees with it on these columns."""
        return group_numbers([self.columns[name].codes for name in names], self.frame.height)

    def locate(self, frame: pl.DataFrame) -> Integers:
        """For each row of the table that was tallied, a distinct row with the same quasi-identifiers."""
        own = [self.columns[name] for name in self.qi]
        both = [
            np.concatenate([column.codes, positions(frame[name], column.values)])
            for name, column in zip(self.qi, own, strict=True)
        ]
        groups = group_numbers(both, self.frame.height + frame.height)
        return examples(groups[: self.frame.height])[groups[self.frame.height :]]

    def people_in(self, groups: Integers, among: Flags | slice = slice(None)) -> Integers:
        """The number of different people in each group. `groups` numbers the distinct rows `among`."""
        if self.person is None:
            return sums(groups, self.counts[among])
        width = len(self.crowd_sizes)
        owners, persons = np.divmod(np.unique(groups * width + self.columns[self.person].codes[among]), width)
        return sums(owners, self.crowd_sizes[persons])

    def people_among(self, rows: Flags) -> int:
        """The number of different people who have one of these distinct rows."""
        return int(self.people_in(np.zeros(int(rows.sum()), np.int64), rows).sum())


def tally(
    frame: pl.DataFrame, qi: Sequence[str], sensitive: Sequence[str] = (), person: str | None = None
) -> tuple[Tally, Integers]:
    """Reduce a table in memory, as GROUP BY and COUNT(*) do. Also gives each row's place in the tally."""
    if person is not None and person not in (*qi, *sensitive) and frame[person].dtype == pl.String:
        frame = frame.with_columns(whole_keys(frame[person]))
    if person is not None and frame[person].n_unique() == frame.height:
        person = None
    names = [*qi, *sensitive, *([] if person is None else [person])]
    columns = {name: coded(frame[name]) for name in names}
    places = group_numbers([column.codes for column in columns.values()], frame.height)
    chosen = examples(places)
    columns = {name: Coded(own.codes[chosen], own.values) for name, own in columns.items()}
    # Text is gathered sooner from its few values than from the table.
    distinct = pl.DataFrame(
        [
            own.values[own.codes.astype(np.uint32)]
            if own.values.dtype == pl.String
            else frame[name].gather(chosen)
            for name, own in columns.items()
        ]
    )
    table = Tally(distinct, np.bincount(places), tuple(qi), tuple(sensitive), person)
    # Fills the cache of `columns`: coding text is the slow part, and it has just been done.
    vars(table)["columns"] = columns
    return table, places


def coded(cells: pl.Series) -> Coded:
    if len(cells) > _FEW_CELLS and not cells.has_nulls():
        if cells.dtype == pl.String and (found := _coded_by_sample(cells)) is not None:
            return found
        if cells.dtype == pl.Int64:
            numbers = cells.to_numpy()
            low = int(numbers.min())
            if int(numbers.max()) - low < len(numbers):
                used = np.bincount(numbers - low) > 0
                return Coded(
                    (np.cumsum(used) - 1)[numbers - low], pl.Series(cells.name, np.flatnonzero(used) + low)
                )
    values = cells.unique().sort(nulls_last=True)
    return Coded(positions(cells, values), values)


def _coded_by_sample(cells: pl.Series) -> Coded | None:
    """Text with few values, in one pass over the cells: a sample has all but the rare ones. None if not."""
    common = cells.gather_every(len(cells) // _SAMPLED).unique().sort()
    if 4 * len(common) > _SAMPLED:
        return None
    if len(common) <= _FEW_VALUES:
        matches = [(cells == value).to_numpy() for value in common]
        if sum(map(np.count_nonzero, matches)) == len(cells):
            return Coded(np.dot(np.arange(len(common), dtype=np.uint8), matches).astype(np.int64), common)
    ranks = cells.cast(pl.Enum(common), strict=False).to_physical()
    if not ranks.has_nulls():
        return Coded(ranks.to_numpy().astype(np.int64), common)
    rows = ranks.is_null().arg_true()
    rare = cells[rows]
    values = pl.concat([common, rare.unique()]).sort()
    codes = positions(common, values)[ranks.fill_null(0).to_numpy()]
    codes[rows.to_numpy()] = positions(rare, values)
    return Coded(codes, values)


def positions(cells: pl.Series, values: pl.Series) -> Integers:
    """Where each cell stands among the distinct `values`, or -1."""
    if len(cells) + len(values) < _FEW_CELLS:
        places = {value: place for place, value in enumerate(values.to_list())}
        return np.array([places.get(cell, -1) for cell in cells.to_list()], np.int64)
    missing = values.is_null().to_numpy()
    known, found = values.drop_nulls(), np.full(len(cells), -1, np.int64)
    if len(known) and cells.dtype == pl.String:
        ranks = cells.cast(pl.Enum(known), strict=False).to_physical().fill_null(len(known)).to_numpy()
        found[:] = np.append(np.flatnonzero(~missing), -1)[ranks]
    elif len(known):
        found[:] = cells.replace_strict(known, pl.Series(np.flatnonzero(~missing)), default=-1).to_numpy()
    if cells.has_nulls():
        found[cells.is_null().to_numpy()] = missing.argmax() if missing.any() else -1
    return found


def group_numbers(columns: Sequence[Integers], rows: int) -> Integers:
    """Number the combinations of codes from 0, in ascending order with the first column foremost."""
    keys, room = np.zeros(rows, np.int64), 1
    for codes in columns:
        width = int(codes.max(initial=0)) + 1
        if room * width >= _KEY_LIMIT:
            keys, room = _ranks(keys, room), rows
        if width > 1:
            keys *= width
            keys += codes
            room *= width
    return _ranks(keys, room)


def examples(groups: Integers) -> Integers:
    """The position of one member of each group."""
    found = np.zeros(groups.max() + 1, np.int64)
    found[groups] = np.arange(len(groups))
    return found


def sums(groups: Integers, amounts: NDArray[Any], length: int = 0) -> Integers:
    """Whole amounts added up by group. Floats hold them exactly up to 2^53."""
    return np.bincount(groups, amounts, length).astype(np.int64)


def stable_order(keys: Integers) -> Integers:
    """A stable argsort, several times as fast, for keys from 0 that leave room for a position beside them."""
    shift = len(keys).bit_length()
    return np.sort(keys << shift | np.arange(len(keys))) & (1 << shift) - 1


def _ranks(keys: Integers, room: int) -> Integers:
    if room * len(keys) >= _KEY_LIMIT:
        return np.unique(keys, return_inverse=True)[1]
    if room > _DENSE_ENOUGH * len(keys):
        order, ranks = stable_order(keys), np.empty(len(keys), np.int64)
        ranks[order] = np.cumsum(np.diff(keys[order], prepend=-1) != 0) - 1
        return ranks
    used = np.zeros(room, np.int64)
    used[keys] = 1
    return np.cumsum(used)[keys] - 1
