"""Answers by key are dictionaries, where pandas gives a Series. This writes what pandas would do with them.

Iterating over a Series gives its values, and over a dictionary its keys, so no use may be left as it stands.
A frame of answers is a dictionary of such dictionaries, by column.
"""

import ast
import contextlib
from collections.abc import Mapping

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.folding import trees
from leakspan.synthesis.folding.folds import Folds
from leakspan.synthesis.folding.trees import parsed, text
from leakspan.synthesis.frontend import syntax

SERIES, FRAME, LIST, BY_KEY, BY_PLACE = "series", "frame", "list", "loc", "iloc"

# In these forms S is the Series, and A an argument, which is read once.
_VALUES = "list(S.values())"
_KNOWN = "[_value for _value in S.values() if _value == _value]"
_RANKED = "sorted(S.items(), key=lambda _pair: (_pair[1] != _pair[1], {}_pair[1]))"
_RISING, _FALLING = _RANKED.format(""), _RANKED.format("-")
_METHODS: Mapping[str, tuple[str, str | None]] = {
    **{f"{name}()": (f"{name}({_KNOWN})", None) for name in ("sum", "min", "max", "any", "all")},
    **{f"{name}()": (f"statistics.{name}({_KNOWN})", None) for name in ("mean", "median")},
    **dict.fromkeys(["tolist()", "to_list()"], (_VALUES, None)),
    **dict.fromkeys(["to_numpy()", "values"], (f"np.array({_VALUES})", None)),
    **dict.fromkeys(["index", "keys()"], ("list(S)", LIST)),
    **dict.fromkeys(["sort_values()", "sort_values(ascending=True)"], (f"dict({_RISING})", SERIES)),
    "sort_values(ascending=False)": (f"dict({_FALLING})", SERIES),
    "sort_index()": ("dict(sorted(S.items()))", SERIES),
    "std()": (f"statistics.stdev({_KNOWN})", None),
    "idxmin()": (f"{_RISING}[0][0]", None),
    "idxmax()": (f"{_FALLING}[0][0]", None),
    "nsmallest(A)": (f"dict({_RISING}[:A])", SERIES),
    "nlargest(A)": (f"dict({_FALLING}[:A])", SERIES),
    "head(A)": ("dict(list(S.items())[:A])", SERIES),
    "head()": ("dict(list(S.items())[:5])", SERIES),
    "cumsum()": ("[dict(zip(_s, np.cumsum(list(_s.values())).tolist())) for _s in [S]][0]", SERIES),
    "to_dict()": ("S", None),
    "copy()": ("dict(S)", SERIES),
    "items()": ("S.items()", None),
    "loc": ("S", BY_KEY),
    "iloc": ("S", BY_PLACE),
}
_OF_EACH = {
    "abs()": "abs(_value)",
    "round()": "round(_value, 0)",
    "round(A)": "round(_value, {1})",
    "fillna(A)": "_value if _value == _value else {1}",
}
_OF_EACH_VALUE = ("abs", "np.abs", "np.exp", "np.log", "np.log1p", "np.sqrt", "np.round")
_INSTEAD = (
    "Answers by key are dictionaries: call .to_dict() and go on in plain Python, or do this to the result."
)


