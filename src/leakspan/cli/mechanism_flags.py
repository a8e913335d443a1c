"""The flags that `synthesise` and `verify` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from leakspan.synthesis.inputs import Differ

Function = Annotated[
    str, typer.Argument(metavar="FILE.py:FUNCTION", help="The function. It is read, not run.")
]


@dataclass(frozen=True)
class MechanismFlags:
    private: Annotated[
        list[str],
        typer.Option(
            metavar="NAME", help="The parameter that holds the private list. Repeatable for records."
        ),
    ]
    differ: Annotated[
        Differ,
        typer.Option(
            help="What one person can change in it: all values, one value, all in one direction, "
            "or their own record."
        ),
    ]
    assume: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CONDITION", help='A condition on public parameters, such as "N >= 1". Repeatable.'
        ),
    ] = None
    certificate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the proof here, to be checked again later.")
    ] = None
