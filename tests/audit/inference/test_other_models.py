"""Regressors, margins, models that store their rows, and boosted trees."""

import numpy as np
import polars as pl
import pytest

from leakspan import InputError
from leakspan.audit import attack_attribute, attack_membership
from leakspan.report.html import page
from leakspan.report.views.models.inference_membership import membership_view
from leakspan.report.words import Language
from leakspan.training import train
from tests.audit.inference.cases import COLOURS, noise_arrays, tables

pytest.importorskip("sklearn")

from sklearn import calibration, linear_model, neighbors, pipeline, preprocessing, svm, tree

NUMBERS = [f"x{number}" for number in range(6)]


def priced():
    """`cost` follows x0, with noise that only memory can predict."""
    noise = np.random.default_rng(0).normal(size=(2, 300))
    return {
        side: frame.select(*NUMBERS, cost=100 * (pl.col("x0") + extra))
        for (side, frame), extra in zip(tables().items(), noise, strict=True)
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "leaks"), [(tree.DecisionTreeRegressor(), True), (linear_model.LinearRegression(), False)]
)
def test_a_regressor_leaks_if_it_memorises(estimator, leaks):
    sides = priced()
    estimator.fit(sides["members"][NUMBERS].to_numpy(), sides["members"]["cost"])
    result = attack_membership(estimator, **sides, label="cost", references=4, seed=0)
    assert (result.leaks, result.passes(0.6), result.setting.references.kind) == (leaks, not leaks, "clone")
    assert result.setting.errors[0] == pytest.approx(0 if leaks else 100, abs=10)
    assert "root mean square" in page(membership_view(result).section, Language.EN)
    for secret in ("cost", "x0"):
        found = attack_attribute(estimator, **sides, label="cost", secret=secret, references=4, seed=0)
        assert (found.leaks, len(found.values)) == (leaks, 4)


def test_numbers_from_a_function_arrays_and_predictions_score_alike():
    sides = priced()
    arrays = {side: (frame[NUMBERS].to_numpy(), frame["cost"].to_numpy()) for side, frame in sides.items()}
    fitted = tree.DecisionTreeRegressor(max_depth=7, random_state=0).fit(*arrays["members"])
    predictions = pl.DataFrame(
        {"prediction": np.concatenate([fitted.predict(x) for x, _ in arrays.values()])}
    )
    results = [
        attack_membership(fitted, **arrays, references=0),
        attack_membership(lambda x: fitted.predict(x), **arrays, regression=True, references=0),
        attack_membership(predictions, **sides, label="cost", references=4, seed=0),
    ]
    assert len({result.attacks[0].auc.value for result in results}) == 1
    assert results[2].leaks


def test_a_scorecard_of_a_number_stays_under_its_ceiling():
    sides = priced()
    columns = {name: {"role": "other", "type": "number", "bounds": [-5, 5]} for name in NUMBERS}
    columns["cost"] = {"role": "sensitive", "type": "number", "bounds": [-600, 600]}
    schema = {"people": 300, "columns": columns}
    settings = {"model": "scorecard", "epsilon": 1, "adjacency": "substitute", "seed": 0}
    model = train(sides["members"], schema=schema, label="cost", **settings).model
    result = attack_membership(model, **sides, references=4, seed=0)
    assert (result.above_ceiling, result.leaks, result.setting.references.kind) == (False, False, "recipe")


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_with_only_a_margin_is_attacked(classes):
    sides = noise_arrays(classes=classes)
    result = attack_membership(
        linear_model.RidgeClassifier().fit(*sides["members"]), **sides, references=4, seed=0
    )
    assert all(attack.beats_chance for attack in result.attacks)
    assert result.best.auc.value > 0.9
    assert result.setting.stored_rows is None


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (neighbors.KNeighborsClassifier(50), "KNeighborsClassifier"),
        (pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC(C=1e-3)), "SVC"),
        (calibration.CalibratedClassifierCV(svm.SVC(), cv=2), "SVC"),
        (neighbors.KNeighborsRegressor(50), "KNeighborsRegressor"),
    ],
)
def test_a_model_that_stores_its_rows_is_named(estimator, name):
    sides = noise_arrays(width=3)
    result = attack_membership(estimator.fit(*sides["members"]), **sides, references=0, seed=0)
    assert (result.setting.stored_rows.estimator, result.leaks, result.passes(1)) == (name, True, False)
    shown = page(membership_view(result).section, Language.EN)
    assert "stores its rows" in shown
    assert "beat a coin" not in shown


