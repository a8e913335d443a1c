"""A first guess at each column's role and type, from its name and its values."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from leakspan.tables.detection import vocabulary
from leakspan.tables.detection.identifiers import Finding, IdentifierKind, find_identifier
from leakspan.tables.detection.people import RepeatingKey, repeating_key
from leakspan.tables.schema import ColumnType, Role

MOST_CATEGORIES = 60
_MOST_NUMBERED_CATEGORIES = 30


@dataclass(frozen=True)
class Guess:
    role: Role
    type: ColumnType
    identifier: Finding | None = None


def guess_columns(frame: pl.DataFrame) -> dict[str, Guess]:
    """A guess for each column of a frame from `read_table`. It is advice: only the owner knows the roles."""
    return {column.name: _guess(column) for column in frame}


def find_key(
    frame: pl.DataFrame, guesses: Mapping[str, Guess], stated: Mapping[str, Role | None]
) -> RepeatingKey | None:
    """The repeating key, under the roles that are stated, or under guessed ones if none is."""
    return repeating_key(frame, stated or {name: guess.role for name, guess in guesses.items()})


def with_key(guesses: Mapping[str, Guess], key: RepeatingKey | None) -> dict[str, Guess]:
    """A column that was found to tell people apart is an identifier, whatever it is called."""
    if key is None:
        return dict(guesses)
    found = guesses[key.column].identifier or Finding(IdentifierKind.KEY)
    return {**guesses, key.column: Guess(Role.IDENTIFIER, ColumnType.TEXT, found)}


def _guess(column: pl.Series) -> Guess:
    identifier = find_identifier(column)
    if identifier is not None:
        return Guess(Role.IDENTIFIER, ColumnType.TEXT, identifier)
    kind = _type(column)
    if column.name in vocabulary.SENSITIVE and kind is not ColumnType.DATE:
        return Guess(Role.SENSITIVE, kind)
    is_quasi = column.name in vocabulary.QUASI or column.name in vocabulary.POSTCODE
    return Guess(
        Role.QUASI if is_quasi or kind in (ColumnType.DATE, ColumnType.POSTCODE) else Role.OTHER, kind
    )


def _type(column: pl.Series) -> ColumnType:
    present = column.drop_nulls()
    if present.is_empty():
        return ColumnType.TEXT
    if column.dtype.is_temporal():
        return ColumnType.DATE
    distinct = present.n_unique()
    if column.dtype.is_numeric():
        is_flag = distinct == 2 and present.is_between(-1, 2).all()
        is_numbered = distinct <= _MOST_NUMBERED_CATEGORIES and column.name in vocabulary.CATEGORY
        return (
            ColumnType.CATEGORY
            if column.dtype.is_integer() and (is_flag or is_numbered)
            else ColumnType.NUMBER
        )
    if (
        column.name in vocabulary.POSTCODE
        and present.str.contains("^[0-9][0-9AB][0-9]{3}$").sum() > len(present) / 2
    ):
        return ColumnType.POSTCODE
    is_prose = present.str.contains(r"(?:\S+ ){6}").sum() > len(present) / 2
    repeats = distinct <= max(MOST_CATEGORIES, len(present) / 20)
    return ColumnType.CATEGORY if repeats and not is_prose else ColumnType.TEXT
