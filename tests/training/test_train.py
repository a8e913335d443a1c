import json
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from dp_accounting import NeighboringRelation, dp_event, pld
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from leakspan import InputError, PrivacyError
from leakspan.accounting import account
from leakspan.core.guarantee import Adjacency
from leakspan.ledger import create_ledger, renew_ledger
from leakspan.mechanisms.rounded_gaussian import NoiseGrid
from leakspan.report import show
from leakspan.report.document import Callout
from leakspan.report.views.models.training import training_view
from leakspan.training import Recipe, load_model, sources, train
from leakspan.training.networks.network import flatten
from leakspan.training.networks.pricing import price


def same_weights(first, second):
    return np.array_equal(flatten(first.weights), flatten(second.weights))


@pytest.mark.parametrize(
    ("model", "optimiser"), [("logistic", "sgd"), ("logistic", "adam"), ("mlp", "sgd"), ("mlp", "adam")]
)
def test_the_defaults_learn_from_every_type_of_column(table, held_out, request_for, model, optimiser):
    result = train(table, **request_for(recipe=Recipe(model, 16, optimiser), test=held_out))
    evaluation = result.evaluation
    assert evaluation.ordinary.auc > 0.85
    assert evaluation.private.auc > evaluation.ordinary.auc - 0.03
    shares = result.model.probabilities(held_out)[:, 1]
    assert evaluation.private.auc == pytest.approx(roc_auc_score(held_out["default"] == "yes", shares))


@pytest.mark.parametrize("adjacency", list(Adjacency))
@pytest.mark.parametrize(
    ("rate", "steps", "epsilon"), [(1, 100, 3), (1 / 93, 465, 3), (0.8, 10, 0.1), (0.1, 50, 60)]
)
def test_calibration_never_overshoots(adjacency, rate, steps, epsilon):
    cost = price(
        Recipe(sampling_rate=rate, steps=steps),
        epsilon=epsilon,
        delta=1e-5,
        adjacency=adjacency,
        standardises=True,
    )
    assert 0.999 * epsilon < cost.accounting.epsilon.under(adjacency) <= epsilon
    assert (cost.accounting.schedule[-1].sampling_rate, cost.accounting.delta) == (rate, 1e-5)


def test_both_figures_include_the_standardising_and_agree_with_another_accountant(table, request_for):
    model = train(table, **request_for(recipe=Recipe(sampling_rate=0.2, steps=20))).model
    scaling, steps = model.accounting.schedule
    relations = {
        "add-remove": NeighboringRelation.ADD_OR_REMOVE_ONE,
        "substitute": NeighboringRelation.REPLACE_ONE,
    }
    for adjacency, relation in relations.items():
        peer = pld.PLDAccountant(relation, value_discretization_interval=1e-3)
        peer.compose(dp_event.GaussianDpEvent(scaling.noise_multiplier), scaling.count)
        peer.compose(
            dp_event.PoissonSampledDpEvent(0.2, dp_event.GaussianDpEvent(steps.noise_multiplier)), 20
        )
        assert model.accounting.epsilon.under(adjacency) == pytest.approx(peer.get_epsilon(1e-5), rel=2e-3)
        assert model.accounting.epsilon.under(adjacency) > 1.03 * account([steps]).epsilon.under(adjacency)


def test_every_noisy_sum_is_in_the_schedule(monkeypatch, table, request_for):
    multipliers, noisy = [], NoiseGrid.noisy

    def recorded(grid, total, randomness):
        multipliers.append(2**grid.bits / grid.radius)
        return noisy(grid, total, randomness)

    monkeypatch.setattr(NoiseGrid, "noisy", recorded)
    model = train(table, **request_for()).model
    scaling, steps = model.accounting.schedule
    columns = len(model.encoding.scaled)
    expected = [scaling.noise_multiplier] * scaling.count * columns + [steps.noise_multiplier] * steps.count
    assert multipliers == pytest.approx(expected)


