"""What the limits on one person and the bounds take from a query's figures, which no interval shows.

This is read from the table without noise. It is for the table's owner, and must shape nothing that leaves.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl
from sqlglot import exp

from leakspan.statistics.expressions import Expression, columns_of
from leakspan.statistics.joining import PERSON
from leakspan.statistics.measures import Bounding, Count, Measure, Total
from leakspan.statistics.plan import Aggregate, Plan, Statistic
from leakspan.statistics.ranges import Grid
from leakspan.statistics.rows import Rows, reading_rows
from leakspan.tables.engines import syntax
from leakspan.tables.engines.opening import EngineSource
from leakspan.tables.engines.syntax import binary, call, case, integer, select

_VALUE = exp.column("value")


@dataclass(frozen=True)
class Cut:
    """`kept` is the share of the rows that count, in the figure that the limits on one person cut most.

    `clamped` gives, for each value that is added up, the share that lies outside its bounds.
    """

    kept: float
    clamped: dict[str, float]

    def __bool__(self) -> bool:
        return self.kept < 1 or bool(self.clamped)


def measure_cut(
    table: EngineSource, limited: Iterable[tuple[Plan, Bounding]], also: Mapping[str, EngineSource] | None
) -> Cut:
    """The worst over these plans, each under its limits."""
    together: dict[tuple[object, ...], list[tuple[Plan, Bounding]]] = defaultdict(list)
    for plan, bounding in limited:
        together[plan.source, plan.where, plan.keys, bounding].append((plan, bounding))
    kept, clamped = 1.0, dict[str, float]()
    for alike in together.values():
        plan, bounding = alike[0]
        aggregates = tuple(dict.fromkeys(each for other, _ in alike for each in other.aggregates))
        summed = {(each.value, each.grid) for each in aggregates if each.share is None}
        if plan.schema.person is None and not any(grid for _, grid in summed):
            continue
        with reading_rows(table, replace(plan, aggregates=aggregates), None, also) as rows:
            if plan.schema.person is not None:
                kept = min(kept, *(_kept(rows, each, bounding) for each in aggregates))
            for value, grid in summed:
                if value is not None and grid is not None and (share := _outside(rows, value, grid)):
                    name = ", ".join(dict.fromkeys(columns_of(value)))
                    clamped[name] = max(share, clamped.get(name, 0))
    return Cut(kept, dict(sorted(clamped.items())))


def _kept(rows: Rows, aggregate: Aggregate, bounding: Bounding) -> float:
    """On average, since a person with too many groups keeps some at random.

    A count of people is cut by the limit on groups alone. A clamped total is cut by its size, not its rows.
    """
    value, grid, most = aggregate.value, aggregate.grid, bounding.max_rows
    measure: Measure = Count(value, 1)
    held = call("COUNT", _VALUE)
    if aggregate.statistic is Statistic.PEOPLE:
        held = call("LEAST", held, integer(1))
    elif bounding.clamp_totals and aggregate.statistic is Statistic.SUM and value is not None and grid:
        measure, most = Total(value, grid, 1, 1, True), most * max(-grid.low, grid.high)
        held = call("ABS", rows.engine.exact_sum(_VALUE))
    pairs = select(rows.with_values({_VALUE.name: measure}), person=PERSON, held=held)
    found = rows.engine.run(pairs.group_by(PERSON, *rows.keys.values()))
    amount = pl.col("held").cast(pl.Float64)
    groups_kept = (bounding.max_groups / pl.len().over("person")).clip(upper_bound=1)
    kept, whole = found.select(
        kept=(amount.clip(upper_bound=most) * groups_kept).sum(), whole=amount.sum()
    ).row(0)
    return float(kept / whole) if whole else 1.0


def _outside(rows: Rows, value: Expression, grid: Grid) -> float:
    """On a grid with one more point at each end, those two points gather all that lies outside."""
    wider = Total(value, Grid(grid.step, grid.low - 1, grid.high + 1), 1, 1, False)
    inside = syntax.every(
        [binary(exp.GTE, _VALUE, integer(grid.low)), binary(exp.LTE, _VALUE, integer(grid.high))]
    )
    counts = select(
        rows.with_values({_VALUE.name: wider}),
        known=call("COUNT", _VALUE),
        inside=call("COUNT", case((inside, integer(1)))),
    )
    known, within = rows.engine.run(counts).row(0)
    return float((known - within) / known) if known else 0.0
