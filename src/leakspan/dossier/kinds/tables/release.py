"""An anonymised table, and the linkage attack on it."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leakspan.anonymise.exposure import measure_rows
from leakspan.anonymise.models import Labels, Method
from leakspan.anonymise.pseudonyms import load_key
from leakspan.anonymise.recipe import Recipe, read_recipe, recipe_of, write_recipe
from leakspan.anonymise.release import Anonymisation, anonymise, rows_of
from leakspan.anonymise.stored_classes import stored_classes
from leakspan.audit.linkage.attack import Linkage
from leakspan.audit.utility.comparison import Comparison
from leakspan.core.errors import InputError
from leakspan.core.randomness import randomness
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Standing, Workspace
from leakspan.dossier.kinds.tables.attack import attack_table
from leakspan.dossier.kinds.tables.children import Child, measure_joined, prepare_children
from leakspan.dossier.kinds.tables.deliveries import measure_earlier
from leakspan.dossier.kinds.tables.finding import TableFinding
from leakspan.dossier.kinds.tables.joined_words import joined_sections
from leakspan.dossier.kinds.tables.joining import EarlierFinding
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.kinds.tables.reading import released_table
from leakspan.dossier.kinds.tables.trials import Solver, solver, with_trials
from leakspan.dossier.kinds.tables.usefulness import usefulness, usefulness_section
from leakspan.dossier.kinds.tables.words import describe_table
from leakspan.dossier.layout import RECIPE, TABLE, Place, child_file
from leakspan.dossier.mistakes import check_columns, named
from leakspan.dossier.parts import Thresholds
from leakspan.report.views.tables.anonymise import anonymise_view
from leakspan.report.views.tables.linkage import linkage_view
from leakspan.tables.detection.read import read_table
from leakspan.tables.schema import Schema

_FILES = {"hierarchies", "key", "like", "save_recipe"}
_OTHER_STEPS = {"outside", "on", "identity", "label", "test", "children", "earlier"}


@dataclass(frozen=True)
class TableRelease:
    place: Place
    result: Anonymisation
    linkage: Linkage
    comparison: Comparison
    schema: Schema
    wanted: TablePlan
    children: Mapping[str, Child]
    earlier: EarlierFinding | None
    recipe: Recipe | None
    thresholds: Thresholds
    under: Solver
    price: None = None

    def make(self, workspace: Workspace) -> Outcome:
        result = self.result
        rows = rows_of(result)
        # Without a header, nobody could tell which columns were dropped.
        headed = replace(rows, dialect=replace(rows.dialect, header=True, header_row=1))
        dialect = headed.write(workspace.release / TABLE)
        children = {
            name: child.write(workspace.release / child_file(name)) for name, child in self.children.items()
        }
        finding = self._finding().model_copy(update={"dialect": dialect, "children": children})
        if self.children:
            joined = measure_joined(workspace.release, self.wanted, finding)
            finding = finding.model_copy(update={"joined": joined})
        if self.recipe is not None:
            write_recipe(self.recipe, workspace.evidence / RECIPE, force=False)
        if finding.counts_people:
            # A file may spell apart what memory holds alike, so the figures are those of the file itself.
            written = released_table(workspace.release / TABLE, finding, self.schema).frame
            result = replace(result, as_released=measure_rows(written, result.roles, result.linked_by))
            finding = finding.model_copy(update={"as_released": result.as_released})
        finding = with_trials(self.wanted, finding, self.thresholds, self.under)
        details = [anonymise_view(result).section, linkage_view(self.linkage).section]
        return Outcome(finding, [*details, *joined_sections(finding), usefulness_section(self.comparison)])

    def foresee(self) -> Standing:
        """Child tables are measured as they are written, so these are written once in a scratch folder."""
        if self.children:
            with tempfile.TemporaryDirectory() as scratch:
                finding: Any = self.make(Workspace(Path(scratch), Path(scratch), None)).finding
        else:
            finding = with_trials(self.wanted, self._finding(), self.thresholds, self.under)
        return describe_table(self.wanted, finding).standing

    def _finding(self) -> TableFinding:
        result = self.result
        return TableFinding(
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
            as_released=result.as_released,
            gives_back=dict(result.gives_back),
            taken_for_french=result.taken_for_french,
            earlier=self.earlier,
        )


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
    key: bytes | Path | None = None if wanted.key is None else context.file("key", wanted.key)
    if wanted.children and wanted.pseudonymise:
        key = load_key(key, randomness(context.seed_for(place, "key")))
    like = None if wanted.like is None else context.file("like", wanted.like)

    def solve(plan: TablePlan) -> Anonymisation:
        return anonymise(
            original,
            schema=context.schema,
            hierarchies=hierarchies,
            key=key,
            like=like,
            seed=context.seed_for(place, "shuffle"),
            **plan.stated(without=_FILES | _OTHER_STEPS),
        )

    result = solve(wanted)
    if result.treatments and not wanted.treat:
        rules = ", ".join(f"{rule.column} ({rule})" for rule in result.treatments)
        raise InputError(
            f"treat: The data sheet must state the recipe's treatments, so repeat them: {rules}."
        )
    if result.method is Method.LOCAL and (wanted.method, wanted.labels or Labels.RANGES) != (
        result.method,
        result.labels,
    ):
        raise InputError(
            "like: The data sheet must state the recipe's method, so repeat it: "
            f'method = "{result.method}" and labels = "{result.labels}".'
        )
    recipe = _recipe(result, like) if wanted.save_recipe else None
    return TableRelease(
        place,
        result,
        attack_table(result, wanted, context),
        usefulness(original, result, wanted, context),
        context.schema,
        wanted,
        prepare_children(place, wanted, result, key, context),
        measure_earlier(result, wanted, context),
        recipe,
        context.plan.thresholds,
        solver(wanted, solve),
    )


def _recipe(result: Anonymisation, like: Path | None) -> Recipe:
    rows, classes = rows_of(result), None
    if result.method is Method.LOCAL:
        classes = stored_classes(rows.treated[rows.origins, result.roles.qi], rows.values, result.labels)
    followed = None if like is None else read_recipe(like)
    return recipe_of(result.roles, result.treatments, result.hierarchies, result.levels, followed, classes)
