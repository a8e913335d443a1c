"""The least noise that meets a target ε."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scipy.optimize import brentq

from leakspan.accounting.accountant import DEFAULT_DELTA, Accounting, account, epsilon_at
from leakspan.accounting.events import Steps
from leakspan.core import checks
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.guarantee import Adjacency, as_adjacency
from leakspan.core.results import Result

LEAST_NOISE, MOST_NOISE = 1e-3, 1e8
_LOG_NOISE_TOLERANCE = 2e-5


@dataclass(frozen=True)
class Calibration(Result):
    """The `noise_multiplier` that meets a target ε under `adjacency`.

    `accounting` is the cost of the whole schedule: the steps already spent, then the calibrated ones.
    """

    noise_multiplier: float
    adjacency: Adjacency
    accounting: Accounting


def calibrate(
    *,
    epsilon: float,
    adjacency: Adjacency | str,
    sampling_rate: float,
    steps: int,
    delta: float = DEFAULT_DELTA,
    after: Iterable[Steps] = (),
) -> Calibration:
    """The least noise multiplier at which a run of DP-SGD costs at most a target ε.

    - `epsilon`, `delta`: the target. It is never passed.
    - `adjacency`: "add-remove" or "substitute", the change of one person that the target is for.
    - `sampling_rate`: each person's probability of being in a batch.
    - `steps`: the number of training steps.
    - `after`: steps that were already spent. The target covers them too.

    Example:

        >>> calibrate(epsilon=1, adjacency="substitute", sampling_rate=0.01, steps=1000).noise_multiplier
    """
    target, adjacency, spent = checks.positive("epsilon", epsilon), as_adjacency(adjacency), tuple(after)
    if not (Steps(sampling_rate, 1, steps).sampling_rate and steps):
        raise InputError("There is nothing to calibrate: give a sampling rate and a number of steps above 0.")

    def schedule(noise: float) -> tuple[Steps, ...]:
        return (*spent, Steps(sampling_rate, noise, steps))

    def slack(noise: float) -> float:
        # In logarithms the cost is nearly linear in the noise, so the search needs few evaluations.
        cost = epsilon_at(schedule(noise), adjacency, delta)
        return math.log(min(max(target / max(cost, target * 1e-9), 1e-9), 1e9)) if cost != target else 0.0

    noise = least_noise(slack, guess=max(1.0, 4 * sampling_rate * math.sqrt(steps) / target))
    if noise is None:
        raise PrivacyError(
            f"No noise multiplier up to {MOST_NOISE:g} meets ε = {target:g} under {adjacency} adjacency"
            f"{' after what was already spent' if spent else ''}. Ask for a larger ε or δ, or fewer steps."
        )
    return Calibration(noise, adjacency, account(schedule(noise), delta=delta))


def least_noise(slack: Callable[[float], float], guess: float) -> float | None:
    """The least noise multiplier at which `slack` was seen to be 0 or more; None if there was none.

    `slack` must rise with the noise. The search starts from `guess`.
    """
    enough: list[float] = []

    @functools.cache
    def at_log(log_noise: float) -> float:
        noise = math.exp(log_noise)
        found = slack(noise)
        if found >= 0:
            enough.append(noise)
        return found

    least, most = math.log(LEAST_NOISE), math.log(MOST_NOISE)
    here = min(max(math.log(guess), least), most)
    met = at_log(here) >= 0
    stride = -0.5 if met else 0.5
    while (there := min(max(here + stride, least), most)) != here:
        if (at_log(there) >= 0) != met:
            brentq(at_log, min(here, there), max(here, there), xtol=_LOG_NOISE_TOLERANCE)
            break
        here, stride = there, stride * 1.5
    return min(enough, default=None)
