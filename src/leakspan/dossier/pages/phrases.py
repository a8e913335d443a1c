"""Phrases that several pages of a dossier share."""

from leakspan.dossier.findings import Findings
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.layout import Place
from leakspan.dossier.verdicts import ReleaseVerdict
from leakspan.report.document import Block, Callout, Tone
from leakspan.report.words import REHEARSAL, Text, Words, joined, say


def release_title(place: Place) -> Text:
    return say("{kind} “{name}”", "{kind} « {name} »", kind=kind_of(place.kind).title, name=place.name)


def miss_words(verdict: ReleaseVerdict) -> Words:
    return verdict.reason if verdict.remedy is None else joined(verdict.reason, verdict.remedy)


def warnings(findings: Findings) -> list[Block]:
    shown: list[Words] = [REHEARSAL] if findings.rehearsal else []
    for kind, releases in findings.kinds().items():
        shown += kind.warnings(releases)
    return [Callout(words, Tone.WARNING) for words in shown]
