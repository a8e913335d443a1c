"""Training, storing, using, exporting and attacking a scorecard."""

import datetime
import json
import shutil
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
import tomlkit
from scipy import special
from sklearn import metrics

from leakspan import InputError
from leakspan.audit import attack_attribute, attack_membership, attack_overfitted, audit, audit_scorecard
from leakspan.dossier import check, price_plan, run, write_answer
from leakspan.ledger import create_ledger
from leakspan.report import to_json, write_report
from leakspan.tables import read_table
from leakspan.training import Recipe, export, load_model, meter, predict, save_model, train
from leakspan.training.evaluation import class_scores
from leakspan.training.storage import model_bytes
from tests.training.conftest import JOBS, loans

ODD = 'it\'s "odd"; --\\'
SCHEMA = {
    "person": "id",
    "people": 3000,
    "columns": {
        "income": {"bounds": [0, 1e6], "missing": [-9]},
        ODD: {"values": [*JOBS[:2], ODD], "aliases": {"infirmière": "nurse"}},
        "opened": {"type": "date", "bounds": ["2019-01-01", "2023-01-01"]},
        "postcode": {"type": "postcode"},
        "default": {"values": ["no", "yes"]},
    },
}
PRIVACY = {"epsilon": 3, "adjacency": "substitute", "seed": 1}


def oddly_named(rows):
    return rows.with_columns(pl.col("job").replace("farmer", ODD)).rename({"job": ODD})


@pytest.fixture(scope="module")
def trained(table, held_out):
    request = {"model": "scorecard", "schema": SCHEMA, "pairs": 3, "test": oddly_named(held_out), **PRIVACY}
    return {label: train(oddly_named(table), label=label, **request) for label in ("default", ODD, "income")}


@pytest.fixture(scope="module")
def awkward(trained, held_out):
    """Ordinary rows; then rows on every cut; then missing, unlisted and respelt cells."""
    rows = oddly_named(held_out).head(300).drop("note")
    cuts = {term.name: getattr(term.axes[0], "cuts", ()) for term in trained["default"].model.points.terms}
    days = [datetime.date(1970, 1, 1) + datetime.timedelta(day) for day in cuts["opened"]]
    changes = {
        "income": [*cuts["income"], None, float("nan"), float("inf"), float("-inf"), -9.0, -5.0, 1e12],
        "opened": [*days, None],
        ODD: [None, "pilot", " Nurse ", "infirmière"],
        "postcode": [None, "1100", "AB1 2CD"],
    }
    changed = [rows.head(len(cells)).with_columns(pl.Series(name, cells)) for name, cells in changes.items()]
    return pl.concat([rows, *changed]).with_columns(id=pl.int_range(pl.len()))


def test_it_learns_classes_and_numbers(trained):
    two, three, number = (each.evaluation for each in trained.values())
    assert two.ordinary.auc + 0.01 > two.private.auc > 0.81
    assert three.private.auc > 0.55
    assert number.private.r2 > 0.05
    assert {"log_loss", "calibration_error"} <= to_json(trained["default"])["test"].keys()
    assert to_json(trained["income"])["test"]["r2"] == number.private.r2


def test_its_probabilities_are_near_the_real_rates(table, held_out):
    """With 3,000 people one run's error varies from 0.02 to 0.08, so the mean is taken."""
    request, rows = {"model": "scorecard", "schema": SCHEMA, "label": "default"}, oddly_named(held_out)
    models = (train(oddly_named(table), **request, **PRIVACY | {"seed": seed}).model for seed in range(5))
    labels = (rows["default"] == "yes").to_numpy().astype(int)
    assert (
        np.mean([class_scores(np.log(m.probabilities(rows)), labels).calibration_error for m in models])
        < 0.05
    )


def test_loose_bounds_cost_little(trained, table, held_out, schema):
    """The incomes lie within a ten-thousandth of their bounds, and the dates within a hundredth."""
    loose = train(table, model="scorecard", schema=schema, label="default", test=held_out, **PRIVACY)
    assert loose.evaluation.private.auc > trained["default"].evaluation.private.auc - 0.03


