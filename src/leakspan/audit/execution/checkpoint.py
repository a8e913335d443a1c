"""Finished runs, kept in one SQLite file. Each block is one transaction, so it is whole or absent.

The file holds scores computed from the private data: it is internal evidence.
"""

import dataclasses
import hashlib
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, output_file
from leakspan.core.randomness import simulation_seed
from leakspan.core.stored import check_format

FORMAT = 1
_KIND = "leakspan checkpoint"
_TABLES = """
CREATE TABLE about (kind TEXT NOT NULL, format INTEGER NOT NULL, identity TEXT NOT NULL, seed TEXT NOT NULL);
CREATE TABLE blocks (
    job TEXT NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL, arrays BLOB NOT NULL,
    process TEXT NOT NULL, cpu_start REAL NOT NULL, cpu_stop REAL NOT NULL, PRIMARY KEY (job, start)
);
"""


@dataclass(frozen=True)
class Block:
    """The rows of consecutive runs, and the CPU clock of the process that made them, before and after."""

    runs: range
    arrays: Mapping[str, NDArray[Any]]
    process: str
    cpu_start: float
    cpu_stop: float


@dataclass(frozen=True)
class Checkpoint:
    """An open checkpoint. `seed` is the one that its runs were made with, and the rest must be."""

    path: Path
    seed: int

    def load(self, job: str) -> list[Block]:
        with _connection(self.path) as connection:
            rows = connection.execute(
                "SELECT start, stop, arrays, process, cpu_start, cpu_stop FROM blocks WHERE job = ?", (job,)
            )
            return [
                Block(range(start, stop), safetensors.numpy.load(arrays), *clock)
                for start, stop, arrays, *clock in rows
            ]

    def save(self, job: str, block: Block) -> None:
        arrays = safetensors.numpy.save(dict(block.arrays))
        clock = (block.process, block.cpu_start, block.cpu_stop)
        with _connection(self.path) as connection:
            connection.execute(
                "INSERT OR IGNORE INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?)",
                (job, block.runs.start, block.runs.stop, arrays, *clock),
            )


def open_checkpoint(path: PathLike, identity: str, seed: int | None) -> Checkpoint:
    """The checkpoint of the work that `identity` fingerprints, made if it does not exist.

    Without a seed, resumed work takes the seed that it began with. The file of other work is refused.
    """
    file, fresh = Path(path), (identity, str(simulation_seed(seed)))
    if not file.exists():
        with output_file(file, force=False) as scratch:
            scratch.touch(mode=0o600)
            with _connection(scratch) as connection:
                connection.executescript(_TABLES)
                connection.execute("INSERT INTO about VALUES (?, ?, ?, ?)", (_KIND, FORMAT, *fresh))
    with _connection(file) as connection:
        kind, version = connection.execute("SELECT kind, format FROM about").fetchone() or (None, None)
        if kind != _KIND:
            raise InputError(f"{path} is not a {_KIND}. Give another name.")
        check_format(path, version, FORMAT)
        # A checkpoint with no finished run has nothing to lose, so a corrected command may take it over.
        connection.execute(
            "UPDATE about SET identity = ?, seed = ? WHERE NOT EXISTS (SELECT 1 FROM blocks)", fresh
        )
        stored_identity, stored_seed = connection.execute("SELECT identity, seed FROM about").fetchone()
    if stored_identity != identity or seed not in (None, int(stored_seed)):
        raise InputError(
            f"{path} holds the runs of other work: the data, the code, a setting or the seed differs. "
            "Repeat the first command as it was, or give another checkpoint."
        )
    return Checkpoint(file, int(stored_seed))


def fingerprint(*values: object) -> str:
    """A digest of plain values, arrays, and dataclasses, tuples and mappings of them."""
    digest = hashlib.sha256()
    for part in _parts(values):
        digest.update(len(part).to_bytes(8, "little") + part)
    return digest.hexdigest()


def _parts(value: object) -> Iterator[bytes]:
    if isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield value.tobytes()
    elif isinstance(value, tuple | list):
        yield f"{len(value)} items".encode()
        for item in value:
            yield from _parts(item)
    elif isinstance(value, Mapping):
        yield from _parts(tuple(value.items()))
    elif dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value) if field.compare]
        yield from _parts((type(value).__name__, *(getattr(value, name) for name in fields)))
    elif isinstance(value, BaseModel):
        yield from _parts(vars(value))
    else:
        yield repr(value).encode()


@contextmanager
def _connection(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path)) as connection, connection:
            yield connection
    except (sqlite3.Error, safetensors.SafetensorError) as error:
        raise InputError(f"Cannot use {path} as a {_KIND}: {error}. Give another name.") from error
