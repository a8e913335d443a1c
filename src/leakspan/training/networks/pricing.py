"""The noise that a training run needs, and what the run costs. Only public facts enter."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

from leakspan.accounting.accountant import Accounting, Epsilons, account, epsilon_at
from leakspan.accounting.calibration import calibrate
from leakspan.accounting.events import Steps
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from leakspan.mechanisms.rounded_gaussian import sampler_delta
from leakspan.training.networks.recipe import Recipe
from leakspan.training.networks.standardising import QUERIES

# The costs of Gaussian queries add up as 1/σ². Spending a tenth of that total on standardising adds about
# 5 % to the noise of training.
_STANDARDISING_SHARE = 0.1
_RECALIBRATION_SHARE = 0.05
_MORE_DRAWS_THAN_ANY_RUN = 2**64


@dataclass(frozen=True)
class Price:
    """`accounting` holds the standardising queries and the recalibration, if any, then the training steps.

    Privacy losses add, so it does not matter that the recalibration is really made last.
    """

    standardising_noise: float | None
    noise_multiplier: float
    accounting: Accounting
    recalibration_noise: float | None = None


def price(
    recipe: Recipe,
    *,
    epsilon: float,
    delta: float,
    adjacency: Adjacency,
    standardises: bool,
    recalibrates: bool = False,
) -> Price:
    """The least noise with which the whole run is (`epsilon`, `delta`)-private, sampler's error included."""
    whole = _one_step_noise(epsilon, delta, adjacency)
    standardising_noise = recalibration_noise = None
    before = []
    if standardises:
        standardising_noise = whole * math.sqrt(QUERIES / _STANDARDISING_SHARE)
        before.append(Steps(1, standardising_noise, QUERIES))
    if recalibrates:
        recalibration_noise = whole / math.sqrt(_RECALIBRATION_SHARE)
        before.append(Steps(1, recalibration_noise, 1))
    training = calibrate(
        epsilon=epsilon,
        adjacency=adjacency,
        sampling_rate=recipe.sampling_rate,
        steps=recipe.steps,
        delta=_ideal(delta),
        after=before,
    )
    accounting = account_with_sampler(training.accounting.schedule, delta)
    return Price(standardising_noise, training.noise_multiplier, accounting, recalibration_noise)


def price_as_one_step(epsilon: float, delta: float, adjacency: Adjacency) -> Accounting:
    """The single full-batch Gaussian step that is (`epsilon`, `delta`)-private, sampler's error included."""
    return account_with_sampler([Steps(1, _one_step_noise(epsilon, delta, adjacency), 1)], delta)


def account_with_sampler(schedule: Sequence[Steps], delta: float) -> Accounting:
    """As `account`, for noise from `rounded_gaussian`.

    The accountant is given the float just below δ, and the gap pays for the sampler's error. An ε that is
    too large for that (above 1,000 or so) is reported as infinite.
    """
    ideal = account(schedule, delta=_ideal(delta))
    figures = (_covered(figure, delta) for figure in dataclasses.astuple(ideal.epsilon))
    return Accounting(ideal.schedule, delta, Epsilons(*figures))


def epsilon_with_sampler(schedule: Sequence[Steps], adjacency: Adjacency, delta: float) -> float:
    """One figure of `account_with_sampler`."""
    return _covered(epsilon_at(schedule, adjacency, _ideal(delta)), delta)


def _one_step_noise(epsilon: float, delta: float, adjacency: Adjacency) -> float:
    ideal_delta = _ideal(delta)
    if math.isinf(_covered(checks.positive("epsilon", epsilon), delta)):
        raise InputError(
            f"ε = {epsilon:g} protects nobody, and is past what the noise can vouch for. Give less."
        )
    whole = calibrate(epsilon=epsilon, adjacency=adjacency, sampling_rate=1, steps=1, delta=ideal_delta)
    return whole.noise_multiplier


def _ideal(delta: float) -> float:
    return math.nextafter(checks.share("delta", delta, zero=False, one=False), 0)


def _covered(epsilon: float, delta: float) -> float:
    return epsilon if sampler_delta(epsilon, _MORE_DRAWS_THAN_ANY_RUN) <= delta - _ideal(delta) else math.inf
