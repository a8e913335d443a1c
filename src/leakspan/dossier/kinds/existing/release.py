"""Attacking a model that was trained elsewhere. Nothing is charged, and nothing is unpickled."""

from dataclasses import dataclass
from pathlib import Path

from leakspan.audit.inference.membership import membership_of, refutes
from leakspan.audit.inference.references import Workers, checked_count
from leakspan.audit.inference.results import TargetKind
from leakspan.audit.inference.targets import TableSettings, Target, open_target
from leakspan.core.stored import write_stored
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.existing.finding import (
    FINGERPRINTS,
    FINGERPRINTS_FORMAT,
    FINGERPRINTS_KIND,
    ExistingFinding,
)
from leakspan.dossier.kinds.existing.plan import ExistingPlan
from leakspan.dossier.kinds.interface import Outcome, Workspace
from leakspan.dossier.layout import SCORES, Place
from leakspan.dossier.manifest import table_hash
from leakspan.dossier.scores import write_scores
from leakspan.report.views.models.inference_membership import membership_view


@dataclass(frozen=True)
class ExistingRelease:
    place: Place
    wanted: ExistingPlan
    target: Target
    fingerprints: dict[str, str]
    seed: int | None
    price: None = None

    def make(self, workspace: Workspace) -> Outcome:
        result = membership_of(self.target, self.wanted.references, Workers(), self.seed)
        scores = {str(each.name): (each.non_member_scores, each.member_scores) for each in result.attacks}
        write_scores(workspace.evidence / SCORES, scores)
        listed = {"sha256": self.fingerprints}
        write_stored(
            workspace.release / FINGERPRINTS, FINGERPRINTS_KIND, FINGERPRINTS_FORMAT, listed, force=False
        )
        stated = None if self.wanted.dp_sgd is None else self.wanted.dp_sgd.accounting()
        finding = ExistingFinding(
            fingerprints=self.fingerprints,
            auc=result.best.auc,
            max_auc=self.wanted.max_auc,
            tables_differ=result.setting.tables_differ,
            stored_rows=result.setting.stored_rows,
            claimed=stated,
            refutes=stated is not None and refutes(stated, list(scores.values())),
        )
        return Outcome(finding, [membership_view(result).section])


def prepare_existing(place: Place, wanted: ExistingPlan, context: RunContext) -> ExistingRelease:
    """The model is asked about the rows now, so that a mistake shows before any other release is paid."""
    checked_count(wanted.references)
    model, path = _found("model", wanted.model, context)
    members = context.table if wanted.members is None else context.file("members", wanted.members)
    # A model from `train` brings its own person.
    person = None if path.is_dir() else context.schema.person
    target = open_target(
        model,
        (members, context.file("non_members", wanted.non_members)),
        TableSettings(wanted.label, None, wanted.drop, person, wanted.classes, regression=wanted.regression),
        None if wanted.trainer is None else _found("trainer", wanted.trainer, context)[0],
    )
    # Predictions are about the private rows, so not even their hash may leave.
    own = [] if target.kind is TargetKind.PREDICTIONS else [path]
    files = [*own, *(context.file("files", name) for name in wanted.files)]
    fingerprints = {_named(file, context): table_hash(file) for file in files}
    return ExistingRelease(place, wanted, target, fingerprints, context.seed_for(place, "attack"))


def _found(key: str, name: str, context: RunContext) -> tuple[str, Path]:
    """What the attack is given for a folder, a file or FILE.py:FUNCTION, and the path in it."""
    if (context.folder / name).is_dir():
        return str(context.folder / name), context.folder / name
    file, _, function = name.rpartition(":")
    is_function = file.endswith(".py") and function.isidentifier()
    path = context.file(key, file if is_function else name)
    return f"{path}:{function}" if is_function else str(path), path


def _named(file: Path, context: RunContext) -> str:
    return (file.relative_to(context.folder) if file.is_relative_to(context.folder) else file).as_posix()
