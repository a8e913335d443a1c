"""Pairs of neighbouring inputs on which mechanisms tend to break."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from leakspan.core.rounding import exact
from leakspan.synthesis.inputs import Differ

Values: TypeAlias = tuple[Fraction, ...]
Moves: TypeAlias = tuple[int, ...]

_LENGTHS = (1, 2, 5, 3, 10)
_LONGEST_HINTED = 64
_MOST_HINTED_LENGTHS = 2
_MOST_CENTRES = 3
_MOST_LANDMARKS = 8
# In units of the sensitivity.
_NEAR = 3
_FAR = 100


@dataclass(frozen=True)
class Neighbourhood:
    """Which inputs are neighbours. `length` and `bounds` narrow them to what the function accepts."""

    differ: Differ
    sensitivity: Fraction
    length: int | None = None
    bounds: tuple[Fraction, Fraction] | None = None

    def clamped(self, value: Fraction, margin: Fraction = Fraction(0)) -> Fraction:
        """Clamping keeps neighbours neighbours: it never widens a gap or reverses its sign."""
        if self.bounds is None:
            return value
        low, high = self.bounds
        return max(min(value, high - margin), min(low + margin, high))


@dataclass(frozen=True)
class Hints:
    """Numbers near which a function may change its behaviour: its arguments, and the literals in its code."""

    arguments: Sequence[Fraction] = ()
    literals: Sequence[Fraction] = ()


def neighbouring_pairs(
    neighbourhood: Neighbourhood, hints: Hints, generator: np.random.Generator
) -> list[tuple[Values, Values]]:
    """Distinct pairs, the most telling first."""
    pairs: dict[frozenset[Values], tuple[Values, Values]] = {}
    for base, moves in _starts(neighbourhood, hints, generator):
        moved = (value + move * neighbourhood.sensitivity for value, move in zip(base, moves, strict=True))
        first, second = (tuple(map(neighbourhood.clamped, values)) for values in (base, moved))
        # Rounding to a float could carry two values further apart than the sensitivity.
        if first != second and all(exact(float(value)) == value for value in {*first, *second}):
            pairs.setdefault(frozenset((first, second)), (first, second))
    return list(pairs.values())


def _starts(
    neighbourhood: Neighbourhood, hints: Hints, generator: np.random.Generator
) -> Iterator[tuple[Values, Moves]]:
    differ, step = neighbourhood.differ, neighbourhood.sensitivity
    # On the grid of the sensitivity, so that a whole sensitivity gives whole inputs.
    hints = Hints(*([_on_grid(hint, step) for hint in some] for some in (hints.arguments, hints.literals)))
    lengths = _LENGTHS if neighbourhood.length is None else (neighbourhood.length,)
    centres = _centres(neighbourhood, hints)
    patterns = [_patterns(differ, length) for length in lengths]
    for moves in filter(None, itertools.chain(*itertools.zip_longest(*patterns))):
        yield from (((centre,) * len(moves), moves) for centre in centres)
    landmarks = [*(neighbourhood.bounds or (_FAR * step, -_FAR * step)), *hints.arguments, *hints.literals]
    for landmark in list(dict.fromkeys(landmarks))[:_MOST_LANDMARKS]:
        yield from (((landmark,) * lengths[0], moves) for moves in patterns[0][:2])
    if neighbourhood.length is None:
        for centre, length in itertools.product(centres, _hinted_lengths(hints)):
            yield from (((centre,) * length, moves) for moves in _patterns(differ, length)[:4])
    for choices in patterns:
        moves = choices[generator.integers(len(choices))]
        offsets = generator.integers(-_NEAR, _NEAR + 1, len(moves)).tolist()
        yield tuple(centres[0] + offset * step for offset in offsets), moves


def _on_grid(hint: Fraction, step: Fraction) -> Fraction:
    return Fraction(round(hint * step.denominator), step.denominator)


def _centres(neighbourhood: Neighbourhood, hints: Hints) -> list[Fraction]:
    """Zero, and the arguments that lie away from it: one of them may be a threshold."""
    step = neighbourhood.sensitivity
    centres: list[Fraction] = []
    for hint in (Fraction(0), *sorted(hints.arguments, key=abs, reverse=True)):
        centre = neighbourhood.clamped(hint, margin=step)
        if all(abs(centre - other) > _NEAR * step for other in centres):
            centres.append(centre)
    return centres[:_MOST_CENTRES]


def _hinted_lengths(hints: Hints) -> list[int]:
    """List lengths just above a whole number in the function's code: a fault may only start there."""
    counts = (hint for hint in (*hints.arguments, *hints.literals) if hint.denominator == 1)
    lengths = {math.ceil(count * Fraction(5, 4)) for count in counts if max(_LENGTHS) <= count}
    return sorted(length for length in lengths if length <= _LONGEST_HINTED)[:_MOST_HINTED_LENGTHS]


def _patterns(differ: Differ, length: int) -> list[Moves]:
    """How each value moves, in units of the sensitivity. Each pattern is followed by its mirror image."""
    positions, last = range(length), length - 1
    if differ is Differ.ONE:
        raised = [{0}, {last}, {length // 2}]
    else:
        everything = set(positions)
        raised = [everything, everything - {last}, everything - {0}, set(positions[::2])]
        raised.append(set(positions[: length // 2]) if differ is Differ.ALL else {last})
    otherwise = -1 if differ is Differ.ALL else 0
    patterns = (tuple(1 if position in chosen else otherwise for position in positions) for chosen in raised)
    mirrored = (tuple(sign * move for move in pattern) for pattern in patterns for sign in (1, -1))
    return list(dict.fromkeys(filter(any, mirrored)))
