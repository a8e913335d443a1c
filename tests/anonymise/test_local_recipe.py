"""A recipe of local recoding keeps the classes that still pass, and never splits one."""

import datetime
import json

import numpy as np
import polars as pl
import pytest

from leakspan import InputError
from leakspan.anonymise import anonymise, limits
from leakspan.anonymise.labels import interval_of, members_of
from leakspan.core.limits import Limit

QI = ["age", "job", "hired", "pay"]


def people(count, seed, start=0):
    random = np.random.default_rng(seed)
    days = pl.Series(random.integers(15_000, 15_060, count), dtype=pl.Int32).cast(pl.Date)
    table = pl.DataFrame(
        {
            "n": range(start, start + count),
            "age": random.integers(20, 40, count),
            "job": random.choice(["clerk", "cook", "nurse"], count),
            "hired": days,
            "pay": random.integers(1000, 9000, count),
            "ill": random.choice(list("abc"), count),
        }
    )
    return table.with_columns(pay=pl.when(pl.col("n") % 11 > 0).then("pay"))


def released(table, **asked):
    """The result, and its rows in the input's order."""
    result = anonymise(table, k=asked.pop("k", 5), **asked)
    return result, result.table.sort("n")


@pytest.fixture
def first(tmp_path):
    def deliver(table, qi=QI, **asked):
        roles = {"qi": qi, "keep": "n", "sensitive": [name for name in table.columns if name == "ill"]}
        return released(table, method="local", save_recipe=tmp_path / "r.json", **roles, **asked)[1]

    return deliver


@pytest.mark.parametrize("style", ["ranges", "hierarchy", "means"])
def test_the_same_people_get_the_same_rows_whatever_their_order(first, tmp_path, style):
    table = people(120, 0)
    before = first(table, labels=style)
    result, after = released(table.reverse(), like=tmp_path / "r.json")
    assert after.equals(before)
    assert (result.method, result.labels, result.rows_as_before) == ("local", style, 120)


@pytest.mark.parametrize("style", ["ranges", "hierarchy", "means"])
@pytest.mark.parametrize("model", [{}, {"l": 3}, {"t": 0.25}, {"k": 8}])
def test_after_people_come_and_go_the_request_is_met_and_no_class_is_split(first, tmp_path, style, model):
    table = people(200, 1)
    before = first(table, labels=style)
    later = pl.concat([table.filter(pl.col("n") % 10 > 0), people(25, 2, start=200)])
    result, after = released(later, like=tmp_path / "r.json", **model)

    assert after.height == 205
    assert after.group_by(QI).len()["len"].min() >= model.get("k", 5)
    classes = after.group_by(QI).agg(
        pl.col("ill").n_unique(), *((pl.col("ill") == v).mean().alias(v) for v in "abc")
    )
    assert classes["ill"].min() >= model.get("l", 1)
    distances = sum((classes[value] - (later["ill"] == value).mean()).abs() for value in "abc") / 2
    assert distances.max() <= model.get("t", 1) + 1e-9

    both = before.join(after, on="n", suffix="_now")
    now = pl.struct(f"{name}_now" for name in QI)
    assert both.group_by(QI).agg(now.n_unique().alias("parts"))["parts"].max() == 1
    if not model:
        whole = both.filter(pl.len().over(QI) >= 5)
        assert whole.height > 80
        assert whole.select(QI).rows() == whole.select(f"{name}_now" for name in QI).rows()
        assert whole.height <= result.rows_as_before < 205


def covers(label, value):
    if label is None or label == "*":
        return label == "*" or value is None
    if (members := members_of(label)) is not None:
        return any(covers(member or None, value) for member in members)
    if value is None or isinstance(value, str):
        return label == value
    is_date = isinstance(value, datetime.date)
    ends = interval_of(label, dates=is_date)
    return ends.low <= ((value - datetime.date(1970, 1, 1)).days if is_date else value) <= ends.high


def test_every_label_is_true_of_its_row_even_among_other_people(first, tmp_path):
    first(people(300, 3))
    later = people(900, 4)
    result, after = released(later, like=tmp_path / "r.json")
    for name in QI:
        assert all(map(covers, after[name], later[name]))
    assert 50 < result.rows_as_before < 900


SMALL = pl.DataFrame({"n": range(9), "pay": [10, 20, 60, 1000, 1100, 1500, 7000, 7300, 7900]})


def pays(rows):
    return pl.DataFrame(rows, schema=["n", "pay"], orient="row")


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        # A newcomer within a class takes its mean, and so does one beside it.
        (pays([*SMALL.rows(), (9, 1234)]), [30] * 3 + [1200] * 3 + [7400] * 3 + [1200]),
        (pays([*SMALL.rows(), (9, 8765)]), [30] * 3 + [1200] * 3 + [7400] * 4),
        # One takes the place of another.
        (pays([*SMALL.rows()[1:], (9, 77)]), [30] * 2 + [1200] * 3 + [7400] * 3 + [30]),
        # One leaves, so two classes merge: (2 × 30 + 3 × 1200) / 5.
        (SMALL[1:], [732] * 5 + [7400] * 3),
        # Three newcomers make a class.
        (
            pays([*SMALL.rows(), (9, 3000), (10, 3100), (11, 3500)]),
            [30] * 3 + [1200] * 3 + [7400] * 3 + [3200] * 3,
        ),
    ],
)
def test_subtracting_two_deliveries_means_gives_nobodys_amount(first, tmp_path, later, expected):
    first(SMALL, qi="pay", k=3, labels="means")
    assert released(later, k=3, like=tmp_path / "r.json")[1]["pay"].to_list() == expected


