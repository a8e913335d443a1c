"""`leakspan audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from leakspan.audit.canaries.names import Canary
from leakspan.cli.shell import Common, names, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.cli.training_flags import TrainingFlags
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from leakspan.report.document import View
from leakspan.training.kinds import ModelKind

_DATA, _CLAIM, _GAME, _OWN, _WORKERS = "The data", "The claim", "The game", "Your own code", "Workers"


def _flag(panel: str, name: str, description: str, **settings: Any) -> Any:
    return typer.Option(name, help=description, rich_help_panel=panel, **settings)


@shown
def command(
    *,
    table: Annotated[
        Path | None, typer.Argument(help="A table, or an .npz of features and labels.", show_default=False)
    ] = None,
    label: Annotated[str | None, _flag(_DATA, "--label", "The column to predict.", metavar="COL")] = None,
    schema: Annotated[Path | None, _flag(_DATA, "--schema", "Take types and roles from a schema.")] = None,
    drop: Annotated[str | None, _flag(_DATA, "--drop", "Columns to leave out.", metavar="COLS")] = None,
    rows: Annotated[
        int | None,
        _flag(
            _DATA,
            "--rows",
            "Audit a random sample of this many rows.",
            show_default="1000; all for arrays, --trainer and --one-run",
        ),
    ] = None,
    epsilon: Annotated[float | None, _flag(_CLAIM, "--epsilon", "Calibrate the noise to this ε.")] = None,
    adjacency: Annotated[
        Adjacency | None, _flag(_CLAIM, "--adjacency", "What --epsilon or --claim means.")
    ] = None,
    noise_multiplier: Annotated[
        float | None, _flag(_CLAIM, "--noise-multiplier", "The noise, relative to the clip.")
    ] = None,
    delta: Annotated[float | None, _flag(_CLAIM, "--delta", "The δ of every ε.", show_default="1e-5")] = None,
    trained: Annotated[
        Path | None, _flag(_CLAIM, "--from", "Audit a trained model's recipe and encoding.", metavar="DIR")
    ] = None,
    claim: Annotated[
        float | None,
        _flag(
            _CLAIM, "--claim", "The ε of any --trainer, in place of noise, rate and steps.", metavar="EPSILON"
        ),
    ] = None,
    canaries: Annotated[
        list[Canary] | None,
        _flag(
            _GAME, "--canary", "An attack to run; may be repeated.", show_default="the strongest that apply"
        ),
    ] = None,
    game: Annotated[
        Adjacency, _flag(_GAME, "--game", "How the two data sets differ.")
    ] = Adjacency.SUBSTITUTE,
    runs: Annotated[
        int | None,
        _flag(
            _GAME, "--runs", "Models a canary, both sides together.", show_default="2500; fewer for your code"
        ),
    ] = None,
    one_run: Annotated[bool, _flag(_GAME, "--one-run", "Train once, with many canaries.")] = False,
    slots: Annotated[
        int | None, _flag(_GAME, "--slots", "The most canaries in a one-run audit.", show_default="1000")
    ] = None,
    in_range: Annotated[
        bool, _flag(_GAME, "--in-range", "Keep invented inputs within the table's values.")
    ] = False,
    fresh_weights: Annotated[
        bool, _flag(_GAME, "--fresh-weights", "Draw new initial weights for each run.")
    ] = False,
    confidence: Annotated[float, _flag(_GAME, "--confidence", "Of all the bounds together.")] = 0.95,
    trainer: Annotated[
        str | None,
        _flag(_OWN, "--trainer", "Your training: (data, seed) → model.", metavar="FILE.py:FUNCTION"),
    ] = None,
    divisor: Annotated[
        float | None,
        _flag(
            _OWN,
            "--divisor",
            "What --trainer divides its noisy sum by.",
            show_default="read from Opacus, or rate × rows",
        ),
    ] = None,
    module: Annotated[
        str | None,
        _flag(
            _OWN,
            "--module",
            "A PyTorch module to train: (inputs, classes) → module.",
            metavar="FILE.py:FUNCTION",
        ),
    ] = None,
    device: Annotated[str, _flag(_OWN, "--device", "Where --module is trained: cpu or cuda.")] = "cpu",
    scheduler: Annotated[
        str | None,
        _flag(_WORKERS, "--scheduler", "A Dask scheduler. Its workers see the data.", metavar="ADDRESS"),
    ] = None,
    checkpoint: Annotated[
        Path | None, _flag(_WORKERS, "--checkpoint", "Keep finished runs here, and resume.", metavar="FILE")
    ] = None,
    training: TrainingFlags,
    reading: TableFlags,
    common: Common,
) -> View:
    """Attack a training, and set what the attack reaches against what is proved."""
    from leakspan.accounting.accountant import DEFAULT_DELTA
    from leakspan.audit.games.plain_claim import audit_claim
    from leakspan.audit.games.play import audit
    from leakspan.audit.scorecards import audit_scorecard
    from leakspan.report.views.models.audit import audit_view
    from leakspan.report.views.models.claim_audit import claim_audit_view
    from leakspan.report.views.models.scorecard_audit import scorecard_audit_view
    from leakspan.training import Scorecard, load_model

    if claim is not None:
        if table is None or trainer is None:
            raise InputError("--claim is about your own code. Give a table and --trainer.")
        of_dp_sgd = (epsilon, noise_multiplier, trained, slots, divisor, module, *training.given().values())
        if one_run or fresh_weights or device != "cpu" or any(each is not None for each in of_dp_sgd):
            raise InputError(
                "--claim stands in for the settings of DP-SGD. Leave out the noise, the recipe, --epsilon, "
                "--from, --module, --device, --divisor, --fresh-weights, --one-run and --slots."
            )
        if adjacency is Adjacency.SUBSTITUTE and game is Adjacency.ADD_REMOVE:
            raise InputError("A substitute claim says nothing of the add-remove game. Leave out --game.")
        tested = audit_claim(
            table,
            trainer=trainer,
            claim=claim,
            delta=DEFAULT_DELTA if delta is None else delta,
            game=adjacency or game,
            label=label,
            schema=schema,
            drop=names(drop),
            rows=rows,
            options=reading.options(),
            canaries=canaries or (),
            runs=runs,
            in_range=in_range,
            confidence=confidence,
            scheduler=scheduler,
            checkpoint=checkpoint,
            seed=common.seed,
        )
        return claim_audit_view(tested)
    if trained is not None and isinstance(model := load_model(trained), Scorecard):
        data = (label, schema, drop, rows)
        stated = (epsilon, adjacency, noise_multiplier, delta, *training.given().values())
        others = (*data, *stated, canaries or None, slots, trainer, divisor, module, scheduler, checkpoint)
        if one_run or in_range or any(each is not None for each in others):
            raise InputError("A scorecard's audit takes only --game, --runs, --confidence and --seed.")
        found = audit_scorecard(model, game=game, runs=runs, confidence=confidence, seed=common.seed)
        return scorecard_audit_view(found)
    if training.model is ModelKind.SCORECARD:
        raise InputError(
            "Train the scorecard first, as a rehearsal if you like, and give its folder to --from."
        )

    result = audit(
        table,
        label=label,
        schema=schema,
        drop=names(drop),
        rows=rows,
        options=reading.options(),
        epsilon=epsilon,
        adjacency=adjacency,
        noise_multiplier=noise_multiplier,
        delta=delta,
        recipe=training.given(),
        trained=trained,
        trainer=trainer,
        module=module,
        device=device,
        divisor=divisor,
        canaries=canaries or (),
        game=game,
        runs=runs,
        one_run=one_run,
        slots=slots,
        in_range=in_range,
        confidence=confidence,
        scheduler=scheduler,
        checkpoint=checkpoint,
        seed=common.seed,
        fresh_weights=fresh_weights,
    )
    return audit_view(result)
