"""`leakspan embed`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.shell import Common, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.report.document import View


@shown
def command(
    common: Common,
    reading: TableFlags,
    source: Annotated[
        Path,
        typer.Argument(
            help="Images (a folder or an .npz file) or sentences (a table or a .txt file).", metavar="INPUT"
        ),
    ],
    encoder: Annotated[str, typer.Option(help="A Hugging Face model's name, or a folder.", metavar="NAME")],
    out: Annotated[Path, typer.Option(help="The features; reused when up to date.", metavar="FILE.npz")],
    text: Annotated[str | None, typer.Option(help="The column of sentences.", metavar="COL")] = None,
    label: Annotated[str | None, typer.Option(help="The column of labels.", metavar="COL")] = None,
    person: Annotated[
        str | None, typer.Option(help="The column that says whose row it is.", metavar="COL")
    ] = None,
    device: Annotated[str, typer.Option(help="Where PyTorch runs the encoder.")] = "cpu",
) -> View:
    """Turn images or sentences into features, with a pretrained encoder."""
    from leakspan.report.views.models.embedding import embedding_view
    from leakspan.training import embed

    return embedding_view(
        embed(
            source,
            encoder=encoder,
            text=text,
            label=label,
            person=person,
            options=reading.options(),
            device=device,
            out=out,
            force=common.force,
        )
    )
