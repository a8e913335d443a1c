"""From SQLGlot's expressions to the closed language. A node that is not listed here is refused."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from sqlglot import exp

from leakspan.core.errors import InputError, suggestion
from leakspan.statistics import limits
from leakspan.statistics.expressions import (
    ColumnRef,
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
from leakspan.statistics.kinds import converted, unified
from leakspan.statistics.quoting import quoted
from leakspan.tables.engines.cells import LARGEST_NUMBER, SMALLEST_NUMBER
from leakspan.tables.schema import Schema

_MOST_DECIMALS = 15
_LARGEST_COUNT = 10**9
_ARITHMETIC = {
    exp.Add: Operator.ADD,
    exp.Sub: Operator.SUBTRACT,
    exp.Mul: Operator.MULTIPLY,
    exp.Div: Operator.DIVIDE,
}
_CHOICES = {exp.Least: Operator.LEAST, exp.Greatest: Operator.GREATEST, exp.Coalesce: Operator.COALESCE}
_DATE_PARTS = {"YEAR": Operator.YEAR, "MONTH": Operator.MONTH, "DAY": Operator.DAY}
_MONTHS_IN = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}


def require_only(node: exp.Expr, *parts: str) -> None:
    """Refuse a node with options that would otherwise be ignored."""
    if any(value for name, value in node.args.items() if name not in parts):
        raise _refusal(node)


class Translator:
    """`lookup` says what a column, or any larger node, stands for; None leaves the node to the rules here."""

    def __init__(self, schema: Schema, lookup: Callable[[exp.Expr], Expression | None]) -> None:
        self._schema, self._lookup = schema, lookup
        self._depth = 0

    def expression(self, node: exp.Expr, kind: Kind | None = None) -> Expression:
        self._depth += 1
        try:
            limits.NESTING.check(self._depth, "Simplify it.")
            result = self._lookup(node) or self._by_rule(node)
        finally:
            self._depth -= 1
        return result if kind is None else converted(result, kind, node.parent or node)

    def constant(self, node: exp.Expr) -> float:
        result = self.expression(node)
        if not (isinstance(result, Constant) and isinstance(result.value, float)):
            raise InputError(f"In {quoted(node.parent or node)}, {quoted(node)} must be a plain number.")
        return result.value

    def whole(self, node: exp.Expr, least: int, most: int = _LARGEST_COUNT) -> int:
        value = self.constant(node)
        if not (value.is_integer() and least <= value <= most):
            raise InputError(
                f"In {quoted(node.parent or node)}, {quoted(node)} must be a whole number "
                f"from {least} to {most:,}."
            )
        return int(value)

    def _by_rule(self, node: exp.Expr) -> Expression:
        if isinstance(node, exp.Paren):
            return self.expression(node.this)
        for rule in (_constant, self._arithmetic, self._logic, self._comparison, self._choice, self._part):
            if (result := rule(node)) is not None:
                return result
        raise _refusal(node)

    def _numbers(self, *nodes: exp.Expr) -> list[Expression]:
        return [self.expression(node, Kind.NUMBER) for node in nodes]

    def _alike(self, parent: exp.Expr, nodes: Iterable[exp.Expr]) -> tuple[Expression, ...]:
        return unified([self.expression(node) for node in nodes], parent)

    def _arithmetic(self, node: exp.Expr) -> Expression | None:
        match node:
            case exp.Add() | exp.Sub() | exp.Mul() | exp.Div():
                return arithmetic(_ARITHMETIC[type(node)], *self._numbers(node.this, node.expression))
            case exp.Neg():
                return _negative(*self._numbers(node.this))
            case exp.Abs():
                return arithmetic(Operator.ABS, *self._numbers(node.this))
            case exp.Floor():
                require_only(node, "this")
                return _floor(*self._numbers(node.this))
            case exp.Ceil():
                require_only(node, "this")
                return _negative(_floor(_negative(*self._numbers(node.this))))
            case exp.Round():
                require_only(node, "this", "decimals")
                places = node.args.get("decimals")
                decimals = self.whole(places, -_MOST_DECIMALS, _MOST_DECIMALS) if places else 0
                return _rounded(self.expression(node.this, Kind.NUMBER), decimals)
            case exp.WidthBucket():
                return self._bucket(node)
            case exp.Cast():
                return self._cast(node)
        return None

    def _bucket(self, node: exp.WidthBucket) -> Expression:
        """1 to n within the range, 0 below it and n + 1 from its end on."""
        if not all(node.args.get(part) for part in ("min_value", "max_value", "num_buckets")):
            raise InputError(f"Write {quoted(node)} as WIDTH_BUCKET(value, low, high, buckets).")
        low, high = self.constant(node.args["min_value"]), self.constant(node.args["max_value"])
        count = self.whole(node.args["num_buckets"], 1)
        if low >= high:
            raise InputError(f"In {quoted(node)}, the low end must be below the high end.")
        value = self.expression(node.this, Kind.NUMBER)
        offset = arithmetic(
            Operator.MULTIPLY, arithmetic(Operator.SUBTRACT, value, number(low)), number(count)
        )
        position = arithmetic(
            Operator.ADD, arithmetic(Operator.DIVIDE, offset, number(high - low)), number(1)
        )
        within = arithmetic(
            Operator.GREATEST, arithmetic(Operator.LEAST, position, number(count + 1)), number(0)
        )
        return only_if(condition(Operator.NOT, condition(Operator.IS_NULL, value)), _floor(within))

    def _cast(self, node: exp.Cast) -> Expression:
        require_only(node, "this", "to", "safe")
        if node.to.is_type("date"):
            return self.expression(node.this, Kind.DATE)
        if node.to.is_type("double", "float"):
            return self.expression(node.this, Kind.NUMBER)
        if node.to.is_type("decimal"):
            scale = node.to.expressions[1:]
            decimals = self.whole(scale[0].this, 0, _MOST_DECIMALS) if scale else 0
            return _rounded(self.expression(node.this, Kind.NUMBER), decimals)
        if node.to.is_type(*exp.DataType.INTEGER_TYPES):
            return _rounded(self.expression(node.this, Kind.NUMBER), 0)
        raise _refusal(node)

    def _logic(self, node: exp.Expr) -> Expression | None:
        match node:
            case exp.And() | exp.Or():
                terms = [self.expression(term, Kind.CONDITION) for term in node.flatten()]
                return condition(Operator.AND if isinstance(node, exp.And) else Operator.OR, *terms)
            case exp.Not():
                return condition(Operator.NOT, self.expression(node.this, Kind.CONDITION))
            case exp.Is(expression=exp.Null()):
                return _unless_negated(node, condition(Operator.IS_NULL, self.expression(node.this)))
            case exp.Like():
                pattern = self.expression(node.expression, Kind.TEXT)
                if not isinstance(pattern, Constant) or "\\" in str(pattern.value):
                    raise InputError(f"In {quoted(node)}, the pattern must be plain text with no backslash.")
                limits.PATTERN_CHARACTERS.check(len(str(pattern.value)))
                text = self.expression(node.this, Kind.TEXT)
                return _unless_negated(node, condition(Operator.LIKE, text, pattern))
        return None

    def _comparison(self, node: exp.Expr) -> Expression | None:
        match node:
            case exp.EQ():
                return self._equal(node, node.this, node.expression)
            case exp.NEQ():
                return condition(Operator.NOT, self._equal(node, node.this, node.expression))
            case exp.LT() | exp.LTE() | exp.GT() | exp.GTE():
                sides = self._ordered(node, node.this, node.expression)
                operator = Operator.LESS if isinstance(node, exp.LT | exp.GT) else Operator.AT_MOST
                return condition(operator, *(sides if isinstance(node, exp.LT | exp.LTE) else sides[::-1]))
            case exp.Between():
                require_only(node, "this", "low", "high")
                value, low, high = self._ordered(node, node.this, node.args["low"], node.args["high"])
                ends = condition(Operator.AT_MOST, low, value), condition(Operator.AT_MOST, value, high)
                return condition(Operator.AND, *ends)
            case exp.In():
                require_only(node, "this", "expressions")
                value, *choices = self._alike(node, [node.this, *node.expressions])
                if not all(isinstance(choice, Constant) for choice in choices):
                    raise InputError(f"In {quoted(node)}, the list must hold plain values.")
                self._check_listed(value, choices)
                return condition(Operator.IN, value, *choices)
        return None

    def _equal(self, parent: exp.Expr, *sides: exp.Expr) -> Expression:
        left, right = sorted(self._alike(parent, sides), key=lambda side: isinstance(side, Constant))
        self._check_listed(left, [right])
        return condition(Operator.IN if isinstance(right, Constant) else Operator.EQUAL, left, right)

    def _ordered(self, parent: exp.Expr, *nodes: exp.Expr) -> tuple[Expression, ...]:
        sides = self._alike(parent, nodes)
        if sides[0].kind not in (Kind.NUMBER, Kind.DATE):
            raise InputError(
                f"{quoted(parent)} orders {sides[0].kind}, which engines do differently. "
                'List the values with IN, or give the column type = "number" in the schema.'
            )
        return sides

    def _check_listed(self, value: Expression, choices: Iterable[Expression]) -> None:
        """Refuse a value that the schema does not list: a misspelling would spend budget on nothing."""
        column = self._schema.columns.get(value.name) if isinstance(value, ColumnRef) else None
        listed = column.values if column else None
        codes = (column.missing if column else None) or ()
        for choice in choices:
            if isinstance(choice, Constant) and (code := _spelt(choice)) in codes:
                raise InputError(f"The schema reads {code!r} as missing, so nothing equals it. Use IS NULL.")
            if listed and isinstance(choice, Constant) and choice.value not in (*listed, None):
                advice = suggestion(str(choice.value), listed)
                raise InputError(f"The schema does not list the value {choice.value!r}. {advice}")

    def _choice(self, node: exp.Expr) -> Expression | None:
        match node:
            case exp.Least() | exp.Greatest():
                operands = self._ordered(node, node.this, *node.expressions)
            case exp.Coalesce():
                operands = self._alike(node, [node.this, *node.expressions])
            case exp.Nullif():
                value = self.expression(node.this)
                same = self._equal(node, node.this, node.expression)
                return Operation(Operator.CASE, (same, Constant(None, value.kind), value), value.kind)
            case exp.If():
                return self._case(node, None, [node], node.args.get("false"))
            case exp.Case():
                return self._case(node, node.this, node.args["ifs"], node.args.get("default"))
            case _:
                return None
        return Operation(_CHOICES[type(node)], operands, operands[0].kind) if operands[1:] else operands[0]

    def _case(self, node: exp.Expr, subject: Any, branches: list[exp.If], otherwise: Any) -> Expression:
        *values, last = self._alike(
            node, [*(branch.args["true"] for branch in branches), otherwise or exp.Null()]
        )
        operands: list[Expression] = []
        for branch, value in zip(branches, values, strict=True):
            if subject is None:
                operands += self.expression(branch.this, Kind.CONDITION), value
            else:
                operands += self._equal(node, subject, branch.this), value
        return Operation(Operator.CASE, (*operands, last), last.kind)

    def _part(self, node: exp.Expr) -> Expression | None:
        match node:
            case exp.Year() | exp.Quarter() | exp.Month() | exp.Day():
                return self._date_part(node.key.upper(), node.this)
            case exp.Extract():
                return self._date_part(node.name.upper(), node.expression)
            case exp.Anonymous(expressions=[exp.Literal() as part, day]) if node.name.upper() == "DATE_PART":
                return self._date_part(part.name.upper(), day)
            case exp.DateTrunc() | exp.TimestampTrunc():
                return self._period(node)
            case exp.Left():
                start, length = 1, self.whole(node.expression, 1)
            case exp.Substring() if node.args.get("start") and node.args.get("length"):
                start, length = self.whole(node.args["start"], 1), self.whole(node.args["length"], 1)
            case _:
                return None
        text = self.expression(node.this, Kind.TEXT)
        return Operation(Operator.SUBSTRING, (text, number(start), number(length)), Kind.TEXT)

    def _period(self, node: exp.Expr) -> Expression:
        months = _MONTHS_IN.get(node.text("unit").upper())
        if months is None:
            raise InputError(f"In {quoted(node)}, the period must be 'month', 'quarter' or 'year'.")
        return Operation(Operator.PERIOD, (self.expression(node.this, Kind.DATE), number(months)), Kind.DATE)

    def _date_part(self, part: str, node: exp.Expr) -> Expression | None:
        day = self.expression(node, Kind.DATE)
        if part == "QUARTER":
            shifted = arithmetic(Operator.ADD, arithmetic(Operator.MONTH, day), number(2))
            return _floor(arithmetic(Operator.DIVIDE, shifted, number(3)))
        return arithmetic(_DATE_PARTS[part], day) if part in _DATE_PARTS else None


def _constant(node: exp.Expr) -> Expression | None:
    match node:
        case exp.Null():
            return Constant(None, Kind.NUMBER)
        case exp.Boolean():
            return Constant(bool(node.this), Kind.CONDITION)
        case exp.Literal(is_string=True):
            return Constant(unicodedata.normalize("NFC", node.this), Kind.TEXT)
        case exp.Literal():
            try:
                value = float(node.this)
            except ValueError:
                raise InputError(f"{quoted(node)} is not a number.") from None
            if value and not SMALLEST_NUMBER <= value <= LARGEST_NUMBER:
                raise InputError(f"{quoted(node)} must be 0, or from {SMALLEST_NUMBER} to {LARGEST_NUMBER}.")
            return number(value)
    return None


def _spelt(constant: Constant) -> str | None:
    """A constant as the schema would list it."""
    value = constant.value
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return None if value is None else str(value)


def _negative(value: Expression) -> Expression:
    if isinstance(value, Constant) and isinstance(value.value, float):
        return number(0 - value.value)
    return arithmetic(Operator.SUBTRACT, number(0), value)


def _floor(value: Expression) -> Expression:
    return arithmetic(Operator.FLOOR, value)


def _rounded(value: Expression, decimals: int) -> Expression:
    """Round half up, written out because the engines' own ROUND functions disagree."""
    there, back = (Operator.MULTIPLY, Operator.DIVIDE)[:: 1 if decimals >= 0 else -1]
    power = number(10 ** abs(decimals))
    return arithmetic(
        back, _floor(arithmetic(Operator.ADD, arithmetic(there, value, power), number(0.5))), power
    )


def _unless_negated(node: exp.Expr, test: Expression) -> Expression:
    return condition(Operator.NOT, test) if node.args.get("negate") else test


def _refusal(node: exp.Expr) -> InputError:
    if node.find(exp.Query):
        reason = "a subquery could make one person's rows depend on another's"
    elif isinstance(node, exp.Window):
        reason = "a window makes one person's rows depend on another's"
    elif isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup):
        reason = "an aggregate belongs in SELECT, HAVING or ORDER BY, and not inside another"
    else:
        reason = (
            "expressions may use + - * /, comparisons, AND, OR, NOT, IN, BETWEEN, LIKE, IS NULL, CASE, IF, "
            "COALESCE, NULLIF, LEAST, GREATEST, ABS, FLOOR, CEIL, ROUND, WIDTH_BUCKET, YEAR, QUARTER, "
            "MONTH, DAY, DATE_TRUNC, LEFT and SUBSTRING"
        )
    return InputError(f"{quoted(node)} is not allowed: {reason}.")