def test_the_data_reaches_the_folder_only_through_the_noisy_sums(
    monkeypatch, tmp_path, table, held_out, request_for
):
    """With the sums blanked, any two tables must give the same bytes: no size, scale or score slips past."""
    noisy = NoiseGrid.noisy
    monkeypatch.setattr(
        NoiseGrid, "noisy", lambda grid, total, randomness: noisy(grid, 0 * total, randomness)
    )
    tables = [
        table,
        held_out.head(7),
        table.head(0),
        table.filter(default="no").with_columns(id=pl.lit("one")),
    ]
    folders = []
    for number, rows in enumerate(tables):
        out = train(rows, **request_for(out=tmp_path / str(number), test=held_out, fit_check=False)).out
        folders.append({file.name: file.read_bytes() for file in out.iterdir()})
    assert set(folders[0]) == {"model.json", "weights.safetensors"}
    assert all(folder == folders[0] for folder in folders)


def test_repeating_a_persons_rows_gives_them_no_more_weight(table, request_for):
    doubled = pl.concat([table, table.head(1000)])
    assert same_weights(train(table, **request_for()).model, train(doubled, **request_for()).model)


def test_only_a_seed_repeats_and_it_is_marked_everywhere(train_command, table, request_for):
    first, second = (train(table, **request_for(seed=None)).model for _ in range(2))
    assert not same_weights(first, second)
    assert not first.guarantee.rehearsal
    assert "rehearsal" in train_command("--seed", 1).out
    assert train_command("--seed", 1, "--json", "--force").json["guarantee"]["rehearsal"]
    assert json.loads(Path("model/model.json").read_text())["rehearsal"]
    assert same_weights(load_model("model"), train(table, **request_for()).model)


@pytest.mark.parametrize(
    "rows",
    [
        b"",
        b"x1,,oops,pirate,31/31/2020,,yes\nx2,,NaN,,,\xff\xfe,no\nx3,,1e999,nurse,2020-02-30,?,yes\n",
        b'x1,,1,nurse,2020-01-01,75001,maybe\n,,1,nurse,2020-01-01,75001,no\nx2,"open\nx3,1,2,3,4,5,6,7,8\n',
    ],
)
def test_bad_rows_change_nothing_that_is_said(train_command, table, rows):
    clean = train_command("--seed", 1, "--no-fit-check")
    for body in (table, table.head(0)):
        Path("bad.csv").write_bytes(body.write_csv().encode() + rows)
        assert train_command("--seed", 1, "--force", "--no-fit-check", source="bad.csv") == clean
        assert np.isfinite(flatten(load_model("model").weights)).all()


def test_the_command_gives_the_keys_of_the_interface_and_a_page(train_command, held_out):
    held_out.write_csv("test.csv", separator=";", decimal_comma=True)
    shown = train_command("--test", "test.csv", "--json", "--report", "page.html", "--lang", "fr").json
    assert shown["guarantee"] == {
        "epsilon": shown["epsilon"]["substitute"],
        "delta": 1e-5,
        "adjacency": "substitute",
        "unit": "person",
        "rehearsal": False,
    }
    assert shown["epsilon"]["add_remove"] < shown["epsilon"]["substitute"] <= 3 < shown["epsilon"]["group"]
    assert min(shown["test"]["auc"], shown["test"]["accuracy"]) > 0.7
    assert shown["omitted"] == {"id": "identifier", "note": "text"}
    assert "Ne pas les publier" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--label", "defualt"], "Did you mean 'default'"),
        (["--label", "id"], "identifier"),
        (["--drop", "jobs"], "Did you mean 'job'"),
        (["--drop", "income,job,opened,postcode"], "No column is left"),
        (["--schema", "absent.toml"], "absent.toml"),
        (["--separator", ";"], "header has no column"),
        (["--test", "absent.csv"], "absent.csv"),
        (["--classes", "2"], "Leave out --classes"),
        (["--epsilon", "0"], "epsilon"),
        (["--epsilon", "nan"], "epsilon"),
        (["--epsilon", "1e9"], "protects nobody"),
        (["--delta", "1"], "delta"),
        (["--sampling-rate", "1.5"], "sampling rate"),
        (["--people", "0"], "people"),
        (["--out", "."], "holds other files"),
    ],
)
def test_mistakes_get_one_message_and_cost_nothing(train_command, flags, message):
    ledger = create_ledger(
        "budget.db", epsilon=4, delta=1e-4, adjacency="substitute", envelopes={"training": (3, 1e-5)}
    )
    outcome = train_command("--ledger", "budget.db", *flags)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err
    assert not Path("model").exists()
    assert not ledger.statement().paid


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda schema: schema.update(drafted=True), "still a draft"),
        (lambda schema: schema.pop("people"), "exact one would leak"),
        (lambda schema: schema["columns"]["income"].pop("bounds"), "no bounds"),
    ],
)
def test_facts_that_are_not_public_are_never_read_from_the_data(table, schema, request_for, change, message):
    change(schema)
    with pytest.raises(InputError, match=message):
        train(table, **request_for())


