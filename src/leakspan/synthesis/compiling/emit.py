"""Writes a sketch out as a Python module that a person can review.

Nothing here is trusted: the text is a draft, which is read into the core that gets proved and printed.
"""

import ast
import contextlib
import copy
import io
import json
import math
import tokenize
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from leakspan.core.rounding import exact
from leakspan.synthesis.compiling.sketch import Sketch
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.lower_expressions import is_stored_one_way
from leakspan.synthesis.frontend.scopes import MATH_FUNCTIONS
from leakspan.synthesis.frontend.source import Source
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.proof.program import Grid

_INDENT = "    "
_WIDTH = 100
_STEPS_PER_SENSITIVITY = 10**6
_TYPING_MODULES = ("typing", "collections.abc")
_GIVE_FLOATS = MATH_FUNCTIONS - {"math.floor", "math.ceil"}
NEIGHBOURS = {
    Differ.ALL: "every value of {private} by at most {sensitivity}",
    Differ.ONE: "one value of {private} by at most {sensitivity}",
    Differ.MONOTONE: "every value of {private} by at most {sensitivity}, all in one direction",
}


@dataclass(frozen=True)
class SiteText:
    """The arguments of one `Site`, as Python expressions."""

    bound: str = "1"
    weight: str = "1"
    count: bool = False
    share: str | None = None

    def __str__(self) -> str:
        given = {
            "bound": self.bound,
            "weight": None if self.weight == "1" or self.share else self.weight,
            "share": self.share,
            "count": self.count,
        }
        return f"Site({', '.join(f'{name}={value}' for name, value in given.items() if value)})"


def with_exact_arithmetic(function: ast.FunctionDef) -> ast.FunctionDef:
    """Rewrite floats and divisions as fractions, since rounding can reveal how a value was computed."""

    def replacement(node: ast.AST) -> ast.AST | list[ast.stmt] | None:
        def inner(part: ast.expr) -> ast.expr:
            return syntax.rewritten(part, replacement)

        match node:
            case ast.Constant(float(number)) if math.isfinite(number):
                digits = f"{Decimal(str(number)):f}"
                return syntax.expression(
                    str(int(exact(number))) if number.is_integer() else f"Fraction('{digits}')", node
                )
            case ast.Call(ast.Name("float"), [value], []) if not isinstance(getattr(value, "value", 0), str):
                return inner(value)
            case ast.Call(_, arguments, []) if syntax.callee(node) == "math.log":
                call = copy.copy(node)
                call.args = [
                    each if is_stored_one_way(each) else syntax.expression("float(A)", node, A=each)
                    for each in map(inner, arguments)
                ]
                return call
            case ast.BinOp(left, ast.Div(), right):
                return syntax.expression("Fraction(A, B)", node, A=inner(left), B=inner(right))
            case ast.BinOp(left, ast.Pow(), right) if ast.unparse(right) != "2":
                return syntax.expression("math.pow(A, B)", node, A=inner(left), B=inner(right))
            case ast.AugAssign(ast.Name(name), ast.Div() | ast.Pow() as operator, value):
                changed = ast.copy_location(ast.BinOp(syntax.expression(name, node), operator, value), node)
                return syntax.build("A = B", node, A=name, B=inner(changed))
        return None

    module = syntax.rewritten(ast.Module(function.body, []), replacement)
    divides = any(isinstance(node, ast.Div) for node in syntax.walk(*function.body))
    result = copy.copy(function)
    result.body = (syntax.rewritten(module, _as_fraction) if divides else module).body
    return result


def _as_fraction(node: ast.AST) -> ast.expr | None:
    """`Fraction(a, b)` takes no floats, so those that `math` returns are converted, exactly."""
    if not isinstance(node, ast.Call) or syntax.callee(node) not in _GIVE_FLOATS:
        return None
    call = copy.copy(node)
    call.args = [syntax.rewritten(argument, _as_fraction) for argument in node.args]
    return syntax.expression("Fraction(CALL)", node, CALL=call)


