"""From Python's expressions to the prover's. What is not listed here is refused."""

import ast
import itertools
import math
from collections.abc import Set
from dataclasses import dataclass
from fractions import Fraction

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.scopes import MATH_FUNCTIONS
from leakspan.synthesis.proof.program import Apply, Choose, Compare, Const, Expr, Item, Kind, Length, Name

TRUE, FALSE, ZERO, ONE = Const(1, Kind.BOOL), Const(0, Kind.BOOL), Const(0), Const(1)

_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"
}  # fmt: skip
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_INFINITIES = {math.inf: Const(0, Kind.HIGHEST), -math.inf: Const(0, Kind.LOWEST)}
_LARGEST_LITERAL = 10**400
_ADVICE = {
    ast.JoinedStr: "Formatted text is not supported. Return the values, and format them afterwards.",
    ast.List: "A list can only start empty, or be written out in a return. Build it with append().",
    ast.Tuple: "A tuple can only be returned, appended or unpacked. Keep its parts in separate variables.",
    ast.Dict: "A dictionary can only be written out in an output. Keep its values in separate variables.",
    ast.Yield: "Write yield as a statement of its own.",
    ast.Attribute: "Attributes are not supported. Pass plain lists of numbers.",
    ast.Subscript: "Only a list parameter can be indexed, and only a for loop can take a slice of it. "
    "To keep the first N results, append them in a loop and break once there are N.",
    ast.Call: "This call is not supported. Pass plain lists of numbers, and write its work as a loop.",
    ast.BinOp: "This operator is not supported. Use + - * / // % or comparisons.",
}


def length_variable(output_list: str) -> str:
    return f"len({output_list})"


def plus(left: Expr, right: Expr | int) -> Expr:
    if isinstance(right, Const):
        right = int(right.number)
    if not isinstance(right, int):
        return Apply("+", (left, right))
    if isinstance(left, Const):
        return Const(left.number + right)
    return Apply("+", (left, Const(right))) if right else left


def minus(left: Expr, right: Expr) -> Expr:
    return plus(left, -int(right.number)) if isinstance(right, Const) else Apply("-", (left, right))


def is_stored_one_way(node: ast.expr) -> bool:
    """Whether the value clearly has one type in all runs: never `int` in one and `Fraction` in another."""
    return isinstance(node, ast.Constant) or syntax.callee(node) in ("float", "len")


@dataclass(frozen=True)
class Scope:
    """`exact` is true inside a synthesised function, whose numbers may be fractions."""

    variables: Set[str]
    lists: Set[str]
    output_lists: Set[str]
    private_number: str | None
    exact: bool


