"""Arguments of the wrong type, found from a function's annotations and reported as `InputError`.

Before the call, only what could never be meant is refused: a list for a number, or text for a switch.
Anything that can stand in for the annotated type (a NumPy integer, a pandas index) goes through. If the
call then fails with one of Python's own errors, the arguments are held to their annotations exactly, and
one that departs from them is named as the cause.
"""

import enum
import functools
import inspect
import numbers
import os
import types
import typing
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, TypeVar

from leakspan.core.errors import InputError, LeakspanError
from leakspan.core.options import option

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")
_NAMES = {
    bool: "True or False",
    int: "a whole number",
    str: "text",
    bytes: "bytes",
    os.PathLike: "a path",
    Mapping: "a mapping",
    Callable: "a function",
}


def type_checked(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """`function`, but an argument of the wrong type raises `InputError`."""
    signature = inspect.signature(function)
    scope = inspect.unwrap(function).__globals__
    allowed = {name: list(_alternatives(p.annotation, scope)) for name, p in signature.parameters.items()}
    positional = [name for name, p in signature.parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    rest = next((name for name, p in signature.parameters.items() if p.kind is p.VAR_POSITIONAL), "")

    def refuse(args: tuple[Any, ...], kwargs: dict[str, Any], fits: Callable[[Any, Any], bool]) -> None:
        surplus = [(rest, value) for value in args[len(positional) :]]
        for name, value in (*zip(positional, args, strict=False), *surplus, *kwargs.items()):
            if name in allowed and not any(fits(value, kind) for kind in allowed[name]):
                expected = dict.fromkeys(filter(None, map(_describe, allowed[name])))
                # The value is not quoted: it may be a key, or personal data.
                given = "None" if value is None else f"the {type(value).__name__} given"
                raise InputError(f"{option(name)} must be {' or '.join(expected)}, not {given}.")

    @functools.wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Returned:
        refuse(args, kwargs, _could_serve)
        try:
            return function(*args, **kwargs)
        except (TypeError, AttributeError, ValueError, LookupError) as error:
            if not isinstance(error, LeakspanError):
                refuse(args, kwargs, lambda value, kind: _is_exactly(value, kind, scope))
            raise

    return checked


def _alternatives(annotation: Any, scope: dict[str, Any]) -> Iterator[Any]:
    """The members of a union. A name that only a type checker imports allows anything."""
    if isinstance(annotation, str | typing.ForwardRef):
        written = annotation if isinstance(annotation, str) else annotation.__forward_arg__
        try:
            yield from _alternatives(eval(written, scope), scope)
        except NameError:
            yield object
    elif typing.get_origin(annotation) in (typing.Union, types.UnionType):
        for member in typing.get_args(annotation):
            yield from _alternatives(member, scope)
    else:
        is_class = isinstance(_class(annotation), type) and annotation not in (Any, inspect.Parameter.empty)
        yield annotation if is_class else object


def _class(kind: Any) -> Any:
    return typing.get_origin(kind) or kind


def _could_serve(value: object, kind: Any) -> bool:
    cls = _class(kind)
    if value is None or type(value) is cls or getattr(cls, "_is_protocol", False) or isinstance(value, cls):
        return True
    if cls is bool:
        return isinstance(value, numbers.Number) or getattr(value, "shape", None) == ()
    if issubclass(cls, numbers.Number):
        return isinstance(value, str) or hasattr(value, "__float__")
    if issubclass(cls, str):
        return isinstance(value, str | bytes | os.PathLike | numbers.Number | enum.Enum | uuid.UUID)
    if cls is bytes:
        return isinstance(value, bytearray | memoryview)
    if cls is Mapping:
        return hasattr(value, "items") or value in ((), []) if isinstance(value, Iterable) else False
    if cls.__module__.startswith("leakspan."):
        return isinstance(value, Mapping)
    if issubclass(cls, Iterable):
        return isinstance(value, Iterable)
    # Another library's class, such as an executor, may have look-alikes.
    return cls not in (types.NoneType, os.PathLike, Callable)


def _is_exactly(value: object, kind: Any, scope: dict[str, Any]) -> bool:
    cls, inner = _class(kind), typing.get_args(kind)

    def all_are(items: Iterable[object], annotation: Any) -> bool:
        kinds = list(_alternatives(annotation, scope))
        return all(any(_is_exactly(item, each, scope) for each in kinds) for item in items)

    if getattr(cls, "_is_protocol", False):
        methods = (name for name, member in vars(cls).items() if inspect.isfunction(member))
        return all(hasattr(value, name) for name in methods)
    if issubclass(cls, numbers.Number):
        return isinstance(value, numbers.Integral if issubclass(cls, int) else numbers.Number)
    if issubclass(cls, enum.StrEnum):
        return isinstance(value, str)
    if cls is Mapping and isinstance(value, Mapping) and inner:
        return all_are(value, inner[0]) and all_are(value.values(), inner[1])
    if issubclass(cls, Iterable) and isinstance(value, list | tuple | set) and inner and cls is not Mapping:
        return all_are(value, inner[0])
    return isinstance(value, cls)


def _describe(kind: Any) -> str | None:
    cls = _class(kind)
    if cls in _NAMES:
        return _NAMES[cls]
    if cls is types.NoneType or cls.__name__.startswith("_"):
        return None
    if issubclass(cls, numbers.Number):
        return "a number"
    if issubclass(cls, Iterable) and typing.get_args(kind):
        item = typing.get_args(kind)[0]
        return f"a list of {item.__name__}" if isinstance(item, type) else "a list"
    return f"{'an' if cls.__name__[0] in 'AEIOU' else 'a'} {cls.__name__}"
