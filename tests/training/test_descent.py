import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats

from leakspan.core.errors import InputError
from leakspan.core.randomness import Rehearsal
from leakspan.training.networks import clipping, network
from leakspan.training.networks.clipping import clipped_gradient_sum, clipped_mean_sum
from leakspan.training.networks.descent import dp_sgd_steps, final, noiseless_steps
from leakspan.training.networks.recipe import Recipe
from leakspan.training.networks.sampling import poisson_sample

FALSE_ALARM = 1e-4
RADIUS = 2**32
SHAPES = [("logistic", 2), ("logistic", 4), ("mlp", 2), ("mlp", 4)]


def problem(model, classes, rows=30):
    generator = np.random.default_rng(classes)
    shapes = network.layer_shapes(Recipe(model, hidden=6), 3, classes)
    weights = tuple(generator.normal(size=shape) for shape in shapes)
    return weights, generator.normal(size=(rows, 3)), generator.integers(classes, size=rows)


def squared_length(vector):
    return sum(int(value) ** 2 for value in vector)


def run(features, labels, recipe, *, noise=1.0, seed=0, **options):
    initial = (np.zeros((1, features.shape[1] + 1)),)
    steps = dp_sgd_steps(
        features,
        labels,
        recipe,
        noise_multiplier=noise,
        divisor=10,
        initial=initial,
        randomness=Rehearsal(seed),
        **options,
    )
    return np.array([network.flatten(weights) for weights in steps])


@pytest.mark.parametrize(("model", "classes"), SHAPES)
def test_gradients_match_finite_differences(model, classes):
    weights, features, labels = problem(model, classes, rows=4)

    def losses(vector):
        logits = network.class_logits(network.unflatten(vector, weights), features)
        return -special.log_softmax(logits, axis=1)[np.arange(4), labels]

    at = network.flatten(weights)
    expected = np.transpose(
        [(losses(at + step) - losses(at - step)) / 2e-6 for step in 1e-6 * np.eye(len(at))]
    )
    assert network.record_gradients(weights, features, labels) == pytest.approx(expected, abs=1e-6)
    norms = network.gradient_norms(network.gradient_factors(weights, features, labels))
    assert norms == pytest.approx(np.linalg.norm(expected, axis=1), abs=1e-6)


@pytest.mark.parametrize(("model", "classes"), SHAPES)
def test_a_person_gives_the_clipped_mean_of_their_rows(model, classes):
    weights, features, labels = problem(model, classes)
    starts, batch = np.array([0, 1, 3, 10, 11, 30]), np.array([0, 1, 2, 4])
    by_person = np.split(network.record_gradients(weights, features, labels), starts[1:-1])
    means = [by_person[person].mean(axis=0) for person in batch]
    expected = sum(mean / max(np.linalg.norm(mean), 0.8) for mean in means)
    total = clipped_gradient_sum(weights, features, labels, starts, batch, 0.8, RADIUS)
    assert total / RADIUS == pytest.approx(expected, abs=1e-6)


@settings(max_examples=150)
@given(
    shape=st.sampled_from(SHAPES),
    rows=arrays(np.float64, st.tuples(st.integers(1, 5), st.just(3))),
    clip=st.floats(1e-300, 1e300) | st.just(1.0),
)
def test_one_person_moves_the_sum_by_their_own_short_vector_and_nothing_else(shape, rows, clip):
    weights, features, labels = problem(*shape, rows=7)
    own_labels = np.arange(len(rows)) % 2

    def total(features, labels, starts):
        people = np.arange(len(starts) - 1)
        return clipped_gradient_sum(weights, features, labels, np.array(starts), people, clip, RADIUS)

    alone = total(rows, own_labels, [0, len(rows)])
    joined = total(
        np.vstack([rows, features]), np.append(own_labels, labels), [0, *range(len(rows), len(rows) + 8)]
    )
    assert np.array_equal(joined - total(features, labels, range(8)), alone)
    assert squared_length(alone) <= RADIUS**2


@given(arrays(np.float64, st.tuples(st.integers(1, 4), st.integers(1, 40))), st.integers(1, RADIUS))
def test_a_mean_is_never_longer_than_the_radius(vectors, radius):
    assert squared_length(clipped_mean_sum(vectors, np.array([0, len(vectors)]), 1.0, radius)) <= radius**2


