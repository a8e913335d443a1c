import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from leakspan.audit.inference.attribute import attack_attribute
from leakspan.audit.inference.membership import attack_membership
from leakspan.core.errors import InputError
from leakspan.training import Recipe, predict
from tests.audit.inference import cases
from tests.audit.inference.cases import by_name

NUMBERS = [f"x{number}" for number in range(6)]


@pytest.fixture(scope="module")
def sides():
    return cases.tables()


@pytest.fixture(scope="module")
def model(sides):
    return cases.private_model(sides["members"], recipe=Recipe(steps=20))


def losses(model, sides, **settings):
    return attack_membership(model, **sides, label="ill", references=0, **settings).best.member_scores


@pytest.mark.parametrize("as_pandas", [False, True])
def test_a_pipeline_is_cloned_and_gets_its_own_columns(sides, as_pandas):
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    members = sides["members"].to_pandas()
    forest = make_pipeline(columns, RandomForestClassifier(10, random_state=0))
    forest.fit(members[["colour", *NUMBERS]], members["ill"])
    given = {side: table.to_pandas() if as_pandas else table for side, table in sides.items()}
    result = attack_membership(forest, **given, label="ill", references=8, seed=0)
    assert result.setting.references.kind == "clone"
    assert by_name(result)["lira-online"].auc.value > by_name(result)["loss"].auc.value + 0.05
    assert attack_attribute(forest, **given, label="ill", secret="x0", references=4, seed=0).members == 300


def test_certain_answers_and_a_class_that_clones_miss_are_no_trouble():
    sides = {side: (x, y * 10 + 5) for side, (x, y) in cases.noise_arrays(100, 5, classes=3).items()}
    sides["members"][1][0] = 1
    tree = DecisionTreeClassifier(random_state=0).fit(*sides["members"])
    result = attack_membership(tree, **sides, references=8, seed=0)
    assert result.setting.classes == ("1", "5", "15", "25")
    assert result.setting.accuracy_on_members == 1
    assert all(attack.auc.value > 0.75 for attack in result.attacks)


def test_an_estimator_without_names_gets_the_numbers_in_order(sides):
    members = sides["members"]
    fitted = LogisticRegression().fit(members[NUMBERS].to_numpy(), members["ill"].to_numpy())
    expected = fitted.decision_function(members[NUMBERS].to_numpy()) * np.where(
        members["ill"] == "yes", 1, -1
    )
    np.testing.assert_allclose(losses(fitted, sides, drop=["id", "colour"]), expected)
    with pytest.raises(InputError, match="'colour' is not a number"):
        losses(fitted, sides, drop=["id"])


def test_a_frozen_estimator_is_not_its_own_reference():
    sides = cases.noise_arrays()
    frozen = FrozenEstimator(LogisticRegression().fit(*sides["members"]))
    assert attack_membership(frozen, **sides, references=4).setting.references.kind == "stand-in"


def test_a_torch_module_is_attacked_through_its_logits():
    torch = pytest.importorskip("torch")
    sides = cases.noise_arrays()
    features, labels = sides["members"]
    module = torch.nn.Linear(80, 2, bias=False)
    module.weight.data = torch.tensor(np.linalg.pinv(features) @ np.eye(2)[labels] * 9).T.float()
    result = attack_membership(module, **sides, references=4, seed=0)
    np.testing.assert_allclose(by_name(result)["loss"].member_scores, 9, atol=1e-3)
    assert (result.setting.target, result.leaks) == ("module", True)


def test_stand_ins_memorise_only_if_the_model_does(sides):
    def attack(function):
        return attack_membership(function, **sides, label="ill", drop=["id"], references=4, seed=0)

    honest, leaky = attack(cases.truth), attack(cases.remembering(sides["members"]))
    assert [each.setting.references.recipe.model for each in (honest, leaky)] == ["logistic", "mlp"]
    assert (honest.leaks, leaky.leaks) == (False, True)


