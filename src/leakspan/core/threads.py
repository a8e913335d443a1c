"""Keeps linear algebra on one thread.

BLAS rounds differently on each number of threads. On small matrices, its other threads also spin for longer
than they work, which can double the CPU time of a fit.
"""

import functools
import importlib
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """The limit is one for the whole process, so it lasts until its last holder has left."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit = ExitStack()

    @functools.cached_property
    def _libraries(self) -> ThreadpoolController:
        # SciPy has a BLAS of its own, and only those that are loaded are found.
        importlib.import_module("scipy.linalg")
        return ThreadpoolController()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


one_blas_thread = _SharedLimit().held
