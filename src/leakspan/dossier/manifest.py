"""The list of a dossier's files with their hashes, and the one digest that stands for them all."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

from leakspan.core.errors import InputError
from leakspan.core.leftovers import is_desktop_litter
from leakspan.core.stored import read_stored, write_stored
from leakspan.dossier import limits
from leakspan.dossier.layout import FIGURES
from leakspan.tables.folders import parquet_parts

MANIFEST = "manifest.json"
ADDED = "was added"
_KIND, _FORMAT = "dossier manifest", 1


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def table_hash(path: Path) -> str:
    """Of a file, or of the parts of a Parquet folder with their names; empty if there is neither."""
    if not path.is_dir():
        return file_hash(path) if path.is_file() else ""
    parts = (
        f"{file_hash(part.path)} {part.path.relative_to(path).as_posix()}\n" for part in parquet_parts(path)
    )
    return hashlib.sha256("".join(parts).encode(errors="surrogateescape")).hexdigest()


def is_ordinary(path: Path) -> bool:
    """A link could lead out of the folder, and reading a pipe or a device might never end."""
    return path.is_file() and not path.is_symlink()


def seal(folder: Path) -> str:
    """Write the manifest and return the digest, which is the manifest's own SHA-256."""
    write_stored(folder / MANIFEST, _KIND, _FORMAT, {"files": file_hashes(folder)}, force=True)
    return file_hash(folder / MANIFEST)


def file_hashes(folder: Path) -> dict[str, str]:
    return {name: file_hash(path) for name, path in dossier_files(folder).items()}


def listed_hashes(folder: Path) -> dict[str, str]:
    listed = read_stored(folder / MANIFEST, _KIND, _FORMAT).get("files")
    if not isinstance(listed, dict):
        raise InputError(f"{MANIFEST} lists no files.")
    # A dossier sealed on some drives of a Mac lists the system's `._*` files, which copying drops.
    return {name: digest for name, digest in listed.items() if not Path(name).name.startswith("._")}


def is_page(name: str) -> bool:
    return name.lower().endswith((".html", ".htm"))


def reference_of(hashes: Mapping[str, str]) -> str:
    """What ties a signed page to its dossier: one SHA-256 for every file but the pages and their record.

    A page cannot show the digest, which covers that very page. How this is spelt is a stored format.
    """
    lines = (f"{hashes[name]} {name}\n" for name in sorted(hashes) if not is_page(name) and name != FIGURES)
    return hashlib.sha256("".join(lines).encode(errors="surrogateescape")).hexdigest()


def altered_files(folder: Path) -> Iterator[tuple[str, str]]:
    """Each file that differs from the manifest, and how. Names in the manifest are never opened as paths."""
    listed, found = listed_hashes(folder), dossier_files(folder)
    for name in sorted(listed.keys() | found.keys()):
        if name not in found:
            yield name, "is missing"
        elif name not in listed:
            yield name, ADDED
        elif not is_ordinary(found[name]):
            yield name, "is no longer an ordinary file"
        elif file_hash(found[name]) != listed[name]:
            yield name, "was altered"


def dossier_files(folder: Path) -> dict[str, Path]:
    return {name: path for name, path in _files(folder).items() if not is_desktop_litter(path)}


def litter(folder: Path) -> tuple[str, ...]:
    return tuple(name for name, path in _files(folder).items() if is_desktop_litter(path))


def _files(folder: Path) -> dict[str, Path]:
    entries = list(itertools.islice(folder.rglob("*"), limits.FILES.most + 1))
    limits.FILES.check(len(entries))
    return {
        path.relative_to(folder).as_posix(): path
        for path in sorted(entries)
        if (path.is_symlink() or not path.is_dir()) and path != folder / MANIFEST
    }
