"""The bounds and keys of what one person adds: from the code, from the options or from the schema.

A mistake here biases an answer and leaks nothing, since the gate clamps to whatever it is told.
"""

import ast
import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from leakspan.core.options import option
from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.folding import trees
from leakspan.synthesis.folding.reading import Read
from leakspan.synthesis.frontend import syntax

End: TypeAlias = float | str
"""A number, which may be infinite, or an expression in public values."""
Interval: TypeAlias = tuple[End, End]

_ANY: Interval = (-math.inf, math.inf)
_RISING: Mapping[str, Callable[[float], float]] = {
    "exp": lambda x: math.exp(min(x, 700)) if x < math.inf else x,
    "sqrt": lambda x: math.sqrt(max(x, 0)),
    "log": lambda x: math.log(x) if x > 0 else -math.inf,
    "log1p": lambda x: math.log1p(x) if x > -1 else -math.inf,
    "tanh": math.tanh,
    "sign": lambda x: float((x > 0) - (x < 0)),
}
_CALENDAR = {"month": range(1, 13), "day": range(1, 32), "weekday": range(7)}
_MOST_BANDS = 1_000
_MOST_HELPERS_DEEP = 4
_SINGULARS = {"people": "person", **dict.fromkeys(["df", "data", "frame", "table"], "row")}
_ENDINGS = {
    "oses": "osis",
    "ies": "y",
    "sses": "ss",
    "xes": "x",
    "uses": "us",
    "ss": "ss",
    "us": "us",
    "s": "",
}