def step_for(function: ast.FunctionDef, data: Takes, sensitivity: Fraction) -> Fraction:
    """The largest grid step that is fine enough for the data and divides each literal mixed with it."""
    nodes = list(syntax.walk(*function.body))
    apart = [
        node
        for node in nodes
        if isinstance(node, ast.Compare) or isinstance(getattr(node, "op", 0), ast.Mult)
    ]
    harmless = {child for node in apart for child in ast.iter_child_nodes(node)}
    literals = []
    for node in nodes:
        match node:
            case ast.Call(ast.Name("Fraction"), [ast.Constant(str(digits))]) if node not in harmless:
                literals.append(Fraction(digits))
    finest = sensitivity if data.element is Takes.WHOLE else sensitivity / _STEPS_PER_SENSITIVITY
    return Fraction(1, math.lcm(*(number.denominator for number in (finest, sensitivity, *literals))))


def module_text(
    source: Source, sketch: Sketch, grid: Grid, sites: Sequence[SiteText], assumptions: Sequence[str]
) -> str:
    """The draft of a module. Ledgers name a program by its digest: change it, and paid plans pay again."""
    function = sketch.function
    used = syntax.mentioned(*function.body) - {"math"}
    used |= {"math" for node in syntax.walk(function) if syntax.callee(node) in MATH_FUNCTIONS}
    used |= {*["InputError"] * bool(assumptions), *["laplace", "Site", "split_budget"] * bool(sites)}
    lines = module_head(source, function, grid, used, "epsilon")
    for assumption in assumptions:
        message = json.dumps(f"The proof of privacy needs {assumption}.", ensure_ascii=False)
        test = ast.unparse(syntax.negated(ast.parse(assumption, mode="eval").body))
        lines += [f"{_INDENT}if {test}:", f"{_INDENT * 2}raise InputError({message})"]
    if sites:
        scales = ", ".join(sketch.scales) if len(sites) > 1 else f"({sketch.scales[0]},)"
        lines += call_lines(f"{scales} = split_budget", ["epsilon", *map(str, sites)], _INDENT)
    return "\n".join([*lines, *_Printer(source).block(function.body, _INDENT), ""])


def module_head(
    source: Source, function: ast.FunctionDef, grid: Grid, used: Set[str], claim: str
) -> list[str]:
    """All that stands before the function's first statement. `used` holds the global names of its body."""
    neighbours = NEIGHBOURS[grid.differ].format(private=grid.private, sensitivity=grid.sensitivity)
    own_scales = "laplace" in used and "Site" not in used
    return [
        f'"""{function.name}, made {claim}-differentially private (with delta = 0) by leakspan.',
        "",
        f"It protects a person who can change {neighbours}.",
        "The lengths of lists and the other parameters are public. Each call spends its epsilon again.",
        "Do not edit this file: edit the original, and run `leakspan verify` on it again."
        if own_scales
        else "After any edit, the proof must be made again with `leakspan verify`.",
        '"""',
        "",
        *_imports(source, function, used),
        "",
        "",
        *call_lines("@mechanism", _decorator_arguments(grid), "", always_split=True),
        _signature(function),
        *docstring(source.function),
    ]


def _imports(source: Source, function: ast.FunctionDef, used: Set[str]) -> Iterator[str]:
    annotations = [
        part for part in (function.returns, *(p.annotation for p in syntax.parameters(function))) if part
    ]
    in_annotations = syntax.mentioned(*annotations)
    computes = any(isinstance(node, ast.Call | ast.Attribute) for node in syntax.walk(*annotations))
    if computes or in_annotations - {"list", "tuple", "dict", "int", "float", "bool", "str"}:
        yield from ("from __future__ import annotations", "")
    standard = ["import math"] * ("math" in used) + ["from fractions import Fraction"] * ("Fraction" in used)
    for name in sorted(in_annotations):
        package, _, original = str(source.meaning(name)).rpartition(".")
        standard += (
            [f"from {package} import {name}"] if package in _TYPING_MODULES and original == name else []
        )
    yield from (*standard, "") if standard else ()
    names = [name for name in ("InputError", "laplace") if name in used]
    yield from [f"from leakspan import {', '.join(names)}"] if names else []
    helpers = "Site, mechanism, split_budget" if "Site" in used else "mechanism"
    yield f"from leakspan.synthesis import {helpers}"


