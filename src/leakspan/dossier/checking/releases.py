"""Working out each release's figures again, from the dossier alone."""

import json
import logging
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from leakspan.accounting.accountant import Accounting
from leakspan.accounting.second_opinion import independent_epsilon
from leakspan.anonymise.assessment import risk
from leakspan.anonymise.measures import Measures, shortfalls
from leakspan.anonymise.models import Requirements
from leakspan.anonymise.roles import Roles, column_roles, stated_roles
from leakspan.audit.bounds import error_limits
from leakspan.audit.games.verdicts import verdict_of_runs
from leakspan.audit.probing.attack import witness_bound
from leakspan.core.guarantee import Adjacency
from leakspan.dossier.checking.faults import Fault, paid_answer, require, require_same
from leakspan.dossier.checking.table import released_table
from leakspan.dossier.findings import (
    AlgorithmFinding,
    Findings,
    ModelFinding,
    StatisticsFinding,
    TableFinding,
)
from leakspan.dossier.layout import CERTIFICATE, OUTPUT, PROGRAM, SCORES, TABLE, Place
from leakspan.dossier.releases.algorithms import PROBE_CONFIDENCE, algorithm_charge, algorithm_input
from leakspan.dossier.releases.statistics import ATTACK, half_widths, priced_query
from leakspan.dossier.scores import read_scores
from leakspan.ledger.statement import Statement
from leakspan.statistics.results import QueryResult, decode_answer
from leakspan.synthesis.proof.certificate import read_certificate
from leakspan.synthesis.proof.checker import check_certificate
from leakspan.tables.detection.people import repeating_key
from leakspan.tables.detection.vocabulary import PERSON_KEY
from leakspan.tables.schema import load_schema
from leakspan.tables.write import write_table
from leakspan.training.networks.pricing import account_with_sampler
from leakspan.training.storage import DESCRIPTION_FILE, load_model, model_bytes, model_from_bytes

SECOND_OPINION_TOLERANCE = 0.01
_GRID_CELLS_AN_EPSILON = (1_000, 8_000, 64_000)
_LEVEL = 0.05
_DILUTED = (
    "leakspan 0.1.0 let a person's other rows dilute a value that her class shares, so the stated l, t and "
    "exposed people may be too good. Run the plan again for the right figures."
)

_log = logging.getLogger("leakspan")


@dataclass(frozen=True)
class Opened:
    """`statement` is None in a rehearsal, whose releases were never charged."""

    folder: Path
    findings: Findings
    statement: Statement | None


def check_table(dossier: Opened, place: Place, finding: TableFinding) -> None:
    roles, stated, file = finding.roles, finding.after, f"{place.release}/{TABLE}"
    _check_request(dossier.findings, place, finding)
    table = released_table(dossier.folder / file, finding, load_schema(dossier.findings.facts))
    require(set(table.frame.columns) == set(roles.released), f"{file} has other columns than those stated.")
    if roles.person is None and not roles.no_person:
        _check_rows_are_people(file, table.frame, roles)
    references = {name: column.reference for name, column in stated.sensitive.items()}
    diluted = finding.several_rows and any(reference.people is None for reference in references.values())
    if diluted:
        # No more people than these had a known value, so t comes out no lower than it is.
        references = {name: replace(own, people=finding.before.people) for name, own in references.items()}
    measured = risk(
        table,
        qi=roles.qi,
        sensitive=roles.sensitive,
        person=roles.person if roles.person in roles.released else None,
        no_person=roles.person not in roles.released,
        t_distance=finding.required.t_distance,
        recursive_l=next((column.recursive_l for column in stated.sensitive.values()), 2),
        original=references,
        largest_set=0,
    )
    required = finding.required
    if diluted:
        _log.warning("%s: %s", place.key, _DILUTED)
    if diluted and counts_people(finding):
        _check_diluted(file, finding, measured)
    elif counts_people(finding):
        require_same("after", stated, Measures(**{name: getattr(measured, name) for name in vars(stated)}))
    else:
        require_same("after.rows", stated.rows, measured.rows)
        require(
            stated.k <= measured.k, f"after.k is stated as {stated.k}, but a class has {measured.k} rows."
        )
        for shortfall in shortfalls(stated, required):
            raise Fault(f"The stated measures miss their requirements: {shortfall}.")
        required = Requirements(required.k, required.least_values or None)
    for shortfall in shortfalls(measured, required):
        raise Fault(f"{file} misses its requirements: {shortfall}.")
    require_same("suppressed_rows", finding.suppressed_rows, finding.before.rows - measured.rows)


