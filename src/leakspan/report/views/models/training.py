"""A trained model, what it cost, and its answers."""

from collections.abc import Mapping
from typing import Any

from leakspan.core.guarantee import Adjacency
from leakspan.report.document import Block, Bullets, Callout, Facts, Grid, Paragraph, Section, Tone, View
from leakspan.report.views.ledger import renewal_facts
from leakspan.report.views.models.accounting import epsilon_blocks
from leakspan.report.views.models.scorecard import points_section, scorecard_method
from leakspan.report.views.models.scorecard_plots import calibration_plot
from leakspan.report.words import (
    INTERNAL_EVIDENCE,
    REHEARSAL,
    Text,
    Words,
    about,
    count,
    down,
    flag,
    given,
    guarantee_words,
    joined,
    percent,
    say,
    up,
)
from leakspan.training.encoding import Omission
from leakspan.training.evaluation import Evaluation, RegressionEvaluation, RegressionScores, Scores
from leakspan.training.family import PrivateModel
from leakspan.training.model import Model
from leakspan.training.networks.recipe import Architecture
from leakspan.training.prediction import Prediction
from leakspan.training.release import Training
from leakspan.training.scorecard.model import Scorecard

_MOST_COLUMNS_LISTED = 10
_OMISSIONS = {
    Omission.IDENTIFIER: say("identifier", "identifiant"),
    Omission.TEXT: say("free text", "texte libre"),
    Omission.DROPPED: say("as asked", "sur demande"),
    Omission.UNLISTED: say("values not in the schema", "valeurs absentes du schéma"),
}


def model_view(model: Model) -> View:
    """The part that may be published: nothing here comes from the data without noise."""
    return View(_model_section(model, [], []), _model_json(model))


def scorecard_view(model: Scorecard) -> View:
    """As `model_view`."""
    return View(_model_section(model, [], []), _model_json(model))


def training_view(training: Training) -> View:
    facts: list[tuple[Words, Words]] = []
    if training.omitted:
        left_out = {name: _OMISSIONS[reason] for name, reason in training.omitted.items()}
        facts.append((say("Columns left out", "Colonnes écartées"), _annotated(left_out)))
    if training.entry is not None:
        entry = count(training.entry)
        if training.replayed:
            entry = say("{entry}, already paid for", "{entry}, déjà imputée", entry=entry)
        facts.append((say("Ledger entry", "Écriture au registre"), entry))
    facts += renewal_facts(training.renewal)
    if training.out is not None:
        facts.append((say("Written to", "Écrit dans"), str(training.out)))
    hint = say(
        "To see what privacy cost in accuracy, give held-out rows with {test}.",
        "Pour mesurer ce que la confidentialité coûte en précision, fournissez des lignes de test avec "
        "{test}.",
        test=flag("test"),
    )
    evaluation = training.evaluation
    closing: list[Block] = [Paragraph(hint) if evaluation is None else evaluation_section(evaluation)]
    model = training.model
    if isinstance(model, Model) and (calmer := model.calmer_learning_rate) is not None:
        advice = say(
            "With so few people, the noise may drown what the model learnt. Try {rate}.",
            "Avec si peu de personnes, le bruit risque de noyer ce que le modèle a appris. Essayez {rate}.",
            rate=flag("learning_rate", float(f"{calmer:.1g}")),
        )
        closing.insert(0, Callout(advice, Tone.WARNING))
    json = {
        **_model_json(training.model),
        "omitted": training.omitted,
        "entry": training.entry,
        "replayed": training.replayed,
        "out": training.out,
        "test": None if evaluation is None else _evaluation_json(evaluation),
    }
    return View(_model_section(training.model, facts, closing), json)


def evaluation_section(evaluation: Evaluation | RegressionEvaluation) -> Section:
    names = (
        say("This private model", "Ce modèle confidentiel"),
        say("Ordinary training", "Entraînement ordinaire"),
    )
    blocks = (
        _class_scores(evaluation, *names)
        if isinstance(evaluation, Evaluation)
        else _number_scores(evaluation, *names)
    )
    title = say("What privacy cost in accuracy", "Coût de la confidentialité en précision")
    return Section(title, [Callout(INTERNAL_EVIDENCE), *blocks])


def _figure(value: float | None, digits: int = 3) -> Words:
    return "–" if value is None else about(value, digits)


