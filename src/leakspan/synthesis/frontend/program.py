"""The small language that the prover and the refuter read, and the questions they ask about its trees.

Nodes compare by identity. Certificates name the variables that lowering invents, so those names
are part of the stored format.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from typing import TypeAlias

from leakspan.synthesis.inputs import Differ, Takes

ASSERTS_ARE_ON = "__debug__"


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

    number: int | Fraction
    kind: Kind = Kind.NUMBER


@dataclass(frozen=True, eq=False)
class Name:
    name: str


@dataclass(frozen=True, eq=False)
class Length:
    of: str


@dataclass(frozen=True, eq=False)
class Item:
    """A value of a list parameter. An index that lowering made is `in_range` by construction."""

    of: str
    index: "Expr"
    in_range: bool = False


@dataclass(frozen=True, eq=False)
class Apply:
    """An operator or function, by its Python name. `ratio` is exact division, `index` checks an index."""

    function: str
    operands: tuple["Expr", ...]


@dataclass(frozen=True, eq=False)
class Compare:
    """Comparisons are numbered in the order of the program, so that an alignment can name their outcomes."""

    operator: str
    operands: tuple["Expr", "Expr"]
    number: int


@dataclass(frozen=True, eq=False)
class Choose:
    """`then if test else otherwise`, of which only the chosen side is evaluated."""

    test: "Expr"
    then: "Expr"
    otherwise: "Expr"


Expr: TypeAlias = Const | Name | Length | Item | Apply | Compare | Choose


@dataclass(frozen=True)
class Group:
    """A tuple, a list or (with `keys`) a dictionary that is written out in an output."""

    container: type
    parts: tuple["Shape", ...]
    keys: tuple[object, ...] = ()


Shape: TypeAlias = int | str | Group
"""The layout of an output: a position among its values, the name of an output list, or a group."""


@dataclass(frozen=True, eq=False)
class Assign:
    targets: tuple[str, ...]
    values: tuple[Expr, ...]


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


@dataclass(frozen=True, eq=False)
class NewList:
    name: str


@dataclass(frozen=True, eq=False)
class Emit:
    """An append to the list `to`, or a yield."""

    to: str | None
    shape: Shape
    values: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Stop:
    """A return, or (with no shape) a raise."""

    shape: Shape | None
    values: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Jump:
    breaks: bool


@dataclass(frozen=True, eq=False)
class If:
    test: Expr
    then: "Block"
    otherwise: "Block"


@dataclass(frozen=True, eq=False)
class Loop:
    """`step` runs after each pass, also one that ends in `continue`."""

    test: Expr
    body: "Block"
    step: tuple[Assign, ...]
    number: int
    line: int


Stmt: TypeAlias = Assign | Draw | NewList | Emit | Stop | Jump | If | Loop
Block: TypeAlias = tuple[Stmt, ...]


@dataclass(frozen=True)
class BudgetSite:
    """The keyword arguments of one `Site`."""

    arguments: Mapping[str, Expr]
    count: bool


@dataclass(frozen=True)
class Grid:
    """What the decorator of a synthesised function declares."""

    private: str
    differ: Differ
    sensitivity: Fraction
    step: Fraction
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


def names_assigned(block: Iterable[Stmt]) -> set[str]:
    found: set[str] = set()
    for statement in statements(block):
        if isinstance(statement, Assign):
            found.update(statement.targets)
        elif isinstance(statement, Draw):
            found.add(statement.target)
    return found


def only_assigns(statement: Stmt) -> bool:
    return all(isinstance(inner, Assign | If) for inner in statements([statement]))


def live_before(body: Block) -> dict[Stmt, frozenset[str]]:
    """For each statement, the variables whose present value may still be read."""
    found: dict[Stmt, frozenset[str]] = {}

    def backwards(block: Block, live: frozenset[str], jumps: Mapping[bool, frozenset[str]]) -> frozenset[str]:
        for statement in reversed(block):
            reads = names_read(*expressions(statement))
            match statement:
                case If():
                    live = backwards(statement.then, live, jumps) | backwards(
                        statement.otherwise, live, jumps
                    )
                case Loop():
                    after, head = live, None
                    while head != live:
                        head = live
                        stepped = backwards(statement.step, head | reads, jumps)
                        live = head | backwards(statement.body, stepped, {True: after, False: stepped})
                case Jump():
                    live = jumps[statement.breaks]
                case Stop():
                    live = frozenset()
                case _:
                    live -= names_assigned([statement])
            found[statement] = live = live | reads
        return live

    backwards(body, frozenset(), {})
    return found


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
