"""The kind of release `[models.NAME]`."""

from leakspan.dossier.kinds.interface import ReleaseKind
from leakspan.dossier.kinds.models.check import SECOND_OPINION_TOLERANCE, check_model
from leakspan.dossier.kinds.models.finding import ModelFinding
from leakspan.dossier.kinds.models.plan import ModelPlan, draft_model, model_budget
from leakspan.dossier.kinds.models.release import prepare_model
from leakspan.dossier.kinds.models.words import UNTRIED, describe_model, model_cards, model_sheet_entry
from leakspan.dossier.layout import MODEL_CARD, Kind
from leakspan.ledger.costs import Envelope
from leakspan.report.words import percent, say
from leakspan.training.storage import DESCRIPTION_FILE, WEIGHTS_FILE

MODELS = ReleaseKind(
    key=Kind("models"),
    title=say("Model", "Modèle"),
    wanted=ModelPlan,
    found=ModelFinding,
    files=(DESCRIPTION_FILE, WEIGHTS_FILE, MODEL_CARD),
    envelope=Envelope.TRAINING,
    prepare=prepare_model,
    check=check_model,
    checked=say(
        "ε within {tolerance} of dp-accounting's, weights and audits",
        "ε à {tolerance} près selon dp-accounting, poids et audits",
        tolerance=percent(SECOND_OPINION_TOLERANCE),
    ),
    describe=describe_model,
    sheet_entry=model_sheet_entry,
    draft=draft_model,
    cards=model_cards,
    untried=UNTRIED,
    set_aside=model_budget,
)
