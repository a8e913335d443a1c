"""What pages say about a private query."""

from leakspan.dossier.kinds.cuts import with_cut
from leakspan.dossier.kinds.interface import Description, SheetEntry
from leakspan.dossier.kinds.statistics.finding import StatisticsFinding
from leakspan.dossier.kinds.statistics.plan import StatisticsPlan
from leakspan.dossier.kinds.words import (
    NOT_MEASURED,
    describe_private,
    margins,
    private_sheet_entry,
    usable_figures,
)
from leakspan.report.document import Code, Paragraph
from leakspan.report.views.statistics.query_method import cut_words
from leakspan.report.words import say


def describe_statistics(wanted: StatisticsPlan, finding: StatisticsFinding) -> Description:
    cost = say(
        "No group was large enough to be published.", "Aucun groupe n'était assez grand pour être publié."
    )
    if finding.half_widths:
        cost = say(
            "Typical error from the noise, at 95 %: {margins}.",
            "Erreur typique due au bruit, à 95 % : {margins}.",
            margins=margins(finding.half_widths.items()),
        )
    untested = say(
        "Running time, and the real table: the attack ran on made-up worst cases.",
        "Le temps de calcul, et la vraie table : l'attaque a porté sur des cas extrêmes fictifs.",
    )
    usefulness = (
        NOT_MEASURED if finding.figures is None else usable_figures(finding.figures, finding.too_noisy)
    )
    return with_cut(
        describe_private(finding, usefulness=usefulness, cost=cost, untested=untested), finding.cut
    )


def statistics_sheet_entry(wanted: StatisticsPlan, finding: StatisticsFinding) -> SheetEntry:
    note = say(
        "Every figure has noise added. NAME_low and NAME_high give a 95 % interval for that noise alone.",
        "Chaque chiffre est bruité. NOM_low et NOM_high donnent un intervalle à 95 % pour ce seul bruit.",
    )
    cut = cut_words(wanted.max_groups or 1, wanted.max_rows or 1)
    return private_sheet_entry(finding, Paragraph(note), Paragraph(cut), Code(wanted.sql.strip()))
