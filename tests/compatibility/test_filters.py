"""A plan that 0.1.0 paid for, with counts that would now share their noise. Its budget is nearly spent."""

import shutil
from pathlib import Path

import pytest

from leakspan.dossier import check, price_plan, run
from leakspan.ledger import open_ledger

DIGEST = "3b560d9badd97cd3dda9aa6f036eada17e23fc08035b989afe5b0726d3a5d511"


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "filters_format_1.zip", tmp_path)
    return tmp_path


def test_the_dossier_passes_its_check(folder):
    assert check(folder / "filters-dossier", expect=DIGEST).faults == ()


def test_it_keeps_its_prices_though_a_new_request_would_pay_less(folder):
    paid, new = (price_plan(folder / "filters.toml", seed=seed).quotes for seed in (None, 0))
    assert [quote.paid for quote in paid] == [True, True]
    assert new[1].guarantee.epsilon < paid[1].guarantee.epsilon == 0.854


@pytest.mark.slow
def test_it_runs_for_free_and_gets_the_stored_answers(folder):
    ledger = open_ledger(folder / "filters.ledger.db")
    before, again = ledger.statement(), run(folder / "filters.toml", out=folder / "again").folder
    for table in (f"release/statistics/{name}/table.csv" for name in ("priced", "accurate")):
        assert (again / table).read_bytes() == (folder / "filters-dossier" / table).read_bytes()
    assert (ledger.statement(), check(again).faults) == (before, ())
