"""A first guess at each column's role and type, from its name and its values."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leakspan.tables.detection import vocabulary
from leakspan.tables.detection.identifiers import Finding, IdentifierKind, find_free_text, find_identifier
from leakspan.tables.detection.people import RepeatingKey, repeating_key
from leakspan.tables.schema import ColumnType, Role

MOST_CATEGORIES = 60
_MOST_NUMBERED_CATEGORIES = 30
_MOST_SCORES = 12
_MOST_MISSING_CODES = 3
_FEWEST_JUDGED = 100
# Unicode's code for an unknown region.
UNKNOWN_COUNTRY = "ZZ"


@dataclass(frozen=True)
class Guess:
    """A role is `presumed` if it is only the cautious one. `missing` are codes that seem to mean no value."""

    role: Role
    type: ColumnType
    identifier: Finding | None = None
    missing: tuple[str, ...] = ()
    presumed: bool = False
    why: str = ""


def guess_columns(frame: pl.DataFrame) -> dict[str, Guess]:
    """A guess for each column of a frame from `read_table`. It is advice: only the owner knows the roles."""
    return {column.name: _guess(column) for column in frame}


def find_key(
    frame: pl.DataFrame, guesses: Mapping[str, Guess], stated: Mapping[str, Role | None]
) -> RepeatingKey | None:
    """The repeating key, under the roles that are stated, or under guessed ones if none is."""
    guessed = {name: Role.OTHER if guess.presumed else guess.role for name, guess in guesses.items()}
    return repeating_key(frame, stated or guessed)


def with_key(guesses: Mapping[str, Guess], key: RepeatingKey | None) -> dict[str, Guess]:
    """A column that was found to tell people apart is an identifier, whatever it is called."""
    if key is None:
        return dict(guesses)
    found = guesses[key.column].identifier or Finding(IdentifierKind.KEY)
    return {**guesses, key.column: Guess(Role.IDENTIFIER, ColumnType.TEXT, found)}


def guess_country(frame: pl.DataFrame, guesses: Mapping[str, Guess]) -> str:
    """Whose postcodes the table holds. Five digits alone do not tell: Texas's begin as those of Paris do."""
    for name in (name for name, guess in guesses.items() if guess.type is ColumnType.POSTCODE):
        codes = frame[name].drop_nulls().unique()
        # Most French codes end in 0, as few American or German ones do. Italy's also have a 0 in the middle.
        looks_french = codes.str.contains("^..[1-9].0$|000$").sum() > max(2, len(codes) / 2)
        if looks_french or name in vocabulary.FRENCH_POSTCODE:
            return "FR"
        if name in vocabulary.AMERICAN_POSTCODE:
            return "US"
        if name in vocabulary.GERMAN_POSTCODE:
            return "DE"
    return UNKNOWN_COUNTRY


def _guess(column: pl.Series) -> Guess:
    """A column is known to others unless there is a reason to think otherwise."""
    if (identifier := find_identifier(column)) is not None:
        return Guess(Role.IDENTIFIER, ColumnType.TEXT, identifier)
    if (identifier := find_free_text(column)) is not None:
        return Guess(Role.IDENTIFIER, ColumnType.TEXT, identifier, presumed=True)
    name, missing = column.name, _codes_among_numbers(column)
    kind = ColumnType.NUMBER if missing else _type(column)
    present = column.drop_nulls()
    distinct = present.n_unique()
    if name in vocabulary.SENSITIVE and kind is not ColumnType.DATE:
        if kind is ColumnType.NUMBER and _is_amount(present, distinct):
            return Guess(Role.QUASI, kind, missing=missing, why="an exact amount would single people out")
        if kind is not ColumnType.NUMBER and _spells_amounts(present):
            return Guess(
                Role.IDENTIFIER, kind, presumed=True, why="exact amounts among words: mend the words"
            )
        return Guess(Role.SENSITIVE, kind)
    if (
        name in vocabulary.QUASI
        or name in vocabulary.POSTCODE
        or kind in (ColumnType.DATE, ColumnType.POSTCODE)
    ):
        return Guess(Role.QUASI, kind, missing=missing)
    if column.n_unique() == 1:
        return Guess(Role.OTHER, kind, why="the same for everyone")
    if kind is ColumnType.TEXT and distinct > len(present) / 2:
        return Guess(Role.IDENTIFIER, kind, presumed=True, why="most of its values belong to one row")
    whole = _whole_numbers(present, missing) if name not in vocabulary.MEASURE else None
    if whole is not None and _are_serial_numbers(whole):
        return Guess(Role.IDENTIFIER, ColumnType.TEXT, presumed=True, why="each row has a number of its own")
    if whole is not None and _are_codes(whole):
        why = 'these numbers look like codes; if they are amounts, write type = "number" and bounds'
        return Guess(Role.QUASI, ColumnType.CATEGORY, presumed=True, why=why)
    return Guess(Role.QUASI, kind, missing=missing, presumed=True)


