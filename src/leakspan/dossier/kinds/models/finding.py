"""What is stored about a private model."""

from leakspan.accounting.accountant import Accounting
from leakspan.audit.canaries.names import Canary
from leakspan.audit.games.verdicts import AuditVerdict
from leakspan.core.guarantee import Span
from leakspan.dossier.parts import Part, PrivateFinding
from leakspan.training.evaluation import Evaluation, RegressionEvaluation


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
    evaluation: Evaluation | RegressionEvaluation | None
    membership: MembershipFinding | None
    overfitted: MembershipFinding | None
    attributes: dict[str, AttributeFinding]

    @property
    def stored_format(self) -> int:
        scores = self.evaluation
        return (
            1 if scores is None or (isinstance(scores, Evaluation) and scores.private.log_loss is None) else 2
        )

    @property
    def withheld(self) -> bool:
        return is_refuted(self.span, self.audits)


def is_refuted(span: Span, audits: tuple[AuditFinding, ...]) -> bool:
    return span.contradicted or any(audit.verdict.exceeds.under(span.ceiling.adjacency) for audit in audits)
