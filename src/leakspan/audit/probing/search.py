"""Look for the event that best tells a pair of inputs apart.

Nothing here needs to be right: the event is tested afterwards on new runs, so a poor choice only lowers
the floor.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.probing.events import (
    AmongOutputs,
    AmongPatterns,
    Comparison,
    Condition,
    Event,
    occurrences,
)
from leakspan.audit.probing.features import MOST_THRESHOLDS, features_of, thresholds_for
from leakspan.audit.probing.outputs import Sample

_BEAM = 3
_BINS = MOST_THRESHOLDS + 2
_MISSING = _BINS - 1
_RAREST_CATEGORY = 8
# The best of N tries looks about √(ln N) standard deviations better than it is, so counts are discounted
# by that much. A condition's thresholds overlap, and count as about 20 independent tries.
_LOG_TRIES_PER_CONDITION = math.log(20)
_SET_PENALTY = 1.5


@dataclass(frozen=True)
class FinalTest:
    """The test that follows the search: `trials` runs on each input, with a margin of `deviations` σ."""

    trials: int
    deviations: float
    delta: float

    def floor(self, often: NDArray[np.float64], seldom: NDArray[np.float64]) -> NDArray[np.float64]:
        """Roughly the lower bound on ε that the test would give, for an event with these two rates."""
        at_least = _lowered(often * self.trials, self.deviations) - self.delta * self.trials
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(at_least, 0) / _raised(seldom * self.trials, self.deviations))


@dataclass(frozen=True)
class Lead:
    """A candidate event, the side of the pair on which it is likelier, and the ε that it promises."""

    promise: float
    event: Event = ()
    likelier: int = 0
    log_tries: float = 0.0

    def narrowed(self, condition: Condition, promise: float, log_tries: float) -> "Lead":
        return Lead(promise, (*self.event, condition), self.likelier, self.log_tries + log_tries)


def best_lead(sample: Sample, final: FinalTest, *, conditions: int, float_bits: bool) -> Lead:
    """A beam search that narrows an event by one condition at a time."""
    search = _Search(sample, final, float_bits)
    beam = [Lead(-np.inf, (), side) for side in (0, 1)]
    best = beam[0]
    for _ in range(conditions):
        narrowed = [lead for parent in beam for lead in search.narrowings(parent) if lead.promise > -np.inf]
        beam = sorted(narrowed, key=lambda lead: -lead.promise)[:_BEAM]
        best = max([best, *beam], key=lambda lead: lead.promise)
    return best


def optimistic_floor(lead: Lead, sample: Sample, final: FinalTest) -> float:
    """The bound on ε if the counts so far were typical.

    It favours rare events, which more runs may confirm.
    """
    sides = [lead.likelier, 1 - lead.likelier]
    counts, runs = occurrences(lead.event, sample)[sides], sample.counts.sum(axis=1)[sides]
    return float(final.floor(counts[0] / runs[0], (counts[1] + 1) / runs[1]))


class _Search:
    def __init__(self, sample: Sample, final: FinalTest, float_bits: bool) -> None:
        self._sample, self._final = sample, final
        self._features = list(features_of(sample, float_bits=float_bits))
        self._runs = sample.counts.sum(axis=1)
        self._thresholds = []
        # Every feature's bins are numbered in one sequence, so that one pass counts them all.
        self._bins = np.empty((len(sample.outputs), len(self._features)), np.intp)
        for column, feature in enumerate(self._features):
            values = feature.of(sample)
            self._thresholds.append(thresholds_for(values, sample.counts.sum(axis=0)))
            bins = np.searchsorted(self._thresholds[-1], values, side="right")
            self._bins[:, column] = column * _BINS + np.where(np.isnan(values), _MISSING, bins)

    def narrowings(self, parent: Lead) -> Iterator[Lead]:
        """The best further condition of each sort."""
        sample = self._sample
        held = np.ones(len(sample.outputs), bool)
        for condition in parent.event:
            held &= condition.holds(sample)
        rows = np.flatnonzero(held)
        counts = sample.counts[[parent.likelier, 1 - parent.likelier]][:, rows]
        yield from self._sets(parent, rows, counts)
        yield from self._comparisons(parent, rows, counts)

    def _comparisons(self, parent: Lead, rows: NDArray[np.intp], counts: NDArray[np.int64]) -> Iterator[Lead]:
        features, bins = len(self._features), self._bins[rows].ravel()
        histograms = np.array([np.bincount(bins, side.repeat(features), features * _BINS) for side in counts])
        running = histograms.reshape(2, features, _BINS)[..., :_MISSING].cumsum(axis=2)
        below = running[..., :-1]
        # Axes: below or at least, feature, threshold.
        promises = self._promise(
            parent, np.stack([below, running[..., -1:] - below], axis=1), _LOG_TRIES_PER_CONDITION
        )
        for column, (feature, thresholds) in enumerate(zip(self._features, self._thresholds, strict=True)):
            options = promises[:, column, : len(thresholds)]
            if options.size:
                at_least, position = divmod(int(options.argmax()), len(thresholds))
                condition = Comparison(feature, float(thresholds[position]), bool(at_least))
                yield parent.narrowed(condition, float(options.max()), _LOG_TRIES_PER_CONDITION)

    def _sets(self, parent: Lead, rows: NDArray[np.intp], counts: NDArray[np.int64]) -> Iterator[Lead]:
        sample = self._sample
        codes = sample.pattern_codes[rows]
        by_pattern = np.array([np.bincount(codes, side, len(sample.patterns)) for side in counts], np.float64)
        yield from self._best_set(
            parent, by_pattern, lambda chosen: AmongPatterns(tuple(sample.patterns[code] for code in chosen))
        )
        if sample.numbers.size:
            yield from self._best_set(
                parent,
                counts.astype(np.float64),
                lambda chosen: AmongOutputs(tuple(sample.outputs[row] for row in rows[chosen])),
            )

    def _best_set(
        self, parent: Lead, counts: NDArray[np.float64], among: Callable[[NDArray[np.intp]], Condition]
    ) -> Iterator[Lead]:
        """Rank the categories by their ratio, and take the best number of them from the top."""
        common = np.flatnonzero(counts.sum(axis=0) >= _RAREST_CATEGORY)
        if not len(common):
            return
        ratios = _lowered(counts[0, common], 1.0) / _raised(counts[1, common], 1.0)
        ranked = common[np.argsort(-ratios, kind="stable")]
        # There are C(m, k) sets of k categories among m, and they overlap far less than thresholds do.
        sizes = np.arange(1, len(ranked) + 1)
        log_tries = _SET_PENALTY * np.log((len(ranked) + 1 - sizes) / sizes).cumsum().clip(min=1)
        promises = self._promise(parent, counts[:, ranked].cumsum(axis=1), log_tries)
        best = promises.argmax()
        yield parent.narrowed(among(ranked[: best + 1]), float(promises[best]), float(log_tries[best]))

    def _promise(
        self, parent: Lead, counts: NDArray[np.float64], log_tries: float | NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The floor that the final test would give, were the true rates a little worse than these counts."""
        doubt = np.sqrt(parent.log_tries + log_tries)
        runs = self._runs[[parent.likelier, 1 - parent.likelier]]
        return self._final.floor(_lowered(counts[0], doubt) / runs[0], _raised(counts[1], doubt) / runs[1])


def _lowered(counts: NDArray[np.float64], deviations: float | NDArray[np.float64]) -> NDArray[np.float64]:
    """A quick lower limit: the square root of a count has a standard deviation of at most about a half."""
    limits: NDArray[np.float64] = np.maximum(np.sqrt(counts) - deviations / 2, 0) ** 2
    return limits


def _raised(counts: NDArray[np.float64], deviations: float | NDArray[np.float64]) -> NDArray[np.float64]:
    limits: NDArray[np.float64] = (np.sqrt(counts + 1) + deviations / 2) ** 2
    return limits
