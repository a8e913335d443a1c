"""Working out a query's price, floor and table again."""

import tempfile
from dataclasses import replace
from pathlib import Path

from leakspan.audit.bounds import error_limits, sharpest_limits
from leakspan.dossier.checking.faults import paid_answer, require, require_same
from leakspan.dossier.kinds.interface import OpenedDossier
from leakspan.dossier.kinds.joins import kept_public
from leakspan.dossier.kinds.statistics.finding import StatisticsFinding
from leakspan.dossier.kinds.statistics.plan import StatisticsPlan
from leakspan.dossier.kinds.statistics.release import ATTACK, figure_counts, half_widths, priced_query
from leakspan.dossier.layout import SCORES, TABLE, Place
from leakspan.dossier.scores import are_piloted, read_scores
from leakspan.statistics.preview import QueryPreview
from leakspan.statistics.results import QueryResult, decode_answer
from leakspan.tables.write import write_table

_LEVEL = 0.05


def check_statistics(
    dossier: OpenedDossier, place: Place, wanted: StatisticsPlan, finding: StatisticsFinding
) -> None:
    ceiling, floor = finding.span.ceiling, finding.span.floor
    public = kept_public(wanted, dossier.folder / place.evidence)
    preview = _as_made(priced_query(wanted, dossier.schema, ceiling.adjacency, public), dossier, finding)
    require_same("span.ceiling", ceiling, replace(preview.guarantee, rehearsal=dossier.rehearsal))
    path = dossier.folder / place.evidence / SCORES
    scores = read_scores(path)[ATTACK]
    require(floor is not None or not any(map(len, scores)), "span.floor is missing, but the attack was run.")
    if floor is not None:
        if are_piloted(path):
            limits = sharpest_limits(*scores, delta=ceiling.delta, alpha=_LEVEL)
        else:
            limits = error_limits(*scores, alpha=_LEVEL)
        bound = limits.strict_bound(ceiling.delta)
        require_same("span.floor", floor, replace(floor, epsilon=bound, trials=sum(map(len, scores))))
    if dossier.statement is None:
        return
    charge, answer = paid_answer(dossier.folder, place, finding, dossier.statement)
    require_same("The ledger's query", charge.description, preview.charge.description)
    for name, detail in preview.charge.details.items():
        require_same(f"The ledger's {name}", charge.details.get(name), detail)
    result = QueryResult(decode_answer(answer, preview.mechanism.query.headings), ceiling, preview)
    require_same("half_widths", finding.half_widths, half_widths(result))
    if finding.figures is not None:
        for name, figure in figure_counts(result).items():
            require_same(name, getattr(finding, name), figure)
    with tempfile.TemporaryDirectory() as scratch:
        write_table(result.to_frame(), expected := Path(scratch, TABLE))
        same = expected.read_bytes() == (dossier.folder / place.release / TABLE).read_bytes()
    require(same, f"{place.release}/{TABLE} is not the answer that the ledger paid for.")


def _as_made(preview: QueryPreview, dossier: OpenedDossier, finding: StatisticsFinding) -> QueryPreview:
    """The price that version 0.1.0 gave the query, if the release was made at that price."""
    earlier = preview.earlier
    if earlier is None:
        return preview
    if dossier.statement is None:
        return earlier if finding.span.ceiling == replace(earlier.guarantee, rehearsal=True) else preview
    charges = (entry.charge for entry in dossier.statement.paid if entry.number == finding.entry)
    return preview.as_paid(charges)
