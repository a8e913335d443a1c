"""Discrete Laplace and Gaussian noise, and bounds on its size.

Releases draw from OpenDP's integer samplers. These take their scale as a float, so every function here
first rounds the scale up to a float. The noise is then never less than was asked, a rehearsal has the same
distribution as a release, and the half-widths describe the noise that is really drawn.
"""

import math
from decimal import Decimal, localcontext
from fractions import Fraction
from statistics import NormalDist

import numpy as np

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.randomness import Randomness
from leakspan.core.rounding import exact, float_above
from leakspan.mechanisms.exact import gaussian_draw, laplace_draw

# OpenDP's integers saturate at 2^63. Up to this scale, a draw gets there with probability below e^−8000.
# Beyond it we use our own sampler, whose integers are unbounded.
_LARGEST_OPENDP_SCALE = 2**50
_LARGEST_SCALE = 10**150
_LARGEST_SUMMED_DEVIATION = 2_000
_DEVIATIONS_SUMMED = 40
_SPARE_DIGITS = 40


def discrete_laplace(scale: Fraction, count: int, randomness: Randomness) -> list[int]:
    """Independent integers z with probability proportional to exp(−|z|/scale).

    Added to integers of L1 sensitivity Δ, they give (Δ/scale)-differential privacy.
    """
    drawn = _drawn_scale(scale)
    if not drawn or not count:
        return [0] * count
    if _suits_opendp(drawn, randomness):
        return _opendp_noise(drawn, count, gaussian=False)
    return [laplace_draw(drawn, randomness) for _ in range(count)]


def discrete_gaussian(variance: Fraction, count: int, randomness: Randomness) -> list[int]:
    """Independent integers z with probability proportional to exp(−z²/(2·variance)).

    Added to integers of L2 sensitivity Δ, they give Δ²/(2·variance)-zCDP.
    """
    deviation = _drawn_deviation(variance)
    if not deviation or not count:
        return [0] * count
    if _suits_opendp(deviation, randomness):
        return _opendp_noise(deviation, count, gaussian=True)
    return [gaussian_draw(deviation**2, randomness) for _ in range(count)]


def laplace_tail_start(scale: Fraction, probability: Fraction) -> int:
    """The smallest n ≥ 0 that `discrete_laplace` reaches or passes with at most this probability.

    With q = exp(−1/scale), P(Z ≥ n) = q^n/(1 + q).
    """
    drawn = _drawn_scale(scale)
    if not drawn:
        return 1
    with localcontext(prec=len(str(math.ceil(drawn))) + _SPARE_DIGITS):
        width = Decimal(drawn.numerator) / drawn.denominator
        allowed = Decimal(probability.numerator) / probability.denominator
        return max(0, math.ceil(-width * (allowed * (1 + (-1 / width).exp())).ln()))


def laplace_half_width(scale: Fraction, alpha: float | Fraction) -> int:
    """The smallest w such that `discrete_laplace` leaves [−w, w] with probability at most `alpha`."""
    checks.share("alpha", alpha, zero=False, one=False)
    return laplace_tail_start(scale, exact(alpha) / 2) - 1


def gaussian_half_width(variance: Fraction, alpha: float | Fraction) -> int:
    """The smallest w such that `discrete_gaussian` leaves [−w, w] with probability at most `alpha`.

    For a small deviation σ, the probabilities are summed. For a large one, the normal tail gives a bound
    that is off by at most one. That is because the total weight is at least σ√(2π), and each integer's
    weight is at most an integral of the curve over an interval of length 1: the interval centred on it,
    where the curve is convex (beyond σ), and the interval before it anywhere.
    """
    level = checks.share("alpha", alpha, zero=False, one=False)
    deviation = _drawn_deviation(variance)
    if deviation > _LARGEST_SUMMED_DEVIATION:
        quantile = Fraction(-NormalDist().inv_cdf(level / 2))
        return math.ceil(deviation * quantile - (Fraction(1, 2) if quantile > 1 else 0))
    if not deviation:
        return 0
    positives = np.arange(1, math.ceil(_DEVIATIONS_SUMMED * deviation) + 2)
    weights = np.exp(-0.5 * (positives / float(deviation)) ** 2)
    outside = 2 * np.cumsum(weights[::-1])[::-1]
    return int(np.argmax(outside <= level * (1 + outside[0])))


def _drawn_scale(scale: Fraction) -> Fraction:
    _check_size(scale, _LARGEST_SCALE)
    return Fraction(float_above(scale))


def _drawn_deviation(variance: Fraction) -> Fraction:
    _check_size(variance, _LARGEST_SCALE**2)
    deviation = math.sqrt(float_above(variance))
    while Fraction(deviation) ** 2 < variance:
        deviation = math.nextafter(deviation, math.inf)
    return Fraction(deviation)


def _check_size(size: Fraction, largest: int) -> None:
    if not 0 <= size <= largest:
        raise InputError(
            f"The scale of noise must lie between 0 and {_LARGEST_SCALE:.0e}. "
            "Ask for a larger epsilon, or narrow the bounds."
        )


def _suits_opendp(scale: Fraction, randomness: Randomness) -> bool:
    # OpenDP draws from its own cryptographic source, so it cannot serve a seeded or substituted one.
    return type(randomness) is Randomness and scale <= _LARGEST_OPENDP_SCALE


def _opendp_noise(scale: Fraction, count: int, *, gaussian: bool) -> list[int]:
    from opendp import domains, measurements, metrics, mod

    # The switch is process-wide, so it is put back for the sake of the user's own OpenDP code.
    was_enabled = "contrib" in mod.GLOBAL_FEATURES
    mod.enable_features("contrib")
    try:
        integers = domains.vector_domain(domains.atom_domain(T="i64"))
        if gaussian:
            add_noise = measurements.make_gaussian(integers, metrics.l2_distance(T="i64"), float(scale))
        else:
            add_noise = measurements.make_laplace(integers, metrics.l1_distance(T="i64"), float(scale))
    finally:
        if not was_enabled:
            mod.disable_features("contrib")
    return [int(draw) for draw in add_noise([0] * count)]
