"""A private query, and the attack on its code path."""

from dataclasses import dataclass
from statistics import median

from leakspan.audit.queries.floor import attack_query
from leakspan.core.guarantee import Adjacency, Span
from leakspan.dossier.findings import StatisticsFinding
from leakspan.dossier.layout import SCORES, TABLE, Place
from leakspan.dossier.plan import StatisticsPlan
from leakspan.dossier.releases.setting import Desk, Made, Price, Setting
from leakspan.dossier.scores import write_scores
from leakspan.report.views.statistics.query import query_view
from leakspan.statistics.estimates import Estimate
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
    setting: Setting

    def make(self, desk: Desk) -> Made:
        result = release_query(
            self.setting.table,
            self.preview,
            ledger=desk.ledger,
            request_id=None if desk.ledger is None else self.price.request_id,
            out=desk.release / TABLE,
            seed=self.setting.seed_for(self.place, "noise"),
            fit_check=False,  # The whole plan was checked before its first charge.
        )
        desk.keep_answer(result.entry)
        floor = attack_query(
            self.preview, trials=self.trials, seed=self.setting.seed_for(self.place, "attack")
        )
        write_scores(desk.evidence / SCORES, {ATTACK: floor.scores})
        finding = StatisticsFinding(
            span=Span(result.guarantee, floor.span.floor), entry=result.entry, half_widths=half_widths(result)
        )
        return Made(finding, [query_view(result, floor).section])


def priced_query(wanted: StatisticsPlan, schema: Schema, adjacency: Adjacency) -> QueryPreview:
    return preview_query(schema=schema, adjacency=adjacency, **wanted.stated(without={"attack_trials"}))


def half_widths(result: QueryResult) -> dict[str, float]:
    """For each figure, the median over the rows of half its interval."""
    cells = {name: [row[name] for row in result.rows] for name in result.figures}
    return {
        name: median((cell.high - cell.low) / 2 for cell in column if isinstance(cell, Estimate))
        for name, column in cells.items()
        if column
    }


def prepare_statistics(place: Place, wanted: StatisticsPlan, setting: Setting) -> StatisticsRelease:
    preview = priced_query(wanted, setting.schema, setting.budget.adjacency)
    request_id = setting.request_id(place, preview.charge)
    price = Price(preview.guarantee, preview.charge, request_id, preview.mechanism.plan.columns)
    return StatisticsRelease(place, price, preview, wanted.attack_trials, setting)
