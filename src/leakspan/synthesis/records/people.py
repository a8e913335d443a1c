"""What a function of records gets in place of its data: it can only ask for noisy answers.

Claim: every answer is a private mechanism on sums, over people, of a function of that person's rows alone
(see `sandbox`), which `mechanisms.bounding` cuts down to a reach in at most `max_groups` groups, as for
queries. A row whose code fails, or gives None or an unlisted key, adds nothing.
"""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias, TypeVar

import numpy as np

from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from leakspan.mechanisms import bounding
from leakspan.mechanisms.bounding import Bounding, Count, Grid, Quantile, Total, contribution
from leakspan.mechanisms.exact import exponential_coin
from leakspan.mechanisms.quantiles import Histogram, scored_runs
from leakspan.mechanisms.selection import exponential_choice
from leakspan.mechanisms.sensitivity import Reach, Sensitivity, sensitivity
from leakspan.synthesis.records.reading import Row
from leakspan.synthesis.records.sandbox import Moments, isolated, plain, silenced
from leakspan.synthesis.records.spending import Spending, kept
from leakspan.synthesis.runtime import current_randomness, exact_number

Each: TypeAlias = Callable[..., Any]
Keys: TypeAlias = Iterable[Any] | None
Summed: TypeAlias = Count[Each] | Total[Each] | bounding.Moments[Each]
Item = TypeVar("Item")

# With these, a quantile's points and scores fit in 64 bits.
_MOST_STEPS_FROM_ZERO = 2**50
_FINEST_SHARE = 10**6


