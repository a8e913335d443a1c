"""Gives every name one meaning.

Afterwards a name is a local variable or one of the few functions of the language, under its usual
spelling. Global constants become locals, and each comprehension has variables of its own.
"""

import ast
import builtins
import copy

from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.source import Source
from leakspan.synthesis.proof.program import ERRORS

MATH_FUNCTIONS = frozenset(f"math.{name}" for name in ("sqrt", "cbrt", "pow", "log", "exp", "floor", "ceil"))
_BUILTINS = (
    *("len", "range", "enumerate", "zip", "reversed", "sum", "min", "max", "any", "all", "next"),
    *("abs", "list", "int", "float", "bool", "round"),
)
_SPELLINGS = {
    **{f"builtins.{name}": name for name in (*_BUILTINS, *ERRORS) if hasattr(builtins, name)},
    **{name: name for name in MATH_FUNCTIONS},
    **{f"leakspan.{name}": name for name in ("laplace", "budget_left", "InputError")},
    **{f"leakspan.synthesis.{name}": name for name in ("mechanism", "split_budget", "Site")},
    "fractions.Fraction": "Fraction",
    "math.inf": "float('inf')",
}
_ADVICE = {
    "builtins.print": "What is printed is an output too. Remove the call, or return the value.",
    "builtins.sorted": "Sorting is not supported. Find the largest or smallest value with a loop or max().",
    "random": "Draw noise only with laplace(), from leakspan.",
    "numpy": "NumPy is not supported. Use a loop, or sum(), min() and max(); draw noise with laplace().",
}
_MOST_HELPERS_DEEP = 4


def resolve(source: Source) -> tuple[ast.FunctionDef, syntax.Names]:
    """The function with its names resolved, and a supply of names that it does not use."""
    function = source.function
    syntax.check_size(function)
    if function.args.vararg or function.args.kwarg:
        raise Unsupported(function, "*args and **kwargs are not supported. Name each parameter.")
    resolver = _Resolver(source)
    resolved = copy.deepcopy(function)
    scope = {name: name for name in _local_names(function)}
    body = [resolver.visit(statement, scope) for statement in _without_docstring(function.body)]
    resolved.body = [*resolver.constants, *body]
    resolved.decorator_list = [resolver.visit(decorator, {}) for decorator in function.decorator_list]
    resolved.args.defaults = [resolver.constant(value) for value in function.args.defaults]
    resolved.args.kw_defaults = [value and resolver.constant(value) for value in function.args.kw_defaults]
    syntax.check_size(resolved)
    return resolved, resolver.names


