"""Where private values reach an output with no noise on the way, directly or through a test.

This only guides the search: the proof does not rely on it.
"""

import ast
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import TypeAlias

from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.sequences import list_parameters

Trail: TypeAlias = frozenset[ast.AST]
"""The expressions that a raw (private, not yet noisy) value has passed through. Empty for other values."""

Trails: TypeAlias = dict[str, Trail]

_CLEAN: Trail = frozenset()


@dataclass(frozen=True)
class Taint:
    leaks: dict[ast.stmt, Trail]
    raw: Set[ast.AST]


def trace(function: ast.FunctionDef, private: str, noisy: Set[ast.AST] = frozenset()) -> Taint:
    """Find the statements that leak, supposing that the expressions in `noisy` get noise."""
    tracer = _Tracer(private, private in list_parameters(function, ()), noisy)
    tracer.block(function.body, {}, _CLEAN)
    return Taint(tracer.leaks, tracer.raw)


def private_targets(target: ast.expr, iterable: ast.expr, private: str) -> Iterator[str]:
    """The variables of a for loop that take values of the private list."""
    match iterable, target:
        case ast.Name(name), ast.Name(variable) if name == private:
            yield variable
        case (ast.Subscript(inner), _) | (ast.Call(ast.Name("reversed"), [inner]), _):
            yield from private_targets(target, inner, private)
        case ast.Call(ast.Name("enumerate"), [inner, *_]), ast.Tuple([_, item]):
            yield from private_targets(item, inner, private)
        case ast.Call(ast.Name("zip"), inners), ast.Tuple(items):
            for item, inner in zip(items, inners, strict=False):
                yield from private_targets(item, inner, private)


def assignments(block: Sequence[ast.stmt]) -> Iterator[tuple[ast.stmt, str, ast.expr]]:
    """Each variable that a block assigns, with its statement and the value that it gets or gains."""
    for statement in syntax.statements(block):
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                yield from ((statement, ast.unparse(a), b) for a, b in zip(targets, values, strict=False))
            case ast.Assign(targets, value):
                yield from ((statement, ast.unparse(target), value) for target in targets)
            case ast.AugAssign(target, _, value):
                yield statement, ast.unparse(target), value


class _Tracer:
    def __init__(self, private: str, is_list: bool, noisy: Set[ast.AST]) -> None:
        self._private, self._is_list, self._noisy = private, is_list, noisy
        self.leaks: dict[ast.stmt, Trail] = {}
        self.raw: set[ast.AST] = set()
        self._at_jumps: Trails = {}

    def block(self, block: Sequence[ast.stmt], trails: Trails, control: Trail) -> Trails:
        for statement in block:
            trails = self._statement(statement, trails, control)
        return trails

    def _statement(self, statement: ast.stmt, trails: Trails, control: Trail) -> Trails:
        match statement:
            case ast.Assign() | ast.AugAssign():
                kept = trails if isinstance(statement, ast.AugAssign) else {}
                return trails | {
                    name: self._trail(value, trails) | kept.get(name, _CLEAN) | control
                    for _, name, value in assignments([statement])
                }
            case ast.If(test, then, otherwise):
                tested = self._trail(test, trails)
                if not syntax.only_assigns([statement]):
                    self._show(statement, tested)
                return _joined(
                    *(self.block(branch, trails, control | tested) for branch in (then, otherwise))
                )
            case ast.For() | ast.While():
                return self._loop(statement, trails, control)
            case ast.Break() | ast.Continue():
                self._at_jumps = _joined(self._at_jumps, trails)
        own = syntax.own_expression(statement)
        self._show(statement, _CLEAN if own is None else self._trail(own, trails))
        return trails

    def _loop(self, loop: ast.For | ast.While, trails: Trails, control: Trail) -> Trails:
        outer, self._at_jumps = self._at_jumps, {}
        bound: Trails = {}
        if isinstance(loop, ast.For):
            self._show(
                loop, _CLEAN.union(*(trails.get(name, _CLEAN) for name in syntax.mentioned(loop.iter)))
            )
            bound = dict.fromkeys(syntax.assigned(loop.target), _CLEAN)
            bound |= dict.fromkeys(private_targets(loop.target, loop.iter, self._private), frozenset([loop]))
        while True:
            if isinstance(loop, ast.While):
                self._show(loop, self._trail(loop.test, trails))
            after = self.block(loop.body, trails | bound, control)
            before, trails = trails, _joined(trails, after, self._at_jumps)
            if trails == before:
                self._at_jumps = outer
                return trails

    def _show(self, statement: ast.stmt, trail: Trail) -> None:
        if trail:
            self.leaks[statement] = self.leaks.get(statement, _CLEAN) | trail

    def _trail(self, node: ast.AST, trails: Trails) -> Trail:
        if node in self._noisy:
            return _CLEAN
        trail: Trail
        match node:
            case ast.Call(ast.Name("len")):
                return _CLEAN
            case ast.Subscript(ast.Name(name)) if name == self._private:
                trail = frozenset([node])
            case ast.Name(name) if name == self._private and not self._is_list:
                trail = frozenset([node])
            case ast.Name(name):
                trail = trails.get(name, _CLEAN)
            case _:
                trail = _CLEAN.union(*(self._trail(child, trails) for child in ast.iter_child_nodes(node)))
        if trail:
            self.raw.add(node)
        return trail and trail | {node}


def _joined(*each: Trails) -> Trails:
    return {name: _CLEAN.union(*(t.get(name, _CLEAN) for t in each)) for trails in each for name in trails}
