import numpy as np
import polars as pl
import pytest

from leakspan.audit.games.play import audit
from leakspan.report.html import page
from leakspan.report.views.models.audit import audit_view
from leakspan.report.words import Language
from leakspan.training.networks.recipe import Recipe
from leakspan.training.release import train
from tests.audit import toys

PUBLIC_TABLES = [
    ("credit_default/UCI_Credit_Card.csv", "--label default_payment_next_month --drop ID"),
    ("german_credit/german_credit.csv", "--label class"),
    ("bank_marketing/bank-full.csv", "--label y"),
]
QUICK = ["--steps", 5, "--runs", 40, "--seed", 1]
SCHEMA = """
person = "customer"
people = 30
[columns.customer]
role = "identifier"
type = "text"
[columns."<b>income</b>"]
role = "other"
type = "number"
bounds = [0, 100]
[columns.job]
role = "quasi"
type = "category"
values = ["baker", "nurse"]
[columns.default]
role = "sensitive"
type = "category"
values = ["no", "yes"]
"""


@pytest.fixture
def loans(tmp_path):
    rows = [
        f"c{row // 2},{row * 37 % 100},{'baker' if row % 3 else 'nurse'},{'no' if row % 5 else 'yes'}"
        for row in range(60)
    ]
    (tmp_path / "loans.csv").write_text("\n".join(["customer,<b>income</b>,job,default", *rows]))
    (tmp_path / "loans.toml").write_text(SCHEMA)
    return tmp_path / "loans.csv"


@pytest.mark.slow
@pytest.mark.parametrize(("file", "columns"), PUBLIC_TABLES)
def test_both_canaries_beat_the_add_remove_curve_on_real_tables(cli, data, file, columns):
    claim = "--epsilon 3 --adjacency add-remove --sampling-rate 1 --steps 100 --learning-rate 0.5"
    game = "--rows 1000 --canary gradient --canary searched --runs 2500 --seed 1 --json"
    outcome = cli("audit", data / file, *f"{columns} {claim} {game}".split())
    assert outcome.status == 0
    assert [each["exceeds"] for each in outcome.json["audits"]] == [
        {"add_remove": True, "substitute": False}
    ] * 2


def test_the_json_has_the_promised_keys(cli):
    found = cli("audit", "--noise-multiplier", 0, *QUICK, "--game", "add-remove", "--json").json
    assert found["epsilon"] == {"add_remove": "inf", "substitute": "inf", "group": "inf"}
    (only,) = found["audits"]
    assert (only["canary"], only["game"], only["runs"]) == ("worst-case", "add-remove", 40)
    assert {"exceeds", "strict_bound", "curve_bound", "paper_estimate", "training_cpu_seconds"} <= set(only)


def test_a_schema_brings_one_row_a_person_and_the_page_escapes_its_names(cli, loans):
    flags = ["--schema", loans.with_suffix(".toml"), "--label", "default", "--noise-multiplier", 2, *QUICK]
    outcome = cli("audit", loans, *flags, "--json", "--report", loans.with_suffix(".html"))
    assert (outcome.json["data"]["rows"], outcome.json["data"]["several_rows"]) == (30, True)
    assert outcome.json["audits"][1]["target_row"] % 2 == 1
    html = loans.with_suffix(".html").read_text()
    assert html.count("data:image/svg+xml") == 3
    assert "<b>income" not in html
    assert "&lt;b&gt;income" in html


def test_a_large_table_is_sampled_unless_told_otherwise_and_the_output_says_so(cli, tmp_path):
    features, labels = toys.blobs(rows=1200, inputs=2)
    table = pl.DataFrame({"height": features[:, 0], "weight": features[:, 1], "ill": labels})
    table.write_csv(tmp_path / "large.csv")
    flags = ["--label", "ill", "--noise-multiplier", 2, "--canary", "gradient", *QUICK]
    assert "sample of 1,000 of the 1,200 people" in " ".join(
        cli("audit", tmp_path / "large.csv", *flags).out.split()
    )
    settings = {"noise_multiplier": 2, "recipe": {"sampling_rate": 1, "steps": 2}, "canaries": "mislabelled"}
    for whole in ({"rows": 5000, "runs": 2}, {"one_run": True}, {"trainer": toys.numpy_trainer, "runs": 2}):
        assert audit(table, label="ill", **settings, **whole).data.rows == 1200
    assert audit((features, labels), runs=2, **settings).data.rows == 1200


def test_a_trained_model_is_set_against_the_curve_of_its_steps_alone(cli, loans, tmp_path):
    settings = {"schema": loans.with_suffix(".toml"), "label": "default", "recipe": Recipe(steps=7, clip=0.5)}
    model = train(loans, epsilon=3, adjacency="substitute", out=tmp_path / "model", seed=1, **settings).model
    found = cli("audit", loans, "--from", tmp_path / "model", "--runs", 40, "--seed", 1, "--json").json
    assert (found["recipe"]["steps"], found["recipe"]["clip"]) == (7, 0.5)
    assert found["noise_multiplier"] == model.noise_multiplier
    assert found["data"]["encoded"] == "by-the-model"
    assert found["epsilon"]["substitute"] < found["model_epsilon"]["substitute"] <= 3
    assert cli("audit", loans, "--from", tmp_path / "model", "--drop", "job").status == 2


def test_a_refuted_claim_exits_with_1_and_the_trainers_prints_stay_out_of_the_json(cli, loans, tmp_path):
    (tmp_path / "leaky.py").write_text(
        "def train(data, seed):\n"
        "    print('training')\n"
        "    return lambda rows: [data.labels.mean()] * len(rows)\n"
    )
    claim = ["--noise-multiplier", 20, "--sampling-rate", 1, "--canary", "mislabelled", *QUICK]
    outcome = cli(
        "audit", loans, "--label", "default", "--trainer", f"{tmp_path}/leaky.py:train", *claim, "--json"
    )
    assert outcome.status == 1
    assert outcome.json["audits"][0]["exceeds"]["substitute"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--label", "defualt"], "Did you mean 'default'"),
        (["--label", "default", "--drop", "jb"], "'job'"),
        ([], "--label"),
    ],
)
def test_a_missing_column_gets_one_message_and_leaves_nothing(cli, loans, tmp_path, flags, message):
    outputs = ["--report", tmp_path / "page.html", "--checkpoint", tmp_path / "kept"]
    outcome = cli("audit", loans, "--noise-multiplier", 1, *flags, *outputs)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["loans.csv", "loans.toml"]


def reusing(data, seed):
    return toys.numpy_trainer(data, seed, bug="reused noise")


@pytest.mark.parametrize(
    ("settings", "language", "sentences"),
    [
        (
            {"noise_multiplier": 1e4},
            "en",
            ["A floor of zero proves nothing", "Not refuted does not mean private"],
        ),
        ({"noise_multiplier": 0, "game": "add-remove"}, "fr", ["ε = ∞", "pas une borne"]),
        ({"noise_multiplier": 1, "one_run": True, "runs": None}, "en", ["Steinke"]),
        ({"trainer": reusing, **toys.CLAIM}, "fr", ["défectueux"]),
    ],
)
def test_the_page_says_what_was_and_was_not_shown(settings, language, sentences):
    result = audit(
        toys.blobs(), **{"recipe": {"steps": 4}, "runs": 40, "canaries": "mislabelled", "seed": 1, **settings}
    )
    html = page(audit_view(result).section, Language(language))
    assert all(sentence in html for sentence in sentences)
    assert np.isfinite(result.strongest.verdict.curve_bound)
