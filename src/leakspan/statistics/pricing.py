"""How much noise each measure gets, and what the whole query then costs under each adjacency.

The measures of a query are fixed before any is drawn, so their costs add: ε for Laplace noise, ρ in zCDP.
Everything is a fraction, and every scale is rounded towards more noise.

With unknown keys, a group is published if its count of people plus Laplace noise reaches a threshold. Each of
two neighbours publishes a key that the other lacks with some probability, p or q, of at most δ. Outside that
event both choose among the same keys, and the choice is one more Laplace measure. So for any set of outputs
P ≤ e^ε·Q + p + max(0, q − p): substitution, where both tables have such keys, also costs δ only once.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from statistics import NormalDist

from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.options import option
from leakspan.core.rounding import exact
from leakspan.ledger.amounts import printed_above
from leakspan.ledger.costs import Cost
from leakspan.ledger.privacy_filter import epsilon_for, largest_rho
from leakspan.mechanisms.noise import gaussian_half_width, laplace_half_width
from leakspan.mechanisms.selection import key_threshold
from leakspan.statistics.measures import (
    HEADCOUNT,
    QUANTILE_STEPS,
    Bounding,
    Measure,
    Quantile,
    Sensitivity,
    choose_measures,
    sensitivity,
)
from leakspan.statistics.plan import Aggregate, Plan
from leakspan.statistics.splitting import with_splits

# A quantile is drawn three times: its value, and the two ends of its interval.
QUANTILE_DRAWS = 3

_SHARP_EPSILON, _FINE_STEPS = 100, 10**7


class Law(StrEnum):
    LAPLACE = "laplace"
    GAUSSIAN = "gaussian"
    EXPONENTIAL = "exponential"


@dataclass(frozen=True)
class Noise:
    """`scale` is Laplace's scale, the Gaussian's σ, or 1/weight in the exponential mechanism.

    A total of several noisy numbers has the sum of that many `draws`.
    """

    law: Law
    scale: Fraction
    draws: int = 1

    def epsilon(self, moved: Sensitivity) -> Fraction:
        """The pure ε, which Gaussian noise lacks. One draw of the exponential mechanism costs 2Δ·weight."""
        return _epsilon_factor(self.law) * moved.l1 / self.scale

    def rho(self, moved: Sensitivity) -> Fraction:
        """The zCDP cost. A coordinate moved by d costs d²/(2·scale²) per draw, for each kind of noise.

        That is ε²/2 for Laplace noise, ε²/8 for the exponential mechanism, and Δ²/2σ² for Gaussian noise."""
        return _rho_factor(self.law) * moved.l2_squared / self.scale**2


@dataclass(frozen=True)
class Selection:
    """Private partition selection: keep a key when its count of people plus `noise` reaches `threshold`."""

    noise: Noise
    threshold: int
    delta: Fraction


@dataclass(frozen=True)
class Mechanism:
    """A plan with its noise: what is measured in each group, and how noisily.

    `sources` holds the measure of each of the plan's aggregates, and `noises` one entry per measure.
    """

    plan: Plan
    bounding: Bounding
    sources: tuple[Measure, ...]
    noises: dict[Measure, Noise]
    selection: Selection | None
    adjacency: Adjacency
    epsilon: Fraction
    conversion_delta: Fraction
    """The δ at which ρ converts to ε, if there is Gaussian noise; otherwise 0."""

    def source_of(self, aggregate: Aggregate) -> Measure:
        return self.sources[self.plan.aggregates.index(aggregate)]

    def sensitivity(self, measure: Measure, adjacency: Adjacency) -> Sensitivity:
        return sensitivity(measure.reach, self.bounding.max_groups, self.plan.group_count, adjacency)

    def cost(self, adjacency: Adjacency) -> Cost:
        drawn = [*self.noises.items(), *([(HEADCOUNT, self.selection.noise)] if self.selection else [])]
        moved = [(noise, self.sensitivity(measure, adjacency)) for measure, noise in drawn]
        rho = sum((noise.rho(each) for noise, each in moved), Fraction(0))
        key_delta = self.selection.delta if self.selection else Fraction(0)
        if not self.conversion_delta:
            return Cost(sum((noise.epsilon(each) for noise, each in moved), Fraction(0)), key_delta, rho)
        # Under its own adjacency, ρ was derived from ε; converting it back would only lose digits.
        epsilon = self.epsilon if adjacency is self.adjacency else epsilon_for(rho, self.conversion_delta)
        return Cost(epsilon, self.conversion_delta + key_delta, rho, key_delta)

    def guarantee(self, adjacency: Adjacency, unit: str) -> Guarantee:
        cost = self.cost(adjacency)
        return Guarantee(printed_above(cost.epsilon), printed_above(cost.delta), adjacency, unit)


def measures_for(
    plan: Plan, bounding: Bounding, sharing: bool, epsilon: Fraction = Fraction(0)
) -> tuple[Measure, ...]:
    if not sharing:
        return choose_measures(plan, bounding)
    # Where noise moves a quantile by far less than a row, its grid would be the larger error.
    sharp = epsilon >= _SHARP_EPSILON * bounding.max_groups * bounding.max_rows * len(plan.aggregates)
    return with_splits(
        plan, bounding, choose_measures(plan, bounding, _FINE_STEPS if sharp else QUANTILE_STEPS)
    )


def price(
    plan: Plan,
    bounding: Bounding,
    adjacency: Adjacency,
    epsilon: Fraction,
    delta: Fraction,
    law: Law,
    *,
    sharing: bool = False,
) -> Mechanism:
    """Split (`epsilon`, `delta`) evenly between the measures and, if keys are unknown, their selection.

    Without `sharing`, the measures are those that version 0.1.0 chose, and that its ledgers paid for.
    """
    selecting, gaussian = plan.group_count is None, law is Law.GAUSSIAN
    if not delta and (selecting or gaussian):
        raise InputError(
            _NO_DELTA_FOR_KEYS if selecting else f"Gaussian noise needs a {option('delta')} above 0."
        )
    conversion_delta = delta / (1 + selecting) if gaussian else Fraction(0)
    sources = measures_for(plan, bounding, sharing, epsilon)
    measures = list(dict.fromkeys(sources))
    share = (largest_rho(epsilon, conversion_delta) if gaussian else epsilon) / (len(measures) + selecting)
    if not share:
        raise InputError("This epsilon is too small for Gaussian noise. Ask for more, or for Laplace noise.")

    def noise_for(measure: Measure, its_law: Law) -> Noise:
        moved = sensitivity(measure.reach, bounding.max_groups, plan.group_count, adjacency)
        if gaussian:
            return Noise(its_law, _root_above(_rho_factor(its_law) * moved.l2_squared / share))
        return Noise(its_law, _epsilon_factor(its_law) * moved.l1 / share)

    noises = {
        each: noise_for(each, Law.EXPONENTIAL if isinstance(each, Quantile) else law) for each in measures
    }
    selection = None
    if selecting:
        noise, key_delta = noise_for(HEADCOUNT, Law.LAPLACE), delta - conversion_delta
        selection = Selection(noise, key_threshold(noise.scale, bounding.max_groups, key_delta), key_delta)
    return Mechanism(plan, bounding, sources, noises, selection, adjacency, epsilon, conversion_delta)


def noisiness(parts: Sequence[Mechanism], alpha: float) -> float:
    """The logarithm of the product of the intervals' widths, by which two laws of noise are compared."""

    def spread(noise: Noise) -> float:
        return float(noise.scale) if noise.law is Law.EXPONENTIAL else half_width(noise, alpha) + 0.5

    return sum(math.log(spread(noise)) for part in parts for noise in part.noises.values())


