"""A grouped count or sum as the input of another mechanism: bounded and exact, with no noise."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency, as_adjacency
from leakspan.core.randomness import Randomness
from leakspan.statistics.aggregates import aggregating
from leakspan.statistics.expressions import ColumnRef
from leakspan.statistics.measures import Bounding, Count, Total, choose_measures
from leakspan.statistics.parsing import parse_query
from leakspan.statistics.plan import GroupKey, Plan
from leakspan.statistics.preview import bounding_for
from leakspan.statistics.shuffling import draw_salt
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines.opening import EngineSource
from leakspan.tables.schema import SchemaSource, load_schema


@dataclass(frozen=True)
class Neighbours:
    """Between neighbouring tables each entry moves by at most `sensitivity`; `differ` says which may."""

    sensitivity: int
    differ: Literal["all", "one", "monotone"]


@dataclass(frozen=True)
class GroupedVector:
    """One integer for each of the public `keys`, in units of `step`. All of this is known without data."""

    keys: tuple[GroupKey, ...]
    step: Fraction
    measure: Count | Total = field(repr=False)
    plan: Plan = field(repr=False)
    bounding: Bounding

    def neighbours(self, adjacency: Adjacency | str) -> Neighbours:
        """A substituted person leaves some groups and joins others, so entries move both ways."""
        reach = self.measure.reach
        if as_adjacency(adjacency) is Adjacency.SUBSTITUTE:
            return Neighbours(reach.high - reach.low, "all")
        most = max(-reach.low, reach.high)
        if self.bounding.max_groups == 1:
            return Neighbours(most, "one")
        return Neighbours(most, "all" if reach.low and reach.high else "monotone")


def grouped_vector(
    sql: str, *, schema: SchemaSource, max_groups: int = 1, max_rows: int = 1
) -> GroupedVector:
    """Plan a query with one COUNT or SUM over public keys. A sum clamps each person's total in a group."""
    facts = load_schema(schema)
    facts.require_checked()
    query = parse_query(sql, facts)
    plan, select = query.plans[0], query.selects[0]
    bounding = bounding_for(plan, max_groups, max_rows, clamp_totals=True)
    measure, *others = choose_measures(plan, bounding)
    bare = all(isinstance(formula, ColumnRef) for formula in select.shown)
    if others or query.plans[1:] or query.selects[1:] or not bare or not isinstance(measure, Count | Total):
        raise InputError("The input of a mechanism must be exactly one COUNT or SUM, with nothing around it.")
    if plan.group_count is None:
        raise InputError("The input of a mechanism needs public keys. List their `values` in the schema.")
    if select.having is not None or query.order or query.offset or query.limit is not None:
        raise InputError(
            "The input of a mechanism has no noise yet, so HAVING, ORDER BY and LIMIT cannot apply."
        )
    step = measure.grid.step if isinstance(measure, Total) else Fraction(1)
    return GroupedVector(tuple(plan.public_groups()), step, measure, plan, bounding)


@contextmanager
def reading_vector(
    table: EngineSource, vector: GroupedVector, randomness: Randomness, options: ReadOptions | None = None
) -> Iterator[Callable[[], list[int]]]:
    """Check the table, then yield the function that reads the private entries. Call it after the charge."""
    with aggregating(
        table, vector.plan, vector.bounding, [vector.measure], options, draw_salt(randomness)
    ) as read:
        yield lambda: [entry for (entry,) in read().totals[vector.measure]]
