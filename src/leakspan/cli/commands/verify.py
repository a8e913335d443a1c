"""`leakspan verify`."""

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
    claim: Annotated[
        str, typer.Option(help='The privacy loss that is claimed, such as "2 * epsilon".')
    ] = "epsilon",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.py", help="Write the function that was proved here, ready to run."),
    ] = None,
) -> View:
    """Prove that a mechanism is private, or find two neighbouring inputs that show it is not."""
    from leakspan.report.views.algorithms.synthesis import verification_view
    from leakspan.synthesis.request import private_names
    from leakspan.synthesis.verifier import verify

    return verification_view(
        verify(
            function,
            private=private_names(mechanism.private, mechanism.differ)[0],
            differ=mechanism.differ,
            assume=mechanism.assume or (),
            claim=claim,
            certificate=mechanism.certificate,
            out=out,
            force=common.force,
        )
    )
