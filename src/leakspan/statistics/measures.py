"""What is measured to answer a plan, and how far one person can move it.

A measure is, in each group, a few integers; `mechanisms.bounding` says what one person may add to them.
A measure's `tag` is its name in ledgers and request ids, and must not change.
"""

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from leakspan.mechanisms import bounding as shared
from leakspan.mechanisms.bounding import QUANTILE_STEPS as QUANTILE_STEPS
from leakspan.mechanisms.bounding import Bounding as Bounding
from leakspan.mechanisms.bounding import Grid, Number
from leakspan.mechanisms.sensitivity import Reach as Reach
from leakspan.mechanisms.sensitivity import Sensitivity as Sensitivity
from leakspan.mechanisms.sensitivity import sensitivity as sensitivity
from leakspan.statistics.expressions import Expression
from leakspan.statistics.plan import Aggregate, Plan, Statistic


class Count(shared.Count[Expression | None]):
    tag: ClassVar[str] = "count"


class Total(shared.Total[Expression]):
    tag: ClassVar[str] = "total"


class Moments(shared.Moments[Expression]):
    tag: ClassVar[str] = "moments"


class Quantile(shared.Quantile[Expression]):
    tag: ClassVar[str] = "quantile"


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
        return shared.UNITS_PER_ROW if self.scaled else 1

    @property
    def reach(self) -> Reach:
        return Reach(0, self.max_rows * self.weight, self.cells * self.inner.reach.parts)

    def limited(self, summed: Number, held: Number, by: shared.Arithmetic[Number]) -> Number:
        return by.scaled(summed, held, self.max_rows)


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
            chosen.append(Quantile(value, grid.coarsened(quantile_steps), bounding.max_rows, aggregate.share))
        elif statistic is Statistic.SUM and (bounding.clamp_totals or value not in moments):
            chosen.append(total(plan, value, grid, bounding))
        else:
            chosen.append(moments[value])
    return tuple(chosen)


def total(plan: Plan, value: Expression, grid: Grid, bounding: Bounding) -> Total:
    scaled_down = plan.schema.person is not None and not bounding.clamp_totals
    fineness = -(-shared.UNITS_PER_ROW // max(-grid.low, grid.high)) if scaled_down else 1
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