def test_a_function_of_free_text_can_be_attacked():
    def sentences(first):
        texts = [f"a rather long remark, which is number {first + each} of many" for each in range(100)]
        return pl.DataFrame({"remark": texts, "ill": ["no", "yes"] * 50})

    seen = dict(sentences(0).rows())

    def model(frame):
        return [{"yes": 0.9, "no": 0.1}.get(seen.get(text), 0.5) for text in frame["remark"]]

    result = attack_membership(
        model, members=sentences(0), non_members=sentences(100), label="ill", references=4
    )
    assert result.best.auc.value == 1


def test_classes_give_the_order_of_the_outputs(sides):
    reversed_order = losses(lambda frame: 1 - cases.truth(frame), sides, classes=["yes", "no"])
    np.testing.assert_allclose(reversed_order, losses(cases.truth, sides))


@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame.drop("id"),
        lambda frame: frame.reverse(),
        lambda frame: frame.select("probability_no"),
        lambda frame: frame.select("probability_yes", "probability_no"),
    ],
)
def test_predictions_are_matched_by_key_or_by_order(model, sides, arrange, tmp_path):
    arrange(predict(model, pl.concat(sides.values()), keep=["id"]).frame).write_csv(tmp_path / "answers.csv")
    np.testing.assert_allclose(losses(tmp_path / "answers.csv", sides), losses(model, sides), atol=1e-8)


@pytest.mark.parametrize(
    ("arrange", "message"),
    [
        (lambda frame: frame.drop("id")[1:], "599 predictions for 600 rows"),
        (lambda frame: frame[1:], "no prediction with the same 'id': 1"),
        (lambda frame: frame.with_columns(id=1), "cannot tell their rows apart"),
        (lambda frame: frame.select("id", "prediction"), "no column named probability_CLASS"),
        (lambda frame: frame.select(probability_maybe="probability_no"), "'maybe', but the label's classes"),
        (lambda frame: frame.with_columns(probability_no=2), "must return probabilities"),
        (lambda frame: frame.with_columns(pl.col("probability_no").shift()), "a probability in every row"),
    ],
)
def test_bad_predictions_are_refused(model, sides, arrange, message):
    with pytest.raises(InputError, match=message):
        losses(arrange(predict(model, pl.concat(sides.values()), keep=["id"]).frame), sides)


def test_rows_without_a_known_label_are_left_out_and_counted(model, sides):
    members = sides["members"].with_columns(
        ill=pl.when(pl.col("id") >= 7).then("ill").otherwise(pl.lit("?!"))
    )
    result = attack_membership(model, members=members, non_members=sides["non_members"], references=0)
    assert (result.setting.rows_left_out, result.setting.members) == (7, 293)
    np.testing.assert_allclose(result.best.member_scores, losses(model, sides)[7:])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": None}, "`label`"),
        ({"label": "il"}, "Did you mean 'ill'"),
        ({"drop": ["color"]}, "Did you mean 'colour'"),
        ({"person": "idd"}, "Did you mean 'id'"),
        ({"references": 3}, "4 reference models or more"),
        ({"references": 10**6}, "Too many reference models"),
        ({"classes": ["oui", "non"]}, "0 have a label among"),
        ({"members": cases.people(19, 0)}, "20 members or more"),
        ({"members": (np.zeros((30, 2)), np.zeros(30))}, "in one form"),
        ({"model": object()}, "is no model"),
        ({"model": "model.pkl"}, "unpickled"),
        ({"model": "model.py"}, "model.py:FUNCTION"),
        ({"model": "nowhere"}, "nowhere"),
        ({"model": lambda frame: 1 / 0}, "ZeroDivisionError"),
        ({"model": lambda frame: np.full(len(frame), np.nan)}, "NaN"),
    ],
)
def test_bad_input_names_its_cause(sides, settings, message):
    with pytest.raises(InputError, match=message):
        attack_membership(**{"model": cases.truth, **sides, "label": "ill", **settings})


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"label": "colour"}, "predicts 'ill'"), ({"drop": ["x0"]}, "brings its schema")],
)
def test_our_model_cannot_be_redescribed(model, sides, settings, message):
    with pytest.raises(InputError, match=message):
        attack_membership(model, **sides, **settings)
