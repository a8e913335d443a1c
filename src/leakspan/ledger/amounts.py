"""Amounts of ε, δ and ρ are exact fractions, so that ten charges of 0.1 make 1."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from typing import TypeAlias

from leakspan.core import checks
from leakspan.core.rounding import exact

Number: TypeAlias = float | Fraction | Decimal

_LARGEST_PLAIN_DENOMINATOR = 1000
_DECIMALS = Context(prec=40, rounding=ROUND_CEILING)
_SHORT = 10**40
_STORED = re.compile(r"[0-9]{1,1000}(/[1-9][0-9]{0,1000})?")


@dataclass(frozen=True)
class Allowance:
    """An amount of budget, `epsilon` and `delta`. Its adjacency and unit are those of its ledger."""

    epsilon: Fraction = Fraction(0)
    delta: Fraction = Fraction(0)

    def __add__(self, other: "Allowance") -> "Allowance":
        return Allowance(self.epsilon + other.epsilon, self.delta + other.delta)

    def __sub__(self, other: "Allowance") -> "Allowance":
        return Allowance(self.epsilon - other.epsilon, self.delta - other.delta)

    def covers(self, other: "Allowance") -> bool:
        return other.epsilon <= self.epsilon and other.delta <= self.delta


def amount(name: str, value: Number) -> Fraction:
    """A number ≥ 0 as an exact fraction of the digits that were typed: 0.1 is one tenth."""
    number = checks.non_negative(name, value)
    return exact(value if isinstance(value, int | Fraction | Decimal) else number)


def summable(value: Fraction) -> Fraction:
    """Keep a simple fraction, and round any other up to 40 digits, so that long sums stay short."""
    above, below = value.as_integer_ratio()
    if below <= _LARGEST_PLAIN_DENOMINATOR or (above < below and _SHORT % below == 0):
        return value
    return Fraction(_DECIMALS.divide(above, below))


def total(amounts: Iterable[Fraction]) -> Fraction:
    """The exact sum. Few denominators occur, so adding the numerators of each is far quicker than `sum`."""
    numerators: defaultdict[int, int] = defaultdict(int)
    for each in amounts:
        numerator, denominator = each.as_integer_ratio()
        numerators[denominator] += numerator
    return sum((Fraction(above, below) for below, above in numerators.items()), Fraction(0))


@functools.lru_cache(maxsize=1024)
def parse_amount(text: str) -> Fraction:
    """The inverse of `str` on an amount."""
    if not _STORED.fullmatch(text):
        raise ValueError("not a stored amount")
    numerator, _, denominator = text.partition("/")
    return Fraction(int(numerator), int(denominator or 1))


def printed_above(value: Fraction) -> float:
    """The smallest float whose printed digits are not below `value`: 0.3 for three tenths."""
    nearest = float(value)
    return nearest if exact(nearest) >= value else math.nextafter(nearest, math.inf)


def printed_below(value: Fraction) -> float:
    return -printed_above(-value) + 0.0
