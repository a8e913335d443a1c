"""The ledger that a plan charges: the one that it names, or the one that it would create."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.options import Option, as_flag
from leakspan.core.rounding import exact
from leakspan.dossier.editions import Receipts, read_receipts, release_of
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.parts import Budget
from leakspan.dossier.payments import LEDGER_SUFFIX, Payment, earlier_payments
from leakspan.dossier.plan import Plan
from leakspan.ledger.accounts import Forecast, would_fit
from leakspan.ledger.book import Ledger, create_ledger, is_connection_string, open_ledger
from leakspan.ledger.costs import Charge, Envelope
from leakspan.ledger.errors import BudgetExceeded, NoLedger
from leakspan.ledger.statement import Statement, Status
from leakspan.ledger.terms import EnvelopeSizes, Terms, make_terms


@dataclass(frozen=True)
class Account:
    """`statement` is None until the ledger exists, and in a rehearsal, which never touches it.

    `name` is the `location` without a password.
    """

    location: str = field(repr=False)
    name: str
    terms: Terms
    statement: Statement | None

    def paid(self, request_id: str) -> bool:
        """The request was answered, or was interrupted after its charge."""
        entries = () if self.statement is None else self.statement.paid
        return any(entry.request_id == request_id and entry.status is not Status.FAILED for entry in entries)

    def answered(self, request_id: str) -> bool:
        return self.statement is not None and self.statement.answered(request_id)

    def answers(self, release: str) -> Iterator[bytes]:
        """What the ledger has answered for the release with this key, whatever its settings were."""
        for entry in () if self.statement is None else self.statement.paid:
            if entry.answer_digest is not None and release_of(entry.request_id or "") == release:
                yield open_ledger(self.location).answer(entry.number)

    def would_fit(self, charges: Iterable[Charge]) -> Forecast:
        return would_fit(self.terms, charges) if self.statement is None else self.statement.would_fit(charges)

    def why_refused(self, charge: Charge, forecast: Forecast) -> str:
        """The ledger's reason, and what a plan can do about it."""
        reason = str(forecast.reason)
        if charge.envelope not in self.terms.envelopes:
            reason = f"Over budget: the ledger has no envelope for {charge.envelope}."
        if self.statement is None:
            return f"{reason} The [budget] can still be raised: what the models ask is taken from it first."
        cap = self.terms.guarantee
        return (
            f"{reason} The ledger's cap and its `training` share were fixed at the first run, and a "
            "changed release, schema or table pays again. For the next period, run: leakspan budget renew "
            f"{shlex.quote(self.name)} --epsilon {cap.epsilon!r} --delta {cap.delta!r} --period NAME"
        )

    def opened(self) -> Ledger:
        """The ledger, created if need be. Another first run may create it at the same moment."""
        terms = self.terms
        if self.statement is None:
            try:
                return create_ledger(
                    self.location,
                    epsilon=terms.cap.epsilon,
                    delta=terms.cap.delta,
                    adjacency=terms.adjacency,
                    envelopes={name: (size.epsilon, size.delta) for name, size in terms.envelopes.items()},
                    population=terms.population,
                )
            except InputError:
                if _existing(self.location) is None:
                    raise
        return _with_cap(open_ledger(self.location), terms)


def account_of(file: Path, context: RunContext) -> Account | None:
    """The plan's ledger, or None if no release in it has an ε.

    A team's ledger must exist already: a plan creates only a file. It refuses to create one where there are
    signs that another has paid for this table, since the two caps would add up.
    """
    plan, budget = context.plan, context.plan.budget
    if budget is None or not plan.adds_noise:
        return None
    stated = stated_ledger(file, budget)
    location = stated if is_connection_string(stated) else str(file.parent / stated)
    if context.seed is None:
        # Read before the ledger, so that what a run beside this one has just paid is found in it.
        receipts = read_receipts(context.edition.file)
        payments = list(earlier_payments(file.parent, context.table, context.edition.table_hash))
        ledger = open_ledger(location) if is_connection_string(stated) else _existing(location)
        if ledger is not None:
            cap = make_terms(epsilon=budget.epsilon, delta=budget.delta, adjacency=budget.adjacency)
            statement = _with_cap(ledger, cap).statement()
            _require_same_ledger(ledger.name, statement, receipts)
            return Account(location, ledger.name, ledger.terms, statement)
    terms = make_terms(
        epsilon=budget.epsilon,
        delta=budget.delta,
        adjacency=budget.adjacency,
        envelopes=_envelopes(plan, budget),
        population=Path(plan.table).stem,
    )
    if context.seed is None:
        _require_first_payment(location, terms, receipts, payments)
    return Account(location, "" if is_connection_string(stated) else location, terms, None)


