"""What a function of records gets in place of its data: it can only ask for noisy answers.

Claim: every answer is a private mechanism on sums, over people, of a function of that person alone (see
`sandbox`), which is clamped here to a `Reach` in one group at most. A person whose code fails, or gives None
or an unlisted key, adds zero. `mechanisms.sensitivity` turns the reach into a sensitivity, as for queries.
"""

import bisect
import contextlib
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias, TypeVar

import numpy as np

from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from leakspan.mechanisms.exact import exponential_coin
from leakspan.mechanisms.selection import exponential_choice
from leakspan.mechanisms.sensitivity import Reach, Sensitivity, sensitivity
from leakspan.synthesis.records.sandbox import Moments, isolated, plain
from leakspan.synthesis.records.spending import Spending
from leakspan.synthesis.runtime import current_randomness, exact_number

Each: TypeAlias = Callable[..., Any]
Keys: TypeAlias = Iterable[Any] | None
Read = TypeVar("Read")

_STEPS_IN_A_SUM = 10**6
_STEPS_IN_A_QUANTILE = 10**4


class _Grid:
    """The multiples of a power of ten that cover the bounds, in `steps` or up to ten times as many."""

    def __init__(self, low: object, high: object, steps: int = _STEPS_IN_A_SUM) -> None:
        least, most = (
            exact_number("The lower bound", plain(low)),
            exact_number("The upper bound", plain(high)),
        )
        if least > most:
            raise InputError("The lower bound is above the upper one. Check the arguments and the bounds.")
        self.step = Fraction(10) ** math.floor(
            math.log10(((most - least) or abs(Fraction(most)) or 1) / steps)
        )
        self.low = math.floor(least / self.step)
        self.high = max(math.ceil(most / self.step), self.low + 1)
        self.width, self._per_unit = self.high - self.low, float(1 / self.step)
        self.reach = Reach(min(self.low, 0), max(self.high, 0))

    def point(self, value: Any) -> int:
        return min(max(round(min(max(float(value) * self._per_unit, -1e300), 1e300)), self.low), self.high)


