"""Checking an algorithm's proof, floor and output again."""

import json

from leakspan.audit.probing.attack import witness_bound
from leakspan.dossier.checking.faults import Fault, paid_answer, require, require_same
from leakspan.dossier.kinds.algorithms.finding import AlgorithmFinding
from leakspan.dossier.kinds.algorithms.plan import AlgorithmPlan
from leakspan.dossier.kinds.algorithms.records import record_charge, record_gate, spent_delta
from leakspan.dossier.kinds.algorithms.release import PROBE_CONFIDENCE, algorithm_charge, algorithm_input
from leakspan.dossier.kinds.algorithms.witness import check_witness
from leakspan.dossier.kinds.interface import OpenedDossier
from leakspan.dossier.layout import CERTIFICATE, OUTPUT, PROGRAM, Place
from leakspan.synthesis.certificates import check_certificate, matches_draft
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof.certificate import read_certificate


def check_algorithm(
    dossier: OpenedDossier, place: Place, wanted: AlgorithmPlan, finding: AlgorithmFinding
) -> None:
    ceiling, floor = finding.span.ceiling, finding.span.floor
    release = dossier.folder / place.release
    certificate = read_certificate(dossier.folder / place.evidence / CERTIFICATE)
    proved = (
        certificate.function,
        certificate.private,
        certificate.differ,
        certificate.sensitivity,
        certificate.claim,
    )
    delta = spent_delta(wanted, (release / PROGRAM).read_bytes())
    if wanted.input:
        source = algorithm_input(wanted, dossier.schema, ceiling.adjacency)
        moves, priced = (
            (source.differ, str(source.sensitivity)),
            algorithm_charge(wanted, source, certificate),
        )
    else:
        moves, priced = (Differ.RECORD, "1"), record_charge(wanted, ceiling.adjacency, certificate, delta)
    has_gate = bool(wanted.input) or certificate.gate == record_gate(
        wanted, dossier.schema, ceiling.adjacency
    )
    needed = (finding.function, ",".join(wanted.parameters), *moves, "epsilon")
    require(
        proved == needed and has_gate,
        f"{place.evidence}/{CERTIFICATE} is a proof, but not of what the plan needs.",
    )
    require(
        not certificate.gate or "delta" not in wanted.arguments,
        f"{place.release}/{PROGRAM} is given a delta among its arguments, which the plan does not pay for.",
    )
    require(certificate.function.isidentifier(), f"{certificate.function!r} is no function's name.")
    check_certificate(certificate, release / PROGRAM)
    require(matches_draft(certificate), f"{place.evidence}/{CERTIFICATE} holds the draft of another program.")
    require_same("span.ceiling.epsilon", ceiling.epsilon, wanted.epsilon)
    require_same("span.ceiling.delta", ceiling.delta, delta)
    if floor is None:
        raise Fault("span.floor is missing, but the probe was run.")
    if dossier.statement is not None:
        charge, answer = paid_answer(dossier.folder, place, finding, dossier.statement)
        require(charge == priced, f"Entry {finding.entry} paid for another program, input or arguments.")
        same = json.loads(answer) == json.loads((release / OUTPUT).read_bytes())
        require(same, f"{place.release}/{OUTPUT} is not the answer that the ledger paid for.")
    if finding.witness is not None and wanted.input:
        check_witness(wanted, certificate, len(source.vector.keys), floor, finding.witness)
    else:
        require_same("span.floor.confidence", floor.confidence, PROBE_CONFIDENCE)
        bound = witness_bound(*finding.witness_counts, floor.trials // 2, delta, PROBE_CONFIDENCE)
        require_same("span.floor.epsilon", floor.epsilon, bound)
