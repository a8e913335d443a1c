"""The core language, which is proved and printed, and the questions that are asked about its trees.

Nodes compare by identity. Certificates store them, so their fields and each `node` tag are a stored format,
as are the names of the variables that lowering invents.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from typing import Annotated, Literal, TypeAlias

from pydantic import Discriminator, PlainSerializer, PlainValidator

from leakspan.synthesis.inputs import Differ, Takes

ASSERTS_ARE_ON = "__debug__"
ERRORS = frozenset(
    {"InputError", "Exception", "ValueError", "TypeError", "IndexError", "RuntimeError", "AssertionError"}
)

# An int is stored as itself, and a fraction as text such as "1/2" or "3".
_READ = PlainValidator(lambda n: n if type(n) in (int, Fraction) else Fraction(*map(int, str(n).split("/"))))
_WRITTEN = PlainSerializer(lambda number: number if type(number) is int else str(number))


class Kind(IntEnum):
    """The type of a value, as far as an observer or an operator can tell it."""

    NUMBER = 0
    """Exact: an `int`, or a `Fraction` in a synthesised function."""
    BOOL = 1
    NONE = 2
    FLOAT = 3
    """A finite float literal, which can be compared exactly."""
    LOWEST = 4
    HIGHEST = 5
    TEXT = 6
    LABEL = 7
    """A public object of any type."""
    OTHER = 8
    """The result of arithmetic in floats, of which nothing is assumed."""
    UNBOUND = 9


@dataclass(frozen=True, eq=False)
class Const:
    """`number` is an `int` only where Python has one. For a text it is the place in `Program.texts`."""

    number: Annotated[int | Fraction, _READ, _WRITTEN]
    kind: Kind = Kind.NUMBER
    node: Literal["const"] = "const"


@dataclass(frozen=True, eq=False)
class Name:
    name: str
    node: Literal["name"] = "name"


@dataclass(frozen=True, eq=False)
class Length:
    of: str
    node: Literal["length"] = "length"


@dataclass(frozen=True, eq=False)
class Item:
    """A value of a list parameter. A read that is said to be `in_range` never fails, and never wraps."""

    of: str
    index: "Expr"
    in_range: bool = False
    node: Literal["item"] = "item"


@dataclass(frozen=True, eq=False)
class Apply:
    """An operator or function, by its Python name. `ratio` is exact division, `index` checks an index."""

    function: str
    operands: tuple["Expr", ...]
    node: Literal["apply"] = "apply"


@dataclass(frozen=True, eq=False)
class Compare:
    """Comparisons are numbered in the order of the program, so that an alignment can name their outcomes."""

    operator: str
    operands: tuple["Expr", "Expr"]
    number: int
    node: Literal["compare"] = "compare"


@dataclass(frozen=True, eq=False)
class Choose:
    """`then if test else otherwise`, of which only the chosen side is evaluated."""

    test: "Expr"
    then: "Expr"
    otherwise: "Expr"
    node: Literal["choose"] = "choose"


Expr: TypeAlias = Annotated[Const | Name | Length | Item | Apply | Compare | Choose, Discriminator("node")]


@dataclass(frozen=True)
class Group:
    """A tuple, a list or (with `keys`) a dictionary that is written out in an output."""

    container: Literal["tuple", "list", "dict"]
    parts: tuple["Shape", ...]
    keys: tuple[bool | int | float | str | None, ...] = ()


Shape: TypeAlias = int | str | Group
"""The layout of an output: a position among its values, the name of an output list, or a group."""


@dataclass(frozen=True, eq=False)
class Assign:
    targets: tuple[str, ...]
    values: tuple[Expr, ...]
    node: Literal["assign"] = "assign"


@dataclass(frozen=True, eq=False)
class Draw:
    """`target = laplace(scale)`, where the scale is written in the parameters as far as it can be.

    In a synthesised function the scale is `sites[site]`'s, divided by `divisor`.
    The draw is not reached unless each of `positive`, the public ends of the loops around it, is above 0.
    """

    target: str
    scale: Expr
    number: int
    next_comparison: int
    line: int
    site: int | None = None
    divisor: int = 1
    positive: tuple[Expr, ...] = ()
    node: Literal["draw"] = "draw"


@dataclass(frozen=True, eq=False)
class NewList:
    name: str
    node: Literal["list"] = "list"


@dataclass(frozen=True, eq=False)
class Emit:
    """An append to the list `to`, or a yield."""

    to: str | None
    shape: Shape
    values: tuple[Expr, ...]
    node: Literal["emit"] = "emit"


@dataclass(frozen=True, eq=False)
class Stop:
    """A return, or (with no shape) a raise of `error`. Each None in its `message` stands for a value."""

    shape: Shape | None
    values: tuple[Expr, ...]
    error: str = ""
    message: tuple[str | None, ...] = ()
    node: Literal["stop"] = "stop"


@dataclass(frozen=True, eq=False)
class Jump:
    breaks: bool
    node: Literal["jump"] = "jump"


@dataclass(frozen=True, eq=False)
class If:
    test: Expr
    then: "Block"
    otherwise: "Block"
    node: Literal["if"] = "if"


@dataclass(frozen=True, eq=False)
class Loop:
    """`step` runs after each pass, also one that ends in `continue`."""

    test: Expr
    body: "Block"
    step: tuple[Assign, ...]
    number: int
    line: int
    node: Literal["loop"] = "loop"


Stmt: TypeAlias = Annotated[Assign | Draw | NewList | Emit | Stop | Jump | If | Loop, Discriminator("node")]
Block: TypeAlias = tuple[Stmt, ...]


@dataclass(frozen=True)
class BudgetSite:
    """The keyword arguments of one `Site`, and the `name` of its scale."""

    name: str
    arguments: Mapping[str, Expr]
    count: bool


@dataclass(frozen=True)
class Grid:
    """What the decorator of a synthesised function declares."""

    private: str
    differ: Differ
    sensitivity: Annotated[Fraction, _READ, _WRITTEN]
    step: Annotated[Fraction, _READ, _WRITTEN]
    takes: Mapping[str, Takes]


@dataclass(frozen=True)
class Program:
    """A function. One with no `grid` runs on whole numbers of sensitivity 1.

    `preconditions` are those that the function checks first, and `assumptions` those that its user
    vouches for. A private number is read as a list of one. The `guessed` parameters are taken for whole
    numbers, though no annotation, loop or run-time check says so.
    """

    name: str
    private: str
    takes: Mapping[str, Takes]
    body: Block
    assumptions: tuple[Expr, ...]
    preconditions: tuple[Expr, ...]
    texts: tuple[str, ...]
    generates: bool
    sites: tuple[BudgetSite, ...]
    grid: Grid | None
    guessed: frozenset[str] = frozenset()

    @property
    def sensitivity(self) -> int | Fraction:
        return 1 if self.grid is None else self.grid.sensitivity

    @property
    def draws(self) -> list[Draw]:
        return draws(self.body)

    @property
    def loops(self) -> list[Loop]:
        return [statement for statement in statements(self.body) if isinstance(statement, Loop)]

    def is_count(self, draw: Draw) -> bool:
        return draw.site is not None and self.sites[draw.site].count


def statements(block: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement, outer ones first."""
    for statement in block:
        yield statement
        if isinstance(statement, If):
            yield from statements(statement.then + statement.otherwise)
        elif isinstance(statement, Loop):
            yield from statements(statement.body + statement.step)


