"""`check` compares the figures of a page and refuses foreign markup, but leaves style and wording free."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from leakspan.dossier import check
from leakspan.dossier.checking import pages
from leakspan.dossier.checking.faults import Fault
from leakspan.dossier.figures import FIGURES, write_pages
from leakspan.dossier.findings import read_findings
from leakspan.dossier.manifest import seal
from leakspan.report.document import Callout, Gauge, Paragraph, Plot, Section, Tone
from leakspan.report.reading import read_page
from leakspan.report.words import Language, count, say, up, verdict

REPORT, SHEET, CARD = "report.html", "release/data-sheet.html", "release/models/credit/model-card.html"
LAST_SECTION = Section(
    "Details",
    [
        Paragraph(
            say("Of {n}, {said}.", "Sur {n}, {said}.", n=count(1234), said=verdict(say("beaten", "battue")))
        ),
        Callout("Do not release this.", Tone.BAD),
        Gauge(0.123, 0.456, "A bar"),
        Plot(lambda figure, speak: None, "A picture"),
    ],
)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """The stored dossier of 0.1.0, and its findings with today's pages in each language."""
    root = tmp_path_factory.mktemp("pages")
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), root)
    untagged = (root / "dossier").rename(root / "untagged")
    for language in Language:
        folder = shutil.copytree(untagged, root / language, ignore=shutil.ignore_patterns("*.html"))
        edit(folder / "evidence/findings.json", '"language": "en"', f'"language": "{language}"')
        findings = read_findings(folder)
        report = pages.report_section(
            findings, {p.name: [LAST_SECTION] for p, _ in findings.releases()}, None
        )
        write_pages(folder, {REPORT: report, **pages.public_pages(findings, folder)}, language)
        seal(folder)
    return root


@pytest.fixture
def copy(originals, tmp_path):
    return lambda name: shutil.copytree(originals / name, tmp_path / name)


def edit(path, pattern, replacement, times=1):
    changed, found = re.subn(pattern, replacement, path.read_text(encoding="utf-8"), count=times)
    assert found
    path.write_text(changed, encoding="utf-8")


def fault(folder):
    try:
        pages.check_pages(folder, read_findings(folder))
    except Fault as error:
        return str(error)
    return ""


@pytest.mark.parametrize("name", ["untagged", "en", "fr"])
def test_a_change_of_style_or_wording_passes(copy, name):
    folder = copy(name)
    assert fault(folder) == ""
    for file in (REPORT, SHEET, CARD):
        edit(folder / file, "#0072b2", "#7a1fa2")
        edit(folder / file, "</style>", '/* Ours. */ h1 { color: navy; font: 2rem "Noto Serif" }</style>')
        edit(folder / file, "<h1>[^<]*", "<h1>Our own title, 2027")
        edit(folder / file, "</main>", "<p>Ask <strong>room 12</strong>.</p></main>")
    edit(folder / REPORT, '(<p class="reading">)', r"\1In short. ", times=0)
    assert fault(folder) == ""


@pytest.mark.parametrize(
    ("name", "file", "pattern", "replacement"),
    [
        ("en", REPORT, "<span data-figure>1</span>", "<span data-figure>0.1</span>"),
        ("en", REPORT, "<span data-figure>1</span>", "1"),
        ("en", REPORT, "Of <span", "Of 9<span"),
        ("en", REPORT, "1,234</span>", "1,234</span>0"),
        ("en", REPORT, ">1,234<", ">1,233<"),
        ("en", REPORT, ">beaten<", ">not beaten<"),
        ("en", REPORT, "Do not release this.", "Release this."),
        ("en", REPORT, "callout bad", "callout good"),
        ("en", REPORT, '<p class="callout bad".*?</p>', ""),
        ("en", REPORT, "width: 45.6%", "width: 5.6%"),
        ("en", REPORT, "base64,", "base64,AAAA"),
        ("fr", SHEET, ">4<", ">1<"),
        ("fr", CARD, ">2<", ">1<"),
        ("untagged", REPORT, '(class="reading">)[^<]*ceiling 1 ', r"\1Tiny: 0.1 "),
        ("untagged", REPORT, "smallest group holds ", "smallest group holds 1"),
        ("untagged", REPORT, '<p class="callout warning".*?</p>', ""),
        ("untagged", SHEET, "guarantee: ε = 4", "promise: ε = 1"),
        ("untagged", CARD, "<dt>Guarantee</dt><dd>ε = 2", "<dt>Promise</dt><dd>ε = 1"),
    ],
)
def test_a_changed_figure_fails(copy, name, file, pattern, replacement):
    folder = copy(name)
    edit(folder / file, pattern, replacement)
    assert fault(folder).startswith(file)


