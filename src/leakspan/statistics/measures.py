"""What is measured to answer a plan, and how far one person can move it.

A measure is, in each group, a few integers. Contribution bounding keeps at most `max_groups` groups per
person, and in each group the weight of at most `max_rows` rows: if a person has n > max_rows rows, each
counts for max_rows/n. Sampling the rows would give the same on average, so means are not distorted, but
scaling adds no variance.

A measure's `tag` is its name in ledgers and request ids, and must not change.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, TypeAlias

from leakspan.mechanisms.sensitivity import Reach as Reach
from leakspan.mechanisms.sensitivity import Sensitivity as Sensitivity
from leakspan.mechanisms.sensitivity import sensitivity as sensitivity
from leakspan.statistics.expressions import Expression
from leakspan.statistics.plan import Aggregate, Plan, Statistic
from leakspan.statistics.ranges import Grid, grid_over

# A row weighs at least this many units, so that scaling a person's rows down loses next to nothing.
_UNITS_PER_ROW = 2**32
QUANTILE_STEPS = 10_000


@dataclass(frozen=True)
class Bounding:
    """What one person may contribute. With `clamp_totals`, a sum clamps each person's total instead."""

    max_groups: int = 1
    max_rows: int = 1
    clamp_totals: bool = False


@dataclass(frozen=True)
class Count:
    """The rows where `value` is not null. With `max_rows` = 1 it counts people."""

    tag: ClassVar[str] = "count"
    value: Expression | None
    max_rows: int

    @property
    def reach(self) -> Reach:
        return Reach(0, self.max_rows)


@dataclass(frozen=True)
class Total:
    """The sum of `value` on its grid, with `fineness` units to a step."""

    tag: ClassVar[str] = "total"
    value: Expression
    grid: Grid
    max_rows: int
    fineness: int
    clamped: bool

    @property
    def reach(self) -> Reach:
        most = self.max_rows * self.fineness
        return Reach(min(0, most * self.grid.low), max(0, most * self.grid.high))


