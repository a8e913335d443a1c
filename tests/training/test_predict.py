import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from leakspan import InputError
from leakspan.accounting import account
from leakspan.training import Recipe, load_model, predict, train

FORMAT_1 = Path(__file__).parent / "model_format_1"


@pytest.fixture
def model(tmp_path, table, request_for):
    return train(table, **request_for(out=tmp_path / "model")).model


def test_a_stored_model_comes_back_whole_and_its_figures_can_be_derived_again(tmp_path, model, held_out):
    loaded = load_model(tmp_path / "model")
    for name in ("classes", "recipe", "people", "guarantee", "accounting", "schema", "label", "encoding"):
        assert getattr(loaded, name) == getattr(model, name)
    assert np.array_equal(loaded.probabilities(held_out), model.probabilities(held_out))
    again = account(loaded.accounting.schedule, delta=loaded.guarantee.delta)
    assert again.epsilon.substitute == pytest.approx(loaded.guarantee.epsilon, rel=1e-9)


def test_a_model_in_the_first_format_still_opens():
    row = pl.DataFrame(
        {"income": [9000.0], "job": ["farmer"], "opened": ["2021-06-01"], "postcode": ["75001"]}
    )
    assert predict(FORMAT_1, row).frame.row(0) == (
        "yes",
        pytest.approx(0.11268356),
        pytest.approx(0.88731644),
    )


def test_the_command_answers_row_by_row_without_the_label(cli, tmp_path, model, held_out):
    held_out.drop("default", "note").write_csv(tmp_path / "new.csv")
    arguments = [
        "predict",
        tmp_path / "model",
        tmp_path / "new.csv",
        "--out",
        tmp_path / "p.csv",
        "--keep",
        "id",
    ]
    shown = cli(*arguments, "--json").json
    answers = pl.read_csv(tmp_path / "p.csv")
    assert (shown["rows"], shown["rehearsal"], shown["unknown_cells"]) == (1500, True, {})
    assert answers.columns == ["id", "prediction", "probability_no", "probability_yes"]
    assert answers["id"].equals(held_out["id"])
    assert answers["probability_yes"].to_numpy() == pytest.approx(model.probabilities(held_out)[:, 1])
    assert (answers["prediction"] == "yes").equals(answers["probability_yes"] > 0.5)
    assert "already exists" in cli(*arguments).err


def test_a_file_saved_another_way_gets_the_same_answers(tmp_path, model, held_out):
    text = (
        held_out.reverse()
        .select(reversed(held_out.columns))
        .write_csv(separator=";", decimal_comma=True, date_format="%d/%m/%Y")
    )
    (tmp_path / "french.csv").write_text(text, encoding="utf-16")
    held_out.write_parquet(tmp_path / "new.parquet")
    expected = predict(model, held_out).frame["probability_yes"].to_numpy()
    assert predict(model, tmp_path / "french.csv").frame["probability_yes"].to_numpy()[::-1] == pytest.approx(
        expected
    )
    for source in (tmp_path / "new.parquet", held_out.to_pandas(), held_out.to_arrow()):
        assert predict(model, source).frame["probability_yes"].to_numpy() == pytest.approx(expected)


def test_bad_cells_are_neutral_and_counted(tmp_path, model):
    (tmp_path / "new.csv").write_text(
        ""
        ""
        ""
        "income,job,opened,postcode\noops,pirate,2020-05-01,01100\n,,2020-05-01,01100\n5.5,nurse,2020-05-01,01100\n"
    )
    prediction = predict(model, tmp_path / "new.csv")
    assert prediction.frame.row(0) == prediction.frame.row(1) != prediction.frame.row(2)
    assert prediction.unknown_cells == {"income": 2, "job": 2}


def test_a_table_without_a_header_takes_its_names_from_the_schema(tmp_path, table, schema, request_for):
    schema["file"] = {"header": False}
    table.write_csv(tmp_path / "bare.csv", include_header=False)
    table.drop("id").write_csv(tmp_path / "short.csv", include_header=False)
    model = train(tmp_path / "bare.csv", **request_for()).model
    assert model.probabilities(tmp_path / "bare.csv") == pytest.approx(model.probabilities(table))
    with pytest.raises(InputError, match="no column"):
        predict(model, tmp_path / "short.csv")


def test_inputs_of_the_wrong_kind_are_refused(tmp_path, model, table):
    on_arrays = train(
        (np.eye(2), [0, 1]), classes=2, people=2, epsilon=1, adjacency="substitute", recipe=Recipe(steps=1)
    ).model
    np.savez(tmp_path / "a.npz", features=np.eye(3))
    assert predict(on_arrays, np.eye(2)).frame.height == 2
    for used, source, message in [
        (model, table.drop("job"), "no column 'job'"),
        (model, tmp_path / "a.npz", "needs a table"),
        (on_arrays, tmp_path / "a.csv", "needs an .npz"),
        (on_arrays, tmp_path / "a.npz", "takes 2 features"),
        (tmp_path, table, "holds no model.json"),
    ]:
        with pytest.raises(InputError, match=message):
            predict(used, source)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda stored: stored.update(format=99), "Upgrade"),
        (lambda stored: stored.update(weights_sha256="0"), "not the file"),
        (lambda stored: stored.update(classes=["a", "b", "c"]), "do not fit"),
        (lambda stored: stored.update(schema="schema.toml"), "damaged"),
        (lambda stored: stored.pop("accounting"), "damaged"),
        (lambda stored: stored["recipe"].update(steps=6), "not that of its recipe"),
        (lambda stored: stored["encoding"]["features"][0].update(scale=0), "no valid scale"),
        (lambda stored: stored["encoding"]["features"][0].update(kind="code"), "damaged"),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, model, damage, message):
    file = tmp_path / "model" / "model.json"
    stored = json.loads(file.read_text())
    damage(stored)
    file.write_text(json.dumps(stored))
    with pytest.raises(InputError, match=message):
        load_model(file.parent)


@pytest.mark.parametrize(("activation", "version"), [("relu", 1), ("tanh", 2)])
def test_a_stored_network_predicts_and_is_scored_with_its_own_activation(tmp_path, activation, version):
    features = np.random.default_rng(0).normal(size=(400, 3)) * 3
    data = features, (features[:, 0] > 2).astype(int)
    training = train(
        data,
        epsilon=50,
        adjacency="substitute",
        classes=[0, 1],
        people=400,
        recipe=Recipe("mlp", hidden=5, steps=30, activation=activation),
        test=data,
        seed=1,
        out=tmp_path / "model",
    )
    stored = json.loads((tmp_path / "model" / "model.json").read_text())
    assert (stored["format"], "activation" in stored["recipe"]) == (version, version == 2)
    first, second = (model := load_model(tmp_path / "model")).weights
    sums = features @ first[:, :-1].T + first[:, -1]
    logits = (np.tanh(sums) if activation == "tanh" else sums.clip(0)) @ second[0, :-1] + second[0, -1]
    assert np.allclose(model.probabilities(data)[:, 1], 1 / (1 + np.exp(-logits)))
    assert training.evaluation.private.accuracy == np.mean((logits > 0) == data[1]) > 0.9
    assert training.evaluation.ordinary.auc > 0.9


def test_a_logistic_model_has_no_activation():
    with pytest.raises(InputError, match="Only a hidden layer"):
        Recipe(activation="tanh")
