"""Whether a function's own text agrees with the types that its proof assumes.

A proof is about integers, and nothing converts the arguments of a hand-written function. Where the text
shows that its author has other values in mind, a proof about integers would mislead: `d == "HIV"` is false
of every integer, so the branch that leaks would look like dead code. Such a function gets no proof.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from typing import TypeAlias

from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.source import Meaning, Source, module_meanings
from leakspan.synthesis.inputs import Takes
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.program import Kind, Program

_Names: TypeAlias = Callable[[str], Meaning]
_TUPLES = {"builtins.tuple", "typing.Tuple"}
_SEQUENCES = {"builtins.list", "typing.List", "typing.Sequence", "collections.abc.Sequence", *_TUPLES}
_MOST_ALIASES = 10


def check_signature(source: Source, program: Program) -> None:
    """Raises `Undecided` if a hand-written function is meant for other values than integers."""
    if program.grid is not None:
        return
    names, used = module_meanings(source.module), syntax.mentioned(*source.function.body)
    for parameter in syntax.parameters(source.function):
        name, annotation = parameter.arg, parameter.annotation
        if annotation is None or name not in used or name == "epsilon":
            continue
        if not _is_covered(annotation, program.takes[name], name == program.private, names):
            raise Undecided(
                f"{name} is annotated {ast.unparse(annotation)}, but a proof covers only int and lists of "
                "int: whole noise hides no fraction. Pass those and annotate them so, or use synthesise."
            )
    for name, other in _pointless_comparisons(program):
        raise Undecided(_mismatch(name, other) + " Turn it into whole numbers outside the function.")


def check_data_is_numeric(program: Program) -> None:
    """For `synthesise`, whose result would refuse the very data that the function was written for."""
    for name, other in _pointless_comparisons(program):
        if name == program.private and other is _Origin.TEXT:
            raise Undecided(_mismatch(name, other) + " Pass counts or 0/1 flags, or count with `query`.")


def _is_covered(annotation: ast.expr, takes: Takes, private: bool, names: _Names) -> bool:
    """Only known annotations pass. A label is never computed with, so it may be of any type."""
    annotation = _unaliased(annotation, names)
    if takes.is_list:
        match annotation:
            case ast.Subscript(container, ast.Tuple(items)) if _dotted(container, names) in _TUPLES:
                items = [item for item in items if getattr(item, "value", None) is not Ellipsis]
            case ast.Subscript(container, item):
                items = [item]
            case container:
                items = []
        return _dotted(container, names) in _SEQUENCES and all(
            _is_covered(item, takes.element, private, names) for item in items
        )
    # True prints otherwise than 1, so private flags could show through code that is proved for integers.
    allowed = {"builtins.int"} if private or takes is not Takes.FLAG else {"builtins.bool"}
    return takes is Takes.LABEL or _dotted(annotation, names) in allowed


def _unaliased(annotation: ast.expr, names: _Names) -> ast.expr:
    for _ in range(_MOST_ALIASES):
        match annotation:
            case ast.Name(name) if isinstance(alias := names(name), ast.expr):
                annotation = alias
            case ast.Constant(str(text)):
                try:
                    annotation = ast.parse(text, mode="eval").body
                except (SyntaxError, ValueError, RecursionError):
                    break
    return annotation


def _dotted(node: ast.expr, names: _Names) -> str | None:
    match node:
        case ast.Name(name) if isinstance(meaning := names(name), str):
            return meaning
        case ast.Attribute(owner, attribute) if (module := _dotted(owner, names)) is not None:
            return f"{module}.{attribute}"
    return None


class _Origin(Enum):
    """Where a value may come from, if not from a numeric parameter."""

    TEXT = "text"
    NONE = "None"
    INFINITY = "infinity"
    NAN = "itself, which tests for NaN"
    OTHER = "anything else"


# A parameter's name stands for its values.
_Origins: TypeAlias = frozenset[str | _Origin]
_Variables: TypeAlias = dict[str, _Origins]
_OTHER: _Origins = frozenset({_Origin.OTHER})
_NOT_NUMBERS = {
    Kind.TEXT: _Origin.TEXT,
    Kind.NONE: _Origin.NONE,
    Kind.LOWEST: _Origin.INFINITY,
    Kind.HIGHEST: _Origin.INFINITY,
}


def _mismatch(name: str, other: _Origin) -> str:
    return f"{name} is compared with {other.value}, but a proof covers only finite numbers there."


def _pointless_comparisons(program: Program) -> Iterator[tuple[str, _Origin]]:
    """Comparisons of a numeric parameter with what is never a number: their outcome would be fixed."""
    flow = _Flow(program)
    for comparison, sides in flow.compared.items():
        is_ordering = isinstance(comparison, ir.Compare) and comparison.operator not in ("==", "!=")
        for numeric, other in (sides, sides[::-1]):
            parameters = [origin for origin in numeric if isinstance(origin, str)]
            if parameters and (sought := _sought(numeric, other, is_ordering=is_ordering)):
                yield min(parameters), sought


def _sought(numeric: _Origins, other: _Origins, *, is_ordering: bool) -> _Origin | None:
    """What a value that may come from a parameter is tested for, if that is no number.

    `best is None` and `score > best` are no such tests, where `best` starts as None or as infinity.
    """
    if _Origin.TEXT in other:
        return _Origin.TEXT
    if not other <= {_Origin.NONE, _Origin.INFINITY, _Origin.NAN} or other & numeric:
        return None
    if is_ordering and not all(isinstance(origin, str) for origin in numeric):
        return None
    return next((origin for origin in _Origin if origin in other), None)


def _is_same(one: ir.Expr, other: ir.Expr) -> bool:
    match one, other:
        case ir.Name(name), ir.Name(other_name):
            return name == other_name
        case ir.Item(name, index), ir.Item(other_name, other_index):
            return name == other_name and _is_same(index, other_index)
    return False


class _Flow:
    """Follows each value's origins through the program, and records them at each comparison."""

    def __init__(self, program: Program) -> None:
        self._numeric = {name for name, kind in program.takes.items() if kind.element is not Takes.LABEL}
        self._jumps: list[_Variables] = []
        self.compared: dict[ir.Expr, tuple[_Origins, _Origins]] = {}
        self._run(program.body, {name: self._parameter(name) for name in (*program.takes, "epsilon")})

    def _parameter(self, name: str) -> _Origins:
        return frozenset({name}) if name in self._numeric or name == "epsilon" else _OTHER

    def _run(self, block: ir.Block, variables: _Variables) -> _Variables:
        for statement in block:
            values = [self._origins(each, variables) for each in ir.expressions(statement)]
            match statement:
                case ir.Assign():
                    variables = variables | dict(zip(statement.targets, values, strict=True))
                case ir.Draw():
                    variables = variables | {statement.target: _OTHER}
                case ir.If(_, then, otherwise):
                    variables = _joined([self._run(then, variables), self._run(otherwise, variables)])
                case ir.Loop():
                    variables = self._loop(statement, variables)
                case ir.Jump():
                    self._jumps.append(variables)
        return variables

    def _loop(self, loop: ir.Loop, variables: _Variables) -> _Variables:
        outer, self._jumps = self._jumps, []
        while True:
            self._origins(loop.test, variables)
            passed = self._run(loop.step, _joined([self._run(loop.body, variables), *self._jumps]))
            variables, before = _joined([variables, passed]), variables
            if variables == before:
                self._jumps = outer
                return variables

    def _origins(self, expression: ir.Expr, variables: _Variables) -> _Origins:
        operands = [self._origins(operand, variables) for operand in ir.operands(expression)]
        match expression:
            case ir.Const(_, kind):
                return frozenset({_NOT_NUMBERS.get(kind, _Origin.OTHER)})
            case ir.Name(name):
                return variables.get(name, frozenset())
            case ir.Item(name):
                return self._parameter(name)
            case ir.Choose():
                return operands[1] | operands[2]
            case ir.Compare(_, (left, right)) if _is_same(left, right):
                self._record(expression, operands[0], frozenset({_Origin.NAN}))
            case ir.Compare():
                self._record(expression, operands[0], operands[1])
            case ir.Apply("is_none"):
                self._record(expression, operands[0], frozenset({_Origin.NONE}))
            case ir.Apply("abs" | "float", [_]):
                return operands[0]
            case ir.Apply():
                return _OTHER | {origin for each in operands for origin in each if isinstance(origin, str)}
        return _OTHER

    def _record(self, comparison: ir.Expr, left: _Origins, right: _Origins) -> None:
        earlier = self.compared.get(comparison, (left, right))
        self.compared[comparison] = earlier[0] | left, earlier[1] | right


def _joined(branches: Iterable[Mapping[str, _Origins]]) -> _Variables:
    joined: _Variables = {}
    for variables in branches:
        for name, origins in variables.items():
            joined[name] = joined.get(name, frozenset()) | origins
    return joined
