"""Python's values and expressions as formulas, for one run of a program.

Exact arithmetic is modelled exactly. Any other operation is an *event*: the two runs must be shown to
reach it together and with equal operands, so that whatever it does, it does to both. An operation that
is sure to raise is an event too, after which the run stops.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof import terms as t
from leakspan.synthesis.proof.program import Expr, Kind
from leakspan.synthesis.proof.terms import Node, Sort, Term

EXACT = frozenset({Kind.NUMBER, Kind.BOOL})
_FINITE = EXACT | {Kind.FLOAT}
_ORDERED = _FINITE | {Kind.LOWEST, Kind.HIGHEST}
_KNOWN = _ORDERED | {Kind.NONE, Kind.TEXT}
_WHOLE_RESULTS = frozenset({"//", "int", "round", "math.floor", "math.ceil"})
_EXACT_FUNCTIONS = _WHOLE_RESULTS | {"+", "-", "*", "%", "ratio", "abs", "square"}


@dataclass(frozen=True)
class Value:
    """`kind` is one of `kinds`. For a kind that is not numeric, `number` tells its values apart.

    A number that is `on_grid` is a whole multiple of the step of the noise.
    """

    kinds: frozenset[Kind]
    kind: Term
    number: Term
    on_grid: bool = True

    def is_in(self, kinds: Iterable[Kind]) -> Term:
        possible = self.kinds.intersection(kinds)
        return possible == self.kinds or t.some(*(t.equal(self.kind, int(kind)) for kind in sorted(possible)))

    def is_identical(self, other: "Value") -> bool:
        return t.identical(self.kind, other.kind) and t.identical(self.number, other.number)

    def equals(self, other: "Value") -> Term:
        return t.every(t.equal(self.kind, other.kind), t.equal(self.number, other.number))


def of_kind(kind: Kind, number: Term, *, on_grid: bool = True) -> Value:
    return Value(frozenset({kind}), int(kind), number, on_grid)


def of_truth(truth: Term) -> Value:
    return of_kind(Kind.BOOL, t.choose(truth, 1, 0))


def chosen(test: Term, then: Value, otherwise: Value) -> Value:
    if then is otherwise or not isinstance(test, Node):
        return then if test else otherwise
    kind, number = t.choose(test, then.kind, otherwise.kind), t.choose(test, then.number, otherwise.number)
    return Value(then.kinds | otherwise.kinds, kind, number, then.on_grid and otherwise.on_grid)


UNBOUND = of_kind(Kind.UNBOUND, 0)


@dataclass(frozen=True)
class Event:
    when: Term
    values: tuple[Value, ...]
    fails: bool = False

    def agrees(self, other: "Event") -> Term:
        same = (mine.equals(theirs) for mine, theirs in zip(self.values, other.values, strict=True))
        return t.every(t.equal(self.when, other.when), t.implies(self.when, t.every(*same)))


class World(Protocol):
    """What all the runs of a program have in common."""

    step: Fraction

    def constant(self, literal: ir.Const) -> Term: ...
    def length(self, name: str) -> Term: ...
    def item(self, name: str, index: Term, neighbour: bool) -> Value: ...
    def applied(self, function: str, arguments: tuple[Term, ...], sort: Sort) -> Term: ...
    def fresh(self, preferred: str, sort: Sort) -> Node: ...


class Run:
    """Evaluates the expressions of one statement in one run.

    Every run records one event for the same nodes, in the same order, so events pair up by position.
    `unknowns` holds the results of events, and is shared by the runs.
    """

    def __init__(
        self, world: World, variables: Mapping[str, Value], neighbour: bool, unknowns: dict[int, Node]
    ) -> None:
        self.variables = dict(variables)
        self.events: list[Event] = []
        self.outcomes: dict[int, tuple[Term, Term]] = {}
        self._world, self._neighbour, self._unknowns = world, neighbour, unknowns

    def execute(self, block: Iterable[ir.Stmt], reached: Term = True) -> None:
        """Run statements that only assign. Each run takes its own branches."""
        for statement in block:
            if isinstance(statement, ir.Assign):
                values = [self.value(value, reached) for value in statement.values]
                self.variables.update(zip(statement.targets, values, strict=True))
            elif isinstance(statement, ir.If):
                test, before = self.truth(statement.test, reached), dict(self.variables)
                self.execute(statement.then, t.every(reached, test))
                then, self.variables = self.variables, before
                self.execute(statement.otherwise, t.every(reached, t.negation(test)))
                self.variables = merged(test, then, self.variables)

    def truth(self, expression: Expr, reached: Term = True) -> Term:
        return self._truth_of(self.value(expression, reached), reached)

    def value(self, expression: Expr, reached: Term = True) -> Value:
        match expression:
            case ir.Const(number, kind):
                on_grid = number % self._world.step == 0
                return of_kind(kind, self._world.constant(expression), on_grid=on_grid)
            case ir.Name(name):
                return self._read(name, reached)
            case ir.Length(name):
                return of_kind(Kind.NUMBER, self._world.length(name))
            case ir.Item():
                return self._item(expression, reached)
            case ir.Choose(test, then, otherwise):
                truth = self.truth(test, reached)
                first = self.value(then, t.every(reached, truth))
                return chosen(truth, first, self.value(otherwise, t.every(reached, t.negation(truth))))
            case ir.Compare(symbol, (left, right), number):
                result = self._compared(
                    symbol, self.value(left, reached), self.value(right, reached), reached
                )
                self.outcomes[number] = reached, t.negation(t.equal(result.number, 0))
                return result
        operands = [self.value(operand, reached) for operand in expression.operands]
        return self._applied(expression.function, operands, reached)

    def _read(self, name: str, reached: Term) -> Value:
        value = self.variables.get(name, UNBOUND)
        self.events.append(Event(t.every(reached, value.is_in([Kind.UNBOUND])), (), fails=True))
        if Kind.UNBOUND not in value.kinds:
            return value
        kinds = value.kinds - {Kind.UNBOUND} or frozenset({Kind.NUMBER})
        return Value(kinds, value.kind if len(kinds) > 1 else int(min(kinds)), value.number, value.on_grid)

    def _item(self, item: ir.Item, reached: Term) -> Value:
        position = self.value(item.index, reached)
        index = position.number
        if t.sort_of(index) is not Sort.INT or not position.kinds <= EXACT:
            raise Undecided("An index may not be a whole count.")
        if not item.in_range:
            length = self._world.length(item.of)
            outside = t.some(t.at_most(length, index), t.less(t.add(index, length), 0))
            self.events.append(Event(t.every(reached, outside), (), fails=True))
            index = t.choose(t.less(index, 0), t.add(index, length), index)
        return self._world.item(item.of, index, self._neighbour)

    def _unless_unknown(self, known: Term, result: Value, operands: list[Value], reached: Term) -> Value:
        """`result` where the operation is modelled, and elsewhere the outcome of an event."""
        self.events.append(Event(t.every(reached, t.negation(known)), tuple(operands)))
        return result if known is True else chosen(known, result, of_kind(Kind.OTHER, self._unknown()))

    def _unknown(self) -> Node:
        position = len(self.events)
        if position not in self._unknowns:
            self._unknowns[position] = self._world.fresh("unknown", Sort.INT)
        return self._unknowns[position]

    def _truth_of(self, value: Value, reached: Term) -> Term:
        known = value.is_in(_KNOWN)
        self.events.append(Event(t.every(reached, t.negation(known)), (value,)))
        is_zero = t.every(value.is_in(_FINITE | {Kind.TEXT}), t.equal(value.number, 0))
        truth = t.negation(t.some(value.is_in([Kind.NONE]), is_zero))
        return truth if known is True else t.choose(known, truth, t.equal(self._unknown(), 0))

    def _compared(self, symbol: str, left: Value, right: Value, reached: Term) -> Value:
        finite = t.every(left.is_in(_FINITE), right.is_in(_FINITE))
        numerically = t.compare(symbol, left.number, right.number)
        if symbol in ("==", "!="):
            alike = t.every(
                t.equal(left.kind, right.kind), t.implies(left.is_in([Kind.TEXT]), left.equals(right))
            )
            modelled, otherwise = _KNOWN, alike if symbol == "==" else t.negation(alike)
        else:
            modelled, otherwise = _ORDERED, t.compare(symbol, _height(left), _height(right))
        known = t.every(left.is_in(modelled), right.is_in(modelled))
        return self._unless_unknown(
            known, of_truth(t.choose(finite, numerically, otherwise)), [left, right], reached
        )

    def _applied(self, function: str, operands: list[Value], reached: Term) -> Value:
        first = operands[0]
        match function:
            case "bool" | "not":
                truth = self._truth_of(first, reached)
                return of_truth(truth if function == "bool" else t.negation(truth))
            case "is_none":
                return self._unless_unknown(
                    first.is_in(_KNOWN), of_truth(first.is_in([Kind.NONE])), operands, reached
                )
            case "min" | "max":
                return functools.reduce(self._extreme("<" if function == "min" else ">", reached), operands)
            case "index" | "slice_index":
                allowed = EXACT | {Kind.NONE} if function == "index" else EXACT
                if t.sort_of(first.number) is not Sort.INT or not first.kinds <= allowed:
                    raise Undecided("An index, or a bound of a range or slice, may not be a whole count.")
                self.events.append(Event(t.every(reached, first.is_in([Kind.NONE])), (), fails=True))
                return of_kind(Kind.NUMBER, first.number)
        if any(operand.kinds & {Kind.TEXT, Kind.LABEL} for operand in operands):
            raise Undecided("Text or a label may be used in arithmetic. Only numbers can be.")
        exact = function in _EXACT_FUNCTIONS and t.every(*(operand.is_in(EXACT) for operand in operands))
        if function in ("ratio", "//", "%"):
            by_zero = t.every(reached, exact, t.equal(operands[1].number, 0))
            self.events.append(Event(by_zero, tuple(operands), fails=True))
        result = first if exact is False else self._arithmetic(function, operands)
        return self._unless_unknown(exact, result, operands, reached)

    def _extreme(self, symbol: str, reached: Term) -> Callable[[Value, Value], Value]:
        def better(best: Value, other: Value) -> Value:
            return chosen(self._truth_of(self._compared(symbol, other, best, reached), reached), other, best)

        return better

    def _arithmetic(self, function: str, operands: list[Value]) -> Value:
        numbers = tuple(operand.number for operand in operands)
        on_grid = all(operand.on_grid for operand in operands)
        whole = [t.sort_of(number) is Sort.INT for number in numbers]
        result: Term
        match function, numbers:
            case "+" | "-", (left, right):
                result = t.add(left, right) if function == "+" else t.subtract(left, right)
            case "abs", (only,):
                result = t.absolute(only)
            case "*", (left, right):
                linear = not isinstance(left, Node) or not isinstance(right, Node)
                sort = Sort.INT if all(whole) else Sort.REAL
                result = t.multiply(left, right) if linear else self._world.applied("*", numbers, sort)
                on_grid = on_grid and any(whole)
            case "ratio", (left, int() | Fraction() as right) if right != 0:
                result, on_grid = t.divide(left, right), False
            case "//" | "%", (left, int(right)) if all(whole) and right > 0:
                quotient = t.floor_divide(left, right)
                result = quotient if function == "//" else t.subtract(left, t.multiply(right, quotient))
            case _, (only,) if function in _WHOLE_RESULTS and all(whole):
                result = only
            case _:
                rounds_to_digits = function != "//" and len(numbers) > 1
                is_whole = function in _WHOLE_RESULTS and not rounds_to_digits
                on_grid = is_whole or (all(whole) and function in ("%", "square"))
                result = self._world.applied(function, numbers, Sort.INT if on_grid else Sort.REAL)
        return of_kind(Kind.NUMBER, result, on_grid=on_grid)


def merged(test: Term, then: Mapping[str, Value], otherwise: Mapping[str, Value]) -> dict[str, Value]:
    return {
        name: chosen(test, then.get(name, UNBOUND), otherwise.get(name, UNBOUND))
        for name in {**then, **otherwise}
    }


def _height(value: Value) -> Term:
    """Orders the infinities around the finite numbers."""
    return t.choose(value.is_in([Kind.LOWEST]), -1, t.choose(value.is_in([Kind.HIGHEST]), 1, 0))
