"""From a simplified function to a `Program`. What is not listed here is refused."""

import ast
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction

from leakspan.core.errors import InputError, suggestion
from leakspan.synthesis import limits
from leakspan.synthesis.errors import Exhausted, Unsupported
from leakspan.synthesis.frontend import roles, syntax
from leakspan.synthesis.frontend.lower_expressions import (
    FALSE,
    ONE,
    ZERO,
    Expressions,
    Scope,
    length_variable,
    plus,
)
from leakspan.synthesis.frontend.sequences import Sequences, list_parameters
from leakspan.synthesis.frontend.simplify import simplify
from leakspan.synthesis.frontend.source import Source
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.program import Apply, Assign, Block, Expr, Name, Program, Shape, Stmt

_ADVICE = {
    ast.Try: "try is not supported. Test for the case with an if.",
    ast.With: "with is not supported. Read the data outside, and pass it in as a list.",
    ast.Match: "match is not supported. Write it with if and elif.",
    ast.Assign: "Only plain variables can be assigned. Build a list with append().",
    ast.AnnAssign: "Only plain variables can be annotated. Build a list with append().",
    ast.AugAssign: "Only plain variables can be assigned. Build a list with append().",
    ast.Expr: "The only call that may stand alone is append(), on a list that starts as [].",
    ast.Raise: "Raise a built-in error such as ValueError, with a fixed message.",
    ast.Assert: "Give the assert a fixed message.",
}


def load(source: Source, private: str, assume: Sequence[str] = ()) -> Program:
    """The program that a mechanism's text denotes."""
    try:
        function, _ = simplify(source, private, faithful=True)
        return lower(function, private, assume)
    except Unsupported as error:
        raise error.located(source.file) from None


def lower(
    function: ast.FunctionDef, private: str, assume: Sequence[str], *, data: Takes | None = None
) -> Program:
    """Translate a simplified function into a `Program`.

    If `data` gives the type of the private values, the function is read as it will run once it is decorated:
    on exact numbers.
    """
    parameters = [parameter.arg for parameter in syntax.parameters(function)]
    if private not in parameters or private == "epsilon":
        raise InputError(f"{function.name} has no parameter {private!r}. {suggestion(private, parameters)}")
    grid = _grid(function, private)
    conditions = [parse_formula(text, parameters) for text in assume]
    declared = {name for name, kind in grid.takes.items() if kind.is_list} if grid else None
    lists = list_parameters(function, conditions) if declared is None else declared
    lowering = _Lowering(function, private, lists, bool(data or grid), grid is not None)
    body = lowering.function_body()
    assumptions = tuple(map(lowering.condition, conditions))
    program = Program(
        name=function.name,
        private=private,
        takes={},
        body=body,
        assumptions=assumptions,
        preconditions=tuple(lowering.preconditions),
        texts=tuple(lowering.expressions.texts),
        generates=any(isinstance(node, ast.Yield) for node in syntax.walk(function)),
        sites=lowering.sites,
        grid=grid,
    )
    takes = grid.takes if grid else roles.parameter_types(function, program, lists, data)
    bare = [each.arg for each in syntax.parameters(function) if each.annotation is None]
    guessed = [name for name in bare if takes.get(name) is Takes.WHOLE and not (grid or data)]
    return dataclasses.replace(program, takes=takes, guessed=frozenset(guessed))


def parse_formula(text: str, parameters: Sequence[str]) -> ast.expr:
    """An assumption or a claim, which may speak only of the parameters."""
    limits.FORMULA_CHARACTERS.check(len(text))
    try:
        formula = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{text!r} is not a Python expression, such as N >= 1 or 2 * epsilon.") from error
    syntax.check_size(formula)
    for name in sorted(syntax.mentioned(formula) - {*parameters, "len", "min", "max", "abs"}):
        raise InputError(f"In {text!r}, {name} is not a parameter. {suggestion(name, parameters)}")
    return formula


