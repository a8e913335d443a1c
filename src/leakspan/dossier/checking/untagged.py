"""What can be compared on the pages of leakspan 0.1.0, which tagged no figure.

That version's layout is fixed, so nothing here follows today's pages or today's kinds of release.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from leakspan.dossier.checking.faults import require
from leakspan.dossier.findings import Findings
from leakspan.dossier.layout import DATA_SHEET, MODEL_CARD, REPORT, Place
from leakspan.dossier.parts import PrivateFinding
from leakspan.report.reading import Passage, Reading
from leakspan.report.words import Text, down, percent_down, percent_up, say, spoken, up

UNTAGGED_VERSION = "0.1.0"
UNTAGGED_FIRST_PAGE = say("In one page", "En une page")
NUMBER = re.compile(r"(?<![\w.])[0-9]+(?:[., ][0-9]{3}(?![0-9]))*(?:[.,][0-9]+)?(?:e[+-]?[0-9]+)?")
_GUARANTEE = re.compile(r"ε = ([^ ]+), δ = ([^ ]+), (?:[^ ]+ adjacency|adjacence)")


def check_untagged(pages: Mapping[str, Reading], findings: Findings) -> None:
    """The span of each release, the number of alarms on the officer's page, and the stated guarantees."""
    language, report = findings.language, pages[REPORT].passages
    shown = [NUMBER.findall(passage.text) for passage in report if "reading" in passage.classes]
    spans = [
        NUMBER.findall(" ; ".join(" ".join(spoken(each, language).split()) for each in span))
        for span in _spans(findings)
    ]
    require(shown == spans, f"{REPORT} shows the spans {shown}, but the findings give {spans}.")

    first_heading = next(passage.place[0] for passage in report if passage.place)
    first_page = [passage for passage in report if passage.place[:1] == (first_heading,)]
    alarms = sum("callout" in passage.classes for passage in first_page)
    require(alarms == _alarm_count(findings), f"{REPORT} does not show the alarms that the findings raise.")

    cap = [] if findings.ledger is None else [findings.ledger.cap]
    released = {place: each.span.ceiling for place, each in _private(findings) if not each.withheld}
    stated = [(REPORT, first_page, cap), (DATA_SHEET, pages[DATA_SHEET].passages, [*cap, *released.values()])]
    cards = {f"{place.release}/{MODEL_CARD}": released[place] for place in released if place.kind == "models"}
    stated += [(card, pages[card].passages, [ceiling]) for card, ceiling in cards.items()]
    for name, passages, guarantees in stated:
        wanted = [tuple(spoken(up(x), language) for x in (each.epsilon, each.delta)) for each in guarantees]
        found = _guarantees(passages)
        require(found == wanted, f"{name} shows the (ε, δ) {found}, but the findings give {wanted}.")


def _guarantees(passages: list[Passage]) -> list[tuple[str, ...]]:
    """A number's thousands mark in French is a narrow space, which a passage holds as a plain one."""
    texts = (re.sub(r"(?<=[0-9]) (?=[0-9])", "\N{NARROW NO-BREAK SPACE}", each.text) for each in passages)
    return [pair for text in texts for pair in _GUARANTEE.findall(text)]


def _tables(findings: Findings) -> list[Any]:
    return [each for place, each in findings.releases() if place.kind == "tables"]


def _private(findings: Findings) -> list[tuple[Place, PrivateFinding]]:
    return [(place, each) for place, each in findings.releases() if isinstance(each, PrivateFinding)]


def _spans(findings: Findings) -> Iterator[list[Text]]:
    for table in _tables(findings):
        yield [
            percent_down(table.found_after),
            percent_down(table.found_before),
            percent_up(1 / table.after.k),
        ]
    for _, each in _private(findings):
        floor, ceiling = each.span.floor, each.span.ceiling
        yield [*([] if floor is None else [down(floor.epsilon)]), up(ceiling.epsilon), up(ceiling.delta)]


def _alarm_count(findings: Findings) -> int:
    tables = _tables(findings)
    on_tables = sum(bool(table.exposed_identifiers) + bool(table.linked_by) for table in tables)
    return findings.rehearsal + min(len(tables), 2) + len(findings.withheld) + on_tables