def test_a_large_delta_gives_a_warning_and_no_negative_epsilon(train_command):
    assert "δ is not below" in train_command("--delta", 0.9, "--epsilon", 0.01).out
    assert load_model("model").accounting.epsilon.add_remove >= 0


def test_the_ledger_is_charged_before_a_row_is_read_and_a_retry_is_free(
    monkeypatch, tmp_path, table, request_for
):
    ledger = create_ledger(
        tmp_path / "b.db", epsilon=4, delta=1e-4, adjacency="substitute", envelopes={"training": (3, 1e-5)}
    )
    paid_when_read, group_rows = [], sources.group_rows
    monkeypatch.setattr(
        sources,
        "group_rows",
        lambda *a: paid_when_read.append(len(ledger.statement().paid)) or group_rows(*a),
    )
    with pytest.raises(PrivacyError):
        train(table, **request_for(ledger=ledger))
    first, retry = (train(table, **request_for(ledger=ledger, seed=None, request_id="v1")) for _ in range(2))
    assert (first.replayed, retry.replayed, same_weights(first.model, retry.model)) == (False, True, True)
    with pytest.raises(PrivacyError):
        train(table, **request_for(ledger=ledger, seed=None, out=tmp_path / "model"))
    assert paid_when_read == [1]
    assert not (tmp_path / "model").exists()
    (entry,) = ledger.statement().paid
    for adjacency in Adjacency:
        assert float(entry.charge.under(adjacency).epsilon) == first.model.accounting.epsilon.under(adjacency)


def test_the_page_states_the_period_and_the_total_of_all(tmp_path, table, request_for, capsys):
    ledger = create_ledger(tmp_path / "b.db", epsilon=13, delta=1e-4, adjacency="substitute")
    renew_ledger(ledger, epsilon=4, delta=1e-4, period="May", envelopes={"training": (3, 1e-5)})
    show(train(table, **request_for(ledger=ledger, seed=None)))
    page = " ".join(capsys.readouterr().out.split())
    assert "Period “May” ε = 4," in page
    assert "For a person in all periods ε = 17," in page


def clusters(rows, seed):
    generator = np.random.default_rng(seed)
    labels = generator.integers(3, size=rows)
    return 2 * np.eye(3, 5)[labels] + generator.normal(size=(rows, 5)), labels


def test_arrays_train_as_they_are_beside_an_honest_baseline():
    training, (features, labels) = clusters(2000, 0), clusters(1000, 1)
    result = train(
        training, classes=3, people=2000, epsilon=3, adjacency="substitute", test=(features, labels), seed=0
    )
    peer = LogisticRegression().fit(*training)
    assert len(result.model.accounting.schedule) == 1
    assert result.evaluation.ordinary.auc == pytest.approx(
        roc_auc_score(labels, peer.predict_proba(features), multi_class="ovr"), abs=1e-4
    )
    assert result.evaluation.private.accuracy > peer.score(features, labels) - 0.02


@pytest.mark.parametrize("labels", [[0.0, 1.0, 1.0], [False, True, True]])
@pytest.mark.parametrize("odd", [None, "x"])
def test_one_odd_label_in_a_list_leaves_the_others_as_they_were(labels, odd):
    settings = {"classes": 2, "people": 3, "epsilon": 3, "adjacency": "add-remove", "seed": 0}
    clean = train((np.eye(4)[:3], np.array(labels)), **settings).model
    assert same_weights(train((np.eye(4), [*labels, odd]), **settings).model, clean)


