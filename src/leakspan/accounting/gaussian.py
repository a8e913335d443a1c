"""The closed form for telling N(0, 1) from N(μ, 1) (Balle and Wang 2018, Theorem 8)."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_ndtr, ndtri_exp

_BISECTIONS = 60
# Well above the rounding of log_ndtr, relative to its value.
_ROUNDING = 1e-14


def gaussian_log_delta(shift: float, epsilon: ArrayLike) -> NDArray[np.float64]:
    """An upper bound on ln δ(ε), where δ(ε) = Φ(μ/2 − ε/μ) − e^ε Φ(−μ/2 − ε/μ)."""
    epsilons = np.asarray(epsilon, dtype=np.float64)
    if shift == 0 or math.isinf(shift):
        return np.full(epsilons.shape, 0.0 if shift else -np.inf)
    with np.errstate(all="ignore"):
        first = log_ndtr(shift / 2 - epsilons / shift)
        second = log_ndtr(-shift / 2 - epsilons / shift)
        log_ratio = epsilons + second - first - _ROUNDING * (epsilons - second)
        # Where the difference cannot be told from rounding, the first term alone bounds δ.
        bound: NDArray[np.float64] = np.fmin(first, first + np.log(-np.expm1(log_ratio)))
    return bound


def gaussian_epsilon(shift: float, log_delta: float) -> float:
    """An upper bound on the least ε ≥ 0 with ln δ(ε) ≤ `log_delta`."""
    if math.isinf(shift):
        return math.inf
    if gaussian_log_delta(shift, 0.0) <= log_delta:
        return 0.0
    low, high = 0.0, shift * (shift / 2 - float(ndtri_exp(log_delta)))
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (low, middle) if gaussian_log_delta(shift, middle) <= log_delta else (middle, high)
    return high
