"""From the query's `expressions` to SQL that cannot fail, whatever a cell holds."""

import datetime
import functools
from collections.abc import Mapping

import polars as pl
from sqlglot import exp

from leakspan.statistics.expressions import (
    EPOCH,
    LARGEST_DIGITS,
    LARGEST_EXPONENT,
    LOWER_CASE,
    UPPER_CASE,
    ColumnRef,
    Constant,
    Expression,
    Kind,
    Operation,
    Operator,
    Value,
)
from leakspan.statistics.ranges import Grid
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine
from leakspan.tables.engines.rewriting import translated
from leakspan.tables.engines.syntax import Sql, binary, call, case, cast, double

FRAME_TYPES = {Kind.NUMBER: pl.Float64, Kind.TEXT: pl.String, Kind.DATE: pl.Date, Kind.CONDITION: pl.Boolean}

_TYPES = {Kind.NUMBER: "DOUBLE", Kind.TEXT: "TEXT", Kind.DATE: "DATE", Kind.CONDITION: "BOOLEAN"}
_BINARY: dict[Operator, type[exp.Binary]] = {
    Operator.ADD: exp.Add,
    Operator.SUBTRACT: exp.Sub,
    Operator.MULTIPLY: exp.Mul,
    Operator.EQUAL: exp.EQ,
    Operator.LESS: exp.LT,
    Operator.AT_MOST: exp.LTE,
    Operator.LIKE: exp.Like,
}


def literal(value: Value, kind: Kind) -> Sql:
    match value:
        case bool():
            return exp.Boolean(this=value)
        case float():
            return syntax.double(value)
        case str():
            return syntax.text(value)
        case datetime.date():
            return syntax.date(value)
    return cast(exp.Null(), _TYPES[kind])


def compiled(expression: Expression, columns: Mapping[str, Sql], engine: Engine) -> Sql:
    """`columns` gives the SQL of each column, already read as its kind."""
    if isinstance(expression, ColumnRef):
        return columns[expression.name]
    if isinstance(expression, Constant):
        return literal(expression.value, expression.kind)
    return _operation(
        expression, [compiled(operand, columns, engine) for operand in expression.operands], engine
    )


def in_steps(value: Sql, grid: Grid) -> Sql:
    return binary(exp.Div, binary(exp.Mul, value, double(grid.step.denominator)), double(grid.step.numerator))


def grid_index(steps: Sql, grid: Grid) -> Sql:
    """The nearest point of the grid; halves go up."""
    within = syntax.clamped(steps, double(grid.low), double(grid.high))
    return cast(call("FLOOR", binary(exp.Add, within, double(0.5))), "BIGINT")


def _operation(operation: Operation, operands: list[Sql], engine: Engine) -> Sql:
    first = operands[0]
    for family in (_of_numbers, _of_dates, _of_text):
        if (sql := family(operation.operator, operands, engine)) is not None:
            return sql
    match operation.operator:
        case Operator.ABS | Operator.LEAST | Operator.GREATEST | Operator.COALESCE:
            return call(operation.operator.name, *operands)
        case Operator.CASE:
            return syntax.case(*zip(operands[:-1:2], operands[1::2], strict=True), otherwise=operands[-1])
        case Operator.IN:
            return syntax.among(first, operands[1:])
        case Operator.IS_NULL:
            return syntax.is_null(first)
        case Operator.AND:
            return syntax.every(operands)
        case Operator.OR:
            return syntax.either(operands)
        case Operator.NOT:
            return syntax.negated(first)
    return binary(_BINARY[operation.operator], *operands)


def _of_numbers(sign: Operator, operands: list[Sql], engine: Engine) -> Sql | None:
    """A guard goes inside its function: an engine may work out a constant in a branch that no row takes."""
    first = operands[0]
    match sign:
        case Operator.DIVIDE:
            return binary(exp.Div, first, call("NULLIF", operands[1], double(0)))
        case Operator.MODULO:
            times = engine.floor(binary(exp.Div, call("ABS", first), operands[1]))
            signed = binary(exp.Mul, cast(call("SIGN", first), "DOUBLE"), times)
            return binary(exp.Sub, first, binary(exp.Mul, operands[1], signed))
        case Operator.FLOOR:
            return engine.floor(first)
        case Operator.SQRT:
            return call("SQRT", case((binary(exp.GTE, first, double(0)), first)))
        case Operator.LN | Operator.LOG10:
            return call(sign.name, case((binary(exp.GT, first, double(0)), first)))
        case Operator.EXP:
            tiny = binary(exp.LT, first, double(-LARGEST_EXPONENT))
            power = call("EXP", _within(first, -LARGEST_EXPONENT, LARGEST_EXPONENT))
            return case((tiny, double(0)), otherwise=power)
    return None


