"""Measuring a released table again, and holding it to the plan."""

import logging
from dataclasses import replace

import polars as pl

from leakspan.anonymise.assessment import risk
from leakspan.anonymise.exposure import AsReleased, measure_rows
from leakspan.anonymise.measures import Measures, shortfalls
from leakspan.anonymise.models import Requirements
from leakspan.anonymise.roles import Roles, column_roles, stated_roles
from leakspan.core.options import spelt
from leakspan.dossier.checking.faults import Fault, require, require_same
from leakspan.dossier.kinds.interface import OpenedDossier
from leakspan.dossier.kinds.tables.children import check_children
from leakspan.dossier.kinds.tables.finding import TableFinding
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.kinds.tables.reading import released_table
from leakspan.dossier.layout import TABLE, Place
from leakspan.tables.detection.people import repeating_key
from leakspan.tables.detection.vocabulary import PERSON_KEY
from leakspan.tables.schema import Schema

_DILUTED = (
    "leakspan 0.1.0 let a person's other rows dilute a value that her class shares, so the stated l, t and "
    "exposed people may be too good. Run the plan again for the right figures."
)

_log = logging.getLogger("leakspan")


def check_table(dossier: OpenedDossier, place: Place, wanted: TablePlan, finding: TableFinding) -> None:
    roles, stated, file = finding.roles, finding.after, f"{place.release}/{TABLE}"
    _check_request(wanted, finding, dossier.schema)
    table = released_table(dossier.folder / file, finding, dossier.schema)
    require(set(table.frame.columns) == set(roles.released), f"{file} has other columns than those stated.")
    if roles.person is None and not roles.no_person:
        _check_rows_are_people(file, table.frame, roles)
    references = {name: column.reference for name, column in stated.sensitive.items()}
    diluted = finding.several_rows and any(reference.people is None for reference in references.values())
    if diluted:
        # Format 1 did not store how many people had a value. Counting everyone can only raise t.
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
    if diluted and finding.counts_people:
        _check_diluted(file, finding, measured)
    elif finding.counts_people:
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
    check_children(dossier.folder / place.release, wanted, finding)
    require(
        bool(wanted.earlier) == (finding.earlier is not None), "The earlier deliveries were not measured."
    )
    if finding.as_released is not None:
        require(
            set(finding.linked_by) <= set(roles.released), "linked_by names a column that is not released."
        )
        for name in set(roles.pseudonymise) - set(finding.linked_by):
            repeats = table.frame[name].drop_nulls().is_duplicated().any()
            require(not repeats, f"linked_by leaves out {name!r}.")
        again = measure_rows(table.frame, roles, finding.linked_by)
        _check_as_released(finding.as_released, again, counts_people=finding.counts_people)


def _check_as_released(stated: AsReleased, again: AsReleased, *, counts_people: bool) -> None:
    """If the file does not show whose rows they are, a row that is alone still shows that someone is."""
    if counts_people:
        require_same("as_released", stated, again)
        return
    require(stated.k <= again.k, f"as_released.k is stated as {stated.k}, but a class has {again.k} rows.")
    pairs = [
        (stated.unique_people, again.unique_people),
        (stated.unique_without_sensitive, again.unique_without_sensitive),
        *((stated.by_column.get(name, 0), rows) for name, rows in again.by_column.items()),
    ]
    require(
        all(people or not rows for people, rows in pairs), "as_released leaves out people who stand alone."
    )


def _check_rows_are_people(file: str, rows: pl.DataFrame, roles: Roles) -> None:
    """Fail if the table repeats a person's key, though each row was counted as a different person.

    Only clear cases fail. A doubtful column may have been explained by others that were not released.
    """
    key = repeating_key(rows, column_roles(roles, None))
    if key is not None and (key.stable or key.column in PERSON_KEY):
        raise Fault(f"{file}: {spelt(key.message())}")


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


def _check_request(wanted: TablePlan, finding: TableFinding, schema: Schema) -> None:
    """The table was held to the plan's requirements, with the roles that the plan and the schema give."""
    roles = finding.roles
    asked = {
        key: value for key, value in wanted.stated(without=set()).items() if key in vars(finding.required)
    }
    require_same("required", finding.required, Requirements(**asked))
    planned = stated_roles(wanted.roles, None, schema)
    require_same("roles", roles, replace(planned, drop=roles.drop, detected=roles.detected))
    if finding.several_rows and roles.person in roles.released:
        require(roles.person in finding.linked_by, f"linked_by leaves out {roles.person!r}.")