def _number_scores(evaluation: RegressionEvaluation, private: Text, ordinary: Text) -> list[Block]:
    def row(name: Text, scores: RegressionScores) -> list[Words]:
        return [name, _figure(scores.r2), about(scores.mean_error)]

    header: list[Words] = [say("Model", "Modèle"), "R²", say("Mean error", "Erreur moyenne")]
    note = say(
        "On {rows} test rows. R² is the share of the label's variance that is explained: 0 is no better than "
        "its mean. Settings chosen by comparing such scores are not covered by the guarantee.",
        "Sur {rows} lignes de test. Le R² est la part expliquée de la variance : 0 ne fait pas mieux que la "
        "moyenne. Des réglages choisis en comparant ces scores ne sont pas couverts par la garantie.",
        rows=count(evaluation.rows),
    )
    return [
        Grid(header, [row(private, evaluation.private), row(ordinary, evaluation.ordinary)]),
        Paragraph(note),
    ]


def _class_scores(evaluation: Evaluation, private: Text, ordinary: Text) -> list[Block]:
    def row(name: Text, scores: Scores) -> list[Words]:
        honesty = [_figure(scores.log_loss), _figure(scores.calibration_error, 2)]
        return [name, percent(scores.accuracy), _figure(scores.auc), *honesty]

    header: list[Words] = [say("Model", "Modèle"), say("Right answers", "Bonnes réponses"), "AUC"]
    header += [say("Log-loss", "Perte log."), say("Calibration error", "Erreur de calibration")]
    constant = say("Always the commonest class", "Toujours la classe majoritaire")
    rows = [
        row(private, evaluation.private),
        row(ordinary, evaluation.ordinary),
        row(constant, Scores(evaluation.commonest_share, 0.5)),
    ]
    note = say(
        "On {rows} test rows. AUC is the chance that the model ranks a true case above another: 0.5 is a "
        "guess and 1 is perfect. Settings chosen by comparing such scores are not covered by the guarantee.",
        "Sur {rows} lignes de test. L'AUC est la probabilité que le modèle classe un vrai cas devant un "
        "autre : 0,5 vaut le hasard et 1 la perfection. Des réglages choisis en comparant ces scores ne sont "
        "pas couverts par la garantie.",
        rows=count(evaluation.rows),
    )
    honest = say(
        "The calibration error is the mean gap between predicted and real rates. Log-loss punishes "
        "misplaced confidence. For both, smaller is better.",
        "L'erreur de calibration est l'écart moyen entre taux prédits et taux réels. La perte logarithmique "
        "sanctionne une confiance mal placée. Pour l'une et l'autre, plus petit vaut mieux.",
    )
    return [Grid(header, rows), Paragraph(joined(note, honest))]


def prediction_view(prediction: Prediction) -> View:
    lead = say(
        "The model gave its answer for each row ({rows} in all). The answers describe the people in those "
        "rows, and are not covered by the model's guarantee.",
        "Le modèle a répondu pour chaque ligne ({rows} au total). Ces réponses décrivent les personnes de "
        "ces lignes et ne sont pas couvertes par la garantie du modèle.",
        rows=count(prediction.frame.height),
    )
    blocks: list[Block] = [Paragraph(lead, lead=True)]
    if prediction.rehearsal:
        blocks.append(Callout(REHEARSAL, Tone.WARNING))
    if prediction.unknown_cells:
        unknown = say(
            "Some cells were missing, unreadable or not in the schema's lists, and counted as missing: "
            "{columns}.",
            "Des cellules vides, illisibles ou absentes des listes du schéma ont été tenues pour "
            "manquantes : {columns}.",
            columns=_annotated({name: count(cells) for name, cells in prediction.unknown_cells.items()}),
        )
        blocks.append(Callout(unknown, Tone.WARNING))
    if prediction.out is not None:
        blocks.append(Facts([(say("Written to", "Écrit dans"), str(prediction.out))]))
    json = {
        "rows": prediction.frame.height,
        "columns": prediction.frame.columns,
        "unknown_cells": prediction.unknown_cells,
        "rehearsal": prediction.rehearsal,
        "out": prediction.out,
    }
    return View(Section(say("Predictions", "Prédictions"), blocks), json)


