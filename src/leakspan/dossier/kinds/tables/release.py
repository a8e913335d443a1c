"""An anonymised table, and the linkage attack on it."""

from dataclasses import dataclass, replace

import polars as pl

from leakspan.anonymise.exposure import measure_rows
from leakspan.anonymise.release import Anonymisation, anonymise, rows_of
from leakspan.anonymise.treatments import Action, treated
from leakspan.audit.linkage.attack import Linkage, link
from leakspan.audit.utility.comparison import Comparison
from leakspan.core.errors import InputError
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Workspace
from leakspan.dossier.kinds.tables.finding import TableFinding
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.kinds.tables.reading import released_table
from leakspan.dossier.kinds.tables.usefulness import usefulness, usefulness_section
from leakspan.dossier.layout import TABLE, Place
from leakspan.dossier.mistakes import check_columns, named
from leakspan.report.views.tables.anonymise import anonymise_view
from leakspan.report.views.tables.linkage import linkage_view
from leakspan.tables.detection.read import read_table
from leakspan.tables.schema import Schema
from leakspan.tables.table import Table

_MOST_TARGETS = 100_000


@dataclass(frozen=True)
class TableRelease:
    place: Place
    result: Anonymisation
    linkage: Linkage
    comparison: Comparison
    schema: Schema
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
            as_released=result.as_released,
            gives_back=dict(result.gives_back),
            taken_for_french=result.taken_for_french,
        )
        if finding.counts_people:
            # A file may spell apart what memory holds alike, so the figures are those of the file itself.
            written = released_table(workspace.release / TABLE, finding, self.schema).frame
            result = replace(result, as_released=measure_rows(written, result.roles, result.linked_by))
            finding = finding.model_copy(update={"as_released": result.as_released})
        details = [anonymise_view(result).section, linkage_view(self.linkage).section]
        return Outcome(finding, [*details, usefulness_section(self.comparison)])


def prepare_table(place: Place, wanted: TablePlan, context: RunContext) -> TableRelease:
    """A table costs no budget, and only the search can tell whether it is feasible: so it is made now."""
    hierarchies = {
        name: context.file(f"hierarchies.{name}", source) if isinstance(source, str) else source
        for name, source in (wanted.hierarchies or {}).items()
    }
    with named(f"reading the table by {context.plan.schema_file}"):
        original = read_table(context.table, schema=context.schema)
    check_columns(
        original.frame.columns,
        **wanted.roles,
        hierarchies=hierarchies,
        treat=wanted.treat,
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
    return TableRelease(
        place,
        result,
        _attack(result, wanted, context),
        usefulness(original, result, wanted, context),
        context.schema,
    )


def _attack(result: Anonymisation, wanted: TablePlan, context: RunContext) -> Linkage:
    """Treatments are public, so the attacker applies them too. Of a shift, he knows only the greatest."""
    original, identity = rows_of(result).treated, wanted.identity or ()
    if changed := [rule.column for rule in result.treatments if rule.column in identity]:
        raise InputError(
            f"identity: {changed[0]!r} has a treatment, so it no longer names a person. Use others."
        )
    shifts: dict[str, float] = {}
    if wanted.outside is None:
        # With no outside table, the attacker is given the best one: the people's true quasi-identifiers.
        rows = pl.int_range(0, original.height, -(-original.height // _MOST_TARGETS), eager=True)
        outside = original[rows].select(result.roles.qi)
        pairs = pl.DataFrame({"original": rows, "outside": range(len(rows))})
    else:
        outside, pairs = read_table(context.file("outside", wanted.outside)).frame, None
        rules = [rule for rule in result.treatments if rule.column in outside.columns]
        shifts = {rule.column: float(rule.numbers[0]) for rule in rules if rule.action is Action.SHIFT}
        with named("outside"):
            outside = treated(outside, [rule for rule in rules if rule.action is not Action.SHIFT], None, b"")
    shared = wanted.on or [name for name in result.roles.qi if name in outside.columns]
    if not shared:
        raise InputError(f"outside: It has none of the quasi-identifiers {', '.join(result.roles.qi)}.")
    return link(
        rows_of(result).values,
        outside,
        on=shared,
        sensitive=result.roles.sensitive,
        person=result.roles.person,
        original=Table(original),
        identity=identity,
        pairs=pairs,
        hierarchies={name: result.hierarchies[name] for name in shared if name in result.hierarchies},
        tolerance={name: days for name, days in shifts.items() if name in shared},
    )
