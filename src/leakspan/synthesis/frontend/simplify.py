"""Rewrites a function into plain statements: no comprehension, aggregate, helper or loop `else` is left.

The result computes what the function computes, and fails where it fails. `verify` relies on that.
"""

import ast
import copy
import itertools
from functools import partial
from typing import TypeAlias

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.frontend import aggregates, syntax
from leakspan.synthesis.frontend.fusion import fuse
from leakspan.synthesis.frontend.scopes import resolve
from leakspan.synthesis.frontend.source import Source
from leakspan.synthesis.frontend.syntax import build

Block: TypeAlias = list[ast.stmt]


def simplify(source: Source, private: str, *, faithful: bool) -> tuple[ast.FunctionDef, syntax.Names]:
    """The simplified function, and a supply of unused names.

    `faithful` refuses the rewrites that could skip an exception. Synthesis does without it, because
    what it proves is the rewritten text.
    """
    function, names = resolve(source)
    function.body = fuse(function, private, names, faithful=faithful)
    function.body = _Simplifier(function, names, faithful).outermost(function.body)
    if faithful:
        function.body = _with_late_draws(function.body)
    syntax.check_size(function)
    return function, names


def _needs_statements(tree: ast.AST) -> bool:
    return any(
        aggregates.is_aggregate(node) or (isinstance(node, ast.Call) and isinstance(node.func, ast.Lambda))
        for node in syntax.walk(tree)
    )


def _with_late_draws(body: Block) -> Block:
    """Move a draw past the loops that do not use it, so that its shift can depend on their results."""
    for position in reversed(range(len(body))):
        match body[position]:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("laplace")) as draw):
                skipped = list(itertools.takewhile(partial(_ignores, name, draw), body[position + 1 :]))
                if any(isinstance(statement, syntax.LOOPS) for statement in skipped):
                    body = [*body[:position], *skipped, body[position], *body[position + 1 + len(skipped) :]]
    return body


def _ignores(name: str, draw: ast.expr, statement: ast.stmt) -> bool:
    """Whether the statement neither uses the noise nor changes its scale."""
    return name not in syntax.mentioned(statement) and not syntax.changed(statement) & syntax.mentioned(draw)


def _without_continue(body: Block) -> Block:
    """Turn a `continue` that only skips assignments into an `if`, which the two runs need not agree on."""
    for position, statement in enumerate(body):
        match statement:
            case ast.If(test, [*first, ast.Continue()], []) if body[position + 1 :]:
                rest = _without_continue(body[position + 1 :])
                if syntax.only_assigns([*first, *rest]):
                    branch = ast.If(test, first, rest) if first else ast.If(syntax.negated(test), rest, [])
                    return [*body[:position], ast.copy_location(branch, statement)]
    return body


