"""What a for loop runs over, as a counter that moves from a start to a stop."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.lower_expressions import ZERO, Expressions, minus, plus
from leakspan.synthesis.proof.program import Apply, Assign, Choose, Const, Expr, Item, Kind, Length, Name

Element: TypeAlias = Expr | tuple["Element", ...]

_LIST_TYPES = ("list", "List", "Sequence", "Iterable", "tuple", "Tuple", "ndarray", "NDArray", "Series")


@dataclass(frozen=True)
class Run:
    start: Expr
    stop: Expr
    step: int
    element: Callable[[Expr], Element]
    reversible: bool = True


def list_parameters(function: ast.FunctionDef, conditions: Sequence[ast.expr]) -> set[str]:
    """The parameters that are annotated or used as lists."""
    found = {
        parameter.arg
        for parameter in syntax.parameters(function)
        if parameter.annotation and any(name in ast.unparse(parameter.annotation) for name in _LIST_TYPES)
    }
    for node in syntax.walk(*function.body, *conditions):
        match node:
            case ast.For(iter=listed) | ast.Subscript(listed) | ast.Attribute(listed):
                found.add(ast.unparse(listed))
            case ast.Call(ast.Name("len" | "enumerate" | "reversed"), [listed, *_]):
                found.add(ast.unparse(listed))
            case ast.Call(ast.Name("zip"), arguments):
                found.update(map(ast.unparse, arguments))
    return found & {parameter.arg for parameter in syntax.parameters(function)}


class Sequences:
    """`setup` gathers the statements that evaluate the bounds, once, before the loop."""

    def __init__(self, expressions: Expressions, names: syntax.Names) -> None:
        self._expressions = expressions
        self._names = names
        self._bounds: dict[Expr, Expr] = {}
        self.setup: list[Assign] = []

    def read(self, node: ast.expr) -> Run:
        lists = self._expressions.scope.lists
        match node:
            case ast.Name(name) if name in lists:
                return Run(ZERO, Length(name), 1, lambda at: Item(name, at, in_range=True))
            case ast.Subscript(ast.Name(name), ast.Slice(lower, upper, None)) if name in lists:
                start = ZERO if lower is None else self._slice_end(lower, name, may_pass_end=True)
                stop = Length(name) if upper is None else self._slice_end(upper, name)
                return Run(start, stop, 1, lambda at: Item(name, at, in_range=True))
            case ast.Call(ast.Name(function)) if function not in self._expressions.scope.variables:
                run = self._call(function, node)
                if run is not None:
                    return run
        raise Unsupported(
            node,
            "A for loop can run over a list parameter, a slice of one, or range(), enumerate(), zip() or "
            "reversed() of those, with a literal step. Pass a plain list, or loop over its indices.",
        )

    def positive_during(self, run: Run) -> Expr | None:
        """An expression, evaluated before the loop, that is above 0 if the loop makes any pass."""
        rises_from_zero = isinstance(run.start, Const) and run.start.number >= 0 and run.step > 0
        return self._bounds.get(run.stop, run.stop) if rises_from_zero else None

    def unpacked(self, target: ast.expr, element: Element) -> Iterator[tuple[ast.expr, Expr]]:
        if not isinstance(element, tuple):
            yield target, element
        elif isinstance(target, ast.Tuple) and len(target.elts) == len(element):
            for part, inner in zip(target.elts, element, strict=True):
                yield from self.unpacked(part, inner)
        else:
            raise Unsupported(target, f"Unpack each item into {len(element)} variables.")

    def _call(self, function: str, node: ast.Call) -> Run | None:
        match function, node.args, node.keywords:
            case "range", [stop], []:
                return Run(ZERO, self._once(stop), 1, lambda at: at)
            case "range", [start, stop], []:
                return Run(self._once(start), self._once(stop), 1, lambda at: at)
            case "range", [start, stop, step], []:
                ends, stride = (self._once(start), self._once(stop)), self._once(step)
                if isinstance(stride, Const) and stride.number:
                    return Run(*ends, int(stride.number), lambda at: at)
            case "reversed", [inner], []:
                run = self.read(inner)
                if run.step == 1 and run.reversible:
                    return Run(plus(run.stop, -1), plus(run.start, -1), -1, run.element, reversible=False)
            case "enumerate", [inner], []:
                return _enumerated(self.read(inner), ZERO)
            case ("enumerate", [inner, start], []) | ("enumerate", [inner], [ast.keyword("start", start)]):
                return _enumerated(self.read(inner), self._once(start))
            case "zip", [_, *_], [] | [ast.keyword("strict", ast.Constant(False))]:
                return _zipped([self.read(inner) for inner in node.args])
        return None

    def _once(self, node: ast.expr) -> Expr:
        value = self._expressions.value(node)
        is_literal = isinstance(value, Const) and value.kind is Kind.NUMBER and isinstance(value.number, int)
        if is_literal or isinstance(value, Length):
            return value
        stored = self._stored(Apply("index", (value,)))
        self._bounds[stored] = value
        return stored

    def _stored(self, value: Expr) -> Name:
        name = self._names.fresh("_end")
        self.setup.append(Assign((name,), (value,)))
        return Name(name)

    def _slice_end(self, node: ast.expr, listed: str, *, may_pass_end: bool = False) -> Expr:
        value = self._expressions.value(node)
        match value:
            case Const(int(start), Kind.NUMBER) if may_pass_end and start >= 0:
                return value
        end, length = self._stored(Apply("slice_index", (value,))), Length(listed)
        from_back = Apply("max", (plus(end, length), ZERO))
        is_negative = self._expressions.compare("<", end, ZERO)
        return self._stored(Choose(is_negative, from_back, Apply("min", (end, length))))


def _enumerated(run: Run, first: Expr) -> Run | None:
    def element(at: Expr) -> Element:
        position = minus(at, run.start) if run.step == 1 else minus(run.start, at)
        return plus(position, first), run.element(at)

    return Run(run.start, run.stop, run.step, element, reversible=False) if abs(run.step) == 1 else None


def _zipped(runs: list[Run]) -> Run | None:
    if any(run.step != 1 for run in runs):
        return None
    offsets = [minus(run.start, runs[0].start) for run in runs]

    def element(at: Expr) -> Element:
        return tuple(run.element(plus(at, offset)) for run, offset in zip(runs, offsets, strict=True))

    stops = tuple(minus(run.stop, offset) for run, offset in zip(runs, offsets, strict=True))
    return Run(runs[0].start, Apply("min", stops), 1, element, reversible=False)
