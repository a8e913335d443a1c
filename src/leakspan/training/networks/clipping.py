"""Exact sums of clipped contributions: the step that bounds what one person can change.

Claim: each function returns Σ_p c(p) over the people given, where c(p) is a vector of integers of length at
most `radius` that depends only on person p's rows and on public values. So adding or removing a person moves
the sum by `radius` at most, and substituting one by twice that.

Why it holds in floating point:
- c(p) comes from one compiled loop over p's rows alone. A matrix product over the batch would not do: the
  last bits of one row's result can depend on where the row stands among the others.
- The squared length of a vector of at most 10**8 floats is computed within a relative 2**-26, and the vector
  is scaled to 1 − 2**-24 of the radius at most, which covers that and the rounding of the products.
  Truncating towards zero only shortens it. A vector whose length is not finite counts as zero.
- The sums are exact, so their order does not matter. The radius is at most 2**32, so 2**20 people stay within
  the whole numbers that a float holds exactly. Such parts are added in 64-bit integers, which
  `MOST_CONTRIBUTIONS` keeps from overflowing.
"""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray

from leakspan.core.arrays import Floats, Integers, Labels
from leakspan.training.networks.network import Weights
from leakspan.training.networks.recipe import Activation

Vectors: TypeAlias = Floats | NDArray[np.bool_]

_SAFETY = 1 - 2.0**-24
_PEOPLE_PER_PART = 2**20
_PRODUCTS_PER_THREAD = 2**21


def clipped_gradient_sum(
    weights: Weights,
    features: Floats,
    labels: Labels,
    starts: Integers,
    batch: Integers,
    clip: float,
    radius: int,
    activation: Activation = Activation.RELU,
) -> Integers:
    """The sum, over the people in `batch`, of the gradient of their rows' mean loss, in units of clip/radius.

    Person p holds the rows from starts[p] up to starts[p + 1].
    """
    hidden_layer = weights[0] if len(weights) == 2 else np.empty((0, 1))
    tanh = activation is Activation.TANH

    def part_sum(part: Integers) -> Floats:
        total: Floats = _gradient_sum(
            hidden_layer, weights[-1], features, labels, starts, part, clip, radius, tanh
        )
        return total

    products = len(batch) * sum(layer.size for layer in weights)
    threads = min(numba.config.NUMBA_NUM_THREADS, products // _PRODUCTS_PER_THREAD)
    if threads < 2:
        return _added(map(part_sum, _parts(batch)))
    with ThreadPoolExecutor(threads) as pool:
        return _added(pool.map(part_sum, _parts(batch, threads)))


def clipped_mean_sum(vectors: Vectors, starts: Integers, clip: float, radius: int) -> Integers:
    """The sum, over all people, of the mean of their rows of `vectors`, in units of clip/radius."""
    people = np.arange(len(starts) - 1)
    return _added(_mean_sum(vectors, starts, part, clip, radius) for part in _parts(people))


def _parts(people: Integers, least: int = 1) -> list[Integers]:
    return np.array_split(people, max(least, math.ceil(len(people) / _PEOPLE_PER_PART)))


def _added(part_sums: Iterable[Floats]) -> Integers:
    total: Integers = np.sum([part_sum.astype(np.int64) for part_sum in part_sums], axis=0)
    return total


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def _squared_length(vector: Floats) -> float:
    total = 0.0
    for index in range(len(vector)):
        total += vector[index] * vector[index]
    return total


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _add_clipped(total: Floats, vector: Floats, rows: int, clip: float, radius: int) -> None:
    """Add vector/rows, clipped and truncated, to the total."""
    length = math.sqrt(_squared_length(vector))
    # The 1e-100 keeps the scale finite, and covers lengths whose squares underflow to zero.
    scale = _SAFETY * radius / max(length, clip * rows, 1e-100)
    if math.isfinite(length):
        for index in range(len(vector)):
            total[index] += np.trunc(vector[index] * scale)


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _mean_sum(vectors: Vectors, starts: Integers, people: Integers, clip: float, radius: int) -> Floats:
    total = np.zeros(vectors.shape[1])
    own = np.empty(len(total))
    for person in people:
        own.fill(0)
        for row in range(starts[person], starts[person + 1]):
            for index in range(len(own)):
                own[index] += vectors[row, index]
        _add_clipped(total, own, starts[person + 1] - starts[person], clip, radius)
    return total


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def _forward(layer: Floats, inputs: Floats, outputs: Floats) -> None:
    for unit in range(len(outputs)):
        total = layer[unit, len(inputs)]
        for index in range(len(inputs)):
            total += layer[unit, index] * inputs[index]
        outputs[unit] = total


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _logits_to_errors(values: Floats, label: int) -> None:
    if len(values) == 1:
        values[0] = 1 / (1 + math.exp(-values[0])) - label
        return
    highest = values.max()
    for index in range(len(values)):
        values[index] = math.exp(values[index] - highest)
    values /= values.sum()
    values[label] -= 1


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _backward(layer: Floats, errors: Floats, activations: Floats, errors_below: Floats, tanh: bool) -> None:
    errors_below.fill(0)
    for output in range(len(errors)):
        for unit in range(len(activations)):
            errors_below[unit] += errors[output] * layer[output, unit]
    for unit in range(len(activations)):
        errors_below[unit] *= 1 - activations[unit] ** 2 if tanh else 1.0 * (activations[unit] > 0)


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _add_outer(gradient: Floats, errors: Floats, inputs: Floats) -> None:
    for unit in range(len(errors)):
        error = errors[unit]
        if error != 0:
            for index in range(len(inputs)):
                gradient[unit, index] += error * inputs[index]
            gradient[unit, len(inputs)] += error


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _gradient_sum(
    hidden_layer: Floats,
    last_layer: Floats,
    features: Floats,
    labels: Labels,
    starts: Integers,
    batch: Integers,
    clip: float,
    radius: int,
    tanh: bool,
) -> Floats:
    """A logistic model has a `hidden_layer` of no units."""
    total = np.zeros(hidden_layer.size + last_layer.size)
    gradient = np.empty(len(total))
    hidden_gradient = gradient[: hidden_layer.size].reshape(hidden_layer.shape)
    last_gradient = gradient[hidden_layer.size :].reshape(last_layer.shape)
    activations, hidden_errors = np.empty(len(hidden_layer)), np.empty(len(hidden_layer))
    errors = np.empty(len(last_layer))
    for person in batch:
        gradient.fill(0)
        for row in range(starts[person], starts[person + 1]):
            inputs = features[row]
            _forward(hidden_layer, inputs, activations)
            for unit in range(len(activations)):
                activations[unit] = math.tanh(activations[unit]) if tanh else max(activations[unit], 0.0)
            last_inputs = activations if len(activations) else inputs
            _forward(last_layer, last_inputs, errors)
            _logits_to_errors(errors, labels[row])
            _add_outer(last_gradient, errors, last_inputs)
            _backward(last_layer, errors, activations, hidden_errors, tanh)
            _add_outer(hidden_gradient, hidden_errors, inputs)
        _add_clipped(total, gradient, starts[person + 1] - starts[person], clip, radius)
    return total