class _Simplifier:
    def __init__(self, function: ast.FunctionDef, names: syntax.Names, faithful: bool) -> None:
        self._names = names
        self._faithful = faithful
        self._bound = {parameter.arg for parameter in syntax.parameters(function)}
        self._loops = aggregates.Loops(names, syntax.unchanged_parameters(function) if faithful else None)

    def outermost(self, body: Block) -> Block:
        simple: Block = []
        for statement in body:
            simple += self._statement(statement)
            if isinstance(statement, ast.Assign):
                self._bound |= syntax.assigned(*statement.targets).keys()
        return simple

    def block(self, block: Block) -> Block:
        return [simple for statement in block for simple in self._statement(statement)]

    def _statement(self, statement: ast.stmt) -> Block:
        replaced = self._respelt(statement) or self._respelt_loop(statement)
        if replaced is not None:
            return self.block(replaced)
        before: Block = []
        own = syntax.own_expression(statement)
        if own is not None and _needs_statements(own):
            if isinstance(statement, ast.Assert):
                raise Unsupported(statement, "Compute this value before the assert, or raise in an if.")
            if isinstance(statement, ast.AugAssign) and self._faithful:
                before += build("NAME = NAME", statement, NAME=ast.unparse(statement.target))
            plain = self._hoisted(own, before)
            statement = syntax.rewritten(statement, lambda node: plain if node is own else None)
        if isinstance(statement, (ast.If, *syntax.LOOPS)):
            statement = copy.copy(statement)
            statement.body, statement.orelse = self.block(statement.body), self.block(statement.orelse)
        if isinstance(statement, syntax.LOOPS):
            statement.body = _without_continue(statement.body)
        return [*before, statement]

    def _respelt(self, statement: ast.stmt) -> Block | None:
        """The statement rewritten as simpler ones, or None if it is simple already."""
        match statement:
            case ast.Assign([ast.Name(name), _, *_] as targets, value) if not isinstance(value, ast.Constant):
                copies = [build("A = B", statement, A=target, B=name)[0] for target in targets[1:]]
                return [*build("A = B", statement, A=name, B=value), *copies]
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                if syntax.assigned(*targets).keys() & syntax.mentioned(*values):
                    return None
                return [build("A = B", statement, A=a, B=b)[0] for a, b in zip(targets, values, strict=True)]
            case ast.Assign([ast.Name(name)], value) if aggregates.can_assign(name, value):
                return self._loops.expand(value, name)
            case ast.AugAssign(ast.Name(name), ast.Add(), ast.List([value])):
                return build("LIST.append(VALUE)", statement, LIST=name, VALUE=value)
            case ast.Expr(ast.YieldFrom(iterable)):
                item = self._names.fresh("item")
                return build("for ITEM in ALL: yield ITEM", statement, ITEM=item, ALL=iterable)
            case ast.Return(ast.IfExp(test, then, other)) if _needs_statements(statement):
                return build("if TEST: return A\nreturn B", statement, TEST=test, A=then, B=other)
        return None

    def _respelt_loop(self, loop: ast.stmt) -> Block | None:
        if isinstance(loop, syntax.LOOPS) and loop.orelse:
            return self._without_else(loop)
        if isinstance(loop, ast.While):
            plain = syntax.opened(loop, lambda test: _needs_statements(test) or syntax.calls(test, "laplace"))
            return None if plain is loop else [plain]
        if isinstance(loop, ast.For) and aggregates.is_comprehension(loop.iter):
            return self._loops.fused(loop)
        if isinstance(loop, ast.For) and (unwrapped := aggregates.with_enumerate_inside(loop, self._names)):
            return [unwrapped]
        return None

    def _without_else(self, loop: ast.For | ast.While) -> Block:
        finished = self._names.fresh("finished")

        def marked(node: ast.AST) -> ast.AST | Block | None:
            if isinstance(node, ast.Break):
                return build("FINISHED = False\nbreak", node, FINISHED=finished)
            if isinstance(node, syntax.LOOPS) and node is not bare:
                inner = copy.copy(node)
                inner.orelse = syntax.rewritten(ast.Module(node.orelse, []), marked).body
                return inner
            return None

        bare = copy.copy(loop)
        bare.orelse = []
        parts: dict[str, Block] = {"LOOP": [syntax.rewritten(bare, marked)], "ELSE": loop.orelse}
        return build("FINISHED = True\nLOOP\nif FINISHED:\n ELSE", loop, FINISHED=finished, **parts)

    def _hoisted(self, node: ast.expr, before: Block) -> ast.expr:
        """An expression with no need of statements, whose value is that of `node` once `before` has run."""
        if not _needs_statements(node):
            return node
        match node:
            case ast.Call(ast.Lambda(arguments, body), values):
                bindings = zip(arguments.args, values, strict=True)
                given = {name.arg: self._stored(value, name.arg, before) for name, value in bindings}
                return self._hoisted(syntax.substituted(body, given), before)
            case ast.IfExp(test, then, other) if _needs_statements(then) or _needs_statements(other):
                template = "if TEST: R = A\nelse: R = B"
                return self._result(template, node, before, TEST=test, A=then, B=other)
            case ast.BoolOp(operator, [first, *rest]) if any(map(_needs_statements, rest)):
                others = ast.copy_location(ast.BoolOp(operator, rest), node) if rest[1:] else rest[0]
                template = f"R = A\nif {'R' if isinstance(operator, ast.And) else 'not R'}: R = B"
                return self._result(template, node, before, A=first, B=others)
            case ast.Compare(_, _, [_, *later]) if any(map(_needs_statements, later)):
                raise Unsupported(node, "Split this chain of comparisons with `and`.")
            case ast.GeneratorExp() | ast.Lambda():
                raise Unsupported(node, "Use this generator directly in a for loop, or in sum() or max().")
        if aggregates.is_aggregate(node):
            result = self._names.fresh(aggregates.result_name(node))
            before += self.block(self._loops.expand(node, result))
            self._bound.add(result)
            return syntax.expression(result, node)
        return self._operands_hoisted(node, before)

    def _operands_hoisted(self, node: ast.expr, before: Block) -> ast.expr:
        """Python evaluates from left to right, so what could fail before the last aggregate moves too."""
        if any(_needs_statements(keyword) for keyword in getattr(node, "keywords", [])):
            raise Unsupported(node, "Compute this keyword argument on a line of its own.")
        children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        operands = children[1:] if isinstance(node, ast.Call) else children
        needy = [position for position, operand in enumerate(operands) if _needs_statements(operand)]
        if not needy:
            raise Unsupported(node, "This method is not supported. Write it as a loop.")
        plain: dict[ast.AST, ast.expr] = {}
        for position, operand in enumerate(operands[: needy[-1] + 1]):
            must_store = position < needy[-1] and self._faithful
            plain[operand] = (
                self._stored(operand, "value", before) if must_store else self._hoisted(operand, before)
            )
        return syntax.rewritten(node, plain.get)

    def _stored(self, node: ast.expr, preferred: str, before: Block) -> ast.expr:
        plain = self._hoisted(node, before)
        if isinstance(plain, ast.Constant) or (isinstance(plain, ast.Name) and self._cannot_fail(plain.id)):
            return plain
        name = self._names.fresh(preferred)
        before += build("NAME = VALUE", node, NAME=name, VALUE=plain)
        return syntax.expression(name, node)

    def _cannot_fail(self, name: str) -> bool:
        return name in self._bound or not self._faithful

    def _result(self, template: str, at: ast.expr, before: Block, **parts: ast.expr) -> ast.expr:
        result = self._names.fresh("result")
        before += self.block(build(template, at, R=result, **parts))
        return syntax.expression(result, at)
