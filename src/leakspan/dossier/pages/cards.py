"""The pages that leave with the releases: a data sheet, and a card for each model.

They are built from the plan, the schema, the guarantees and the released models alone. No measure, score or
floor is read here, so they hold no exact figure from the data.
"""

from pathlib import Path

from leakspan.dossier.findings import Finding, Findings, TableFinding
from leakspan.dossier.layout import DATA_SHEET, MODEL_CARD, RELEASE, Kind, Place
from leakspan.dossier.pages.phrases import listed, release_title, requirement_words, warnings
from leakspan.dossier.pages.report import assumptions, provenance
from leakspan.dossier.pages.summary import overall_guarantee
from leakspan.report.document import Block, Code, Facts, Grid, Paragraph, Section
from leakspan.report.views.models.training import model_view
from leakspan.report.words import Words, given, guarantee_words, joined, say
from leakspan.tables.schema import Column, load_schema
from leakspan.training.storage import load_model

_MOST_VALUES_LISTED = 30


def public_pages(findings: Findings, folder: Path) -> dict[str, Section]:
    """Each page, by its path in the dossier."""
    released = [(place, finding) for place, finding in findings.releases() if not place.withheld]
    cards = {
        f"{place.release}/{MODEL_CARD}": _model_card(place, findings, folder)
        for place, _ in released
        if place.kind is Kind.MODELS
    }
    blocks: list[Block] = [
        provenance(findings),
        *overall_guarantee(findings),
        *warnings(findings),
        *(_described(place, finding, findings) for place, finding in released),
        *_public_facts(findings),
        Section(say("What is assumed", "Ce qui est supposé"), [assumptions(findings)]),
    ]
    return {DATA_SHEET: Section(say("Data sheet", "Fiche descriptive des données"), blocks), **cards}


def _model_card(place: Place, findings: Findings, folder: Path) -> Section:
    use = say(
        "No accuracy is given here: it was measured on private rows, without noise. Test the model on your "
        "own data before you rely on it. Noise costs small groups more accuracy than large ones.",
        "Le taux de réussite n'est pas indiqué ici : il a été mesuré sur des lignes privées, sans bruit. "
        "Testez le modèle sur vos données avant de vous y fier. Le bruit pénalise davantage les petits "
        "groupes.",
    )
    command = Code("leakspan predict MODEL_FOLDER TABLE --out predictions.csv")
    model = load_model(folder / place.release)
    facts = [
        (say("Reads", "Colonnes lues"), listed(() if model.encoding is None else model.encoding.columns)),
        (say("Answers", "Réponses"), listed(model.classes)),
    ]
    blocks: list[Block] = [
        provenance(findings),
        *model_view(model).section.blocks,
        Section(say("Using it", "Utilisation"), [Facts(facts), Paragraph(use), command]),
    ]
    return Section(say("Model card: {name}", "Fiche du modèle : {name}", name=place.name), blocks)


def _described(place: Place, finding: Finding, findings: Findings) -> Section:
    facts: list[tuple[Words, Words]] = [
        (say("Folder", "Répertoire"), place.release.removeprefix(f"{RELEASE}/"))
    ]
    if isinstance(finding, TableFinding):
        roles = finding.roles
        facts += [
            (say("Meets", "Respecte"), requirement_words(finding.required)),
            (say("Generalised", "Colonnes généralisées"), listed(roles.qi)),
            (say("Unchanged", "Colonnes inchangées"), listed((*roles.sensitive, *roles.keep))),
            (say("Pseudonyms", "Colonnes pseudonymisées"), listed(roles.pseudonymise)),
        ]
        note = say(
            "Rows are in random order. Rare ones may have been left out, so small groups are under-counted.",
            "Les lignes sont dans un ordre aléatoire. Les plus rares ont pu être retirées : les petits "
            "groupes sont sous-représentés.",
        )
        return Section(release_title(place), [Facts(facts), Paragraph(note)])
    facts.append((say("Guarantee", "Garantie"), guarantee_words(finding.span.ceiling)))
    return Section(release_title(place), [Facts(facts), *_made_from(place, findings)])


def _made_from(place: Place, findings: Findings) -> list[Block]:
    plan = findings.plan
    if place.kind is Kind.STATISTICS:
        note = say(
            "Every figure has noise added. NAME_low and NAME_high give a 95 % interval for that noise alone.",
            "Chaque chiffre est bruité. NOM_low et NOM_high donnent un intervalle à 95 % pour ce seul bruit.",
        )
        return [Paragraph(note), Code(plan.statistics[place.name].sql.strip())]
    if place.kind is Kind.ALGORITHMS:
        note = say(
            "The folder holds the private program and its output. Its input was this query, in the order of "
            "the keys listed with the output.",
            "Le répertoire contient le programme protégé et son résultat. Son entrée était cette requête, "
            "dans l'ordre des clés indiquées avec le résultat.",
        )
        return [Paragraph(note), Code(plan.algorithms[place.name].input.strip())]
    label = plan.models[place.name].label
    return [
        Paragraph(say("It predicts {label}. See its card.", "Il prédit {label}. Voir sa fiche.", label=label))
    ]


def _public_facts(findings: Findings) -> list[Section]:
    """Only noisy releases rest on them. Beside a table alone, they could name the rare values left out."""
    if not findings.plan.adds_noise:
        return []
    columns = load_schema(findings.facts).columns
    rows = [[name, _domain(column)] for name, column in columns.items() if column.bounds or column.values]
    note = say(
        "The curator declared these public. In the noisy releases, a number outside its bounds counts as the "
        "nearest bound.",
        "Le responsable les a déclarés publics. Dans les diffusions bruitées, un nombre hors de ses bornes "
        "compte comme la borne la plus proche.",
    )
    header = [say("Column", "Colonne"), say("Bounds or values", "Bornes ou valeurs")]
    return [Section(say("Public facts", "Faits publics"), [Paragraph(note), Grid(header, rows, labels=2)])]


def _domain(column: Column) -> Words:
    if column.bounds is not None:
        low, high = (given(end) if isinstance(end, float) else end.isoformat() for end in column.bounds)
        return say("{low} to {high}", "de {low} à {high}", low=low, high=high)
    values = column.values or ()
    return joined(listed(values[:_MOST_VALUES_LISTED]), *(["…"] if len(values) > _MOST_VALUES_LISTED else []))