def _decorator_arguments(grid: Grid) -> list[str]:
    given: Mapping[str, object] = {
        "private": grid.private,
        "differ": grid.differ,
        "sensitivity": str(grid.sensitivity),
        "step": str(grid.step),
        "takes": grid.takes,
    }
    return [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in given.items()]


def call_lines(head: str, arguments: Sequence[str], indent: str, *, always_split: bool = False) -> list[str]:
    line = f"{indent}{head}({', '.join(arguments)})"
    if len(line) <= _WIDTH and not always_split:
        return [line]
    return [f"{indent}{head}(", *(f"{indent}{_INDENT}{argument}," for argument in arguments), f"{indent})"]


def _signature(function: ast.FunctionDef) -> str:
    arguments = copy.deepcopy(function.args)
    if "epsilon" not in [parameter.arg for parameter in syntax.parameters(function)]:
        arguments.kwonlyargs.append(ast.arg("epsilon"))
        arguments.kw_defaults.append(None)
    listed = ast.unparse(arguments)
    for parameter in syntax.parameters(function):
        if parameter.annotation:
            listed = listed.replace(f"{ast.unparse(parameter)}=", f"{ast.unparse(parameter)} = ", 1)
    returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    return double_quoted(f"def {function.name}({listed}){returns}:")


def docstring(function: ast.FunctionDef) -> list[str]:
    text = ast.get_docstring(function)
    if not text:
        return []
    if '"""' in text or "\\" in text or text.endswith('"') or not text.replace("\n", "").isprintable():
        return [_INDENT + repr(text)]
    lines = f'"""{text}\n"""' if "\n" in text else f'"""{text}"""'
    return [line and _INDENT + line for line in lines.split("\n")]


def double_quoted(line: str) -> str:
    return line if '"' in line or "\\" in line else line.replace("'", '"')


class _Printer:
    """Prints statements, with the comments and blank lines that stood with them in the source."""

    def __init__(self, source: Source) -> None:
        self._lines = source.text.split("\n")
        self._comments: dict[int, str] = {}
        self._printed = {source.function.lineno}
        with contextlib.suppress(tokenize.TokenError):
            for token in tokenize.generate_tokens(io.StringIO(source.text).readline):
                if token.type == tokenize.COMMENT:
                    self._comments[token.start[0]] = token.string.rstrip()

    def block(self, block: Sequence[ast.stmt], indent: str) -> Iterator[str]:
        for statement in block:
            yield from self._statement(statement, indent)

    def _statement(self, statement: ast.stmt, indent: str, prefix: str = "") -> Iterator[str]:
        is_new = statement.lineno not in self._printed
        self._printed.add(statement.lineno)
        yield from (line and indent + line for line in (self._above(statement.lineno) if is_new else []))
        text = double_quoted(ast.unparse(ast.fix_missing_locations(statement)).partition("\n")[0])
        comment = self._comments.get(statement.lineno) if is_new else None
        yield f"{indent}{prefix}{text}{f'  {comment}' if comment else ''}"
        body, otherwise = syntax.blocks(statement) or ([], [])
        yield from self.block(body, indent + _INDENT)
        if len(otherwise) == 1 and isinstance(otherwise[0], ast.If):
            yield from self._statement(otherwise[0], indent, "el")
        elif otherwise:
            yield f"{indent}else:"
            yield from self.block(otherwise, indent + _INDENT)

    def _above(self, line: int) -> list[str]:
        above: list[str] = []
        for number in range(line - 1, 0, -1):
            text = self._lines[number - 1].strip()
            if text and self._comments.get(number) != text:
                break
            above.insert(0, text)
        return above
