"""Quick estimates of the loss, and each column's part in the risk."""

import itertools

import polars as pl
import pytest

from leakspan.anonymise import Infeasible, anonymise, estimates
from leakspan.anonymise.contributions import contributions
from leakspan.dossier.demo_data import population
from leakspan.tables import load_schema

QI = ["birth_date", "sex", "job", "income"]
TYPES = {"birth_date": "date", "sex": "category", "job": "category", "income": "number"}
SCHEMA = load_schema({"columns": {name: {"role": "quasi", "type": kind} for name, kind in TYPES.items()}})


@pytest.fixture(scope="module")
def people():
    return population(12_000).applicants.select(QI)


@pytest.mark.parametrize("k", [5, 40, 300])
def test_a_sample_of_parts_foresees_the_loss_where_a_sample_of_rows_does_not(people, monkeypatch, k):
    monkeypatch.setattr(estimates, "_SAMPLED_CELLS", 12_000)
    real = anonymise(people, schema=SCHEMA, k=k, method="local").loss
    assert estimates.estimator(people, SCHEMA, {"method": "local"})(k).loss == pytest.approx(real, rel=0.2)
    assert anonymise(people[::4], schema=SCHEMA, k=k, method="local").loss > 1.4 * real


@pytest.mark.parametrize(
    "asked",
    [{}, {"method": "local"}, {"method": "local", "treat": {"income": "bands:20000,40000"}, "drop": ["sex"]}],
)
def test_a_small_table_is_estimated_exactly(people, asked):
    real = anonymise(people[:500], schema=SCHEMA, k=7, **asked)
    estimate = estimates.estimator(people[:500], SCHEMA, asked)(7)
    assert estimate.column_losses == pytest.approx(real.column_losses)
    assert (estimate.loss, estimate.suppressed) == pytest.approx((real.loss, real.suppressed_rows / 500))
    assert estimate.examples.columns == list(real.roles.qi)


def test_an_impossible_k_is_refused(people):
    with pytest.raises(Infeasible, match="only 20 rows"):
        estimates.estimator(people[:20], SCHEMA, {"method": "local"})(21)


@pytest.mark.parametrize(("names", "error"), [(QI, 1e-9), ([*QI, "overdrafts", "branch"], 0.03)])
def test_contributions_are_near_the_mean_over_all_orders(names, error):
    frame, expected = population(2000).applicants.select(names), dict.fromkeys(names, 0)
    subsets = (some for size in range(len(names) + 1) for some in itertools.combinations(names, size))
    shares = {frozenset(some): frame.select(some).is_unique().mean() if some else 0 for some in subsets}
    orders = list(itertools.permutations(names))
    for order in orders:
        for known, name in enumerate(order):
            added = shares[frozenset(order[: known + 1])] - shares[frozenset(order[:known])]
            expected[name] += added / len(orders)
    found = contributions(frame, names, None)
    assert found == pytest.approx(expected, abs=error)
    assert sum(found.values()) == pytest.approx(shares[frozenset(names)])


def test_contributions_count_people_and_not_rows():
    frame = pl.DataFrame({"who": list("aabcd"), "town": list("xxyyy"), "same": 0})
    assert contributions(frame, ["town", "same"], "who") == {"town": 0.25, "same": 0}
    assert contributions(frame, ["town", "same"], None) == {"town": 0, "same": 0}
