"""Which parameters and literals count things, and which are measured against the data.

These are guesses. A synthesised function enforces the types that were guessed, and a proof of a
hand-written one states them, so a wrong guess costs a proof and never a guarantee.
"""

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterator

from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.inputs import Takes
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.program import Apply, Const, Expr, Kind, Program

_ANNOTATIONS = {"float": Takes.NUMBER, "int": Takes.WHOLE, "bool": Takes.FLAG, "str": Takes.LABEL}
_KEEP_UNITS = frozenset({"+", "-", "min", "max", "abs", "index", "slice_index"})


class Roles:
    """Groups the variables and literals that are added to or compared with one another."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._linked: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._copied: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._data: set[Hashable] = {program.private}
        self._counting: set[Hashable] = set()
        self.indices: set[Hashable] = set()
        self._computed_with: set[str] = set()
        for statement in ir.statements(program.body):
            self._read_statement(statement)
        for part in (*ir.all_parts(program.body), *ir.parts(*program.assumptions)):
            self._read_part(part)

    def counts(self, atom: Hashable) -> bool:
        group = _reached(atom, self._linked)
        return atom in self.indices or (bool(group & self._counting) and not group & self._data)

    def is_position(self, atom: Hashable) -> bool:
        """Whether it is measured against the length of a list, and so may be as large."""
        return any(isinstance(other, ir.Length) for other in _reached(atom, self._linked))

    def is_data(self, atom: Hashable) -> bool:
        return bool(_reached(atom, self._linked) & self._data)

    def is_computed_with(self, name: str) -> bool:
        return bool(_reached(name, self._copied) & self._computed_with)

    def cut_offs(self) -> list[Const]:
        """Limits such as the 5 of `hits >= 5`. A search on short lists would never reach them."""
        wholes = [p for p in ir.parts(*self._program.assumptions) if isinstance(p, Const)]
        for statement in ir.statements(self._program.body):
            own = ir.expressions(statement)
            comparisons = [part for part in ir.parts(*own) if isinstance(part, ir.Compare)]
            candidates = [side for comparison in comparisons for side in comparison.operands]
            candidates += own if isinstance(statement, ir.Assign) else ()
            candidates += [p.operands[0] for p in own if isinstance(p, Apply) and p.function == "slice_index"]
            wholes += [part for part in candidates if isinstance(part, Const)]
        return [
            c
            for c in wholes
            if type(c.number) is int and c.number > 1 and c.kind is Kind.NUMBER and self.counts(c)
        ]

    def _read_statement(self, statement: ir.Stmt) -> None:
        match statement:
            case ir.Draw():
                (self._counting if self._program.is_count(statement) else self._data).add(statement.target)
                self._computed_with |= ir.names_read(statement.scale)
            case ir.If() | ir.Loop():
                self._computed_with |= set(_passed_on(statement.test))
            case ir.Assign():
                for target, value in zip(statement.targets, statement.values, strict=True):
                    atoms = list(self._atoms(value))
                    self._link([target, *atoms])
                    if target in atoms and isinstance(value, Apply):
                        self._counting.add(target)
                    for name in _passed_on(value):
                        self._copied[name].add(target)

    def _read_part(self, part: Expr) -> None:
        match part:
            case ir.Compare():
                self._link([atom for side in part.operands for atom in self._atoms(side)])
            case Apply("index" | "slice_index" | "%" | "//" as function, operands):
                atoms = [atom for operand in operands for atom in self._atoms(operand)]
                self._counting.update(atoms)
                self._link(atoms)
                self.indices.update(atoms if function.endswith("index") else ())
            case Apply():
                self._link(list(self._atoms(part)))
            case ir.Length():
                self._counting.add(part)
        used = (part.test,) if isinstance(part, ir.Choose) else ir.operands(part)
        self._computed_with.update(name for operand in used for name in _passed_on(operand))

    def _atoms(self, expression: Expr) -> Iterator[Hashable]:
        match expression:
            case ir.Name(name) | ir.Item(name):
                yield name
            case Const() | ir.Length():
                yield expression
            case Apply("*", (Const(int()), other) | (other, Const(int()))):
                yield from self._atoms(other)
            case Apply("ratio" | "/", (other, _)):
                yield from self._atoms(other)
            case Apply(function, operands) if function in _KEEP_UNITS:
                for operand in operands:
                    yield from self._atoms(operand)
            case ir.Choose():
                yield from self._atoms(expression.then)
                yield from self._atoms(expression.otherwise)

    def _link(self, atoms: list[Hashable]) -> None:
        own = [atom for atom in atoms if not isinstance(atom, Const) or atom.number not in (0, 1)]
        for atom in own:
            self._linked[atom].update(own)


def parameter_types(
    function: ast.FunctionDef, program: Program, lists: set[str], data: Takes | None
) -> dict[str, Takes]:
    """`data` is the type of private values with no annotation, or None if all numbers must be whole."""
    roles, defaults = Roles(program), syntax.defaults(function)
    used = {getattr(part, "name", None) or getattr(part, "of", None) for part in ir.all_parts(program.body)}
    takes = {}
    for parameter in syntax.parameters(function):
        name, default = parameter.arg, defaults.get(parameter.arg)
        if name == "epsilon":
            continue
        kind = _declared(parameter.annotation, default)
        if name == program.private:
            kind = kind if kind in (Takes.WHOLE, Takes.NUMBER) else data or Takes.WHOLE
        elif kind in (None, Takes.WHOLE) and (roles.counts(name) or name not in used):
            is_only_assumed = name in ir.names_read(*program.assumptions)
            kind = Takes.COUNT if name in used or is_only_assumed else kind or Takes.LABEL
        elif kind is None:
            kind = Takes.NUMBER if roles.is_computed_with(name) else Takes.LABEL
        if kind is Takes.NUMBER and data is None:
            kind = Takes.WHOLE
        _check_default(name, kind, default)
        takes[name] = kind.listed if name in lists else kind
    return takes


def _declared(annotation: ast.expr | None, default: ast.expr | None) -> Takes | None:
    written = syntax.mentioned(annotation) if annotation else set()
    if isinstance(default, ast.Constant) and isinstance(default.value, bool | str | float):
        written.add(type(default.value).__name__)
    return next((kind for name, kind in _ANNOTATIONS.items() if name in written), None)


def _check_default(name: str, kind: Takes, default: ast.expr | None) -> None:
    literals = (
        [node.value for node in syntax.walk(default) if isinstance(node, ast.Constant)] if default else []
    )
    allowed = (int, float) if kind is Takes.NUMBER else (int,)
    computes_float = kind is not Takes.NUMBER and default and any(map(_may_give_float, syntax.walk(default)))
    if kind is not Takes.LABEL and (
        computes_float or not all(isinstance(each, allowed) for each in literals)
    ):
        raise Undecided(
            f"The default of {name} is not a {kind}, so no proof would cover it. Remove or change it."
        )


def _may_give_float(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(_, ast.Pow(), exponent):
            return not isinstance(exponent, ast.Constant)
    return isinstance(node, ast.Div | ast.Call)


def _passed_on(expression: Expr) -> Iterator[str]:
    """The variables and lists whose value the expression may have, unchanged."""
    match expression:
        case ir.Name(name) | ir.Item(name):
            yield name
        case ir.Choose():
            yield from _passed_on(expression.then)
            yield from _passed_on(expression.otherwise)


def _reached(start: Hashable, edges: dict[Hashable, set[Hashable]]) -> set[Hashable]:
    found, waiting = {start}, [start]
    while waiting:
        news = set(edges.get(waiting.pop(), ())) - found
        found |= news
        waiting += news
    return found