@dataclass(frozen=True)
class Facts:
    """`items` maps the variable of one person's item to its private parameter. `dates` has their bounds."""

    read: Read
    items: Mapping[str, str]
    bounds: Mapping[str, tuple[float, float]]
    keys: Mapping[str, Sequence[Any]]
    dates: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def named(self, node: ast.expr) -> str | None:
        """The parameter or the column that an expression reads."""
        match node:
            case ast.Name(item) if item in self.items:
                return self.items[item]
            case ast.Subscript(ast.Name(item), ast.Constant(str(column))) if item in self.items:
                return column
            case ast.Call(ast.Attribute(ast.Name(item), "get"), [ast.Constant(str(column)), *_]) if (
                item in self.items
            ):
                return column
        return None

    def stated(self, name: str | None, facts: Mapping[str, Any]) -> Any:
        """A list called `incomes` holds the column `income`."""
        spellings = [name, singular(name)] if name in self.items.values() and name else [name]
        return next((facts[each] for each in spellings if each and each in facts), None)

    def codes(self, node: ast.expr) -> Sequence[str]:
        """The values of the column that this reads, if they are whole numbers that are listed as text."""
        keys = self.stated(self.named(node), self.keys) or ()
        return (
            keys if all(isinstance(key, str) and re.fullmatch("0|-?[1-9][0-9]*", key) for key in keys) else ()
        )

    def interval(self, value: ast.expr, at: ast.AST) -> tuple[str, str]:
        ends = self._interval(value, 0)
        if any(end in _ANY for end in ends):
            lacking = [name for name in self.sources(value) if not self.stated(name, self.bounds)]
            helpers = sorted(trees.free_names(value) & self.read.helpers.keys())
            example = dict.fromkeys(helpers or lacking, ("LOW", "HIGH"))
            # Bounds on the columns do not bound everything that is made of them, such as days between dates.
            bounded = replace(self, bounds={**self.bounds, **dict.fromkeys(example, (1.0, 2.0))})
            advice = "Clip it at both ends"
            if not any(end in _ANY for end in bounded._interval(value, 0)):
                advice = f"Give {_where('bounds', example, not helpers)}, or clip it"
            raise Unsupported(at, f"{ast.unparse(value)} has no bounds. {advice} with min() and max().")
        low, high = (trees.tidy(_shown(end)) for end in ends)
        return low, high

    def listed(self, key: ast.expr, at: ast.AST) -> str:
        keys = self._keys(key, 0)
        if keys is None:
            helpers = sorted(trees.free_names(key) & self.read.helpers.keys())
            example = dict.fromkeys(helpers or self.sources(key), ("A", "B", "C"))
            keyed = replace(self, keys={**self.keys, **example})
            advice = (
                f"Give {_where('keys', example, not helpers)}, or start" if keyed._keys(key, 0) else "Start"
            )
            raise Unsupported(
                at,
                f"The values of {ast.unparse(key)} must be public, since a rare one would show somebody. "
                f"{advice} from a dictionary that holds every key, as in {{key: 0 for key in keys}}.",
            )
        return repr(list(dict.fromkeys(keys)))

    def sources(self, node: ast.AST) -> list[str]:
        if isinstance(node, ast.expr) and (name := self.named(node)):
            return [name]
        return list(
            dict.fromkeys(name for child in ast.iter_child_nodes(node) for name in self.sources(child))
        )

    def _returns(self, call: ast.Call, depth: int) -> list[ast.expr] | None:
        """What a helper may return, in its arguments. Its other variables become an unknown item."""
        helper = self.read.helpers.get(syntax.callee(call) or "")
        if helper is None or depth > _MOST_HELPERS_DEEP:
            return None
        given = syntax.defaults(helper) | dict(
            zip((p.arg for p in syntax.parameters(helper)), call.args, strict=False)
        )
        given |= {each.arg or "": each.value for each in call.keywords}
        given |= dict.fromkeys(syntax.assigned(helper), trees.parsed(f"{next(iter(self.items))}[None]"))
        returned = [node.value for node in ast.walk(helper) if isinstance(node, ast.Return) and node.value]
        return [trees.replaced(value, given) for value in returned if ast.unparse(value) != "None"]

    def _entries(self, node: ast.expr) -> list[ast.expr]:
        """What looking something up in a literal or a constant may give, other than None."""

        def held(table: ast.expr) -> list[ast.expr]:
            table = self.read.constants.get(getattr(table, "id", ""), table)
            found = table.values if isinstance(table, ast.Dict) else getattr(table, "elts", [])
            inner = [held(each.value) if isinstance(each, ast.Starred) else [each] for each in found]
            return list(itertools.chain(*inner)) if all(inner) else []

        match node:
            case ast.Subscript(table, index) if not isinstance(index, ast.Slice):
                entries = held(table)
            case ast.Call(ast.Attribute(table, "get"), [_, *default]) if entries := held(table):
                entries += default
            case _:
                return []
        return [each for each in entries if ast.unparse(each) != "None"]

    def _keys(self, key: ast.expr, depth: int) -> list[Any] | None:
        if stated := self.stated(self.named(key) or syntax.callee(key), self.keys):
            return list(stated)
        match key:
            case ast.Constant(value):
                return [value]
            case ast.IfExp(_, then, otherwise):
                parts = [part for part in (then, otherwise) if ast.unparse(part) != "None"]
            case ast.Tuple(parts):
                pass
            case ast.Call() if returned := self._returns(key, depth):
                parts = returned
            case _ if entries := self._entries(key):
                parts = entries
            case ast.Call(ast.Name("int"), [inner]) if codes := self.codes(inner):
                return list(map(int, codes))
            case ast.BinOp(_, ast.FloorDiv()) | ast.Call(ast.Name("int"), [_]):
                low, high = _called("floor", [self._interval(key, depth)])
                is_few = isinstance(low, float) and isinstance(high, float) and high - low < _MOST_BANDS
                return list(range(int(low), int(high) + 1)) if is_few else None
            case ast.BinOp(band, ast.Mult(), ast.Constant(int(width))) if bands := self._keys(band, depth):
                return [each * width for each in bands]
            case ast.Attribute(_, name) | ast.Call(ast.Attribute(_, name), []) if name in _CALENDAR:
                return list(_CALENDAR[name])
            case ast.Attribute(cell, "year") if ends := self.stated(self.named(cell), self.dates):
                return list(range(ends[0].year, ends[1].year + 1))
            case _:
                return [False, True] if is_truth(key) else None
        found = [keys for part in parts if (keys := self._keys(part, depth + 1)) is not None]
        if len(found) < len(parts):
            return None
        return list(itertools.product(*found) if isinstance(key, ast.Tuple) else itertools.chain(*found))

    def _interval(self, node: ast.expr, depth: int) -> Interval:
        def inner(part: ast.expr) -> Interval:
            return self._interval(part, depth)

        if stated := self.stated(self.named(node) or syntax.callee(node), self.bounds):
            return float(stated[0]), float(stated[1])
        if is_truth(node):
            return 0.0, 1.0
        if not trees.free_names(node) & self.items.keys():
            return (_public(self.read.constants.get(getattr(node, "id", ""), node)),) * 2
        match node:
            case ast.IfExp(_, then, otherwise):
                return _hull([inner(part) for part in (then, otherwise) if ast.unparse(part) != "None"])
            case ast.BoolOp(_, parts):
                return _hull(list(map(inner, parts)))
            case ast.UnaryOp(ast.USub(), operand):
                return _product((-1.0, -1.0), inner(operand))
            case ast.BinOp(left, operator, right):
                return _arithmetic(operator, inner(left), inner(right))
            case _ if entries := self._entries(node):
                return _hull(list(map(inner, entries)))
            case ast.Call() if returned := self._returns(node, depth):
                return _hull([self._interval(value, depth + 1) for value in returned])
            case ast.Attribute(_, name) | ast.Call(ast.Attribute(_, name), []) if name in _CALENDAR:
                return float(_CALENDAR[name][0]), float(_CALENDAR[name][-1])
            case ast.Call(_, arguments, []):
                return _called((syntax.callee(node) or "").rpartition(".")[2], list(map(inner, arguments)))
        return _ANY


