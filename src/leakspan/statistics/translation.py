"""From SQLGlot's expressions to the closed language. A node that is not listed here is refused."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from sqlglot import exp

from leakspan.core.errors import InputError, suggestion
from leakspan.statistics import limits
from leakspan.statistics.dates import date_arithmetic, date_rule, moved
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
)
from leakspan.statistics.kinds import converted, unified
from leakspan.statistics.maths import MOST_DECIMALS, maths_rule, rounded
from leakspan.statistics.quoting import quoted, require_only
from leakspan.statistics.texts import as_text, text_rule
from leakspan.tables.engines.cells import LARGEST_NUMBER, SMALLEST_NUMBER
from leakspan.tables.schema import Schema

_LARGEST_COUNT = 10**9
_ARITHMETIC: dict[type[exp.Expr], Operator] = {
    exp.Add: Operator.ADD,
    exp.Sub: Operator.SUBTRACT,
    exp.Mul: Operator.MULTIPLY,
    exp.Div: Operator.DIVIDE,
}
_SUBQUERY = (
    "a subquery here could make one person's rows depend on another's. To use a person's other rows, write "
    "WHERE person IN (SELECT person …), or JOIN a subquery that is grouped by the person"
)
_CHOICES = {exp.Least: Operator.LEAST, exp.Greatest: Operator.GREATEST, exp.Coalesce: Operator.COALESCE}


class Translator:
    """`meaning` says what a column, or a larger node, stands for; None leaves the node to the rules here."""

    def __init__(self, schema: Schema, meaning: Callable[[exp.Expr], Expression | None]) -> None:
        self.schema, self._meaning = schema, meaning
        self._depth = 0

    def expression(self, node: exp.Expr, kind: Kind | None = None) -> Expression:
        self._depth += 1
        try:
            limits.NESTING.check(self._depth, "Simplify it.")
            result = self._meaning(node) or self._by_rule(node)
        finally:
            self._depth -= 1
        return result if kind is None else converted(result, kind, node.parent or node)

    def attempted(self, node: exp.Expr) -> Expression | None:
        """None where `expression` would refuse."""
        try:
            return self.expression(node)
        except InputError:
            return None

    def constant(self, node: exp.Expr) -> float:
        result = self.expression(node)
        if not (isinstance(result, Constant) and isinstance(result.value, float)):
            raise InputError(f"In {quoted(node.parent or node)}, {quoted(node)} must be a plain number.")
        return result.value

    def plain_text(self, node: exp.Expr) -> str:
        result = self.expression(node)
        if not (isinstance(result, Constant) and isinstance(result.value, str)):
            raise InputError(f"In {quoted(node.parent or node)}, {quoted(node)} must be plain text.")
        limits.PATTERN_CHARACTERS.check(len(result.value))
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
        for rule in (_constant, self._arithmetic, self._logic, self._comparison, self._choice):
            if (result := rule(node)) is not None:
                return result
        for function_rule in (maths_rule, date_rule, text_rule):
            if (result := function_rule(self, node)) is not None:
                return result
        raise _refusal(node)

    def _alike(self, parent: exp.Expr, nodes: Iterable[exp.Expr]) -> tuple[Expression, ...]:
        return unified([self.expression(node) for node in nodes], parent)

    def _arithmetic(self, node: exp.Expr) -> Expression | None:
        if isinstance(node, exp.Cast):
            return self._cast(node)
        if type(node) not in _ARITHMETIC:
            return None
        sign = _ARITHMETIC[type(node)]
        additive = sign in (Operator.ADD, Operator.SUBTRACT)
        if additive and (shifted := date_arithmetic(self, node)) is not None:
            return shifted
        left, right = self.expression(node.this), self.expression(node.expression)
        if sign is Operator.ADD and right.kind is Kind.DATE:
            left, right = right, left
        if sign is Operator.SUBTRACT and {left.kind, right.kind} in ({Kind.DATE}, {Kind.DATE, Kind.TEXT}):
            return moved(sign, *(converted(side, Kind.DATE, node) for side in (left, right)))
        if additive and left.kind is Kind.DATE:
            return moved(sign, left, converted(right, Kind.NUMBER, node))
        return arithmetic(sign, *(converted(side, Kind.NUMBER, node) for side in (left, right)))

    def _cast(self, node: exp.Cast) -> Expression:
        require_only(node, "this", "to", "safe")
        if node.to.is_type("date"):
            return self.expression(node.this, Kind.DATE)
        if node.to.is_type("text", "varchar"):
            return as_text(self, node.this)
        if node.to.is_type("double", "float"):
            return self.expression(node.this, Kind.NUMBER)
        if node.to.is_type("decimal"):
            scale = node.to.expressions[1:]
            decimals = self.whole(scale[0].this, 0, MOST_DECIMALS) if scale else 0
            return rounded(self.expression(node.this, Kind.NUMBER), decimals)
        if node.to.is_type(*exp.DataType.INTEGER_TYPES):
            return rounded(self.expression(node.this, Kind.NUMBER), 0)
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
            case exp.Is(expression=exp.Boolean(this=truth)):
                test = self.expression(node.this, Kind.CONDITION)
                return _unless_negated(node, _surely(test if truth else condition(Operator.NOT, test)))
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                sides = node.this, node.expression
                nulls = (condition(Operator.IS_NULL, side) for side in self._alike(node, sides))
                same = condition(
                    Operator.OR, _surely(self._equal(node, *sides)), condition(Operator.AND, *nulls)
                )
                return same if isinstance(node, exp.NullSafeEQ) else condition(Operator.NOT, same)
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
                if node.args.get("query"):
                    raise _refusal(node.args["query"])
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
        column = self.schema.columns.get(value.name) if isinstance(value, ColumnRef) else None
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


def _surely(test: Expression) -> Expression:
    return condition(Operator.COALESCE, test, Constant(False, Kind.CONDITION))


def _unless_negated(node: exp.Expr, test: Expression) -> Expression:
    return condition(Operator.NOT, test) if node.args.get("negate") else test


def _refusal(node: exp.Expr) -> InputError:
    if isinstance(node, exp.Query | exp.Exists):
        reason = _SUBQUERY
    elif isinstance(node, exp.Window):
        reason = "a window makes one person's rows depend on another's"
    elif isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup):
        reason = "an aggregate belongs in SELECT, HAVING or ORDER BY, and not inside another"
    elif isinstance(node, exp.Interval):
        reason = "an interval can only be added to a date or taken from one"
    elif isinstance(node, exp.Cast):
        reason = "a value can be cast to an integer, DOUBLE, DECIMAL, DATE or TEXT"
    else:
        reason = (
            "it is not among the functions that are known to work alike on every engine and on any cell. "
            "docs/statistics.md lists them"
        )
    return InputError(f"{quoted(node)} is not allowed: {reason}.")
