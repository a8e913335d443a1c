"""A table of program states with their probabilities, and Python's expressions on all its rows at once."""

import contextlib
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.frontend.scopes import MATH_FUNCTIONS
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.program import Expr, Kind

Rows: TypeAlias = NDArray[np.bool_] | NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

_LARGEST_EXACT_INTEGER = 2**53
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod, "abs": abs, "square": lambda x: x**2,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
    "int": int, "float": float, "round": round, "ratio": Fraction, "Fraction": Fraction,
    "index": operator.index, "slice_index": operator.index,
    **{name: getattr(math, name.removeprefix("math.")) for name in MATH_FUNCTIONS},
}  # fmt: skip
_VECTORISED = frozenset({"+", "-", "*", "abs"})
_LARGEST_POWER = 64


@dataclass(frozen=True)
class StateColumn:
    """A value for each row. Floats hold whole numbers exactly, up to a size that is checked."""

    kind: NDArray[np.int8]
    number: NDArray[np.float64]

    def __getitem__(self, rows: Rows) -> "StateColumn":
        return StateColumn(self.kind[rows], self.number[rows])

    @property
    def is_numeric(self) -> Mask:
        numeric: Mask = (self.kind <= Kind.BOOL) | (self.kind == Kind.FLOAT)
        return numeric

    @property
    def truth(self) -> Mask:
        truth: Mask = (self.number != 0) & (self.kind != Kind.NONE)
        return truth


def constant(kind: Kind, number: float, rows: int) -> StateColumn:
    return StateColumn(np.full(rows, kind, np.int8), np.full(rows, number, np.float64))


def where(test: Mask, then: StateColumn, otherwise: StateColumn) -> StateColumn:
    return StateColumn(
        np.where(test, then.kind, otherwise.kind), np.where(test, then.number, otherwise.number)
    )


@dataclass(frozen=True)
class StateTable:
    columns: Mapping[str, StateColumn]
    probability: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.probability)

    def __getitem__(self, rows: Rows) -> "StateTable":
        return StateTable(
            {name: column[rows] for name, column in self.columns.items()}, self.probability[rows]
        )

    def column(self, name: str) -> StateColumn:
        return self.columns.get(name) or constant(Kind.UNBOUND, 0, len(self))

    def having(self, columns: Mapping[str, StateColumn]) -> "StateTable":
        return StateTable({**self.columns, **columns}, self.probability)

    def merged(self) -> "StateTable":
        first, group = grouped(self.columns.values(), len(self))
        return StateTable(self[first].columns, np.bincount(group, self.probability).astype(np.float64))


def stacked(tables: Iterable[StateTable]) -> StateTable:
    parts = [table for table in tables if len(table)]
    if len(parts) < 2:
        return parts[0] if parts else StateTable({}, np.zeros(0))
    columns = {}
    for name in dict.fromkeys(name for table in parts for name in table.columns):
        pieces = [table.column(name) for table in parts]
        columns[name] = StateColumn(
            np.concatenate([p.kind for p in pieces]), np.concatenate([p.number for p in pieces])
        )
    return StateTable(columns, np.concatenate([table.probability for table in parts]))


