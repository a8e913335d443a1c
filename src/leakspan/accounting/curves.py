"""Trade-off curves: the least miss rate that any attacker can have at each false-alarm rate."""

import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leakspan.accounting.accountant import RELATIONS, SHIFT_FACTOR, delta_at
from leakspan.accounting.composition import bulk_profile
from leakspan.accounting.events import Steps, gaussian_shift, phases_of
from leakspan.accounting.gaussian import gaussian_log_delta
from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Adjacency, as_adjacency
from leakspan.core.results import Result

_LARGEST_EPSILON = 700.0
_TABULATED_FALSE_ALARMS = (0.0001, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5)
# The values of ε at which a curve is computed, as fractions of the largest loss. Even steps cover the
# tail, and geometric ones a loss that is concentrated near zero.
_TANGENTS = np.unique(np.concatenate([np.linspace(0, 1, 1000), np.geomspace(1e-5, 1, 1000)]))


@dataclass(frozen=True, eq=False)
class TradeOff(Result):
    """The trade-off curve of a mechanism that is (ε, δ)-private at each pair of `epsilons` and `deltas`.

    Call it on false-alarm rates to get the least miss rates. At a false-alarm rate a, each pair rules out
    miss rates under 1 − δ − e^ε·a and under e^−ε(1 − δ − a) (Kairouz, Oh and Viswanath 2015). Fewer pairs
    or a larger δ only lower the curve, so it is never above the true one.
    """

    epsilons: Floats
    deltas: Floats

    def __call__(self, false_alarms: ArrayLike) -> Floats:
        rates = np.asarray(false_alarms, dtype=np.float64)[..., np.newaxis]
        slopes, heights = np.exp(self.epsilons), 1 - self.deltas
        misses: Floats = np.maximum(heights - slopes * rates, (heights - rates) / slopes).max(
            axis=-1, initial=0
        )
        return misses

    @property
    def best_accuracy(self) -> float:
        """The highest accuracy that any attacker can have, when both data sets are equally likely."""
        return float(1 - np.max((1 - self.deltas) / (1 + np.exp(self.epsilons))))


@dataclass(frozen=True)
class Leakage:
    """Points of the curves: `trade_off` maps false-alarm rates to least miss rates, `delta_at` ε to δ."""

    best_accuracy: float
    trade_off: Mapping[float, float]
    delta_at: Mapping[float, float]


def leakage(schedule: Iterable[Steps], adjacency: Adjacency, epsilons: Iterable[float]) -> Leakage:
    steps = tuple(schedule)
    curve = trade_off(steps, adjacency)
    return Leakage(
        curve.best_accuracy,
        {rate: float(curve(rate)) for rate in _TABULATED_FALSE_ALARMS},
        {epsilon: delta_at(steps, adjacency, epsilon) for epsilon in epsilons},
    )


def trade_off(schedule: Iterable[Steps], adjacency: Adjacency | str) -> TradeOff:
    """The trade-off curve of a `schedule` of steps, under `adjacency` ("add-remove" or "substitute").

    Call the curve on an attacker's false-alarm rates to get the least miss rates that are possible.

    Example:

        >>> curve = trade_off([Steps(0.01, 1.1, 5000)], "substitute")
        >>> curve([0.001, 0.01]), curve.best_accuracy
    """
    return _trade_off(phases_of(schedule), as_adjacency(adjacency))


def claimed_trade_off(epsilon: float, delta: float) -> TradeOff:
    """The curve that a single (ε, δ) implies."""
    if epsilon > _LARGEST_EPSILON:
        return TradeOff(np.zeros(1), np.ones(1))
    return TradeOff(np.array([epsilon], dtype=np.float64), np.array([delta], dtype=np.float64))


@functools.lru_cache(maxsize=256)
def _trade_off(phases: tuple[Steps, ...], adjacency: Adjacency) -> TradeOff:
    if (shift := gaussian_shift(phases)) is not None:
        shift *= SHIFT_FACTOR[adjacency]
        epsilons = _TANGENTS * min(shift * (shift / 2 + 8), _LARGEST_EPSILON)
        log_deltas = gaussian_log_delta(shift, epsilons)
    else:
        profiles = [bulk_profile(phases, relation) for relation in RELATIONS[adjacency]]
        reach = max(profile.epsilons[-2] for profile in profiles)
        epsilons = _TANGENTS * min(max(reach, 0), _LARGEST_EPSILON)
        log_deltas = np.max([profile.log_delta(epsilons) for profile in profiles], axis=0)
    return TradeOff(epsilons, np.minimum(np.exp(log_deltas) + math.ulp(1.0), 1))
