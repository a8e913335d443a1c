"""A function with the helpers and constants that it uses, and each import under its usual name."""

import ast
import copy
from collections.abc import Iterable
from dataclasses import dataclass, field

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.folding import trees
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.source import Source, module_meanings
from leakspan.synthesis.proof.module import without_docstring
from leakspan.synthesis.records.sandbox import ATTRIBUTES, LISTED

_SPELLINGS = {"numpy": "np", "builtins.": "", "collections.": ""}
_NOT_ALLOWED = (
    ast.Global
    | ast.Nonlocal
    | ast.Import
    | ast.ImportFrom
    | ast.ClassDef
    | ast.With
    | ast.Match
    | ast.NamedExpr
)
_RESERVED = frozenset({"epsilon", "delta", "gated"})


@dataclass
class Read:
    function: ast.FunctionDef
    helpers: dict[str, ast.FunctionDef] = field(default_factory=dict)
    constants: dict[str, ast.expr] = field(default_factory=dict)

    def bodies(self) -> list[ast.FunctionDef]:
        return [self.function, *self.helpers.values()]


def read(source: Source) -> Read:
    reader = _Reader(source)
    found = reader.found
    found.function = reader.resolved(source.function)
    for name in sorted(syntax.mentioned(found.function) & _RESERVED):
        raise Unsupported(source.function, f"The private function needs the name {name}. Rename yours.")
    return found


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source, self._by_text = source, module_meanings(source.module)
        self.found = Read(source.function)

    def meaning(self, name: str) -> object:
        known = self._source.meaning(name)
        return self._by_text(name) or (name if name in LISTED else None) if known is None else known

    def resolved(self, function: ast.FunctionDef) -> ast.FunctionDef:
        syntax.check_size(function)
        if function.decorator_list or function.args.vararg or function.args.kwarg:
            raise Unsupported(function, "Give a plain function, with no decorator, *args or **kwargs.")
        own = {
            *syntax.assigned(function),
            *(node.arg for node in ast.walk(function) if isinstance(node, ast.arg)),
        }

        def replacement(node: ast.AST) -> ast.AST | None:
            match node:
                case ast.arg(name):
                    return ast.copy_location(ast.arg(name), node)
                case ast.AnnAssign(target, _, value):
                    plain = ast.Pass() if value is None else ast.Assign([target], value)
                    return syntax.rewritten(ast.copy_location(plain, node), replacement)
                case ast.Name(name) if name not in own:
                    return syntax.placed(trees.parsed(self.spelt(name, node)), node)
                case ast.Attribute(ast.Name(name), attribute) if (
                    name not in own and self.meaning(name) == "collections"
                ):
                    return ast.copy_location(ast.Name(attribute, ast.Load()), node)
                case ast.FunctionDef() if node is not bare:
                    raise Unsupported(node, "Move this function to the top level of the file.")
            if isinstance(node, _NOT_ALLOWED):
                raise Unsupported(
                    node, "This statement could reach shared state. Use parameters and results."
                )
            return None

        bare = copy.deepcopy(function)
        bare.returns, bare.body = (
            None,
            without_docstring(bare.body) or [ast.copy_location(ast.Pass(), function)],
        )
        bare.args.defaults = [self.literal(value) for value in bare.args.defaults]
        bare.args.kw_defaults = [value and self.literal(value) for value in bare.args.kw_defaults]
        return syntax.rewritten(bare, replacement)

    def literal(self, value: ast.expr) -> ast.expr:
        if isinstance(value, ast.Name) and isinstance(inner := self.meaning(value.id), ast.expr):
            value = inner
        try:
            ast.literal_eval(value)
        except (ValueError, TypeError):
            raise Unsupported(
                value, "A constant or a default must be a literal. Pass it as an argument."
            ) from None
        return value

    def spelt(self, name: str, at: ast.AST) -> str:
        match self.meaning(name):
            case str(dotted):
                for start, usual in _SPELLINGS.items():
                    dotted = usual + dotted.removeprefix(start) if dotted.startswith(start) else dotted
                return dotted
            case ast.expr() | ast.FunctionDef() if name in LISTED or name in _RESERVED:
                raise Unsupported(at, f"The private function needs the name {name}. Rename yours.")
            case ast.expr() as value:
                self.found.constants[name] = self.literal(value)
            case ast.FunctionDef() as helper:
                if name not in self.found.helpers:
                    self.found.helpers[name] = helper
                    self.found.helpers[name] = self.resolved(helper)
                    self.found.helpers[name].name = name
            case _:
                raise Unsupported(
                    at, f"{name} is not set once at the top of the file. Pass it as a parameter."
                )
        return name


def check_listed(code: Iterable[ast.AST], known: set[str], at: ast.AST) -> None:
    """Say now, with its line, what the sandbox would refuse at each call."""
    for node in syntax.walk(*code):
        match node:
            case ast.Attribute(ast.Name(owner), name) if owner in LISTED and owner not in known:
                is_listed = hasattr(LISTED[owner], name) and name in ATTRIBUTES
            case ast.Attribute(_, name, context):
                is_listed = name in ATTRIBUTES and isinstance(context, ast.Load)
            case ast.Name(name):
                is_listed = name in known or name in LISTED
            case _:
                continue
        if not is_listed:
            raise Unsupported(
                node if getattr(node, "lineno", 0) > 1 else at,
                f"{ast.unparse(node)} is not among the calls that are known to keep no state and show "
                "nothing. "
                "Write it with plain arithmetic, or apply it to the private function's result.",
            )
