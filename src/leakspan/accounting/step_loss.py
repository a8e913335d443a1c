"""The privacy loss of one subsampled Gaussian step, put on a grid without understating it.

With N_m = N(m, σ²), one step is dominated by a pair of laws on the line (Zhu, Dong and Wang 2022;
Koskela, Jälkö and Honkela 2020):

    remove       P = (1−q)N_0 + qN_1    Q = N_0
    add          P = N_0                Q = (1−q)N_0 + qN_−1
    substitute   P = (1−q)N_0 + qN_1    Q = (1−q)N_0 + qN_−1

In each the loss ln P(x)/Q(x) rises with x, so an interval of losses is an interval of x.
"""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from leakspan.core.arrays import Floats


class Relation(Enum):
    """How the two data sets differ. Each value says whether the target person is in P, and whether in Q."""

    REMOVE = (True, False)
    ADD = (False, True)
    SUBSTITUTE = (True, True)


@dataclass(frozen=True)
class GriddedLoss:
    """Mass exp(log_masses[i]) at loss (first + i)·spacing, and exp(log_infinite) at infinity."""

    first: int
    spacing: float
    log_masses: Floats
    log_infinite: float

    @property
    def losses(self) -> Floats:
        return (self.first + np.arange(len(self.log_masses), dtype=np.float64)) * self.spacing


@dataclass(frozen=True)
class StepLoss:
    rate: float
    noise: float
    relation: Relation

    def extent(self, log_tail: float) -> tuple[float, float]:
        """Losses below and above which P has at most exp(log_tail) each."""
        reach = -float(ndtri_exp(log_tail)) * self.noise
        low, high = self._loss(np.array([-reach, reach + self.relation.value[0]]))
        return float(low), float(high)

    def variance(self) -> float:
        """The variance of the loss under P, roughly. It only steers the choice of a grid."""
        points = np.linspace(-8, 8, 161)
        density = np.exp(-(points**2) / 2)
        sampled = self.rate if self.relation.value[0] else 0.0
        losses = self._loss(np.concatenate([points * self.noise, points * self.noise + 1]))
        weights = np.concatenate([(1 - sampled) * density, sampled * density])
        return float(np.average((losses - np.average(losses, weights=weights)) ** 2, weights=weights))

    def on_grid(self, spacing: float, log_tail: float) -> GriddedLoss:
        """A loss distribution that dominates this one (Doroshenko et al. 2022, "connect the dots").

        Each cell's mass is split between its two edges so that its mass under P and under Q both stay
        the same. Merging the two parts gives the true pair back, so the true pair is a post-processing
        of this one. Mass below the grid moves up to it, and mass above the grid goes to infinity.
        """
        low, high = self.extent(log_tail)
        first = math.floor(low / spacing)
        edges = np.arange(first, math.floor(high / spacing) + 2, dtype=np.float64) * spacing
        in_p, in_q = self.relation.value
        with np.errstate(all="ignore"):
            cuts = np.concatenate([[-np.inf], self._inverse(edges), [np.inf]])
            absent = _log_normal_masses(cuts / self.noise)
            log_p = self._mixed(absent, cuts - 1) if in_p else absent
            log_q = self._mixed(absent, cuts + 1) if in_q else absent
            upper_share = np.expm1(edges[:-1] + log_q[1:-1] - log_p[1:-1]) / math.expm1(-spacing)
            upper_share = np.clip(np.nan_to_num(upper_share, nan=1.0), 0, 1)
            log_masses = np.logaddexp(
                np.concatenate([log_p[:1], log_p[1:-1] + np.log(upper_share)]),
                np.concatenate([log_p[1:-1] + np.log1p(-upper_share), [-np.inf]]),
            )
        return GriddedLoss(first, spacing, log_masses, float(log_p[-1]))

    @property
    def _log_unsampled(self) -> float:
        return math.log1p(-self.rate) if self.rate < 1 else -math.inf

    def _mixed(self, log_absent: Floats, shifted_cuts: Floats) -> Floats:
        log_present = _log_normal_masses(shifted_cuts / self.noise)
        return np.logaddexp(self._log_unsampled + log_absent, math.log(self.rate) + log_present)

    def _loss(self, x: Floats) -> Floats:
        in_p, in_q = self.relation.value
        return in_p * self._remove_loss(x) - in_q * self._remove_loss(-x)

    def _remove_loss(self, x: Floats) -> Floats:
        return np.logaddexp(self._log_unsampled, math.log(self.rate) + (x - 0.5) / self.noise**2)

    def _inverse(self, losses: Floats) -> Floats:
        match self.relation:
            case Relation.REMOVE:
                return self._remove_inverse(losses)
            case Relation.ADD:
                return -self._remove_inverse(-losses)
            case Relation.SUBSTITUTE:
                return self._substitute_inverse(losses)

    def _remove_inverse(self, losses: Floats) -> Floats:
        log_excess = losses + np.log(-np.expm1(np.minimum(self._log_unsampled - losses, 0)))
        x: Floats = self.noise**2 * (log_excess - math.log(self.rate)) + 0.5
        return x

    def _substitute_inverse(self, losses: Floats) -> Floats:
        """σ²(ℓ/2 + asinh((1−q)/q · sinh(ℓ/2) · e^(1/2σ²))), in logarithms against overflow."""
        size = np.abs(losses)
        log_sinh = size / 2 + np.log(-np.expm1(-size) / 2)
        log_argument = self._log_unsampled - math.log(self.rate) + log_sinh + 0.5 / self.noise**2
        asinh = np.logaddexp(log_argument, np.logaddexp(2 * log_argument, 0) / 2)
        x: Floats = self.noise**2 * np.sign(losses) * (size / 2 + asinh)
        return x


def _log_normal_masses(cuts: Floats) -> Floats:
    """ln of the standard normal mass between consecutive cuts, each from its nearer tail."""
    log_tails = log_ndtr(-np.abs(cuts))
    nearer = np.maximum(log_tails[:-1], log_tails[1:])
    farther = np.minimum(log_tails[:-1], log_tails[1:])
    masses: Floats = nearer + np.log(-np.expm1(farther - nearer))
    straddles = (cuts[:-1] < 0) & (cuts[1:] > 0)
    masses[straddles] = np.log1p(-np.exp(nearer[straddles]) - np.exp(farther[straddles]))
    masses[np.isnan(masses)] = -np.inf
    return masses
