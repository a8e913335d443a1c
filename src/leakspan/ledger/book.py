"""The ledger: check and debit in one transaction, then read the data, then keep the answer."""

import copy
import getpass
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from leakspan.core.errors import InputError, LeakspanError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency
from leakspan.core.options import option
from leakspan.core.progress import announce
from leakspan.core.results import Result
from leakspan.ledger import limits
from leakspan.ledger.accidents import is_accident, saying_what_is_kept
from leakspan.ledger.amounts import Number
from leakspan.ledger.chain import (
    FIRST_FORMAT,
    Event,
    Record,
    charge_record,
    digest_of,
    link_after,
    new_record,
    terms_record,
)
from leakspan.ledger.costs import Charge
from leakspan.ledger.postgres import postgres_store
from leakspan.ledger.sqlite import SqliteStore
from leakspan.ledger.statement import Entry, Statement, Status, check_head, check_renewal, damaged, replay
from leakspan.ledger.store import Access, Store, Tables
from leakspan.ledger.terms import EnvelopeSizes, Terms, checked_name, make_terms, renewed_terms

LedgerSource: TypeAlias = "PathLike | Ledger"

# Recognises a database URL or connection string. One slash after the scheme is enough, since `Path` drops
# the second. A scheme of one letter is a Windows drive. A Windows path, which starts with a drive or a
# backslash, may hold an @ after its colon.
_CONNECTION_STRING = re.compile(
    r"^\s*[a-z][\w+.:-]+:/|^(?![a-z]:\\|\\)[^/]*:[^/]*@|\bpassword\s*=", re.IGNORECASE
)
_REFUSAL_CHARACTERS_KEPT = 10_000
_TAKEN_OVER = "The same request, made again, takes that charge over and pays nothing more."


@dataclass(frozen=True)
class Receipt:
    """The `answer` of a release, and the number of the `entry` that paid for it.

    `replayed` says that the ledger already held the answer, so nothing was charged. `head` is the ledger's
    last hash afterwards.
    """

    entry: int
    answer: bytes = field(repr=False)
    replayed: bool
    head: str


@dataclass
class _Transaction:
    tables: Tables
    statement: Statement
    who: str

    def append(self, event: Event, fields: Record) -> int:
        number = len(self.statement.links)
        link = link_after(self.statement.head, new_record(number, event, self.who, fields))
        limits.RECORD_BYTES.check(len(link.text))
        if event in (Event.CHARGED, Event.REFUSED):
            limits.REQUESTS.check(len(self.statement.entries) + 1, "Start another ledger.")
        # Check the record by replaying it before it is written, so that all that is stored reads back.
        self.statement = replay(self.tables.name, (*self.statement.links, link), self.statement)
        self.tables.append(number, link)
        return number

    def charge(self, charge: Charge, request_id: str | None) -> int | LeakspanError:
        """The new entry's number, or the refusal, which the caller raises once its record is committed."""
        request = {"charge": charge_record(charge), "request_id": request_id}
        refusal = _refusal(self.statement, charge, request_id)
        if refusal is None:
            return self.append(Event.CHARGED, request)
        self.append(Event.REFUSED, {**request, "reason": str(refusal)})
        return refusal

    def answer(self, entry: Entry) -> bytes:
        answer = self.tables.answer(entry.number)
        if answer is None or digest_of(answer) != entry.answer_digest:
            raise damaged(self.tables.name, f"the answer of entry {entry.number} does not match its hash")
        return answer


