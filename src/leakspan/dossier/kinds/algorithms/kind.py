"""The kind of release `[algorithms.NAME]`."""

from leakspan.dossier.kinds.algorithms.check import check_algorithm
from leakspan.dossier.kinds.algorithms.finding import AlgorithmFinding
from leakspan.dossier.kinds.algorithms.plan import AlgorithmPlan, draft_algorithm
from leakspan.dossier.kinds.algorithms.records import prepare_records
from leakspan.dossier.kinds.algorithms.release import prepare_algorithm
from leakspan.dossier.kinds.algorithms.words import algorithm_sheet_entry, describe_algorithm
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Release, ReleaseKind
from leakspan.dossier.layout import OUTPUT, PROGRAM, Kind, Place
from leakspan.ledger.costs import Envelope
from leakspan.report.words import say


def _prepare(place: Place, wanted: AlgorithmPlan, context: RunContext) -> Release:
    return (prepare_algorithm if wanted.input else prepare_records)(place, wanted, context)


ALGORITHMS = ReleaseKind(
    key=Kind("algorithms"),
    title=say("Algorithm", "Algorithme"),
    wanted=AlgorithmPlan,
    found=AlgorithmFinding,
    files=(PROGRAM, OUTPUT),
    envelope=Envelope.STATISTICS,
    prepare=_prepare,
    check=check_algorithm,
    checked=say("proof, answer and floor", "preuve, réponse et plancher"),
    describe=describe_algorithm,
    sheet_entry=algorithm_sheet_entry,
    draft=draft_algorithm,
)
