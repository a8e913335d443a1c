"""Type checks and conversions of expressions. They depend on the schema and the SQL, never on a cell."""

import datetime
from collections.abc import Sequence

from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.statistics.expressions import (
    SLOT,
    ColumnRef,
    Constant,
    Expression,
    Kind,
    Operation,
    Operator,
    condition,
    number,
)
from leakspan.statistics.quoting import quoted
from leakspan.tables.schema import ColumnType, Schema

_KINDS = {ColumnType.NUMBER: Kind.NUMBER, ColumnType.DATE: Kind.DATE}


def schema_column(schema: Schema, name: str) -> ColumnRef:
    """A column by its name, in any case. People's ids are text: as floats, long ones would merge."""
    alike = [known for known in schema.columns if known.casefold() == name.casefold()]
    found = alike[0] if len(alike) == 1 else name
    kind = _KINDS.get(schema.column(found).type, Kind.TEXT)
    return ColumnRef(found, Kind.TEXT if found == schema.person else kind)


def converted(expression: Expression, kind: Kind, where: exp.Expr) -> Expression:
    """`expression` as `kind`. A condition counts as 1 or 0, and a constant is converted if it can be."""
    if expression.kind is kind:
        return expression
    match expression, kind:
        case Constant(None), _:
            return Constant(None, kind)
        case Constant(bool(truth)), Kind.TEXT:
            return Constant(str(truth).lower(), kind)
        case Constant(float(value)), Kind.TEXT:
            return Constant(repr(value).removesuffix(".0"), kind)
        case Constant(str(text)), Kind.DATE:
            return Constant(_date(text), kind)
        case _, Kind.NUMBER if expression.kind is Kind.CONDITION:
            branches = (expression, number(1), condition(Operator.NOT, expression), number(0))
            return Operation(Operator.CASE, (*branches, Constant(None, kind)), kind)
    named = isinstance(expression, ColumnRef) and not expression.name.startswith(SLOT)
    origin = (
        f"the schema makes {expression.name!r}"
        if named and isinstance(expression, ColumnRef)
        else "it is given"
    )
    label = isinstance(expression, Constant) and expression.kind is Kind.TEXT
    advice = " To put a label among numbers, write CAST(key AS TEXT)." if label else ""
    raise InputError(f"{quoted(where)} needs {kind}, but {origin} {expression.kind}.{advice}")


def unified(expressions: Sequence[Expression], where: exp.Expr) -> tuple[Expression, ...]:
    """The expressions as one kind: that of the first non-constant, or else of the first non-null."""

    def priority(expression: Expression) -> int:
        return 2 if not isinstance(expression, Constant) else int(expression.value is not None)

    kind = max(expressions, key=priority).kind
    return tuple(converted(expression, kind, where) for expression in expressions)


def _date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is not a date. Write it like '2024-01-31'.") from None
