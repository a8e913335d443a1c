"""The kind of release `[bulletins.NAME]`."""

from leakspan.dossier.kinds.bulletins.check import check_bulletin
from leakspan.dossier.kinds.bulletins.finding import BulletinFinding
from leakspan.dossier.kinds.bulletins.plan import BulletinPlan, draft_bulletin
from leakspan.dossier.kinds.bulletins.release import WORKBOOK, prepare_bulletin
from leakspan.dossier.kinds.bulletins.words import bulletin_sheet_entry, describe_bulletin
from leakspan.dossier.kinds.interface import ReleaseKind
from leakspan.dossier.layout import Kind
from leakspan.ledger.costs import Envelope
from leakspan.report.words import say

BULLETINS = ReleaseKind(
    key=Kind("bulletins"),
    title=say("Bulletin", "Bulletin"),
    wanted=BulletinPlan,
    found=BulletinFinding,
    files=(WORKBOOK,),
    envelope=Envelope.STATISTICS,
    prepare=prepare_bulletin,
    check=check_bulletin,
    checked=say("price, workbook and floor", "coût, classeur et plancher"),
    describe=describe_bulletin,
    sheet_entry=bulletin_sheet_entry,
    draft=draft_bulletin,
    format=2,
)
