"""The kind of release `[tables.NAME]`."""

from leakspan.dossier.kinds.interface import ReleaseKind
from leakspan.dossier.kinds.tables.check import check_table
from leakspan.dossier.kinds.tables.finding import TableFinding
from leakspan.dossier.kinds.tables.plan import TablePlan, draft_table
from leakspan.dossier.kinds.tables.release import TableRelease, prepare_table
from leakspan.dossier.kinds.tables.words import describe_table, table_sheet_entry, table_warnings
from leakspan.dossier.layout import TABLE, Kind
from leakspan.report.words import say

TABLES = ReleaseKind(
    key=Kind("tables"),
    title=say("Table", "Table"),
    wanted=TablePlan,
    found=TableFinding,
    files=(TABLE,),
    envelope=None,
    prepare=prepare_table,
    check=check_table,
    checked=say("k, l and t measured again", "k, l et t remesurés"),
    describe=describe_table,
    sheet_entry=table_sheet_entry,
    draft=draft_table,
    foresee=TableRelease.foresee,
    warnings=table_warnings,
    format=2,
)
