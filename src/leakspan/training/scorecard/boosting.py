"""Fitting a scorecard: bins, then rounds of corrections, then pairs of columns, then calibration.

Why the guarantee holds: the rows are used only to work out, each for itself, a cell and a vector, from that
row and from earlier noisy answers; and these go nowhere but to the `Meter`. Every choice is made from its
answers: the cuts, which column to correct next, which pairs to try and which to keep. So choosing is
post-processing, and the trials of pairs are Gaussian queries like any other, priced under both adjacencies.
Each query's share of the budget follows from public facts. Nothing divides by the number of rows.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats, Integers
from leakspan.core.threads import one_blas_thread
from leakspan.mechanisms.binning import equal_runs
from leakspan.training import limits
from leakspan.training.examples import Grouping, group_rows
from leakspan.training.meter import Cells, Meter
from leakspan.training.reliability import Band, recalibration
from leakspan.training.scorecard.axes import Axis, Groups, Ranges, as_numbers
from leakspan.training.scorecard.estimates import Estimate
from leakspan.training.scorecard.histograms import Histogram, private_histogram
from leakspan.training.scorecard.points import Points, Term
from leakspan.training.scorecard.recipe import Measured, ScorecardRecipe, Task
from leakspan.training.scorecard.residuals import Residuals, slopes

# Shares of 1/σ². The corrections get the rest.
_BINS_SHARE = 0.08
_CALIBRATION_SHARE = 0.02
_LEAST_SHARE_A_TABLE = 1e-4
_CALIBRATION_DOUBT = 0.2
_EVEN_ROUNDS = 2
_SHARE_BEFORE_PAIRS = 0.7
_TRIALS_A_PAIR = 3
_UPDATES_A_PAIR = 6
_LEAST_PAIR_BINS = 4
_LEAST_ATTENTION = 0.15
_SIGNIFICANT_DEVIATIONS = 2


@dataclass(frozen=True, eq=False)
class _Table:
    """A table that is being fitted. `cells`, each row's place in it, is private."""

    estimate: Estimate
    cells: Cells


def grouped(task: Task, frame: pl.DataFrame, persons: pl.Series | None) -> Grouping:
    """The rows that have a label and a person, by person."""
    labels = frame[task.label]
    if task.classes:
        return group_rows(labels, persons, task.classes)
    return group_rows(labels.is_not_null(), persons, ["true"])


def query_count(recipe: ScorecardRecipe, columns: int) -> int:
    """The number of sums of residuals, and of counts of pairs, which all get the same noise."""
    return recipe.updates + len(_trials(range(columns), recipe)) + recipe.pairs * (1 + _UPDATES_A_PAIR)


def least_share(task: Task) -> float:
    """A lower bound on the share of 1/σ² that any one query takes."""
    return _LEAST_SHARE_A_TABLE / (len(task.features) + task.outputs + limits.PAIRS.most)


@one_blas_thread()
def fit(
    task: Task,
    recipe: ScorecardRecipe,
    frame: pl.DataFrame,
    grouping: Grouping,
    meter: Meter,
    advance: Callable[[int], None] = lambda done: None,
) -> tuple[Points, tuple[Band, ...]]:
    """The points and their calibration, from a typed `frame`. The `meter` must be that of the `grouping`."""
    bins_noise = meter.noise_for(_BINS_SHARE / (len(task.features) + 1))
    if task.grid is None:
        targets, (centre, spread) = grouping.labels.astype(np.float64), (0.0, 1.0)
        base = _base_logits(meter.counts(grouping.labels, len(task.classes), bins_noise), bins_noise)
    else:
        numbers = as_numbers(frame[task.label])[grouping.rows]
        histogram = private_histogram(numbers, task.grid, meter, bins_noise, recipe.bins, smooth=True)
        centre, spread = _centre_and_spread(histogram)
        low, high = task.grid.values(np.array([task.grid.low, task.grid.high]))
        targets, base = (np.clip(numbers, low, high) - centre) / spread, np.zeros(1)

    share = 1 - _BINS_SHARE - (_CALIBRATION_SHARE if task.classes else 0)
    noise = meter.noise_for(share / query_count(recipe, len(task.features)))
    booster = _Booster(targets, base, meter, noise, advance, is_number=not task.classes)
    for feature in task.features:
        booster.add(*_column(feature, frame[feature.column][grouping.rows], meter, bins_noise, recipe.bins))
    before_pairs = round(_SHARE_BEFORE_PAIRS * recipe.updates)
    booster.correct(before_pairs)
    booster.add_pairs(recipe)
    booster.correct(recipe.updates - before_pairs + recipe.pairs * _UPDATES_A_PAIR)

    terms = [Term(each.axes, each.points, each.people) for each in booster.estimates]
    if not task.classes:
        return Points(base, tuple(terms)).centred().scaled(spread, centre), ()
    line = recalibration(booster.scores(), grouping.labels, meter, _CALIBRATION_SHARE, _CALIBRATION_DOUBT)
    return Points(base, tuple(terms)).centred().scaled(line.slope, line.shifts), line.bands


