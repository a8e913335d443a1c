"""The classes of a local recoding as a recipe stores them, and which of them a later delivery's rows are in.

A row is in the class that held its very values. Failing that, it is in the narrowest class that covers it:
each of its numbers and dates lies between two of the class's, and each other value is one of the class's.
So a class's ranges, sets and ancestors are true of every row that is placed in it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, model_validator

from leakspan.anonymise import limits
from leakspan.anonymise.models import Labels
from leakspan.anonymise.tally import Coded, Flags, Tally, coded, examples, group_numbers, positions
from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables.cells import as_text
from leakspan.tables.folding import by_folded, folded

_Kind: TypeAlias = Literal["numbers", "dates", "text"]
_Cells: TypeAlias = tuple[str | None, ...]

NO_CLASS = -1
# Up to so many pairs of a row and a class are compared at once.
_FEW_PAIRS = 4096


@dataclass(frozen=True, eq=False)
class Placement:
    """For each row of a tally, its stored class or `NO_CLASS`.

    For each stored class and column, `labels` has its text, and `spans` how many of the tally's values it
    covers, less one.
    """

    classes: Integers
    labels: Mapping[str, pl.Series]
    spans: Mapping[str, Integers]

    def unchanged(self, written: Mapping[str, pl.Series]) -> Flags:
        """The rows that are `written` with all the labels of their stored class."""
        same: Flags = self.classes != NO_CLASS
        for name, stored in self.labels.items():
            same &= as_text(written[name]).eq_missing(stored.gather(self.classes)).to_numpy()
        return same


class StoredClasses(BaseModel):
    """`values` has each distinct row of quasi-identifiers, and `owners` its class's position in `labels`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    style: Labels
    kinds: dict[str, _Kind]
    labels: dict[str, _Cells]
    values: dict[str, _Cells]
    owners: tuple[int, ...]

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        classes = set(self.owners)
        if not (
            self.kinds.keys() == self.labels.keys() == self.values.keys()
            and classes == set(range(max(len(classes), 1)))
            and {len(column) for column in self.labels.values()} == {len(classes)}
            and {len(column) for column in self.values.values()} == {len(self.owners)}
        ):
            raise ValueError("its labels, values and owners do not agree, so the file is damaged")
        return self

    def place(self, table: Tally) -> Placement:
        owners = np.array(self.owners)
        covers = {name: self._cover(name, table.columns[name], owners) for name in table.qi}
        both = [np.concatenate([cover.stored, cover.codes]) + 1 for cover in covers.values()]
        points = group_numbers(both, len(owners) + table.frame.height)
        known = np.full(points.max() + 1, NO_CLASS)
        known[points[: len(owners)]] = owners
        points = points[len(owners) :]
        # Values that the recipe lacks all have one code, so such rows are told apart by the tally's own.
        groups = table.groups(table.qi)
        rows = examples(groups)
        classes = known[points[rows]]
        new = classes == NO_CLASS
        classes[new] = _narrowest(list(covers.values()), rows[new])
        return Placement(
            classes[groups],
            {name: pl.Series(self.labels[name], dtype=pl.String) for name in covers},
            {name: cover.spans for name, cover in covers.items()},
        )

    def _cover(self, name: str, column: Coded, owners: Integers) -> "_Cover":
        stored, kind = coded(pl.Series(self.values[name], dtype=pl.String)), self.kinds[name]
        if kind != (now := _kind(column.values)):
            raise InputError(
                f"{name!r} held {kind} in the recipe's delivery, and now holds {now}. Correct its cells, or "
                f"give both deliveries one {option('schema')}."
            )
        text = as_text(column.values)
        codes = positions(text, stored.values)
        if kind == "text":
            words = ((word, code) for code, word in enumerate(stored.values) if word)
            alike = by_folded(pair for pair in words if any(map(str.isalpha, pair[0])))
            for at in np.flatnonzero(codes < 0):
                codes[at] = alike.get(folded(text[int(at)] or ""), -1)
        # A hierarchy's label need not cover the numbers between its own.
        is_ordered = kind != "text" and self.style is not Labels.HIERARCHY
        if is_ordered:
            before, after = (_coordinates(each, kind) for each in (stored.values, text))
        else:
            before, after = np.arange(len(stored.values), dtype=float)[:, None], codes[:, None].astype(float)
        order = np.argsort(owners, kind="stable")
        members, starts = before[stored.codes[order]], np.flatnonzero(np.diff(owners[order], prepend=-1))
        low, high = np.fmin.reduceat(members, starts), np.fmax.reduceat(members, starts)
        if is_ordered:
            ends = after[:, 0][~np.isnan(after[:, 0])]
            covered = np.searchsorted(ends, high[:, 0], "right") - np.searchsorted(ends, low[:, 0])
            covered, pairs = covered + (high[:, 1] > 0) * text.has_nulls(), None
        else:
            pairs = np.unique(stored.codes * len(starts) + owners)
            covered = np.bincount(pairs % len(starts), np.isin(pairs // len(starts), codes)).astype(np.int64)
        spans = np.maximum(covered - 1, 0)
        return _Cover(
            stored.codes, codes[column.codes], after[column.codes], low, high, pairs, spans, len(text)
        )


@dataclass(frozen=True, eq=False)
class _Cover:
    """What each stored class covers in one column.

    - `stored`, `codes`: the value of each stored row and of each of the tally's, in one numbering; -1 if new.
    - `points`: the tally's rows as coordinates. A class covers at most those from its `low` to its `high`.
    - `pairs`: for a column without order, each value that a class holds, as code × classes + class.
    - `spans`: how many of the tally's `values` each class covers, less one.
    """

    stored: Integers
    codes: Integers
    points: Floats
    low: Floats
    high: Floats
    pairs: Integers | None
    spans: Integers
    values: int


def stored_classes(values: pl.DataFrame, written: pl.DataFrame, style: Labels) -> StoredClasses:
    """From the quasi-identifiers of some rows, and the same rows as they are `written` in the release."""
    rows = examples(group_numbers([coded(column).codes for column in values], values.height))
    advice = f"Give {option('method', 'optimal')}, whose recipe lists each value once."
    limits.RECIPE_CELLS.check(len(rows) * values.width, advice)
    labels = [as_text(written[name].gather(rows)) for name in values.columns]
    owners = group_numbers([coded(column).codes for column in labels], len(rows))
    return StoredClasses(
        style=style,
        kinds={column.name: _kind(column) for column in values},
        labels={column.name: tuple(column.gather(examples(owners))) for column in labels},
        values={column.name: tuple(as_text(column.gather(rows))) for column in values},
        owners=tuple(owners.tolist()),
    )


def _kind(values: pl.Series) -> _Kind:
    return "numbers" if values.dtype.is_numeric() else "dates" if values.dtype.is_temporal() else "text"


def _coordinates(text: pl.Series, kind: _Kind) -> Floats:
    """Each number or day, NaN if it is missing, and beside it whether it is."""
    typed = text.str.head(10).str.to_date("%Y-%m-%d", strict=False).to_physical() if kind == "dates" else text
    numbers = typed.cast(pl.Float64, strict=False).to_numpy()
    return np.column_stack([numbers, np.isnan(numbers)])


def _narrowest(covers: list[_Cover], rows: Integers) -> Integers:
    """The narrowest class that covers each of these rows, or `NO_CLASS`.

    As in a k-d tree, the rows are halved along one coordinate after another, and each half is left with only
    the classes that reach it. NaN is neither below nor above a bound.
    """
    points = np.hstack([cover.points[rows] for cover in covers])
    low, high = np.hstack([cover.low for cover in covers]), np.hstack([cover.high for cover in covers])
    widths = np.sum([cover.spans / cover.values for cover in covers], axis=0)
    found = np.full(len(rows), NO_CLASS)
    pending = [(np.arange(len(rows)), np.argsort(widths, kind="stable"), 0)] if len(rows) else []
    while pending:
        among, classes, depth = pending.pop()
        own = points[among]
        classes = classes[~((high[classes] < own.min(axis=0)) | (low[classes] > own.max(axis=0))).any(axis=1)]
        if len(among) > 1 and len(among) * len(classes) > _FEW_PAIRS:
            halves = np.array_split(among[np.argsort(own[:, depth % own.shape[1]], kind="stable")], 2)
            pending += [(half, classes, depth + 1) for half in halves]
            continue
        at, which = np.nonzero(~((own[:, None] < low[classes]) | (own[:, None] > high[classes])).any(axis=2))
        inside, candidates = among[at], classes[which]
        for cover in covers:
            if cover.pairs is not None and len(inside):
                keys = cover.codes[rows[inside]] * len(widths) + candidates
                held = cover.pairs.take(np.searchsorted(cover.pairs, keys), mode="clip") == keys
                inside, candidates = inside[held], candidates[held]
        placed, first = np.unique(inside, return_index=True)
        found[placed] = candidates[first]
    return found
