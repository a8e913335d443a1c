"""A folder of Parquet files, as Spark, Hive, pandas and Polars write one: which files make the table."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote_to_bytes

from leakspan.core.errors import InputError
from leakspan.tables.dialect import Format
from leakspan.tables.names import tidy_name
from leakspan.tables.sources import detected_format

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These keep the files of old versions beside the current ones, so each person would be there several times.
_VERSION_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


@dataclass(frozen=True)
class Part:
    """One Parquet file. `partition` holds the cells that its folders name, as in `region=north/`."""

    path: Path
    partition: Mapping[str, str | None] = field(default_factory=dict)


def parquet_parts(path: Path) -> list[Part]:
    """The file itself, or those below a folder. Names that start with `_` or `.` are a writer's scratch."""
    if not path.is_dir():
        return [Part(path)]
    for log, kind in _VERSION_LOGS.items():
        if any(path.glob(log)):
            raise InputError(
                f"{path} is a {kind} table, whose files include old versions of its rows. "
                "Export it as plain Parquet, or pass it as a Spark DataFrame."
            )

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read all of {path}: {error.strerror}. Check its permissions.") from None

    parts = []
    for folder, folders, files in os.walk(path, onerror=refuse):
        folders[:] = sorted(filter(_is_shown, folders))
        partition = dict(_cell(name) for name in Path(folder).relative_to(path).parts if "=" in name)
        paths = (Path(folder, name) for name in sorted(filter(_is_shown, files)))
        parts += [Part(file, partition) for file in paths if detected_format(file) is Format.PARQUET]
    if not parts:
        raise InputError(f"Cannot read {path}: it is a folder, and holds no Parquet file. Check the path.")
    return parts


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and (not name.startswith("_") or "=" in name)


def _cell(folder: str) -> tuple[str, str | None]:
    name, value = (
        unquote_to_bytes(os.fsencode(half)).decode(errors="replace") for half in folder.split("=", 1)
    )
    return tidy_name(name), None if value == _NULL_PARTITION else value
