"""Runs code that sees one person, so that it can carry nothing to another person, or out.

Claim: what `isolated(f)()` returns can reach only its own arguments, fresh copies of what `f` refers to, and
the listed functions. Its bytecode names only listed globals and attributes, and sets neither. None of those
keeps state, reads or writes outside its arguments, or leads to an object that does. Time and memory, and
so the addresses of objects and the depth of the stack, are outside the guarantee.
"""

import bisect
import builtins
import collections
import contextlib
import dataclasses
import datetime
import dis
import functools
import inspect
import math
import statistics
import warnings
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from types import CellType, CodeType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from leakspan.core.errors import InputError

_BUILTINS = """abs all any bool dict divmod enumerate filter float frozenset int isinstance len list map max
min next pow range reversed round set sorted sum tuple zip ArithmeticError AssertionError Exception
IndexError KeyError TypeError ValueError ZeroDivisionError"""
_MATH = """ceil cos e exp fabs floor fsum hypot inf isfinite isnan log log10 log1p log2 nan pi pow sin sqrt
tanh"""
_NUMPY = """abs arange argmax argmin argsort array asarray ceil clip cumsum diff digitize dot exp floor inf
isfinite isnan linspace log log1p max maximum mean median min minimum ones round searchsorted sign sort sqrt
square std sum tanh var where zeros"""
_MODULES = {
    "math": (math, _MATH),
    "statistics": (statistics, "fmean mean median pstdev pvariance stdev variance"),
    "bisect": (bisect, "bisect bisect_left bisect_right"),
}
_METHODS = """add append copy count day days endswith extend fromkeys get index insert isdigit items join
keys lower lstrip month most_common pop replace reverse rstrip setdefault shape split startswith strip title
tolist update upper values weekday year"""
_OF_THE_GATE = "best decide flip lead moments noisy quantile size top total"


def _of_plain_numbers(function: Any) -> Any:
    """A long double has padding, which may hold an earlier person's values. So no bytes can be had here."""

    def guarded(*arguments: Any, **named: Any) -> Any:
        result = function(*arguments, **named)
        for made in result if isinstance(result, tuple) else [result]:
            if isinstance(made, np.ndarray | np.generic) and made.dtype.kind not in "biufU":
                raise TypeError("Only arrays of numbers or text can be made here.")
        return result

    return guarded if callable(function) else function


class _AnyText(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, str)


class _Text(str, metaclass=_AnyText):
    """`str` without its second argument, with which it reads the raw memory of an array."""

    dtype = np.dtype(str)

    def __new__(cls, value: object = "") -> Any:
        return str(value)


LISTED: Mapping[str, Any] = {
    **{name: getattr(builtins, name) for name in _BUILTINS.split()},
    "str": _Text,
    **{
        name: SimpleNamespace(**{each: getattr(module, each) for each in listed.split()})
        for name, (module, listed) in _MODULES.items()
    },
    "np": SimpleNamespace(**{name: _of_plain_numbers(getattr(np, name)) for name in _NUMPY.split()}),
    # Not the class, whose methods take any object as self: Counter.copy(int) is `type`, which makes classes.
    "Counter": functools.partial(collections.Counter),
    "defaultdict": collections.defaultdict,
}
ATTRIBUTES = frozenset(
    " ".join([_METHODS, _NUMPY, _OF_THE_GATE, *(names for _, names in _MODULES.values())]).split()
)
_IMMUTABLE = frozenset({type(None), bool, int, float, str, range, Fraction, Decimal, datetime.date})


class Moments(NamedTuple):
    """Each is a number or, with keys, a dictionary of numbers."""

    count: Any
    total: Any
    mean: Any


