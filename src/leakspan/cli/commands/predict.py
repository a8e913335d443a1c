"""`leakspan predict`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.shell import Common, names, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.report.document import View


@shown
def command(
    common: Common,
    reading: TableFlags,
    model: Annotated[Path, typer.Argument(help="A folder from `train`.", metavar="DIR")],
    table: Annotated[Path, typer.Argument(help="A table, or an .npz file of features.")],
    out: Annotated[Path, typer.Option(help="Where to write the answers.", metavar="TABLE")],
    keep: Annotated[
        str | None, typer.Option(help="Columns to copy beside the answers.", metavar="COLS")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Answer the second class from this probability.", metavar="P")
    ] = None,
    reasons: Annotated[
        int, typer.Option(help="Give a scorecard's main reasons for each answer.", metavar="N")
    ] = 0,
) -> View:
    """Give a trained model's answer for each row."""
    from leakspan.report.views.models.training import prediction_view
    from leakspan.training import predict

    return prediction_view(
        predict(
            model,
            table,
            keep=names(keep),
            options=reading.options(),
            out=out,
            force=common.force,
            threshold=threshold,
            reasons=reasons,
        )
    )
