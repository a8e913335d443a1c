"""From an attack's scores to verdicts and lower bounds on ε. Attacks make scores; only this makes bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainccinv, betaincinv, ndtri

from leakspan.accounting.accountant import epsilon_at
from leakspan.accounting.calibration import least_noise
from leakspan.accounting.curves import TradeOff, trade_off
from leakspan.accounting.events import Steps
from leakspan.accounting.gaussian import gaussian_epsilon
from leakspan.core import checks
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from leakspan.core.randomness import simulator

# The accountant may overstate ε by this fraction. A lower bound must not, so it is divided out.
_ACCOUNTANT_EXCESS = 1e-3
_PAPER_LEVEL = 0.025
# One run in this many is a pilot. A median needs fewer than a threshold in a tail does.
_RUNS_PER_BALANCED_PILOT, _RUNS_PER_SHARPEST_PILOT = 10, 5
# The share of the error probability that is left to `error_limits`, for tails too rare for pilots to see.
_TAIL_SHARE = 0.2
_MOST_PILOT_THRESHOLDS = 200


def upper_limit(errors: ArrayLike, trials: ArrayLike, level: float) -> Floats:
    """Clopper–Pearson: the true rate is above this with probability at most `level`."""
    seen, total = np.asarray(errors), np.asarray(trials)
    return np.where(seen < total, betainccinv(seen + 1, np.maximum(total - seen, 1), level), 1.0)


def lower_limit(successes: ArrayLike, trials: ArrayLike, level: float) -> Floats:
    """Clopper–Pearson: the true rate is below this with probability at most `level`."""
    seen, total = np.asarray(successes), np.asarray(trials)
    return np.where(seen > 0, betaincinv(np.maximum(seen, 1), total - seen + 1, level), 0.0)


@dataclass(frozen=True, eq=False)
class ErrorLimits:
    """Upper limits on both error rates of several tests. All hold together with probability 1 − alpha.

    A test may instead have one limit on the mean of its two rates, which is then entered as both. Every
    (ε, δ) curve is convex and symmetric, so one that allows the rates (a, b) allows (b, a) and their mean.
    """

    false_alarms: Floats
    misses: Floats
    alpha: float

    def margin(self, curve: TradeOff) -> float:
        """How far the best test lies under the curve; negative when none does."""
        return float(np.max(curve(self.false_alarms) - self.misses))

    def refutes(self, curve: TradeOff) -> bool:
        """Whether some test makes fewer errors than this trade-off curve allows. Nothing is assumed."""
        return self.margin(curve) > 0

    def strict_bound(self, delta: float) -> float:
        """The mechanism is not (ε, `delta`)-private for any smaller ε. Nothing is assumed."""
        return math.log(_odds(self.false_alarms, self.misses, delta).max(initial=1.0))


def error_limits(side0: ArrayLike, side1: ArrayLike, *, alpha: float = 0.05) -> ErrorLimits:
    """Upper limits on the error rates of the tests "guess side 1 if the score is above a threshold".

    The score and its sign must be fixed beforehand. The thresholds are the scores at ranks k = 0, 1, 2, 4,
    … from the top of side 0 and from the bottom of side 1.

    Why the limits hold: the probability mass beyond the (k+1)-th most extreme of n independent scores is
    stochastically at most Beta(k+1, n−k), which gives the Clopper–Pearson limit for k errors. The other
    side's scores are independent of that threshold, so their errors are binomial. The ranks depend on the
    sample sizes alone, and a union bound over the two limits of each threshold gives the joint level. Ties
    are broken at random, as an attacker could do too.
    """
    checks.share("alpha", alpha, zero=False, one=False)
    low, high = _untied(_sorted_scores(side0), _sorted_scores(side1))
    ranks0, ranks1 = _ranks(len(low)), _ranks(len(high))
    false_alarms = np.concatenate([ranks0, len(low) - np.searchsorted(low, high[ranks1], side="left")])
    misses = np.concatenate([np.searchsorted(high, low[-1 - ranks0], side="right"), ranks1])
    level = alpha / (2 * len(misses))
    return ErrorLimits(
        upper_limit(false_alarms, len(low), level), upper_limit(misses, len(high), level), alpha
    )


def balanced_limits(side0: ArrayLike, side1: ArrayLike, *, alpha: float = 0.05) -> ErrorLimits:
    """`error_limits`, and one test at the median of pilot runs. The best choice for a curve bound.

    Why the limit holds: a tenth of the runs serve only to fix the threshold, so the others' errors are
    independent of it. With as many runs on each side, their total is less spread than a binomial at the
    mean of the two rates, so the Clopper–Pearson limit covers that mean (Hoeffding 1956; Mattner and Tasto
    2015). The tests share `alpha`.
    """
    tails = error_limits(side0, side1, alpha=checks.share("alpha", alpha, one=False) * _TAIL_SHARE)
    (pilots0, counted0), (pilots1, counted1) = _split(side0, side1, _RUNS_PER_BALANCED_PILOT)
    if not len(pilots0):
        return error_limits(side0, side1, alpha=alpha)
    if _came_sorted(side0, side1):
        return tails
    median = np.sort(np.concatenate([pilots0, pilots1]))[len(pilots0)]
    # Scores that equal the median go to whichever side suits the pilots.
    cuts = np.array([np.nextafter(median, -np.inf), median])
    cut = cuts[np.argmin(sum(_errors(pilots0, pilots1, cuts)))]
    mean = upper_limit(sum(_errors(counted0, counted1, cut)), 2 * len(counted0), alpha - tails.alpha)
    return ErrorLimits(np.append(tails.false_alarms, mean), np.append(tails.misses, mean), alpha)


def sharpest_limits(side0: ArrayLike, side1: ArrayLike, *, delta: float, alpha: float = 0.05) -> ErrorLimits:
    """`error_limits`, and the one test with the best strict bound at `delta` on pilot runs.

    The best choice for a strict bound. A fifth of the runs serve only to fix the test: its threshold, and
    whether it has a limit on each error rate or one on their mean. The rest is as in `balanced_limits`.
    """
    tails = error_limits(side0, side1, alpha=checks.share("alpha", alpha, one=False) * _TAIL_SHARE)
    (pilots0, counted0), (pilots1, counted1) = _split(side0, side1, _RUNS_PER_SHARPEST_PILOT)
    if not len(pilots0):
        return error_limits(side0, side1, alpha=alpha)
    if _came_sorted(side0, side1):
        return tails

    def limits(low: Floats, high: Floats, cuts: Floats) -> Floats:
        """Of shape (2, tests): each cut with two limits, then each cut with one."""
        errors, level = np.array(_errors(low, high, cuts)), alpha - tails.alpha
        mean = upper_limit(errors.sum(axis=0), 2 * len(low), level)
        return np.hstack([upper_limit(errors, len(low), level / 2), [mean, mean]])

    pooled = np.sort(np.concatenate([pilots0, pilots1]))
    depths = np.geomspace(1, len(pilots0), _MOST_PILOT_THRESHOLDS // 2).astype(np.intp)
    seen = np.unique(pooled[np.concatenate([depths - 1, -depths])])
    cuts = np.concatenate([np.nextafter(seen, -np.inf), seen])
    false_alarms, misses = limits(pilots0, pilots1, cuts)
    best = np.argmax(_odds(false_alarms, misses, delta))
    false_alarm, miss = limits(counted0, counted1, cuts)[:, best]
    return ErrorLimits(np.append(tails.false_alarms, false_alarm), np.append(tails.misses, miss), alpha)


def curve_bound(
    limits: ErrorLimits, sampling_rate: float, steps: int, adjacency: Adjacency, delta: float
) -> float:
    """The ε of the least noise that the attack refutes, at this sampling rate and number of steps.

    A lower bound on ε provided that the mechanism's curve is that of DP-SGD at some noise level: more
    noise only raises the curve, so the true noise is then below every refuted one.
    """
    if np.min(limits.false_alarms + limits.misses) >= 1:
        return 0.0
    return refuted_epsilon(limits.margin, sampling_rate, steps, adjacency, delta)


def refuted_epsilon(
    slack: Callable[[TradeOff], float], sampling_rate: float, steps: int, adjacency: Adjacency, delta: float
) -> float:
    """As `curve_bound`, for any test of a curve: `slack` is positive for a curve that is refuted."""
    if not (sampling_rate and steps):
        return 0.0

    def schedule(noise: float) -> list[Steps]:
        return [Steps(sampling_rate, noise, steps)]

    guess = max(1.0, sampling_rate * math.sqrt(steps))
    refuted = least_noise(lambda noise: slack(trade_off(schedule(noise), adjacency)), guess)
    if refuted is None:
        return 0.0
    return epsilon_at(schedule(refuted), adjacency, delta) / (1 + _ACCOUNTANT_EXCESS)


def gaussian_shift_estimate(false_alarms: ArrayLike, misses: ArrayLike) -> Floats:
    """The μ of the Gaussian curve through each pair of error rates; negative for worse than chance."""
    shift: Floats = -ndtri(false_alarms) - ndtri(misses)
    return shift


def paper_estimate(side0: ArrayLike, side1: ArrayLike, delta: float) -> float:
    """The figure of Pradhan et al. (arXiv 2511.21804). It is an estimate, not a bound.

    It keeps the best of all thresholds and both directions with no correction, and extrapolates along a
    Gaussian curve, so it passes the true ε far more often than its nominal 5 %.
    """
    low, high = _sorted_scores(side0), _sorted_scores(side1)
    thresholds = np.union1d(low, high)
    limit0, limit1 = (upper_limit(np.arange(len(side) + 1), len(side), _PAPER_LEVEL) for side in (low, high))
    under0, under1 = (np.searchsorted(side, thresholds, side="right") for side in (low, high))
    forward = gaussian_shift_estimate(limit0[len(low) - under0], limit1[under1])
    reverse = gaussian_shift_estimate(limit0[under0], limit1[len(high) - under1])
    return gaussian_epsilon(float(max(forward.max(), reverse.max(), 0.0)), math.log(delta))


def _odds(false_alarms: Floats, misses: Floats, delta: float) -> Floats:
    """The least e^ε that allows each pair of error rates."""
    return np.maximum((1 - delta - false_alarms) / misses, (1 - delta - misses) / false_alarms)


def _split(side0: ArrayLike, side1: ArrayLike, runs_per_pilot: int) -> list[tuple[Floats, Floats]]:
    """Each side's pilot scores and counted scores, sorted, and as many as the other side's.

    Which runs are pilots depends on their positions alone. They are scattered, in case the runs drift.
    """
    sides = [np.asarray(side, dtype=np.float64) for side in (side0, side1)]
    size = min(map(len, sides))
    pilots = size // runs_per_pilot
    mixed = [simulator(0, "pilots", number).permutation(side) for number, side in enumerate(sides)]
    return [(np.sort(side[:pilots]), np.sort(side[pilots:size])) for side in mixed]


def _came_sorted(*sides: ArrayLike) -> bool:
    """Sorted scores are not independent, so fixed positions among them make no fair pilots."""
    scores = [np.asarray(side, dtype=np.float64) for side in sides]
    return any((side[1:] > side[:-1]).any() != (side[1:] < side[:-1]).any() for side in scores)


def _errors(low: Floats, high: Floats, cuts: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The false alarms and the misses among sorted scores, of "guess side 1 above the cut"."""
    return len(low) - np.searchsorted(low, cuts, side="right"), np.searchsorted(high, cuts, side="right")


def _sorted_scores(side: ArrayLike) -> Floats:
    scores = np.asarray(side, dtype=np.float64)
    if scores.ndim != 1 or not scores.size:
        raise InputError("Each side of an audit needs a flat list of at least one score.")
    if np.isnan(scores).any():
        raise InputError("Some scores are NaN, as when training diverges. Try a smaller learning rate.")
    return np.sort(scores)


def _untied(low: Floats, high: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The ranks of each side's scores among all. Ties are broken by a fixed seed, so limits repeat."""
    coins = simulator(0, "ties").random(len(low) + len(high))
    from_high = np.lexsort((coins, np.concatenate([low, high]))) >= len(low)
    return np.flatnonzero(~from_high), np.flatnonzero(from_high)


def _ranks(size: int) -> NDArray[np.intp]:
    return np.array([0, *(2**power for power in range((size // 2).bit_length()))], dtype=np.intp)
