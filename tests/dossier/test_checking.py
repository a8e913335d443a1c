import json
import shutil

import pytest

from leakspan.dossier import check
from leakspan.dossier.manifest import dossier_files, seal

FINDINGS = "evidence/findings.json"


@pytest.fixture
def copy(dossier, tmp_path):
    return shutil.copytree(dossier.folder, tmp_path / "copy")


def faults(folder):
    return " ".join(f"{each.subject}: {each.fault}" for each in check(folder).faults)


def test_a_whole_dossier_passes_every_kind_of_check(dossier, cli):
    outcome = cli("check", dossier.folder, "--expect", dossier.digest, "--json")
    assert (outcome.status, outcome.json["passed"]) == (0, True)
    assert [each["topic"] for each in outcome.json["checks"]] == [
        *("digest", "files", "findings", "ledger", "tables", "statistics", "models", "algorithms", "pages")
    ]


def test_every_altered_missing_or_added_file_fails_with_its_name(copy):
    for name, path in dossier_files(copy).items():
        content = path.read_bytes()
        path.write_bytes(content + b" ")
        assert f"{name} was altered" in faults(copy)
        path.unlink()
        assert f"{name} is missing" in faults(copy)
        path.write_bytes(content)
    (copy / "release/applicants.csv").write_text("name")
    assert "release/applicants.csv was added" in faults(copy)
    seal(copy)
    assert "release/applicants.csv is no part of any release" in faults(copy)


def test_a_resealed_dossier_has_another_digest(dossier, copy, cli):
    (copy / "evidence/note.txt").write_text("added later")
    seal(copy)
    outcome = cli("check", copy, "--expect", dossier.digest)
    assert outcome.status == 1
    assert "another dossier" in outcome.out