def test_it_finds_the_pair_that_matters():
    random = np.random.default_rng(0)
    cells = random.integers(2, size=(8000, 4))
    odds = cells @ [0.5, 0.5, 0.5, 0] + 3 * (cells[:, 0] ^ cells[:, 2]) - 2
    rows = pl.DataFrame(cells, list("abcd")).with_columns(y=(random.logistic(size=8000) < odds).astype(int))
    schema = {"people": 8000, "columns": {name: {"bounds": [0, 1], "step": 1} for name in rows.columns}}
    model = train(rows, model="scorecard", schema=schema, label="y", pairs=1, **PRIVACY).model
    assert model.classes == ("0", "1")
    assert {axis.column for axis in model.points.terms[-1].axes} == {"a", "c"}
    assert np.abs(model.probabilities(rows)[:, 1] - special.expit(odds)).mean() < 0.04


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    logits, labels = random.normal(size=(500, 3)), random.integers(3, size=500)
    expected = metrics.log_loss(labels, special.softmax(logits, axis=1))
    assert class_scores(logits, labels).log_loss == pytest.approx(expected)
    assert class_scores(np.zeros((100, 2)), np.arange(100) % 5 // 4).calibration_error == pytest.approx(0.3)


@pytest.mark.parametrize("label", ["default", ODD, "income"])
def test_a_stored_scorecard_opens_whole_and_shows_its_card(label, trained, tmp_path):
    model = trained[label].model
    save_model(model, tmp_path / "model")
    assert model_bytes(load_model(tmp_path / "model")) == model_bytes(model)
    assert json.loads((tmp_path / "model/model.json").read_text())["format"] == 2
    write_report(model, out=tmp_path / "card.html", language="fr")
    assert (tmp_path / "card.html").read_text().count("<img") == (1 if label == "income" else 2)


def test_a_scorecard_of_format_2_keeps_its_answers(held_out):
    folder = Path(__file__).parent / "model_format_2"
    expected = json.loads((folder / "answers.json").read_text())
    assert load_model(folder).probabilities(oddly_named(held_out).head(5))[:, 1] == pytest.approx(expected)


def test_a_damaged_scorecard_is_refused(tmp_path):
    shutil.copytree(Path(__file__).parent / "model_format_2", tmp_path / "model")
    path = tmp_path / "model/model.json"
    description = json.loads(path.read_text())
    description["tables"][0][0]["cuts"].pop()
    path.write_text(json.dumps(description))
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "model")


def test_it_is_charged_once_under_both_adjacencies(table, schema, tmp_path):
    cap = {"epsilon": 4, "delta": 1e-4, "adjacency": "substitute", "envelopes": {"training": (4, 1e-4)}}
    ledger = create_ledger(tmp_path / "l.db", **cap)
    request = {
        "schema": schema,
        "label": "default",
        "epsilon": 3,
        "adjacency": "substitute",
        "ledger": ledger,
    }
    first, again = (train(table, model="scorecard", request_id="r", **request) for _ in range(2))
    (entry,) = ledger.statement().paid
    assert again.replayed
    assert float(entry.charge.substitute.epsilon) == pytest.approx(3, abs=1e-3)
    assert float(entry.charge.add_remove.epsilon) == pytest.approx(1.382, abs=1e-3)
    write_answer(ledger, first.entry, out=tmp_path / "model")
    assert model_bytes(load_model(tmp_path / "model")) == model_bytes(first.model) == model_bytes(again.model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"recipe": Recipe(steps=3)}, "no settings of DP-SGD"),
        ({"recalibrate": True}, "always"),
        ({"pairs": 7}, "6 pairs at most"),
        ({"model": "mlp", "pairs": 1}, "scorecard"),
        ({"label": "id"}, "identifier"),
        ({"source": (np.eye(3), [0, 1, 0])}, "needs a table"),
    ],
)
def test_mistakes_are_named(change, message, table, schema):
    request = {"source": table, "model": "scorecard", "schema": schema, "label": "default", **PRIVACY}
    with pytest.raises(InputError, match=message):
        train(**request | change)


def test_a_category_without_public_values_is_left_out(table, schema):
    del schema["columns"]["job"]["values"]
    training = train(table, model="scorecard", schema=schema, label="default", **PRIVACY)
    assert training.omitted["job"] == "unlisted"
    assert b"nurse" not in model_bytes(training.model)