def _model_section(
    model: Model | Scorecard, facts: list[tuple[Words, Words]], closing: list[Block]
) -> Section:
    guarantee = model.guarantee
    blocks: list[Block] = [Paragraph(_lead(model), lead=True)]
    if guarantee.rehearsal:
        blocks.append(Callout(REHEARSAL, Tone.WARNING))
    if guarantee.delta * model.people >= 1:
        large_delta = say(
            "δ is not below one over the number of people, so it would allow some to be exposed outright. "
            "Choose a smaller {delta}.",
            "δ n'est pas inférieur à l'inverse du nombre de personnes : il tolérerait que certaines soient "
            "entièrement exposées. Choisissez un {delta} plus petit.",
            delta=flag("delta"),
        )
        blocks.append(Callout(large_delta, Tone.WARNING))
    blocks += [
        Facts([(say("Guarantee", "Garantie"), guarantee_words(guarantee)), *facts]),
        *epsilon_blocks(model.accounting),
        *closing,
        *([points_section(model)] if isinstance(model, Scorecard) else []),
        *_calibration(model),
        _method(model),
    ]
    return Section(say("Private model", "Modèle confidentiel"), blocks)


def _calibration(model: PrivateModel) -> list[Block]:
    if not model.classes:
        return []
    block: Block
    if model.calibration:
        block = calibration_plot(model.calibration, model.classes)
    elif model.calibration is None:
        block = Paragraph(
            say(
                "Not measured. Clipping distorts a network's probabilities: they rank people well, but "
                "are not rates. Train with {recalibrate} to correct them.",
                "Non mesurée. L'écrêtage fausse les probabilités d'un réseau : elles classent bien les "
                "personnes, mais ne sont pas des taux. Entraînez avec {recalibrate} pour les corriger.",
                recalibrate=flag("recalibrate", True),
            )
        )
    else:
        block = Paragraph(
            say(
                "Unknown: with so few people, the counts were lost in the noise.",
                "Inconnue : avec si peu de personnes, les comptages se perdent dans le bruit.",
            )
        )
    return [Section(say("Calibration", "Calibration"), [block], detail=True)]


def _lead(model: PrivateModel) -> Text:
    label = say("a label", "une étiquette")
    if model.label is not None:
        label = say('the column "{name}"', "la colonne « {name} »", name=model.label)
    opening = say(
        "This model predicts {label}. It was trained with noise, to limit what it reveals about any one "
        "person.",
        "Ce modèle prédit {label}. Il a été entraîné avec du bruit, pour limiter ce qu'il révèle de "
        "chaque personne.",
        label=label,
    )
    if model.guarantee.rehearsal:
        return opening
    epsilon = model.accounting.epsilon
    figures = say(
        "Whether someone was in the data is hidden at ε = {add_remove}, and what their record says at "
        "ε = {substitute}; smaller is safer.",
        "La présence d'une personne dans les données est masquée avec ε = {add_remove}, et le contenu de son "
        "dossier avec ε = {substitute} ; plus ε est petit, plus la protection est forte.",
        add_remove=up(epsilon.add_remove, 4),
        substitute=up(epsilon.substitute, 4),
    )
    if model.guarantee.adjacency is Adjacency.SUBSTITUTE:
        return joined(opening, figures)
    advice = say(
        "To hold the second figure to your target, train with {adjacency}.",
        "Pour que le second chiffre respecte votre cible, entraînez avec {adjacency}.",
        adjacency=flag("adjacency", "substitute"),
    )
    return joined(opening, figures, advice)


def _network_method(model: Model) -> list[Block]:
    recipe = model.recipe
    architecture = say("logistic regression", "régression logistique")
    if recipe.model is Architecture.MLP:
        architecture = say(
            "neural network, {hidden} hidden {activation} units",
            "réseau de neurones, {hidden} unités cachées {activation}",
            hidden=count(recipe.hidden),
            activation="tanh" if recipe.activation == "tanh" else "ReLU",
        )
    settings: list[tuple[Words, Words]] = [
        (say("Model", "Modèle"), architecture),
        (say("Inputs", "Entrées"), count(model.inputs)),
        (say("Classes", "Classes"), count(len(model.classes))),
        (say("People (nominal)", "Personnes (nombre nominal)"), count(model.people)),
        (say("Optimiser", "Optimiseur"), "Adam" if recipe.optimiser == "adam" else "SGD"),
        (say("Learning rate", "Taux d'apprentissage"), given(recipe.learning_rate)),
        (say("Clip norm", "Norme d'écrêtage"), given(recipe.clip)),
    ]
    return [Facts(settings)]


