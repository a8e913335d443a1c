"""A private query, and the attack on its code path."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

from leakspan.audit.confirming import confirmed
from leakspan.audit.queries.floor import attack_query
from leakspan.core.guarantee import Adjacency, Span
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Price, Workspace
from leakspan.dossier.kinds.joins import JOIN_KEYS, JoinedFiles, joined_files
from leakspan.dossier.kinds.statistics.finding import StatisticsFinding
from leakspan.dossier.kinds.statistics.plan import StatisticsPlan
from leakspan.dossier.layout import SCORES, TABLE, Place
from leakspan.dossier.scores import write_scores
from leakspan.ledger.costs import charge_facts
from leakspan.report.views.statistics.query import query_view
from leakspan.statistics.cuts import measure_cut
from leakspan.statistics.estimates import Estimate
from leakspan.statistics.marks import too_noisy
from leakspan.statistics.preview import QueryPreview, preview_query
from leakspan.statistics.release import release_query
from leakspan.statistics.results import QueryResult
from leakspan.tables.schema import Schema

ATTACK = "worst-case neighbours"


@dataclass(frozen=True)
class StatisticsRelease:
    place: Place
    price: Price
    preview: QueryPreview
    trials: int | None
    context: RunContext
    joined: JoinedFiles

    def make(self, workspace: Workspace) -> Outcome:
        self.joined.require_unchanged()
        result = release_query(
            self.context.table,
            self.preview,
            ledger=workspace.ledger,
            request_id=None if workspace.ledger is None else self.price.request_id,
            out=workspace.release / TABLE,
            seed=self.context.seed_for(self.place, "noise"),
            fit_check=False,  # The whole plan was checked before its first charge.
            also=self.joined.also,
        )
        self.joined.keep(workspace.evidence)
        workspace.keep_answer(result.entry)
        floor = confirmed(
            lambda seed: attack_query(self.preview, trials=self.trials, seed=seed),
            lambda found: found.span.contradicted,
            self.context.seed_for(self.place, "attack"),
        )
        write_scores(workspace.evidence / SCORES, {ATTACK: floor.scores})
        limited = [(part.plan, part.bounding) for part in self.preview.mechanism.parts]
        finding = StatisticsFinding(
            span=Span(result.guarantee, floor.span.floor),
            entry=result.entry,
            half_widths=half_widths(result),
            **figure_counts(result),
            cut=measure_cut(self.context.table, limited, self.joined.also),
        )
        return Outcome(finding, [query_view(result, floor).section])


def priced_query(
    wanted: StatisticsPlan, schema: Schema, adjacency: Adjacency, public: Mapping[str, Any]
) -> QueryPreview:
    return preview_query(
        schema=schema, adjacency=adjacency, **public, **wanted.stated(without={"attack_trials", *JOIN_KEYS})
    )


def half_widths(result: QueryResult) -> dict[str, float]:
    """For each figure, the median over the rows of half its interval."""
    cells = {
        name: [cell for row in result.rows if isinstance(cell := row[name], Estimate)]
        for name in result.figures
    }
    return {
        name: median((cell.high - cell.low) / 2 for cell in column)
        for name, column in cells.items()
        if column
    }


def figure_counts(result: QueryResult) -> dict[str, Any]:
    """A ratio that could not be given counts as too noisy."""
    cells = [row[name] for row in result.rows for name in result.figures]
    unusable = sum(not isinstance(cell, Estimate) or too_noisy(cell) for cell in cells)
    return {"figures": len(cells), "too_noisy": unusable}


def prepare_statistics(place: Place, wanted: StatisticsPlan, context: RunContext) -> StatisticsRelease:
    joined = joined_files(wanted, context)
    preview = priced_query(wanted, context.schema, context.budget.adjacency, joined.public)

    def request_id(priced: QueryPreview) -> str:
        return context.request_id(place, charge_facts(priced.charge), *joined.facts)

    if preview.earlier is not None and request_id(preview.earlier) in context.paid:
        preview = preview.earlier
    query = preview.mechanism.query
    price = Price(
        preview.guarantee, preview.charge, request_id(preview), query.columns, also=joined.reads([query])
    )
    return StatisticsRelease(place, price, preview, wanted.attack_trials, context, joined)
