"""A steward's whole job, in a real browser. The app has no seed, so these runs draw real noise."""

import csv
import io
import re
import zipfile

import polars as pl
import pytest
from playwright.sync_api import expect

from leakspan.dossier.demo_data import population
from leakspan.ledger import open_ledger
from tests.app.running import running
from tests.app.steward import visiting

pytestmark = pytest.mark.slow

HEADINGS = {"name": "nom", "sex": "sexe", "job": "métier", "income": "revenu", "default": "défaut"}
CODE = """\
from pathlib import Path


def predict(table):
    Path(__file__).with_name("ran").touch()
    return [0.3] * len(table)
"""
FUNCTION = "def total(revenu):\n    return sum(revenu)\n"
KINDS = {
    "tables": "A table for someone|Une table pour un tiers",
    "synthetic": "Synthetic rows|Des lignes synthétiques",
    "statistics": "One SQL query|Une requête SQL",
    "bulletins": "Published figures|Des chiffres à publier",
    "models": "A scorecard|Une grille de score",
    "existing": "A model trained elsewhere|Un modèle entraîné ailleurs",
    "algorithms": "A Python function|Une fonction Python",
}


def people(rows, seed=0):
    frame = population(rows, seed=seed).applicants.select(*HEADINGS, naissance="birth_date").rename(HEADINGS)
    return frame.with_columns(pl.col("revenu") + 0.25)


def french_csv(frame, folder):
    text = frame.write_csv(separator=";", decimal_comma=True, date_format="%d/%m/%Y", line_terminator="\r\n")
    (folder / "clients.csv").write_bytes(text.encode("cp1252"))
    return folder / "clients.csv"


def workbook(frame, folder):
    frame.write_excel(folder / "clients.xlsx", worksheet="Clients", position="A3")
    return folder / "clients.xlsx"


def members(download):
    with zipfile.ZipFile(download) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(("language", "write"), [("fr", french_csv), ("en", workbook)])
def test_from_a_file_to_a_checked_dossier_with_each_kind_of_release(browser, tmp_path, cli, language, write):
    folder, plan, schema = tmp_path / "folder", "clients.plan.toml", "clients.schema.toml"
    (folder / "more").mkdir(parents=True)
    (folder / "api.py").write_text(CODE)
    (tmp_path / "total.py").write_text(FUNCTION)
    others = write(people(200, seed=1), folder / "more").name
    with running(folder) as app, visiting(browser, app, language) as steward:
        page = steward.page
        assert "token" not in page.url
        steward.uploads(write(people(800), tmp_path))
        steward.sees("Rows: 800. Columns: 6|Colonnes : 6")
        expect(page.get_by_role("columnheader", name="métier")).to_be_visible()
        for file in (plan, schema):
            (folder / file).write_text("# mine\n" + (folder / file).read_text("utf-8"), "utf-8")

        steward.goes("Columns|Colonnes")
        steward.chooses("Role of défaut|Rôle de défaut", "Sensitive|Sensible")
        page.get_by_role("group", name="revenu").get_by_role("button").click()
        steward.types("Highest possible|Maximum possible", "250 000")
        steward.saved(schema, "250000]")
        steward.confirms_the_facts()
        for kind, purpose in KINDS.items():
            steward.adds(purpose, kind)
        steward.types("Recipient|Destinataire", "Université")
        page.get_by_text(steward.words("organisation's thresholds|seuils de votre organisme")).click()
        steward.types("Least k|k minimal", 5)
        steward.saved(plan, "min_k = 5")

        steward.tunes("tables")
        steward.types("Smallest group|Plus petit groupe", 10)
        steward.types("Bands|Tranches", steward.words("20,000; 40,000|20 000 ; 40 000"))
        steward.saved(plan, "bands:20000,40000")
        steward.chooses("Column|Colonne", "métier")
        for place in (0, 1):
            page.locator(".values").get_by_role("checkbox").nth(place).click()
        steward.find("button", "Group the ticked|Regrouper").click()
        steward.saved(plan, "group:{")
        steward.tunes("bulletins")
        steward.chooses("Rows by|En lignes", "revenu")
        expect(page.locator(".margins")).to_contain_text(re.compile(r"revenu × .*± \d", re.DOTALL))
        steward.find("button", "Add this table|Ajouter ce tableau").click()
        steward.saved(plan, "CASE")
        steward.tunes("models")
        steward.chooses("Column to predict|Colonne à prédire", "défaut")
        steward.tunes("existing")
        steward.chooses("Model|Modèle", "api.py:predict")
        steward.chooses("Other people|Autres personnes", f"more/{others}")
        steward.chooses("Column that it predicts|Colonne qu'il prédit", "défaut")
        steward.saved(plan, 'non_members = "more/')
        steward.tunes("algorithms")
        steward.uploads(tmp_path / "total.py")
        steward.chooses("Function|Fonction", "total.py:total")
        steward.types("Private parameter|Paramètre confidentiel", "revenu")
        steward.saved(plan, 'private = "revenu"')

        steward.goes("Budget")
        steward.types("ε in all|ε au total", steward.words("5.5|5,5"))
        steward.saved(plan, "epsilon = 5.5")
        assert not (folder / "ran").exists()
        steward.find("button", "I trust this code|Je fais confiance").click()
        steward.find("button", "Spend and run|Dépenser et exécuter").click()
        steward.sees("Tick this first|Cochez d'abord")
        assert not list(folder.glob("*.db"))
        steward.spends()
        page.reload()
        steward.sees("The dossier passed its|Le dossier a passé ses")

        report = page.frame_locator("iframe").locator("body")
        expect(report).to_contain_text("Université")
        assert not re.search(r"\b(anonymous|compliant|anonymes?|conformes?)\b", page.inner_text("#content"))
        leaving = members(steward.downloads("All of them|Toutes"))
        staying = members(steward.downloads("Report and evidence|Rapport et justificatifs"))
        digest = page.locator(".digest").first.inner_text()

    assert {name.split("/")[1] for name in leaving} == {*KINDS, "data-sheet.html"}
    assert {name.split("/")[0] for name in staying} == {"evidence", "report.html", "manifest.json"}
    text = leaving["release/tables/tables/table.csv"].decode("cp1252" if language == "fr" else "utf-8")
    table = pl.read_csv(text.encode(), separator=";" if language == "fr" else ",")
    assert "nom" not in table.columns
    assert table.group_by(pl.exclude("défaut")).len()["len"].min() >= 10
    assert "[20000, 40000)" in table["revenu"]
    assert (folder / "ran").exists()
    assert all((folder / file).read_text("utf-8").startswith("# mine\n") for file in (plan, schema))
    assert not list(folder.glob(".*"))

    paid = open_ledger(folder / "clients.ledger.db").statement()
    assert len(paid.paid) == 5
    assert cli("check", folder / "clients.plan.dossier-1", "--expect", digest).status == 0
    assert cli("run", folder / plan, "--out", tmp_path / "again").status == 0
    assert open_ledger(folder / "clients.ledger.db").statement().head == paid.head


