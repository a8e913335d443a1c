"""Numba's compiler, with its result kept on disk and the function's type kept."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def cached(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, nogil=True)(function))
    except RuntimeError:
        # No folder can hold the cache, so each process compiles for itself.
        return cast(Function, numba.njit(nogil=True)(function))
