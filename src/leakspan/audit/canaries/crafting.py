"""S3: an input whose gradient opposes the target's, found by descent on the input itself."""

import numpy as np

from leakspan.audit.canaries.design import Record
from leakspan.core.arrays import Floats
from leakspan.training.networks.descent import descend
from leakspan.training.networks.network import (
    Weights,
    gradient_factors,
    probabilities,
    record_gradients,
    slopes,
    unflatten,
)
from leakspan.training.networks.recipe import Activation, Recipe

_SEARCH = Recipe(optimiser="adam", steps=1000, learning_rate=0.01)
_TINY = 1e-30


def crafted_input(
    weights: Weights, target: Record, bounds: tuple[Floats, Floats] | None, activation: Activation
) -> Floats:
    """The input that, with the target's label, minimises `opposition`. The search starts from zero."""
    aim = record_gradients(weights, target.features[None], np.array([target.label]), activation)[0]

    def legal(position: Weights) -> Floats:
        return position[0] if bounds is None else np.clip(position[0], *bounds)

    def slope(position: Weights) -> Floats:
        return opposition(weights, aim, Record(legal(position), target.label), activation)[1]

    # The descent may overshoot, so its best point is kept, not its last.
    visited = map(legal, descend(_SEARCH, (np.zeros_like(target.features),), slope))
    return min(
        visited, key=lambda features: opposition(weights, aim, Record(features, target.label), activation)[0]
    )


def opposition(weights: Weights, aim: Floats, record: Record, activation: Activation) -> tuple[float, Floats]:
    """cos(g, aim) + mean((g − aim)²) for the record's gradient g, and its derivative in the features."""
    gradient = record_gradients(weights, record.features[None], np.array([record.label]), activation)[0]
    length, aim_length = (max(float(np.linalg.norm(vector)), _TINY) for vector in (gradient, aim))
    cosine = float(gradient @ aim) / (length * aim_length)
    slope = (aim / aim_length - cosine * gradient / length) / length + 2 * (gradient - aim) / len(aim)
    value = cosine + float(np.mean((gradient - aim) ** 2))
    return value, _through_gradient(weights, record, unflatten(slope, weights), activation)


def _through_gradient(weights: Weights, record: Record, by_layers: Weights, activation: Activation) -> Floats:
    """Apply the chain rule, from derivatives with respect to each layer's gradient back to the features.

    A layer's gradient is errors ⊗ (inputs, 1), and both factors depend on the features.
    """
    factors = gradient_factors(weights, record.features[None], np.array([record.label]), activation)
    layers = [(errors[0], inputs[0]) for errors, inputs in factors]

    # A lower layer's errors are made from those above it, so their slopes flow upwards.
    by_errors = by_layers[0] @ np.append(layers[0][1], 1)
    by_bends = [np.zeros_like(record.features)]
    for layer, slope, (errors, inputs) in zip(weights[1:], by_layers[1:], layers[1:], strict=True):
        # The slope of tanh, 1 − h², depends on its output h. That of ReLU is flat almost everywhere.
        by_bends.append(-2 * inputs * by_errors * (errors @ layer[:, :-1]) * (activation is Activation.TANH))
        by_errors = slope @ np.append(inputs, 1) + layer[:, :-1] @ (by_errors * slopes(inputs, activation))

    shares = probabilities(weights, record.features[None], activation)[0, -len(weights[-1]) :]
    by_outputs = shares * (by_errors - shares @ by_errors)

    for layer, slope, (errors, inputs), by_bend in reversed(
        list(zip(weights, by_layers, layers, by_bends, strict=True))
    ):
        by_inputs: Floats = by_outputs @ layer[:, :-1] + errors @ slope[:, :-1] + by_bend
        by_outputs = by_inputs * slopes(inputs, activation)
    return by_inputs
