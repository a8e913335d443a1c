"""The kind of release `[synthetic.NAME]`."""

from leakspan.dossier.kinds.interface import ReleaseKind
from leakspan.dossier.kinds.synthetic.check import check_synthetic
from leakspan.dossier.kinds.synthetic.finding import SyntheticFinding
from leakspan.dossier.kinds.synthetic.plan import SyntheticPlan, draft_synthetic
from leakspan.dossier.kinds.synthetic.release import prepare_synthetic
from leakspan.dossier.kinds.synthetic.words import describe_synthetic, synthetic_sheet_entry
from leakspan.dossier.layout import TABLE, Kind
from leakspan.ledger.costs import Envelope
from leakspan.report.words import say

SYNTHETIC = ReleaseKind(
    key=Kind("synthetic"),
    title=say("Synthetic table", "Table synthétique"),
    wanted=SyntheticPlan,
    found=SyntheticFinding,
    files=(TABLE,),
    envelope=Envelope.STATISTICS,
    prepare=prepare_synthetic,
    check=check_synthetic,
    checked=say("price, rows and floor", "coût, lignes et plancher"),
    describe=describe_synthetic,
    sheet_entry=synthetic_sheet_entry,
    draft=draft_synthetic,
    format=2,
)