def _of_dates(sign: Operator, operands: list[Sql], engine: Engine) -> Sql | None:
    first = operands[0]
    match sign:
        case Operator.YEAR | Operator.MONTH | Operator.DAY:
            return cast(_date_part(sign.name, first), "DOUBLE")
        case Operator.PERIOD:
            return _period_start(first, cast(operands[1], "INT"))
        case Operator.DAYS if engine.dialect == "spark":
            return cast(call("UNIX_DATE", first), "DOUBLE")
        case Operator.DAYS:
            return cast(binary(exp.Sub, first, syntax.date(EPOCH)), "DOUBLE")
        case Operator.DATE_AT:
            days = _within(first, (datetime.date.min - EPOCH).days, (datetime.date.max - EPOCH).days)
            return binary(exp.Add, syntax.date(EPOCH), cast(call("FLOOR", days), "INT"))
        case Operator.MONTHS_LATER:
            # Every engine holds dates a thousand years beyond ours.
            day = _months_later(first, cast(operands[1], "INT"), engine)
            return case((syntax.between(day, *map(syntax.date, (datetime.date.min, datetime.date.max))), day))
    return None


def _of_text(sign: Operator, operands: list[Sql], engine: Engine) -> Sql | None:
    first = operands[0]
    match sign:
        case Operator.SUBSTRING | Operator.RIGHT:
            function = "RIGHT" if sign is Operator.RIGHT else "SUBSTR"
            return call(function, first, *(cast(position, "INT") for position in operands[1:]))
        case Operator.CONCAT:
            return engine.as_text(functools.reduce(functools.partial(binary, exp.DPipe), operands))
        case Operator.UPPER | Operator.LOWER:
            changed = translated(engine, first, UPPER_CASE if sign is Operator.UPPER else LOWER_CASE)
            if engine.dialect != "duckdb":
                return changed
            # Its own function is far quicker, and agrees on ASCII.
            return case((engine.matches(first, "[ -~]*"), call(sign.name, first)), otherwise=changed)
        case Operator.LENGTH:
            return cast(call("LENGTH", first), "DOUBLE")
        case Operator.TRIM:
            return engine.trim(first, " ")
        case Operator.REPLACE:
            return call("REPLACE", *operands)
        case Operator.DIGITS:
            whole = call("FLOOR", _within(first, -LARGEST_DIGITS, LARGEST_DIGITS))
            return engine.as_text(cast(whole, "BIGINT"))
    return None


def _months_later(day: Sql, months: Sql, engine: Engine) -> Sql:
    if engine.dialect == "spark":
        return call("ADD_MONTHS", day, months)
    in_postgres = engine.dialect == "postgres"
    interval = (
        call("MAKE_INTERVAL", exp.Literal.number(0), months) if in_postgres else call("TO_MONTHS", months)
    )
    return cast(binary(exp.Add, day, interval), "DATE")


def _within(value: Sql, low: float, high: float) -> Sql:
    return case((syntax.between(value, double(low), double(high)), value))


def _date_part(part: str, day: Sql) -> Sql:
    return cast(exp.Extract(this=exp.var(part), expression=day), "INT")


def _period_start(day: Sql, months: Sql) -> Sql:
    # The engines' own DATE_TRUNC goes through a time zone.
    one = exp.Literal.number(1)
    months_before = cast(binary(exp.Sub, _date_part("MONTH", day), one), "DOUBLE")
    periods_before = cast(call("FLOOR", binary(exp.Div, months_before, months)), "INT")
    first_month = binary(exp.Add, binary(exp.Mul, periods_before, months), one)
    return call("MAKE_DATE", _date_part("YEAR", day), first_month, one)
