"""Run a job over numbered runs, in blocks, here or on any `concurrent.futures` executor.

A job is a picklable function from a range of run numbers to arrays with one row per run. A row must
depend on its run number alone. Then it does not matter who computes it, or how often: rows are
filed by number, so a block that a lost worker forces to be repeated is still counted once.
"""

import functools
import os
import pickle
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent import futures
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.execution.checkpoint import Block, Checkpoint
from leakspan.core.errors import InputError, LeakspanError
from leakspan.core.options import option
from leakspan.core.progress import progress

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
Job: TypeAlias = Callable[[range], Arrays]

_FIRST_WAVE, _MOST_IN_FLIGHT = 16, 512
_SECONDS_PER_TASK = 0.5


class WorkersLost(LeakspanError):
    """The executor can finish no more runs."""


@dataclass(frozen=True)
class Finished:
    """The rows of all runs, in order, and the CPU time that they took on all workers and threads."""

    arrays: Arrays
    cpu_seconds: float


@dataclass(frozen=True)
class Runner:
    """Where runs are computed and where they are kept. By default: in this process, and nowhere."""

    executor: futures.Executor | None = None
    checkpoint: Checkpoint | None = None

    def run(self, job: Job, runs: int, *, block: int, key: str, label: str) -> Finished:
        """Runs 0 to `runs` − 1, at most `block` at a time. `key` names this job in the checkpoint."""
        blocks = [] if self.checkpoint is None else self.checkpoint.load(key)
        missing = list(_missing(blocks, runs, block))

        with progress(label, sum(map(len, missing))) as advance:

            def keep(finished: Block) -> None:
                if self.checkpoint is not None:
                    self.checkpoint.save(key, finished)
                blocks.append(finished)
                advance(len(finished.runs))

            if self.executor is None:
                for numbers in missing:
                    keep(_timed(job, numbers))
            else:
                try:
                    _distribute(self.executor, job, deque(missing), keep)
                except (futures.BrokenExecutor, futures.CancelledError) as error:
                    raise WorkersLost(
                        f"The workers were lost before the last run. {self._advice()}"
                    ) from error
        return Finished(_joined(blocks, runs), _cpu_seconds(blocks))

    def _advice(self) -> str:
        if self.checkpoint is None:
            return f"Start them again; {option('checkpoint', 'FILE')} keeps finished runs."
        return f"Finished runs are in {self.checkpoint.path}: start the workers and repeat the command."


def _distribute(
    executor: futures.Executor, job: Job, waiting: deque[range], keep: Callable[[Block], None]
) -> None:
    """Run the waiting blocks on an executor, and pass each finished one to `keep`.

    Each task costs the executor some milliseconds, so quick blocks are grouped into one task. Only a few
    tasks are sent at first, to measure their speed; each one that returns makes room for two more.
    """
    work = functools.partial(_timed_each, job)
    if isinstance(executor, futures.ProcessPoolExecutor):
        _require_picklable(work)
    in_flight: set[futures.Future[list[Block]]] = set()
    room, blocks_per_task = _FIRST_WAVE, 1
    try:
        while waiting or in_flight:
            while waiting and len(in_flight) < room:
                # Towards the end tasks shrink again, so that the workers finish together.
                count = min(blocks_per_task, 1 + len(waiting) // _FIRST_WAVE)
                in_flight.add(executor.submit(work, [waiting.popleft() for _ in range(count)]))
            for future in futures.wait(in_flight, return_when=futures.FIRST_COMPLETED).done:
                for block in future.result():
                    keep(block)
                    blocks_per_task = max(
                        1, int(_SECONDS_PER_TASK / max(block.cpu_stop - block.cpu_start, 1e-3))
                    )
                in_flight.remove(future)
                room = min(room + 1, _MOST_IN_FLIGHT)
    finally:
        # After Ctrl-C or a failure, tasks that had already come back are still worth keeping.
        for future in in_flight:
            if not future.cancel() and future.done() and future.exception() is None:
                for block in future.result():
                    keep(block)


def _require_picklable(work: object) -> None:
    try:
        pickle.dumps(work)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"The job cannot be sent to the workers: {error}. Name your function as FILE.py:FUNCTION."
        ) from error


def _missing(blocks: Iterable[Block], runs: int, size: int) -> Iterator[range]:
    stretches = sorted((block.runs.start, block.runs.stop) for block in blocks)
    reached = 0
    for start, stop in (*stretches, (runs, runs)):
        yield from (range(first, min(first + size, start)) for first in range(reached, start, size))
        reached = max(reached, stop)


def _timed_each(job: Job, blocks: list[range]) -> list[Block]:
    return [_timed(job, runs) for runs in blocks]


def _timed(job: Job, runs: range) -> Block:
    started = time.process_time()
    arrays = {name: np.ascontiguousarray(rows) for name, rows in job(runs).items()}
    if any(len(rows) != len(runs) for rows in arrays.values()):
        raise ValueError("a job must return one row a run")
    return Block(runs, arrays, _process(os.getpid()), started, time.process_time())


@functools.cache
def _process(identifier: int) -> str:
    """A name for this process that a later one with the same id does not share."""
    return f"{identifier}-{time.time_ns()}"


def _joined(blocks: list[Block], runs: int) -> Arrays:
    joined = {name: np.empty((runs, *rows.shape[1:]), rows.dtype) for name, rows in blocks[0].arrays.items()}
    for block in blocks:
        for name, rows in block.arrays.items():
            joined[name][block.runs.start : block.runs.stop] = rows
    return joined


def _cpu_seconds(blocks: Iterable[Block]) -> float:
    """A process's clock covers all its threads, so blocks that overlap on it are counted once."""
    reached: dict[str, float] = defaultdict(float)
    total = 0.0
    for block in sorted(blocks, key=lambda block: block.cpu_start):
        total += max(0.0, block.cpu_stop - max(block.cpu_start, reached[block.process]))
        reached[block.process] = max(reached[block.process], block.cpu_stop)
    return total
