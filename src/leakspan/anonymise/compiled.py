"""Numba's compiler, with the function's type kept."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from leakspan.core.compiled import cached

# Unsigned, so that indexing by them needs no test for a negative position.
Codes: TypeAlias = NDArray[np.uint32]
Function = TypeVar("Function", bound=Callable[..., Any])

# Numba renews a cached function only when its own file changes, though it holds code from these too.
_SHARED_SOURCES = [Path(__file__).with_name(name) for name in ("diversity.py", "models.py", "mondrian.py")]
_SHARED_STAMP = zlib.crc32(b"".join(path.read_bytes() for path in _SHARED_SOURCES))


def compiled(function: Function) -> Function:
    # Numba files its cache under this name, so a change to those sources renews it.
    function.__qualname__ += f"_{_SHARED_STAMP:x}"
    return cached(function)


def inlined(function: Function) -> Function:
    """Inline a helper that runs once per class: passing its arrays would cost more than its work."""
    return cast(Function, numba.njit(inline="always")(function))
