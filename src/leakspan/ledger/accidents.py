"""Accidents: failures after a charge that reveal nothing about the noise, so that a retry is free."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from leakspan.core.errors import InputError, LeakspanError

_Exact = TypeVar("_Exact")
_BEFORE_NOISE = "No noise had been drawn."


def before_noise(read: Callable[[], _Exact]) -> _Exact:
    """Call `read`, which draws no noise. If it fails, in any way, that counts as an accident."""
    try:
        return read()
    except Exception as error:
        error.add_note(_BEFORE_NOISE)
        raise


def is_accident(error: BaseException | None) -> bool:
    """Whether memory or the disk failed, or no noise was drawn yet. Other errors may depend on the noise."""
    if error is None:
        return False
    marked = _BEFORE_NOISE in getattr(error, "__notes__", ())
    return marked or isinstance(error, MemoryError | OSError) or is_accident(error.__cause__)


@contextmanager
def saying_what_is_kept(kept: str | None) -> Iterator[None]:
    """Add `kept`, a sentence on what the ledger holds, to an error, so that nobody thinks the budget lost."""
    try:
        yield
    except (LeakspanError, OSError, MemoryError) as error:
        if kept is None:
            raise
        if isinstance(error, OSError):
            raise InputError(f"{error.strerror or 'A file could not be used'}. {kept}") from error
        if isinstance(error, MemoryError):
            error.add_note(kept)
        else:
            error.reword(f"{error.template} {kept}")
        raise


def answer_kept(ledger: str, entry: int | None) -> str | None:
    """Where a paid answer is, and how to get it. None if no entry paid for it."""
    if entry is None:
        return None
    return (
        "The charge and its answer are kept in the ledger. To write the answer out, for free: "
        f"leakspan budget answer {shlex.quote(ledger)} {entry} --out FILE"
    )
