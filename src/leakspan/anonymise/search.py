"""The best full-domain generalisation with suppression, by branch and bound.

The result is optimal because a branch is skipped for two reasons only, and both hold for every node in it.

1. Too many rows are bound to be suppressed. Fixing another column, or lowering a level, only splits
   classes. A class with under k people, or too few different sensitive values, is then lost whole. One that
   fails entropy l, recursive l or t is not, for a part of it may pass: `rows_to_lose` bounds what it loses.
2. `Lattice.bound` exceeds the best score so far.

Ties go to the smaller sum of levels, then to the smaller levels in the order of the quasi-identifiers.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leakspan.anonymise.distributions import Distribution
from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.lattice import Lattice
from leakspan.anonymise.models import DEFAULT_WORK, Infeasible, Metric, Requirements
from leakspan.anonymise.partitions import Partition
from leakspan.anonymise.steering import UNSTEERED, Steering
from leakspan.anonymise.tally import Tally
from leakspan.core.arrays import Integers
from leakspan.core.options import option
from leakspan.core.progress import Advance, progress

_ENTRIES_PER_WORK_UNIT = 1_000_000
# For a smaller lattice, the whole search takes less time than a greedy descent to a good first node.
_GREEDY_START_ABOVE_NODES = 50_000
_SHARE_FOR_THE_OPTIMUM = 0.7
_BOUND_STEPS = 10


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best node found. No feasible node has a metric below `lower_bound`.

    `proved` says that the bound is `value` itself. `examples` holds one row of the tally for each class
    that is kept.
    """

    levels: Mapping[str, int]
    value: float
    suppressed_rows: int
    proved: bool
    lower_bound: float
    nodes: int
    examples: Integers


def search(
    table: Tally,
    hierarchies: Mapping[str, Hierarchy],
    references: Mapping[str, Distribution],
    required: Requirements,
    *,
    metric: Metric,
    allowed: int,
    work: float = DEFAULT_WORK,
    steering: Steering = UNSTEERED,
) -> Optimum:
    """Search for the best node that suppresses at most `allowed` rows.

    `work` counts millions of distinct rows read, so that a search stops at the same point on any machine.
    """
    lattice = Lattice(table, hierarchies, references, required, metric, allowed, steering)
    nodes = math.prod(top - bottom + 1 for bottom, top in zip(lattice.bottoms, lattice.tops, strict=True))
    budget = work * _ENTRIES_PER_WORK_UNIT
    walk = _Walk(lattice, table.qi)
    # The first pass may have to be compiled, which would spoil the estimate of the time left.
    walk.visit(lattice.tops)
    with progress("Searching, if it takes the whole budget", budget) as walk.advance:
        if nodes > _GREEDY_START_ABOVE_NODES:
            walk.descend_greedily(budget / 4)
        finished = walk.exhaust(math.inf, _SHARE_FOR_THE_OPTIMUM * budget)
        if walk.best is None:
            raise _nothing_found(allowed, finished, limited=bool(steering.levels))
        floor = walk.best.score if finished else walk.raise_floor(budget)
    proved = floor == walk.best.score
    levels = dict(zip(table.qi, walk.best.levels, strict=True))
    value = lattice.value(walk.best.score)
    examples = lattice.examples(walk.best_partition)
    return Optimum(levels, value, walk.best.suppressed, proved, lattice.value(floor), nodes, examples)


class _Node(NamedTuple):
    """A feasible node. Of two, the better one compares as smaller."""

    score: int
    height: int
    levels: tuple[int, ...]
    suppressed: int


class _OutOfWork(Exception):
    pass


