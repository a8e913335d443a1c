"""The kind of release `[existing.NAME]`."""

from leakspan.dossier.kinds.existing.check import check_existing
from leakspan.dossier.kinds.existing.finding import FINGERPRINTS, ExistingFinding
from leakspan.dossier.kinds.existing.plan import ExistingPlan, draft_existing
from leakspan.dossier.kinds.existing.release import prepare_existing
from leakspan.dossier.kinds.existing.words import (
    OUTSIDE_THE_BUDGET,
    UNPROVED,
    describe_existing,
    existing_sheet_entry,
)
from leakspan.dossier.kinds.interface import ReleaseKind
from leakspan.dossier.layout import Kind
from leakspan.report.words import say

EXISTING = ReleaseKind(
    key=Kind("existing"),
    title=say("Existing model", "Modèle existant"),
    wanted=ExistingPlan,
    found=ExistingFinding,
    files=(FINGERPRINTS,),
    envelope=None,
    prepare=prepare_existing,
    check=check_existing,
    checked=say("AUC and stated ε, but not the training", "AUC et ε déclaré, mais pas l'entraînement"),
    describe=describe_existing,
    sheet_entry=existing_sheet_entry,
    draft=draft_existing,
    foresee=lambda release: UNPROVED,
    warnings=lambda releases: [OUTSIDE_THE_BUDGET],
    format=2,
)
