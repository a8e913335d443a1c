"""Keeps a class's mean from being one person's amount.

If the rest of a class have no value, its mean is hers. If they all have the usual one, such as 0, the mean
times the size of the class gives hers. As in the threshold rule of statistical offices, at least three people
must therefore stand behind each mean, or k if that is less.
"""

import numpy as np

from leakspan.anonymise.tally import examples, group_numbers
from leakspan.core.arrays import Floats, Integers

FEWEST_PEOPLE = 3
_USUAL_SHARE = 0.1


def pooled(
    numbers: Floats, usual: float, classes: Integers, counts: Integers, persons: Integers | None, k: int
) -> Floats:
    """The numbers, where those of a class with too few holders are averaged with the nearest class's.

    The column's total is kept, unless the whole column has too few holders: they then lose their values.
    Whoever has the `usual` value is no holder.
    """
    fewest = min(k, FEWEST_PEOPLE)
    held = np.flatnonzero(~np.isnan(numbers) & (numbers != usual))
    if not len(held):
        return numbers
    values, weights, result = numbers[held], counts[held], numbers.copy()

    def means(pools: Integers) -> Floats:
        return np.bincount(pools, values * weights) / np.bincount(pools, weights)

    def people(pools: Integers) -> Floats | Integers:
        if persons is None:
            return np.bincount(pools, weights)
        return np.bincount(pools[examples(group_numbers([pools, persons[held]], len(held)))])

    own = group_numbers([classes[held]], len(held))
    own = pools = np.argsort(np.argsort(means(own), kind="stable"))[own]
    while (thin := people(pools) < fewest).any():
        if len(thin) == 1:
            result[held] = usual
            return result
        gaps = np.diff(means(pools))
        goes_down = np.append(False, gaps <= np.append(gaps[1:], np.inf))
        joined = (thin & goes_down)[1:] | (thin & ~goes_down)[:-1]
        pools = np.append(0, np.cumsum(~joined))[pools]
    shared = (np.bincount(pools[examples(own)]) > 1)[pools]
    result[held[shared]] = means(pools)[pools[shared]]
    return result


def usual_value(numbers: Floats, counts: Integers, k: int) -> float:
    """The commonest value, if an attacker could well presume it of the others in a class. Otherwise NaN."""
    present = ~np.isnan(numbers)
    values, places = np.unique(numbers[present], return_inverse=True)
    rows = np.bincount(places, counts[present], 1)
    is_usual = rows.max() >= max(k - 1, 2, _USUAL_SHARE * rows.sum())
    return float(values[rows.argmax()]) if is_usual else np.nan