class Expressions:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.texts = [""]
        self.comparisons = 0

    def compare(self, operator: str, left: Expr, right: Expr) -> Expr:
        self.comparisons += 1
        return Compare(operator, (left, right), self.comparisons - 1)

    def test(self, node: ast.expr) -> Expr:
        """An expression of which only the truth matters."""
        match node:
            case ast.Name(name) if name in self.scope.lists | self.scope.output_lists:
                return Apply("bool", (self._length(name),))
            case ast.BoolOp(operator, [first, *rest]):
                lowered = self.test(first)
                for other in map(self.test, rest):
                    conjunction = isinstance(operator, ast.And)
                    lowered = Choose(lowered, other, FALSE) if conjunction else Choose(lowered, TRUE, other)
                return lowered
        return self.value(node)

    def value(self, node: ast.expr) -> Expr:
        literal = self._literal(node)
        if literal is not None:
            return literal
        match node:
            case ast.Name(name):
                return self._variable(name, node)
            case ast.Subscript(ast.Name(name), index) if name in self.scope.lists:
                if not isinstance(index, ast.Slice):
                    return Item(name, Apply("index", (self.value(index),)))
            case ast.UnaryOp(ast.Not(), operand):
                return Apply("not", (self.test(operand),))
            case ast.UnaryOp(ast.USub(), operand):
                return Apply("*", (Const(-1), self.value(operand)))
            case ast.UnaryOp(ast.UAdd(), operand):
                return Apply("*", (ONE, self.value(operand)))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return self._arithmetic(node)
            case ast.BoolOp(operator, [first, *rest]):
                others = ast.copy_location(ast.BoolOp(operator, rest), node) if rest[1:] else rest[0]
                return self._shortcut(first, others, isinstance(operator, ast.And))
            case ast.Compare():
                return self._chain(node)
            case ast.IfExp(test, then, otherwise):
                return Choose(self.test(test), self.value(then), self.value(otherwise))
            case ast.Call(_, arguments, []) if (call := self._call(node, arguments)) is not None:
                return call
        raise Unsupported(
            node, _ADVICE.get(type(node), "This expression is not supported. Write a simpler one.")
        )

    def _literal(self, node: ast.expr) -> Const | None:
        match node:
            case ast.Constant(None):
                return Const(0, Kind.NONE)
            case ast.Constant(bool(truth)):
                return Const(int(truth), Kind.BOOL)
            case ast.Constant(int(number)) if number < _LARGEST_LITERAL:
                return Const(number)
            case ast.Constant(float(real)):
                return _INFINITIES.get(real) or Const(Fraction(real), Kind.FLOAT)
            case ast.Constant(str(text)):
                self.texts += [] if text in self.texts else [text]
                return Const(self.texts.index(text), Kind.TEXT)
            case ast.Call(ast.Name("float"), [ast.Constant(str(text))], []):
                if (
                    text.lower().lstrip("+-") in ("inf", "infinity")
                    and len(text) - len(text.lstrip("+-")) < 2
                ):
                    return _INFINITIES[float(text)]
            case ast.UnaryOp(ast.USub(), operand) if (positive := self._literal(operand)) is not None:
                if positive.kind in (Kind.HIGHEST, Kind.LOWEST):
                    return _INFINITIES[-math.inf if positive.kind is Kind.HIGHEST else math.inf]
                # -0.0 prints otherwise than 0.0, so it must not become the same constant.
                if positive.kind is Kind.NUMBER or (positive.kind is Kind.FLOAT and positive.number):
                    return Const(-positive.number, positive.kind)
        return None

    def _variable(self, name: str, node: ast.expr) -> Expr:
        if name == self.scope.private_number:
            return Item(name, ZERO, in_range=True)
        if name in self.scope.lists:
            raise Unsupported(
                node, f"The list {name} can only be looped over, indexed or measured with len()."
            )
        if name in self.scope.output_lists:
            raise Unsupported(node, f"The list {name} can only be appended to, measured and returned.")
        if name not in self.scope.variables:
            raise Unsupported(node, f"{name} is not a variable here. Check its spelling, or call it.")
        return Name(name)

    def _length(self, name: str) -> Expr:
        return Length(name) if name in self.scope.lists else Name(length_variable(name))

    def _arithmetic(self, node: ast.BinOp) -> Expr:
        symbol = _OPERATORS[type(node.op)]
        left, right = self.value(node.left), self.value(node.right)
        if symbol == "**" and isinstance(right, Const) and (right.kind, right.number) == (Kind.NUMBER, 2):
            return Apply("square", (left,))
        if self.scope.exact and symbol in ("/", "**"):
            # Their rounding depends on whether a number is stored as an int or as a Fraction.
            raise Unsupported(node, "Write Fraction(a, b) for a quotient, and math.pow(a, b) for a power.")
        return Apply(symbol, (left, right))

    def _shortcut(self, first: ast.expr, rest: ast.expr, conjunction: bool) -> Expr:
        test, kept, other = self.value(first), self.value(first), self.value(rest)
        return Choose(test, other, kept) if conjunction else Choose(test, kept, other)

    def _chain(self, node: ast.Compare) -> Expr:
        pairs = zip(node.ops, itertools.pairwise([node.left, *node.comparators]), strict=True)
        first, *later = (self._comparison(operator, left, right) for operator, (left, right) in pairs)
        for comparison in later:
            first = Choose(first, comparison, FALSE)
        return first

    def _comparison(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Expr:
        if type(operator) in _COMPARISONS:
            return self.compare(_COMPARISONS[type(operator)], self.value(left), self.value(right))
        if (
            isinstance(operator, ast.Is | ast.IsNot)
            and isinstance(right, ast.Constant)
            and right.value is None
        ):
            is_none = Apply("is_none", (self.value(left),))
            return is_none if isinstance(operator, ast.Is) else Apply("not", (is_none,))
        raise Unsupported(left, "`in` and `is` are not supported, except `is None`. Compare with == and or.")

    def _call(self, node: ast.Call, arguments: list[ast.expr]) -> Expr | None:
        function = syntax.callee(node) or ""
        if function.partition(".")[0] in self.scope.variables:
            return None
        match function, arguments:
            case "len", [ast.Name(name)] if name in self.scope.lists | self.scope.output_lists:
                return self._length(name)
            case "budget_left", [] | [ast.Name() | ast.Constant()]:
                return Choose(self.value(arguments[0]), TRUE, TRUE) if arguments else TRUE
            case "bool", [operand]:
                return Apply("bool", (self.test(operand),))
            case "min" | "max", [_, _, *_]:
                return Apply(function, tuple(map(self.value, arguments)))
            case ("abs" | "int" | "float" | "round", [_]) | ("round", [_, ast.Constant(int())]):
                return Apply(function, tuple(map(self.value, arguments)))
            case "Fraction", [ast.Constant(str(text))] if self.scope.exact and _is_decimal(text):
                return Const(Fraction(text))
            case "Fraction", [ast.Call() as inner] if syntax.callee(inner) in MATH_FUNCTIONS:
                return Apply("Fraction", (self.value(inner),))
            case "Fraction", [_, _]:
                return Apply("ratio" if self.scope.exact else "Fraction", tuple(map(self.value, arguments)))
            case "math.pow", [_]:
                raise Unsupported(node, "math.pow() takes two arguments, the base and the power.")
            case "math.log", _ if self.scope.exact and not all(map(is_stored_one_way, arguments)):
                # Beyond the range of floats, math.log takes an int and fails on an equal Fraction.
                raise Unsupported(node, "Write math.log(float(x)) for a logarithm.")
            case (_, [_]) | ("math.pow" | "math.log", [_, _]) if function in MATH_FUNCTIONS:
                return Apply(function, tuple(map(self.value, arguments)))
        return None


def _is_decimal(text: str) -> bool:
    return text.isascii() and len(text) < 400 and text.replace(".", "", 1).isdigit()