def stated_ledger(file: Path, budget: Budget) -> str:
    return budget.ledger or file.with_suffix(LEDGER_SUFFIX).name


def _existing(location: str) -> Ledger | None:
    with suppress(NoLedger):
        return open_ledger(location)
    return None


def _with_cap(ledger: Ledger, terms: Terms) -> Ledger:
    if (ledger.terms.cap, ledger.adjacency) != (terms.cap, terms.adjacency):
        cap = ledger.terms.guarantee
        raise InputError(
            f"{ledger.name} has the cap ε = {cap.epsilon:g}, δ = {cap.delta:g} under {cap.adjacency} "
            "adjacency, and a cap never changes within a period. Write the same in the plan, or open a new "
            "period with `leakspan budget renew`."
        )
    return ledger


def _require_same_ledger(name: str, statement: Statement, receipts: Receipts) -> None:
    if receipts.head is not None and all(link.digest != receipts.head for link in statement.links):
        raise _lost(f"{name} is another ledger, or an older copy of it", receipts)


def _require_first_payment(location: str, terms: Terms, own: Receipts, payments: Sequence[Payment]) -> None:
    if own.editions:
        raise _lost(f"there is no ledger at {location}", own)
    if not payments:
        return
    payment = next((each for each in payments if each.ledger), payments[0])
    advice = f'Write ledger = "{payment.ledger}"' if payment.ledger else "Give that plan's ledger as `ledger`"
    cap, training = terms.guarantee, terms.envelopes.get(Envelope.TRAINING)
    command = (
        f"leakspan budget init {shlex.quote(location)} --epsilon {cap.epsilon!r} --delta {cap.delta!r} "
        f"--adjacency {cap.adjacency}"
    )
    if training is not None:
        size = f"{float(training.epsilon)!r},{float(training.delta)!r}"
        command += f" {as_flag(Option('envelopes', {'training': size}))}"
    raise PrivacyError(
        f"{payment.evidence} shows that releases from this table were already paid for, but this plan would "
        f"start a new ledger, {location}. {advice} under [budget], and put that ledger back if it was moved. "
        f"Nothing was spent. For a second budget, whose cap adds to the first, create it yourself: {command}"
    )


def _lost(cause: str, receipts: Receipts) -> PrivacyError:
    return PrivacyError(
        f"{receipts.file} shows that this plan has already used {receipts.ledger or 'a ledger'}, but "
        f"{cause}. Put the ledger back, or give its new place as `ledger` under [budget]. Nothing was spent. "
        f"For a second budget, whose cap adds to the first, delete {receipts.file.name}."
    )


def _envelopes(plan: Plan, budget: Budget) -> EnvelopeSizes:
    if budget.training is not None:
        return {Envelope.TRAINING: budget.training}
    asked = [
        set_aside(wanted, budget)
        for place, wanted in plan.releases()
        if (set_aside := kind_of(place.kind).set_aside) is not None
    ]
    if not asked:
        return {}
    epsilon = sum(exact(each) for each, _ in asked)
    delta = sum(exact(each) for _, each in asked)
    if epsilon > exact(budget.epsilon) or delta > exact(budget.delta):
        raise BudgetExceeded(
            f"Over budget: the models alone need ε = {float(epsilon):g}, δ = {float(delta):g}, but the cap "
            f"is ε = {budget.epsilon:g}, δ = {budget.delta:g}. Nothing was spent."
        )
    return {Envelope.TRAINING: (epsilon, delta)}
