"""Which figures of an output are worth comparing, and at which thresholds."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.probing.events import Feature, Measure
from leakspan.audit.probing.outputs import Sample

MOST_THRESHOLDS = 48

_MOST_POSITIONS = 24
_MOST_SYMBOLS_COUNTED = 4
_NEGLIGIBLE_VARIANCE = 1e-9
_WEIGHT_DECIMALS = 2
_THRESHOLD_DIGITS = 3
_LOWER_HALF = np.concatenate([np.geomspace(0.001, 0.08, 12), np.linspace(0.11, 0.47, 10)])
_QUANTILES = np.concatenate([_LOWER_HALF, [0.5], 1 - _LOWER_HALF[::-1]])


def features_of(sample: Sample, *, float_bits: bool) -> Iterator[Feature]:
    """Simple features first, since the first of two equally good events is kept."""
    width = sample.numbers.shape[1]
    if width:
        positions = dict.fromkeys([*range(min(width, _MOST_POSITIONS)), width - 1])
        yield from (Feature(Measure.NUMBER, position) for position in positions)
        yield Feature(Measure.REMAINDER)
        if float_bits:
            yield Feature(Measure.LOWEST_BIT)
    if width > 1:
        yield from map(Feature, (Measure.SUM, Measure.SMALLEST, Measure.LARGEST))
        if weights := _discriminant(sample.numbers, sample.counts):
            yield Feature(Measure.WEIGHTED_SUM, weights=weights)
    if len(sample.patterns) > 1:
        commonest = sample.items[np.bincount(sample.pattern_codes, sample.counts.sum(axis=0)).argmax()]
        yield Feature(Measure.LENGTH)
        for symbol in list(dict.fromkeys(commonest))[:_MOST_SYMBOLS_COUNTED]:
            yield Feature(Measure.COUNT_OF_SYMBOL, symbol=symbol)
        for position, symbol in enumerate(commonest[:_MOST_POSITIONS]):
            yield Feature(Measure.SYMBOL_AT, position, symbol)
        by_pattern = np.array([np.bincount(sample.pattern_codes, side) for side in sample.counts])
        if weights := _discriminant(sample.truths, by_pattern):
            yield Feature(Measure.WEIGHTED_TRUTHS, weights=weights)


def thresholds_for(values: NDArray[np.float64], counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Each value but the least, if they are few; otherwise rounded quantiles, dense in the tails."""
    present = ~np.isnan(values)
    distinct, ranks = np.unique(values[present], return_inverse=True)
    if len(distinct) <= MOST_THRESHOLDS:
        return distinct[1:]
    running = np.cumsum(np.bincount(ranks, counts[present]))
    quantiles = distinct[np.searchsorted(running, _QUANTILES * running[-1])]
    spread = np.ptp(quantiles[len(quantiles) // 4 : -len(quantiles) // 4]) or np.ptp(distinct)
    decimals = _THRESHOLD_DIGITS - 1 - math.floor(math.log10(spread))
    return np.unique([round(quantile, decimals) for quantile in quantiles.tolist()])


def _discriminant(numbers: NDArray[np.float64], counts: NDArray[np.number]) -> tuple[float, ...]:
    """Fisher's weights, on the numbers that every output has. They cancel shared noise."""
    shared = numbers[:, ~np.isnan(numbers).any(axis=0)]
    if shared.shape[1] < 2:
        return ()
    shares = counts / counts.sum(axis=1, keepdims=True)
    pooled = shares.mean(axis=0)
    centred = shared - pooled @ shared
    covariance = centred.T @ (centred * pooled[:, None])
    direction = np.linalg.lstsq(covariance, (shares[0] - shares[1]) @ centred, rcond=_NEGLIGIBLE_VARIANCE)[0]
    largest = direction[np.abs(direction).argmax()]
    return tuple((np.round(direction / largest, _WEIGHT_DECIMALS) + 0.0).tolist()) if largest else ()
