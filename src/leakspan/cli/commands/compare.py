"""`leakspan compare`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.anonymity_flags import HierarchyFlags, column_flag
from leakspan.cli.shell import Common, names, shown
from leakspan.cli.table_flags import TableFlags
from leakspan.report.document import View


@shown
def command(
    original: Annotated[Path, typer.Argument(metavar="ORIGINAL", help="The private table.")],
    release: Annotated[Path, typer.Argument(metavar="RELEASE", help="An anonymised or synthetic table.")],
    trees: HierarchyFlags,
    reading: TableFlags,
    common: Common,
    schema: Annotated[Path | None, typer.Option(metavar="FILE", help="The original's schema.")] = None,
    label: Annotated[
        str | None, column_flag("--label", "Learn to predict this from each table.", "COL")
    ] = None,
    test: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Real rows, in neither table, to score the models on."),
    ] = None,
    ignore: Annotated[str | None, column_flag("--ignore", "Do not compare these.")] = None,
) -> View:
    """Measure how useful a release is, against the table that it came from."""
    from leakspan.audit.utility.comparison import compare
    from leakspan.report.views.tables.comparison import comparison_view

    result = compare(
        original,
        release,
        schema=schema,
        label=label,
        test=test,
        ignore=names(ignore),
        hierarchies=trees.files(()),
        options=reading.options(),
    )
    return comparison_view(result)
