"""A bulletin, and the attack on its code path."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from leakspan.audit.confirming import confirmed
from leakspan.audit.queries.bulletin import attack_bulletin
from leakspan.core.guarantee import Adjacency, Span
from leakspan.core.rounding import exact
from leakspan.dossier.kinds.bulletins.finding import BulletinFinding
from leakspan.dossier.kinds.bulletins.plan import BulletinPlan
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Price, Workspace
from leakspan.dossier.kinds.joins import JOIN_KEYS, JoinedFiles, joined_files
from leakspan.dossier.layout import SCORES, Place
from leakspan.dossier.scores import write_scores
from leakspan.ledger.amounts import Allowance
from leakspan.report.views.statistics.bulletin import bulletin_view
from leakspan.statistics.bulletins.preview import (
    BulletinPreview,
    columns_read,
    default_delta,
    preview_bulletin,
)
from leakspan.statistics.bulletins.release import check_keys, release_bulletin
from leakspan.statistics.bulletins.results import Answer
from leakspan.statistics.bulletins.statements import StatementSource, is_text
from leakspan.statistics.cuts import measure_cut
from leakspan.tables.schema import Schema

WORKBOOK = "bulletin.xlsx"


@dataclass(frozen=True)
class BulletinRelease:
    place: Place
    price: Price
    preview: BulletinPreview
    wanted: BulletinPlan
    context: RunContext
    joined: JoinedFiles

    def make(self, workspace: Workspace) -> Outcome:
        self.joined.require_unchanged()
        result = release_bulletin(
            self.context.table,
            self.preview,
            ledger=workspace.ledger,
            also=self.joined.also,
            request_id=None if workspace.ledger is None else self.price.request_id,
            out=workspace.release / WORKBOOK,
            language=self.wanted.language,
            seed=self.context.seed_for(self.place, "noise"),
            fit_check=False,  # The whole plan was checked before its first charge.
        )
        workspace.keep_answer(result.entry)
        self.joined.keep(workspace.evidence)
        floor = confirmed(
            lambda seed: attack_bulletin(self.preview, trials=self.wanted.attack_trials, seed=seed),
            lambda found: found.span.contradicted,
            self.context.seed_for(self.place, "attack"),
        )
        write_scores(workspace.evidence / SCORES, floor.scores)
        limited = self.preview.mechanism.limited(result.answer.limits)
        finding = BulletinFinding(
            span=Span(result.guarantee, floor.span.floor),
            entry=result.entry,
            statements=self.preview.charge.description,
            **summary(result.answer),
            cut=measure_cut(self.context.table, limited, self.joined.also),
        )
        return Outcome(finding, [bulletin_view(result, floor).section])


def summary(answer: Answer) -> dict[str, Any]:
    return {
        "tables": len(answer.tables),
        "figures": sum(len(table.rows) * len(table.figures) for table in answer.tables),
        "too_noisy": sum(len(rows) for table in answer.tables for rows in table.too_noisy.values()),
        "limits": answer.limits,
    }


def priced_bulletin(
    wanted: BulletinPlan,
    statements: StatementSource,
    delta: float,
    schema: Schema,
    adjacency: Adjacency,
    public: Mapping[str, Any],
) -> BulletinPreview:
    options = wanted.stated(without={"statements", "delta", "language", "attack_trials", *JOIN_KEYS})
    return preview_bulletin(statements, schema=schema, delta=delta, adjacency=adjacency, **public, **options)


def prepare_bulletin(place: Place, wanted: BulletinPlan, context: RunContext) -> BulletinRelease:
    context.require_delta("To keep δ = 0, ask for each table under [statistics.NAME].")
    joined, budget, delta = joined_files(wanted, context), context.budget, wanted.delta
    if delta is None:
        delta = float(
            default_delta(exact(wanted.epsilon), Allowance(exact(budget.epsilon), exact(budget.delta)))
        )
    statements = (
        wanted.statements if is_text(wanted.statements) else context.file("statements", wanted.statements)
    )
    preview = priced_bulletin(wanted, statements, delta, context.schema, budget.adjacency, joined.public)
    charge, mechanism = preview.charge, preview.mechanism
    request_id = context.request_id(
        place, charge.description, charge.details, wanted.epsilon, delta, *joined.facts
    )
    price = Price(
        preview.guarantee,
        charge,
        request_id,
        columns_read(mechanism),
        also=joined.reads(mechanism.queries),
        fits=lambda: check_keys(context.table, mechanism, None),
    )
    return BulletinRelease(place, price, preview, wanted, context, joined)