def _check_rows_are_people(file: str, rows: pl.DataFrame, roles: Roles) -> None:
    """Only a key that was released can be seen here, and only a clear sign counts: the columns that
    cleared a doubtful one in the original may be gone.
    """
    key = repeating_key(rows, column_roles(roles, None))
    if key is not None and (key.stable or key.column in PERSON_KEY):
        raise Fault(f"{file}: {key.message()}")


def _check_diluted(file: str, finding: TableFinding, measured: Measures) -> None:
    """A table from 0.1.0, whose figures on sensitive columns followed other definitions.

    It passes if what it promised is true: its requirements, and that no more people are exposed.
    """
    stated = finding.after
    for name in vars(stated).keys() - {"sensitive"}:
        require_same(f"after.{name}", getattr(stated, name), getattr(measured, name))
    missed = shortfalls(measured, finding.required)
    for name, column in measured.sensitive.items():
        if column.exposed_people > (claimed := stated.sensitive[name].exposed_people):
            missed.append(f"{name!r} is given away for {column.exposed_people:,} people, not {claimed:,}")
    require(not missed, f"{file} is less safe than stated: {'; '.join(missed)}. {_DILUTED}")


def _check_request(findings: Findings, place: Place, finding: TableFinding) -> None:
    """The table was held to the plan's requirements, with the roles that the plan and the schema give."""
    wanted, roles = findings.plan.tables[place.name], finding.roles
    asked = {
        key: value for key, value in wanted.stated(without=set()).items() if key in vars(finding.required)
    }
    require_same("required", finding.required, Requirements(**asked))
    planned = stated_roles(wanted.roles, None, load_schema(findings.facts))
    require_same("roles", roles, replace(planned, drop=roles.drop, detected=roles.detected))
    if finding.several_rows and roles.person in roles.released:
        require(roles.person in finding.linked_by, f"linked_by leaves out {roles.person!r}.")


def counts_people(finding: TableFinding) -> bool:
    """The released table alone shows how many people a class holds."""
    return finding.roles.person in (None, *finding.roles.released) or not finding.several_rows


def check_statistics(dossier: Opened, place: Place, finding: StatisticsFinding) -> None:
    ceiling, floor = finding.span.ceiling, finding.span.floor
    wanted = dossier.findings.plan.statistics[place.name]
    preview = priced_query(wanted, load_schema(dossier.findings.facts), ceiling.adjacency)
    require_same("span.ceiling", ceiling, replace(preview.guarantee, rehearsal=dossier.findings.rehearsal))
    scores = read_scores(dossier.folder / place.evidence / SCORES)[ATTACK]
    require(floor is not None or not any(map(len, scores)), "span.floor is missing, but the attack was run.")
    if floor is not None:
        bound = error_limits(*scores, alpha=_LEVEL).strict_bound(ceiling.delta)
        require_same("span.floor", floor, replace(floor, epsilon=bound, trials=sum(map(len, scores))))
    if dossier.statement is None:
        return
    charge, answer = paid_answer(dossier.folder, place, finding, dossier.statement)
    require_same("The ledger's query", charge.description, preview.charge.description)
    for name, detail in preview.charge.details.items():
        require_same(f"The ledger's {name}", charge.details.get(name), detail)
    result = QueryResult(decode_answer(answer, preview.mechanism.plan), ceiling, preview)
    require_same("half_widths", finding.half_widths, half_widths(result))
    with tempfile.TemporaryDirectory() as scratch:
        write_table(result.to_frame(), expected := Path(scratch, TABLE))
        same = expected.read_bytes() == (dossier.folder / place.release / TABLE).read_bytes()
    require(same, f"{place.release}/{TABLE} is not the answer that the ledger paid for.")