def test_a_calmer_learning_rate_is_offered_only_where_noise_dominates():
    def advice(people, learning_rate=None):
        recipe = Recipe(learning_rate=learning_rate)
        result = train(
            clusters(9, 0), classes=3, people=people, epsilon=3, adjacency="substitute", recipe=recipe
        )
        blocks = training_view(result).section.blocks
        return [block.words.en for block in blocks if isinstance(block, Callout)]

    assert "--learning-rate 0.09" in advice(500)[0]
    assert advice(500, 0.09) == advice(5000) == []


def test_bad_values_in_arrays_take_fixed_values(tmp_path):
    features, labels = clusters(50, 0)
    features[:3, 0] = 0
    settings = {"people": 50, "epsilon": 3, "adjacency": "add-remove", "seed": 0, "recipe": Recipe(steps=3)}
    clean = train((features, labels), classes=3, **settings).model
    features[:3, 0] = [math.nan, math.inf, -math.inf]
    features = np.vstack([features, features[:3]])
    np.savez(tmp_path / "floats.npz", features=features, labels=[*labels, 3, 0.5, math.nan])
    np.savez(
        tmp_path / "names.npz", features=features, labels=[*np.array(["x", "y", "z"])[labels], "", "w", "0"]
    )
    assert same_weights(train(tmp_path / "floats.npz", classes=3, **settings).model, clean)
    assert same_weights(train(tmp_path / "names.npz", classes=["x", "y", "z"], **settings).model, clean)


@pytest.mark.parametrize(
    ("arrays", "flags", "message"),
    [
        ({}, ["--people", 9], "--classes"),
        ({}, ["--classes", 2], "--people"),
        ({}, ["--classes", "a,a", "--people", 9], "each listed once"),
        ({"labels": None}, ["--classes", 2, "--people", 9], "no array 'labels'"),
        ({"features": None}, ["--classes", 2, "--people", 9], "no array 'features'"),
        ({"labels": [0]}, ["--classes", 2, "--people", 9], "for each row"),
        ({"features": [1, 2]}, ["--classes", 2, "--people", 9], "two-dimensional"),
        ({"labels": np.array([{}, {}])}, ["--classes", 2, "--people", 9], "never unpickled"),
        ({"format": 2}, ["--classes", 2, "--people", 9], "Upgrade"),
    ],
)
def test_unusable_arrays_are_refused(cli, tmp_path, arrays, flags, message):
    stored = {"features": np.eye(2), "labels": [0, 1], **arrays}
    np.savez(tmp_path / "a.npz", **{name: array for name, array in stored.items() if array is not None})
    outcome = cli(
        "train",
        tmp_path / "a.npz",
        "--epsilon",
        1,
        "--adjacency",
        "substitute",
        "--out",
        tmp_path / "m",
        *flags,
    )
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "label"),
    [
        ("credit_default/UCI_Credit_Card.csv", "default_payment_next_month"),
        ("bank_marketing/bank-full.csv", "y"),
    ],
)
def test_default_flags_come_within_two_points_of_auc_on_real_tables(
    data, cli, tmp_path, monkeypatch, file, label
):
    monkeypatch.chdir(tmp_path)
    header, *lines = (data / file).read_text().splitlines(keepends=True)
    Path("test.csv").write_text("".join([header, *lines[::5]]))
    del lines[::5]
    Path("train.csv").write_text("".join([header, *lines]))
    assert cli("scan", "train.csv", "--draft", "draft.toml").status == 0
    Path("schema.toml").write_text(Path("draft.toml").read_text().replace("\ndrafted = true", "\n"))
    flags = (
        "--schema schema.toml --epsilon 3 --adjacency substitute --test test.csv --out model --seed 0 --json"
    )
    scores = cli("train", "train.csv", "--label", label, *flags.split()).json["test"]
    assert scores["auc"] > scores["ordinary"]["auc"] - 0.02 > 0.68
