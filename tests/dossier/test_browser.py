"""The pages in a real browser."""

import re
import shutil

import pytest

from leakspan.dossier import check, run
from leakspan.dossier.demo_data import population
from leakspan.tables import write_table
from tests.needs import missing

pytestmark = pytest.mark.slow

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
table = "table.csv"
schema = "schema.toml"
budget = {{ epsilon = 3, delta = 1e-5, adjacency = "add-remove" }}
[tables.t]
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


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        missing("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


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
    assert not re.search(r"\b(anonymous|compliant)\b", page.inner_text("body"), re.IGNORECASE)


def test_the_officers_page_prints_on_one_sheet(browser, dossier):
    page, _ = opened(browser, dossier.folder / "report.html")
    page.evaluate("document.querySelectorAll('.sheet ~ *, footer').forEach(part => part.remove())")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1