class _Resolver:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._locals = _local_names(source.function)
        self._renamed_constants: dict[str, str] = {}
        self._depth = 0
        self.constants: list[ast.stmt] = []
        reserved = {spelling.partition(".")[0] for spelling in _SPELLINGS.values()}
        self.names = syntax.Names({*self._locals, *reserved, "epsilon", source.function.name})

    def visit(self, tree: syntax.Tree, scope: dict[str, str]) -> syntax.Tree:
        return syntax.rewritten(tree, lambda node: self._replacement(node, scope))

    def constant(self, value: ast.expr) -> ast.expr:
        """An expression at the top of the module, if it is arithmetic on literals and other constants."""
        self._descend(value)

        def replacement(node: ast.AST) -> ast.AST | None:
            match node:
                case ast.Name(name) if isinstance(inner := self._source.meaning(name), ast.expr):
                    return self.constant(inner)
                case ast.Call(ast.Name("float"), [ast.Constant()], []) | ast.Attribute(_, "inf"):
                    return self.visit(node, {})
                case ast.Constant() | ast.BinOp() | ast.UnaryOp() | ast.operator() | ast.unaryop():
                    return None
            raise Unsupported(node, "A constant or a default must be a literal. Pass it as an argument.")

        resolved = syntax.rewritten(value, replacement)
        self._depth -= 1
        return resolved

    def _descend(self, node: ast.AST) -> None:
        self._depth += 1
        if self._depth > _MOST_HELPERS_DEEP:
            raise Unsupported(node, "Helpers or constants refer to each other too deeply. Write them out.")

    def _replacement(self, node: ast.AST, scope: dict[str, str]) -> ast.AST | None:
        match node:
            case ast.Name(name, context) if name in scope:
                return ast.copy_location(ast.Name(scope[name], context), node)
            case ast.Name() | ast.Attribute() if _root(node) not in (None, *scope):
                return self._global(node)
            case ast.Call(ast.Name(name)) if name in scope:
                raise Unsupported(node, f"{name} is a variable here, and cannot be called. Rename it.")
            case ast.Call(ast.Name(name)) if self._is_helper(name):
                return self._inlined(node, scope)
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(node, scope)
            case ast.Lambda(ast.arguments([], [argument], None, [], _, None, []), body):
                name = self.names.fresh(argument.arg)
                key = syntax.expression(f"lambda {name}: 0", node)
                assert isinstance(key, ast.Lambda)
                key.body = self.visit(body, {**scope, argument.arg: name})
                return key
            case ast.AnnAssign(ast.Name() as target, _, value):
                plain = ast.Pass() if value is None else ast.Assign([target], value)
                return self.visit(ast.copy_location(plain, node), scope)
            case ast.NamedExpr():
                raise Unsupported(node, "The operator := is not supported. Assign on a line of its own.")
            case ast.DictComp() | ast.SetComp():
                raise Unsupported(node, "Only lists can be built. Build a list of values, or of pairs.")
            case ast.FunctionDef() | ast.ClassDef() | ast.AsyncFunctionDef() | ast.Lambda():
                raise Unsupported(node, "Inner definitions are not supported. Write their code in place.")
            case ast.Import() | ast.ImportFrom():
                raise Unsupported(node, "Move this import to the top of the file.")
            case ast.Global() | ast.Nonlocal():
                raise Unsupported(node, "Outer variables cannot be changed. Use a parameter and a result.")
        return None

    def _global(self, node: ast.expr) -> ast.expr:
        name, _, attribute = ast.unparse(node).partition(".")
        meaning = self._source.meaning(name)
        if isinstance(meaning, ast.expr) and not attribute:
            if name not in self._renamed_constants:
                local = self._renamed_constants[name] = self.names.fresh(name)
                value = syntax.placed(self.constant(meaning), self._source.function)
                self.constants += syntax.build("NAME = VALUE", value, NAME=local, VALUE=value)
            return syntax.expression(self._renamed_constants[name], node)
        if not isinstance(meaning, str):
            raise Unsupported(
                node,
                f"{name} is not a parameter, nor a constant or import that the file sets once at its top "
                "level (import * hides them). Pass it as a parameter, or import it by name.",
            )
        dotted = f"{meaning}.{attribute}" if attribute else meaning
        if dotted not in _SPELLINGS:
            advice = _ADVICE.get(dotted) or _ADVICE.get(dotted.partition(".")[0])
            raise Unsupported(node, advice or f"{ast.unparse(node)} is not supported. Write it as a loop.")
        spelling = syntax.expression(_SPELLINGS[dotted], node)
        if syntax.mentioned(spelling) & self._locals:
            raise Unsupported(node, f"A variable has the name of {dotted}. Rename the variable.")
        return spelling

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp, scope: dict[str, str]) -> ast.expr:
        own = {name: self.names.fresh(name) for name in syntax.assigned(*(g.target for g in node.generators))}
        inner = {**scope, **own}
        _check_set_before_use(node.generators)
        resolved = copy.copy(node)
        resolved.elt = self.visit(node.elt, inner)
        resolved.generators = [self.visit(clause, inner) for clause in node.generators[1:]]
        first = node.generators[0]
        tests = [self.visit(test, inner) for test in first.ifs]
        target, iterable = self.visit(first.target, inner), self.visit(first.iter, scope)
        resolved.generators.insert(0, ast.comprehension(target, iterable, tests, first.is_async))
        return resolved

    def _is_helper(self, name: str) -> bool:
        return isinstance(self._source.meaning(name), ast.FunctionDef)

    def _inlined(self, call: ast.Call, scope: dict[str, str]) -> ast.expr:
        """A call of a helper that only returns an expression, as `(lambda PARAMETERS: BODY)(ARGUMENTS)`."""
        helper = self._source.meaning(ast.unparse(call.func))
        assert isinstance(helper, ast.FunctionDef)
        syntax.check_size(helper)
        result = _returned(_without_docstring(helper.body))
        if result is None or helper.decorator_list or helper.args.vararg or helper.args.kwarg:
            raise Unsupported(call, f"A helper may only test and return. Write {helper.name} in place.")
        expected = [parameter.arg for parameter in syntax.parameters(helper)]
        named = [(keyword.arg or "**", keyword.value) for keyword in call.keywords]
        by_position = [parameter.arg for parameter in (*helper.args.posonlyargs, *helper.args.args)]
        only_by_position = by_position[: len(helper.args.posonlyargs)]
        pairs = [
            *zip(by_position, call.args, strict=False),
            *(n for n in named if n[0] not in only_by_position),
        ]
        given = {name: self.visit(value, scope) for name, value in pairs}
        unset = {name: value for name, value in syntax.defaults(helper).items() if name not in given}
        arguments = given | {name: self.constant(value) for name, value in unset.items()}
        if set(arguments) != set(expected) or len(given) != len(call.args) + len(named):
            raise Unsupported(call, f"The arguments do not match the parameters of {helper.name}.")
        own = {name: self.names.fresh(name) for name in arguments}
        self._descend(call)
        body = syntax.placed(self.visit(result, own), call)
        self._depth -= 1
        syntax.check_size(body)
        function = syntax.expression(f"lambda {', '.join(own.values())}: BODY", call, BODY=body)
        return ast.copy_location(ast.Call(function, list(arguments.values()), []), call)


def _check_set_before_use(clauses: list[ast.comprehension]) -> None:
    """As plain loops, the variables would keep their values from the last time, where Python fails."""
    unset = set(syntax.assigned(*(clause.target for clause in clauses)))
    for position, clause in enumerate(clauses):
        early = syntax.mentioned(clause.iter) & unset if position else set()
        unset -= syntax.assigned(clause.target).keys()
        for name in sorted(early | syntax.mentioned(*clause.ifs) & unset):
            raise Unsupported(clause.iter, f"{name} is used before its `for`. Reorder them, or rename it.")


def _returned(block: list[ast.stmt]) -> ast.expr | None:
    match block:
        case [ast.Return(value)]:
            return value
        case [ast.If(test, body, otherwise), *rest] if not (otherwise and rest):
            then, other = _returned(body), _returned([*otherwise, *rest])
            return then and other and ast.copy_location(ast.IfExp(test, then, other), test)
    return None


def _root(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        return _root(node.value)
    return node.id if isinstance(node, ast.Name) else None


def _without_docstring(body: list[ast.stmt]) -> list[ast.stmt]:
    return [s for s in body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]


def _local_names(function: ast.FunctionDef) -> set[str]:
    clauses = [node for node in syntax.walk(*function.body) if isinstance(node, ast.comprehension)]
    stores = syntax.assigned(*function.body) - syntax.assigned(*(clause.target for clause in clauses))
    return {*stores, *(parameter.arg for parameter in syntax.parameters(function))}
