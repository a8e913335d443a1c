"""The budget of one call, and all the noise that it pays for.

Each step takes 1/`split` of the budget, and the shares never add up to more than 1. They may be chosen from
earlier answers: such a filter is sound for ε (Rogers, Roth, Ullman and Vadhan 2016) and for ρ in zCDP
(Feldman and Zrnic 2021). Which of the two is shared out is settled before the first draw.
"""

import math
from fractions import Fraction

from leakspan.core import checks
from leakspan.core.errors import PrivacyError
from leakspan.ledger.privacy_filter import largest_rho
from leakspan.mechanisms.exact import gaussian_draw
from leakspan.mechanisms.sensitivity import Sensitivity
from leakspan.synthesis.runtime import current_randomness, laplace

_ROOT_UNITS = 10**12


class Spending:
    def __init__(self, epsilon: Fraction, delta: Fraction) -> None:
        self._epsilon, self._left = epsilon, Fraction(1)
        self._rho = largest_rho(epsilon, delta) if delta else Fraction(0)

    def noisy(self, sums: list[int], moved: Sensitivity, split: int) -> list[int]:
        """Laplace noise costs L1/scale in ε, and Gaussian noise L2²/2σ² in ρ. The first step chooses."""
        is_first, share = self._left == 1, self._share(split)
        if not moved.l1:
            return sums
        scale = moved.l1 / (share * self._epsilon)
        variance = moved.l2_squared / (2 * share * self._rho) if self._rho else None
        if variance is not None and (not is_first or variance < 2 * scale**2):
            return [each + gaussian_draw(variance, current_randomness()) for each in sums]
        self._rho = Fraction(0)
        return [each + laplace(scale) for each in sums]

    def epsilon(self, split: int) -> Fraction:
        """The ε that a step with no δ may spend. In zCDP that costs ε²/2."""
        if self._left == 1:
            self._rho = Fraction(0)
        share = self._share(split)
        if not self._rho:
            return share * self._epsilon
        return Fraction(math.isqrt(math.floor(2 * share * self._rho * _ROOT_UNITS**2)), _ROOT_UNITS)

    def _share(self, split: int) -> Fraction:
        share = Fraction(1, checks.whole("split", split, least=1))
        if share > self._left:
            raise PrivacyError(
                "The function asks for more than its budget. Was it edited? Synthesise it again."
            )
        self._left -= share
        return share
