"""Treatments: fixed rules that coarsen or move a column before anything is measured.

A treatment promises nothing by itself. The treated table is what is generalised, measured and released.
"""

import hmac
import itertools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import TypeAlias

import polars as pl

from leakspan.anonymise import limits
from leakspan.anonymise.bands import banded, number_of
from leakspan.anonymise.distributions import meaning_of
from leakspan.anonymise.labels import members_of
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables.cells import as_text
from leakspan.tables.detection.infer import narrowed, one_key_each
from leakspan.tables.names import require_columns

Rules: TypeAlias = Mapping[str, str | Sequence[str]]

_log = logging.getLogger("leakspan")
_FORMS = "round:100, clamp:0,5000, bands:18,30,45,60, group:{a|b}, shift:30 or days-since:COLUMN"


class Action(StrEnum):
    ROUND = "round"
    CLAMP = "clamp"
    BANDS = "bands"
    GROUP = "group"
    SHIFT = "shift"
    DAYS_SINCE = "days-since"


@dataclass(frozen=True)
class Treatment:
    """One rule for one column. An end of `clamp` that was left out is infinite."""

    column: str
    action: Action
    argument: str
    numbers: tuple[Decimal, ...] = ()

    def __str__(self) -> str:
        return f"{self.action}:{self.argument}"


def treatments_of(rules: Rules) -> tuple[Treatment, ...]:
    """The rules, checked. Those of one column apply in their order."""
    found = tuple(
        _treatment(name, rule)
        for name, own in rules.items()
        for rule in (own if isinstance(own, list | tuple) else [own])
    )
    if len({rule.numbers for rule in found if rule.action is Action.SHIFT}) > 1:
        raise InputError("All of a person's dates move together. Give every shift the same number of days.")
    return found


def _treatment(name: str, rule: object) -> Treatment:
    word, _, argument = (part.strip() for part in str(rule).partition(":"))
    if word not in list(Action) or not argument:
        raise InputError(f"{rule!r} is no treatment for {name!r}. Write {_FORMS}.")
    action = Action(word)
    if action is Action.DAYS_SINCE:
        return Treatment(name, action, argument)
    if action is Action.GROUP:
        members = members_of(argument) or []
        if len(set(members)) < 2 or "" in members:
            raise InputError(
                f"The treatment {rule!r} of {name!r} needs two values or more, as in group:{{clerk|nurse}}."
            )
        return Treatment(name, action, argument)
    parts = [part.strip() for part in argument.split(",")]
    if action is Action.CLAMP and len(parts) == 2:
        numbers = tuple(
            number_of(part, name) if part else Decimal(end)
            for part, end in zip(parts, ("-inf", "inf"), strict=True)
        )
    else:
        numbers = tuple(number_of(part, name) for part in parts)
    ascends = all(low < high for low, high in itertools.pairwise(numbers))
    is_valid, need = {
        Action.ROUND: (len(numbers) == 1 and numbers[0] > 0, "one number above 0"),
        Action.CLAMP: (len(numbers) == 2 and ascends, "the lowest and the highest value; one may be empty"),
        Action.BANDS: (ascends, "cut points that ascend"),
        Action.SHIFT: (
            len(numbers) == 1 and numbers[0] >= 1 and numbers[0] % 1 == 0,
            "a whole number of days",
        ),
    }[action]
    if not is_valid:
        raise InputError(f"The treatment {rule!r} of {name!r} needs {need}.")
    if action is Action.SHIFT:
        limits.SHIFT_DAYS.check(int(numbers[0]))
    return Treatment(name, action, argument, numbers)


def treated(
    frame: pl.DataFrame,
    treatments: Sequence[Treatment],
    person: str | None,
    key: bytes,
    *,
    warn: bool = False,
) -> pl.DataFrame:
    """The table under its treatments. `days-since` reads the other date as it was before any of them.

    `warn` reports each member of a group that no cell holds.
    """
    result = frame
    for rule in treatments:
        require_columns([rule.column], frame.columns)
        column = result[rule.column]
        if not column.count():
            continue
        if rule.action is not Action.GROUP:
            _require(column, rule, dates=rule.action in (Action.SHIFT, Action.DAYS_SINCE))
        match rule.action:
            case Action.GROUP:
                column = _grouped(as_text(column), rule.argument, warn)
            case Action.ROUND:
                column = _rounded(column, rule.numbers[0])
            case Action.CLAMP:
                column = narrowed(column.cast(pl.Float64).clip(*map(float, rule.numbers)))
            case Action.BANDS:
                column = banded(column, rule.numbers)
            case Action.SHIFT:
                column = column.dt.offset_by(_shifts(frame, person, int(rule.numbers[0]), key))
            case Action.DAYS_SINCE:
                require_columns([rule.argument], frame.columns)
                _require(frame[rule.argument], rule, dates=True)
                column = (column.cast(pl.Date) - frame[rule.argument].cast(pl.Date)).dt.total_days()
        result = result.with_columns(column.alias(rule.column))
    return result


def _require(column: pl.Series, rule: Treatment, *, dates: bool) -> None:
    if not (column.dtype.is_temporal() if dates else column.dtype.is_numeric()):
        kind = "date" if dates else "number"
        raise InputError(
            f"The treatment {rule} is for {kind}s, and {column.name!r} was not read as such. Give it type = "
            f'"{kind}" in a schema, with its `missing` codes, or leave it out of {option("treat")}.'
        )


def _grouped(text: pl.Series, label: str, warn: bool) -> pl.Series:
    """Every spelling of a member goes. One that stayed would show its value, and count as another for l."""
    members = {meaning_of(member.strip()): member.strip() for member in members_of(label) or ()}
    held = {value: meaning_of(value.strip()) for value in text.drop_nulls().unique()}
    found = [value for value, meaning in held.items() if meaning in members]
    for member in sorted(members[meaning] for meaning in members.keys() - held.values()) if warn else ():
        _log.warning(
            "No cell of %r is %r, which group:%s lists. If it is misspelt, the real value leaves ungrouped.",
            *(text.name, member, label),
        )
    return text.replace(dict.fromkeys(found, label)) if found else text


def _rounded(column: pl.Series, step: Decimal) -> pl.Series:
    """To the nearest multiple, with halves upwards. The quotient is tidied first, so 0.15 / 0.1 is a half."""
    multiples = ((column / float(step)).round(9) + 0.5).floor()
    return narrowed((multiples * float(step)).round(max(-int(step.as_tuple().exponent), 0)))


def _shifts(frame: pl.DataFrame, person: str | None, most: int, key: bytes) -> pl.Series:
    """From 1 to `most` days, earlier or later, by an HMAC of the person's key or else of the row's number.

    The derived key is one that no column's pseudonyms use, so a pseudonym says nothing of its shift.
    """
    if person is not None:
        require_columns([person], frame.columns)
    owners = as_text(
        pl.int_range(frame.height, eager=True) if person is None else one_key_each(frame[person])
    )
    own_key = hmac.digest(key, b"\xffshift", "sha256")

    def days(owner: str) -> int:
        drawn = int.from_bytes(hmac.digest(own_key, owner.encode(), "sha256")) % (2 * most) - most
        return drawn + (drawn >= 0)

    shifts = {owner: f"{days(owner)}d" for owner in owners.fill_null("").unique()}
    return owners.fill_null("").replace_strict(shifts, return_dtype=pl.String)
