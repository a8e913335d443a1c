"""Risk in a survey, whose weights say how many people each respondent stands for."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.tally import Tally, group_numbers
from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.tables import cells

_NODES = 200


@dataclass(frozen=True)
class SurveyRisk:
    """Estimates from the column `weight`, for an attacker who does not know who answered.

    A class has f respondents, whose weights add up to an estimate of its F people in the `population`.
    `highest` and `mean` are over the respondents' chances of being picked, and `expected_matches` is their
    sum. `expected_uniques` is how many respondents are expected to be alone in the population.
    """

    weight: str
    population: float
    highest: float
    mean: float
    expected_matches: float
    expected_uniques: float


def survey_risk(table: Tally, weight: str) -> SurveyRisk:
    """Benedetti and Franconi's (1998) individual risk: the mean of 1/F, if F - f is negative binomial.

    Everyone stands at least for herself, so a weight that is missing or below 1 counts as 1. A person with
    several weights in a class has the lowest. Both can only raise the risk.
    """
    stated = table.frame[weight]
    numbers = stated if stated.dtype.is_numeric() else cells.numbers(cells.as_text(stated), cells.Spelling())
    if numbers.count() < stated.count() or not numbers.count() or (numbers < 0).any():
        raise InputError(f"The survey weight {weight!r} must hold numbers of 0 or more, and does not.")
    weights = np.fmax(numbers.cast(pl.Float64).to_numpy(), 1)
    classes = table.groups(table.qi)
    if table.person is None:
        totals = np.bincount(classes, weights * table.counts)
    else:
        persons = table.columns[table.person].codes
        order = np.argsort(weights)
        first = order[np.unique(group_numbers([classes, persons], len(classes))[order], return_index=True)[1]]
        totals = np.bincount(classes[first], weights[first] * table.crowd_sizes[persons[first]])
    sizes = table.people_in(classes)
    sampled = sizes / totals
    risks = _mean_inverse(sizes, sampled)
    matches = float(risks @ sizes)
    uniques = float(sampled[sizes == 1].sum())
    return SurveyRisk(
        weight, float(totals.sum()), float(risks.max()), matches / int(sizes.sum()), matches, uniques
    )


def _mean_inverse(sizes: Integers, sampled: Floats) -> Floats:
    """E[1/F] for classes of f respondents, who are a share p of their weights.

    It is the integral of E[t^F] / t over (0, 1). A change of variable gives the integral over x > 0 of
    p e^(-x) / (p + (1 - p) e^(-x/f)) / f, which is smooth for every f and p.
    """
    pairs, places = np.unique(np.column_stack([sizes, sampled]), axis=0, return_inverse=True)
    f, p = pairs.T
    nodes, widths = np.polynomial.legendre.leggauss(_NODES)
    total = np.zeros(len(pairs))
    for x, width in zip(25 * (nodes + 1), 25 * widths, strict=True):
        total += width * np.exp(-x) * p / (p + (1 - p) * np.exp(-x / f))
    risks: Floats = total / f
    return risks[places.ravel()]
