"""Select, measure, fit. The data is reached through the `Curator` alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leakspan.core.arrays import Floats
from leakspan.core.progress import progress
from leakspan.core.threads import one_blas_thread
from leakspan.generation.candidates import Candidates, candidates_for
from leakspan.generation.coding import CategoryBins, Coding
from leakspan.generation.curator import FULL_IMPORTANCE, Ballot, Curator
from leakspan.generation.fit import Fitted, Model, mended
from leakspan.generation.layout import Layout
from leakspan.generation.margins import measured_codings, measured_margins
from leakspan.generation.measurements import Measurement, Measurements
from leakspan.generation.pricing import Allowance
from leakspan.generation.views import LEVELS, View, views_of

_BINS_SHARE = 0.087
_UNLISTED_SHARE = 0.03
_MARGINS_SHARE = 0.043
_TARGET_SHARE = 0.22
_TABLES_A_COLUMN = 2
_BATCHES = 8
_FIXED_NOISE_SHARE = 0.025
_PAIR_IMPORTANCE = 1 / 1.2
_REPEAT_IMPORTANCE = 0.75
_FEW_CELLS = 12


@dataclass(frozen=True)
class Mechanism:
    """A run's public settings, and how its allowance is shared out. Shares are sums of 1/σ²."""

    layout: Layout
    allowance: Allowance
    target: str | None

    @property
    def choices(self) -> int:
        columns = len(self.layout.modelled)
        return _TABLES_A_COLUMN * columns if columns > 1 else 0

    @property
    def shares(self) -> tuple[float, float, float, float]:
        """For the bins, the margins, the tables of the target, and all other tables."""
        whole = self.allowance.measuring
        if not self.choices:
            return 0.8 * whole, 0.2 * whole, 0, 0
        bins = _BINS_SHARE + _UNLISTED_SHARE * min(len(self.layout.unlisted), 4)
        target = 0 if self.target is None else _TARGET_SHARE
        return (
            bins * whole,
            _MARGINS_SHARE * whole,
            target * whole,
            (1 - bins - _MARGINS_SHARE - target) * whole,
        )

    @property
    def sigma(self) -> float:
        """The noise in a cell of a chosen table."""
        if not self.choices:
            return 1 / math.sqrt(self.allowance.measuring)
        return math.sqrt((self.choices + len(self.layout.rules)) / self.shares[3])

    @one_blas_thread()
    def run(self, curator: Curator, random: np.random.Generator) -> tuple[Measurements, Fitted]:
        """`random` drives the fit only: the guarantee holds even if it is known."""
        codings = measured_codings(curator, self.layout, self.shares[0], self.allowance.key_delta)
        start = measured_margins(curator, codings, self.shares[1], self.sigma)
        views = [_views(coding, mass) for coding, mass in zip(codings, start.masses, strict=True)]
        model, tables = Model(start, random), list(start.tables)

        def measure(columns: Sequence[int], levels: Sequence[int], sigma: float) -> None:
            seen = tuple(views[column][level] for column, level in zip(columns, levels, strict=True))
            tables.append(Measurement(tuple(columns), seen, curator.table(columns, seen, sigma), sigma))
            model.add(tables[-1])

        for table in self._fixed_tables(views, start.rows):
            measure(*table)
        batches = np.array_split(np.arange(self.choices), min(_BATCHES, self.choices)) if self.choices else []
        with progress("Measuring and fitting", len(batches) + _BATCHES) as advance:
            if batches:
                candidates = candidates_for(views, start.rows, self.sigma, random)
                noise = candidates.noise(start.masses) * self.sigma
            for batch in batches:
                if len(tables) > len(start.tables):
                    model.sweep()
                for members in self._chosen(curator, _ballot(candidates, model, noise), len(batch)):
                    measure((members // LEVELS).tolist(), (members % LEVELS).tolist(), self.sigma)
                advance(1)
            measurements = replace(start, tables=tuple(tables))
            fitted = mended(model.finish(measurements), measurements, random)
            advance(_BATCHES)
        return measurements, fitted

    def _fixed_tables(
        self, views: Sequence[Sequence[View]], rows: int
    ) -> Iterator[tuple[Sequence[int], Sequence[int], float]]:
        """The target against each other column, and the two columns of each rule."""
        place = self.layout.modelled.index

        def finest(column: int, beside: int, sigma: float) -> int:
            clear = (
                at
                for at in range(LEVELS)
                if views[column][at].width * beside * sigma < _FIXED_NOISE_SHARE * rows
            )
            return next(clear, LEVELS - 2)

        if self.target is not None and self.choices:
            target, sigma = place(self.target), math.sqrt((len(views) - 1) / self.shares[2])
            own = finest(target, 2, sigma)
            for column in (other for other in range(len(views)) if other != target):
                yield (column, target), (finest(column, views[target][own].width, sigma), own), sigma
        for rule in self.layout.rules:
            yield (place(rule.lower), place(rule.upper)), (LEVELS - 2, LEVELS - 2), self.sigma

    def _chosen(self, curator: Curator, ballot: Ballot, count: int) -> Iterator[np.ndarray]:
        """The views of `count` tables. One model scores them all, so no two share a pair of columns."""
        members, held = ballot.candidates.members, ballot.candidates.columns
        importance = np.where(members[:, 2] < 0, _PAIR_IMPORTANCE, 1)
        importance, barred = importance / importance.max(), np.zeros(len(members), bool)
        weight = math.sqrt(self.allowance.choosing / self.choices)
        for _ in range(count):
            whole = np.ceil(importance * FULL_IMPORTANCE).astype(np.int64)
            chosen = curator.choose(ballot, whole if barred.all() else whole * ~barred, weight)
            yield members[chosen][members[chosen] >= 0]
            shared = held[:, held[chosen]].sum(axis=1)
            importance, barred = importance * _REPEAT_IMPORTANCE**shared, barred | (shared >= 2)


def _ballot(candidates: Candidates, model: Model, noise: Floats) -> Ballot:
    """A candidate is worth its error, less what noise and sampling would leave once it is fitted."""
    held = candidates.counts(model.codes)
    guesses = held / model.scale
    kept = (held + 1) / (held + 1 + model.ridge)
    left = math.sqrt(2 / math.pi) * np.sqrt((noise * kept) ** 2 + guesses / min(model.scale, 1))
    expected = np.add.reduceat(left, candidates.starts[:-1])
    return Ballot(candidates, np.rint(guesses).astype(np.int64), np.rint(expected).astype(np.int64))


def _views(coding: Coding, mass: Floats) -> tuple[View, ...]:
    if isinstance(coding, CategoryBins):
        numbers = all(value.lstrip("-").isdecimal() for value in coding.labels.known)
        return views_of(mass, ordered=numbers and not coding.labels.areas, apart=None)
    return views_of(mass, ordered=True, apart=coding.apart if coding.grid.size - 1 > _FEW_CELLS else None)
