"""The kind of release `[statistics.NAME]`."""

from leakspan.dossier.kinds.interface import ReleaseKind
from leakspan.dossier.kinds.statistics.check import check_statistics
from leakspan.dossier.kinds.statistics.finding import StatisticsFinding
from leakspan.dossier.kinds.statistics.plan import StatisticsPlan, draft_statistics
from leakspan.dossier.kinds.statistics.release import prepare_statistics
from leakspan.dossier.kinds.statistics.words import describe_statistics, statistics_sheet_entry
from leakspan.dossier.layout import TABLE, Kind
from leakspan.ledger.costs import Envelope
from leakspan.report.words import say

STATISTICS = ReleaseKind(
    key=Kind("statistics"),
    title=say("Statistics", "Statistiques"),
    wanted=StatisticsPlan,
    found=StatisticsFinding,
    files=(TABLE,),
    envelope=Envelope.STATISTICS,
    prepare=prepare_statistics,
    check=check_statistics,
    checked=say("price, answer and floor", "coût, réponse et plancher"),
    describe=describe_statistics,
    sheet_entry=statistics_sheet_entry,
    draft=draft_statistics,
)
