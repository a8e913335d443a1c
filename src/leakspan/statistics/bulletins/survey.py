"""What a bulletin asks of the table before it shares its noise: limits, bounds, and whom the limits cut.

Each question is one noisy histogram on public cells, at a share of ρ that is fixed beforehand. A person adds
a vector with no negative entry and a length of at most R, so the histogram moves by R under add/remove and by
√2·R under substitution. What is chosen from it is post-processing, and may shape the later noise: costs in
zCDP add even then.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Adjacency
from leakspan.core.randomness import Randomness
from leakspan.mechanisms.binning import number_bins
from leakspan.mechanisms.binning_grid import public_grid
from leakspan.statistics.bulletins.gaussian import Exact, unnoised
from leakspan.statistics.bulletins.reading import part_names, row_weight
from leakspan.statistics.estimates import Estimate
from leakspan.statistics.expressions import Expression
from leakspan.statistics.measures import HEADCOUNT
from leakspan.statistics.plan import Key, Plan
from leakspan.statistics.ranges import Grid
from leakspan.tables.schema import Column

SHARE_FOR_CUT, SHARE_FOR_LIMIT, SHARE_FOR_BOUNDS = Fraction(2, 100), Fraction(5, 100), Fraction(10, 100)
FEWEST_STEPS = 20
"""Bounds that lie closer than this, such as those of a condition, are left as they are."""

_LIMITS = (1, *(lead * 2**power for power in range(13) for lead in (2, 3)))
_NORMAL_95 = 1.96
_CELLS_AHEAD = 4
_PEOPLE_CUT = 0.01
_ROWS_CLAMPED = 0.002
_CLEAR_DEVIATIONS = 4


class Survey:
    def __init__(self, adjacency: Adjacency, randomness: Randomness) -> None:
        self._squared = 2 if adjacency is Adjacency.SUBSTITUTE else 1
        self._randomness = randomness

    def limit(self, people: Mapping[int, int], rho: Fraction) -> int | None:
        """A limit on rows that about 99 % of `people` keep to. None if they are too few to tell."""
        counts = np.zeros(len(_LIMITS) + 1, object)
        for rows, number in people.items():
            counts[np.searchsorted(_LIMITS, rows)] += number
        noisy, deviation = self._noisy(counts, 1, 1, rho)
        everyone = noisy.sum()
        if everyone < _CLEAR_DEVIATIONS * deviation * math.sqrt(len(noisy)):
            return None
        # Far cells hold noise alone, so only the next few are looked at.
        allowed = max(_PEOPLE_CUT * everyone, 2 * deviation * math.sqrt(_CELLS_AHEAD))
        for cell, limit in enumerate(_LIMITS, 1):
            if noisy[:cell].sum() > everyone / 2 and noisy[cell : cell + _CELLS_AHEAD].sum() <= allowed:
                return limit
        return None

    def cut(self, people: Mapping[int, int], limit: int, rho: Fraction) -> Estimate:
        """The noisy number of `people` with more rows than the `limit`."""
        over = sum(number for rows, number in people.items() if rows > limit)
        # One count moves by 1 under substitution too.
        noisy = unnoised(np.array([over], object), 1, 1 / (2 * rho)).noisy(self._randomness)
        value, margin = float(noisy[0]), _NORMAL_95 / math.sqrt(2 * rho)
        return Estimate(round(value), math.floor(value - margin), math.ceil(value + margin))

    def bounds(self, sums: pl.DataFrame, grid: Grid, max_rows: int | None, rho: Fraction) -> Grid:
        """The part of `grid` that holds nearly all rows, or all of it if they are few.

        `sums` are the `bounded_sums` of `HEADCOUNT`, `by_value`.
        """
        ends = (float(grid.low * grid.step), float(grid.high * grid.step))
        cells = public_grid(Column.model_validate({"bounds": ends, "step": float(grid.step)}))
        (part,) = part_names(0, HEADCOUNT)
        placed = sums.with_columns(cell=cells.cells(sums.to_series().cast(pl.Float64).to_numpy()))
        counts = np.zeros(cells.size, object)
        for cell, weight in placed.group_by("cell").agg(pl.col(part).sum()).iter_rows():
            counts[cell] = weight
        noisy, deviation = self._noisy(counts, row_weight(HEADCOUNT), max_rows or 1, rho)
        if noisy[:-1].sum() < _CLEAR_DEVIATIONS * deviation * math.sqrt(cells.size):
            return grid
        below = np.cumsum(number_bins(cells, noisy, deviation).mass[:-1])
        first, last = np.searchsorted(below, [_ROWS_CLAMPED * below[-1], (1 - _ROWS_CLAMPED) * below[-1]])
        low = max(grid.low, math.floor(int(cells.edges[first]) * cells.step / grid.step))
        high = min(grid.high, math.ceil(int(cells.edges[last + 1]) * cells.step / grid.step))
        return replace(grid, low=low, high=high) if low < high else grid

    def _noisy(self, counts: Exact, unit: int, rows: int, rho: Fraction) -> tuple[Floats, float]:
        variance = self._squared * rows**2 / (2 * rho)
        return unnoised(counts, unit, variance).noisy(self._randomness), math.sqrt(variance)


def by_value(plan: Plan, value: Expression) -> Plan:
    """The plan's rows, grouped by one value."""
    return replace(plan, keys=(Key(value, None),), aggregates=())
