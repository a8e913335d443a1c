"""Local recoding's compiled part: cut a set of rows in two, again and again, while both halves pass.

Each step takes the cut that leaves the least Loss. As in Mondrian, a cut lies between two values of one
column, near the median. A relaxed cut may also part the rows that share the median value, by their other
columns; it helps most in small sets, which have no other cut. Equal rows always stay together.

A column that is released as class means costs its variance within the classes, not its ranks. For it one
more cut is tried: the one that sets the two means furthest apart, which isolates a long tail.
"""

from typing import NamedTuple

import numpy as np

from leakspan.anonymise.compiled import Codes, compiled, inlined
from leakspan.anonymise.diversity import ValueTest, rows_to_lose, scratch_for
from leakspan.anonymise.tally import Flags
from leakspan.core.arrays import Floats, Integers

# What a class publishes for a column, and so what it costs.
RANGE, SET, ANCESTOR, MEAN = 0, 1, 2, 3

_CUTS_PER_COLUMN = 4
_NO_CUT = -1


class Space(NamedTuple):
    """The distinct rows, sorted by person. Each column's leaves are numbered in the order of its tree."""

    leaves: Codes  # (rows, columns), in one numbering for all columns
    points: Integers  # equal for rows with equal quasi-identifiers, and below the number of rows
    weights: Integers
    persons: Codes
    kinds: Integers  # (columns,)
    unit_costs: Floats  # (columns,): the column's weight, over its leaves less one
    labels: Codes  # (levels, leaves); a tree with fewer levels repeats its last
    spans: Codes  # (levels, leaves)
    scores: Floats  # (leaves,): for means, the standardised value; for ranges, a rank that skips at gaps


@compiled
def passing_points(space: Space, k: int, test: ValueTest) -> Flags:
    """The rows that already lie in a class that passes."""
    order = np.argsort(space.points, kind="mergesort").astype(np.uint32)
    passing, scratch, first = np.zeros(len(order), np.bool_), scratch_for(test), 0
    for stop in range(1, len(order) + 1):
        if stop == len(order) or space.points[order[stop]] != space.points[order[first]]:
            verdict = passes(order[first:stop], space, k, test, scratch)
            for row in order[first:stop]:
                passing[row] = verdict
            first = stop
    return passing


@compiled
def passes(rows: Codes, space: Space, k: int, test: ValueTest, scratch: Integers) -> bool:
    weights, people = np.empty(len(rows), np.int64), 0
    for entry, row in enumerate(rows):
        weights[entry] = space.weights[row]
        if len(space.persons):
            is_new = entry == 0 or space.persons[row] != space.persons[rows[entry - 1]]
            people += is_new * test.crowd_sizes[space.persons[row]]
        else:
            people += weights[entry]
    return people >= k and rows_to_lose(rows, weights, space.persons, test, scratch) == 0


@compiled
def partition(rows: Codes, stops: Integers, space: Space, k: int, test: ValueTest) -> Integers:
    """A class number for each of `rows`, and -1 for the others.

    `stops` end the parts of `rows` that are cut. Each part ascends, and passes as a whole.
    """
    classes, found = np.full(len(space.points), -1), 0
    scratch, marks = scratch_for(test), np.zeros(space.labels.shape[1], np.uint32)
    pending = [rows[stops[part - 1] if part else 0 : stops[part]] for part in range(len(stops))]
    while pending:
        rows = pending.pop()
        lower, upper = _best_halves(rows, space, k, test, scratch, marks)
        if len(lower):
            pending.append(lower)
            pending.append(upper)
        else:
            for row in rows:
                classes[row] = found
            found += 1
    return classes


