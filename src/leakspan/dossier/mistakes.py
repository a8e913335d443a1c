"""Errors in the words of a plan: its file, its keys, and the nearest valid spelling."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from leakspan.core.errors import InputError, LeakspanError, PrivacyError, suggestion
from leakspan.dossier.kinds.algorithms.plan import AlgorithmPlan
from leakspan.dossier.kinds.models.plan import ModelPlan
from leakspan.dossier.kinds.statistics.plan import StatisticsPlan
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.ledger.book import is_connection_string
from leakspan.tables.names import require_columns

_FLAG = re.compile(r"(?<![\w'\"-])--([a-z][a-z-]*)")
_CHOICE = re.compile(r"--(method|l-kind) ([a-z]+)")
_KEY_OF_FLAG = {
    **{
        key.replace("_", "-"): f"`{key}`"
        for part in (TablePlan, StatisticsPlan, ModelPlan, AlgorithmPlan)
        for key in part.model_fields
    },
    **{
        key.replace("_", "-"): f"`{key}` (under [file] in the schema)"
        for key in ("separator", "decimal", "encoding", "sheet", "header_row", "date_order")
    },
    "arg": "`arguments`",
    "canary": "`canaries`",
    "hierarchy": "`hierarchies`",
    "rows": "`audit_rows`",
    "runs": "`audit_runs`",
}


@contextmanager
def named(*where: object) -> Iterator[None]:
    """Say where in the plan an error arose. Advice about a command's flag becomes advice about the key."""
    try:
        yield
    except LeakspanError as error:
        kind = PrivacyError if isinstance(error, PrivacyError) else InputError
        raise kind(": ".join([*map(str, where), _with_keys(str(error))])) from error


def _with_keys(message: str) -> str:
    """A command that ends the message is to be typed as it stands."""
    message, *command = message.partition(": leakspan ")
    message = _CHOICE.sub(lambda flag: f'`{flag[1].replace("-", "_")} = "{flag[2]}"`', message)
    return _FLAG.sub(lambda flag: _KEY_OF_FLAG.get(flag[1], flag[0]), message) + "".join(command)


def existing_file(key: str, folder: Path, name: str) -> Path:
    if is_connection_string(name) and not (folder / name).is_file():
        raise InputError(f"{key}: A plan reads files only. Export the table, or use the single commands.")
    path = folder / name
    if not path.is_file():
        siblings = sorted(file.name for file in path.parent.glob("*") if file.is_file())
        advice = suggestion(path.name, siblings) if siblings else "Paths start at the plan's folder."
        raise InputError(f"{key}: There is no file {path}. {advice}")
    return path


def check_columns(present: Sequence[str], **keys: Iterable[str] | None) -> None:
    for key, names in keys.items():
        with named(key):
            require_columns(names or (), present)
