"""An algorithm's computed floor, on lists as long as its real input: finding it, checking it, showing it."""

from collections.abc import Callable, Sequence
from typing import Any

from leakspan.core.guarantee import Adjacency, Evidence
from leakspan.dossier.checking.faults import require, require_same
from leakspan.dossier.kinds.algorithms.plan import AlgorithmPlan
from leakspan.report.document import Facts, Paragraph, Section
from leakspan.report.words import down, say
from leakspan.synthesis.proof.certificate import Certificate, Core
from leakspan.synthesis.refuting.floor import RareOutput, best_witness, witness_loss

_CONDITION = "one person can move the list in every way that the proof covers"
# Far under the margin of the computed probabilities, and far over what two processors differ by.
_ROUNDING = 1e-9


def computed_floor(
    wanted: AlgorithmPlan,
    certificate: Certificate,
    length: int,
    adjacency: Adjacency,
    without_noise: Callable[[Sequence[int]], Any],
) -> tuple[Evidence, RareOutput] | None:
    if certificate.core is None:
        return None
    program = Core.model_validate(certificate.core).program
    found = best_witness(program, certificate.differ, _arguments(wanted), length, without_noise)
    return None if found is None else (_evidence(found[0], adjacency), found[1])


def check_witness(
    wanted: AlgorithmPlan, certificate: Certificate, length: int, floor: Evidence, witness: RareOutput
) -> None:
    """The certificate must have been checked: its core is then the program that left."""
    require(certificate.core is not None and len(witness.first) == length, "witness is not for this input.")
    program = Core.model_validate(certificate.core).program
    loss = witness_loss(program, certificate.differ, _arguments(wanted), witness)
    agreed = floor.epsilon if abs(floor.epsilon - loss) <= _ROUNDING else loss
    require_same("span.floor", floor, _evidence(agreed, floor.adjacency))


def witness_section(floor: Evidence, witness: RareOutput) -> Section:
    summary = say(
        "The probabilities of one output were computed on two made-up lists, as long as the real one. They "
        "show that the program leaks at least ε = {floor}, with no sampling error. The lists are neighbours "
        "as the proof defines them; one person in this table may move fewer values.",
        "Les probabilités d'une sortie ont été calculées sur deux listes fictives, aussi longues que la "
        "vraie. Le programme fuit donc d'au moins ε = {floor}, sans erreur d'échantillonnage. Ces "
        "listes sont voisines au sens de la preuve ; une personne de cette table peut modifier moins de "
        "valeurs.",
        floor=down(floor.epsilon),
    )
    facts = [
        (say("Output", "Résultat"), witness.output),
        (say("Likelier on", "Plus probable sur"), str(list(witness.first))),
        (say("Rarer on", "Plus rare sur"), str(list(witness.second))),
    ]
    return Section(say("Computed witness", "Témoin calculé"), [Paragraph(summary, lead=True), Facts(facts)])


def _arguments(wanted: AlgorithmPlan) -> dict[str, Any]:
    return {**wanted.arguments, "epsilon": wanted.epsilon}


def _evidence(loss: float, adjacency: Adjacency) -> Evidence:
    return Evidence("computed witness", loss, 0.0, adjacency, confidence=1.0, trials=0, condition=_CONDITION)
