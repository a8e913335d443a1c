"""The closed language in Python, for public values and noisy figures. It agrees with `compiling`."""

import calendar
import datetime
import functools
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from leakspan.statistics.expressions import (
    EPOCH,
    LARGEST_DIGITS,
    LARGEST_EXPONENT,
    LOWER_CASE,
    UPPER_CASE,
    ColumnRef,
    Constant,
    Expression,
    Operation,
    Operator,
    Value,
)


def evaluated(expression: Expression, cells: Mapping[str, Any]) -> Any:
    if isinstance(expression, ColumnRef):
        return cells[expression.name]
    if isinstance(expression, Constant):
        return expression.value
    return applied(expression.operator, [evaluated(operand, cells) for operand in expression.operands])


def folded(operation: Operation) -> Expression:
    """The operation, or its value if all its operands are constants."""
    if all(isinstance(operand, Constant) for operand in operation.operands):
        return Constant(evaluated(operation, {}), operation.kind)
    return operation


def applied(sign: Operator, values: Sequence[Any]) -> Any:
    if sign in _TAKING_NULLS:
        return _TAKING_NULLS[sign](*values)
    return None if None in values else _STRICT[sign](*values)


def _case(*values: Value) -> Value:
    branches = zip(values[:-1:2], values[1::2], strict=True)
    return next((value for holds, value in branches if holds), values[-1])


def _of_known(pick: Callable[[list[Any]], Any], *values: Value) -> Any:
    """What `pick` takes from the values that are not null."""
    known = [value for value in values if value is not None]
    return pick(known) if known else None


def _among(value: Value, *choices: Value) -> bool | None:
    return None if value is None else value in choices or (None if None in choices else False)


def _like(text: str, pattern: str) -> bool:
    # Each stretch between two % is found as early as it can be, so nothing is tried twice.
    first, *others = (".".join(map(re.escape, part.split("_"))) for part in pattern.split("%"))
    rest = "".join(f"(?>.*?{part})" for part in others[:-1]) + f".*{others[-1]}" if others else ""
    return re.fullmatch(first + rest, text, re.DOTALL) is not None


def _date_at(days: float) -> datetime.date | None:
    ordinal = EPOCH.toordinal() + math.floor(days)
    return datetime.date.fromordinal(ordinal) if 1 <= ordinal <= datetime.date.max.toordinal() else None


def _months_later(day: datetime.date, months: float) -> datetime.date | None:
    year, before = divmod(12 * day.year + day.month - 1 + int(months), 12)
    if not datetime.MINYEAR <= year <= datetime.MAXYEAR:
        return None
    return datetime.date(year, before + 1, min(day.day, calendar.monthrange(year, before + 1)[1]))


def _exponential(power: float) -> float | None:
    return 0.0 if power < -LARGEST_EXPONENT else math.exp(power) if power <= LARGEST_EXPONENT else None


@functools.cache
def _table(upper: bool) -> dict[int, str]:
    return str.maketrans(UPPER_CASE if upper else LOWER_CASE)


_TAKING_NULLS: dict[Operator, Callable[..., Any]] = {
    Operator.LEAST: functools.partial(_of_known, min),
    Operator.GREATEST: functools.partial(_of_known, max),
    Operator.COALESCE: functools.partial(_of_known, operator.itemgetter(0)),
    Operator.CASE: _case,
    Operator.IN: _among,
    Operator.IS_NULL: lambda value: value is None,
    Operator.AND: lambda *terms: False if False in terms else None if None in terms else True,
    Operator.OR: lambda *terms: True if True in terms else None if None in terms else False,
}
_STRICT: dict[Operator, Callable[..., Any]] = {
    Operator.ADD: operator.add,
    Operator.SUBTRACT: operator.sub,
    Operator.MULTIPLY: operator.mul,
    Operator.DIVIDE: lambda dividend, divisor: dividend / divisor if divisor else None,
    Operator.MODULO: lambda dividend, divisor: dividend - divisor * math.trunc(dividend / divisor),
    Operator.FLOOR: lambda number: float(math.floor(number)),
    Operator.ABS: abs,
    Operator.SQRT: lambda number: math.sqrt(number) if number >= 0 else None,
    Operator.LN: lambda number: math.log(number) if number > 0 else None,
    Operator.LOG10: lambda number: math.log10(number) if number > 0 else None,
    Operator.EXP: _exponential,
    Operator.EQUAL: operator.eq,
    Operator.LESS: operator.lt,
    Operator.AT_MOST: operator.le,
    Operator.LIKE: _like,
    Operator.NOT: operator.not_,
    Operator.YEAR: lambda day: float(day.year),
    Operator.MONTH: lambda day: float(day.month),
    Operator.DAY: lambda day: float(day.day),
    Operator.PERIOD: lambda day, months: day.replace(month=day.month - (day.month - 1) % int(months), day=1),
    Operator.DAYS: lambda day: float((day - EPOCH).days),
    Operator.DATE_AT: _date_at,
    Operator.MONTHS_LATER: _months_later,
    Operator.SUBSTRING: lambda text, start, length: text[int(start) - 1 :][: int(length)],
    Operator.RIGHT: lambda text, length: text[-int(length) :],
    Operator.CONCAT: lambda *texts: "".join(texts),
    Operator.UPPER: lambda text: text.translate(_table(True)),
    Operator.LOWER: lambda text: text.translate(_table(False)),
    Operator.LENGTH: lambda text: float(len(text)),
    Operator.TRIM: lambda text: text.strip(" "),
    Operator.REPLACE: str.replace,
    Operator.DIGITS: lambda number: str(math.floor(number)) if abs(number) <= LARGEST_DIGITS else None,
}
