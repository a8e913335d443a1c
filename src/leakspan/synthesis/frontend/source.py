"""Finds a function's text, and what each global name in it stands for. The user's code is never run."""

import ast
import builtins
import fractions
import hashlib
import inspect
import io
import linecache
import math
import tokenize
import types
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import leakspan
from leakspan.core.errors import InputError, suggestion
from leakspan.core.files import PathLike, read_bytes, read_text
from leakspan.core.functions import split_reference
from leakspan.synthesis import limits, markers, runtime
from leakspan.synthesis.errors import Exhausted, Undecided
from leakspan.synthesis.frontend import syntax

Meaning: TypeAlias = str | ast.expr | ast.FunctionDef | None
"""The dotted name of an import or a builtin; a constant; a function of the same module; or none of these."""

Target: TypeAlias = str | Callable[..., Any]

_KNOWN_OBJECTS: dict[str, object] = {
    "leakspan": leakspan,
    "leakspan.InputError": InputError,
    "leakspan.laplace": runtime.laplace,
    "leakspan.budget_left": markers.budget_left,
    "leakspan.synthesis.mechanism": runtime.mechanism,
    "leakspan.synthesis.split_budget": runtime.split_budget,
    "leakspan.synthesis.Site": runtime.Site,
    "fractions": fractions,
    "fractions.Fraction": fractions.Fraction,
    "math": math,
    **{f"math.{name}": value for name, value in vars(math).items() if inspect.isbuiltin(value)},
    **{f"builtins.{name}": value for name, value in vars(builtins).items() if callable(value)},
}
_REBINDING_NAMES = frozenset(
    {
        "builtins",
        "__builtins__",
        "__import__",
        "globals",
        "locals",
        "vars",
        "setattr",
        "delattr",
        "exec",
        "eval",
    }
)


@dataclass(frozen=True)
class Source:
    """A function's text and syntax tree.

    `tampering` is the number of a line that could rebind a global name unseen, such as a call of `exec`.
    """

    file: str
    text: str
    module: ast.Module
    function: ast.FunctionDef
    meaning: Callable[[str], Meaning]
    tampering: int | None = None


def find_source(target: Target) -> Source:
    return from_file(*split_reference(target)) if isinstance(target, str) else _from_object(target)


def from_file(file: PathLike, name: str) -> Source:
    text = read_text(file, limits.SOURCE_BYTES)
    _check_encoding(str(file), read_bytes(file, limits.SOURCE_BYTES), text)
    return from_text(text, str(file), name)


def from_text(text: str, file: str, name: str) -> Source:
    module = _parse(text, file)
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    if name not in functions:
        raise InputError(f"{file} has no function {name!r} at its top level. {suggestion(name, functions)}")
    if list(_bound_names(module)).count(name) > 1:
        raise InputError(f"{file} defines {name!r} more than once. Keep one definition.")
    return Source(file, text, module, functions[name], module_meanings(module), _tampering(module))


def check_untampered(source: Source) -> None:
    if source.tampering is not None:
        raise Undecided(
            f"Line {source.tampering} of {source.file} could change what the function's names mean. "
            "Put the function in a file without it."
        )


def module_meanings(module: ast.Module) -> Callable[[str], Meaning]:
    """What each global name stands for, by the text alone. A name that is bound twice gives None."""
    bindings, meanings = Counter(_bound_names(module)), dict(_top_level_meanings(module))

    def meaning(name: str) -> Meaning:
        if bindings["*"] or bindings[name] > 1:
            return None
        if bindings[name]:
            return meanings.get(name)
        return f"builtins.{name}" if hasattr(builtins, name) else None

    return meaning


def _parse(text: str, file: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, file, "exec", dont_inherit=True)
            return ast.parse(text, file)
    except (RecursionError, MemoryError) as error:
        raise Exhausted(limits.SYNTAX_DEPTH) from error
    except (SyntaxError, ValueError) as error:
        if "too many" in str(error):
            raise Exhausted(limits.SYNTAX_DEPTH) from error
        line, problem = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise InputError(f"{file}:{line}: this is not valid Python: {problem}.") from error


