"""What pages say about a private model."""

from pathlib import Path

from leakspan.dossier.kinds.interface import Description, SheetEntry, Usefulness
from leakspan.dossier.kinds.models.finding import AttributeFinding, ModelFinding
from leakspan.dossier.kinds.models.plan import ModelPlan
from leakspan.dossier.kinds.words import NOT_MEASURED, describe_private, listed, private_sheet_entry
from leakspan.dossier.layout import MODEL_CARD, Place
from leakspan.dossier.scale import at_least
from leakspan.report.document import Block, Code, Facts, Paragraph, Section
from leakspan.report.views.models.training import model_view, scorecard_view
from leakspan.report.words import Text, about, joined, percent, say, verdict
from leakspan.training.evaluation import Evaluation, RegressionEvaluation
from leakspan.training.kinds import ModelKind
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.storage import load_model

UNTRIED = say(
    "Not tried on the models: inversion, reconstruction, and exfiltration from the system that "
    "serves them. Regurgitation does not apply, since they generate no text. Every attack assumes "
    "that the attacker has the whole model.",
    "Non tenté sur les modèles : l'inversion, la reconstruction et l'exfiltration depuis le système "
    "qui les héberge. La régurgitation est sans objet, car ils ne produisent pas de texte. Chaque "
    "attaque suppose que l'attaquant dispose du modèle entier.",
)


def describe_model(wanted: ModelPlan, finding: ModelFinding) -> Description:
    cost = say("Not measured: no rows were kept for testing.", "Non mesuré : aucune ligne de test.")
    if isinstance(scores := finding.evaluation, Evaluation):
        cost = say(
            "Right for {private} of the test rows, against {ordinary} without privacy and {constant} for the "
            "commonest answer.",
            "Prédiction correcte pour {private} des lignes de test, contre {ordinary} sans protection et "
            "{constant} pour la réponse majoritaire.",
            constant=percent(scores.commonest_share),
            private=percent(scores.private.accuracy),
            ordinary=percent(scores.ordinary.accuracy),
        )
        if scores.private.auc is not None and scores.ordinary.auc is not None:
            areas = {"private": about(scores.private.auc), "ordinary": about(scores.ordinary.auc)}
            cost = joined(
                cost, say("AUC {private} against {ordinary}.", "AUC de {private} contre {ordinary}.", **areas)
            )
        if scores.private.calibration_error is not None:
            gap = say(
                "Its probabilities are off by {gap} points on average.",
                "Ses probabilités s'écartent des taux réels de {gap} points en moyenne.",
                gap=about(100 * scores.private.calibration_error, 2),
            )
            cost = joined(cost, gap)
    elif scores is not None:
        cost = say(
            "Off by {private} on the average test row, against {ordinary} without privacy.",
            "Erreur moyenne de {private} sur les lignes de test, contre {ordinary} sans protection.",
            private=about(scores.private.mean_error),
            ordinary=about(scores.ordinary.mean_error),
        )
    gaps = [
        say("inversion", "l'inversion"),
        say("reconstruction of records", "la reconstruction d'enregistrements"),
    ]
    if finding.membership is None:
        gaps.append(say("membership inference", "l'inférence d'appartenance"))
    if not finding.attributes:
        gaps.append(say("inference of a column", "l'inférence d'une colonne"))
    untested = say(
        "Other attacks: {gaps}. The floor assumes that training is DP-SGD with some level of noise.",
        "D'autres attaques : {gaps}. Le plancher suppose un entraînement DP-SGD, quel qu'en soit le bruit.",
        gaps=listed(gaps),
    )
    if wanted.model is ModelKind.SCORECARD:
        untested = say(
            "Other attacks: {gaps}. The floor is for an attacker who sees every noisy sum, and assumes "
            "Gaussian noise.",
            "D'autres attaques : {gaps}. Le plancher vaut pour un attaquant qui voit chaque somme bruitée, "
            "et suppose un bruit gaussien.",
            gaps=listed(gaps),
        )
    attacks = _model_attacks(finding)
    return describe_private(
        finding,
        usefulness=_usefulness(finding.evaluation),
        cost=cost,
        untested=untested,
        inference=joined(*attacks) if attacks else None,
    )


