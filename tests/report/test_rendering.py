import base64
import re
from xml.etree import ElementTree

import pytest

from leakspan import Guarantee, InputError
from leakspan.accounting import Steps, account
from leakspan.report import show, to_json, write_report
from leakspan.report.document import Bullets, Callout, Code, Facts, Grid, Paragraph, Plot, Section
from leakspan.report.html import page
from leakspan.report.terminal import print_section
from leakspan.report.words import Language, about, down, guarantee_words, percent_down, percent_up, say, up

HOSTILE = "<script>alert(1)</script> [bold]{x} $\\frac$ \x1b[31m"


def everywhere(text):
    plot = Plot(lambda figure, speak: figure.subplots().set_title(speak(text)), text)
    blocks = [Paragraph(say("{x}", "{x}", x=text)), Callout(text), Bullets([text]), Facts([(text, text)])]
    return Section(text, [*blocks, Grid([text], [[text]]), Code(text, diff=True), plot])


def test_users_text_stays_text_in_the_page():
    html = page(everywhere(HOSTILE))
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 12
    picture = base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", html)[1])
    assert not [element for element in ElementTree.fromstring(picture).iter() if "script" in element.tag]


def test_users_text_cannot_steer_the_terminal(capsys):
    print_section(everywhere(HOSTILE))
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert shown.count("[bold]{x}") == 9


def test_detail_stays_off_the_terminal(capsys):
    section = Section("top", [Section("aside", [], detail=True)])
    print_section(section)
    assert "aside" not in capsys.readouterr().out
    assert "aside" in page(section, Language.FR)


@pytest.mark.parametrize(
    ("words", "en", "fr"),
    [
        (up(3.0001), "3.01", "3,01"),
        (down(2.9999), "2.99", "2,99"),
        (up(1e-5), "1e-5", "1e-5"),
        (up(float("inf")), "∞", "∞"),
        (about(12345.6), "12,346", "12\u202f346"),
        (percent_up(0.73101), "73.2\xa0%", "73,2\xa0%"),
        (percent_down(0.99999), "99.9\xa0%", "99,9\xa0%"),
    ],
)
def test_numbers(words, en, fr):
    assert (words.en, words.fr) == (en, fr)


def test_a_guarantee_is_never_printed_without_its_terms():
    assert guarantee_words(Guarantee(1, 1e-6, "substitute", "person")).en == (
        "ε = 1, δ = 1e-6, substitute adjacency, per person"
    )
    assert guarantee_words(Guarantee(1, 0, "substitute", "person", rehearsal=True)).en.startswith("none")


def test_python_shows_what_the_command_does(cli, capsys, tmp_path):
    result, line = (
        account([Steps(1, 5, 10)]),
        ("account", "--sampling-rate", 1, "--noise-multiplier", 5, "--steps", 10),
    )
    show(result, language="fr")
    write_report(result, out=tmp_path / "python.html", language="fr")
    assert capsys.readouterr().out == cli(*line, "--lang", "fr", "--report", tmp_path / "command.html").out
    assert (tmp_path / "python.html").read_text() == (tmp_path / "command.html").read_text()
    assert to_json(result) == cli(*line, "--json").json
    with pytest.raises(InputError, match="no report for a Steps"):
        show(Steps(1, 5, 10))