def _check_encoding(file: str, content: bytes, text: str) -> None:
    """A coding line could make Python read other code than the code that is proved."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
        as_python_reads = content.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except (SyntaxError, UnicodeError, LookupError):
        return
    if as_python_reads != text:
        raise InputError(f"{file} declares the encoding {encoding}. Save it as UTF-8, without that line.")


def _bound_names(module: ast.Module) -> Iterator[str]:
    """Each binding of a global name, once for every place that makes one."""
    yield from (name for node in ast.walk(module) if isinstance(node, ast.Global) for name in node.names)
    waiting: list[ast.AST] = [module]
    while waiting:
        node = waiting.pop()
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name
                children = [child for child in children if not isinstance(child, ast.stmt)]
            case ast.Name(name, ast.Store() | ast.Del()) | ast.MatchMapping(rest=str(name)):
                yield name
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
                yield name
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0]
        waiting += children


def _top_level_meanings(module: ast.Module) -> Iterator[tuple[str, Meaning]]:
    for statement in module.body:
        match statement:
            case ast.Import(aliases):
                for alias in aliases:
                    package = alias.name.partition(".")[0]
                    yield (alias.asname, alias.name) if alias.asname else (package, package)
            case ast.ImportFrom(str(package), aliases, 0):
                yield from ((alias.asname or alias.name, f"{package}.{alias.name}") for alias in aliases)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                yield name, value
            case ast.FunctionDef(name):
                yield name, statement


def _tampering(module: ast.Module) -> int | None:
    for node in ast.walk(module):
        match node:
            case ast.Name(name) | ast.alias(name) if name in _REBINDING_NAMES:
                return node.lineno
            case ast.Attribute(_, "__dict__" | "__globals__" | "__code__" | "__setattr__" | "modules"):
                return node.lineno
            case ast.Attribute(owner, _, ast.Store() | ast.Del()) if ast.unparse(owner) != "self":
                return node.lineno
    return None


def _from_object(target: Callable[..., Any]) -> Source:
    """The source of a live function.

    Global names mean what they hold now, and the text must be what the function was compiled from.
    """
    wrapper = getattr(target, "__code__", None)
    is_checked = wrapper is not None and wrapper.co_filename == runtime.__file__
    function = getattr(target, "__wrapped__", None) if is_checked else target
    if not isinstance(function, types.FunctionType) or hasattr(function, "__wrapped__"):
        raise InputError("Give a plain function, written with def and not decorated, or FILE.py:FUNCTION.")
    text, module, definition = _definition(function)
    if _declared(definition) != ([vars(target).get("declared")] if is_checked else []):
        raise InputError(f"{function.__name__} is not the function that its text defines. Remove decorators.")
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))

    def meaning(name: str) -> Meaning:
        scope = {**vars(builtins), **function.__globals__}
        if name not in cells and name not in scope:
            return None
        value = cells[name].cell_contents if name in cells else scope[name]
        if (literal := _literal(value)) is not None:
            return literal
        known = [dotted for dotted, candidate in _KNOWN_OBJECTS.items() if candidate is value]
        if known:
            return known[0]
        if not isinstance(value, types.FunctionType) or value.__globals__ is not function.__globals__:
            return None
        # A helper's names are looked up here too, so none of them may be hidden by a closure.
        helper = _definition(value)[2]
        outer_names = syntax.mentioned(*helper.body) - {each.arg for each in syntax.parameters(helper)}
        return None if value.__closure__ or outer_names & cells.keys() else helper

    return Source(function.__code__.co_filename, text, module, definition, meaning)


def _literal(value: object) -> ast.expr | None:
    if value is not None and type(value) not in (int, float, bool, str):
        return None
    infinite = isinstance(value, float) and not math.isfinite(value)
    return ast.parse(f"float('{value}')" if infinite else repr(value), mode="eval").body


def _pin_defaults(definition: ast.FunctionDef, function: types.FunctionType) -> None:
    """Replace each default by the value that it got at the `def`, since its names may have been rebound."""
    held = inspect.signature(function, follow_wrapped=False).parameters
    pinned: dict[ast.AST, ast.expr] = {}
    for name, default in syntax.defaults(definition).items():
        if syntax.mentioned(default):
            literal = _literal(held[name].default) if name in held else None
            if literal is None:
                raise InputError(f"The default of {name} in {definition.name} must be a literal. Remove it.")
            pinned[default] = syntax.placed(literal, default)
    definition.args = syntax.rewritten(definition.args, pinned.get)


def _declared(definition: ast.FunctionDef) -> list[object]:
    """The keyword arguments of each decorator, as the text has them."""
    keywords = [getattr(decorator, "keywords", []) for decorator in definition.decorator_list]
    try:
        return [{keyword.arg: ast.literal_eval(keyword.value) for keyword in each} for each in keywords]
    except (ValueError, TypeError) as error:
        raise InputError(f"The decorators of {definition.name} are not supported. Remove them.") from error


def _definition(function: types.FunctionType) -> tuple[str, ast.Module, ast.FunctionDef]:
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    limits.SOURCE_BYTES.check(len(text))
    module = _parse(text, code.co_filename)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            if first_line == code.co_firstlineno and _compiles_to(text, code):
                syntax.check_size(node)
                _pin_defaults(node, function)
                return text, module, node
    raise InputError(
        f"The text of {function.__name__} cannot be found, or has changed since it was loaded. "
        "Write it with def in a file, and load it again or name it as FILE.py:FUNCTION."
    )


def _compiles_to(text: str, code: types.CodeType) -> bool:
    def essence(compiled: types.CodeType) -> object:
        constants = [essence(c) if isinstance(c, types.CodeType) else repr(c) for c in compiled.co_consts]
        return compiled.co_code, compiled.co_names, compiled.co_varnames, compiled.co_freevars, constants

    def nested(compiled: types.CodeType) -> Iterator[types.CodeType]:
        yield compiled
        for constant in compiled.co_consts:
            if isinstance(constant, types.CodeType):
                yield from nested(constant)

    with warnings.catch_warnings(action="ignore"):
        whole = compile(text, code.co_filename, "exec", dont_inherit=True)
    return any(
        candidate.co_firstlineno == code.co_firstlineno and essence(candidate) == essence(code)
        for candidate in nested(whole)
    )


def compiled(text: str, name: str, *, keep_text: bool = True) -> Callable[..., Any]:
    """A function from a module that leakspan wrote. Its text is kept, for tracebacks and for `verify`."""
    file = f"<private {name} {hashlib.sha256(text.encode()).hexdigest()[:12]}>"
    if keep_text:
        linecache.cache[file] = (len(text), None, io.StringIO(text).readlines(), file)
    namespace: dict[str, Any] = {"__name__": f"private_{name}"}
    exec(compile(text, file, "exec", dont_inherit=True), namespace)
    function: Callable[..., Any] = namespace[name]
    return function