class People:
    """`each` takes one person's items. With `keys` it gives a key and a value, and answers are by key.

    If `counted`, the number of people is public, which substitution allows. `everyone` then narrows the
    sensitivity to the width of the bounds: whoever gives no value counts as the one nearest to zero.
    """

    def __init__(
        self,
        records: list[tuple[Any, ...]],
        adjacency: Adjacency,
        counted: bool,
        spending: Spending,
        decision: Any,
    ) -> None:
        self._records, self._adjacency, self._counted = records, adjacency, counted
        self._spending, self._decision = spending, decision

    def size(self, split: int = 1) -> int:
        if self._counted:
            return len(self._records)
        return max(self._spending.noisy([len(self._records)], self._moved(Reach(0, 1), 1), split)[0], 0)

    def count(self, each: Each, keys: Keys = None, split: int = 1) -> Any:
        """Those for whom `each` is true; or, with `keys`, those for whom it gives each key."""
        places = _places(keys)
        found = self._ask(
            each, lambda answer: (0, (int(bool(answer)),)) if keys is None else (_place(places, answer), (1,))
        )
        return _by_key(
            keys, places, [max(n, 0) for (n,) in self._noisy(found, len(places), Reach(0, 1), split)]
        )

    def total(
        self, each: Each, low: float, high: float, keys: Keys = None, everyone: bool = False, split: int = 1
    ) -> Any:
        grid, places = _Grid(low, high), _places(keys)
        if self._is_for_all(everyone, keys):
            moved = self._moved(Reach(0, grid.width), 1)
            return float(self._spending.noisy([sum(self._of_all(each, grid))], moved, split)[0] * grid.step)
        found = [(group, (point,)) for group, point in self._points(each, grid, keys, places)]
        sums = self._noisy(found, len(places), grid.reach, split)
        return _by_key(keys, places, [float(total * grid.step) for (total,) in sums])

    def moments(
        self, each: Each, low: float, high: float, keys: Keys = None, everyone: bool = False, split: int = 1
    ) -> Moments:
        """A count and a sum for the price of one: a person splits one weight between the two bounds."""
        grid, places = _Grid(low, high), _places(keys)
        if self._is_for_all(everyone, keys):
            total, count = self.total(each, low, high, None, True, split), len(self._records)
            return Moments(count, total, min(max(total / max(count, 1), low), high))
        found = [
            (group, (grid.high - at, at - grid.low)) for group, at in self._points(each, grid, keys, places)
        ]
        answers = []
        for parts in self._noisy(found, len(places), Reach(0, grid.width, 2), split):
            lower, upper = (max(part, 0) for part in parts)
            mean = (
                grid.low + grid.width * (Fraction(upper, lower + upper) if lower + upper else 0.5)
            ) * grid.step
            people = max(round(Fraction(sum(parts), grid.width)), 0)
            total = Fraction(parts[0] * grid.low + parts[1] * grid.high, grid.width) * grid.step
            answers.append((people, float(total), float(mean)))
        return Moments(*(_by_key(keys, places, [answer[k] for answer in answers]) for k in range(3)))

    def variance(
        self, each: Each, low: float, high: float, keys: Keys = None, everyone: bool = False, split: int = 1
    ) -> Any:
        """n·Σx² − (Σx)² is the sum of (x − y)² over pairs, of which one person is in n − 1."""
        grid, places = _Grid(low, high), _places(keys)
        width = grid.width
        if self._is_for_all(everyone, keys):
            points, count = self._of_all(each, grid), max(len(self._records), 1)
            pairs = count * sum(point**2 for point in points) - sum(points) ** 2
            (noisy,) = self._spending.noisy([pairs], self._moved(Reach(0, (count - 1) * width**2), 1), split)
            shares = [Fraction(noisy, (count * width) ** 2)]
        else:
            sides = [
                (group, grid.high - at, at - grid.low) for group, at in self._points(each, grid, keys, places)
            ]
            found = [(group, (lower**2, 2 * lower * upper, upper**2)) for group, lower, upper in sides]
            sums = self._noisy(found, len(places), Reach(0, width**2, 3), split)
            shares = [Fraction(4 * a * c - b**2, 4 * max(a + b + c, width**2) ** 2) for a, b, c in sums]
        spreads = [
            float(min(max(share, Fraction(0)), Fraction(1, 4)) * (width * grid.step) ** 2) for share in shares
        ]
        return _by_key(keys, places, spreads)

    def quantile(
        self, each: Each, share: float, low: float, high: float, keys: Keys = None, split: int = 1
    ) -> Any:
        """The exponential mechanism. A point scores minus the larger excess of people below it or above it.

        For the share a/d, a person moves each excess by a or d − a, one up and one down, in one group.
        """
        grid, places, wanted = (
            _Grid(low, high, _STEPS_IN_A_QUANTILE),
            _places(keys),
            exact_number("share", plain(share)),
        )
        if not 0 <= wanted <= 1:
            raise InputError("The share of a quantile must lie between 0 and 1.")
        a, d = wanted.numerator, wanted.denominator
        weight = self._spending.epsilon(split) / (2 * self._moved(Reach(-a, d - a), len(places)).l1)
        groups: list[list[int]] = [[] for _ in places]
        for group, point in self._points(each, grid, keys, places):
            groups[group].append(point)
        answers = []
        for points in map(sorted, groups):
            # Runs of grid points with one score: each point that somebody has, and each gap between them.
            starts = sorted({grid.low, grid.high + 1, *points, *(point + 1 for point in points)})
            n, runs = len(points), list(itertools.pairwise(starts))
            sides = [(bisect.bisect_left(points, at), n - bisect.bisect_right(points, at)) for at, _ in runs]
            scores = [-max(d * below - a * n, d * above - (d - a) * n) for below, above in sides]
            source = current_randomness()
            start, stop = runs[exponential_choice(scores, weight, source, [stop - at for at, stop in runs])]
            answers.append(float((start + source.below(stop - start)) * grid.step))
        return _by_key(keys, places, answers)

    def best(self, each: Each, among: Iterable[Any], low: float, high: float, split: int = 1) -> Any:
        """The exponential mechanism, on the sums of `each(items, candidate)`.

        It costs its weight times the width of the range in which all scores move (Dong, Durfee and Rogers
        2020): that of the reach for a person who comes or goes, and twice that for a substitution.
        """
        grid, candidates = _Grid(low, high), plain(list(among))
        if not candidates:
            raise InputError("There is nothing to choose from.")
        moves = (grid.reach.high - grid.reach.low) * (2 if self._adjacency is Adjacency.SUBSTITUTE else 1)
        weight = self._spending.epsilon(split) / moves
        scores = self._scores(each, candidates, lambda value: 0 if value is None else grid.point(value))
        return candidates[exponential_choice(scores, weight, current_randomness())]

    def flip(self, each: Each, split: int = 1) -> list[bool]:
        """Randomised response: each answer is e^ε times as likely to be kept as to be turned over."""
        if not self._counted:
            raise InputError("One answer for each person shows how many there are.")
        epsilon, source = self._spending.epsilon(split), current_randomness()

        def is_turned() -> bool:
            while source.below(2):
                if exponential_coin(epsilon, source):
                    return True
            return False

        return [bool(answer) != is_turned() for answer in self._answers(each, bool)]

    def decide(self, each: Each, over: Iterable[Any], arguments: Mapping[str, Any], split: int = 1) -> Any:
        """Hand the proved function one count for each candidate. All move by 1 at most: one way, or any."""
        declared = self._decision.declared
        covered = ("all", "monotone") if self._adjacency is Adjacency.ADD_REMOVE else ("all",)
        if declared["differ"] not in covered or Fraction(declared["sensitivity"]) < 1:
            raise InputError("The function that decides was proved for other neighbours.")
        named = plain(dict(arguments))
        counts = self._scores(each, plain(list(over)), bool)
        answer = self._decision(
            **named, **{declared["private"]: counts}, epsilon=self._spending.epsilon(split)
        )
        return list(answer) if hasattr(answer, "__next__") else answer

    def _answers(self, each: Each, read: Callable[[Any], Read]) -> list[Read | None]:
        return self._for_each(each, lambda function, record: read(function(*record)))

    def _scores(self, each: Each, candidates: list[Any], read: Callable[[Any], int]) -> list[int]:
        found = self._for_each(
            each, lambda function, record: [read(function(*record, one)) for one in plain(candidates)]
        )
        rows = [[0] * len(candidates), *filter(None, found)]
        return [sum(scores) for scores in zip(*rows, strict=True)]

    def _for_each(self, each: Each, work: Callable[[Each, tuple[Any, ...]], Read]) -> list[Read | None]:
        """For each person, the `work` done with a fresh copy of `each`; None if that fails."""
        fresh = isolated(each)
        answers: list[Read | None] = [None] * len(self._records)
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            for position, record in enumerate(self._records):
                with contextlib.suppress(Exception):
                    answers[position] = work(fresh(), record)
        return answers

    def _ask(self, each: Each, read: Callable[[Any], Read]) -> list[Read]:
        return [answer for answer in self._answers(each, read) if answer is not None]

    def _points(
        self, each: Each, grid: _Grid, keys: Keys, places: Mapping[Any, int]
    ) -> list[tuple[int, int]]:
        if keys is None:
            return self._ask(each, lambda value: (0, grid.point(value)))
        return self._ask(each, lambda pair: (_place(places, pair[0]), grid.point(pair[1])))

    def _is_for_all(self, everyone: bool, keys: Keys) -> bool:
        return self._counted and bool(everyone) and keys is None

    def _of_all(self, each: Each, grid: _Grid) -> list[int]:
        return [grid.point(0) if point is None else point for point in self._answers(each, grid.point)]

    def _moved(self, reach: Reach, groups: int) -> Sensitivity:
        return sensitivity(reach, 1, groups, self._adjacency)

    def _noisy(
        self, found: Sequence[tuple[int, tuple[int, ...]]], groups: int, reach: Reach, split: int
    ) -> list[list[int]]:
        sums = [0] * (groups * reach.parts)
        for group, parts in found:
            for place, part in enumerate(parts, group * reach.parts):
                sums[place] += part
        noisy = self._spending.noisy(sums, self._moved(reach, max(groups, 1)), split)
        return [noisy[start : start + reach.parts] for start in range(0, len(noisy), reach.parts)]


def _places(keys: Keys) -> dict[Any, int]:
    listed = dict.fromkeys([None] if keys is None else plain(list(keys)))
    return {key: place for place, key in enumerate(listed)}


def _place(places: Mapping[Any, int], key: Any) -> int:
    """A schema lists its values as text, so 3 and True also match "3" and "true"."""
    if key in places or key is None:
        return places[key]
    return places[str(key).lower() if isinstance(key, bool) else str(key)]


def _by_key(keys: Keys, places: Mapping[Any, int], answers: Sequence[Any]) -> Any:
    return answers[0] if keys is None else dict(zip(places, answers, strict=True))