class _Booster:
    """The tables so far, and each row's residuals under them."""

    def __init__(
        self,
        targets: Floats,
        base: Floats,
        meter: Meter,
        noise: float,
        advance: Callable[[int], None],
        *,
        is_number: bool,
    ) -> None:
        self._base, self._is_number = base, is_number
        self._meter, self._noise, self._advance = meter, noise, advance
        self._tables: list[_Table] = []
        self._importances: list[float] = []
        self._residuals = Residuals(targets, base, is_number=is_number)

    def scores(self) -> Floats:
        """Each row's scores, which are private."""
        return self._base + sum(table.estimate.points.take(table.cells, axis=0) for table in self._tables)

    @property
    def estimates(self) -> list[Estimate]:
        return [table.estimate for table in self._tables]

    def add(self, axes: tuple[Axis, ...], people: Floats, cells: Cells) -> None:
        self._tables.append(_Table(Estimate(axes, people, self._base, is_number=self._is_number), cells))
        self._importances.append(0.0)

    def correct(self, updates: int) -> None:
        """Correct each table a few times, and then the tables that matter most the most often."""
        for _ in range(updates):
            done, importances = np.array([each.updates for each in self.estimates]), self._importances
            attention = np.array(importances) + _LEAST_ATTENTION * max(importances)
            place = int(np.argmin(done) if done.min() < _EVEN_ROUNDS else np.argmax(attention / (done + 0.5)))
            table = self._tables[place]
            sums = self._sums(table.cells, len(table.estimate.people))
            self._residuals.add(table.cells, table.estimate.update(sums, self._noise))
            importances[place] = table.estimate.importance

    def add_pairs(self, recipe: ScorecardRecipe) -> None:
        """Try coarse grids of the weightiest columns, and keep those whose noisy residuals stand out most."""
        trials = _trials(np.argsort(self._importances, kind="stable")[::-1].tolist(), recipe)
        bins = max(_LEAST_PAIR_BINS, round(math.sqrt(2 * recipe.bins)))
        coarse = {place: _coarse(self._tables[place], bins) for place in {*itertools.chain(*trials)}}
        variance = float(slopes(self._base[None], is_number=self._is_number)[1].mean())

        def grid(pair: tuple[int, int]) -> tuple[tuple[Axis, ...], Floats, Cells]:
            (first, rows, cells), (second, columns, others) = coarse[pair[0]], coarse[pair[1]]
            expected = np.outer(rows, columns).ravel() / max(columns.sum(), 1e-9)
            return (first, second), expected, cells * np.int32(second.size) + others

        def excess(pair: tuple[int, int]) -> float:
            _, expected, cells = grid(pair)
            sums = self._sums(cells, len(expected))[expected > 0]
            chance = self._noise**2 + variance * expected[expected > 0, None]
            return float(np.sum(sums**2 / chance - 1))

        for pair in sorted(trials, key=excess, reverse=True)[: recipe.pairs]:
            axes, expected, cells = grid(pair)
            people = _cleaned(self._meter.counts(cells, len(expected), self._noise), self._noise)
            self._advance(1)
            self.add(axes, np.where(expected > 0, people, 0), cells)

    def _sums(self, cells: Cells, size: int) -> Floats:
        self._advance(1)
        return self._meter.sums(cells, self._residuals.current, size, self._noise)


def _trials(ranked: range | list[int], recipe: ScorecardRecipe) -> list[tuple[int, int]]:
    """The first pairs of columns, those of the best two first, then of the best three, and so on."""
    pairs = ((ranked[first], ranked[second]) for second in range(len(ranked)) for first in range(second))
    return list(itertools.islice(pairs, _TRIALS_A_PAIR * recipe.pairs))


def _column(
    feature: Measured | Groups, cells: pl.Series, meter: Meter, noise: float, count: int
) -> tuple[tuple[Axis, ...], Floats, Cells]:
    """A column's axis, the noisy size of each of its bins, and each row's bin."""
    if isinstance(feature, Groups):
        places = feature.bins(cells)
        people = _cleaned(meter.counts(places, feature.size, noise), noise)
        if people[-1] < 2 * _SIGNIFICANT_DEVIATIONS * noise:
            people[-1] = 0
        return (feature,), people, places
    histogram = private_histogram(as_numbers(cells), feature.grid, meter, noise, count)
    axis = Ranges(feature.column, histogram.cuts, feature.is_date)
    people = histogram.people
    people[:-1] = _cleaned(people[:-1], noise)
    return (axis,), people, axis.bins(cells)


def _cleaned(counts: Floats, noise: float) -> Floats:
    """Too small a size would make a cell's steps too long, so none is taken to be below half the noise."""
    return np.maximum(counts, noise / 2)


def _coarse(table: _Table, count: int) -> tuple[Axis, Floats, Cells]:
    """The column in about `count` bins of like size: runs of a number, or categories with like points."""
    estimate = table.estimate
    (axis,), people = estimate.axes, estimate.people[:-1]
    order: Integers = np.arange(len(people))
    if isinstance(axis, Groups):
        order = np.argsort(estimate.points[:-1, -1], kind="stable")
    groups = np.arange(len(people))
    if len(people) > count:
        groups[order] = equal_runs(people[order], count, np.zeros(len(people), bool))
    with_missing = np.append(groups, groups.max() + 1).astype(np.int32)
    sizes = np.bincount(with_missing, estimate.people).astype(np.float64)
    return axis.merged(groups), sizes, with_missing[table.cells]


def _base_logits(counts: Floats, noise: float) -> Floats:
    logs = np.log(_cleaned(counts, noise))
    logits: Floats = logs[1:] - logs[0] if len(counts) == 2 else logs - logs.mean()
    return logits


def _centre_and_spread(histogram: Histogram) -> tuple[float, float]:
    middles = (histogram.least + histogram.greatest) / 2
    centre = float(np.average(middles, weights=histogram.mass))
    spread = math.sqrt(np.average((middles - centre) ** 2, weights=histogram.mass))
    return centre, max(spread, float(np.diff(middles).min(initial=1)) / 4)
