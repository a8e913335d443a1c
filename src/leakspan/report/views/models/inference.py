"""What the reports of membership and attribute inference share: figures, warnings and the method."""

from dataclasses import astuple, replace
from typing import Any

from leakspan.audit.inference.results import (
    Band,
    Measurement,
    ReferenceKind,
    ReferenceModels,
    Setting,
    StoredRows,
    TargetKind,
)
from leakspan.report.document import Block, Callout, Facts, Paragraph, Section, Tone, View
from leakspan.report.words import (
    Text,
    Words,
    about,
    count,
    flag,
    given,
    guarantee_words,
    joined,
    percent,
    say,
)
from leakspan.training.networks.recipe import Architecture

_TARGETS = {
    TargetKind.PRIVATE: say("private model", "modèle confidentiel"),
    TargetKind.OVERFITTED: say("ordinary, overfitted model", "modèle ordinaire, surajusté"),
    TargetKind.MODULE: say("PyTorch module", "module PyTorch"),
    TargetKind.ESTIMATOR: say("scikit-learn estimator", "estimateur scikit-learn"),
    TargetKind.BOOSTER: say("boosted trees", "arbres à gradient boosté"),
    TargetKind.FUNCTION: say("prediction function", "fonction de prédiction"),
    TargetKind.PREDICTIONS: say("file of predictions", "fichier de prédictions"),
}
NOTHING_FOUND = say(
    "That proves nothing: it says that these attacks failed, not that every attack would.",
    "Cela ne prouve rien : ces attaques ont échoué, mais d'autres pourraient réussir.",
)
SEEDED = say(
    "But this model is a rehearsal: its noise came from a seed, so it carries no guarantee.",
    "Mais ce modèle est une répétition : son bruit provient d'une graine, et il n'offre aucune garantie.",
)


def target_name(setting: Setting) -> Text:
    return _TARGETS[setting.target]


def stored_rows_words(stored: StoredRows) -> Text:
    return say(
        "This model stores its rows: its {estimator} holds {rows} records of the training data. Whoever has "
        "the model can read them, with no attack. The figures below are only for someone who can ask it "
        "questions.",
        "Ce modèle conserve ses lignes : son {estimator} contient {rows} enregistrements des données "
        "d'entraînement. Quiconque détient le modèle peut les lire, sans aucune attaque. Les chiffres "
        "ci-dessous ne valent que pour qui peut seulement l'interroger.",
        estimator=stored.estimator,
        rows=count(stored.rows),
    )


def with_limit(view: View, figure: Words, limit: float, *, passed: bool) -> View:
    """The same view, which also says whether the model met the caller's limit, and fails if not."""
    values = {"figure": figure, "limit": given(limit)}
    words = say(
        "Failed: to pass, no attack may get {figure} above {limit}, the two tables must be alike, and the "
        "model must store no row.",
        "Échec : aucune attaque ne doit obtenir {figure} de plus de {limit}, les deux tables doivent se "
        "ressembler, et le modèle ne doit conserver aucune ligne.",
        **values,
    )
    if passed:
        words = say(
            "Passed: no attack got {figure} above {limit}.",
            "Réussi : aucune attaque n'a obtenu {figure} de plus de {limit}.",
            **values,
        )
    blocks = [*view.section.blocks, Callout(words) if passed else Callout(words, Tone.BAD)]
    keys = {**view.json, "limit": limit, "passed": passed}
    return View(replace(view.section, blocks=blocks), keys, failed=view.failed or not passed)


def value_name(value: str | Band) -> Words:
    if isinstance(value, str):
        return value
    low, high = (end if isinstance(end, str) else given(end) for end in (value.low, value.high))
    return low if value.low == value.high else say("{low} to {high}", "de {low} à {high}", low=low, high=high)


def share_words(estimate: Measurement) -> Text:
    value, low, high = (_fixed(100 * each, 1) for each in astuple(estimate))
    return say(
        "{value}\N{NO-BREAK SPACE}% ({low} to {high})",
        "{value} % ({low} à {high})",
        value=value,
        low=low,
        high=high,
    )


def area_words(estimate: Measurement) -> Text:
    value, low, high = (_fixed(each, 3) for each in astuple(estimate))
    return say("{value} ({low} to {high})", "{value} ({low} à {high})", value=value, low=low, high=high)


def _fixed(number: float, places: int) -> Text:
    """With its trailing zeros, so that a column lines up."""
    digits = f"{number:z.{places}f}".replace("-", "\N{MINUS SIGN}")
    return Text(digits, digits.replace(".", ","), is_figure=True)


