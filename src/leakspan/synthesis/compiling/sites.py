"""The places where noise could go."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leakspan.synthesis.compiling.taint import assignments, private_targets, trace
from leakspan.synthesis.frontend import syntax


@dataclass(frozen=True, eq=False)
class Place:
    """One draw, just before `statement`, that is added to each of `uses`.

    A `threshold` is public, so noise on it hides nothing by itself. `sums` counts the running totals that
    gather this place's draws, and `piles_up` says that one of them is never restarted.
    """

    statement: ast.stmt
    uses: tuple[ast.expr, ...]
    count: bool = False
    threshold: bool = False
    in_loop: bool = False
    sums: int = 0
    piles_up: bool = False

    @property
    def text(self) -> str:
        return ast.unparse(self.uses[0])


def places(function: ast.FunctionDef, private: str) -> list[Place]:
    """Every candidate place, in program order. At one statement, a place that reuses its draw comes first."""
    found = _Finder(function, private).block(function.body, ())
    return list({(place.statement, place.uses): place for place in found}.values())


def summands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return summands(node.left) + summands(node.right)
    return [node]


def _carriers(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of an expression whose numeric value, not just their truth, goes into its result."""
    yield node
    if isinstance(node, ast.IfExp):
        yield from (*_carriers(node.body), *_carriers(node.orelse))
    elif not isinstance(node, ast.Compare | ast.Subscript) and syntax.callee(node) != "len":
        yield from (part for child in ast.iter_child_nodes(node) for part in _carriers(child))


