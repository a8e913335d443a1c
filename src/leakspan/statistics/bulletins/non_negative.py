"""The nearest tables that have no negative cell and still add up. This is post-processing."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from leakspan.core.arrays import Floats
from leakspan.statistics.bulletins.residuals import Axes, Design, rebuilt, recentred, subsets

_MOST_STEPS = 1_000


def non_negative(design: Design, noisy: Mapping[Axes, Floats], tables: Sequence[Axes]) -> dict[Axes, Floats]:
    """The likeliest residuals, given the `noisy` ones, under which these tables have no negative cell.

    The dual has one multiplier for each cell (Mullins et al. 2024). What its solver leaves below zero is
    removed by a slight mixture with even tables, which keeps every margin in agreement.
    """
    sizes = design.sizes
    shapes = [tuple(sizes[key] for key in table) for table in tables]
    starts = np.cumsum([math.prod(shape) for shape in shapes])[:-1]
    deviations = np.concatenate(
        [
            np.full(math.prod(shape), design.variance(table) ** 0.5)
            for table, shape in zip(tables, shapes, strict=True)
        ]
    )

    def cells(residuals: Mapping[Axes, Floats]) -> Floats:
        return np.concatenate([rebuilt(sizes, residuals, table).ravel() for table in tables])

    def moved(multipliers: Floats) -> dict[Axes, Floats]:
        residuals = dict(noisy)
        for table, shape, push in zip(
            tables, shapes, np.split(multipliers / deviations, starts), strict=True
        ):
            for axes in subsets(sizes, table) if push.any() else ():
                others = tuple(axis for axis, key in enumerate(table) if key not in axes)
                step = recentred(push.reshape(shape).mean(others), len(axes))
                residuals[axes] = residuals[axes] + step / float(design.precisions[axes])
        return residuals

    before = cells(noisy) / deviations
    if before.min() >= 0:
        return dict(noisy)
    from scipy.optimize import Bounds, minimize

    def dual(multipliers: Floats) -> tuple[float, Floats]:
        after = cells(moved(multipliers)) / deviations
        return float(multipliers @ (before + after)) / 2, after

    options = {"maxfun": _MOST_STEPS, "ftol": 1e-14, "gtol": 1e-6}
    best = minimize(dual, 0 * before, jac=True, method="L-BFGS-B", bounds=Bounds(0, np.inf), options=options)
    residuals = moved(best.x)
    total = max(float(residuals[()]), 0.0)
    kept = 1.0
    for table in tables:
        cell = rebuilt(sizes, residuals, table)
        if cell.min() < 0:
            even = total / cell.size
            kept = min(kept, even / (even - cell.min()))
    return {axes: kept * each if axes else np.array(total) for axes, each in residuals.items()}