class Ledger(Result):
    """A stored budget. Get one from `create_ledger` or `open_ledger`, not from this constructor.

    It holds no connection between calls, so threads and processes may share it and nothing needs closing.

    `store` is the database, `who` signs new entries, and `resumes` is explained at `resuming`.
    """

    def __init__(self, store: Store, who: str, *, resumes: bool = False) -> None:
        self._store = store
        self._who = who
        self._resumes = resumes
        with store.transaction(Access.READ) as tables:
            links = tables.links()
        self._seen = replay(store.name, links)

    def __repr__(self) -> str:
        return f"Ledger({self.name!r})"

    @property
    def name(self) -> str:
        """Where the ledger is, without a password."""
        return self._store.name

    @property
    def terms(self) -> Terms:
        return self._seen.terms

    @property
    def adjacency(self) -> Adjacency:
        return self.terms.adjacency

    @property
    def unit(self) -> str:
        return self.terms.unit

    def release(self, charge: Charge, produce: Callable[[], bytes], request_id: str | None = None) -> Receipt:
        """Pay `charge`, then call `produce`, which reads the data and draws the noise, then keep its answer.

        The debit is committed before `produce` starts and is never refunded, so a process killed at any
        point has released nothing unpaid. A retry with the same `request_id` and charge gets the stored
        answer again, which reveals nothing new. If none was stored, the first attempt may still have shown
        its noise to someone, so the retry pays again.
        """
        if request_id is not None:
            checked_name("request id", request_id)
        with self._transaction(Access.WRITE, whole=True) as transaction:
            statement = transaction.statement
            attempts = [
                each
                for each in statement.entries
                if each.request_id == request_id
                and (each.status is Status.UNANSWERED or (request_id and each.status is Status.ANSWERED))
                and each.charge == charge
            ]
            for attempt in attempts:
                if request_id and attempt.answer_digest is not None:
                    announce(f"Entry {attempt.number} of {self.name} holds this answer: nothing is charged")
                    return Receipt(attempt.number, transaction.answer(attempt), True, statement.head)
            unfinished = [
                attempt.number
                for attempt in attempts
                if self._resumes
                and attempt.status is Status.UNANSWERED
                and (request_id or attempt.who == self._who)
                # The table may have changed since, and a closed period must not pay for the new one's people.
                and attempt.number > statement.periods[-1].entry
            ]
            entry = unfinished[0] if unfinished else transaction.charge(charge, request_id)
        if isinstance(entry, LeakspanError):
            raise entry
        action = "Taking over the unanswered charge in" if unfinished else "Charged to"
        announce(f"{action} entry {entry} of {self.name}{_in_period(statement)}")
        return self._settle(entry, charge, self._attempt(entry, produce))

    def record_refusal(self, description: str, reason: str) -> None:
        """Record a request that was refused before it had a price.

        Its `description` and the `reason` are stored in the ledger, so both must be public.
        """
        texts = {"description": description, "reason": reason}
        with self._transaction(Access.WRITE) as transaction:
            transaction.append(
                Event.REFUSED, {name: text[:_REFUSAL_CHARACTERS_KEPT] for name, text in texts.items()}
            )

    def statement(self, head: str | None = None) -> Statement:
        """The ledger now, with its chain checked. It must once have had `head`, if that is given."""
        with self._transaction(Access.READ, whole=head is not None) as transaction:
            check_head(self.name, transaction.statement, head)
            return transaction.statement

    @contextmanager
    def locked(self) -> Iterator[Statement]:
        """Keep every other writer waiting, while the block updates a file that goes with the ledger."""
        with self._transaction(Access.WRITE) as transaction:
            yield transaction.statement

    def verify(self, head: str | None = None) -> Statement:
        """As `statement`, with the same `head`, and every stored answer is checked against its hash."""
        with self._transaction(Access.READ, whole=True) as transaction:
            check_head(self.name, transaction.statement, head)
            for entry in transaction.statement.entries:
                if entry.answer_digest is not None:
                    transaction.answer(entry)
            return transaction.statement

    def answer(self, entry: int) -> bytes:
        """The stored answer of the `entry` with this number, checked against its hash. It costs nothing."""
        with self._transaction(Access.READ) as transaction:
            for request in transaction.statement.entries:
                if request.number == entry and request.answer_digest is not None:
                    return transaction.answer(request)
        raise InputError(f"{self.name} holds no answer for entry {entry}. `budget show` lists its entries.")

    def _attempt(self, entry: int, produce: Callable[[], bytes]) -> bytes | Exception:
        """Call `produce`, and return its answer or its error. An accident (see `accidents`) is raised."""
        try:
            answer = produce()
            if not isinstance(answer, bytes):
                raise InputError(f"A release must return bytes, not {type(answer).__name__}.")
            limits.ANSWER_BYTES.check(len(answer))
        except Exception as error:
            if self._resumes and is_accident(error):
                with saying_what_is_kept(f"Entry {entry} is paid for. {_TAKEN_OVER}"):
                    raise
            return error
        return answer

    def _settle(self, entry: int, charge: Charge, outcome: bytes | Exception) -> Receipt:
        """Record the entry's single outcome. An attempt's result is shown only if it is the one recorded."""
        try:
            with self._transaction(Access.WRITE) as transaction:
                (paid,) = (each for each in transaction.statement.entries if each.number == entry)
                own: int | LeakspanError
                if paid.status is Status.UNANSWERED:
                    own = entry
                elif paid.request_id is None:
                    # Another run finished this entry first. With no request id it may have read a
                    # different table, so this run is charged separately.
                    own = transaction.charge(charge, None)
                elif paid.status is Status.ANSWERED:
                    return Receipt(entry, transaction.answer(paid), True, transaction.statement.head)
                else:
                    own = InputError(f"Another run of the same request failed, and spent entry {entry}.")
                if isinstance(own, int) and isinstance(outcome, bytes):
                    transaction.append(Event.ANSWERED, {"entry": own, "sha256": digest_of(outcome)})
                    transaction.tables.store_answer(own, outcome)
                elif isinstance(own, int):
                    # The error's text is not recorded: it might quote the data.
                    transaction.append(Event.FAILED, {"entry": own})
        except InputError as error:
            raise InputError(
                f"{error.template} Entry {entry} is paid for, but its answer could not be stored "
                "and is withheld." + (f" {_TAKEN_OVER}" if self._resumes else "")
            ) from None
        if isinstance(own, LeakspanError):
            raise own
        if isinstance(outcome, Exception):
            raise outcome
        return Receipt(own, outcome, False, transaction.statement.head)

    @contextmanager
    def _transaction(self, access: Access, *, whole: bool = False) -> Iterator[_Transaction]:
        """Records that this process has checked are read again only for the `whole`.

        Otherwise it goes on from its own copy of them, whose last record must still be there. So a change
        to an earlier one can never lower the totals.
        """
        # Read before the transaction starts: another thread may meanwhile see records that it will not.
        seen = self._seen
        with self._store.transaction(access) as tables:
            start = 0 if whole else len(seen.links) - 1
            links = (*seen.links[:start], *tables.links(start))
            transaction = _Transaction(tables, replay(self.name, links, seen), self._who)
            yield transaction
        if len(transaction.statement.links) > len(self._seen.links):
            self._seen = transaction.statement


