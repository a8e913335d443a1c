"""The small print of an audit: what was attacked, how, and what was held fixed."""

import dataclasses
from typing import Any

from leakspan.audit.canaries.names import Canary
from leakspan.audit.games.records import DataSummary, Encoded
from leakspan.audit.games.results import Audited, AuditResult, CanaryAudit
from leakspan.audit.subjects.noise_check import NoiseCheck, NoiseFault, NoiseMethod
from leakspan.core.guarantee import Adjacency
from leakspan.report.document import Block, Bullets, Callout, Facts, Paragraph, Section, Tone
from leakspan.report.words import Text, Words, about, count, flag, given, joined, say, up
from leakspan.training.networks.recipe import Architecture

_CANARIES = {
    Canary.WORST_CASE: (
        say("worst-case (S1)", "pire cas (S1)"),
        say(
            "A simulation in which no other record has any effect. It tests the accounting, not your data.",
            "Une simulation où aucun autre dossier n'a d'effet. Elle teste le calcul de ε, non vos données.",
        ),
    ),
    Canary.GRADIENT: (
        say("gradient (S2)", "gradient (S2)"),
        say(
            "The attacker chooses a record's gradient outright: a full push on a single weight.",
            "L'attaquant choisit directement le gradient d'un dossier : une poussée maximale sur un seul "
            "poids.",
        ),
    ),
    Canary.CRAFTED: (
        say("crafted (S3)", "fabriqué (S3)"),
        say(
            "An input made to pull the model the opposite way from a real record.",
            "Une entrée fabriquée pour tirer le modèle à l'opposé d'un dossier réel.",
        ),
    ),
    Canary.MISLABELLED: (
        say("mislabelled (S4)", "réétiqueté (S4)"),
        say(
            "A real record, and the same with another label.",
            "Un dossier réel, et le même avec une autre étiquette.",
        ),
    ),
    Canary.NATURAL: (
        say("natural (S5)", "naturel (S5)"),
        say(
            "A real record, and the real record that pulls most the opposite way.",
            "Un dossier réel, et le dossier réel qui tire le plus en sens inverse.",
        ),
    ),
    Canary.SEARCHED: (
        say("searched", "recherché"),
        say(
            "The real record that pilot trainings showed to be most exposed, and the same with another "
            "label.",
            "Le dossier réel le plus exposé d'après des entraînements pilotes, et le même avec une autre "
            "étiquette.",
        ),
    ),
    Canary.OVERSIZED: (
        say("oversized", "démesuré"),
        say(
            "An input a hundred times larger than usual, which only clipping can hide.",
            "Une entrée cent fois plus grande que les autres, que seul l'écrêtage peut masquer.",
        ),
    ),
    Canary.OUTLIER: (
        say("outlier", "aberrant"),
        say(
            "A real record, and one far out in every column, which shifts any scaler fitted on the rows.",
            "Un dossier réel, et un autre extrême dans chaque colonne, qui déplace toute mise à l'échelle "
            "calculée sur les lignes.",
        ),
    ),
    Canary.STEERED: (
        say("steered", "guidé"),
        say(
            "Invented records, made along pilot trainings to pull the model where no other pulls back.",
            "Des dossiers inventés, façonnés au fil d'entraînements pilotes pour tirer le modèle là où aucun "
            "autre dossier ne le retient.",
        ),
    ),
}
_FAULTS = {
    NoiseFault.TOO_SMALL: say("It is smaller than claimed.", "Il est plus faible qu'annoncé."),
    NoiseFault.REUSED: say(
        "The same noise serves at several steps.", "Le même bruit sert à plusieurs étapes."
    ),
    NoiseFault.SAME_IN_EVERY_RUN: say(
        "Every run gets the same noise, as from a fixed seed.",
        "Chaque entraînement reçoit le même bruit, comme avec une graine fixe.",
    ),
    NoiseFault.TOO_MANY_STEPS: say(
        "It is drawn for more steps than were stated.", "Il est tiré pour plus d'étapes que déclaré."
    ),
    NoiseFault.UNEVEN: say(
        "Some tensor, such as a bias, gets too little of it, or none.",
        "Un tenseur, un biais par exemple, en reçoit trop peu ou pas du tout.",
    ),
    NoiseFault.SPREAD_TOO_WIDE: say(
        "The final weights vary as much as when one noise vector serves at every step.",
        "Les poids finaux varient autant que lorsqu'un même bruit sert à chaque étape.",
    ),
}
_PLAIN_SGD = say(
    "This check assumes plain SGD from fixed weights, at a constant learning rate and without weight decay; "
    "if that is not your code, leave out {rate}.",
    "Ce contrôle suppose une descente de gradient simple à partir de poids fixes, à taux constant et sans "
    "régularisation ; si ce n'est pas votre code, omettez {rate}.",
    rate=flag("learning_rate"),
)
ENCODINGS = {
    Encoded.EXACTLY: say(
        "The columns were encoded once, with exact means and scales, and both sides of the game share that "
        "encoding. So all figures here cover the training steps alone; a released model also pays for its "
        "encoding.",
        "Les colonnes ont été encodées une fois, avec moyennes et échelles exactes, et les deux côtés du "
        "jeu partagent cet encodage. Tous ces chiffres ne couvrent donc que les étapes d'entraînement ; un "
        "modèle diffusé paie aussi son encodage.",
    ),
    Encoded.BY_THE_MODEL: say(
        "Both sides of the game share the model's own encoding, so the attacks are set against the curves "
        "of the training steps alone.",
        "Les deux côtés du jeu partagent l'encodage du modèle : les attaques sont donc comparées aux courbes "
        "des seules étapes d'entraînement.",
    ),
    Encoded.ALREADY: say(
        "The features were used as they are. Whatever made them was not audited.",
        "Les variables ont été utilisées telles quelles. Ce qui les a produites n'a pas été audité.",
    ),
}
_NO_DATA = say(
    "No data was read: the models were simulated, in the worst case. Give a table to attack real ones.",
    "Aucune donnée n'a été lue : les modèles ont été simulés, dans le pire cas. Donnez une table pour en "
    "attaquer de vrais.",
)
_AUDITED = {
    Audited.BUILT_IN: say(
        "The models came from leakspan's fast engine: the algorithm that it trains with, with quicker "
        "noise. Nothing here tests the cryptographic sampler.",
        "Les modèles viennent du moteur rapide de leakspan : son algorithme d'entraînement, avec un bruit "
        "plus rapide. Rien ici ne teste le générateur cryptographique.",
    ),
    Audited.MODULE: say(
        "Your module was trained by leakspan's DP-SGD. That tests the algorithm on your architecture, and "
        "not your own training loop.",
        "Votre module a été entraîné par le DP-SGD de leakspan. Cela teste l'algorithme sur votre "
        "architecture, et non votre propre boucle d'entraînement.",
    ),
    Audited.TRAINER: say(
        "Your own function trained every model. The curves are those of the settings that you stated.",
        "Votre propre fonction a entraîné chaque modèle. Les courbes sont celles des paramètres déclarés.",
    ),
}
_SETTINGS = {
    "model": say("Model", "Modèle"),
    "hidden": say("Hidden units", "Neurones cachés"),
    "activation": say("Activation", "Activation"),
    "optimiser": say("Optimiser", "Optimiseur"),
    "sampling_rate": say("Sampling rate", "Taux d'échantillonnage"),
    "steps": say("Steps", "Étapes"),
    "learning_rate": say("Learning rate", "Taux d'apprentissage"),
    "clip": say("Clip", "Écrêtage"),
}