def lower_claim(text: str, program: Program) -> Expr:
    lists = {name for name, kind in program.takes.items() if kind.is_list}
    scope = Scope({*program.takes, "epsilon"} - {program.private}, lists, set(), None, exact=False)
    return _public(Expressions(scope), parse_formula(text, [*program.takes, "epsilon"]), program.private)


def _public(expressions: Expressions, formula: ast.expr, private: str) -> Expr:
    try:
        lowered = expressions.test(formula)
    except Unsupported as error:
        raise InputError(f"In {ast.unparse(formula)!r}: {error.advice}") from None
    if any(isinstance(part, ir.Item) for part in ir.parts(lowered)):
        raise InputError(f"{ast.unparse(formula)!r} may use public numbers and len({private}), not values.")
    return lowered


def _grid(function: ast.FunctionDef, private: str) -> ir.Grid | None:
    match function.decorator_list:
        case []:
            return None
        case [ast.Call(ast.Name("mechanism"), [], keywords) as decorator]:
            try:
                given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
                takes = {name: Takes(kind) for name, kind in given["takes"].items()}
                sensitivity, step = (_ratio(given[key]) for key in ("sensitivity", "step"))
                grid = ir.Grid(given["private"], Differ(given["differ"]), sensitivity, step, takes)
            except (ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
                raise Unsupported(decorator, "This decorator was changed. Synthesise again.") from error
            if grid.private != private:
                raise InputError(
                    f"The private parameter of {function.name} is {grid.private}, not {private}."
                )
            names = {parameter.arg for parameter in syntax.parameters(function)}
            is_data = private in takes and takes[private].element in (Takes.WHOLE, Takes.NUMBER)
            is_grid = step.numerator == 1 and sensitivity > 0 and sensitivity % step == 0
            if set(takes) == names - {"epsilon"} and "epsilon" in names and is_data and is_grid:
                return grid
            raise Unsupported(decorator, "This decorator does not fit its function. Synthesise again.")
    raise Unsupported(function.decorator_list[0], "Decorators are not supported. Remove this one.")


def _ratio(text: str) -> Fraction:
    return Fraction(*map(int, text.split("/")))


class _Lowering:
    def __init__(
        self, function: ast.FunctionDef, private: str, lists: set[str], exact: bool, decorated: bool
    ) -> None:
        self._function, self._private, self._decorated = function, private, decorated
        self._assignments = syntax.assigned(*function.body)
        parameters = {parameter.arg for parameter in syntax.parameters(function)}
        for name in sorted((lists | {private, "epsilon"}) & parameters & self._assignments.keys()):
            raise Unsupported(function, f"The parameter {name} is assigned to. Use a new variable instead.")
        self._variables = parameters | set(self._assignments)
        self._names = syntax.Names(self._variables)
        outputs = set(filter(None, map(_new_list, syntax.statements(function.body))))
        if outputs & parameters:
            raise Unsupported(function, "A parameter is reused as an output list. Use a new variable.")
        scope = Scope(self._variables, lists, outputs, None if private in lists else private, exact)
        self.expressions = Expressions(scope)
        self._public: dict[str, Expr] = {name: Name(name) for name in parameters - lists - {private}}
        self._draws, self._loops = itertools.count(), itertools.count()
        self._depth = 0
        self._positive: tuple[Expr, ...] = ()
        self._scales: list[str] = []
        self.sites: tuple[ir.BudgetSite, ...] = ()
        self.preconditions: list[Expr] = []

    def function_body(self) -> Block:
        body: list[Stmt] = []
        for statement in self._function.body:
            checks_only = len(body) == len(self.preconditions)
            lowered = self._split(statement) or self._block([statement], outermost=True)
            match lowered:
                case (ir.If(test, (ir.Stop(None),), ()),) if checks_only and self._inlined(test) is not None:
                    self.preconditions.append(Apply("not", (test,)))
            body += lowered
        return (*body, ir.Stop(0, (ir.Const(0, ir.Kind.NONE),)))

    def condition(self, formula: ast.expr) -> Expr:
        return _public(self.expressions, formula, self._private)

    def _block(self, block: Sequence[ast.stmt], *, outermost: bool = False) -> Block:
        """A public value defined in a block is forgotten at its end, since the block may not have run."""
        known = set(self._public)
        lowered: list[Stmt] = []
        for statement in block:
            changing = syntax.assigned(statement)
            self._public = {name: value for name, value in self._public.items() if name not in changing}
            lowered += self._statement(statement)
        if not outermost:
            self._public = {name: value for name, value in self._public.items() if name in known}
        return tuple(lowered)

    def _statement(self, statement: ast.stmt) -> Iterator[Stmt]:
        own = syntax.own_expression(statement)
        if own is not None and syntax.calls(own, "laplace"):
            if isinstance(statement, ast.While):
                raise Unsupported(statement, "Draw noise inside the loop, not in its test.")
            draws: list[Stmt] = []
            plain = self._without_draws(own, draws)
            yield from draws
            statement = syntax.rewritten(statement, lambda node: plain if node is own else None)
        match statement:
            case ast.Assign() | ast.AugAssign():
                yield from self._assignment(statement)
            case ast.If(test, then, otherwise):
                yield ir.If(self.expressions.test(test), self._block(then), self._block(otherwise))
            case ast.While() | ast.For():
                yield from self._loop(statement)
            case ast.Break() | ast.Continue():
                yield ir.Jump(isinstance(statement, ast.Break))
            case ast.Pass():
                pass
            case _:
                yield from self._output(statement)

    def _assignment(self, statement: ast.Assign | ast.AugAssign) -> Iterator[Stmt]:
        name = _new_list(statement)
        if name is not None:
            yield ir.NewList(name)
            yield Assign((length_variable(name),), (ZERO,))
            return
        pairs: list[tuple[ast.expr, ast.expr]]
        match statement:
            case ast.AugAssign(ast.Name(variable) as target, operator, value):
                changed = ast.BinOp(syntax.expression(variable, target), operator, value)
                pairs = [(target, ast.copy_location(changed, statement))]
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pairs = list(zip(targets, values, strict=True))
            case ast.Assign(targets, value):
                pairs = [(target, value) for target in targets]
            case _:
                raise Unsupported(statement, _ADVICE[ast.AugAssign])
        names = tuple(self._target(target) for target, _ in pairs)
        lowered = tuple(self.expressions.value(value) for _, value in pairs)
        for assigned, public in zip(names, [self._inlined(value) for value in lowered], strict=True):
            if public is not None and self._assignments[assigned] == 1:
                self._public[assigned] = public
        yield Assign(names, lowered)

    def _target(self, target: ast.expr) -> str:
        if not isinstance(target, ast.Name):
            raise Unsupported(target, _ADVICE[ast.Assign])
        if target.id in self.expressions.scope.output_lists:
            raise Unsupported(target, f"{target.id} is a list elsewhere. Give this value another name.")
        return target.id

    def _loop(self, loop: ast.For | ast.While) -> Iterator[Stmt]:
        number = next(self._loops)
        self._depth += 1
        if self._depth > limits.LOOP_DEPTH.most:
            raise Exhausted(limits.LOOP_DEPTH)
        if isinstance(loop, ast.While):
            yield ir.Loop(self.expressions.test(loop.test), self._block(loop.body), (), number, loop.lineno)
        else:
            sequences = Sequences(self.expressions, self._names)
            counter = Name(self._names.fresh("_at"))
            sequence = sequences.read(loop.iter)
            yield from sequences.setup
            yield Assign((counter.name,), (sequence.start,))
            test = self.expressions.compare("<" if sequence.step > 0 else ">", counter, sequence.stop)
            targets, values = zip(*sequences.unpacked(loop.target, sequence.element(counter)), strict=True)
            bindings = Assign(tuple(map(self._target, targets)), values)
            step = Assign((counter.name,), (plus(counter, sequence.step),))
            outer, positive = self._positive, sequences.positive_during(sequence)
            if positive is not None and (public := self._inlined(positive)) is not None:
                self._positive += (public,)
            yield ir.Loop(test, (bindings, *self._block(loop.body)), (step,), number, loop.lineno)
            self._positive = outer
        self._depth -= 1

    def _output(self, statement: ast.stmt) -> Iterator[Stmt]:
        values: list[Expr] = []
        addition = syntax.appended(statement)
        nothing = ast.Constant(None)
        match statement:
            case ast.Expr() if addition is not None and addition[0] in self.expressions.scope.output_lists:
                length = length_variable(addition[0])
                # Python's order: the list must exist, the value sees its old length, and then it grows.
                yield Assign((length,), (Name(length),))
                yield ir.Emit(addition[0], self._shape(addition[1], values), tuple(values))
                yield Assign((length,), (plus(Name(length), ONE),))
            case ast.Expr(ast.Yield(value)):
                yield ir.Emit(None, self._shape(value or nothing, values), tuple(values))
            case ast.Return(value):
                yield ir.Stop(self._shape(value or nothing, values, with_lists=True), tuple(values))
            case ast.Raise(ast.Name(error) | ast.Call(ast.Name(error), [] | [_], []) as raised, None) if (
                error in ir.ERRORS - self._variables
            ):
                yield self._raise(error, getattr(raised, "args", []))
            case ast.Assert(test, message):
                failed = ir.Choose(
                    Name(ir.ASSERTS_ARE_ON), Apply("not", (self.expressions.test(test),)), FALSE
                )
                yield ir.If(failed, (self._raise("AssertionError", [message] if message else []),), ())
            case _:
                advice = _ADVICE.get(type(statement), "This statement is not supported. Remove it.")
                raise Unsupported(statement, advice)

    def _raise(self, error: str, arguments: Sequence[ast.expr]) -> ir.Stop:
        """The values that an error's message shows are outputs."""
        pieces = list(self._message(arguments))
        values = tuple(piece for piece in pieces if isinstance(piece, Name))
        return ir.Stop(None, values, error, tuple(each if isinstance(each, str) else None for each in pieces))

    def _message(self, pieces: Sequence[ast.expr]) -> Iterator[Name | str]:
        for piece in pieces:
            match piece:
                case ast.JoinedStr(inner):
                    yield from self._message(inner)
                case ast.FormattedValue(ast.Name(name), _, None) if name in self._public:
                    yield Name(name)
                case ast.Constant(text):
                    yield str(text)
                case _:
                    raise Unsupported(piece, "An error's message may show only public parameters.")

    def _shape(self, node: ast.expr, values: list[Expr], *, with_lists: bool = False) -> Shape:
        def inner(nodes: Sequence[ast.expr]) -> tuple[Shape, ...]:
            return tuple(self._shape(part, values, with_lists=with_lists) for part in nodes)

        match node:
            case ast.Tuple(parts) | ast.List(parts):
                return ir.Group("tuple" if isinstance(node, ast.Tuple) else "list", inner(parts))
            case ast.Dict(keys, parts) if all(isinstance(key, ast.Constant) for key in keys):
                return ir.Group("dict", inner(parts), tuple(getattr(key, "value", None) for key in keys))
            case ast.Name(name) if with_lists and name in self.expressions.scope.output_lists:
                values.append(Name(length_variable(name)))
                return name
        values.append(self.expressions.value(node))
        return len(values) - 1

    def _without_draws(self, node: ast.expr, draws: list[Stmt]) -> ast.expr:
        """Draws move in front of their statement. One that `and` or `or` would skip is simply not used."""

        def replacement(part: ast.AST) -> ast.AST | None:
            if (
                not isinstance(part, ast.Call)
                or syntax.callee(part) != "laplace"
                or "laplace" in self._variables
            ):
                return None
            match part:
                case ast.Call(_, [scale], []) | ast.Call(_, [], [ast.keyword("scale", scale)]):
                    target = self._names.fresh("_noise")
                    self._variables.add(target)
                    draws.append(self._draw(target, scale))
                    return syntax.expression(target, part)
            raise Unsupported(part, "laplace() takes one argument, the scale.")

        return syntax.rewritten(node, replacement)

    def _draw(self, target: str, scale: ast.expr) -> ir.Draw:
        number, comparison = next(self._draws), self.expressions.comparisons
        if not self._decorated:
            lowered = self.expressions.value(scale)
            public = self._inlined(lowered) or Apply("private", (lowered,))
            return ir.Draw(target, public, number, comparison, scale.lineno, positive=self._positive)
        match scale:
            case ast.Name(name) if name in self._scales:
                divisor = 1
            case ast.BinOp(ast.Name(name), ast.Div(), ast.Constant(int(divisor))) if (
                name in self._scales and divisor > 0
            ):
                pass
            case _:
                raise Unsupported(scale, "In a synthesised function, every scale comes from split_budget().")
        return ir.Draw(target, ONE, number, comparison, scale.lineno, self._scales.index(name), int(divisor))

    def _split(self, statement: ast.stmt) -> Block:
        """The one statement `a, b = split_budget(epsilon, Site(...), Site(...))`."""
        match statement:
            case ast.Assign(
                [ast.Tuple(targets)], ast.Call(ast.Name("split_budget"), [ast.Name("epsilon"), *sites], [])
            ):
                is_first = (
                    self._decorated and not self._scales and not {"Site", "split_budget"} & self._variables
                )
                self._scales = [self._target(target) for target in targets]
                if (
                    is_first
                    and len(sites) == len(targets)
                    and all(self._assignments[s] == 1 for s in self._scales)
                ):
                    self.sites = tuple(map(self._site, self._scales, sites))
                    return (
                        Assign(
                            tuple(self._scales), tuple(ir.Const(k, ir.Kind.LABEL) for k in range(len(sites)))
                        ),
                    )
                raise Unsupported(statement, "This split of the budget was changed. Synthesise again.")
        return ()

    def _site(self, scale: str, node: ast.expr) -> ir.BudgetSite:
        if isinstance(node, ast.Call) and syntax.callee(node) == "Site" and not node.args:
            given = {
                keyword.arg: self._inlined(self.expressions.value(keyword.value)) for keyword in node.keywords
            }
            public = {name: value for name, value in given.items() if name and value}
            count = public.get("count", FALSE)
            is_public = len(public) == len(given) and "bound" in public
            if is_public and isinstance(count, ir.Const) and count.kind is ir.Kind.BOOL:
                return ir.BudgetSite(scale, public, bool(count.number))
        raise Unsupported(node, "A Site may depend only on public parameters. Synthesise again.")

    def _inlined(self, expression: Expr) -> Expr | None:
        """The expression in terms of the parameters as they were given, if it depends on nothing else."""
        match expression:
            case ir.Const() | ir.Length():
                return expression
            case Name(name):
                return self._public.get(name)
            case ir.Item():
                return None
        inlined = [self._inlined(operand) for operand in ir.operands(expression)]
        known = [operand for operand in inlined if operand is not None]
        if len(known) < len(inlined) or sum(1 for _ in ir.parts(*known)) > limits.SYNTAX_NODES.most:
            return None
        if isinstance(expression, ir.Choose):
            return ir.Choose(known[0], known[1], known[2])
        return dataclasses.replace(expression, operands=tuple(known))  # type: ignore[arg-type]


def _new_list(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign([ast.Name(name)], ast.List([])):
            return name
    return None
