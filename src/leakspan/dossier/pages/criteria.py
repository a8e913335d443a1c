"""Singling out, linkability and inference: the risks in the Article 29 Working Party's opinion 05/2014."""

import math

from leakspan.core.guarantee import Adjacency
from leakspan.dossier.findings import Findings
from leakspan.dossier.kinds.words import secret_of
from leakspan.dossier.pages.phrases import release_title
from leakspan.report.document import Bullets, Paragraph, Section
from leakspan.report.words import REHEARSAL, Words, joined, say, up


def criteria_section(findings: Findings) -> Section:
    described = dict(findings.described())
    questions = (
        (
            say("Singling out", "Individualisation"),
            say("Can one person's record be isolated?", "Peut-on isoler l'enregistrement d'une personne ?"),
            [each.singling_out for each in described.values()],
            _singling_out_of_noise(findings),
        ),
        (
            say("Linkability", "Corrélation"),
            say(
                "Can a release be tied to other data about the same person?",
                "Peut-on relier une diffusion à d'autres données sur la même personne ?",
            ),
            [each.linkability for each in described.values()],
            _linkability_of_noise(findings),
        ),
        (
            say("Inference", "Inférence"),
            say(
                "Can something new be deduced about a person?",
                "Peut-on déduire une information nouvelle sur une personne ?",
            ),
            [each.inference for each in described.values()],
            _inference_from_noise(findings),
        ),
    )
    sections = []
    for title, question, about_releases, about_noise in questions:
        own = [
            joined(say("{title}:", "{title} :", title=release_title(place)), words)
            for place, words in zip(described, about_releases, strict=True)
            if words is not None
        ]
        answers = [*own, *about_noise] or [REHEARSAL]
        sections.append(Section(title, [Paragraph(question), Bullets(answers)]))
    title = say("Singling out, linkability and inference", "Individualisation, corrélation et inférence")
    return Section(title, sections)


def _singling_out_of_noise(findings: Findings) -> list[Words]:
    if findings.ledger is None:
        return []
    cap = findings.ledger.cap
    change = say("replaced by any other", "remplacé par n'importe quel autre")
    if cap.adjacency is Adjacency.ADD_REMOVE:
        change = say("removed", "retiré")
    words = say(
        "The noisy releases copy nobody's record, though a made-up row can match a real one by chance. Were "
        "one person's record {change}, the chance of any outcome of all of them together would change by a "
        "factor of at most {factor}, give or take δ = {delta}.",
        "Les diffusions bruitées ne copient l'enregistrement de personne, même si une ligne inventée peut "
        "coïncider par hasard avec une vraie. Si celui d'une personne était {change}, la probabilité de tout "
        "résultat d'ensemble changerait d'un facteur {factor} au plus, à δ = {delta} près.",
        change=change,
        factor=up(math.exp(cap.epsilon) if cap.epsilon < 700 else math.inf),
        delta=up(cap.delta),
    )
    return [words]


def _linkability_of_noise(findings: Findings) -> list[Words]:
    words = say(
        "The guarantee of the noisy releases holds whatever else an attacker has, now or later. It bounds "
        "what they add to that knowledge; it does not take back what a table has already given away.",
        "La garantie des diffusions bruitées vaut quelles que soient les autres données de l'attaquant, "
        "présentes ou futures. Elle borne ce qu'elles y ajoutent ; elle ne reprend pas ce qu'une table a "
        "déjà livré.",
    )
    return [] if findings.ledger is None else [words]


def _inference_from_noise(findings: Findings) -> list[Words]:
    if findings.ledger is None:
        return []
    words = say(
        "The noisy releases bound what a person's own record reveals about {secret}. They still show "
        "what is true of people like her: that is their purpose.",
        "Les diffusions bruitées bornent ce que l'enregistrement d'une personne révèle sur {secret}. "
        "Elles montrent toujours ce qui vaut pour les personnes qui lui ressemblent : c'est leur "
        "but.",
        secret=secret_of(findings.ledger.cap.adjacency),
    )
    return [words]
