"""Lists, arrays and columns that hold one value for each person, as expressions in that person's items."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.folding import trees
from leakspan.synthesis.folding.facts import is_truth
from leakspan.synthesis.folding.trees import parsed, text
from leakspan.synthesis.frontend import syntax

IN_GROUP = "_those_with_the_key"
_PLACE = "_place_in_the_list"
_ARRAYS = ("np.array", "np.asarray", "pandas.Series", "pandas.DataFrame")
_ELEMENTWISE = {
    "np.clip": "min(max({0}, {1}), {2})",
    "np.minimum": "min({0}, {1})",
    "np.maximum": "max({0}, {1})",
    "np.where": "{1} if {0} else {2}",
    "np.square": "{0} ** 2",
    "np.digitize": "np.digitize({0}, {1})",
    **dict.fromkeys(["abs", "np.abs"], "abs({0})"),
    **{
        f"np.{name}": f"np.{name}({{0}})" for name in ("exp", "log", "log1p", "sqrt", "floor", "sign", "tanh")
    },
    ".clip": "min(max({0}, {1}), {2})",
    ".abs": "abs({0})",
    ".isin": "{0} in {1}",
    ".between": "{1} <= {0} <= {2}",
    ".fillna": "{1} if {0} is None else {0}",
    ".notna": "{0} is not None",
    ".isna": "{0} is None",
    ".astype": "{1}({0})",
    ".round": "round({0}, {1})",
    ".notnull": "{0} is not None",
    ".isnull": "{0} is None",
    "np.isnan": "{0} is None",
    "pandas.isna": "{0} is None",
    "pandas.notna": "{0} is not None",
    **{
        f".{name}": f"{{0}} {sign} {{1}}"
        for name, sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items()
    },
}
_ACCESSORS = {
    **{f"dt.{name}": f"{{0}}.{name}" for name in ("year", "month", "day", "days")},
    **dict.fromkeys(["dt.weekday", "dt.dayofweek"], "{0}.weekday()"),
    **{f"str.{name}": f"{{0}}.{name}()" for name in ("lower", "upper", "strip", "title")},
    **{f"str.{name}": f"{{0}}.{name}({{1}})" for name in ("startswith", "endswith")},
    "dt.date": "{0}",
    "str.len": "len({0})",
}
_NOT_COLUMNS = ("size", "shape", "empty", "index", "columns", "iloc", "T", "dt", "str")
_NAMED_BOUNDS = ["lower", "upper"], ["a_min", "a_max"], ["min", "max"]


@dataclass(frozen=True)
class Stream:
    """The `value` of each person who passes the `tests`, under a `key` if it is grouped.

    Arithmetic on an `array` is on each value. An `ordered` one has been sorted.
    """

    value: ast.expr
    tests: tuple[ast.expr, ...] = ()
    key: ast.expr | None = None
    array: bool = True
    ordered: bool = False

    def where(self, *tests: ast.expr) -> "Stream":
        known = {ast.unparse(test): test for test in (*self.tests, *tests)}
        return replace(self, tests=tuple(known.values()))

    def mapped(self, change: Callable[[ast.expr], ast.expr]) -> "Stream":
        tests = tuple(map(change, self.tests))
        return replace(self, tests=tests, key=self.key and change(self.key), value=change(self.value))

    def parts(self) -> list[ast.expr]:
        return [self.value, *self.tests, *([self.key] if self.key else [])]

    @property
    def filter(self) -> list[str]:
        return list(map(ast.unparse, self.tests))


def stream(node: ast.expr, known: Mapping[str, Stream]) -> Stream | None:
    """The expression as a stream, or None if it is not one. `known` has the variables that are."""

    def inner(part: ast.expr) -> Stream | None:
        return stream(part, known)

    match node:
        case ast.Name(name):
            return known.get(name)
        case ast.ListComp(value, [clause]) | ast.GeneratorExp(value, [clause]) if (
            over := inner(clause.iter)
        ) and not over.key:
            values = trees.bound(clause.target, over.value) or {}
            tests = [trees.replaced(test, values) for test in clause.ifs]
            return Stream(trees.replaced(value, values), over.tests, array=False).where(*tests)
        case ast.Subscript(ast.Attribute(owner, "loc"), ast.Tuple([mask, column])):
            return inner(parsed(f"{text(owner)}[{text(mask)}][{text(column)}]"))
        case ast.Subscript(ast.Attribute(owner, "loc") | owner, index) if over := inner(owner):
            if isinstance(index, ast.Constant) and isinstance(index.value, str):
                return replace(over, value=column_of(over.value, index.value))
            return over.where(*kept.tests, kept.value) if (kept := inner(index)) else None
        case ast.Attribute(ast.Attribute(owner, kind), name) | ast.Call(
            ast.Attribute(ast.Attribute(owner, kind), name), _, []
        ) if form := _ACCESSORS.get(f"{kind}.{name}"):
            return _elementwise(form, [owner, *getattr(node, "args", [])], known, None)
        case ast.Attribute(owner, name) if name not in _NOT_COLUMNS and (over := inner(owner)):
            cells = replace(over, value=column_of(over.value, name))
            return (
                over if name == "values" else cells if isinstance(over.value, ast.Name | ast.Dict) else None
            )
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as operator, right):
            word = "and" if isinstance(operator, ast.BitAnd) else "or"
            return _elementwise(f"bool({{0}} {word} {{1}})", [left, right], known, node)
        case ast.UnaryOp(ast.Invert() | ast.USub() as operator, operand):
            return _elementwise(
                "-{0}" if isinstance(operator, ast.USub) else "not {0}", [operand], known, node
            )
        case ast.BinOp(left, operator, right):
            form = ast.unparse(ast.BinOp(ast.Name("{0}"), operator, ast.Name("{1}")))
            return _elementwise(form, [left, right], known, node)
        case ast.Compare(left, [comparison], [right]) if not isinstance(
            comparison, ast.In | ast.NotIn | ast.Is | ast.IsNot
        ):
            form = ast.unparse(ast.Compare(ast.Name("{0}"), [comparison], [ast.Name("{1}")]))
            return _elementwise(form, [left, right], known, node)
        case ast.Call(ast.Attribute(owner, method)) if over := inner(owner):
            return _method(over, method, node, known)
        case ast.Call():
            return _called(node, known)
    return None


def without_places(node: ast.expr, known: Mapping[str, Stream], at: ast.AST) -> ast.expr:
    """In a loop over places, `xs[i]` is the person's own item. Any other use of `i` is refused."""

    def replacement(part: ast.AST) -> ast.AST | None:
        match part:
            case ast.Subscript(owner, ast.Name(name)) if name == _PLACE and (over := stream(owner, known)):
                return over.value if _is_everybody(over) else None
            case ast.Name(name) if name == _PLACE:
                raise Unsupported(at, "A person's place in the list may serve only to read their own items.")
        return None

    return syntax.rewritten(node, replacement)


