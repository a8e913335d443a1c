"""The flags that `risk`, `anonymise` and `link` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from leakspan.anonymise.models import Distance
from leakspan.cli.fit_flags import NoPerson
from leakspan.cli.shell import names
from leakspan.core.errors import InputError


def column_flag(name: str, description: str, metavar: str = "COLS") -> Any:
    return typer.Option(name, help=description, metavar=metavar, rich_help_panel="Columns")


def assignments(flag: str, form: str, stated: list[str] | None) -> dict[str, str]:
    """The COL=VALUE items of a repeated flag."""
    found: dict[str, str] = {}
    for item in stated or []:
        name, _, value = (part.strip() for part in item.partition("="))
        if not name or not value:
            raise InputError(f"{flag} takes {form}, not {item!r}.")
        if found.setdefault(name, value) != value:
            raise InputError(f"{flag} is given twice for {name!r}. Keep one.")
    return found


@dataclass(frozen=True)
class HierarchyFlags:
    hierarchy: Annotated[
        list[str] | None, column_flag("--hierarchy", "A hierarchy in ARX's format; repeatable.", "COL=FILE")
    ] = None
    hierarchies: Annotated[
        Path | None, column_flag("--hierarchies", "A folder from --export-hierarchies.", "DIR")
    ] = None

    def files(self, columns: tuple[str, ...] = ()) -> dict[str, Path]:
        """The file of each column. Of the folder's, only those for `columns` are taken, if any are named."""
        from leakspan.anonymise.hierarchy import hierarchy_files

        exported = {} if self.hierarchies is None else hierarchy_files(self.hierarchies, columns=columns)
        stated = assignments("--hierarchy", "COL=FILE", self.hierarchy)
        return {
            **exported,
            **{name: Path(file).expanduser() for name, file in stated.items()},
        }


@dataclass(frozen=True)
class MeasureFlags:
    qi: Annotated[str | None, column_flag("--qi", "Quasi-identifiers: what an outsider could know.")] = None
    sensitive: Annotated[str | None, column_flag("--sensitive", "What must not be learnt.")] = None
    person: Annotated[str | None, column_flag("--person", "Count these people, not rows.", "COL")] = None
    no_person: NoPerson = False
    schema: Annotated[Path | None, column_flag("--schema", "Take roles and types from here.", "SCHEMA")] = (
        None
    )
    t_distance: Annotated[Distance, typer.Option(help="How far apart two sensitive values are.")] = (
        Distance.EQUAL
    )
    count_missing: Annotated[
        bool, typer.Option("--count-missing", help="Let an empty sensitive cell count as a value.")
    ] = False

    def arguments(self, hierarchies: HierarchyFlags) -> dict[str, Any]:
        qi, sensitive = names(self.qi), names(self.sensitive)
        files = hierarchies.files(() if self.schema else (*qi, *sensitive))
        return {**vars(self), "qi": qi, "sensitive": sensitive, "hierarchies": files}
