"""How a budget ρ is shared between all that a bulletin measures.

Every error is counted as the half-width of an interval, in rows: a sum's is divided by the most that one row
adds, and a quantile's is an error in rank. Each part's weighted, squared errors add up to L/ρ if it gets ρ,
so their total is least when it gets a share that goes as √L. Costs in zCDP add, whatever the kind of noise.
"""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from leakspan.core.errors import PrivacyError
from leakspan.core.guarantee import Adjacency
from leakspan.core.options import option
from leakspan.mechanisms.selection import key_threshold
from leakspan.statistics import limits as query_limits
from leakspan.statistics.bulletins import limits
from leakspan.statistics.bulletins.joint import Family, Joint, cell_count, is_joint, plan_joint
from leakspan.statistics.measures import Bounding, Quantile
from leakspan.statistics.noising import ALPHA
from leakspan.statistics.plan import Plan
from leakspan.statistics.preview import bounding_for
from leakspan.statistics.pricing import Law, Mechanism, Noise, Selection, price
from leakspan.statistics.quantiles import rank_margin

_NORMAL_95 = 1.96
# Keys that are not public are taken to make so many groups, each with an error of half the threshold.
_NOMINAL_GROUPS = 20
_NOMINAL_PRICE = Fraction(1, 100), Fraction(1, 10**6)
_FLOAT_MARGIN = 1e-9


@dataclass(frozen=True, eq=False)
class Sharing:
    """All that is measured, with its noise: `joints` by `same_rows`, and the rest `apart` by `identity`."""

    joints: Mapping[Hashable, Joint]
    apart: Mapping[Hashable, Mechanism]

    def rho(self, adjacency: Adjacency) -> Fraction:
        together = (joint.rho(each, adjacency) for joint in self.joints.values() for each in joint.families)
        return sum((*together, *(each.cost(adjacency).rho for each in self.apart.values())), Fraction(0))


def same_rows(plan: Plan) -> Hashable:
    return plan.source, plan.where


def identity(plan: Plan) -> Hashable:
    return same_rows(plan), plan.keys, plan.aggregates


def part_of(plan: Plan, *, joint: bool) -> Plan:
    """The plan with only its joint aggregates, or only the others."""
    return replace(plan, aggregates=tuple(each for each in plan.aggregates if is_joint(plan, each) is joint))


def share_noise(
    wanted: Sequence[tuple[Plan, float]],
    bounding: Bounding,
    joint_rows: int,
    adjacency: Adjacency,
    rho: Fraction,
    key_delta: Fraction,
    incomplete: Collection[str],
) -> Sharing:
    """Noise for these plans, each with its weight, that costs at most `rho` and `key_delta` in all.

    A person weighs at most `joint_rows` rows in joint tables. `bounding` limits them in the others.
    """
    query_limits.MAX_ROWS.check(joint_rows, f"Lower {option('max_groups')} or {option('max_rows')}.")
    together: dict[Hashable, list[tuple[Plan, float]]] = {}
    alone: dict[Hashable, tuple[Plan, float]] = {}
    for plan, weight in wanted:
        if (part := part_of(plan, joint=True)).aggregates:
            together.setdefault(same_rows(part), []).append((part, weight))
        if (part := part_of(plan, joint=False)).aggregates:
            alone[identity(part)] = part, weight + alone.get(identity(part), (part, 0))[1]
    joints = {rows: plan_joint(plans, joint_rows, adjacency, incomplete) for rows, plans in together.items()}
    families = [(joint, *each) for joint in joints.values() for each in joint.families.items()]
    limits.CELLS.check(
        sum(cell_count(each.design.sizes, what, each.importance) for _, what, each in families)
    )

    selecting = sum(plan.group_count is None for plan, _ in alone.values())
    each_delta = key_delta / max(selecting, 1)
    apart = {name: _at_unit_cost(plan, bounding, adjacency, each_delta) for name, (plan, _) in alone.items()}
    roots = {name: math.sqrt(alone[name][1] * _loss(each)) for name, each in apart.items()}
    whole = sum(roots.values()) + sum(_NORMAL_95 * math.sqrt(family.loss) for _, _, family in families)
    rate = float(rho) * (1 - _FLOAT_MARGIN) / whole

    def shared(family: Family) -> Family:
        return replace(family, design=family.design.scaled(rate * _NORMAL_95 * math.sqrt(family.loss)))

    sharing = Sharing(
        {
            rows: replace(joint, families={what: shared(each) for what, each in joint.families.items()})
            for rows, joint in joints.items()
        },
        {name: _scaled(each, rate * roots[name], each_delta) for name, each in apart.items()},
    )
    if sharing.rho(adjacency) > rho:
        raise PrivacyError(
            "The noise of this bulletin costs more than its budget. This is a bug in leakspan."
        )
    return sharing


def _at_unit_cost(plan: Plan, bounding: Bounding, adjacency: Adjacency, key_delta: Fraction) -> Mechanism:
    limited = bounding_for(plan, bounding.max_groups, bounding.max_rows, False)
    nominal = price(plan, limited, adjacency, *_NOMINAL_PRICE, Law.GAUSSIAN)
    return _scaled(nominal, 1 / float(nominal.cost(adjacency).rho), key_delta)


def _scaled(mechanism: Mechanism, factor: float, key_delta: Fraction) -> Mechanism:
    """The same measures at `factor` times the ρ. Only the ρ of its cost means anything afterwards."""

    def scaled(noise: Noise) -> Noise:
        return Noise(noise.law, Fraction(float(noise.scale) / math.sqrt(factor)))

    selection = mechanism.selection
    if selection is not None:
        noise = scaled(selection.noise)
        selection = Selection(
            noise, key_threshold(noise.scale, mechanism.bounding.max_groups, key_delta), key_delta
        )
    noises = {measure: scaled(noise) for measure, noise in mechanism.noises.items()}
    return replace(mechanism, noises=noises, selection=selection)


def _loss(mechanism: Mechanism) -> float:
    errors = [] if mechanism.selection is None else [mechanism.selection.threshold / 2]
    for measure in mechanism.sources:
        noise = mechanism.noises[measure]
        if isinstance(measure, Quantile):
            # Margins are whole rows, so this one is taken at a far larger scale.
            errors.append(rank_margin(measure, Noise(noise.law, 1000 * noise.scale), ALPHA) / 1000)
        else:
            one_row = max(-measure.reach.low, measure.reach.high) / measure.max_rows
            errors.append(_NORMAL_95 * float(noise.scale) / one_row)
    return (mechanism.plan.group_count or _NOMINAL_GROUPS) * sum(error**2 for error in errors)
