"""Reading a checkpoint without running anything that it names."""

from typing import Any

import numpy as np
import torch

from leakspan.core.errors import InputError

_NUMBERS = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")


class _NumberType:
    """Stands in for `numpy.dtype`, whose own unpickling accepts types that hold objects."""

    def __init__(self, code: str, *_: Any) -> None:
        if code not in _NUMBERS:
            raise InputError(f"This checkpoint holds a NumPy value of type {code!r}. Save plain numbers.")
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = (">" if state[1] == ">" else "<") + self.code[-2:]


def _number(kind: _NumberType, content: bytes) -> Any:
    return np.frombuffer(content, kind.code, 1).item()


def read_checkpoint(path: Any, settings: dict[str, Any]) -> Any:
    """Tensors and plain values. A NumPy scalar, such as a score, comes back as a Python number."""
    stand_ins: list[Any] = [
        (_NumberType, "numpy.dtype"),
        (_number, "numpy._core.multiarray.scalar"),
        (_number, "numpy.core.multiarray.scalar"),
    ]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, **{**settings, "weights_only": True})
