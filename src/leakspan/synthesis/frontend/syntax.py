"""Small tools for reading and building Python syntax trees."""

import ast
import copy
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from leakspan.synthesis.limits import check_size as check_size

Tree = TypeVar("Tree", bound=ast.AST)
LOOPS = (ast.For, ast.While)


class Names:
    """Hands out variable names that nothing else in the function uses."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def fresh(self, preferred: str) -> str:
        options = itertools.chain([preferred], (f"{preferred}_{number}" for number in itertools.count(2)))
        name = next(option for option in options if option not in self._taken)
        self._taken.add(name)
        return name


def walk(*trees: ast.AST) -> Iterator[ast.AST]:
    """Every node, parents first and in the order of the text."""
    for tree in trees:
        yield tree
        yield from walk(*ast.iter_child_nodes(tree))


def parameters(function: ast.FunctionDef | ast.Lambda) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def unchanged_parameters(function: ast.FunctionDef) -> set[str]:
    return {parameter.arg for parameter in parameters(function)} - assigned(*function.body).keys()


def defaults(function: ast.FunctionDef) -> dict[str, ast.expr]:
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    pairs = [
        *zip(reversed(positional), reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default is not None}


def mentioned(*trees: ast.AST) -> set[str]:
    nodes = list(walk(*trees))
    return {n.id for n in nodes if isinstance(n, ast.Name)} | {n.arg for n in nodes if isinstance(n, ast.arg)}


def assigned(*trees: ast.AST) -> Counter[str]:
    return Counter(n.id for n in walk(*trees) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))


def changed(*trees: ast.AST) -> set[str]:
    """The variables that are assigned or appended to."""
    return {*assigned(*trees), *(addition[0] for node in walk(*trees) if (addition := appended(node)))}


def callee(node: ast.AST) -> str | None:
    """What a call calls, as written: "len", "math.sqrt" or "out.append"."""
    return ast.unparse(node.func) if isinstance(node, ast.Call) else None


def calls(tree: ast.AST, name: str) -> bool:
    return any(callee(node) == name for node in walk(tree))


def appended(statement: ast.AST) -> tuple[str, ast.expr] | None:
    """The list and the value, if the statement is `LIST.append(VALUE)`."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [value], [])):
            return name, value
    return None


def own_expression(statement: ast.stmt) -> ast.expr | None:
    """What a simple statement computes, or what a compound one tests or iterates over."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(), "append"), [value], [])):
            return value
        case ast.Expr(ast.Yield(yielded)):
            return yielded
        case ast.Assign() | ast.AugAssign() | ast.Return():
            return statement.value
        case ast.If() | ast.While() | ast.Assert():
            return statement.test
        case ast.For():
            return statement.iter
    return None


def blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    return [statement.body, statement.orelse] if isinstance(statement, (ast.If, *LOOPS)) else []


def statements(block: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in block:
        yield statement
        for inner in blocks(statement):
            yield from statements(inner)


def only_assigns(block: Iterable[ast.stmt]) -> bool:
    return all(isinstance(each, ast.Assign | ast.AugAssign | ast.If | ast.Pass) for each in statements(block))


def rewritten(tree: Tree, replacement: Callable[[ast.AST], ast.AST | list[ast.stmt] | None]) -> Tree:
    """A copy of the tree, in which the outermost nodes that have a replacement give way to it."""

    def visit(node: object) -> object:
        if isinstance(node, list):
            visited = [visit(item) for item in node]
            return [part for item in visited for part in (item if isinstance(item, list) else [item])]
        if not isinstance(node, ast.AST):
            return node
        replaced = replacement(node)
        if replaced is not None:
            return replaced
        twin = copy.copy(node)
        for field, value in ast.iter_fields(node):
            setattr(twin, field, visit(value))
        return twin

    return visit(tree)  # type: ignore[return-value]


def substituted(tree: Tree, values: dict[str, ast.expr]) -> Tree:
    def replacement(node: ast.AST) -> ast.AST | None:
        read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in values
        return copy.deepcopy(values[ast.unparse(node)]) if read else None

    return rewritten(tree, replacement)


def build(template: str, at: ast.AST, **parts: ast.expr | str | list[ast.stmt]) -> list[ast.stmt]:
    """Statements from a template, placed on the line of `at`.

    Each keyword is a name in the template, to be replaced by a name, an expression or a block.
    """

    def replacement(node: ast.AST) -> ast.AST | list[ast.stmt] | None:
        match node:
            case ast.Expr(ast.Name(name)) if isinstance(block := parts.get(name), list):
                return block
            case ast.Name(name, context) if isinstance(part := parts.get(name), str):
                return ast.copy_location(ast.Name(part, context), node)
            case ast.Name(name) if isinstance(part := parts.get(name), ast.expr):
                return copy.deepcopy(part)
        return None

    return rewritten(placed(ast.parse(template), at), replacement).body


def expression(template: str, at: ast.AST, **parts: ast.expr | str) -> ast.expr:
    (statement,) = build(template, at, **parts)
    assert isinstance(statement, ast.Expr)
    return statement.value


def placed(tree: Tree, at: ast.AST) -> Tree:
    for node in walk(tree):
        ast.copy_location(node, at)
    return tree


def negated(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return expression("not TEST", test, TEST=test)


def opened(loop: ast.While, must_move: Callable[[ast.expr], bool]) -> ast.While:
    """The same loop, with its test cut at the first `and` part that `must_move`.

    That part and those after it become `if not PART: break` at the top of the body.
    """
    is_conjunction = isinstance(loop.test, ast.BoolOp) and isinstance(loop.test.op, ast.And)
    tests = loop.test.values if isinstance(loop.test, ast.BoolOp) and is_conjunction else [loop.test]
    kept = list(itertools.takewhile(lambda test: not must_move(test), tests))
    if len(kept) == len(tests):
        return loop
    exits = [build("if TEST: break", loop, TEST=negated(test))[0] for test in tests[len(kept) :]]
    header = ast.BoolOp(ast.And(), kept) if len(kept) > 1 else kept[0] if kept else ast.Constant(True)
    return ast.copy_location(ast.While(ast.copy_location(header, loop), [*exits, *loop.body], []), loop)
