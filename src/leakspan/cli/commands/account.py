"""`leakspan account`."""

from typing import Annotated

import typer

from leakspan.cli.shell import Common, shown
from leakspan.core.errors import InputError
from leakspan.report.document import View


@shown
def command(
    common: Common,
    sampling_rate: Annotated[float, typer.Option(help="The chance that a record joins a step.", metavar="Q")],
    noise_multiplier: Annotated[
        float, typer.Option(help="The noise's deviation over the clip norm.", metavar="S")
    ],
    steps: Annotated[int, typer.Option(help="The number of steps.", metavar="T")],
    delta: Annotated[float, typer.Option(help="The δ at which ε is given.", metavar="D")] = 1e-5,
    then: Annotated[
        list[str] | None, typer.Option(help="A further phase of the schedule. Repeatable.", metavar="Q,S,T")
    ] = None,
    at_epsilon: Annotated[
        list[float] | None, typer.Option(help="Also give δ at this ε. Repeatable.", metavar="E")
    ] = None,
) -> View:
    """Work out the ε of a DP-SGD run under add/remove and under substitute adjacency."""
    from leakspan.accounting import Steps, account
    from leakspan.report.views.models.accounting import accounting_view

    phases = [(sampling_rate, noise_multiplier, steps), *map(_phase, then or ())]
    return accounting_view(account([Steps(*phase) for phase in phases], delta=delta), at_epsilon or ())


def _phase(written: str) -> tuple[float, float, int]:
    try:
        rate, noise, steps = written.split(",")
        return float(rate), float(noise), int(steps)
    except ValueError:
        raise InputError(
            f"--then {written!r} is not a sampling rate, a noise multiplier and a number of steps. "
            "Write it like 0.01,1.1,500."
        ) from None
