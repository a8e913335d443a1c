"""`leakspan scan`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.fit_flags import NoPerson
from leakspan.cli.shell import Common, shown
from leakspan.cli.table_flags import Country, TableFlags
from leakspan.report.document import View


@shown
def command(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, Excel, Parquet, SAS, SPSS, Stata…")],
    reading: TableFlags,
    common: Common,
    draft: Annotated[Path | None, typer.Option(metavar="SCHEMA", help="Write a schema to check.")] = None,
    schema: Annotated[
        Path | None,
        typer.Option("--schema", metavar="SCHEMA", help="List the cells that depart from this schema."),
    ] = None,
    no_person: NoPerson = False,
    country: Country = None,
) -> View:
    """See how a table is read, find its identifiers, and draft or check its schema."""
    from leakspan.report.views.tables.scan import scan_view
    from leakspan.tables.detection.survey import scan

    result = scan(
        table,
        schema=schema,
        options=reading.options(),
        draft=draft,
        no_person=no_person,
        country=country,
        force=common.force,
    )
    return scan_view(result, draft=draft)
