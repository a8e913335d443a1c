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
    unflatten,
)
from leakspan.training.networks.recipe import Recipe

_SEARCH = Recipe(optimiser="adam", steps=1000, learning_rate=0.01)
_TINY = 1e-30


def crafted_input(weights: Weights, target: Record, bounds: tuple[Floats, Floats] | None = None) -> Floats:
    """The input that, with the target's label, minimises `opposition`. The search starts from zero."""
    aim = record_gradients(weights, target.features[None], np.array([target.label]))[0]

    def legal(position: Weights) -> Floats:
        return position[0] if bounds is None else np.clip(position[0], *bounds)

    def slope(position: Weights) -> Floats:
        return opposition(weights, aim, Record(legal(position), target.label))[1]

    # The descent may overshoot, so its best point is kept, not its last.
    visited = map(legal, descend(_SEARCH, (np.zeros_like(target.features),), slope))
    return min(visited, key=lambda features: opposition(weights, aim, Record(features, target.label))[0])


def opposition(weights: Weights, aim: Floats, record: Record) -> tuple[float, Floats]:
    """cos(g, aim) + mean((g − aim)²) for the record's gradient g, and its derivative in the features."""
    gradient = record_gradients(weights, record.features[None], np.array([record.label]))[0]
    length, aim_length = (max(float(np.linalg.norm(vector)), _TINY) for vector in (gradient, aim))
    cosine = float(gradient @ aim) / (length * aim_length)
    slope = (aim / aim_length - cosine * gradient / length) / length + 2 * (gradient - aim) / len(aim)
    value = cosine + float(np.mean((gradient - aim) ** 2))
    return value, _through_gradient(weights, record, unflatten(slope, weights))


def _through_gradient(weights: Weights, record: Record, slopes: Weights) -> Floats:
    """Apply the chain rule, from derivatives with respect to each layer's gradient back to the features.

    A layer's gradient is errors ⊗ (inputs, 1), and both factors depend on the features.
    """
    factors = gradient_factors(weights, record.features[None], np.array([record.label]))
    layers = [(errors[0], inputs[0]) for errors, inputs in factors]

    # A lower layer's errors are made from those above it, so their slopes flow upwards.
    by_errors = slopes[0] @ np.append(layers[0][1], 1)
    for layer, slope, (_, inputs) in zip(weights[1:], slopes[1:], layers[1:], strict=True):
        by_errors = slope @ np.append(inputs, 1) + layer[:, :-1] @ (by_errors * (inputs > 0))

    shares = probabilities(weights, record.features[None])[0, -len(weights[-1]) :]
    by_outputs = shares * (by_errors - shares @ by_errors)

    for layer, slope, (errors, inputs) in zip(weights[::-1], slopes[::-1], layers[::-1], strict=True):
        by_inputs: Floats = by_outputs @ layer[:, :-1] + errors @ slope[:, :-1]
        by_outputs = by_inputs * (inputs > 0)
    return by_inputs
