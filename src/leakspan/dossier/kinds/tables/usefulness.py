"""`compare`, for a table in a dossier."""

import polars as pl

from leakspan.anonymise.models import Labels
from leakspan.anonymise.release import Anonymisation, rows_of
from leakspan.anonymise.treatments import Action
from leakspan.audit.utility.comparison import Comparison, compare
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.report.document import Section
from leakspan.report.views.tables.comparison import comparison_view
from leakspan.tables.table import Table

_PANELS = 4


def usefulness(original: Table, result: Anonymisation, wanted: TablePlan, context: RunContext) -> Comparison:
    release = rows_of(result).values
    named = [name for name in result.roles.qi if release[name].dtype == pl.String]
    # A number of days has no bin among the dates that it came from.
    durations = [rule.column for rule in result.treatments if rule.action is Action.DAYS_SINCE]
    return compare(
        original,
        release,
        schema=context.schema,
        label=wanted.label,
        test=None if wanted.test is None else context.file("test", wanted.test),
        ignore=(*result.roles.pseudonymise, *durations),
        hierarchies={name: result.hierarchies[name] for name in named if result.labels is Labels.HIERARCHY},
    )


def usefulness_section(comparison: Comparison) -> Section:
    return comparison_view(comparison, _PANELS).section
