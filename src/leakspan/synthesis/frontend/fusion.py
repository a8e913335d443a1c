"""Removes lists that are built only to be read back, by moving their comprehension to where it is read.

The prover follows a list's values one at a time, so no list of them can be stored.
"""

import ast
import copy
from collections.abc import Iterator
from typing import TypeAlias

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.frontend import aggregates, syntax

Block: TypeAlias = list[ast.stmt]

_READERS = frozenset({"sum", "min", "max", "any", "all", "enumerate"})


def fuse(function: ast.FunctionDef, private: str, names: syntax.Names, *, faithful: bool) -> Block:
    body = _spelt_out(function.body, private, names)
    parameters = syntax.unchanged_parameters(function)
    position = 0
    while position < len(body):
        found = _definition(body, position, names)
        if found is None:
            position += 1
            continue
        name, listed, end = found
        if faithful and not aggregates.cannot_fail_on_data(listed, parameters):
            raise Unsupported(listed, f"The list {name} is read back. Do its work inside one loop.")
        body[position:] = _moved(name, listed, body[end:], names)
    return body


def _spelt_out(body: Block, private: str, names: syntax.Names) -> Block:
    """Rewrite each usual form of argmax or argmin as `max(range(len(xs)), key=lambda i: xs[i])`."""

    def position_of(extreme: str, listed: str, at: ast.AST) -> ast.expr:
        position = names.fresh("position")
        template = f"{extreme}(range(len(LIST)), key=lambda {position}: LIST[{position}])"
        return syntax.expression(template, at, LIST=listed)

    def replacement(node: ast.AST) -> ast.AST | Block | None:
        match node:
            case ast.Call(
                ast.Attribute(ast.Name(listed), "index"),
                [ast.Call(ast.Name("min" | "max" as extreme), [ast.Name(same)], [])],
                [],
            ) if listed == same:
                return position_of(extreme, listed, node)
            case ast.Call(
                ast.Name("min" | "max" as extreme),
                [positions],
                [ast.keyword("key", ast.Attribute(ast.Name(listed), "__getitem__"))],
            ) if _indexed_list(positions) == listed:
                return position_of(extreme, listed, node)
            case ast.Subscript(pair, ast.Constant(int(0))) if found := _extreme_pair(pair):
                return position_of(*found, node)
            case ast.Assign([ast.Tuple([ast.Name(index), ast.Name(value)])], pair) if found := _extreme_pair(
                pair
            ):
                is_used = sum(getattr(each, "id", None) == value for each in syntax.walk(*body)) > 1
                template = "INDEX = POSITION" + "\nVALUE = LIST[INDEX]" * is_used
                position = position_of(*found, node)
                return syntax.build(
                    template, node, INDEX=index, POSITION=position, VALUE=value, LIST=found[1]
                )
            case ast.Call(ast.Name("list"), [], []):
                return syntax.expression("[]", node)
            case ast.Return(ast.Name(name)) if name == private and _is_read_back(name, body):
                return syntax.build("return list(LIST)", node, LIST=name)[0]
        return None

    module = ast.Module(body, [])
    return syntax.rewritten(module, replacement).body


def _extreme_pair(node: ast.expr) -> tuple[str, str] | None:
    """The function and the list of `max(enumerate(LIST), key=lambda pair: pair[1])`."""
    match node:
        case ast.Call(
            ast.Name("min" | "max" as extreme),
            [ast.Call(ast.Name("enumerate"), [ast.Name(listed)], [])],
            [ast.keyword("key", ast.Lambda(given, key))],
        ) if ast.unparse(key) == f"{given.args[0].arg}[1]":
            return extreme, listed
    return None


def _definition(body: Block, position: int, names: syntax.Names) -> tuple[str, ast.ListComp, int] | None:
    """The list that is built at this position, if it is read back, and where its building ends."""
    match body[position:]:
        case [ast.Assign([ast.Name(name)], ast.ListComp() as listed), *rest] if _is_read_back(name, rest):
            return name, listed, position + 1
        case [ast.Assign([ast.Name(name)], ast.List([])), ast.For(target, iterable, [only], []), *rest]:
            tests = (
                [only.test] if isinstance(only, ast.If) and len(only.body) == 1 and not only.orelse else []
            )
            addition = syntax.appended(only.body[0] if isinstance(only, ast.If) and tests else only)
            if addition is None or addition[0] != name or not _is_read_back(name, rest):
                return None
            own = syntax.mentioned(target)
            if name in syntax.mentioned(addition[1], target, iterable, *tests) or own & _used_as_left(*rest):
                return None
            # A comprehension's variables are its own: not even its iterable can mention them.
            shared = own & syntax.mentioned(*body[:position], iterable, *rest)
            listed = ast.ListComp(addition[1], [ast.comprehension(target, iterable, tests, 0)])
            listed = _renamed(listed, {variable: names.fresh(variable) for variable in sorted(shared)})
            listed.generators[0].iter = iterable
            return name, ast.copy_location(listed, only), position + 2
    return None


def _used_as_left(*trees: ast.AST) -> set[str]:
    """The variables that are mentioned outside the bodies of the for loops that bind them."""
    used: set[str] = set()
    for node in trees:
        match node:
            case ast.For(target, iterable, body, otherwise):
                used |= _used_as_left(iterable, *otherwise)
                used |= _used_as_left(*body) - syntax.assigned(target).keys()
            case ast.Name(name):
                used.add(name)
            case _:
                used |= _used_as_left(*ast.iter_child_nodes(node))
    return used