def test_people_with_several_rows_are_counted_once(tmp_path):
    visits = people(240, 5).with_columns(who=pl.col("n") // 3)
    asked = {"l": 2, "person": "who", "qi": QI, "sensitive": "ill", "keep": "n", "drop": "who"}
    released(visits, method="local", labels="means", save_recipe=tmp_path / "r.json", **asked)
    later = pl.concat([visits[30:], people(20, 6, start=300).with_columns(who=pl.col("n") // 4 + 100)])
    _, after = released(later, l=2, like=tmp_path / "r.json")
    assert after.with_columns(later["who"]).group_by(QI).agg(pl.col("who").n_unique())["who"].min() >= 5


def test_a_recipe_that_was_followed_can_be_followed_in_turn(first, tmp_path):
    first(people(100, 7), labels="means")
    later = people(130, 7)
    _, second = released(later, like=tmp_path / "r.json", save_recipe=tmp_path / "next.json")
    assert released(later, like=tmp_path / "next.json")[1].equals(second)


def test_a_column_that_needed_no_label_keeps_its_type_and_other_spellings_their_class(first, tmp_path):
    table = pl.DataFrame(
        {"n": range(4), "age": [30, 30, 40, 40], "job": ["Cook", "Médecin", "Clerk", "Clerk"]}
    )
    before = first(table, qi=["age", "job"], k=2)
    later = table.with_columns(job=pl.Series(["COOK", "medecin", "clerk", "clerk"]))
    after = released(later, k=2, like=tmp_path / "r.json")[1]
    assert (after.rows(), after["age"].dtype) == (before.rows(), pl.Int64)


def test_the_command_says_how_many_rows_kept_their_labels(tmp_path, cli):
    SMALL.write_csv(tmp_path / "1.csv")
    SMALL[1:].write_csv(tmp_path / "2.csv")
    roles, recipe = ("--qi", "pay", "--drop", "n", "--method", "local"), tmp_path / "r.json"
    cli(
        "anonymise", tmp_path / "1.csv", "-k", 3, *roles, "--out", tmp_path / "a.csv", "--save-recipe", recipe
    )
    ran = cli("anonymise", tmp_path / "2.csv", "-k", 3, "--like", recipe, "--out", tmp_path / "b.csv")
    assert "3 of the 8 rows have the labels of their class" in " ".join(ran.out.split())
    assert set(pl.read_csv(tmp_path / "b.csv")["pay"]) == {"20-1500", "7000-7900"}


def test_what_does_not_fit_the_recipe_is_refused(first, tmp_path):
    first(SMALL, qi="pay", k=3)
    recipe = tmp_path / "r.json"
    with pytest.raises(InputError, match=r"made with .*local.* and .*ranges"):
        anonymise(SMALL, k=3, like=recipe, method="local", labels="means")
    with pytest.raises(InputError, match="held numbers in the recipe's delivery, and now holds text"):
        anonymise(SMALL.with_columns(pay=pl.lit("much")), k=3, like=recipe)
    stored = json.loads(recipe.read_text())
    stored["recipe"]["classes"]["owners"][0] = 7
    recipe.write_text(json.dumps(stored))
    with pytest.raises(InputError, match="damaged"):
        anonymise(SMALL, k=3, like=recipe)


def test_a_recipe_too_large_to_read_back_stops_the_release(first, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECIPE_CELLS", Limit(8, "cells"))
    with pytest.raises(InputError, match="Too many cells"):
        first(SMALL, qi="pay", k=3, out=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_a_table_that_stays_in_an_engine_follows_the_recipe_too(first, tmp_path):
    table = people(60, 8)
    before = first(table, labels="means")
    (tmp_path / "folder").mkdir()
    table.write_parquet(tmp_path / "folder" / "part.parquet")
    result = anonymise(tmp_path / "folder", k=5, like=tmp_path / "r.json", out=tmp_path / "out.parquet")
    assert pl.read_parquet(result.out).sort("n").equals(before)


def test_one_amount_among_newcomers_with_the_usual_one_does_not_come_out_of_the_means(first, tmp_path):
    table = pl.DataFrame({"n": range(40), "aid": [0] * 35 + [100, 110, 120, 130, 140], "age": 30})
    first(table, qi=["age", "aid"], labels="means")

    def second(amount):
        new = pl.DataFrame({"n": [40, 41, 42], "aid": [0, 0, amount], "age": 31}, table.schema)
        return released(pl.concat([table, new]), like=tmp_path / "r.json")[1]

    assert second(20).equals(second(21))
