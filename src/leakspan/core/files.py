"""Outputs appear whole or not at all, and nothing is overwritten unasked."""

import functools
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

from leakspan.core.errors import InputError
from leakspan.core.leftovers import claimed, is_desktop_litter, partial_name, remove_abandoned
from leakspan.core.limits import Limit
from leakspan.core.options import option

PathLike: TypeAlias = str | os.PathLike[str]

# Listing a folder again for each of its many files would be slow.
_remove_abandoned_once = functools.lru_cache(remove_abandoned)


def read_bytes(path: PathLike, limit: Limit) -> bytes:
    """A whole file, refused without reading it all when it passes `limit`."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(limit.most + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    limit.check(len(content), f"{path} is larger.")
    return content


def read_text(path: PathLike, limit: Limit) -> str:
    """TOML, Python source or a file that leakspan wrote, with any line ends. Data goes through `decoding`.

    Format 1 allows UTF-16 with its mark, UTF-8 and Windows-1252, in that order. Nothing is guessed from the
    letters, so the same file has the same meaning and hash in every release.
    """
    content = read_bytes(path, limit)
    marked = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    for encoding in ("utf-16",) if marked else ("utf-8-sig", "cp1252"):
        try:
            return content.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            continue
    raise InputError(f"{path} is not a text file. Save it as UTF-8.")


def check_output_file(path: PathLike, *, force: bool) -> Path:
    """Refuse now, before any work or charge, a file that could not be written later."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not an ordinary file. Give another name.")
    if os.path.lexists(target) and not force:
        raise _exists(target)
    _check_parent(target)
    return target


def check_output_folder(path: PathLike, *, force: bool, marker: str) -> Path:
    """As `check_output_file`. Even `force` replaces only a folder of ours, known by its file `marker`."""
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"{path} is a file. Give the name of a folder.")
    if target.is_dir() and not all(map(is_desktop_litter, target.iterdir())):
        if not (target / marker).is_file():
            raise InputError(f"{path} holds other files, which would be lost. Give a new or empty folder.")
        if not force:
            raise _exists(Path(path))
    _check_parent(target)
    return target


@contextmanager
def output_file(path: PathLike, *, force: bool) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which takes the place of `path` if the block succeeds."""
    target = check_output_file(path, force=force)
    scratch = partial_name(target)
    try:
        with _explained(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            _remove_abandoned_once(target.absolute().parent)
            yield scratch
            _flush(scratch)
            check_output_file(target, force=force)
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def output_folder(path: PathLike, *, force: bool, marker: str) -> Iterator[Path]:
    """Yield an empty scratch folder, which takes the place of `path` if the block succeeds."""
    target = check_output_folder(path, force=force, marker=marker)
    scratch, replaced = partial_name(target), partial_name(target)
    try:
        with _explained(target), ExitStack() as closing:
            remove_abandoned(target.parent)
            scratch.mkdir(parents=True)
            closing.enter_context(claimed(scratch))
            yield scratch
            for file in filter(Path.is_file, scratch.rglob("*")):
                _flush(file)
            check_output_folder(target, force=force, marker=marker)
            if target.exists():
                target.rename(replaced)
            try:
                scratch.rename(target)
            except BaseException:
                if replaced.exists():
                    replaced.rename(target)
                raise
            shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_text(path: PathLike, text: str, *, force: bool) -> None:
    with output_file(path, force=force) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def _exists(target: Path) -> InputError:
    return InputError(
        f"{target} already exists. Give another name, or pass {option('force', True)} to replace it."
    )


def _check_parent(target: Path) -> None:
    parent = next(folder for folder in target.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {target}: {parent} is not a folder that you may write to.")


def _flush(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())


@contextmanager
def _explained(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}. It was not written.") from error
