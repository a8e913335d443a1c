"""Finding the column that says whose row it is, in a table where people have several rows.

Rows that share a person's key agree on what does not change about her, such as her sex and birth date. Rows
that share a branch, a postcode, an amount or only a name do not. So each column that could be a key is tried:
rows that share a value are paired, and the other columns are compared within the pairs. The search can only
raise doubt. It proves nothing when it finds nothing, and it is blind to a table that has no key.
"""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables.cells import as_text, is_missing_word, person_keys, trimmed
from leakspan.tables.detection import vocabulary
from leakspan.tables.detection.identifiers import IdentifierKind, find_identifier
from leakspan.tables.schema import Column, ColumnType, Role

_Codes: TypeAlias = NDArray[np.uint32]

_ROWS_SAMPLED = 2000
_MOST_PAIRS = 4000
# So that a placeholder such as "unknown" does not outvote the real keys.
_PAIRS_PER_VALUE = 4
_MOST_PLAIN_COLUMNS = 60
# A column with fewer values is a category, unless birth dates or its heading say otherwise.
_MANY_VALUES = 20
# Agreement is Cohen's kappa: 0 by chance, 1 if no pair differs.
_STABLE, _RELATED = 0.85, 0.4
_BEYOND_CHANCE = -math.log(1e-6)
_SIZEABLE_SHARE = 0.05
_NO_KEY = r"^-?[0-9]*[.,][0-9]*[1-9]|^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}(?:$|[ T])|(?:\S+ ){6}"
_TEXTS = (pl.String, pl.Categorical, pl.Enum)
_SEXES = frozenset(("m", "f", "h", "w", "male", "female", "man", "woman", "homme", "femme"))


@dataclass(frozen=True)
class RepeatingKey:
    """A column that looks like a person's key, and repeats.

    `repeats` counts the rows, among those looked at, whose value an earlier row has. `stable` are the columns
    on which such rows agree; there are none if the column is known only for an identifier.
    """

    column: str
    repeats: int
    stable: tuple[str, ...] = ()

    def message(self) -> str:
        shown = ", ".join(map(repr, self.stable[:3]))
        sign = f"the rows that share it agree on {shown}" if self.stable else "it identifies someone"
        return (
            f"{self.column!r} repeats, and {sign}: one person seems to have several rows. No person column "
            f'is stated, so each row would count as a person. State person = "{self.column}" in the '
            f"schema (or give {option('person')}). If each row really is a different person, state person = "
            f"false (or give {option('no_person', True)})."
        )


class _Trait(Enum):
    """What a column tells about a row."""

    BIRTH = auto()
    SEX = auto()
    AGE = auto()
    SETTING = auto()  # A place or a thing, which a branch code fixes as well as a person's key does.
    UNKNOWN = auto()


@dataclass(frozen=True)
class _Agreement:
    """How one column behaves within the pairs.

    `significance` is about minus the logarithm of the chance of so much agreement. A column is `smooth` if
    rows with neighbouring keys agree too, as an age band does with age: that is no sign of a person.
    """

    name: str
    trait: _Trait
    kappa: float
    significance: float
    smooth: bool


def repeating_key(
    frame: pl.DataFrame,
    roles: Mapping[str, Role | None] | None = None,
    *,
    among: Collection[str] | None = None,
) -> RepeatingKey | None:
    """The likeliest key of people who have several rows, if any. Cells may be typed, or all text.

    Give every column of the table, whatever its role. `roles` are those that the owner stated. `among`
    limits the columns that are tried as the key.
    """
    roles = roles or {}
    names = possible_keys(frame, roles)
    repeating = {name: key for name in names if _repeats(key := _key(frame[name]))}
    keys = {name: key for name, key in repeating.items() if among is None or name in among}
    if not keys:
        return None
    sample = frame.sample(min(frame.height, _ROWS_SAMPLED), seed=0)
    compared = _agreements(frame, keys, sample, _compared_columns(sample, roles))
    each_row_is_named = any(name not in repeating and name in vocabulary.PERSON_KEY for name in names)
    found = []
    for name, key in keys.items():
        agreements = compared[name]
        if name not in vocabulary.PERSON_KEY and _is_denied(agreements):
            continue
        kind = _kind(frame[name])
        stable = _stable_personal_columns(key, kind, agreements, sample)
        if stable or (not each_row_is_named and _identifies(key, kind, agreements, roles)):
            rank = (name not in vocabulary.PERSON_KEY, not stable, kind is not None, -_repeats(key))
            found.append((rank, RepeatingKey(name, _repeats(key), stable)))
    return min(found, key=lambda ranked: ranked[0])[1] if found else None