def canary_name(canary: Canary) -> Text:
    return _CANARIES[canary][0]


def stated_recipe(result: AuditResult) -> dict[str, Any]:
    """The settings that describe what was trained. Of the user's trainer we know only those of its claim."""
    settings = dataclasses.asdict(result.recipe)
    if result.audited is Audited.TRAINER or result.data is None:
        return {name: settings[name] for name in ("sampling_rate", "steps")}
    if result.audited is Audited.MODULE or result.recipe.model is not Architecture.MLP:
        del settings["hidden"], settings["activation"]
    if result.audited is Audited.MODULE:
        del settings["model"]
    return settings


def noise_blocks(check: NoiseCheck | None) -> list[Block]:
    if check is None:
        return []
    if check.method is NoiseMethod.NONE and check.ratio is not None:
        unexplained = say(
            "The trainer's noise could not be checked: the final weights vary {ratio} times as much as the "
            "claimed noise explains. Random initial weights or momentum do that, and so does noise that is "
            "partly reused.",
            "Le bruit de l'entraînement n'a pas pu être contrôlé : les poids finaux varient {ratio} fois "
            "plus que ne l'explique le bruit annoncé. Des poids initiaux aléatoires ou un terme d'inertie "
            "ont cet effet, tout comme un bruit en partie réutilisé.",
            ratio=about(check.ratio, 2),
        )
        return [Callout(unexplained, Tone.WARNING)]
    if check.method is NoiseMethod.NONE:
        unchecked = say(
            "The trainer's noise was not checked, and no canary catches noise that is reused. That check "
            "needs a PyTorch optimiser, or a linear model with {clip} and {rate}.",
            "Le bruit de l'entraînement n'a pas été contrôlé, et aucun canari ne détecte un bruit "
            "réutilisé. Ce contrôle demande un optimiseur PyTorch, ou un modèle linéaire avec {clip} et "
            "{rate}.",
            clip=flag("clip"),
            rate=flag("learning_rate"),
        )
        return [Callout(unchecked)]
    if check.ratio is None:
        size = say(
            "State {clip} to have its size checked.",
            "Indiquez {clip} pour contrôler son amplitude.",
            clip=flag("clip"),
        )
    else:
        size = say(
            "The ratio of measured to claimed noise is {ratio}.",
            "Le rapport du bruit mesuré au bruit annoncé est de {ratio}.",
            ratio=about(check.ratio, 2),
        )
    if NoiseFault.UNEVEN in check.faults and check.ratio is not None:
        size = say(
            "On the first layer, the ratio of measured to claimed noise is {ratio}.",
            "Sur la première couche, le rapport du bruit mesuré au bruit annoncé est de {ratio}.",
            ratio=about(check.ratio, 2),
        )
    if not check.faults:
        sound = say(
            "No fault was found in the trainer's noise.",
            "Aucun défaut trouvé dans le bruit de l'entraînement.",
        )
        return [Callout(joined(sound, size))]
    faulty = say(
        "The trainer's noise is faulty, so no ε below applies to it.",
        "Le bruit de l'entraînement est défectueux : aucun ε ci-dessous ne s'y applique.",
    )
    assumed = [_PLAIN_SGD] if check.method is NoiseMethod.SPREAD else []
    return [Callout(joined(faulty, *(_FAULTS[fault] for fault in check.faults), size, *assumed), Tone.BAD)]


