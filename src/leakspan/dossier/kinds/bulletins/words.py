"""What pages say about a bulletin."""

from leakspan.dossier.kinds.bulletins.finding import BulletinFinding
from leakspan.dossier.kinds.bulletins.plan import BulletinPlan
from leakspan.dossier.kinds.cuts import with_cut
from leakspan.dossier.kinds.interface import Description, SheetEntry
from leakspan.dossier.kinds.words import describe_private, private_sheet_entry, usable_figures
from leakspan.report.document import Paragraph
from leakspan.report.views.statistics.query_figures import note_words
from leakspan.report.words import count, joined, say
from leakspan.statistics.bulletins.notes import limit_notes


def describe_bulletin(wanted: BulletinPlan, finding: BulletinFinding) -> Description:
    cost = say(
        "Tables: {tables}. Figures marked as too noisy to use: {marked} of {figures}.",
        "Tableaux : {tables}. Chiffres signalés comme trop bruités : {marked} sur {figures}.",
        tables=count(finding.tables),
        marked=count(finding.too_noisy),
        figures=count(finding.figures),
    )
    cuts = [note_words(note) for note in limit_notes(finding.limits) if note.is_warning]
    untested = say(
        "Running time, and the real table: the attack ran on made-up worst cases.",
        "Le temps de calcul, et la vraie table : l'attaque a porté sur des cas extrêmes fictifs.",
    )
    usefulness = usable_figures(finding.figures, finding.too_noisy)
    described = describe_private(finding, usefulness=usefulness, cost=joined(cost, *cuts), untested=untested)
    return with_cut(described, finding.cut)


def bulletin_sheet_entry(wanted: BulletinPlan, finding: BulletinFinding) -> SheetEntry:
    note = say(
        "Every figure has noise added. The workbook gives each one's interval, and its sheet of notes each "
        "table's SQL.",
        "Chaque chiffre est bruité. Le classeur donne l'intervalle de chacun, et sa feuille de notes le SQL "
        "de chaque tableau.",
    )
    cuts = (Paragraph(note_words(each)) for each in limit_notes(finding.limits))
    return private_sheet_entry(finding, Paragraph(note), *cuts)
