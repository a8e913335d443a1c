"""`leakspan demo`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.shell import Common, shown
from leakspan.report.document import View


@shown
def command(
    common: Common,
    out: Annotated[Path, typer.Option(help="The folder of the dossier.", metavar="DIR")] = Path(
        "demo-dossier"
    ),
    files: Annotated[
        Path | None, typer.Option(help="Only write the demo's table, schema and plan there.", metavar="DIR")
    ] = None,
) -> View:
    """Make and attack each kind of release, on synthetic loan applicants."""
    from leakspan.dossier import demo, write_demo_files
    from leakspan.dossier.pages.views import demo_files_view, dossier_view

    if files is not None:
        return demo_files_view(write_demo_files(files, force=common.force))
    return dossier_view(demo(out=out, language=common.language, seed=common.seed, force=common.force))
