"""The inference attacks on a plan's model."""

from dataclasses import dataclass, field

import polars as pl

from leakspan.audit.inference.attribute import attack_attribute
from leakspan.audit.inference.membership import attack_membership
from leakspan.audit.inference.overfitted import attack_overfitted
from leakspan.audit.inference.results import AttributeResult, MembershipResult
from leakspan.core.errors import InputError
from leakspan.dossier.kinds.models.finding import AttributeFinding, MembershipFinding
from leakspan.dossier.kinds.models.plan import ModelPlan
from leakspan.report.document import Callout, Section, Tone
from leakspan.report.views.models.inference_attribute import attribute_view
from leakspan.report.views.models.inference_membership import membership_view
from leakspan.report.words import say
from leakspan.training.model import Model
from leakspan.training.scorecard.model import Scorecard


@dataclass(frozen=True)
class Inferred:
    membership: MembershipFinding | None = None
    overfitted: MembershipFinding | None = None
    attributes: dict[str, AttributeFinding] = field(default_factory=dict)
    details: tuple[Section, ...] = ()


def infer(
    model: Model | Scorecard,
    members: pl.DataFrame,
    others: pl.DataFrame | None,
    wanted: ModelPlan,
    seed: int | None,
) -> Inferred:
    """The model is paid for by now, so rows that cannot be attacked are reported and do not stop the run."""
    if others is None:
        return Inferred()
    try:
        membership = attack_membership(model, members=members, non_members=others, seed=seed)
        overfitted = None
        if wanted.compare_overfitted and model.classes:
            overfitted = attack_overfitted(model, members=members, non_members=others, seed=seed)
        attributes = {
            secret: attack_attribute(model, members=members, non_members=others, secret=secret, seed=seed)
            for secret in wanted.secrets
        }
    except InputError as error:
        title = say("Inference attacks: not run", "Attaques par inférence : non menées")
        return Inferred(details=(Section(title, [Callout(str(error), Tone.WARNING)]),))
    views = [membership_view(membership, beside=overfitted), *map(attribute_view, attributes.values())]
    return Inferred(
        _best(membership),
        None if overfitted is None else _best(overfitted),
        {secret: _guessed(result) for secret, result in attributes.items()},
        tuple(view.section for view in views),
    )


def _best(result: MembershipResult) -> MembershipFinding:
    return MembershipFinding(attack=str(result.best.name), auc=result.best.auc.value)


def _guessed(result: AttributeResult) -> AttributeFinding:
    return AttributeFinding(
        members=result.best.members.value,
        non_members=result.best.non_members.value,
        without_model=result.imputer.value,
        leaks=result.leaks,
    )