def test_sums_do_not_depend_on_order_parts_or_threads(monkeypatch):
    weights, features, labels = problem("mlp", 4)
    starts, batch = np.arange(31), np.arange(30)
    whole = clipped_gradient_sum(weights, features, labels, starts, batch, 1.0, RADIUS)
    monkeypatch.setattr(clipping, "_PEOPLE_PER_PART", 7)
    monkeypatch.setattr(clipping, "_PRODUCTS_PER_THREAD", 1)
    assert np.array_equal(
        clipped_gradient_sum(weights, features, labels, starts, batch[::-1].copy(), 1.0, RADIUS), whole
    )


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize(("model", "classes"), SHAPES)
def test_without_noise_the_exact_trainer_agrees_with_plain_floats(model, classes, optimiser):
    weights, features, labels = problem(model, classes)
    recipe = Recipe(model, 6, optimiser, sampling_rate=1, steps=10, learning_rate=0.05)
    exact = dp_sgd_steps(
        features, labels, recipe, noise_multiplier=0, divisor=30, initial=weights, randomness=Rehearsal(0)
    )
    plain = noiseless_steps(
        features, labels, recipe, clipped=True, initial=weights, generator=np.random.default_rng(0)
    )
    assert network.flatten(final(exact)) == pytest.approx(network.flatten(final(plain)), abs=1e-4)


def test_an_empty_batch_gets_fresh_noise_of_the_stated_size_over_the_public_divisor():
    recipe = Recipe(sampling_rate=0.5, steps=40, learning_rate=0.5, clip=3)
    noise = np.diff(run(np.empty((0, 999)), np.empty(0), recipe, noise=1.7), axis=0) / (0.5 * 3 * 1.7 / 10)
    assert [stats.kstest(noise.ravel() / k, "norm").pvalue > FALSE_ALARM for k in (0.9, 1, 1.1)] == [
        False,
        True,
        False,
    ]
    assert abs(np.mean(noise[1:] * noise[:-1])) < 4 / math.sqrt(noise[1:].size)


def test_a_person_has_one_coin_for_all_their_rows_and_the_drawn_batch_divides_nothing():
    recipe = Recipe(sampling_rate=0.3, steps=2000, learning_rate=1, clip=1e-6)
    weights = run(np.zeros((5, 1)), np.ones(5), recipe, noise=0, starts=np.array([0, 5]))
    moves = np.round(np.diff(weights[:, -1]) / 1e-7, 5)
    assert set(moves) == {0, 1}
    assert stats.binomtest(int(moves.sum()), len(moves), 0.3).pvalue > FALSE_ALARM


def test_a_canary_is_clipped_like_anyone():
    recipe = Recipe(steps=1, learning_rate=1, clip=2)
    weights = run(np.empty((0, 1)), np.empty(0), recipe, noise=0, canary=np.array([300.0, 400.0]))
    assert weights[-1] == pytest.approx([-0.12, -0.16])


@pytest.mark.parametrize("rate", [0.3, 1 / 93, 0.001])
def test_coins_have_the_accounted_rate(rate):
    chosen = len(poisson_sample(4_000_000, rate, Rehearsal(4)))
    agrees = [stats.binomtest(chosen, 4_000_000, rate * k).pvalue > FALSE_ALARM for k in (0.88, 1, 1.12)]
    assert agrees == [False, True, False]


def test_coins_are_exact_over_every_outcome_of_two_digits():
    class Enumerated(Rehearsal):
        def read(self, count):
            first_digits = np.repeat(np.arange(256, dtype=np.uint8), 256)
            return first_digits.tobytes() if count == 65536 else bytes(range(256))

    assert len(poisson_sample(65536, 12345 / 65536, Enumerated(0))) == 12345


@pytest.mark.parametrize(
    "setting",
    [
        *({"sampling_rate": rate} for rate in (0, -0.1, 1.1, math.nan)),
        *({"steps": steps} for steps in (0, -1, 2.5, 10**9)),
        {"clip": 0},
        {"learning_rate": math.inf},
        {"hidden": 0},
        {"model": "forest"},
    ],
)
def test_impossible_recipes_are_refused(setting):
    with pytest.raises(InputError):
        Recipe(**setting)


@pytest.mark.parametrize(
    "fault",
    [
        {"labels": [0, 2]},
        {"labels": [0]},
        {"starts": np.array([0, 3])},
        {"starts": np.array([0, 0, 2])},
        {"noise": -1},
    ],
)
def test_arrays_that_do_not_fit_never_reach_the_compiled_loop(fault):
    with pytest.raises(InputError):
        run(np.zeros((2, 1)), **{"labels": [0, 1], "recipe": Recipe(), **fault})
