"""Exact samplers: every coin has a rational bias, and no floating-point number is involved.

The methods are those of Canonne, Kamath and Steinke, "The discrete Gaussian for differential privacy"
(2020). Their running time depends on the value drawn; timing is outside the guarantee.
"""

import math
from fractions import Fraction

from leakspan.core.randomness import Randomness


def first_failure(numerator: int, denominator: int, randomness: Randomness) -> int:
    """Flip coins of bias γ/1, γ/2, … for γ = numerator/denominator ≤ 1; the rank of the first that fails.

    The rank passes k with probability γ^k/k!, so it is odd with probability 1 − γ + γ²/2 − … = e^−γ.
    """
    rank = 1
    while randomness.below(denominator * rank) < numerator:
        rank += 1
    return rank


def exponential_coin(exponent: Fraction, randomness: Randomness) -> bool:
    """True with probability e^−exponent, for any exponent ≥ 0."""
    whole, remainder = divmod(exponent.numerator, exponent.denominator)
    if not all(_small_coin(1, 1, randomness) for _ in range(whole)):
        return False
    return _small_coin(remainder, exponent.denominator, randomness)


def laplace_draw(scale: Fraction, randomness: Randomness) -> int:
    """An integer z with probability proportional to exp(−|z|/scale), for a scale above 0."""
    while True:
        magnitude = _geometric(scale.numerator, randomness) // scale.denominator
        negative = randomness.below(2)
        # Zero has two signs; keeping both would double its weight.
        if magnitude or not negative:
            return -magnitude if negative else magnitude


def gaussian_draw(variance: Fraction, randomness: Randomness) -> int:
    """An integer z with probability proportional to exp(−z²/(2·variance)), for a variance above 0."""
    scale = Fraction(math.isqrt(math.floor(variance)) + 1)
    while True:
        proposal = laplace_draw(scale, randomness)
        if exponential_coin((abs(proposal) - variance / scale) ** 2 / (2 * variance), randomness):
            return proposal


def _small_coin(numerator: int, denominator: int, randomness: Randomness) -> bool:
    return first_failure(numerator, denominator, randomness) % 2 == 1


def _geometric(scale: int, randomness: Randomness) -> int:
    """An integer n ≥ 0 with probability proportional to exp(−n/scale)."""
    remainder = randomness.below(scale)
    while not _small_coin(remainder, scale, randomness):
        remainder = randomness.below(scale)
    quotient = 0
    while _small_coin(1, 1, randomness):
        quotient += 1
    return quotient * scale + remainder
