"""What a run found, as it is stored: the figures of the report's first page, and what `check` needs."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from leakspan.accounting.accountant import Accounting
from leakspan.anonymise.measures import Measures
from leakspan.anonymise.models import Method, Requirements
from leakspan.anonymise.roles import Roles
from leakspan.audit.canaries.names import Canary
from leakspan.audit.games.verdicts import AuditVerdict
from leakspan.audit.linkage.attack import Linkage
from leakspan.core.guarantee import Guarantee, Span
from leakspan.core.stored import jsonable, read_stored, write_stored
from leakspan.dossier.layout import FINDINGS, Kind, Place
from leakspan.dossier.plan import Name, Part, Plan
from leakspan.ledger.extract import figures
from leakspan.ledger.statement import Statement
from leakspan.report.words import Language
from leakspan.tables.dialect import Dialect
from leakspan.tables.toml import validated
from leakspan.training.evaluation import Evaluation

DOSSIER_FORMAT = 1
_KIND = "dossier"
_ROUNDING = 1e-6


class TableFinding(Part):
    """`found_before` and `found_after` are the shares of the targets whose own row the attack picks.

    `dialect` is that of the released file. Dossiers that state none hold plain CSV.
    """

    roles: Roles
    required: Requirements
    method: Method
    before: Measures
    after: Measures
    loss: float
    suppressed_rows: int
    exposed_identifiers: tuple[str, ...]
    linked_by: tuple[str, ...]
    linkage: Linkage
    dialect: Dialect = Dialect()

    @property
    def several_rows(self) -> bool:
        """Some person has more than one row in the release."""
        return self.after.people != self.after.rows

    @property
    def found_before(self) -> float:
        before = self.linkage.before or self.linkage
        return before.expected_correct / (self.linkage.true_pairs or 1)

    @property
    def found_after(self) -> float:
        return self.linkage.expected_correct / (self.linkage.true_pairs or 1)

    @property
    def withheld(self) -> bool:
        """The attack passed 1/k: it knew more than the quasi-identifiers, or its targets have many rows."""
        return self.found_after * self.after.k > 1 + _ROUNDING


class PrivateFinding(Part):
    """A differentially private release. `entry` is the ledger's entry that paid for it."""

    span: Span
    entry: int | None

    @property
    def withheld(self) -> bool:
        """An attack did better than the proof allows, so the release stays among the evidence."""
        return self.span.contradicted


class StatisticsFinding(PrivateFinding):
    half_widths: dict[str, float]


class AuditFinding(Part):
    canary: Canary
    alpha: float
    verdict: AuditVerdict


class MembershipFinding(Part):
    attack: str
    auc: float


class AttributeFinding(Part):
    """Shares guessed right. `leaks` says that the attack gained clearly more on members than on others."""

    members: float
    non_members: float
    without_model: float
    leaks: bool


class ModelFinding(PrivateFinding):
    accounting: Accounting
    audits: tuple[AuditFinding, ...]
    evaluation: Evaluation | None
    membership: MembershipFinding | None
    overfitted: MembershipFinding | None
    attributes: dict[str, AttributeFinding]

    @property
    def withheld(self) -> bool:
        adjacency = self.span.ceiling.adjacency
        return self.span.contradicted or any(audit.verdict.exceeds.under(adjacency) for audit in self.audits)


class AlgorithmFinding(PrivateFinding):
    """`noise` pairs each value that gets noise with the size that the noise stays under 95 % of the time.

    `witness_counts` are how often the probe's event came on the likelier input and on the rarer.
    """

    function: str
    noise: tuple[tuple[str, float], ...]
    witness_counts: tuple[int, int]


Finding: TypeAlias = TableFinding | StatisticsFinding | ModelFinding | AlgorithmFinding


class LedgerFinding(Part):
    """The ledger after the run. The guarantee is the cap; what was spent is a gauge."""

    cap: Guarantee
    spent_epsilon: float
    spent_delta: float
    head: str


def ledger_finding(statement: Statement) -> LedgerFinding:
    spent = figures(statement.spent)
    return LedgerFinding(
        cap=statement.guarantee,
        spent_epsilon=spent["epsilon"],
        spent_delta=spent["delta"],
        head=statement.head,
    )


class Findings(Part):
    """A rehearsal has no ledger, and neither has a plan of tables alone."""

    version: str
    created: datetime.date
    language: Language
    rehearsal: bool
    plan: Plan
    facts: dict[str, Any]
    ledger: LedgerFinding | None
    tables: dict[Name, TableFinding]
    statistics: dict[Name, StatisticsFinding]
    models: dict[Name, ModelFinding]
    algorithms: dict[Name, AlgorithmFinding]

    def releases(self) -> Iterator[tuple[Place, Finding]]:
        for kind in Kind:
            for name, finding in getattr(self, kind.value).items():
                yield Place(kind, name, finding.withheld), finding

    @property
    def withheld(self) -> tuple[str, ...]:
        return tuple(place.name for place, _ in self.releases() if place.withheld)


def write_findings(findings: Findings, folder: Path) -> None:
    body = jsonable(findings.model_dump(by_alias=True))
    write_stored(folder / FINDINGS, _KIND, DOSSIER_FORMAT, {"findings": body}, force=True)


def read_findings(folder: Path) -> Findings:
    content = read_stored(folder / FINDINGS, _KIND, DOSSIER_FORMAT)
    return validated(content.get("findings", {}), Findings, source=FINDINGS)
