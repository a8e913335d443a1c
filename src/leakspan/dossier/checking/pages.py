"""Whether a dossier's pages say what its findings do, whichever version wrote them.

1. No page holds markup that could run, fetch, or hide a figure.
2. A page's tagged figures are those recorded when it was written, from these same findings.
3. A sentence that this version would write too, in the same place, has the figures that follow from the
   findings. This holds even if the record was rewritten.
4. The reference that the officer signs is that of the dossier's files.

Wording and style are free, and a sentence that only one of the two versions writes is no fault. So a later
version may show more, fewer or other figures, as long as it rewords a sentence whose figure changes meaning.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from leakspan.core.files import read_text
from leakspan.core.stored import read_stored
from leakspan.dossier import limits
from leakspan.dossier.checking.faults import Fault, require
from leakspan.dossier.checking.untagged import NUMBER, UNTAGGED_FIRST_PAGE, UNTAGGED_VERSION, check_untagged
from leakspan.dossier.figures import FIGURES_FORMAT, FIGURES_KIND
from leakspan.dossier.findings import Findings
from leakspan.dossier.layout import DATA_SHEET, FIGURES, FINDINGS, REPORT
from leakspan.dossier.manifest import dossier_files, file_hash, is_page, listed_hashes, reference_of
from leakspan.dossier.pages.cards import public_pages
from leakspan.dossier.pages.releases import releases_section
from leakspan.dossier.pages.report import report_section
from leakspan.dossier.pages.rows import entries_of
from leakspan.dossier.pages.summary import summary_section
from leakspan.report.document import Section
from leakspan.report.html import page
from leakspan.report.reading import ForeignMarkup, Reading, read_page
from leakspan.report.words import Language

_FEWEST_DIGITS = 2
_HASH = re.compile("[0-9a-f]{64}")


def is_untagged(folder: Path) -> bool:
    return not (folder / FIGURES).exists()


def check_pages(folder: Path, findings: Findings) -> None:
    names = [name for name in dossier_files(folder) if is_page(name)]
    for name in (REPORT, DATA_SHEET):
        require(name in names, f"{name} is missing.")
    pages = {name: _read(folder, name) for name in names}
    drawn = {REPORT: _whole_report(folder, findings), **public_pages(findings, folder)}
    for name, section in drawn.items():
        if name in pages:
            _check_sentences(
                name, pages[name], read_page(page(section, findings.language)), findings.language
            )
    if is_untagged(folder):
        tagged = findings.version != UNTAGGED_VERSION or any(each.figures for each in pages.values())
        require(not tagged, f"{FIGURES} is missing.")
        check_untagged(pages, findings)
    else:
        _check_record(folder, pages)
        _check_reference(folder, pages[REPORT])


def _whole_report(folder: Path, findings: Findings) -> Section:
    """Today's report, and what another version may have put on its first page, where there is more room."""
    # The details of a release cannot be drawn again without the data.
    details = {place.name: [Section("", [])] for place, _ in findings.releases()}
    report, entries = report_section(findings, details, None), entries_of(findings)
    first = summary_section(findings, entries, None, fitted=False)
    if is_untagged(folder):
        first = replace(releases_section(findings, entries), title=UNTAGGED_FIRST_PAGE)
    return replace(report, blocks=[*report.blocks, first])


def _read(folder: Path, name: str) -> Reading:
    try:
        return read_page(read_text(folder / name, limits.PAGE_BYTES))
    except ForeignMarkup as markup:
        raise Fault(f"{name} holds markup that leakspan does not write: {markup}") from None


def _check_record(folder: Path, pages: Mapping[str, Reading]) -> None:
    record = read_stored(folder / FIGURES, FIGURES_KIND, FIGURES_FORMAT)
    require(record["findings"] == file_hash(folder / FINDINGS), "The pages were drawn from other findings.")
    for name in sorted(pages.keys() ^ record["pages"].keys()):
        raise Fault(f"{name} {'was added' if name in pages else 'is missing'}.")
    for name, reading in pages.items():
        for shown, recorded in itertools.zip_longest(reading.figures, record["pages"][name], fillvalue=""):
            require(shown == recorded, f"{name} shows “{shown}” where “{recorded}” was recorded.")


def _check_reference(folder: Path, report: Reading) -> None:
    signed = " ".join(passage.text for passage in report.passages if "reference" in passage.classes)
    for shown in _HASH.findall(signed):
        actual = reference_of(listed_hashes(folder))
        require(shown == actual, f"{REPORT} shows the reference {shown}, but the files give {actual}.")


def _check_sentences(name: str, stored: Reading, drawn: Reading, language: Language) -> None:
    expected = defaultdict(list)
    for wording, sentence in _sentences(drawn):
        expected[wording].append(sentence)
    for wording, sentence in _sentences(stored):
        others = expected.get(wording)
        if others and not any(_same_figures(sentence, other, language) for other in others):
            raise Fault(f"{name} says “{sentence}”, but the findings give “{others[0]}”")


def _sentences(reading: Reading) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each sentence, after its place and its words without the numbers. A number or a name is no sentence."""
    for passage in reading.passages:
        for sentence in [] if "name" in passage.classes else re.split(r"(?<=\.) ", passage.text):
            words = NUMBER.split(sentence)
            if len(words) > 1 and re.search(r"[^\W\d]{2}", "".join(words)):
                yield (*passage.place, "", *words), sentence


def _same_figures(first: str, second: str, language: Language) -> bool:
    """Two versions may round one value to different numbers of digits."""
    marks = str.maketrans({" ": "", ",": "." if language is Language.FR else ""})
    for pair in zip(NUMBER.findall(first), NUMBER.findall(second), strict=True):
        if pair[0] == pair[1]:
            continue
        try:
            one, other = (Decimal(number.translate(marks)) for number in pair)
            if not (one and other) or abs(one - other) >= max(_last_digit(one), _last_digit(other)):
                return False
        except ArithmeticError:
            return False
    return True


def _last_digit(number: Decimal) -> Decimal:
    """The value of one unit in the last digit. Trailing zeros are not printed, so 4 stands for 4.0."""
    digits = max(len(number.as_tuple().digits), _FEWEST_DIGITS)
    return Decimal(1).scaleb(number.adjusted() - digits + 1)
