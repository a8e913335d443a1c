"""What pages say about a synthetic table."""

from dataclasses import replace

from leakspan.dossier.kinds.cuts import with_cut
from leakspan.dossier.kinds.interface import Description, SheetEntry, Usefulness
from leakspan.dossier.kinds.synthetic.finding import SyntheticFinding
from leakspan.dossier.kinds.synthetic.plan import SyntheticPlan
from leakspan.dossier.kinds.words import describe_private, listed, private_sheet_entry
from leakspan.dossier.scale import at_least
from leakspan.report.document import Block, Callout, Paragraph, Tone
from leakspan.report.views.synthetic.table import (
    INTERVALS,
    MADE_UP,
    MISFIT,
    NO_HISTORIES,
    measured_blocks,
    needs,
)
from leakspan.report.words import count, joined, percent, percent_up, say


def describe_synthetic(wanted: SyntheticPlan, finding: SyntheticFinding) -> Description:
    cost = say(
        "Share of the rows that fall in the wrong cell: {one} in a table of one column.",
        "Part des lignes qui tombent dans la mauvaise case : {one} dans un tableau d'une colonne.",
        one=percent(finding.one_way_error, 2),
    )
    if finding.two_way_error is not None:
        pairs = say("Of two: {two}.", "De deux : {two}.", two=percent(finding.two_way_error, 2))
        cost = joined(cost, pairs)
    untested = say(
        "Running time. The floor comes from made-up worst cases, and assumes a Gaussian trade-off curve.",
        "Le temps de calcul. Le plancher provient de cas extrêmes fictifs, et suppose gaussienne la courbe "
        "de compromis.",
    )
    inference = None
    if finding.guessed:
        inference = say(
            "Guessing from the nearest synthetic row, being in the table removes at most this share of an "
            "attacker's doubt, at 95 %: {risks}.",
            "En devinant d'après la ligne synthétique la plus proche, la présence dans la table lève au plus "
            "cette part du doute d'un attaquant, à 95 % : {risks}.",
            risks=listed(joined(name, percent_up(each.high, 2)) for name, each in finding.guessed.items()),
        )
    described = describe_private(
        finding, usefulness=_usefulness(finding), cost=cost, untested=untested, inference=inference
    )
    alarms = [*described.alarms, *([] if finding.fits else [Callout(MISFIT, Tone.WARNING)])]
    if finding.people_needed is not None:
        small = say("The table is too small.", "La table est trop petite.")
        alarms.append(Callout(joined(small, needs(finding.people_needed)), Tone.WARNING))
    return with_cut(replace(described, alarms=alarms), finding.cut, "`max_rows`")


def _usefulness(finding: SyntheticFinding) -> Usefulness:
    share = 1 - max(finding.one_way_error, finding.two_way_error or 0)
    words = say(
        "{share} of the rows fall in the right cell of a small table",
        "{share} des lignes dans la bonne case d'un petit tableau",
        share=at_least(share),
    )
    return Usefulness(share, words)


def synthetic_sheet_entry(wanted: SyntheticPlan, finding: SyntheticFinding) -> SheetEntry:
    nature = say(
        "No row is a person: all were fitted to noisy counts. Rare values and totals are unreliable.",
        "Aucune ligne n'est une personne : toutes sont ajustées à des comptages bruités. Les valeurs rares "
        "et les totaux ne sont pas fiables.",
    )
    notes: list[Block] = [
        *([] if finding.fits else [Callout(MISFIT, Tone.BAD)]),
        Paragraph(joined(nature, NO_HISTORIES) if finding.histories else nature),
        Callout(INTERVALS),
        *measured_blocks(finding.measured),
    ]
    entry = private_sheet_entry(finding, *notes)
    made_up = [(MADE_UP, listed(finding.made_up))] if finding.made_up else []
    return SheetEntry([*entry.facts, (say("Rows", "Lignes"), count(finding.rows)), *made_up], entry.notes)
