"""Writes out in place the helpers that are given all the people. One of one person stays a call."""

import ast
from collections.abc import Callable, Mapping

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.folding import trees
from leakspan.synthesis.frontend import syntax


def inlined(
    statement: ast.stmt,
    helpers: Mapping[str, ast.FunctionDef],
    is_people: Callable[[ast.expr], object],
    names: syntax.Names,
) -> list[ast.stmt]:
    own = syntax.own_expression(statement)
    before: list[ast.stmt] = []

    def replacement(node: ast.AST) -> ast.AST | None:
        helper = helpers.get(syntax.callee(node) or "")
        if helper is None or not isinstance(node, ast.Call):
            return None
        given = dict(zip((each.arg for each in syntax.parameters(helper)), node.args, strict=False))
        given |= {each.arg or "": each.value for each in node.keywords}
        given = {name: syntax.rewritten(value, replacement) for name, value in given.items()}
        if not any(map(is_people, given.values())):
            return None
        *body, last = helper.body
        is_repeated = isinstance(statement, ast.While) or any(
            trees.own_names(part) and node in ast.walk(part) for part in ast.walk(own or node)
        )
        returns = [each for each in ast.walk(helper) if isinstance(each, ast.Return)]
        if returns != [last] or not returns[0].value or (body and is_repeated):
            raise Unsupported(
                node, f"Call {helper.name} on a line of its own, and let it return once, at its end."
            )
        given = syntax.defaults(helper) | given
        if not body and is_repeated:
            return trees.replaced(returns[0].value, given)
        stored = syntax.assigned(helper)
        direct = {
            name: value.id
            for name, value in given.items()
            if isinstance(value, ast.Name) and name not in stored
        }
        renamed = {name: direct.get(name) or names.fresh(name) for name in (*given, *stored)}

        def rename(part: ast.AST) -> ast.AST | None:
            is_own = isinstance(part, ast.Name) and part.id in renamed
            return (
                ast.copy_location(ast.Name(renamed[part.id], part.ctx), part)
                if is_own and isinstance(part, ast.Name)
                else None
            )

        for name in (name for name in given if name not in direct):
            before.extend(syntax.build("NAME = VALUE", node, NAME=renamed[name], VALUE=given[name]))
        result = names.fresh(helper.name.strip("_") or "result")
        ending = syntax.build(
            "NAME = VALUE", last, NAME=result, VALUE=syntax.rewritten(returns[0].value, rename)
        )
        before.extend([*(syntax.rewritten(each, rename) for each in body), *ending])
        return syntax.expression(result, node)

    if own is None or not helpers:
        return [statement]
    plain = syntax.rewritten(own, replacement)
    return [*before, syntax.rewritten(statement, lambda node: plain if node is own else None)]
