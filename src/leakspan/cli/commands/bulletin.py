"""`leakspan bulletin`: many tables under one ε and one charge, as a workbook."""

from pathlib import Path
from typing import Annotated, Any

import typer

from leakspan.cli.engine_flags import EngineFlags
from leakspan.cli.fit_flags import NoFitCheck, NoPerson
from leakspan.cli.join_flags import JoinFlags
from leakspan.cli.shell import Common, names, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.core.guarantee import Adjacency
from leakspan.report.document import View


@shown
def command(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="The table. The SQL calls it `data`.")],
    statements: Annotated[
        Path, typer.Argument(metavar="FILE.sql", help="SELECTs that end in `;`, each after `-- name: NAME`.")
    ],
    schema: Annotated[Path, typer.Option(help="The table's public facts.")],
    epsilon: Annotated[float, typer.Option(help="The cost of all the tables together.")],
    common: Common,
    reading: TableFlags,
    engines: EngineFlags,
    joins: JoinFlags,
    delta: Annotated[
        float | None, typer.Option(help="Above 0. Default: a fair share of the ledger's.")
    ] = None,
    ledger: Annotated[str | None, typer.Option(help="The budget to charge: a file or a URL.")] = None,
    max_groups: Annotated[int, typer.Option(help="The most groups that one person counts in.")] = 1,
    max_rows: Annotated[int, typer.Option(help="The most rows that one person counts for in a group.")] = 1,
    choose_limits: Annotated[
        bool, typer.Option("--choose-limits", help="Choose those two limits privately, from the table.")
    ] = False,
    choose_bounds: Annotated[
        bool, typer.Option("--choose-bounds", help="Narrow the bounds of amounts privately, from the table.")
    ] = False,
    non_negative: Annotated[
        bool, typer.Option("--non-negative", help="Give figures that are not negative and still add up.")
    ] = False,
    incomplete: Annotated[
        str | None, typer.Option(metavar="COLS", help="Key columns in which some cells are missing.")
    ] = None,
    group_size: Annotated[
        int | None, typer.Option(help="The rows in a typical group, to foresee the error of a mean.")
    ] = None,
    request_id: Annotated[str | None, typer.Option(help="A name that makes a retry free.")] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show the cost and each table's error; read and spend nothing.")
    ] = False,
    attack: Annotated[
        bool,
        typer.Option("--attack", help="First attack the bulletin on made-up tables, and show the floor."),
    ] = False,
    adjacency: Annotated[
        Adjacency | None, typer.Option(help="With no ledger: for a preview or a seeded rehearsal.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.xlsx", help="Write the workbook.")] = None,
    no_fit_check: NoFitCheck = False,
    no_person: NoPerson = False,
) -> View:
    """Publish many tables under one budget, with totals that agree."""
    from leakspan.report.views.statistics.bulletin import bulletin_preview_view, bulletin_view
    from leakspan.statistics.bulletins.preview import preview_bulletin
    from leakspan.statistics.bulletins.release import bulletin, release_bulletin

    source = engines.source(table)
    request: dict[str, Any] = {
        "schema": schema,
        "epsilon": epsilon,
        "delta": delta,
        "ledger": ledger,
        "adjacency": adjacency,
        "max_groups": max_groups,
        "max_rows": max_rows,
        "choose_limits": choose_limits,
        "choose_bounds": choose_bounds,
        "non_negative": non_negative,
        "incomplete": names(incomplete),
        "group_size": group_size,
        **joins.public(),
    }
    releasing: dict[str, Any] = {
        "also": joins.private(engines),
        "request_id": request_id,
        "options": reading.options(),
        "out": out,
        "language": common.language.value,
        "force": common.force,
        "seed": common.seed,
        "fit_check": not no_fit_check,
        "no_person": no_person,
    }
    if not (attack or preview):
        return bulletin_view(bulletin(source, statements, **request, **releasing))
    priced = preview_bulletin(statements, **request)
    if not attack:
        return bulletin_preview_view(priced)
    from leakspan.audit.queries.bulletin import attack_bulletin

    floor = attack_bulletin(priced, seed=common.seed)
    if preview or floor.span.contradicted:
        return bulletin_preview_view(priced, floor)
    return bulletin_view(release_bulletin(source, priced, ledger=ledger, **releasing), floor)