def check_no_person(person: str | None, no_person: bool) -> None:
    if person is not None and no_person:
        raise InputError(
            f"{option('no_person', True)} says that each row is a different person, but {person!r} is "
            "stated to tell people apart. Keep one of the two."
        )


def possible_keys(frame: pl.DataFrame, roles: Mapping[str, Role | None]) -> list[str]:
    """The columns that hold neither dates, fractions nor prose, and are not named for something else."""
    return [column.name for column in frame if _could_be_key(column, roles.get(column.name))]


def _could_be_key(column: pl.Series, role: Role | None) -> bool:
    if not (column.dtype.is_numeric() or column.dtype in _TEXTS):
        return False
    is_named = column.name in vocabulary.PERSON_KEY
    if not is_named and (vocabulary.names_no_person(column.name) or role in (Role.QUASI, Role.SENSITIVE)):
        return False
    cells = _cells(_spread(column.drop_nulls())).drop_nulls()
    if cells.n_unique() < (1 if is_named else 3):
        return False
    return is_named or role is Role.IDENTIFIER or cells.str.contains(_NO_KEY).sum() <= len(cells) / 10


def _spread(column: pl.Series) -> pl.Series:
    return column.sample(min(len(column), _ROWS_SAMPLED), seed=0)


def _cells(column: pl.Series) -> pl.Series:
    return _without_missing_words(trimmed(as_text(column)))


def _key(column: pl.Series) -> pl.Series:
    return _without_missing_words(person_keys(column, Column(type=ColumnType.TEXT)))


def _without_missing_words(text: pl.Series) -> pl.Series:
    """As in a typed table. Otherwise one "NA" would make a column of amounts look like a column of codes."""
    return text.set(is_missing_word(text).fill_null(False), None)


def _repeats(key: pl.Series) -> int:
    return key.count() - key.drop_nulls().n_unique()


def _kind(column: pl.Series) -> IdentifierKind | None:
    """The kind of direct identifier in the column. Words with no digit are treated as names."""
    cells = _cells(_spread(column.drop_nulls()))
    found = find_identifier(cells)
    if found is not None and found.kind is not IdentifierKind.KEY:
        return found.kind
    is_words = column.name not in vocabulary.KEY and cells.str.contains("[0-9]").sum() < len(cells) / 2
    return IdentifierKind.NAME if is_words and column.name not in vocabulary.PERSON_KEY else None


def _compared_columns(sample: pl.DataFrame, roles: Mapping[str, Role | None]) -> dict[str, _Trait]:
    """The columns to compare: in a very wide table, the personal ones and the first of the rest."""
    traits = {column.name: _trait(column) for column in sample if _is_plain(column)}
    plain = [name for name, trait in traits.items() if trait in (_Trait.SETTING, _Trait.UNKNOWN)]
    left_out = {name for name in plain[_MOST_PLAIN_COLUMNS:] if roles.get(name) is not Role.QUASI}
    return {name: trait for name, trait in traits.items() if name not in left_out}


