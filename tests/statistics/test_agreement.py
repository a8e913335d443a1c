"""Figures that must agree do, filters share their noise, and combined figures keep valid intervals."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from leakspan.audit import attack_query
from leakspan.core.randomness import randomness
from leakspan.statistics import release_query
from leakspan.statistics.finishing import finish
from leakspan.statistics.noising import add_noise
from leakspan.statistics.pricing import Law, Noise, half_width
from tests.statistics.samples import BY_PERSON, BY_ROW, OTHERS, before_noise, loans, priced, rehearse, values

LOANS = loans()
BANDS = ", ".join(f"COUNT_IF(age >= {low} AND age < {low + 5}) AS n{low}" for low in range(20, 100, 5))
ANSWERS = "SELECT COUNT_IF(\"default\" = 'yes'), COUNT_IF(\"default\" = 'no'), COUNT(*) FROM data"
both_schemas = pytest.mark.parametrize("schema", [BY_ROW, BY_PERSON], ids=["rows", "people"])


def test_exclusive_counts_have_the_noise_of_one():
    preview = priced(f"SELECT {BANDS} FROM data", BY_ROW)
    assert set(preview.expected_errors.values()) == {3}
    assert set(preview.earlier.expected_errors.values()) == {48}


def test_counts_that_one_row_can_all_move_do_not_share():
    preview = priced("SELECT COUNT_IF(age > 50), COUNT_IF(amount > 0), COUNT_IF(score > 0) FROM data", BY_ROW)
    assert (len(preview.mechanism.parts[0].noises), preview.earlier) == (3, None)


@both_schemas
def test_parts_add_up_to_their_whole_unless_rows_are_in_none(schema):
    ((yes, no, total),) = values(rehearse(LOANS, ANSWERS, schema, epsilon=0.5))
    assert yes + no == total
    holes = LOANS.with_columns(LOANS["default"].scatter(range(1000), None))
    ((yes, no, total),) = values(rehearse(holes, ANSWERS, schema, epsilon=0.5))
    assert (yes + no) / total == pytest.approx(0.5, abs=0.07)


@both_schemas
def test_subtotals_add_up_and_cost_nothing(schema):
    sql = 'SELECT region, "default", COUNT(*), SUM(amount) FROM data GROUP BY {}(region, "default")'
    result = rehearse(LOANS, sql.format("ROLLUP "), schema, epsilon=0.5)
    rows = pl.DataFrame(values(result), ["region", "default", "n", "sum"], orient="row")
    levels = rows.group_by(pl.col("region").is_null(), pl.col("default").is_null()).sum()
    assert levels["n"].to_list() == [levels["n"][0]] * 3
    assert levels["sum"].to_list() == pytest.approx([levels["sum"][0]] * 3, abs=1e-6)
    assert result.preview.expected_errors == priced(sql.format(""), schema, epsilon=0.5).expected_errors


def test_simultaneous_intervals_are_as_wide_as_foreseen():
    sql = "SELECT region, COUNT(*) AS n FROM data GROUP BY ROLLUP (region)"
    alone, together = (rehearse(LOANS, sql, epsilon=0.1, simultaneous=each) for each in (False, True))
    widths = [[(row["n"].high - row["n"].low) / 2 for row in result.rows] for result in (alone, together)]
    assert widths == [[30] * 4 + [60], [58] * 4 + [88]]
    assert together.preview.expected_errors == {"n": 58}


def test_shares_add_up_to_one():
    sql = "SELECT region, COUNT(*) / (SELECT COUNT(*) FROM data) FROM data GROUP BY 1"
    assert sum(share for _, share in values(rehearse(LOANS, sql, epsilon=0.5))) == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"delta": 1e-6, "noise": "gaussian"}], ids=["laplace", "gaussian"])
def test_groupings_that_are_measured_apart_share_the_budget(options):
    sql = "SELECT region, shop, COUNT(*) FROM data GROUP BY GROUPING SETS (region, shop, ())"
    preview = priced(sql, **{"delta": 1e-6, "noise": "laplace"} | options)
    assert (preview.guarantee.epsilon, preview.guarantee.delta) == (1, 1e-6)
    assert [part.epsilon for part in preview.mechanism.parts] == pytest.approx([1 / 3, 2 / 3])


@pytest.mark.parametrize("law", [Law.LAPLACE, Law.GAUSSIAN])
@pytest.mark.parametrize("scale", [0.15, 0.25, 0.33, 0.5, 0.7, 1, 1.7, 6])
def test_the_half_width_of_a_sum_holds_under_the_exact_law(law, scale):
    points = np.arange(-120, 121) / scale
    one = np.exp(-np.abs(points) if law is Law.LAPLACE else -(points**2) / 2)
    total = one = one / one.sum()
    for draws in range(2, 41):
        total = np.convolve(total, one)
        sizes = np.abs(np.arange(len(total)) - len(total) // 2)
        for alpha in (0.05, 0.025, 0.001, 1e-6):
            assert total[sizes > half_width(Noise(law, Fraction(scale), draws), alpha)].sum() <= alpha


@pytest.mark.slow
@both_schemas
def test_intervals_of_ratios_shares_and_totals_cover(schema):
    """At 95 %, more than 27 misses in 200 is a false alarm under 1 in 10,000 over all the figures."""
    sql = (
        "SELECT region, COUNT_IF(age < 40) / COUNT(*), COUNT_IF(age >= 40), SUM(amount * age) / SUM(age), "
        "COUNT(*) / (SELECT COUNT(*) FROM data) FROM data GROUP BY ROLLUP (region)"
    )
    mechanism, sharp = (priced(sql, schema, epsilon=each).mechanism for each in (3, 1e11))
    exact, source = before_noise(LOANS, mechanism.parts[0]), randomness(0)

    def drawn(composition):
        rows = finish(composition, [add_noise(composition.parts[0], exact, source)])
        return np.array([[(cell.value, cell.low, cell.high) for cell in row[1:]] for row in rows])

    truth, runs = drawn(sharp)[..., 0], np.array([drawn(mechanism) for _ in range(200)])
    value, low, high = np.moveaxis(runs, -1, 0)
    assert ((truth < low) | (high < truth)).sum(axis=0).max() <= 27
    # Nor are they idly wide.
    assert (np.abs(value - truth) > (high - low) / 20)[:, :-1].sum(axis=0).min() > 27


@pytest.mark.slow
@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT {BANDS} FROM data",
        "SELECT zone, SUM(spend) FROM data JOIN cards ON holder = customer JOIN zones USING (region) "
        "GROUP BY 1",
        "SELECT COUNT(*) FROM data WHERE age > 50 UNION ALL SELECT COUNT(*) FROM cards",
    ],
    ids=["filters", "joins", "union"],
)
def test_the_attack_comes_close_to_the_charge(sql):
    span = attack_query(priced(sql, **OTHERS), trials=3000, seed=0).span
    assert 0.5 < span.floor.epsilon <= span.ceiling.epsilon


def test_a_request_that_was_paid_at_the_earlier_price_keeps_it(ledger):
    preview, request = priced(ANSWERS, BY_ROW), {"ledger": ledger, "request_id": "answers"}
    first = release_query(LOANS, preview.earlier, **request)
    again = release_query(LOANS, preview, **request)
    assert again == replace(first, replayed=True)
    assert release_query(LOANS, preview, ledger=ledger, request_id="new").preview is preview
