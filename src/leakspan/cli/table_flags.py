"""The flags that override how a table is read."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from leakspan.tables.dialect import ReadOptions


def _flag(name: str, description: str, **settings: Any) -> Any:
    return typer.Option(name, help=description, rich_help_panel="Reading the table", **settings)


Country = Annotated[
    str | None, typer.Option("--country", metavar="XX", help="Whose postcodes these are: US, GB, FR…")
]


@dataclass(frozen=True)
class TableFlags:
    separator: Annotated[str | None, _flag("--separator", "The mark between cells: , ; | or tab.")] = None
    decimal: Annotated[str | None, _flag("--decimal", "The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, _flag("--encoding", "Such as utf-8, cp1252 or utf-16.")] = None
    sheet: Annotated[str | None, _flag("--sheet", "The workbook's sheet, by name or position.")] = None
    no_header: Annotated[bool, _flag("--no-header", "The first row is data.")] = False
    header_row: Annotated[int | None, _flag("--header-row", "The header's line, from 1.", min=1)] = None
    date_order: Annotated[str | None, _flag("--date-order", "How 01/02/2024 is read: dmy or mdy.")] = None

    def options(self) -> ReadOptions:
        return ReadOptions(
            separator=self.separator,
            decimal=self.decimal,
            encoding=self.encoding,
            sheet=self.sheet,
            header=False if self.no_header else True if self.header_row else None,
            header_row=self.header_row,
            date_order=self.date_order,
        )
