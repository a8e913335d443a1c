"""Prints a core program as the Python that runs.

Claim: the text does what `values` and `product` take the program to do. Nothing that a front end asserts is
believed: it is checked here, or the text checks it as it runs. Anything else raises `Undecided`.
"""

import ast
import itertools
import keyword
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction

from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.program import Apply, Assign, Choose, Const, Expr, Item, Kind, Length, Name

_MATH = ("sqrt", "cbrt", "log", "exp", "floor", "ceil")
# By function and number of operands. Each name in a form is a global, which no variable may hide.
_FORMS = {
    **{(symbol, 2): f"({{}} {symbol} {{}})" for symbol in ("+", "-", "*", "/", "//", "%", "**")},
    **{(name, 1): f"{name}({{}})" for name in ("abs", "int", "float", "round", "bool", "Fraction")},
    **{(f"math.{name}", 1): f"math.{name}({{}})" for name in _MATH},
    **{(name, 2): f"{name}({{}}, {{}})" for name in ("round", "Fraction", "math.pow", "math.log")},
    ("index", 1): "(+{})",
    ("slice_index", 1): "(+{})",
    ("square", 1): "({} ** 2)",
    ("ratio", 2): "Fraction({}, {})",
    ("is_none", 1): "({} is None)",
    ("min", 1): "{}",
}
_Unit = tuple[int, Sequence[Expr], Callable[[], list[str]]]
"""One Python statement: how many core statements it stands for, what it evaluates once, and its lines."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Undecided(f"The core program is malformed: {problem}.")


def identifier(name: str) -> str:
    """Python reads names in their NFKC form, so two that differ otherwise would be one variable."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and name != ir.ASSERTS_ARE_ON
    require(is_plain and unicodedata.normalize("NFKC", name) == name, f"{name!r} is no name")
    return name