def _is_everybody(people: Stream) -> bool:
    return not (people.tests or people.ordered or people.key)


def column_of(row: ast.expr, name: str) -> ast.expr:
    """`{**row, "added": value}` stands for a frame that was given a column."""
    match row:
        case ast.Dict([None, ast.Constant(added)], [earlier, value]):
            return value if added == name else column_of(earlier, name)
    return parsed(f"{text(row)}[{name!r}]")


def with_column(frame: Stream, name: str, value: ast.expr, known: Mapping[str, Stream]) -> Stream:
    """A column that holds only some of the frame's people is missing for the others."""
    added = stream(value, known) or Stream(value)
    others = [test for test in added.tests if ast.unparse(test) not in frame.filter]
    cell = text(added.value) + f" if {trees.every(others)} else None" * bool(others)
    return replace(frame, value=parsed(f"{{**{text(frame.value)}, {name!r}: {cell}}}"))


def _method(over: Stream, method: str, call: ast.Call, known: Mapping[str, Stream]) -> Stream | None:
    assert isinstance(call.func, ast.Attribute)
    match method, call.args, call.keywords:
        case "to_numpy" | "copy" | "tolist" | "to_list", [], []:
            return replace(over, array="list" not in method)
        case "items", [], [] if over.key:
            return over
        case "itertuples", [], _:
            return over
        case "iterrows", [], []:
            return replace(over, value=parsed(f"(None, {text(over.value)})"))
        case "dropna", [], [] if not isinstance(over.value, ast.Name | ast.Dict):
            return over.where(parsed(f"{text(over.value)} is not None"))
        case "dropna", [], [ast.keyword("subset", ast.List(names))] if _are_texts(names):
            cells = (column_of(over.value, ast.literal_eval(name)) for name in names)
            return over.where(*(parsed(f"{text(cell)} is not None") for cell in cells))
        case "assign", [], added if not any(
            isinstance(each.value, ast.Lambda) or not each.arg for each in added
        ):
            for each in added:
                over = with_column(over, each.arg or "", each.value, known)
            return over
        case "astype", [ast.Constant("int" | "int64" | "float" | "float64" | "bool" as kind)], []:
            return replace(over, value=parsed(f"{kind.removesuffix('64')}({text(over.value)})"))
        case "astype", [kind], [] if not isinstance(kind, ast.Name):
            return None
        case "groupby", [by], [] | [ast.keyword("observed")]:
            keys = [
                Stream(column_of(over.value, ast.literal_eval(each)))
                if _are_texts([each])
                else stream(each, known)
                for each in (by.elts if isinstance(by, ast.List) else [by])
            ]
            if found := [each for each in keys if each and all(keys)]:
                over = over.where(*(test for each in found for test in each.tests))
                return replace(over, key=parsed(", ".join(text(each.value) for each in found)))
        case "apply" | "map", [function], [] | [ast.keyword("axis", ast.Constant(1 | "columns"))] if (
            not over.key
        ):
            return replace(over, value=_applied(function, over.value))
    return _listed(f".{method}", [call.func.value], call, known)


