"""Progress of long work: to a listener, or on standard error. Silent outside `showing_progress`."""

import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeAlias

from leakspan.core.options import spelt


@dataclass(frozen=True)
class Progress:
    """The work called `label` has `done` so much of its `total`. With no total, it is a step that starts."""

    label: str
    done: float = 0.0
    total: float | None = None


Advance: TypeAlias = Callable[[float], None]
Listener: TypeAlias = Callable[[Progress], object]

_SECONDS_BETWEEN_LINES = 5.0
_shown: ContextVar[bool] = ContextVar("progress shown", default=False)
_listener: ContextVar[Listener | None] = ContextVar("progress listener", default=None)


@contextmanager
def showing_progress(shown: bool = True, *, listener: Listener | None = None) -> Iterator[None]:
    """Report the progress of the work done inside this block, unless `shown` is False.

    Bars with the time left go to standard error. Given a `listener`, nothing is printed: it is called with
    each `Progress`, perhaps from another thread, so it should be quick. If it fails, that is a warning and
    the work goes on, because a release that is stopped after its charge can lose its budget.

    Example:

        >>> with showing_progress(listener=print):
        ...     found = risk("applicants.csv", qi=["birth_date", "postcode"])
    """
    shown_before, listener_before = _shown.set(shown), _listener.set(listener)
    try:
        yield
    finally:
        _shown.reset(shown_before)
        _listener.reset(listener_before)


def announce(message: str) -> None:
    """Say what starts now."""
    if not _shown.get():
        return
    if (listener := _listener.get()) is None:
        print(spelt(message), file=sys.stderr, flush=True)
    else:
        _tell(listener, Progress(spelt(message)))


@contextmanager
def progress(label: str, total: float) -> Iterator[Advance]:
    """Yield a function that any thread may call with the amount just finished. Inner bars stay hidden.

    On a private path `total` must be public: steps, never rows.
    """
    if not _shown.get():
        yield lambda amount: None
        return
    if (listener := _listener.get()) is None:
        display = (_bar if sys.stderr.isatty() else _lines)(label, total)
    else:
        display = _events(listener, label, total)
    with showing_progress(False), display as advance:
        yield advance


def _tell(listener: Listener, event: Progress) -> None:
    try:
        listener(event)
    except Exception as error:
        warnings.warn(f"The progress listener failed, with {error!r}.", RuntimeWarning, stacklevel=2)


@contextmanager
def _events(listener: Listener, label: str, total: float) -> Iterator[Advance]:
    lock, done = threading.Lock(), 0.0

    def advance(amount: float) -> None:
        nonlocal done
        with lock:
            done += amount
            _tell(listener, Progress(label, min(done, total), total))

    advance(0)
    yield advance


@contextmanager
def _bar(label: str, total: float) -> Iterator[Advance]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def _lines(label: str, total: float) -> Iterator[Advance]:
    """The pace is measured from the end of the first step, which also pays for loading and compiling."""
    started = printed = time.monotonic()
    done = first = 0.0

    def advance(amount: float) -> None:
        nonlocal done, first, printed, started
        done += amount
        now = time.monotonic()
        if not first:
            first, started = done, now
        if first < done < total and now - max(printed, started) >= _SECONDS_BETWEEN_LINES:
            printed = now
            left = (now - started) * (total - done) / (done - first)
            print(f"{label}: {done / total:.0%}, about {left:.0f} s left", file=sys.stderr, flush=True)

    yield advance
