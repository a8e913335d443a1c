"""`leakspan link`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.anonymity_flags import HierarchyFlags, assignments, column_flag
from leakspan.cli.shell import Common, names, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.core.errors import InputError
from leakspan.report.document import View


@shown
def command(
    release: Annotated[Path, typer.Argument(metavar="RELEASE", help="The table to attack.")],
    outside: Annotated[Path, typer.Argument(metavar="OUTSIDE", help="What the attacker knows of people.")],
    on: Annotated[str, column_flag("--on", "The columns that both tables have.")],
    trees: HierarchyFlags,
    reading: TableFlags,
    common: Common,
    sensitive: Annotated[str | None, column_flag("--sensitive", "What the attacker wants to learn.")] = None,
    person: Annotated[str | None, column_flag("--person", "Says whose row it is.", "COL")] = None,
    tolerance: Annotated[
        list[str] | None,
        column_flag("--tolerance", "How far off a number, or a date in days, may be.", "COL=N"),
    ] = None,
    original: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Also attack the table before anonymising.")
    ] = None,
    identity: Annotated[
        str | None, typer.Option(metavar="COLS", help="The truth: columns that name a person in both.")
    ] = None,
    pairs: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="The truth: private and outside row numbers, from 0.")
    ] = None,
) -> View:
    """Attack a release by matching it against an outside table."""
    from leakspan.audit.linkage.attack import link
    from leakspan.report.views.tables.linkage import linkage_view

    result = link(
        release,
        outside,
        on=names(on),
        sensitive=names(sensitive),
        person=person,
        original=original,
        identity=names(identity),
        pairs=pairs,
        hierarchies=trees.files(names(on)),
        tolerance=_tolerances(tolerance),
        options=reading.options(),
    )
    return linkage_view(result)


def _tolerances(stated: list[str] | None) -> dict[str, float]:
    amounts = assignments("--tolerance", "COL=NUMBER", stated)
    try:
        return {name: float(amount) for name, amount in amounts.items()}
    except ValueError:
        raise InputError("--tolerance takes COL=NUMBER, such as age=1.") from None
