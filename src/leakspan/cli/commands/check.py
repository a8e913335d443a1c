"""`leakspan check`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.shell import Common, shown
from leakspan.report.document import View


@shown
def command(
    dossier: Annotated[Path, typer.Argument(help="The folder that `run` wrote.", metavar="DIR")],
    common: Common,
    expect: Annotated[
        str | None,
        typer.Option(help="The digest that `run` printed, or a signed page's reference.", metavar="DIGEST"),
    ] = None,
) -> View:
    """Check a dossier's files, ledger, proofs and figures, without the data.

    It exits with 1 if a check fails, or if a release misses the plan's thresholds.
    With --report, the officer's page is drawn again from the findings that were checked.
    """
    from leakspan.dossier import check
    from leakspan.dossier.pages.views import checked_view

    return checked_view(check(dossier, expect=expect))
