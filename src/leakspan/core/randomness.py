"""The only source of randomness in the package.

Releases draw from `Randomness`. Attacks, whose models never leave, draw from `simulator`.
"""

import hashlib
import os
import secrets

import numpy as np
from numpy.typing import NDArray

from leakspan.core import checks

_SEEDED_BLOCK_BYTES = 4096


class Randomness:
    """The operating system's cryptographic source. It keeps no state, so a fork copies none."""

    rehearsal = False

    def read(self, count: int) -> bytes:
        return os.urandom(count)

    def below(self, bound: int) -> int:
        """An exactly uniform integer in [0, bound), by rejection."""
        if bound < 1:
            raise ValueError(f"bound must be 1 or more, not {bound}")
        bits = (bound - 1).bit_length()
        while True:
            drawn = int.from_bytes(self.read((bits + 7) // 8), "little") & ((1 << bits) - 1)
            if drawn < bound:
                return drawn

    def words(self, count: int) -> NDArray[np.uint64]:
        """`count` uniform 64-bit words."""
        return np.frombuffer(self.read(8 * count), dtype="<u8").copy()

    def permutation(self, count: int) -> NDArray[np.intp]:
        """An exactly uniform order of range(count): random keys are sorted, and redrawn if two tie."""
        while True:
            keys = self.words(count)
            order = np.argsort(keys)
            ranked = keys[order]
            if not np.any(ranked[1:] == ranked[:-1]):
                return order


class Rehearsal(Randomness):
    """A repeatable stream. Whatever is drawn from it must be marked as carrying no guarantee."""

    rehearsal = True

    def __init__(self, seed: int) -> None:
        self._seed = checks.whole("seed", seed)
        self._blocks = 0
        self._unread = b""

    def read(self, count: int) -> bytes:
        if count > len(self._unread):
            block = hashlib.shake_128(f"leakspan {self._seed} {self._blocks}".encode())
            self._unread += block.digest(max(count - len(self._unread), _SEEDED_BLOCK_BYTES))
            self._blocks += 1
        drawn, self._unread = self._unread[:count], self._unread[count:]
        return drawn


def randomness(seed: int | None) -> Randomness:
    """The source for a release: cryptographic, or a rehearsal when a seed is given."""
    return Randomness() if seed is None else Rehearsal(seed)


def simulation_seed(seed: int | None) -> int:
    """The seed of an attack: the one given, or a fresh one that its result can record."""
    return secrets.randbits(48) if seed is None else checks.whole("seed", seed)


def simulator(seed: int, *labels: str | int) -> np.random.Generator:
    """A fast generator for attacks and synthetic data. Different labels give independent streams."""
    path = "/".join(repr(label if isinstance(label, str) else int(label)) for label in (seed, *labels))
    return np.random.default_rng(int.from_bytes(hashlib.sha256(path.encode()).digest(), "little"))
