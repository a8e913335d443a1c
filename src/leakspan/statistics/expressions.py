"""The closed language of expressions. Whatever reaches an engine is compiled from these values."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import TypeAlias

from leakspan.statistics import limits

Value: TypeAlias = float | str | datetime.date | bool | None

# The columns of a noisy result have names that start with this.
SLOT = "slot "
EPOCH = datetime.date(1970, 1, 1)
LARGEST_DIGITS = 1e15
# Within ±69, an exponential stays within the 1e±30 of any other number.
LARGEST_EXPONENT = 69
# Engines disagree on Unicode's cases, so ours is a table: Latin with its accents, Greek and Cyrillic.
_LETTERS = map(chr, (*range(0x61, 0x17F), *range(0x3AC, 0x3CF), *range(0x430, 0x460)))
UPPER_CASE = {
    small: small.upper() for small in _LETTERS if small != small.upper() and small.upper().lower() == small
}
LOWER_CASE = {capital: small for small, capital in UPPER_CASE.items()}


class Kind(StrEnum):
    NUMBER = "a number"
    TEXT = "text"
    DATE = "a date"
    CONDITION = "a condition"


class Operator(Enum):
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    """Null when the divisor is 0."""
    MODULO = auto()
    """The remainder, with the dividend's sign. The divisor is a constant above 0."""
    SQRT = auto()
    LN = auto()
    LOG10 = auto()
    EXP = auto()
    FLOOR = auto()
    ABS = auto()
    LEAST = auto()
    GREATEST = auto()
    COALESCE = auto()
    CASE = auto()
    """Operands: condition, value, condition, value, …, and last the value if no condition holds."""
    EQUAL = auto()
    LESS = auto()
    AT_MOST = auto()
    IN = auto()
    """Operands: the value, then constants."""
    LIKE = auto()
    IS_NULL = auto()
    AND = auto()
    OR = auto()
    NOT = auto()
    YEAR = auto()
    MONTH = auto()
    DAY = auto()
    PERIOD = auto()
    """The first day of a date's month, quarter or year. Operands: the date, then 1, 3 or 12."""
    SUBSTRING = auto()
    """Operands: the text, then the start and the length as constants."""
    DAYS = auto()
    """A date as the days since `EPOCH`."""
    DATE_AT = auto()
    """The inverse of DAYS. Null outside the years 1 to 9999."""
    MONTHS_LATER = auto()
    """Operands: a date, then a constant within ±12,000. The day is cut to the month's last. Null as above."""
    RIGHT = auto()
    CONCAT = auto()
    """Null if any operand is."""
    UPPER = auto()
    LOWER = auto()
    LENGTH = auto()
    TRIM = auto()
    REPLACE = auto()
    DIGITS = auto()
    """A whole number as text. Null beyond `LARGEST_DIGITS`."""


# How many times the SQL of an operator names an operand, on the engine where that is most.
_COPIES = {
    **dict.fromkeys((Operator.PERIOD, Operator.SQRT, Operator.LN, Operator.LOG10), 2),
    **dict.fromkeys((Operator.DATE_AT, Operator.MONTHS_LATER, Operator.DIGITS), 2),
    **dict.fromkeys((Operator.FLOOR, Operator.EXP, Operator.UPPER, Operator.LOWER), 3),
    Operator.MODULO: 5,
}


@dataclass(frozen=True)
class ColumnRef:
    name: str
    kind: Kind
    size = 1


@dataclass(frozen=True)
class Constant:
    value: Value
    kind: Kind
    size = 1


@dataclass(frozen=True)
class Operation:
    operator: Operator
    operands: tuple["Expression", ...]
    kind: Kind
    size: int = field(init=False, compare=False, repr=False)
    """The number of nodes once compiled. Shared operands would otherwise let it grow exponentially."""

    def __post_init__(self) -> None:
        size = 1 + _COPIES.get(self.operator, 1) * sum(operand.size for operand in self.operands)
        limits.OPERATIONS.check(size, "Simplify it.")
        object.__setattr__(self, "size", size)

    @property
    def alternatives(self) -> tuple["Expression", ...]:
        """For an operator in `CHOOSING`, the operands of which the result is one."""
        if self.operator is Operator.CASE:
            return (*self.operands[1::2], self.operands[-1])
        return self.operands


Expression: TypeAlias = ColumnRef | Constant | Operation

CHOOSING = (Operator.CASE, Operator.COALESCE, Operator.LEAST, Operator.GREATEST)


def number(value: float) -> Constant:
    return Constant(float(value), Kind.NUMBER)


def arithmetic(operator: Operator, *operands: Expression) -> Operation:
    return Operation(operator, operands, Kind.NUMBER)


def condition(operator: Operator, *operands: Expression) -> Operation:
    return Operation(operator, operands, Kind.CONDITION)


def only_if(test: Expression, value: Expression) -> Operation:
    return Operation(Operator.CASE, (test, value, Constant(None, value.kind)), value.kind)


def conjuncts(test: Expression | None) -> Iterator[Expression]:
    if isinstance(test, Operation) and test.operator is Operator.AND:
        for term in test.operands:
            yield from conjuncts(term)
    elif test is not None:
        yield test


def all_of(*tests: Expression | None) -> Expression | None:
    terms = [test for test in tests if test is not None]
    return condition(Operator.AND, *terms) if terms[1:] else next(iter(terms), None)


def nodes_of(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Operation):
        for operand in expression.operands:
            yield from nodes_of(operand)


def columns_of(expression: Expression) -> Iterator[str]:
    return (node.name for node in nodes_of(expression) if isinstance(node, ColumnRef))
