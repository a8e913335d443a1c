"""Comprehensions and `sum`, `min`, `max`, `any`, `all`, `next` and `len`, spelt out as loops."""

import ast
import copy
from collections.abc import Callable
from typing import TypeAlias, TypeGuard

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.syntax import build

Block: TypeAlias = list[ast.stmt]
Comprehension: TypeAlias = ast.ListComp | ast.GeneratorExp

_RESULT_NAMES = {"sum": "total", "max": "largest", "min": "smallest", "next": "first", "len": "count"}
_PLAIN_NODES = (
    ast.Name | ast.BinOp | ast.UnaryOp | ast.Tuple | ast.Add | ast.Sub | ast.Mult | ast.unaryop | ast.cmpop
)


def is_comprehension(node: ast.AST) -> TypeGuard[Comprehension]:
    return isinstance(node, ast.ListComp | ast.GeneratorExp)


def is_aggregate(node: ast.AST) -> bool:
    match node:
        case ast.ListComp() | ast.Call(ast.Name("sum" | "any" | "all" | "next")):
            return True
        case ast.Call(ast.Name("min" | "max" | "list"), [_]) | ast.Call(ast.Name("len"), [ast.ListComp()]):
            return True
    return False


def can_assign(name: str, value: ast.expr) -> bool:
    """Whether the loop that computes `value` can work in the variable that it is assigned to."""
    return is_aggregate(value) and name not in syntax.mentioned(value)


def result_name(node: ast.expr) -> str:
    return _RESULT_NAMES.get(syntax.callee(node) or "", "result")


def cannot_fail_on_data(comprehension: Comprehension, parameters: set[str]) -> bool:
    """Whether no value of the data can make the list fail, so that it may be computed late or in part.

    `parameters` are those that are never assigned to. A draw is safe because it stays in the program,
    where a scale that the data could spoil prevents a proof.
    """
    match comprehension.generators:
        case [ast.comprehension(target, iterable, [])] if not is_comprehension(iterable):
            known = (parameters - {"epsilon"}) | set(syntax.assigned(target))
        case _:
            return False

    def is_safe(node: ast.AST) -> bool:
        match node:
            case ast.Call(ast.Name("laplace")) | ast.Constant(int()) | ast.expr_context():
                return True
            case ast.Call(ast.Name("min" | "max"), [_, _] as arguments, []):
                return all(map(is_safe, arguments))
            case ast.Call(ast.Name("abs" | "len" | "range" | "enumerate" | "zip"), arguments, []):
                return all(map(is_safe, arguments))
            case ast.Subscript(ast.Name(listed), ast.Name(index)):
                return (index, f"range(len({listed}))") == (ast.unparse(target), ast.unparse(iterable))
            case ast.Compare(left, [_], [right]):
                return is_safe(left) and is_safe(right)
            case ast.Name(name):
                return name in known
        return isinstance(node, _PLAIN_NODES) and all(map(is_safe, ast.iter_child_nodes(node)))

    return is_safe(comprehension.elt) and is_safe(iterable)


def with_enumerate_inside(loop: ast.For, names: syntax.Names) -> ast.For | None:
    """`enumerate([f(x) for x in xs])` as `((i, f(x)) for i, x in enumerate(xs))`, with the same brackets."""
    match loop.iter:
        case ast.Call(ast.Name("enumerate"), [inner, *start], keywords) if is_comprehension(inner):
            if len(inner.generators) != 1 or inner.generators[0].ifs:
                raise Unsupported(loop, "Loop over the original list, and filter with an if.")
            position, pairs = names.fresh("position"), copy.deepcopy(inner)
            (clause,) = pairs.generators
            pairs.elt = syntax.expression("(POSITION, ITEM)", loop, POSITION=position, ITEM=inner.elt)
            clause.target = ast.Tuple([ast.Name(position, ast.Store()), clause.target], ast.Store())
            clause.iter = ast.Call(ast.Name("enumerate", ast.Load()), [clause.iter, *start], keywords)
            unwrapped = copy.copy(loop)
            unwrapped.iter = syntax.placed(pairs, loop)
            return unwrapped
    return None