def check_model(dossier: Opened, place: Place, finding: ModelFinding) -> None:
    model, description = load_model(dossier.folder / place.release), f"{place.release}/{DESCRIPTION_FILE}"
    accounting, ceiling = finding.accounting, finding.span.ceiling
    require_same(f"{description}: guarantee", model.guarantee, ceiling)
    require_same(f"{description}: accounting", model.accounting, accounting)
    require_same("accounting", accounting, account_with_sampler(accounting.schedule, ceiling.delta))
    require_same("span.ceiling.epsilon", ceiling.epsilon, accounting.epsilon.under(ceiling.adjacency))
    wanted = dossier.findings.plan.models[place.name]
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
    for cells in _GRID_CELLS_AN_EPSILON:
        theirs = independent_epsilon(
            accounting.schedule, adjacency, accounting.delta, max(stated, 0.01) / cells
        )
        if theirs <= stated * (1 + SECOND_OPINION_TOLERANCE) + 1e-5:
            return
    raise Fault(f"The {adjacency} ε is stated as {stated:.6g}, but dp-accounting finds {theirs:.6g}.")


def _check_audits(dossier: Opened, place: Place, finding: ModelFinding) -> None:
    ceiling, floor = finding.span.ceiling, finding.span.floor
    scores = read_scores(dossier.folder / place.evidence / SCORES)
    require_same("audits", sorted(audit.canary for audit in finding.audits), sorted(scores))
    for audit in finding.audits:
        require_same(f"audits.{audit.canary}.alpha", audit.alpha, _LEVEL / len(scores))
        verdict = verdict_of_runs(
            *scores[audit.canary],
            claim=finding.accounting.schedule[-1],
            game=ceiling.adjacency,
            delta=ceiling.delta,
            alpha=audit.alpha,
        )
        require_same(f"audits.{audit.canary}.verdict", audit.verdict, verdict)
    strongest = max(audit.verdict.curve_bound for audit in finding.audits)
    require_same("span.floor.epsilon", None if floor is None else floor.epsilon, strongest)


def check_algorithm(dossier: Opened, place: Place, finding: AlgorithmFinding) -> None:
    ceiling, floor = finding.span.ceiling, finding.span.floor
    wanted, release = dossier.findings.plan.algorithms[place.name], dossier.folder / place.release
    source = algorithm_input(wanted, load_schema(dossier.findings.facts), ceiling.adjacency)
    certificate = read_certificate(dossier.folder / place.evidence / CERTIFICATE)
    proved = (
        certificate.function,
        certificate.private,
        certificate.differ,
        certificate.sensitivity,
        certificate.claim,
    )
    needed = (finding.function, wanted.private, source.differ, str(source.sensitivity), "epsilon")
    require(proved == needed, f"{place.evidence}/{CERTIFICATE} is a proof, but not of what the plan needs.")
    require(certificate.function.isidentifier(), f"{certificate.function!r} is no function's name.")
    check_certificate(certificate, release / PROGRAM)
    require_same("span.ceiling.epsilon", ceiling.epsilon, wanted.epsilon)
    if floor is None:
        raise Fault("span.floor is missing, but the probe was run.")
    bound = witness_bound(*finding.witness_counts, floor.trials // 2, 0.0, PROBE_CONFIDENCE)
    require_same("span.floor.epsilon", floor.epsilon, bound)
    if dossier.statement is None:
        return
    charge, answer = paid_answer(dossier.folder, place, finding, dossier.statement)
    same = charge == algorithm_charge(wanted, source, certificate)
    require(same, f"Entry {finding.entry} paid for another program, input or arguments.")
    same = json.loads(answer) == json.loads((release / OUTPUT).read_bytes())
    require(same, f"{place.release}/{OUTPUT} is not the answer that the ledger paid for.")
