"""How well scores tell members from non-members, with confidence intervals.

The intervals take the model as fixed and the people as independent draws. They give no bound on ε: for
that purpose, people scored on one model are not independent trials.
"""

import math

import numpy as np
from scipy import stats

from leakspan.audit.bounds import lower_limit, upper_limit
from leakspan.audit.inference.population import Mask
from leakspan.audit.inference.results import Measurement
from leakspan.core.arrays import Floats
from leakspan.training.evaluation import share_below

ALPHA = 0.05
FALSE_POSITIVE_RATES = (0.01, 0.001)


def proportion(hits: float, trials: float, alpha: float = ALPHA) -> Measurement:
    low, high = lower_limit(hits, trials, alpha / 2), upper_limit(hits, trials, alpha / 2)
    return Measurement(float(hits / trials), float(low), float(high))


def difference(first: Measurement, second: Measurement) -> Measurement:
    """Newcombe's interval for the difference of two independent estimates."""
    value = first.value - second.value
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Measurement(value, value - below, value + above)


def paired_gain(right: Mask, baseline: Mask, alpha: float = ALPHA) -> Measurement:
    """How much more often one guess is right than another, on the same people (Bonett–Price interval)."""
    wins, losses = int(np.sum(right & ~baseline)), int(np.sum(baseline & ~right))
    padded = len(right) + 2
    centre = (wins - losses) / padded
    reach = stats.norm.isf(alpha / 2) * math.sqrt(((wins + losses + 2) / padded - centre**2) / padded)
    return Measurement((wins - losses) / len(right), float(centre - reach), float(centre + reach))


def auc(members: Floats, others: Floats, alpha: float = ALPHA) -> Measurement:
    """The chance that a member outscores a non-member, a tie counting half.

    The interval is that of a proportion with DeLong's variance, so it stays honest near 1.
    """
    beaten, beating = share_below(members, others), 1 - share_below(others, members)
    area = float(beaten.mean())
    variance = beaten.var(ddof=1) / len(members) + beating.var(ddof=1) / len(others)
    trials = area * (1 - area) / variance if variance > 1e-18 else min(len(members), len(others))
    spread = proportion(area * trials, trials, alpha)
    return Measurement(area, spread.low, spread.high)


def roc(members: Floats, others: Floats) -> tuple[Floats, Floats]:
    """False-positive and true-positive rates from (0, 0) to (1, 1). Equal scores are one threshold."""
    thresholds = np.append(np.union1d(members, others)[::-1], -np.inf)
    return _share_above(others, thresholds), _share_above(members, thresholds)


def non_members_needed(rate: float) -> int:
    """With fewer, even a threshold above them all cannot be trusted to keep false positives under `rate`."""
    return math.ceil(math.log(ALPHA / 4) / math.log1p(-rate))


def true_positive_rate(members: Floats, others: Floats, rate: float) -> Measurement | None:
    """The true-positive rate at the false-positive `rate`; None if the non-members are too few.

    The threshold that gives `rate` is itself uncertain. It lies between two of the non-members' scores,
    whose ranks are binomial quantiles, and each end of the interval is a Clopper–Pearson limit at one of
    the two. Tied scores, which trees give, fall on the same side of a threshold. But an attacker could
    pick some of the tied people at random, so the upper end allows for that.
    """
    if len(others) < non_members_needed(rate):
        return None
    descending = np.sort(others)[::-1]
    fewest, most = stats.binom.ppf([ALPHA / 4, 1 - ALPHA / 4], len(others), rate).astype(int)
    ranks = [fewest - 1, math.floor(rate * len(others) + 1e-9), most]
    strict, central, lenient = (int(np.sum(members > descending[rank])) for rank in ranks)
    edge = descending[most]
    named_at_random = (most + 1 - np.sum(others > edge)) / np.sum(others == edge)
    lenient += math.ceil(named_at_random * np.sum(members == edge))
    low, high = lower_limit(strict, len(members), ALPHA / 4), upper_limit(lenient, len(members), ALPHA / 4)
    return Measurement(central / len(members), float(low), float(high))


def accuracy(members: Floats, others: Floats, generator: np.random.Generator) -> Measurement:
    """The attack's balanced accuracy. Each half of the people is judged at the other's best threshold."""
    halves = [np.array_split(generator.permutation(side), 2) for side in (members, others)]
    found = mistaken = 0
    for tuning, counted in ((0, 1), (1, 0)):
        thresholds = np.union1d(halves[0][tuning], halves[1][tuning])
        gains = _share_above(halves[0][tuning], thresholds) - _share_above(halves[1][tuning], thresholds)
        threshold = thresholds[np.argmax(gains)]
        found += int(np.sum(halves[0][counted] > threshold))
        mistaken += int(np.sum(halves[1][counted] > threshold))
    # Each half chose the other's threshold, so they are not independent: the interval counts only one
    # half's worth of people.
    gain = difference(proportion(found / 2, len(members) / 2), proportion(mistaken / 2, len(others) / 2))
    return Measurement((1 + gain.value) / 2, (1 + gain.low) / 2, (1 + gain.high) / 2)


def _share_above(scores: Floats, thresholds: Floats) -> Floats:
    return 1 - np.searchsorted(np.sort(scores), thresholds, side="right") / len(scores)
