"""The lattice of full-domain generalisations, laid out for the compiled passes, and its scores."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from leakspan.anonymise.compiled import Codes
from leakspan.anonymise.distributions import Distribution
from leakspan.anonymise.diversity import value_test
from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.models import Metric, Requirements
from leakspan.anonymise.partitions import (
    Columns,
    Partition,
    least_discernibility,
    split,
    squared_sizes,
    without_failing,
)
from leakspan.anonymise.steering import UNSTEERED, Steering
from leakspan.anonymise.tally import Tally, group_numbers, stable_order, sums
from leakspan.core.arrays import Integers

# The fixed cost of one pass, counted as a number of entries read.
_PASS_OVERHEAD = 2_000
# So few nodes lie below the last columns that pruning them by l or t costs more than it saves.
_UNTESTED_COLUMNS = 4


class Lattice:
    """Fixes the columns one at a time, in the order of `names`, and counts the entries read in `work`.

    A score is a whole number that rises with the metric, so that ties are exact: discernibility itself,
    or the product of the numerators of each column's 1 + wL, where w is its weight.
    """

    def __init__(
        self,
        table: Tally,
        hierarchies: Mapping[str, Hierarchy],
        references: Mapping[str, Distribution],
        required: Requirements,
        metric: Metric,
        allowed: int,
        steering: Steering = UNSTEERED,
    ) -> None:
        self.names = sorted(table.qi, key=lambda name: (-hierarchies[name].top, -hierarchies[name].leaves))
        trees = [hierarchies[name] for name in self.names]
        leaves = [
            tree.leaves_of(table.columns[name].values)[table.columns[name].codes]
            for name, tree in zip(self.names, trees, strict=True)
        ]
        payload = [] if table.person is None else [table.person]
        payload += table.sensitive if required.about_values else ()
        self._columns, order = _laid_out(table, payload, leaves, trees)
        self._order = order
        self._suffix_groups = (
            _suffix_groups([codes[order] for codes in leaves]) if metric is Metric.DISCERNIBILITY else []
        )
        self._suffix_sizes = np.zeros(len(order), np.int64)
        self._test = value_test(table, references, required, order)
        # Before the last column, failing entropy l or recursive l proves the loss of only one row per class,
        # which is not worth the cost of testing them.
        self._early_test = self._test._replace(least_entropy=0.0, c=math.inf) if allowed else self._test
        self._about_values = required.about_values
        self._k, self._metric, self._rows = required.k, metric, table.rows
        self._widths = [[len(level.values) for level in tree.groups] for tree in trees]
        self._others = [max(tree.leaves - 1, 1) for tree in trees]
        self._plain_costs = [
            (tree.spans @ sums(codes, table.counts, tree.leaves)).tolist()
            for tree, codes in zip(trees, leaves, strict=True)
        ]
        self.allowed = allowed
        ranges = [steering.allowed(name, hierarchies[name]) for name in self.names]
        self.bottoms, self.tops = [least for least, _ in ranges], [most for _, most in ranges]
        weights = [steering.weight(name) for name in self.names]
        self._numerators = [weight.numerator for weight in weights]
        self._untouched = [
            weight.denominator * table.rows * others
            for weight, others in zip(weights, self._others, strict=True)
        ]
        self.work = 0
        self.whole = Partition(
            rows=np.arange(len(order), dtype=np.uint32),
            weights=table.counts[order],
            starts=np.array([0, len(order)]),
            costs=np.zeros(len(trees), np.int64),
            suppressed=0,
        )

    def fixed(self, parent: Partition, levels: Integers, depth: int, allowed: int) -> Partition | None:
        """`parent` split by one more column, without the classes that no further split could save.

        None if that suppresses more than `allowed` rows: then so does every finer node.
        """
        self.work += len(parent.rows) + _PASS_OVERHEAD
        width = self._widths[depth][levels[depth]]
        child = split(parent, self._columns, levels, depth, width, self._k, allowed)
        worth_testing = self._about_values and width > 1 and len(levels) - depth > _UNTESTED_COLUMNS
        if worth_testing and child.suppressed <= allowed:
            child = self._tested(child, levels[: depth + 1], allowed, final=False)
        return child if child.suppressed <= allowed else None

    def settled(self, partition: Partition, levels: Integers, allowed: int) -> Partition | None:
        """With every column fixed, drop the classes that fail l or t."""
        if self._about_values:
            partition = self._tested(partition, levels, allowed, final=True)
        return partition if partition.suppressed <= allowed else None

    def _tested(self, partition: Partition, levels: Integers, allowed: int, *, final: bool) -> Partition:
        self.work += len(partition.rows) + _PASS_OVERHEAD
        test = self._test if final else self._early_test
        return without_failing(partition, self._columns, levels, test, allowed, final)

    def examples(self, partition: Partition) -> Integers:
        """For each class, one of its rows in the tally."""
        return self._order[partition.rows[partition.starts[:-1]]]

    def score(self, partition: Partition) -> int:
        """The score with every column fixed. Dropping more classes can only raise it."""
        if self._metric is Metric.DISCERNIBILITY:
            return squared_sizes(partition) + self._rows * partition.suppressed
        return self.bound(partition, len(self.tops))

    def bound(self, partition: Partition, depth: int, level: int | None = None) -> int:
        """A lower bound on the score of every node below `partition`, which has `depth` columns fixed.

        With `level`, it is for the nodes that have the next column at that level.

        Rows once suppressed stay so, and suppressing a row never costs less than keeping it. Under
        discernibility a kept row costs at least k, and at least the number of rows that no remaining column
        can separate from it. Under Loss a column costs at least what it does with no suppression, and at
        least its suppressed rows.
        """
        rows, lost = self._rows, partition.suppressed
        if self._metric is Metric.DISCERNIBILITY:
            # The next level does not move this bound, so it is worked out once, without one.
            if level is not None:
                return rows * lost
            return rows * lost + least_discernibility(
                partition, self._suffix_groups[depth], self._k, self._suffix_sizes
            )
        costs = partition.costs.tolist()
        if level is not None:
            costs[depth] = max(self._plain_costs[depth][level] - lost * self._others[depth], 0)
        columns = zip(self._untouched, self._numerators, self._others, costs, strict=True)
        return math.prod([one + weight * (lost * others + cost) for one, weight, others, cost in columns])

    def most_suppressed(self, score: float) -> int:
        """No node that suppresses more rows than this is feasible and scores `score` or less."""
        if self._metric is Metric.DISCERNIBILITY and score < math.inf:
            return min(self.allowed, int(score) // self._rows)
        return self.allowed

    def value(self, score: int) -> float:
        """The metric that a score stands for."""
        if self._metric is Metric.DISCERNIBILITY:
            return score
        least = math.prod(self._untouched)
        return math.expm1(math.log(score / least) / len(self._others))


def _suffix_groups(leaves: Sequence[Integers]) -> list[Codes]:
    """For each column, numbers that are equal for the rows which agree on it and on all later ones."""
    numbers = [np.zeros_like(leaves[0])]
    for codes in reversed(leaves):
        numbers.append(group_numbers([numbers[-1], codes], len(codes)))
    return [codes.astype(np.uint32) for codes in reversed(numbers[1:])]


def _laid_out(
    table: Tally, payload: Sequence[str], leaves: Sequence[Integers], trees: Sequence[Hierarchy]
) -> tuple[Columns, Integers]:
    """The columns with their rows sorted by `payload`, then from the last column back to the first.

    Rows that agree on everything after a column are then neighbours, and merge without sorting.
    """
    count = table.frame.height
    keys = [table.groups(payload), *reversed(leaves)]
    order = stable_order(group_numbers(keys, count))
    changes = np.array([np.diff(key[order], prepend=-1) != 0 for key in keys[:-1]])
    tails = np.cumsum(np.logical_or.accumulate(changes), axis=1, dtype=np.uint32)[::-1]
    offsets = np.cumsum([0, *(tree.leaves for tree in trees)])
    labels = np.zeros((max(tree.top for tree in trees) + 1, offsets[-1]), np.uint32)
    spans = np.zeros_like(labels)
    for tree, offset in zip(trees, offsets, strict=False):
        own = slice(tree.top + 1), slice(offset, offset + tree.leaves)
        labels[own], spans[own] = [level.codes for level in tree.groups], tree.spans
    persons = np.zeros(0) if table.person is None else table.columns[table.person].codes[order]
    numbered = [
        (codes[order] + offset).astype(np.uint32) for codes, offset in zip(leaves, offsets, strict=False)
    ]
    return Columns(
        np.array(numbered), tails.copy(), labels, spans, persons.astype(np.uint32), table.crowd_sizes
    ), order
