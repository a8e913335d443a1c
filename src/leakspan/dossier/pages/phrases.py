"""Phrases that several pages of a dossier share."""

from collections.abc import Callable
from typing import Any

from leakspan.dossier.findings import Findings
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.layout import Place
from leakspan.dossier.parts import Thresholds
from leakspan.dossier.verdicts import ReleaseVerdict, stated_share
from leakspan.report.document import Block, Callout, Facts, Paragraph, Tone
from leakspan.report.sheet import TITLE, clipped
from leakspan.report.views.ledger import renewal_facts
from leakspan.report.words import (
    REHEARSAL,
    Text,
    Words,
    adjacency_name,
    count,
    given,
    guarantee_words,
    joined,
    say,
)


def report_title(findings: Findings) -> Words:
    if findings.plan.title is None:
        return say("Privacy dossier", "Dossier de confidentialité")
    title = clipped(findings.plan.title, TITLE)
    return say("Privacy dossier: {title}", "Dossier de confidentialité : {title}", title=title)


def release_title(place: Place) -> Text:
    return say("{kind} “{name}”", "{kind} « {name} »", kind=kind_of(place.kind).title, name=place.name)


def stated_for(findings: Findings, place: Place | None = None) -> list[tuple[Words, Words]]:
    """The recipient and the purpose of a release, or of the whole plan, where they are stated."""
    plan = findings.plan
    own = plan if place is None else plan.wanted(place)
    stated = [
        (say("Recipient", "Destinataire"), own.recipient or plan.recipient),
        (say("Purpose", "Finalité"), own.purpose or plan.purpose),
    ]
    return [(name, value) for name, value in stated if value]


def thresholds_words(limits: Thresholds) -> Words:
    phrases: tuple[tuple[Any, Callable[[Any], Words], str, str], ...] = (
        (
            limits.max_risk,
            stated_share,
            "risk up to {x} for each release",
            "risque jusqu'à {x} par diffusion",
        ),
        (limits.max_epsilon, given, "ε up to {x} for each release", "ε jusqu'à {x} par diffusion"),
        (limits.max_total_epsilon, given, "ε up to {x} in all", "ε jusqu'à {x} en tout"),
        (limits.max_total_delta, given, "δ up to {x} in all", "δ jusqu'à {x} en tout"),
        (limits.adjacency, adjacency_name, "{x} adjacency", "adjacence par {x}"),
        (limits.min_k, count, "groups of {x} or more in a table", "groupes d'au moins {x} dans une table"),
        (limits.max_alone, count, "people who stand alone: at most {x}", "personnes isolées : au plus {x}"),
        (limits.min_usefulness, stated_share, "usefulness of {x} or more", "utilité d'au moins {x}"),
    )
    stated = [say(en, fr, x=spell(value)) for value, spell, en, fr in phrases if value is not None]
    return (
        joined(*stated, separator="\N{NO-BREAK SPACE}· ")
        if stated
        else say("None stated.", "Aucun n'est fixé.")
    )


def miss_words(verdict: ReleaseVerdict) -> Words:
    return verdict.reason if verdict.remedy is None else joined(verdict.reason, verdict.remedy)


def kind_warnings(findings: Findings) -> list[Callout]:
    kinds = findings.kinds().items()
    return [Callout(words, Tone.WARNING) for kind, releases in kinds for words in kind.warnings(releases)]


def warnings(findings: Findings) -> list[Block]:
    return [*([Callout(REHEARSAL, Tone.WARNING)] if findings.rehearsal else []), *kind_warnings(findings)]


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
