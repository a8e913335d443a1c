"""Whether a file is the module that a core program prints as, apart from comments, layout and annotations."""

import ast
from collections.abc import Iterator

from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.printer import Printer, identifier, require

IMPORTED_FROM = {
    "math": None,
    "Fraction": "fractions",
    **dict.fromkeys(["InputError", "laplace"], "leakspan"),
    **dict.fromkeys(["Site", "mechanism", "split_budget"], "leakspan.synthesis"),
}
_FOR_ANNOTATIONS = ("__future__", "typing", "collections.abc")
_IN_DEFAULTS = ast.Constant | ast.BinOp | ast.UnaryOp | ast.operator | ast.unaryop
_IN_ANNOTATIONS = _IN_DEFAULTS | ast.Name | ast.Subscript | ast.Tuple | ast.List | ast.Load


def printed(program: ir.Program, differ: Differ) -> tuple[ast.FunctionDef, set[str]]:
    """The decorated function, without its parameters; and the global names that it uses."""
    _check_terms(program, differ)
    printer, grid = Printer(program), program.grid
    gate = (
        f"@mechanism(private={program.private!r}, differ='{differ}', sensitivity='{program.sensitivity}', "
        f"step='{grid.step if grid else 1}', takes={ {name: k.value for name, k in program.takes.items()} })"
    )
    text = "\n".join([f"{gate}\ndef {identifier(program.name)}():", *(f" {line}" for line in printer.body())])
    hidden = printer.globals & {*printer.bound, program.name}
    require(not hidden, f"it needs the name {', '.join(hidden)} for itself")
    (function,) = ast.parse(text).body
    assert isinstance(function, ast.FunctionDef)
    return function, {"mechanism", *printer.globals}


def check_text(text: str | bytes, program: ir.Program, differ: Differ) -> None:
    """The parameters' order and defaults are the file's own: the gate converts whatever they hold."""
    expected, used = printed(program, differ)
    *imports, function = without_docstring(ast.parse(text).body)
    known = dict(imported(imports))
    for name in {*known, *used}:
        origin = IMPORTED_FROM.get(name, "builtins" if name in used else known.get(name))
        allowed = name in used or name in IMPORTED_FROM or origin in _FOR_ANNOTATIONS
        require(allowed and known.get(name, "builtins") == origin, f"the file gives {name} another meaning")
    if not isinstance(function, ast.FunctionDef):
        raise Undecided("The file does not end with its function.")
    given = function.args
    parameters = [*given.posonlyargs, *given.args, *given.kwonlyargs]
    is_same = sorted(each.arg for each in parameters) == sorted([*program.takes, "epsilon"])
    require(is_same and not given.vararg and not given.kwarg, "the file has other parameters")
    for default in filter(None, [*given.defaults, *given.kw_defaults]):
        plain = ast.unparse(default).replace("float('inf')", "0").replace("float('-inf')", "0")
        require(_consists_of(ast.parse(plain, mode="eval").body, _IN_DEFAULTS), "a default runs code")
    for annotation in filter(None, [function.returns, *(each.annotation for each in parameters)]):
        is_text = known.get("annotations") == "__future__"
        require(is_text or _consists_of(annotation, _IN_ANNOTATIONS), "an annotation runs code")
    function.args, function.returns, function.body = expected.args, None, without_docstring(function.body)
    require(ast.dump(function) == ast.dump(expected), "the file holds other code")


def without_docstring(body: list[ast.stmt]) -> list[ast.stmt]:
    return body[isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant) :]


def imported(statements: list[ast.stmt]) -> Iterator[tuple[str, str | None]]:
    """Each name that is imported, once, and the module that it comes from: None for a module itself."""
    seen = set()
    for statement in statements:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            raise Undecided(f"Line {statement.lineno} of the file is not part of the program.")
        for alias in statement.names:
            is_plain = alias.name.isidentifier() and not alias.asname and not getattr(statement, "level", 0)
            require(is_plain and alias.name not in seen, "the file imports a name in another way")
            seen.add(alias.name)
            yield alias.name, getattr(statement, "module", None)


def _consists_of(tree: ast.AST, kinds: object) -> bool:
    return all(isinstance(node, kinds) for node in ast.walk(tree))  # type: ignore[arg-type]


def _check_terms(program: ir.Program, differ: Differ) -> None:
    """The gate must enforce what the proof assumes, and the numbers must be those that a proof refers to."""
    grid, kinds = program.grid, {kind.element for kind in program.takes.values()}
    is_data = program.takes[program.private].element in (Takes.WHOLE, Takes.NUMBER)
    require(is_data and "epsilon" not in program.takes, "it has no private numbers")
    require(grid.differ is differ if grid else Takes.NUMBER not in kinds, "its grid does not fit")
    evaluated = [
        e for s in ir.statements(program.body) if not isinstance(s, ir.Draw) for e in ir.expressions(s)
    ]
    comparisons = [part.number for part in ir.parts(*evaluated) if isinstance(part, ir.Compare)]
    require(len(set(comparisons)) == len(comparisons), "two comparisons have one number")
    for numbered in (program.draws, program.loops):
        require([each.number for each in numbered] == list(range(len(numbered))), "it is numbered wrongly")