@dataclass(frozen=True)
class Moments:
    """Count, sum and, at `degree` 2, sum of squares, for the price of one.

    A row whose value, rescaled to [0, 1], is u splits its `weight` between the parts as 1 − u and u,
    or (1 − u)², 2u(1 − u) and u². With `counts_nulls`, a null puts it all in one more part. A row moves
    all the parts together by no more than its weight, so none needs a share of ε of its own. At degree 1
    this halves the variance of a mean, against noise on a count and a sum (Kulesza, Suresh and Wang 2024).
    """

    tag: ClassVar[str] = "moments"
    value: Expression
    grid: Grid
    max_rows: int
    degree: int
    counts_nulls: bool

    @property
    def fineness(self) -> int:
        return -(-_UNITS_PER_ROW // self.grid.width)

    @property
    def weight(self) -> int:
        return self.fineness * self.grid.width

    @property
    def reach(self) -> Reach:
        return Reach(0, self.max_rows * self.weight, self.degree + 1 + self.counts_nulls)


@dataclass(frozen=True)
class Quantile:
    """The histogram of `value` on its grid, of which only the exponential mechanism's choices come out."""

    tag: ClassVar[str] = "quantile"
    value: Expression
    grid: Grid
    max_rows: int
    share: Fraction

    @property
    def reach(self) -> Reach:
        """For the share a/d, a row moves each term of a score by ±a or ±(d − a); see `quantiles`."""
        below = self.share.numerator
        return Reach(-self.max_rows * below, self.max_rows * (self.share.denominator - below))


@dataclass(frozen=True)
class Split:
    """The `inner` measure in each of several `cells`. A row gives its weight to the one that `cell` numbers.

    So it moves all the cells together no more than it moves `inner`. If rows are `scaled`, a person's rows in
    all the cells share the one limit. `members` has each aggregate, its form without a filter, and the cells
    that it adds up. Only a null or an unlisted value puts a row in one of the `unusual` cells.
    """

    tag: ClassVar[str] = "split"
    cell: Expression
    cells: int
    inner: Count | Moments
    scaled: bool
    members: tuple[tuple[Aggregate, Aggregate, tuple[int, ...]], ...]
    unusual: frozenset[int]

    @property
    def value(self) -> Expression | None:
        return self.inner.value

    @property
    def max_rows(self) -> int:
        return self.inner.max_rows

    @property
    def weight(self) -> int:
        if isinstance(self.inner, Moments):
            return self.inner.weight
        return _UNITS_PER_ROW if self.scaled else 1

    @property
    def reach(self) -> Reach:
        return Reach(0, self.max_rows * self.weight, self.cells * self.inner.reach.parts)


Summed: TypeAlias = Count | Total | Moments | Split
Measure: TypeAlias = Summed | Quantile

HEADCOUNT = Count(None, 1)


def choose_measures(
    plan: Plan, bounding: Bounding, quantile_steps: int = QUANTILE_STEPS
) -> tuple[Measure, ...]:
    """For each aggregate, the measure that answers it. Aggregates of one value share one where they can."""
    moments = _shared_moments(plan, bounding)
    chosen: list[Measure] = []
    for aggregate in plan.aggregates:
        value, grid, statistic = aggregate.value, aggregate.grid, aggregate.statistic
        if statistic is Statistic.PEOPLE:
            chosen.append(Count(value, 1))
        elif value is None or grid is None:
            sharing = [
                each
                for each in moments.values()
                if (each.counts_nulls if value is None else each.value == value)
            ]
            chosen.append(sharing[0] if sharing else Count(value, bounding.max_rows))
        elif aggregate.share is not None:
            chosen.append(
                Quantile(value, _coarsened(grid, quantile_steps), bounding.max_rows, aggregate.share)
            )
        elif statistic is Statistic.SUM and (bounding.clamp_totals or value not in moments):
            chosen.append(total(plan, value, grid, bounding))
        else:
            chosen.append(moments[value])
    return tuple(chosen)


def total(plan: Plan, value: Expression, grid: Grid, bounding: Bounding) -> Total:
    scaled_down = plan.schema.person is not None and not bounding.clamp_totals
    fineness = -(-_UNITS_PER_ROW // max(-grid.low, grid.high)) if scaled_down else 1
    return Total(value, grid, bounding.max_rows, fineness, bounding.clamp_totals)


def _shared_moments(plan: Plan, bounding: Bounding) -> dict[Expression, Moments]:
    """Moments for each value with a mean or a spread, or with a sum beside a count. The first counts rows."""
    rows_wanted = Aggregate(Statistic.COUNT) in plan.aggregates
    moments: dict[Expression, Moments] = {}
    for aggregate in plan.aggregates:
        value, grid = aggregate.value, aggregate.grid
        if value is None or grid is None or value in moments:
            continue
        asked = {other.statistic for other in plan.aggregates if other.value == value}
        spread = bool(asked & {Statistic.VARIANCE, Statistic.DEVIATION})
        counts_nulls = rows_wanted and not moments
        summed = Statistic.SUM in asked and not bounding.clamp_totals
        if spread or Statistic.MEAN in asked or (summed and (counts_nulls or Statistic.COUNT in asked)):
            moments[value] = Moments(value, grid, bounding.max_rows, 2 if spread else 1, counts_nulls)
    return moments


def _coarsened(grid: Grid, most: int) -> Grid:
    """The grid itself, or one of 1, 2 or 5 times a power of ten of its steps, to keep histograms small."""
    power = 10 ** max(0, math.floor(math.log10(grid.width / most)))
    factor = next(lead * power for lead in (1, 2, 5, 10) if grid.width <= lead * power * most)
    return grid_over(grid.low * grid.step, grid.high * grid.step, factor * grid.step)
