"""What mechanisms call while they run: noise, the split of the budget, and the checks of their inputs.

Proofs take these helpers on trust, so each states the promise that the prover relies on.
"""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from leakspan.core.errors import InputError
from leakspan.core.randomness import Randomness
from leakspan.mechanisms.exact import laplace_draw
from leakspan.synthesis.inputs import Takes

Exact: TypeAlias = int | Fraction
Sampler: TypeAlias = Callable[[Fraction], int]

# A scale computed in floats may fall a few last bits short of the real number that was proved.
_FLOAT_ALLOWANCE = 1 + Fraction(1, 2**30)
_SHARE_RESOLUTION = 2**30
_SYSTEM = Randomness()


@dataclass(frozen=True)
class _Grid:
    """In one call, every number is a multiple of `step`, and so is `sensitivity`."""

    step: Exact
    sensitivity: Exact


_grid: ContextVar[_Grid] = ContextVar("grid of the running mechanism")
_source: ContextVar[Randomness | Sampler] = ContextVar("source of noise", default=_SYSTEM)


@contextmanager
def drawing_from(source: Randomness | Sampler) -> Iterator[None]:
    """Make `laplace` draw from `source` inside this block, for rehearsals and attacks.

    `source` is a `Randomness`, or a function that takes the scale and returns one draw of the discrete
    Laplace distribution. What is drawn from anything but a plain `Randomness` carries no guarantee.

    Example:

        >>> with drawing_from(lambda scale: 0):
        ...     no_noise = laplace(2)
    """
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)


@dataclass(frozen=True)
class Scale:
    """Noise that takes the multiples of `step` as its values, with a scale of `steps` of them."""

    steps: Fraction
    step: Exact

    def __truediv__(self, divisor: int) -> "Scale":
        return Scale(self.steps / divisor, self.step)


def laplace(scale: float | Fraction | Scale) -> Any:
    """Draw discrete Laplace noise: a whole number z, with probability proportional to exp(−|z|/`scale`).

    The arithmetic is exact. Shifting z by A changes its probability by a factor of at most exp(|A|/scale).

    Example:

        >>> noisy_count = count + laplace(1 / epsilon)
    """
    if isinstance(scale, Scale):
        return _draw(scale.steps) * scale.step
    return _draw(drawn_scale(scale))


@functools.lru_cache(maxsize=256, typed=True)
def drawn_scale(scale: float | Fraction) -> Fraction:
    """The scale that `laplace` uses for a plain number: a float is widened to cover its rounding."""
    if isinstance(scale, bool) or not isinstance(scale, numbers.Real) or not 0 < scale < math.inf:
        raise InputError("The scale of laplace() must be a finite number above 0.")
    return Fraction(scale) if isinstance(scale, int | Fraction) else Fraction(float(scale)) * _FLOAT_ALLOWANCE


def _draw(scale: Fraction) -> int:
    source = _source.get()
    return laplace_draw(scale, source) if isinstance(source, Randomness) else source(scale)


def current_randomness() -> Randomness:
    return source if isinstance(source := _source.get(), Randomness) else _SYSTEM


@dataclass(frozen=True)
class Site:
    """A place in a synthesised function that draws noise.

    - `bound`: in one run, the proof shifts its draws by at most so many sensitivities in all.
    - `weight`: the number of its draws that add up in one output.
    - `share`: its share of the budget, in place of the default split, which minimises variance.
    - `count`: the noise is on a count, so it is whole and is scaled to a sensitivity of 1, not the data's.
    """

    bound: int
    weight: int = 1
    share: float | None = None
    count: bool = False


def split_budget(epsilon: Exact, *sites: Site) -> tuple[Scale, ...]:
    """One scale S for each of the `sites`, such that the sum of max(bound, 1)/S is exactly `epsilon`.

    Shares proportional to (weight·bound²)^(1/3) minimise the sum of weight·S². They are rounded to whole
    parts and divided by their exact total, so no error in that formula can overspend the budget. It works
    only inside a function that is decorated with `mechanism`.

    Example:

        >>> threshold_scale, value_scale = split_budget(epsilon, Site(bound=1), Site(bound=2 * N))
    """
    grid = _grid.get(None)
    if grid is None:
        raise InputError("split_budget() works only inside a function that is decorated with @mechanism.")
    return site_scales(epsilon, sites, grid.step, grid.sensitivity)


@functools.lru_cache(maxsize=256, typed=True)
def site_scales(
    epsilon: Exact, sites: tuple[Site, ...], step: Exact, sensitivity: Exact
) -> tuple[Scale, ...]:
    bounds = [max(site.bound, 1) for site in sites]
    shares = [
        math.cbrt(max(site.weight, 1) * bound**2) if site.share is None else site.share
        for site, bound in zip(sites, bounds, strict=True)
    ]
    parts = [max(round(share / max(shares) * _SHARE_RESOLUTION), 1) for share in shares]
    scales = []
    for site, bound, part in zip(sites, bounds, parts, strict=True):
        scale = Fraction(bound * sum(parts), part) / epsilon
        scales.append(Scale(scale, 1) if site.count else Scale(scale * sensitivity / step, step))
    return tuple(scales)


