"""Date arithmetic, weeks and formats, in the closed language. Each means what it does in DuckDB."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.statistics.evaluating import folded
from leakspan.statistics.expressions import Constant, Expression, Kind, Operation, Operator, condition, number
from leakspan.statistics.quoting import quoted

if TYPE_CHECKING:
    from leakspan.statistics.translation import Translator

_MONTHS_IN = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
_MOST_MONTHS = 12_000
_DAYS_IN = {"DAY": 1, "WEEK": 7}
# Counted from this many days before 1970, a Monday, every date is positive.
_DAYS_FROM_A_MONDAY = 719_162
_MONTH_NAMES = "January February March April May June July August September October November December"
_DAY_NAMES = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_FUNCTIONS: dict[type[exp.Expr], str] = {
    exp.Year: "YEAR",
    exp.Quarter: "QUARTER",
    exp.Month: "MONTH",
    exp.Day: "DAY",
    exp.DayOfMonth: "DAY",
    exp.DayOfWeek: "DOW",
    exp.DayOfWeekIso: "ISODOW",
    exp.DayOfYear: "DOY",
    exp.Week: "WEEK",
    exp.WeekOfYear: "WEEK",
}
_SYNONYMS = {"DAYOFWEEK": "DOW", "WEEKDAY": "DOW", "DAYOFWEEKISO": "ISODOW", "DAYOFYEAR": "DOY"}
_TO_CHAR = {
    "YYYY": "%Y",
    "IYYY": "%G",
    "YY": "%y",
    "MM": "%m",
    "DDD": "%j",
    "DD": "%d",
    "IW": "%V",
    "ID": "%u",
    "Q": "%q",
    "Mon": "%b",
    "FMMonth": "%B",
    "Dy": "%a",
    "FMDay": "%A",
}


def date_rule(read: "Translator", node: exp.Expr) -> Expression | None:
    def day(argument: exp.Expr) -> Expression:
        return read.expression(argument, Kind.DATE)

    match node:
        case _ if type(node) in _FUNCTIONS:
            return _PARTS[_FUNCTIONS[type(node)]](day(node.this))
        case exp.Extract():
            return _part(node, node.name, day(node.expression))
        case exp.Anonymous(expressions=[exp.Literal() as part, date]) if node.name.upper() == "DATE_PART":
            return _part(node, part.name, day(date))
        case exp.Anonymous(expressions=[date]) if node.name.upper() in ("ISOYEAR", "WEEKDAY"):
            return _part(node, node.name, day(date))
        case exp.DateTrunc() | exp.TimestampTrunc():
            return _truncated(day(node.this), _unit(node))
        case exp.DateDiff():
            return _difference(day(node.expression), day(node.this), _unit(node))
        case exp.LastDay() if not node.args.get("unit"):
            return _date_at(_plus(_days(_months_later(_truncated(day(node.this), "MONTH"), 1)), -1))
        case exp.Dayname() | exp.Monthname():
            return _formatted(node, day(node.this), "%A" if isinstance(node, exp.Dayname) else "%B")
        case exp.TimeToStr() | exp.ToChar() if node.args.get("format"):
            date, layout = sorted((node.this, node.args["format"]), key=lambda each: each.is_string)
            codes = read.plain_text(layout)
            return _formatted(node, day(date), _as_codes(codes) if isinstance(node, exp.ToChar) else codes)
        case exp.CurrentDate() | exp.CurrentTimestamp():
            raise InputError(
                f"{quoted(node)} would give a retry another meaning. Write the date, as in DATE '2024-01-31'."
            )
    return None


def date_arithmetic(read: "Translator", node: exp.Expr) -> Expression | None:
    """A date plus or minus an interval. None if neither side is an interval."""
    sign = -1 if isinstance(node, exp.Sub) else 1
    date, interval = node.this, node.expression
    if sign == 1 and isinstance(date, exp.Interval):
        date, interval = interval, date
    if not isinstance(interval, exp.Interval):
        return None
    unit, amount = _unit(interval), interval.this.unnest()
    if not (isinstance(amount, exp.Literal) and re.fullmatch(r"[+-]?[0-9]{1,6}", amount.name)):
        raise InputError(f"{quoted(interval)} must be a whole number of one unit, as in INTERVAL 3 MONTH.")
    day, count = read.expression(date, Kind.DATE), sign * int(amount.name)
    if unit in _DAYS_IN:
        return _date_at(_plus(_days(day), count * _DAYS_IN[unit]))
    if abs(count) * _MONTHS_IN[unit] > _MOST_MONTHS:
        raise InputError(f"{quoted(interval)} is more than a thousand years.")
    return _months_later(day, count * _MONTHS_IN[unit])


def moved(sign: Operator, day: Expression, other: Expression) -> Expression:
    """A date plus or minus a number of days, or the days between two dates."""
    if other.kind is Kind.DATE:
        return _number(sign, _days(day), _days(other))
    return _date_at(_number(sign, _days(day), other))


def iso_text(day: Expression) -> Expression:
    return _formatted(exp.Null(), day, "%Y-%m-%d")


def _unit(node: exp.Expr) -> str:
    unit = node.text("unit").upper().removesuffix("S")
    if unit not in _MONTHS_IN | _DAYS_IN:
        raise InputError(
            f"In {quoted(node)}, the unit must be day, week, month, quarter or year: dates have no time."
        )
    return unit


def _part(node: exp.Expr, name: str, day: Expression) -> Expression:
    part = _SYNONYMS.get(name.upper(), name.upper())
    if part not in _PARTS:
        raise InputError(f"In {quoted(node)}, the part must be one of {', '.join(_PARTS)}.")
    return _PARTS[part](day)


def _truncated(day: Expression, unit: str) -> Expression:
    if unit in _MONTHS_IN:
        return Operation(Operator.PERIOD, (day, number(_MONTHS_IN[unit])), Kind.DATE)
    return day if unit == "DAY" else _date_at(_monday(day))


def _difference(first: Expression, last: Expression, unit: str) -> Expression:
    """Whole weeks elapsed, or the starts of months, quarters or years that are passed."""
    if unit in _MONTHS_IN:
        return _number(Operator.SUBTRACT, *(_whole(_months(day), _MONTHS_IN[unit]) for day in (last, first)))
    days = moved(Operator.SUBTRACT, last, first)
    if unit == "DAY":
        return days
    whole_weeks = _number(Operator.SUBTRACT, days, _number(Operator.MODULO, days, number(7)))
    return _whole(whole_weeks, 7)


def _number(sign: Operator, *operands: Expression) -> Expression:
    return folded(Operation(sign, operands, Kind.NUMBER))


def _plus(value: Expression, amount: int) -> Expression:
    return _number(Operator.ADD, value, number(amount))


def _whole(value: Expression, divisor: int) -> Expression:
    return (
        value if divisor == 1 else _number(Operator.FLOOR, _number(Operator.DIVIDE, value, number(divisor)))
    )


def _days(day: Expression) -> Expression:
    return _number(Operator.DAYS, day)


def _date_at(days: Expression) -> Expression:
    return folded(Operation(Operator.DATE_AT, (days,), Kind.DATE))


def _months(day: Expression) -> Expression:
    years = _number(Operator.MULTIPLY, _number(Operator.YEAR, day), number(12))
    return _number(Operator.ADD, years, _plus(_number(Operator.MONTH, day), -1))


def _months_later(day: Expression, months: int) -> Expression:
    return folded(Operation(Operator.MONTHS_LATER, (day, number(months)), Kind.DATE))


def _weekday(day: Expression, monday: int = 0) -> Expression:
    return _number(Operator.MODULO, _plus(_days(day), _DAYS_FROM_A_MONDAY + monday), number(7))


def _monday(day: Expression) -> Expression:
    return _number(Operator.SUBTRACT, _days(day), _weekday(day))


def _thursday(day: Expression) -> Expression:
    """An ISO week belongs to the year of its Thursday."""
    return _date_at(_plus(_monday(day), 3))


def _days_into_year(day: Expression) -> Expression:
    return moved(Operator.SUBTRACT, day, _truncated(day, "YEAR"))


_PARTS: dict[str, Callable[[Expression], Expression]] = {
    "YEAR": lambda day: Operation(Operator.YEAR, (day,), Kind.NUMBER),
    "QUARTER": lambda day: _whole(_plus(_PARTS["MONTH"](day), 2), 3),
    "MONTH": lambda day: Operation(Operator.MONTH, (day,), Kind.NUMBER),
    "WEEK": lambda day: _plus(_whole(_days_into_year(_thursday(day)), 7), 1),
    "DAY": lambda day: Operation(Operator.DAY, (day,), Kind.NUMBER),
    "DOW": lambda day: _weekday(day, 1),
    "ISODOW": lambda day: _plus(_weekday(day), 1),
    "DOY": lambda day: _plus(_days_into_year(day), 1),
    "ISOYEAR": lambda day: _number(Operator.YEAR, _thursday(day)),
}
# The part and its digits; or the part, its names, and the letters kept of each.
_NUMBERED = {
    "Y": ("YEAR", 4),
    "G": ("ISOYEAR", 4),
    "y": ("YEAR", 2),
    "m": ("MONTH", 2),
    "d": ("DAY", 2),
    "j": ("DOY", 3),
    "V": ("WEEK", 2),
    "u": ("ISODOW", 1),
    "w": ("DOW", 1),
    "q": ("QUARTER", 1),
}
_NAMED = {
    "b": ("MONTH", _MONTH_NAMES, 3),
    "B": ("MONTH", _MONTH_NAMES, None),
    "a": ("ISODOW", _DAY_NAMES, 3),
    "A": ("ISODOW", _DAY_NAMES, None),
}


def _as_codes(layout: str) -> str:
    """A format of TO_CHAR as one of STRFTIME."""

    def code(found: re.Match[str]) -> str:
        part = found[0]
        if part[0] == '"':
            return part[1:-1].replace("%", "%%")
        if (known := _TO_CHAR.get(part) or _TO_CHAR.get(part.upper())) is None:
            raise InputError(
                f"In the format {layout!r}, {part!r} is none of {', '.join(_TO_CHAR)}. "
                "Put plain text in double quotes."
            )
        return known

    return re.sub(rf'"[^"]*"|(?i:{"|".join(_TO_CHAR)})(?!th)|[a-z%]+|[A-Z][A-Za-z]*', code, layout)


def _formatted(node: exp.Expr, day: Expression, layout: str) -> Expression:
    pieces: list[Expression] = []
    for piece in re.findall("%.?|[^%]+", layout):
        code = piece[1:]
        if piece[0] != "%" or code == "%":
            pieces.append(Constant(piece.replace("%%", "%"), Kind.TEXT))
        elif code in _NUMBERED:
            part, width = _NUMBERED[code]
            digits = Operation(Operator.DIGITS, (_plus(_PARTS[part](day), 10_000),), Kind.TEXT)
            pieces.append(Operation(Operator.RIGHT, (digits, number(width)), Kind.TEXT))
        elif code in _NAMED:
            part, names, letters = _NAMED[code]
            value, branches = _PARTS[part](day), list[Expression]()
            for position, name in enumerate(names.split(), 1):
                branches += (
                    condition(Operator.IN, value, number(position)),
                    Constant(name[:letters], Kind.TEXT),
                )
            pieces.append(Operation(Operator.CASE, (*branches, Constant(None, Kind.TEXT)), Kind.TEXT))
        else:
            codes = ", ".join(f"%{each}" for each in (*_NUMBERED, *_NAMED))
            raise InputError(f"In {quoted(node)}, {piece!r} is none of {codes}.")
    if all(isinstance(piece, Constant) for piece in pieces):
        raise InputError(f"The format in {quoted(node)} shows no part of the date. Write it like '%Y-%m'.")
    return Operation(Operator.CONCAT, tuple(pieces), Kind.TEXT) if pieces[1:] else pieces[0]