HEADING = '<img src=x onerror=alert(1)>" :a="alert(2)'
CELLS = ["</script><script>alert(3)</script>", "{{ alert(4) }}", "`${alert(5)}`", "<b>&amp;'"]


def test_cells_and_headings_that_hold_scripts_are_shown_as_text(browser, tmp_path):
    rows = io.StringIO()
    csv.writer(rows).writerows([[HEADING, "age"], *([CELLS[row % 4], 20 + row % 50] for row in range(200))])
    (tmp_path / "<i>t.csv").write_text(rows.getvalue())
    with running(tmp_path) as app, visiting(browser, app) as steward:
        page = steward.page

        def shows(*texts):
            steward.waits()
            for text in texts:
                expect(page.locator("#content")).to_contain_text(text)
            assert page.locator("#content").locator("img, script, b, i:not(.q-icon)").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

        steward.follows("<i>t.csv", "button")
        shows(HEADING, *CELLS)
        steward.goes("Columns")
        page.get_by_role("group", name=HEADING).get_by_role("button").click()
        shows(HEADING, *CELLS)
        steward.goes("Public facts")
        shows(HEADING, *CELLS)
        steward.confirms_the_facts()
        steward.adds("A table for someone", "t")
        steward.adds("Published figures", "b")
        steward.types("Title", CELLS[0])
        steward.tunes("t")
        steward.chooses("Column", HEADING)
        shows(HEADING, *CELLS)
        steward.tunes("b")
        shows(HEADING, *CELLS)
        steward.goes("Budget")
        steward.spends()
        steward.sees("passed its")
        expect(page.frame_locator("iframe").locator("h1")).to_contain_text(CELLS[0])