def plain(value: Any, *, cell: bool = False) -> Any:
    """A copy that shares nothing that can change with `value`, and holds only built-in kinds of data.

    In a person's `cell`, anything else is None. A cell must not show the type of its column, which another
    person can set: one missing value turns a frame's integers into floats, one text its times into objects,
    one long decimal pads all the others. So NaN is None, a whole number is an int, and a time is its date.
    """
    if cell and type(value) in (float, Decimal):
        number = float(value)
        return None if math.isnan(number) else round(value) if number.is_integer() else number
    if type(value) in _IMMUTABLE:
        return value
    if type(value) is list:
        return [plain(item, cell=cell) for item in value]
    if type(value) is Moments:
        return Moments(*map(plain, value))
    if isinstance(value, np.ndarray) and (value.ndim if cell else value.dtype.kind in "biuf"):
        return _array_cell(value) if cell else np.array(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return plain(value.astype(f"{value.dtype.kind}8[D]").tolist(), cell=cell)
    if isinstance(value, Mapping):
        pairs = {plain(key): plain(item, cell=cell) for key, item in value.items()}
        return collections.Counter(pairs) if isinstance(value, collections.Counter) else pairs
    if cell and (hasattr(value, "_asdict") or dataclasses.is_dataclass(value)):
        return plain(value._asdict() if hasattr(value, "_asdict") else vars(value), cell=True)
    for kind in (list, tuple, set, frozenset):
        if isinstance(value, kind):
            return kind(plain(item, cell=cell) for item in value)
    if isinstance(value, datetime.date) and value == value:  # pandas' missing time equals nothing.
        return datetime.date(value.year, value.month, value.day)
    for method in ("tolist", "to_list", "as_py"):
        if hasattr(value, method):
            return plain(getattr(value, method)(), cell=cell)
    if cell:
        return None
    raise InputError(
        f"A {type(value).__name__} cannot be used here. Use numbers, text, lists and dictionaries."
    )


def _array_cell(array: Any) -> Any:
    """An array if it holds only numbers and gaps, and else a list. One None makes all rows hold objects."""
    if array.dtype.kind not in "biuf" or hasattr(array, "mask"):
        array = [plain(item, cell=True) for item in array]
        are_numbers = all(isinstance(item, int | float | np.ndarray | None) for item in array)
        if not are_numbers or len(set(map(np.shape, array))) > 1:
            return array
    numbers = np.array(array, float)
    return numbers.astype(int) if np.all((numbers == numbers.round()) & (abs(numbers) < 2**53)) else numbers


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def isolated(function: object) -> Callable[[], Callable[..., Any]]:
    """Check the function and its helpers now, and return what makes a fresh copy of them all."""
    if not isinstance(function, FunctionType):
        raise InputError("Code for one person must be a plain function or a lambda.")
    helpers: dict[str, FunctionType] = {}
    constants: dict[str, Any] = {}
    waiting = list(_globals_of(function.__code__))
    while waiting:
        name = waiting.pop()
        value = function.__globals__.get(name)
        if name in LISTED or name in helpers:
            continue
        if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
            helpers[name] = value
            waiting += _globals_of(value.__code__)
        elif name in function.__globals__:
            constants[name] = plain(value)
        else:
            raise InputError(f"{name} is not among the functions that may be called here.")
    makers = {name: _maker(helper) for name, helper in helpers.items()}
    make = _maker(function)

    def fresh() -> Callable[..., Any]:
        scope = {"__builtins__": _ONLY_BUILTINS, **{name: plain(value) for name, value in constants.items()}}
        scope.update((name, maker(scope)) for name, maker in makers.items())
        return make(scope)

    return fresh


# NumPy imports its own parts through the caller's builtins. No code that is checked can name this one.
_ONLY_BUILTINS = {**LISTED, "__import__": builtins.__import__}


def _maker(function: FunctionType) -> Callable[[dict[str, Any]], FunctionType]:
    held = plain([cell.cell_contents for cell in function.__closure__ or ()])
    defaults, named = plain(function.__defaults__), plain(function.__kwdefaults__)

    def make(scope: dict[str, Any]) -> FunctionType:
        cells = tuple([CellType(plain(value)) for value in held])
        copy = FunctionType(function.__code__, scope, None, plain(defaults), cells)
        copy.__kwdefaults__ = plain(named)
        return copy

    return make


@functools.lru_cache(maxsize=1024)
def _globals_of(code: CodeType) -> frozenset[str]:
    return frozenset(_checked_globals(code))


def _checked_globals(code: CodeType) -> Iterator[str]:
    # Python warns of a coroutine that is dropped, and that can be after the person's turn.
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise InputError(f"{code.co_name} may not be async.")
    pauses = code.co_flags & inspect.CO_GENERATOR
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL" and not step.argval.startswith("__"):
            yield step.argval
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in ATTRIBUTES:
            continue
        elif step.opcode in dis.hasname:
            raise InputError(f"{code.co_name} may not use {step.argval}: it could reach shared state.")
        # A pattern reads attributes, and Python prints an error that a dropped generator raises.
        elif step.opname in ("MATCH_CLASS", "LOAD_BUILD_CLASS") or (
            pauses and step.opname == "PUSH_EXC_INFO"
        ):
            raise InputError(f"{code.co_name} may not use a class, or try in a generator.")
        # That raises the error that the caller is handling: one object for all, which can hold a list.
        elif step.opname == "RAISE_VARARGS" and not step.arg:
            raise InputError(f"{code.co_name} may not use raise alone. Name the error.")
        elif step.opname == "DICT_MERGE":
            raise InputError(f"{code.co_name} may not use ** in a call. Name each keyword.")
    for constant in _flattened(code.co_consts):
        if isinstance(constant, bytes):
            raise InputError(f"{code.co_name} may not use bytes. Use text.")
        # With that keyword NumPy leaves part of a result unset, so that it shows old memory.
        if constant == "where":
            raise InputError(f"{code.co_name} may not use the keyword where.")
        if isinstance(constant, CodeType):
            yield from _checked_globals(constant)


def _flattened(constant: object) -> list[object]:
    if isinstance(constant, tuple | frozenset):
        return [leaf for part in constant for leaf in _flattened(part)]
    return [constant]
