import openpyxl
import polars as pl
import pytest

from leakspan import InputError
from leakspan.dossier import check, run
from leakspan.dossier.manifest import MANIFEST, seal
from leakspan.ledger import open_ledger
from tests.dossier.parts import BUDGET, STATISTICS

BULLETIN = """
[bulletins.yearly]
statements = "tables.sql"
epsilon = 3
non_negative = true
attack_trials = 1000
"""
SQL = """-- name: jobs
SELECT job, "default", COUNT(*) AS n FROM data GROUP BY ALL;
-- name: loans
SELECT job, AVG(loan_amount) AS mean FROM data GROUP BY job;
"""


@pytest.fixture
def file(plan):
    file = plan(BUDGET, BULLETIN)
    (file.parent / "tables.sql").write_text(SQL)
    return file


def test_a_bulletin_pays_once_and_its_workbook_is_checked_against_the_ledger(file):
    first, again = (run(file, out=file.parent / name) for name in ("first", "again"))
    assert len(open_ledger(first.ledger).statement().paid) == 1
    assert 0 < first.findings.bulletins["yearly"].span.floor.epsilon <= 3
    workbook = "release/bulletins/yearly/bulletin.xlsx"
    assert (first.folder / workbook).read_bytes() == (again.folder / workbook).read_bytes()
    assert check(first.folder).faults == ()

    book = openpyxl.load_workbook(first.folder / workbook)
    book["jobs"]["B5"] = book["jobs"]["B5"].value + 1
    book.save(first.folder / workbook)
    (first.folder / MANIFEST).unlink()
    seal(first.folder)
    assert [each.subject for each in check(first.folder).faults] == ["bulletins.yearly", "report.html"]


def test_a_key_with_missing_cells_stops_the_plan_before_any_charge(file):
    table = file.parent / "applicants.csv"
    rows = pl.read_csv(table, infer_schema=False)
    rows.with_columns(job=pl.when(pl.int_range(pl.len()) >= 12).then("job")).write_csv(table)
    with pytest.raises(InputError, match="incomplete"):
        run(file, out=file.parent / "dossier")
    assert not file.with_suffix(".ledger.db").exists()


@pytest.mark.parametrize("part", [BULLETIN, BULLETIN + "delta = 1e-6\n", "[synthetic.rows]\nepsilon = 1\n"])
def test_a_budget_without_delta_is_refused_before_any_charge(file, plan, part):
    plan(BUDGET.replace("1e-5", "0"), STATISTICS, part)
    before = set(file.parent.iterdir())
    with pytest.raises(InputError, match=r"\[budget\] has delta = 0. Raise that.*budget renew"):
        run(file, out=file.parent / "dossier")
    assert set(file.parent.iterdir()) == before
