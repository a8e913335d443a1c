"""How a model is trained. `train` and `audit` share these defaults."""

from dataclasses import dataclass
from enum import StrEnum

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.training import limits

ADAM_DECAYS = (0.9, 0.999)
ADAM_STABILISER = 1e-8


class Architecture(StrEnum):
    LOGISTIC = "logistic"
    MLP = "mlp"


class Activation(StrEnum):
    RELU = "relu"
    TANH = "tanh"


class Optimiser(StrEnum):
    SGD = "sgd"
    ADAM = "adam"


_DEFAULT_SAMPLING_RATE = {Architecture.LOGISTIC: 1.0, Architecture.MLP: 0.1}
_DEFAULT_STEPS = {Architecture.LOGISTIC: 200, Architecture.MLP: 300}
_DEFAULT_LEARNING_RATE = {
    (Architecture.LOGISTIC, Optimiser.SGD): 2.0,
    (Architecture.LOGISTIC, Optimiser.ADAM): 0.03,
    (Architecture.MLP, Optimiser.SGD): 1.0,
    (Architecture.MLP, Optimiser.ADAM): 0.01,
}


@dataclass(frozen=True, init=False)
class Recipe:
    """The settings of DP-SGD, apart from the data and the noise. A setting left as None takes its default.

    - `model`: "logistic" (the default) or "mlp", a network with one hidden layer.
    - `hidden`: the number of units in that layer.
    - `optimiser`: "sgd" (the default) or "adam".
    - `sampling_rate`: each person's probability of being in the batch of a step.
    - `steps`: the number of training steps.
    - `learning_rate`: the optimiser's step size.
    - `clip`: the clipping threshold. Each person's gradient is scaled down to this L2 norm at most.
    - `activation`: of the hidden layer, "relu" (the default) or "tanh".
    """

    model: Architecture
    hidden: int
    optimiser: Optimiser
    sampling_rate: float
    steps: int
    learning_rate: float
    clip: float
    activation: Activation

    def __init__(
        self,
        model: Architecture | str | None = None,
        hidden: int | None = None,
        optimiser: Optimiser | str | None = None,
        sampling_rate: float | None = None,
        steps: int | None = None,
        learning_rate: float | None = None,
        clip: float | None = None,
        activation: Activation | str | None = None,
    ) -> None:
        model = checks.choice("model", Architecture.LOGISTIC if model is None else model, Architecture)
        optimiser = checks.choice("optimiser", Optimiser.SGD if optimiser is None else optimiser, Optimiser)
        activation = checks.choice(
            "activation", Activation.RELU if activation is None else activation, Activation
        )
        if activation is not Activation.RELU and model is not Architecture.MLP:
            raise InputError(f"Only a hidden layer has an activation. Add {option('model', 'mlp')}.")
        if sampling_rate is None:
            sampling_rate = _DEFAULT_SAMPLING_RATE[model]
        if learning_rate is None:
            learning_rate = _DEFAULT_LEARNING_RATE[model, optimiser]
        settings = {
            "model": model,
            "hidden": checks.whole("hidden", 128 if hidden is None else hidden, least=1),
            "optimiser": optimiser,
            "sampling_rate": checks.share("sampling rate", sampling_rate, zero=False),
            "steps": checks.whole("steps", _DEFAULT_STEPS[model] if steps is None else steps, least=1),
            "learning_rate": checks.positive("learning rate", learning_rate),
            "clip": checks.positive("clip", 1.0 if clip is None else clip),
            "activation": activation,
        }
        for name, value in settings.items():
            object.__setattr__(self, name, value)
        limits.STEPS.check(self.steps)
        limits.HIDDEN_UNITS.check(self.hidden)