def _where(keyword: str, example: Mapping[str, Sequence[str]], is_column: bool) -> str:
    """A schema says nothing of a helper's result."""
    return option(keyword, example) + f" or a {option('schema')} that states them" * is_column


def singular(name: str) -> str:
    """What one item of a list with this name is called."""
    if name in _SINGULARS:
        return _SINGULARS[name]
    endings = ((plural, one) for plural, one in _ENDINGS.items() if name.endswith(plural) and name != plural)
    return next((name.removesuffix(plural) + one for plural, one in endings), name)


def is_truth(node: ast.expr) -> bool:
    match node:
        case (
            ast.Compare()
            | ast.UnaryOp(ast.Not())
            | ast.Call(ast.Name("bool" | "any" | "all"))
            | ast.Constant(bool())
        ):
            return True
        case ast.Call(ast.Attribute(_, "startswith" | "endswith" | "isdigit" | "isnan" | "isfinite")):
            return True
        case ast.BoolOp(_, parts):
            return all(map(is_truth, parts))
    return isinstance(node, ast.IfExp) and is_truth(node.body) and is_truth(node.orelse)


def _public(node: ast.expr) -> End:
    try:
        return float(
            ast.literal_eval(ast.unparse(node).replace("math.inf", "1e999").replace("np.inf", "1e999"))
        )
    except (ValueError, TypeError, OverflowError):
        return trees.text(node)


def _shown(end: End) -> str:
    return end if isinstance(end, str) else f"({int(end) if end.is_integer() else end})"


def _extreme(function: str, ends: Sequence[End]) -> End:
    pick, neutral = (min, math.inf) if function == "min" else (max, -math.inf)
    number = pick((end for end in ends if not isinstance(end, str)), default=neutral)
    texts = list(dict.fromkeys(end for end in ends if isinstance(end, str)))
    if not texts or number == -neutral:
        return number
    texts += [] if number == neutral else [_shown(number)]
    return f"{function}({', '.join(texts)})" if texts[1:] else texts[0]


