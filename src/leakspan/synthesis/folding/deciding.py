"""A loop that tests a sum for each candidate, as a plain function of those sums, for the prover.

Noise on each sum would grow with their number. The prover finds sparse vector or noisy max, whose noise does
not. Whatever is public in the loop is worked out before it, so the prover reads only numbers and labels.
"""

import ast
import copy
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from leakspan.synthesis.folding import trees
from leakspan.synthesis.folding.folds import ONE, Fold
from leakspan.synthesis.folding.reading import Read
from leakspan.synthesis.folding.requests import SUMS, Request
from leakspan.synthesis.folding.streams import Stream
from leakspan.synthesis.folding.trees import parsed, text
from leakspan.synthesis.frontend import syntax

# Sparse vector has the noise of about so many sums.
_FEW_REPEATS = ("1", "2", "3")
_WINDOWED = ("sum", "np.sum", "np.mean", "statistics.mean", "statistics.fmean")
_SEARCHES = {
    "next": "R = OTHER\nfor EACH in ALL:\n if TEST:\n  R = ITEM\n  break",
    "any": "R = False\nfor EACH in ALL:\n if TEST:\n  R = True\n  break",
    "all": "R = True\nfor EACH in ALL:\n if TEST:\n  R = False\n  break",
    "first": "R = []\nfor EACH in ALL:\n if len(R) >= OTHER: break\n if TEST: R.append(ITEM)",
}


@dataclass(frozen=True)
class Decision:
    """`text` defines the function `name` of the private list `sums`.

    In the new `body`, `request` stands for its call, with these `arguments`.
    """

    name: str
    sums: str
    text: str
    body: list[ast.stmt]
    request: Request
    arguments: str


def as_loop(
    statement: ast.stmt, is_search: Callable[[ast.GeneratorExp | ast.ListComp], bool], names: syntax.Names
) -> list[ast.stmt]:
    """`next`, `any`, `all` and `[…][:k]` over candidates stop early, which only a loop shows."""
    kind: str
    value = statement.value if isinstance(statement, ast.Assign | ast.Return) else None
    match value:
        case ast.Call(ast.Name("next" as kind), [ast.GeneratorExp() as made, other], []):
            pass
        case ast.Call(ast.Name("any" | "all" as kind), [ast.GeneratorExp() | ast.ListComp() as made], []):
            other = ONE
        case ast.Subscript(
            ast.ListComp() as made, ast.Slice(None, ast.Name() | ast.Constant() as other, None)
        ):
            kind = "first"
        case _:
            return [statement]
    if made.generators[1:] or not is_search(made):
        return [statement]
    (clause,), result = made.generators, names.fresh("found")
    own = {name: parsed(names.fresh(name)) for name in sorted(trees.own_names(made))}
    tests = [*clause.ifs, *{"any": [made.elt], "all": [syntax.negated(made.elt)]}.get(kind, [])]
    target, test, item = (
        trees.replaced(part, own) for part in (clause.target, parsed(trees.every(tests)), made.elt)
    )
    parts = {"R": result, "OTHER": other, "EACH": target, "ALL": clause.iter, "TEST": test, "ITEM": item}
    loop = syntax.build(_SEARCHES[kind], statement, **parts)  # type: ignore[arg-type]
    last = syntax.rewritten(statement, lambda node: parsed(result) if node is value else None)
    return syntax.placed(ast.parse(_code([*loop, last])), statement).body


def decision(
    function: ast.FunctionDef, requests: Sequence[Request], file: Read, names: syntax.Names
) -> Decision | None:
    for place, loop in enumerate(function.body):
        asked = [each for each in requests if each.repeats and each.name in syntax.mentioned(loop)]
        match loop, asked:
            case ast.For(), [Request(fold=Fold(stream=stream), repeats=[repeats]) as request] if (
                not stream.key
                and repeats not in _FEW_REPEATS
                and any(request.wanted == {statistic} for statistic in SUMS)
                and not any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(loop))
            ):
                found = _Slice(function, place, request, file, names).decision()
                if found is not None:
                    return found
    return None