class Lowering:
    """`kinds` has the variables that hold a Series or a frame, and gains each expression that does."""

    def __init__(self, folds: Folds, variables: Mapping[str, str], at: ast.AST) -> None:
        self._folds, self._variables, self._at = folds, variables, at
        self.kinds: dict[ast.AST, str | None] = {}

    def lowered(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name | ast.Subscript) and (kind := self._variables.get(ast.unparse(node))):
            self.kinds[node] = kind
            return node
        with contextlib.suppress(Unsupported):  # The rewriter says so, if it is true of this scope.
            if answer := self._answer(node):
                return answer
        outer = self._variables
        self._variables = {name: kind for name, kind in outer.items() if name not in trees.own_names(node)}
        # A method's name is not an attribute to be lowered.
        method = node.func if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else None
        twin = syntax.rewritten(
            node,
            lambda part: (
                self.lowered(part) if isinstance(part, ast.expr) and part not in (node, method) else None
            ),
        )
        self._variables = outer
        return self._used(twin)

    def variables_after(self, target: str, value: ast.expr) -> dict[str, str]:
        """A Series is also followed into a dictionary, under a key that is spelt the same each time."""
        given = {target: value}
        if isinstance(value, ast.Dict):
            pairs = zip(value.keys, value.values, strict=True)
            given |= {f"{target}[{ast.unparse(key)}]": each for key, each in pairs if key}
        kept = {
            name: kind for name, kind in self._variables.items() if not f"{name}[".startswith(f"{target}[")
        }
        return kept | {name: kind for name, each in given.items() if (kind := self.kinds.get(each))}

    def iterated(self, node: ast.expr) -> ast.expr:
        return self._made(_VALUES, None, S=node) if self.kinds.get(node) == SERIES else node

    def _made(self, form: str, kind: str | None, **parts: ast.expr) -> ast.expr:
        made = syntax.expression(form, self._at, **parts)
        self.kinds[made] = kind
        return made

    def _answer(self, node: ast.expr) -> ast.expr | None:
        """A fold by key, in the order of pandas: by falling count for `value_counts`, else by key."""
        match node:
            case ast.Subscript(
                ast.Call(ast.Attribute(groups, method), [], []), ast.Constant(str(column))
            ) if ((over := self._folds.stream(groups)) and over.key and method != "size") and isinstance(
                over.value, ast.Name | ast.Dict
            ):
                return self.lowered(parsed(f"{text(groups)}[{column!r}].{method}()"))
            case ast.Call(ast.Attribute(owner, "quantile"), [ast.List(shares)], []) if (
                over := self._folds.stream(owner)
            ):
                if over.key:
                    raise Unsupported(self._at, "Ask for one quantile of each group at a time.")
                pairs = (f"{text(share)}: {text(owner)}.quantile({text(share)})" for share in shares)
                return self._made("S", SERIES, S=parsed("{" + ", ".join(pairs) + "}"))
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
            return None
        if columns := self._columns(node.func.value, node.func.attr, node):
            lowered = [self.lowered(parsed(each)) for each in columns.values()]
            return self._made("S", FRAME, S=ast.Dict(list(map(ast.Constant, columns)), lowered))
        fold = self._folds.fold(node) if self._folds.stream(node.func.value) else None
        if fold is None or fold.stream.key is None:
            return None
        is_binned = "bisect." in ast.unparse(fold.stream.key)  # The labels of `pandas.cut` keep their order.
        flags = {each.arg: ast.unparse(each.value) for each in node.keywords}
        if node.func.attr == "value_counts" and flags.get("sort") != "False":
            form = f"dict({_FALLING})"
        else:
            form = "S" if is_binned else "dict(sorted(S.items()))"
        if flags.get("normalize") == "True":
            form = f"{{_key: _value / sum(_s.values()) for _s in [{form}] for _key, _value in _s.items()}}"
        return self._made(form, SERIES, S=node)

    def _columns(self, owner: ast.expr, method: str, call: ast.Call) -> dict[str, str] | None:
        """The fold that gives each column, if the call makes a frame of answers."""
        match owner:
            case ast.Subscript(groups, ast.List(listed)) if (over := self._folds.stream(groups)) and over.key:
                return {
                    name.value: ast.unparse(call).replace(
                        ast.unparse(owner), f"{text(groups)}[{name.value!r}]", 1
                    )
                    for name in listed
                    if isinstance(name, ast.Constant) and isinstance(name.value, str)
                }
        if method != "agg" or not ((over := self._folds.stream(owner)) and over.key):
            return None
        with contextlib.suppress(ValueError):
            match (
                [*map(ast.literal_eval, call.args)],
                {k.arg: ast.literal_eval(k.value) for k in call.keywords},
            ):
                case [list(names)], {}:
                    return {name: f"{text(owner)}.{name}()" for name in names if str(name).isidentifier()}
                case [dict(given)], {}:
                    pairs = {column: (column, name) for column, name in given.items()}
                case [], pairs:
                    pass
                case _:
                    return None
            if all(str(name).isidentifier() for _, name in pairs.values()):
                return {new: f"{text(owner)}[{column!r}].{name}()" for new, (column, name) in pairs.items()}
        return None

    def _used(self, node: ast.expr) -> ast.expr:
        kind = self.kinds.get
        for clause in getattr(node, "generators", []):
            clause.iter = self.iterated(clause.iter)
        match node:
            case ast.Call(ast.Attribute(owner, "tolist" | "to_list")) if kind(owner) == LIST:
                return owner
            case ast.Call(ast.Attribute(owner, "to_dict"), [], []) if kind(owner) == FRAME:
                return self._made("S", None, S=owner)
            case ast.Call(ast.Attribute(owner, "get")) if kind(owner) == SERIES:
                return node
            case ast.Call(ast.Attribute(owner, name)) | ast.Attribute(owner, name) if kind(owner) in (
                SERIES,
                FRAME,
            ):
                return self._method(owner, name, node)
            case ast.Subscript(owner) if kind(owner) not in (None, LIST):
                return self._indexed(node)
        return self._computed(node)

    def _indexed(self, node: ast.Subscript) -> ast.expr:
        kind = self.kinds[node.value]
        match node.slice:
            case ast.Constant(str()) if kind == FRAME:
                return self._made("S", SERIES, S=node)
            case ast.Slice(None, ast.expr() as end, None) if kind in (SERIES, BY_PLACE):
                return self._made(_METHODS["head(A)"][0], SERIES, S=node.value, A=end)
            case index if kind == FRAME or isinstance(index, ast.Slice | ast.List):
                raise Unsupported(self._at, f"A noisy answer cannot be indexed in this way. {_INSTEAD}")
            case mask if self.kinds.get(mask) == SERIES:
                return self._each("_value", self._made("S", SERIES, S=node.value), mask, keep="{1}")
        return self._made(f"{_VALUES}[A]", None, S=node.value, A=node.slice) if kind == BY_PLACE else node

    def _computed(self, node: ast.expr) -> ast.expr:
        kind = self.kinds.get
        match node:
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]) if FRAME in (
                kind(left),
                kind(right),
            ):
                raise Unsupported(self._at, f"Work on one column of a noisy answer at a time. {_INSTEAD}")
            case ast.BinOp(left, operator, right) if SERIES in (kind(left), kind(right)):
                form = ast.unparse(ast.BinOp(ast.Name("{0}"), operator, ast.Name("{1}")))
                return self._each(form, left, right)
            case ast.Compare(left, [sign], [right]) if SERIES in (kind(left), kind(right)) and not isinstance(
                sign, ast.In | ast.NotIn | ast.Is | ast.IsNot
            ):
                form = ast.unparse(ast.Compare(ast.Name("{0}"), [sign], [ast.Name("{1}")]))
                return self._each(form, left, right)
            case ast.UnaryOp(ast.USub() | ast.Invert() as sign, operand) if kind(operand) == SERIES:
                return self._each("-{0}" if isinstance(sign, ast.USub) else "not {0}", operand)
            case ast.Call(function, [first, *others], []) if kind(first) == SERIES and ast.unparse(
                function
            ) in (*_OF_EACH_VALUE, "round"):
                return self._each(
                    f"{text(function)}({', '.join(['{0}', '{1}'][: len(others) + 1])})", first, *others
                )
            case ast.Call(function) if ast.unparse(function) not in ("dict", "len") and not (
                isinstance(function, ast.Attribute) and function.attr in ("append", "map", "update")
            ):
                node.args = list(map(self.iterated, node.args))
            case ast.Starred(value):
                node.value = self.iterated(value)
            case ast.IfExp(_, then, otherwise):
                self.kinds[node] = kind(then) or kind(otherwise)
        return node

    def _method(self, owner: ast.expr, name: str, node: ast.expr) -> ast.expr:
        given, spelt = getattr(node, "args", []), name
        if isinstance(node, ast.Call):
            spelt += f"({', '.join(['A'] * len(given) + list(map(ast.unparse, node.keywords)))})"
        if self.kinds[owner] == SERIES and spelt in _OF_EACH:
            return self._each(_OF_EACH[spelt], owner, *given)
        if self.kinds[owner] == FRAME or spelt not in _METHODS:
            raise Unsupported(self._at, f".{name} cannot be used in this way on a noisy answer. {_INSTEAD}")
        return self._made(*_METHODS[spelt], S=owner, **dict(zip("A", given, strict=False)))

    def _each(self, form: str, *operands: ast.expr, keep: str = "") -> ast.expr:
        """The form for each key. An operand that may ask the gate is worked out once, before the keys."""
        is_series = [self.kinds.get(each) == SERIES for each in operands]
        first, parts = is_series.index(True), dict(zip("SA", operands, strict=False))
        names, once = list(parts), ""
        if operands[1:] and not all(isinstance(each, ast.Name | ast.Constant) for each in operands):
            names, once = ["_left", "_right"], "for _left, _right in [(S, A)]"
        values = [f"{name}[_key]" if listed else name for name, listed in zip(names, is_series, strict=True)]
        values[first] = "_value"
        loop = f"for _key, _value in {names[first]}.items()" + f" if {keep}" * bool(keep)
        if is_series == [True, True] and not keep:
            # pandas lines up two Series by key, and sorts the keys unless they already agree.
            values = [f"{name}.get(_key, math.nan)" for name in names]
            loop = "for _key in ({0} if list({0}) == list({1}) else sorted(set({0}) | set({1})))".format(
                *names
            )
        return self._made("{" + f"_key: {form} {once} {loop}".format(*values) + "}", SERIES, **parts)
