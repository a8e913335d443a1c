import numpy as np
import pytest
from scipy import optimize

from leakspan.audit.canaries import scenarios
from leakspan.audit.canaries.crafting import opposition
from leakspan.audit.canaries.design import Dataset, Record
from leakspan.audit.canaries.reference import reference_model
from leakspan.audit.canaries.searched import _gradient_gaps
from leakspan.core.guarantee import Adjacency
from leakspan.training.networks.network import initial_weights, probabilities, record_gradients
from leakspan.training.networks.recipe import Recipe
from tests.audit.toys import blobs

SUBSTITUTE = Adjacency.SUBSTITUTE
MODELS = [("logistic", 2), ("logistic", 4), ("mlp", 2), ("mlp", 4), ("tanh", 2), ("tanh", 4)]


def trained(model, classes):
    data = Dataset(*blobs(classes=classes), classes)
    shape = {"model": "mlp", "activation": "tanh"} if model == "tanh" else {"model": model}
    recipe = Recipe(**shape, hidden=6, sampling_rate=1, steps=20, learning_rate=0.2)
    initial = initial_weights(recipe, data.inputs, classes, np.random.default_rng(1))
    return data, reference_model(data, recipe, initial, seed=1)


def gradient_of(reference, record):
    return record_gradients(
        reference.weights, record.features[None], np.array([record.label]), reference.activation
    )[0]


def cosine(one, other):
    return one @ other / np.linalg.norm(one) / np.linalg.norm(other)


@pytest.mark.parametrize(("model", "classes"), MODELS)
def test_cosines_match_those_of_whole_gradients(model, classes):
    data, reference = trained(model, classes)
    whole = record_gradients(reference.weights, *data, reference.activation)
    assert np.allclose(reference.cosines(data.record(3), *data), [cosine(whole[3], row) for row in whole])


@pytest.mark.parametrize(("model", "classes"), MODELS)
def test_the_crafting_slope_matches_finite_differences(model, classes):
    data, reference = trained(model, classes)
    aim, point = gradient_of(reference, data.record(0)), data.features[5]

    def at(features):
        return opposition(reference.weights, aim, Record(features, 0), reference.activation)

    numeric = [(at(point + step)[0] - at(point - step)[0]) / 2e-6 for step in 1e-6 * np.eye(data.inputs)]
    assert np.allclose(at(point)[1], numeric, atol=1e-6)


def test_the_crafted_input_opposes_the_target_as_well_as_scipy_can():
    data, reference = trained("logistic", 4)
    design = scenarios.crafted(SUBSTITUTE, data, reference, in_range=False)
    made, target = design.side0.record, design.side1.record
    aim = gradient_of(reference, target)

    def objective(features):
        gradient = gradient_of(reference, Record(features, target.label))
        return cosine(gradient, aim) + np.mean((gradient - aim) ** 2)

    assert made.label == target.label
    assert cosine(gradient_of(reference, made), aim) < 0
    assert objective(made.features) <= optimize.minimize(objective, np.zeros(data.inputs)).fun + 1e-4


@pytest.mark.parametrize("in_range", [False, True])
def test_the_crafted_input_keeps_to_the_range_of_the_data_when_asked(in_range):
    data, reference = trained("logistic", 4)
    positive = Dataset(np.abs(data.features), data.labels, 4)
    made = scenarios.crafted(SUBSTITUTE, positive, reference, in_range=in_range).side0.record
    assert np.all(made.features >= positive.features.min(axis=0)) == in_range


def test_the_other_label_is_the_most_opposed():
    data, reference = trained("mlp", 4)
    design = scenarios.mislabelled(SUBSTITUTE, data, reference)
    target = design.side1.record
    own = gradient_of(reference, target)
    cosines = [cosine(own, gradient_of(reference, Record(target.features, label))) for label in range(4)]
    assert design.target == np.argmin(reference.confidence)
    assert design.side0.record.label == np.argmin(cosines) != target.label


def test_the_natural_record_is_never_in_the_shared_data():
    data, reference = trained("logistic", 2)
    for spare in (Dataset(*blobs(seed=9), 2), data.take(np.arange(0))):
        arm = scenarios.natural(SUBSTITUTE, data, spare, reference).side0
        assert not np.any(np.all(data.without(arm.removed).features == arm.record.features, axis=1))


@pytest.mark.parametrize("classes", [2, 4])
def test_the_search_prices_a_push_as_the_gap_between_clipped_gradients(classes):
    data, reference = trained("logistic", classes)
    lengths = np.sqrt(np.sum(data.features**2, axis=1, keepdims=True) + 1)
    priced = (
        _gradient_gaps(SUBSTITUTE, data, probabilities(reference.weights, data.features), 1.5 / lengths)
        * lengths
    )

    def clipped(labels):
        gradients = record_gradients(reference.weights, data.features, labels)
        return gradients * np.minimum(1, 1.5 / np.linalg.norm(gradients, axis=1, keepdims=True))

    rivals = (data.labels + 1) % classes
    gaps = np.linalg.norm(clipped(data.labels) - clipped(rivals), axis=1)
    assert np.allclose(priced[np.arange(data.rows), rivals], gaps)


def test_a_reference_that_would_diverge_is_clipped():
    features, labels = blobs()
    recipe = Recipe("mlp", hidden=6, sampling_rate=1, steps=200, learning_rate=50)
    initial = initial_weights(recipe, 8, 2, np.random.default_rng(1))
    assert np.isfinite(
        reference_model(Dataset(1e30 * features, labels, 2), recipe, initial, 1).confidence
    ).all()
