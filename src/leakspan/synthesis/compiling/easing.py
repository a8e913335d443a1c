"""Rewrites of quotients and roots, for less noise and no error from it. They are not trusted."""

import ast
from collections.abc import Set

from leakspan.synthesis.compiling.taint import trace
from leakspan.synthesis.frontend import syntax


def with_safe_quotients(function: ast.FunctionDef, private: str) -> ast.FunctionDef:
    """The prover knows nothing of how a quotient moves, so `total / 7 > limit` becomes `total > 7 * limit`.

    Noise can make a divisor 0, or a root's argument negative. These become 1 and 0.
    """
    raw = trace(function, private).raw
    scaled = _only_compared(function, raw)

    def split(side: ast.expr) -> tuple[ast.expr, ast.expr] | None:
        if isinstance(side, ast.Name) and side.id in scaled:
            return side, scaled[side.id]
        return _quotient(side, raw)

    def inner(node: ast.expr) -> ast.expr:
        return syntax.rewritten(node, replacement)

    def replacement(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Assign([ast.Name(name)], ast.BinOp(top)) if name in scaled:
                return ast.copy_location(ast.Assign(node.targets, inner(top)), node)
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]) if split(
                left
            ) or split(right):
                (one, under), (other, below) = (split(side) or (side, None) for side in (left, right))
                if under and below and ast.unparse(under) == ast.unparse(below):
                    under = below = None
                first, second = (
                    syntax.expression("BY * TOP", node, BY=by, TOP=inner(top)) if by else inner(top)
                    for top, by in ((one, below), (other, under))
                )
                return ast.copy_location(ast.Compare(first, node.ops, [second]), node)
            case ast.BinOp(left, ast.Div() | ast.FloorDiv() | ast.Mod(), right) if _is_bare(right, raw):
                divisor = syntax.expression("DIVISOR or 1", node, DIVISOR=inner(right))
                return ast.copy_location(ast.BinOp(inner(left), node.op, divisor), node)
            case ast.Call(_, [value]) if syntax.callee(node) == "math.sqrt" and _is_bare(value, raw):
                return syntax.expression("math.sqrt(max(VALUE, 0))", node, VALUE=inner(value))
        return None

    return syntax.rewritten(function, replacement)


def _is_bare(node: ast.expr, raw: Set[ast.AST]) -> bool:
    return node in raw and syntax.callee(node) != "max" and not isinstance(node, ast.BoolOp)


def _quotient(node: ast.expr, raw: Set[ast.AST]) -> tuple[ast.expr, ast.expr] | None:
    match node:
        case ast.BinOp(top, ast.Div(), ast.Constant(int(by) | float(by)) as divisor) if top in raw and by > 0:
            return top, divisor
    return None


def _only_compared(function: ast.FunctionDef, raw: Set[ast.AST]) -> dict[str, ast.expr]:
    """The variables that are set once, to such a quotient, and only compared; and each one's divisor."""
    nodes, times = list(syntax.walk(*function.body)), syntax.assigned(function)
    compared = {
        side
        for node in nodes
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        for side in (node.left, *node.comparators)
        if not node.ops[1:]
    }
    used = {
        n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load) and n not in compared
    }
    used |= syntax.mentioned(function.args)
    found: dict[str, ast.expr] = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) if parts := _quotient(value, raw):
                found |= {name: parts[1]} if times[name] == 1 and name not in used else {}
    return found
