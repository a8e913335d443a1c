"""What a function of a private list or dictionary of figures gets in place of it, for selection."""

import math
from collections.abc import Iterable, Mapping, Set
from fractions import Fraction
from typing import Any

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.mechanisms.selection import exponential_choice
from leakspan.mechanisms.sensitivity import Sensitivity
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.records.sandbox import plain
from leakspan.synthesis.records.spending import Spending, kept
from leakspan.synthesis.runtime import current_randomness, exact_number, laplace

_UNITS_PER_STEP = 10**6


class Scores:
    """The length and the keys are public. Keys are sorted, since their order may come from the data.

    Values are rounded to multiples of `step`. That divides `reach`, so neighbours stay neighbours.
    """

    def __init__(
        self, values: Any, differ: Differ, reach: Fraction, step: Fraction, spending: Spending
    ) -> None:
        if isinstance(values, str | bytes | Set) or not isinstance(values, Iterable):
            raise InputError("The private figures must be a list or a dictionary.")
        self._has_keys = isinstance(values, Mapping)
        pairs = (
            sorted(values.items(), key=lambda pair: repr(pair[0]))
            if isinstance(values, Mapping)
            else enumerate(values)
        )
        self._points = {
            plain(key): math.floor(exact_number("Every private value", value) / step + Fraction(1, 2))
            for key, value in pairs
        }
        self._differ, self._step, self._moves, self._spending = (
            differ,
            step,
            math.ceil(reach / step),
            spending,
        )

    def size(self) -> int:
        return len(self._points)

    @kept
    def noisy(self, split: int = 1) -> Any:
        return self._shaped(self._noisy(split))

    def _noisy(self, split: int) -> list[int]:
        moving = 1 if self._differ is Differ.ONE else len(self._points)
        moved = Sensitivity(moving * self._moves, moving * self._moves**2)
        return self._spending.noisy(list(self._points.values()), moved, split)

    def _shaped(self, points: list[int]) -> Any:
        values = points if self._step == 1 else [float(point * self._step) for point in points]
        return dict(zip(self._points, values, strict=True)) if self._has_keys else values

    @kept
    def top(self, count: int, lowest: bool = False, split: int = 1) -> list[Any]:
        """The keys or places of the largest values: the exponential mechanism, once for each.

        A round costs its weight times the width of the range in which the scores move. If only one value can
        move, noise on all of them costs less than a second round.
        """
        rounds, sign = min(checks.whole("The number to pick", count), len(self._points)), -1 if lowest else 1
        if self._differ is Differ.ONE and rounds > 1:
            noisy = dict(zip(self._points, self._noisy(split), strict=True))
            return sorted(self._points, key=lambda key: -sign * noisy[key])[:rounds]
        width = self._moves * (2 if self._differ is Differ.ALL else 1)
        weight, left = self._spending.epsilon(split) / (max(rounds, 1) * width), list(self._points)
        return [
            left.pop(
                exponential_choice([sign * self._points[key] for key in left], weight, current_randomness())
            )
            for _ in range(rounds)
        ]

    @kept
    def lead(self, split: int = 1) -> Any:
        """Figures that are zero but for the winner's, which is its margin: noisy max with its gap.

        The earliest of equal values wins, so an earlier rival must be beaten by one unit more, and that unit
        is taken off the gap. Given the others' noise, a winner and a gap then come from exactly one value of
        the winner's noise, which a neighbour moves by the width at most (Ding, Wang, Zhang and Kifer 2019).
        """
        width = self._moves * (2 if self._differ is Differ.ALL else 1)
        scale = width * _UNITS_PER_STEP / self._spending.epsilon(split)
        noisy = [point * _UNITS_PER_STEP + laplace(scale) for point in self._points.values()]
        points = [0] * len(noisy)
        if len(noisy) > 1:
            first, second, *_ = sorted(range(len(noisy)), key=lambda place: -noisy[place])
            gap = noisy[first] - noisy[second] - (second < first)
            points[first] = max(round(Fraction(gap, _UNITS_PER_STEP)), 1)
        return self._shaped(points)

    @kept
    def decide(self, windows: Iterable[Any], arguments: Mapping[str, Any], split: int = 1) -> Any:
        """Hand the proved function `sum(figures[start:stop]) / divisor` for each window of these three."""
        points, sums, reach = list(self._points.values()), [], 0
        for start, stop, divisor in plain(list(windows)):
            if exact_number("A divisor", divisor) <= 0:
                raise InputError("The divisor of a window's sum must be above 0.")
            inside, weight = (
                points[start:stop],
                _UNITS_PER_STEP / Fraction(exact_number("A divisor", divisor)),
            )
            moving = 1 if self._differ is Differ.ONE else len(inside)
            # Rounding down keeps the direction of a move, and its size once that is rounded up.
            sums.append(math.floor(sum(inside) * weight))
            reach = max(reach, math.ceil(moving * self._moves * weight))
        moves = reach, reach if self._differ is Differ.ALL else 0
        return self._spending.decide(sums, self._step / _UNITS_PER_STEP, moves, arguments, split)
