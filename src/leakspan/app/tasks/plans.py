"""The ledger, the price, the run and its check. `spend` is the only function of the app that charges."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from leakspan.app.project import Project
from leakspan.app.refusal import Refusal
from leakspan.core.guarantee import Guarantee
from leakspan.dossier import ReleaseVerdict, check, run
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.preparing import Quote, price_releases
from leakspan.ledger import Allowance, Envelope, Statement, open_ledger, renew_ledger
from leakspan.report.words import Language, say

CHANGED = say(
    "The plan, its files or its ledger changed after this price was shown. Nothing was spent: look again.",
    "Le plan, ses fichiers ou son registre ont changé depuis l'affichage de ce coût. Rien n'a été dépensé : "
    "revoyez-le.",
)


@dataclass(frozen=True)
class Bill:
    """The releases that have an ε, and what the ledger shows `before` and would show `after`."""

    quotes: tuple[Quote, ...]
    verdicts: tuple[ReleaseVerdict, ...]
    cap: Guarantee | None
    before: Allowance
    after: Allowance
    spends: bool


@dataclass(frozen=True)
class Inspection:
    """What `check` found. `may_leave` gives the folder of each release that may, by its name."""

    digest: str
    checks: int
    faults: tuple[str, ...]
    rehearsal: bool
    verdicts: tuple[ReleaseVerdict, ...]
    may_leave: Mapping[str, str]


def load() -> None:
    """Being called imports the library."""


def statement(ledger: Path) -> Statement:
    return open_ledger(ledger).statement()


def renew(ledger: Path, period: str, epsilon: float, delta: float, for_models: tuple[float, float]) -> None:
    envelopes = {Envelope.TRAINING: for_models} if for_models[0] else {Envelope.STATISTICS: (epsilon, delta)}
    renew_ledger(ledger, epsilon=epsilon, delta=delta, period=period, envelopes=envelopes)


def price(project: Project, state: str) -> Bill:
    """Tables and existing models cost nothing, and are slow to make. A run makes them before it spends."""
    _require_unchanged(project, state)
    priced = price_releases(project.file, lambda place: kind_of(place.kind).envelope is not None)
    ledger = None if priced.account is None else priced.account.statement
    before = Allowance() if ledger is None else ledger.spent
    return Bill(priced.quotes, priced.verdicts, priced.cap, before, priced.spent or before, priced.spends)


def spend(project: Project, state: str, out: Path, language: Language) -> Path:
    """Run the plan, if it is still in the `state` whose price the user confirmed."""
    _require_unchanged(project, state)
    return run(project.file, out=out, language=language).folder


def inspect(dossier: Path) -> Inspection:
    checked = check(dossier)
    leaving = {}
    if checked.passed and checked.findings is not None and not checked.rehearsal:
        places = (place for place, _ in checked.findings.releases())
        leaving = {place.name: place.release for place in places if not place.withheld}
    faults = tuple(f"{each.subject}: {each.fault}" for each in checked.faults)
    return Inspection(
        checked.digest, len(checked.checks), faults, checked.rehearsal, checked.verdicts, leaving
    )


def _require_unchanged(project: Project, state: str) -> None:
    if project.state() != state:
        raise Refusal(CHANGED)
