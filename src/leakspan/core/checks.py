"""Checks of arguments. Each returns the value in its plain type, or names the value and what is allowed."""

import math
import numbers
from decimal import Decimal
from enum import StrEnum
from typing import TypeVar

from leakspan.core.errors import InputError, suggestion

Choice = TypeVar("Choice", bound=StrEnum)


def _number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal):
        raise InputError(f"{name} must be a number, not {value!r}.", about=name)
    try:
        return float(value)
    except OverflowError:
        return math.inf


def positive(name: str, value: object) -> float:
    number = _number(name, value)
    if not 0 < number < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value}.", about=name)
    return number


def non_negative(name: str, value: object) -> float:
    number = _number(name, value)
    if not 0 <= number < math.inf:
        raise InputError(f"{name} must be a finite number, 0 or more, not {value}.", about=name)
    return number


def share(name: str, value: object, *, zero: bool = True, one: bool = True) -> float:
    """A number between 0 and 1; `zero` and `one` say whether each end is allowed."""
    number = _number(name, value)
    if not (0 < number < 1 or (zero and number == 0) or (one and number == 1)):
        low, high = "at least 0" if zero else "above 0", "at most 1" if one else "below 1"
        raise InputError(f"{name} must be {low} and {high}, not {value}.", about=name)
    return number


def whole(name: str, value: object, *, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.", about=name)
    return int(value)


def choice(name: str, value: object, choices: type[Choice]) -> Choice:
    try:
        return choices(str(value))
    except ValueError:
        known = [member.value for member in choices]
        raise InputError(f"{name} cannot be {value!r}. {suggestion(str(value), known)}", about=name) from None
