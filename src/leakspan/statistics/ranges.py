"""What the schema and the SQL say about an expression's values, without a look at the data.

Privacy does not rest on these being right. Values are clamped to their grid and unlisted keys are dropped,
whatever the expression gives. Only `check_magnitude` and the limit on a grid's step matter to privacy: they
ensure that no cell makes an engine raise an error.
"""

import datetime
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from leakspan.core.errors import InputError
from leakspan.core.rounding import exact
from leakspan.statistics.expressions import (
    CHOOSING,
    ColumnRef,
    Constant,
    Expression,
    Kind,
    Operation,
    Operator,
    Value,
    columns_of,
)
from leakspan.tables.engines.cells import LARGEST_NUMBER, SMALLEST_NUMBER
from leakspan.tables.schema import Schema

# A number or a date with more possible values than this is an unknown key, like text with no list.
MOST_ENUMERATED = 10_000

_MOST_STEPS = 10**12
_DEFAULT_GRID_STEPS = 10**6
_SAFE_MAGNITUDE = 1e250
# The engine multiplies a value by its step's denominator and divides by the numerator, before it clamps.
_LARGEST_STEP_TERM = 10**50
_UNBOUNDED = (-math.inf, math.inf)
_ARITHMETIC: dict[Operator, Callable[[Any, Any], Any]] = {
    Operator.ADD: operator.add,
    Operator.SUBTRACT: operator.sub,
    Operator.MULTIPLY: operator.mul,
    Operator.DIVIDE: operator.truediv,
}


@dataclass(frozen=True)
class Grid:
    """The values i·`step`, for the integers i from `low` to `high`."""

    step: Fraction
    low: int
    high: int

    @property
    def width(self) -> int:
        return self.high - self.low


def grid_of(value: Expression, schema: Schema, what: str) -> Grid:
    """The grid that `value` is clamped and rounded to: its own step, or a millionth of its range or less."""
    low, high = bounds(value, schema)
    if not -LARGEST_NUMBER <= low <= high <= LARGEST_NUMBER:
        lacking = [name for name in columns_of(value) if schema.column(name).bounds is None]
        advice = f"Give {lacking[0]!r} bounds in the schema, or limit" if lacking else "Limit"
        raise InputError(
            f"{what} needs public bounds, which are never read from the data. "
            f"{advice} the value in the query, as in LEAST(GREATEST(value, 0), 1000)."
        )
    ends = exact(low), exact(high)
    extent = max(ends[1] - ends[0], exact(SMALLEST_NUMBER))
    step = _step(value, schema)
    if not step or max(step.as_integer_ratio()) > _LARGEST_STEP_TERM:
        step = Fraction(10) ** math.floor(math.log10(extent / _DEFAULT_GRID_STEPS))
    while max(-ends[0], ends[1], extent) > step * _MOST_STEPS:
        step *= 10
    return grid_over(*ends, step)


def grid_over(low: Fraction, high: Fraction, step: Fraction) -> Grid:
    first = math.floor(low / step)
    return Grid(step, first, max(math.ceil(high / step), first + 1))


def bounds(value: Expression, schema: Schema) -> tuple[float, float]:
    """The lowest and highest number that `value` takes when every cell is within its bounds."""
    match value:
        case Constant(float(number)):
            return number, number
        case ColumnRef(name, Kind.NUMBER):
            return schema.column(name).numeric_bounds or _UNBOUNDED
        case Operation(Operator.YEAR, (ColumnRef(name),)) if schema.column(name).bounds:
            first, last = _date_bounds(name, schema)
            return first.year, last.year
        case Operation(Operator.MONTH):
            return 1, 12
        case Operation(Operator.DAY):
            return 1, 31
        case Operation(Operator.FLOOR, (operand,)):
            low, high = (math.floor(end) if math.isfinite(end) else end for end in bounds(operand, schema))
            return low, high
        case Operation(Operator.ABS, (operand,)):
            low, high = bounds(operand, schema)
            return max(0, low, -high), max(-low, high)
        case Operation(chooser) if chooser in CHOOSING:
            return _chosen_bounds(value, schema)
        case Operation(sign, (left, right)) if sign in _ARITHMETIC:
            return _combined_bounds(sign, bounds(left, schema), bounds(right, schema))
    return _UNBOUNDED


def public_values(key: Expression, schema: Schema) -> tuple[Value, ...] | None:
    """Every value but null that `key` takes when the cells keep to the schema; None if they are not known."""
    found = _values(key, schema)
    if found is None:
        return None
    distinct = dict.fromkeys(found)
    return tuple(distinct if key.kind is Kind.TEXT else sorted(distinct))


def check_magnitude(expression: Expression) -> tuple[float, float]:
    """Refuse arithmetic that some cell could make overflow or underflow, on which PostgreSQL would raise.

    Returns limits on the size of the result where it is not zero. Every number read or typed is zero or
    within 1e±30, and a sum that is not zero is at least the last bit of its smaller term.
    """
    if isinstance(expression, Constant) and isinstance(expression.value, float):
        size = abs(expression.value) or 1.0
        return size, size
    if not isinstance(expression, Operation):
        return SMALLEST_NUMBER, LARGEST_NUMBER
    smallest, largest = zip(*map(check_magnitude, expression.operands), strict=True)
    match expression.operator:
        case Operator.ADD | Operator.SUBTRACT:
            least, most = min(smallest) * 2.0**-53, sum(largest)
        case Operator.MULTIPLY:
            least, most = math.prod(smallest), math.prod(largest)
        case Operator.DIVIDE:
            least, most = smallest[0] / largest[1], largest[0] / smallest[1]
        case Operator.FLOOR:
            least, most = 1.0, largest[0] + 1
        case _:
            least, most = min(1.0, *smallest), max(largest)
    if least < 1 / _SAFE_MAGNITUDE or most > _SAFE_MAGNITUDE:
        raise InputError("An expression has so many factors or terms that it could overflow. Simplify it.")
    return least, most