class People:
    """`each` takes one row's items. With `keys` it gives a key and a value, and answers are by key.

    If `counted`, each person has one row and their number is public, which substitution allows. `everyone`
    then narrows the sensitivity to the width of the bounds: whoever gives no value counts as the one nearest
    to zero.
    """

    def __init__(
        self,
        people: list[list[Row]],
        adjacency: Adjacency,
        limits: Bounding,
        counted: bool,
        spending: Spending,
    ) -> None:
        self._people, self._adjacency, self._counted = people, adjacency, counted
        self._max_groups, self._max_rows = limits.max_groups, limits.max_rows
        self._spending = spending

    @kept
    def size(self, split: int = 1) -> int:
        if self._counted:
            return len(self._people)
        measure = Count(None, self._max_rows)
        rows = sum(contribution(measure, [1] * len(rows))[0] for rows in self._people)
        return max(self._spending.noisy([rows], self._moved(measure.reach, 1), split)[0], 0)

    @kept
    def count(self, each: Each, keys: Keys = None, split: int = 1) -> Any:
        """Those for whom `each` is true; or, with `keys`, those for whom it gives each key."""
        places = _places(keys)
        sums = self._noisy(Count(each, self._max_rows), places, split)
        return _by_key(places, [max(n, 0) for (n,) in sums])

    @kept
    def total(
        self, each: Each, low: float, high: float, keys: Keys = None, everyone: bool = False, split: int = 1
    ) -> Any:
        grid, places = _grid(low, high), _places(keys)
        if self._is_for_all(everyone, keys):
            return self._total_of_all(each, grid, split)
        sums = self._noisy(self._total(each, grid), places, split)
        return _by_key(places, [float(total * grid.step) for (total,) in sums])

    @kept
    def moments(
        self, each: Each, low: float, high: float, keys: Keys = None, everyone: bool = False, split: int = 1
    ) -> Moments:
        grid, places = _grid(low, high), _places(keys)
        if self._is_for_all(everyone, keys):
            total, count = self._total_of_all(each, grid, split), len(self._people)
            return Moments(count, total, min(max(total / max(count, 1), low), high))
        measure, answers = bounding.Moments(each, grid, self._max_rows, 1, False), []
        for parts in self._noisy(measure, places, split):
            lower, upper = (max(part, 0) for part in parts)
            mean = grid.low + grid.width * (Fraction(upper, lower + upper) if lower + upper else 0.5)
            rows = max(round(Fraction(sum(parts), measure.weight)), 0)
            steps = Fraction(parts[0] * grid.low + parts[1] * grid.high, measure.weight)
            answers.append((rows, float(steps * grid.step), float(mean * grid.step)))
        return Moments(*(_by_key(places, [answer[k] for answer in answers]) for k in range(3)))

    @kept
    def variance(
        self, each: Each, low: float, high: float, keys: Keys = None, everyone: bool = False, split: int = 1
    ) -> Any:
        """n·Σx² − (Σx)² is the sum of (x − y)² over pairs, of which one person is in n − 1."""
        grid, places = _grid(low, high), _places(keys)
        if self._is_for_all(everyone, keys):
            points, count = self._of_all(each, grid), max(len(self._people), 1)
            pairs = count * sum(point**2 for point in points) - sum(points) ** 2
            moved = self._moved(Reach(0, (count - 1) * grid.width**2), 1)
            shares = [Fraction(self._spending.noisy([pairs], moved, split)[0], (count * grid.width) ** 2)]
        else:
            measure = bounding.Moments(each, grid, self._max_rows, 2, False)
            shares = [
                Fraction(4 * a * c - b**2, 4 * max(a + b + c, measure.weight) ** 2)
                for a, b, c in self._noisy(measure, places, split)
            ]
        within = (min(max(share, Fraction(0)), Fraction(1, 4)) for share in shares)
        return _by_key(places, [float(share * (grid.width * grid.step) ** 2) for share in within])

    @kept
    def quantile(
        self, each: Each, share: float, low: float, high: float, keys: Keys = None, split: int = 1
    ) -> Any:
        grid, places = _grid(low, high).coarsened(bounding.QUANTILE_STEPS), _places(keys)
        wanted = Fraction(exact_number("share", plain(share))).limit_denominator(_FINEST_SHARE)
        if not 0 <= wanted <= 1:
            raise InputError("The share of a quantile must lie between 0 and 1.")
        measure = Quantile(each, grid, self._max_rows, wanted)
        groups: list[list[int]] = [[] for _ in _groups(places)]
        weight = self._spending.epsilon(split) / (2 * self._moved(measure.reach, len(groups)).l1)
        for group, points in self._grouped(measure, places):
            groups[group] += _sample(points, measure.max_rows)
        histograms = (Histogram(*np.unique(np.array(each, np.int64), return_counts=True)) for each in groups)
        drawn = [scored_runs(measure, each, 0).draw(weight, current_randomness()) for each in histograms]
        return _by_key(places, [float(point * grid.step) for point in drawn])

    @kept
    def best(self, each: Each, among: Iterable[Any], low: float, high: float, split: int = 1) -> Any:
        """The exponential mechanism, on the sums of `each(items, candidate)`.

        It costs its weight times the width of the range in which all scores move (Dong, Durfee and Rogers
        2020): that of the reach for a person who comes or goes, and twice that for a substitution.
        """
        measure, candidates = self._total(each, _grid(low, high)), plain(list(among))
        if not candidates:
            raise InputError("There is nothing to choose from.")
        weight = self._spending.epsilon(split) / sum(self._moves(measure.reach))
        return candidates[exponential_choice(self._scores(measure, candidates), weight, current_randomness())]

    @kept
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

        return [any(found) != is_turned() for found in self._ask(each, lambda f, row: bool(f(*row)))]

    @kept
    def decide(
        self,
        each: Each,
        among: Iterable[Any],
        arguments: Mapping[str, Any],
        low: float | None = None,
        high: float | None = None,
        split: int = 1,
    ) -> Any:
        """Hand the proved function one count for each candidate or, with bounds, one clamped sum."""
        measure: Summed = Count(each, self._max_rows)
        step = Fraction(1)
        if low is not None:
            measure = self._total(each, grid := _grid(low, high))
            step = grid.step
        sums, moves = self._scores(measure, plain(list(among))), self._moves(measure.reach)
        return self._spending.decide(sums, step, moves, arguments, split)

    def _total(self, each: Each, grid: Grid) -> Total[Each]:
        return Total(each, grid, self._max_rows, 1, False)

    def _ask(self, each: Each, work: Callable[[Each, Row], Item | None]) -> list[list[Item]]:
        """For each person, the `work` done on each row with a fresh copy of `each`, where that gives any."""
        fresh = isolated(each)
        answers: list[list[Item]] = [[] for _ in self._people]
        with silenced():
            for found, rows in zip(answers, self._people, strict=True):
                for row in rows:
                    with contextlib.suppress(Exception):
                        if (answer := work(fresh(), row)) is not None:
                            found.append(answer)
        return answers

    def _grouped(
        self, measure: Summed | Quantile[Each], places: Mapping[Any, int] | None
    ) -> list[tuple[int, list[int]]]:
        """For each person and each group that they keep, the group and the indices of their rows in it."""

        def placed(function: Each, row: Row) -> tuple[int, int] | None:
            answer = function(*row)
            if places is None:
                return None if (index := _index(measure, answer)) is None else (0, index)
            if isinstance(measure, Count):
                return _place(places, answer), 1
            return _place(places, answer[0]), measure.grid.index(float(answer[1]))

        chosen = []
        for found in self._ask(measure.value, placed):
            groups: dict[int, list[int]] = {}
            for group, index in found:
                groups.setdefault(group, []).append(index)
            chosen += _sample(list(groups.items()), self._max_groups)
        return chosen

    def _noisy(self, measure: Summed, places: Mapping[Any, int] | None, split: int) -> list[list[int]]:
        groups, size = len(_groups(places)), measure.reach.parts
        sums = [0] * (groups * size)
        for group, indices in self._grouped(measure, places):
            for place, part in enumerate(contribution(measure, indices), group * size):
                sums[place] += part
        noisy = self._spending.noisy(sums, self._moved(measure.reach, groups), split)
        return [noisy[start : start + size] for start in range(0, len(noisy), size)]

    def _scores(self, measure: Summed, candidates: list[Any]) -> list[int]:
        """A person may add to every candidate's sum."""
        sums = [0] * len(candidates)
        for found in self._ask(
            measure.value, lambda f, row: [_index(measure, f(*row, one)) for one in plain(candidates)]
        ):
            for place, indices in enumerate(zip(*found, strict=True)):
                if given := [index for index in indices if index is not None]:
                    sums[place] += contribution(measure, given)[0]
        return sums

    def _moves(self, reach: Reach) -> tuple[int, int]:
        """How far one person can move each candidate's sum: one way, and the other."""
        if self._adjacency is Adjacency.SUBSTITUTE:
            return reach.high - reach.low, reach.high - reach.low
        return reach.high, -reach.low

    def _moved(self, reach: Reach, groups: int) -> Sensitivity:
        return sensitivity(reach, min(self._max_groups, groups or 1), groups or 1, self._adjacency)

    def _is_for_all(self, everyone: bool, keys: Keys) -> bool:
        return self._counted and bool(everyone) and keys is None

    def _of_all(self, each: Each, grid: Grid) -> list[int]:
        found = self._ask(each, lambda function, row: grid.index(float(function(*row))))
        return [points[0] if points else grid.index(0) for points in found]

    def _total_of_all(self, each: Each, grid: Grid, split: int) -> float:
        moved = self._moved(Reach(0, grid.width), 1)
        return float(self._spending.noisy([sum(self._of_all(each, grid))], moved, split)[0] * grid.step)


