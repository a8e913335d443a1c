"""The scores of attacks, kept so that their bounds can be worked out again."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakspan.core.stored import read_stored, write_stored

_KIND, _FORMAT = "attack scores", 2


def write_scores(path: Path, sides: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> None:
    write_stored(path, _KIND, _FORMAT, {"attacks": sides}, force=True)


def are_piloted(path: Path) -> bool:
    """Whether pilot runs fixed a threshold. Format 1 has the same layout, and bounds from ranks alone."""
    return bool(read_stored(path, _KIND, _FORMAT)["format"] > 1)


def read_scores(path: Path) -> dict[str, tuple[NDArray[np.float64], NDArray[np.float64]]]:
    attacks = read_stored(path, _KIND, _FORMAT)["attacks"]
    return {
        attack: (np.array(side0, dtype=np.float64), np.array(side1, dtype=np.float64))
        for attack, (side0, side1) in attacks.items()
    }
