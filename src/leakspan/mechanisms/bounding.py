"""What one person may add to a group: the bounding that queries and functions of records share.

A value is clamped and rounded to a `Grid`. A measure turns its index into a few integers, its parts. A person
keeps at most `max_groups` groups, and in each the weight of at most `max_rows` rows: if they have n >
max_rows rows, each counts for max_rows/n. Sampling the rows would give the same on average, so means are not
distorted, but scaling adds no variance. What is left lies within the measure's `reach`.

Each formula stands once, over an `Arithmetic`: that of Python's integers, or one that writes SQL.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, Protocol, TypeVar

from leakspan.core import checks
from leakspan.core.limits import Limit
from leakspan.mechanisms.sensitivity import Reach

Number = TypeVar("Number")
Value = TypeVar("Value")

# A row weighs at least this many units, so that scaling a person's rows down loses next to nothing.
UNITS_PER_ROW = 2**32
QUANTILE_STEPS = 10_000
_DEFAULT_STEPS = 10**6

MAX_GROUPS = Limit(1_000_000, "groups for one person")
MAX_ROWS = Limit(1_000_000, "rows for one person in one group")


@dataclass(frozen=True)
class Bounding:
    """What one person may contribute. With `clamp_totals`, a sum clamps each person's total instead."""

    max_groups: int = 1
    max_rows: int = 1
    clamp_totals: bool = False


def person_limits(max_groups: int, max_rows: int, *, has_person: bool) -> Bounding:
    """The limits asked for. If nothing tells people apart, each row is one."""
    groups, rows = (
        checks.whole("max_groups", max_groups, least=1),
        checks.whole("max_rows", max_rows, least=1),
    )
    MAX_GROUPS.check(groups)
    MAX_ROWS.check(rows)
    return Bounding(groups, rows) if has_person else Bounding()


@dataclass(frozen=True)
class Grid:
    """The values i·`step`, for the integers i from `low` to `high`."""

    step: Fraction
    low: int
    high: int

    @property
    def width(self) -> int:
        return self.high - self.low

    def index(self, value: float) -> int:
        """The nearest point; halves go up. NaN raises."""
        steps = value * self.step.denominator / self.step.numerator
        return min(max(math.floor(min(max(steps, self.low), self.high) + 0.5), self.low), self.high)

    def coarsened(self, most: int) -> "Grid":
        """The grid itself, or one of 1, 2 or 5 times a power of ten of its steps, with `most` at most."""
        power = 10 ** max(0, math.floor(math.log10(self.width / most)))
        factor = next(lead * power for lead in (1, 2, 5, 10) if self.width <= lead * power * most)
        return grid_over(self.low * self.step, self.high * self.step, factor * self.step)


def grid_over(low: Fraction, high: Fraction, step: Fraction) -> Grid:
    first = math.floor(low / step)
    return Grid(step, first, max(math.ceil(high / step), first + 1))


def default_step(extent: Fraction) -> Fraction:
    """The largest power of ten that is a millionth of the extent or less."""
    return Fraction(10) ** math.floor(math.log10(extent / _DEFAULT_STEPS))


class Arithmetic(Protocol[Number]):
    def whole(self, constant: int) -> Number: ...

    def minus(self, left: Number, right: Number) -> Number: ...

    def times(self, left: Number, factor: int) -> Number: ...

    def least(self, left: Number, most: int) -> Number: ...

    def clamped(self, value: Number, low: int, high: int) -> Number: ...

    def cross(self, upper: Number, lower: Number, weight: int) -> Number:
        """About upper·lower/weight, where the two add up to `weight`: from 0 to the smaller of them."""

    def scaled(self, summed: Number, held: Number, most: int) -> Number:
        """`summed` if `held` ≤ `most`; else summed·most/held, rounded to a neighbouring integer."""


class _Integers:
    def whole(self, constant: int) -> int:
        return constant

    def minus(self, left: int, right: int) -> int:
        return left - right

    def times(self, left: int, factor: int) -> int:
        return left * factor

    def least(self, left: int, most: int) -> int:
        return min(left, most)

    def clamped(self, value: int, low: int, high: int) -> int:
        return min(max(value, low), high)

    def cross(self, upper: int, lower: int, weight: int) -> int:
        return upper * lower // weight

    def scaled(self, summed: int, held: int, most: int) -> int:
        return summed * most // held if held > most else summed


