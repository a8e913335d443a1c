"""What a training run did, as data. Its cost is worked out separately."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from leakspan.accounting import limits
from leakspan.core import checks
from leakspan.core.rounding import round_down, round_up

_MOST_EXACT_PHASES = 100
_MOST_NOISE = 1e9
_LEAST_NOISE = 1e-6
_LEAST_RATE = 1e-15


@dataclass(frozen=True)
class Steps:
    """`count` steps of the Poisson-sampled Gaussian mechanism.

    Each step includes every unit (usually a person) independently with probability `sampling_rate`, sums
    their contributions, each clipped to norm C, and adds N(0, (`noise_multiplier` × C)²) to each
    coordinate. The multiplier is relative to C under both adjacencies.
    """

    sampling_rate: float
    noise_multiplier: float
    count: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "sampling_rate", checks.share("The sampling rate", self.sampling_rate))
        noise = checks.non_negative("The noise multiplier", self.noise_multiplier)
        object.__setattr__(self, "noise_multiplier", noise)
        object.__setattr__(self, "count", checks.whole("The number of steps", self.count))
        limits.STEPS.check(self.count)


def phases_of(schedule: Iterable[Steps]) -> tuple[Steps, ...]:
    """A shorter schedule that leaks at least as much, with all full-batch steps merged into one.

    Privacy losses add, so order does not matter, and full-batch Gaussian steps compose exactly by adding
    1/σ². Where a setting is rounded, the sampling rate goes up and the noise down. The original step is
    then a post-processing of the new one: add more noise, and sometimes answer with noise alone.
    """
    steps = [step for step in schedule if step.count and step.sampling_rate]
    limits.STEPS.check(sum(step.count for step in steps))
    if any(step.noise_multiplier < _LEAST_NOISE for step in steps):
        return (Steps(1, 0, 1),)
    precision = math.fsum(
        s.count / min(s.noise_multiplier, _MOST_NOISE) ** 2 for s in steps if s.sampling_rate == 1
    )
    sampled = _merged(
        Steps(max(step.sampling_rate, _LEAST_RATE), min(step.noise_multiplier, _MOST_NOISE), step.count)
        for step in steps
        if step.sampling_rate < 1
    )
    if len(sampled) > _MOST_EXACT_PHASES:
        sampled = _merged(
            Steps(round_up(s.sampling_rate), round_down(s.noise_multiplier), s.count) for s in sampled
        )
    limits.PHASES.check(len(sampled))
    return (*sampled, Steps(1, precision**-0.5, 1)) if precision else sampled


def gaussian_shift(phases: Sequence[Steps]) -> float | None:
    """The mean shift μ, under add/remove, when the phases amount to one Gaussian; otherwise None."""
    if not phases:
        return 0.0
    if len(phases) > 1 or phases[0].sampling_rate < 1:
        return None
    noise = phases[0].noise_multiplier
    return math.sqrt(phases[0].count) / noise if noise else math.inf


def _merged(steps: Iterable[Steps]) -> tuple[Steps, ...]:
    counts: Counter[tuple[float, float]] = Counter()
    for step in steps:
        counts[step.sampling_rate, step.noise_multiplier] += step.count
    return tuple(Steps(rate, noise, count) for (rate, noise), count in sorted(counts.items()))