def test_a_missing_windows_path_is_not_taken_for_a_function():
    with pytest.raises(InputError) as refusal:
        attack_membership(r"C:\models\scores.csv", **noise_arrays())
    assert "FUNCTION" not in str(refusal.value)


def frames(label):
    sides = {}
    for side, frame in tables().items():
        renamed = frame.drop("id").rename({"x2": "x 2"}).with_columns(ill=(pl.col("ill") == "yes").cast(int))
        if label == "number":
            renamed = renamed.with_columns(ill=pl.col("ill") + pl.col("x0").hash() % 100 / 50)
        sides[side] = renamed.to_pandas()
    # Not in the sorted order.
    sides["members"]["colour"] = (
        sides["members"]["colour"].astype("category").cat.reorder_categories(COLOURS[::-1])
    )
    return sides


def fitted_trees(library, form, label, members):
    """Early stopping is on, but watches the members, so the trees learn them by heart."""
    package = pytest.importorskip(library)
    x, y = members.drop(columns="ill"), members["ill"]
    if library == "lightgbm":
        kind = package.LGBMRegressor if label == "number" else package.LGBMClassifier
        model = kind(
            n_estimators=30, learning_rate=0.5, min_child_samples=2, min_data_per_group=2, verbose=-1
        )
        model.set_params(early_stopping_round=5, n_jobs=1).fit(x, y, eval_set=[(x, y)])
        return model if form == "wrapper" else model.booster_, model
    kind = package.XGBRegressor if label == "number" else package.XGBClassifier
    model = kind(
        n_estimators=30, min_child_weight=0, enable_categorical=True, early_stopping_rounds=5, n_jobs=1
    )
    model.fit(x, y, eval_set=[(x, y)], verbose=False)
    return model if form == "wrapper" else model.get_booster(), model


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize("label", ["class", "number"])
@pytest.mark.parametrize(
    ("library", "form", "references"),
    [
        ("lightgbm", "wrapper", "clone"),
        ("lightgbm", "booster", "recipe"),
        ("lightgbm", "model.txt", "recipe"),
        ("xgboost", "wrapper", "clone"),
        ("xgboost", "booster", "recipe"),
        ("xgboost", "model.json", "stand-in"),
        ("xgboost", "model.ubj", "stand-in"),
    ],
)
def test_boosted_trees_are_attacked_as_they_predict(library, form, references, label, tmp_path):
    sides = frames(label)
    model, wrapper = fitted_trees(library, form, label, sides["members"])
    others = sides["non_members"].astype({"colour": sides["members"]["colour"].dtype})
    predicted = wrapper.predict(others.drop(columns="ill"))
    if "." in form:
        model.save_model(tmp_path / form)
        model = tmp_path / form
        for side, frame in sides.items():
            frame.to_csv(tmp_path / f"{side}.csv", index=False)
        sides = {side: tmp_path / f"{side}.csv" for side in sides}
    result = attack_membership(model, **sides, label="ill", references=4, seed=0)
    assert (result.leaks, result.setting.target, result.setting.references.kind) == (
        True,
        "booster",
        references,
    )
    if label == "number":
        assert result.setting.errors[1] == pytest.approx(np.sqrt(np.mean((predicted - others["ill"]) ** 2)))
    else:
        assert result.setting.accuracy_on_non_members == pytest.approx(np.mean(predicted == others["ill"]))
    assert attack_attribute(model, **sides, label="ill", secret="colour", references=0).values == tuple(
        COLOURS
    )


@pytest.mark.slow
@pytest.mark.parametrize(("library", "name"), [("lightgbm", "model.txt"), ("xgboost", "model.json")])
def test_a_boosters_file_that_is_cut_short_is_refused(library, name, tmp_path):
    sides, file = frames("class"), tmp_path / name
    fitted_trees(library, "booster", "class", sides["members"])[0].save_model(file)
    file.write_bytes(file.read_bytes()[:3000])
    with pytest.raises(InputError, match="cannot read"):
        attack_membership(file, **sides, label="ill")
