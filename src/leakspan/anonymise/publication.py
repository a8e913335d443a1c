"""Where a release goes and what is known of it, wherever its table lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from leakspan.anonymise.exposure import AsReleased
from leakspan.anonymise.labels import members_of
from leakspan.anonymise.measures import Measures
from leakspan.anonymise.roles import Roles
from leakspan.anonymise.spelling import check_cells, unchanged
from leakspan.anonymise.tally import Tally
from leakspan.core.arrays import Integers
from leakspan.core.files import PathLike
from leakspan.tables.cells import as_text
from leakspan.tables.detection.identifiers import IdentifierKind, find_free_text, find_identifier
from leakspan.tables.dialect import Dialect, Format
from leakspan.tables.sources import named_format
from leakspan.tables.write import merges_in_excel, write_checked

# A quasi-identifier with more people per value than this is not a direct identifier.
_MOST_PEOPLE_PER_IDENTIFIER = 10


@dataclass(frozen=True)
class Destination:
    """Where a release goes: a path, or in PostgreSQL the name of a table."""

    name: str
    force: bool


@dataclass(frozen=True, eq=False)
class Rows:
    """A release in memory: the `values` that were measured, and the text of the columns kept `as_typed`.

    `treated` is the whole input after its treatments, for an attack to be scored on, and `origins` says
    which of its rows each released one is. Neither may leave.
    """

    values: pl.DataFrame
    as_typed: Mapping[str, pl.Series]
    roles: Roles
    dialect: Dialect
    treated: pl.DataFrame
    origins: Integers

    @cached_property
    def frame(self) -> pl.DataFrame:
        """For formats that have types."""
        return self.values.with_columns(
            unchanged(self.values[name], text, sensitive=name in self.roles.sensitive)
            for name, text in self.as_typed.items()
        )

    def write(self, path: PathLike, *, force: bool = False) -> Dialect:
        """Write the cells, if the measures hold for them. Gives the dialect of CSV."""
        kind, frame = named_format(Path(path)), self.frame
        if kind is Format.CSV and self.dialect.format is Format.CSV:
            frame = frame.with_columns(self.as_typed.values())
        if kind is Format.EXCEL:
            sensitive = (frame[name] for name in self.roles.sensitive)
            frame = frame.with_columns(as_text(column) for column in sensitive if merges_in_excel(column))
        return write_checked(
            frame,
            path,
            self.dialect,
            force=force,
            as_typed=self.as_typed,
            check=lambda cells: check_cells(self.values, cells, self.roles),
        )


@dataclass(frozen=True, eq=False)
class Publication:
    """A release that has passed its check. `rows` is None if only an engine holds it.

    `sample` holds its sensitive and kept columns, whole or in part, to look for identifiers in.
    """

    rows: Rows | None
    tally: Tally
    measures: Measures
    sample: pl.DataFrame
    linked_by: tuple[str, ...]
    as_released: AsReleased
    gives_back: Mapping[str, tuple[str, ...]]


def linking_columns(roles: Roles, released: Measures) -> tuple[str, ...]:
    """The released columns that tie a person's rows together, if they repeat a value.

    The sequence of a person's rows is itself a quasi-identifier, which k does not cover. So are the rows of
    a household that shares a pseudonym, even if each person has only one.
    """
    tying = (*roles.pseudonymise, *(name for name in roles.keep if name == roles.person))
    return tuple(name for name in tying if name != roles.person or released.people != released.rows)


def exposed_identifiers(roles: Roles, original: Tally, release: Publication) -> tuple[str, ...]:
    """The direct identifiers and free text that are released as they are, or as the members of a label."""
    as_they_are = (*roles.sensitive, *roles.keep)
    return (
        *(name for name in roles.qi if _lists_identifiers(name, original, release.tally)),
        *(
            name
            for name in as_they_are
            if name == roles.person
            or find_identifier(release.sample[name])
            or find_free_text(release.sample[name])
        ),
    )


def _lists_identifiers(name: str, original: Tally, released: Tally) -> bool:
    values = original.columns[name].values
    if len(values) * _MOST_PEOPLE_PER_IDENTIFIER < original.people:
        return False
    found = find_identifier(values) or find_free_text(original.frame[name])
    # Any column looks like a key when each of its values is taken once.
    if found is None or found.kind is IdentifierKind.KEY:
        return False
    labels = as_text(released.columns[name].values).drop_nulls()
    shown = {member for label in labels for member in members_of(label) or [label]}
    return not shown.isdisjoint(as_text(values))
