"""An anonymised table, and the linkage attack on it."""

from dataclasses import dataclass, replace

import polars as pl

from leakspan.anonymise.release import Anonymisation, anonymise, rows_of
from leakspan.audit.linkage.attack import Linkage, link
from leakspan.audit.utility.comparison import Comparison
from leakspan.core.errors import InputError
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Workspace
from leakspan.dossier.kinds.tables.finding import TableFinding
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.kinds.tables.usefulness import usefulness, usefulness_section
from leakspan.dossier.layout import TABLE, Place
from leakspan.dossier.mistakes import check_columns, named
from leakspan.report.views.tables.anonymise import anonymise_view
from leakspan.report.views.tables.linkage import linkage_view
from leakspan.tables.detection.read import read_table

_MOST_TARGETS = 100_000


@dataclass(frozen=True)
class TableRelease:
    place: Place
    result: Anonymisation
    linkage: Linkage
    comparison: Comparison
    price: None = None

    def make(self, workspace: Workspace) -> Outcome:
        result = self.result
        rows = rows_of(result)
        # Without a header, nobody could tell which columns were dropped.
        headed = replace(rows, dialect=replace(rows.dialect, header=True, header_row=1))
        dialect = headed.write(workspace.release / TABLE)
        finding = TableFinding(
            roles=result.roles,
            required=result.required,
            method=result.method,
            before=result.before,
            after=result.after,
            loss=result.loss,
            suppressed_rows=result.suppressed_rows,
            exposed_identifiers=result.exposed_identifiers,
            linked_by=result.linked_by,
            linkage=self.linkage,
            dialect=dialect,
        )
        details = [anonymise_view(result).section, linkage_view(self.linkage).section]
        return Outcome(finding, [*details, usefulness_section(self.comparison)])


def prepare_table(place: Place, wanted: TablePlan, context: RunContext) -> TableRelease:
    """A table costs no budget, and only the search can tell whether it is feasible: so it is made now."""
    hierarchies = {
        name: context.file(f"hierarchies.{name}", file) for name, file in (wanted.hierarchies or {}).items()
    }
    with named(f"reading the table by {context.plan.schema_file}"):
        original = read_table(context.table, schema=context.schema)
    check_columns(
        original.frame.columns,
        **wanted.roles,
        hierarchies=hierarchies,
        on=wanted.on,
        identity=wanted.identity,
    )
    result = anonymise(
        original,
        schema=context.schema,
        hierarchies=hierarchies,
        key=None if wanted.key is None else context.file("key", wanted.key),
        seed=context.seed_for(place, "shuffle"),
        **wanted.stated(without={"hierarchies", "key", "outside", "on", "identity", "label", "test"}),
    )
    if wanted.outside is None:
        # With no outside table, the attacker is given the best one: the people's true quasi-identifiers.
        rows = pl.int_range(0, original.frame.height, -(-original.frame.height // _MOST_TARGETS), eager=True)
        outside = original.frame[rows].select(result.roles.qi)
        pairs = pl.DataFrame({"original": rows, "outside": range(len(rows))})
    else:
        outside, pairs = read_table(context.file("outside", wanted.outside)).frame, None
    shared = wanted.on or [name for name in result.roles.qi if name in outside.columns]
    if not shared:
        raise InputError(f"outside: It has none of the quasi-identifiers {', '.join(result.roles.qi)}.")
    linkage = link(
        rows_of(result).values,
        outside,
        on=shared,
        sensitive=result.roles.sensitive,
        person=result.roles.person,
        original=original,
        identity=wanted.identity or (),
        pairs=pairs,
        hierarchies={name: result.hierarchies[name] for name in shared if name in result.hierarchies},
    )
    return TableRelease(place, result, linkage, usefulness(original, result, wanted, context))