@dataclass(frozen=True)
class Count(Generic[Value]):
    """The rows where `value` is not null. With `max_rows` = 1 it counts people."""

    value: Value
    max_rows: int

    @property
    def reach(self) -> Reach:
        return Reach(0, self.max_rows)

    def parts(self, index: Number, by: Arithmetic[Number]) -> list[Number]:
        """What one row gives to each part."""
        return [index]

    def limited(self, summed: Number, held: Number, by: Arithmetic[Number]) -> Number:
        """One person's part, `summed` over the rows `held` in a group, cut down to the `reach`."""
        return by.least(held, self.max_rows)


@dataclass(frozen=True)
class Total(Generic[Value]):
    """The sum of `value` on its grid, with `fineness` units to a step."""

    value: Value
    grid: Grid
    max_rows: int
    fineness: int
    clamped: bool

    @property
    def reach(self) -> Reach:
        most = self.max_rows * self.fineness
        return Reach(min(0, most * self.grid.low), max(0, most * self.grid.high))

    def parts(self, index: Number, by: Arithmetic[Number]) -> list[Number]:
        return [by.times(index, self.fineness)]

    def limited(self, summed: Number, held: Number, by: Arithmetic[Number]) -> Number:
        if self.clamped:
            return by.clamped(summed, self.reach.low, self.reach.high)
        return by.scaled(summed, held, self.max_rows)


@dataclass(frozen=True)
class Moments(Generic[Value]):
    """Count, sum and, at `degree` 2, sum of squares, for the price of one.

    A row whose value, rescaled to [0, 1], is u splits its `weight` between the parts as 1 − u and u,
    or (1 − u)², 2u(1 − u) and u². With `counts_nulls`, a null puts it all in one more part. A row moves
    all the parts together by no more than its weight, so none needs a share of ε of its own. At degree 1
    this halves the variance of a mean, against noise on a count and a sum (Kulesza, Suresh and Wang 2024).
    """

    value: Value
    grid: Grid
    max_rows: int
    degree: int
    counts_nulls: bool

    @property
    def fineness(self) -> int:
        return -(-UNITS_PER_ROW // self.grid.width)

    @property
    def weight(self) -> int:
        return self.fineness * self.grid.width

    @property
    def reach(self) -> Reach:
        return Reach(0, self.max_rows * self.weight, self.degree + 1 + self.counts_nulls)

    def parts(self, index: Number, by: Arithmetic[Number]) -> list[Number]:
        """Those of a row that is not null. None is negative, and they add up to the weight exactly."""
        upper = by.times(by.minus(index, by.whole(self.grid.low)), self.fineness)
        lower = by.minus(by.whole(self.weight), upper)
        if self.degree == 1:
            return [lower, upper]
        cross = by.cross(upper, lower, self.weight)
        return [by.minus(lower, cross), by.times(cross, 2), by.minus(upper, cross)]

    def limited(self, summed: Number, held: Number, by: Arithmetic[Number]) -> Number:
        return by.scaled(summed, held, self.max_rows)


@dataclass(frozen=True)
class Quantile(Generic[Value]):
    """The histogram of `value` on its grid, of which only the exponential mechanism's choices come out.

    A person gives a sample of `max_rows` of their rows in a group.
    """

    value: Value
    grid: Grid
    max_rows: int
    share: Fraction

    @property
    def reach(self) -> Reach:
        """For the share a/d, a row moves each term of a score by ±a or ±(d − a); see `quantiles`."""
        below = self.share.numerator
        return Reach(-self.max_rows * below, self.max_rows * (self.share.denominator - below))


_INTEGERS: Arithmetic[int] = _Integers()


def contribution(measure: Count[Value] | Total[Value] | Moments[Value], indices: Sequence[int]) -> list[int]:
    """What a person whose rows in one group have these indices adds to each part. There is one at least."""
    if len(indices) == 1:
        return measure.parts(indices[0], _INTEGERS)
    parts = zip(*(measure.parts(index, _INTEGERS) for index in indices), strict=True)
    return [measure.limited(sum(part), len(indices), _INTEGERS) for part in parts]