def _is_plain(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype in (*_TEXTS, pl.Boolean)


def _trait(column: pl.Series) -> _Trait:
    if column.name in vocabulary.BIRTH:
        return _Trait.BIRTH
    if column.name in vocabulary.AGE:
        return _Trait.AGE
    values = set(_cells(column.drop_nulls().unique().head(3)).str.to_lowercase())
    if column.name in vocabulary.SEX or (len(values) == 2 and values <= _SEXES):
        return _Trait.SEX
    return _Trait.SETTING if column.name in vocabulary.SETTING else _Trait.UNKNOWN


def _coded(rows: pl.DataFrame, traits: Mapping[str, _Trait]) -> _Codes:
    """A line of numbers for each column, with 0 for a missing cell. Ages go by decade, since they drift."""
    lines = []
    for name, trait in traits.items():
        column = _cells(rows[name]) if rows[name].dtype in _TEXTS else rows[name]
        if trait is _Trait.AGE:
            column = _cells(_cells(column).cast(pl.Float64, strict=False) // 10).fill_null(_cells(column))
        lines.append(column.rank("dense").fill_null(0).to_numpy())
    return np.array(lines, dtype=np.uint32).reshape(len(traits), rows.height)


def _chance(codes: _Codes) -> float:
    """The probability that two rows drawn at random agree."""
    counts = np.bincount(codes)[1:]
    return float((counts**2).sum() / counts.sum() ** 2) if len(counts) else 1.0


def _pairs(key: pl.Series) -> list[_Codes]:
    """Three arrays of row numbers: some rows, a row with the same key as each, and one with the next key.

    They are drawn at random, since in a sorted table any row resembles the following one.
    """
    value, row = pl.col("value"), pl.col("row")
    rows = key.rename("value").to_frame().with_row_index("row").drop_nulls()
    rows = rows.sort(value.str.len_bytes(), value, row.hash(0))
    first = value.ne_missing(value.shift(1))
    place = pl.int_range(pl.len())
    paired = rows.with_columns(
        same=pl.when(~first).then(row.shift(1)),
        next=pl.when(first).then(row).shift(-1).backward_fill().fill_null(row.first()),
        rank=place - pl.when(first).then(place).forward_fill(),
    ).filter(pl.col("rank").is_between(1, _PAIRS_PER_VALUE))
    drawn = paired.sample(min(paired.height, _MOST_PAIRS), seed=0)
    return [drawn[side].to_numpy() for side in ("row", "same", "next")]


def _agreements(
    frame: pl.DataFrame, keys: Mapping[str, pl.Series], sample: pl.DataFrame, traits: Mapping[str, _Trait]
) -> dict[str, list[_Agreement]]:
    """For each key, how the other columns behave. Only the rows that are in some pair are read."""
    pairs = {name: _pairs(key) for name, key in keys.items()}
    paired = np.unique(np.concatenate([side for sides in pairs.values() for side in sides]))
    codes = _coded(pl.DataFrame([frame[name].gather(paired) for name in traits]), traits)
    chances = [_chance(line) for line in _coded(sample, traits)]
    found: dict[str, list[_Agreement]] = {}
    for key, sides in pairs.items():
        own, same, following = (codes[:, np.searchsorted(paired, side)] for side in sides)
        found[key] = []
        for at, (name, chance) in enumerate(zip(traits, chances, strict=True)):
            agreed, near = _matches(own[at], same[at]), _matches(own[at], following[at])
            if name == key or chance == 1 or not len(agreed):
                continue
            share = float(agreed.mean())
            kappa = (share - chance) / (1 - chance)
            significance = len(agreed) * _divergence(share, chance) if kappa > 0 else 0
            smooth = len(near) >= _MANY_VALUES and near.mean() > (1 + chance) / 2
            found[key].append(_Agreement(name, traits[name], kappa, significance, bool(smooth)))
    return found


def _matches(one: _Codes, other: _Codes) -> NDArray[np.bool_]:
    """For each pair in which both cells are filled, whether they are equal."""
    return np.equal(one, other)[(one > 0) & (other > 0)]


def _divergence(share: float, chance: float) -> float:
    """The exponent of Chernoff's bound, for one pair."""
    return sum(p * math.log(p / q) for p, q in ((share, chance), (1 - share, 1 - chance)) if p)


def _differ_on(trait: _Trait, agreements: Sequence[_Agreement]) -> bool:
    """Whether the table has columns of this trait, and rows that share the key agree on none of them."""
    return max((found.kappa for found in agreements if found.trait is trait), default=1) < _RELATED


def _is_denied(agreements: Sequence[_Agreement]) -> bool:
    return _differ_on(_Trait.BIRTH, agreements) or _differ_on(_Trait.SEX, agreements)


def _stable_personal_columns(
    key: pl.Series, kind: IdentifierKind | None, agreements: Sequence[_Agreement], sample: pl.DataFrame
) -> tuple[str, ...]:
    """The columns that the key fixes, if they describe a person and chance cannot explain it."""
    if _is_denied(agreements):
        return ()
    stable = sorted(
        (found for found in agreements if found.kappa >= _STABLE and not found.smooth),
        key=lambda found: found.trait.value,
    )
    if kind is IdentifierKind.NAME and _differ_on(_Trait.AGE, agreements):
        return ()
    if sum(found.significance for found in stable) < _BEYOND_CHANCE:
        return ()
    traits = {found.trait for found in stable}
    # A given name fixes the sex too.
    personal = {_Trait.AGE} if kind is IdentifierKind.NAME else {_Trait.AGE, _Trait.SEX}
    if _Trait.BIRTH in traits:
        is_person = True
    elif key.n_unique() < _MANY_VALUES:
        is_person = _Trait.SEX in traits and len(stable) > 1 and _is_serial(key)
    else:
        is_person = bool(traits & personal) or (_is_serial(key) and _cut_across(stable, sample))
    return tuple(found.name for found in stable) if is_person else ()


def _is_serial(key: pl.Series) -> bool:
    """Whether its values look assigned, not measured: codes, or numbers of one length or with few gaps."""
    values = key.drop_nulls().unique()
    numbers, lengths = values.cast(pl.Int64, strict=False), values.str.len_bytes()
    if numbers.has_nulls():
        return values.str.contains("[0-9]").sum() > len(values) / 2
    low, high = numbers.sort().gather([0, -1])
    return (len(values) >= _MANY_VALUES and high - low < 3 * len(values)) or (
        lengths.n_unique() == 1 and lengths[0] > 3
    )


def _cut_across(stable: Sequence[_Agreement], sample: pl.DataFrame) -> bool:
    """Whether two of the columns vary independently, as a person's traits do under unknown headings.

    The columns that a code of a place or a thing determines are usually nested: its label, town and region.
    """
    for one, other in itertools.combinations(stable, 2):
        if one.trait is other.trait is _Trait.SETTING:
            continue
        both = pl.DataFrame([sample[one.name], sample[other.name]]).drop_nulls()
        if both.n_unique() > 1.2 * max(column.n_unique() for column in both):
            return True
    return False


def _identifies(
    key: pl.Series,
    kind: IdentifierKind | None,
    agreements: Sequence[_Agreement],
    roles: Mapping[str, Role | None],
) -> bool:
    """Whether its heading, form or role marks it as an identifier, and the rows do not contradict that."""
    has_many_values = key.n_unique() >= _MANY_VALUES
    repeats_often = _repeats(key) >= max(2, _SIZEABLE_SHARE * key.count())
    if key.name in vocabulary.PERSON_KEY or kind is IdentifierKind.SOCIAL_SECURITY:
        return not _is_denied(agreements) or (has_many_values and repeats_often)
    if kind in (IdentifierKind.NAME, IdentifierKind.ADDRESS):
        return False
    if kind is None and key.name not in vocabulary.KEY and roles.get(key.name) is not Role.IDENTIFIER:
        return False
    quasi = [name for name, role in roles.items() if role is Role.QUASI]
    kappas = _personal_kappas(agreements, quasi)
    if not kappas:
        return has_many_values and repeats_often
    return min(kappas) >= _STABLE or (has_many_values and repeats_often and max(kappas) >= _RELATED)


def _personal_kappas(agreements: Sequence[_Agreement], quasi: Collection[str]) -> list[float]:
    return [
        found.kappa
        for found in agreements
        if found.trait is not _Trait.SETTING and (found.trait is not _Trait.UNKNOWN or found.name in quasi)
    ]
