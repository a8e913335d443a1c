"""A bulletin as one mechanism: a survey of the table, if any, then all its tables' noise.

Claim: it costs at most `rho` in zCDP, and `key_delta` for selecting keys. The survey's shares of ρ are fixed
beforehand. Whatever limits and bounds it chooses, `share_noise` prices the tables at the rest of ρ.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.rounding import exact, round_up
from leakspan.ledger.amounts import printed_above
from leakspan.ledger.costs import Cost
from leakspan.ledger.privacy_filter import epsilon_for
from leakspan.statistics.bulletins import survey
from leakspan.statistics.bulletins.gaussian import rho_budget
from leakspan.statistics.bulletins.joint import is_joint
from leakspan.statistics.bulletins.results import Limits
from leakspan.statistics.bulletins.sharing import Sharing, part_of, same_rows, share_noise
from leakspan.statistics.bulletins.statements import Statement
from leakspan.statistics.expressions import Expression
from leakspan.statistics.measures import Bounding
from leakspan.statistics.plan import Aggregate, Plan, Query
from leakspan.statistics.ranges import Grid
from leakspan.statistics.relations import LookUp, Relation
from leakspan.tables.schema import Schema

Clamped: TypeAlias = tuple[Hashable, Expression, Grid]
"""A value on some rows, with its bounds from the schema."""

# A person's change under substitution is at most twice as long as under add/remove, and never shorter.
_MOST_FOR_SUBSTITUTION = 4
_DIGITS = 4


@dataclass(frozen=True)
class Settings:
    max_groups: int
    max_rows: int
    choose_limits: bool
    choose_bounds: bool
    non_negative: bool
    incomplete: tuple[str, ...]


@dataclass(frozen=True)
class Choices:
    """The limits on one person, and the bounds that replace the schema's."""

    bounding: Bounding
    joint_rows: int
    grids: Mapping[Clamped, Grid]

    def grid_of(self, plan: Plan, aggregate: Aggregate) -> Grid | None:
        value = clamped(plan, aggregate)
        return None if value is None else self.grids.get(value, aggregate.grid)

    def applied(self, plan: Plan) -> Plan:
        narrowed = (replace(each, grid=self.grid_of(plan, each)) for each in plan.aggregates)
        return replace(plan, aggregates=tuple(narrowed))


@dataclass(frozen=True, eq=False)
class BulletinMechanism:
    """The one object that is charged, run and attacked. `queries` has an entry for each statement."""

    schema: Schema
    statements: tuple[Statement, ...]
    queries: tuple[Query, ...]
    settings: Settings
    adjacency: Adjacency
    epsilon: Fraction
    delta: Fraction

    @cached_property
    def plans(self) -> list[Plan]:
        return [plan for query in self.queries for plan in query.plans]

    @cached_property
    def sources(self) -> list[Plan]:
        """A bare plan for each table, join or subquery whose rows the limits on one person apply to."""
        found: dict[Relation, Plan] = {}
        for plan in self.plans:
            relation = plan.relation
            while isinstance(relation, LookUp):  # It gives nobody more rows.
                relation = relation.source
            found[relation] = Plan(plan.schema, None, (), (), relation)
        return list(found.values())

    @cached_property
    def key_delta(self) -> Fraction:
        return self.delta / 2 if any(plan.group_count is None for plan in self.plans) else Fraction(0)

    @cached_property
    def rho(self) -> Fraction:
        all_joint = all(is_joint(plan, each) for plan in self.plans for each in plan.aggregates)
        rho = rho_budget(self.epsilon, self.delta - self.key_delta, all_gaussian=all_joint)
        if not rho:
            raise InputError("This epsilon is too small for Gaussian noise. Ask for more.")
        return rho

    @cached_property
    def loose(self) -> dict[Clamped, Plan]:
        """The values whose bounds are to be chosen, each with a plan that reads it."""
        found = {clamped(plan, each): plan for plan in self.plans for each in plan.aggregates}
        wide = {each: plan for each, plan in found.items() if each and each[2].width > survey.FEWEST_STEPS}
        return wide if self.settings.choose_bounds else {}

    @property
    def rho_for_cut(self) -> Fraction:
        return self.rho * survey.SHARE_FOR_CUT * (self.schema.person is not None)

    @property
    def rho_for_limit(self) -> Fraction:
        return self.rho * survey.SHARE_FOR_LIMIT * self.chooses_limits

    @property
    def rho_for_bounds(self) -> Fraction:
        return self.rho * survey.SHARE_FOR_BOUNDS * bool(self.loose)

    @property
    def chooses_limits(self) -> bool:
        return self.settings.choose_limits and self.schema.person is not None

    @property
    def stated(self) -> Choices:
        """What holds where nothing is chosen, or the table is too small to choose from."""
        groups, rows = self.settings.max_groups, self.settings.max_rows
        return Choices(Bounding(groups, rows), groups * rows, {})

    @cached_property
    def planned(self) -> Sharing:
        """The noise under the `stated` limits and bounds."""
        return self.sharing(self.stated)

    def sharing(self, choices: Choices) -> Sharing:
        wanted = [
            (choices.applied(plan), statement.weight)
            for statement, query in zip(self.statements, self.queries, strict=True)
            for plan in query.plans
        ]
        rest = self.rho - self.rho_for_cut - self.rho_for_limit - self.rho_for_bounds
        return share_noise(
            wanted,
            choices.bounding,
            choices.joint_rows,
            self.adjacency,
            rest,
            self.key_delta,
            self.settings.incomplete,
        )

    def limited(self, applied: Limits | None) -> Iterator[tuple[Plan, Bounding]]:
        """Each plan's aggregates, under the limits that were `applied`. Joint tables limit no groups."""
        together = Bounding(1, applied.max_rows) if applied else Bounding()
        apart = Bounding(*applied.apart) if applied and applied.apart else together
        for plan in self.plans:
            if (part := part_of(plan, joint=True)).aggregates:
                yield replace(part, keys=()), together
            if (part := part_of(plan, joint=False)).aggregates:
                yield part, apart

    def cost(self, adjacency: Adjacency) -> Cost:
        if adjacency is self.adjacency:
            return Cost(self.epsilon, self.delta, self.rho, self.key_delta)
        if self.chooses_limits or self.loose:
            rho = self.rho * (_MOST_FOR_SUBSTITUTION if adjacency is Adjacency.SUBSTITUTE else 1)
        else:
            rho = exact(round_up(printed_above(self.planned.rho(adjacency) + self.rho_for_cut), _DIGITS))
        return Cost(epsilon_for(rho, self.delta - self.key_delta), self.delta, rho, self.key_delta)

    def guarantee(self, adjacency: Adjacency, unit: str) -> Guarantee:
        cost = self.cost(adjacency)
        return Guarantee(printed_above(cost.epsilon), printed_above(cost.delta), adjacency, unit)


def clamped(plan: Plan, aggregate: Aggregate) -> Clamped | None:
    if aggregate.value is None or aggregate.grid is None:
        return None
    return same_rows(plan), aggregate.value, aggregate.grid
