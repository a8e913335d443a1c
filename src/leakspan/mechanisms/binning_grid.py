"""The public grid on which a number or a date is counted. It follows from the schema alone."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.core.rounding import exact
from leakspan.tables.schema import Column, ColumnType

_LARGEST_POINT = 2**50
_FEW_POINTS = 128
_EVEN_CELLS = 64
_LEAST_CELLS = 16
_DECADE = (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
_ROUND_NUMBERS = (1, 2, 3, 5)
_FINEST_CELL = 1 / 20_000
_FINER_STEPS = 3
_COARSER_STEPS = 5


@dataclass(frozen=True)
class Grid:
    """Cells over the points `low` to `high`, where point i stands for the value i × `step`.

    A short range has a cell for each point. Dates, and ranges far from zero, have `even` cells. Amounts have
    ten cells a decade, and single cells where people heap: at 0, −1, the bounds and round numbers. The last
    cell is that of missing values. `guessed` says that the schema states no step, and `expects_missing`
    that it lists codes for missing values. A grid that was stored keeps its `stored_edges`.
    """

    step: Fraction
    low: int
    high: int
    even: bool
    guessed: bool = False
    expects_missing: bool = False
    stored_edges: tuple[int, ...] | None = None

    @cached_property
    def edges(self) -> Integers:
        """Cell c holds the points from edges[c] to edges[c + 1] − 1."""
        if self.stored_edges is not None:
            return np.array(self.stored_edges)
        low, end = self.low, self.high + 1
        if end - low <= _FEW_POINTS:
            return np.arange(low, end + 1)
        singles = [low, self.high]
        if self.even:
            cuts = np.linspace(low, end, _EVEN_CELLS + 1)
        else:
            tens, finest = 10.0 ** np.arange(16), max(-low, self.high) * _FINEST_CELL
            marks, heaps = (np.outer(tens, each).ravel() for each in (_DECADE, _ROUND_NUMBERS))
            marks = marks[marks >= finest]
            cuts = np.r_[marks, -(marks if -low > self.high / 4 else marks[::3])]
            singles += [0, round(-1 / self.step), *heaps[heaps >= 10 * finest]]
        edges = np.unique(np.r_[cuts, singles, np.add(singles, 1)].clip(low, end).astype(np.int64))
        parts = np.ceil(np.diff(edges) * _LEAST_CELLS / (end - low)).astype(int)
        starts = [np.linspace(*cell, endpoint=False) for cell in zip(edges, edges[1:], parts, strict=False)]
        return np.unique(np.r_[np.concatenate(starts), end].astype(np.int64))

    @property
    def size(self) -> int:
        """The number of cells, that of missing values included."""
        return len(self.edges)

    def cells(self, values: Floats) -> Integers:
        """Each value's cell. It is clamped to the bounds, and NaN is missing, so no value raises."""
        cells = np.searchsorted(self.edges, self._points(values), side="right") - 1
        return np.where(np.isnan(values), self.size - 1, cells)

    def values(self, points: Integers | Floats) -> Floats:
        """The value of each point: 7 tenths is 0.7, not 0.7000000000000001."""
        return points * float(self.step.numerator) / float(self.step.denominator)

    @cached_property
    def steps(self) -> tuple[Fraction, ...]:
        """The steps that the values may really have, from fine to coarse. One alone leaves nothing to ask."""
        finer = range(-_FINER_STEPS, 0) if self.guessed and self._reach < _LARGEST_POINT / 1000 else ()
        wide = self.high - self.low > 5000 and not self.even
        coarser = [j for j in range(1, _COARSER_STEPS + 1) if wide and self.high - self.low >= 20 * 10**j]
        return tuple(self.step * Fraction(10) ** j for j in (*finer, 0, *coarser))

    def roundness(self, values: Floats) -> Integers:
        """For each value, the place in `steps` of the coarsest that divides it.

        Zero, the bounds and missing values say nothing of the step, and get the place after the last.
        """
        finest = self.on_step(self.steps[0])
        points = finest._points(values)
        places = sum(
            (points % 10**j == 0 for j in range(1, len(self.steps))), np.zeros(len(points), np.int64)
        )
        silent = np.isnan(values) | np.isin(points, [0, finest.low, finest.high])
        return np.where(silent, len(self.steps), places)

    def refined(self, roundness: Floats, sigma: float) -> "Grid":
        """The grid on the step that a noisy histogram of `roundness` shows, or this one if it shows none."""
        finer = np.r_[0, np.cumsum(roundness[:-1])]
        total, own = finer[-1], self.steps.index(self.step)
        noise = sigma * np.sqrt(np.arange(len(finer)))
        for place in range(own):
            if finer[place + 1] > max(4 * noise[place + 1], 0.02 * total):
                return self.on_step(self.steps[place])
        clear = [at for at in range(own + 1, len(self.steps)) if finer[at] < 0.1 * total]
        return self.on_step(self.steps[max(clear)]) if clear and total > 25 * sigma else self

    def on_step(self, step: Fraction) -> "Grid":
        """The same range, or the part of it that lies on `step`."""
        low, high = math.ceil(self.low * self.step / step), math.floor(self.high * self.step / step)
        return replace(self, step=step, low=low, high=high)

    @property
    def _reach(self) -> int:
        return max(-self.low, self.high)

    def _points(self, values: Floats) -> Integers:
        step = float(self.step)
        inside = np.clip(np.nan_to_num(values), self.low * step, self.high * step)
        return np.rint(inside / step).astype(np.int64).clip(self.low, self.high)


def public_grid(column: Column, name: str = "the column") -> Grid:
    """The grid of a number, or of a date in days from 1970-01-01.

    With no step in the schema, the step is 1 for dates and for whole bounds ten or more apart. Otherwise it
    is the power of ten that gives 100 to 1,000 points.
    """
    if column.numeric_bounds is None:
        raise InputError(f"State the public bounds of {name} in the schema, such as `bounds = [0, 100]`.")
    low, high = map(exact, column.numeric_bounds)
    is_date = column.type is ColumnType.DATE
    if is_date:
        step = Fraction(math.ceil(column.step or 1))
    elif column.step is not None:
        step = exact(column.step)
    elif low.denominator == high.denominator == 1 and high - low >= 10:
        step = Fraction(1)
    else:
        step = Fraction(10) ** (math.floor(math.log10(high - low)) - 2)
    while max(-low, high) / step > _LARGEST_POINT:
        step *= 10
    first, last = math.ceil(low / step), math.floor(high / step)
    if first > last:
        raise InputError(f"No multiple of the step of {name} lies within its bounds. State a smaller step.")
    far_from_zero = first * last > 0 and min(abs(first), abs(last)) > max(abs(first), abs(last)) / 8
    guessed = column.step is None and not is_date
    return Grid(step, first, last, is_date or far_from_zero, guessed, expects_missing=bool(column.missing))