def over_windows(file: Read, private: str, names: syntax.Names) -> Decision | None:
    """The same for a list of figures, if the function reads it only as a moving sum or mean, in one loop.

    The request's value is the window's start, stop and divisor.
    """
    name, windows, times = names.fresh("decided"), {}, syntax.assigned(file.function)
    aliases: dict[str, ast.Subscript] = {}

    def window(node: ast.expr) -> ast.Slice | None:
        match aliases.get(ast.unparse(node), node):
            case ast.Subscript(ast.Name(owner), ast.Slice(step=None) as span) if owner == private:
                return span
        return None

    def asked(span: ast.Slice, divisor: ast.expr) -> ast.expr:
        ends = [
            syntax.rewritten(each or ast.Constant(None), replacement)
            for each in (span.lower, span.upper, divisor)
        ]
        value = ast.Tuple(ends, ast.Load())
        windows[ast.unparse(value)] = value
        return parsed(f"{name}.total")

    def length(span: ast.Slice) -> ast.expr:
        return parsed(f"len(range(_{private}.size())[{ast.unparse(syntax.rewritten(span, replacement))}])")

    def replacement(node: ast.AST) -> ast.AST | list[ast.stmt] | None:
        match node:
            case ast.Assign([ast.Name(alias)], ast.Subscript() as value) if (
                window(value) and times[alias] == 1
            ):
                aliases[alias] = value
                return []
            case ast.BinOp(ast.Call(ast.Name("sum"), [part], []), ast.Div(), divisor) if span := window(part):
                return asked(span, divisor)
            case ast.Call(called, [part], []) if span := window(part):
                spelt = ast.unparse(called)
                if spelt == "len":
                    return length(span)
                if spelt in _WINDOWED:
                    return asked(span, ONE if spelt.endswith("sum") else length(span))
            case ast.Call(ast.Name("len"), [ast.Name(owner)]) if owner == private:
                return parsed(f"_{private}.size()")
        return None

    function = syntax.rewritten(file.function, replacement)
    loops = [each for each in function.body if name in syntax.mentioned(each)]
    if (
        len(windows) != 1
        or len(loops) != 1
        or trees.free_names(*function.body, *windows.values()) & {private, *aliases}
    ):
        return None
    fold = Fold("total", Stream(windows.popitem()[1]))
    request = Request(name, fold, loops[0], None, ("windows",), wanted={"total"})
    found = decision(function, [request], file, names)
    return found if found and isinstance(found.request.fold.stream.value, ast.Tuple) else None


