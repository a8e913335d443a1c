"""`compare`, against tables whose errors are worked out by hand or by a plain count."""

import itertools
import json
from collections import Counter

import numpy as np
import polars as pl
import pytest

from leakspan import InputError
from leakspan.anonymise import anonymise
from leakspan.audit import compare
from leakspan.cli.main import run


def people(rows, seed):
    draw = np.random.default_rng(seed)
    age, job = draw.integers(20, 60, rows), draw.choice(["clerk", "nurse", "pilot"], rows)
    odds = (age - 40) / 6 + 2 * (job == "pilot") - 0.7
    ill = np.where(draw.random(rows) < 1 / (1 + np.exp(-odds)), "yes", "no")
    return pl.DataFrame({"age": age, "job": job, "pay": age * 100 + draw.integers(0, 900, rows), "ill": ill})


REAL, TEST = people(1500, 0), people(1500, 1)


def test_a_table_loses_nothing_to_itself():
    result = compare(REAL, REAL.reverse())
    assert [*vars(result.error).values(), result.correlation_error] == pytest.approx([0] * 4, abs=1e-12)


def test_errors_match_a_plain_count_of_spread_labels():
    draw = np.random.default_rng(2)
    real = pl.DataFrame({name: draw.choice(["x", "y", "z"], 60) for name in "abc"})
    release = pl.DataFrame({name: draw.choice(["x", "{x|y}", "{y|z}", "*"], 50) for name in "abc"})

    def error(names):
        cells = Counter()
        for row in real.select(names).rows():
            cells[row] += 1 / 60
        for row in release.select(names).rows():
            spread = list(itertools.product(*(label.strip("{}").split("|") for label in row)))
            for cell in spread:
                cells[cell] -= 1 / 50 / len(spread)
        return sum(map(abs, cells.values())) / 2

    expected = [np.mean([error(s) for s in itertools.combinations("abc", size)]) for size in (1, 2, 3)]
    assert list(vars(compare(real, release).error).values()) == pytest.approx(expected)


def test_a_dropped_column_and_one_of_stars_are_wholly_lost():
    for release in (REAL.drop("job"), REAL.with_columns(job=pl.lit("*"))):
        assert list(vars(compare(REAL, release).error).values()) == pytest.approx([1 / 4, 3 / 6, 3 / 4])


def test_ranges_are_read_and_unknown_labels_are_named():
    decade = pl.col("age") // 10 * 10
    release = REAL.with_columns(age=pl.format("{}-{}", decade, decade + 9), job=pl.lit("staff"))
    columns = compare(REAL, release).columns
    assert columns["age"].means[1] == pytest.approx(REAL.select(decade + 4.5).mean().item())
    assert (columns["age"].unread, columns["job"].unread) == (0, 1)
    tree = [[job, "staff"] for job in ("clerk", "nurse", "pilot")]
    assert compare(REAL, release, hierarchies={"job": tree}).columns["job"].error < 0.05


def test_identifiers_are_not_counted_as_loss():
    named = REAL.with_columns(email=pl.format("p{}@example.org", pl.int_range(pl.len())))
    result = compare(named, REAL)
    assert (result.ignored, result.error.one_way) == (("email",), 0)


def test_it_finds_who_was_suppressed_but_not_in_a_synthetic_table():
    real = pl.concat([REAL, REAL.head(3).with_columns(job=pl.lit("judge"))])
    release = anonymise(real, k=5, qi="job", keep=["age", "pay", "ill"], seed=0).table
    first = compare(real, release).suppressed[0]
    assert (first.column, first.value, first.rows, first.suppressed) == ("job", "judge", 3, 3)
    assert compare(real, TEST.head(500)).suppressed is None


def test_the_model_is_as_good_as_scikit_learns_and_learns_nothing_from_noise():
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score

    features = [table.drop("ill").to_dummies("job").to_numpy() for table in (REAL, TEST)]
    peer = HistGradientBoostingClassifier(max_depth=3, max_iter=40).fit(features[0], REAL["ill"])
    auc = roc_auc_score(TEST["ill"] == "yes", peer.predict_proba(features[1])[:, 1])
    model = compare(REAL, REAL.with_columns(TEST["ill"]), label="ill", test=people(1500, 1)).model
    assert model.original == pytest.approx(auc, abs=0.015)
    assert model.release < 0.65 < 0.8 < model.original


def test_an_amount_is_scored_by_r2_and_a_dropped_label_teaches_nothing():
    model = compare(REAL, REAL.drop("pay"), label="pay", test=TEST).model
    # The noise in pay has a variance of 900² / 12, and its signal one of 100² × 40² / 12.
    assert (model.metric, model.original, model.release) == ("r2", pytest.approx(0.952, abs=0.01), 0)


@pytest.mark.parametrize(
    ("release", "arguments", "message"),
    [
        (REAL, {"label": "ill"}, "together"),
        (REAL, {"label": "il", "test": TEST}, "no column 'il'"),
        (REAL, {"label": "ill", "test": TEST.drop("age")}, "test table has no column 'age'"),
        (REAL, {"label": "ill", "test": TEST.filter(ill="no")}, "at least two"),
        (REAL.clear(), {}, "no rows"),
        (pl.DataFrame({"other": [1]}), {}, "no column to compare"),
    ],
)
def test_mistakes_are_named(release, arguments, message):
    with pytest.raises(InputError, match=message):
        compare(REAL, release, **arguments)


def test_the_command_prints_json_and_draws(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    real = REAL.with_columns(seen=pl.date(1990 + pl.col("age") % 20, 3, 1), empty=None)
    real.write_csv("real.csv")
    anonymise(real, k=20, qi=["age", "seen"], keep=["job", "ill"], drop=["pay", "empty"], out="out.csv")
    arguments = "compare real.csv out.csv --label ill --test real.csv --json --report page.html"
    assert run(arguments.split()) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["error"]["one_way"] < printed["error"]["two_way"] < printed["error"]["three_way"]
    assert 0.7 < printed["model"]["release"] < printed["model"]["original"]
    assert printed["columns"]["seen"]["unread"] == 0
    assert (tmp_path / "page.html").read_text().count("<img") == 2
