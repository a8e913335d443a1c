"""Child tables: other rows about the people of an anonymised table, which leave under their pseudonyms.

A child table is not generalised, so k does not hold once it is joined. What does hold is measured on the
written files, by one function for `run` and `check`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from leakspan.anonymise.models import Requirements
from leakspan.anonymise.pseudonyms import pseudonyms
from leakspan.anonymise.publication import Rows
from leakspan.anonymise.release import Anonymisation, rows_of
from leakspan.anonymise.roles import Roles
from leakspan.anonymise.spelling import as_typed
from leakspan.anonymise.tally import coded, positions
from leakspan.anonymise.treatments import Action, treated
from leakspan.core.arrays import Integers
from leakspan.core.errors import InputError
from leakspan.core.randomness import randomness
from leakspan.dossier.checking.faults import require, require_same
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.tables.finding import TableFinding
from leakspan.dossier.kinds.tables.joining import ChildFinding, Joined, crowding, histories, row_kinds
from leakspan.dossier.kinds.tables.plan import ChildPlan, TablePlan
from leakspan.dossier.layout import TABLE, Place, child_file
from leakspan.dossier.mistakes import check_columns, named
from leakspan.tables.detection.identifiers import find_free_text, find_identifier
from leakspan.tables.detection.infer import one_key_each
from leakspan.tables.detection.read import detect_table, read_table
from leakspan.tables.dialect import Dialect, ReadOptions
from leakspan.tables.schema import Column, ColumnType, load_schema
from leakspan.tables.table import Table

_TEXT = Column(type=ColumnType.TEXT)


@dataclass(frozen=True)
class Child:
    rows: Rows
    left_out: int

    def write(self, path: Path) -> ChildFinding:
        values, roles = self.rows.values, self.rows.roles
        exposed = [
            name
            for name in (*roles.keep, *roles.sensitive)
            if find_identifier(values[name]) or find_free_text(values[name])
        ]
        return ChildFinding(
            rows=values.height,
            left_out=self.left_out,
            exposed_identifiers=tuple(exposed),
            dialect=self.rows.write(path),
        )


def prepare_children(
    place: Place, wanted: TablePlan, parent: Anonymisation, key: object, context: RunContext
) -> dict[str, Child]:
    """`key` is the one that the parent's pseudonyms and shifts came from."""
    person = parent.roles.person
    if not wanted.children:
        return {}
    if person not in parent.roles.pseudonymise or not isinstance(key, bytes):
        raise InputError(
            "children: They are tied to this table by the person's pseudonym. Name the `person` column in "
            "the schema, and list it under `pseudonymise`."
        )
    stated = [parent.treatments, *(child.treatments for child in wanted.children.values())]
    if len({rule.numbers for rules in stated for rule in rules if rule.action is Action.SHIFT}) > 1:
        raise InputError("All of a person's dates move together. Give every shift the same number of days.")
    children = {}
    for name, child in wanted.children.items():
        with named(f"children.{name}"):
            seed = context.seed_for(place, f"shuffle {name}")
            children[name] = _child(child, _read(child, context), parent, key, seed)
    return children


def _read(wanted: ChildPlan, context: RunContext) -> Table:
    """The key is read as text, so that 007 stays apart from 7."""
    schema = load_schema(
        {"columns": {}} if wanted.schema_file is None else context.file("schema", wanted.schema_file)
    )
    schema.require_checked()
    schema = schema.model_copy(update={"person": None, "columns": {**schema.columns, wanted.person: _TEXT}})
    table = read_table(context.file("table", wanted.table), schema=schema)
    columns = table.frame.columns
    check_columns(
        columns, person=[wanted.person], keep=wanted.keep, sensitive=wanted.sensitive, drop=wanted.drop
    )
    if unstated := [name for name in columns if name not in (*wanted.released, *wanted.drop)]:
        raise InputError(
            f"No role was stated for {', '.join(map(repr, unstated))}, so nothing was released. List each "
            "under `keep`, `sensitive` or `drop`."
        )
    return table


