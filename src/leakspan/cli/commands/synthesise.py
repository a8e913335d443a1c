"""`leakspan synthesise`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.mechanism_flags import Function, MechanismFlags
from leakspan.cli.shell import Common, shown
from leakspan.report.document import View


@shown
def command(
    function: Function,
    mechanism: MechanismFlags,
    common: Common,
    out: Annotated[Path, typer.Option(metavar="FILE.py", help="Write the private function here.")],
    sensitivity: Annotated[
        float | None,
        typer.Option(
            help="How far one person can move a value. Without it, the data is whole numbers and 1."
        ),
    ] = None,
    utility: Annotated[
        str | None,
        typer.Option(metavar="FILE.py:FUNCTION", help="Tune the scales for this score. This code is run."),
    ] = None,
) -> View:
    """Turn a plain Python function into a private one with the least noise, and prove it."""
    from leakspan.report.views.algorithms.synthesis import synthesis_view
    from leakspan.synthesis.synthesiser import synthesise

    return synthesis_view(
        synthesise(
            function,
            private=mechanism.private,
            differ=mechanism.differ,
            assume=mechanism.assume or (),
            sensitivity=sensitivity,
            utility=utility,
            out=out,
            certificate=mechanism.certificate,
            seed=common.seed,
            force=common.force,
        )
    )