def _are_texts(nodes: Sequence[ast.expr]) -> bool:
    return all(isinstance(node, ast.Constant) and isinstance(node.value, str) for node in nodes)


def _cut(over: Stream, call: ast.Call) -> Stream:
    given = dict(zip(("x", "bins"), call.args, strict=False)) | {k.arg or "": k.value for k in call.keywords}
    side = {"True": "left", "False": "right"}.get(ast.unparse(given.pop("right", ast.Constant(True))))
    bins, labels = (given.get(name, ast.Constant(None)) for name in ("bins", "labels"))
    if not side or len(call.args) > 2 or len(given) != 3 or ast.Constant in (type(bins), type(labels)):
        raise Unsupported(call, "Give pandas.cut a list of edges and a list of labels, and at most `right`.")
    place = f"bisect.bisect_{side}({text(bins)}, {text(over.value)})"
    return replace(over, value=parsed(f"[None, *{text(labels)}, None][{place}]"))


def _called(call: ast.Call, known: Mapping[str, Stream]) -> Stream | None:
    function, found = syntax.callee(call) or "", [stream(each, known) for each in call.args]
    match function, found:
        case "list" | "tuple" | "sorted" | "np.sort", [Stream() as over] if not call.keywords:
            return replace(over, array=function == "np.sort", ordered=over.ordered or "sort" in function)
        case _, [Stream() as over] if function in _ARRAYS:
            return replace(over, array=True)
        case _, [Stream(key=ast.expr() as key) as over, None] if function == IN_GROUP:
            return replace(over, key=None).where(ast.Compare(key, [ast.Eq()], [call.args[1]]))
        case "pandas.cut", [Stream() as over, *_]:
            return _cut(over, call)
        case "range", [None] if syntax.callee(call.args[0]) == "len":
            measured = stream((getattr(call.args[0], "args", []) or [ast.Constant(0)])[0], known)
            return Stream(parsed(_PLACE), array=False) if measured and _is_everybody(measured) else None
        case "enumerate", [Stream() as over] if _is_everybody(over):
            return Stream(parsed(f"{_PLACE}, {text(over.value)}"), array=False)
        case "map", [None, Stream() as over]:
            return Stream(_applied(call.args[0], over.value), over.tests, array=False)
        case "filter", [None, Stream() as over]:
            return over.where(_applied(call.args[0], over.value))
        case "zip", [*zipped] if any(zipped):
            streams = [
                each
                for each in zipped
                if each and each.filter == (zipped[0] or each).filter and not each.ordered
            ]
            if len(streams) < len(zipped):
                raise Unsupported(
                    call,
                    "Only lists with the same people in the same order can be zipped. Name each of them as "
                    "private.",
                )
            return Stream(
                ast.Tuple([each.value for each in streams], ast.Load()), streams[0].tests, array=False
            )
    return _listed(function, [], call, known)


def _listed(
    function: str, first: list[ast.expr], call: ast.Call, known: Mapping[str, Stream]
) -> Stream | None:
    operands, named = [*first, *call.args], {each.arg or "": each.value for each in call.keywords}
    if function.endswith("clip"):
        names = next((names for names in _NAMED_BOUNDS if named.keys() <= set(names)), [])
        operands += [named.pop(name, ast.Constant(None)) for name in names[len(operands) - 1 :]]
        ends = zip(operands[1:], ["-math.inf", "math.inf"], strict=False)
        operands[1:] = [parsed(open_end) if ast.unparse(end) == "None" else end for end, open_end in ends]
    form = _ELEMENTWISE.get(function, "")
    if not form or named or sum(f"{{{k}}}" in form for k in range(3)) != len(operands):
        return None
    return _elementwise(form, operands, known, None)


def _elementwise(
    form: str, operands: Sequence[ast.expr], known: Mapping[str, Stream], operator: ast.expr | None
) -> Stream | None:
    found = [stream(operand, known) for operand in operands]
    streams = [each for each in found if each]
    if not streams:
        return None
    if operator is not None and not all(each.array for each in streams):
        raise Unsupported(
            operator, "This works on a whole list of people. Write it inside the comprehension."
        )
    if form == "{0} + {1}" and all(each and is_truth(each.value) for each in found):
        form = "{0} or {1}"  # That is what NumPy makes of two arrays of truths.
    values = [text(each.value if each else operand) for each, operand in zip(found, operands, strict=True)]
    return Stream(parsed(form.format(*values))).where(*(test for each in streams for test in each.tests))


def _applied(function: ast.expr, value: ast.expr) -> ast.expr:
    match function:
        case ast.Lambda(ast.arguments(args=[parameter]), body):
            return trees.replaced(body, {parameter.arg: value})
        case ast.Constant(None):
            return value
        case ast.Dict() | ast.DictComp() | ast.Call():
            return parsed(f"{text(function)}.get({text(value)})")
    return parsed(f"{text(function)}({text(value)})")
