import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from leakspan import InputError, PrivacyError
from leakspan.core.randomness import Rehearsal
from leakspan.ledger import create_ledger
from leakspan.sklearn import ScorecardClassifier, ScorecardRegressor
from leakspan.training import release

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.uniform(0, 4, (3000, 2))
AMOUNTS = ROWS[:, 0] + RANDOM.normal(0, 0.3, 3000)
FACTS = {"epsilon": 1, "adjacency": "substitute", "bounds": (0, 4), "people": 3000}


def test_both_work_in_a_pipeline():
    root = FunctionTransformer(np.sqrt)
    classifier = make_pipeline(root, ScorecardClassifier(classes=[True, False], seed=0, **FACTS))
    assert classifier.fit(ROWS, AMOUNTS > 2).score(ROWS, AMOUNTS > 2) > 0.88
    assert classifier.predict(ROWS).dtype == bool
    regressor = make_pipeline(root, ScorecardRegressor(label_bounds=(-2, 6), seed=0, **FACTS))
    assert regressor.fit(ROWS, AMOUNTS).score(ROWS, AMOUNTS) > 0.8
    assert regressor[-1].guarantee_.rehearsal


@pytest.mark.parametrize("kind", ["polars", "pandas"])
def test_a_frame_is_read_by_its_schema(kind, table, schema):
    rows = table.drop("default") if kind == "polars" else pd.DataFrame(table.drop("default").to_dict())
    model = ScorecardClassifier(
        epsilon=3, adjacency="substitute", classes=["no", "yes"], schema=schema, seed=0
    )
    assert model.fit(rows, table["default"]).score(rows, table["default"]) > 0.7
    assert model.model_.schema.person == "id"
    with pytest.raises(InputError, match="'id'"):
        clone(model).fit(table.select("income"), table["default"])


@pytest.mark.parametrize("as_path", [False, True])
def test_every_fit_is_charged(as_path, tmp_path):
    cap = {"epsilon": 2, "delta": 1e-4, "adjacency": "substitute", "envelopes": {"training": (2, 1e-4)}}
    ledger = create_ledger(tmp_path / "l.db", **cap)
    model = ScorecardClassifier(classes=[0, 1], ledger=tmp_path / "l.db" if as_path else ledger, **FACTS)
    cross_val_score(model, ROWS, (AMOUNTS > 2).astype(int), cv=2, error_score="raise")
    assert len(ledger.statement().paid) == 2
    with pytest.raises(PrivacyError):
        model.fit(ROWS, (AMOUNTS > 2).astype(int))


@pytest.mark.parametrize("unstated", ["classes", "bounds", "people"])
def test_no_fact_is_read_from_the_data(unstated):
    with pytest.raises(InputError, match=unstated):
        ScorecardClassifier(**FACTS | {"classes": [0, 1], unstated: None}).fit(ROWS, np.arange(3000) % 2)


@pytest.fixture
def fitted(monkeypatch):
    """The points of a real fit, which has no `seed`, on noise that repeats."""
    monkeypatch.setattr(release, "randomness", lambda seed: Rehearsal(0))

    def points(kind, rows, labels):
        label = {"classes": [0, 1]} if kind is ScorecardClassifier else {"label_bounds": (0, 1)}
        model = kind(fit_check=False, pairs=0, **FACTS, **label).fit(rows, labels).model_
        return model.points.scores(pl.DataFrame(ROWS, ["x0", "x1"])).tolist()

    return points


@pytest.mark.parametrize("kind", [ScorecardClassifier, ScorecardRegressor])
def test_one_odd_label_removes_its_own_row_and_no_other(kind, fitted):
    labels = (AMOUNTS[:-1] > 2).tolist()
    without = fitted(kind, ROWS[:-1], np.array(labels))
    for odd in ("?", np.nan, None, pd.NA, {}):
        assert fitted(kind, ROWS, [*labels, odd]) == without
    assert fitted(kind, ROWS, pl.Series([*labels, None])) == without
    assert fitted(kind, ROWS, pd.Series([*labels, None], dtype="boolean")) == without


def test_one_odd_cell_is_missing_and_no_rows_are_no_error(fitted):
    rows, labels = [[first, second > 2] for first, second in ROWS[:-1].tolist()], AMOUNTS > 2
    missing = fitted(ScorecardClassifier, np.array([*rows, [np.nan, np.nan]]), labels)
    for form in (list, pd.DataFrame):
        assert fitted(ScorecardClassifier, form([*rows, ["a name", None]]), labels) == missing
    assert len(fitted(ScorecardClassifier, ROWS[:0], labels[:0])) == len(ROWS)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [ScorecardClassifier, ScorecardRegressor])
def test_scikit_learns_own_checks(kind):
    """With little noise and a seed, none has to be left out."""
    facts = {"epsilon": 500, "adjacency": "add-remove", "bounds": (-5, 5), "people": 100, "seed": 0}
    label = {"label_bounds": (-5, 5)} if kind is ScorecardRegressor else {}
    results = check_estimator(kind(fit_check=False, pairs=0, **facts, **label), on_fail=None, on_skip=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in results) > 45
