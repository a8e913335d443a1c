"""Expressions built from text, and substitution that respects inner scopes."""

import ast
import copy
from collections.abc import Iterable, Mapping

from leakspan.synthesis.frontend import syntax

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)


def parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def text(node: ast.AST) -> str:
    """The expression in brackets, to be put inside another."""
    return f"({ast.unparse(node)})"


def tidy(expression: str) -> str:
    return ast.unparse(parsed(expression))


def same(one: ast.AST | None, other: ast.AST | None) -> bool:
    return (one and ast.unparse(one)) == (other and ast.unparse(other))


def every(tests: Iterable[ast.expr]) -> str:
    return " and ".join(map(text, tests)) or "True"


def own_names(node: ast.AST) -> set[str]:
    """The variables that a lambda or a comprehension has for itself."""
    if isinstance(node, COMPREHENSIONS):
        return set(syntax.assigned(*(clause.target for clause in node.generators)))
    return {each.arg for each in syntax.parameters(node)} if isinstance(node, ast.Lambda) else set()


def free_names(*trees: ast.AST) -> set[str]:
    found: set[str] = set()
    for tree in trees:
        inner = {tree.id} if isinstance(tree, ast.Name) else free_names(*ast.iter_child_nodes(tree))
        found |= inner - own_names(tree)
        if isinstance(tree, COMPREHENSIONS):
            found |= free_names(tree.generators[0].iter)
    return found


def replaced(tree: ast.expr, values: Mapping[str, ast.expr]) -> ast.expr:
    """The tree with values for its free names. An inner variable that would hide one is renamed."""
    outer = free_names(*values.values())

    def replacement(node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Name) and node.id in values:
            value = copy.deepcopy(values[node.id])
            return ast.copy_location(value, node) if hasattr(node, "lineno") else value
        own = own_names(node)
        if not own:
            return None
        names = syntax.Names({*outer, *syntax.mentioned(node), *values})
        renamed = {name: names.fresh(name) if name in outer else name for name in sorted(own)}
        inner = {**values, **{old: ast.Name(new, ast.Load()) for old, new in renamed.items()}}
        twin = copy.deepcopy(node)
        if isinstance(twin, ast.Lambda):
            twin.body = replaced(twin.body, inner)
            for parameter in syntax.parameters(twin):
                parameter.arg = renamed[parameter.arg]
            return twin
        assert isinstance(twin, COMPREHENSIONS)
        first = replaced(twin.generators[0].iter, values)
        twin = syntax.rewritten(
            twin,
            lambda part: replaced(part, inner) if part is not twin and isinstance(part, ast.expr) else None,
        )
        twin.generators[0].iter = first
        return (
            ast.copy_location(parsed(ast.unparse(twin)), node)
            if hasattr(node, "lineno")
            else parsed(ast.unparse(twin))
        )

    return syntax.rewritten(tree, replacement)


def bound(target: ast.expr, value: ast.expr) -> dict[str, ast.expr] | None:
    """The value of each name in a target, or None if it is not made of names."""
    match target:
        case ast.Name(name):
            return {name: value}
        case ast.Tuple(parts) | ast.List(parts):
            is_listed = isinstance(value, ast.Tuple) and len(value.elts) == len(parts)
            items = (
                getattr(value, "elts", [])
                if is_listed
                else [parsed(f"{text(value)}[{k}]") for k in range(len(parts))]
            )
            inner = [bound(part, item) for part, item in zip(parts, items, strict=True)]
            return (
                None
                if None in inner
                else {name: item for each in inner for name, item in (each or {}).items()}
            )
    return None


def changed(*trees: ast.AST) -> set[str]:
    """The variables that are assigned, or whose list or dictionary may be changed in place."""
    found = set(syntax.assigned(*trees))
    for node in syntax.walk(*trees):
        match node:
            case ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del()):
                found.add(name)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
                found.add(name)
    return found
