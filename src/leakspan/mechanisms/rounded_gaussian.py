"""Gaussian noise for long vectors that is safe in floating point.

Noise added in floating point reveals the sum through its low bits. Here the sum S is a vector of integers,
in units of a public grid, and the release is S + round(Z) = round(S + Z) with Z a true Gaussian. That is a
post-processing of the ordinary Gaussian mechanism, so every figure of the accountant holds for it. (The
discrete Gaussian is a different distribution, which the accountant's curves do not cover.)
"""

import functools
import math
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.randomness import Randomness

LOG_SAMPLER_ERROR = -2000 * math.log(2)
"""The logarithm of a bound on the total variation between one draw and a true rounded Gaussian."""

MOST_CONTRIBUTIONS = 2**29
"""This many contributions of 2**32 units, and noise below 2**56, fit in 64 bits."""

_RADIUS_BITS = 32
_NOISE_MULTIPLIERS = (2.0**-20, 2.0**30)

# A proposal is one 64-bit word: a slot of the table of cells, a sign, and a position inside the cell.
_SLOT_BITS = 16
_POSITION_BITS = 47
_CELL_BITS = 4
_FRACTION_BITS = _POSITION_BITS + _CELL_BITS
_TAIL = 64
_PEAK_SLOTS = 3100
_PROPOSALS_AT_ONCE = 2**13
_UNIFORM_BITS = 32
_FLOAT_MARGIN = 2.0**-30
_FURTHER_BITS = 2048
_PRECISE = Context(prec=700)


@dataclass(frozen=True)
class NoiseGrid:
    """Units in which a contribution has length `radius` at most, and the noise has deviation 2**`bits`.

    The radius is rounded down, so the noise multiplier 2**bits / radius is never below the one asked for.
    `bits` is None when there is no noise.
    """

    radius: int
    bits: int | None

    def noisy(self, total: NDArray[np.int64], randomness: Randomness) -> NDArray[np.float64]:
        """The sum plus noise, divided by `radius`. The noise is added before any conversion to floats."""
        if self.bits is not None:
            total = total + rounded_gaussian(self.bits, len(total), randomness)
        return total / self.radius


def noise_grid(noise_multiplier: float) -> NoiseGrid:
    """The finest grid on which the noise's deviation is a power of two and the radius at most 2**32."""
    if checks.non_negative("noise multiplier", noise_multiplier) == 0:
        return NoiseGrid(2**_RADIUS_BITS, None)
    least, most = _NOISE_MULTIPLIERS
    if not least <= noise_multiplier <= most:
        raise InputError(
            f"The noise multiplier must be between {least:.1g} and {most:.1g}, not {noise_multiplier:g}. "
            "Choose a less extreme ε."
        )
    bits = min(_RADIUS_BITS + math.frexp(noise_multiplier)[1] - 1, _FRACTION_BITS - 1)
    return NoiseGrid(math.floor(2**bits / Fraction(noise_multiplier)), bits)


def sampler_delta(epsilon: float, draws: int) -> float:
    """What `draws` draws add to δ, rounded up.

    The run is within total variation t = draws × error of one with perfect noise, on either table. So
    P(E) ≤ P*(E) + t ≤ e^ε Q*(E) + δ + t ≤ e^ε Q(E) + δ + (1 + e^ε) t.
    """
    logarithm = float(np.logaddexp(0, epsilon)) + math.log(max(draws, 1)) + LOG_SAMPLER_ERROR
    return 1.0 if logarithm >= -1 else math.nextafter(2 * math.exp(logarithm), 1)


def rounded_gaussian(bits: int, count: int, randomness: Randomness) -> NDArray[np.int64]:
    """`count` draws of round(2**bits × Z), for standard normal Z.

    |Z| comes from rejection sampling. [0, 64) is cut into cells of width 1/16, and cell j fills n_j slots of
    a table. A uniform slot and a uniform position x in its cell are kept with probability
    3100 exp(−x²/2) / n_j ≤ 1, so what is kept has a density proportional to exp(−x²/2). The deviation is a
    power of two, so the leading bits of x fix the rounded result exactly.

    This differs from a perfect sampler in two ways. It omits the tail beyond 64, whose mass is below
    2**-2900. And a comparison may stay undecided after 2,048 further bits, with probability below 2**-2070
    per proposal. Hence `LOG_SAMPLER_ERROR`.
    """
    if not 0 <= bits < _FRACTION_BITS:
        raise ValueError(f"bits must be from 0 to {_FRACTION_BITS - 1}, not {bits}")
    draws = np.empty(count, dtype=np.int64)
    filled = 0
    while filled < count:
        missing = count - filled
        kept = _kept_proposals(bits, min(missing + missing // 12 + 8, _PROPOSALS_AT_ONCE), randomness)[
            :missing
        ]
        draws[filled : filled + len(kept)] = kept
        filled += len(kept)
    return draws


def _kept_proposals(bits: int, count: int, randomness: Randomness) -> NDArray[np.int64]:
    cell_of_slot, slots_of_cell = _table()
    words = randomness.words(count).view(np.int64)
    slots = (words >> _POSITION_BITS) & (2**_SLOT_BITS - 1)
    filled = slots < len(cell_of_slot)
    words, cells = words[filled], cell_of_slot[slots[filled]]
    positions = (cells << _POSITION_BITS) | (words & (2**_POSITION_BITS - 1))
    kept = _decide(positions, slots_of_cell[cells], randomness)
    magnitudes = ((positions[kept] >> (_FRACTION_BITS - bits - 1)) + 1) >> 1
    draws: NDArray[np.int64] = np.where(words[kept] < 0, -magnitudes, magnitudes)
    return draws


def _decide(
    positions: NDArray[np.int64], slots: NDArray[np.int64], randomness: Randomness
) -> NDArray[np.bool_]:
    """Which proposals are accepted.

    Floats decide only when neither their rounding error nor the bits not yet drawn (2**-32) could change
    the result. Close cases draw more bits and are decided in high precision.
    """
    uniforms = np.frombuffer(randomness.read(_UNIFORM_BITS // 8 * len(positions)), dtype="<u4")
    chances = _PEAK_SLOTS * np.exp(-0.5 * (positions / 2**_FRACTION_BITS) ** 2) / slots
    leads = chances - uniforms / 2.0**_UNIFORM_BITS
    kept: NDArray[np.bool_] = leads > 0
    for close in np.flatnonzero(np.abs(leads) <= _FLOAT_MARGIN):
        position = _extended(int(positions[close]), _FRACTION_BITS, randomness)
        uniform = _extended(int(uniforms[close]), _UNIFORM_BITS, randomness)
        with localcontext(_PRECISE):
            kept[close] = uniform * int(slots[close]) < _PEAK_SLOTS * (-position * position / 2).exp()
    return kept


def _extended(numerator: int, bits: int, randomness: Randomness) -> Decimal:
    """numerator / 2**bits, with further random binary digits."""
    longer = (numerator << _FURTHER_BITS) | randomness.below(2**_FURTHER_BITS)
    return _PRECISE.divide(longer, 2 ** (bits + _FURTHER_BITS))


@functools.cache
def _table() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The cell of each filled slot, and the number of slots of each cell."""
    cells = np.arange(_TAIL << _CELL_BITS, dtype=np.int64)
    heights = _PEAK_SLOTS * np.exp(-0.5 * (cells / 2**_CELL_BITS) ** 2)
    slots = np.floor(heights + _FLOAT_MARGIN).astype(np.int64) + 1
    return np.repeat(cells, slots), slots