def model_sheet_entry(wanted: ModelPlan, finding: ModelFinding) -> SheetEntry:
    note = say("It predicts {label}. See its card.", "Il prédit {label}. Voir sa fiche.", label=wanted.label)
    return private_sheet_entry(finding, Paragraph(note))


def model_cards(place: Place, folder: Path, provenance: Facts) -> dict[str, Section]:
    use = say(
        "No accuracy is given here: it was measured on private rows, without noise. Test the model on your "
        "own data before you rely on it. Noise costs small groups more accuracy than large ones.",
        "Le taux de réussite n'est pas indiqué ici : il a été mesuré sur des lignes privées, sans bruit. "
        "Testez le modèle sur vos données avant de vous y fier. Le bruit pénalise davantage les petits "
        "groupes.",
    )
    command = Code("leakspan predict MODEL_FOLDER TABLE --out predictions.csv")
    model = load_model(folder)
    facts = [
        (say("Reads", "Colonnes lues"), listed(model.columns)),
        (say("Answers", "Réponses"), listed(model.classes or [say("a number", "un nombre")])),
    ]
    blocks: list[Block] = [
        provenance,
        *(scorecard_view(model) if isinstance(model, Scorecard) else model_view(model)).section.blocks,
        Section(say("Using it", "Utilisation"), [Facts(facts), Paragraph(use), command]),
    ]
    return {
        MODEL_CARD: Section(say("Model card: {name}", "Fiche du modèle : {name}", name=place.name), blocks)
    }


def _usefulness(scores: Evaluation | RegressionEvaluation | None) -> Usefulness:
    """A model's skill is what it gains over a blind guess: in AUC, or in R² if it predicts a number."""
    if isinstance(scores, Evaluation):
        private, ordinary, blind = scores.private.auc, scores.ordinary.auc, 0.5
    elif scores is not None:
        private, ordinary, blind = scores.private.r2, scores.ordinary.r2, 0.0
    if scores is None or private is None or ordinary is None:
        return NOT_MEASURED
    if ordinary <= blind and private <= blind:
        return Usefulness(0.0, say("No better than a blind guess", "Pas mieux que le hasard"))
    share = 1.0 if private >= ordinary else max(private - blind, 0) / (ordinary - blind)
    words = say(
        "{share} of the skill of a model with no privacy",
        "{share} de la performance d'un modèle non protégé",
        share=at_least(share),
    )
    return Usefulness(share, words)


def _model_attacks(finding: ModelFinding) -> list[Text]:
    sentences = []
    if finding.membership is not None:
        sentences.append(
            say(
                "the best attack on who was in the training data reached an AUC of {auc}, where 0.5 is "
                "chance.",
                "la meilleure attaque sur la présence dans les données d'entraînement atteint une AUC de "
                "{auc}, le hasard valant 0,5.",
                auc=about(finding.membership.auc, 2),
            )
        )
    if finding.overfitted is not None:
        sentences.append(
            say(
                "On an ordinary, overfitted model it reached {auc}.",
                "Sur un modèle ordinaire surajusté, elle atteint {auc}.",
                auc=about(finding.overfitted.auc, 2),
            )
        )
    return sentences + [_guessed(column, attack) for column, attack in finding.attributes.items()]


def _guessed(column: str, attack: AttributeFinding) -> Text:
    figures = say(
        "The column {column} was guessed for {members} of the people trained on ({without} without the "
        "model), and for {others} of other people:",
        "La colonne {column} est devinée pour {members} des personnes de l'entraînement ({without} sans le "
        "modèle), et pour {others} des autres :",
        column=column,
        members=percent(attack.members),
        without=percent(attack.without_model),
        others=percent(attack.non_members),
    )
    if attack.leaks:
        return joined(figures, verdict(say("the model leaks it.", "le modèle la laisse fuir.")))
    nothing = say("this attack found no leakage.", "cette attaque n'a pas trouvé de fuite.")
    return joined(figures, verdict(nothing))
