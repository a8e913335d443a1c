"""`leakspan train`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.fit_flags import NoFitCheck, NoPerson
from leakspan.cli.shell import Common, names, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.cli.training_flags import TrainingFlags
from leakspan.core.guarantee import Adjacency
from leakspan.report.document import View


@shown
def command(
    common: Common,
    reading: TableFlags,
    training: TrainingFlags,
    table: Annotated[Path, typer.Argument(help="A table, or an .npz file of features and labels.")],
    epsilon: Annotated[float, typer.Option(help="The ε of the whole run.", metavar="E")],
    adjacency: Annotated[Adjacency, typer.Option(help="The adjacency that ε is for.")],
    out: Annotated[Path, typer.Option(help="The model's folder.", metavar="DIR")],
    schema: Annotated[Path | None, typer.Option(help="The table's public facts.", metavar="S")] = None,
    label: Annotated[str | None, typer.Option(help="The column to predict.", metavar="COL")] = None,
    delta: Annotated[float, typer.Option(help="The δ that goes with ε.", metavar="D")] = 1e-5,
    drop: Annotated[str | None, typer.Option(help="Columns not to learn from.", metavar="COLS")] = None,
    classes: Annotated[
        str | None, typer.Option(help="For an .npz file: the number of classes, or their names.", metavar="K")
    ] = None,
    people: Annotated[
        int | None,
        typer.Option(help="A public, rounded number of people, if no schema gives it.", metavar="N"),
    ] = None,
    test: Annotated[
        Path | None, typer.Option(help="Rows on which to compare with ordinary training.", metavar="TABLE")
    ] = None,
    ledger: Annotated[
        str | None, typer.Option("--ledger", help="The ledger to charge.", metavar="LEDGER")
    ] = None,
    request_id: Annotated[
        str | None, typer.Option(help="A retry with the same id gets the same model, free.", metavar="ID")
    ] = None,
    pairs: Annotated[
        int | None,
        typer.Option(help="Pairs of columns in a scorecard.", metavar="N", show_default="suits the table"),
    ] = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Correct a network's probabilities, within the same ε.")
    ] = False,
    no_fit_check: NoFitCheck = False,
    no_person: NoPerson = False,
) -> View:
    """Train a scorecard or a network with differential privacy."""
    from leakspan.report.views.models.training import training_view
    from leakspan.training import train

    return training_view(
        train(
            table,
            epsilon=epsilon,
            adjacency=adjacency,
            delta=delta,
            schema=schema,
            label=label,
            drop=names(drop),
            classes=None if classes is None else int(classes) if classes.isdecimal() else names(classes),
            people=people,
            model=training.model,
            pairs=pairs,
            recalibrate=recalibrate,
            recipe=training.recipe(),
            test=test,
            options=reading.options(),
            ledger=ledger,
            request_id=request_id,
            seed=common.seed,
            out=out,
            force=common.force,
            fit_check=not no_fit_check,
            no_person=no_person,
        )
    )
