"""`leakspan attack membership` and `leakspan attack attribute`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from leakspan.cli.shell import Common, names, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.core.errors import InputError
from leakspan.report.document import View
from leakspan.report.words import say

command = typer.Typer(
    help="Attack a trained model with the real records that it saw, and others that it did not.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_DATA, _REFERENCES, _LIMIT = "The data", "Reference models", "For CI"

ModelArgument = Annotated[
    str,
    typer.Argument(
        help="A folder from `train`, a LightGBM or XGBoost file, a file of predictions, or "
        "FILE.py:FUNCTION that returns probabilities.",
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
    regression: Annotated[
        bool, typer.Option("--regression", help="The function predicts a number.", rich_help_panel=_DATA)
    ] = False

    def arguments(self) -> dict[str, Any]:
        return {**vars(self), "drop": names(self.drop), "classes": names(self.classes) or None}


def _check_limit(name: str, limit: float | None, least: float) -> None:
    if limit is not None and not least <= limit <= 1:
        raise InputError(f"{name} must be between {least:g} and 1, not {limit:g}.")


@command.command()
@shown
def membership(
    model: ModelArgument,
    *,
    max_auc: Annotated[
        float | None, _flag(_LIMIT, "--max-auc", "Exit with 1 if an attack's AUC is higher.", "AUC")
    ] = None,
    attack: AttackFlags,
    reading: TableFlags,
    common: Common,
) -> View:
    """Try to tell who was in the training data: loss, LiRA and RMIA."""
    from leakspan.audit.inference.membership import attack_membership
    from leakspan.report.views.models.inference import with_limit
    from leakspan.report.views.models.inference_membership import membership_view

    _check_limit("--max-auc", max_auc, 0.5)
    result = attack_membership(model, **attack.arguments(), options=reading.options(), seed=common.seed)
    if max_auc is None:
        return membership_view(result)
    return with_limit(
        membership_view(result), say("an AUC", "une AUC"), max_auc, passed=result.passes(max_auc)
    )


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
    max_excess: Annotated[
        float | None, _flag(_LIMIT, "--max-excess", "Exit with 1 if an attack's excess is higher.", "SHARE")
    ] = None,
    attack: AttackFlags,
    reading: TableFlags,
    common: Common,
) -> View:
    """Try to recover one column from the model and the rest of each record."""
    from leakspan.audit.inference.attribute import attack_attribute
    from leakspan.report.views.models.inference import with_limit
    from leakspan.report.views.models.inference_attribute import attribute_view

    _check_limit("--max-excess", max_excess, 0)
    result = attack_attribute(
        model, secret=secret, bands=bands, **attack.arguments(), options=reading.options(), seed=common.seed
    )
    if max_excess is None:
        return attribute_view(result)
    figure = say("an excess", "un excédent")
    return with_limit(attribute_view(result), figure, max_excess, passed=result.passes(max_excess))