def _whole_numbers(present: pl.Series, missing: tuple[str, ...]) -> NDArray[np.float64] | None:
    """The column without its `missing` words, if it is then many whole numbers above 0."""
    if not (missing or present.dtype.is_integer()):
        return None
    numbers = present.cast(pl.Float64, strict=False).drop_nulls().drop_nans().to_numpy()
    return numbers if len(numbers) >= _FEWEST_JUDGED and ((numbers > 0) & (numbers % 1 == 0)).all() else None


def _are_serial_numbers(numbers: NDArray[np.float64]) -> bool:
    """No two are equal. All have one length, or so close together ten pairs of amounts would be equal."""
    low, high = numbers.min(), numbers.max()
    have_one_length = len(f"{low:.0f}") == len(f"{high:.0f}")
    are_dense = len(numbers) ** 2 / 2 > 10 * (high - low)
    return len(np.unique(numbers)) == len(numbers) and bool(have_one_length or are_dense)


def _are_codes(numbers: NDArray[np.float64]) -> bool:
    """A few scattered numbers of three to five digits, used again and again. Such amounts would be round."""
    distinct = np.unique(numbers)
    return bool(
        _MOST_SCORES / 2 < len(distinct) <= min(len(numbers), distinct[-1] - distinct[0]) / 10
        and np.median(distinct) >= 100
        and distinct[-1] < 10**5
        and np.mean(numbers % 50 == 0) < 0.3
    )


def _is_amount(present: pl.Series, distinct: int) -> bool:
    """As opposed to a score or a small count."""
    if distinct > _MOST_SCORES or not present.dtype.is_integer():
        return True
    return not present.is_between(-100, 100).all()


def _spells_amounts(present: pl.Series) -> bool:
    """Whether text is mostly many different large numbers, as when a few salaries are typed as "50k"."""
    if present.dtype != pl.String or vocabulary.names_a_code(present.name):
        return False
    values = present.unique()
    amounts = values.str.contains(r"^[-$€£ ]*[1-9][0-9]{0,2}[ ,.']?[0-9]{3}[0-9 ,.']*\D{0,8}$").sum()
    return amounts > max(MOST_CATEGORIES, len(values) / 2)


def _codes_among_numbers(column: pl.Series) -> tuple[str, ...]:
    """The few words, such as "N", that keep a column of many numbers from being read as one."""
    if column.dtype != pl.String or vocabulary.names_a_code(column.name):
        return ()
    values = column.drop_nulls().unique()
    codes = values.filter(~values.str.contains(r"^-?(?:0|[1-9][0-9]{0,14})(?:[.][0-9]+)?$"))
    are_few = len(codes) <= _MOST_MISSING_CODES and len(values) - len(codes) > _MOST_NUMBERED_CATEGORIES
    return tuple(codes.sort()) if are_few and not codes.str.contains("[0-9]").any() else ()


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