@functools.lru_cache(maxsize=256)
def half_width(noise: Noise, alpha: float) -> int:
    """The smallest w such that one draw of additive noise leaves [−w, w] with probability at most `alpha`.

    For a sum of n draws it is √n times the half-width of continuous noise, and up to a unit more. At these
    levels one Laplace draw has heavier tails than a sum of the same variance; the tests check the exact law.
    """
    if noise.draws > 1:
        tail = -NormalDist().inv_cdf(alpha / 2) if noise.law is Law.GAUSSIAN else -math.log(alpha)
        return math.floor(math.sqrt(noise.draws) * noise.scale * tail + 0.9)
    if noise.law is Law.GAUSSIAN:
        return gaussian_half_width(noise.scale**2, alpha)
    return laplace_half_width(noise.scale, alpha)


_NO_DELTA_FOR_KEYS = (
    "The keys of this query are not public, and selecting them privately needs a δ above 0. List the "
    f"column's `values` in the schema or in WHERE … IN (…), or use a ledger and a {option('delta')} above 0."
)


def _epsilon_factor(law: Law) -> int:
    return 2 * QUANTILE_DRAWS if law is Law.EXPONENTIAL else 1


def _rho_factor(law: Law) -> Fraction:
    return Fraction(QUANTILE_DRAWS if law is Law.EXPONENTIAL else 1, 2)


def _root_above(square: Fraction) -> Fraction:
    root = exact(math.sqrt(square))
    while root**2 < square:
        root = exact(math.nextafter(float(root), math.inf))
    return root
