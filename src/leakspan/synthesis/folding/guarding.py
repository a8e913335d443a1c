"""Arithmetic that noise can make impossible, such as a division by a count of 0, gives NaN and goes on."""

import ast
import copy
from collections.abc import Iterator, Mapping, Sequence

from leakspan.synthesis.folding import trees
from leakspan.synthesis.frontend import syntax

HELPER = '''
def {name}(figure):
    """Noise can leave a figure undefined. The others were paid for, and are kept."""
    try:
        return figure()
    except (ArithmeticError, ValueError):
        return math.nan
'''
_PARTIAL = ("math.log", "math.sqrt", "math.pow", "math.exp", "statistics.")
_ROUNDING = ("int", "round", "math.floor", "math.ceil")


def guarded(
    function: ast.FunctionDef, private: Sequence[str], helpers: Mapping[str, ast.FunctionDef], name: str
) -> list[ast.stmt]:
    """The body, with a call of the helper `name` around such arithmetic. A `try` is left to itself."""
    noisy = {*private, *trees.changed(*function.body)}

    def can_fail(node: ast.AST, changing: set[str], seen: frozenset[str] = frozenset()) -> bool:
        match node:
            case ast.BinOp(_, ast.Div() | ast.FloorDiv() | ast.Mod(), divisor):
                is_text = isinstance(getattr(node.left, "value", None), str)
                return (
                    bool(trees.free_names(divisor) & changing)
                    and syntax.callee(divisor) != "max"
                    and not is_text
                )
            case ast.Call() if trees.free_names(node) & changing:
                called = syntax.callee(node) or ""
                if called in helpers.keys() - seen:
                    own = syntax.mentioned(helper := helpers[called])
                    return any(can_fail(part, own, seen | {called}) for part in ast.walk(helper))
                return called.startswith(_PARTIAL)
        return False

    def wrapped(node: ast.AST, rounding: bool) -> ast.AST | None:
        match node:
            case ast.Try():
                return node
            case ast.Call(ast.Attribute(ast.Name(owner))) if owner in private:
                return node
            case ast.AugAssign(target, ast.Div() | ast.FloorDiv() | ast.Mod() as operator, value):
                whole = ast.BinOp(trees.parsed(ast.unparse(target)), operator, value)
                return ast.copy_location(ast.Assign([target], wrapped(whole, rounding) or whole), node)  # type: ignore[arg-type]
            case ast.BinOp() | ast.Call() if any(
                can_fail(part, noisy) or (rounding and _rounds(part, noisy)) for part in _chain(node)
            ):
                return syntax.expression(f"{name}(lambda: FIGURE)", node, FIGURE=copy.copy(node))
        return None

    def rewritten(rounding: bool) -> list[ast.stmt]:
        return syntax.rewritten(ast.Module(function.body, []), lambda node: wrapped(node, rounding)).body

    # Rounding fails only on NaN.
    return rewritten(True) if name in syntax.mentioned(*rewritten(False)) else function.body


def _rounds(node: ast.AST, noisy: set[str]) -> bool:
    return syntax.callee(node) in _ROUNDING and bool(trees.free_names(node) & noisy)


def _chain(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of one figure's arithmetic."""
    yield node
    if isinstance(node, ast.BinOp | ast.UnaryOp) or (syntax.callee(node) or "").startswith(
        (*_ROUNDING, "math.")
    ):
        for child in ast.iter_child_nodes(node):
            yield from _chain(child)
