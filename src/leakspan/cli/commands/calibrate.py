"""`leakspan calibrate`."""

from typing import Annotated

import typer

from leakspan.cli.shell import Common, shown
from leakspan.core.guarantee import Adjacency
from leakspan.report.document import View


@shown
def command(
    common: Common,
    epsilon: Annotated[float, typer.Option(help="The target ε.", metavar="E")],
    adjacency: Annotated[Adjacency, typer.Option(help="The adjacency that the target is for.")],
    sampling_rate: Annotated[float, typer.Option(help="The chance that a record joins a step.", metavar="Q")],
    steps: Annotated[int, typer.Option(help="The number of steps.", metavar="T")],
    delta: Annotated[float, typer.Option(help="The δ that goes with the target.", metavar="D")] = 1e-5,
) -> View:
    """Find the least noise with which a DP-SGD run meets a target ε."""
    from leakspan.accounting import calibrate
    from leakspan.report.views.models.accounting import calibration_view

    return calibration_view(
        calibrate(epsilon=epsilon, adjacency=adjacency, sampling_rate=sampling_rate, steps=steps, delta=delta)
    )
