"""What `risk` and `anonymise` do first: check the table against the roles, and gather its hierarchies."""

from collections.abc import Iterable, Mapping

import polars as pl

from leakspan.anonymise.automatic import automatic_hierarchy
from leakspan.anonymise.hierarchy import Hierarchy, HierarchySource, load_hierarchy
from leakspan.anonymise.models import Distance
from leakspan.anonymise.roles import Roles
from leakspan.anonymise.tally import Tally, sums, tally
from leakspan.core.arrays import Integers
from leakspan.core.errors import InputError, suggestion
from leakspan.core.options import option
from leakspan.tables.detection.guess import guess_columns
from leakspan.tables.detection.infer import one_key_each
from leakspan.tables.names import require_columns
from leakspan.tables.schema import Schema
from leakspan.tables.table import Remark, Table


def tally_roles(frame: pl.DataFrame, roles: Roles) -> tuple[Tally, Integers]:
    person = [] if roles.person is None else [roles.person]
    require_columns([*roles.qi, *roles.sensitive, *person], frame.columns)
    if frame.is_empty():
        raise InputError("The table has no rows.")
    if roles.person is not None:
        refuse_missing_persons(roles.person, frame[roles.person].null_count())
        frame = frame.with_columns(one_key_each(frame[roles.person]))
    return tally(frame, roles.qi, roles.sensitive, roles.person)


def refuse_missing_persons(name: str, missing: int) -> None:
    if missing:
        raise InputError(
            f"{name!r} is empty in {missing:,} of the rows, so people cannot be counted. "
            "Fill these cells in, or remove the rows."
        )


def refuse_broken_dates(table: Table, names: Iterable[str]) -> None:
    """A column of dates with a few impossible ones was read as text, and would be generalised as such."""
    for note in table.notes:
        if note.remark is Remark.MOSTLY_DATES and note.subject in names:
            raise InputError(
                f"{note.subject!r} holds dates, but not in {note.count:,} of its cells, the first on line "
                f"{note.line:,}. Correct or empty them, or state the order with {option('date_order')}."
            )


def gather_hierarchies(
    table: Tally,
    given: Mapping[str, HierarchySource],
    schema: Schema | None,
    *,
    generalised: Iterable[str],
    distance: Distance,
    country: str | None = None,
) -> dict[str, Hierarchy]:
    """For the columns `generalised` and as the distance needs: the one given, the schema's, or a new one."""
    for name in given:
        if name not in (known := (*table.qi, *table.sensitive)):
            raise InputError(
                f"A hierarchy is given for {name!r}, which is neither a quasi-identifier nor sensitive. "
                f"{suggestion(name, known)}"
            )
    hierarchies = {}
    for name in (*generalised, *(() if distance is Distance.EQUAL else table.sensitive)):
        column = table.columns[name]
        facts = None if schema is None else schema.columns.get(name)
        source = given.get(name, None if facts is None else facts.hierarchy)
        only_orders = distance is Distance.ORDERED and name in table.sensitive
        if source is None and only_orders and facts is not None and facts.values is not None:
            source = [[value] for value in facts.values]
        if source is not None:
            hierarchies[name] = load_hierarchy(source, column.values)
        elif not only_orders:
            kind = (facts or guess_columns(column.values.to_frame())[name]).type
            hierarchies[name] = automatic_hierarchy(
                column.values, sums(column.codes, table.counts), kind, country
            )
    return hierarchies
