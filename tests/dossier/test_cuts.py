"""What limits and bounds take from a noisy release is on the officer's page, and nowhere in what leaves."""

import re

import polars as pl
import pytest

from leakspan.dossier import check, run
from tests.dossier.parts import BUDGET
from tests.dossier.test_first_page import first_page
from tests.dossier.test_thresholds import english
from tests.marks import slow_but

SCHEMA = """
person = "patient"
people = 300
[columns]
patient = { role = "identifier", type = "text" }
ward = { role = "quasi", values = ["a", "b"] }
cost = { role = "quasi", bounds = [0, 100], step = 1 }
"""
FUNCTIONS = """
def visits(df):
    return df.groupby("ward")["cost"].sum()


def first_over(counts, threshold):
    for place, count in enumerate(counts):
        if count >= threshold:
            return place
    return -1
"""
SQL = "SELECT ward, SUM(cost) AS paid FROM data GROUP BY 1"
RELEASES = {
    "statistics": f'sql = "{SQL}"\nattack_trials = 100',
    "bulletins": f'statements = "-- name: wards\\n{SQL};"\nattack_trials = 100',
    "synthetic": "attack_runs = 2",
    "algorithms": 'function = "f.py:visits"\nprivate = "df"\nprobe_calls = 100',
}
COUNTS = (
    'function = "f.py:first_over"\nprivate = "counts"\narguments = { threshold = 9 }\nprobe_calls = 100\n'
    'input = "SELECT ward, COUNT(*) FROM data GROUP BY 1"'
)


@pytest.fixture
def made(tmp_path):
    """Each of 300 patients has four visits to one ward, and one visit in ten costs more than the bound."""
    rows = range(1200)
    columns = {
        "patient": [f"p{row // 4}" for row in rows],
        "ward": ["ab"[row // 4 % 2] for row in rows],
        "cost": [900 if row % 10 == 0 else 80 for row in rows],
    }
    pl.DataFrame(columns).write_csv(tmp_path / "visits.csv")
    (tmp_path / "visits.toml").write_text(SCHEMA)
    (tmp_path / "f.py").write_text(FUNCTIONS)

    def make(kind, keys):
        head = 'table = "visits.csv"\nschema = "visits.toml"\nthresholds = { min_usefulness = 0.6 }\n'
        (tmp_path / "plan.toml").write_text(f"{head}{BUDGET}[{kind}.x]\nepsilon = 2\n{keys}\n")
        return run(tmp_path / "plan.toml", out=tmp_path / "dossier", force=True, seed=1)

    return make


def text(html):
    return " ".join(re.sub("<[^>]+>", "", html).split())


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        pytest.param(kind, keys, id=f"{kind} {at}", marks=[pytest.mark.slow] * (kind != "statistics"))
        for at, (kind, keys) in enumerate([*RELEASES.items(), ("algorithms", COUNTS)])
    ],
)
def test_rows_that_a_limit_cuts_lower_the_usefulness_and_raise_an_alarm(made, kind, keys):
    dossier = made(kind, keys)
    (verdict,), page = dossier.verdicts, text(first_page(dossier))
    assert (verdict.usefulness_share, verdict.missed) == (0.25, ("min_usefulness",))
    assert "Raising `max_rows`" in english(verdict.remedy)
    assert "as few as 25 % of the rows are counted" in page
    assert ("10 % of cost" in page) == (keys != COUNTS)
    assert ("The table is too small" in page) == (kind == "synthetic")
    assert check(dossier.folder).verdicts == dossier.verdicts

    assert any((dossier.folder / "release" / kind / "x").iterdir())
    assert not re.search("25 %|10 % of", text((dossier.folder / "release/data-sheet.html").read_text()))


@pytest.mark.parametrize("kind", slow_but(["statistics", "bulletins"], "statistics"))
def test_limits_that_everyone_keeps_to_cost_nothing(made, kind):
    dossier = made(kind, RELEASES[kind] + "\nmax_rows = 4")
    assert (dossier.verdicts[0].usefulness_share, dossier.verdicts[0].meets) == (1, True)
    assert "rows are counted" not in first_page(dossier)


@pytest.mark.slow
def test_a_function_that_has_no_score_gains_no_pass_by_being_cut(made):
    (verdict,) = made("algorithms", COUNTS + "\nmax_rows = 3").verdicts
    assert (verdict.usefulness_share, verdict.meets) == (0.75, None)