def create_ledger(
    location: PathLike,
    *,
    epsilon: Number,
    delta: Number,
    adjacency: Adjacency | str,
    envelopes: EnvelopeSizes | None = None,
    unit: str = "person",
    population: str | None = None,
    who: str | None = None,
    force: bool = False,
) -> Ledger:
    """Create a ledger: a privacy budget for one population. Only `renew_ledger` gives it another cap.

    - `location`: a SQLite file, or a postgresql:// URL.
    - `epsilon`, `delta`: the cap on all its releases together.
    - `adjacency`: "add-remove" or "substitute", the change of one person that the cap is for.
    - `envelopes`: parts of the cap, from "statistics" or "training" to an (ε, δ). An envelope that is left
      out gets the rest of the cap, statistics first.
    - `unit`: what is protected, such as a person or a household.
    - `population`: a name for the people protected. By default, the name of the file or database.
    - `who`: the name that signs new entries. By default, the login name.
    - `force`: replace an existing ledger, but only if it has charged nothing.

    Example:

        >>> ledger = create_ledger(
        ...     "budget.db", epsilon=4, delta=1e-5, adjacency="substitute", envelopes={"training": (3, 5e-6)}
        ... )
    """
    store, user = _store_at(location), _user(who)
    terms = make_terms(
        epsilon=epsilon,
        delta=delta,
        adjacency=adjacency,
        envelopes=envelopes,
        unit=unit,
        population=store.short_name if population is None else population,
    )
    opening = link_after(
        "", new_record(0, Event.OPENED, user, {"format": FIRST_FORMAT, "terms": terms_record(terms)})
    )
    with store.transaction(Access.CREATE) as tables:
        if tables.exist and replay(store.name, tables.links()).paid:
            raise InputError(
                f"{store.name} already exists and holds charges. Replacing it would forget what was spent, "
                f"so not even {option('force', True)} does. Give another name."
            )
        if tables.exist and not force:
            raise InputError(
                f"{store.name} already exists. Give another name, or pass {option('force', True)} to "
                "replace it."
            )
        tables.create()
        tables.append(0, opening)
    return Ledger(store, user)


