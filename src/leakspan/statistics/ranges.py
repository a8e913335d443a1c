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
from fractions import Fraction
from typing import Any

from leakspan.core.errors import InputError
from leakspan.core.rounding import exact
from leakspan.mechanisms.bounding import Grid as Grid
from leakspan.mechanisms.bounding import default_step, grid_over
from leakspan.statistics.evaluating import applied, evaluated
from leakspan.statistics.expressions import (
    CHOOSING,
    LARGEST_EXPONENT,
    ColumnRef,
    Constant,
    Expression,
    Kind,
    Operation,
    Operator,
    Value,
    columns_of,
    nodes_of,
)
from leakspan.tables.engines.cells import LARGEST_NUMBER, SMALLEST_NUMBER
from leakspan.tables.schema import Column, ColumnType, Schema

# A number or a date with more possible values than this is an unknown key, like text with no list.
MOST_ENUMERATED = 10_000

# The values of a key are worked out for each day of a date, if its bounds span no more than this.
_MOST_DAYS = 50_000
_MOST_STEPS = 10**12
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
# Engines may differ in the last bit of these, so their values cannot be listed.
_INEXACT = (Operator.LN, Operator.LOG10, Operator.EXP)
_WHOLE = (Operator.FLOOR, Operator.YEAR, Operator.MONTH, Operator.DAY, Operator.DAYS, Operator.LENGTH)
_FUNCTIONS = (Operator.SQRT, *_INEXACT, Operator.MODULO, Operator.DAYS, Operator.LENGTH)
# A key with one of these has its values worked out from each value of its column.
_TRIED = (
    Operator.MODULO,
    Operator.DAYS,
    Operator.MONTHS_LATER,
    Operator.DIGITS,
    Operator.CONCAT,
    Operator.LENGTH,
)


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
        step = default_step(extent)
    while max(-ends[0], ends[1], extent) > step * _MOST_STEPS:
        step *= 10
    return grid_over(*ends, step)


def bounds(value: Expression, schema: Schema) -> tuple[float, float]:
    """The lowest and highest number that `value` takes when every cell is within its bounds."""
    if isinstance(value, Operation) and value.operator in _FUNCTIONS:
        return _function_bounds(value, schema)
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
        case Operation(Operator.YEAR) if tried := _tried(value, schema):
            return min(tried), max(tried)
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


def is_whole(value: Expression, schema: Schema) -> bool:
    step = _step(value, schema)
    return step is not None and step.denominator == 1


def facts_of(value: Expression, schema: Schema) -> Column:
    """What a schema would say of a column that holds `value`. Either bound of a number may be infinite."""
    if value.kind is Kind.NUMBER:
        step = _step(value, schema)
        return number_facts(*bounds(value, schema), float(step) if step else None)
    values: Any = public_values(value, schema) or None
    if value.kind is Kind.DATE:
        days = schema.column(value.name).bounds if isinstance(value, ColumnRef) else values
        return Column.model_construct(type=ColumnType.DATE, bounds=days and (days[0], days[-1]))
    return Column.model_construct(type=ColumnType.TEXT, values=values if value.kind is Kind.TEXT else None)


def number_facts(low: float, high: float, step: float | None) -> Column:
    return Column.model_construct(type=ColumnType.NUMBER, bounds=(float(low), float(high)), step=step)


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
        case Operator.MODULO:
            least = min(min(smallest) * 2.0**-53, smallest[0] / largest[1])
            most = max(2 * largest[0], largest[0] / smallest[1])
        case Operator.FLOOR:
            least, most = 1.0, largest[0] + 1
        case Operator.LN | Operator.LOG10 | Operator.EXP | Operator.DAYS | Operator.LENGTH:
            least, most = SMALLEST_NUMBER, LARGEST_NUMBER
        case Operator.SQRT:
            least, most = math.sqrt(smallest[0]), math.sqrt(largest[0])
        case _:
            least, most = min(1.0, *smallest), max(largest)
    if least < 1 / _SAFE_MAGNITUDE or most > _SAFE_MAGNITUDE:
        raise InputError("An expression has so many factors or terms that it could overflow. Simplify it.")
    return least, most


