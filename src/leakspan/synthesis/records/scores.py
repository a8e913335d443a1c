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
from leakspan.synthesis.records.spending import Spending
from leakspan.synthesis.runtime import current_randomness, exact_number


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

    def noisy(self, split: int = 1) -> Any:
        moving = 1 if self._differ is Differ.ONE else len(self._points)
        moved = Sensitivity(moving * self._moves, moving * self._moves**2)
        points = self._spending.noisy(list(self._points.values()), moved, split)
        values = points if self._step == 1 else [float(point * self._step) for point in points]
        return dict(zip(self._points, values, strict=True)) if self._has_keys else values

    def top(self, count: int, lowest: bool = False, split: int = 1) -> list[Any]:
        """The keys or places of the largest values: the exponential mechanism, once for each.

        A round costs its weight times the width of the range in which the scores move. If only one value can
        move, noise on all of them costs less than a second round.
        """
        rounds, sign = min(checks.whole("The number to pick", count), len(self._points)), -1 if lowest else 1
        if self._differ is Differ.ONE and rounds > 1:
            noisy = self.noisy(split)
            return sorted(self._points, key=lambda key: -sign * noisy[key])[:rounds]
        width = self._moves * (2 if self._differ is Differ.ALL else 1)
        weight, left = self._spending.epsilon(split) / (max(rounds, 1) * width), list(self._points)
        return [
            left.pop(
                exponential_choice([sign * self._points[key] for key in left], weight, current_randomness())
            )
            for _ in range(rounds)
        ]
