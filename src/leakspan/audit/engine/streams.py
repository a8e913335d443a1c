"""Fast random streams: Gaussian noise and Poisson batches. They are predictable, so for simulation only.

A stream is 16 xoshiro128+ generators (Blackman and Vigna) side by side, stored as a 4 × 16 array of words.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.engine.elementary import log, minimum, sine_and_cosine
from leakspan.audit.engine.vectors import (
    LANES,
    Indices,
    Singles,
    Vector,
    compiled,
    float_bits,
    floats_from_bits,
    inlined,
    kernel,
    load,
    signed_values,
    sqrt,
    store,
)
from leakspan.core.randomness import simulator

Streams: TypeAlias = NDArray[np.uint32]
State: TypeAlias = tuple[Vector, Vector, Vector, Vector]

# Each run has a stream for each purpose, so that what one draws never shifts another's draws.
NOISE, BATCHES, CANARIES, UNSEEN_NOISE = range(4)
_STREAM_SHAPE_PER_RUN = (4, 4, LANES)
_SIGN_BIT = 2**31


def run_streams(seed: int, runs: range) -> Streams:
    """The streams of consecutive runs, indexed by run and purpose. They depend on the run's number alone."""
    source = np.random.PCG64(simulator(seed, "engine").integers(2**63, size=4))
    draws = math.prod(_STREAM_SHAPE_PER_RUN) // 2
    source.advance(runs.start * draws)
    return source.random_raw(len(runs) * draws).view(np.uint32).reshape(len(runs), *_STREAM_SHAPE_PER_RUN)


@inlined
def _open(stream: Streams) -> State:
    return load(stream, (0, 0)), load(stream, (1, 0)), load(stream, (2, 0)), load(stream, (3, 0))


@inlined
def _close(stream: Streams, state: State) -> None:
    store(stream, (0, 0), state[0])
    store(stream, (1, 0), state[1])
    store(stream, (2, 0), state[2])
    store(stream, (3, 0), state[3])


@inlined
def _next_words(state: State) -> tuple[Vector, State]:
    a, b, c, d = state
    words = a + d
    c ^= a
    d ^= b
    return words, (a ^ d, b ^ c, c ^ (b << 9), (d << 11) | (d >> 21))


@inlined
def _log_uniform(words: Vector) -> Vector:
    """The logarithm of a uniform draw from [2**-32, 1]."""
    return log(signed_values(words >> 1) * 2.0**-31 + 2.0**-32)


@kernel
def fill_gaussian(values: Singles, deviation: float, stream: Streams) -> None:
    """Fill whole vectors with N(0, deviation²), by Box and Muller's method. The tails end at 6.66 σ."""
    state = _open(stream)
    for start in range(0, len(values), 2 * LANES):
        radius_words, state = _next_words(state)
        angle_words, state = _next_words(state)
        radius = sqrt(_log_uniform(radius_words) * -2) * deviation
        # The top bit chooses a half of the circle, and the others an angle within it.
        radius = floats_from_bits(float_bits(radius) ^ (angle_words & _SIGN_BIT))
        sine, cosine = sine_and_cosine(signed_values(angle_words << 1) * (math.pi / 2**32))
        store(values, start, radius * sine)
        if start + LANES < len(values):
            store(values, start + LANES, radius * cosine)
    _close(stream, state)


@compiled
def poisson_sample(chosen: Indices, count: int, rate: float, stream: Streams, gaps: Singles) -> int:
    """Take each of range(count) with probability `rate`, into `chosen`. Return how many were taken.

    The gaps between successes of independent coins are geometric, so only the gaps are drawn.
    """
    if rate == 1:
        for index in range(count):
            chosen[index] = index
        return count
    scale = 1 / math.log1p(-rate)
    state = _open(stream)
    taken, index = 0, -1
    while index < count:
        words, state = _next_words(state)
        store(gaps, 0, minimum(_log_uniform(words) * scale, count))
        for lane in range(LANES):
            index += int(gaps[lane]) + 1
            if index < count:
                chosen[taken] = index
                taken += 1
    _close(stream, state)
    return taken