def _part_names(model: Model | Scorecard) -> list[Text]:
    """One for each entry of the schedule."""
    earlier = len(model.accounting.schedule) - 1
    names = [say("Means and variances", "Moyennes et variances")] * earlier
    if earlier and model.calibration is not None:
        names[-1] = say("Recalibration", "Recalibration")
    return [*names, say("Training", "Entraînement")]


def _method(model: Model | Scorecard) -> Section:
    header = [
        say("Part", "Phase"),
        say("Sampling rate", "Taux d'échantillonnage"),
        say("Noise multiplier", "Multiplicateur de bruit"),
        say("Steps", "Étapes"),
    ]
    parts = zip(_part_names(model), model.accounting.schedule, strict=True)
    rows = [[name, given(s.sampling_rate), down(s.noise_multiplier, 5), count(s.count)] for name, s in parts]
    conditions = [
        say(
            "Every ε above covers all these parts. Sums are exact and the noise is rounded to their grid, so "
            "the figures hold in floating point.",
            "Chaque ε ci-dessus couvre toutes ces phases. Les sommes sont exactes et le bruit est arrondi à "
            "leur grille : les chiffres valent donc aussi en virgule flottante.",
        ),
        say(
            "The bounds, the categories, the classes and the nominal number of people are taken to be "
            "public.",
            "Les bornes, les catégories, les classes et le nombre nominal de personnes sont tenus pour "
            "publics.",
        ),
        _unit_condition(model),
        say(
            "Other models trained on the same people, and the time that training took, are not covered.",
            "Les autres modèles entraînés sur les mêmes personnes et la durée de l'entraînement ne sont "
            "pas couverts.",
        ),
    ]
    if model.schema is not None and model.schema.person is not None:
        weighting = say(
            "Each person weighs the same, however many rows she has. So the model estimates the rate for a "
            "row of a random person, which may differ from the rate among all rows.",
            "Chaque personne a le même poids, quel que soit son nombre de lignes. Le modèle estime donc le "
            "taux pour une ligne d'une personne prise au hasard, qui peut différer du taux sur toutes les "
            "lignes.",
        )
        conditions.append(weighting)
    settings = scorecard_method(model) if isinstance(model, Scorecard) else _network_method(model)
    blocks: list[Block] = [*settings, Grid(header, rows), Bullets(conditions)]
    return Section(say("How it was trained", "Méthode d'entraînement"), blocks, detail=True)


def _unit_condition(model: PrivateModel) -> Text:
    if model.schema is not None and model.schema.person is not None:
        return say(
            "All the rows with one value of {column} are one person, clipped together.",
            "Toutes les lignes de même {column} forment une personne, écrêtée d'un seul tenant.",
            column=model.schema.person,
        )
    return say(
        "Each row is taken to be a different person, unless the data says whose row it is.",
        "Chaque ligne est tenue pour une personne distincte, sauf si les données indiquent à qui elle "
        "appartient.",
    )


def _annotated(notes: Mapping[str, Words]) -> Text:
    items: list[Words] = [
        say("{name} ({note})", "{name} ({note})", name=name, note=note) for name, note in notes.items()
    ]
    if len(items) > _MOST_COLUMNS_LISTED:
        items[_MOST_COLUMNS_LISTED:] = ["…"]
    return joined(*items, separator=", ")


def _model_json(model: Model | Scorecard) -> dict[str, Any]:
    return {
        "model": "scorecard" if isinstance(model, Scorecard) else model.recipe.model,
        "guarantee": model.guarantee,
        "epsilon": model.accounting.epsilon,
        "rehearsal": model.guarantee.rehearsal,
        "noise_multiplier": model.noise_multiplier,
        "schedule": model.accounting.schedule,
        "recipe": model.recipe,
        "classes": model.classes,
        "inputs": len(model.columns) if isinstance(model, Scorecard) else model.inputs,
        "calibration": model.calibration,
    }


def _evaluation_json(evaluation: Evaluation | RegressionEvaluation) -> dict[str, Any]:
    if isinstance(evaluation, RegressionEvaluation):
        return {**vars(evaluation.private), "ordinary": evaluation.ordinary, "rows": evaluation.rows}
    return {
        "accuracy": evaluation.private.accuracy,
        "auc": evaluation.private.auc,
        "log_loss": evaluation.private.log_loss,
        "calibration_error": evaluation.private.calibration_error,
        "ordinary": evaluation.ordinary,
        "commonest_share": evaluation.commonest_share,
        "rows": evaluation.rows,
    }