@pytest.mark.parametrize("name", ["untagged", "en"])
@pytest.mark.parametrize(
    ("before", "added"),
    [
        ("</main>", "<script>document.title = 1</script>"),
        ("</main>", '<p onclick="close()">x</p>'),
        ("</main>", '<a href="other.html">x</a>'),
        ("</main>", '<img src="other.png">'),
        ("</main>", "<p hidden>x</p>"),
        ("</main>", '<p style="width: 0%">x</p>'),
        ("</main>", "<!-- "),
        ("</main>", "<div>"),
        ("</main>", "<style>p { color: navy }</style>"),
        ("</nav>", '<p class="reading">x</p>'),
        ('<span class="reached"', "0.1"),
        ("<title>", '<meta http-equiv="refresh" content="0">'),
        ("</style>", '@import "other.css";'),
        ("</style>", "p { background: url(other.png) }"),
        ("</style>", "@media print { .sheet { DISPLAY: none } }"),
        ("</style>", "nav, .sheet { display: none }"),
        ("</style>", "p { displa\\79: none }"),
        ("</style>", 'p { font: "/*"; display: none; font: "*/" }'),
        ("</style>", "p { opacity: 0 }"),
        ("</style>", "p { color: transparent }"),
        ("</style>", ":root { --ink: white }"),
        ("</style>", "p { background: #1c2430 }"),
        ("</style>", "p { font-size: 0 }"),
        ("</style>", "p { margin-left: -999px }"),
        ("</style>", "p { position: absolute }"),
        ("</style>", ".callout { max-width: 0; overflow-x: auto }"),
        ("</style>", ".callout { width: 1%; overflow-x: auto }"),
        ("</style>", 'span::before { content: "0" }'),
    ],
)
def test_foreign_markup_fails(copy, name, before, added):
    folder = copy(name)
    edit(folder / REPORT, before, lambda found: added + found[0])
    assert "markup" in fault(folder)


@pytest.mark.parametrize("unseen", ["1&#x200b;", "1\N{WORD JOINER}", "&#x202e;"])
def test_an_unseen_character_cannot_join_digits_to_a_figure_or_reverse_it(copy, unseen):
    folder = copy("en")
    edit(folder / REPORT, "<span data-figure>[0-9]", lambda found: unseen + found[0])
    assert fault(folder)


def test_rewriting_the_record_too_does_not_hide_a_changed_figure(copy):
    folder = copy("en")
    edit(folder / SHEET, ">4<", ">1<")
    record = json.loads((folder / FIGURES).read_text(encoding="utf-8"))
    record["pages"][SHEET] = read_page((folder / SHEET).read_text(encoding="utf-8")).figures
    (folder / FIGURES).write_text(json.dumps(record))
    assert "but the findings give" in fault(folder)


@pytest.mark.parametrize("file", [FIGURES, REPORT, CARD])
def test_a_missing_record_or_page_fails(copy, file):
    folder = copy("en")
    (folder / file).unlink()
    assert fault(folder) == f"{file} is missing."


@pytest.mark.parametrize("name", ["untagged", "en"])
@pytest.mark.parametrize(
    "later",
    [
        lambda blocks: [],
        lambda blocks: blocks[::-1],
        lambda blocks: [
            Paragraph(say("New: {x}.", "Nouveau : {x}.", x=up(7.5))),
            *blocks,
            LAST_SECTION.blocks[1],
        ],
    ],
    ids=["fewer", "reordered", "more"],
)
def test_a_stored_dossier_passes_when_a_later_version_draws_other_pages(originals, monkeypatch, name, later):
    def redrawn(block):
        if not isinstance(block, Section):
            return block
        return replace(block, blocks=later([redrawn(inner) for inner in block.blocks]))

    today = pages.page
    monkeypatch.setattr("leakspan.report.html.__version__", "9.9.9")
    monkeypatch.setattr(pages, "page", lambda section, language: today(redrawn(section), language))
    assert fault(originals / name) == ""


def test_a_replaced_and_resealed_report_fails_and_is_drawn_again(copy, cli, tmp_path):
    folder = copy("en")
    shutil.copy(folder / SHEET, folder / REPORT)
    seal(folder)
    outcome = cli("check", folder, "--report", tmp_path / "again.html", "--json")
    assert outcome.status == 1
    assert [each["topic"] for each in outcome.json["checks"] if each["fault"]] == ["pages"]
    assert (tmp_path / "again.html").read_text(encoding="utf-8").count('class="reading"') == 4


def test_check_says_what_it_could_not_compare_on_untagged_pages(originals, capsys):
    from leakspan.dossier.pages.views import checked_view
    from leakspan.report.terminal import print_section

    checked = check(originals / "untagged")
    assert checked.passed
    assert checked.untagged_pages
    print_section(checked_view(checked).section)
    assert "tagged no figure" in capsys.readouterr().out
