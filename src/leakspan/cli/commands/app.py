"""`leakspan app`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[
        Path, typer.Argument(help="Holds the tables, plans and dossiers. Nothing outside it is touched.")
    ] = Path(),
    port: Annotated[int | None, typer.Option(help="By default, any free one.", metavar="P")] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Open the local app: from a file to a checked dossier, in a browser."""
    from leakspan.app import serve

    serve(folder, port=port, browser=not no_browser)
