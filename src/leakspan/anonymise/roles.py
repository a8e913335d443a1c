"""The role of each column, from the arguments and the schema."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from leakspan.anonymise import limits
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables.detection.identifiers import find_identifier
from leakspan.tables.detection.people import check_no_person
from leakspan.tables.names import require_columns
from leakspan.tables.schema import Role, Schema

Names: TypeAlias = str | Iterable[str]

_FLAG_OF_ROLE = {Role.QUASI: "qi", Role.SENSITIVE: "sensitive", Role.OTHER: "keep", Role.IDENTIFIER: "drop"}


@dataclass(frozen=True)
class Roles:
    """`detected` are among `drop`: no role was stated for them, and they hold direct identifiers.

    `no_person` is the owner's statement that each row is a different person, even if a key repeats.
    """

    qi: tuple[str, ...]
    sensitive: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    pseudonymise: tuple[str, ...] = ()
    person: str | None = None
    detected: tuple[str, ...] = ()
    no_person: bool = False

    @property
    def released(self) -> tuple[str, ...]:
        return (*self.qi, *self.sensitive, *self.keep, *self.pseudonymise)


def as_names(names: Names) -> tuple[str, ...]:
    """One name or several, each once."""
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


def stated_roles(
    stated: Mapping[str, Names], person: str | None, schema: Schema | None, *, no_person: bool = False
) -> Roles:
    """`stated` maps fields of `Roles` to columns. The schema gives the roles of the other columns.

    Quasi-identifiers and sensitive columns, when stated, replace the schema's whole list.
    """
    if person is None and schema is not None:
        person, no_person = schema.person, no_person or schema.no_person
    check_no_person(person, no_person)
    columns = {flag: as_names(names) for flag, names in stated.items()}
    flags: dict[str, str] = {}
    for flag, names in columns.items():
        for name in names:
            if flags.setdefault(name, flag) != flag:
                raise InputError(
                    f"{name!r} is given to both {option(flags[name])} and {option(flag)}. Choose one role."
                )
    if schema is not None:
        for role, flag in _FLAG_OF_ROLE.items():
            if flag in columns and not (columns[flag] and role in (Role.QUASI, Role.SENSITIVE)):
                columns[flag] += tuple(name for name in schema.with_role(role) if name not in flags)
    roles = Roles(**columns, person=person, no_person=no_person)
    if not roles.qi:
        raise InputError(
            f"No quasi-identifier is named. Give {option('qi')} the columns that an outsider could know, "
            f"such as {option('qi', ['birth_date', 'sex', 'postcode'])}, or a schema that gives them the "
            'role "quasi".'
        )
    limits.QUASI_IDENTIFIERS.check(len(roles.qi))
    if person in (*roles.qi, *roles.sensitive):
        raise InputError(f"{person!r} says whose row it is, so it cannot be a quasi-identifier or sensitive.")
    return roles


def column_roles(roles: Roles, schema: Schema | None) -> dict[str, Role | None]:
    """The roles as a schema would state them. Being dropped does not make a column an identifier."""
    return {
        **({} if schema is None else schema.roles),
        **dict.fromkeys(roles.pseudonymise, Role.IDENTIFIER),
        **dict.fromkeys(roles.qi, Role.QUASI),
        **dict.fromkeys(roles.sensitive, Role.SENSITIVE),
    }


def settled_roles(roles: Roles, frame: pl.DataFrame) -> Roles:
    """Give every column a role. One that has none is dropped if it holds identifiers, and else refused."""
    require_columns([*roles.released, *roles.drop], frame.columns)
    unstated = [name for name in frame.columns if name not in {*roles.released, *roles.drop}]
    detected = [name for name in unstated if name != roles.person and find_identifier(frame[name])]
    unknown = [name for name in unstated if name != roles.person and name not in detected]
    if unknown:
        raise InputError(
            f"No role was stated for {', '.join(map(repr, unknown))}, so nothing was released. Give each to "
            f"{option('qi')} (an outsider could know it), {option('sensitive')}, {option('keep')} (released "
            f"as it is) or {option('drop')}."
        )
    return replace(roles, drop=(*roles.drop, *unstated), detected=tuple(detected))
