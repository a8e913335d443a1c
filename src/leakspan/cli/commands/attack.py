"""`leakspan attack membership` and `leakspan attack attribute`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from leakspan.cli.shell import Common, names, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.report.document import View

command = typer.Typer(
    help="Attack a trained model with the real records that it saw, and others that it did not.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_DATA, _REFERENCES = "The data", "Reference models"

ModelArgument = Annotated[
    str,
    typer.Argument(
        help="A folder from `train`, a file of predictions, or FILE.py:FUNCTION that returns probabilities.",
        show_default=False,
    ),
]


def _flag(panel: str, name: str, description: str, metavar: str, **settings: Any) -> Any:
    return typer.Option(name, help=description, metavar=metavar, rich_help_panel=panel, **settings)


@dataclass(frozen=True)
class AttackFlags:
    members: Annotated[Path, _flag(_DATA, "--members", "Rows that the model was trained on.", "TABLE")]
    non_members: Annotated[
        Path, _flag(_DATA, "--non-members", "Rows of other people, from the same population.", "TABLE")
    ]
    label: Annotated[str | None, _flag(_DATA, "--label", "The column that the model predicts.", "COL")] = None
    schema: Annotated[
        Path | None, _flag(_DATA, "--schema", "Take types and roles from a schema.", "FILE")
    ] = None
    drop: Annotated[str | None, _flag(_DATA, "--drop", "Columns that the model does not take.", "COLS")] = (
        None
    )
    person: Annotated[str | None, _flag(_DATA, "--person", "Rows that share it are one person.", "COL")] = (
        None
    )
    classes: Annotated[
        str | None,
        _flag(
            _DATA,
            "--classes",
            "The labels, in the order of the model's outputs.",
            "NAMES",
            show_default="sorted",
        ),
    ] = None
    references: Annotated[
        int | None,
        _flag(_REFERENCES, "--references", "How many to train; 0 for none.", "N", show_default="8 to 64"),
    ] = None
    trainer: Annotated[
        str | None,
        _flag(_REFERENCES, "--trainer", "Your training: (data, seed) → model.", "FILE.py:FUNCTION"),
    ] = None
    scheduler: Annotated[
        str | None,
        _flag(_REFERENCES, "--scheduler", "A Dask scheduler. Its workers see the data.", "ADDRESS"),
    ] = None
    checkpoint: Annotated[
        Path | None,
        _flag(_REFERENCES, "--checkpoint", "Keep finished models' answers here, and resume.", "FILE"),
    ] = None

    def arguments(self) -> dict[str, Any]:
        return {**vars(self), "drop": names(self.drop), "classes": names(self.classes) or None}


@command.command()
@shown
def membership(model: ModelArgument, *, attack: AttackFlags, reading: TableFlags, common: Common) -> View:
    """Try to tell who was in the training data: loss, LiRA and RMIA."""
    from leakspan.audit.inference.membership import attack_membership
    from leakspan.report.views.models.inference_membership import membership_view

    result = attack_membership(model, **attack.arguments(), options=reading.options(), seed=common.seed)
    return membership_view(result)


@command.command()
@shown
def attribute(
    model: ModelArgument,
    *,
    secret: Annotated[
        str | None, _flag(_DATA, "--secret", "The column to recover.", "COL", show_default="the label")
    ] = None,
    bands: Annotated[
        int, _flag(_DATA, "--bands", "Guess a number to within one of this many bands.", "N")
    ] = 4,
    attack: AttackFlags,
    reading: TableFlags,
    common: Common,
) -> View:
    """Try to recover one column from the model and the rest of each record."""
    from leakspan.audit.inference.attribute import attack_attribute
    from leakspan.report.views.models.inference_attribute import attribute_view

    result = attack_attribute(
        model, secret=secret, bands=bands, **attack.arguments(), options=reading.options(), seed=common.seed
    )
    return attribute_view(result)
