"""What the screens ask of the library: drafts, histograms and cross-tabs."""

import datetime

import duckdb
import polars as pl
import pytest

from leakspan import InputError
from leakspan.app.crosstabs import Crosstab, statements_in, with_statement, without_statement
from leakspan.app.project import change_schema, open_project
from leakspan.app.tasks import tables
from leakspan.statistics import bulletin
from leakspan.tables import ColumnType, ReadOptions, load_schema


def started(root, text, name="t.csv"):
    (root / name).write_text(text)
    return open_project(root, str(tables.start_plan(root, root / name, ReadOptions())))


def after(project, changes):
    change_schema(project, changes)
    return open_project(project.root, str(project.file))


def test_a_new_plan_asks_for_nothing_and_replaces_no_file(tmp_path):
    first, second = (started(tmp_path, "a,b\n1,x\n2,y\n", name) for name in ("t.2025.csv", "t.2026.csv"))
    assert (first.places, first.schema.drafted) == ([], True)
    assert (first.table.resolve().name, second.table.resolve().name) == ("t.2025.csv", "t.2026.csv")
    assert first.schema_file != second.schema_file


def test_reading_another_way_drafts_again_only_what_the_user_left_alone(tmp_path):
    project = started(
        tmp_path, "kept,left\n" + "".join(f"1.{n:03},2.{n * 5:03}\n" for n in [*range(101, 160)] * 2)
    )
    project = after(project, {("columns", "kept", "bounds"): [0, 5000]})
    assert project.schema.columns["left"].bounds[1] < 3
    project = after(project, tables.read_otherwise(project, "decimal", ",").changes)
    assert project.schema.columns["kept"].bounds == (0, 5000)
    assert project.schema.columns["left"].bounds[0] > 2000
    assert tables.look(project).table.frame["left"][0] == "2505"
    redraft = tables.read_otherwise(project, "separator", ";")
    assert redraft.lost == ["kept"]
    change_schema(project, redraft.changes, redraft.draft)
    assert "\n# " not in project.schema_file.read_text().partition("[file]")[2]


def test_another_type_brings_its_own_facts_or_says_why_not(tmp_path):
    project = started(tmp_path, "n,word\n" + "".join(f"{n % 50},w{n % 2}\n" for n in range(200)))
    project = after(project, tables.retyped(project, "n", ColumnType.CATEGORY))
    column = project.schema.columns["n"]
    assert (column.role, column.bounds, len(column.values)) == ("quasi", None, 50)
    with pytest.raises(InputError, match="word"):
        tables.retyped(project, "word", ColumnType.NUMBER)


def test_a_histogram_holds_every_row_and_counts_the_bands(tmp_path):
    ages = [*range(20, 80)] * 10 + [5000]
    project = started(tmp_path, "age,sex\n" + "".join(f"{age},F\n" for age in ages))
    found = tables.histogram(project, "age", ["bands:23,60"])
    assert (found.labels[:3], found.counts[:3], sum(found.counts)) == (["20", "22", "23"], [20, 10, 10], 601)
    assert found.widths[:3] == [1, 0.5, 0.5]
    assert list(found.after.items()) == [("<23", 30), ("23-59", 370), (">=60", 201)]


ODD = 'a"; -- name: b'
SCHEMA = load_schema(
    {
        "columns": {
            ODD: {"values": ["x", "y"]},
            "n": {"bounds": [0, 39], "step": 1},
            "day": {"type": "date", "bounds": ["2020-01-01", "2021-12-31"]},
        }
    }
)
FRAME = pl.DataFrame(
    {
        ODD: ["x", "y"] * 40,
        "n": [*range(40)] * 2,
        "day": [datetime.date(year, 5, 5) for year in (2020, 2021) for _ in range(40)],
    }
)


@pytest.mark.parametrize(
    "table",
    [
        Crosstab(()),
        Crosstab((ODD, "n")),
        Crosstab(("day", "n"), "SUM", "n", {"n": [20]}),
        Crosstab((ODD,), "AVG", "n"),
    ],
)
def test_a_crosstab_has_the_cells_that_were_shown_and_the_figures_of_its_sql(table):
    text = table.statement(SCHEMA)
    (statement,) = statements_in(text)
    made = bulletin(FRAME, text, schema=SCHEMA, epsilon=1e5, adjacency="substitute", seed=1)
    found = made.tables[table.name].to_frame().select(*table.keys, table.figure)
    with duckdb.connect() as engine:
        expected = engine.register("data", FRAME).sql(statement.sql).fetchall()
    assert {row[:-1]: row[-1] for row in found.rows()} == pytest.approx(
        {row[:-1]: row[-1] for row in expected}, abs=0.5
    )
    for key in table.keys:
        assert found[key].n_unique() == len(table.headings(SCHEMA, key))


def test_tables_come_and_go_without_touching_the_others_or_the_comments():
    own = "-- mine\n-- weight: 4\n-- name: first\nSELECT ';' FROM data;\n"
    own += "-- also mine\n-- name: open\nSELECT 2 FROM data"
    text = with_statement(own, Crosstab(()).statement(SCHEMA))
    assert [each.name for each in statements_in(text)] == ["first", "open", "total"]
    text = without_statement(text, "first")
    assert [(each.name, each.weight) for each in statements_in(text)] == [("open", 1), ("total", 1)]
    text = without_statement(without_statement(text, "total"), "open")
    assert (statements_in(text), text.split("\n")[:2]) == ((), ["-- mine", "-- also mine"])
