"""Compiled passes over a partition of the distinct rows into equivalence classes.

A partition lists entries, class after class. An entry is one distinct row with a weight; it also stands
for the rows that differ from it only in columns already generalised alike. Within a class the entries
keep the order of the distinct rows, which are sorted by person first.
"""

from typing import NamedTuple

import numpy as np

from leakspan.anonymise.compiled import Codes, compiled, inlined
from leakspan.anonymise.diversity import ALL_ROWS, ValueTest, rows_to_lose, scratch_for
from leakspan.core.arrays import Integers


class Columns(NamedTuple):
    """The distinct rows, with the columns in the order in which they are fixed.

    The leaves of all hierarchies share one numbering. `tails[j]` is above 0, and equal for rows that
    agree on all that comes after column j. `persons` is empty when every row is another person.
    """

    leaves: Codes  # (columns, rows)
    tails: Codes  # (columns, rows)
    labels: Codes  # (levels, leaves)
    spans: Codes  # (levels, leaves)
    persons: Codes
    crowd_sizes: Integers  # (persons,)


class Partition(NamedTuple):
    """`costs[j]` sums, over the rows kept, the other leaves under their label in column j."""

    rows: Codes
    weights: Integers
    starts: Integers
    costs: Integers
    suppressed: int


@compiled
def split(
    parent: Partition, columns: Columns, levels: Integers, depth: int, width: int, k: int, allowed: int
) -> Partition:
    """Split every class by column `depth` at its level, which has `width` labels; drop those under k.

    Gives up as soon as more than `allowed` rows are suppressed; only `suppressed` then has a meaning.
    """
    leaves, tails, persons = columns.leaves[depth], columns.tails[depth], columns.persons
    labels, spans, crowd_sizes = (
        columns.labels[levels[depth]],
        columns.spans[levels[depth]],
        columns.crowd_sizes,
    )
    # The second half takes the entries of the classes that are dropped.
    rows, weights = np.empty(2 * len(parent.rows), np.uint32), np.empty(2 * len(parent.rows), np.int64)
    starts, costs = np.empty(len(parent.rows) + 1, np.int64), parent.costs.copy()
    suppressed, classes, filled = parent.suppressed, 0, 0
    weight, people, entries = np.zeros(width, np.int64), np.zeros(width, np.int64), np.zeros(width, np.int64)
    place, seen = np.empty(width, np.uint32), np.empty(width + 1, np.uint32)
    latest_tail, latest_person = np.zeros(width, np.uint32), np.zeros(width, np.uint32)
    example = np.empty(width, np.uint32)

    # The inner loops add comparisons up where they could branch: which way a branch goes is unpredictable.
    for group in range(len(parent.starts) - 1):
        first, stop, found = np.uint32(parent.starts[group]), np.uint32(parent.starts[group + 1]), 0
        for entry in range(first, stop):
            row = parent.rows[entry]
            leaf = leaves[row]
            label = labels[leaf]
            seen[found] = label
            found += weight[label] == 0
            weight[label] += parent.weights[entry]
            entries[label] += tails[row] != latest_tail[label]
            latest_tail[label], example[label] = tails[row], leaf
            if len(persons):
                people[label] += (persons[row] + 1 != latest_person[label]) * crowd_sizes[persons[row]]
                latest_person[label] = persons[row] + 1

        lost = 0
        for position in range(found):
            label = seen[position]
            if (people[label] if len(persons) else weight[label]) < k:
                lost += weight[label]
                place[label] = len(parent.rows)
            else:
                costs[depth] += weight[label] * spans[example[label]]
                starts[classes] = place[label] = filled
                classes, filled = classes + 1, filled + entries[label]
            weight[label] = people[label] = entries[label] = latest_tail[label] = latest_person[label] = 0
        if lost:
            suppressed += lost
            if suppressed > allowed:
                break
            _refund(costs, columns, levels[:depth], parent.rows[first], lost)

        for entry in range(first, stop):
            row = parent.rows[entry]
            label = labels[leaves[row]]
            is_new = tails[row] != latest_tail[label]
            place[label] += is_new
            weight[label] = weight[label] * (not is_new) + parent.weights[entry]
            rows[place[label] - np.uint32(1)], weights[place[label] - np.uint32(1)] = row, weight[label]
            latest_tail[label] = tails[row]
        for position in range(found):
            weight[seen[position]] = latest_tail[seen[position]] = 0

    starts[classes] = filled
    return Partition(rows[:filled], weights[:filled], starts[: classes + 1], costs, suppressed)


@compiled
def without_failing(
    parent: Partition, columns: Columns, levels: Integers, test: ValueTest, allowed: int, final: bool
) -> Partition:
    """Drop the classes that fail `test`; unless `final`, only those of which no part could pass.

    `levels` are those of the columns fixed. Gives up like `split`, counting the rows that the failing
    classes still kept are bound to lose.
    """
    rows, weights = np.empty_like(parent.rows), np.empty_like(parent.weights)
    starts, costs = np.zeros_like(parent.starts), parent.costs.copy()
    suppressed, doomed, classes = parent.suppressed, 0, 0
    scratch, persons = scratch_for(test), columns.persons
    for group in range(len(parent.starts) - 1):
        first, stop = parent.starts[group], parent.starts[group + 1]
        to_lose = rows_to_lose(parent.rows[first:stop], parent.weights[first:stop], persons, test, scratch)
        if to_lose == ALL_ROWS or (final and to_lose):
            lost = parent.weights[first:stop].sum()
            suppressed += lost
            _refund(costs, columns, levels, parent.rows[first], lost)
        else:
            doomed += 0 if len(persons) else to_lose
            shift = starts[classes] - first
            for entry in range(first, stop):
                rows[entry + shift], weights[entry + shift] = parent.rows[entry], parent.weights[entry]
            classes += 1
            starts[classes] = stop + shift
        if suppressed + doomed > allowed:
            suppressed += doomed
            break
    filled = starts[classes]
    return Partition(rows[:filled], weights[:filled], starts[: classes + 1], costs, suppressed)


@inlined
def _refund(costs: Integers, columns: Columns, levels: Integers, row: int, lost: int) -> None:
    for column in range(len(levels)):
        costs[column] -= lost * columns.spans[levels[column], columns.leaves[column, row]]


@compiled
def squared_sizes(partition: Partition) -> int:
    total = 0
    for group in range(len(partition.starts) - 1):
        total += partition.weights[partition.starts[group] : partition.starts[group + 1]].sum() ** 2
    return total


@compiled
def least_discernibility(partition: Partition, suffix_groups: Codes, k: int, sizes: Integers) -> int:
    """A lower bound on discernibility: rows of a class with equal `suffix_groups` are never separated.

    `sizes` is working space, all 0 before and after.
    """
    total = 0
    for group in range(len(partition.starts) - 1):
        entries = range(np.uint32(partition.starts[group]), np.uint32(partition.starts[group + 1]))
        for entry in entries:
            sizes[suffix_groups[partition.rows[entry]]] += partition.weights[entry]
        for entry in entries:
            own = suffix_groups[partition.rows[entry]]
            total += sizes[own] * max(sizes[own], k)
            sizes[own] = 0
    return total
