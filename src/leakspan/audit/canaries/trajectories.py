"""A record's errors at the first layer along pilot trainings, and their derivative in its features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from scipy.special import expit, softmax

from leakspan.audit.predictors import widened
from leakspan.core.arrays import Floats, Labels
from leakspan.training.networks.network import Weights, activated, slopes
from leakspan.training.networks.recipe import Activation

Backward: TypeAlias = Callable[[Floats], Floats]

# A ReLU's slope is a step, which gives the search nothing to follow. A sigmoid this steep stands in for it.
_SOFT_STEP = 4


class Trajectories(Protocol):
    """The weights of a few pilot trainings, at a few steps each."""

    @property
    def dense(self) -> bool:
        """Whether the first layer's gradient is errors ⊗ (features, 1)."""

    def errors(self, features: Floats, labels: Labels) -> tuple[Floats, Backward]:
        """Each record's clipped errors at the first layer, averaged over the steps: (pilots, records, units).

        Without a dense first layer, the whole clipped gradient takes their place. The function turns
        derivatives with respect to them into derivatives with respect to `features`.
        """


@dataclass(frozen=True, eq=False)
class NetworkTrajectories:
    """Of a built-in model. Each of its `layers` is indexed by pilot and by step first."""

    layers: Weights
    activation: Activation
    clip: float
    dense: bool = True

    def errors(self, features: Floats, labels: Labels) -> tuple[Floats, Backward]:
        first = self.layers[0]
        features = features.astype(first.dtype)
        sums = _affine(first, features)
        gradient = (_Hidden if len(self.layers) > 1 else _Linear)(self, sums, labels)
        errors, lengths = gradient.errors, _squares(features) + 1
        squares = np.maximum(_squares(errors) * lengths + gradient.other_squares, self.clip**2)
        scales = self.clip / np.sqrt(squares)

        def backward(by_means: Floats) -> Floats:
            by_clipped = (by_means[:, None] / first.shape[1]).astype(first.dtype)
            # With respect to half the gradient's squared length, which matters only where it is clipped.
            by_length = -_dot(by_clipped, errors) * scales / squares * (squares > self.clip**2)
            by_sums = gradient.backward(scales * by_clipped + by_length * lengths * errors, by_length)
            by_features = np.tensordot(by_sums, first[..., :-1], axes=((0, 1, 3), (0, 1, 2)))
            total: Floats = by_features + (by_length * _squares(errors)).sum(axis=(0, 1)) * features
            return total

        return (scales * errors).mean(axis=1), backward


class _Linear:
    """The errors of a last layer, from its sums."""

    other_squares: Floats | float = 0.0

    def __init__(self, _: NetworkTrajectories, sums: Floats, labels: Labels) -> None:
        outputs = sums.shape[-1]
        self._shares = softmax(widened(sums), axis=-1)[..., -outputs:].astype(sums.dtype)
        self.errors: Floats = self._shares - (labels[:, None] == np.arange(max(outputs, 2)))[:, -outputs:]

    def backward(self, by_errors: Floats, _: Floats) -> Floats:
        by_sums: Floats = self._shares * (by_errors - _dot(self._shares, by_errors))
        return by_sums


class _Hidden:
    """The errors of a hidden layer, from its sums, and the squared length of the gradient above it."""

    def __init__(self, model: NetworkTrajectories, sums: Floats, labels: Labels) -> None:
        self._above = model.layers[1][..., :-1]
        self._units = units = activated(sums, model.activation)
        self._last = _Linear(model, _affine(model.layers[1], units), labels)
        self._slopes = slopes(units, model.activation)
        if model.activation is Activation.TANH:
            self._bends = -2 * units * self._slopes
        else:
            soft = expit(_SOFT_STEP * sums)
            self._bends = _SOFT_STEP * soft * (1 - soft)
        self._incoming = self._last.errors @ self._above
        self.errors: Floats = self._incoming * self._slopes
        self.other_squares = _squares(self._last.errors) * (_squares(units) + 1)

    def backward(self, by_errors: Floats, by_length: Floats) -> Floats:
        last, units = self._last, self._units
        by_last = (by_errors * self._slopes) @ self._above.swapaxes(-1, -2)
        by_last += by_length * (_squares(units) + 1) * last.errors
        by_units = last.backward(by_last, by_length) @ self._above + by_length * _squares(last.errors) * units
        by_sums: Floats = by_units * self._slopes + by_errors * self._incoming * self._bends
        return by_sums


def _affine(layers: Floats, inputs: Floats) -> Floats:
    return inputs @ layers[..., :-1].swapaxes(-1, -2) + layers[..., None, :, -1]


def _dot(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("...i,...i->...", left, right)[..., None]
    return products


def _squares(vectors: Floats) -> Floats:
    return _dot(vectors, vectors)
