"""Arithmetic between one figure and constants, such as ROUND(100 * AVG(x), 1).

It is applied after the noise, so it costs nothing. It is monotone, so the ends of the figure's interval
become those of the result's, at the same level.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from leakspan.statistics.estimates import Estimate
from leakspan.statistics.expressions import ColumnRef, Constant, Expression, Operation, Operator, columns_of

_MONOTONE: dict[Operator, Callable[..., Any]] = {
    Operator.ADD: operator.add,
    Operator.SUBTRACT: operator.sub,
    Operator.MULTIPLY: operator.mul,
    Operator.DIVIDE: operator.truediv,
    Operator.FLOOR: math.floor,
    Operator.LEAST: min,
    Operator.GREATEST: max,
    # A noisy figure is never null, and nor are these constants.
    Operator.COALESCE: lambda first, *_: first,
}


def is_rescaling(formula: Expression) -> bool:
    """Whether `formula` names one column once, and is monotone in it."""
    return len(list(columns_of(formula))) == 1 and _is_monotone(formula)


def rescaled(figure: Estimate, formula: Expression) -> Estimate:
    if isinstance(formula, ColumnRef):
        return figure
    value, *ends = (_evaluated(formula, each) for each in (figure.value, figure.low, figure.high))
    return Estimate(*(int(each) if each.is_integer() else each for each in (value, *sorted(ends))))


def stretch(formula: Expression) -> float:
    """How many times wider `formula` makes an interval, ignoring rounding and clamping."""
    if not isinstance(formula, Operation):
        return 1.0
    first, *others = formula.operands
    if formula.operator is Operator.DIVIDE:
        return stretch(first) / _size(others[0])
    if formula.operator is Operator.MULTIPLY:
        return math.prod(
            _size(each) if isinstance(each, Constant) else stretch(each) for each in formula.operands
        )
    return math.prod(map(stretch, formula.operands))


def _is_monotone(formula: Expression) -> bool:
    if isinstance(formula, Constant):
        return isinstance(formula.value, float)
    if isinstance(formula, ColumnRef):
        return True
    last = formula.operands[-1]
    if formula.operator is Operator.DIVIDE and not (isinstance(last, Constant) and last.value):
        return False
    varying = [each for each in formula.operands if not isinstance(each, Constant)]
    return formula.operator in _MONOTONE and len(varying) == 1 and all(map(_is_monotone, formula.operands))


def _size(constant: Expression) -> float:
    return abs(_evaluated(constant, 0))


def _evaluated(formula: Expression, figure: float) -> float:
    match formula:
        case Constant(float(number)):
            return number
        case Operation(sign, operands):
            return float(_MONOTONE[sign](*(_evaluated(each, figure) for each in operands)))
    return float(figure)
