"""Membership scores, from the log-odds that models give to each person's true label.

`attacked` holds the attacked model's log-odds, one per person. `odds` holds the reference models', one row
per reference, and `held` says which people each reference was trained on.

LiRA is from Carlini et al. (2022), and RMIA from Zarifzadeh, Liu and Shokri (2024). No score is told who is
a member.
"""

import numpy as np
from scipy import special, stats

from leakspan.audit.inference.population import Mask
from leakspan.audit.inference.results import MembershipMethod
from leakspan.core.arrays import Floats
from leakspan.training.evaluation import area_under_curve

# A person's own variance is averaged with the pooled variance, which weighs as much as this many
# references.
_POOLED_WEIGHT = 8
_LEAST_VARIANCE = 1e-12
_RMIA_A_TRIED = np.linspace(0, 1, 11)


def reference_scores(attacked: Floats, odds: Floats, held: Mask, a: float) -> dict[MembershipMethod, Floats]:
    return {
        MembershipMethod.LIRA_ONLINE: lira_online(attacked, odds, held),
        MembershipMethod.LIRA_OFFLINE: lira_offline(attacked, odds, held),
        MembershipMethod.RMIA_ONLINE: rmia_online(attacked, odds, held),
        MembershipMethod.RMIA_OFFLINE: rmia_offline(attacked, odds, held, a),
    }


def normal_fit(odds: Floats, among: Mask) -> tuple[Floats, Floats]:
    """Each person's mean and variance over the references `among`. With few of them, variances are pooled."""
    mean = odds.mean(axis=0, where=among)
    squares = np.sum((odds - mean) ** 2, axis=0, where=among)
    freedom = np.broadcast_to(among, odds.shape).sum(axis=0) - 1
    pooled = squares.sum() / freedom.sum() if freedom.any() else odds.var(axis=0).mean()
    return mean, np.maximum((squares + _POOLED_WEIGHT * pooled) / (freedom + _POOLED_WEIGHT), _LEAST_VARIANCE)


def lira_online(attacked: Floats, odds: Floats, held: Mask) -> Floats:
    """The log-likelihood ratio of the answer, between models trained with the person and without."""
    inside, outside = (
        stats.norm.logpdf(attacked, mean, np.sqrt(variance))
        for mean, variance in (normal_fit(odds, held), normal_fit(odds, ~held))
    )
    ratio: Floats = inside - outside
    return ratio


def lira_offline(attacked: Floats, odds: Floats, held: Mask) -> Floats:
    """By how many standard deviations the answer is more confident than without the person in training."""
    mean, variance = normal_fit(odds, ~held)
    return (attacked - mean) / np.sqrt(variance)


def rmia_online(attacked: Floats, odds: Floats, held: Mask) -> Floats:
    shares = special.expit(odds)
    return _share_dominated(
        attacked, (shares.mean(axis=0, where=held) + shares.mean(axis=0, where=~held)) / 2
    )


def rmia_offline(attacked: Floats, odds: Floats, held: Mask, a: float) -> Floats:
    """Uses only references without the person. Where they give p, one with the person is assumed to give a·p
    + 1 − a.
    """
    outside = special.expit(odds).mean(axis=0, where=~held)
    return _share_dominated(attacked, ((1 + a) * outside + 1 - a) / 2)


def tuned_a(odds: Floats, held: Mask) -> float:
    """The a with which the other references best attack the first, whose members are known."""

    def area(a: float) -> float:
        return area_under_curve(rmia_offline(odds[0], odds[1:], held[1:], a), held[0])

    return round(float(max(_RMIA_A_TRIED, key=area)), 1)


def _share_dominated(attacked: Floats, expected: Floats) -> Floats:
    """The share of the population, here the whole pool, whose likelihood ratio is under the person's."""
    ratios = special.log_expit(attacked) - np.log(np.maximum(expected, np.finfo(np.float64).tiny))
    shares: Floats = np.searchsorted(np.sort(ratios), ratios, side="left") / len(ratios)
    return shares
