"""`leakspan init`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.fit_flags import NoPerson
from leakspan.cli.shell import Common, shown
from leakspan.cli.table_flags import Country, TableFlags
from leakspan.report.document import View


@shown
def command(
    table: Annotated[Path, typer.Argument(help="The private table.", metavar="TABLE")],
    reading: TableFlags,
    common: Common,
    out: Annotated[
        Path | None,
        typer.Option(help="The plan's file; by default TABLE.plan.toml, here.", metavar="PLAN.toml"),
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="The column that a model should predict.", metavar="COL")
    ] = None,
    ledger: Annotated[
        str | None, typer.Option(help="The table's one ledger: a file or a URL. Default: TABLE.ledger.db.")
    ] = None,
    no_person: NoPerson = False,
    country: Country = None,
) -> View:
    """Draft a commented plan and a schema for a table."""
    from leakspan.dossier import init
    from leakspan.dossier.pages.views import draft_view

    return draft_view(
        init(
            table,
            out=out,
            label=label,
            ledger=ledger,
            options=reading.options(),
            no_person=no_person,
            country=country,
            force=common.force,
        )
    )