@pytest.mark.parametrize(
    ("file", "path", "change", "named"),
    [
        (FINDINGS, "findings.tables.contractor.after.k", lambda k: k + 1, "after.k"),
        (
            FINDINGS,
            "findings.tables.contractor.after.sensitive.default.distinct_l",
            lambda _: 3,
            "distinct_l",
        ),
        (FINDINGS, "findings.tables.contractor.required.l", lambda _: None, "required.l"),
        (FINDINGS, "findings.plan.tables.contractor.t", lambda _: 0.01, "required.t"),
        (FINDINGS, "findings.tables.contractor.roles.person", lambda _: "customer_id", "roles.person"),
        (FINDINGS, "findings.tables.contractor.after.people", lambda n: n - 1, "after.people"),
        (FINDINGS, "findings.tables", lambda tables: {"../../..": tables["contractor"]}, "letters, digits"),
        (FINDINGS, "findings.plan.budget.epsilon", lambda e: e * 10, "plan.budget.1"),
        (FINDINGS, "findings.plan.budget.adjacency", lambda _: "add-remove", "plan.budget.adjacency"),
        (FINDINGS, "findings.plan.models.credit.epsilon", lambda e: e / 2, "The plan asks"),
        (FINDINGS, "findings.plan.statistics.jobs.sql", lambda sql: sql + " -- 2020", "ledger's query"),
        (FINDINGS, "findings.statistics.jobs.span.floor", lambda _: None, "span.floor is missing"),
        (FINDINGS, "findings.algorithms.alerts.span.floor", lambda _: None, "span.floor is missing"),
        (FINDINGS, "findings.version", lambda _: "0.0.1", "drawn from other findings"),
        ("evidence/statistics/jobs/scores.json", "attacks", lambda _: [], "statistics.jobs"),
        (
            FINDINGS,
            "findings.statistics.jobs.span.ceiling.epsilon",
            lambda e: e * 0.99,
            "span.ceiling.epsilon",
        ),
        (FINDINGS, "findings.statistics.jobs.span.floor.epsilon", lambda e: e + 0.01, "span.floor.epsilon"),
        (FINDINGS, "findings.statistics.jobs.half_widths.n", lambda w: w / 2, "half_widths.n"),
        (FINDINGS, "findings.models.credit.span.ceiling.epsilon", lambda e: e * 0.99, "guarantee.epsilon"),
        (
            FINDINGS,
            "findings.models.credit.audits.0.verdict.strict_bound",
            lambda e: e + 0.01,
            "strict_bound",
        ),
        (FINDINGS, "findings.models.credit.span.floor.epsilon", lambda e: e + 0.01, "span.floor.epsilon"),
        (FINDINGS, "findings.models.credit.evaluation.private.accuracy", lambda _: 0.999, "report.html says"),
        (FINDINGS, "findings.algorithms.alerts.span.floor.epsilon", lambda e: e + 0.01, "span.floor.epsilon"),
        (FINDINGS, "findings.plan.algorithms.alerts.arguments.limit", lambda n: n + 1, "another program"),
        (FINDINGS, "findings.ledger.spent_epsilon", lambda e: e / 2, "spent_epsilon"),
        (FINDINGS, "findings.ledger", lambda _: None, "No ledger"),
        (FINDINGS, "findings.tables", lambda _: {}, "tables is stated"),
        (FINDINGS, "findings.models", lambda _: "none", "models"),
        ("evidence/ledger.json", "spent.epsilon", lambda e: e / 2, "'spent'"),
        ("evidence/ledger.json", "chain.1.record.who", lambda _: "nobody", "entry 1"),
        (
            "evidence/models/credit/scores.json",
            "attacks.gradient.1",
            lambda s: [x + 1e3 for x in s],
            "audits.gradient",
        ),
        ("evidence/algorithms/alerts/certificate.json", "bounds.0", lambda _: "0", "algorithms.alerts"),
        ("release/algorithms/alerts/output.json", "output", lambda _: [99], "output.json"),
        (
            "release/models/credit/model.json",
            "accounting.schedule.1.noise_multiplier",
            lambda s: s * 2,
            "noise_multiplier",
        ),
        ("release/models/credit/model.json", "people", lambda n: n + 1, "not the model"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value and "/" not in value else "",
)
def test_an_altered_figure_fails_even_with_a_rebuilt_manifest(copy, file, path, change, named):
    holder = content = json.loads((copy / file).read_text())
    *way, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in way:
        holder = holder[key]
    holder[last] = change(holder[last])
    (copy / file).write_text(json.dumps(content))
    seal(copy)
    assert named in faults(copy)


@pytest.mark.parametrize(
    ("file", "change", "named"),
    [
        (
            "release/tables/contractor/table.csv",
            lambda text: text + "1950-01-01,F,75001,worker,no\n",
            "after.",
        ),
        ("release/statistics/jobs/table.csv", lambda text: text.replace("worker,", "worker,1"), "table.csv"),
        (
            "release/algorithms/alerts/program.py",
            lambda text: text.replace("laplace(", "0 * laplace(", 1),
            "program.py",
        ),
        ("release/data-sheet.html", lambda text: text.replace(">4<", ">1<"), "data-sheet.html"),
    ],
    ids=["table", "statistics", "program", "sheet"],
)
def test_an_altered_release_fails_even_with_a_rebuilt_manifest(copy, file, change, named):
    (copy / file).write_text(change((copy / file).read_text()))
    seal(copy)
    assert named in faults(copy)


def test_a_certificate_cannot_name_a_function_in_another_file(copy):
    for file in (FINDINGS, "evidence/algorithms/alerts/certificate.json"):
        text = (copy / file).read_text()
        (copy / file).write_text(text.replace('"first_branches"', '"x/../../good.py:first_branches"'))
    seal(copy)
    assert "function" in faults(copy)
    assert "Cannot read" not in faults(copy)


def test_a_manifest_that_leads_out_of_the_folder_is_not_read(copy, tmp_path):
    (copy / "manifest.json").rename(tmp_path / "elsewhere.json")
    (copy / "manifest.json").symlink_to(tmp_path / "elsewhere.json")
    assert "no ordinary file" in faults(copy)


def test_the_second_accountant_catches_a_first_that_is_too_low(copy, monkeypatch):
    from leakspan.dossier.kinds.models import check as model_check

    real = model_check.independent_epsilon
    monkeypatch.setattr(
        model_check, "independent_epsilon", lambda *arguments: real(*arguments[:3], 1e-3) * 1.02
    )
    assert "dp-accounting finds" in faults(copy)


def test_what_is_no_dossier_or_no_digest_is_bad_input(dossier, cli, tmp_path):
    assert cli("check", tmp_path).status == cli("check", dossier.folder, "--expect", "abc").status == 2