def trainer_caveats(result: AuditResult) -> list[Block]:
    """How a finding could blame the user's code for something other than a bug in its DP-SGD."""
    caveats = []
    if result.assumed_divisor is not None:
        divisor = say(
            "The size of the noise and the gradient canary take it that your code divides the noisy sum by "
            "{divisor} (sampling rate × rows). If it does not, they are wrong: state {option}.",
            "L'amplitude du bruit et le canari de gradient supposent que votre code divise la somme bruitée "
            "par {divisor} (taux d'échantillonnage × lignes). Sinon, ils sont faux : indiquez {option}.",
            option=flag("divisor"),
            divisor=about(result.assumed_divisor, 6),
        )
        caveats.append(divisor)
    adds_a_row = result.audited is Audited.TRAINER and result.game is Adjacency.ADD_REMOVE
    if adds_a_row and result.exceeds(result.game):
        size = say(
            "In this game the number of rows is secret. Code that works out its rate, steps or divisor from "
            "that number, as Opacus does, leaks through them: fix them in advance.",
            "Dans ce jeu, le nombre de lignes est secret. Un code qui en déduit son taux, ses étapes ou son "
            "diviseur, comme le fait Opacus, fuit par ce biais : fixez-les à l'avance.",
        )
        caveats.append(size)
    return [Paragraph(joined(*caveats))] if caveats else []