def test_the_threshold_decides_and_the_reasons_favour_the_decision(trained, awkward, tmp_path):
    model = trained["default"].model
    answers = predict(model, awkward, threshold=0.3, reasons=99).frame
    assert ((answers["probability_yes"] >= 0.3) == (answers["prediction"] == "yes")).all()
    assert (answers["probability_yes"].is_between(0.3, 0.5)).any()
    points = answers.select(pl.col("^reason_.*$").str.extract(r"\(([^(]*)\)$").cast(pl.Float64)).to_numpy()
    favour = np.nan_to_num(points * np.where(answers["prediction"] == "yes", 1, -1)[:, None])
    assert (favour >= 0).all()
    assert (np.diff(favour) <= 0).all()
    # The reasons for and against add up to the score.
    for_each = [predict(model, awkward, threshold=each, reasons=99).frame for each in (1e-9, 1 - 1e-9)]
    listed = pl.concat(for_each).select(pl.col("^reason_.*$").str.extract(r"\(([^(]*)\)$").cast(pl.Float64))
    total = listed.sum_horizontal().to_numpy().reshape(2, -1).sum(axis=0) + model.points.base
    assert special.expit(total) == pytest.approx(answers["probability_yes"].to_numpy(), abs=0.005)
    assert predict(trained["income"].model, awkward).frame.columns == ["prediction"]
    assert predict(trained[ODD].model, awkward, reasons=1).frame["reason_1"].null_count() < 50
    with pytest.raises(InputError, match="two classes"):
        predict(trained[ODD].model, awkward, threshold=0.5)


def test_the_table_of_points_scores_a_row_by_hand(trained, awkward, tmp_path):
    model = trained["default"].model
    export(model, out=tmp_path / "points.xlsx")
    points = read_table(tmp_path / "points.xlsx").frame
    nobody = awkward.head(1).with_columns(pl.lit(None).alias(name) for name in model.columns)
    missing = points.filter(
        pl.col("bin", "second_bin").fill_null("missing").str.ends_with("missing").pipe(pl.all_horizontal)
    )
    score = points["points"][0] + missing["points"].sum()
    assert special.expit(score) == pytest.approx(model.probabilities(nobody)[0, 1])


def on_duckdb(rows, sql, request):
    with duckdb.connect() as connection:
        return connection.register("new rows", rows).sql(sql).pl()


