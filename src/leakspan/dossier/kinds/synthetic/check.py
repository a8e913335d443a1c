"""Working out a synthetic table's price, floor and rows again."""

import tempfile
from dataclasses import replace
from pathlib import Path

from leakspan.dossier.checking.faults import paid_answer, require, require_same
from leakspan.dossier.kinds.interface import OpenedDossier
from leakspan.dossier.kinds.synthetic.finding import SyntheticFinding
from leakspan.dossier.kinds.synthetic.plan import SyntheticPlan
from leakspan.dossier.kinds.synthetic.release import mechanism_options, public_findings
from leakspan.dossier.layout import SCORES, TABLE, Place
from leakspan.dossier.scores import read_scores


def check_synthetic(
    dossier: OpenedDossier, place: Place, wanted: SyntheticPlan, finding: SyntheticFinding
) -> None:
    from leakspan.audit.synthetic.floor import floor_from
    from leakspan.generation.preview import preview_generation
    from leakspan.generation.release import resized
    from leakspan.generation.results import SyntheticTable, write_rows
    from leakspan.generation.stored import decode_answer

    ceiling = finding.span.ceiling
    preview = preview_generation(
        schema=dossier.schema,
        adjacency=ceiling.adjacency,
        delta=wanted.delta or ceiling.delta,
        **mechanism_options(wanted),
    )
    require_same("span.ceiling", ceiling, replace(preview.guarantee, rehearsal=dossier.rehearsal))
    scores = read_scores(dossier.folder / place.evidence / SCORES)
    require_same("span.floor", finding.span.floor, floor_from(scores, ceiling).span.floor)
    if dossier.statement is None:
        return
    charge, stored = paid_answer(dossier.folder, place, finding, dossier.statement)
    # A dossier's copy of the schema has no rules, and they do not change the price.
    for name in preview.charge.details.keys() - {"rules"}:
        require_same(f"The ledger's {name}", charge.details.get(name), preview.charge.details[name])
    answer = replace(resized(decode_answer(stored), wanted.rows), date_formats=finding.date_formats)
    result = SyntheticTable(answer, ceiling, preview.mechanism.allowance.max_rows)
    for name, value in public_findings(result).items():
        require_same(name, getattr(finding, name), value)
    with tempfile.TemporaryDirectory() as scratch:
        write_rows(result, expected := Path(scratch, TABLE), force=False)
        same = expected.read_bytes() == (dossier.folder / place.release / TABLE).read_bytes()
    require(same, f"{place.release}/{TABLE} does not hold the rows that the ledger paid for.")
