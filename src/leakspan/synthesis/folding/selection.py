"""Rewrites a function of a private list or dictionary of figures for the gate's `Scores`."""

import ast
import copy
from collections.abc import Mapping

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


def on_answer(function: ast.FunctionDef, private: str, question: str) -> ast.FunctionDef:
    """The function as written, on the list that the gate gives in place of the figures."""
    result = copy.copy(function)
    result.body = [*syntax.build(f"{private} = {private}.{question}()", function), *function.body]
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


def shows_only_lead(function: ast.FunctionDef, private: str) -> bool:
    """Whether the function reads the winner's margin over the second, and nothing else but who won."""
    known = {private: "figures"}
    rest: list[ast.AST] = []
    for statement in function.body:
        named = _named(statement, known, private)
        known |= named
        rest += [] if named else [statement]
    rest = [each for each in rest if not _is_a_start(each)]
    found = set()

    def read(node: ast.AST) -> None:
        if meaning := _meaning(node, known, private):
            found.add(meaning)
        else:
            for child in ast.iter_child_nodes(node):
                read(child)

    for node in rest:
        read(node)
    return found - {"winner", "length"} == {"margin"} and not known.keys() & trees.changed(*rest)


_STEPS = {
    ("falling", "0"): "best",
    ("falling", "1"): "second",
    ("falling", ":2"): "falling",
    ("rising", "-1"): "best",
    ("rising", "-2"): "second",
    ("ranking", "0"): "winner",
    ("ranking", "1"): "runner-up",
    ("ranking", ":2"): "ranking",
    ("figures", "winner"): "best",
    ("figures", "runner-up"): "second",
}


def _meaning(node: ast.AST, known: Mapping[str, str], private: str) -> str | None:
    def inner(part: ast.AST) -> str | None:
        return _meaning(part, known, private)

    match node:
        case ast.Name(name, ast.Load()):
            return known.get(name)
        case ast.Subscript(owner, index):
            return _STEPS.get((inner(owner) or "", inner(index) or ast.unparse(index)))
        case ast.BinOp(left, ast.Sub(), right) if (inner(left), inner(right)) == ("best", "second"):
            return "margin"
        case ast.Call(ast.Attribute(owner, "index"), [value]) if inner(owner) == "figures":
            return "winner" if inner(value) == "best" else None
        case ast.Call():
            if picked := _picked(node, private) or _picked(trees.parsed(f"{trees.text(node)}[:2]"), private):
                return None if picked[1] else "winner" if picked[0] == "1" else "ranking"
            spellings = {"len({})": "length", "max({})": "best"}
            spellings |= {"sorted({})": "rising", "sorted({}, reverse=True)": "falling"}
            code = ast.unparse(node).replace(f"{private}.values()", private)
            return next(
                (meaning for form, meaning in spellings.items() if code == form.format(private)), None
            )
    return None


def _named(statement: ast.stmt, known: Mapping[str, str], private: str) -> dict[str, str]:
    """The meaning of each variable that the statement sets, if it does nothing else."""
    match statement:
        case ast.Assign([target], value):
            values = (trees.bound(target, value) or {}).items()
            meanings = {name: _meaning(each, known, private) or "" for name, each in values}
            return (
                meanings
                if all(meanings.values())
                and not meanings.keys() & known.keys()
                and "margin" not in meanings.values()
                else {}
            )
        case ast.For(
            ast.Tuple([ast.Name(place), ast.Name(value)]),
            over,
            [ast.If(ast.Compare(_, [ast.Gt()], [ast.Name(best)]) as test, then, [ast.If(other, [last], [])])],
            [],
        ) if ast.unparse(over) in (f"enumerate({private})", f"{private}.items()"):
            now: dict[str, ast.expr] = {}
            for each in then:
                if not isinstance(each, ast.Assign):
                    return {}
                now |= trees.bound(each.targets[0], trees.replaced(each.value, now)) or {"": each.value}
            holds = {ast.unparse(held): name for name, held in now.items()}
            second = holds.get(best)
            if (set(holds), holds.get(value), len(now)) == ({place, value, best}, best, 3) and list(
                map(ast.unparse, (test, other, last))
            ) == [f"{value} > {best}", f"{value} > {second}", f"{second} = {value}"]:
                return {
                    best: "best",
                    holds[best]: "second",
                    holds[place]: "winner",
                    value: "item",
                    place: "item",
                }
    return {}


def _is_a_start(statement: ast.AST) -> bool:
    """Whether it only sets variables to values that no count is under."""
    if not isinstance(statement, ast.Assign):
        return False
    values = map(ast.unparse, getattr(statement.value, "elts", None) or [statement.value])
    return set(values) <= {"None", "0", "-1", "-math.inf", "float('-inf')", "-float('inf')"}