@compiled
def _best_halves(
    rows: Codes, space: Space, k: int, test: ValueTest, scratch: Integers, marks: Codes
) -> tuple[Codes, Codes]:
    total = 0
    for row in rows:
        total += space.weights[row]
    if total < 2 * k:
        return rows[:0], rows[:0]
    columns = len(space.kinds)
    cuts = np.full(columns * _CUTS_PER_COLUMN, _NO_CUT)
    costs = np.full(len(cuts), np.inf)
    for column in range(columns):
        keys = _keys(rows, space, column)
        order = np.argsort(keys)
        ranked, ranked_keys = rows[order], keys[order]
        by_means = _cut_by_means(ranked, ranked_keys, space, column, k)
        for position, cut in enumerate((*_cuts(ranked, ranked_keys, space, k, total), by_means)):
            if cut != _NO_CUT:
                cuts[column * _CUTS_PER_COLUMN + position] = cut
                costs[column * _CUTS_PER_COLUMN + position] = _cost(rows, keys >= cut, space, marks)
    while costs.min() < np.inf:
        best = int(costs.argmin())
        above = _keys(rows, space, best // _CUTS_PER_COLUMN) >= cuts[best]
        lower, upper = rows[~above], rows[above]
        if passes(lower, space, k, test, scratch) and passes(upper, space, k, test, scratch):
            return lower, upper
        costs[best] = np.inf
    return rows[:0], rows[:0]


@compiled
def _keys(rows: Codes, space: Space, column: int) -> Integers:
    """The rows' order along one column, with ties broken by the other columns."""
    keys = np.empty(len(rows), np.int64)
    for entry, row in enumerate(rows):
        keys[entry] = np.int64(space.leaves[row, column]) * len(space.points) + space.points[row]
    return keys


@compiled
def _cuts(rows: Codes, keys: Integers, space: Space, k: int, total: int) -> tuple[int, int, int]:
    """Three cuts, each as the least of the ascending `keys` above it, that leave k rows on each side.

    They lie nearest the median: between two values; between two branches as high in the tree as can be;
    and between any two points, where the halves make as many classes of k as the whole could.
    """
    between_values = between_branches = relaxed = _NO_CUT
    value_rank = branch_rank = relaxed_rank = (total, total)
    below = 0
    for position in range(1, len(rows)):
        below += space.weights[rows[position - 1]]
        before, key = keys[position - 1], keys[position]
        if before == key or below < k or total - below < k:
            continue
        imbalance = abs(2 * below - total)
        wasted = _wasted(total, below, k)
        if (wasted, imbalance) < relaxed_rank:
            relaxed, relaxed_rank = key, (wasted, imbalance)
        height = _meeting_level(space, before // len(space.points), key // len(space.points))
        if height and (0, imbalance) < value_rank:
            between_values, value_rank = key, (0, imbalance)
        if height and (-height, imbalance) < branch_rank:
            between_branches, branch_rank = key, (-height, imbalance)
    return between_values, _NO_CUT if between_branches == between_values else between_branches, relaxed


@compiled
def _cut_by_means(rows: Codes, keys: Integers, space: Space, column: int, k: int) -> int:
    """The cut that explains most of the column's variance, of those that waste the fewest classes of k."""
    if space.kinds[column] != MEAN:
        return _NO_CUT
    total, total_sum = 0, 0.0
    for row in rows:
        total += space.weights[row]
        total_sum += space.weights[row] * space.scores[space.leaves[row, column]]
    cut, best_rank, below, below_sum = _NO_CUT, (total, 0.0), 0, 0.0
    for position in range(1, len(rows)):
        row = rows[position - 1]
        below += space.weights[row]
        below_sum += space.weights[row] * space.scores[space.leaves[row, column]]
        if keys[position - 1] != keys[position] and k <= below <= total - k:
            explained = below_sum**2 / below + (total_sum - below_sum) ** 2 / (total - below)
            rank = (_wasted(total, below, k), -explained)
            if rank < best_rank:
                cut, best_rank = keys[position], rank
    return cut


@inlined
def _wasted(total: int, below: int, k: int) -> int:
    """How many fewer classes of k the two halves can make than the whole."""
    return total // k - below // k - (total - below) // k


@compiled
def _meeting_level(space: Space, leaf: int, other: int) -> int:
    level = 0
    while space.labels[level, leaf] != space.labels[level, other]:
        level += 1
    return level


@compiled
def _cost(rows: Codes, above: Flags, space: Space, marks: Codes) -> float:
    """The sum of the cells' costs if the two halves were classes. `marks` is all 0 before and after."""
    columns = len(space.kinds)
    lowest, highest = np.full((2, columns), len(marks)), np.zeros((2, columns), np.int64)
    distinct, weight = np.zeros((2, columns), np.int64), np.zeros(2, np.int64)
    for entry, row in enumerate(rows):
        half = int(above[entry])
        weight[half] += space.weights[row]
        for column in range(columns):
            leaf = np.int64(space.leaves[row, column])
            if not marks[leaf] & (1 << half):
                marks[leaf] |= 1 << half
                distinct[half, column] += 1
                lowest[half, column] = min(lowest[half, column], leaf)
                highest[half, column] = max(highest[half, column], leaf)
    for row in rows:
        for column in range(columns):
            marks[space.leaves[row, column]] = 0
    cost = 0.0
    for half in range(2):
        for column in range(columns):
            if space.kinds[column] == MEAN:
                cost += _squared_deviations(rows, above == half, space, column)
                continue
            low, high = lowest[half, column], highest[half, column]
            if space.kinds[column] == RANGE:
                span = space.scores[high] - space.scores[low]
            elif space.kinds[column] == SET:
                span = distinct[half, column] - 1
            else:
                span = space.spans[_meeting_level(space, low, high), low]
            cost += weight[half] * span * space.unit_costs[column]
    return cost


@compiled
def _squared_deviations(rows: Codes, chosen: Flags, space: Space, column: int) -> float:
    weight, total, squares = 0, 0.0, 0.0
    for entry, row in enumerate(rows):
        if chosen[entry]:
            score = space.scores[space.leaves[row, column]]
            weight += space.weights[row]
            total += space.weights[row] * score
            squares += space.weights[row] * score**2
    return squares - total**2 / weight