def _is_read_back(name: str, block: Block) -> bool:
    return any(_reader_of(node) == name for node in syntax.walk(*block))


def _reader_of(node: ast.AST) -> str | None:
    match node:
        case ast.For(iter=ast.Name(name)) | ast.comprehension(iter=ast.Name(name)):
            return name
        case ast.Call(ast.Name(function), [ast.Name(name)]) if function in _READERS:
            return name
        case ast.Subscript(ast.Name(name)):
            return name
    return None


def _moved(name: str, listed: ast.ListComp, rest: Block, names: syntax.Names) -> Block:
    own = syntax.assigned(*(clause.target for clause in listed.generators)).keys()
    if syntax.changed(*rest) & ({name} | syntax.mentioned(listed) - own) or _may_grow_by_alias(name, rest):
        raise Unsupported(listed, f"The list {name}, or what it is made from, changes later. Use one loop.")
    if syntax.calls(listed, "laplace") and not _is_read_once(name, rest):
        raise Unsupported(listed, f"The noisy list {name} is read more than once. Do the work in one loop.")
    positions = {_scored_position(node, name) for node in syntax.walk(*rest)}
    copies: list[ast.ListComp] = []
    clause = listed.generators[0]
    is_map = len(listed.generators) == 1 and not clause.ifs

    def replacement(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Call(ast.Name("len"), [ast.Name(read)], []) if read == name and is_map:
                original = clause.iter if isinstance(clause.iter, ast.Name) else _indexed_list(clause.iter)
                if original:
                    return syntax.expression("len(LIST)", node, LIST=original)
            case ast.Subscript(ast.Name(read), index) if read == name:
                is_by_position = is_map and isinstance(clause.target, ast.Name) and _indexed_list(clause.iter)
                if is_by_position and ast.unparse(index) in positions:
                    return syntax.substituted(listed.elt, {ast.unparse(clause.target): index})
                return _element(listed, syntax.rewritten(index, replacement), node)
            case ast.Name(read) if read == name:
                copies.append(
                    _renamed(listed, {variable: names.fresh(variable) for variable in own if copies})
                )
                return copies[-1]
        return None

    return syntax.rewritten(ast.Module(rest, []), replacement).body


def _may_grow_by_alias(name: str, rest: Block) -> bool:
    """Whether a variable that is appended to may be another name for the list, and not a list of its own."""
    statements = list(syntax.statements(rest))
    growing = {addition[0] for each in statements if (addition := syntax.appended(each))}
    growing.update(
        ast.unparse(each.target)
        for each in statements
        if isinstance(each, ast.AugAssign) and isinstance(each.value, ast.List)
    )
    for statement in statements:
        match statement:
            case ast.Assign(_, ast.ListComp() | ast.Call(ast.Name("list"))):
                pass
            case ast.Assign([target], value) | ast.For(target, value):
                if name in syntax.mentioned(value) and growing & syntax.assigned(target).keys():
                    return True
            case ast.Assign() if name in syntax.mentioned(statement):
                if growing & syntax.assigned(statement).keys():
                    return True
    return False


def _is_read_once(name: str, rest: Block) -> bool:
    """Whether each value is looked at once at most: a second look would draw its noise again."""
    nodes = list(syntax.walk(*rest))
    lengths = [node for node in nodes if syntax.callee(node) == "len" and ast.unparse(node) == f"len({name})"]
    reads = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    if len(reads) - len(lengths) != 1:
        return False
    statement = next(s for s in rest if _is_read_back(name, [s]))
    own = syntax.own_expression(statement)
    if own is None or isinstance(statement, ast.While):
        return False
    looks = set(reads) - {part for length in lengths for part in syntax.walk(length)}
    return any(node in looks or _scored_position(node, name) for node in _evaluated_once(own))


def _evaluated_once(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of an expression that are evaluated once at most, apart from a list that is indexed."""
    yield node
    if aggregates.is_comprehension(node):
        yield from _evaluated_once(node.generators[0].iter)
    elif isinstance(node, ast.Subscript):
        yield from _evaluated_once(node.slice)
    elif not isinstance(node, ast.Lambda):
        yield from (part for child in ast.iter_child_nodes(node) for part in _evaluated_once(child))


def _scored_position(node: ast.AST, name: str) -> str | None:
    """The `i` of `max(range(len(NAME)), key=lambda i: NAME[i])`."""
    match node:
        case ast.Call(ast.Name("min" | "max"), [positions], [ast.keyword("key", ast.Lambda(given, key))]):
            variable = given.args[0].arg
            if _indexed_list(positions) == name and ast.unparse(key) == f"{name}[{variable}]":
                return variable
    return None


def _indexed_list(iterable: ast.expr) -> str | None:
    match iterable:
        case ast.Call(ast.Name("range"), [ast.Call(ast.Name("len"), [ast.Name(name)], [])], []):
            return name
    return None


def _element(listed: ast.ListComp, index: ast.expr, at: ast.AST) -> ast.expr:
    """`[f(x) for x in xs][i]` as `(lambda x: f(x))(xs[i])`."""
    match listed.generators:
        case [ast.comprehension(ast.Name(variable), ast.Name(original), [])]:
            template = f"(lambda {variable}: ITEM)(ALL[INDEX])"
            return syntax.expression(template, at, ITEM=listed.elt, ALL=original, INDEX=index)
    raise Unsupported(at, "This list cannot be indexed. Loop over the list that it is made from.")


def _renamed(listed: ast.ListComp, names: dict[str, str]) -> ast.ListComp:
    twin = copy.deepcopy(listed)
    for node in syntax.walk(twin):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return twin
