"""`leakspan export`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.shell import Common, shown
from leakspan.report.document import View


@shown
def command(
    common: Common,
    model: Annotated[Path, typer.Argument(help="A scorecard's folder, from `train`.", metavar="DIR")],
    out: Annotated[
        Path, typer.Option(help="A .sql file, or a table of points such as .xlsx.", metavar="FILE")
    ],
    table: Annotated[
        str | None, typer.Option(help="The table that the SQL scores.", metavar="NAME", show_default="data")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Answer the second class from this probability.", metavar="P")
    ] = None,
) -> View:
    """Write a scorecard as SQL, or as a table of points."""
    from leakspan.report.views.models.scorecard import export_view
    from leakspan.training import export

    return export_view(export(model, out=out, table=table, threshold=threshold, force=common.force))