def _child(wanted: ChildPlan, table: Table, parent: Anonymisation, key: bytes, seed: int | None) -> Child:
    person = str(parent.roles.person)
    table = replace(table, frame=treated(table.frame, wanted.treatments, wanted.person, key, warn=True))
    # Pseudonyms depend on their column's name, so these are made under the parent's.
    owners = pseudonyms(one_key_each(table.frame[wanted.person]).alias(person), key)
    kept = owners.is_in(rows_of(parent).values[person].implode()).fill_null(False).arg_true()
    if kept.is_empty():
        raise InputError(f"No value of {wanted.person!r} is the {person!r} of anyone in the release.")
    order = kept.gather(randomness(seed).permutation(len(kept)))
    roles = Roles((), wanted.sensitive, wanted.keep, pseudonymise=(wanted.person,))
    frame = table.frame.with_columns(owners.alias(wanted.person))
    values = pl.DataFrame([column.gather(order) for column in frame if column.name in wanted.released])
    spelt = {name: text.gather(order) for name, text in as_typed(table, roles, Requirements(1)).items()}
    dialect = replace(table.dialect, header=True, header_row=1)
    return Child(Rows(values, spelt, roles, dialect, table.frame, order.to_numpy()), frame.height - len(kept))


def measure_joined(folder: Path, wanted: TablePlan, finding: TableFinding) -> Joined:
    """Measure the written files together, cell by cell as they are spelt."""
    roles, plans = finding.roles, wanted.children or {}
    parent = _as_spelt(folder / TABLE, finding.dialect, roles.released)
    people = coded(parent[str(roles.person)])
    tables = {}
    for name, child in finding.children.items():
        file, plan = child_file(name), plans[name]
        rows = _as_spelt(folder / file, child.dialect, plan.released)
        owners = positions(rows[plan.person], people.values)
        require(bool((owners >= 0).all()), f"{file} has rows of people who are not in {TABLE}.")
        require_same(f"children.{name}.rows", child.rows, rows.height)
        tables[name] = (rows, owners)

    def own(*names: str) -> Integers:
        return histories(people.codes, row_kinds(parent, names), len(people.values))

    def of(child: str, *names: str) -> Integers:
        rows, owners = tables[child]
        return histories(owners, row_kinds(rows, names), len(people.values))

    known = own(*roles.qi)
    size = (len(people.values), finding.required.k)
    return Joined(
        by_count=crowding([known, *map(of, tables)], *size),
        by_column={
            f"{name}.{column}": crowding([known, of(name, column)], *size)
            for name in tables
            for column in (*plans[name].keep, *plans[name].sensitive)
        },
        without_sensitive=crowding(
            [own(*roles.qi, *roles.keep), *(of(name, *plans[name].keep) for name in tables)], *size
        ),
        everything=crowding(
            [
                own(*roles.qi, *roles.keep, *roles.sensitive),
                *(of(name, *plans[name].keep, *plans[name].sensitive) for name in tables),
            ],
            *size,
        ),
    )


def check_children(folder: Path, wanted: TablePlan, finding: TableFinding) -> None:
    planned: Mapping[str, ChildPlan] = wanted.children or {}
    require_same("children", sorted(finding.children), sorted(planned))
    if planned:
        require(finding.roles.person in finding.roles.pseudonymise, "The child tables have no pseudonym.")
        again = measure_joined(folder, wanted, finding)
        require_same("joined", finding.joined and finding.joined.model_dump(), again.model_dump())


def _as_spelt(path: Path, dialect: Dialect, columns: tuple[str, ...]) -> pl.DataFrame:
    options = ReadOptions(
        dialect.separator, dialect.decimal, dialect.encoding, None, True, 1, dialect.date_order
    )
    table = detect_table(path, options, dict.fromkeys(columns, _TEXT))
    require(set(table.frame.columns) == set(columns), f"{path.name} has other columns than those stated.")
    return pl.DataFrame({name: text for name, (_, text) in table.spellings.items()})
