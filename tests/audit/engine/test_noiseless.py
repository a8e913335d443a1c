"""Without noise or sampling a run is deterministic, so it must equal the plain trainer's and Opacus's."""

import dataclasses

import numpy as np
import pytest

from leakspan.audit.engine import AllWeights, Extra, GradientCanaries, Logits, Projections, train_runs
from leakspan.training.networks.network import flatten, logits
from tests.audit.engine.jobs import MODELS, make_job, plain_steps

# Tall tables span several chunks; square ones are rotated; wide ones also leave columns unseen.
SHAPES = {"tall": (150, 7), "square": (70, 40), "wide": (21, 50)}
every_model = pytest.mark.parametrize("model", MODELS)
every_shape = pytest.mark.parametrize("shape", SHAPES)


def noiseless_job(model, shape, optimiser="sgd", **changes):
    rows, inputs = SHAPES[shape]
    return make_job(model, rows, inputs, optimiser=optimiser, noise_multiplier=0, **changes)


def assert_close(actual, expected):
    assert np.linalg.norm(actual - expected) <= 1e-5 * np.linalg.norm(expected)


def assert_trains_as(job, plain_job=None):
    expected = flatten(plain_steps(plain_job or job)[-1])
    assert np.linalg.norm(expected - flatten(job.initial)) > 0.05
    for weights in train_runs(job, range(3), AllWeights()).final:
        assert_close(weights, expected)


@every_model
@every_shape
@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_equals_the_plain_trainer(model, shape, optimiser):
    assert_trains_as(noiseless_job(model, shape, optimiser))


@every_model
@every_shape
def test_people_are_clipped_as_a_whole(model, shape):
    rows = SHAPES[shape][0]
    people = np.random.default_rng(1).integers(rows // 3, size=rows)
    people[::2] = 0  # In the tall table, this person has more rows than a chunk.
    assert_trains_as(noiseless_job(model, shape, people=people, learning_rate=2, clip=0.4))


@every_model
@every_shape
@pytest.mark.parametrize("rows", [1, 3])
def test_the_extra_is_one_more_person(model, shape, rows):
    features = np.random.default_rng(2).normal(size=(rows, SHAPES[shape][1]))
    assert_trains_as(noiseless_job(model, shape, extra=Extra(features, [1] * rows)))


@every_model
@every_shape
@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize("coordinate", [3, -2])
def test_a_canary_joins_the_sum_before_the_optimiser(model, shape, optimiser, coordinate):
    job = noiseless_job(model, shape, optimiser)
    assert_trains_as(dataclasses.replace(job, canaries=GradientCanaries([coordinate % job.size], [-1])))


@every_model
@pytest.mark.parametrize("count", [4, 45])
def test_canaries_alone_move_their_own_coordinates_only(model, count):
    job = noiseless_job(model, "wide", members=np.zeros(SHAPES["wide"][0], dtype=bool))
    generator = np.random.default_rng(3)
    coordinates, signs = generator.permutation(job.size)[:count], generator.choice([-1, 0, 1], count)
    job = dataclasses.replace(job, canaries=GradientCanaries(coordinates, signs))
    recipe, expected = job.recipe, flatten(job.initial)
    expected[coordinates] -= signs * recipe.clip * recipe.steps * recipe.learning_rate / job.divisor
    assert_close(train_runs(job, range(1), AllWeights()).final[0], expected)


@every_model
@every_shape
@pytest.mark.parametrize("grouped", [False, True])
def test_each_run_trains_on_its_own_members(model, shape, grouped):
    rows = SHAPES[shape][0]
    members = np.random.default_rng(4).random((4, rows)) < 0.5
    people = np.arange(rows) // 3 if grouped else np.arange(rows)
    job = noiseless_job(model, shape, members=members, people=people)
    for weights, mask in zip(train_runs(job, range(2, 4), AllWeights()).final, members[2:], strict=True):
        subset = dataclasses.replace(
            job, features=job.features[mask], labels=job.labels[mask], people=people[mask], members=None
        )
        assert_close(weights, flatten(plain_steps(subset)[-1]))


@every_model
@every_shape
def test_ordinary_training_clips_nothing(model, shape):
    job = noiseless_job(model, shape, clipped=False, clip=0.01)
    assert_trains_as(job, noiseless_job(model, shape, clip=50))


@every_model
@every_shape
def test_readings_at_chosen_steps(model, shape):
    job = noiseless_job(model, shape)
    generator = np.random.default_rng(5)
    probes, directions = generator.normal(size=(5, job.inputs)), generator.normal(size=(4, job.size))
    history = [job.initial, *plain_steps(job)]
    at = (0, 3, job.recipe.steps)
    read_logits = train_runs(job, range(2), Logits(probes), at=at)
    projections = train_runs(job, range(2), Projections(directions), at=at)
    assert read_logits.steps == at
    assert_close(
        read_logits.values[1], np.array([logits(history[step], probes, job.recipe.activation) for step in at])
    )
    assert_close(projections.values[1], np.array([directions @ flatten(history[step]) for step in at]))


@pytest.mark.parametrize("model", ["binary", "softmax"])
def test_huge_features_keep_their_small_errors(model):
    """A confident record's error is far below a float's precision at 1, yet here its gradient matters."""
    job = noiseless_job(model, "tall")
    classes = job.classes
    first = np.zeros(job.shapes[0])
    first[-1, 0] = 19e-8
    features = np.zeros((1, job.inputs))
    features[0, 0] = 1e8
    one_step = dataclasses.replace(job.recipe, steps=1, clip=5)
    assert_trains_as(
        dataclasses.replace(
            job,
            recipe=one_step,
            features=features,
            labels=np.array([classes - 1]),
            initial=(first,),
            divisor=1,
        )
    )
