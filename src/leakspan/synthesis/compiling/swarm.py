"""Particle-swarm search for the shares of the budget that maximise a user's utility function.

Every point of the search is already proved private, so the search needs no trust.
"""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from leakspan.core.errors import InputError
from leakspan.core.progress import progress
from leakspan.core.randomness import simulator
from leakspan.synthesis.runtime import drawing_from

Utility: TypeAlias = Callable[[Callable[..., Any]], float]

_PARTICLES = 10
_ROUNDS = 12
_INERTIA, _OWN_PULL, _SWARM_PULL = 0.7, 1.5, 1.5
_LARGEST_LOG_SHARE = 3.0
_DIGITS = 4


@dataclass(frozen=True)
class Tuning:
    """The outcome of tuning.

    `baseline` is the score of the default split, which minimises variance. `shares` is None if nothing beat
    it.
    """

    shares: tuple[float, ...] | None
    score: float
    baseline: float
    seed: int


def tune(
    build: Callable[[Sequence[float] | None], Callable[..., Any]], sites: int, utility: Utility, seed: int
) -> Tuning:
    """`build` gives the mechanism for some shares. All candidates get the same random numbers."""

    def score(shares: Sequence[float] | None) -> float:
        return _score(utility, build(shares), seed)

    baseline = score(None)
    if sites < 2:
        return Tuning(None, baseline, baseline, seed)
    generator = simulator(seed, "swarm")
    positions = generator.uniform(-1.5, 1.5, (_PARTICLES, sites))
    velocities, own_best, own_scores = (
        np.zeros_like(positions),
        positions.copy(),
        np.full(_PARTICLES, -np.inf),
    )
    with progress("Tuning the shares", _ROUNDS) as advance:
        for _ in range(_ROUNDS):
            scores = np.array([score(_shares(position.tolist())) for position in positions])
            better = scores > own_scores
            own_best[better], own_scores[better] = positions[better], scores[better]
            own_pull, swarm_pull = generator.random((2, _PARTICLES, sites))
            velocities *= _INERTIA
            velocities += _OWN_PULL * own_pull * (own_best - positions)
            velocities += _SWARM_PULL * swarm_pull * (own_best[own_scores.argmax()] - positions)
            positions = np.clip(positions + velocities, -_LARGEST_LOG_SHARE, _LARGEST_LOG_SHARE)
            advance(1)
    best = float(own_scores.max())
    if best <= baseline:
        return Tuning(None, baseline, baseline, seed)
    return Tuning(_shares(own_best[own_scores.argmax()].tolist()), best, baseline, seed)


def _shares(position: Sequence[float]) -> tuple[float, ...]:
    total = sum(map(math.exp, position))
    return tuple(round(math.exp(coordinate) / total, _DIGITS) for coordinate in position)


def _score(utility: Utility, mechanism: Callable[..., Any], seed: int) -> float:
    generator = simulator(seed, "noise")

    def draw(scale: Fraction) -> int:
        """The difference of two geometric numbers, which moves smoothly with the scale."""
        first, second = generator.exponential(float(scale), 2)
        return int(first) - int(second)

    try:
        with drawing_from(draw):
            result: object = utility(mechanism)
    except Exception as error:
        raise InputError(
            f"The utility failed with {type(error).__name__}: {error}. It is called with one argument, "
            "the private function, and must return a score."
        ) from error
    if not isinstance(result, numbers.Real) or math.isnan(result):
        raise InputError(f"The utility must return a number, higher for better, not {result!r}.")
    return float(result)