def on_postgres(rows, sql, request):
    import psycopg

    types = {pl.String: "text", pl.Float64: "float8", pl.Date: "date", pl.Int64: "int"}
    columns = ", ".join(
        f"{psycopg.sql.Identifier(each.name).as_string()} {types[each.dtype]}" for each in rows
    )
    with (
        psycopg.connect(request.getfixturevalue("postgres_url")) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute(f'CREATE TEMP TABLE "new rows" ({columns})')
        with cursor.copy('COPY "new rows" FROM STDIN') as copy:
            for row in rows.iter_rows():
                copy.write_row(row)
        found = cursor.execute(sql).fetchall()
        return pl.DataFrame(found, [each.name for each in cursor.description], orient="row")


@pytest.mark.parametrize("scored_by", [on_duckdb, on_postgres])
def test_exported_sql_gives_the_answers_of_predict(scored_by, trained, awkward, tmp_path, request):
    for label, threshold in (("default", None), ("default", 0.3), (ODD, None), ("income", None)):
        model, path = trained[label].model, tmp_path / "score.sql"
        export(model, out=path, table="new rows", threshold=threshold, force=True)
        found = scored_by(awkward, path.read_text(), request).sort("id")
        for column in predict(model, awkward, threshold=threshold).frame:
            expected = (
                pytest.approx(column.to_list(), rel=1e-12) if column.dtype.is_float() else column.to_list()
            )
            assert found[column.name].to_list() == expected


@pytest.mark.parametrize(("label", "game"), [("default", "substitute"), ("income", "add-remove")])
def test_the_audit_comes_near_the_ceiling(label, game, trained):
    """A true floor passes the ceiling less than once in twenty seeds."""
    span = audit_scorecard(trained[label].model, game=game, seed=0).span
    assert 0.75 * span.ceiling.epsilon < span.floor.epsilon < span.ceiling.epsilon


@pytest.mark.parametrize("fault", ["less noise", "rows as people"])
def test_the_audit_catches_a_broken_trainer(fault, trained, monkeypatch):
    if fault == "less noise":
        real = meter.noise_grid
        monkeypatch.setattr(meter, "noise_grid", lambda noise: real(noise * 0.7))
    else:
        sums = meter._cell_sums

        def by_row(cells, vectors, starts, *rest):
            return sums(cells, vectors, np.arange(starts[0], starts[-1] + 1), *rest)

        monkeypatch.setattr(meter, "_cell_sums", by_row)
    assert audit_scorecard(trained["default"].model, runs=6000, seed=0).refuted


def test_the_inference_attacks_take_it(trained, table, held_out):
    model = trained["default"].model
    others = oddly_named(held_out)[:400].with_columns(id="other " + pl.col("id"))
    sides = {"members": oddly_named(table)[:400], "non_members": others, "references": 4}
    membership = attack_membership(model, seed=0, **sides)
    assert membership.setting.references.kind == "recipe"
    assert membership.best.auc.low < 0.5 < membership.best.auc.high + 0.02
    assert not attack_attribute(model, secret=ODD, seed=0, **sides).leaks
    with pytest.raises(InputError, match="audit_scorecard"):
        audit(table, trained=model)


@pytest.mark.slow
def test_the_attack_sees_a_scorecard_that_leaks(schema):
    members, others = (loans(150, seed).with_columns(pl.format(f"{seed}{{}}", "id")) for seed in (0, 1))
    codes = {"type": "category", "values": list(range(300))}
    schema = {**schema, "people": 150, "columns": {**schema["columns"], "code": codes}}
    members, others = (
        rows.with_columns(code=pl.int_range(150) + at) for rows, at in ((members, 0), (others, 150))
    )
    leaky = train(
        members, model="scorecard", schema=schema, label="default", **PRIVACY | {"epsilon": 900}
    ).model
    sides = {"members": members, "non_members": others, "references": 8, "seed": 0}
    assert attack_membership(leaky, **sides).best.auc.low > 0.6
    assert attack_overfitted(leaky, **sides).best.auc.low > 0.6


def test_the_commands(cli, table, schema, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.write_csv("loans.csv")
    Path("loans.toml").write_text(tomlkit.dumps(schema))
    training = "train loans.csv --schema loans.toml --label default --epsilon 3 --adjacency substitute"
    for line, status in {
        f"{training} --model scorecard --steps 3 --out model": 2,
        f"{training} --model scorecard --pairs 1 --out model": 0,
        "predict model loans.csv --threshold 0.2 --reasons 2 --out answers.csv": 0,
        "export model --table loans --out score.sql": 0,
        "export model --out score.sql": 2,
        "audit --from model --runs 200 --seed 0": 0,
        "audit --from model --one-run": 2,
        "audit --model scorecard --noise-multiplier 3": 2,
    }.items():
        assert cli(*line.split()).status == status, line
    assert read_table("answers.csv").frame.columns[-2:] == ["reason_1", "reason_2"]


@pytest.mark.slow
def test_a_plan_makes_checks_and_does_not_pay_twice(table, schema, tmp_path):
    table.write_csv(tmp_path / "loans.csv")
    (tmp_path / "loans.toml").write_text(tomlkit.dumps(schema))
    models = {
        "risk": {"model": "scorecard", "label": "default", "audit_runs": 2000, "secrets": ["job"]},
        "income": {"model": "scorecard", "label": "income", "audit_runs": 2000},
        "network": {"label": "default", "recalibrate": True, "steps": 5, "audit_runs": 20, "hold_out": 0},
    }
    plan = {
        "table": "loans.csv",
        "schema": "loans.toml",
        "budget": {"epsilon": 9, "delta": 1e-5, "adjacency": "substitute"},
        "models": {name: {"epsilon": 3, **keys} for name, keys in models.items()},
    }
    (tmp_path / "plan.toml").write_text(tomlkit.dumps(plan))
    dossier = run(tmp_path / "plan.toml", out=tmp_path / "dossier")
    assert check(dossier.folder).faults == ()
    assert dossier.findings.models["income"].evaluation.private.r2 > 0
    assert json.loads(next(dossier.folder.rglob("findings.json")).read_text())["format"] > 1
    assert all(quote.paid for quote in price_plan(tmp_path / "plan.toml").quotes)


@pytest.mark.parametrize("label", ["default", "job"])
def test_recalibration_mends_a_network_within_the_same_epsilon(label, schema, held_out, tmp_path):
    rows = loans(12_000, seed=2)
    request = {
        "schema": schema,
        "label": label,
        "people": 12_000,
        "test": held_out,
        "drop": ["postcode"],
        **PRIVACY,
    }
    recipe = Recipe(steps=25, clip=0.2, learning_rate=30)
    plain, mended = (train(rows, recipe=recipe, recalibrate=each, **request) for each in (False, True))
    assert mended.evaluation.private.calibration_error < min(
        0.04, plain.evaluation.private.calibration_error / 2
    )
    assert mended.evaluation.private.log_loss < plain.evaluation.private.log_loss
    assert 2.99 < mended.model.guarantee.epsilon <= 3
    assert len(mended.model.accounting.schedule) == len(plain.model.accounting.schedule) + 1
    for number, training in enumerate((plain, mended), 1):
        save_model(training.model, tmp_path / "model", force=True)
        assert json.loads((tmp_path / "model/model.json").read_text())["format"] == number
        assert load_model(tmp_path / "model").calibration == training.model.calibration
    assert to_json(replace(mended, evaluation=None))["calibration"]
