"""How a column's cells fall into bins. Each cell is placed by itself, and no cell raises.

Every axis ends with one more bin, for cells that are missing, unreadable or unlisted.
"""

import datetime
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats, Integers
from leakspan.training.meter import Cells

PREFIX_LENGTH = 2
_EPOCH = datetime.date(1970, 1, 1)


@dataclass(frozen=True)
class Ranges:
    """A number, or a date in days from 1970. Bin i runs from cuts[i − 1] up to, but without, cuts[i]."""

    column: str
    cuts: tuple[float, ...]
    is_date: bool = False
    kind: Literal["ranges"] = "ranges"

    @property
    def size(self) -> int:
        return len(self.cuts) + 2

    @property
    def ends(self) -> list[str]:
        """The cuts as text."""
        if self.is_date:
            return [str(_EPOCH + datetime.timedelta(cut)) for cut in self.cuts]
        return [repr(float(cut)).removesuffix(".0") for cut in self.cuts]

    @property
    def names(self) -> list[str]:
        ends = self.ends
        if not ends:
            return ["any", "missing"]
        middle = [f"{low} to < {high}" for low, high in itertools.pairwise(ends)]
        return [f"< {ends[0]}", *middle, f"≥ {ends[-1]}", "missing"]

    def bins(self, cells: pl.Series) -> Cells:
        values = as_numbers(cells)
        places = np.searchsorted(self.cuts, values, side="right").astype(np.int32)
        places[np.isnan(values)] = self.size - 1
        return places

    def merged(self, groups: Integers) -> "Ranges":
        """The axis whose bins are these runs of its own."""
        return replace(self, cuts=tuple(itertools.compress(self.cuts, np.diff(groups) > 0)))


@dataclass(frozen=True)
class Groups:
    """A category, with the listed values of each bin. With `by_prefix`, a postcode's first two digits."""

    column: str
    values: tuple[tuple[str, ...], ...]
    by_prefix: bool = False
    kind: Literal["groups"] = "groups"

    @property
    def size(self) -> int:
        return len(self.values) + 1

    @property
    def names(self) -> list[str]:
        ending = "…" if self.by_prefix else ""
        return [*(", ".join(value + ending for value in group) for group in self.values), "other or missing"]

    def bins(self, cells: pl.Series) -> Cells:
        places = {value: place for place, group in enumerate(self.values) for value in group}
        keys = cells.str.head(PREFIX_LENGTH) if self.by_prefix else cells
        return keys.replace_strict(places, default=self.size - 1, return_dtype=pl.Int32).to_numpy(
            writable=True
        )

    def merged(self, groups: Integers) -> "Groups":
        """The axis whose bins are these groups of its own."""
        joined: list[list[str]] = [[] for _ in range(groups.max() + 1)]
        for group, values in zip(groups, self.values, strict=True):
            joined[group] += values
        return replace(self, values=tuple(map(tuple, joined)))


Axis: TypeAlias = Ranges | Groups


def as_numbers(cells: pl.Series) -> Floats:
    """Typed numbers or dates as floats, and NaN for a missing one."""
    return cells.to_physical().cast(pl.Float64).to_numpy()


def cells_of(axes: Sequence[Axis], frame: pl.DataFrame) -> Cells:
    """Each row's cell in the grid of these axes, where the last axis runs fastest."""
    cells = np.zeros(frame.height, np.int32)
    for axis in axes:
        cells = cells * np.int32(axis.size) + axis.bins(frame[axis.column])
    return cells
