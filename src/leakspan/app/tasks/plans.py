"""The ledger, the price, the run and its check. `spend` is the only function of the app that charges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from leakspan.app.project import Project, open_project
from leakspan.app.refusal import Refusal
from leakspan.core.guarantee import Guarantee
from leakspan.dossier import PricedPlan, ReleaseVerdict, check, run
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.layout import Place
from leakspan.dossier.pages.phrases import warnings
from leakspan.dossier.payments import earlier_payments, path_from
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
    """The releases that were priced, and what the ledger shows `before` and would show `after`.

    `other_ledgers` have paid for releases from the same table, and their guarantees add to this one's.
    """

    quotes: tuple[Quote, ...]
    verdicts: tuple[ReleaseVerdict, ...]
    cap: Guarantee | None
    before: Allowance
    after: Allowance
    spends: bool
    other_ledgers: tuple[str, ...]

    @property
    def charges(self) -> list[Quote]:
        return [quote for quote in self.quotes if quote.guarantee is not None and not quote.paid]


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
    chosen = (lambda place: True) if project.plan.thresholds else _has_a_price
    return _bill(project, price_releases(project.file, chosen))


def spend(project: Project, state: str, shown: Bill, out: Path, language: Language) -> Path:
    """Run the plan, if it is still in the `state` and at the price that the user confirmed.

    Whether a release is free also rests on files that the plan does not name, so it is priced again.
    """
    _require_unchanged(project, state)
    now = _bill(project, price_releases(project.file, _has_a_price, fit_check=False))
    if (now.charges, now.other_ledgers) != (shown.charges, shown.other_ledgers):
        raise Refusal(CHANGED)
    _require_unchanged(open_project(project.root, str(project.file)), state)
    return run(project.file, out=out, language=language).folder


def _has_a_price(place: Place) -> bool:
    return kind_of(place.kind).envelope is not None


def _bill(project: Project, priced: PricedPlan) -> Bill:
    ledger, folder = None if priced.account is None else priced.account.statement, project.file.parent
    before, others = Allowance() if ledger is None else ledger.spent, set()
    if priced.spends and project.ledger is not None:
        payments = earlier_payments(folder, project.table, priced.setting.edition.table_hash)
        others = {each.ledger for each in payments if each.ledger} - {path_from(folder, project.ledger)}
    after = priced.spent or before
    return Bill(
        priced.quotes, priced.verdicts, priced.cap, before, after, priced.spends, tuple(sorted(others))
    )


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