def test_errors_stand_beside_their_field_and_a_restart_loses_nothing(browser, tmp_path):
    rows = (f"0{1 + row % 9}/0{1 + row % 7}/19{50 + row % 40},{row % 2}\n" for row in range(60))
    (tmp_path / "t.csv").write_text("born,ill\n" + "".join(rows))

    def error_of(steward, label):
        control = steward.page.get_by_label(label, exact=True)
        return steward.page.locator(".field", has=control).get_by_role("alert")

    with running(tmp_path) as app, visiting(browser, app) as steward:
        steward.find("button", "t.csv").click()
        expect(error_of(steward, "Order of dates")).to_contain_text("“Order of dates")
        with steward.moving():
            steward.page.locator(".q-select", has=steward.find("combobox", "Order of dates")).click()
            steward.page.get_by_role("option", name="month first").click()
        steward.sees("1951-02-02")
        steward.goes("Budget")
        steward.sees("not confirmed yet")
        steward.goes("Releases")
        steward.adds("A table for someone", "t")
        steward.tunes("t")
        steward.types("Smallest group", "five")
        expect(error_of(steward, "Smallest group (k)")).to_contain_text("Enter a number")
        steward.types("Smallest group", 61)
        expect(error_of(steward, "Smallest group (k)")).to_contain_text("only 60 rows")
        steward.types("Smallest group", 20)
        expect(steward.page.locator(".figure.risky")).to_contain_text("5 %")
        expect(error_of(steward, "Smallest group (k)")).to_have_count(0)
        address = steward.page.url.partition(app.host)[2]
        steward.page.goto("about:blank")
    with running(tmp_path) as again, visiting(browser, again) as steward:
        assert again.request(address, Authorization=f"token {app.token}")[0] == 403
        steward.page.goto(again.url(address))
        expect(steward.find("textbox", "Smallest group")).to_have_value("20")
        steward.follows("Français")
        expect(steward.find("textbox", "Plus petit groupe")).to_have_value("20")
        assert steward.page.get_attribute("html", "lang") == "fr"


def test_by_keyboard_alone_a_cancelled_run_is_taken_up_again_for_one_charge(browser, tmp_path):
    people(300).select("sexe", "défaut").write_csv(tmp_path / "t.csv")
    with running(tmp_path) as app, visiting(browser, app) as steward:
        page = steward.page

        def press(role, name, key="Enter"):
            target = steward.find(role, name)
            expect(target).to_be_visible()
            for _ in range(60):
                if target.evaluate("(element) => element === document.activeElement"):
                    return page.keyboard.press(key)
                page.keyboard.press("Tab")
            raise AssertionError(f"Tab never reaches {name}")

        def move(role, name):
            with steward.moving():
                press(role, name)

        move("button", "t.csv")
        move("link", "Next: Columns")
        press("combobox", "Role of sexe")
        expect(page.get_by_role("listbox")).to_be_visible()
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        steward.saved("t.schema.toml", 'role = "other"')
        move("link", "Next: Public facts")
        press("checkbox", "I could have", "Space")
        move("button", "Confirm")
        press("button", "Synthetic rows")
        expect(steward.find("textbox", "Name")).to_be_focused()
        with steward.moving():
            page.keyboard.press("Enter")
        move("link", "Next: Tune")
        move("link", "Next: Budget")
        # The attack comes after the charge, and with so many runs it lasts until it is cancelled.
        plan = (tmp_path / "t.plan.toml").read_text("utf-8")
        (tmp_path / "t.plan.toml").write_text(f"{plan}attack_runs = 1000000\n", "utf-8")
        page.reload()
        press("checkbox", "I understand", "Space")
        move("button", "Spend and run")
        steward.sees("Making and attacking synthetic.rows")
        while not open_ledger(tmp_path / "t.ledger.db").statement().paid:
            page.wait_for_timeout(100)
        press("button", "Cancel")
        steward.sees("No dossier was written")
        assert not list(tmp_path.glob("*dossier*"))

        (tmp_path / "t.plan.toml").write_text(plan, "utf-8")
        move("link", "Back to the budget")
        steward.sees("This run spends nothing")
        move("button", "Run")
        steward.sees("passed its")
    assert len(open_ledger(tmp_path / "t.ledger.db").statement().paid) == 1


def test_a_model_that_comes_after_the_first_run_is_paid_for_by_a_new_period(browser, tmp_path):
    people(300).select("sexe", "métier", "défaut").write_csv(tmp_path / "t.csv")
    with running(tmp_path) as app, visiting(browser, app) as steward:
        steward.follows("t.csv", "button")
        steward.confirms_the_facts()
        steward.adds("One SQL query", "counts")
        steward.goes("Budget")
        steward.sees("Nothing is kept for models")
        steward.spends()
        steward.sees("passed its")
        steward.goes("Releases")
        steward.adds("A scorecard", "late")
        steward.goes("Budget")
        steward.sees("do not fit the budget")
        steward.page.get_by_text("Open a new period", exact=True).click()
        steward.types("Name of the period", "2027")
        steward.find("button", "Close this period").click()
        steward.sees("weakens from ε = 4 to ε = 5.5")
        assert len(open_ledger(tmp_path / "t.ledger.db").statement().periods) == 1
        steward.follows("Open it", "button")
        steward.sees("Paid for already")
        steward.sees("After this run: ε = 1.")