class Printer:
    """`variables` are the locals that hold single values, and `bound` all the function's local names."""

    def __init__(self, program: ir.Program) -> None:
        self._program = program
        every = list(ir.statements(program.body))
        self._writes = Counter(name for each in every for name in ir.targets(each))
        self._reads = Counter(part.name for part in ir.all_parts(program.body) if isinstance(part, Name))
        self._outputs = {each.name for each in every if isinstance(each, ir.NewList)}
        self._scales = tuple(site.name for site in program.sites)
        self._lists = {name for name, kind in program.takes.items() if kind.is_list}
        self._public = {*program.takes, "epsilon"} - self._lists - {program.private}
        self._lengths = {f"len({name})" for name in self._outputs}
        self._variables = self._public | self._writes.keys() - self._lengths - set(self._scales)
        # Scales are written in the parameters as given, so those that change are copied first.
        self._copies = {name: f"given_{name}" for name in self._public & self._writes.keys()}
        self._copied: set[str] = set()
        self._inlined: dict[str, str] = {}
        self._step: tuple[Assign, ...] = ()
        self.bound = [*self._variables, *self._outputs, *self._scales, *self._lists | {program.private}]
        self.globals: set[str] = set()

    def body(self) -> list[str]:
        program, checks = self._program, len(self._program.preconditions)
        for condition, check in zip(program.preconditions, program.body, strict=False):
            raises = isinstance(check, ir.If) and [getattr(s, "shape", 0) for s in check.then] == [None]
            tested = raises and self.truth(Apply("not", ir.expressions(check))) == self.truth(condition)
            require(tested and not getattr(check, "otherwise", ()), "a precondition is not checked")
        ends = checks < len(program.body) and isinstance(program.body[-1], ir.Stop)
        require(ends and "epsilon" not in self._writes, "it has no end, or changes epsilon")
        lines = [line for each in program.assumptions for line in self._needs(self.public(each))]
        lines += self._block(program.body[:checks])
        if program.sites:
            sites = ", ".join(map(self._site, program.sites))
            lines.append(f"{', '.join(self._scales)}, = {self._global('split_budget')}(epsilon, {sites})")
        rest = self._block(program.body[checks:])
        lines += [f"{self._copies[name]} = {name}" for name in sorted(self._copied)]
        self.bound += [self._copies[name] for name in self._copied]
        require(len(set(map(identifier, self.bound))) == len(self.bound), "a name has two meanings")
        return [*lines, *rest[: -1 if rest[-1] == "return None" else None]] or ["pass"]

    def public(self, expression: Expr, *, late: bool = False) -> str:
        """An expression in the public parameters as given; `late`, where they may have been changed."""
        reads_data = any(isinstance(part, Item) for part in ir.parts(expression))
        require(
            not reads_data and ir.names_read(expression) <= self._public, "a scale or claim is not public"
        )
        outer, self._inlined = self._inlined, self._copies if late else {}
        self._copied |= ir.names_read(expression) & self._inlined.keys()
        text, self._inlined = (self.value if late else self.truth)(expression), outer
        return text

    def truth(self, expression: Expr) -> str:
        """An expression of which only the truth matters."""
        match expression:
            case Apply("bool", (inner,)):
                return self.truth(inner)
            case Choose(test, then, Const(0, Kind.BOOL)):
                return f"({self.truth(test)} and {self.truth(then)})"
            case Choose(test, Const(1, Kind.BOOL), otherwise):
                return f"({self.truth(test)} or {self.truth(otherwise)})"
        return self.value(expression)

    def value(self, expression: Expr) -> str:
        match expression:
            case Const(number, kind):
                return self._constant(number, kind)
            case Name(name) if name in self._variables or name == ir.ASSERTS_ARE_ON:
                return self._inlined.get(name, name)
            case Name(name) if name in self._lengths:
                return self._global("len") + name.removeprefix("len")
            case Length(name) if name in self._lists:
                return f"{self._global('len')}({name})"
            case Item(name, Const(0, Kind.NUMBER), True) if name in {self._program.private} - self._lists:
                return name
            case Item(name, Apply("index", (index,)), False) if name in self._lists:
                return f"{name}[{self.value(index)}]"
            case Item(name, index, True) if name in self._lists and self._inlined.keys().isdisjoint(
                ir.names_read(index)
            ):
                # The proof allows any value outside the list, but neither an error nor a value from within.
                at, nothing = self.value(index), "False" if self._program.takes[name].element == "flag" else 0
                return f"({name}[{at}] if 0 <= {at} < {self.value(Length(name))} else {nothing})"
            case Choose(test, then, otherwise):
                return f"({self.value(then)} if {self.truth(test)} else {self.value(otherwise)})"
            case ir.Compare("<" | "<=" | ">" | ">=" | "==" | "!=" as symbol, (left, right)):
                return f"({self.value(left)} {symbol} {self.value(right)})"
            case Apply():
                return self._applied(expression)
        raise Undecided(f"The core program is malformed: {ir.show(expression)} cannot be read there.")

    def _applied(self, applied: Apply) -> str:
        function, operands = applied.function, applied.operands
        match function, operands:
            case "not", (Apply("is_none", (inner,)),):
                return f"({self.value(inner)} is not None)"
            case "not", (inner,):
                return f"(not {self.truth(inner)})"
            case "*", (Const(int(-1), Kind.NUMBER), inner):
                return f"(-{self.value(inner)})"
            case "min" | "max", (_, _, *_):
                return f"{self._global(function)}({', '.join(map(self.value, operands))})"
        # Beside fractions, these could show whether a whole number is stored as an int or as a Fraction.
        mixed = [o for o in operands if not isinstance(o, Const | Length) and not _is_float(o)]
        shows_type = function in ("/", "**") or (function == "math.log" and mixed)
        require(not (shows_type if self._program.grid else function == "ratio"), f"it uses {function}")
        require(
            function != "round" or all(isinstance(o, Const) for o in operands[1:]), "digits must be fixed"
        )
        form = _FORMS.get((function, len(operands)), "")
        require(form, f"it uses {function}")
        if form[0].isalpha():
            self._global(form.partition("(")[0].partition(".")[0])
        return form.format(*map(self.value, operands))

    def _constant(self, number: int | Fraction, kind: Kind) -> str:
        texts, size = self._program.texts, abs(Fraction(number))
        match kind:
            case Kind.NUMBER if isinstance(number, int):
                return f"({number})"
            case Kind.NUMBER if self._program.grid:
                digits = f"{Decimal(size.numerator) / size.denominator:f}"
                written = (
                    repr(digits) if Fraction(digits) == size else f"{size.numerator}, {size.denominator}"
                )
                return f"({'-' * (number < 0)}{self._global('Fraction')}({written}))"
            case Kind.FLOAT if float(number) == number:
                return f"({float(number)!r})"
            case Kind.BOOL | Kind.NONE if number in (0, 1):
                return repr(bool(number) if kind is Kind.BOOL else None)
            case Kind.LOWEST | Kind.HIGHEST:
                return f"{self._global('float')}('{'-' * (kind is Kind.LOWEST)}inf')"
            case Kind.TEXT if number in range(len(texts)) and (number == 0) == (texts[int(number)] == ""):
                require(len(set(texts)) == len(texts), "a text is listed twice")
                return repr(texts[int(number)])
        raise Undecided("The core program is malformed: a constant has no Python value.")

    def _global(self, name: str) -> str:
        self.globals.add(name)
        return name

    def _needs(self, condition: str) -> list[str]:
        message = f"The proof of privacy needs {ast.unparse(ast.parse(condition))}."
        return [f"if not {condition}:", f" raise {self._global('InputError')}({message!r})"]

    def _site(self, site: ir.BudgetSite) -> str:
        keys = [key for key in ("bound", "weight", "share") if key in site.arguments]
        given = [f"{key}={self.public(site.arguments[key])}" for key in keys]
        return f"{self._global('Site')}({', '.join(given + ['count=True'] * site.count)})"

    def _block(self, block: ir.Block) -> list[str]:
        """A draw that only the next statement reads, once, is made there: unread noise changes nothing."""
        lines: list[str] = []
        while block:
            draws = ir.draws(itertools.takewhile(lambda each: isinstance(each, ir.Draw), block))
            rest = block[len(draws) :]
            length, evaluated, printed = self._unit(rest) if rest else (0, (), list)
            for draw in draws:
                is_single = self._reads[draw.target] == self._writes[draw.target] == 1
                lines += [
                    line
                    for end in draw.positive
                    for line in self._needs(f"{self.public(end, late=True)} > 0")
                ]
                if draw.site is not None and is_single and draw.target in ir.names_read(*evaluated):
                    self._inlined[draw.target] = self._drawn(draw)
                else:
                    lines.append(f"{self._target(draw.target)} = {self._drawn(draw)}")
            lines += printed()
            block = rest[length:]
        return lines

    def _drawn(self, draw: ir.Draw) -> str:
        if self._program.grid is None:
            require(draw.site is None and not self._scales, "it has sites and no grid")
            return f"{self._global('laplace')}({self.public(draw.scale, late=True)})"
        require(draw.site in range(len(self._scales)) and draw.divisor > 0, "a draw has no site")
        divided = f" / {draw.divisor}" * (draw.divisor > 1)
        return f"{self._global('laplace')}({self._scales[draw.site or 0]}{divided})"

    def _unit(self, block: ir.Block) -> _Unit:
        """The length of an output list is a variable of the proof, so it must move with the list."""
        match block:
            case (ir.NewList(name), Assign((length,), (Const(int(0), Kind.NUMBER),)), *_):
                require(length == f"len({name})", "a list has no length")
                return 2, (), lambda: [f"{name} = []"]
            case (Assign((length,), (Name(read),)), ir.Emit(str(name)) as emit, Assign((grown,), (new,)), *_):
                grows = {length, read, grown} == {f"len({name})"} and _stride(new, length) == 1
                require(grows and name in self._outputs, "a list has no length")
                return 3, emit.values, lambda: [f"{name}.append({self._output(emit)})"]
            case (Assign(targets, values), *_) if targets == self._scales:
                require(all(isinstance(value, Const) for value in values), "a scale is computed")
                return 1, (), list
        repeated = () if isinstance(block[0], ir.Loop) else ir.expressions(block[0])
        return self._for_loop(block) or (1, repeated, lambda: self._statement(block[0]))

    def _statement(self, statement: ir.Stmt) -> list[str]:
        match statement:
            case Assign((name,), (Apply("+" | "-" as sign, (Name(same), change)),)) if name == same:
                return [f"{self._target(name)} {sign}= {self.value(change)}"]
            case Assign(targets, values) if len(targets) == len(values) > 0:
                return [f"{', '.join(map(self._target, targets))} = {', '.join(map(self.value, values))}"]
            case ir.If(
                Choose(Name(ir.ASSERTS_ARE_ON), Apply("not", (test,)), Const(0, Kind.BOOL)),
                (ir.Stop(None) as stop,),
                (),
            ):
                return [", ".join([f"assert {self.truth(test)}", *self._message(stop)])]
            case ir.If(test, then, otherwise):
                lines = [f"if {self.truth(test)}:", *_indented(self._block(then))]
                return lines + (["else:", *_indented(self._block(otherwise))] if otherwise else [])
            case ir.Loop(test, body, step):
                return self._loop(f"while {self.truth(test)}:", body, step)
            case ir.Jump(breaks):
                return ["break"] if breaks else [*self._block(self._step), "continue"]
            case ir.Emit(None):
                return [f"yield {self._output(statement)}"]
            case ir.Stop(None, _, error) if error in ir.ERRORS:
                return [f"raise {self._global(error)}({', '.join(self._message(statement))})"]
            case ir.Stop(shape) if shape is not None:
                return [f"return {self._output(statement)}"]
        raise Undecided("The core program is malformed: a statement has no Python form.")

    def _target(self, name: str) -> str:
        require(name in self._variables, f"{name} cannot be assigned")
        return name

    def _loop(self, header: str, body: ir.Block, step: tuple[Assign, ...]) -> list[str]:
        outer, self._step = self._step, step
        lines, self._step = [header, *_indented(self._block(body) + self._block(step))], outer
        return lines

    def _for_loop(self, block: ir.Block) -> _Unit | None:
        """A for loop, if a counter and its ends serve only to run over a range or over whole lists."""
        ends: dict[str, Expr] = {}
        while len(ends) < 2:
            match block[len(ends)]:
                case Assign((name,), (Apply("index", (end,)),)) if len(ends) + 1 < len(block):
                    if not self._reads[name] == self._writes[name] == 1 or name in self._public:
                        return None
                    ends[name] = end
                case _:
                    break
        match block[len(ends) :]:
            case (
                Assign((at,), (start,)),
                ir.Loop(
                    ir.Compare(sign, (Name(tested), stop)),
                    (Assign() as bind, *body),
                    (Assign((moved,), (by,)),),
                ),
                *_,
            ) if at == tested == moved and at not in self._public and sign == "<>"[_stride(by, at) < 0]:
                reads = 2 + sum(getattr(part, "name", None) == at for part in ir.parts(*bind.values))
                over = self._iterable(at, start, stop, _stride(by, at), bind, ends)
                if over and self._reads[at] == reads and self._writes[at] == 2:
                    return len(ends) + 2, (), lambda: self._loop(f"for {over}:", tuple(body), ())
        return None

    def _iterable(
        self, at: str, start: Expr, stop: Expr, stride: int, bind: Assign, ends: dict[str, Expr]
    ) -> str | None:
        sources = [_source(value, at) for value in bind.values]
        names, lists = list(map(self._target, bind.targets)), sources[sources[:1] == [""] :]
        named = [end.name for end in (start, stop) if isinstance(end, Name)]
        if len(names) != len(sources) or not stride or named != list(ends):
            return None
        from_zero = _is_whole(start) and getattr(start, "number", None) == 0 and stride == 1
        if sources == [""] and all(isinstance(end, Name | Length) or _is_whole(end) for end in (start, stop)):
            given = [self.value(ends.get(getattr(end, "name", ""), end)) for end in (start, stop)]
            arguments = given[from_zero:] + [str(stride)] * (stride != 1)
            return f"{names[0]} in {self._global('range')}({', '.join(arguments)})"
        stops = stop.operands if isinstance(stop, Apply) and stop.function == "min" else (stop,)
        if not from_zero or lists != [isinstance(end, Length) and end.of for end in stops]:
            return None
        require(lists and set(lists) <= self._lists, "a loop runs over what is no list")
        items, over = ", ".join(names[-len(lists) :]), ", ".join(map(str, lists))
        over = f"{self._global('zip')}({over})" if lists[1:] else over
        counted = len(lists) < len(names)
        return (
            f"{names[0]}, ({items}) in {self._global('enumerate')}({over})"
            if counted
            else f"{items} in {over}"
        )

    def _output(self, output: ir.Emit | ir.Stop) -> str:
        """Every value is printed, once: the proof takes a run to end at any of them that fails."""
        values = list(output.values)

        def laid_out(shape: ir.Shape | None) -> str:
            if isinstance(shape, ir.Group):
                parts = [f"{laid_out(part)}, " for part in shape.parts]
                if shape.container == "dict":
                    pairs = zip(shape.keys, parts, strict=True)
                    parts = [f"{ast.unparse(ast.Constant(key))}: {part}" for key, part in pairs]
                return "".join(parts).join({"tuple": "()", "list": "[]", "dict": "{}"}[shape.container])
            value = values.pop(0)
            if not isinstance(shape, str):
                return self.value(value)
            is_list = shape in self._outputs and isinstance(value, Name) and value.name == f"len({shape})"
            require(is_list and isinstance(output, ir.Stop), "a list is shown before it is complete")
            return shape

        text = laid_out(output.shape)
        require(not values, "an output leaves out a value")
        return text

    def _message(self, stop: ir.Stop) -> Iterator[str]:
        are_shown = [type(value) for value in stop.values] == [Name] * stop.message.count(None)
        require(are_shown, "a message does not fit its values")
        values = (ast.FormattedValue(ast.Name(self.value(value)), -1, None) for value in stop.values)
        pieces = [next(values) if p is None else ast.Constant(p) for p in stop.message]
        if pieces:
            yield (
                ast.unparse(ast.JoinedStr(list(pieces)))
                if stop.values
                else repr("".join(map(str, stop.message)))
            )


def _indented(lines: Iterable[str]) -> list[str]:
    return [f" {line}" for line in lines] or [" pass"]


def _is_whole(expression: Expr) -> bool:
    return isinstance(expression, Const) and expression.kind is Kind.NUMBER and type(expression.number) is int


def _is_float(expression: Expr) -> bool:
    return isinstance(expression, Apply) and expression.function == "float"


def _stride(expression: Expr, name: str) -> int:
    """k, if the expression is `name` + k; else 0."""
    match expression:
        case Apply("+", (Name(same), Const(int(stride), Kind.NUMBER))) if same == name:
            return stride
    return 0


def _source(value: Expr, at: str) -> str | None:
    """What a loop's variable holds: "" for the counter `at`, or the name of the list that is read there."""
    match value:
        case Name(name) if name == at:
            return ""
        case Item(listed, Name(name), True) if name == at and listed:
            return listed
    return None
