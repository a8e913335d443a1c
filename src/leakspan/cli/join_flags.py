"""The flags that give SQL more tables to join."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from leakspan.cli.anonymity_flags import assignments
from leakspan.cli.engine_flags import EngineFlags


def _flag(name: str, description: str, metavar: str) -> Any:
    return typer.Option(name, help=description, metavar=metavar, rich_help_panel="Joins")


@dataclass(frozen=True)
class JoinFlags:
    lookup: Annotated[
        list[str] | None, _flag("--lookup", "A public table that the SQL may join; repeatable.", "NAME=TABLE")
    ] = None
    also: Annotated[
        list[str] | None,
        _flag("--also", "Another private table about the same people; repeatable.", "NAME=TABLE"),
    ] = None
    also_schema: Annotated[
        list[str] | None, _flag("--also-schema", "The schema of that table.", "NAME=SCHEMA")
    ] = None

    def public(self) -> dict[str, dict[str, Path]]:
        """The arguments `lookup` and `also_schema`."""
        stated = {
            "lookup": assignments("--lookup", "NAME=TABLE", self.lookup),
            "also_schema": assignments("--also-schema", "NAME=SCHEMA", self.also_schema),
        }
        return {key: {name: Path(file) for name, file in files.items()} for key, files in stated.items()}

    def private(self, engines: EngineFlags) -> dict[str, Any]:
        """The argument `also`. Those tables lie where the first one does."""
        tables = assignments("--also", "NAME=TABLE", self.also)
        return {name: engines.source(table) for name, table in tables.items()}
