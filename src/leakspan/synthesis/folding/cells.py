"""Code on one person, fitted to the cells that the gate hands it.

There a missing cell is None and a time is a date, and a plan reads a code such as 2 as text. Code that fails
on such a cell adds zero and nothing is said, so each difference from pandas is made up for here.
"""

import ast
import re

from leakspan.synthesis.folding import trees
from leakspan.synthesis.folding.facts import Facts
from leakspan.synthesis.folding.trees import parsed, text
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.records.sandbox import ATTRIBUTES, LISTED

_DATE_PARTS = ("year", "month", "day")
_ORDER = ast.Lt | ast.LtE | ast.Gt | ast.GtE
_OF_NUMBERS = ("min", "max", "abs", "int", "float", "round", "bisect.bisect_left", "bisect.bisect_right")


def cells_present(value: ast.expr, items: frozenset[str] = frozenset()) -> list[ast.expr]:
    """A test for each cell, or each of the `items`, without which the value is missing too."""
    match value:
        case ast.Subscript(_, ast.Constant(str())) | ast.IfExp(_, _, ast.Constant(None)):
            return [parsed(f"{text(value)} is not None")]
        case ast.Name(name) if name in items:
            return [parsed(f"{name} is not None")]
        case ast.BinOp(left, _, right):
            parts = [left, right]
        case ast.UnaryOp(ast.USub(), operand) | ast.Subscript(ast.List(), operand):
            parts = [operand]
        case ast.Attribute(owner, name) if name in (*_DATE_PARTS, "days"):
            parts = [owner]
        case ast.Call(ast.Attribute(ast.Name("np")), parts):
            pass
        case ast.Call(_, parts) if syntax.callee(value) in _OF_NUMBERS:
            pass
        case ast.Call(ast.Attribute(owner, "weekday" | "lower" | "upper" | "strip" | "title")):
            parts = [owner]
        case _:
            return []
    return [test for part in parts for test in cells_present(part, items)]


