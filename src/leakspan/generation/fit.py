"""Rows fitted to noisy measurements. Nothing here sees the data.

The model is the law nearest to independent columns, in relative entropy, whose tables are near the measured
ones. It is held as rows: each column in turn is regressed on the others and drawn again. So no junction tree
limits which tables can be measured together.
"""

from dataclasses import dataclass

import numpy as np

from leakspan.core.arrays import Floats
from leakspan.generation.coding import systematic
from leakspan.generation.kernels import add_all_pairs, pick_versions
from leakspan.generation.measurements import Measurement, Measurements
from leakspan.generation.regression import Regression, Term
from leakspan.generation.views import LENGTH, Codes, seen_through

MOST_MISFIT = 3.0
_ROWS_HELD = (200, 60_000)
_RIDGE = 0.8
_LEAST_NOISE = 8
_ROWS_PER_DEVIATION = 2000
_SETTLING_SWEEPS = 2
_VERSIONS = 6
_ROUNDING_PASSES = 2
_REFIT_BATCHES = 4
_STIFFER = 3


@dataclass(frozen=True, eq=False)
class Fitted:
    """The `best` rows, as bins, and the `versions` from which they were picked.

    `misfit` is the worst table's root mean square distance from its measurement, in deviations of noise.
    """

    best: Codes
    versions: Codes
    misfit: float


class Model:
    """Rows that follow the tables added so far. One of them stands for 1/`scale` real rows."""

    def __init__(self, start: Measurements, random: np.random.Generator, stiffness: float = 1) -> None:
        held = int(np.clip(start.rows, *_ROWS_HELD))
        self.scale, self._sigma, self._random = held / start.rows, start.sigma, random
        # With less ridge, as for a very large table, the regressions would not converge.
        self._noise = max(start.sigma * self.scale, _LEAST_NOISE, held / _ROWS_PER_DEVIATION)
        self.ridge = stiffness * _RIDGE * self._noise
        self.codes: Codes = np.array([systematic(mass, held, random) for mass in start.masses], np.uint8)
        self._regressions = [Regression(at, mass / mass.sum()) for at, mass in enumerate(start.masses)]
        for margin in start.tables[: len(start.masses)]:
            self.add(margin)

    def add(self, table: Measurement) -> None:
        ridge = self.ridge * (table.sigma / self._sigma) ** 2
        for axis, column in enumerate(table.columns):
            others = [at for at in range(len(table.columns)) if at != axis]
            weights = [table.views[at].weights for at in others]
            own = table.views[axis].weights
            term = Term(
                [table.columns[at] for at in others],
                [len(each) for each in weights],
                _kronecker(weights),
                own,
                np.moveaxis(table.noisy, axis, -1).reshape(-1, own.shape[1]) * self.scale,
                ridge,
            )
            self._regressions[column].add(term)

    def sweep(self) -> Codes:
        for column in self._random.permutation(len(self._regressions)):
            self._regressions[column].redraw(self.codes, self._random)
        return self.codes.copy()

    def finish(self, measurements: Measurements) -> Fitted:
        versions = np.array([self.sweep() for _ in range(_SETTLING_SWEEPS + _VERSIONS)][_SETTLING_SWEEPS:])
        best = _rounded(versions, [len(mass) for mass in measurements.masses])
        return Fitted(best, versions, max(self._misfit(best, table) for table in measurements.tables))

    def _misfit(self, codes: Codes, table: Measurement) -> float:
        """Besides noise, a cell may differ by sampling, and by the pull of the ridge."""
        seen = seen_through(codes, table.columns, table.views) / LENGTH ** len(table.views)
        variance = max(table.sigma * self.scale, self._noise) ** 2 + seen
        return float(np.sqrt(np.mean((seen - table.noisy * self.scale) ** 2 / variance)))


def mended(fitted: Fitted, measurements: Measurements, random: np.random.Generator) -> Fitted:
    """If the rows are far from the measurements, start again with more ridge, which converges more surely."""
    if fitted.misfit <= MOST_MISFIT:
        return fitted
    model = Model(measurements, random, _STIFFER)
    later = measurements.tables[len(measurements.masses) :]
    for batch in np.array_split(np.arange(len(later)), _REFIT_BATCHES):
        for at in batch:
            model.add(later[at])
        model.sweep()
    return min(fitted, model.finish(measurements), key=lambda each: each.misfit)


def _rounded(versions: Codes, sizes: list[int]) -> Codes:
    """One version of each row, so that all one- and two-way tables are near their mean over the versions.

    The distance is Σ weight·(count − mean)². One more row in a cell adds 2·weight·(count − mean + ½) to it.
    """
    offsets = np.cumsum([0, *sizes]).astype(np.uint16)
    bins = np.ascontiguousarray(versions.transpose(0, 2, 1) + offsets[:-1])
    means = np.zeros((offsets[-1], offsets[-1]), np.float32)
    add_all_pairs(means, bins.reshape(-1, len(sizes)), np.ones_like(means))
    means /= len(versions)
    weights = 1 / np.sqrt(means + 1)
    costs = (np.float32(0.5) - means) * weights
    add_all_pairs(costs, bins[0], weights)
    picks = np.zeros(bins.shape[1], np.int64)
    for _ in range(_ROUNDING_PASSES):
        pick_versions(bins, costs, weights, picks)
    return np.ascontiguousarray(versions[picks, :, np.arange(len(picks))].T)


def _kronecker(matrices: list[Floats]) -> Floats:
    product = np.ones((1, 1))
    for matrix in matrices:
        product = np.asarray(np.kron(product, matrix), dtype=np.float64)
    return product
