"""A folder of hierarchy files, one per column, to edit and give back."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_folder, output_folder
from leakspan.core.stored import read_stored, write_stored

_INDEX = "hierarchies.json"
_KIND = "hierarchies"
_FORMAT = 1


def check_hierarchy_folder(folder: PathLike, *, force: bool, spared: Iterable[object]) -> None:
    """The folder is replaced whole, so it must hold none of the paths among `spared`."""
    for path in spared:
        if isinstance(path, str | os.PathLike) and Path(path).resolve().is_relative_to(
            Path(folder).resolve()
        ):
            raise InputError(
                f"Exporting the hierarchies to {folder} would remove {path}. Choose another folder."
            )
    check_output_folder(folder, force=force, marker=_INDEX)


def write_hierarchies(hierarchies: Mapping[str, Hierarchy], folder: PathLike, *, force: bool) -> None:
    """COLUMN.csv for each column, and an index, since not every column name is a valid file name."""
    files: dict[str, str] = {}
    for position, name in enumerate(hierarchies, 1):
        stem = re.sub(r"[^\w-]", "_", name)[:50]
        taken = f"{stem}.csv".casefold() in map(str.casefold, files.values())
        files[name] = f"{stem}.{position}.csv" if taken else f"{stem}.csv"
    with output_folder(folder, force=force, marker=_INDEX) as scratch:
        for name, file in files.items():
            hierarchies[name].write(scratch / file)
        write_stored(scratch / _INDEX, _KIND, _FORMAT, {"files": files}, force=False)


def hierarchy_files(folder: PathLike, *, columns: Collection[str] = ()) -> dict[str, Path]:
    """The hierarchy file of each column, in a `folder` that `anonymise` exported.

    If `columns` names any, only their files are given, so that one folder serves several choices of columns.

    Example:

        >>> edited = hierarchy_files("hierarchies")
        >>> result = anonymise("patients.csv", schema="patients.toml", k=5, hierarchies=edited)
    """
    index = Path(folder) / _INDEX
    files = read_stored(index, _KIND, _FORMAT).get("files")
    if not isinstance(files, dict) or not all(isinstance(file, str) for file in files.values()):
        raise InputError(f"{index} does not list the hierarchy files. Export them again.")
    return {
        name: Path(folder) / Path(file).name for name, file in files.items() if not columns or name in columns
    }
