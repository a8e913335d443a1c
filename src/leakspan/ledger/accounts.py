"""Whether charges fit a ledger's terms. Nothing here touches a store.

Each envelope is an interactive (ε, δ)-private mechanism (see `privacy_filter`). Such mechanisms may be
interleaved at the cost of their ε and δ added up (Vadhan and Zhang 2023; Lyu 2022), which is within the
cap. Only costs under the ledger's own adjacency and unit are ever added.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from leakspan.core.errors import PrivacyError
from leakspan.core.guarantee import Guarantee
from leakspan.core.options import option
from leakspan.core.rounding import round_down, round_up
from leakspan.ledger.amounts import Allowance, printed_above, printed_below
from leakspan.ledger.costs import Charge, Cost, Debit, Envelope
from leakspan.ledger.errors import BudgetExceeded
from leakspan.ledger.privacy_filter import Filter, Rule
from leakspan.ledger.terms import Terms

_DIGITS = 6
_RENEW = "`budget renew` opens a new period, whose cap adds to this one's."


@dataclass(frozen=True)
class Renewal:
    """What holds in a ledger that was renewed: the `cap` of the current `period`, and the `total` of all."""

    period: str
    cap: Guarantee
    total: Guarantee


@dataclass(frozen=True)
class Forecast:
    """What a list of charges would do. `refused` is the position of the first that would not fit."""

    spent: Allowance
    refused: int | None = None
    reason: str | None = None
    renewal: Renewal | None = None

    @property
    def fits(self) -> bool:
        return self.refused is None


@dataclass(frozen=True)
class Accounts:
    terms: Terms
    filters: Mapping[Envelope, Filter]

    @property
    def spent(self) -> Allowance:
        return sum((envelope.spent for envelope in self.filters.values()), Allowance())

    def after(self, charge: Charge | Debit) -> "Accounts":
        """The accounts with `charge` added. Raises `PrivacyError` with the reason if it is refused."""
        cost = self._cost(charge)
        envelope = Envelope(charge.envelope)
        if envelope not in self.filters:
            raise BudgetExceeded(
                f"This ledger has no envelope for {envelope}, and envelopes are fixed at its creation. "
                f"Make room with: leakspan budget init LEDGER … --envelope {envelope}=EPSILON,DELTA. "
                "--force replaces a ledger that has charged nothing; otherwise `budget renew` opens a new "
                "period, whose cap adds to this one's for the same people."
            )
        added = self.filters[envelope].after(cost)
        if added is None:
            raise BudgetExceeded(self._shortfall(envelope, cost))
        return Accounts(self.terms, {**self.filters, envelope: added})

    def after_all(self, charges: Sequence[Charge | Debit]) -> "Accounts | None":
        """As `after` on each charge in turn, but quick. None if one is refused: `forecast` says which."""
        filters = dict(self.filters)
        try:
            for envelope in Envelope:
                if costs := [self._cost(each) for each in charges if each.envelope is envelope]:
                    added = filters[envelope].after(*costs) if envelope in filters else None
                    if added is None:
                        return None
                    filters[envelope] = added
        except PrivacyError:
            return None
        return Accounts(self.terms, filters)

    def forecast(self, charges: Iterable[Charge | Debit]) -> Forecast:
        accounts = self
        for position, charge in enumerate(charges):
            try:
                accounts = accounts.after(charge)
            except PrivacyError as refusal:
                return Forecast(accounts.spent, position, str(refusal))
        return Forecast(accounts.spent)

    def _cost(self, charge: Charge | Debit) -> Cost:
        if charge.rehearsal:
            raise PrivacyError(
                "A seeded run is a rehearsal: it has no guarantee for a ledger to charge. To release, "
                f"leave out {option('seed')}. To rehearse, leave out {option('ledger')} and state the "
                f"{option('adjacency')}."
            )
        if charge.unit != self.terms.unit:
            raise PrivacyError(
                f"This release protects one {charge.unit}, but the ledger's cap is for one "
                f"{self.terms.unit}. Costs for different units do not add up; use a ledger for that unit."
            )
        cost = charge.under(self.terms.adjacency)
        if cost is None:
            raise BudgetExceeded(
                f"This release has no finite cost under the ledger's {self.terms.adjacency} adjacency."
            )
        return cost

    def _shortfall(self, envelope: Envelope, cost: Cost) -> str:
        room = self.filters[envelope].room
        needed = (round_up(printed_above(value), _DIGITS) for value in (cost.epsilon, cost.delta))
        left = (round_down(printed_below(value), _DIGITS) for value in (room.epsilon, room.delta))
        figures = "ε = {:g}, δ = {:g}"
        state = f"has room for {figures.format(*left)}"
        if self.filters[envelope].is_used_up:
            state, advice = "is used up", _RENEW
        elif cost.delta and not self.filters[envelope].size.delta:
            advice = f"Only releases with δ = 0 fit. {_RENEW}"
        elif cost.epsilon > room.epsilon:
            advice = "Ask for that much or less."
        else:
            advice = "Ask for a smaller δ." if room.delta else "Only releases with δ = 0 fit."
        return (
            f"Over budget: this release needs {figures.format(*needed)}, but the {envelope} envelope "
            f"{state} ({self.terms.adjacency} adjacency, per {self.terms.unit}). {advice}"
        )


def open_accounts(terms: Terms) -> Accounts:
    # Training runs are few and each is accounted tightly as (ε, δ), so concentration would gain nothing.
    rules = {Envelope.STATISTICS: Rule.UNDECIDED, Envelope.TRAINING: Rule.SUMS}
    return Accounts(terms, {name: Filter(size, rules[name]) for name, size in terms.envelopes.items()})


def would_fit(terms: Terms, charges: Iterable[Charge]) -> Forecast:
    """Whether a new ledger with these terms would admit these charges, in this order."""
    return open_accounts(terms).forecast(charges)