class _Slice:
    def __init__(
        self, function: ast.FunctionDef, place: int, request: Request, file: Read, names: syntax.Names
    ) -> None:
        loop = function.body[place]
        assert isinstance(loop, ast.For)
        self._function, self._loop, self._request, self._names = function, loop, request, names
        self._before, self._after = function.body[:place], function.body[place + 1 :]
        self._file = {*file.constants, *file.helpers}
        self._constants = {k: v for k, v in file.constants.items() if isinstance(v, ast.Constant)}
        self._candidate = loop.target.id if isinstance(loop.target, ast.Name) else names.fresh("candidate")
        self._among = ast.unparse(loop.iter) if isinstance(loop.iter, ast.Name) else names.fresh("candidates")
        self._sum = names.fresh(min(request.wanted).replace("mean", "excess"))
        self._public: dict[str, tuple[str, bool]] = {}

    def decision(self) -> Decision | None:
        values = trees.bound(self._loop.target, parsed(self._candidate))
        if values is None or values.keys() & trees.changed(*self._loop.body):
            return None
        later = trees.free_names(*self._after, *self._loop.orelse)
        kept = {name: self._names.fresh(f"last_{name}") for name in sorted(values.keys() & later)}
        body = self._without_aliases(values, later)
        body = [
            *ast.parse("\n".join(f"{new} = {text(values[old])}" for old, new in kept.items())).body,
            *body,
        ]
        carried = trees.changed(*body)
        fold, body = self._as_one_sum(values, body, carried)
        tests = [
            node for node in syntax.walk(*body) if isinstance(node, ast.Compare) and self._reads_sum(node)
        ]
        stops = any(isinstance(node, ast.Break | ast.Return) for node in syntax.walk(*body))
        if (
            fold is None
            or trees.free_names(*fold.stream.parts()) & carried
            or self._loop.orelse[1:]
            or not all(isinstance(each, ast.Return) for each in self._loop.orelse)
            or not any(stops or trees.free_names(test) & carried for test in tests)
        ):
            return None
        request = replace(self._request, fold=fold, repeats=(), wanted={fold.statistic})
        request.among, request.candidate = parsed(self._among), self._candidate
        results = {name: kept.get(name, name) for name in sorted((carried | kept.keys()) & later)}
        return self._written(request, body, carried, results)

    def _without_aliases(self, values: dict[str, ast.expr], later: set[str]) -> list[ast.stmt]:
        """The loop's body in terms of the candidate. `values` gains the variables that only name a value."""
        name, times = self._request.name, syntax.assigned(self._loop)
        values |= {key: value for key, value in self._constants.items() if key not in times}

        def replacement(node: ast.AST) -> ast.AST | list[ast.stmt] | None:
            match node:
                case ast.Assign([ast.Name(alias)], _) if alias == name:
                    return []
                case ast.Attribute(ast.Name(owner)) if owner == name:
                    return parsed(self._sum)
                case ast.Assign([target], value):
                    given = trees.bound(target, syntax.rewritten(value, replacement)) or {}
                    changing = trees.changed(*self._loop.body)
                    if (
                        given
                        and not trees.free_names(*given.values()) & changing
                        and not given.keys() & {*later, *syntax.mentioned(*self._before), *seen}
                        and all(times[each] == 1 for each in given)
                        and not isinstance(value, ast.List)
                        and node in self._loop.body
                    ):
                        values.update(given)
                        return []
                case ast.Name(read, ast.Load()):
                    seen.add(read)
                    return copy.deepcopy(values.get(read))
            return None

        seen: set[str] = set()
        return syntax.rewritten(ast.Module(self._loop.body, []), replacement).body

    def _as_one_sum(
        self, values: dict[str, ast.expr], body: list[ast.stmt], carried: set[str]
    ) -> tuple[Fold | None, list[ast.stmt]]:
        """A public factor goes inside the sum. A mean is over a limit when the excesses sum to over 0."""
        (statistic,), stream = self._request.wanted, self._request.fold.stream
        value, *tests = (trees.replaced(part, values) for part in (stream.value, *stream.tests))
        value = ONE if statistic == "count" else value
        others: set[str | None] = set()

        def replacement(node: ast.AST) -> ast.AST | None:
            match node:
                case ast.Compare(left, [sign], [right]) if statistic == "mean":
                    form = ast.unparse(ast.Compare(ast.Name("{}"), [sign], [ast.Name("{}")]))
                    options = [
                        (left, right, form.format(self._sum, 0)),
                        (right, left, form.format(0, self._sum)),
                    ]
                case ast.BinOp(left, ast.Mult(), right) if statistic != "mean":
                    options = [(left, right, self._sum), (right, left, self._sum)]
                case _:
                    others.update([None] * (getattr(node, "id", "") == self._sum))
                    return None
            for own, other, result in options:
                if ast.unparse(own) == self._sum and not trees.free_names(other) & {*carried, self._sum}:
                    others.add(text(other))
                    return parsed(result)
            return None

        scaled = syntax.rewritten(ast.Module(body, []), replacement).body
        if len(others) == 1 and (other := others.pop()):
            value = parsed(f"{text(value)} {'-' if statistic == 'mean' else '*'} {other}")
            statistic, body = "total", scaled
        fold = Fold(statistic, replace(stream, value=value, tests=tuple(tests)))
        return None if statistic == "mean" else fold, body

    def _reads_sum(self, node: ast.AST) -> bool:
        return self._sum in trees.free_names(node)

    def _hoisted(self, tree: ast.Module, carried: set[str]) -> ast.Module:
        """Each public expression becomes a parameter: a list, if it depends on the candidate."""
        called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
        inner = {self._sum, *carried, *(name for node in ast.walk(tree) for name in trees.own_names(node))}

        def replacement(node: ast.AST) -> ast.AST | None:
            if not isinstance(node, ast.expr) or trees.free_names(node) & inner:
                return None
            if node in called or _is_literal(node):
                return node
            code, varies = ast.unparse(node), self._candidate in trees.free_names(node)
            if code not in self._public:
                is_own = code.isidentifier() and code not in self._file
                self._public[code] = code if is_own else self._names.fresh("given"), varies
            return parsed(self._public[code][0])

        return syntax.rewritten(tree, replacement)

    def _written(
        self, request: Request, body: list[ast.stmt], carried: set[str], results: dict[str, str]
    ) -> Decision:
        name, sums = (self._names.fresh(each) for each in (f"{self._function.name}_of_sums", f"{self._sum}s"))
        orelse = self._loop.orelse
        leaves = bool(orelse) or any(isinstance(node, ast.Return) for node in syntax.walk(*body))

        def marked(node: ast.AST) -> ast.AST | None:
            is_return = isinstance(node, ast.Return)
            return (
                ast.Return(parsed(f"1, {text(getattr(node, 'value', None) or parsed('None'))}"))
                if is_return
                else None
            )

        code = _code(syntax.rewritten(self._hoisted(ast.Module(body, []), carried), marked).body)
        starts, given = [], {}
        for variable in sorted(carried):
            earlier = [each for each in self._before if variable in trees.changed(each)]
            match earlier:
                case [*_, ast.Assign([ast.Name()], value)] if _is_literal(value):
                    # A best-so-far that starts at 0 or −1 stands for none yet. As a bar, it would cost noise.
                    is_record = ast.unparse(value) in ("0", "-1") and f"{self._sum} > {variable}:" in code
                    is_record &= f"{variable} = {self._sum}" in map(str.strip, code.split("\n"))
                    starts.append(f"{variable} = {'-math.inf' if is_record else ast.unparse(value)}")
                case _ if earlier or variable in syntax.mentioned(self._function.args):
                    given[variable] = variable
                case _ if variable in results.values():
                    starts.append(f"{variable} = None")
        lists = {self._sum: sums}
        for public, (variable, varies) in self._public.items():
            if varies:
                lists[variable] = self._names.fresh(f"{variable}s")
                each = f"[{public} for {self._candidate} in {self._among}]"
                given[lists[variable]] = f"list({self._among})" if public == self._candidate else each
            else:
                given[variable] = public
        over = f"zip({', '.join(lists.values())})" if lists.keys() - {self._sum} else sums
        ending, held = ", ".join(results.values()) or "None", ", ".join(results)
        lines = [
            *starts,
            f"for {', '.join(lists)} in {over}:",
            textwrap.indent(code, "    "),
            *([f"else:\n    return 2, ({ending})"] if orelse else []),
            f"return 0, ({ending})" if leaves else f"return {ending}",
        ]
        answer, (how, outcome) = f"{request.name}.decided", map(self._names.fresh, ("ending", "outcome"))
        calling = (
            []
            if self._among == ast.unparse(self._loop.iter)
            else [f"{self._among} = list({ast.unparse(self._loop.iter)})"]
        )
        calling.append(f"{request.name} = ...")
        if leaves:
            calling += [f"{how}, {outcome} = {answer}", f"if {how} == 1: return {outcome}"]
        calling += [f"{held} = {outcome if leaves else answer}"] * bool(held)
        calling += [f"if {how} == 2: {_code(orelse)}"] if orelse else []
        return Decision(
            name,
            sums,
            f"import math\ndef {name}({', '.join([sums, *given])}):\n"
            + textwrap.indent("\n".join(lines), "    "),
            [*self._before, *syntax.placed(ast.parse("\n".join(calling)), self._loop).body, *self._after],
            request,
            f"{{{', '.join(f'{key!r}: {value}' for key, value in given.items())}}}",
        )


def _is_literal(node: ast.expr) -> bool:
    code = ast.unparse(node).removeprefix("-")
    return isinstance(parsed(code), ast.Constant) or code in (
        "[]",
        "math.inf",
        "float('inf')",
        "float('-inf')",
    )


def _code(block: list[ast.stmt]) -> str:
    return ast.unparse(ast.fix_missing_locations(ast.Module(block, [])))
