"""Private selection: the exponential mechanism, and the threshold for publishing unknown keys."""

import bisect
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leakspan.core import checks
from leakspan.core.randomness import Randomness
from leakspan.core.rounding import exact
from leakspan.mechanisms.exact import exponential_coin, first_failure
from leakspan.mechanisms.noise import laplace_tail_start

Numbers: TypeAlias = Sequence[int] | Sequence[Fraction] | NDArray[Any]

_SAFE_INT64 = 2**62


def exponential_choice(
    scores: Numbers, weight: Fraction, randomness: Randomness, multiplicities: Numbers | None = None
) -> int:
    """Index i with probability proportional to multiplicities[i]·exp(weight·scores[i]), exactly.

    If one person moves each score by at most Δ, weight = ε/(2Δ) gives ε-differential privacy and
    ε²/8-zCDP. A multiplicity stands for that many candidates with one score, such as a run of grid points.

    With gap = weight·(best score − score), a candidate's level is its gap rounded down. It is proposed
    with weight (3/8)^level and kept with probability (8/3e)^level·e^(level − gap); the product is e^−gap.
    As 3/8 is just above 1/e, a few proposals suffice however large the grid.
    """
    counts = np.ones(len(scores), np.int64) if multiplicities is None else _exact_array(multiplicities)
    if len(counts) != len(scores) or weight < 0 or np.any(counts < 0) or not np.any(counts > 0):
        raise ValueError("need a weight ≥ 0 and, for each score, a multiplicity ≥ 0; not all may be 0")
    present = np.flatnonzero(counts > 0)
    counts, values = counts[present], _exact_array(scores)[present]
    shortfalls = values.max() - values
    # All the candidates beyond this level weigh less, in the proposal, than the best one alone.
    last_level = int(counts.sum()).bit_length()
    levels = _levels(shortfalls, weight, last_level)
    sizes = np.zeros(last_level + 1, counts.dtype)
    np.add.at(sizes, levels, counts)
    proposal = [int(size) * 3**level * 8 ** (last_level - level) for level, size in enumerate(sizes)]
    level_ends = list(itertools.accumulate(proposal))
    while True:
        level = bisect.bisect_right(level_ends, randomness.below(level_ends[-1]))
        members = np.flatnonzero(levels == level)
        rank = randomness.below(int(sizes[level]))
        chosen = members[np.searchsorted(np.cumsum(counts[members]), rank, side="right")]
        gap = weight * shortfalls.item(chosen)
        if all(_level_coin(randomness) for _ in range(level)) and exponential_coin(gap - level, randomness):
            return int(present[chosen])


def key_threshold(scale: Fraction, max_groups: int, delta: float | Fraction) -> int:
    """The smallest τ ≥ 1 for publishing a key when its count of people plus discrete Laplace noise is ≥ τ.

    A key that only one of two neighbouring tables has is held by one person, who has at most `max_groups`
    keys. Each comes out when its noise reaches τ − 1, so any of them does with probability at most `delta`.
    """
    checks.share("delta", delta, zero=False, one=False)
    return 1 + laplace_tail_start(scale, exact(delta) / checks.whole("max_groups", max_groups, least=1))


def _exact_array(numbers: Numbers) -> NDArray[Any]:
    """64-bit integers where no sum or difference can overflow, and Python's own numbers elsewhere."""
    array = np.asarray(numbers)
    if array.dtype.kind in "iu" and max(int(array.max()), -int(array.min())) * len(array) < _SAFE_INT64:
        return array.astype(np.int64)
    plain = (number.item() if isinstance(number, np.generic) else number for number in numbers)
    return np.array([number if isinstance(number, int) else Fraction(number) for number in plain], object)


def _levels(shortfalls: NDArray[Any], weight: Fraction, last_level: int) -> NDArray[np.intp]:
    """Each weight·shortfall rounded down, and at most `last_level`."""
    if shortfalls.dtype == object or not weight:
        return np.array(np.minimum(shortfalls * weight.numerator // weight.denominator, last_level), np.intp)
    starts = [min(math.ceil(level / weight), 2 * _SAFE_INT64 - 1) for level in range(1, last_level + 1)]
    return np.searchsorted(np.array(starts, np.int64), shortfalls, side="right")


def _level_coin(randomness: Randomness) -> bool:
    """True with probability 8/(3e).

    The rank is odd with probability 1/e, and is 2 or 4 with probability 5/8. Drawing again on those two
    leaves (1/e)/(3/8).
    """
    while (rank := first_failure(1, 1, randomness)) in (2, 4):
        pass
    return rank % 2 == 1