class Loops:
    """Writes the loops. With `parameters`, it refuses to compute lazily a list that could fail."""

    def __init__(self, names: syntax.Names, parameters: set[str] | None) -> None:
        self._names = names
        self._parameters = parameters

    def expand(self, node: ast.expr, result: str) -> Block:
        """Statements that leave the value of the aggregate in the variable `result`."""

        def each(iterable: ast.expr, template: str) -> Block:
            return self._over(iterable, lambda item: build(template, node, R=result, ITEM=item))

        def start(value: str) -> Block:
            return build(f"R = {value}", node, R=result)

        match node:
            case ast.ListComp():
                return start("[]") + each(node, "R.append(ITEM)")
            case ast.Call(ast.Name("list"), [iterable], []):
                return start("[]") + each(iterable, "R.append(ITEM)")
            case ast.Call(ast.Name("sum"), [iterable], []):
                return start("0") + each(iterable, "R += ITEM")
            case ast.Call(ast.Name("sum"), [iterable, ast.Constant(int() | float()) as initial], []):
                return build("R = INITIAL", node, R=result, INITIAL=initial) + each(iterable, "R += ITEM")
            case ast.Call(ast.Name("len"), [iterable], []):
                # The items are not needed, but computing them can fail.
                computing = "" if self._parameters is None else f"{self._names.fresh('item')} = ITEM\n"
                return start("0") + each(iterable, computing + "R += 1")
            case ast.Call(ast.Name("any"), [iterable], []):
                self._check_can_stop(iterable)
                return start("False") + each(iterable, "if ITEM:\n R = True\n break")
            case ast.Call(ast.Name("all"), [iterable], []):
                self._check_can_stop(iterable)
                return start("True") + each(iterable, "if not ITEM:\n R = False\n break")
            case ast.Call(ast.Name("next"), [ast.GeneratorExp() as iterable, default], []):
                self._check_can_stop(iterable)
                self._check_can_be_early(default)
                return build("R = DEFAULT", node, R=result, DEFAULT=default) + each(
                    iterable, "R = ITEM\nbreak"
                )
            case ast.Call(ast.Name("min" | "max" as name), [iterable], keywords):
                return self._extreme(name, iterable, {k.arg: k.value for k in keywords}, result)
        raise Unsupported(node, "These arguments are not supported; next() needs a default. Write a loop.")

    def fused(self, loop: ast.For) -> Block:
        """A loop over a comprehension, as a loop over what the comprehension reads."""
        self._check_can_stop(loop.iter)
        if syntax.mentioned(loop.iter) & syntax.changed(loop.target, *loop.body):
            raise Unsupported(loop, "The loop changes a variable that its list is made from. Rename one.")

        def body(item: ast.expr) -> Block:
            return [*build("TARGET = ITEM", loop, TARGET=loop.target, ITEM=item), *loop.body]

        return self._over(loop.iter, body)

    def _over(self, iterable: ast.expr, body: Callable[[ast.expr], Block]) -> Block:
        if not is_comprehension(iterable):
            item = self._names.fresh("i" if syntax.callee(iterable) == "range" else "item")
            block = body(syntax.expression(item, iterable))
            return build("for ITEM in ALL:\n BODY", iterable, ITEM=item, ALL=iterable, BODY=block)
        block = body(iterable.elt)
        for clause in reversed(iterable.generators):
            for test in reversed(clause.ifs):
                block = build("if TEST:\n BODY", iterable, TEST=test, BODY=block)
            block = build(
                "for ITEM in ALL:\n BODY", iterable, ITEM=clause.target, ALL=clause.iter, BODY=block
            )
        return block

    def _extreme(
        self, name: str, iterable: ast.expr, options: dict[str | None, ast.expr], result: str
    ) -> Block:
        key, default = options.pop("key", None), options.pop("default", None)
        if options or not isinstance(key, ast.Lambda | None):
            raise Unsupported(iterable, f"Write the key of {name}() as a lambda.")
        if key is not None:
            self._check_can_be_lazy(iterable)
        if default is not None:
            self._check_can_be_early(default)
        empty = self._names.fresh("empty")
        best = result if key is None else self._names.fresh(f"{_RESULT_NAMES[name]}_key")
        test = f"if EMPTY or SCORE {'>' if name == 'max' else '<'} BEST:\n BEST = SCORE\n"
        template = test + ("" if key is None else " R = ITEM\n") + "EMPTY = False"

        def body(item: ast.expr) -> Block:
            steps: Block = []
            score = item = self._named(item, "item", steps)
            if key is not None:
                score = self._named(syntax.substituted(key.body, {key.args.args[0].arg: item}), "key", steps)
            return steps + build(template, item, EMPTY=empty, SCORE=score, BEST=best, R=result, ITEM=item)

        names = {"R": result, "BEST": best, "EMPTY": empty}
        start = build("R = DEFAULT", iterable, DEFAULT=default or syntax.expression("0", iterable), **names)
        start += build("EMPTY = True" if key is None else "EMPTY = True\nBEST = 0", iterable, **names)
        failure = f"if EMPTY: raise ValueError('{name}() of an empty list')" if default is None else ""
        return start + self._over(iterable, body) + build(failure, iterable, **names)

    def _named(self, value: ast.expr, preferred: str, steps: Block) -> ast.expr:
        if isinstance(value, ast.Name):
            return value
        name = self._names.fresh(preferred)
        steps += build("NAME = VALUE", value, NAME=name, VALUE=value)
        return syntax.expression(name, value)

    def _check_can_be_early(self, default: ast.expr) -> None:
        """The loop computes the default before the list, and Python after, so the default must not fail."""
        match default:
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
                pass
            case ast.Name(name) | ast.Call(ast.Name("len"), [ast.Name(name)], []) if name in (
                self._parameters or ()
            ):
                pass
            case _ if self._parameters is not None:
                raise Unsupported(default, "Make this default a literal, a parameter or its len().")

    def _check_can_stop(self, iterable: ast.expr) -> None:
        if is_comprehension(iterable) and len(iterable.generators) > 1:
            raise Unsupported(iterable, "Use one `for` in this comprehension, or write the loops out.")
        self._check_can_be_lazy(iterable)

    def _check_can_be_lazy(self, iterable: ast.expr) -> None:
        eager = self._parameters is not None and isinstance(iterable, ast.ListComp)
        if (
            eager
            and is_comprehension(iterable)
            and not cannot_fail_on_data(iterable, self._parameters or set())
        ):
            raise Unsupported(iterable, "Write a generator here, in round brackets, or a loop.")
