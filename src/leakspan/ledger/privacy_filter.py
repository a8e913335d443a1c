"""The rule that admits or refuses a charge on one envelope (ε, δ). It is part of the stored format.

Claim: all that the rule admits is (ε, δ)-differentially private together, even if each release and its
cost were chosen after seeing the earlier answers. Two filters are known to allow such choices:

- Sums. Admit while Σεᵢ ≤ ε and Σδᵢ ≤ δ′. This is (ε, δ′)-private (Rogers, Roth, Ullman, Vadhan 2016).
- Concentration. Admit while Σρᵢ ≤ ρ and their Σδᵢ ≤ δ″. This is δ″-approximately ρ-zCDP (Whitehouse,
  Ramdas, Rogers, Wu 2023), hence (ε, δ″ + δ‴)-private if ρ converts to ε at δ‴.

Sums suit a few large releases and concentration many small ones. Taking the better one afterwards
costs their δ added up, so we set δ′ = δ″ = δ‴ = δ/3 and admit a charge while either filter admits the
whole history. Proof: totals only grow, so a transcript that ends within a filter was within it all
along, and has the same probability, on either table, as when that filter runs alone. Split any event
into the transcripts that end within the first filter and the rest, which end within the second. Each
part obeys P ≤ e^ε·Q + its filter's δ; add the two.

The first charge is chosen before the envelope has answered anything, so it may pick the rule at no cost.
It picks sums alone, with the whole of δ, if that would admit more charges like itself.
"""

import functools
import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fractions import Fraction

from leakspan.core.rounding import exact, round_down, round_up
from leakspan.ledger.amounts import Allowance, total
from leakspan.ledger.costs import Cost

# Every Rényi order gives a valid conversion; this grid comes within 0.1 % of the best.
_ORDERS = tuple(1 + 1.05**power for power in range(-150, 400))
_FLOAT_MARGIN = 1e-9
_DIGITS = 6
# Rounding leaves crumbs of ε. Room below both of these is of no use.
_LEAST_USEFUL_SHARE, _LEAST_USEFUL_EPSILON = Fraction(1, 1000), Fraction(1, 100)


class Rule(StrEnum):
    UNDECIDED = "undecided"
    SUMS = "sums"
    SUMS_OR_CONCENTRATION = "sums-or-concentration"


@dataclass(frozen=True)
class Filter:
    """An envelope, and the totals of the charges on it."""

    size: Allowance
    rule: Rule = Rule.UNDECIDED
    sums: Allowance = field(default_factory=Allowance)
    rho: Fraction = Fraction(0)
    rho_delta: Fraction = Fraction(0)

    def after(self, *costs: Cost) -> "Filter | None":
        """The filter with one or more `costs` added in turn, or None if one does not fit.

        Totals only grow, so each cost fitted in its turn exactly if all of them fit in the end.
        """
        added = Filter(
            self.size,
            self._rule_for(costs[0]) if self.rule is Rule.UNDECIDED else self.rule,
            self.sums + Allowance(total(each.epsilon for each in costs), total(each.delta for each in costs)),
            self.rho + total(each.rho for each in costs),
            self.rho_delta + total(each.rho_delta for each in costs),
        )
        return added if added._within_sums or added._within_concentration else None

    @property
    def spent(self) -> Allowance:
        """The budget used, by whichever filter shows the least ε. The guarantee is the envelope's size."""
        gauges = [self.sums] if self._within_sums else []
        if self._within_concentration:
            epsilon = min(epsilon_for(self.rho, self._third), self.size.epsilon)
            gauges.append(Allowance(epsilon, self._third + self.rho_delta))
        return min(gauges, key=lambda gauge: gauge.epsilon)

    @property
    def room(self) -> Allowance:
        """The largest (ε, δ)-private release that still fits."""
        rooms = [self._sums_limit - self.sums] if self._within_sums else []
        if self._within_concentration:
            epsilon = math.sqrt(2 * (self._rho_limit - self.rho)) * (1 - _FLOAT_MARGIN)
            rooms.append(Allowance(exact(round_down(epsilon, _DIGITS)), self._third - self.rho_delta))
        return max(rooms, key=lambda room: room.epsilon)

    @property
    def is_used_up(self) -> bool:
        """Whether nothing useful is left. It is only for the words: `after` still admits what fits."""
        return self.room.epsilon < min(self.size.epsilon * _LEAST_USEFUL_SHARE, _LEAST_USEFUL_EPSILON)

    @property
    def _third(self) -> Fraction:
        return self.size.delta / 3

    @property
    def _sums_limit(self) -> Allowance:
        shared = self.rule is Rule.SUMS_OR_CONCENTRATION
        return replace(self.size, delta=self._third) if shared else self.size

    @property
    def _rho_limit(self) -> Fraction:
        return largest_rho(self.size.epsilon, self._third)

    @property
    def _within_sums(self) -> bool:
        return self._sums_limit.covers(self.sums)

    @property
    def _within_concentration(self) -> bool:
        shared = self.rule is Rule.SUMS_OR_CONCENTRATION
        return shared and self.rho <= self._rho_limit and self.rho_delta <= self._third

    def _rule_for(self, first: Cost) -> Rule:
        if not self.size.delta:
            return Rule.SUMS
        by_epsilon = _repeats(first.epsilon, self.size.epsilon)
        alone = min(by_epsilon, _repeats(first.delta, self.size.delta))
        summed = min(by_epsilon, _repeats(first.delta, self._third))
        concentrated = min(_repeats(first.rho, self._rho_limit), _repeats(first.rho_delta, self._third))
        return (
            Rule.SUMS_OR_CONCENTRATION if concentrated and max(summed, concentrated) >= alone else Rule.SUMS
        )


@functools.lru_cache(maxsize=64)
def largest_rho(epsilon: Fraction, delta: Fraction) -> Fraction:
    """A ρ such that ρ-zCDP implies (ε, δ)-differential privacy, for δ above 0."""
    allowed = float(epsilon) * (1 - _FLOAT_MARGIN)
    best = max((allowed - _conversion_term(order, delta)) / order for order in _ORDERS)
    return exact(round_down(max(best, 0.0) * (1 - _FLOAT_MARGIN), _DIGITS))


def epsilon_for(rho: Fraction, delta: Fraction) -> Fraction:
    """An ε such that ρ-zCDP implies (ε, δ)-differential privacy, for δ above 0."""
    best = min(order * float(rho) + _conversion_term(order, delta) for order in _ORDERS)
    return exact(round_up(max(best, 0.0) * (1 + _FLOAT_MARGIN), _DIGITS))


def _conversion_term(order: float, delta: Fraction) -> float:
    """ρ-zCDP implies ε = order·ρ + this (Canonne, Kamath, Steinke 2020)."""
    log_delta = math.log(delta.numerator) - math.log(delta.denominator)
    return math.log1p(-1 / order) - (math.log(order) + log_delta) / (order - 1)


def _repeats(part: Fraction, whole: Fraction) -> float:
    return whole // part if part else math.inf
