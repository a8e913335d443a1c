"""A working folder as format 1 left it: a plan, its schema, a synthetic table, the ledger and the dossier."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from leakspan.dossier import check, price_plan, run
from leakspan.ledger import BudgetExceeded
from leakspan.training.release import priced_job

STORED = Path(__file__).parent / "format_1.zip"
DIGEST = "3a7fe21c07d5fc00854a45d291afeca0fb2c0f4de4ff2b6315987d870d9e65fd"
PAID_FOR = ("statistics/jobs/table.csv", "models/credit/weights.safetensors", "algorithms/alerts/output.json")


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(STORED, tmp_path)
    return tmp_path


def test_the_dossier_still_passes_its_check(folder):
    assert check(folder / "dossier", expect=DIGEST).faults == ()


def test_the_plan_still_runs_on_its_spent_budget_and_gets_the_stored_answers(folder):
    again = run(folder / "plan.toml", out=folder / "again").folder
    for name in PAID_FOR:
        assert (again / "release" / name).read_bytes() == (folder / "dossier/release" / name).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(("drift", "paid"), [(1e-15, True), (1e-3, False)])
def test_a_model_is_not_paid_for_again_on_a_processor_that_rounds_otherwise(folder, monkeypatch, drift, paid):
    def drifted(*arguments, **keywords):
        job = priced_job(*arguments, **keywords)
        epsilon = job.accounting.epsilon
        accounting = replace(job.accounting, epsilon=replace(epsilon, add_remove=epsilon.add_remove + drift))
        return replace(job, cost=replace(job.cost, accounting=accounting))

    for module in ("dossier.kinds.models", "training"):
        monkeypatch.setattr(f"leakspan.{module}.release.priced_job", drifted)
    if not paid:
        with pytest.raises(BudgetExceeded, match=r"models\.credit"):
            price_plan(folder / "plan.toml")
        return
    test_the_plan_still_runs_on_its_spent_budget_and_gets_the_stored_answers(folder)
