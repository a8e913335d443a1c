"""A loop over people, as what each of them adds to each variable."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.folding import trees
from leakspan.synthesis.folding.streams import Stream
from leakspan.synthesis.folding.trees import parsed, text
from leakspan.synthesis.frontend import syntax

_ONLY_ADDS = (
    "A loop over people may set its own variables, test, and add to totals, dictionaries or lists. "
    "Move any other work on one person into a function that returns a value."
)


@dataclass(frozen=True)
class Addition:
    """The stream is added to the variable `to`, under its key if it has one; or is `appended` to it."""

    to: str
    stream: Stream
    at: ast.stmt
    appended: bool = False


def additions(loop: ast.For, people: Stream) -> tuple[list[Addition], set[str]]:
    """What the loop adds, and its own variables."""
    values = trees.bound(loop.target, people.value)
    if values is None or loop.orelse:
        raise Unsupported(loop, _ONLY_ADDS)
    found, _ = _block(loop.body, dict(values))
    own = {*syntax.assigned(loop)} - {each.to for each in found}
    for each in found:
        # Own variables have been replaced by their values, unless they are read before they are set.
        for name in sorted(
            trees.free_names(*each.stream.parts()) & (trees.changed(loop) - trees.free_names(people.value))
        ):
            raise Unsupported(
                each.at,
                f"{name} carries something from one person to the next. Add up counts or sums in the loop, "
                "and decide after it.",
            )
    within = [
        replace(each, stream=replace(each.stream, tests=(*people.tests, *each.stream.tests)))
        for each in found
    ]
    return within, own


def _block(block: Sequence[ast.stmt], values: dict[str, ast.expr]) -> tuple[list[Addition], ast.expr | None]:
    """The additions, and the condition for reaching the end of the block: None if that is sure."""
    found: list[Addition] = []
    reached: list[ast.expr] = []
    for statement in block:
        match statement:
            case ast.Continue():
                return found, parsed("False")
            case ast.Pass() | ast.If(
                ast.Compare(_, [ast.NotIn()]), [ast.Assign([ast.Subscript()], ast.Constant(0))], []
            ):
                continue
            case ast.If() if adding := _starts_or_adds(statement):
                added, passes = _simple(adding, values), None
            case ast.If():
                added, passes = _branches(statement, values)
            case _:
                added, passes = _simple(statement, values), None
        found += [
            replace(each, stream=replace(each.stream, tests=(*reached, *each.stream.tests))) for each in added
        ]
        reached += [passes] if passes else []
        for value in values.values():
            syntax.check_size(value)
    return found, parsed(trees.every(reached)) if reached else None


def _simple(statement: ast.stmt, values: dict[str, ast.expr]) -> list[Addition]:
    def known(node: ast.expr) -> ast.expr:
        return trees.replaced(node, values)

    match statement:
        case ast.Assign([target], ast.BinOp(left, operator, amount)) if (
            _is_its_own_value(target, left) and getattr(target, "id", "") not in values
        ):
            return _simple(ast.copy_location(ast.AugAssign(target, operator, amount), statement), values)  # type: ignore[arg-type]
        case ast.AugAssign(ast.Name(name), operator, amount) if name in values:
            values[name] = ast.BinOp(values[name], operator, known(amount))
            return []
        case ast.AugAssign(
            ast.Name(name) | ast.Subscript(ast.Name(name)) as target, ast.Add() | ast.Sub(), amount
        ) if name not in values:
            value = known(amount if isinstance(statement.op, ast.Add) else parsed(f"-{text(amount)}"))
            return [
                Addition(
                    name,
                    Stream(value, key=known(target.slice) if isinstance(target, ast.Subscript) else None),
                    statement,
                )
            ]
        case ast.Assign([target], value) if (given := trees.bound(target, known(value))) is not None:
            values.update(given)
            return []
        case ast.Expr(
            ast.Call(
                ast.Attribute(
                    ast.Subscript(ast.Name(name), key)
                    | ast.Call(ast.Attribute(ast.Name(name), "setdefault"), [key, ast.List([])]),
                    "append",
                ),
                [value],
            )
        ) if name not in values:
            return [
                Addition(name, Stream(known(value), key=known(key), array=False), statement, appended=True)
            ]
        case ast.Expr() if (appended := syntax.appended(statement)) and appended[0] not in values:
            return [Addition(appended[0], Stream(known(appended[1]), array=False), statement, appended=True)]
    raise Unsupported(statement, _ONLY_ADDS)


def _starts_or_adds(branch: ast.If) -> ast.AugAssign | None:
    """`if key in totals: totals[key] += x`, with `else: totals[key] = x`, is its first branch."""
    match branch.test:
        case ast.Compare(key, [ast.In() | ast.NotIn() as sign], [totals]):
            sides, total = [branch.body, branch.orelse], ast.Subscript(totals, key)
            match sides if isinstance(sign, ast.In) else sides[::-1]:
                case [[ast.AugAssign(target, ast.Add(), amount) as adding], [ast.Assign([started], first)]]:
                    is_alike = trees.same(target, total) and trees.same(started, total)
                    return adding if is_alike and trees.same(amount, first) else None
    return None


def _is_its_own_value(target: ast.expr, value: ast.expr) -> bool:
    match target, value:
        case ast.Subscript(owner, key), ast.Call(ast.Attribute(same, "get"), [asked, ast.Constant(0)]):
            return trees.same(owner, same) and trees.same(key, asked)
    return trees.same(target, value)


def _branches(branch: ast.If, values: dict[str, ast.expr]) -> tuple[list[Addition], ast.expr | None]:
    test, sides = trees.replaced(branch.test, values), (dict(values), dict(values))
    (then, passes), (otherwise, else_passes) = _block(branch.body, sides[0]), _block(branch.orelse, sides[1])

    def either(first: ast.expr, second: ast.expr) -> ast.expr:
        return first if trees.same(first, second) else ast.IfExp(test, first, second)

    for name in {**sides[0], **sides[1]}:
        values[name] = either(*(side.get(name, ast.Name(name, ast.Load())) for side in sides))
    found = []
    for mine in then:
        # A person takes one branch, so two additions to one variable are one, and are paid for once.
        twin = next(
            (
                each
                for each in otherwise
                if (each.to, each.stream.key is None) == (mine.to, mine.stream.key is None)
            ),
            None,
        )
        if twin is None:
            found.append(replace(mine, stream=replace(mine.stream, tests=(test, *mine.stream.tests))))
            continue
        otherwise.remove(twin)
        one, other = mine.stream, twin.stream
        tests = (
            [either(*(parsed(trees.every(each.tests)) for each in (one, other)))]
            if one.tests or other.tests
            else []
        )
        key = either(one.key, other.key) if one.key and other.key else None
        found.append(replace(mine, stream=Stream(either(one.value, other.value), tuple(tests), key, False)))
    fails = parsed(f"not {text(test)}")
    found += [
        replace(each, stream=replace(each.stream, tests=(fails, *each.stream.tests))) for each in otherwise
    ]
    if passes and ast.unparse(passes) == "False" and not else_passes:
        return found, fails
    true = parsed("True")
    return found, either(passes or true, else_passes or true) if passes or else_passes else None


def keys_of(container: ast.expr | None) -> str | None:
    """The keys of a list or a dictionary of totals, from how it was made; "" if it is empty."""
    match container:
        case (
            ast.Dict([]) | ast.Call(ast.Name("Counter" | "dict"), []) | ast.Call(ast.Name("defaultdict"), [_])
        ):
            return ""
        case ast.Dict(keys) if all(keys):
            return ast.unparse(ast.List([key for key in keys if key], ast.Load()))
        case ast.DictComp(key, _, [ast.comprehension(target, listed, [])]) if trees.same(key, target):
            return ast.unparse(listed)
        case ast.DictComp(key, _, clauses):
            return ast.unparse(ast.ListComp(key, clauses))
        case ast.Call(ast.Attribute(ast.Name("dict"), "fromkeys"), [listed, *_]):
            return ast.unparse(listed)
        case ast.BinOp(ast.List([_]), ast.Mult(), count) | ast.Call(
            ast.Attribute(ast.Name("np"), "zeros"), [count]
        ):
            return f"range({ast.unparse(count)})"
        case ast.List([_, *_]) | ast.ListComp():
            return f"range(len({ast.unparse(container)}))"
    return None
