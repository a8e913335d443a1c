"""A whole query with its noise: which plans are measured, and which are sums of a finer one's groups.

A subtotal of counts, sums, means or spreads is worked out from the noisy groups that it is made of. It then
costs nothing, and agrees with them. The other plans share ε. All are fixed before any noise is drawn, so
their costs add.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.ledger.amounts import printed_above
from leakspan.ledger.costs import Cost
from leakspan.statistics.measures import Bounding
from leakspan.statistics.plan import Aggregate, Figure, Plan, Query, Statistic
from leakspan.statistics.pricing import Law, Mechanism, measures_for, price


@dataclass(frozen=True)
class Composition:
    """The one object that is charged, run and attacked: a `query`, and a mechanism for each measured plan."""

    query: Query
    parts: tuple[Mechanism, ...]

    def cost(self, adjacency: Adjacency) -> Cost:
        costs = [part.cost(adjacency) for part in self.parts]
        names = ("epsilon", "delta", "rho", "rho_delta")
        return Cost(*(sum((getattr(cost, name) for cost in costs), Fraction(0)) for name in names))

    def guarantee(self, adjacency: Adjacency, unit: str) -> Guarantee:
        cost = self.cost(adjacency)
        return Guarantee(printed_above(cost.epsilon), printed_above(cost.delta), adjacency, unit)

    def home(self, figure: Figure) -> int:
        """The part that a figure comes from: its own plan's, or else that of the finest one."""
        plan, aggregate = self.query.plans[figure.plan], figure.aggregate
        parts = {at: part.plan for at, part in enumerate(self.parts) if aggregate in part.plan.aggregates}
        own = [at for at, other in parts.items() if other.reads_as(plan) and other.keys == plan.keys]
        finer = [at for at, other in parts.items() if _adds_up_to(other, plan, aggregate)]
        return own[0] if own else max(finer, key=lambda at: len(parts[at].keys))

    @property
    def has_totals(self) -> bool:
        """Whether some figure is a sum of groups."""
        figures = (figure for select in self.query.selects for figure in select.figures)
        return any(len(self.parts[self.home(each)].plan.keys) > len(each.keys) for each in figures)


def compose(
    query: Query,
    bounding: Callable[[Plan], Bounding],
    adjacency: Adjacency,
    epsilon: Fraction,
    delta: Fraction,
    law: Law,
    *,
    sharing: bool = True,
) -> Composition:
    """Split ε evenly between all measures and selections of keys, and δ between the plans that need it."""
    plans = _measured(query.plans)
    shares = [
        len(set(measures_for(each, bounding(each), sharing))) + (each.group_count is None) for each in plans
    ]
    needs = [(law is Law.GAUSSIAN) + (plan.group_count is None) for plan in plans]
    parts = (
        price(plan, bounding(plan), adjacency, its_epsilon, its_delta, law, sharing=sharing)
        for plan, its_epsilon, its_delta in zip(
            plans, _divided(epsilon, shares), _divided(delta, needs), strict=True
        )
    )
    return Composition(query, tuple(parts))


def _divided(amount: Fraction, weights: list[int]) -> list[Fraction]:
    """Parts that add up to `amount`, and are decimals: a ledger would round a third upwards."""
    marks = [round(Fraction(mark, sum(weights) or 1), 9) for mark in itertools.accumulate(weights, initial=0)]
    return [amount * (end - start) for start, end in itertools.pairwise(marks)]


def _measured(plans: tuple[Plan, ...]) -> list[Plan]:
    """The plans, with each aggregate moved to the finest plan whose groups add up to its own."""
    moved: list[dict[Aggregate, None]] = [{} for _ in plans]
    for own, plan in enumerate(plans):
        for aggregate in plan.aggregates:
            finer = [at for at, other in enumerate(plans) if _adds_up_to(other, plan, aggregate)]
            moved[max(finer, key=lambda at: len(plans[at].keys), default=own)][aggregate] = None
    return [replace(plan, aggregates=tuple(held)) for plan, held in zip(plans, moved, strict=True) if held]


def _adds_up_to(finer: Plan, plan: Plan, aggregate: Aggregate) -> bool:
    """A person is in several groups, and a quantile is no sum. Selected keys leave groups out."""
    additive = aggregate.statistic not in (Statistic.PEOPLE, Statistic.QUANTILE)
    within = finer.reads_as(plan) and all(key in finer.keys for key in plan.keys)
    return additive and within and finer.group_count is not None
