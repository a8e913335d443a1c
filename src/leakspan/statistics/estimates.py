"""From noisy measures to figures with intervals. The intervals cover the noise, not clamping or bounding.

A count or a sum is a weighted sum of noisy parts. Its noise is within ‖weights‖₂ times the half-width of one
draw: exactly so for Gaussian noise, and for Laplace noise at these levels because one term alone is the worst
case (the tests check this against the exact distribution). A mean is a ratio of two such sums, and its
interval holds every ratio that the noise could explain (Fieller's method).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from leakspan.core.rounding import exact
from leakspan.statistics.aggregates import Parts
from leakspan.statistics.expressions import number
from leakspan.statistics.measures import Count, Measure, Moments, Quantile, Split, Total
from leakspan.statistics.plan import Aggregate, Statistic
from leakspan.statistics.pricing import Noise, half_width
from leakspan.statistics.ranges import Grid

# A variance's interval also needs ones for the mean and for the count. These are their shares of α.
_ALPHA_FOR_MEAN, _ALPHA_FOR_COUNT = 0.1, 0.02
_ALPHA_FOR_UNUSUAL = 0.001
_CENTRES_TRIED = 9


@dataclass(frozen=True)
class Estimate:
    """A noisy `value`, and its confidence interval from `low` to `high`.

    The interval holds the figure without noise at least 95 % of the time.
    """

    value: float
    low: float
    high: float


def estimate(
    aggregate: Aggregate, measure: Measure, noise: Noise, parts: Parts, alpha: float, *, whole_rows: bool
) -> Estimate:
    """`whole_rows` says that no row was scaled down, so that counts and sums lie on their grid."""
    match measure:
        case Count():
            return _on_grid(parts[0], half_width(noise, alpha), Fraction(1), inward=True)
        case Total(grid=grid, fineness=fineness):
            return _on_grid(
                parts[0] / fineness, half_width(noise, alpha) / fineness, grid.step, fineness == 1
            )
        case Split():
            return _from_cells(aggregate, measure, noise, parts, alpha, whole_rows)
        case Quantile():
            return _quantile(measure.grid, aggregate.grid or measure.grid, *parts)
    return _FromMoments(measure, noise, parts, alpha).estimate(aggregate, whole_rows)


def pooled(
    aggregate: Aggregate,
    measure: Measure,
    noise: Noise,
    groups: Sequence[Parts],
    alpha: float,
    *,
    whole_rows: bool,
) -> Estimate:
    """The figure of several groups together. A count or a sum is exactly the total of theirs, as rounded."""
    together = replace(noise, draws=noise.draws * len(groups)) if groups[1:] else noise
    parts = tuple(map(sum, zip(*groups, strict=True)))
    figure = estimate(aggregate, measure, together, parts, alpha, whole_rows=whole_rows)
    if len(groups) == 1 or aggregate.statistic not in (Statistic.COUNT, Statistic.SUM):
        return figure
    values = [
        estimate(aggregate, measure, noise, each, alpha, whole_rows=whole_rows).value for each in groups
    ]
    total = sum(map(exact, values), Fraction(0))
    return _around(int(total) if isinstance(figure.value, int) else float(total), figure)


def _from_cells(
    aggregate: Aggregate, split: Split, noise: Noise, parts: Parts, alpha: float, whole_rows: bool
) -> Estimate:
    """The interval counts every cell. The value leaves out an unusual one that noise alone could explain.

    So "yes" and "no" add up to all rows, unless there is evidence of rows with neither.
    """
    plain, cells = next((plain, cells) for member, plain, cells in split.members if member == aggregate)
    size = split.inner.reach.parts
    held = {cell: parts[cell * size : (cell + 1) * size] for cell in cells}
    quiet = half_width(replace(noise, draws=noise.draws * size), _ALPHA_FOR_UNUSUAL)
    shown = [each for cell, each in held.items() if cell not in split.unusual or sum(each) > quiet]
    inner: Measure = split.inner
    if isinstance(inner, Count):
        inner = Total(number(1), Grid(Fraction(1), 0, 1), inner.max_rows, split.weight, clamped=False)
    figure = pooled(plain, inner, noise, list(held.values()), alpha, whole_rows=whole_rows)
    if isinstance(inner, Moments) and plain.statistic is Statistic.COUNT and not whole_rows:
        # A person's rows in some of the cells need not weigh a whole number.
        figure = Estimate(figure.value, figure.low - 1, figure.high + 1)
    if len(shown) == len(held):
        return figure
    return _around(pooled(plain, inner, noise, shown, alpha, whole_rows=whole_rows).value, figure)


def _around(value: float, figure: Estimate) -> Estimate:
    return Estimate(value, min(value, figure.low), max(value, figure.high))


def _on_grid(steps: float, margin: float, step: Fraction, inward: bool) -> Estimate:
    """Rounded to whole steps. If the truth is whole too, rounding the ends inwards loses nothing."""
    value = round(steps)
    low = min(value, math.ceil(steps - margin) if inward else math.floor(steps - margin))
    high = max(value, math.floor(steps + margin) if inward else math.ceil(steps + margin))
    return Estimate(*(_plain(each * step, step) for each in (value, low, high)))


def _plain(value: Fraction, step: Fraction) -> float:
    return int(value) if step.denominator == 1 else float(value)


def _quantile(grid: Grid, fine: Grid, value: int, low: int, high: int) -> Estimate:
    """Values were rounded from the `fine` grid to `grid`, which may have moved them by half a step."""
    slack = grid.step / fine.step // 2 * fine.step
    figures = value * grid.step, low * grid.step - slack, high * grid.step + slack
    least, most = fine.low * fine.step, fine.high * fine.step
    return Estimate(*(_plain(min(max(figure, least), most), fine.step) for figure in figures))


class _FromMoments:
    """Estimates from noisy `Moments`.

    Parts are counted in rows, and values are rescaled to u in [0, 1]. Part j of degree d stands for u = j/d.
    """

    def __init__(self, measure: Moments, noise: Noise, parts: Parts, alpha: float) -> None:
        self._measure, self._noise, self._alpha = measure, noise, alpha
        self._parts = [part / measure.weight for part in parts]
        self._levels = [level / measure.degree for level in range(measure.degree + 1)]

    def estimate(self, aggregate: Aggregate, whole_rows: bool) -> Estimate:
        grid = self._measure.grid
        start, extent = float(grid.low * grid.step), float(grid.width * grid.step)
        match aggregate.statistic:
            case Statistic.COUNT:
                ones = [1.0] * len(self._parts if aggregate.value is None else self._levels)
                whole = whole_rows or aggregate.value is None or not self._measure.counts_nulls
                return _on_grid(*self._sum(ones, self._alpha), Fraction(1), whole)
            case Statistic.SUM:
                steps = [grid.low + level * grid.width for level in self._levels]
                return _on_grid(*self._sum(steps, self._alpha), grid.step, whole_rows)
            case Statistic.MEAN:
                shares = self._ratio(self._levels, 1, self._alpha)
                return Estimate(*(start + share * extent for share in shares))
            case Statistic.VARIANCE:
                return Estimate(*(share * extent**2 for share in self._variance(aggregate.sample)))
        return Estimate(*(math.sqrt(share) * extent for share in self._variance(aggregate.sample)))

    def _radius(self, alpha: float) -> float:
        # Discrete noise differs from continuous noise by under one unit per part, and there are at most four.
        return (half_width(self._noise, alpha) + 4) / self._measure.weight

    def _sum(self, weights: Sequence[float], alpha: float) -> tuple[float, float]:
        """A weighted sum of the first parts, and the half-width of its noise."""
        total = math.fsum(weight * part for weight, part in zip(weights, self._parts, strict=False))
        return total, math.hypot(*weights) * self._radius(alpha)

    def _ratio(self, weights: Sequence[float], most: float, alpha: float) -> tuple[float, float, float]:
        """A weighted sum divided by the count, and its interval, all within [0, `most`].

        At the true ratio r, the sum with weights w − r is noise alone. So r is among the solutions of
        (sum − r·count)² ≤ radius²·‖w − r‖², which lie between two roots if the count stands clear of 0.

        Where noise has pushed the ratio past a bound, the interval is that of a ratio on the bound. Cut off
        instead, it would shrink to nothing and read as exact. Both roots rise with the ratio, so this one
        holds all that the other does within the bounds.
        """
        count, margin = self._sum([1.0] * len(weights), alpha)
        ratio = min(max(self._sum(weights, alpha)[0] / count, 0.0), most) if count > 0 else most / 2
        low, high = 0.0, most
        if count > margin:
            # Solved for r − ratio, which keeps the digits when the noise is tiny.
            offsets, radius = [weight - ratio for weight in weights], self._radius(alpha)
            leading, slope = count**2 - margin**2, radius**2 * sum(offsets)
            root = math.sqrt(slope**2 + leading * (radius * math.hypot(*offsets)) ** 2)
            low, high = ratio - (slope + root) / leading, ratio - (slope - root) / leading
        return ratio, max(low, 0.0), min(high, most)

    def _variance(self, sample: bool) -> tuple[float, float, float]:
        """The mean of (u − centre)² at the true mean, which lies somewhere in the mean's own interval."""
        mean, first, last = self._ratio(self._levels, 1, self._alpha * _ALPHA_FOR_MEAN)
        alpha = self._alpha * (1 - _ALPHA_FOR_MEAN - _ALPHA_FOR_COUNT)

        def around(centre: float) -> tuple[float, float, float]:
            return self._ratio([centre**2, -centre * (1 - centre), (1 - centre) ** 2], 0.25, alpha)

        centres = [first + (last - first) * turn / (_CENTRES_TRIED - 1) for turn in range(_CENTRES_TRIED)]
        values, lows, highs = zip(*map(around, [mean, *centres]), strict=True)
        if not sample:
            return values[0], min(lows), max(highs)
        count, margin = self._sum([1.0] * len(self._levels), self._alpha * _ALPHA_FOR_COUNT)
        return (
            values[0] * _bessel(count),
            min(lows) * _bessel(count + margin),
            max(highs) * _bessel(count - margin),
        )


def _bessel(count: float) -> float:
    return count / (count - 1) if count > 2 else 2.0
