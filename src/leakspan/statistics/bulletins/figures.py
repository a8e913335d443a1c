"""Post-processing: the figures of joint tables, with their intervals, from the noisy residuals.

A count or a sum is linear in the measurements, so its noise is Gaussian with a known variance. Its value is
not rounded, so that totals add up exactly. The ends of its interval are rounded outwards.
"""

import functools
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from statistics import NormalDist

import numpy as np

from leakspan.core.arrays import Floats
from leakspan.statistics.bulletins.joint import Joint
from leakspan.statistics.bulletins.non_negative import non_negative
from leakspan.statistics.bulletins.reading import Additive, row_weight
from leakspan.statistics.bulletins.residuals import Axes, rebuilt, recentred
from leakspan.statistics.estimates import Estimate, estimate
from leakspan.statistics.measures import Count, Total
from leakspan.statistics.plan import Aggregate, Plan, Statistic
from leakspan.statistics.pricing import Law, Noise

Figures = Callable[[int, float], Estimate]
"""One aggregate's figure, from the position of its group and the α of its interval."""

# Below this margin, in steps, the noise is gone: the nearest step is the truth.
_NO_NOISE = 0.05


class JointFigures:
    def __init__(self, joint: Joint, noisy: Mapping[tuple[Additive, Axes], Floats], *, floored: bool) -> None:
        """With `floored`, counts and sums of values that are never negative are not negative either."""
        self._joint, self._floored = joint, floored
        self._residuals: dict[Additive, dict[Axes, Floats]] = {measure: {} for measure in joint.families}
        for (measure, axes), values in noisy.items():
            self._residuals[measure][axes] = recentred(values, len(axes))
        self._adjusted: dict[Aggregate, Mapping[Axes, Floats]] = {}

    def of(self, plan: Plan, aggregate: Aggregate) -> Figures:
        measure = self._joint.sources[aggregate]
        parts = self._cells(plan, measure, self._residuals[measure])
        values = None
        if self._floored and is_linear(aggregate) and (aggregate.grid is None or aggregate.grid.low >= 0):
            values = self._cells(plan, measure, self._non_negative(aggregate, measure))
        return figures_from(self._joint, plan, aggregate, parts, values)

    def _cells(self, plan: Plan, measure: Additive, residuals: Mapping[Axes, Floats]) -> Floats:
        """In the order of the plan's groups, without the hidden values."""
        joint, table = self._joint, self._joint.axes(plan)
        cells = rebuilt(joint.families[measure].design.sizes, residuals, table)
        cells = cells[tuple(slice(len(joint.keys[key].public or ())) for key in table)]
        order = [table.index(joint.keys.index(key)) for key in plan.keys]
        return np.moveaxis(cells, order, range(len(order))).reshape(-1, *cells.shape[len(order) :])

    def _non_negative(self, aggregate: Aggregate, measure: Additive) -> Mapping[Axes, Floats]:
        if aggregate not in self._adjusted:
            weights, family = _weights(aggregate, measure), self._joint.families[measure]
            length = math.hypot(*weights)
            summed = {axes: each @ weights / length for axes, each in self._residuals[measure].items()}
            nearest = non_negative(family.design, summed, list(family.importance))
            self._adjusted[aggregate] = {axes: length * each for axes, each in nearest.items()}
        return self._adjusted[aggregate]


def is_linear(aggregate: Aggregate) -> bool:
    return aggregate.statistic in (Statistic.COUNT, Statistic.SUM)


def figures_from(
    joint: Joint, plan: Plan, aggregate: Aggregate, parts: Floats, floored: Floats | None = None
) -> Figures:
    """`parts` has a row for each group. `floored` are values to show in place of the unbiased ones."""
    measure, whole_rows = joint.sources[aggregate], joint.max_rows is None
    deviation = math.sqrt(joint.families[measure].design.variance(joint.axes(plan)))
    if not is_linear(aggregate):
        unit = row_weight(measure)
        noise = Noise(Law.GAUSSIAN, Fraction(deviation * unit))

        def figure(group: int, alpha: float) -> Estimate:
            integers = tuple(round(each * unit) for each in parts[group].tolist())
            return estimate(aggregate, measure, noise, integers, alpha, whole_rows=whole_rows)

        return figure
    weights = _weights(aggregate, measure)
    step = Fraction(1) if aggregate.grid is None else aggregate.grid.step
    unbiased, shown = (parts @ weights).tolist(), None if floored is None else floored.clip(0).tolist()

    def linear(group: int, alpha: float) -> Estimate:
        steps, margin = unbiased[group], _quantile(alpha) * deviation * math.hypot(*weights)
        low, value, high = math.floor(steps - margin), steps, math.ceil(steps + margin)
        if shown is not None:
            value = shown[group]
            # A figure that was raised to 0 keeps its whole margin above it, or it would read as exact.
            low, high = max(0, min(low, math.floor(value))), max(high, math.ceil(max(value, margin)))
        if margin < _NO_NOISE and (whole_rows or abs(value - round(value)) <= 3 * margin):
            value = round(value)
            low, high = (value, value) if whole_rows else (low, high)
        return Estimate(*(each if step == 1 else float(each * step) for each in (value, low, high)))

    return linear


def _weights(aggregate: Aggregate, measure: Additive) -> Floats:
    """What one unit of each part adds to a count, or to a sum in steps of its grid."""
    if isinstance(measure, Count) or aggregate.statistic is Statistic.COUNT:
        return np.ones(measure.reach.parts)
    if isinstance(measure, Total):
        return np.array([row_weight(measure) / measure.fineness])
    return np.linspace(measure.grid.low, measure.grid.high, measure.degree + 1)


@functools.lru_cache(maxsize=16)
def _quantile(alpha: float) -> float:
    return -NormalDist().inv_cdf(alpha / 2)
