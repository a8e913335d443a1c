"""A model that was trained elsewhere, in a plan."""

import hashlib
import json

import polars as pl
import pytest

from leakspan import InputError
from leakspan.accounting import Steps, account
from leakspan.dossier import check, price_plan, run
from leakspan.tables.schema import load_schema
from leakspan.tables.toml import read_toml
from tests.audit.inference.cases import tables
from tests.dossier.test_kinds import faults_after

PART = """
[existing.current]
model = "api.py:{function}"
label = "ill"
members = "members.csv"
non_members = "others.csv"
references = 0
"""
DP_SGD = "dp_sgd = { noise_multiplier = 5.0, sampling_rate = 0.1, steps = 20, delta = 1e-5 }\n"
API = """
from pathlib import Path
import polars as pl

def honest(table):
    return 1 / (1 + (-table["x0"]).exp().to_numpy())

def by_heart(table):
    seen = dict(pl.read_csv(Path(__file__).with_name("members.csv")).select("x0", "ill").rows())
    return [{"yes": 0.99, "no": 0.01}.get(seen.get(x), 0.5) for x in table["x0"]]
"""


@pytest.fixture
def existing(plan):
    def write(function, *more):
        file = plan(PART.format(function=function), *more)
        person = load_schema(file.with_name(read_toml(file)["schema"])).person or "id"
        for name, frame in zip(("members.csv", "others.csv"), tables().values(), strict=True):
            frame.with_columns(pl.col("id").alias(person)).select(person, "x0", "ill").write_csv(
                file.with_name(name)
            )
        file.with_name("api.py").write_text(API)
        return file

    return write


def test_it_is_attacked_and_said_to_have_no_guarantee(existing, tmp_path):
    made = run(existing("honest"), out=tmp_path / "dossier")
    assert (made.findings.ledger, made.findings.withheld) == (None, ())
    listed = json.loads((made.folder / "release/existing/current/fingerprints.json").read_text())
    assert listed["sha256"] == {"api.py": hashlib.sha256(API.encode()).hexdigest()}
    sheet = (made.folder / "release/data-sheet.html").read_text()
    assert "Nothing is proved here" in sheet
    assert "no guarantee in this dossier covers it" in sheet
    assert "AUC" not in sheet
    assert not check(made.folder).faults
    assert "auc" in faults_after(
        lambda found: found["existing"]["current"]["auc"].update(value=0.1), made.folder
    )


def test_a_stated_training_is_priced_and_called_unproved(existing, tmp_path):
    made = run(existing("honest", DP_SGD), out=tmp_path / "dossier")
    assert made.findings.existing["current"].claimed == account([Steps(0.1, 5, 20)], delta=1e-5)
    assert "Stated, and not proved here" in (made.folder / "report.html").read_text()
    assert not check(made.folder).faults


@pytest.mark.parametrize(
    ("keys", "reason"), [("", "limit of"), (f"max_auc = 1.0\n{DP_SGD}", "better than the stated training")]
)
def test_a_leaky_model_is_withheld(existing, tmp_path, keys, reason):
    made = run(existing("by_heart", keys), out=tmp_path / "dossier")
    assert made.findings.withheld == ("current",)
    assert not (made.folder / "release/existing").exists()
    assert reason in (made.folder / "report.html").read_text()


def test_a_pickle_is_refused_before_anything_is_made(existing):
    file = existing("honest")
    file.with_name("model.pkl").write_bytes(b"never opened")
    file.write_text(file.read_text().replace("api.py:honest", "model.pkl"))
    with pytest.raises(InputError, match="unpickled"):
        price_plan(file)
