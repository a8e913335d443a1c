"""Errors in the words of a plan: its file, its keys, and the nearest valid spelling."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from leakspan.core.errors import InputError, LeakspanError, PrivacyError, suggestion
from leakspan.core.options import READING_OPTIONS
from leakspan.ledger.book import is_connection_string
from leakspan.tables.names import require_columns


@contextmanager
def named(*where: object) -> Iterator[None]:
    """Say where in the plan an error arose, and spell its options as the plan's keys. It keeps its type."""
    try:
        yield
    except LeakspanError as error:
        error.locate(tuple(map(str, where)), _key_of_option())
        if isinstance(error, InputError | PrivacyError):
            raise
        # Callers of a plan catch only the two public families, so an engine's failure joins one.
        raise InputError(str(error)) from error


def _key_of_option() -> dict[str, str]:
    from leakspan.dossier.kinds.registry import KINDS  # The kinds import this module.

    return {
        **{key: f"`{key}`" for kind in KINDS for key in kind.wanted.model_fields},
        **{key: f"`{key}` (under [file] in the schema)" for key in READING_OPTIONS},
        "rows": "`audit_rows`",
        "runs": "`audit_runs`",
    }


def existing_file(key: str, folder: Path, name: str) -> Path:
    if is_connection_string(name) and not (folder / name).is_file():
        raise InputError(f"{key}: A plan reads files only. Export the table, or use the single commands.")
    path = folder / name
    may_be_folder = key.partition(".")[0] in ("table", "test", "outside", "also", "lookup")
    if not (path.is_file() or (path.is_dir() and may_be_folder)):
        siblings = sorted(file.name for file in path.parent.glob("*") if file.is_file())
        advice = suggestion(path.name, siblings) if siblings else "Paths start at the plan's folder."
        raise InputError(f"{key}: There is no file {path}. {advice}")
    return path


def check_columns(present: Sequence[str], **keys: Iterable[str] | None) -> None:
    for key, names in keys.items():
        with named(key):
            require_columns(names or (), present)
