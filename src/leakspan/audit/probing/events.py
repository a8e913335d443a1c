"""Events: sets of outputs, stated as a few conditions that a person can read."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.probing.outputs import Output, Pattern, Sample

_MANTISSA_BITS = 53


class Measure(StrEnum):
    LENGTH = auto()
    COUNT_OF_SYMBOL = auto()
    SYMBOL_AT = auto()
    NUMBER = auto()
    REMAINDER = auto()
    LOWEST_BIT = auto()
    SMALLEST = auto()
    LARGEST = auto()
    SUM = auto()
    WEIGHTED_SUM = auto()
    WEIGHTED_TRUTHS = auto()


@dataclass(frozen=True)
class Feature:
    """A figure measured on one output; NaN where the output lacks it. `position` counts from 0."""

    measure: Measure
    position: int = 0
    symbol: str = ""
    weights: tuple[float, ...] = ()

    def of(self, sample: Sample) -> NDArray[np.float64]:
        match self.measure:
            case Measure.LENGTH:
                by_pattern = [len(items) for items in sample.items]
            case Measure.COUNT_OF_SYMBOL:
                by_pattern = [items.count(self.symbol) for items in sample.items]
            case Measure.SYMBOL_AT:
                by_pattern = [
                    self.symbol in items[self.position : self.position + 1] for items in sample.items
                ]
            case Measure.WEIGHTED_TRUTHS:
                total = np.zeros(len(sample.patterns))
                for column, weight in zip(sample.truths.T, self.weights, strict=False):
                    total += weight * column
                return np.take(total, sample.pattern_codes)
            case _:
                return self._of_numbers(sample.numbers)
        values: NDArray[np.float64] = np.array(by_pattern, np.float64)[sample.pattern_codes]
        return values

    def _of_numbers(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        if numbers.shape[1] < max(self.position + 1, len(self.weights)):
            return np.full(len(numbers), np.nan)
        values: NDArray[np.float64] = numbers[:, self.position]
        match self.measure:
            case Measure.REMAINDER:
                values = values % 2
            case Measure.LOWEST_BIT:
                values = _lowest_bit(values)
            case Measure.SMALLEST:
                values = np.fmin.reduce(numbers, axis=1)
            case Measure.LARGEST:
                values = np.fmax.reduce(numbers, axis=1)
            case Measure.SUM | Measure.WEIGHTED_SUM:
                # Column by column, so that an output's sum is rounded alike in every sample.
                weights = self.weights or (1.0,) * numbers.shape[1]
                values = np.where(np.isnan(values), np.nan, 0.0)
                for column, weight in zip(np.nan_to_num(numbers).T, weights, strict=False):
                    values += weight * column
        return values


@dataclass(frozen=True)
class Comparison:
    feature: Feature
    threshold: float
    at_least: bool

    def holds(self, sample: Sample) -> NDArray[np.bool_]:
        values = self.feature.of(sample)
        return values >= self.threshold if self.at_least else values < self.threshold


@dataclass(frozen=True)
class AmongPatterns:
    patterns: tuple[Pattern, ...]

    def holds(self, sample: Sample) -> NDArray[np.bool_]:
        chosen = set(self.patterns)
        held: NDArray[np.bool_] = np.array([one in chosen for one in sample.patterns])[sample.pattern_codes]
        return held


@dataclass(frozen=True)
class AmongOutputs:
    outputs: tuple[Output, ...]

    def holds(self, sample: Sample) -> NDArray[np.bool_]:
        chosen = set(self.outputs)
        return np.array([output in chosen for output in sample.outputs])


Condition: TypeAlias = Comparison | AmongPatterns | AmongOutputs
Event: TypeAlias = tuple[Condition, ...]


def occurrences(event: Event, sample: Sample) -> NDArray[np.int64]:
    """How many runs on each input of the pair met all of the event's conditions."""
    held = np.ones(len(sample.outputs), bool)
    for condition in event:
        held &= condition.holds(sample)
    counts: NDArray[np.int64] = sample.counts[:, held].sum(axis=1)
    return counts


def _lowest_bit(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The exponent of the largest power of two that divides each value."""
    mantissas, exponents = np.frexp(np.nan_to_num(values))
    whole = np.ldexp(mantissas, _MANTISSA_BITS).astype(np.int64)
    places = np.frexp((whole & -whole).astype(np.float64))[1] - 1
    return np.where(whole == 0, np.nan, places + exponents - _MANTISSA_BITS)
