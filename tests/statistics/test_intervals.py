"""Intervals cover the truth at least 95 % of the time, and are not needlessly wide."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

from leakspan.core.randomness import Rehearsal
from leakspan.statistics.estimates import Estimate, pooled
from leakspan.statistics.formulas import combined
from leakspan.statistics.noising import add_noise
from leakspan.statistics.plan import slot_name
from tests.marks import slow_but
from tests.statistics.samples import BY_PERSON, BY_ROW, before_noise, priced
from tests.statistics.test_noise import copies

RANDOM = np.random.default_rng(0)
AGES = {
    "spread": RANDOM.integers(18, 100, 3000),
    "at a bound": np.r_[np.full(2950, 18), np.full(50, 60)],
    "few": RANDOM.integers(30, 60, 12),
}
TRUTHS = {
    "COUNT(*)": len,
    "SUM(age)": np.sum,
    "AVG(age)": np.mean,
    "VARIANCE(age)": lambda ages: ages.var(ddof=1),
    "STDDEV_POP(age)": np.std,
    "QUANTILE(age, 0.8)": lambda ages: np.quantile(ages, 0.8, method="inverted_cdf"),
}


def trials(figures, ages, count, schema=BY_ROW, simultaneous=False, **options):
    """For each figure, `count` rows of value, low and high."""
    composition = priced(f"SELECT {', '.join(figures)} FROM data", schema, **options).mechanism
    (mechanism,) = composition.parts
    exact = before_noise(
        pl.DataFrame({"customer": range(len(ages)), "age": ages, "region": "north"}), mechanism
    )
    one = [
        {measure: groups[0] for measure, groups in each.items()} for each in (exact.totals, exact.histograms)
    ]
    noisy = add_noise(mechanism, copies(count, *one), Rehearsal(1), simultaneous=simultaneous)
    sources = [(each, mechanism.noises[each], noisy.parts[each]) for each in mechanism.sources]

    def figure(which, trial):
        measure, noise, parts = sources[which]
        aggregate, whole_rows = mechanism.plan.aggregates[which], mechanism.plan.schema.person is None
        return pooled(aggregate, measure, noise, [parts[trial]], noisy.alpha, whole_rows=whole_rows)

    rows = [[figure(which, trial) for which in range(len(figures))] for trial in range(count)]
    return np.array([[(cell.value, cell.low, cell.high) for cell in row] for row in rows]).swapaxes(0, 1)


@pytest.mark.parametrize("ages", slow_but(AGES, "spread"))
@pytest.mark.parametrize(
    ("figures", "options"),
    [
        (["COUNT(*)"], {}),
        (["SUM(age)"], {"schema": BY_PERSON}),
        (["COUNT(*)", "SUM(age)", "AVG(age)"], {}),
        (["COUNT(*)", "AVG(age)", "VARIANCE(age)", "STDDEV_POP(age)"], {"schema": BY_PERSON}),
        (["SUM(age)", "AVG(age)", "VARIANCE(age)"], {"noise": "gaussian", "delta": 1e-6, "epsilon": 2}),
    ],
    ids=["count", "sum", "mean", "variance", "gaussian"],
)
def test_intervals_cover_and_are_tight(figures, options, ages):
    """Coverage of 95 % fails once in 10,000, and 91 % nearly always. Widths are set against errors."""
    count = 1500
    for figure, found in zip(
        figures, trials(figures, AGES[ages], count, **{"epsilon": 0.5} | options), strict=True
    ):
        truth, (value, low, high) = TRUTHS[figure](AGES[ages]), found.T
        assert np.all((low <= value) & (value <= high))
        assert np.sum((low <= truth) & (truth <= high)) >= stats.binom.ppf(1e-4, count, 0.95), figure
        if ages == "spread":
            assert np.mean(high - low) / 2 <= 1.25 * np.quantile(abs(value - truth), 0.95), figure


@pytest.mark.parametrize("ages", AGES)
def test_intervals_of_quantiles_cover(ages):
    figure = "QUANTILE(age, 0.8)"
    _, low, high = trials([figure], AGES[ages], 200)[0].T
    truth = TRUTHS[figure](AGES[ages])
    assert np.sum((low <= truth) & (truth <= high)) >= stats.binom.ppf(1e-4, 200, 0.95)
    if ages != "few":
        assert np.mean(high - low) / 2 <= 1.5


def test_intervals_of_quantiles_are_tight_and_cover_in_the_hardest_case():
    """With a wide gap just past the median, every stretch in it is as likely as the bound allows."""
    schema = {"columns": {"age": {"bounds": [0, 10_000], "step": 1}}}
    _, low, _ = trials(["MEDIAN(age)"], np.r_[np.zeros(1501), np.full(1499, 10_000)], 400, schema)[0].T
    assert stats.binom.ppf(1e-4, 400, 0.95) <= np.sum(low == 0) < 400
    value, low, high = trials(["MEDIAN(age)"], np.arange(0, 10_001, 4), 200, schema)[0].T
    assert np.mean(high - low) / 2 <= 3 * np.quantile(abs(value - 5000), 0.95)


def test_simultaneous_intervals_share_the_level_between_all_figures():
    _, low, high = trials(["COUNT(*)"], AGES["few"], 100, simultaneous=True)[0].T
    # P(|Z| > w) = 2e^−(w+1)/(1 + 1/e) is 0.0013 at 6 and 0.00049 at 7.
    assert set(high - low) == {14}


def test_the_preview_foresees_the_widths():
    figures = ["COUNT(*)", "SUM(age)", "AVG(age)", "STDDEV_POP(age)", "QUANTILE(age, 0.8)"]
    expected = priced(
        f"SELECT {', '.join(figures)} FROM data", BY_ROW, group_size=3000, epsilon=0.2
    ).expected_errors
    found = trials(figures, AGES["spread"], 30, epsilon=0.2)
    assert np.mean(found[..., 2] - found[..., 1], axis=1) / 2 == pytest.approx(
        list(expected.values()), rel=0.15
    )


@pytest.mark.parametrize("alpha", [0.05, 0.005, 1e-7])
def test_one_laplace_term_is_the_worst_of_all_weighted_sums(alpha):
    """The exact tail of Σ bᵢ·Laplace(1), for distinct bᵢ, comes from partial fractions."""
    for ratios in itertools.product([0.01, 0.2, 0.5, 0.8, 0.98], repeat=3):
        weights = np.cumprod([1, *ratios])
        weights /= np.linalg.norm(weights)
        terms = [
            math.prod(b**2 / (b**2 - other**2) for other in weights if other != b) * alpha ** (1 / b)
            for b in weights
        ]
        assert sum(terms) <= alpha


def test_a_mean_that_noise_pushes_past_a_bound_keeps_its_margin():
    """Cut off at the bound, one interval in 40 would have no width, and read as exact."""
    for age in (18, 99):
        for value, low, high in (each.T for each in trials(["AVG(age)"], np.full(300, age), 400, epsilon=1)):
            assert 150 < np.sum(value == age) < 250
            assert np.min(high - low) > np.median(high - low) / 2


@pytest.mark.parametrize(
    ("formula", "figure", "expected"),
    [
        ("GREATEST(COUNT(*), 0)", (-12, -22, -2), (0, 0, 10)),
        ("GREATEST(COUNT(*), 0)", (4, -6, 14), (4, 0, 14)),
        ("LEAST(COUNT(*), 100)", (112, 102, 122), (100, 90, 100)),
        ("LEAST(COUNT(*), 100)", (50, 40, 60), (50, 40, 60)),
    ],
)
def test_a_figure_that_a_constant_cuts_off_keeps_its_margin(formula, figure, expected):
    (select,) = priced(f"SELECT {formula} AS n FROM data", BY_ROW, epsilon=1).mechanism.query.selects
    assert combined(select.shown[0], {slot_name(0): Estimate(*figure)}) == Estimate(*expected)
