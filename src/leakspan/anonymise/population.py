"""Risk when the table is a sample: of a known population table, or of so many people."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from leakspan.anonymise.tally import Tally, group_numbers, positions, sums
from leakspan.tables.cells import as_text

_LOG_THETA_RANGE = (-20.0, 40.0)
_EDGE = 1e-9


@dataclass(frozen=True)
class PopulationRisk:
    """Risks against a table of the whole population. A class has f people in the sample, and F there.

    `unlisted_classes` counts those with F < f. They are taken to have F = f, the riskiest case.
    """

    journalist_highest: float
    journalist_mean: float
    marketer: float
    unlisted_classes: int


@dataclass(frozen=True)
class PopulationUniques:
    """Two estimates of how many of `population` people are unique.

    Both are None if the table has no unique to start from, and Pitman's if its model does not fit.
    """

    population: int
    zayatz: float | None
    pitman: float | None
    theta: float | None
    alpha: float | None


def population_risk(table: Tally, population: Tally) -> PopulationRisk:
    """Values are matched as text, so the population must be generalised as the table is."""
    columns = []
    for name in table.qi:
        own, other = table.columns[name], population.columns[name]
        text = as_text(own.values)
        found = positions(as_text(other.values), text)
        columns.append(np.concatenate([own.codes, np.where(found < 0, len(text), found)[other.codes]]))
    groups = group_numbers(columns, len(columns[0]))
    here = table.people_in(groups[: table.frame.height])
    there = sums(groups[table.frame.height :], population.counts, len(here))[: len(here)]
    here, there = here[here > 0], there[here > 0]
    unlisted = int((there < here).sum())
    there = np.maximum(there, here)
    marketer = float((here / there).sum() / here.sum())
    return PopulationRisk(
        1 / int(there.min()), max(len(here) / int(there.sum()), marketer), marketer, unlisted
    )


def population_uniques(class_sizes: Mapping[int, int], population: int) -> PopulationUniques:
    zayatz = _zayatz(class_sizes, population)
    fit = _fit_pitman(class_sizes)
    if fit is None:
        return PopulationUniques(population, zayatz, None, None, None)
    theta, alpha = fit
    # Γ(θ + 1) / Γ(θ + α) is a rising factorial, which stays accurate for a large θ.
    pitman = population**alpha * float(special.poch(theta + alpha, 1 - alpha))
    return PopulationUniques(population, zayatz, min(pitman, population), theta, alpha)


def _sample_size(class_sizes: Mapping[int, int]) -> int:
    return sum(size * classes for size, classes in class_sizes.items())


def _zayatz(class_sizes: Mapping[int, int], population: int) -> float | None:
    """Sample uniques, scaled up, times the chance that a sample unique is a population unique."""
    uniques, sample = class_sizes.get(1, 0), _sample_size(class_sizes)
    if not uniques:
        return None
    # A group of i has exactly one member sampled with chance i · n/N · P(the other i - 1 are all left out).
    others = np.arange(max(class_sizes) - 1)
    left_out = np.cumprod([1.0, *np.maximum(population - sample - others, 0) / (population - 1 - others)])
    lookalikes = sum(classes * size * left_out[size - 1] for size, classes in class_sizes.items())
    return float(uniques * population / sample * uniques / lookalikes)


def _fit_pitman(class_sizes: Mapping[int, int]) -> tuple[float, float] | None:
    """θ and α of greatest likelihood. There are none when all rows are unique, or none is."""
    sample, classes = _sample_size(class_sizes), sum(class_sizes.values())
    if classes == sample or 1 not in class_sizes:
        return None
    sizes, frequencies = np.array(list(class_sizes.items()), np.float64).T
    ranks = np.arange(1, classes)

    def negative_log_likelihood(point: tuple[float, float]) -> tuple[float, list[float]]:
        theta, alpha = math.exp(point[0]), point[1]
        openings = theta + ranks * alpha
        likelihood = (
            np.log(openings).sum()
            - (special.gammaln(sample - 1) - special.betaln(theta + 1, sample - 1))
            + frequencies @ (special.gammaln(sizes - alpha) - special.gammaln(1 - alpha))
        )
        by_theta = (1 / openings).sum() - special.digamma(theta + sample) + special.digamma(theta + 1)
        by_alpha = (ranks / openings).sum() + frequencies @ (
            special.digamma(1 - alpha) - special.digamma(sizes - alpha)
        )
        return -likelihood, [-by_theta * theta, -by_alpha]

    best = optimize.minimize(
        negative_log_likelihood,
        [math.log(classes), 0.5],
        jac=True,
        method="L-BFGS-B",
        bounds=[_LOG_THETA_RANGE, (_EDGE, 1 - _EDGE)],
        options={"ftol": 1e-15, "gtol": 1e-8},
    )
    return (math.exp(best.x[0]), float(best.x[1])) if math.isfinite(best.fun) else None