def _function_bounds(value: Operation, schema: Schema) -> tuple[float, float]:
    operand = value.operands[0]
    if value.operator is Operator.DAYS and isinstance(operand, ColumnRef):
        return schema.column(operand.name).numeric_bounds or _UNBOUNDED
    if value.operator in (Operator.DAYS, Operator.LENGTH):
        known = [applied(value.operator, [each]) for each in public_values(operand, schema) or ()]
        return (min(known), max(known)) if known else _UNBOUNDED
    low, high = bounds(operand, schema)
    if value.operator is Operator.MODULO:
        most = bounds(value.operands[1], schema)[0] - float(_step(value, schema) or 0)
        return max(min(low, 0), -most), min(max(high, 0), most)
    if value.operator is Operator.EXP:
        return math.exp(min(low, LARGEST_EXPONENT)), math.exp(high) if high <= LARGEST_EXPONENT else math.inf
    # Below 0 these are null, so the lowest value is that of the first step above it.
    least = max(low, 0 if value.operator is Operator.SQRT else float(_step(operand, schema) or 0))
    ends = [applied(value.operator, [end]) for end in (least, high)]
    return _UNBOUNDED if ends[1] is None else (-math.inf if ends[0] is None else ends[0], ends[1])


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
        case Operation(sign) if sign in _WHOLE:
            return Fraction(1)
        case Operation(sign) if sign in (Operator.SQRT, *_INEXACT):
            return None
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
        case Operation(sign) if sign not in CHOOSING and (tried := _tried(key, schema)):
            return tried if len(tried) <= MOST_ENUMERATED else None
        case Operation(sign) if sign in _INEXACT:
            return None
        case Operation(Operator.PERIOD, (ColumnRef(name), Constant(float(months)))):
            return _periods(name, int(months), schema)
        case Operation(Operator.PERIOD):
            return None
        case Operation(Operator.FLOOR | Operator.YEAR | Operator.MONTH | Operator.DAY):
            return _whole_values(key, schema)
    terms = key.alternatives if key.operator in CHOOSING else key.operands
    lists = [values for term in terms if (values := public_values(term, schema)) is not None]
    if len(lists) == len(terms):
        return _derived_values(key, lists, schema)
    if key.operator is Operator.MODULO and is_whole(key, schema):
        return _whole_values(key, schema)
    return None


def _whole_values(key: Expression, schema: Schema) -> Sequence[float] | None:
    low, high = bounds(key, schema)
    few = high - low < MOST_ENUMERATED
    return [float(whole) for whole in range(int(low), int(high) + 1)] if few else None


def _tried(key: Expression, schema: Schema) -> list[Any] | None:
    """The values of a key on each value of its one column, which leaves out those that cannot occur."""
    nodes = set(nodes_of(key))
    signs = {node.operator for node in nodes if isinstance(node, Operation)}
    columns = [node for node in nodes if isinstance(node, ColumnRef)]
    if len(columns) != 1 or signs.isdisjoint(_TRIED) or not signs.isdisjoint(_INEXACT):
        return None
    name, kind = columns[0].name, columns[0].kind
    cells = _column_values(name, kind, schema, _MOST_DAYS)
    found = dict.fromkeys(evaluated(key, {name: cell}) for cell in ([*cells, None] if cells else ()))
    return [value + 0.0 if key.kind is Kind.NUMBER else value for value in found if value is not None]


def _periods(name: str, months: int, schema: Schema) -> Sequence[datetime.date] | None:
    if not schema.column(name).bounds:
        return None
    first, last = (12 * day.year + day.month - 1 for day in _date_bounds(name, schema))
    starts = range(first - first % months, last + 1, months)
    if len(starts) > MOST_ENUMERATED:
        return None
    return [datetime.date(start // 12, start % 12 + 1, 1) for start in starts]


def _column_values(
    name: str, kind: Kind, schema: Schema, most: int = MOST_ENUMERATED
) -> Sequence[Any] | None:
    column = schema.column(name)
    if kind is Kind.TEXT:
        return column.values
    if column.numeric_bounds is None or (kind is Kind.NUMBER and column.step is None):
        return None
    low, high = column.numeric_bounds
    if not math.isfinite(high - low):
        return None
    step = Fraction(1) if kind is Kind.DATE else exact(column.step or 1)
    first, last = math.ceil(exact(low) / step), math.floor(exact(high) / step)
    if last - first >= most:
        return None
    if kind is Kind.DATE:
        start = _date_bounds(name, schema)[0]
        return [start + datetime.timedelta(days) for days in range(last - first + 1)]
    return [float(index * step) for index in range(first, last + 1)]


def _derived_values(key: Operation, lists: Sequence[Sequence[Any]], schema: Schema) -> Sequence[Any] | None:
    if key.operator in CHOOSING:
        chosen = list(itertools.chain(*lists))
        low, high = bounds(key, schema)
        return [number for number in chosen if low <= number <= high] if key.kind is Kind.NUMBER else chosen
    sizes = list(map(len, lists))
    if math.prod(sizes) > (MOST_ENUMERATED if key.operator in _ARITHMETIC else max(MOST_ENUMERATED, *sizes)):
        return None
    # The same operations on the same doubles as in the engine, so the keys come out equal.
    found = (applied(key.operator, operands) for operands in itertools.product(*lists))
    return [value + 0.0 if key.kind is Kind.NUMBER else value for value in found if value is not None]
