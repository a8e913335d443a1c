"""Making a table again under each remedy, so that the advice on a missed threshold rests on what happens."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from leakspan.anonymise.release import Anonymisation
from leakspan.anonymise.treatments import Action
from leakspan.core.errors import LeakspanError
from leakspan.dossier.kinds.tables.finding import TableFinding, Way
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.kinds.tables.standing import inference_span, remedies
from leakspan.dossier.kinds.tables.words import describe_table
from leakspan.dossier.parts import Thresholds
from leakspan.dossier.verdicts import missed_by

Solver = Callable[[Mapping[str, object]], Anonymisation | None]
"""The table under these changes to its plan, or None if it cannot be made."""

_K_ALONE = dict.fromkeys(("l", "l_kind", "c", "t"))


def solver(wanted: TablePlan, solve: Callable[[TablePlan], Anonymisation]) -> Solver:
    """Each table is made once, though a run judges a release twice."""
    made: dict[str, Anonymisation | None] = {}

    def under(changes: Mapping[str, object]) -> Anonymisation | None:
        if (key := repr(changes)) not in made:
            treat = {
                name: rule for name, rule in (wanted.treat or {}).items() if f"treat.{name}" not in changes
            }
            own = {name: value for name, value in changes.items() if name in TablePlan.model_fields}
            try:
                made[key] = solve(
                    wanted.model_copy(update={**own, "treat": treat or None, "compare_k": None})
                )
            except LeakspanError:
                made[key] = None
        return made[key]

    return under


def with_trials(wanted: TablePlan, finding: TableFinding, limits: Thresholds, under: Solver) -> TableFinding:
    """Nothing is tried unless a threshold is missed, and there is a choice to make or a cause to name."""
    standing = describe_table(wanted, finding).standing
    missed, found = missed_by(standing, limits), dict[str, Any]()
    ways = remedies(wanted, finding, missed, undone=standing.ceiling is None)
    if missed.max_risk is not None and len(ways) > 1:
        found["remedy_losses"] = dict(_working(wanted, ways, missed.max_risk, under))
    if missed.min_usefulness is not None and finding.required.about_values:
        plain = under(_K_ALONE)
        if plain is not None and plain.loss <= max(finding.loss / 2, 1 - missed.min_usefulness):
            found["loss_by_k"] = plain.loss
    return finding.model_copy(update=found)


def _working(
    wanted: TablePlan, ways: Mapping[Way, Mapping[str, object]], risk: float, under: Solver
) -> Iterator[tuple[Way, float]]:
    for way, changes in ways.items():
        result = under(changes)
        if result is None or result.gives_back:
            continue
        # Dates that are shifted with a fresh key give other groups at each run, so a trial proves nothing.
        if (
            way is Way.GROUPS
            and wanted.key is None
            and any(each.action is Action.SHIFT for each in result.treatments)
        ):
            continue
        spans = (inference_span(column, result.before.people) for column in result.after.sensitive.values())
        if all(ceiling <= risk for _, ceiling in spans):
            yield way, result.loss