def warnings_of(setting: Setting, *, above_ceiling: bool) -> list[Block]:
    """Warnings about anything that changes how the figures should be read."""
    blocks: list[Block] = []
    if setting.tables_differ:
        words = say(
            "The two tables differ: without the model, members can be told from non-members with an AUC of "
            "{auc}. The figures mix that difference with leakage. Draw both tables at random from one "
            "population.",
            "Les deux tables diffèrent : sans le modèle, on distingue les membres des non-membres avec une "
            "AUC de {auc}. Les chiffres mêlent cet écart à la fuite. Tirez les deux tables au hasard dans "
            "une même population.",
            auc=about(setting.blind_auc.value, 2),
        )
        blocks.append(Callout(words, Tone.WARNING))
    elif above_ceiling:
        words = say(
            "The attack passed the proved ceiling. Either the training has a bug, or the members and the "
            "non-members differ in a way that we did not see. Do not release this model before you know "
            "which.",
            "L'attaque a dépassé le plafond prouvé. Soit l'entraînement comporte une erreur, soit les "
            "membres et les non-membres diffèrent d'une manière qui nous a échappé. Ne diffusez pas ce "
            "modèle avant de le savoir.",
        )
        advice = say(
            "`leakspan audit {trained}` tests the training.",
            "`leakspan audit {trained}` teste l'entraînement.",
            trained=flag("trained"),
        )
        blocks.append(Callout(joined(words, advice), Tone.BAD))
    if setting.errors is None and setting.accuracy_on_members < 1 / len(setting.classes):
        words = say(
            "The model is right on only {share} of its own members. Its outputs may not be in the order "
            "that we assumed.",
            "Le modèle ne voit juste que pour {share} de ses propres membres. Ses sorties ne suivent "
            "peut-être pas l'ordre supposé.",
            share=percent(setting.accuracy_on_members, 2),
        )
        advice = say("State it with {classes}.", "Indiquez-le avec {classes}.", classes=flag("classes"))
        blocks.append(Callout(joined(words, advice), Tone.WARNING))
    if setting.references is not None and setting.references.kind is ReferenceKind.STAND_IN:
        words = say(
            "The model's training is unknown, so the reference models are stand-ins of ours. An attacker "
            "who can copy the training may do better.",
            "L'entraînement du modèle est inconnu : les modèles de référence sont donc des substituts de "
            "notre fabrication. Un attaquant capable de reproduire l'entraînement pourrait faire mieux.",
        )
        advice = say("Give it with {trainer}.", "Fournissez-le avec {trainer}.", trainer=flag("trainer"))
        blocks.append(Callout(joined(words, advice)))
    return blocks


def method_section(setting: Setting, facts: list[tuple[Words, Words]], notes: list[Text]) -> Section:
    """`facts` and `notes` are the attack's own, and follow the common ones."""
    sides = say(
        "{members} members and {others} non-members, in {rows} rows",
        "{members} membres et {others} non-membres, en {rows} lignes",
        members=count(setting.members),
        others=count(setting.non_members),
        rows=count(setting.rows),
    )
    accuracy = say(
        "{members} on members, {others} on non-members",
        "{members} sur les membres, {others} sur les non-membres",
        members=percent(setting.accuracy_on_members) if setting.errors is None else about(setting.errors[0]),
        others=percent(setting.accuracy_on_non_members)
        if setting.errors is None
        else about(setting.errors[1]),
    )
    measure = say("The model's accuracy", "Exactitude du modèle")
    if setting.errors is not None:
        measure = say("The model's root mean square error", "Racine de l'erreur quadratique moyenne")
    guarantee = say("none known", "aucune connue")
    if setting.guarantee is not None:
        guarantee = guarantee_words(setting.guarantee)
    pairs: list[tuple[Words, Words]] = [
        (say("Attacked", "Cible"), target_name(setting)),
        (say("Guarantee", "Garantie"), guarantee),
        (say("Label", "Étiquette"), setting.label),
        (measure, accuracy),
        (say("Population", "Population"), sides),
        (
            say(
                "Rows left out: no known label or person", "Lignes écartées : étiquette ou personne inconnue"
            ),
            count(setting.rows_left_out),
        ),
        (
            say(
                "Non-members' rows equal to a member's",
                "Lignes de non-membres identiques à celle d'un membre",
            ),
            count(setting.twins),
        ),
        (say("AUC without the model", "AUC sans le modèle"), area_words(setting.blind_auc)),
        (say("Reference models", "Modèles de référence"), _reference_words(setting.references)),
        *facts,
        (say("Seed", "Graine"), str(setting.seed)),
    ]
    intervals = say(
        "Intervals are at 95 %, for this one model and other people of the same population. People scored "
        "on one model are not independent trainings, so no ε is drawn from these figures.",
        "Les intervalles sont à 95 %, pour ce modèle précis et d'autres personnes de la même population. "
        "Des personnes évaluées sur un même modèle ne sont pas des entraînements indépendants : aucun ε "
        "n'est donc déduit de ces chiffres.",
    )
    blocks: list[Block] = [Facts(pairs), *map(Paragraph, (*notes, intervals))]
    return Section(say("How the attack was run", "Déroulement de l'attaque"), blocks, detail=True)


def _reference_words(references: ReferenceModels | None) -> Text:
    if references is None:
        return say("none", "aucun")
    is_mlp = references.recipe is not None and references.recipe.model is Architecture.MLP
    origin = {
        ReferenceKind.RECIPE: say(
            "trained by the model's own recipe", "entraînés selon la recette du modèle"
        ),
        ReferenceKind.CLONE: say("clones of the estimator", "clones de l'estimateur"),
        ReferenceKind.TRAINER: say(
            "trained by {name}", "entraînés par {name}", name=references.trainer or ""
        ),
        ReferenceKind.STAND_IN: say(
            "stand-ins: small neural networks", "substituts : petits réseaux de neurones"
        )
        if is_mlp
        else say("stand-ins: logistic models", "substituts : modèles logistiques"),
    }[references.kind]
    holding = say(
        "each person is in {each}",
        "chaque personne figure dans {each}",
        each=count(references.each_person_in),
    )
    return say(
        "{count}, {origin}; {holding}",
        "{count}, {origin} ; {holding}",
        count=count(references.count),
        origin=origin,
        holding=holding,
    )


def setting_json(setting: Setting) -> dict[str, Any]:
    keys = {name: value for name, value in vars(setting).items() if name != "accounting"}
    return {**keys, "epsilon": None if setting.accounting is None else setting.accounting.epsilon}
