import csv
import math
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri

from leakspan import Adjacency, InputError, PrivacyError
from leakspan.accounting import Steps, account, calibrate, delta_at, epsilon_at, trade_off
from leakspan.accounting.curves import claimed_trade_off
from leakspan.accounting.second_opinion import independent_epsilon

# From a separate quadrature, or the closed form where the sampling rate is 1.
REFERENCE = list(csv.DictReader(Path(__file__).with_name("reference.csv").read_text().splitlines()))

ordinary_steps = st.builds(Steps, st.floats(0.005, 1), st.floats(0.9, 8), st.integers(1, 300))
adjacencies = st.sampled_from(Adjacency)


@pytest.mark.parametrize(
    "row",
    [pytest.param(row, marks=pytest.mark.slow) if int(row["steps"]) > 500_000 else row for row in REFERENCE],
    ids=lambda row: "-".join(list(row.values())[:4]),
)
def test_matches_the_reference(row):
    steps = Steps(float(row["sampling_rate"]), float(row["noise_multiplier"]), int(row["steps"]))
    found = account([steps], delta=float(row["delta"])).epsilon
    for name in ("add_remove", "substitute", "group"):
        expected = float(row[f"eps_{name}"])
        assert expected - 1e-5 <= getattr(found, name) <= expected * 1.001


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(ordinary_steps, min_size=1, max_size=3), adjacencies, st.sampled_from([1e-3, 1e-5, 1e-7]))
def test_agrees_with_dp_accounting_on_schedules(schedule, adjacency, delta):
    ours = epsilon_at(schedule, adjacency, delta)
    # In this range e^ε overflows before e^−ε underflows, and dp-accounting answers infinity.
    assume(not 709 < ours < 746)
    theirs = independent_epsilon(schedule, adjacency, delta, spacing=max(ours, 0.01) / 6000)
    assert ours == pytest.approx(theirs, rel=2e-3, abs=1e-5)


@settings(max_examples=25)
@given(ordinary_steps, adjacencies, st.sampled_from([1e-3, 1e-6, 1e-12]))
def test_delta_inverts_epsilon(steps, adjacency, delta):
    epsilon = epsilon_at([steps], adjacency, delta)
    assert delta_at([steps], adjacency, epsilon) <= delta * 1.01
    assert epsilon == 0 or delta_at([steps], adjacency, epsilon * 0.98) > delta


@settings(max_examples=15)
@given(ordinary_steps)
def test_substitution_costs_more_than_add_remove_and_less_than_the_group_bound(steps):
    found = account([steps]).epsilon
    assert found.add_remove * 0.999 <= found.substitute <= found.group * 1.001
    assert found.group >= 2 * found.add_remove


@pytest.mark.parametrize(("rate", "noise", "epsilon"), [(0.3, 0.8, 1.0), (0.01, 0.5, 4.0), (0.9, 2.0, 3.0)])
def test_one_substitute_step_is_never_under_the_integral(rate, noise, epsilon):
    def density(x, sign):
        return (1 - rate) * mpmath.npdf(x, 0, noise) + rate * mpmath.npdf(x, sign, noise)

    crossing = mpmath.findroot(
        lambda x: mpmath.log(density(x, 1) / density(x, -1)) - epsilon, (0, 30), "anderson"
    )
    exact = mpmath.quad(
        lambda x: density(x, 1) - math.exp(epsilon) * density(x, -1), [crossing, crossing + 3, 60]
    )
    assert exact <= delta_at([Steps(rate, noise, 1)], "substitute", epsilon) <= exact * 1.001


def test_full_batch_steps_compose_with_sampled_ones_as_their_limit():
    sampled = Steps(0.05, 1.2, 200)
    with_full = epsilon_at([Steps(1, 6, 2), sampled], "substitute", 1e-5)
    with_nearly_full = epsilon_at([Steps(1 - 1e-9, 6, 2), sampled], "substitute", 1e-5)
    assert with_full == pytest.approx(with_nearly_full, rel=1e-3)
    assert with_full > epsilon_at([sampled], "substitute", 1e-5) * 1.02


def test_a_noise_schedule_of_many_phases_lies_between_its_extremes():
    schedule = [Steps(0.02, noise, 1) for noise in np.linspace(1.5, 1.4, 500)]
    low, high = (epsilon_at([Steps(0.02, noise, 500)], "substitute", 1e-5) for noise in (1.45, 1.43))
    assert low <= epsilon_at(schedule, "substitute", 1e-5) <= high


