"""The pages that leave with the releases: a data sheet, and the cards that a kind adds.

They are built from the plan, the schema, the guarantees and the released files alone. No measure, score or
floor is read here, so they hold no exact figure from the data.
"""

from pathlib import Path

from leakspan.dossier.findings import Findings
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.kinds.words import listed
from leakspan.dossier.layout import DATA_SHEET, RELEASE, Place
from leakspan.dossier.pages.keys import with_plan_keys
from leakspan.dossier.pages.phrases import overall_guarantee, release_title, stated_for, warnings
from leakspan.dossier.pages.report import assumptions, provenance
from leakspan.dossier.parts import Finding
from leakspan.report.document import Block, Facts, Grid, Paragraph, Section
from leakspan.report.words import Words, given, joined, say
from leakspan.tables.schema import Column, load_schema

_MOST_VALUES_LISTED = 30


def public_pages(findings: Findings, folder: Path) -> dict[str, Section]:
    """Each page, by its path in the dossier."""
    released = [(place, finding) for place, finding in findings.releases() if not place.withheld]
    cards = {
        f"{place.release}/{file}": with_plan_keys(card, place)
        for place, _ in released
        for file, card in kind_of(place.kind)
        .cards(place, folder / place.release, provenance(findings, place))
        .items()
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


def _described(place: Place, finding: Finding, findings: Findings) -> Section:
    entry = kind_of(place.kind).sheet_entry(findings.plan.wanted(place), finding)
    folder = (say("Folder", "Répertoire"), place.release.removeprefix(f"{RELEASE}/"))
    own = [pair for pair in stated_for(findings, place) if pair not in stated_for(findings)]
    return Section(release_title(place), [Facts([folder, *own, *entry.facts]), *entry.notes])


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
