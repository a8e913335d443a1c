"""A ledger as it stands. No total is stored: each is derived by checking and replaying the chain."""

import functools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from leakspan.core.errors import InputError, LeakspanError
from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.results import Result
from leakspan.ledger import limits
from leakspan.ledger.accounts import Accounts, Forecast, Renewal, open_accounts
from leakspan.ledger.amounts import Allowance
from leakspan.ledger.chain import Event, Link, Record, digest_after, parse_charge, parse_debit, parse_terms
from leakspan.ledger.costs import Charge, Debit
from leakspan.ledger.errors import LedgerDamaged
from leakspan.ledger.terms import Terms, checked_name

_FIRST_PERIOD = "first"
_EVENTS = {event.value: event for event in Event}
_HEAD = re.compile(r"[0-9a-f]{64}")


class Status(StrEnum):
    """Every status but REFUSED was paid for. UNANSWERED is still running, or was interrupted."""

    ANSWERED = "answered"
    UNANSWERED = "unanswered"
    FAILED = "failed"
    REFUSED = "refused"


@dataclass(frozen=True)
class Entry(Result):
    """One request, and the stored `record` that began it."""

    number: int
    time: str
    who: str
    status: Status
    description: str
    record: str = field(repr=False)
    request_id: str | None
    reason: str | None = None
    answer_digest: str | None = None

    @functools.cached_property
    def charge(self) -> Charge | None:
        """None if the request was refused before it had a price."""
        record = json.loads(self.record)
        return parse_charge(record["charge"]) if "charge" in record else None


@dataclass(frozen=True)
class Period:
    """A cap with its totals. It was opened by the record `entry`, and pays until the next is opened."""

    name: str
    entry: int
    time: str
    accounts: Accounts

    @property
    def cap(self) -> Allowance:
        return self.accounts.terms.cap


@dataclass(frozen=True)
class Statement(Result):
    """A ledger after checking: every hash is right, and every charge fitted when it was made.

    `accounts` holds the current period's terms and the totals of each envelope, `entries` all requests in
    order, `links` the stored records of the hash chain, and `periods` every period, the current one last.
    """

    accounts: Accounts
    entries: tuple[Entry, ...]
    links: tuple[Link, ...] = field(repr=False)
    periods: tuple[Period, ...] = ()

    @property
    def terms(self) -> Terms:
        return self.accounts.terms

    @property
    def total(self) -> Allowance:
        """The caps of all periods, added up.

        Each period is (ε, δ)-private at its cap, whatever came before it, and such guarantees add up even
        if each cap is chosen after the earlier answers (Rogers, Roth, Ullman, Vadhan 2016). A closed period
        counts for its whole cap: what it spent was chosen adaptively, and is no guarantee.
        """
        return sum((period.cap for period in self.periods[:-1]), self.terms.cap)

    @property
    def guarantee(self) -> Guarantee:
        """What holds for a person who is in the data of every period."""
        return replace(self.terms, cap=self.total).guarantee

    @property
    def renewal(self) -> Renewal | None:
        """The current period's guarantee beside the total. None if there has been only one period."""
        if len(self.periods) < 2:
            return None
        return Renewal(self.periods[-1].name, self.terms.guarantee, self.guarantee)

    @property
    def spent(self) -> Allowance:
        """The budget used so far, as an indication. The guarantee is the cap, not this figure."""
        return self.accounts.spent

    @property
    def head(self) -> str:
        """The last hash. Kept elsewhere, it shows later if the ledger was rewritten or rolled back."""
        return self.links[-1].digest

    @property
    def paid(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.entries if entry.status is not Status.REFUSED)

    def summed(self, adjacency: Adjacency) -> Allowance | None:
        """The plain sum of the charges under `adjacency`; None if one of them has no finite cost there."""
        total = Allowance()
        for entry in self.paid:
            cost = entry.charge.under(adjacency) if entry.charge else None
            if cost is None:
                return None
            total += Allowance(cost.epsilon, cost.delta)
        return total

    def would_fit(self, charges: Iterable[Charge]) -> Forecast:
        """Whether these `charges` would be admitted next, in this order. Nothing is spent."""
        return replace(self.accounts.forecast(charges), renewal=self.renewal)

    def answered(self, request_id: str) -> bool:
        """Whether the request with this `request_id` has a stored answer, so that a retry would be free."""
        return any(entry.request_id == request_id and entry.answer_digest for entry in self.entries)


