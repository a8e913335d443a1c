"""The app's folder: what it holds, and the rule that no path leads out of it."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from leakspan.app import limits
from leakspan.app.refusal import Refusal
from leakspan.core.errors import InputError
from leakspan.dossier.manifest import MANIFEST
from leakspan.ledger.book import is_connection_string
from leakspan.report.words import say
from leakspan.tables.sources import SUFFIXES, inner_suffix
from leakspan.tables.toml import read_toml

_DEPTH = 3
_EDITIONS = ".editions.json"
_DOSSIER = re.compile(r"\.dossier-([1-9][0-9]{0,8})")


def inside(root: Path, name: str | Path, *, start: Path | None = None) -> Path:
    """The path `name`, from `start` or else from `root`. It must stay in `root`, as must any link below it.

    The spelling is checked before the disk is asked, since on Windows a path can name another machine.
    """
    if is_connection_string(name):
        raise Refusal(
            say(
                "This plan names a server. The app makes no outside request: run it from the command line.",
                "Ce plan désigne un serveur. L'application ne fait aucune requête extérieure : exécutez-le "
                "en ligne de commande.",
            )
        )
    path = (start or root) / name
    if "\0" not in str(name) and Path(os.path.normpath(path)).is_relative_to(root):
        with suppress(OSError, RuntimeError):
            if path.resolve().is_relative_to(root):
                links = (each for each in _below(path) if each.is_symlink())
                if all(link.resolve().is_relative_to(root) and not link.is_dir() for link in links):
                    return path
    raise Refusal(
        say(
            "{name} leads outside the app's folder. Put a copy in the folder, and name that.",
            "{name} mène hors du répertoire de l'application. Placez-y une copie, et désignez-la.",
            name=str(name),
        )
    )


def _below(path: Path) -> Iterator[Path]:
    with suppress(OSError):  # A title or a label can be too long to be a name.
        yield from path.rglob("*") if path.is_dir() else ()


def name_in(root: Path, path: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def files_in(root: Path) -> list[Path]:
    """The files and Parquet folders of the first few levels, but for links, hidden ones and dossiers."""
    return sorted(filter(None, itertools.islice(_entries(root, _DEPTH), limits.LISTED_ENTRIES.most)))


def _entries(folder: Path, depth: int) -> Iterator[Path | None]:
    """None for each entry that is passed over, so that the search is bounded whatever it finds."""
    folders = []
    with suppress(OSError):
        for path in folder.iterdir():
            if path.name.startswith(".") or path.is_symlink() or not str(path).isprintable():
                yield None
            elif path.is_file() or path.suffix == ".parquet":
                yield path
            elif not any(os.path.exists(path / mark) for mark in (MANIFEST, "pyvenv.cfg")):  # noqa: PTH110
                folders.append(path)
    for path in folders if depth > 1 else ():
        yield None
        yield from _entries(path, depth - 1)


def is_table(path: Path) -> bool:
    return inner_suffix(path) in (*SUFFIXES, ".zip") and not path.name.casefold().endswith(
        (_EDITIONS, MANIFEST)
    )


def table_of_plan(path: Path) -> Path | None:
    """The table that a file names, if it is a plan. A damaged plan is known by its name."""
    if path.suffix != ".toml":
        return None
    try:
        content = read_toml(path)
    except InputError:
        return path if path.name.endswith("plan.toml") else None
    table = content.get("table")
    return Path(os.path.normpath(path.parent / table)) if isinstance(table, str) else None


def dossiers_of(plan: Path) -> dict[int, Path]:
    """The dossiers that the app wrote for a plan, by their number. Each run adds one, and replaces none."""
    stem = plan.stem
    siblings = (path for path in plan.parent.iterdir() if path.name.startswith(stem))
    numbered = ((_DOSSIER.fullmatch(path.name.removeprefix(stem)), path) for path in siblings)
    return dict(sorted((int(found[1]), path) for found, path in numbered if found))


def next_dossier(plan: Path) -> Path:
    return plan.with_name(f"{plan.stem}.dossier-{max(dossiers_of(plan), default=0) + 1}")