def _is_linear(node: ast.expr) -> bool:
    """Whether a bounded change in the expression's parts changes its value by a bounded amount."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right) | ast.IfExp(_, left, right):
            return _is_linear(left) and _is_linear(right)
        case ast.BinOp(ast.Constant(), ast.Mult(), inner) | ast.BinOp(inner, ast.Mult(), ast.Constant()):
            return _is_linear(inner)
        case ast.UnaryOp(ast.USub(), inner):
            return _is_linear(inner)
        case ast.Call(ast.Name("min" | "max" | "abs"), arguments):
            return all(map(_is_linear, arguments))
        case ast.Call(ast.Name("len"), _) | ast.Call(ast.Name("Fraction"), [ast.Constant()]):
            return True
    return isinstance(node, ast.Name | ast.Subscript) or type(getattr(node, "value", None)) is int


class _Finder:
    def __init__(self, function: ast.FunctionDef, private: str) -> None:
        self._function, self._private = function, private
        self._raw = trace(function, private).raw
        loops = [each for each in syntax.statements(function.body) if isinstance(each, ast.For)]
        items = {name for loop in loops for name in private_targets(loop.target, loop.iter, private)}
        self._data = self._reached({private, *items})
        raw_names = {node.id for node in self._raw if isinstance(node, ast.Name)}
        self._tallies = self._reached(self._totals(function.body) & raw_names) - self._data
        observed = (
            n for n in syntax.walk(*function.body) if isinstance(n, ast.Return | ast.Expr | ast.Compare)
        )
        self._observed = syntax.mentioned(*observed)

    def block(self, block: Sequence[ast.stmt], loops: tuple[ast.stmt, ...]) -> Iterator[Place]:
        for position, statement in enumerate(block):
            own = syntax.own_expression(statement)
            if isinstance(statement, syntax.LOOPS):
                yield from self._before_loop(statement, loops)
                yield from self.block(statement.body, (*loops, statement))
                continue
            for value in self._values(own, loops) if own is not None else ():
                here = tuple(self._uses(value, own))
                for uses in (tuple(self._later_uses(value, block[position:])), here):
                    yield self._place(statement, uses, loops)
            for inner in syntax.blocks(statement):
                yield from self.block(inner, loops)

    def _reached(self, names: set[str], nodes: Sequence[ast.expr] = ()) -> set[str]:
        """The variables that these variables and expressions flow into."""
        while True:
            more = names | {
                name
                for _, name, value in assignments(self._function.body)
                if any(part in nodes or _variable(part) in names for part in _carriers(value))
            }
            if more == names:
                return names
            names = more

    @staticmethod
    def _totals(block: Sequence[ast.stmt]) -> set[str]:
        return {name for statement, name, value in assignments(block) if _gains(statement, name, value)}

    def _measured(self, node: ast.AST) -> list[ast.AST]:
        measures = self._data | self._tallies
        return [part for part in _carriers(node) if part in self._raw and _variable(part) in measures]

    def _values(self, own: ast.expr, loops: tuple[ast.stmt, ...]) -> Iterator[ast.expr]:
        """The largest sums of private values in an expression, and each value alone."""
        cut_offs = self._tallies & syntax.assigned(*loops).keys()
        tested = {
            part for node in syntax.walk(own) if isinstance(node, ast.Compare) for part in syntax.walk(node)
        }
        found: dict[str, ast.expr] = {}
        inside: set[ast.AST] = set()
        for node in syntax.walk(own):
            if (
                not isinstance(node, ast.expr)
                or not _is_linear(node)
                or not (measured := self._measured(node))
            ):
                continue
            if node not in tested and self._is_clamped(node):
                continue
            is_one_with_public = (
                len(measured) == 1 and measured[0] in summands(node) and measured[0] is not node
            )
            is_cut_off = node in tested and any(_variable(part) in cut_offs for part in measured)
            if not is_one_with_public and not is_cut_off and (node not in inside or measured == [node]):
                found.setdefault(ast.unparse(node), node)
            inside.update(syntax.walk(node))
        return iter(found.values())

    def _is_clamped(self, node: ast.expr) -> bool:
        """Noise inside `max(total, 1)` costs no more, and keeps the guard of a root or a divisor working."""
        match [part for part in summands(node) if self._measured(part)]:
            case [ast.Call(ast.Name("min" | "max" | "abs"), arguments)]:
                return sum(bool(self._measured(argument)) for argument in arguments) == 1
        return False

    @staticmethod
    def _uses(value: ast.expr, within: ast.expr | None) -> Iterator[ast.expr]:
        text = ast.unparse(value)
        for node in syntax.walk(within) if within else ():
            if isinstance(node, type(value)) and ast.unparse(node) == text:
                yield node

    def _later_uses(self, value: ast.expr, block: Sequence[ast.stmt]) -> Iterator[ast.expr]:
        """The later uses of the value, until a variable that it is computed from changes."""
        for statement in block:
            changes = bool(syntax.assigned(statement).keys() & syntax.mentioned(value))
            if not isinstance(statement, syntax.LOOPS):
                yield from self._uses(value, syntax.own_expression(statement))
            if isinstance(statement, ast.If) or not changes:
                for inner in syntax.blocks(statement):
                    yield from self._later_uses(value, inner)
            if changes:
                return

    def _place(self, statement: ast.stmt, uses: tuple[ast.expr, ...], loops: tuple[ast.stmt, ...]) -> Place:
        count = not any(_variable(part) in self._data for part in _carriers(uses[0]))
        body = [loops[0]] if loops else []
        gathering = [
            name
            for name in sorted(self._reached(set(), uses) & self._totals(body))
            if self._reached({name}) & self._observed
        ]
        restarted = {name for each, name, value in assignments(body) if not _gains(each, name, value)}
        piles_up = any(name not in restarted for name in gathering)
        return Place(statement, uses, count, False, bool(loops), len(gathering), piles_up)

    def _before_loop(self, loop: ast.stmt, outer: tuple[ast.stmt, ...]) -> Iterator[Place]:
        """Places for one draw before the loop, on a threshold that its private values are compared with."""
        expressions = [own for each in syntax.statements([loop]) if (own := syntax.own_expression(each))]
        nodes = [node for node in syntax.walk(*expressions) if node in self._raw]
        comparisons = [node for node in nodes if isinstance(node, ast.Compare)]
        sums = [node for node in nodes if isinstance(node, ast.BinOp) and len(summands(node)) > 1]
        changing = syntax.assigned(loop).keys() | {self._private}

        def is_fixed(node: ast.expr) -> bool:
            return node not in self._raw or not syntax.mentioned(node) & changing

        def terms(side: ast.expr) -> list[ast.expr]:
            return [side] if is_fixed(side) else [part for part in summands(side) if is_fixed(part)]

        sides = [
            side
            for comparison in comparisons
            if any(_variable(part) in self._data for part in syntax.walk(comparison))
            for side in (comparison.left, *comparison.comparators)
        ]
        compared = [term for side in sides for term in terms(side) if not _is_no_number(term)]
        added = [term for total in sums for term in terms(total)] if sides else []
        named = [term for term in added if isinstance(term, ast.Name)]
        for text in dict.fromkeys(map(ast.unparse, (*named, *compared))):
            uses = tuple(dict.fromkeys(term for term in (*compared, *added) if ast.unparse(term) == text))
            yield Place(loop, uses, threshold=uses[0] not in self._raw, in_loop=bool(outer))


def _is_no_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is not int


def _variable(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name) | ast.Subscript(ast.Name(name)):
            return name
    return None


def _gains(statement: ast.stmt, name: str, value: ast.expr) -> bool:
    """Whether the assignment adds to the variable's own value."""
    return isinstance(statement, ast.AugAssign) or (
        isinstance(value, ast.BinOp) and any(_variable(part) == name for part in summands(value))
    )
