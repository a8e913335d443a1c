"""Conservative rounding: upper bounds are rounded up, and lower bounds down."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction


def exact(number: float | Fraction | Decimal) -> Fraction:
    """The number as it was typed: 0.1 is one tenth, not the float nearest to it."""
    return Fraction(str(number)) if isinstance(number, float) else Fraction(number)


def float_above(number: Fraction) -> float:
    """The smallest float that is not below `number`."""
    nearest = float(number)
    return nearest if Fraction(nearest) >= number else math.nextafter(nearest, math.inf)


def round_up(number: float, digits: int = 3) -> float:
    """`number` rounded towards +∞, to `digits` significant digits."""
    return float(Context(prec=digits, rounding=ROUND_CEILING).create_decimal(str(number)))


def round_down(number: float, digits: int = 3) -> float:
    """`number` rounded towards −∞, to `digits` significant digits."""
    return float(Context(prec=digits, rounding=ROUND_FLOOR).create_decimal(str(number)))
