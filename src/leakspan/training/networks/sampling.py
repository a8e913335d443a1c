"""Poisson sampling with exact coins."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from leakspan.core.randomness import Randomness


def poisson_sample(count: int, rate: float, randomness: Randomness) -> NDArray[np.int64]:
    """Include each number below `count` independently, with probability exactly `rate`. Return them sorted.

    A coin compares a uniform number with the rate, one base-256 digit at a time, and draws a further digit
    only after a tie. A float has finitely many digits, so nothing is rounded: the rate that is sampled is
    the very number that the accountant is given.
    """
    undecided = np.arange(count, dtype=np.int64)
    if rate == 1:
        return undecided
    chosen = np.zeros(count, dtype=np.bool_)
    remainder = Fraction(rate)
    while remainder and len(undecided):
        digit, remainder = divmod(256 * remainder, 1)
        drawn = np.frombuffer(randomness.read(len(undecided)), dtype=np.uint8)
        chosen[undecided[drawn < digit]] = True
        undecided = undecided[drawn == digit]
    return np.flatnonzero(chosen)
