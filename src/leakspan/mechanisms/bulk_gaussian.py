"""The noise of `rounded_gaussian` for millions of weights: the same sampler, compiled, on a stream cipher.

Given the same random bytes, both return the same draws, so the floating-point argument and the bound on the
sampler's error carry over. The bytes are ChaCha20's, under a fresh 256-bit key from `Randomness` for each
vector. Linux makes its own random bytes with that cipher, so nothing further is assumed.
"""

import functools
import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from numpy.typing import NDArray

from leakspan.core.compiled import cached
from leakspan.core.randomness import Randomness
from leakspan.mechanisms import rounded_gaussian as plain
from leakspan.mechanisms.rounded_gaussian import NoiseGrid

# Few enough for the processor's cache.
_PROPOSALS_AT_ONCE = 2**14
_WORD_BYTES, _PROPOSAL_BYTES = 8, 12
_ZEROS = memoryview(bytes(_PROPOSAL_BYTES * _PROPOSALS_AT_ONCE))
_TOO_CLOSE = -1


def noisy_sum(summed: NDArray[Any], clip: float, grid: NoiseGrid, randomness: Randomness) -> NDArray[Any]:
    """A flat sum of vectors no longer than `clip`, rounded to the grid, plus noise.

    The noise is added to integers. Only the noisy integer is turned back into a float.
    """
    parts = (
        [np.zeros(len(summed), np.int64)] if grid.bits is None else draws(grid.bits, len(summed), randomness)
    )
    noisy, start = np.empty_like(summed), 0
    for noise in parts:
        stop = start + len(noise)
        _add(summed[start:stop], grid.radius / clip, noise, clip / grid.radius, noisy[start:stop])
        start = stop
    return noisy


def draws(bits: int, count: int, randomness: Randomness) -> Iterator[NDArray[np.int64]]:
    """`count` draws of round(2**bits × Z), in parts."""
    # The key is used once, so the nonce need not vary.
    stream = Cipher(algorithms.ChaCha20(randomness.read(32), bytes(16)), None).encryptor()
    while count:
        proposals = min(count + count // 12 + 8, _PROPOSALS_AT_ONCE)
        part = kept_proposals(bits, stream.update(_ZEROS[: _PROPOSAL_BYTES * proposals]), randomness)[:count]
        count -= len(part)
        yield part


def kept_proposals(bits: int, random_bytes: bytes, further: Randomness) -> NDArray[np.int64]:
    """If floats cannot decide some proposal, the plain sampler starts again on the very same bytes."""
    count = len(random_bytes) // _PROPOSAL_BYTES
    words = np.frombuffer(random_bytes, "<i8", count)
    uniforms = np.frombuffer(random_bytes, "<u4", count, _WORD_BYTES * count)
    kept = np.empty(count, np.int64)
    # Numba would keep a global's value in its cache, so the plain sampler's constants are arguments.
    layout = (plain._SLOT_BITS, plain._POSITION_BITS, plain._FRACTION_BITS, plain._UNIFORM_BITS)
    found = _sample(bits, words, uniforms, *_tables(), layout, plain._PEAK_SLOTS, plain._FLOAT_MARGIN, kept)
    if found == _TOO_CLOSE:
        return plain._kept_proposals(bits, count, _Replay(random_bytes, further))
    return kept[:found]


class _Replay(Randomness):
    """The given bytes, and then those of `further`."""

    def __init__(self, given: bytes, further: Randomness) -> None:
        self._given, self._further = io.BytesIO(given), further

    def read(self, count: int) -> bytes:
        drawn = self._given.read(count)
        return drawn + self._further.read(count - len(drawn))


@functools.cache
def _tables() -> tuple[NDArray[np.uint16], NDArray[np.int64], NDArray[np.int64]]:
    """The plain sampler's tables, and for each cell the uniforms that are kept at any position in it.

    The chance is least at the cell's far end. A uniform under that by twice the margin is no close case.
    """
    cell_of_slot, slots = plain._table()
    far_ends = (np.arange(len(slots)) + 1) / 2**plain._CELL_BITS
    least = plain._PEAK_SLOTS * np.exp(-0.5 * far_ends**2) / slots - 2 * plain._FLOAT_MARGIN
    return cell_of_slot.astype(np.uint16), slots, np.floor(least * 2**plain._UNIFORM_BITS).astype(np.int64)


@cached
def _sample(
    bits: int,
    words: NDArray[np.int64],
    uniforms: NDArray[np.uint32],
    cell_of_slot: NDArray[np.uint16],
    slots: NDArray[np.int64],
    surely_kept: NDArray[np.int64],
    layout: tuple[int, int, int, int],
    peak: int,
    margin: float,
    kept: NDArray[np.int64],
) -> int:
    slot_bits, position_bits, fraction_bits, uniform_bits = layout
    used = found = 0
    for word in words:
        slot = (word >> position_bits) & ((1 << slot_bits) - 1)
        if slot >= len(cell_of_slot):
            continue
        cell, uniform = np.int64(cell_of_slot[slot]), np.int64(uniforms[used])
        used += 1
        position = (cell << position_bits) | (word & ((1 << position_bits) - 1))
        if uniform >= surely_kept[cell]:
            x = position / (1 << fraction_bits)
            lead = peak * math.exp(-0.5 * x * x) / slots[cell] - uniform / (1 << uniform_bits)
            if abs(lead) <= margin:
                return _TOO_CLOSE
            if lead < 0:
                continue
        sign = (word >> 63) | 1
        kept[found] = sign * (((position >> (fraction_bits - bits - 1)) + 1) >> 1)
        found += 1
    return found


@cached
def _add(
    summed: NDArray[Any], to_grid: float, noise: NDArray[np.int64], unit: float, noisy: NDArray[Any]
) -> None:
    for place in range(len(noise)):
        noisy[place] = (np.int64(np.rint(np.float64(summed[place]) * to_grid)) + noise[place]) * unit
