"""What pages say about a model that was trained elsewhere: above all, what is not proved."""

from collections.abc import Iterator
from dataclasses import replace

from leakspan.dossier.kinds.existing.finding import ExistingFinding
from leakspan.dossier.kinds.existing.plan import ExistingPlan
from leakspan.dossier.kinds.interface import Description, Mend, SheetEntry, Standing
from leakspan.dossier.kinds.words import NOT_MEASURED
from leakspan.report.document import Callout, Paragraph, Tone
from leakspan.report.views.models.inference import area_words
from leakspan.report.words import Text, given, joined, say, up, verdict

OUTSIDE_THE_BUDGET = say(
    "An existing model was trained outside this plan, and is charged to no budget here. What it leaks adds "
    "to what the other releases do, and no guarantee in this dossier covers it.",
    "Un modèle existant a été entraîné hors de ce plan, et n'est imputé ici à aucun budget. Ce qu'il laisse "
    "fuir s'ajoute aux autres diffusions, et aucune garantie de ce dossier ne le couvre.",
)
_TRAIN_IT_HERE = say(
    "Train the model in this plan, under [models], or take it out of the plan.",
    "Entraînez le modèle dans ce plan, sous [models], ou retirez-le du plan.",
)
UNPROVED = Standing(
    ceiling=None,
    floor=None,
    terms=say("Trained elsewhere, and only attacked here", "Entraîné ailleurs, et seulement attaqué ici"),
    usefulness=NOT_MEASURED,
    mend=lambda missed: Mend(advice=_TRAIN_IT_HERE),
)


def describe_existing(wanted: ExistingPlan, finding: ExistingFinding) -> Description:
    caption = say(
        "Telling its members from other people: the best attack has an AUC of {auc}, where 0.5 is a blind "
        "guess. No ceiling is proved here.",
        "Distinguer ses membres des autres personnes : la meilleure attaque a une AUC de {auc}, où 0,5 "
        "correspond au hasard. Aucun plafond n'est prouvé ici.",
        auc=area_words(finding.auc),
    )
    withheld = verdict(say("Withheld:", "Diffusion bloquée :"))
    return Description(
        standing=replace(UNPROVED, floor=None if finding.tables_differ else max(2 * finding.auc.low - 1, 0)),
        span=caption,
        alarms=[Callout(joined(withheld, reason), Tone.BAD) for reason in _reasons(finding)],
        protects=_proved(finding),
        cost=say("Not measured: the model is as you gave it.", "Non mesuré : le modèle est tel que fourni."),
        untested=say(
            "Its training, and what its files hold: the attacks only asked it about records. That they "
            "failed would prove nothing.",
            "Son entraînement, et le contenu de ses fichiers : les attaques n'ont fait que l'interroger sur "
            "des enregistrements. Leur échec ne prouverait rien.",
        ),
        figures={"guarantee": None, "auc": finding.auc, "claimed": finding.claimed},
        singling_out=say("nothing is proved here.", "rien n'est prouvé ici."),
        linkability=say("nothing is proved here.", "rien n'est prouvé ici."),
        inference=caption,
    )


def existing_sheet_entry(wanted: ExistingPlan, finding: ExistingFinding) -> SheetEntry:
    note = say(
        "The model itself is handed over separately. The folder lists the SHA-256 of the files that this "
        "entry is about.",
        "Le modèle lui-même est remis séparément. Le répertoire donne l'empreinte SHA-256 des fichiers "
        "concernés.",
    )
    return SheetEntry([(say("Guarantee", "Garantie"), _proved(finding))], [Paragraph(note)])


def _proved(finding: ExistingFinding) -> Text:
    if finding.claimed is None:
        return say(
            "Nothing is proved here: this model was trained elsewhere.",
            "Rien n'est prouvé ici : ce modèle a été entraîné ailleurs.",
        )
    return say(
        "Stated, and not proved here. If the model was trained only by the DP-SGD run that the plan states, "
        "with Poisson batches, correct clipping and secret noise, each training example has ε = {add_remove} "
        "under add/remove adjacency and ε = {substitute} under substitute adjacency, at δ = {delta}. A "
        "person with several examples is protected less.",
        "Déclaré, et non prouvé ici. Si le modèle n'a été entraîné que par la DP-SGD que déclare le plan, "
        "avec des lots de Poisson, un écrêtage correct et un bruit secret, chaque exemple a ε = {add_remove} "
        "par ajout/retrait et ε = {substitute} par substitution, pour δ = {delta}. Une personne qui a "
        "plusieurs exemples est moins protégée.",
        add_remove=up(finding.claimed.epsilon.add_remove),
        substitute=up(finding.claimed.epsilon.substitute),
        delta=up(finding.claimed.delta),
    )


def _reasons(finding: ExistingFinding) -> Iterator[Text]:
    if finding.stored_rows is not None:
        yield say("the model stores rows of its data.", "le modèle conserve des lignes de ses données.")
    if finding.tables_differ:
        yield say(
            "members and non-members differ even without the model, so its leakage could not be measured.",
            "membres et non-membres diffèrent même sans le modèle : sa fuite n'a donc pas pu être mesurée.",
        )
        return
    if finding.refutes:
        yield say(
            "an attack did better than the stated training allows for a person with one example.",
            "une attaque a fait mieux que ce que l'entraînement déclaré autorise pour une personne qui a un "
            "seul exemple.",
        )
    if finding.auc.value > finding.max_auc:
        yield say(
            "an attack's AUC is above the plan's limit of {limit}.",
            "l'AUC d'une attaque dépasse la limite de {limit} fixée par le plan.",
            limit=given(finding.max_auc),
        )
