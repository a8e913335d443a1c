"""The flags of the check that comes before a charge."""

from typing import Annotated, TypeAlias

import typer

NoFitCheck: TypeAlias = Annotated[
    bool,
    typer.Option(
        "--no-fit-check", help="Do not check that the table fits its schema: for callers who may not see it."
    ),
]
NoPerson: TypeAlias = Annotated[
    bool, typer.Option("--no-person", help="Each row is a different person, though an identifier repeats.")
]