def test_the_full_batch_curve_is_the_gaussian_one():
    rates = np.array([0, 1e-6, 0.01, 0.3, 0.9, 1])
    for adjacency, shift in (("add-remove", 1.0), ("substitute", 2.0)):
        curve, exact = trade_off([Steps(1, 10, 100)], adjacency), ndtr(-ndtri(rates) - shift)
        assert np.all(curve(rates) <= exact)
        assert curve(rates) == pytest.approx(exact, abs=1e-5)
        assert curve.best_accuracy == pytest.approx(ndtr(shift / 2))


def test_the_sampled_curve_touches_the_best_test_of_one_step():
    rate, noise, thresholds = 0.3, 0.7, np.linspace(-2, 3, 11)
    alarms = (1 - rate) * ndtr(-thresholds / noise) + rate * ndtr((-1 - thresholds) / noise)
    misses = (1 - rate) * ndtr(thresholds / noise) + rate * ndtr((thresholds - 1) / noise)
    curve = trade_off([Steps(rate, noise, 1)], "substitute")(alarms)
    assert np.all(curve <= misses + 1e-12)
    assert curve == pytest.approx(misses, abs=1e-4)


def test_a_pure_claim_allows_what_randomised_response_does():
    assert claimed_trade_off(1, 0).best_accuracy == pytest.approx(math.e / (1 + math.e))
    assert claimed_trade_off(math.inf, 0)(0.1) == 0


@pytest.mark.parametrize("adjacency", Adjacency)
@pytest.mark.parametrize(
    ("target", "rate", "steps"), [(3, 0.04, 125), (0.01, 1, 500), (200, 0.4, 800), (1, 0.1, 1)]
)
def test_calibration_never_overshoots_and_wastes_little(adjacency, target, rate, steps):
    found = calibrate(epsilon=target, adjacency=adjacency, sampling_rate=rate, steps=steps)
    assert target * 0.999 <= found.accounting.epsilon.under(adjacency) <= target


def test_calibration_leaves_room_for_what_was_spent():
    spent = [Steps(1, 8, 1)]
    found = calibrate(epsilon=2, adjacency="substitute", sampling_rate=0.1, steps=50, after=spent)
    assert 1.99 <= epsilon_at([*spent, Steps(0.1, found.noise_multiplier, 50)], "substitute", 1e-5) <= 2
    with pytest.raises(PrivacyError, match="already spent"):
        calibrate(epsilon=0.5, adjacency="substitute", sampling_rate=1, steps=50, after=spent)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [(Steps(0.1, 0, 5), math.inf), (Steps(0.1, 1, 0), 0), (Steps(0, 1, 5), 0), (Steps(0, 0, 5), 0)],
)
def test_degenerate_steps(steps, expected):
    found = account([steps]).epsilon
    assert found.add_remove == found.substitute == found.group == expected


def test_epsilon_is_never_negative():
    assert epsilon_at([Steps(0.3, 1, 1)], "add-remove", 0.999) == 0


@pytest.mark.parametrize(
    ("steps", "delta", "at_least"),
    [
        (Steps(0.5, 0.01, 1000), 1e-5, 2.5e6),
        (Steps(1, 1e-5, 10**9), 1e-5, 5e18),
        (Steps(0.1, 1, 100), 1e-300, 150),
    ],
)
def test_huge_epsilon_is_finite_and_large(steps, delta, at_least):
    assert at_least <= epsilon_at([steps], "add-remove", delta) <= at_least * 1.3


@pytest.mark.parametrize(
    "arguments",
    [
        (-0.1, 1, 1),
        (1.1, 1, 1),
        (math.nan, 1, 1),
        (0.1, -1, 1),
        (0.1, math.nan, 1),
        (0.1, 1, -1),
        (0.1, 1, 2.5),
    ],
)
def test_impossible_steps_are_refused(arguments):
    with pytest.raises(InputError):
        Steps(*arguments)


@pytest.mark.parametrize("delta", [0, 1, -1e-5, math.nan])
def test_impossible_delta_is_refused(delta):
    with pytest.raises(InputError, match="delta"):
        account([Steps(0.1, 1, 1)], delta=delta)
