"""The compiled test of one equivalence class for l-diversity and t-closeness, as both searches use it.

`measures` defines both, also for people who hold several values.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakspan.anonymise.compiled import Codes, compiled, inlined
from leakspan.anonymise.distributions import Distribution
from leakspan.anonymise.models import TOLERANCE, Distance, Diversity, Requirements
from leakspan.anonymise.tally import Tally
from leakspan.core.arrays import Floats, Integers

# Half of what the measures allow, so that their own rounding cannot reject what passed here.
_SLACK = TOLERANCE / 2
_SPARSE = 64
ALL_ROWS = 2**62


class ValueTest(NamedTuple):
    """The sensitive columns and what is asked of them. A demand that is not made is 0 or infinite.

    Arrays are padded to the largest column. The equal distance is the hierarchical one with one level.
    """

    codes: NDArray[np.int32]  # (columns, rows); -1 does not count
    crowd_sizes: Integers  # (persons,)
    value_counts: Integers  # (columns,)
    level_counts: Integers  # (columns,)
    labels: Integers  # (columns, levels, values)
    shares: Floats  # (columns, levels, labels): P
    prevalence: Floats  # (columns, values)
    cumulative: Floats  # (columns, values)
    running: Floats  # (columns, values + 1): sums of `cumulative`
    least_values: int
    least_entropy: float
    c: float
    t: float
    ordered: bool


def value_test(
    table: Tally, references: Mapping[str, Distribution], required: Requirements, order: Integers
) -> ValueTest:
    """The test for the distinct rows of `table`, taken in `order`."""
    names = table.sensitive if required.about_values else ()
    chosen = [references[name] for name in names]
    most_values = max((len(reference.values) for reference in chosen), default=0)
    most_levels = max((len(reference.levels) for reference in chosen), default=0)
    labels = np.zeros((len(names), most_levels, most_values), np.int64)
    shares, cumulative = np.zeros(labels.shape), np.ones((len(names), most_values))
    prevalence = np.zeros(cumulative.shape)
    codes = np.empty((len(names), len(order)), np.int32)
    for column, (name, reference) in enumerate(zip(names, chosen, strict=True)):
        codes[column] = reference.codes(table, name)[order]
        cumulative[column, : len(reference.values)] = np.cumsum(reference.counts) / sum(reference.counts)
        prevalence[column, : len(reference.values)] = reference.prevalence
        for level, groups in enumerate(reference.levels):
            labels[column, level, : len(groups)] = groups
            shares[column, level] = np.bincount(groups, reference.shares, most_values)
    by_entropy = required.l is not None and required.l_kind is Diversity.ENTROPY
    return ValueTest(
        codes=codes,
        crowd_sizes=table.crowd_sizes,
        value_counts=np.array([len(reference.values) for reference in chosen], np.int64),
        level_counts=np.array([len(reference.levels) for reference in chosen], np.int64),
        labels=labels,
        shares=shares,
        prevalence=prevalence,
        cumulative=cumulative,
        running=np.hstack([np.zeros((len(names), 1)), np.cumsum(cumulative, axis=1)]),
        least_values=required.least_values,
        least_entropy=math.log(required.l or 1) if by_entropy else 0.0,
        c=math.inf if required.c is None else float(required.c),
        t=math.inf if required.t is None else float(required.t),
        ordered=required.t_distance is Distance.ORDERED,
    )


@compiled
def scratch_for(test: ValueTest) -> Integers:
    """Working room for `rows_to_lose`, which leaves it fit for the next call."""
    return np.zeros((4, test.cumulative.shape[1] + 1), np.int64)


@compiled
def rows_to_lose(rows: Codes, weights: Integers, persons: Codes, test: ValueTest, scratch: Integers) -> int:
    """A lower bound on the rows that must be suppressed from this class, however it is split.

    It is 0 if the class passes, and ALL_ROWS if no part of it can.

    Classes that pass also pass when merged, so a failing class loses at least one row. With too few values it
    loses all. Each distance is convex and at most 1, so a class at distance d that loses a share r of its
    rows has d ≤ (1 - r)·t + r.

    If there are `persons`, by whom the rows are sorted, one person may be in several parts of a class. Counts
    then do not add up, and every part may pass though the class fails. So only ALL_ROWS says anything about
    the parts. It is returned only for too few values, or too few people with a value, and no part has more of
    either.
    """
    people, seen, latest_person, merged = scratch[0], scratch[1], scratch[2], scratch[3]
    most = 0
    for column in range(len(test.codes)):
        found = total = size = 0
        previous = -1
        for entry in range(len(rows)):
            value = test.codes[column, rows[entry]]
            if value < 0:
                continue
            weight = weights[entry]
            if len(persons):
                person = int(np.int64(persons[rows[entry]]))
                weight = (people[value] == 0 or latest_person[value] != person) * test.crowd_sizes[person]
                size += (person != previous) * test.crowd_sizes[person]
                latest_person[value] = previous = person
            seen[found] = value
            found += people[value] == 0
            people[value] += weight
            total += weight
        size = size if len(persons) else total
        if min(found, size) < test.least_values:
            most = ALL_ROWS
        elif size < total:
            most = max(most, int(not _passes_by_people(people, seen[:found], size, test, column)))
        elif not _is_even_enough(people, seen[:found], total, test):
            most = max(most, 1)
        if test.t < 1 and found:
            if test.ordered:
                distance = _ordered_distance(people, seen[:found], total, test, column)
            else:
                distance = _mean_variation(people, seen[:found], total, test, column, merged)
            if distance > test.t + _SLACK:
                most = max(most, 1, int(total * (distance - test.t - TOLERANCE) / (1 - test.t)))
        for position in range(found):
            people[seen[position]] = 0
    return most


@compiled
def _passes_by_people(people: Integers, values: Integers, size: int, test: ValueTest, column: int) -> bool:
    """For `size` people of whom some hold several values: l, and t's bound on the share with each value."""
    for value in values:
        if people[value] / size - test.prevalence[column, value] > test.t + _SLACK:
            return False
    uneven, used, left = -np.sort(-people[values]), 0, size
    while left:
        uneven[used] = min(uneven[used], left)
        left -= uneven[used]
        used += 1
    return used >= test.least_values and _is_even_enough(uneven, np.arange(used), size, test)


