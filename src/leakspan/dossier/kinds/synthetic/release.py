"""A synthetic table, the attacks on it, and how useful it is."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from leakspan.audit.confirming import confirmed
from leakspan.core.guarantee import Span
from leakspan.core.rounding import exact
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.cuts import rows_cut
from leakspan.dossier.kinds.interface import Outcome, Price, Workspace
from leakspan.dossier.kinds.synthetic.finding import Guessed, SyntheticFinding
from leakspan.dossier.kinds.synthetic.plan import SyntheticPlan
from leakspan.dossier.kinds.tables.usefulness import usefulness_section
from leakspan.dossier.layout import SCORES, TABLE, Place
from leakspan.dossier.scores import write_scores
from leakspan.ledger.costs import charge_facts
from leakspan.report.views.synthetic.table import is_small, synthetic_view

if TYPE_CHECKING:
    from leakspan.generation.preview import GenerationPreview
    from leakspan.generation.results import SyntheticTable

_DEFAULT_RUNS = 20
_DEFAULT_SHARES_OF_DELTA = 10


@dataclass(frozen=True)
class SyntheticRelease:
    place: Place
    price: Price
    preview: "GenerationPreview"
    wanted: SyntheticPlan
    context: RunContext

    def make(self, workspace: Workspace) -> Outcome:
        from leakspan.audit.synthetic.floor import attack_generation
        from leakspan.audit.synthetic.inference import attack_rows
        from leakspan.audit.utility.comparison import compare
        from leakspan.generation.release import generate

        context, wanted, test = self.context, self.wanted, self.price.test
        result = generate(
            context.table,
            **_request(wanted, context),
            ledger=workspace.ledger,
            rows=wanted.rows,
            request_id=None if workspace.ledger is None else self.price.request_id,
            out=workspace.release / TABLE,
            seed=context.seed_for(self.place, "noise"),
            fit_check=False,  # The whole plan was checked before its first charge.
        )
        workspace.keep_answer(result.entry)
        floor = confirmed(
            lambda seed: attack_generation(self.preview, runs=wanted.attack_runs or _DEFAULT_RUNS, seed=seed),
            lambda found: found.span.contradicted,
            context.seed_for(self.place, "attack"),
        )
        write_scores(workspace.evidence / SCORES, floor.scores)
        inference = attack_rows(
            context.table,
            self.preview,
            secrets=wanted.secrets or (),
            release=None if test is None else result,
            control=test,
            seed=context.seed_for(self.place, "attack"),
        )
        scored = test is not None and wanted.target is not None
        comparison = compare(
            context.table,
            result.to_frame(),
            schema=context.schema,
            label=wanted.target if scored else None,
            test=test if scored else None,
            ignore=_not_modelled(result, context),
        )
        finding = SyntheticFinding(
            span=Span(result.guarantee, floor.span.floor),
            entry=result.entry,
            **public_findings(result),
            one_way_error=comparison.error.one_way,
            two_way_error=comparison.error.two_way,
            guessed={each.secret: Guessed(risk=each.risk, high=each.high) for each in inference.secrets},
            cut=rows_cut(context, self.price.columns, result.max_rows),
            people_needed=self.preview.people_needed if is_small(result, self.preview) else None,
        )
        view = synthetic_view(result, self.preview, floor, inference)
        return Outcome(finding, [view.section, usefulness_section(comparison)])


def public_findings(result: "SyntheticTable") -> dict[str, Any]:
    layout = result.answer.layout
    return {
        "rows": result.rows,
        "measured": result.measured,
        "made_up": tuple(name for name in layout.made_up if name in result.to_frame().columns),
        "fits": result.fits,
        "date_formats": dict(result.answer.date_formats),
        "histories": layout.schema.person is not None,
    }


def mechanism_options(wanted: SyntheticPlan) -> dict[str, Any]:
    return wanted.stated(without={"delta", "rows", "secrets", "test", "attack_runs"})


def prepare_synthetic(place: Place, wanted: SyntheticPlan, context: RunContext) -> SyntheticRelease:
    from leakspan.audit.synthetic.inference import chosen_secrets
    from leakspan.generation.preview import preview_generation
    from leakspan.generation.release import check_rows, warn_if_too_small

    context.require_delta()
    preview = preview_generation(**_request(wanted, context))
    layout = preview.mechanism.layout
    check_rows(layout, wanted.rows)
    chosen_secrets(preview, wanted.secrets or ())
    warn_if_too_small(preview)
    # The number of rows is no part of the request: another number is drawn from the same fit.
    request_id = context.request_id(place, charge_facts(preview.charge))
    test = None if wanted.test is None else context.file("test", wanted.test)
    price = Price(preview.guarantee, preview.charge, request_id, layout.modelled, test=test)
    return SyntheticRelease(place, price, preview, wanted, context)


def _request(wanted: SyntheticPlan, context: RunContext) -> dict[str, Any]:
    budget = context.budget
    delta = float(exact(budget.delta) / _DEFAULT_SHARES_OF_DELTA) if wanted.delta is None else wanted.delta
    return {
        "schema": context.schema,
        "adjacency": budget.adjacency,
        "delta": delta,
        **mechanism_options(wanted),
    }


def _not_modelled(result: "SyntheticTable", context: RunContext) -> list[str]:
    return [name for name in context.schema.columns if name not in result.answer.layout.modelled]
