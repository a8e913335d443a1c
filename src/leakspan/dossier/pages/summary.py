"""The officer's page: for each release, who is protected against what, the span, the cost and the gaps."""

from leakspan.dossier.findings import Findings
from leakspan.dossier.pages.phrases import release_title, warnings
from leakspan.report.document import Block, Facts, Gauge, Paragraph, Section
from leakspan.report.views.ledger import renewal_facts
from leakspan.report.words import (
    guarantee_words,
    joined,
    say,
)

_LEAD = say(
    "Each release has a ceiling on what it can leak about one person, which is proved (blue), and a floor, "
    "which an attack really reached (orange). The truth lies between the two. A full bar is the whole "
    "budget or, for a table, certainty. Whether that is enough is your decision.",
    "Pour chaque diffusion, la fuite possible sur une personne a un plafond, qui est prouvé (en bleu), et un "
    "plancher, qu'une attaque a réellement atteint (en orange). La vérité se situe entre les deux. La barre "
    "entière vaut tout le budget ou, pour une table, la certitude. Il vous revient de juger si cela suffit.",
)
_MAY_LEAVE = say(
    "This report holds exact figures from the data: only the folder “release” may leave.",
    "Ce rapport contient des chiffres exacts : seul le répertoire « release » peut être diffusé.",
)
_NOBODY = say(
    "Nobody: this is a rehearsal. The figures say what a run without a seed would guarantee.",
    "Personne : ceci est une répétition. Les chiffres disent ce que garantirait une exécution sans graine.",
)


def summary_section(findings: Findings) -> Section:
    lead = _LEAD if findings.rehearsal else joined(_LEAD, _MAY_LEAVE)
    blocks: list[Block] = [Paragraph(lead), *overall_guarantee(findings), *warnings(findings)]
    for place, described in findings.described():
        facts = [
            (say("Protects", "Protège"), _NOBODY if findings.rehearsal else described.protects),
            (say("Cost in utility", "Coût en utilité"), described.cost),
            (say("Not tested", "Non testé"), described.untested),
        ]
        bar = Gauge(described.standing.floor or 0, described.standing.ceiling or 1, described.span)
        blocks.append(Section(release_title(place), [*described.alarms, bar, Facts(facts)]))
    return Section(say("In one page", "En une page"), blocks, sheet=True)


def overall_guarantee(findings: Findings) -> list[Block]:
    if findings.ledger is None:
        return []
    words = say(
        "Together, all the releases charged to this budget have one guarantee: {cap}. "
        "Smaller is safer: ε up to 1 is strong, 2 to 5 a practical compromise, 10 or more weak.",
        "Ensemble, toutes les diffusions imputées à ce budget ont une même garantie : "
        "{cap}. La protection est forte pour ε jusqu'à 1, un compromis pratique de 2 à 5, faible dès 10.",
        cap=guarantee_words(findings.ledger.cap),
    )
    periods = renewal_facts(findings.ledger.renewal)
    return [Paragraph(words), *([Facts(periods)] if periods else [])]
