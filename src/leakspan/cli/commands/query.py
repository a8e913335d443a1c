"""`leakspan query`: statistics in SQL, with noise, intervals and a charge to the ledger."""

from pathlib import Path
from typing import Annotated, Any

import typer

from leakspan.cli.engine_flags import EngineFlags
from leakspan.cli.fit_flags import NoFitCheck, NoPerson
from leakspan.cli.join_flags import JoinFlags
from leakspan.cli.shell import Common, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from leakspan.report.document import View
from leakspan.statistics.options import NoiseChoice


@shown
def command(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="The table. The SQL calls it `data`.")],
    sql: Annotated[str, typer.Argument(metavar="SQL", help="A SELECT with aggregates.")],
    schema: Annotated[Path, typer.Option(help="The table's public facts.")],
    common: Common,
    reading: TableFlags,
    engines: EngineFlags,
    joins: JoinFlags,
    ledger: Annotated[str | None, typer.Option(help="The budget to charge: a file or a URL.")] = None,
    epsilon: Annotated[float | None, typer.Option(help="The cost of the whole query.")] = None,
    accuracy: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]ERROR", help="Instead of --epsilon: the largest ± that you accept."),
    ] = None,
    delta: Annotated[
        float | None,
        typer.Option(help="For keys that are not public (default: 1 % of the ledger's) and Gaussian noise."),
    ] = None,
    max_groups: Annotated[int, typer.Option(help="The most groups that one person counts in.")] = 1,
    max_rows: Annotated[int, typer.Option(help="The most rows that one person counts for in a group.")] = 1,
    clamp_totals: Annotated[
        bool, typer.Option("--clamp-totals", help="In a SUM, limit each person's total, not their rows.")
    ] = False,
    noise: Annotated[NoiseChoice, typer.Option(help="The law of the noise.")] = NoiseChoice.AUTO,
    group_size: Annotated[
        int | None, typer.Option(help="The rows in a typical group, to foresee the error of a mean.")
    ] = None,
    simultaneous: Annotated[
        bool, typer.Option("--simultaneous", help="Make all the intervals hold together at 95 %.")
    ] = False,
    request_id: Annotated[str | None, typer.Option(help="A name that makes a retry free.")] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show the cost and the error; read and spend nothing.")
    ] = False,
    attack: Annotated[
        bool, typer.Option("--attack", help="First attack the query on made-up tables, and show the floor.")
    ] = False,
    adjacency: Annotated[
        Adjacency | None, typer.Option(help="With no ledger: for a preview or a seeded rehearsal.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the answer as CSV, Excel, Parquet or JSON Lines.")
    ] = None,
    no_fit_check: NoFitCheck = False,
    no_person: NoPerson = False,
) -> View:
    """Publish private counts, sums, means and quantiles, each with a 95 % interval."""
    from leakspan.report.views.statistics.query import attacked_view, preview_view, query_view
    from leakspan.statistics.fitting import require_paired
    from leakspan.statistics.preview import preview_query
    from leakspan.statistics.release import query

    source = engines.source(table)
    request: dict[str, Any] = {
        "schema": schema,
        "ledger": ledger,
        "adjacency": adjacency,
        "epsilon": epsilon,
        "accuracy": _accuracy(accuracy) if accuracy else None,
        "delta": delta,
        "max_groups": max_groups,
        "max_rows": max_rows,
        "clamp_totals": clamp_totals,
        "noise": noise,
        "group_size": group_size,
        "simultaneous": simultaneous,
        **joins.public(),
    }
    releasing: dict[str, Any] = {
        "request_id": request_id,
        "options": reading.options(),
        "out": out,
        "force": common.force,
        "seed": common.seed,
        "fit_check": not no_fit_check,
        "no_person": no_person,
        "also": joins.private(engines),
    }
    if not (attack or preview):
        return query_view(query(source, sql, **request, **releasing))
    if joins.also or not preview:
        require_paired(releasing["also"], request["also_schema"])
    priced = preview_query(sql, **request)
    if not attack:
        return preview_view(priced)
    from leakspan.audit import attack_query, attack_then_release

    if preview:
        return preview_view(priced, attack_query(priced, seed=common.seed))
    return attacked_view(attack_then_release(source, priced, ledger=ledger, **releasing))


def _accuracy(flags: list[str]) -> float | dict[str, float]:
    try:
        named = {name: float(error) for name, _, error in (flag.rpartition("=") for flag in flags)}
    except ValueError:
        raise InputError("Write --accuracy as a number, or as NAME=NUMBER for one column.") from None
    if "" in named and len(flags) > 1:
        raise InputError("Give one --accuracy for every figure, or name a column in each.")
    return named.get("", named)