def _grid(low: object, high: object) -> Grid:
    least, most = (Fraction(exact_number("A bound", plain(end))) for end in (low, high))
    if least > most:
        raise InputError("The lower bound is above the upper one. Check the arguments and the bounds.")
    step = bounding.default_step((most - least) or abs(most) or Fraction(1))
    while max(-least, most) > step * _MOST_STEPS_FROM_ZERO:
        step *= 10
    return bounding.grid_over(least, most, step)


def _index(measure: Summed | Quantile[Each], answer: Any) -> int | None:
    if isinstance(measure, Count):
        return 1 if answer else None
    return None if answer is None else measure.grid.index(float(answer))


def _sample(items: list[Item], most: int) -> list[Item]:
    """A uniform choice, drawn for this person alone."""
    if len(items) <= most:
        return items
    return [items[place] for place in current_randomness().permutation(len(items))[:most]]


def _places(keys: Keys) -> dict[Any, int] | None:
    return None if keys is None else {key: at for at, key in enumerate(dict.fromkeys(plain(list(keys))))}


def _groups(places: Mapping[Any, int] | None) -> range:
    return range(1 if places is None else len(places))


def _place(places: Mapping[Any, int], key: Any) -> int:
    """A schema lists its values as text, so 3 and True also match "3" and "true", and "3" matches 3."""
    if key in places or key is None:
        return places[key]
    if isinstance(key, str):
        return places[int(key)]
    return places[str(key).lower() if isinstance(key, bool) else str(key)]


def _by_key(places: Mapping[Any, int] | None, answers: Sequence[Any]) -> Any:
    return answers[0] if places is None else dict(zip(places, answers, strict=True))
