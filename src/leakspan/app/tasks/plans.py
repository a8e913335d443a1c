"""The ledger, the price, the run and its check. `spend` is the only function of the app that charges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from leakspan.app.project import Project
from leakspan.app.refusal import Refusal
from leakspan.core.guarantee import Guarantee
from leakspan.dossier import ReleaseVerdict, check, run
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.pages.phrases import warnings
from leakspan.dossier.preparing import Quote, price_releases
from leakspan.ledger import Allowance, Envelope, Statement, open_ledger, renew_ledger
from leakspan.ledger.terms import EnvelopeSizes
from leakspan.report.document import Block, Callout
from leakspan.report.words import Language, say

CHANGED = say(
    "The plan, its files or its ledger changed after this price was shown. Nothing was spent: look again.",
    "Le plan, ses fichiers ou son registre ont changé depuis l'affichage de ce coût. Rien n'a été dépensé : "
    "revoyez-le.",
)


@dataclass(frozen=True)
class Bill:
    """The releases that were priced, and what the ledger shows `before` and would show `after`."""

    quotes: tuple[Quote, ...]
    verdicts: tuple[ReleaseVerdict, ...]
    cap: Guarantee | None
    before: Allowance
    after: Allowance
    spends: bool


@dataclass(frozen=True)
class Inspection:
    """What `check` found. By a release's name, `may_leave` gives its folder, and `alarms` its warnings.

    The `cautions` are about the dossier as a whole.
    """

    digest: str
    reference: str
    checks: int
    faults: tuple[str, ...]
    verdicts: tuple[ReleaseVerdict, ...] = ()
    may_leave: Mapping[str, str] = field(default_factory=dict)
    alarms: Mapping[str, Sequence[Callout]] = field(default_factory=dict)
    cautions: Sequence[Block] = ()


def load() -> None:
    """Being called imports the library."""


def statement(ledger: Path) -> Statement:
    return open_ledger(ledger).statement()


def renew(ledger: Path, period: str, epsilon: float, delta: float, for_models: tuple[float, float]) -> None:
    envelopes: EnvelopeSizes = (
        {Envelope.TRAINING: for_models} if for_models[0] else {Envelope.STATISTICS: (epsilon, delta)}
    )
    renew_ledger(ledger, epsilon=epsilon, delta=delta, period=period, envelopes=envelopes)


def price(project: Project, state: str) -> Bill:
    """Tables and existing models cost nothing, and are slow to make: only thresholds are worth the wait."""
    _require_unchanged(project, state)
    priced = price_releases(
        project.file, lambda place: bool(project.plan.thresholds or kind_of(place.kind).envelope)
    )
    ledger = None if priced.account is None else priced.account.statement
    before = Allowance() if ledger is None else ledger.spent
    return Bill(priced.quotes, priced.verdicts, priced.cap, before, priced.spent or before, priced.spends)


def spend(project: Project, state: str, out: Path, language: Language) -> Path:
    """Run the plan, if it is still in the `state` whose price the user confirmed."""
    _require_unchanged(project, state)
    return run(project.file, out=out, language=language).folder


def inspect(dossier: Path) -> Inspection:
    checked = check(dossier)
    faults, findings = tuple(f"{each.subject}: {each.fault}" for each in checked.faults), checked.findings
    found = Inspection(checked.digest, checked.reference, len(checked.checks), faults)
    if faults or findings is None:
        return found
    leaving = (place for place, _ in findings.releases() if not place.withheld and not findings.rehearsal)
    return replace(
        found,
        verdicts=checked.verdicts,
        may_leave={place.name: place.release for place in leaving},
        alarms={place.name: described.alarms for place, described in findings.described()},
        cautions=warnings(findings),
    )


def _require_unchanged(project: Project, state: str) -> None:
    if project.state() != state:
        raise Refusal(CHANGED)