def replay(source: str, links: Sequence[Link], seen: Statement | None = None) -> Statement:
    """Check a chain and derive its statement.

    `seen` is an earlier statement. Its records must begin the chain, and are not checked again.
    """
    if not links:
        raise damaged(source, "it has no records")
    start = 0 if seen is None else len(seen.links)
    if seen is not None and tuple(links[:start]) != seen.links:
        raise damaged(source, "records that it held a moment ago have changed or gone")
    if seen is not None and start == len(links):
        return seen
    periods = [] if seen is None else list(seen.periods)
    entries = {} if seen is None else {entry.number: entry for entry in seen.entries}
    charged: dict[int, Debit] = {}
    for number in range(start, len(links)):
        link = links[number]
        if link.digest != digest_after(links[number - 1].digest if number else "", link.text):
            raise damaged(source, f"entry {number} does not match its hash")
        try:
            record = json.loads(link.text)
            if record["number"] != number:
                raise ValueError("out of order")
            if not number or record["event"] == Event.RENEWED:
                periods = _with_charges(source, periods, charged)
                periods, charged = [*periods, _period(record, periods)], {}
                continue
            entry = _entry_after(record, link.text, entries)
            if entry.status is Status.UNANSWERED:
                charged[number] = parse_debit(record["charge"])
            elif "charge" in record:
                parse_debit(record["charge"])
        except LedgerDamaged:
            raise
        except LeakspanError as error:
            raise damaged(source, f"entry {number} could never have been accepted") from error
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise damaged(source, f"entry {number} is not a valid record") from error
        entries[entry.number] = entry
    periods = _with_charges(source, periods, charged)
    return Statement(periods[-1].accounts, tuple(entries.values()), tuple(links), tuple(periods))


def check_renewal(periods: Sequence[Period], name: str, terms: Terms) -> None:
    """Refuse a new period that could not follow these."""
    checked_name("period", name)
    if any(period.name == name for period in periods):
        raise InputError(f"The ledger already has a period called {name!r}. Nothing was changed.")
    limits.PERIODS.check(len(periods) + 1, "Start another ledger.")
    if terms.cap.delta + sum(period.cap.delta for period in periods) >= 1:
        raise InputError("The δ of all periods would add up to 1 or more, which guarantees nothing.")


def check_head(source: str, statement: Statement, head: str | None) -> None:
    """Refuse a chain that does not pass through `head`, a hash that was noted earlier."""
    if head is None:
        return
    wanted = str(head).strip().lower()
    if not _HEAD.fullmatch(wanted):
        raise InputError(f"A head is 64 hexadecimal digits, as `budget show` prints it, not {head!r}.")
    if all(link.digest != wanted for link in statement.links):
        raise LedgerDamaged(
            f"{source} never had the head {wanted}. It is another ledger, or was rewritten, or was "
            "restored from an older copy: charges may be missing. Do not use it."
        )


def damaged(source: str, cause: str) -> LedgerDamaged:
    return LedgerDamaged(
        f"{source} was altered or damaged: {cause}. Its totals cannot be trusted. "
        "Restore a copy that holds the last head that you kept."
    )


def _period(record: Record, earlier: Sequence[Period]) -> Period:
    terms = parse_terms(record["terms"])
    if earlier:
        first = earlier[0].accounts.terms
        if replace(terms, cap=first.cap, envelopes=first.envelopes) != first:
            raise ValueError("a renewal changes only the cap and its envelopes")
        check_renewal(earlier, record["period"], terms)
    name = record["period"] if earlier else _FIRST_PERIOD
    return Period(name, record["number"], str(record["time"]), open_accounts(terms))


def _with_charges(source: str, periods: list[Period], charged: Mapping[int, Debit]) -> list[Period]:
    """The periods, with these charges, by entry, added to the last."""
    if not charged:
        return periods
    *closed, last = periods
    accounts = last.accounts.after_all(list(charged.values()))
    if accounts is None:
        number = list(charged)[last.accounts.forecast(charged.values()).refused or 0]
        raise damaged(source, f"entry {number} could never have been accepted")
    return [*closed, replace(last, accounts=accounts)]


def _entry_after(record: Record, text: str, entries: dict[int, Entry]) -> Entry:
    """The entry that a record begins or completes."""
    event = _EVENTS[record["event"]]
    if event is Event.ANSWERED or event is Event.FAILED:
        old = entries[record["entry"]]
        if old.status is not Status.UNANSWERED:
            raise ValueError("only an unanswered charge can be completed")
        if event is Event.FAILED:
            return replace(old, status=Status.FAILED)
        answered = object.__new__(Entry)  # Several times quicker than `replace`.
        vars(answered).update(vars(old), status=Status.ANSWERED, answer_digest=str(record["sha256"]))
        return answered
    refused = event is Event.REFUSED
    return Entry(
        record["number"],
        str(record["time"]),
        str(record["who"]),
        Status.REFUSED if refused else Status.UNANSWERED,
        str(record.get("charge", record)["description"]),
        text,
        record.get("request_id"),
        str(record["reason"]) if refused else None,
    )
