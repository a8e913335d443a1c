"""Working out an existing model's AUC and its stated ε again."""

from leakspan.audit.inference import rates
from leakspan.audit.inference.membership import refutes
from leakspan.core.stored import read_stored
from leakspan.dossier.checking.faults import require_same
from leakspan.dossier.kinds.existing.finding import (
    FINGERPRINTS,
    FINGERPRINTS_FORMAT,
    FINGERPRINTS_KIND,
    ExistingFinding,
)
from leakspan.dossier.kinds.existing.plan import ExistingPlan
from leakspan.dossier.kinds.interface import OpenedDossier
from leakspan.dossier.layout import SCORES, Place
from leakspan.dossier.scores import read_scores


def check_existing(
    dossier: OpenedDossier, place: Place, wanted: ExistingPlan, finding: ExistingFinding
) -> None:
    listed = read_stored(
        dossier.folder / place.release / FINGERPRINTS, FINGERPRINTS_KIND, FINGERPRINTS_FORMAT
    )
    require_same("fingerprints", finding.fingerprints, listed["sha256"])
    scores = list(read_scores(dossier.folder / place.evidence / SCORES).values())
    best = max((rates.auc(members, others) for others, members in scores), key=lambda auc: auc.value)
    require_same("auc", finding.auc, best)
    require_same("max_auc", finding.max_auc, wanted.max_auc)
    stated = None if wanted.dp_sgd is None else wanted.dp_sgd.accounting()
    require_same("claimed", finding.claimed, stated)
    require_same("refutes", finding.refutes, stated is not None and refutes(stated, scores))
