"""The attacker's own model of the data, trained without noise, and the gradients that it gives."""

from dataclasses import dataclass

import numpy as np

from leakspan.audit.canaries.design import Dataset, Record
from leakspan.core.arrays import Floats, Labels
from leakspan.core.randomness import simulator
from leakspan.training.networks.descent import noiseless_steps
from leakspan.training.networks.network import (
    Weights,
    flatten,
    gradient_factors,
    gradient_norms,
    initial_weights,
    probabilities,
)
from leakspan.training.networks.recipe import Activation, Recipe

_MOST_SNAPSHOTS = 50
_STAND_IN = Recipe("logistic", optimiser="adam", sampling_rate=1, steps=100, learning_rate=0.03)


@dataclass(frozen=True, eq=False)
class Reference:
    """Final weights, and each record's probability of its own label, averaged over training."""

    weights: Weights
    confidence: Floats
    activation: Activation

    @property
    def least_confident(self) -> int:
        return int(np.argmin(self.confidence))

    def cosines(self, record: Record, features: Floats, labels: Labels) -> Floats:
        """The cosine between `record`'s gradient and each other's, without building any gradient."""
        own = gradient_factors(self.weights, record.features[None], np.array([record.label]), self.activation)
        others = gradient_factors(self.weights, features, labels, self.activation)
        products = sum(
            (errors @ own_errors[0]) * (inputs @ own_inputs[0] + 1)
            for (own_errors, own_inputs), (errors, inputs) in zip(own, others, strict=True)
        )
        lengths = gradient_norms(own) * gradient_norms(others)
        cosines: Floats = products / np.maximum(lengths, np.finfo(np.float64).tiny)
        return cosines


def reference_model(data: Dataset, recipe: Recipe, initial: Weights, seed: int) -> Reference:
    """The recipe without noise or clipping; or with clipping, where it would diverge without."""
    with np.errstate(all="ignore"):
        unclipped = _trained(data, recipe, initial, seed, clipped=False)
    if np.isfinite(flatten(unclipped.weights)).all() and np.isfinite(unclipped.confidence).all():
        return unclipped
    return _trained(data, recipe, initial, seed, clipped=True)


def stand_in_model(data: Dataset, seed: int) -> Reference:
    """A logistic model, for training whose gradients we cannot read. Any choice of canary is valid."""
    initial = initial_weights(_STAND_IN, data.inputs, data.classes, simulator(seed, "stand-in"))
    return reference_model(data, _STAND_IN, initial, seed)


def _trained(data: Dataset, recipe: Recipe, initial: Weights, seed: int, *, clipped: bool) -> Reference:
    steps = noiseless_steps(
        data.features,
        data.labels,
        recipe,
        clipped=clipped,
        initial=initial,
        generator=simulator(seed, "reference"),
    )
    stride = -(-recipe.steps // _MOST_SNAPSHOTS)
    weights, snapshots = initial, []
    for step, weights in enumerate(steps, start=1):
        if step % stride == 0:
            shares = probabilities(weights, data.features, recipe.activation)
            snapshots.append(shares[np.arange(data.rows), data.labels])
    return Reference(weights, np.mean(snapshots, axis=0), recipe.activation)