def _hull(intervals: Sequence[Interval]) -> Interval:
    lows, highs = zip(*intervals or [_ANY], strict=True)
    return _extreme("min", lows), _extreme("max", highs)


def _sum(one: End, other: End) -> End:
    if not isinstance(one, str) and not isinstance(other, str):
        return one + other
    infinite = [end for end in (one, other) if end in _ANY]
    return infinite[0] if infinite else f"({_shown(one)} + {_shown(other)})"


def _product(left: Interval, right: Interval) -> Interval:
    corners: list[End] = []
    for one, other in itertools.product(left, right):
        if 0 in (one, other):
            corners.append(0.0)
        elif not isinstance(one, str) and not isinstance(other, str):
            corners.append(one * other)
        elif one in _ANY or other in _ANY:
            return _ANY
        else:
            corners.append(other if one == 1 else one if other == 1 else f"({_shown(one)} * {_shown(other)})")
    return _extreme("min", corners), _extreme("max", corners)


def _size(interval: Interval) -> Interval:
    return 0.0, _extreme("max", [f"abs({end})" if isinstance(end, str) else abs(end) for end in interval])


def _arithmetic(operator: ast.operator, left: Interval, right: Interval) -> Interval:
    match operator, right:
        case ast.Add(), _:
            return _sum(left[0], right[0]), _sum(left[1], right[1])
        case ast.Sub(), _:
            return _arithmetic(ast.Add(), left, _product((-1.0, -1.0), right))
        case ast.Mult(), _:
            return _product(left, right)
        case ast.Div(), (float(low), float(high)) if low > 0 or high < 0:
            return _product(left, (1 / high, 1 / low))
        case ast.Div(), (0.0, float(high)) if high > 0:
            return _product(left, (1 / high, math.inf))
        case ast.Div(), (str(low), str(high)) if low == high:
            return _product(left, (f"(1 / {low})",) * 2)
        case ast.FloorDiv(), _:
            match (*left, *right):
                case float(low), float(high), float(by), float(same) if by == same > 0 and math.isfinite(
                    high - low
                ):
                    return low // by, high // by
            return _arithmetic(ast.Add(), _arithmetic(ast.Div(), left, right), (-1.0, 0.0))
        case ast.Mod(), _:
            return _hull([(0.0, 0.0), right])
        case ast.Pow(), (0.5, 0.5):
            return _called("sqrt", [left])
        case ast.Pow(), (2.0, 2.0):
            return _product(_size(left), _size(left))
    return _ANY


def _rounded(function: str, end: End, digits: Sequence[End]) -> End:
    if end in _ANY:
        return end
    if isinstance(end, float) and not any(isinstance(each, str) for each in digits):
        rounding: Any = {"int": int, "round": round}.get(function) or getattr(math, function)
        return float(rounding(end, *map(int, digits)))
    return f"{'math.' * (function in ('floor', 'ceil'))}{function}({', '.join(map(_shown, [end, *digits]))})"


def _called(function: str, operands: list[Interval]) -> Interval:
    match function, operands:
        case "min" | "max" | "minimum" | "maximum", [_, _, *_]:
            lows, highs = zip(*operands, strict=True)
            low, high = _extreme(function[:3], lows), _extreme(function[:3], highs)
            return low, high
        case "clip", [value, low_end, high_end]:
            return _called("min", [_called("max", [value, low_end]), high_end])
        case "abs" | "fabs", [only]:
            return _size(only)
        case "float", [only]:
            return only
        # Rounding keeps the order of values, but can take one past a bound.
        case "int" | "round" | "floor" | "ceil", [ends, *digits] if all(low == high for low, high in digits):
            low, high = (_rounded(function, end, [each[0] for each in digits]) for end in ends)
            return low, high
        case _, [(low, high)] if function in _RISING:
            rise = _RISING[function]
            return rise(-math.inf if isinstance(low, str) else low), rise(
                math.inf if isinstance(high, str) else high
            )
    return _ANY
