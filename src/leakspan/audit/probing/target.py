"""The user's function, with every argument but the private one filled in."""

import copy
import functools
import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from leakspan.audit.probing.neighbours import Hints
from leakspan.audit.probing.outputs import Output, read, read_exception
from leakspan.core.errors import InputError, suggestion
from leakspan.core.options import option
from leakspan.core.rounding import exact

_LARGEST_HINT = 1e15
_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD, _Parameter.VAR_POSITIONAL)
_ONE_INPUT = inspect.Signature([_Parameter("data", _Parameter.POSITIONAL_ONLY)])


@dataclass(frozen=True)
class Target:
    name: str
    private: str
    arguments: Mapping[str, Any]
    call: Callable[[Any], Any]
    hints: Hints
    takes_number: bool

    def run(self, data: Any, times: int) -> Counter[Output]:
        """Each run gets its own copy of `data`. An exception is an output like any other."""
        call, outputs = self.call, []
        copied = list if type(data) is list else copy.copy
        for _ in range(times):
            symbols: list[str] = []
            values: list[float] = []
            try:
                read(call(copied(data)), symbols, values)
            except (Exception, SystemExit) as error:
                read_exception(error, symbols)
            outputs.append((tuple(symbols), tuple(values)))
        return Counter(outputs)


def make_target(
    function: Callable[..., Any], private: str | None, arguments: Mapping[str, Any], epsilon: float
) -> Target:
    name = getattr(function, "__name__", type(function).__name__)
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise InputError(f"A probe needs a plain function or FILE.py:FUNCTION, which {name} is not.")
    try:
        signature = inspect.signature(function)
    except ValueError:
        signature = _ONE_INPUT
    parameters = signature.parameters
    first = next(iter(parameters), "")
    secret = first if private is None else private
    open_ended = any(parameter.kind is _Parameter.VAR_KEYWORD for parameter in parameters.values())
    for given in [secret, *([] if open_ended else arguments)]:
        if given not in parameters:
            raise InputError(f"{name} has no parameter {given!r}. {suggestion(given, parameters)}")
    if secret in arguments:
        raise InputError(f"The probe chooses the values of {secret}. Do not give it as an argument.")
    named = {"epsilon": epsilon, **arguments} if "epsilon" in parameters else dict(arguments)
    by_position = secret == first and parameters[first].kind in _POSITIONAL
    try:
        bound = signature.bind(None, **named) if by_position else signature.bind(**{secret: None}, **named)
    except TypeError as error:
        raise InputError(
            f"Cannot call {name}: {error}. Give its arguments as {option('arguments', {'NAME': 'VALUE'})}."
        ) from None
    bound.apply_defaults()
    filled = functools.partial(function, **named)
    code = getattr(inspect.unwrap(function), "__code__", None)
    return Target(
        name,
        secret,
        named,
        filled if by_position else lambda data: filled(**{secret: data}),
        Hints(
            _numbers(value for key, value in bound.arguments.items() if key != "epsilon"),
            _numbers(code.co_consts if code else ()),
        ),
        parameters[secret].annotation in (int, float, "int", "float"),
    )


def _numbers(values: Iterable[Any]) -> list[Fraction]:
    plain = (value for value in values if isinstance(value, int | float) and not isinstance(value, bool))
    return [exact(value) for value in plain if abs(value) < _LARGEST_HINT]
