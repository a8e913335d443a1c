"""A recipe gives the next delivery the same labels, and that delivery is held to k by itself."""

import datetime
import json

import polars as pl
import pytest

from leakspan import InputError
from leakspan.anonymise import Infeasible, anonymise
from leakspan.tables import scan, write_table


def delivery(month, jobs=("clerk", "nurse")):
    days = [datetime.date(2024, month, 1 + n % 28) for n in range(40)]
    return pl.DataFrame({"day": days, "job": [jobs[n % len(jobs)] for n in range(40)], "pay": range(40)})


@pytest.fixture
def recipe(tmp_path):
    first = pl.concat([delivery(1), delivery(2)])
    path = tmp_path / "recipe.json"
    result = anonymise(
        first, k=10, qi=["day", "job"], keep="pay", treat={"pay": "round:10"}, save_recipe=path
    )
    assert set(result.table["day"]) == {"2024-01", "2024-02"}
    return path


def test_a_new_month_is_labelled_as_a_month_though_k_would_allow_days(recipe, tmp_path):
    again = tmp_path / "again.json"
    table = anonymise(delivery(3), k=1, like=recipe, save_recipe=again).table
    assert (set(table["day"]), set(table["job"])) == ({"2024-03"}, {"clerk", "nurse"})
    assert set(table["pay"]) == {0, 10, 20, 30, 40}
    stored = json.loads(again.read_text())
    assert (stored["format"], stored["notice"][:8]) == (1, "Internal")
    assert list(stored["recipe"]["labels"]["day"]) == ["2024-01", "2024-02", "2024-03"]


def test_classes_that_fail_are_suppressed_or_stop_the_release(recipe):
    rare = pl.concat([delivery(3), delivery(3, ["judge"]).head(1)])
    result = anonymise(rare, k=10, like=recipe)
    assert (result.suppressed_rows, result.after.k) == (1, 20)
    with pytest.raises(Infeasible):
        anonymise(delivery(3), k=21, like=recipe)


def test_new_values_take_a_label_that_covers_them_or_else_a_star(tmp_path):
    trees = {
        "age": [[20, "<30", "*"], [25, "<30", "*"], [30, "30-39", "*"]],
        "job": [["a", "A"], ["b", "A"], ["c", "C"]],
    }
    first = pl.DataFrame({"age": [20, 25, 30, 30], "job": list("abcc")})
    anonymise(first, k=2, qi=["age", "job"], hierarchies=trees, save_recipe=tmp_path / "r.json")
    later = pl.DataFrame({"age": [18, 39, None], "job": ["b", "z", None]})
    rows = anonymise(later, k=1, like=tmp_path / "r.json").table.rows()
    assert set(rows) == {("<30", "A"), ("30-39", "*"), (None, None)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "local", "labels": "means"}, "made with .*optimal.*leave out `?like"),
        ({"qi": "pay"}, "only one of the recipe"),
        ({"treat": {"pay": "round:5"}}, "other treatments"),
        ({"levels": {"day": 2}}, "fixes the levels"),
    ],
)
def test_a_request_that_departs_from_the_recipe_is_refused(recipe, arguments, message):
    with pytest.raises(InputError, match=message):
        anonymise(delivery(3), k=2, like=recipe, **arguments)


def test_the_command_follows_a_recipe_and_spares_its_files(recipe, tmp_path, cli):
    table, out = tmp_path / "in.csv", tmp_path / "out.csv"
    delivery(4).write_csv(table)
    assert cli("anonymise", table, "-k", 5, "--like", recipe, "--out", out).status == 0
    assert set(pl.read_csv(out)["day"]) == {"2024-04"}
    refused = cli(
        "anonymise", table, "-k", 5, "--like", recipe, "--out", out, "--save-recipe", table, "--force"
    )
    assert "would replace" in refused.err


SCHEMA = {
    "person": "Key",
    "columns": {
        "Key": {"role": "identifier"},
        "Payer": {"role": "quasi", "values": ["Privé", "Self-pay"]},
        "Code": {"role": "sensitive", "type": "text"},
    },
}
VISITS = pl.DataFrame({"Key": list("aabbccdd"), "Payer": ["Privé"] * 4 + ["Self-pay"] * 4, "Code": "250.00"})


@pytest.mark.parametrize("name", ["feb.csv", "feb.parquet", "folder", None])
def test_next_month_may_spell_its_headings_and_values_otherwise(name, tmp_path):
    asked = {"k": 2, "schema": SCHEMA, "pseudonymise": "Key", "key": b"k" * 16}
    first = anonymise(VISITS, save_recipe=tmp_path / "r.json", **asked).table
    later = VISITS.with_columns(pl.col("Payer").str.to_uppercase().str.replace("-", " ")).rename(str.upper)
    if name == "folder":
        (tmp_path / name).mkdir()
        later.write_parquet(tmp_path / name / "part.parquet")
        result = anonymise(tmp_path / name, k=2, schema=SCHEMA, out=tmp_path / "out.parquet")
        assert (result.after.people, pl.read_parquet(result.out).columns) == (4, ["Payer", "Code"])
        return
    if name is not None:
        write_table(later, later := tmp_path / name)
    assert scan(later, schema=SCHEMA).problems == ()
    assert sorted(anonymise(later, like=tmp_path / "r.json", **asked).table.rows()) == sorted(first.rows())


def test_another_spelling_keeps_its_label_without_a_schema(tmp_path):
    trees = {"job": {"Self-employed": "A", "Médecin": "A", "Clerk": "B", "Cook": "B"}}
    first = pl.DataFrame({"job": list(trees["job"])})
    anonymise(first, k=2, qi="job", hierarchies=trees, save_recipe=tmp_path / "r.json")
    later = pl.DataFrame({"job": ["SELF EMPLOYED", "medecin", "CLERK", "Cook"]})
    assert sorted(anonymise(later, k=2, like=tmp_path / "r.json").table["job"]) == list("AABB")


def test_a_column_that_was_dropped_does_not_leave_unasked_next_month(tmp_path):
    path = tmp_path / "r.json"
    anonymise(VISITS, k=2, schema=SCHEMA, drop="Code", save_recipe=path)
    with pytest.raises(InputError, match="hid 'Code'"):
        anonymise(VISITS, k=2, schema=SCHEMA, like=path)
    assert anonymise(VISITS, k=2, schema=SCHEMA, like=path, drop="Code").table.columns == ["Payer"]
    assert "Code" in anonymise(VISITS, k=2, schema=SCHEMA, like=path, sensitive="Code").table.columns
