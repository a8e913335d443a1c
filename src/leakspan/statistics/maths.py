"""Functions of numbers, in the closed language. Where one is undefined it gives null, and never an error."""

import functools
import math
from typing import TYPE_CHECKING

from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.statistics.expressions import (
    Constant,
    Expression,
    Kind,
    Operation,
    Operator,
    arithmetic,
    condition,
    number,
    only_if,
)
from leakspan.statistics.quoting import quoted, require_only
from leakspan.statistics.ranges import is_whole

if TYPE_CHECKING:
    from leakspan.statistics.translation import Translator

MOST_DECIMALS = 15

_HIGHEST_POWER = 8
_OF_ONE_NUMBER: dict[type[exp.Expr], Operator] = {
    exp.Abs: Operator.ABS,
    exp.Floor: Operator.FLOOR,
    exp.Sqrt: Operator.SQRT,
    exp.Ln: Operator.LN,
    exp.Exp: Operator.EXP,
}


def maths_rule(read: "Translator", node: exp.Expr) -> Expression | None:
    def value(argument: exp.Expr = node.this) -> Expression:
        return read.expression(argument, Kind.NUMBER)

    match node:
        case _ if type(node) in _OF_ONE_NUMBER:
            require_only(node, "this")
            return arithmetic(_OF_ONE_NUMBER[type(node)], value())
        case exp.Neg():
            return _negative(value())
        case exp.Ceil() | exp.Trunc() | exp.Sign():
            require_only(node, "this")
            return {"ceil": _ceiling, "trunc": _truncated, "sign": _sign}[node.key](value())
        case exp.Round():
            require_only(node, "this", "decimals")
            places = node.args.get("decimals")
            return rounded(value(), read.whole(places, -MOST_DECIMALS, MOST_DECIMALS) if places else 0)
        case exp.Mod():
            divisor = abs(read.constant(node.expression))
            return arithmetic(Operator.MODULO, value(), number(divisor)) if divisor else _NULL
        case exp.IntDiv():
            terms = value(), value(node.expression)
            quotient = arithmetic(Operator.DIVIDE, *terms)
            if not all(is_whole(term, read.schema) for term in terms):
                raise InputError(f"{quoted(node)} needs whole numbers (step = 1). Write FLOOR(a / b).")
            return _truncated(quotient)
        case exp.Log():
            base = read.constant(node.this) if node.expression else 10
            return _logarithm(node, value(node.expression or node.this), base)
        case exp.Pow():
            return _power(node, value(), value(node.expression))
        case exp.WidthBucket():
            return _bucket(read, node)
    return None


def rounded(value: Expression, decimals: int) -> Expression:
    """Round half up, written out because the engines' own ROUND functions disagree."""
    there, back = (Operator.MULTIPLY, Operator.DIVIDE)[:: 1 if decimals >= 0 else -1]
    power = number(10 ** abs(decimals))
    return arithmetic(
        back, _floor(arithmetic(Operator.ADD, arithmetic(there, value, power), number(0.5))), power
    )


_NULL = Constant(None, Kind.NUMBER)


def _negative(value: Expression) -> Expression:
    if isinstance(value, Constant) and isinstance(value.value, float):
        return number(0 - value.value)
    return arithmetic(Operator.SUBTRACT, number(0), value)


def _floor(value: Expression) -> Expression:
    return arithmetic(Operator.FLOOR, value)


def _ceiling(value: Expression) -> Expression:
    return _negative(_floor(_negative(value)))


def _truncated(value: Expression) -> Expression:
    return _floor(arithmetic(Operator.SUBTRACT, value, arithmetic(Operator.MODULO, value, number(1))))


def _sign(value: Expression) -> Expression:
    unit = arithmetic(Operator.GREATEST, arithmetic(Operator.LEAST, _ceiling(value), number(1)), number(0))
    known = condition(Operator.AT_MOST, number(0), value)
    negative = condition(Operator.LESS, value, number(0))
    return Operation(Operator.CASE, (negative, number(-1), known, unit, _NULL), Kind.NUMBER)


def _logarithm(node: exp.Expr, value: Expression, base: float) -> Expression:
    if base == 10:
        return arithmetic(Operator.LOG10, value)
    if base <= 1:
        raise InputError(f"In {quoted(node)}, the base must be above 1.")
    return arithmetic(Operator.DIVIDE, arithmetic(Operator.LN, value), number(math.log(base)))


def _power(node: exp.Expr, base: Expression, exponent: Expression) -> Expression:
    power = exponent.value if isinstance(exponent, Constant) else None
    if power == 0.5:
        return arithmetic(Operator.SQRT, base)
    if not (isinstance(power, float) and power in range(1, _HIGHEST_POWER + 1)):
        raise InputError(
            f"In {quoted(node)}, the exponent must be 0.5 or a whole number from 1 to {_HIGHEST_POWER}. "
            "For another, write EXP(exponent * LN(base))."
        )
    # An even power of the size has the right bounds.
    factor: Expression = base if power % 2 else arithmetic(Operator.ABS, base)
    return functools.reduce(functools.partial(arithmetic, Operator.MULTIPLY), [factor] * int(power))


def _bucket(read: "Translator", node: exp.WidthBucket) -> Expression:
    """1 to n within the range, 0 below it and n + 1 from its end on."""
    if not all(node.args.get(part) for part in ("min_value", "max_value", "num_buckets")):
        raise InputError(f"Write {quoted(node)} as WIDTH_BUCKET(value, low, high, buckets).")
    low, high = read.constant(node.args["min_value"]), read.constant(node.args["max_value"])
    count = read.whole(node.args["num_buckets"], 1)
    if low >= high:
        raise InputError(f"In {quoted(node)}, the low end must be below the high end.")
    value = read.expression(node.this, Kind.NUMBER)
    offset = arithmetic(Operator.MULTIPLY, arithmetic(Operator.SUBTRACT, value, number(low)), number(count))
    position = arithmetic(Operator.ADD, arithmetic(Operator.DIVIDE, offset, number(high - low)), number(1))
    within = arithmetic(Operator.GREATEST, arithmetic(Operator.LEAST, position, number(count + 1)), number(0))
    return only_if(condition(Operator.NOT, condition(Operator.IS_NULL, value)), _floor(within))
