"""Arithmetic on noisy figures, such as ROUND(100 * SUM(x) / COUNT(*), 1). It is free post-processing.

Claim: if each of a formula's k figures has an interval that misses with probability at most α/k, the
formula's misses with probability at most α, however the figures' noises are related. All k hold together
but for α, and the ends below enclose every result from values within them. A condition is decided on the
noisy values, as HAVING is, and the interval is that of the branch taken.
"""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from leakspan.core.errors import InputError
from leakspan.statistics.estimates import Estimate
from leakspan.statistics.evaluating import applied, evaluated
from leakspan.statistics.expressions import (
    ColumnRef,
    Constant,
    Expression,
    Kind,
    Operation,
    Operator,
    columns_of,
)

# Each is monotone in each operand, so its extremes lie at the corners.
_RESCALING = (
    Operator.ADD,
    Operator.SUBTRACT,
    Operator.MULTIPLY,
    Operator.DIVIDE,
    Operator.FLOOR,
    Operator.LEAST,
    Operator.GREATEST,
    Operator.COALESCE,
)
_WITH_INTERVAL = (
    *_RESCALING,
    Operator.ABS,
    Operator.SQRT,
    Operator.LN,
    Operator.LOG10,
    Operator.EXP,
    Operator.CASE,
)


def require_interval(formula: Expression, name: str) -> None:
    if not _has_interval(formula):
        raise InputError(
            f"The column {name!r} would have no interval. Figures may be combined by + - * /, ROUND, FLOOR, "
            "CEIL, ABS, SQRT, LN, EXP, LEAST, GREATEST, COALESCE, NULLIF and CASE, into a number."
        )


def combined(formula: Expression, slots: Mapping[str, Any]) -> Estimate | None:
    """None if the formula is null, or has no finite interval: a divisor cannot be told from 0."""
    if isinstance(formula, ColumnRef) and isinstance(slots[formula.name], Estimate):
        figure: Estimate = slots[formula.name]
        return figure
    values = plain_values(slots)
    value = evaluated(formula, values)
    ends = None if value is None else _ends(formula, slots, values)
    if ends is None or not all(map(math.isfinite, ends)):
        return None
    return Estimate(*(int(each) if each.is_integer() else each for each in map(float, (value, *ends))))


def plain_values(slots: Mapping[str, Any]) -> dict[str, Any]:
    return {name: float(cell.value) if isinstance(cell, Estimate) else cell for name, cell in slots.items()}


def stretch(formula: Expression) -> float | None:
    """How many times wider it makes the interval of its one figure, ignoring rounding and clamping.

    None if that depends on the figures.
    """
    if not isinstance(formula, Operation):
        return 1.0
    varying = [each for each in formula.operands if any(columns_of(each))]
    sizes = [
        abs(evaluated(each, {}) or 0)
        for each in formula.operands
        if each not in varying and each.kind is Kind.NUMBER
    ]
    inner = stretch(varying[0]) if len(varying) == 1 and formula.operator in _RESCALING else None
    if inner is None or formula.operator not in (Operator.MULTIPLY, Operator.DIVIDE):
        return inner
    if formula.operator is Operator.MULTIPLY:
        return inner * float(sizes[0])
    return inner / sizes[0] if varying[0] == formula.operands[0] and sizes[0] else None


def _has_interval(formula: Expression) -> bool:
    if not isinstance(formula, Operation) or not any(columns_of(formula)):
        return formula.kind is Kind.NUMBER
    terms = formula.alternatives
    by_zero = formula.operator is Operator.DIVIDE and terms[1] == Constant(0.0, Kind.NUMBER)
    return formula.operator in _WITH_INTERVAL and not by_zero and all(map(_has_interval, terms))


def _ends(
    formula: Expression, slots: Mapping[str, Any], values: Mapping[str, Any]
) -> tuple[float, float] | None:
    """The interval of a formula whose value is not null."""
    if isinstance(formula, ColumnRef) and isinstance(cell := slots[formula.name], Estimate):
        return float(cell.low), float(cell.high)
    if not isinstance(formula, Operation) or not any(columns_of(formula)):
        value = evaluated(formula, values)
        return value, value
    sign, terms = formula.operator, formula.operands
    if sign is Operator.CASE:
        branches = zip(terms[:-1:2], terms[1::2], strict=True)
        return _ends(
            next((then for test, then in branches if evaluated(test, values)), terms[-1]), slots, values
        )
    known = [term for term in terms if evaluated(term, values) is not None]
    if sign is Operator.COALESCE and len(known) < len(terms) and known[0] != terms[0]:
        # The first choice is null by its noise, and may have a value without it.
        return None
    used = known[:1] if sign is Operator.COALESCE else known
    intervals = [ends for term in used if (ends := _ends(term, slots, values))]
    if len(intervals) < len(used):
        return None
    if sign in (Operator.LEAST, Operator.GREATEST):
        return _limited(sign, [evaluated(term, values) for term in used], intervals)
    return _enclosing(sign, intervals)


def _limited(
    sign: Operator, values: list[float], intervals: list[tuple[float, float]]
) -> tuple[float, float]:
    """A figure that a constant cuts off keeps its margin on the other side, or it would read as exact."""
    value = applied(sign, values)
    if (value, value) in intervals:
        pairs = zip(values, intervals, strict=True)
        intervals = [(value - (at - low), value + (high - at)) for at, (low, high) in pairs]
    lows, highs = zip(*intervals, strict=True)
    return applied(sign, lows), applied(sign, highs)


def _enclosing(sign: Operator, intervals: list[tuple[float, float]]) -> tuple[float, float] | None:
    low, high = intervals[-1]
    if sign is Operator.DIVIDE and low <= 0 <= high:
        return None
    if sign in (Operator.ABS, Operator.SQRT) and low < 0 <= high:
        intervals = [(0.0, max(-low, high) if sign is Operator.ABS else high)]
    corners = [applied(sign, corner) for corner in itertools.product(*intervals)]
    return None if None in corners else (min(corners), max(corners))
