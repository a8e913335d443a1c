"""A private model, its audit, and the inference attacks on it."""

from dataclasses import dataclass, replace

import polars as pl

from leakspan.audit.games.play import audit
from leakspan.audit.games.results import AuditResult
from leakspan.audit.games.sizing import affordable_runs
from leakspan.core.errors import InputError, suggestion
from leakspan.core.guarantee import Guarantee, Span
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Price, Workspace
from leakspan.dossier.kinds.models.finding import AuditFinding, ModelFinding
from leakspan.dossier.kinds.models.holdout import held_out
from leakspan.dossier.kinds.models.inference import infer
from leakspan.dossier.kinds.models.plan import ModelPlan, model_delta
from leakspan.dossier.layout import SCORES, Place
from leakspan.dossier.mistakes import check_columns
from leakspan.dossier.scores import write_scores
from leakspan.report.views.models.audit import audit_view
from leakspan.report.views.models.training import training_view
from leakspan.tables.private import check_private, read_private
from leakspan.training.charges import training_charge
from leakspan.training.model import Model
from leakspan.training.networks.network import layer_shapes
from leakspan.training.networks.pricing import price
from leakspan.training.networks.recipe import Recipe
from leakspan.training.records import accounting_record, recipe_record
from leakspan.training.release import train
from leakspan.training.sources import table_data


@dataclass(frozen=True)
class ModelRelease:
    place: Place
    price: Price
    wanted: ModelPlan
    recipe: Recipe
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
            recipe=self.recipe,
            test=others,
            ledger=workspace.ledger,
            request_id=None if workspace.ledger is None else self.price.request_id,
            seed=context.seed_for(self.place, "noise"),
            out=workspace.release,
            fit_check=False,  # The whole plan was checked before its first charge.
        )
        workspace.keep_answer(training.entry)
        model = training.model
        audited = self._audited(model, members)
        write_scores(
            workspace.evidence / SCORES, {each.canary: (each.side0, each.side1) for each in audited.audits}
        )
        inferred = infer(model, members, others, wanted, context.seed_for(self.place, "inference"))
        finding = ModelFinding(
            span=Span(model.guarantee, audited.span.floor),
            entry=training.entry,
            accounting=model.accounting,
            audits=tuple(
                AuditFinding(canary=a.canary, alpha=a.alpha, verdict=a.verdict) for a in audited.audits
            ),
            evaluation=training.evaluation,
            membership=inferred.membership,
            overfitted=inferred.overfitted,
            attributes=inferred.attributes,
        )
        trained = training_view(replace(training, out=None)).section
        return Outcome(finding, [trained, audit_view(audited).section, *inferred.details])

    def _rows(self) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        """The rows to train on, and those to test on if there are any."""
        schema = self.context.schema
        rows = read_private(self.context.table, schema, self.columns)
        if self.wanted.test is not None:
            return rows, read_private(self.context.folder / self.wanted.test, schema, self.columns)
        kept_back = held_out(rows, schema.person, self.wanted.hold_out)
        return rows.filter(~kept_back), rows.filter(kept_back) if kept_back.any() else None

    def _audited(self, model: Model, members: pl.DataFrame) -> AuditResult:
        rows = self.wanted.audit_rows
        return audit(
            members,
            trained=model,
            game=model.guarantee.adjacency,
            canaries=self.wanted.canaries,
            runs=self.wanted.audit_runs
            or affordable_runs(self.recipe, model.inputs, len(model.classes), rows),
            rows=rows,
            seed=self.context.seed_for(self.place, "audit"),
        )


def prepare_model(place: Place, wanted: ModelPlan, context: RunContext) -> ModelRelease:
    schema, adjacency = context.schema, context.budget.adjacency
    recipe = Recipe(
        model=wanted.model,
        hidden=wanted.hidden,
        optimiser=wanted.optimiser,
        sampling_rate=wanted.sampling_rate,
        steps=wanted.steps,
        learning_rate=wanted.learning_rate,
        clip=wanted.clip,
        activation=wanted.activation,
    )
    check_columns(list(schema.columns), label=[wanted.label], drop=wanted.drop)
    data = table_data(context.table, schema, wanted.label, None, wanted.drop, None)
    layer_shapes(recipe, data.width, len(data.classes))
    known = (*data.unscaled.columns, wanted.label)
    columns = known if schema.person is None else (*known, schema.person)
    if wanted.test is not None:
        check_private(context.file("test", wanted.test), schema, columns, None)
    for secret in wanted.secrets:
        if secret not in known:
            raise InputError(f"secrets: the model does not use {secret!r}. {suggestion(secret, known)}")
    hold_out = wanted.hold_out if wanted.test is None else 0

    delta = model_delta(wanted, context.budget)
    cost = price(
        recipe, epsilon=wanted.epsilon, delta=delta, adjacency=adjacency, standardises=data.needs_scales
    )
    priced = Price(
        Guarantee(cost.accounting.epsilon.under(adjacency), delta, adjacency, "person"),
        training_charge(place.key, cost.accounting, {}, rehearsal=False),
        context.request_id(
            place, columns, recipe_record(recipe), hold_out, accounting_record(cost.accounting)
        ),
        columns,
        required=[wanted.label],
        test=None if wanted.test is None else context.file("test", wanted.test),
    )
    return ModelRelease(
        place, priced, wanted, recipe, columns, max(1, round(data.people * (1 - hold_out))), context
    )
