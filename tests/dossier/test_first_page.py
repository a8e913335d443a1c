"""The officer's page says only what is proved."""

import re
import shutil
from dataclasses import replace

import polars as pl
import pytest

from leakspan import Span
from leakspan.dossier import Thresholds, check, run
from leakspan.dossier.checking import pages
from leakspan.dossier.layout import FIGURES
from leakspan.dossier.manifest import seal
from leakspan.dossier.pages.report import first_pages, report_section
from leakspan.report.document import Gauges, Section
from leakspan.report.html import page
from leakspan.report.reading import read_page
from leakspan.report.words import Language
from tests.dossier.crowds import crowded, judged
from tests.dossier.parts import BUDGET, STATISTICS, TABLE


def report(dossier):
    return (dossier.folder / "report.html").read_text()


def first_page(dossier):
    return report(dossier).partition("<nav>")[0]


@pytest.fixture
def visits(tmp_path):
    """Write a plan for 20 patients of one age and sex. The first has 100 visits, and the others one each."""
    patients = ["p0"] * 100 + [f"p{number}" for number in range(1, 20)]
    wards = [f"w{row % 3}" for row in range(len(patients))]
    pl.DataFrame({"patient": patients, "age": 40, "ward": wards}).write_csv(tmp_path / "visits.csv")
    (tmp_path / "known.csv").write_text("patient,age\np0,40\n")
    (tmp_path / "visits.toml").write_text(
        'person = "patient"\n[columns]\npatient = { role = "identifier", type = "text" }\n'
        'age = { role = "quasi", type = "number" }\n'
        'ward = { role = "other", values = ["w0", "w1", "w2", "w9"] }\n'
    )

    def write(keys):
        head = 'table = "visits.csv"\nschema = "visits.toml"\n[tables.visits]\nk = 5\n'
        (tmp_path / "plan.toml").write_text(head + keys)
        return tmp_path / "plan.toml"

    return write


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ("", "only the generalised columns"),
        ('pseudonymise = ["patient"]', "tied together by patient"),
        ('keep = ["patient"]', "seem to name people: patient"),
    ],
)
def test_what_k_does_not_cover_is_on_the_first_page(visits, tmp_path, keys, warning):
    made = run(visits(keys), out=tmp_path / "dossier")
    assert warning in first_page(made)
    assert ("No ceiling" in first_page(made)) == bool(keys)
    assert keys or "how many she has" in report(made)
    assert "one given row" in report(made)
    assert "w9" not in (made.folder / "release/data-sheet.html").read_text()
    assert check(made.folder).passed


def test_a_table_whose_attack_passes_one_in_k_is_withheld(visits, tmp_path):
    made = run(visits('outside = "known.csv"\nidentity = ["patient"]'), out=tmp_path / "dossier")
    assert made.findings.tables["visits"].found_after > 0.8
    assert made.findings.withheld == ("visits",)
    assert not (made.folder / "release/tables").exists()


def test_two_tables_of_the_same_people_are_warned_about(plan, tmp_path):
    made = run(plan(TABLE, TABLE.replace("contractor", "other")), out=tmp_path / "dossier")
    assert "Whoever has two of them" in first_page(made)


def test_a_rehearsal_promises_nothing(plan, tmp_path):
    made = run(plan(BUDGET, STATISTICS), out=tmp_path / "dossier", seed=1)
    assert "Nobody: this is a rehearsal" in report(made)
    assert "There is nothing to sign" in first_page(made)
    assert not re.search("may leave|no attacker|Signature", report(made))


def test_with_no_thresholds_the_page_says_so_and_implies_no_pass(dossier):
    assert "No threshold was stated" in first_page(dossier)
    assert not re.search(r'\bMet\b| good"', first_page(dossier).partition("<body>")[2])


def test_the_signed_reference_stands_for_the_files(dossier, tmp_path):
    (reference,) = re.findall("[0-9a-f]{64}", first_page(dossier))
    checked = check(dossier.folder, expect=reference)
    assert (checked.passed, checked.reference) == (True, reference)

    folder = shutil.copytree(dossier.folder, tmp_path / "copy")
    with (folder / "release/algorithms/alerts/program.py").open("a") as program:
        program.write("\n")
    seal(folder)
    faults = {each.topic: each.fault for each in check(folder, expect=reference).faults}
    assert "another dossier" in faults["digest"]
    assert "shows the reference" in faults["pages"]


def test_the_worst_of_many_releases_is_on_the_first_page_and_all_are_listed(stored):
    findings = crowded(stored, 40, Thresholds(max_risk=0.8))
    name = [*findings.statistics][-1]
    worst = findings.statistics[name]
    worst = worst.model_copy(update={"span": Span(replace(worst.span.ceiling, epsilon=5))})
    findings = judged(findings.model_copy(update={"statistics": {**findings.statistics, name: worst}}))
    sheet, releases = first_pages(findings, None)
    (rows,), (listed,) = (
        [b.rows for b in part.blocks if isinstance(b, Gauges)] for part in (sheet, releases)
    )
    *shown, others, _ = rows
    assert shown[0].name == name
    assert [row.name for row in listed] == [place.name for place, _ in findings.releases()]
    hidden = [row for row in listed if row not in shown]
    assert others.name.en == f"{len(hidden)} others"
    assert others.gauge.ceiling == max(row.gauge.ceiling for row in hidden)
    assert others.gauge.floor == max(row.gauge.floor for row in hidden)


def test_a_page_passes_its_check_when_a_later_version_fits_fewer_rows(stored, tmp_path, monkeypatch):
    findings = crowded(stored, 24, Thresholds(max_risk=0.2))
    details = {place.name: [Section("", [])] for place, _ in findings.releases()}
    written = read_page(page(report_section(findings, details, None)))
    monkeypatch.setattr("leakspan.report.sheet._HEIGHT", 560)
    (tmp_path / "evidence").mkdir()
    (tmp_path / FIGURES).touch()
    drawn = read_page(page(pages._whole_report(tmp_path, findings)))
    assert read_page(page(report_section(findings, details, None))) != written
    pages._check_sentences("report.html", written, drawn, findings.language)


def test_the_page_says_why_the_total_stands_above_a_limit_that_each_release_meets(stored):
    def sheet(language="en", **limits):
        findings = crowded(stored, 2, Thresholds(**limits))
        return " ".join(
            each.text for each in read_page(page(first_pages(findings, None)[0], Language(language))).passages
        )

    assert "The limit of 50 % is for each release alone" in sheet(max_risk=0.5)
    assert "None for the total" in sheet(max_risk=0.5)
    assert "None for the total" not in sheet(max_risk=0.5, max_total_epsilon=9)
    assert "each release alone" not in sheet(max_risk=1)
    assert "Finalité Non précisée." in sheet("fr")
