import math
from functools import partial

import numpy as np
import pytest

from leakspan import Adjacency, InputError
from leakspan.accounting import Steps, epsilon_at, trade_off
from leakspan.accounting.curves import claimed_trade_off
from leakspan.accounting.gaussian import gaussian_epsilon
from leakspan.audit.bounds import (
    ErrorLimits,
    balanced_limits,
    curve_bound,
    error_limits,
    gaussian_shift_estimate,
    lower_limit,
    paper_estimate,
    sharpest_limits,
    upper_limit,
)

DELTA = 1e-5


def test_known_vector():
    alarms, misses = upper_limit([200], 1250, 0.025), upper_limit([190], 1250, 0.025)
    assert (alarms[0], misses[0]) == pytest.approx((0.181518, 0.173118), abs=1e-6)
    assert ErrorLimits(alarms, misses, 0.05).strict_bound(DELTA) == pytest.approx(1.5535, abs=1e-4)
    shift = gaussian_shift_estimate(alarms, misses)[0]
    assert (shift, gaussian_epsilon(shift, math.log(DELTA))) == pytest.approx((1.8515, 9.0946), abs=1e-4)


def test_limits_at_the_ends():
    assert (lower_limit(0, 10, 0.05), upper_limit(10, 10, 0.05)) == (0, 1)
    assert lower_limit(10, 10, 0.05) == pytest.approx(0.05**0.1)
    assert upper_limit(0, 10, 0.05) == pytest.approx(1 - 0.05**0.1)


@pytest.mark.parametrize("scores", [np.arange(500.0), np.zeros(500)])
def test_identical_sides_audit_to_zero(scores):
    limits = error_limits(scores, scores)
    assert limits.strict_bound(DELTA) == curve_bound(limits, 1, 10, Adjacency.SUBSTITUTE, DELTA) == 0
    assert paper_estimate(scores, scores, DELTA) == 0


def test_no_errors_give_a_finite_bound_and_the_reverse_guess_none():
    low, high = np.zeros(1250), np.ones(1250)
    assert error_limits(low, high).strict_bound(DELTA) == pytest.approx(5.2, abs=0.05)
    assert error_limits(high, low).strict_bound(DELTA) == 0


def test_the_true_curve_is_seldom_refuted_and_a_nearby_one_nearly_always():
    """At a true rate of 5 %, more than 35 refutations in 400 have a chance under 1e-3."""
    generator = np.random.default_rng(1)
    true, too_noisy = (trade_off([Steps(1, noise, 1)], "add-remove") for noise in (0.5, 0.6))
    audits = [error_limits(generator.normal(0, 1, 2500), generator.normal(2, 1, 2500)) for _ in range(400)]
    assert sum(limits.refutes(true) for limits in audits) <= 35
    assert sum(limits.refutes(too_noisy) for limits in audits) >= 390


def test_tied_scores_stay_valid():
    """Randomised response at ε = 1; the false-alarm rate is as above."""
    generator, truthful = np.random.default_rng(2), math.e / (1 + math.e)
    bounds = [
        error_limits(generator.random(1000) > truthful, generator.random(1000) < truthful).strict_bound(0)
        for _ in range(400)
    ]
    assert sum(bound > 1 for bound in bounds) <= 35
    assert np.median(bounds) > 0.7


def test_the_curve_bound_nears_the_truth_from_below():
    generator, steps = np.random.default_rng(3), Steps(0.25, 3, 100)
    sides = [sign * generator.binomial(100, 0.25, 12500) + generator.normal(0, 30, 12500) for sign in (-1, 1)]
    truth = epsilon_at([steps], "substitute", DELTA)
    assert 0.9 * truth < curve_bound(error_limits(*sides), 0.25, 100, Adjacency.SUBSTITUTE, DELTA) < truth


@pytest.mark.parametrize("side", [[], [1.0, math.nan], [[1.0]]])
def test_unusable_scores_are_refused(side):
    with pytest.raises(InputError):
        error_limits(side, [1.0, 2.0])


