"""What a synthetic table may ask of the data, and what that costs.

The run is a sequence of questions, each chosen from earlier answers. `Curator` refuses any beyond the
`Allowance`. With at most c rows a person, each question is μ-Gaussian differentially private:

- **A measurement** with noise σ has μ = c/σ under add/remove, and √2·c/σ under substitution. A row adds a
  vector with no negative entry and length at most 1 (see `mechanisms.binning`).
- **A choice** with odds exp(w·score) has μ = b·√(π/8), where b = 2cw under add/remove and 4cw under
  substitution. A row moves each score by at most 1, either way, so the log-likelihood ratios lie in an
  interval of length b. The worst such pair has two outcomes, with ratios t and t − b, and its trade-off curve
  has one corner, on the Gaussian curve of μ = g(t) + g(b − t), where g = Φ⁻¹∘logistic. As g is concave above
  0, with slope √(π/8) at 0, μ ≤ b·√(π/8). So substitution doubles a measurement's μ² but quadruples a
  choice's.

The μ² add up, even when each question's share depends on earlier answers, as long as their sum is bounded
beforehand (Smith and Thakurta 2022; Koskela, Tobaben and Honkela 2023). The run is then also μ²/2-zCDP.

Values that are not public are found by a threshold on noisy counts. Those that only one of two neighbours
holds all stay below it, except with probability k = `key_delta`, and their noise is independent of the
rest. So each neighbour's output is, with probability at least 1 − k, that of the run on their common values,
which is Gaussian as above. That adds k to δ, and −ln(1 − k) ≤ 2k to ε.

The sampler is within 2**-2000 a draw of a true Gaussian. A millionth of δ is set aside for that.
"""

import math
from dataclasses import dataclass

from scipy.optimize import brentq

from leakspan.accounting.gaussian import gaussian_epsilon, gaussian_log_delta
from leakspan.core.guarantee import Adjacency
from leakspan.core.rounding import round_down, round_up
from leakspan.ledger.costs import Cost

_CHOOSING_SHARE = 0.08
_KEY_SHARE = 0.2
_SAMPLER_SHARE = 1e-6
# Covers the floating-point error in the curator's sums.
_MARGIN = 1 + 1e-9
_DIGITS = 6


@dataclass(frozen=True)
class Allowance:
    """Caps on the sum of 1/σ² over all measurements, and on the sum of w² over all choices."""

    measuring: float
    choosing: float
    key_delta: float
    max_rows: int

    def shift(self, adjacency: Adjacency) -> float:
        """The μ of the whole run."""
        measured, chosen = _prices(adjacency, self.max_rows)
        return math.sqrt((measured * self.measuring + chosen * self.choosing) * _MARGIN)

    def cost(self, adjacency: Adjacency, delta: float, epsilon: float | None = None) -> Cost:
        """The cost at `delta`. `epsilon` is the figure that the allowance was made for, if it was."""
        shift = self.shift(adjacency)
        if epsilon is None:
            least = gaussian_epsilon(shift, _gaussian_log_delta(delta, self.key_delta))
            epsilon = round_up((least + 2 * self.key_delta) * _MARGIN, _DIGITS)
        rho_delta = round_up(self.key_delta + delta * _SAMPLER_SHARE, _DIGITS)
        return Cost(epsilon, delta, round_up(shift**2 / 2, _DIGITS), rho_delta)


def allowance_for(epsilon: float, delta: float, adjacency: Adjacency, max_rows: int, keys: bool) -> Allowance:
    """The most that (`epsilon`, `delta`) pays for. `keys` says that some values are not public."""
    key_delta = round_down(min(delta * _KEY_SHARE, epsilon / 100), _DIGITS) if keys else 0.0
    rest, log_delta = epsilon - 2 * key_delta, _gaussian_log_delta(delta, key_delta)
    shift = brentq(lambda shift: float(gaussian_log_delta(shift, rest)) - log_delta, 1e-6, 100, xtol=1e-14)
    whole = (shift * (1 - 1e-7)) ** 2
    measured, chosen = _prices(adjacency, max_rows)
    return Allowance(
        round_down(whole * (1 - _CHOOSING_SHARE) / measured, _DIGITS),
        round_down(whole * _CHOOSING_SHARE / chosen, _DIGITS),
        key_delta,
        max_rows,
    )


def _prices(adjacency: Adjacency, max_rows: int) -> tuple[float, float]:
    """The μ² of a measurement with σ = 1, and of a choice with w = 1."""
    squared_distance, score_range = (1, 2) if adjacency is Adjacency.ADD_REMOVE else (2, 4)
    return squared_distance * max_rows**2, math.pi / 8 * (score_range * max_rows) ** 2


def _gaussian_log_delta(delta: float, key_delta: float) -> float:
    return math.log(delta * (1 - _SAMPLER_SHARE) - key_delta)