def with_columns(code: ast.expr, facts: Facts) -> ast.expr:
    """The gate gives a row as a mapping, also one that came as a named tuple or an object."""

    def replacement(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Attribute(ast.Name(item), name) if item in facts.items and node not in called:
                if name not in _DATE_PARTS or name in (*facts.bounds, *facts.keys):
                    return parsed(f"{item}[{name!r}]")
                return parsed(f"{item}[{name!r}] if isinstance({item}, dict) else {item}.{name}")
            # `column.map(table)` was read as a call, but only a helper or a listed function can be one.
            case ast.Call(ast.Name(name), [cell], []) if name not in (*facts.read.helpers, *LISTED):
                return parsed(f"{name}.get({text(syntax.rewritten(cell, replacement))})")
        return None

    calls = [node.func for node in syntax.walk(code) if isinstance(node, ast.Call)]
    called = {function for function in calls if getattr(function, "attr", "") in ATTRIBUTES}
    return syntax.rewritten(code, replacement)


def fitted(code: ast.expr, facts: Facts, *, may_fail: bool = False) -> ast.expr:
    """A test that `may_fail` does as well by failing as by being false, so it needs no guard."""
    if may_fail and isinstance(code, ast.BoolOp) and isinstance(code.op, ast.And):
        return ast.BoolOp(ast.And(), [fitted(part, facts, may_fail=True) for part in code.values])

    def present(*values: ast.expr) -> list[ast.expr]:
        tests = [test for value in values for test in cells_present(value, frozenset(facts.items))]
        return list({ast.unparse(test): test for test in tests}.values())

    def replacement(node: ast.AST) -> ast.AST | None:
        if not isinstance(node, ast.Compare | ast.Call | ast.Subscript):
            return None
        twin = syntax.rewritten(node, lambda part: None if part is node else replacement(part))
        needed, if_missing = [], False
        match twin:
            case ast.Subscript(cell, ast.Slice()) if facts.named(cell) in facts.dates:
                twin.value = parsed(f"str({text(cell)})")
            case ast.Call(ast.Attribute(cell, "startswith" | "endswith" | "split") as method, _):
                needed = present(cell) if method.attr != "split" else []
                method.value = parsed(f"str({text(cell)})") if facts.named(cell) in facts.dates else cell
            case ast.Call(ast.Attribute(_, "isnan" | "isfinite" as name), [cell]):
                needed, if_missing = present(cell), name == "isnan"
            case ast.Compare(left, signs, others):
                sides = [left, *others]
                is_ordered = any(isinstance(sign, _ORDER) for sign in signs)
                needed = present(*(side for side in sides if is_ordered or _is_computed(side)))
                if_missing = isinstance(signs[0], ast.NotEq | ast.NotIn | ast.Is)
                twin.left, *twin.comparators = _of_one_type(sides, signs[0], facts)
        if not needed or (may_fail and trees.same(twin, code) and not if_missing):
            return twin
        guard = trees.every(needed)
        return parsed(f"not ({guard}) or {text(twin)}" if if_missing else f"{guard} and {text(twin)}")

    return syntax.rewritten(code, replacement)


def _is_computed(value: ast.expr) -> bool:
    return isinstance(value, ast.BinOp | ast.UnaryOp | ast.Call | ast.Attribute) or isinstance(
        getattr(value, "value", None), ast.List
    )


def _of_one_type(sides: list[ast.expr], sign: ast.cmpop, facts: Facts) -> list[ast.expr]:
    """A date is compared with a text, and a code with a number, as pandas would after reading a file."""
    names = list(map(facts.named, sides))
    literals = [getattr(facts.read.constants.get(ast.unparse(side), side), "value", None) for side in sides]
    texts = [each for each in literals if isinstance(each, str)]
    is_date = any(name in facts.dates for name in names) or any(
        re.fullmatch(r"\d{4}-\d\d-\d\d", each) for each in texts
    )
    is_coded = any(map(facts.codes, sides)) and not texts
    if is_coded and isinstance(sign, _ORDER):
        is_number = any(isinstance(each, int | float) for each in literals)
        forms = ["int({})" if is_number and facts.codes(side) else "{}" for side in sides]
    elif (is_date or is_coded) and isinstance(sign, _ORDER | ast.Eq | ast.NotEq):
        forms = ["{}" if isinstance(each, str) else "str({})" for each in literals]
    elif isinstance(sign, ast.In | ast.NotIn) and (names[0] in facts.dates or facts.codes(sides[0])):
        forms = ["str({})", "map(str, {})", *["{}"] * len(sides[2:])]
    else:
        return sides
    return [parsed(form.format(text(side))) for form, side in zip(forms, sides, strict=True)]


def numbered(key: ast.expr, keys: str | None, facts: Facts) -> ast.expr:
    """A schema lists codes as text. They become numbers for pandas, or if they are looked up as numbers."""
    if isinstance(key, ast.Tuple) and not keys:
        return ast.Tuple([numbered(part, None, facts) for part in key.elts], ast.Load())
    looked_up = [
        node.slice if isinstance(node, ast.Subscript) else node.args[0]  # type: ignore[attr-defined]
        for node in ast.walk(facts.read.function)
        if isinstance(node, ast.Subscript)
        or ((syntax.callee(node) or "").endswith(".get") and getattr(node, "args", []))
    ]
    among = [facts.read.constants.get(keys) or parsed(keys)] if keys else looked_up
    values = [node.value for node in syntax.walk(*among) if isinstance(node, ast.Constant)]
    codes = facts.codes(key)
    methods = {getattr(node, "attr", "") for node in ast.walk(facts.read.function)}
    is_number = any(type(each) is int and str(each) in codes for each in values) or (
        codes and not keys and methods & {"groupby", "value_counts"}
    )
    return parsed(f"int({text(key)})") if is_number and not any(each in codes for each in values) else key