def open_ledger(location: LedgerSource, *, who: str | None = None) -> Ledger:
    """Open the ledger at `location`, a SQLite file or a postgresql:// URL, and check its hash chain.

    `who` is the name that signs new entries. By default it is the login name.

    Example:

        >>> open_ledger("budget.db").statement().spent
    """
    if isinstance(location, Ledger):
        return location if who is None else Ledger(location._store, _user(who))
    return Ledger(_store_at(location), _user(who))


def renew_ledger(
    location: LedgerSource,
    *,
    epsilon: Number,
    delta: Number,
    period: str,
    envelopes: EnvelopeSizes | None = None,
    who: str | None = None,
) -> Ledger:
    """Close the current period of the ledger at `location`, and open one with its own cap.

    What the closed period left unspent is lost. For a person who is in every period, the caps add up.

    - `epsilon`, `delta`: the cap on the new period's releases.
    - `period`: its name, such as "2027". A name that the ledger already has is refused.
    - `envelopes`: as in `create_ledger`. By default each keeps its share of the cap.
    - `who`: the name that signs the renewal.

    Example:

        >>> renew_ledger("budget.db", epsilon=2, delta=1e-6, period="2027").statement().guarantee
    """
    ledger = open_ledger(location, who=who)
    with ledger._transaction(Access.WRITE, whole=True) as transaction:
        terms = renewed_terms(transaction.statement.terms, epsilon, delta, envelopes)
        check_renewal(transaction.statement.periods, period, terms)
        transaction.append(Event.RENEWED, {"period": period, "terms": terms_record(terms)})
        transaction.tables.raise_format()
    return ledger


def is_connection_string(location: PathLike) -> bool:
    """Whether this names a server, even badly, and not a file. It may hold a password: never print it."""
    return _CONNECTION_STRING.search(str(location)) is not None


def resuming(ledger: Ledger) -> Ledger:
    """The same ledger, but a repeated request takes over its earlier charge if that has no outcome yet.

    A repeated request has an equal charge and the same id or, with no id, the same user. Use this only for
    releases whose `produce` reveals nothing except by returning.

    Why it is sound: an attempt's outcome, an answer or a failure, is shown only once the ledger has
    recorded it, and an entry records only one, even if two live processes race for it. Noise that was
    drawn and never shown tells nobody anything, so a charge still pays for one draw of the mechanism that
    it priced.

    A failure after the noise is drawn counts as an outcome and spends the entry: otherwise, retrying until
    the weights do not overflow would select among draws. A killed process, a lack of memory or disk, or a
    failure before the noise leaves the entry open, because a fresh draw is independent of such an event.
    This assumes that the release's time and memory use are outside the guarantee, and that a failure to
    read the data reveals nothing about any cell, since no charge covers that.
    """
    resumed = copy.copy(ledger)
    resumed._resumes = True
    return resumed


def is_extract_name(location: PathLike) -> bool:
    return str(location).lower().endswith(".json") and not is_connection_string(location)


def _in_period(statement: Statement) -> str:
    renewal = statement.renewal
    if renewal is None:
        return ""
    cap, total = (f"ε = {each.epsilon!r}, δ = {each.delta!r}" for each in (renewal.cap, renewal.total))
    return f", in the period {renewal.period} (its cap: {cap}; all periods: {total})"


def _refusal(statement: Statement, charge: Charge, request_id: str | None) -> LeakspanError | None:
    attempts = [entry for entry in statement.paid if entry.request_id == request_id] if request_id else []
    try:
        if attempts and attempts[0].charge != charge and not charge.rehearsal:
            raise InputError(
                f"The request id {attempts[0].request_id!r} belongs to a different request, in entry "
                f"{attempts[0].number}. Repeat that request exactly, or choose a new id."
            )
        statement.accounts.after(charge)
    except LeakspanError as refusal:
        return refusal
    return None


def _store_at(location: PathLike) -> Store:
    if not isinstance(location, str | os.PathLike):
        raise InputError(f"A ledger is a path or a postgresql:// URL, not a {type(location).__name__}.")
    text = os.fspath(location)
    if is_connection_string(text):
        return postgres_store(text)
    if is_extract_name(text):
        raise InputError(
            f"A ledger is a database, such as budget.db. Names like {text} are for its extracts."
        )
    return SqliteStore(text, Path(text).absolute())


def _user(who: str | None) -> str:
    if who is not None:
        return checked_name("user's name", who)
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"
