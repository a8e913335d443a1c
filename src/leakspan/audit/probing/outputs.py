"""Any output as a pattern of symbols and the numbers that fill it: [False, 2.5] is [False, <float>] and 2.5.

This is a fixed function of one output, so it can hide a leak but never make one.
"""

import dataclasses
import functools
import math
import numbers
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pattern: TypeAlias = tuple[str, ...]
Output: TypeAlias = tuple[Pattern, tuple[float, ...]]

OPEN, CLOSE, RAISED = "[", "]", "<raised>"
INTEGER, REAL = "<int>", "<float>"
# An output is read this far and no further, so a generator may be endless and a list may hold itself.
MOST_SYMBOLS = 200
_MOST_CHARACTERS = 200
_LARGEST_NUMBER = 1e100
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]*")


def read(value: Any, symbols: list[str], values: list[float]) -> None:
    """Append what `value` shows. True, 1 and 1.0 are equal in Python, but an observer tells them apart."""
    kind = type(value)
    if kind is bool:
        symbols.append("True" if value else "False")
    elif (kind is int or kind is float) and -_LARGEST_NUMBER < value < _LARGEST_NUMBER:
        symbols.append(INTEGER if kind is int else REAL)
        values.append(value)
    elif kind is list or kind is tuple:
        _read_items(value, symbols, values)
    else:
        _read_other(value, symbols, values)


def read_exception(error: BaseException, symbols: list[str]) -> None:
    symbols += [RAISED, type(error).__name__, repr(_text(str(error)))]


def written(pattern: Pattern, values: Iterable[float] = ()) -> str:
    """A pattern as people read it, filled with as many numbers as are given."""
    remaining, text = iter(values), ""
    for symbol in pattern:
        shown = str(next(remaining, symbol)) if symbol in (INTEGER, REAL) else symbol
        joins = not text or text.endswith(OPEN) or symbol == CLOSE
        text += shown if joins else f" {shown}" if text.endswith(RAISED) else f", {shown}"
    return text


def _text(text: str) -> str:
    # An object's address depends on earlier calls, and calls must be independent.
    return _ADDRESS.sub("", text[:_MOST_CHARACTERS])


def _read_items(items: Iterable[Any], symbols: list[str], values: list[float]) -> None:
    symbols.append(OPEN)
    for item in items:
        if len(symbols) >= MOST_SYMBOLS:
            return
        read(item, symbols, values)
    symbols.append(CLOSE)


def _read_other(value: Any, symbols: list[str], values: list[float]) -> None:
    if value is None or isinstance(value, Enum):
        symbols.append(str(value))
    elif isinstance(value, str | bytes):
        symbols.append(repr(_text(str(value))))
    elif isinstance(value, numbers.Real | Decimal):
        _read_number(value, symbols, values)
    elif hasattr(value, "tolist"):
        read(value.tolist(), symbols, values)
    elif hasattr(value, "to_numpy"):
        read(value.to_numpy(), symbols, values)
    elif (parts := _parts(value)) is not None:
        _read_items(parts, symbols, values)
    else:
        symbols.append(_text(repr(value)))


def _read_number(value: Any, symbols: list[str], values: list[float]) -> None:
    if value != value:
        symbols.append("nan")
    elif abs(value) >= _LARGEST_NUMBER:
        symbols.append("inf" if value > 0 else "-inf")
    else:
        read(int(value) if isinstance(value, numbers.Integral) else float(value), symbols, values)


def _parts(value: Any) -> Iterable[Any] | None:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, Set):
        return sorted(value, key=repr)
    if isinstance(value, Iterable):
        return value
    if isinstance(value, complex):
        return value.real, value.imag
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return vars(value).values() if hasattr(value, "__dict__") else None


class Sample:
    """The distinct outputs of runs on a pair of inputs, one a row, and how often each input gave them."""

    def __init__(self, first: Counter[Output], second: Counter[Output]) -> None:
        self.outputs = list({**first, **second})
        self.counts = np.array([[side.get(output, 0) for output in self.outputs] for side in (first, second)])
        codes: dict[Pattern, int] = {}
        self.pattern_codes = np.array([codes.setdefault(pattern, len(codes)) for pattern, _ in self.outputs])
        self.patterns = list(codes)

    @functools.cached_property
    def items(self) -> list[Pattern]:
        """Each pattern without its brackets."""
        return [tuple(item for item in pattern if item not in (OPEN, CLOSE)) for pattern in self.patterns]

    @functools.cached_property
    def truths(self) -> NDArray[np.float64]:
        """Each pattern's items as numbers: 1 for True, and 0 for anything else or nothing."""
        truths = np.zeros((len(self.items), max(map(len, self.items))))
        for row, items in zip(truths, self.items, strict=True):
            row[: len(items)] = [item == "True" for item in items]
        return truths

    @functools.cached_property
    def numbers(self) -> NDArray[np.float64]:
        """Each output's numbers in order, then NaN."""
        rows = [values for _, values in self.outputs]
        width = max(map(len, rows))
        return np.array([row + (math.nan,) * (width - len(row)) for row in rows], np.float64)
