"""The built-in models: their weights, their outputs and the gradients of their cross-entropy loss.

Weights are a tuple of layers, each of shape (outputs, inputs + 1) with the bias last. Two classes use one
output with a sigmoid, and more use a softmax. The MLP has one hidden layer, whose `activation` is the
recipe's. Labels are class numbers from 0.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leakspan.core.arrays import Floats, Labels
from leakspan.training import limits
from leakspan.training.networks.recipe import Activation, Architecture, Recipe

Weights: TypeAlias = tuple[Floats, ...]


def layer_shapes(recipe: Recipe, inputs: int, classes: int) -> tuple[tuple[int, int], ...]:
    outputs = 1 if classes == 2 else classes
    shapes: tuple[tuple[int, int], ...] = ((outputs, inputs + 1),)
    if recipe.model is Architecture.MLP:
        shapes = ((recipe.hidden, inputs + 1), (outputs, recipe.hidden + 1))
    limits.WEIGHTS.check(sum(map(math.prod, shapes)), "Use fewer features or hidden units.")
    return shapes


def initial_weights(recipe: Recipe, inputs: int, classes: int, generator: np.random.Generator) -> Weights:
    """Zeros for a logistic model; for the MLP, uniform within ±1/√inputs, as in PyTorch. They are public."""
    shapes = layer_shapes(recipe, inputs, classes)
    if recipe.model is Architecture.LOGISTIC:
        return tuple(np.zeros(shape) for shape in shapes)
    return tuple(generator.uniform(-1, 1, shape) / math.sqrt(max(shape[1] - 1, 1)) for shape in shapes)


def flatten(weights: Weights) -> Floats:
    """All the weights in one vector: layer after layer, row after row."""
    return np.concatenate([layer.ravel() for layer in weights])


def unflatten(vector: Floats, like: Weights) -> Weights:
    parts = np.split(vector, np.cumsum([layer.size for layer in like])[:-1])
    return tuple(part.reshape(layer.shape) for part, layer in zip(parts, like, strict=True))


def activated(sums: NDArray[Any], activation: Activation) -> NDArray[Any]:
    units: NDArray[Any] = np.tanh(sums) if activation is Activation.TANH else np.maximum(sums, 0)
    return units


def slopes(activations: Floats, activation: Activation) -> Floats:
    """The derivative of the activation, from its outputs."""
    return 1 - activations**2 if activation is Activation.TANH else np.sign(activations)


def logits(weights: Weights, features: Floats, activation: Activation = Activation.RELU) -> Floats:
    """The last layer's outputs, one row per record: a single column for two classes."""
    return _affine(weights[-1], _layer_inputs(weights, features, activation)[-1])


def class_logits(weights: Weights, features: Floats, activation: Activation = Activation.RELU) -> Floats:
    """One column per class. With two classes, the first has logit 0."""
    return _one_column_per_class(logits(weights, features, activation))


def probabilities(weights: Weights, features: Floats, activation: Activation = Activation.RELU) -> Floats:
    """One column per class."""
    return _softmax(class_logits(weights, features, activation))


def gradient_factors(
    weights: Weights, features: Floats, labels: Labels, activation: Activation = Activation.RELU
) -> list[tuple[Floats, Floats]]:
    """For each layer, (errors, inputs): record i's gradient there is errors[i] ⊗ (inputs[i], 1)."""
    inputs = _layer_inputs(weights, features, activation)
    errors = _softmax(_one_column_per_class(_affine(weights[-1], inputs[-1])))
    errors[np.arange(len(labels)), labels] -= 1
    factors = [(errors[:, -len(weights[-1]) :], inputs[-1])]
    for above, layer_inputs in zip(weights[:0:-1], inputs[-2::-1], strict=True):
        errors_above, activations = factors[0]
        factors.insert(0, ((errors_above @ above[:, :-1]) * slopes(activations, activation), layer_inputs))
    return factors


def record_gradients(
    weights: Weights, features: Floats, labels: Labels, activation: Activation = Activation.RELU
) -> Floats:
    """Each record's gradient as a row, in the order of `flatten`. For a few records only: it is large."""
    layers = []
    for errors, inputs in gradient_factors(weights, features, labels, activation):
        with_bias = np.column_stack([inputs, np.ones(len(inputs))])
        products = errors[:, :, None] * with_bias[:, None, :]
        layers.append(products.reshape(len(inputs), errors.shape[1] * with_bias.shape[1]))
    return np.concatenate(layers, axis=1)


def gradient_norms(factors: list[tuple[Floats, Floats]]) -> Floats:
    """The length of each record's gradient, from `gradient_factors`."""
    squares = [np.sum(errors**2, axis=1) * (np.sum(inputs**2, axis=1) + 1) for errors, inputs in factors]
    norms: Floats = np.sqrt(np.sum(squares, axis=0))
    return norms


def summed_gradient(
    weights: Weights,
    features: Floats,
    labels: Labels,
    clip: float | None = None,
    activation: Activation = Activation.RELU,
) -> Floats:
    """The sum of the records' gradients, each clipped if `clip` is given. In floats, so not for a release."""
    factors = gradient_factors(weights, features, labels, activation)
    if clip is not None:
        scales = clip / np.maximum(gradient_norms(factors), clip)
        factors = [(errors * scales[:, None], inputs) for errors, inputs in factors]
    return flatten(tuple(np.column_stack([e.T @ inputs, e.sum(axis=0)]) for e, inputs in factors))


def _affine(layer: Floats, inputs: Floats) -> Floats:
    return inputs @ layer[:, :-1].T + layer[:, -1]


def _layer_inputs(weights: Weights, features: Floats, activation: Activation) -> list[Floats]:
    inputs = [features]
    for layer in weights[:-1]:
        inputs.append(activated(_affine(layer, inputs[-1]), activation))
    return inputs


def _one_column_per_class(outputs: Floats) -> Floats:
    return np.column_stack([np.zeros(len(outputs)), outputs]) if outputs.shape[1] == 1 else outputs


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=1, keepdims=True)
    return shares
