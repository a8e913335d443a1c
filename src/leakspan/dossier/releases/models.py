"""A private model, its audit, and the inference attacks on it."""

import dataclasses
from dataclasses import dataclass, replace

import polars as pl

from leakspan.audit.games.play import audit
from leakspan.audit.games.results import AuditResult
from leakspan.core.errors import InputError, suggestion
from leakspan.core.guarantee import Guarantee, Span
from leakspan.core.rounding import exact
from leakspan.dossier.findings import AuditFinding, ModelFinding
from leakspan.dossier.holdout import held_out
from leakspan.dossier.layout import SCORES, Place
from leakspan.dossier.mistakes import check_columns
from leakspan.dossier.plan import Budget, ModelPlan
from leakspan.dossier.releases.inference import infer
from leakspan.dossier.releases.setting import Desk, Made, Price, Setting
from leakspan.dossier.scores import write_scores
from leakspan.report.views.models.audit import audit_view
from leakspan.report.views.models.training import training_view
from leakspan.tables.private import check_private, read_private
from leakspan.training.charges import training_charge
from leakspan.training.model import Model
from leakspan.training.networks.network import layer_shapes
from leakspan.training.networks.pricing import price
from leakspan.training.networks.recipe import Recipe
from leakspan.training.release import train
from leakspan.training.sources import table_data

# A fixed share, so that adding a model to a plan does not change the others' price.
_DEFAULT_SHARES_OF_DELTA = 10


@dataclass(frozen=True)
class ModelRelease:
    place: Place
    price: Price
    wanted: ModelPlan
    recipe: Recipe
    columns: tuple[str, ...]
    people: int
    setting: Setting

    def make(self, desk: Desk) -> Made:
        wanted, setting = self.wanted, self.setting
        members, others = self._rows()
        training = train(
            members,
            epsilon=wanted.epsilon,
            delta=self.price.guarantee.delta,
            adjacency=setting.budget.adjacency,
            schema=setting.schema,
            label=wanted.label,
            drop=wanted.drop,
            people=self.people,
            recipe=self.recipe,
            test=others,
            ledger=desk.ledger,
            request_id=None if desk.ledger is None else self.price.request_id,
            seed=setting.seed_for(self.place, "noise"),
            out=desk.release,
            fit_check=False,  # The whole plan was checked before its first charge.
        )
        desk.keep_answer(training.entry)
        model = training.model
        audited = self._audited(model, members)
        write_scores(
            desk.evidence / SCORES, {each.canary: (each.side0, each.side1) for each in audited.audits}
        )
        inferred = infer(model, members, others, wanted, setting.seed_for(self.place, "inference"))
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
        return Made(finding, [trained, audit_view(audited).section, *inferred.details])

    def _rows(self) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        """The rows to train on, and those to test on if there are any."""
        schema = self.setting.schema
        rows = read_private(self.setting.table, schema, self.columns)
        if self.wanted.test is not None:
            return rows, read_private(self.setting.folder / self.wanted.test, schema, self.columns)
        kept_back = held_out(rows, schema.person, self.wanted.hold_out)
        return rows.filter(~kept_back), rows.filter(kept_back) if kept_back.any() else None

    def _audited(self, model: Model, members: pl.DataFrame) -> AuditResult:
        return audit(
            members,
            trained=model,
            game=model.guarantee.adjacency,
            canaries=self.wanted.canaries,
            runs=self.wanted.audit_runs,
            rows=self.wanted.audit_rows,
            seed=self.setting.seed_for(self.place, "audit"),
        )


def model_delta(wanted: ModelPlan, budget: Budget) -> float:
    delta = float(exact(budget.delta) / _DEFAULT_SHARES_OF_DELTA) if wanted.delta is None else wanted.delta
    if not delta:
        raise InputError("A model needs a δ above 0. Give the budget one, such as delta = 1e-5.")
    return delta


def prepare_model(place: Place, wanted: ModelPlan, setting: Setting) -> ModelRelease:
    schema, adjacency = setting.schema, setting.budget.adjacency
    recipe = Recipe(**{field.name: getattr(wanted, field.name) for field in dataclasses.fields(Recipe)})
    check_columns(list(schema.columns), label=[wanted.label], drop=wanted.drop)
    data = table_data(setting.table, schema, wanted.label, None, wanted.drop, None)
    layer_shapes(recipe, data.width, len(data.classes))
    known = (*data.unscaled.columns, wanted.label)
    columns = known if schema.person is None else (*known, schema.person)
    if wanted.test is not None:
        check_private(setting.file("test", wanted.test), schema, columns, None)
    for secret in wanted.secrets:
        if secret not in known:
            raise InputError(f"secrets: the model does not use {secret!r}. {suggestion(secret, known)}")
    hold_out = wanted.hold_out if wanted.test is None else 0

    delta = model_delta(wanted, setting.budget)
    cost = price(
        recipe, epsilon=wanted.epsilon, delta=delta, adjacency=adjacency, standardises=data.needs_scales
    )
    priced = Price(
        Guarantee(cost.accounting.epsilon.under(adjacency), delta, adjacency, "person"),
        training_charge(place.key, cost.accounting, {}, rehearsal=False),
        setting.request_id(place, columns, recipe, hold_out, cost.accounting),
        columns,
        required=[wanted.label],
    )
    return ModelRelease(
        place, priced, wanted, recipe, columns, max(1, round(data.people * (1 - hold_out))), setting
    )
