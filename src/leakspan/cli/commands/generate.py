"""`leakspan generate`: a synthetic table, with a charge to the ledger."""

from pathlib import Path
from typing import Annotated, Any

import typer

from leakspan.cli.fit_flags import NoFitCheck, NoPerson
from leakspan.cli.shell import Common, names, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from leakspan.report.document import View


@shown
def command(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The real table.")],
    schema: Annotated[Path, typer.Option(help="The table's public facts.")],
    epsilon: Annotated[float, typer.Option(help="The cost of the whole table.")],
    common: Common,
    reading: TableFlags,
    out: Annotated[
        Path | None, typer.Option(help="Write the rows as CSV, Excel, Parquet or JSON Lines.")
    ] = None,
    ledger: Annotated[str | None, typer.Option(help="The budget to charge: a file or a URL.")] = None,
    delta: Annotated[float | None, typer.Option(help="Default: a tenth of the ledger's.")] = None,
    rows: Annotated[int | None, typer.Option(help="Default: a noisy count of the real rows.")] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="A column that models will predict.")
    ] = None,
    drop: Annotated[str | None, typer.Option(metavar="COLS", help="Columns to leave out.")] = None,
    max_rows: Annotated[int, typer.Option(help="The most rows that one person counts for.")] = 1,
    request_id: Annotated[str | None, typer.Option(help="A name that makes a retry free.")] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show the cost and the size needed; read and spend nothing.")
    ] = False,
    attack: Annotated[
        bool, typer.Option("--attack", help="First attack the code on made-up tables, and show the floor.")
    ] = False,
    runs: Annotated[int | None, typer.Option(help="With --attack: its whole runs (default: 200).")] = None,
    secret: Annotated[
        str | None,
        typer.Option(metavar="COLS", help="Also guess these columns from the rows: internal evidence."),
    ] = None,
    adjacency: Annotated[
        Adjacency | None, typer.Option(help="With no ledger: for a preview or a seeded rehearsal.")
    ] = None,
    no_fit_check: NoFitCheck = False,
    no_person: NoPerson = False,
) -> View:
    """Make private synthetic rows that resemble a table."""
    from leakspan.audit.confirming import confirmed
    from leakspan.audit.synthetic.floor import attack_generation
    from leakspan.audit.synthetic.inference import attack_rows, chosen_secrets
    from leakspan.generation.preview import preview_generation
    from leakspan.generation.release import generate
    from leakspan.report.views.synthetic.table import generation_preview_view, synthetic_view

    if out is None and not preview:
        raise InputError("Give --out, the file for the rows, or ask for a --preview.")
    if runs is not None and not attack:
        raise InputError("--runs goes with --attack.")
    request: dict[str, Any] = {
        "schema": schema,
        "epsilon": epsilon,
        "delta": delta,
        "ledger": ledger,
        "adjacency": adjacency,
        "target": target,
        "drop": names(drop),
        "max_rows": max_rows,
    }
    priced, options = preview_generation(**request), reading.options()
    secrets = chosen_secrets(priced, names(secret)) if secret else []
    floor = None
    if attack:
        floor = confirmed(
            lambda seed: attack_generation(priced, runs=runs, seed=seed),
            lambda found: found.span.contradicted,
            common.seed,
        )
    if preview or (floor is not None and floor.span.contradicted):
        return generation_preview_view(priced, floor)
    result = generate(
        table,
        **request,
        rows=rows,
        request_id=request_id,
        options=options,
        out=out,
        force=common.force,
        seed=common.seed,
        fit_check=not no_fit_check,
        no_person=no_person,
    )
    guessed = (
        attack_rows(table, priced, secrets=secrets, options=options, seed=common.seed) if secrets else None
    )
    return synthetic_view(result, priced, floor, guessed)
