"""A private model, its audit, and the inference attacks on it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from leakspan.accounting.accountant import Accounting
from leakspan.audit.canaries.names import Canary
from leakspan.audit.confirming import confirmed
from leakspan.audit.games.play import audit
from leakspan.audit.games.sizing import affordable_runs
from leakspan.audit.scorecards import audit_scorecard
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError, suggestion
from leakspan.core.guarantee import Evidence, Guarantee, Span
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Price, Workspace
from leakspan.dossier.kinds.models.finding import AuditFinding, ModelFinding, is_refuted
from leakspan.dossier.kinds.models.holdout import held_out
from leakspan.dossier.kinds.models.inference import infer
from leakspan.dossier.kinds.models.plan import ModelPlan, model_delta
from leakspan.dossier.layout import SCORES, Place
from leakspan.dossier.mistakes import check_columns
from leakspan.dossier.scores import write_scores
from leakspan.report.document import Section
from leakspan.report.views.models.audit import audit_view
from leakspan.report.views.models.scorecard_audit import scorecard_audit_view
from leakspan.report.views.models.training import training_view
from leakspan.tables.private import check_private, read_private
from leakspan.training.charges import same_but_for_rounding, training_charge
from leakspan.training.model import Model
from leakspan.training.records import accounting_record
from leakspan.training.release import network_recipe, priced_job, train
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.sources import table_request
from leakspan.training.storage import model_from_bytes


@dataclass(frozen=True, eq=False)
class _Audited:
    floor: Evidence | None
    audits: tuple[AuditFinding, ...]
    scores: dict[str, tuple[Floats, Floats]]
    section: Section


@dataclass(frozen=True)
class ModelRelease:
    place: Place
    price: Price
    wanted: ModelPlan
    columns: tuple[str, ...]
    people: int
    context: RunContext

    def make(self, workspace: Workspace) -> Outcome:
        wanted, context = self.wanted, self.context
        members, others = self._rows()
        training = train(
            members,
            epsilon=wanted.epsilon,
            delta=self.price.guarantee.delta,
            adjacency=context.budget.adjacency,
            schema=context.schema,
            label=wanted.label,
            drop=wanted.drop,
            people=self.people,
            model=wanted.model,
            recipe=wanted.recipe,
            pairs=wanted.pairs,
            recalibrate=bool(wanted.recalibrate),
            test=others,
            ledger=workspace.ledger,
            request_id=None if workspace.ledger is None else self.price.request_id,
            seed=context.seed_for(self.place, "noise"),
            out=workspace.release,
            fit_check=False,  # The whole plan was checked before its first charge.
        )
        workspace.keep_answer(training.entry)
        model = training.model
        audited = confirmed(
            partial(self._audited_scorecard, model)
            if isinstance(model, Scorecard)
            else partial(self._audited, model, members),
            lambda found: is_refuted(Span(model.guarantee, found.floor), found.audits),
            context.seed_for(self.place, "audit"),
        )
        write_scores(workspace.evidence / SCORES, audited.scores)
        inferred = infer(model, members, others, wanted, context.seed_for(self.place, "inference"))
        finding = ModelFinding(
            span=Span(model.guarantee, audited.floor),
            entry=training.entry,
            accounting=model.accounting,
            audits=audited.audits,
            evaluation=training.evaluation,
            membership=inferred.membership,
            overfitted=inferred.overfitted,
            attributes=inferred.attributes,
        )
        trained = training_view(replace(training, out=None)).section
        return Outcome(finding, [trained, audited.section, *inferred.details])

    def _rows(self) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        """The rows to train on, and those to test on if there are any."""
        schema = self.context.schema
        rows = read_private(self.context.table, schema, self.columns)
        if self.wanted.test is not None:
            return rows, read_private(self.context.folder / self.wanted.test, schema, self.columns)
        kept_back = held_out(rows, schema.person, self.wanted.hold_out)
        return rows.filter(~kept_back), rows.filter(kept_back) if kept_back.any() else None

    def _audited(self, model: Model, members: pl.DataFrame, seed: int | None) -> _Audited:
        rows = self.wanted.audit_rows
        found = audit(
            members,
            trained=model,
            game=model.guarantee.adjacency,
            canaries=self.wanted.canaries,
            runs=self.wanted.audit_runs
            or affordable_runs(model.recipe, model.inputs, len(model.classes), rows),
            rows=rows,
            seed=seed,
        )
        return _Audited(
            found.span.floor,
            tuple(AuditFinding(canary=a.canary, alpha=a.alpha, verdict=a.verdict) for a in found.audits),
            {each.canary: (each.side0, each.side1) for each in found.audits},
            audit_view(found).section,
        )

    def _audited_scorecard(self, model: Scorecard, seed: int | None) -> _Audited:
        found = audit_scorecard(model, game=model.guarantee.adjacency, runs=self.wanted.audit_runs, seed=seed)
        finding = AuditFinding(canary=Canary.WORST_CASE, alpha=found.alpha, verdict=found.verdict)
        return _Audited(
            found.span.floor, (finding,), {finding.canary: found.scores}, scorecard_audit_view(found).section
        )


def prepare_model(place: Place, wanted: ModelPlan, context: RunContext) -> ModelRelease:
    schema, adjacency, recalibrate = context.schema, context.budget.adjacency, bool(wanted.recalibrate)
    recipe = network_recipe(wanted.model, wanted.recipe, pairs=wanted.pairs, recalibrate=recalibrate)
    check_columns(list(schema.columns), label=[wanted.label], drop=wanted.drop)
    delta = model_delta(wanted, context.budget)
    job = priced_job(
        table_request(context.table, schema, wanted.label),
        recipe,
        wanted.drop,
        pairs=wanted.pairs,
        recalibrate=recalibrate,
        epsilon=wanted.epsilon,
        delta=delta,
        adjacency=adjacency,
    )
    known = (*job.columns, wanted.label)
    columns = known if schema.person is None else (*known, schema.person)
    if wanted.test is not None:
        check_private(context.file("test", wanted.test), schema, columns, None)
    for secret in wanted.secrets:
        if secret not in known:
            raise InputError(f"secrets: the model does not use {secret!r}. {suggestion(secret, known)}")
    hold_out = wanted.hold_out if wanted.test is None else 0

    def request_id(accounting: Accounting) -> str:
        return context.request_id(place, columns, job.settings, hold_out, accounting_record(accounting))

    # The id holds every digit of ε, and the last ones depend on the processor that worked it out.
    candidates = itertools.chain([job.accounting], _priced_elsewhere(job.accounting, place, context))
    accounting = next((each for each in candidates if request_id(each) in context.paid), job.accounting)
    priced = Price(
        Guarantee(accounting.epsilon.under(adjacency), delta, adjacency, "person"),
        training_charge(place.key, accounting, {}, rehearsal=False),
        request_id(accounting),
        columns,
        required=[wanted.label],
        test=None if wanted.test is None else context.file("test", wanted.test),
    )
    return ModelRelease(
        place, priced, wanted, columns, max(1, round(job.data.people * (1 - hold_out))), context
    )


def _priced_elsewhere(accounting: Accounting, place: Place, context: RunContext) -> Iterator[Accounting]:
    """This same accounting, as it stands in the models that the ledger holds for the release."""
    for answer in () if context.answers is None else context.answers(place.key):
        if same_but_for_rounding(stored := model_from_bytes(answer).accounting, accounting):
            yield stored
