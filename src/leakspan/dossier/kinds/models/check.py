"""Pricing a model again with two accountants, and working out its audits again."""

import numpy as np

from leakspan.accounting.accountant import Accounting
from leakspan.accounting.second_opinion import independent_epsilon
from leakspan.audit.games.verdicts import verdict_of_runs
from leakspan.core.guarantee import Adjacency
from leakspan.dossier.checking.faults import Fault, paid_answer, require, require_same
from leakspan.dossier.kinds.interface import OpenedDossier
from leakspan.dossier.kinds.models.finding import ModelFinding
from leakspan.dossier.kinds.models.plan import ModelPlan
from leakspan.dossier.layout import SCORES, Place
from leakspan.dossier.scores import are_piloted, read_scores
from leakspan.training.networks.pricing import account_with_sampler
from leakspan.training.storage import DESCRIPTION_FILE, load_model, model_bytes, model_from_bytes

SECOND_OPINION_TOLERANCE = 0.01
_GRID_CELLS_PER_EPSILON = (1_000, 8_000, 64_000)
_LEVEL = 0.05


def check_model(dossier: OpenedDossier, place: Place, wanted: ModelPlan, finding: ModelFinding) -> None:
    model, description = load_model(dossier.folder / place.release), f"{place.release}/{DESCRIPTION_FILE}"
    accounting, ceiling = finding.accounting, finding.span.ceiling
    require_same(f"{description}: guarantee", model.guarantee, ceiling)
    require_same(f"{description}: accounting", model.accounting, accounting)
    require_same("accounting", accounting, account_with_sampler(accounting.schedule, ceiling.delta))
    require_same("span.ceiling.epsilon", ceiling.epsilon, accounting.epsilon.under(ceiling.adjacency))
    require_same("The plan's label", wanted.label, model.label)
    require(
        ceiling.epsilon <= wanted.epsilon,
        f"The plan asks for ε = {wanted.epsilon:g}, and the model has more.",
    )
    for adjacency in Adjacency:
        _check_second_opinion(accounting, adjacency)
    _check_audits(dossier, place, finding)
    if dossier.statement is not None:
        _, answer = paid_answer(dossier.folder, place, finding, dossier.statement)
        same = model_bytes(model_from_bytes(answer)) == model_bytes(model)
        require(same, f"{place.release} is not the model that the ledger paid for.")


def _check_second_opinion(accounting: Accounting, adjacency: Adjacency) -> None:
    """dp-accounting's figure falls as its grid gets finer, so a coarse grid is tried first."""
    stated = accounting.epsilon.under(adjacency)
    if np.isinf(stated):
        return
    for cells in _GRID_CELLS_PER_EPSILON:
        theirs = independent_epsilon(
            accounting.schedule, adjacency, accounting.delta, max(stated, 0.01) / cells
        )
        if theirs <= stated * (1 + SECOND_OPINION_TOLERANCE) + 1e-5:
            return
    raise Fault(f"The {adjacency} ε is stated as {stated:.6g}, but dp-accounting finds {theirs:.6g}.")


def _check_audits(dossier: OpenedDossier, place: Place, finding: ModelFinding) -> None:
    ceiling, floor = finding.span.ceiling, finding.span.floor
    path = dossier.folder / place.evidence / SCORES
    scores, piloted = read_scores(path), are_piloted(path)
    require_same("audits", sorted(audit.canary for audit in finding.audits), sorted(scores))
    for audit in finding.audits:
        require_same(f"audits.{audit.canary}.alpha", audit.alpha, _LEVEL / len(scores))
        verdict = verdict_of_runs(
            *scores[audit.canary],
            claim=finding.accounting.schedule[-1],
            game=ceiling.adjacency,
            delta=ceiling.delta,
            alpha=audit.alpha,
            piloted=piloted,
        )
        require_same(f"audits.{audit.canary}.verdict", audit.verdict, verdict)
    strongest = max(audit.verdict.curve_bound for audit in finding.audits)
    require_same("span.floor.epsilon", None if floor is None else floor.epsilon, strongest)
