"""The pages in a real browser."""

import re

import pytest

from leakspan.dossier import Thresholds, check, run
from leakspan.dossier.demo_data import population
from leakspan.dossier.limits import RELEASES
from leakspan.dossier.pages.phrases import report_title
from leakspan.dossier.pages.rows import entries_of
from leakspan.dossier.pages.summary import summary_section
from leakspan.report import html
from leakspan.report.document import Section
from leakspan.report.words import Language
from leakspan.tables import write_table
from tests.dossier.crowds import crowded

pytestmark = pytest.mark.slow

JUDGEMENT = r"(?i)\b(anonymous|compliant|anonymes?|conformes?|conformité)\b"
COLUMN = "<img src=x onerror=alert(1)>"
VALUE = "</td><script>alert(2)</script>$x^$"
SCHEMA = f"""
people = 300
[columns]
"{COLUMN}" = {{ role = "quasi", values = ["{VALUE}", "=1+1"] }}
sex = {{ role = "quasi", values = ["F", "M"] }}
income = {{ role = "other", bounds = [0, 150000] }}
"<b>default" = {{ role = "sensitive", values = ["<i>no", "<i>yes"] }}
"""
PLAN = f"""
title = "</title><script>alert(3)</script>"
recipient = "<b>{COLUMN}"
table = "table.csv"
schema = "schema.toml"
budget = {{ epsilon = 3, delta = 1e-5, adjacency = "add-remove" }}
[tables.t]
recipient = "<u>x"
k = 5
[statistics.s]
sql = 'SELECT "{COLUMN}", COUNT(*) AS "<u>n" FROM data GROUP BY 1'
epsilon = 1
attack_trials = 200
[models.m]
label = "<b>default"
epsilon = 2
steps = 10
canaries = ["gradient"]
audit_runs = 100
secrets = ["{COLUMN}"]
"""


@pytest.fixture(scope="module", params=["en", "fr"])
def hostile(request, tmp_path_factory):
    folder, people = tmp_path_factory.mktemp("hostile"), population(300).applicants
    column = (people["overdrafts"] > 0).replace_strict({True: VALUE, False: "=1+1"}).alias(COLUMN)
    write_table(
        people.select(column, "sex", "income", ("<i>" + people["default"]).alias("<b>default")),
        folder / "table.csv",
    )
    (folder / "schema.toml").write_text(SCHEMA)
    (folder / "plan.toml").write_text(PLAN)
    return run(folder / "plan.toml", out=folder / "dossier", language=request.param, seed=1)


def opened(browser, file):
    """The page at a phone's width, and everything that it should not have done."""
    page, trouble = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith((file.as_uri(), "data:")) or trouble.append(sent.url))
    page.goto(file.as_uri())
    return page, trouble


def test_hostile_names_and_values_stay_text_and_nothing_is_fetched(browser, hostile):
    for file in hostile.folder.rglob("*.html"):
        page, trouble = opened(browser, file)
        assert trouble == []
        assert page.locator("script, b, i, u, img:not(figure > img)").count() == 0
        assert COLUMN in page.inner_text("body")
        assert page.get_attribute("html", "lang") == hostile.findings.language
        assert page.evaluate("[...document.images].every(picture => picture.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert file.name == "model-card.html" or VALUE in page.inner_text("body")


def test_hostile_names_and_values_pass_the_check(hostile):
    assert check(hostile.folder).passed


def test_the_report_never_passes_the_officers_judgement(browser, dossier):
    page, trouble = opened(browser, dossier.folder / "report.html")
    assert trouble == []
    assert not re.search(JUDGEMENT, page.inner_text("body"))


EVERY_THRESHOLD = Thresholds(
    max_risk=0.123456,
    max_epsilon=0.123456,
    max_total_epsilon=1.23456,
    max_total_delta=1e-9,
    adjacency="add-remove",
    min_k=1000,
    max_alone=0,
    min_usefulness=0.999,
)
LONG = "Direction générale des études économiques, WWW " * 40


def sheets(page):
    """How many printed pages the report takes down to the end of the officer's, on each paper."""
    page.evaluate("document.querySelectorAll('.sheet ~ *, footer').forEach(part => part.remove())")
    return [len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) for paper in ("A4", "Letter")]


def with_alarms(findings):
    table = findings.tables["contractor"]
    raised = {"exposed_identifiers": ("name",), "gives_back": {}, "linked_by": ("customer_" * 9,)}
    return findings.model_copy(update={"tables": {"contractor": table.model_copy(update=raised)}})


def test_the_officers_page_prints_on_one_sheet(browser, dossier):
    assert sheets(opened(browser, dossier.folder / "report.html")[0]) == [1, 1]


@pytest.mark.parametrize(
    ("releases", "thresholds", "text", "letter", "rehearsal"),
    [
        (1, EVERY_THRESHOLD, LONG, "W", False),
        (6, Thresholds(max_risk=0.5), "A university", "", False),
        (9, Thresholds(), None, "", False),
        (12, EVERY_THRESHOLD, "W" * 5000, "W", True),
        (30, Thresholds(min_usefulness=0.9), "統計局" * 200, "統", False),
        (RELEASES.most, EVERY_THRESHOLD, LONG, "m", False),
    ],
    ids=["one", "six", "nine", "rehearsal", "wide letters", "the most"],
)
def test_it_does_whatever_the_plan(browser, stored, releases, thresholds, text, letter, rehearsal):
    findings = crowded(with_alarms(stored), releases, thresholds, text=text, letter=letter)
    findings = findings.model_copy(update={"rehearsal": rehearsal})
    first = Section(report_title(findings), [summary_section(findings, entries_of(findings), "8" * 64)])
    page = browser.new_page()
    for language in Language:
        page.set_content(html.page(first, language))
        assert sheets(page) == [1, 1]
        assert page.locator(".gauges .mark.bad").count()
        assert not re.search(JUDGEMENT, page.inner_text("body"))
    page.close()
