"""`leakspan synthesise`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from leakspan.cli.anonymity_flags import assignments
from leakspan.cli.mechanism_flags import Function, MechanismFlags
from leakspan.cli.shell import Common, names, shown
from leakspan.core.guarantee import Adjacency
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
    adjacency: Annotated[
        Adjacency | None, typer.Option(help="For records: hide whether a person is there, or what they hold.")
    ] = None,
    schema: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="For records: take bounds and keys from this schema."),
    ] = None,
    bounds: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=LOW,HIGH", help="For records: the bounds of a parameter or column. Repeatable."
        ),
    ] = None,
    keys: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,C", help="For records: its public values. Repeatable."),
    ] = None,
    delta: Annotated[
        float | None,
        typer.Option(help="Allow Gaussian noise where it is less, and measure the error at this δ."),
    ] = None,
    max_groups: Annotated[
        int, typer.Option(help="For records: the most keys that one person counts in.")
    ] = 1,
    max_rows: Annotated[
        int, typer.Option(help="For records: the most rows that one counts for in each.")
    ] = 1,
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
            adjacency=adjacency,
            schema=schema,
            bounds=_listed("--bounds", "NAME=LOW,HIGH", bounds),
            keys=_listed("--keys", "NAME=A,B,C", keys),
            delta=delta,
            max_groups=max_groups,
            max_rows=max_rows,
        )
    )


def _listed(flag: str, form: str, stated: list[str] | None) -> dict[str, Any]:
    return {name: names(items) for name, items in assignments(flag, form, stated).items()}
