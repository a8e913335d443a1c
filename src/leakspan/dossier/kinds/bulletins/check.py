"""Working out a bulletin's price, floor and workbook again."""

import tempfile
from dataclasses import replace
from pathlib import Path

import polars as pl

from leakspan.audit.queries.bulletin import floor_from
from leakspan.dossier.checking.faults import paid_answer, require, require_same
from leakspan.dossier.kinds.bulletins.finding import BulletinFinding
from leakspan.dossier.kinds.bulletins.plan import BulletinPlan
from leakspan.dossier.kinds.bulletins.release import WORKBOOK, priced_bulletin, summary
from leakspan.dossier.kinds.interface import OpenedDossier
from leakspan.dossier.kinds.joins import kept_public
from leakspan.dossier.layout import SCORES, Place
from leakspan.dossier.scores import read_scores
from leakspan.statistics.bulletins.results import decode_bulletin
from leakspan.statistics.bulletins.statements import is_text
from leakspan.statistics.bulletins.workbook import write_workbook
from leakspan.tables.excel import Workbook


def check_bulletin(
    dossier: OpenedDossier, place: Place, wanted: BulletinPlan, finding: BulletinFinding
) -> None:
    ceiling, evidence = finding.span.ceiling, dossier.folder / place.evidence
    require(is_text(finding.statements), "statements must be SQL, not the name of a file.")
    delta = ceiling.delta if wanted.delta is None else wanted.delta
    public = kept_public(wanted, evidence)
    preview = priced_bulletin(wanted, finding.statements, delta, dossier.schema, ceiling.adjacency, public)
    require_same("span.ceiling", ceiling, replace(preview.guarantee, rehearsal=dossier.rehearsal))
    require_same("span.floor", finding.span.floor, floor_from(read_scores(evidence / SCORES), ceiling))
    if dossier.statement is None:
        return
    charge, stored = paid_answer(dossier.folder, place, finding, dossier.statement)
    require_same("The ledger's statements", charge.description, finding.statements)
    for name, detail in preview.charge.details.items():
        require_same(f"The ledger's {name}", charge.details.get(name), detail)
    answer = decode_bulletin(stored)
    for name, figure in summary(answer).items():
        require_same(name, getattr(finding, name), figure)
    with tempfile.TemporaryDirectory() as scratch:
        expected = Path(scratch, WORKBOOK)
        write_workbook(answer, ceiling, dossier.statement.renewal, expected, wanted.language, force=False)
        same = _content(expected) == _content(dossier.folder / place.release / WORKBOOK)
    require(same, f"{place.release}/{WORKBOOK} is not the answer that the ledger paid for.")


def _content(path: Path) -> dict[str, list[list[str | None]]]:
    """Each sheet's rows. A row that is one sentence is left out, so that notes can be reworded."""
    book = Workbook(path)
    grids = {name: book.grid(name) for name in book.sheets}
    is_sentence = pl.first().str.contains(r"\D\.$|\d \D.*\.$").fill_null(False) & (
        pl.sum_horizontal(pl.all().is_not_null()) == 1
    )
    return {
        name: [list(row) for row in grid.filter(~is_sentence).rows() if any(row)]
        for name, grid in grids.items()
    }
