"""From the query's `expressions` to SQL that cannot fail, whatever a cell holds."""

import datetime
from collections.abc import Mapping

from sqlglot import exp

from leakspan.statistics.expressions import ColumnRef, Constant, Expression, Kind, Operation, Operator, Value
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine
from leakspan.tables.engines.syntax import Sql, binary, call, cast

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


def _operation(operation: Operation, operands: list[Sql], engine: Engine) -> Sql:
    first = operands[0]
    match operation.operator:
        case Operator.DIVIDE:
            return binary(exp.Div, first, call("NULLIF", operands[1], syntax.double(0)))
        case Operator.FLOOR:
            return engine.floor(first)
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
        case Operator.YEAR | Operator.MONTH | Operator.DAY:
            return cast(_date_part(operation.operator.name, first), "DOUBLE")
        case Operator.PERIOD:
            return _period_start(first, cast(operands[1], "INT"))
        case Operator.SUBSTRING:
            return call("SUBSTR", first, *(cast(position, "INT") for position in operands[1:]))
    return binary(_BINARY[operation.operator], *operands)


def _date_part(part: str, day: Sql) -> Sql:
    return cast(exp.Extract(this=exp.var(part), expression=day), "INT")


def _period_start(day: Sql, months: Sql) -> Sql:
    # The engines' own DATE_TRUNC goes through a time zone.
    one = exp.Literal.number(1)
    months_before = cast(binary(exp.Sub, _date_part("MONTH", day), one), "DOUBLE")
    periods_before = cast(call("FLOOR", binary(exp.Div, months_before, months)), "INT")
    first_month = binary(exp.Add, binary(exp.Mul, periods_before, months), one)
    return call("MAKE_DATE", _date_part("YEAR", day), first_month, one)
