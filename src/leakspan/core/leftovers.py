"""Stray files: a killed run's partial output, and a file browser's own notes."""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PARTIAL = f".partial-{'[0-9a-f]' * 8}-*"
_SECONDS_UNTIL_ABANDONED = 24 * 3600
_DESKTOP_NAMES = {".ds_store", "thumbs.db", "desktop.ini"}
_APPLE_DOUBLE_MARK = b"\x00\x05\x16\x07"


def partial_name(target: Path) -> Path:
    return target.with_name(f".partial-{secrets.token_hex(4)}-{target.name[-100:]}")


@contextmanager
def claimed(folder: Path) -> Iterator[bool]:
    """Lock a folder, and yield whether that worked. The system frees the lock when its process dies."""
    with ExitStack() as closing:
        locked = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                closing.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                locked = True
        yield locked


def remove_abandoned(parent: Path) -> None:
    """Remove partial folders that no live process has claimed, and partial files untouched for a day."""
    for partial in parent.glob(_PARTIAL):
        with suppress(OSError):
            stale = time.time() - partial.lstat().st_mtime > _SECONDS_UNTIL_ABANDONED
            if not partial.is_dir():
                if stale:
                    partial.unlink()
            # An empty folder may be about to be claimed.
            elif stale or any(partial.iterdir()):
                with claimed(partial) as abandoned:
                    if abandoned:
                        shutil.rmtree(partial)


def is_desktop_litter(path: Path) -> bool:
    """What macOS or Windows adds by showing, copying or zipping a folder. `__MACOSX` holds `._*` files."""
    if path.is_symlink() or not path.is_file():
        return False
    if not path.name.startswith("._"):
        return path.name.lower() in _DESKTOP_NAMES
    with path.open("rb") as file:
        return file.read(len(_APPLE_DOUBLE_MARK)) in (_APPLE_DOUBLE_MARK, b"")
