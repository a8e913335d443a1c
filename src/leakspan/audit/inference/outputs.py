"""A model's outputs, and how well they fit the truth, for classes and for numbers alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.inference.inputs import Inputs
from leakspan.audit.predictors import class_logits, log_odds, predicted_numbers
from leakspan.core.arrays import Floats

# In standard deviations of the label. A tree may be exactly right, and the logarithm must stay finite.
_LEAST_ERROR = 1e-6


def outputs_of(model: Any, inputs: Inputs, classes: int) -> Floats:
    """One column of logits a class. With no classes, one column of predicted numbers."""
    return class_logits(model, inputs, classes) if classes else predicted_numbers(model, inputs)


def sureness(outputs: Floats, truth: NDArray[Any]) -> Floats:
    """The log-odds φ of each true class. For a number, φ = −log(error ÷ the label's standard deviation).

    Both grow as the model does better, and are about normal over trainings, which is all the attacks need.
    """
    if truth.dtype.kind != "f":
        return log_odds(outputs, truth)
    odds: Floats = -np.log(np.abs(outputs[:, 0] - truth) / (truth.std() or 1.0) + _LEAST_ERROR)
    return odds
