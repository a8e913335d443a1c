"""What a release would be like, before anything is spent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from leakspan.anonymise.estimates import Estimate, estimator
from leakspan.app.project import Project, stamp
from leakspan.app.tasks.tables import table_of
from leakspan.core.guarantee import Guarantee
from leakspan.dossier import ReleaseVerdict
from leakspan.dossier.demo_data import population
from leakspan.dossier.editions import Edition
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.kinds.tables.release import TableRelease
from leakspan.dossier.layout import Place
from leakspan.dossier.preparing import price_releases
from leakspan.report.document import Callout, Tone
from leakspan.report.views.tables.anonymise import anonymise_view
from leakspan.tables import draft_schema

_last_estimator: dict[str, Callable[[int], Estimate]] = {}


@dataclass(frozen=True)
class Foresight:
    """From public facts alone. Only some kinds have `expected_errors`, or know the `people_needed`."""

    guarantee: Guarantee
    expected_errors: Mapping[str, Any]
    people_needed: int | None


@dataclass(frozen=True)
class Trial:
    """A table made from all the rows and attacked, as a run would, but written nowhere."""

    verdict: ReleaseVerdict
    loss: float
    suppressed_rows: int
    alarms: tuple[Callout, ...]


def warm_up() -> None:
    """Load or compile the search now, so that the first estimate does not have to."""
    frame = population(100).applicants.select("sex", "income")
    for request in ({"method": "local", "labels": "means"}, {}):
        estimator(frame, draft_schema(frame), request)(2)


def estimate(project: Project, place: Place, k: int) -> Estimate:
    request = project.plan.wanted(place).stated(without={"k"})
    key = repr([[stamp(file) for file in project.files if file != project.schema_file], request])
    key += repr({**project.facts, "drafted": None})
    if key not in _last_estimator:
        _last_estimator.clear()
        request["hierarchies"] = {
            name: project.file.parent / source if isinstance(source, str) else source
            for name, source in request.get("hierarchies", {}).items()
        }
        _last_estimator[key] = estimator(table_of(project).frame, project.schema, request)
    return _last_estimator[key](k)


def foresee(project: Project, place: Place, trying: Mapping[str, object]) -> Foresight:
    """Price one release as a run would, with the keys `trying` in place of its own. A draft will do."""
    schema = project.schema.model_copy(update={"drafted": False})
    context = RunContext(project.plan, project.file.parent, schema, Edition(project.file, "", ""), None)
    release = kind_of(place.kind).prepare(
        place, project.plan.wanted(place).model_copy(update=trying), context
    )
    assert release.price is not None
    preview = getattr(release, "preview", None)
    errors, needed = getattr(preview, "expected_errors", {}), getattr(preview, "people_needed", None)
    return Foresight(release.price.guarantee, errors, needed)


def try_table(project: Project, place: Place) -> Trial:
    priced = price_releases(project.file, lambda each: each == place)
    (release,), (verdict,) = priced.releases, priced.verdicts
    assert isinstance(release, TableRelease)
    alarms = (block for block in anonymise_view(release.result).section.blocks if isinstance(block, Callout))
    alarms = (alarm for alarm in alarms if alarm.tone is not Tone.NOTE)
    return Trial(verdict, release.result.loss, release.result.suppressed_rows, tuple(alarms))
