"""What a kind of release is.

A release goes through four steps: `prepare` checks and prices it, `Release.make` makes and attacks it,
`describe` puts what was found into words, and `check` works its figures out again without the data.
The rest of this package takes each step for every kind in `registry.KINDS`, and names none of them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from leakspan.core.guarantee import Guarantee
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.layout import ANSWER, Kind, Place
from leakspan.dossier.parts import Budget, Finding, ReleasePlan, Thresholds
from leakspan.ledger.book import Ledger
from leakspan.ledger.costs import Charge, Envelope
from leakspan.ledger.statement import Statement
from leakspan.report.document import Block, Callout, Facts, Section
from leakspan.report.words import Words
from leakspan.tables.schema import Schema, load_schema

Wanted = TypeVar("Wanted", bound=ReleasePlan)
Found = TypeVar("Found", bound=Finding)


@dataclass(frozen=True)
class Price:
    """What a release costs. One that has a price is always charged, unless the run is a rehearsal.

    `columns` are those that the release reads; it leaves out a row that lacks one of the `required`.
    `test` is a table that it is only scored on. `also` are other private tables, with their columns read.
    `fits` is the release's own part of the fit check.
    """

    guarantee: Guarantee
    charge: Charge
    request_id: str
    columns: Sequence[str]
    required: Sequence[str] = ()
    test: Path | None = None
    also: Sequence[tuple[Path, Schema, Sequence[str]]] = ()
    fits: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Workspace:
    """The folders that one release writes in, and the ledger that it charges: none in a rehearsal."""

    release: Path
    evidence: Path
    ledger: Ledger | None

    def keep_answer(self, entry: int | None) -> None:
        """Keep the bytes that the ledger's chain has the hash of, which tie the release to its charge."""
        if self.ledger is not None and entry is not None:
            (self.evidence / ANSWER).write_bytes(self.ledger.answer(entry))


@dataclass(frozen=True)
class Outcome:
    """A release once it is made: what is stored about it, and its sections of the report."""

    finding: Finding
    details: Sequence[Section]


class Release(Protocol):
    """A release that has been checked and priced. Nothing has been spent on it yet."""

    @property
    def place(self) -> Place: ...

    @property
    def price(self) -> Price | None: ...

    def make(self, workspace: Workspace) -> Outcome: ...


@dataclass(frozen=True)
class OpenedDossier:
    """A dossier that is being checked. `facts` are the public facts of its schema.

    `statement` is the replayed ledger. It is None in a rehearsal, whose releases were never charged.
    """

    folder: Path
    facts: Mapping[str, Any]
    rehearsal: bool
    statement: Statement | None

    @property
    def schema(self) -> Schema:
        return load_schema(self.facts)


@dataclass(frozen=True)
class Usefulness:
    """The `share` of its usefulness that a release keeps, if that can be scored, and a few `words` on it.

    `advice` names what costs it most, if that is known. A share that is only `at_most` so much can miss a
    threshold, but never meets one.
    """

    share: float | None
    words: Words
    advice: Words | None = None
    at_most: bool = False


@dataclass(frozen=True)
class Mend:
    """How a release could meet the thresholds: new values for its keys, and `advice` where no key will do.

    The value None removes a key.
    """

    changes: Mapping[str, object] = field(default_factory=dict)
    advice: Words | None = None


@dataclass(frozen=True)
class Standing:
    """What a release is judged on. `ceiling` and `floor` are on the scale of `dossier.scale`.

    A ceiling of None says that nothing is proved. `terms` says in a few words what the ceiling rests on, or
    why there is none. With a `guarantee` it holds against any attacker; without one, only on those terms.
    `k` and `alone` are for a release of real records. `usefulness` is None until the release is made.

    `mend` takes the thresholds that are missed. It is for a release with no guarantee: an ε is mended in one
    way whatever its kind.
    """

    ceiling: float | None
    floor: float | None
    terms: Words
    usefulness: Usefulness | None = None
    guarantee: Guarantee | None = None
    k: int | None = None
    alone: int | None = None
    mend: Callable[[Thresholds], Mend] = lambda missed: Mend()


@dataclass(frozen=True)
class Description:
    """A release for the officer. It may hold exact figures from the data, so it never leaves.

    `standing` is its row on the first page, `span` gives its floor and ceiling in its kind's own terms, and
    `alarms` must be read before either. `protects` says who is protected against what, `cost` what usefulness
    was lost, and `untested` what no attack tried. `figures` are the release's keys in the JSON of `run`. The
    last three answer the regulators' criteria, where there is more to say than the budget's guarantee does.
    """

    standing: Standing
    span: Words
    alarms: Sequence[Callout]
    protects: Words
    cost: Words
    untested: Words
    figures: Mapping[str, object]
    singling_out: Words | None = None
    linkability: Words | None = None
    inference: Words | None = None


@dataclass(frozen=True)
class SheetEntry:
    """A release on the data sheet, which leaves with it: public `facts`, then `notes` on how to use it."""

    facts: Sequence[tuple[Words, Words]]
    notes: Sequence[Block]


@dataclass(frozen=True, eq=False, kw_only=True)
class ReleaseKind(Generic[Wanted, Found]):
    """All that plans, runs, pages and checks know about one kind of release."""

    key: Kind
    """Its heading in a plan and its folder in a dossier. This is stored, and never changes."""

    title: Words
    """What pages call one such release."""

    wanted: type[Wanted]
    """Its keys in a plan."""

    found: type[Found]
    """Its part of findings.json: a `PrivateFinding` if the release has a price."""

    files: tuple[str, ...]
    """The only files that may leave in its folder."""

    envelope: Envelope | None
    """The part of the budget that it charges, or None if it has no ε."""

    prepare: Callable[[Place, Wanted, RunContext], Release]
    """Check and price a release. It spends nothing and writes nothing."""

    check: Callable[[OpenedDossier, Place, Wanted, Found], None]
    """Work its figures out again without the data, and raise `Fault` if one differs."""

    checked: Words
    """What `check` covers, in a few words."""

    describe: Callable[[Wanted, Found], Description]
    """Put a release into words for the officer."""

    sheet_entry: Callable[[Wanted, Found], SheetEntry]
    """Put it into words for whoever receives it, from public facts alone."""

    draft: Callable[[Schema, str | None], str]
    """Its commented part of a first plan, given the schema and the column to predict, if one was named."""

    foresee: Callable[[Any], Standing] | None = None
    """The standing of a prepared release that has no price, before anything is spent."""

    cards: Callable[[Place, Path, Facts], Mapping[str, Section]] = lambda place, folder, provenance: {}
    """Pages that leave in its folder, by file name. They are written from the released files alone."""

    warnings: Callable[[int], Sequence[Words]] = lambda releases: ()
    """What every reader must be told of a dossier with this many such releases, one or more."""

    untried: Words | None = None
    """Attacks that the report says were tried on no release of this kind."""

    set_aside: Callable[[Wanted, Budget], tuple[float, float]] | None = None
    """The (ε, δ) that a new ledger reserves for a release, if the kind charges the training envelope."""

    format: int = 1
    """The first format of findings.json that holds it. A dossier without it keeps the older format."""
