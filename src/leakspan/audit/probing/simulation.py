"""The environment in which the user's function runs: fast seeded noise, no printing, and a time limit."""

import itertools
import os
import random
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from fractions import Fraction
from pathlib import Path

import numpy as np

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.core.randomness import Rehearsal, simulator
from leakspan.mechanisms.exact import laplace_draw
from leakspan.synthesis.runtime import Sampler, drawing_from

_BLOCK = 8192
# Beyond this scale a float has too few low bits, and their absence would look like a leak.
_LARGEST_FLOAT_SCALE = 2**32
_GRACE_SECONDS = 30.0
_SECONDS_BETWEEN_ALARMS = 0.1


class _OutOfTime(BaseException):
    """Not an `Exception`, which would be read as one of the function's outputs."""


class CallBudget:
    """A limit on calls and on time. The time left is converted into calls, at the speed seen so far."""

    def __init__(self, calls: int, seconds: float) -> None:
        self.made = 0
        self._calls, self._seconds = calls, seconds
        self._started = time.monotonic()

    @property
    def used(self) -> float:
        """The share used, of the calls or of the time, whichever is larger."""
        return max(self.made / self._calls, (time.monotonic() - self._started) / self._seconds)

    def affordable(self) -> int:
        """How many more calls fit. At least one must have been made, to measure the speed."""
        return max(0, round(self.made / self.used) - self.made)


@contextmanager
def simulated(seed: int, seconds: float) -> Iterator[None]:
    """Seed `leakspan.laplace` and the global generators of Python and NumPy, and put all back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    python_seed, numpy_seed = simulator(seed, "global generators").integers(2**32, size=2).tolist()
    random.seed(python_seed)
    np.random.seed(numpy_seed)
    try:
        with (
            Path(os.devnull).open("w", encoding="utf-8") as nowhere,
            redirect_stdout(nowhere),
            drawing_from(quick_laplace(seed)),
            _stopped_after(2 * seconds + _GRACE_SECONDS),
        ):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def quick_laplace(seed: int) -> Sampler:
    """The discrete Laplace law, as the difference of two exponential draws that are each rounded down."""
    generator, exact_source = simulator(seed, "laplace"), Rehearsal(seed)
    blocks = (generator.standard_exponential(_BLOCK).tolist() for _ in itertools.count())
    exponentials: Iterator[float] = itertools.chain.from_iterable(blocks)

    def draw(scale: Fraction) -> int:
        numerator, denominator = scale.as_integer_ratio()
        width = numerator / denominator
        if width > _LARGEST_FLOAT_SCALE:
            return laplace_draw(scale, exact_source)
        return int(width * next(exponentials)) - int(width * next(exponentials))

    return draw


@contextmanager
def _stopped_after(seconds: float) -> Iterator[None]:
    """Interrupt a function that never returns. Only the main thread can, and only if the alarm is free."""
    main = threading.current_thread() is threading.main_thread()
    if not (main and hasattr(signal, "setitimer")) or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return

    def interrupt(*_: object) -> None:
        raise _OutOfTime

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, _SECONDS_BETWEEN_ALARMS)
        yield
    except _OutOfTime:
        raise InputError(
            f"The function was stopped after {seconds:g} s: it is very slow, or never returns on some "
            f"input. Raise {option('seconds')}, or narrow the inputs with {option('length')} and "
            f"{option('bounds')}."
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
