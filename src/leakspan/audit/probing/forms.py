"""The Python type in which a function takes its private input, found by trying."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from leakspan.audit.probing.neighbours import Neighbourhood, Values, neighbouring_pairs
from leakspan.audit.probing.outputs import RAISED, written
from leakspan.audit.probing.target import Target
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.core.randomness import simulator


def generated_pairs(target: Target, neighbourhood: Neighbourhood, seed: int) -> list[tuple[Any, Any]]:
    """Neighbouring inputs, in the first of these forms that the function answers: lists, numbers, arrays.

    Values are integers if they can be and the function accepts them, and floats otherwise.
    """
    lists, numbers = (
        neighbouring_pairs(kind, target.hints, simulator(seed, "pairs"))
        for kind in (neighbourhood, replace(neighbourhood, length=1))
    )
    if not (lists and numbers):
        raise InputError("Floats cannot hold neighbours with this sensitivity and these bounds. Check both.")
    forms: list[tuple[list[tuple[Values, Values]], Callable[[list[float]], Any]]] = [
        (lists, list),
        (numbers, _only_value),
        (lists, np.array),
    ]
    if neighbourhood.length not in (None, 1):
        del forms[1]
    elif target.takes_number:
        del forms[0]
    attempts = (_converted(pairs, form, kind) for pairs, form in forms for kind in (int, float))
    return first_answered(target, attempts)


def first_answered(target: Target, attempts: Iterable[list[tuple[Any, Any]]]) -> list[tuple[Any, Any]]:
    """The first list of pairs on which the function returns at least once.

    A function that only ever raises was called wrongly. That is an error, since a bound of zero would
    mislead.
    """
    failure = None
    for pairs in attempts:
        for data in (data for pair in pairs for data in pair):
            [(pattern, _)] = target.run(data, 1)
            if RAISED not in pattern:
                return pairs
            failure = failure or f"On {data!r}: {written(pattern[pattern.index(RAISED) + 1 :])}"
    raise InputError(
        f"{target.name} raised an exception on every input that was tried. {failure}. Check its arguments, "
        f"or narrow the inputs with {option('length')} and {option('bounds')}."
    )


def _converted(
    pairs: list[tuple[Values, Values]], form: Callable[[list[float]], Any], kind: type[float]
) -> list[tuple[Any, Any]]:
    """Equal inputs become one object. All values have one type, or the type itself would give them away."""
    inputs = {values for pair in pairs for values in pair}
    whole = all(value.denominator == 1 for values in inputs for value in values)
    made = {values: form([kind(value) if whole else float(value) for value in values]) for values in inputs}
    return [(made[first], made[second]) for first, second in pairs]


def _only_value(values: list[float]) -> float:
    return values[0]