def _chosen_bounds(value: Operation, schema: Schema) -> tuple[float, float]:
    choices = [choice for choice in value.alternatives if choice != Constant(None, value.kind)]
    if not choices:
        return _UNBOUNDED
    lows, highs = zip(*(bounds(choice, schema) for choice in choices), strict=True)
    # LEAST and GREATEST skip nulls, so only a constant is sure to limit the others.
    constants = [bounds(choice, schema) for choice in choices if isinstance(choice, Constant)]
    if value.operator is Operator.LEAST and constants:
        return min(lows), min(high for _, high in constants)
    if value.operator is Operator.GREATEST and constants:
        return max(low for low, _ in constants), max(highs)
    return min(lows), max(highs)


def _combined_bounds(
    sign: Operator, left: tuple[float, float], right: tuple[float, float]
) -> tuple[float, float]:
    if sign is Operator.DIVIDE and right[0] <= 0 <= right[1]:
        return _UNBOUNDED
    corners = [_ARITHMETIC[sign](*corner) for corner in itertools.product(left, right)]
    return _UNBOUNDED if any(map(math.isnan, corners)) else (min(corners), max(corners))


def _step(value: Expression, schema: Schema) -> Fraction | None:
    """A number of which every value is a multiple, if one is known. It is 0 for the constant 0."""
    match value:
        case Constant(number):
            return abs(exact(number)) if isinstance(number, float) else Fraction(0)
        case ColumnRef(name):
            stated = schema.column(name).step
            return None if stated is None else exact(stated)
        case Operation(Operator.FLOOR | Operator.YEAR | Operator.MONTH | Operator.DAY):
            return Fraction(1)
    terms = value.alternatives if value.operator in CHOOSING else value.operands
    steps = [step for term in terms if (step := _step(term, schema)) is not None]
    if len(steps) < len(terms):
        return None
    if value.operator is Operator.DIVIDE:
        return steps[0] / steps[1] if isinstance(terms[1], Constant) and steps[1] else None
    if value.operator is Operator.MULTIPLY:
        return steps[0] * steps[1]
    denominator = math.lcm(*(step.denominator for step in steps))
    return Fraction(math.gcd(*(int(step * denominator) for step in steps)), denominator)


def _date_bounds(name: str, schema: Schema) -> Any:
    return schema.column(name).bounds


def _values(key: Expression, schema: Schema) -> Sequence[Any] | None:
    match key:
        case Constant(value):
            return [] if value is None else [value]
        case _ if key.kind is Kind.CONDITION:
            return [False, True]
        case ColumnRef(name, kind):
            return _column_values(name, kind, schema)
        case Operation(Operator.PERIOD, (ColumnRef(name), Constant(float(months)))):
            return _periods(name, int(months), schema)
        case Operation(Operator.PERIOD):
            return None
        case Operation(Operator.FLOOR | Operator.YEAR | Operator.MONTH | Operator.DAY):
            low, high = bounds(key, schema)
            few = high - low < MOST_ENUMERATED
            return [float(whole) for whole in range(int(low), int(high) + 1)] if few else None
    terms = key.alternatives if key.operator in CHOOSING else key.operands
    lists = [values for term in terms if (values := public_values(term, schema)) is not None]
    return _derived_values(key, lists, schema) if len(lists) == len(terms) else None


def _periods(name: str, months: int, schema: Schema) -> Sequence[datetime.date] | None:
    if not schema.column(name).bounds:
        return None
    first, last = (12 * day.year + day.month - 1 for day in _date_bounds(name, schema))
    starts = range(first - first % months, last + 1, months)
    if len(starts) > MOST_ENUMERATED:
        return None
    return [datetime.date(start // 12, start % 12 + 1, 1) for start in starts]


def _column_values(name: str, kind: Kind, schema: Schema) -> Sequence[Any] | None:
    column = schema.column(name)
    if kind is Kind.TEXT:
        return column.values
    if column.numeric_bounds is None or (kind is Kind.NUMBER and column.step is None):
        return None
    low, high = column.numeric_bounds
    step = Fraction(1) if kind is Kind.DATE else exact(column.step or 1)
    first, last = math.ceil(exact(low) / step), math.floor(exact(high) / step)
    if last - first >= MOST_ENUMERATED:
        return None
    if kind is Kind.DATE:
        start = _date_bounds(name, schema)[0]
        return [start + datetime.timedelta(days) for days in range(last - first + 1)]
    return [float(index * step) for index in range(first, last + 1)]


def _derived_values(key: Operation, lists: Sequence[Sequence[Any]], schema: Schema) -> Sequence[Any] | None:
    if key.operator is Operator.SUBSTRING:
        start, length = int(lists[1][0]) - 1, int(lists[2][0])
        return [text[start : start + length] for text in lists[0]]
    if key.operator is Operator.ABS:
        return [abs(number) for number in lists[0]]
    if key.operator in CHOOSING:
        chosen = list(itertools.chain(*lists))
        low, high = bounds(key, schema)
        return [number for number in chosen if low <= number <= high] if key.kind is Kind.NUMBER else chosen
    if len(lists[0]) * len(lists[1]) > MOST_ENUMERATED:
        return None
    # The same operations on the same doubles as in the engine, so the keys come out equal.
    pairs = itertools.product(*lists)
    defined = (pair for pair in pairs if pair[1] or key.operator is not Operator.DIVIDE)
    return [_ARITHMETIC[key.operator](*pair) + 0.0 for pair in defined]
