"""ε and δ of a schedule of steps, under each adjacency. Every figure is an upper bound."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from leakspan.accounting.composition import profile_near_delta, profile_near_epsilon
from leakspan.accounting.events import Steps, gaussian_shift, phases_of
from leakspan.accounting.gaussian import gaussian_epsilon, gaussian_log_delta
from leakspan.accounting.step_loss import Relation
from leakspan.core import checks
from leakspan.core.guarantee import Adjacency, as_adjacency
from leakspan.core.results import Result

DEFAULT_DELTA = 1e-5
RELATIONS = {
    Adjacency.ADD_REMOVE: (Relation.REMOVE, Relation.ADD),
    Adjacency.SUBSTITUTE: (Relation.SUBSTITUTE,),
}
# Substitution can turn a contribution into its opposite, which doubles a full-batch step's shift.
SHIFT_FACTOR = {Adjacency.ADD_REMOVE: 1, Adjacency.SUBSTITUTE: 2}

# A relative margin on δ for the rounding of sums and special functions.
_LOG_MARGIN = 1e-6
_LOG_SMALLEST_DELTA = math.log(1e-30)
_LARGEST_GROUP_EPSILON = 1e5


@dataclass(frozen=True)
class Epsilons:
    """One run's ε under each adjacency: `add_remove` and `substitute`.

    `group` is a looser substitute ε: the one that follows from the add/remove guarantee by group privacy.
    """

    add_remove: float
    substitute: float
    group: float

    def under(self, adjacency: Adjacency | str) -> float:
        return self.add_remove if as_adjacency(adjacency) is Adjacency.ADD_REMOVE else self.substitute


@dataclass(frozen=True)
class Accounting(Result):
    """A `schedule` of steps, and its `epsilon` under each adjacency at `delta`."""

    schedule: tuple[Steps, ...]
    delta: float
    epsilon: Epsilons


def account(schedule: Iterable[Steps], *, delta: float = DEFAULT_DELTA) -> Accounting:
    """The ε of a `schedule` of steps under each adjacency, at `delta`.

    The schedule must be fixed before the run, not chosen by watching it.

    Example:

        >>> cost = account([Steps(sampling_rate=0.01, noise_multiplier=1.1, count=5000)], delta=1e-5)
        >>> cost.epsilon.add_remove, cost.epsilon.substitute
    """
    steps = tuple(schedule)
    add_remove, substitute = (epsilon_at(steps, adjacency, delta) for adjacency in Adjacency)
    return Accounting(steps, delta, Epsilons(add_remove, substitute, group_epsilon(steps, delta)))


def epsilon_at(schedule: Iterable[Steps], adjacency: Adjacency | str, delta: float) -> float:
    """An upper bound on the least ε at which a `schedule` of steps is (ε, `delta`)-private.

    `adjacency` is "add-remove" or "substitute".

    Example:

        >>> epsilon_at([Steps(0.01, 1.1, 5000)], "substitute", delta=1e-5)
    """
    return _epsilon(phases_of(schedule), as_adjacency(adjacency), _log_delta(delta))


def delta_at(schedule: Iterable[Steps], adjacency: Adjacency | str, epsilon: float) -> float:
    """An upper bound on the least δ at which a `schedule` of steps is (`epsilon`, δ)-private.

    `adjacency` is "add-remove" or "substitute". The bound is tight down to δ = 1e-30.

    Example:

        >>> delta_at([Steps(0.01, 1.1, 5000)], "add-remove", epsilon=4)
    """
    phases, adjacency = phases_of(schedule), as_adjacency(adjacency)
    epsilon = checks.non_negative("epsilon", epsilon)
    if not phases:
        return 0.0
    if (shift := gaussian_shift(phases)) is not None:
        log_delta = float(gaussian_log_delta(SHIFT_FACTOR[adjacency] * shift, epsilon))
    else:
        log_delta = max(
            float(profile_near_epsilon(phases, relation, epsilon, _LOG_SMALLEST_DELTA).log_delta(epsilon))
            for relation in RELATIONS[adjacency]
        )
    return min(1.0, max(math.exp(log_delta + _LOG_MARGIN), math.ulp(0.0)))


def group_epsilon(schedule: Iterable[Steps], delta: float) -> float:
    """The substitute ε that follows from the add/remove guarantee alone.

    A substitution is a removal and an addition, so (e, d) under add/remove gives (2e, (1 + e^e)d).
    Any e for which the add/remove ε at d = δ/(1 + e^e) is at most e will do; the least is sought.
    """
    phases, log_delta = phases_of(schedule), _log_delta(delta)
    valid: list[float] = []

    @functools.cache
    def excess(half: float) -> float:
        needed = _epsilon(phases, Adjacency.ADD_REMOVE, log_delta - float(np.logaddexp(0, half)))
        if needed <= half:
            valid.append(needed)
        return needed - half

    low = high = excess(0.0)
    if high == 0:
        return 0.0
    while high <= _LARGEST_GROUP_EPSILON and excess(high) > 0:
        low, high = high, high + 3 * excess(high) + high / 10
    if not valid:
        return math.inf
    if low < high:
        brentq(excess, low, high, rtol=2e-5)
    return 2 * min(valid)


def _log_delta(delta: float) -> float:
    return math.log(checks.share("delta", delta, zero=False, one=False))


@functools.lru_cache(maxsize=1024)
def _epsilon(phases: tuple[Steps, ...], adjacency: Adjacency, log_delta: float) -> float:
    target = log_delta - _LOG_MARGIN
    if (shift := gaussian_shift(phases)) is not None:
        return gaussian_epsilon(SHIFT_FACTOR[adjacency] * shift, target)
    return max(
        profile_near_delta(phases, relation, target).epsilon(target) for relation in RELATIONS[adjacency]
    )