@inlined
def _is_even_enough(people: Integers, values: Integers, total: int, test: ValueTest) -> bool:
    """Entropy l or recursive l, if either is asked for."""
    if test.c < math.inf:
        ascending = np.sort(people[values])
        return bool(ascending[-1] / ascending[: len(values) - test.least_values + 1].sum() < test.c)
    if test.least_entropy == 0:
        return True
    weighted_logs = 0.0
    for value in values:
        if people[value] > 1:
            weighted_logs += people[value] * math.log(people[value])
    return math.log(total) - weighted_logs / total >= test.least_entropy - _SLACK


@inlined
def _mean_variation(
    people: Integers, values: Integers, total: int, test: ValueTest, column: int, merged: Integers
) -> float:
    excess = 0.0
    for level in range(test.level_counts[column]):
        for value in values:
            merged[test.labels[column, level, value]] += people[value]
        for value in values:
            label = test.labels[column, level, value]
            excess += max(merged[label] / total - test.shares[column, level, label], 0.0)
            merged[label] = 0
    return float(excess / test.level_counts[column])


@inlined
def _ordered_distance(people: Integers, values: Integers, total: int, test: ValueTest, column: int) -> float:
    """The area between the cumulative distributions, over m - 1.

    Among many values, it is taken one flat stretch of the class's own distribution at a time.
    """
    count, area, reached = test.value_counts[column], 0.0, 0
    if count < _SPARSE * len(values):
        for value in range(count):
            reached += people[value]
            area += abs(reached - total * test.cumulative[column, value])
        return float(area / total / max(count - 1, 1))
    values, running = np.sort(values), test.running[column]
    area = running[values[0]]
    for position, first in enumerate(values):
        stop = values[position + 1] if position + 1 < len(values) else count
        reached += people[first]
        own = reached / total
        crossing = first + np.searchsorted(test.cumulative[column, first:stop], own)
        area += own * (2 * crossing - first - stop) + running[first] + running[stop] - 2 * running[crossing]
    return float(area / max(count - 1, 1))
