"""The fast generator. Each statistical check raises a false alarm with probability 1e-4 at most."""

import dataclasses

import numpy as np
import pytest
from scipy import stats

from leakspan.audit.engine import AllWeights, Extra, GradientCanaries, Job, train_runs
from leakspan.audit.engine.streams import NOISE, fill_gaussian, run_streams
from leakspan.training.networks.recipe import Recipe

FALSE_ALARM = 1e-4


def gaussians(count, deviation=1.0, seed=0, run=0):
    values = np.zeros(count, dtype=np.float32)
    fill_gaussian(values, deviation, run_streams(seed, range(run, run + 1))[0, NOISE])
    return values.astype(np.float64)


def standard_scores_fit(scores):
    return np.abs(scores).max() < stats.norm.isf(FALSE_ALARM / 2 / np.size(scores))


def xoshiro128_plus(state):
    """The generator as its authors define it, on Python's integers."""
    s = [int(word) for word in state]
    while True:
        yield (s[0] + s[3]) % 2**32
        shifted = (s[1] << 9) % 2**32
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= shifted
        s[3] = (s[3] << 11) % 2**32 | s[3] >> 21


def test_draws_are_box_muller_of_xoshiro():
    pairs = 500
    lanes = [xoshiro128_plus(state) for state in run_streams(0, range(1))[0, NOISE].T]
    words = np.array([[next(lane) for lane in lanes] for _ in range(2 * pairs)], dtype=np.uint32)
    uniform = np.float32(((words[::2] >> 1) + 0.5) / 2**31).astype(np.float64)
    radius = np.sqrt(-2 * np.log(uniform)) * np.where(words[1::2] >> 31, -1, 1)
    angle = (words[1::2] << 1).view(np.int32) * np.pi / 2**32
    expected = np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=1)
    assert np.allclose(gaussians(expected.size), expected.ravel(), rtol=0, atol=2e-5)


def test_draws_are_normal_far_into_the_tails():
    draws = gaussians(2**23, deviation=3.0) / 3
    edges = np.concatenate([[-np.inf], np.linspace(-4.4, 4.4, 89), [np.inf]])
    counts, _ = np.histogram(draws, edges)

    def fits(law):
        return stats.chisquare(counts, np.diff(law.cdf(edges)) * len(draws)).pvalue > FALSE_ALARM

    assert fits(stats.norm())
    wrong = [stats.norm(0, 0.995), stats.norm(0, 1.005), stats.norm(0.005), stats.t(100, scale=0.98**0.5)]
    assert not any(fits(law) for law in wrong)


@pytest.mark.parametrize("first_word", [0, 1, 2**32 - 1])
def test_the_extreme_words_give_finite_draws(first_word):
    stream = np.zeros((4, 16), dtype=np.uint32)
    stream[0] = first_word
    values = np.zeros(32, dtype=np.float32)
    fill_gaussian(values, 1.0, stream)
    assert np.hypot(values[0], values[16]) == pytest.approx(0 if first_word > 1 else 6.66, abs=0.01)


def test_an_odd_number_of_vectors_is_not_overrun():
    values = np.zeros(64, dtype=np.float32)
    fill_gaussian(values[:48], 1.0, run_streams(0, range(1))[0, NOISE])
    assert np.all(values[:48] != 0)
    assert np.all(values[48:] == 0)


def test_draws_are_independent_across_lanes_time_runs_and_seeds():
    count = 2**16
    neighbours = [gaussians(count, run=1), gaussians(count, run=2**40), gaussians(count, seed=1)]
    columns = np.column_stack([gaussians(64 * count).reshape(count, 64), *neighbours])
    for values in (columns, np.abs(columns)):
        correlations = np.corrcoef(values.T)[np.triu_indices(values.shape[1], 1)]
        assert standard_scores_fit(correlations * np.sqrt(count))


def coins(rate, runs, steps):
    """Who was in each batch: 30 records, the extra and 9 canaries each move a weight of their own."""
    axes = np.eye(40) * 1e6
    job = Job(
        Recipe("logistic", sampling_rate=rate, steps=steps, learning_rate=1e-9),
        axes[:30],
        np.ones(30, dtype=int),
        classes=2,
        noise_multiplier=0,
        divisor=1,
        seed=0,
        extra=Extra(axes[30], 1),
        canaries=GradientCanaries(np.arange(31, 40), -np.ones(9)),
    )
    weights = train_runs(job, range(runs), AllWeights(), at=range(steps + 1)).values
    return job, np.rint(np.diff(weights[:, :, :40], axis=1) / 1e-9).astype(np.float64)


@pytest.mark.parametrize("rate", [0.02, 0.5, 0.97])
def test_every_person_has_an_independent_coin_at_every_step(rate):
    runs = 20_000
    _, taken = coins(rate, runs, steps=2)
    assert set(np.unique(taken)) == {0, 1}
    taken = taken.reshape(runs, -1)

    def fits(claimed):
        return stats.binomtest(int(taken.sum()), taken.size, claimed).pvalue > FALSE_ALARM

    assert fits(rate)
    assert not any(fits(rate + shift * min(rate, 1 - rate)) for shift in (-0.05, 0.05))
    scores = (taken - rate) / np.sqrt(rate * (1 - rate))
    assert standard_scores_fit(scores.sum(axis=0) / np.sqrt(runs))
    # Joint counts are skewed when the rate is near 0 or 1, so they are held to their exact binomial law.
    together = (taken.T @ taken)[np.triu_indices(taken.shape[1], 1)]
    least, most = stats.binom.interval(1 - FALSE_ALARM / len(together), runs, rate**2)
    assert least <= together.min()
    assert together.max() <= most


def test_a_vanishing_rate_takes_nobody():
    assert not coins(1e-300, runs=50, steps=3)[1].any()


def test_the_extra_and_the_canaries_leave_the_others_batches_alone():
    job, taken = coins(0.5, runs=20, steps=5)
    alone = dataclasses.replace(job, extra=None, canaries=None)
    weights = train_runs(alone, range(20), AllWeights()).final
    assert np.array_equal(np.rint(weights[:, :30] / 1e-9), taken.sum(axis=1)[:, :30])
