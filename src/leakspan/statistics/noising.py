"""The private step: noise is added here, once, in the calling process. The rest is post-processing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leakspan.core.randomness import Randomness
from leakspan.mechanisms.noise import discrete_gaussian, discrete_laplace
from leakspan.statistics.aggregates import Aggregates, Parts
from leakspan.statistics.measures import HEADCOUNT, Measure, Quantile
from leakspan.statistics.plan import GroupKey
from leakspan.statistics.pricing import Law, Mechanism, Noise
from leakspan.statistics.quantiles import draw_quantile

ALPHA = 0.05


@dataclass(frozen=True)
class Noisy:
    """The groups that may be published, and for each measure the noisy parts of each.

    A quantile's parts are grid points: its value, then the ends of an interval of level 1 − `alpha`.
    """

    keys: Sequence[GroupKey]
    parts: Mapping[Measure, Sequence[Parts]]
    alpha: float


def add_noise(
    mechanism: Mechanism,
    exact: Aggregates,
    randomness: Randomness,
    *,
    simultaneous: bool = False,
    alpha: float = ALPHA,
) -> Noisy:
    kept = _selected(mechanism, exact, randomness)
    figures = len(kept) * len(mechanism.plan.aggregates)
    alpha = alpha / max(1, figures) if simultaneous else alpha
    parts: dict[Measure, list[Parts]] = {}
    for measure, noise in mechanism.noises.items():
        if isinstance(measure, Quantile):
            histograms = exact.histograms[measure]
            parts[measure] = [draw_quantile(measure, histograms[at], noise, alpha, randomness) for at in kept]
        else:
            draws = iter(_draws(noise, len(kept) * measure.reach.parts, randomness))
            totals = exact.totals[measure]
            parts[measure] = [tuple(part + next(draws) for part in totals[at]) for at in kept]
    return Noisy([exact.keys[at] for at in kept], parts, alpha)


def _selected(mechanism: Mechanism, exact: Aggregates, randomness: Randomness) -> Sequence[int]:
    """The positions of the groups to publish. The noisy counts are not reused: selection biases them."""
    selection = mechanism.selection
    if selection is None:
        return range(len(exact.keys))
    draws = _draws(selection.noise, len(exact.keys), randomness)
    headcounts = enumerate(exact.totals[HEADCOUNT])
    return [at for at, (people,) in headcounts if people + draws[at] >= selection.threshold]


def _draws(noise: Noise, count: int, randomness: Randomness) -> list[int]:
    if noise.law is Law.GAUSSIAN:
        return discrete_gaussian(noise.scale**2, count, randomness)
    return discrete_laplace(noise.scale, count, randomness)