def grouped(columns: Iterable[StateColumn], rows: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """One row from each group of equal rows, and the group of every row.

    Numbers are compared by their bits, since an observer can tell -0.0 from 0.0.
    """
    parts = (part for column in columns for part in (column.kind, column.number.view(np.int64)))
    keys = [key for key in parts if rows and (key != key[0]).any()]
    order = np.lexsort(keys) if keys else np.arange(rows)
    starts = np.arange(rows) == 0
    for key in keys:
        ranked = key[order]
        starts[1:] |= ranked[1:] != ranked[:-1]
    group = np.empty(rows, np.intp)
    group[order] = np.cumsum(starts) - 1
    return order[starts], group


class Codec:
    """Converts Python's values to and from (kind, number) pairs."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = list(texts)

    def encoded(self, value: object) -> tuple[Kind, float]:
        match value:
            case None:
                return Kind.NONE, 0
            case str():
                self._texts += [] if value in self._texts else [value]
                return Kind.TEXT, self._texts.index(value)
            case float():
                return Kind.FLOAT, value
            case int() | Fraction() if value.denominator == 1 and abs(int(value)) < _LARGEST_EXACT_INTEGER:
                return Kind.BOOL if isinstance(value, bool) else Kind.NUMBER, int(value)
        raise Undecided("The refuter follows only floats and whole numbers below 2^53.")

    def column(self, values: Sequence[object]) -> StateColumn:
        pairs = [self.encoded(value) for value in values]
        return StateColumn(
            np.array([k for k, _ in pairs], np.int8), np.array([n for _, n in pairs], np.float64)
        )

    def decoded(self, column: StateColumn) -> list[object]:
        def value(kind: int, number: float) -> object:
            if kind == Kind.NUMBER:
                return int(number)
            if kind == Kind.TEXT:
                return self._texts[int(number)]
            return bool(number) if kind == Kind.BOOL else number if kind == Kind.FLOAT else None

        return list(map(value, column.kind.tolist(), column.number.tolist()))


class Evaluation:
    """Evaluates the expressions of one statement. `failed` marks the rows in which Python would raise."""

    def __init__(self, table: StateTable, lists: Mapping[str, StateColumn], codec: Codec) -> None:
        self._table, self._lists, self._codec = table, lists, codec
        self.failed: Mask = np.zeros(len(table), np.bool_)

    def value(self, expression: Expr, reached: Mask | None = None) -> StateColumn:
        rows = len(self._table)
        reached = np.ones(rows, np.bool_) if reached is None else reached
        match expression:
            case ir.Const():
                return self._constant(expression)
            case ir.Name(name):
                column = self._table.column(name)
                self.failed |= reached & (column.kind == Kind.UNBOUND)
                return column
            case ir.Length(name):
                return constant(Kind.NUMBER, len(self._lists[name].kind), rows)
            case ir.Item(name, index):
                listed, position = self._lists[name], self.value(index, reached).number.astype(np.intp)
                outside = (position >= len(listed.kind)) | (position < -len(listed.kind))
                self.failed |= reached & outside
                return listed[np.where(outside, 0, position)]
            case ir.Choose(test, then, otherwise):
                truth = self.value(test, reached).truth
                return where(
                    truth, self.value(then, reached & truth), self.value(otherwise, reached & ~truth)
                )
        operands = [self.value(operand, reached) for operand in expression.operands]
        if isinstance(expression, ir.Compare):
            return self._compared(expression.operator, operands, reached)
        return self._applied(expression.function, operands, reached)

    def _constant(self, literal: ir.Const) -> StateColumn:
        kind, number = literal.kind, float(literal.number)
        if kind in (Kind.LOWEST, Kind.HIGHEST):
            kind, number = Kind.FLOAT, math.inf if kind is Kind.HIGHEST else -math.inf
        elif kind is Kind.NUMBER:
            kind, number = self._codec.encoded(literal.number)
        return constant(kind, number, len(self._table))

    def _compared(self, symbol: str, operands: list[StateColumn], reached: Mask) -> StateColumn:
        left, right = operands
        if not (left.is_numeric & right.is_numeric)[reached].all():
            return self._in_python(symbol, operands, reached)
        return _of_truth(_OPERATIONS[symbol](left.number, right.number))

    def _applied(self, function: str, operands: list[StateColumn], reached: Mask) -> StateColumn:
        first = operands[0]
        if function in ("private", "bool", "not", "is_none"):
            truths = {"bool": first.truth, "not": ~first.truth, "is_none": first.kind == Kind.NONE}
            return _of_truth(truths[function]) if function in truths else first
        if function in ("min", "max"):
            for other in operands[1:]:
                better = self._compared("<" if function == "min" else ">", [other, first], reached)
                first = where(better.truth, other, first)
            return first
        if function == "slice_index" and (first.kind == Kind.NONE).any():
            raise Undecided("The refuter does not follow a slice whose end may be None.")
        if function in _VECTORISED and all((operand.kind <= Kind.BOOL).all() for operand in operands):
            number = _OPERATIONS[function](*(operand.number for operand in operands)) + 0.0
            if np.abs(number).max(initial=0) < _LARGEST_EXACT_INTEGER:
                return StateColumn(np.zeros(len(number), np.int8), number)
        return self._in_python(function, operands, reached)

    def _in_python(self, function: str, operands: list[StateColumn], reached: Mask) -> StateColumn:
        """Python's own operation, once for each set of operands that occurs."""
        operation = _power if function == "**" else _OPERATIONS[function]
        first, group = grouped([*operands, _of_truth(reached)], len(reached))
        arguments = zip(*(self._codec.decoded(operand[first]) for operand in operands), strict=True)
        results: list[object] = [None] * len(first)
        for position, (given, is_reached) in enumerate(zip(arguments, reached[first], strict=True)):
            if is_reached and function not in ("==", "!=") and any(isinstance(each, str) for each in given):
                raise Undecided("The refuter does not compute with text.")
            with contextlib.suppress(ArithmeticError, TypeError, ValueError):
                results[position] = operation(*given) if is_reached else None
        column = self._codec.column(results)[group]
        self.failed |= reached & (column.kind == Kind.NONE)
        return column


def _of_truth(truth: Mask) -> StateColumn:
    return StateColumn(np.full(len(truth), Kind.BOOL, np.int8), truth.astype(np.float64))


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, int) and exponent > _LARGEST_POWER:
        raise Undecided("The refuter does not follow such large powers.")
    return base**exponent
