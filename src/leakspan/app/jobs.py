"""Work in other processes, so that no screen waits for it, and a crash or a cancel costs only that work."""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from leakspan.app.refusal import Refusal
from leakspan.app.worker import SECONDS_TO_UNWIND
from leakspan.core.progress import Progress
from leakspan.report.words import say

Returned = TypeVar("Returned")

_STOPPED = say("It was stopped.", "Le calcul a été arrêté.")
_DIED = say(
    "The process ended without an answer, perhaps for lack of memory.",
    "Le processus s'est terminé sans répondre, peut-être faute de mémoire.",
)


def _seen(task: "asyncio.Future[Any]") -> None:
    """An error is for the screen that waits for it. If none does, asyncio must not log its text."""
    if not task.cancelled():
        task.exception()


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()


class Worker:
    """A process that takes one call at a time. It is started when it is needed, and again if it died."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._turn = scratch, asyncio.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self.stopped = False

    async def call(
        self,
        function: Callable[..., Returned],
        *arguments: object,
        hear: Callable[[str, Any], None] = lambda event, value: None,
    ) -> Returned:
        """A caller that gives up while it waits for its turn costs nothing. A call that began runs on."""
        await self._turn.acquire()
        exchange = asyncio.ensure_future(asyncio.to_thread(self._exchange, function, arguments, hear))
        exchange.add_done_callback(_seen)
        exchange.add_done_callback(lambda _: self._turn.release())
        result: Returned = await asyncio.shield(exchange)
        return result

    def stop(self) -> None:
        self.stopped = True
        if self._process is not None and self._process.stdin is not None:
            with suppress(OSError):
                self._process.stdin.close()
            # Compiled code does not notice that it is asked to stop.
            killer = threading.Timer(SECONDS_TO_UNWIND, _end, [self._process])
            killer.daemon = True
            killer.start()

    def wait(self) -> None:
        if self._process is not None:
            self._process.wait()

    def _exchange(self, function: Any, arguments: object, hear: Callable[[str, Any], None]) -> Any:
        call = pickle.dumps((function, arguments))
        if not self.stopped and (self._process is None or self._process.poll() is not None):
            self._process = self._started()
        if self.stopped or self._process is None:
            self.stop()
            raise Refusal(_STOPPED)
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        try:
            pickle.dump(call, self._process.stdin)
            self._process.stdin.flush()
            while (message := pickle.load(self._process.stdout))[0] not in ("result", "error"):
                hear(*message)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            _end(self._process)
            raise Refusal(_STOPPED if self.stopped else _DIED) from None
        if message[0] == "error":
            message[1].reword(message[1].template.replace(f"{self._scratch.parent}{os.sep}", ""))
            raise message[1]
        return message[1]

    def _started(self) -> "subprocess.Popen[bytes]":
        """With -P, no file in the working folder can stand in for a module. Scratch files stay in ours."""
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "leakspan.app.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self._scratch)),
        )


class Job(Generic[Returned]):
    """One call in a process of its own. `key` says what it was started for.

    `steps` are those that began, and `bar` is the progress within the last.
    """

    def __init__(self, scratch: Path, key: Hashable, function: Callable[..., Returned], *arguments: object):
        self.key, self.worker = key, Worker(scratch)
        self.steps: list[str] = []
        self.bar: Progress | None = None
        self.warnings: list[str] = []
        self._task = asyncio.ensure_future(self.worker.call(function, *arguments, hear=self._hear))
        self._task.add_done_callback(_seen)
        self._task.add_done_callback(lambda _: self.worker.stop())

    @property
    def running(self) -> bool:
        return not self._task.done()

    @property
    def failed(self) -> bool:
        return self._task.done() and (self._task.cancelled() or self._task.exception() is not None)

    async def result(self) -> Returned:
        """The job goes on if whoever waits for it leaves."""
        return await asyncio.shield(self._task)

    def cancel(self) -> None:
        self.worker.stop()

    def _hear(self, event: str, value: Any) -> None:
        if event == "warning":
            self.warnings += [] if value in self.warnings else [value]
        elif value.total is None:
            self.steps.append(value.label)
            self.bar = None
        else:
            self.bar = value
