"""Training a range of runs, in blocks shared out among threads."""

import itertools
import math
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np

from leakspan.audit.engine.block import Block
from leakspan.audit.engine.job import Job
from leakspan.audit.engine.layout import Layout, lay_out
from leakspan.audit.engine.readings import Reader, Reading
from leakspan.audit.engine.vectors import Singles
from leakspan.audit.limits import READING_BYTES
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.progress import Advance
from leakspan.core.threads import one_blas_thread

# Multiplications per call of the compiled loop: about a tenth of a second. Between calls, a thread reports
# progress and notices an interruption.
_PRODUCTS_PER_CALL = 10**9
_PRODUCTS_PER_NOISE_DRAW = 10
_FLOATS_PER_BLOCK = 2**21
_MOST_RUNS_PER_BLOCK = 512


@dataclass(frozen=True, eq=False)
class Readings:
    """`values[i, j]` was read from the i-th run after `steps[j]` steps. Compilation is not in the time."""

    values: Singles
    steps: tuple[int, ...]
    cpu_seconds: float

    @property
    def final(self) -> Singles:
        return self.values[:, -1]


def train_runs(
    job: Job,
    runs: range,
    reading: Reading,
    *,
    at: Sequence[int] | None = None,
    threads: int | None = None,
    advance: Advance | None = None,
) -> Readings:
    """Train the runs with these numbers, and take `reading` after each of the steps `at` (default: the last).

    A run's values depend on the job, its number and `at` alone: not on the other runs, nor on the threads.
    `advance` is called, from any thread, with the number of runs' worth of work just done.
    """
    steps = _checked_steps(job, at)
    threads = checks.whole("threads", numba.config.NUMBA_NUM_THREADS if threads is None else threads, least=1)
    _check_runs(job, runs)
    with one_blas_thread():
        started = time.thread_time()
        layout = lay_out(job)
        reader = reading.reader(layout)
        shape = (len(runs), len(steps), *reader.shape)
        READING_BYTES.check(4 * math.prod(shape), "Read fewer values, steps or runs at a time.")
        values = np.empty(shape, dtype=np.float32)
        cpu_seconds = time.thread_time() - started
        Block(layout, range(0)).train_until(0)  # Compiles the loop, off the clock.

        size = _block_size(layout, reader, steps[-1], math.ceil(len(runs) / threads))
        abandoned = threading.Event()

        def train_block(start: int) -> float:
            block_started = time.thread_time()
            part = slice(start, start + size)
            for work in _train_and_read(layout, runs[part], reader, steps, values[part]):
                if abandoned.is_set():
                    break
                if advance is not None:
                    advance(work)
            return time.thread_time() - block_started

        with ThreadPoolExecutor(threads) as pool:
            try:
                cpu_seconds += sum(pool.map(train_block, range(0, len(runs), size)))
            finally:
                abandoned.set()
    return Readings(values, steps, cpu_seconds)


def _train_and_read(
    layout: Layout, runs: range, reader: Reader, steps: tuple[int, ...], values: Singles
) -> Iterator[float]:
    """Fill `values`, pausing often to yield the number of runs' worth of work just done."""
    block = Block(layout, runs)
    stride = max(_PRODUCTS_PER_CALL // (len(runs) * _products_per_step(layout)), 1)
    for index, (previous, step) in enumerate(itertools.pairwise((0, *steps))):
        for start in range(previous, step, stride):
            until = min(start + stride, step)
            block.train_until(until)
            yield len(runs) * (until - start) / steps[-1]
        values[:, index] = reader.read(block.layers())


def _products_per_step(layout: Layout) -> int:
    """A rough measure of one run's work in one step."""
    settings = layout.setup.settings
    batch = math.ceil(settings.sampling_rate * len(layout.setup.records.labels))
    size = math.prod(settings.first_shape) + math.prod(settings.second_shape)
    return size * (batch + _PRODUCTS_PER_NOISE_DRAW)


def _block_size(layout: Layout, reader: Reader, steps: int, runs_per_thread: int) -> int:
    """How many runs one thread trains at a time: a whole number of stacks.

    A block is large enough to make Python's overhead small, and small enough to keep every thread busy.
    """
    by_time = _PRODUCTS_PER_CALL // (max(steps, 1) * _products_per_step(layout))
    by_memory = _FLOATS_PER_BLOCK // (layout.job.size + reader.room)
    stack = layout.setup.settings.stack
    return stack * max(math.ceil(min(by_time, by_memory, runs_per_thread, _MOST_RUNS_PER_BLOCK) / stack), 1)


def _checked_steps(job: Job, at: Sequence[int] | None) -> tuple[int, ...]:
    last = job.recipe.steps
    steps = (last,) if at is None else tuple(checks.whole("A step to read at", step) for step in at)
    if not steps or steps[-1] > last or any(step >= later for step, later in itertools.pairwise(steps)):
        raise InputError(f"The steps to read at must rise, and lie between 0 and {last}.")
    return steps


def _check_runs(job: Job, runs: range) -> None:
    if not isinstance(runs, range) or runs.step != 1 or runs.start < 0:
        raise InputError(f"The runs must be a range of consecutive numbers, 0 or more, not {runs!r}.")
    if job.members is not None and np.ndim(job.members) == 2 and runs.stop > len(job.members):
        raise InputError(
            f"The members are given for {len(job.members)} runs, so not for run {runs.stop - 1}."
        )
