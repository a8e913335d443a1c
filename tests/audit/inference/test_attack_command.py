import pytest

from leakspan.audit.inference.membership import attack_membership
from leakspan.audit.inference.overfitted import attack_overfitted
from leakspan.report.html import write_page
from leakspan.report.views.models.inference_membership import membership_view
from leakspan.report.words import Language
from leakspan.training import Recipe
from tests.audit.inference import cases

API = """
import numpy as np

def predict(table):
    print("asked")
    return 1 / (1 + np.exp(-table["x0"].to_numpy()))

def fit(data, seed):
    return predict
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, sides = tmp_path_factory.mktemp("attack"), cases.tables(500)
    sides["members"].write_csv(folder / "members.csv", separator=";", decimal_comma=True)
    sides["non_members"].write_parquet(folder / "others.parquet")
    cases.private_model(sides["members"], recipe=Recipe(steps=20), out=folder / "model")
    (folder / "api.py").write_text(API)
    return folder


@pytest.fixture
def attack(cli, folder):
    def call(kind, model, *flags):
        tables = ("--members", folder / "members.csv", "--non-members", folder / "others.parquet")
        return cli("attack", kind, folder / model, *tables, "--references", 4, "--seed", 3, *flags)

    return call


def test_membership_records_how_to_repeat_it(attack):
    outcome = attack("membership", "model", "--label", "ill", "--json")
    keys = outcome.json
    assert (outcome.status, keys["seed"], keys["members"], keys["non_members"]) == (0, 3, 500, 500)
    assert (keys["references"]["count"], keys["references"]["kind"]) == (4, "recipe")
    assert 0 <= keys["rmia_a"] <= 1
    assert keys["ceiling"]["adjacency"] == "add-remove"
    assert len(keys["attacks"]) == 5
    rates = keys["attacks"][0]["true_positive_rates"]
    assert (set(rates["0.01"]), rates["0.001"]) == ({"value", "low", "high"}, None)


def test_attribute_gives_four_accuracies_for_a_function(attack, folder):
    flags = ("--label", "ill", "--secret", "colour", "--trainer", f"{folder / 'api.py'}:fit", "--json")
    keys = attack("attribute", "api.py:predict", *flags).json
    assert list(keys["accuracy"]) == ["members", "non_members", "imputer", "majority"]
    assert (keys["values"], keys["leaks"], keys["ceiling"]) == (cases.COLOURS, False, None)
    assert keys["references"]["trainer"] == "api.py:fit"


def test_the_text_owns_up_to_stand_ins_and_to_reversed_classes(attack):
    text = " ".join(
        attack("membership", "api.py:predict", "--label", "ill", "--classes", "yes,no").out.split()
    )
    assert "stand-ins of ours" in text
    assert "State it with --classes" in text


@pytest.mark.parametrize(
    ("kind", "language", "words"),
    [
        ("membership", "en", "proves nothing"),
        ("membership", "fr", "répétition"),
        ("attribute", "fr", "corrélations"),
    ],
)
def test_pages(attack, tmp_path, kind, language, words):
    assert attack(kind, "model", "--report", tmp_path / "page.html", "--lang", language).status == 0
    page = (tmp_path / "page.html").read_text()
    assert words in page
    assert "svg" in page


def test_two_models_share_a_page(folder, tmp_path):
    settings = {**cases.tables(500), "references": 4, "seed": 0}
    beside = attack_overfitted(folder / "model", **settings, people=200)
    view = membership_view(attack_membership(folder / "model", **settings), beside)
    write_page(view.section, tmp_path / "page.html", Language.EN, force=False)
    assert "ordinary, overfitted model, 200 members" in (tmp_path / "page.html").read_text()
    assert (view.json["beside"]["leaks"], view.json["beside"]["ceiling"]) == (True, None)


def test_bad_input_exits_with_2(attack):
    outcome = attack("attribute", "model", "--secret", "color")
    assert outcome.status == 2
    assert "Did you mean 'colour'?" in outcome.err


@pytest.mark.parametrize(
    ("kind", "flag", "limit", "status"),
    [
        ("membership", "--max-auc", 0.6, 0),
        ("membership", "--max-auc", 0.5, 1),
        ("attribute", "--max-excess", 0.2, 0),
    ],
)
def test_a_limit_sets_the_exit_status(attack, kind, flag, limit, status):
    outcome = attack(kind, "model", flag, limit, "--json")
    assert (outcome.status, outcome.json["passed"], outcome.json["limit"]) == (status, not status, limit)


def test_a_limit_in_per_cent_is_refused(attack):
    assert attack("membership", "model", "--max-auc", 60).status == 2
