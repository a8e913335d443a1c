"""A process that does the app's work. Calls come on standard input, and are answered on standard output.

Both ends are leakspan, so they speak in pickles. When its input closes, the worker unwinds as a command does
on Ctrl-C. That is how it is cancelled, and why it never outlives the server.
"""

import _thread
import logging
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from leakspan.app.refusal import Refusal, unexpected
from leakspan.core.errors import LeakspanError
from leakspan.core.progress import showing_progress
from leakspan.report.words import say

SECONDS_TO_UNWIND = 3


class _Forwarded(logging.Handler):
    def __init__(self, send: Callable[[str, object], None]) -> None:
        super().__init__(logging.WARNING)
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send("warning", record.getMessage())


def main() -> None:
    # What a library or the user's code prints or reads must not touch the two pipes.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    calls: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_listen, args=(incoming, calls), daemon=True).start()
    lock = threading.Lock()

    def send(event: str, value: object) -> None:
        message = pickle.dumps((event, value))
        with lock, suppress(BrokenPipeError):
            outgoing.write(message)
            outgoing.flush()

    logging.getLogger("leakspan").addHandler(_Forwarded(send))
    while True:
        with suppress(queue.Empty):
            call = calls.get(timeout=0.2)
            try:
                function, arguments = pickle.loads(call)
                with showing_progress(listener=lambda progress: send("progress", progress)):
                    send("result", function(*arguments))
            except Exception as error:
                send("error", _explained(error))


def _listen(incoming: IO[bytes], calls: "queue.Queue[Any]") -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(incoming))
    _thread.interrupt_main(signal.SIGTERM)
    time.sleep(SECONDS_TO_UNWIND)
    os._exit(1)


def _explained(error: Exception) -> LeakspanError:
    if isinstance(error, LeakspanError):
        return error
    if isinstance(error, MemoryError):
        return Refusal(say("There is not enough memory.", "La mémoire ne suffit pas."))
    traceback.print_tb(error.__traceback__)
    return unexpected(error)


if __name__ == "__main__":
    main()
