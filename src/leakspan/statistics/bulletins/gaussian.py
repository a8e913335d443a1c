"""Gaussian noise on exact integers, and the zCDP budget ρ that an (ε, δ) buys.

The noise is the discrete Gaussian, so a vector that moves by Δ costs exactly ρ = ‖Δ‖²/2σ² (Canonne, Kamath,
Steinke 2020). Each vector is first multiplied by a whole number that makes σ at least 2^48, which changes no
cost and has two uses. Intervals may use the normal curve. And so may the guarantee, which is about 6 % less
noise than converting ρ:

A discrete Gaussian is within total variation 1/σ² of a true Gaussian that is rounded to an integer. (The
density f differs at an integer from its integral around it by at most ⅛∫|f″| there, ∫|f″| < 1/σ² in all, and
normalising adds as much again.) With true Gaussians the release would be √(2ρ)-Gaussian private, even where
later noise depends on earlier answers (Dong, Roth, Su 2022), and rounding is post-processing. A distance of
t in all adds (1 + e^ε)·t to δ.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leakspan.accounting.gaussian import gaussian_log_delta
from leakspan.core.arrays import Floats
from leakspan.core.randomness import Randomness
from leakspan.core.rounding import exact, round_down
from leakspan.ledger.privacy_filter import largest_rho
from leakspan.mechanisms.noise import discrete_gaussian

# Python's own integers, which cannot overflow.
Exact: TypeAlias = NDArray[Any]

LEAST_DEVIATION = 2**48
# At most 2^24 draws (see `limits.CELLS`), each within 2^-96 of a rounded Gaussian.
_LOG_DISTANCE = -72 * math.log(2)
_DELTA_FOR_DISTANCE = 1e-3
_BISECTIONS = 50
_DIGITS = 6


@dataclass(frozen=True, eq=False)
class Unnoised:
    """All that the sampler is given: private `integers`, and the public `variance` of the noise on each.

    `unit` of them make one of the result.
    """

    integers: Exact
    variance: Fraction
    unit: int

    def noisy(self, randomness: Randomness) -> Floats:
        """The noise is added before any float is formed."""
        draws = discrete_gaussian(self.variance, self.integers.size, randomness)
        noised = [(each + draw) / self.unit for each, draw in zip(self.integers.flat, draws, strict=True)]
        return np.array(noised, np.float64).reshape(self.integers.shape)


def unnoised(integers: Exact, unit: int, variance: Fraction) -> Unnoised:
    """`integers`/`unit`, ready for noise of this `variance`."""
    factor = math.isqrt(math.ceil(LEAST_DEVIATION**2 / (variance * unit**2))) + 1
    return Unnoised(integers * factor, variance * (unit * factor) ** 2, unit * factor)


def rho_budget(epsilon: Fraction, delta: Fraction, *, all_gaussian: bool) -> Fraction:
    """A ρ that is (`epsilon`, `delta`)-private. `all_gaussian` says that `Unnoised` draws all the noise."""
    converted = largest_rho(epsilon, delta)
    log_slack = float(np.logaddexp(0, float(epsilon))) + _LOG_DISTANCE
    if not all_gaussian or log_slack > math.log(delta) + math.log(_DELTA_FOR_DISTANCE):
        return converted
    allowed = math.log(delta) + math.log1p(-_DELTA_FOR_DISTANCE)
    low, high = 0.0, float(epsilon) + 10
    for _ in range(_BISECTIONS):
        shift = (low + high) / 2
        low, high = (shift, high) if gaussian_log_delta(shift, float(epsilon)) <= allowed else (low, shift)
    return max(converted, exact(round_down(low**2 / 2 * (1 - 1e-9), _DIGITS)))
