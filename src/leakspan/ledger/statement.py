"""A ledger as it stands. No total is stored: each is derived by checking and replaying the chain."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum

from leakspan.core.errors import InputError, LeakspanError
from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.results import Result
from leakspan.ledger.accounts import Accounts, Forecast, open_accounts
from leakspan.ledger.amounts import Allowance
from leakspan.ledger.chain import Event, Link, Record, link_after, parse_charge, parse_terms
from leakspan.ledger.costs import Charge
from leakspan.ledger.errors import LedgerDamaged
from leakspan.ledger.terms import Terms

_HEAD = re.compile(r"[0-9a-f]{64}")


class Status(StrEnum):
    """Every status but REFUSED was paid for. UNANSWERED is still running, or was interrupted."""

    ANSWERED = "answered"
    UNANSWERED = "unanswered"
    FAILED = "failed"
    REFUSED = "refused"


@dataclass(frozen=True)
class Entry(Result):
    """One request. `charge` is None if it was refused before it had a price."""

    number: int
    time: str
    who: str
    status: Status
    description: str
    charge: Charge | None
    request_id: str | None
    reason: str | None = None
    answer_digest: str | None = None


@dataclass(frozen=True)
class Statement(Result):
    """A ledger after checking: every hash is right, and every charge fitted when it was made.

    `accounts` holds its terms and the totals of each envelope, `entries` its requests in order, and
    `links` the stored records of its hash chain.
    """

    accounts: Accounts
    entries: tuple[Entry, ...]
    links: tuple[Link, ...] = field(repr=False)

    @property
    def terms(self) -> Terms:
        return self.accounts.terms

    @property
    def guarantee(self) -> Guarantee:
        return self.terms.guarantee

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
        return self.accounts.forecast(charges)

    def answered(self, request_id: str) -> bool:
        """Whether the request with this `request_id` has a stored answer, so that a retry would be free."""
        return any(entry.request_id == request_id and entry.answer_digest for entry in self.entries)


def replay(source: str, links: Sequence[Link], seen: Statement | None = None) -> Statement:
    """Check a chain and derive its statement.

    `seen` is an earlier statement. Its records must begin the chain, and are not checked again.
    """
    if not links:
        raise damaged(source, "it has no records")
    if seen is None:
        with _checked(source, links, 0) as record:
            seen = Statement(open_accounts(parse_terms(record["terms"])), (), (links[0],))
    if tuple(links[: len(seen.links)]) != seen.links:
        raise damaged(source, "records that it held a moment ago have changed or gone")
    accounts, entries = seen.accounts, {entry.number: entry for entry in seen.entries}
    for number in range(len(seen.links), len(links)):
        with _checked(source, links, number) as record:
            entry = _entry_after(record, entries)
            if entry.status is Status.UNANSWERED and entry.charge:
                accounts = accounts.after(entry.charge)
            entries[entry.number] = entry
    return Statement(accounts, tuple(entries.values()), tuple(links))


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


@contextmanager
def _checked(source: str, links: Sequence[Link], number: int) -> Iterator[Record]:
    """Yield a record whose hash is right. Any error in using the record is reported as damage too."""
    link = links[number]
    if link != link_after(links[number - 1].digest if number else "", link.text):
        raise damaged(source, f"entry {number} does not match its hash")
    try:
        record = json.loads(link.text)
        if record["number"] != number:
            raise ValueError("out of order")
        yield record
    except LeakspanError as error:
        raise damaged(source, f"entry {number} could never have been accepted") from error
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise damaged(source, f"entry {number} is not a valid record") from error


def _entry_after(record: Record, entries: dict[int, Entry]) -> Entry:
    """The entry that a record begins or completes."""
    event = Event(record["event"])
    if event in (Event.ANSWERED, Event.FAILED):
        pending = entries[record["entry"]]
        if pending.status is not Status.UNANSWERED:
            raise ValueError("only an unanswered charge can be completed")
        if event is Event.FAILED:
            return replace(pending, status=Status.FAILED)
        return replace(pending, status=Status.ANSWERED, answer_digest=str(record["sha256"]))
    refused = event is Event.REFUSED
    charge = None if refused and "charge" not in record else parse_charge(record["charge"])
    return Entry(
        record["number"],
        str(record["time"]),
        str(record["who"]),
        Status.REFUSED if refused else Status.UNANSWERED,
        charge.description if charge else str(record["description"]),
        charge,
        record.get("request_id"),
        reason=str(record["reason"]) if refused else None,
    )
