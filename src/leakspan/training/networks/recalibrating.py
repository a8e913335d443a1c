"""Private recalibration of a trained network. Clipping makes its probabilities too sure of themselves."""

import math

import numba
import numpy as np

from leakspan.core.arrays import Floats
from leakspan.core.randomness import Randomness
from leakspan.training.examples import Examples
from leakspan.training.meter import Meter
from leakspan.training.networks.network import Weights
from leakspan.training.networks.recipe import Activation
from leakspan.training.reliability import Band, recalibration

_DOUBT = 1.0


def recalibrated(
    weights: Weights, activation: Activation, examples: Examples, noise_multiplier: float, noise: Randomness
) -> tuple[Weights, tuple[Band, ...]]:
    """The weights with the correction folded into their last layer. It costs `Steps(1, noise_multiplier, 1)`.

    The weights are already private, and each row's outputs come from a loop over that row alone: the last
    bits of a matrix product could depend on the other rows. So the `Meter`'s condition is met.
    """
    outputs = np.ascontiguousarray(examples.features, np.float64)
    for depth, layer in enumerate(weights, 1):
        outputs = _layer(layer, outputs, depth < len(weights), activation is Activation.TANH)
    meter = Meter(examples.starts, noise_multiplier, noise)
    with np.errstate(all="ignore"):
        line = recalibration(outputs, examples.labels, meter, 1.0, _DOUBT)
    last = line.slope * weights[-1]
    last[:, -1] += line.shifts
    return (*weights[:-1], last), line.bands


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _layer(layer: Floats, inputs: Floats, hidden: bool, tanh: bool) -> Floats:
    outputs = np.empty((len(inputs), len(layer)))
    for row in range(len(inputs)):
        for unit in range(len(layer)):
            total = layer[unit, -1]
            for index in range(inputs.shape[1]):
                total += layer[unit, index] * inputs[row, index]
            outputs[row, unit] = (math.tanh(total) if tanh else max(total, 0.0)) if hidden else total
    return outputs