def gaussian(generator, runs):
    return generator.normal(0, 1, runs), generator.normal(2, 1, runs)


def subsampled(generator, runs):
    return generator.normal(0, 1, runs), generator.normal(0, 1, runs) + 3 * (generator.random(runs) < 0.1)


def randomised_response(generator, runs):
    truthful = math.e / (1 + math.e)
    return generator.random(runs) > truthful, generator.random(runs) < truthful


def laplace(generator, runs):
    return [np.clip(generator.laplace(side, 1, runs), 0, 1) for side in (0, 1)]


def blind(generator, runs):
    return generator.integers(3, size=runs), generator.integers(3, size=runs + 7)


def in_order(generator, runs):
    return [np.sort(side) for side in gaussian(generator, runs)]


# Each mechanism's true curve. A strict bound or a curve bound passes the true ε only if it is refuted.
TRUE_CURVES = {
    gaussian: trade_off([Steps(1, 0.5, 1)], "add-remove"),
    in_order: trade_off([Steps(1, 0.5, 1)], "add-remove"),
    subsampled: trade_off([Steps(0.1, 1 / 3, 1)], "add-remove"),
    randomised_response: claimed_trade_off(1, 0),
    laplace: claimed_trade_off(1, 0),
    blind: claimed_trade_off(0, 0),
}
PILOTED = {"balanced": balanced_limits, "sharpest": partial(sharpest_limits, delta=0)}


@pytest.mark.slow
@pytest.mark.parametrize("estimator", PILOTED)
@pytest.mark.parametrize("mechanism", TRUE_CURVES)
def test_piloted_bounds_fail_no_more_often_than_their_confidence_allows(mechanism, estimator):
    """The main test has a level of 4 %. At that rate, over 60 failures in 1,000 have a chance of 1e-3."""
    generator = np.random.default_rng(4)
    games = (PILOTED[estimator](*mechanism(generator, 500)) for _ in range(1000))
    failures = sum(limits.refutes(TRUE_CURVES[mechanism]) for limits in games)
    print(mechanism.__name__, estimator, failures)
    assert failures <= 60


@pytest.mark.parametrize("estimator", PILOTED)
def test_pilots_choose_the_threshold_and_are_not_counted(estimator):
    """With no errors, a limit shows how many runs were counted."""
    limits = PILOTED[estimator](np.zeros(1000), np.ones(1000))
    counted = {"balanced": 1800, "sharpest": 1600}[estimator]
    assert limits.misses[-1] == limits.false_alarms[-1] == pytest.approx(1 - 0.04 ** (1 / counted))
    assert PILOTED[estimator](np.ones(1000), np.zeros(1000)).strict_bound(0) == 0
    assert PILOTED[estimator]([0.0], [1.0]).strict_bound(0) == 0


@pytest.mark.parametrize("estimator", PILOTED)
def test_sorted_scores_give_no_pilots(estimator):
    """With pilots, sorted answers of randomised response passed the true ε in up to 13 % of games."""
    sides = [np.sort(side) for side in randomised_response(np.random.default_rng(6), 600)]
    assert np.array_equal(PILOTED[estimator](*sides).misses, error_limits(*sides, alpha=0.05 * 0.2).misses)


def test_pilots_tighten_both_bounds():
    generator = np.random.default_rng(5)

    def shift(limits):
        return gaussian_shift_estimate(limits.false_alarms, limits.misses).max()

    games = [gaussian(generator, 1250) for _ in range(40)]
    ranked, piloted = (
        np.mean([shift(of(*game)) for game in games]) for of in (error_limits, balanced_limits)
    )
    assert ranked + 0.05 < piloted < 2
    games = [randomised_response(generator, 1250) for _ in range(40)]
    ranked = np.mean([error_limits(*game).strict_bound(0) for game in games])
    assert ranked + 0.05 < np.mean([sharpest_limits(*game, delta=0).strict_bound(0) for game in games]) < 1