def mechanism(
    *, private: str, differ: str, sensitivity: str, step: str, takes: Mapping[str, str]
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a synthesised function the inputs that its proof assumes, and hide how it stores its numbers.

    `synthesise` writes this decorator. `private` names the parameter that holds the data, `differ` records
    which neighbours the proof is for, and `takes` gives the type of every parameter but `epsilon`.

    All inputs are checked and copied before the first draw. Numbers become integers or fractions, so the
    function computes exactly. Private values are rounded to multiples of `step`: since that divides
    `sensitivity`, neighbours stay neighbours, in the same direction. Each number returned is an `int` if it
    is whole and a `float` if not, so its type says no more than its value.

    Example:

        >>> @mechanism(private="x", differ="one", sensitivity="1", step="1", takes={"x": "whole number"})
        ... def noisy(x, *, epsilon):
        ...     (scale,) = split_budget(epsilon, Site(bound=1))
        ...     return x + laplace(scale)
    """
    finest, reach = Fraction(step), Fraction(sensitivity)
    if finest.numerator != 1 or reach <= 0 or reach % finest:
        raise InputError(f"The step {step} must divide both 1 and the sensitivity {sensitivity}.")
    kinds = {name: Takes(kind) for name, kind in takes.items()}
    declared = {
        "private": private,
        "differ": differ,
        "sensitivity": sensitivity,
        "step": step,
        "takes": kinds,
    }

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)
        generates = inspect.isgeneratorfunction(function)

        @functools.wraps(function)
        def checked(*positional: Any, **named: Any) -> Any:
            bound = signature.bind(*positional, **named)
            bound.apply_defaults()
            given = bound.arguments
            per_unit = finest.denominator
            for name, kind in kinds.items():
                given[name] = converted(name, given[name], kind)
                if name == private:
                    given[name] = _rounded(given[name], finest.denominator)
                elif kind.element is Takes.NUMBER:
                    values = given[name] if kind.is_list else [given[name]]
                    per_unit = math.lcm(per_unit, *(value.denominator for value in values))
            given["epsilon"] = exact_number("epsilon", given["epsilon"])
            if given["epsilon"] <= 0:
                raise InputError("epsilon must be a finite number above 0.")
            token = _grid.set(_Grid(_simplest(Fraction(1, per_unit)), _simplest(reach)))
            try:
                result = function(*bound.args, **bound.kwargs)
                return iter(_plain(list(result))) if generates else _plain(result)
            finally:
                _grid.reset(token)

        vars(checked)["declared"] = declared
        return checked

    return decorate


def converted(name: str, value: object, kind: Takes) -> Any:
    if kind.is_list:
        if isinstance(value, str | bytes | Mapping | Set) or not isinstance(value, Iterable):
            raise InputError(f"{name} must be a list, in a fixed and public order.")
        return [converted(f"Every value of {name}", item, kind.element) for item in value]
    if kind is Takes.LABEL:
        return value
    if kind is Takes.FLAG:
        if value not in (True, False):
            raise InputError(f"{name} must be True or False.")
        return bool(value)
    number = exact_number(name, value)
    if kind is not Takes.NUMBER and number.denominator != 1:
        raise InputError(
            f"{name} must be a whole number. For real-valued data, synthesise with a declared sensitivity."
            if kind is Takes.WHOLE
            else f"{name} must be a whole number."
        )
    return number


def exact_number(name: str, value: object) -> Exact:
    """The exact value of the number as it was typed. The error never quotes it, since it may be private."""
    if type(value) is int:
        return value
    if isinstance(value, numbers.Rational):
        return _simplest(Fraction(int(value.numerator), int(value.denominator)))
    if isinstance(value, numbers.Real | Decimal) and math.isfinite(value):
        return _simplest(Fraction(str(value)))
    raise InputError(f"{name} must be a finite number.")


def _rounded(value: Any, per_unit: int) -> Any:
    if isinstance(value, list):
        return [_rounded(item, per_unit) for item in value]
    if isinstance(value, int):
        return value
    return _simplest(Fraction(math.floor(value * per_unit + Fraction(1, 2)), per_unit))


def _simplest(number: Fraction) -> Exact:
    return number.numerator if number.denominator == 1 else number


def _plain(result: Any) -> Any:
    if type(result) is Fraction:
        return result.numerator if result.denominator == 1 else float(result)
    if type(result) in (list, tuple):
        return type(result)(_plain(item) for item in result)
    if type(result) is dict:
        return {key: _plain(item) for key, item in result.items()}
    return result
