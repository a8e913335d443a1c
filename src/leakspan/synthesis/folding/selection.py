"""Rewrites a function of a private list or dictionary of figures for the gate's `Scores`."""

import ast
import copy

from leakspan.synthesis.folding import trees
from leakspan.synthesis.frontend import syntax


def with_selection(function: ast.FunctionDef, private: str) -> ast.FunctionDef | None:
    """The function, if it reads its figures once, to pick the largest or smallest; else None."""
    calls: list[ast.expr] = []

    def replacement(node: ast.AST) -> ast.AST | None:
        if trees.same(node, trees.parsed(f"len({private})")):
            return trees.parsed(f"_{private}.size()")
        picked = _picked(node, private)
        if picked is None:
            return None
        count, lowest, form = picked
        calls.append(trees.parsed(form.format(f"_{private}.top({count}{', lowest=True' * lowest})")))
        return calls[-1]

    result = syntax.rewritten(function, replacement)
    repeated = [
        node for node in syntax.walk(result) if trees.own_names(node) or isinstance(node, syntax.LOOPS)
    ]
    parts = [
        part
        for node in repeated
        for part in ast.iter_child_nodes(node)
        if part is not getattr(node, "iter", None)
    ]
    once = {
        node
        for each in repeated
        if isinstance(each, trees.COMPREHENSIONS)
        for node in ast.walk(each.generators[0].iter)
    }
    if (
        len(calls) != 1
        or private in trees.free_names(*result.body)
        or calls[0] in {*syntax.walk(*parts)} - once
    ):
        return None
    return syntax.substituted(result, {f"_{private}": trees.parsed(private)})


def with_noise_first(function: ast.FunctionDef, private: str) -> ast.FunctionDef:
    result = copy.copy(function)
    result.body = [*syntax.build(f"{private} = {private}.noisy()", function), *function.body]
    return result


def _picked(node: ast.AST, private: str) -> tuple[str, bool, str] | None:
    """How many are picked, whether the lowest, and what is made of the list of them."""
    match node:
        case ast.Call(ast.Name("max" | "min" as extreme), [among], [ast.keyword("key", key)]):
            sign = _sign(among, key, private)
            return ("1", (sign < 0) == (extreme == "max"), "{}[0]") if sign else None
        case ast.Call(function, [ast.Name(name)], []) if name == private and ast.unparse(function) in (
            "np.argmax",
            "np.argmin",
        ):
            return "1", ast.unparse(function) == "np.argmin", "{}[0]"
        case ast.Subscript(
            ast.Call(ast.Name("sorted"), [among], keywords), ast.Slice(None, ast.expr() as count, None)
        ):
            named = {each.arg: each.value for each in keywords}
            sign, reverse = (
                _sign(among, named.pop("key", among), private),
                ast.unparse(named.pop("reverse", ast.Constant(False))),
            )
            return (
                (ast.unparse(count), (sign < 0) == (reverse == "True"), "{}")
                if sign and reverse in ("True", "False")
                else None
            )
        case ast.Subscript(order, ast.Slice(None, ast.expr() as count, None)):
            lowest = {
                f"np.argsort({private})": True,
                f"np.argsort({private})[::-1]": False,
                f"np.argsort(-{private})": False,
            }
            return (
                (ast.unparse(count), lowest[ast.unparse(order)], "np.array({})")
                if ast.unparse(order) in lowest
                else None
            )
        case ast.Call(function, [count, among], [ast.keyword("key", key)]) if ast.unparse(function) in (
            "heapq.nlargest",
            "heapq.nsmallest",
        ):
            sign = _sign(among, key, private)
            return (
                (ast.unparse(count), (sign < 0) == (ast.unparse(function) == "heapq.nlargest"), "{}")
                if sign
                else None
            )
    return None


def _sign(among: ast.expr, key: ast.expr, private: str) -> int:
    """1 if the keys or places of the figures are ranked by their figure, -1 if by its negative, else 0."""
    if ast.unparse(among) not in (private, f"{private}.keys()", f"range(len({private}))"):
        return 0
    if isinstance(key, ast.Lambda) and len(key.args.args) == 1:
        figure = f"{private}[{key.args.args[0].arg}]"
        return {figure: 1, f"-{figure}": -1}.get(ast.unparse(key.body), 0)
    return int(ast.unparse(key) in (f"{private}.get", f"{private}.__getitem__"))
