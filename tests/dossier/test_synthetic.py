"""`[synthetic.NAME]` in a plan."""

import numpy as np
import polars as pl

from leakspan.audit.synthetic import floor
from leakspan.dossier import check, run
from leakspan.ledger import open_ledger

PLAN = """
format = 1
table = "t.csv"
schema = "s.toml"
[budget]
epsilon = 4
delta = 1e-5
adjacency = "substitute"
ledger = "l.db"
[synthetic.rows]
epsilon = 3
target = "a"
attack_runs = 2
"""
SCHEMA = """
rules = ["b <= c"]
[columns]
name = { role = "identifier" }
a = { values = ["no", "yes"], role = "sensitive" }
b = { bounds = [0, 5], step = 1 }
c = { bounds = [0, 9], step = 1 }
born = { role = "identifier", type = "date" }
"""


def test_a_plan_pays_once_for_any_number_of_rows_and_is_checked(tmp_path, monkeypatch):
    """A paid run has no seed. One attack here passes the ceiling once in 200, and so all four once in 10⁹."""
    monkeypatch.setattr(floor, "_OUTLIER_RUNS", 1)
    monkeypatch.setattr(floor, "_COPIES", 500)
    b = np.random.default_rng(0).integers(6, size=900)
    real = {"name": [f"n{at}" for at in range(900)], "a": np.where(b > 2, "yes", "no"), "b": b, "c": b + 1}
    pl.DataFrame(real | {"born": "1980/01/31"}).write_csv(tmp_path / "t.csv")
    spelt = SCHEMA.replace('"date"', '"date", date_format = "%Y/%m/%d"')
    for folder, schema, more in (("first", SCHEMA, ""), ("second", spelt, 'rows = 77\ntest = "t.csv"')):
        (tmp_path / "s.toml").write_text(schema)
        (tmp_path / "plan.toml").write_text(PLAN + more)
        run(tmp_path / "plan.toml", out=tmp_path / folder)
        assert check(tmp_path / folder).faults == ()
    assert len(open_ledger(tmp_path / "l.db").statement().paid) == 1
    rows = pl.read_csv(tmp_path / "second/release/synthetic/rows/table.csv")
    assert (rows.shape, set(rows["born"])) == ((77, 5), {"1900/01/01"})
    sheet = (tmp_path / "second/release/data-sheet.html").read_text(encoding="utf-8")
    assert "a × b" in sheet
    assert "are not valid on synthetic rows" in sheet
