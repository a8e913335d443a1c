"""The command, and the file that leaves."""

import json

import openpyxl
import polars as pl
import pytest

from leakspan.cli.main import run
from leakspan.ledger import create_ledger, renew_ledger
from leakspan.report import show, to_json
from leakspan.statistics import Estimate, bulletin, query
from leakspan.statistics.marks import too_noisy

SCHEMA = """
person = "id"
[columns.id]
role = "identifier"
[columns.job]
values = ["=1+1", "clerk", "nobody"]
[columns.sex]
values = ["f", "m"]
[columns.pay]
bounds = [0, 1000]
step = 1
"""
STATEMENTS = """
-- name: Jobs by sex: [all] of them, at great length
SELECT job, sex, COUNT(*) AS n, AVG(pay) AS mean FROM data GROUP BY job, sex;
-- name: notes
SELECT job, COUNT(*) AS n FROM data GROUP BY job;
-- name: rollup
SELECT job, sex, COUNT(*) AS n FROM data GROUP BY ROLLUP (job, sex);
"""
TABLE = pl.DataFrame(
    {
        "id": [at // 2 for at in range(4000)],
        "job": ["=1+1", "clerk"] * 2000,
        "sex": list("ffmm") * 1000,
        "pay": [400] * 4000,
    }
)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_parquet("t.parquet")
    (tmp_path / "t.toml").write_text(SCHEMA)
    (tmp_path / "t.sql").write_text(STATEMENTS, encoding="utf-8-sig")
    create_ledger("l.db", epsilon=1, delta=1e-6, adjacency="add-remove")
    renew_ledger("l.db", epsilon=4, delta=1e-5, period="May")
    return ["bulletin", "t.parquet", "t.sql", "--schema", "t.toml", "--epsilon", "2", "--ledger", "l.db"]


def cells(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


def test_the_workbook_holds_cross_tabs_whose_totals_agree_and_says_what_was_cut(command, capsys):
    assert run([*command, "--out", "b.xlsx", "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert shown["guarantee"] == {"epsilon": 2, "delta": 1e-6, "adjacency": "add-remove", "unit": "person"}
    book = openpyxl.load_workbook("b.xlsx")
    assert book.sheetnames == ["Notes", "Jobs by sex_ _all_ of them, at ", "notes 2", "rollup"]
    notes, crossed, listed, rollup = cells("b.xlsx").values()
    assert [row[:4] for row in crossed[3:8:4]] == [("job", "f", "m", "Total"), ("Total", *crossed[7][1:4])]
    assert (
        [row[3] for row in crossed[4:8]] == [row[1] for row in listed[3:7]] == [row[3] for row in rollup[4:8]]
    )
    assert [row[1] for row in listed[3:6]] == [round(row["n"]["value"]) for row in shown["tables"]["notes"]]
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)
    assert ("For a person in all periods", 5, 1.1e-5, "add/remove", "person") in notes
    assert all("have more rows than the limit of 1" in str(sheet) for sheet in (notes, crossed, listed))

    assert run(["budget", "answer", "l.db", str(shown["entry"]), "--out", "again.xlsx"]) == 0
    assert cells("again.xlsx") == cells("b.xlsx")


def test_an_empty_group_is_marked_and_a_rehearsal_says_so_on_every_sheet(command):
    asked = {"schema": "t.toml", "adjacency": "substitute", "epsilon": 1, "seed": 1, "language": "fr"}
    result = bulletin(TABLE, "t.sql", out="b.xlsx", **asked)
    assert to_json(result)["too_noisy"]["notes"] == {"n": [2]}
    marked = [
        cell.row
        for row in openpyxl.load_workbook("b.xlsx")["notes 2"]
        for cell in row
        if '"*"' in cell.number_format
    ]
    assert [cells("b.xlsx")["notes 2"][row - 1][0] for row in marked] == ["nobody"]
    assert all("répétition" in str(sheet) for sheet in cells("b.xlsx").values())


def test_a_preview_and_a_wrong_name_spend_nothing(command, capsys):
    assert run([*command, "--out", "b.csv"]) == 2
    assert run([*command, "--preview"]) == 0
    assert run(["budget", "show", "l.db", "--json"]) == 0
    printed = capsys.readouterr()
    assert ".xlsx" in printed.err
    assert "±" in printed.out
    assert json.loads(printed.out[printed.out.index("{") :])["entries"] == []


def test_the_mark_sees_an_interval_that_is_long_on_one_side():
    assert too_noisy(Estimate(22_990, 0, 30_000))
    assert not too_noisy(Estimate(-100, -149, -51))


def test_a_query_marks_its_figures_and_warns_of_its_limits(command, capsys):
    sql = "SELECT job, COUNT(*) AS n FROM data GROUP BY job"
    show(query(TABLE, sql, schema="t.toml", adjacency="add-remove", epsilon=1, seed=1))
    text = " ".join(capsys.readouterr().out.split())
    assert text.count("*") == 2
    assert "may be far too low" in text