def draws(block: Iterable[Stmt]) -> list[Draw]:
    return [statement for statement in statements(block) if isinstance(statement, Draw)]


def expressions(statement: Stmt) -> tuple[Expr, ...]:
    """Those that the statement evaluates itself."""
    match statement:
        case Assign() | Emit() | Stop():
            return statement.values
        case If() | Loop():
            return (statement.test,)
        case Draw():
            return (statement.scale,)
    return ()


def operands(expression: Expr) -> tuple[Expr, ...]:
    match expression:
        case Apply() | Compare():
            return expression.operands
        case Choose():
            return expression.test, expression.then, expression.otherwise
        case Item():
            return (expression.index,)
    return ()


def parts(*roots: Expr) -> Iterator[Expr]:
    """The expressions, and all that they contain."""
    for root in roots:
        yield root
        yield from parts(*operands(root))


def all_parts(block: Iterable[Stmt]) -> Iterator[Expr]:
    return (part for statement in statements(block) for part in parts(*expressions(statement)))


def names_read(*roots: Expr) -> set[str]:
    return {part.name for part in parts(*roots) if isinstance(part, Name)}


def targets(statement: Stmt) -> tuple[str, ...]:
    return (statement.target,) if isinstance(statement, Draw) else getattr(statement, "targets", ())


def names_assigned(block: Iterable[Stmt]) -> set[str]:
    return {name for statement in statements(block) for name in targets(statement)}


def only_assigns(statement: Stmt) -> bool:
    return all(isinstance(inner, Assign | If) for inner in statements([statement]))


def show(expression: Expr) -> str:
    """The expression as text. Certificates name the terms of an alignment by it."""
    match expression:
        case Const():
            is_number = expression.kind in (Kind.NUMBER, Kind.FLOAT)
            return str(expression.number) if is_number else f"{expression.kind.name}({expression.number})"
        case Name():
            return expression.name
        case Length():
            return f"len({expression.of})"
        case Item():
            return f"{expression.of}[{show(expression.index)}]"
        case Apply("index", (index,)):
            return show(index)
        case Choose():
            return "({1} if {0} else {2})".format(*map(show, operands(expression)))
    symbol = expression.function if isinstance(expression, Apply) else expression.operator
    shown = [show(operand) for operand in expression.operands]
    return f"{symbol}({', '.join(shown)})" if symbol[0].isalpha() else f"({f' {symbol} '.join(shown)})"
