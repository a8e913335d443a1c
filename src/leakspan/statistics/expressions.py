"""The closed language of expressions. Whatever reaches an engine is compiled from these values."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import TypeAlias

from leakspan.statistics import limits

Value: TypeAlias = float | str | datetime.date | bool | None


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
        # Spark's floor names its operand three times, and a period twice.
        copies = {Operator.FLOOR: 3, Operator.PERIOD: 2}.get(self.operator, 1)
        size = 1 + copies * sum(operand.size for operand in self.operands)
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


def columns_of(expression: Expression) -> Iterator[str]:
    if isinstance(expression, ColumnRef):
        yield expression.name
    elif isinstance(expression, Operation):
        for operand in expression.operands:
            yield from columns_of(operand)
