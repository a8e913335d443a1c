"""δ(ε) of many steps, from the distribution of their summed loss L: δ(ε) = E[max(0, 1 − e^(ε−L))].

The sum is an FFT convolution. Rounding would drown a tail of 1e-12, so the masses are first tilted by
e^(λℓ), which moves the tail of interest into the bulk. Three things could understate δ, and each is
added back: the mass above the grid of a step, the mass above the window of the FFT, and an allowance
for the FFT's rounding. So the profile is an upper bound at every ε, and the tilt only decides where it
is tight.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.optimize import minimize_scalar

from leakspan.accounting.events import Steps
from leakspan.accounting.step_loss import GriddedLoss, Relation, StepLoss
from leakspan.core.arrays import Floats

# A grid spacing of a twentieth of the loss's standard deviation overstates ε by about 0.04 %. A finer grid
# is used as long as it is cheap.
_CELLS_PER_DEVIATION = 25
_CELLS_THAT_ARE_CHEAP = 2**11
_MOST_CELLS = 2**18
_MOST_WINDOW = 2**21
_FINEST_SPACING = 1e-10
_LOG_TAIL_SHARE = math.log(1e-6)
_LOG_OUTSIDE_WINDOW = -30.0
_TRANSFORM_ROUNDING = 8 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Profile:
    """Upper bounds on ln δ at ascending `epsilons`. δ is convex in e^ε, so chords bound it in between."""

    epsilons: Floats
    log_deltas: Floats

    def log_delta(self, epsilon: ArrayLike) -> Floats:
        wanted = np.asarray(epsilon, dtype=np.float64)
        below = np.clip(np.searchsorted(self.epsilons, wanted, side="right") - 1, 0, len(self.epsilons) - 2)
        spacing = self.epsilons[below + 1] - self.epsilons[below]
        offset = np.clip(wanted - self.epsilons[below], 0, spacing)
        share = np.exp(offset - spacing) * np.expm1(-offset) / np.expm1(-spacing)
        with np.errstate(divide="ignore"):
            between = np.logaddexp(
                self.log_deltas[below] + np.log1p(-share), self.log_deltas[below + 1] + np.log(share)
            )
        return np.where(wanted < self.epsilons[0], 0.0, np.minimum(between, 0.0))

    def epsilon(self, log_delta: float) -> float:
        if self.log_deltas[-1] > log_delta:
            return math.inf
        after = int(np.argmax(self.log_deltas <= log_delta))
        if after == 0:
            return max(0.0, float(self.epsilons[0]))
        high, low = self.log_deltas[after - 1], self.log_deltas[after]
        share = math.expm1(log_delta - high) / math.expm1(low - high)
        spacing = self.epsilons[after] - self.epsilons[after - 1]
        return max(0.0, float(self.epsilons[after]) + math.log(share + (1 - share) * math.exp(-spacing)))


def profile_near_delta(phases: Sequence[Steps], relation: Relation, log_delta: float) -> Profile:
    """Tight where ln δ is about `log_delta`."""
    return _profile(
        phases,
        relation,
        log_delta,
        lambda total: total.best_tilt(lambda t: (total.log_moment_bound(t) - log_delta) / t),
    )


def profile_near_epsilon(
    phases: Sequence[Steps], relation: Relation, epsilon: float, log_floor: float
) -> Profile:
    """Tight at `epsilon`, provided that ln δ is above `log_floor` there."""
    return _profile(
        phases,
        relation,
        log_floor,
        lambda total: total.best_tilt(lambda t: total.log_moment_bound(t) - t * epsilon),
    )


def bulk_profile(phases: Sequence[Steps], relation: Relation) -> Profile:
    """Tight to about 1e-9 in δ at every ε, as trade-off curves need."""
    return _profile(phases, relation, math.log(1e-5), lambda total: 0.0)


def _profile(
    phases: Sequence[Steps],
    relation: Relation,
    log_delta: float,
    choose_tilt: Callable[["_TotalLoss"], float],
) -> Profile:
    counts = [phase.count for phase in phases]
    steps = [StepLoss(phase.sampling_rate, phase.noise_multiplier, relation) for phase in phases]
    log_tail = log_delta + _LOG_TAIL_SHARE - math.log(sum(counts))
    deviation = math.sqrt(np.average([step.variance() for step in steps], weights=counts))
    extent = sum(high - low for low, high in (step.extent(log_tail) for step in steps))
    spacing = min(deviation / _CELLS_PER_DEVIATION, extent / _CELLS_THAT_ARE_CHEAP)
    spacing = max(spacing, extent / _MOST_CELLS, _FINEST_SPACING)
    while True:
        total = _TotalLoss([step.on_grid(spacing, log_tail) for step in steps], counts)
        tilt = choose_tilt(total)
        first, last = total.window(tilt)
        if last - first <= _MOST_WINDOW:
            return total.profile(tilt, first, last)
        spacing *= 1.5 * (last - first) / _MOST_WINDOW


class _TotalLoss:
    """The sum of `counts[i]` independent draws from each `grids[i]`."""

    def __init__(self, grids: Sequence[GriddedLoss], counts: Sequence[int]) -> None:
        self._parts = [(grid, grid.losses, count) for grid, count in zip(grids, counts, strict=True)]
        self._spacing = grids[0].spacing
        self._first = sum(count * grid.first for grid, _, count in self._parts)
        self._last = self._first + sum(count * (len(losses) - 1) for _, losses, count in self._parts)

    def cumulant(self, tilt: float) -> float:
        """ln E[e^(tilt·L)], over the finite losses."""
        return sum(count * _log_sum(grid.log_masses + tilt * losses) for grid, losses, count in self._parts)

    def log_moment_bound(self, tilt: float) -> float:
        """ln δ(ε) + tilt·ε is at most this (Canonne, Kamath and Steinke 2020); the best tilt minimises it."""
        return self.cumulant(tilt) - tilt * math.log1p(1 / tilt) - math.log1p(tilt)

    def best_tilt(self, cost: Callable[[float], float]) -> float:
        least, most = 1e-3 / (self._spacing * (self._last - self._first)), 2 / self._spacing
        found = minimize_scalar(
            lambda log_tilt: cost(math.exp(log_tilt)),
            bounds=(math.log(least), math.log(most)),
            method="bounded",
            options={"xatol": 0.02},
        )
        return math.exp(found.x)

    def window(self, tilt: float) -> tuple[int, int]:
        """Grid points beyond which the tilted sum has next to no mass, by Chernoff's bound."""
        at_tilt = self.cumulant(tilt)

        def reach(sign: int) -> int:
            def bound(extra: float) -> float:
                return (self.cumulant(tilt + sign * extra) - at_tilt - _LOG_OUTSIDE_WINDOW) / extra

            return sign * math.ceil(bound(self.best_tilt(bound)) / self._spacing)

        return max(reach(-1), self._first), min(reach(+1), self._last)

    def profile(self, tilt: float, first: int, last: int) -> Profile:
        # Losses below 0 add nothing to δ(ε) for ε ≥ 0.
        points = np.arange(max(first, min(0, last - 1)), last + 1)
        losses = points.astype(np.float64) * self._spacing
        tilted = self._tilted_masses(tilt, fft.next_fast_len(last - first + 1, real=True))
        at_tilt = self.cumulant(tilt)
        log_masses = np.log(tilted[points % len(tilted)]) + at_tilt - tilt * losses

        # δ(ℓ_j) − δ(ℓ_j+1) = (1 − e^−h) Σ_{i>j} m_i e^(ℓ_j+1 − ℓ_i): all positive, so nothing cancels.
        discounted = _log_sums_from_the_end(log_masses[1:] - losses[1:]) + losses[1:]
        log_rises = discounted + math.log(-math.expm1(-self._spacing))
        if last < self._last:
            log_rises = np.append(log_rises, _LOG_OUTSIDE_WINDOW + at_tilt - tilt * losses[-1])
            losses = np.append(losses, self._last * self._spacing)
        log_infinite = np.logaddexp.reduce(
            [math.log(count) + grid.log_infinite for grid, _, count in self._parts]
        )
        return Profile(losses, _log_sums_from_the_end(np.append(log_rises, log_infinite)))

    def _tilted_masses(self, tilt: float, size: int) -> Floats:
        """Upper bounds on the tilted masses, indexed modulo `size`. Wrapping round only adds mass."""
        transform = np.ones(size // 2 + 1, dtype=np.complex128)
        # A relative error in a step's transform is multiplied by the power it is raised to.
        error_growth = np.full(len(transform), math.log2(size))
        for grid, losses, count in self._parts:
            log_tilted = grid.log_masses + tilt * losses
            places = (grid.first + np.arange(len(losses))) % size
            step = fft.rfft(np.bincount(places, np.exp(log_tilted - _log_sum(log_tilted)), size))
            transform *= step**count
            error_growth += count / np.maximum(np.abs(step), _TRANSFORM_ROUNDING)
        allowance = _TRANSFORM_ROUNDING * float(np.mean(np.abs(transform) * error_growth))
        masses: Floats = np.maximum(fft.irfft(transform, size), 0) + allowance
        return masses


def _log_sum(logs: Floats) -> float:
    largest = logs.max()
    # Terms under e^-700 are lost in the sum anyway, and are slow to compute.
    return float(largest + np.log(np.exp(np.maximum(logs - largest, -700)).sum()))


def _log_sums_from_the_end(logs: Floats) -> Floats:
    return np.logaddexp.accumulate(logs[::-1])[::-1]
