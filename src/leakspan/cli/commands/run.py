"""`leakspan run`."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.fit_flags import NoFitCheck, NoPerson
from leakspan.cli.shell import Common, shown
from leakspan.core.errors import InputError
from leakspan.report.document import View


@shown
def command(
    plan: Annotated[Path, typer.Argument(help="The plan, as `init` drafts it.", metavar="PLAN.toml")],
    common: Common,
    out: Annotated[Path | None, typer.Option(help="The folder of the dossier.", metavar="DIR")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and price the plan; spend nothing.")
    ] = False,
    no_fit_check: NoFitCheck = False,
    no_person: NoPerson = False,
) -> View:
    """Make and attack a plan's releases, and write their dossier.

    It exits with 1 if a release misses the plan's thresholds: before it spends, where that can be foreseen.
    """
    from leakspan.dossier import price_plan, run
    from leakspan.dossier.pages.views import dossier_view, priced_view

    if dry_run:
        return priced_view(
            price_plan(plan, seed=common.seed, fit_check=not no_fit_check, no_person=no_person)
        )
    if out is None:
        raise InputError("Give --out, the folder of the dossier; or --dry-run, to check the plan alone.")
    dossier = run(
        plan,
        out=out,
        language=common.language,
        seed=common.seed,
        force=common.force,
        fit_check=not no_fit_check,
        no_person=no_person,
    )
    return dossier_view(dossier)