class _Walk:
    """The ways to search a lattice. They share the best feasible node found so far."""

    def __init__(self, lattice: Lattice, qi: Sequence[str]) -> None:
        self.best: _Node | None = None
        self.best_partition = lattice.whole
        self.advance: Advance = lambda amount: None
        self._lattice = lattice
        self._user_order = [lattice.names.index(name) for name in qi]
        self._reported = 0
        self._ceiling = self._budget = math.inf

    def visit(self, node: Sequence[int]) -> _Node | None:
        """Try one node, from the whole table."""
        lattice, levels = self._lattice, np.array(node)
        partition: Partition | None = lattice.whole
        for depth in range(len(levels)):
            if partition is not None:
                partition = lattice.fixed(partition, levels, depth, lattice.allowed)
        return None if partition is None else self._settle(partition, levels, lattice.allowed)

    def descend_greedily(self, budget: float) -> None:
        """From the top, move to the best neighbour for as long as it is better."""
        tried: dict[tuple[int, ...], _Node | None] = {}
        here = tuple(self._lattice.tops)
        score = math.inf if self.best is None else self.best.score
        for exchanges in (False, True):
            while True:
                for node in self._neighbours(here, exchanges):
                    if node not in tried and self._lattice.work < budget:
                        tried[node] = self.visit(node)
                feasible = [(found.score, node) for node, found in tried.items() if found is not None]
                if not feasible or min(feasible)[0] >= score:
                    break
                score, here = min(feasible)

    def exhaust(self, ceiling: float, budget: float) -> bool:
        """Find the best node, if it scores `ceiling` or less. False if the work ran out first."""
        self._ceiling, self._budget = ceiling, budget
        try:
            self._branch(self._lattice.whole, np.zeros(len(self._lattice.tops), np.int64), 0)
        except _OutOfWork:
            return False
        return True

    def raise_floor(self, budget: float) -> int:
        """A score that no feasible node is below, from complete searches under ever higher ceilings."""
        assert self.best is not None
        floor = least = self._lattice.bound(self._lattice.whole, 0)
        ratio = self.best.score / least
        for step in range(1, _BOUND_STEPS):
            ceiling = least * round(ratio ** (step / _BOUND_STEPS) * 2**32) // 2**32
            if not self.exhaust(ceiling, budget):
                break
            floor = ceiling
        return min(floor, self.best.score)

    def _branch(self, parent: Partition, levels: Integers, depth: int) -> None:
        lattice = self._lattice
        for level in range(lattice.tops[depth], lattice.bottoms[depth] - 1, -1):
            levels[depth] = level
            if self._is_beaten(lattice.bound(parent, depth, level), levels, depth):
                continue
            self._account()
            allowed = lattice.most_suppressed(self._target)
            child = lattice.fixed(parent, levels, depth, allowed)
            if child is None:
                return
            if depth + 1 == len(levels):
                if lattice.score(child) <= self._target:
                    self._settle(child, levels, allowed)
            elif not self._is_beaten(lattice.bound(child, depth + 1), levels, depth):
                self._branch(child, levels, depth + 1)

    @property
    def _target(self) -> float:
        return self._ceiling if self.best is None else min(self._ceiling, self.best.score)

    def _is_beaten(self, bound: int, levels: Integers, depth: int) -> bool:
        if self.best is not None and bound == self.best.score:
            return bool(levels[: depth + 1].sum() > self.best.height)
        return bound > self._target

    def _settle(self, partition: Partition, levels: Integers, allowed: int) -> _Node | None:
        settled = self._lattice.settled(partition, levels, allowed)
        if settled is None:
            return None
        stated = tuple(levels[self._user_order].tolist())
        node = _Node(self._lattice.score(settled), sum(stated), stated, settled.suppressed)
        if self.best is None or node < self.best:
            self.best, self.best_partition = node, settled
        return node

    def _neighbours(self, node: tuple[int, ...], exchanges: bool) -> Iterator[tuple[int, ...]]:
        """The nodes with one column lowered; with `exchanges`, also those with another raised in return."""
        for column in np.flatnonzero(np.greater(node, self._lattice.bottoms)):
            lowered = (*node[:column], node[column] - 1, *node[column + 1 :])
            yield lowered
            for other, top in enumerate(self._lattice.tops if exchanges else ()):
                if other != column and node[other] < top:
                    yield (*lowered[:other], lowered[other] + 1, *lowered[other + 1 :])

    def _account(self) -> None:
        work = self._lattice.work
        if work > self._budget:
            raise _OutOfWork
        self.advance(work - self._reported)
        self._reported = work


def _nothing_found(allowed: int, finished: bool, *, limited: bool) -> Infeasible:
    if not finished:
        return Infeasible(
            "The search ran out of work before it found a table that meets the requirements, so nothing "
            f"was written. Raise {option('work')}, or ask for less."
        )
    remedy = f"allow higher {option('levels')}" if limited else "end every hierarchy in a single root"
    return Infeasible(
        f"No generalisation meets the requirements with at most {allowed:,} rows suppressed, so nothing was "
        f"written. Raise {option('suppress')}, ask for less, or {remedy}."
    )