def scope_blocks(result: AuditResult) -> list[Block]:
    """What the figures cover."""
    sentences = [_NO_DATA if result.data is None else ENCODINGS[result.data.encoded]]
    if result.data is not None and result.data.rows < result.data.people:
        sample = say(
            "The attacks ran on a random sample of {rows} of the {people} people. The ceilings hold "
            "for any number; the floors are those of this sample.",
            "Les attaques ont porté sur un échantillon aléatoire de {rows} personnes sur {people}. "
            "Les plafonds valent pour tout effectif ; les planchers sont ceux de cet échantillon.",
            rows=count(result.data.rows),
            people=count(result.data.people),
        )
        sentences.append(sample)
    if (paid := result.model_accounting) is not None:
        in_all = say(
            "The trained model paid in all ε = {add_remove} under add/remove and ε = {substitute} under "
            "substitution, at δ = {delta}.",
            "Le modèle entraîné a payé en tout ε = {add_remove} par ajout/retrait et ε = {substitute} par "
            "substitution, pour δ = {delta}.",
            add_remove=up(paid.epsilon.add_remove, 4),
            substitute=up(paid.epsilon.substitute, 4),
            delta=given(paid.delta),
        )
        sentences.append(in_all)
    return [Paragraph(joined(*sentences))]


def method_section(result: AuditResult) -> Section:
    attacker = say(
        "The attacker knows every other record and the initial weights, and sees only the final model. "
        "Canaries and scores were fixed before the counted runs, on other seeds.",
        "L'attaquant connaît tous les autres dossiers et les poids initiaux, et ne voit que le modèle final. "
        "Canaris et scores ont été fixés avant les essais comptés, avec d'autres graines.",
    )
    if result.fresh_weights:
        fresh = say(
            "Each model drew its own initial weights, which only the gradient canary makes use of.",
            "Chaque modèle a tiré ses propres poids initiaux, que seul le canari de gradient exploite.",
        )
        attacker = joined(attacker, fresh)
    if result.game is Adjacency.ADD_REMOVE:
        one_record = say(
            "In the add/remove game, a single record is present on one side and absent on the other.",
            "Dans le jeu d'ajout/retrait, un seul dossier est présent d'un côté et absent de l'autre.",
        )
        attacker = joined(attacker, one_record)
    if result.one_run:
        tests = say(
            "A fair coin chose the side of each canary. The strict bound is that of Steinke, Nasr and "
            "Jagielski; the curves are tested as Mahloujifar, Melis and Chaudhuri do.",
            "Le côté de chaque canari a été tiré à pile ou face. La borne stricte est celle de Steinke, Nasr "
            "et Jagielski ; les courbes sont testées selon Mahloujifar, Melis et Chaudhuri.",
        )
        attacker = joined(attacker, tests)
    blocks: list[Block] = [
        Paragraph(attacker if result.data is None else joined(attacker, _AUDITED[result.audited])),
        Bullets([_canary_line(each) for each in result.audits]),
        Facts(_facts(result)),
    ]
    return Section(say("How the audit was run", "Déroulement de l'audit"), blocks, detail=True)


def _canary_line(audit: CanaryAudit) -> Text:
    name, description = _CANARIES[audit.canary]
    line = say("{name}: {description}", "{name} : {description}", name=name, description=description)
    if audit.target_row is None:
        return line
    return joined(line, say("Target: row {row}.", "Cible : ligne {row}.", row=count(audit.target_row)))


def _facts(result: AuditResult) -> list[tuple[Words, Words]]:
    facts: list[tuple[Words, Words]] = []
    if result.code_name is not None:
        facts.append((say("Your code", "Votre code"), result.code_name))
    for name, value in stated_recipe(result).items():
        facts.append((_SETTINGS[name], str(value) if isinstance(value, str) else given(value)))
    facts.append(
        (say("Noise multiplier", "Multiplicateur de bruit"), about(result.claim.noise_multiplier, 5))
    )
    if result.data is not None:
        facts.append((say("Data", "Données"), data_words(result.data)))
        if result.data.columns:
            facts.append((say("Columns", "Colonnes"), ", ".join(result.data.columns)))
    return [*facts, (say("Seed", "Graine"), str(result.seed))]


def data_words(data: DataSummary) -> Text:
    words = say(
        "{rows} of {people} people, {inputs} features, {classes} classes",
        "{rows} personnes sur {people}, {inputs} variables, {classes} classes",
        rows=count(data.rows),
        people=count(data.people),
        inputs=count(data.inputs),
        classes=count(data.classes),
    )
    if not data.several_rows:
        return words
    return joined(words, say("(the first row of each)", "(la première ligne de chacune)"))
