"""Two plans as 0.1.0 paid for them: between them, every measure, recipe and limit on a person."""

import shutil
from pathlib import Path

import pytest

from leakspan.dossier import check, price_plan, run
from leakspan.ledger import open_ledger

STORED = Path(__file__).parent / "measures_format_1.zip"
DOSSIERS = {
    "plan": ("dossier", "b4bc807b577116a58f53136c2321eda6847de278e86be95fb7e004b0e6c022f4"),
    "panel": ("panel-dossier", "6e31de0d0a2c76bbaca78e747a68de66bb15ad8b4f02e0897533b13da81d46c0"),
}
every_plan = pytest.mark.parametrize("plan", DOSSIERS)


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(STORED, tmp_path)
    return tmp_path


@every_plan
def test_the_dossier_passes_its_check(plan, folder):
    name, digest = DOSSIERS[plan]
    assert check(folder / name, expect=digest).faults == ()


@every_plan
def test_every_release_is_known_to_be_paid_for(plan, folder):
    """The budget is nearly spent, so a request that went unrecognised would be refused."""
    priced = [quote for quote in price_plan(folder / f"{plan}.toml").quotes if quote.guarantee is not None]
    assert [quote.paid for quote in priced] == [True] * {"plan": 11, "panel": 4}[plan]


@pytest.mark.slow
@every_plan
def test_the_plan_runs_for_free_and_gets_the_stored_answers(plan, folder):
    ledger = open_ledger(folder / f"{plan}.ledger.db")
    before, old = ledger.statement(), folder / DOSSIERS[plan][0] / "release"
    new = run(folder / f"{plan}.toml", out=folder / "again").folder / "release"
    patterns = ("statistics/*/table.csv", "models/*/weights.safetensors", "algorithms/*/output.json")
    files = [file.relative_to(old) for pattern in patterns for file in old.glob(pattern)]
    assert [(new / file).read_bytes() for file in files] == [(old / file).read_bytes() for file in files]
    assert (len(files), ledger.statement()) == ({"plan": 11, "panel": 4}[plan], before)
