"""`leakspan risk`."""

from typing import Annotated

import typer

from leakspan.cli.anonymity_flags import HierarchyFlags, MeasureFlags
from leakspan.cli.engine_flags import EngineFlags
from leakspan.cli.shell import Common, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.report.document import View


@shown
def command(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="CSV, Excel, Parquet, SAS, SPSS, Stata…")],
    measuring: MeasureFlags,
    trees: HierarchyFlags,
    reading: TableFlags,
    engines: EngineFlags,
    common: Common,
    recursive_l: Annotated[int, typer.Option("--l", help="The l of recursive (c, l)-diversity.")] = 2,
    others_known: Annotated[
        bool, typer.Option("--others-known", help="For each sensitive column, take the others as known.")
    ] = False,
    original: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Measure t against the table that this came from.")
    ] = None,
    threshold: Annotated[float, typer.Option(help="The chance above which a person is at risk.")] = 0.2,
    population: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Everyone, for the journalist and marketer risks.")
    ] = None,
    population_size: Annotated[
        int | None, typer.Option(metavar="N", help="Estimate the uniques among so many people.")
    ] = None,
    weight: Annotated[str | None, typer.Option(metavar="COL", help="The survey weight.")] = None,
    largest_set: Annotated[
        int | None, typer.Option(metavar="N", help="Rank the sets of up to so many columns; 3 by default.")
    ] = None,
) -> View:
    """Measure how easily a table's people are singled out, and what that reveals."""
    from leakspan.anonymise.assessment import risk
    from leakspan.report.views.tables.risk import risk_view

    result = risk(
        engines.source(table),
        **measuring.arguments(trees),
        recursive_l=recursive_l,
        others_known=others_known,
        original=None if original is None else engines.source(original),
        threshold=threshold,
        population=None if population is None else engines.source(population),
        population_size=population_size,
        weight=weight,
        largest_set=largest_set,
        options=reading.options(),
    )
    return risk_view(result)
