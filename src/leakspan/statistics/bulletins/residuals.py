"""Cross-tabs measured together, by ResidualPlanner's method (Xiao, He, Zhang, Kifer 2023).

Keys are numbered, and key j has k_j values. For a set S of keys, the *residual* is the table by S, centred
along each of its axes. The table by T is the sum, over the subsets S of T, of the residual of S spread evenly
over the other axes. Each residual is measured once, with noise of precision c_S = 1/σ_S², and every table is
built from those measurements. So all margins agree, and each figure's noise has a known variance.

Claim: let a row add a vector w of weights to one cell. Give the measurements the norm ‖·‖² = Σ c_S‖·‖², in
which a change of Δ costs ρ = ‖Δ‖²/2. A row with weight 1 moves the residual of S by ⊗(e_j − 1/k_j). Two such
vectors have the inner product Π(1[same value of j] − 1/k_j). Summed over S with the weights c_S, that is at
most A, for rows in one cell, and at least B, its least over the sets of keys on which the rows differ. B is
often not reached when all keys differ, since two negative factors make a positive one. Adding or removing a
row moves the measurements by ‖w‖²A, and replacing it by (‖w‖² + ‖w′‖²)A − 2⟨w, w′⟩·(inner product), which is
convex in each row, and so largest at the ends of the weights' range and of [B, A].

A person's rows are scaled to a total weight of at most R rows. Their vector is then R times a convex mixture
of single rows and of no row, so two people differ by at most R times the worst pair of those. A row with no
value for a key is a mixture too: see `centred`.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

import numpy as np

from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Adjacency
from leakspan.mechanisms.sensitivity import Reach
from leakspan.statistics.bulletins.gaussian import Exact

Axes: TypeAlias = tuple[int, ...]
"""A set of keys, by their numbers, in ascending order."""

_MOST_KEYS_ENUMERATED = 20
_FLOAT_MARGIN = Fraction(1, 10**9)
# How far to plan as if substitution changed every key. Each plan is priced exactly, and the best is kept.
_LEANINGS = (0.0, 0.5, 0.8, 0.95)


@dataclass(frozen=True, eq=False)
class Design:
    """The number of values of each key, and the precision of each residual that is measured."""

    sizes: tuple[int, ...]
    precisions: Mapping[Axes, Fraction]

    def scaled(self, factor: float) -> "Design":
        """The same design at `factor` times the cost."""
        return Design(self.sizes, {axes: Fraction(factor * each) for axes, each in self.precisions.items()})

    def variance(self, table: Axes) -> float:
        """Of each cell of the table by these keys."""
        return sum(
            _passed_on(self.sizes, axes, table) / float(self.precisions[axes])
            for axes in subsets(self.sizes, table)
        )

    def rho(self, reach: Reach, adjacency: Adjacency) -> Fraction:
        """The cost of one row whose weights lie within `reach`, in units of the largest weight."""
        if adjacency is Adjacency.ADD_REMOVE:
            return self._same_cell / 2
        most, same, least = max(-reach.low, reach.high), self._same_cell, self._least_product
        if reach.parts > 1:
            # Weights are never negative and add up to at most 1, so ⟨w, w′⟩ is from 0 to 1.
            return same - min(least, Fraction(0))
        ends = [Fraction(end, most) for end in (reach.low, 0, reach.high)]
        return max(
            (old**2 + new**2) * same / 2 - old * new * product
            for old, new, product in itertools.product(ends, ends, (least, same))
        )

    @cached_property
    def _same_cell(self) -> Fraction:
        return sum((each * _share(self.sizes, axes) for axes, each in self.precisions.items()), Fraction(0))

    @cached_property
    def _least_product(self) -> Fraction:
        """A lower bound on B. It is exact, to nine digits, for up to 20 keys."""
        keys = sorted({key for axes in self.precisions for key in axes})
        if len(keys) > _MOST_KEYS_ENUMERATED:
            # A term is least when its key with the fewest values differs, alone.
            return sum(
                (
                    each
                    * _share(self.sizes, axes)
                    / (1 - min(self.sizes[key] for key in axes) if axes else 1)
                    for axes, each in self.precisions.items()
                ),
                Fraction(0),
            )
        sums = np.zeros((2,) * len(keys))
        for axes, each in self.precisions.items():
            sums[tuple(int(key in axes) for key in keys)] = each
        # One key at a time, "is it in S?" becomes "do the rows differ on it?".
        for axis, key in enumerate(keys):
            without, within = np.moveaxis(sums, axis, 0)
            share = 1 / self.sizes[key]
            sums = np.stack([without + (1 - share) * within, without - share * within], axis)
        return Fraction(float(sums.min())) - _FLOAT_MARGIN * self._same_cell


def subsets(sizes: Sequence[int], table: Axes) -> Iterator[Axes]:
    """The residuals that make a table. A key with one value has none."""
    varying = [key for key in table if sizes[key] > 1]
    for count in range(len(varying) + 1):
        yield from itertools.combinations(varying, count)


def best_design(
    sizes: tuple[int, ...], importance: Mapping[Axes, float], reach: Reach, adjacency: Adjacency
) -> Design:
    """The design of cost ρ = 1 that makes Σ importance × a cell's variance least, over these tables.

    That sum is Σ v_S/c_S, and the cost under add/remove is Σ p_S·c_S/2, so the best c_S go as √(v_S/p_S).
    """
    needs: dict[Axes, float] = {}
    for table, weight in importance.items():
        for axes in subsets(sizes, table):
            needs[axes] = needs.get(axes, 0) + weight * _passed_on(sizes, axes, table)

    def planned(leaning: float) -> Design:
        prices = {
            axes: float(_share(sizes, axes)) - leaning * math.prod(-1 / sizes[key] for key in axes)
            for axes in needs
        }
        design = Design(sizes, {axes: Fraction(math.sqrt(needs[axes] / prices[axes])) for axes in needs})
        return design.scaled(1 / float(design.rho(reach, adjacency)))

    designs = map(planned, _LEANINGS if adjacency is Adjacency.SUBSTITUTE else _LEANINGS[:1])
    return min(designs, key=lambda each: sum(needs[axes] / float(each.precisions[axes]) for axes in needs))


def centred(table: Exact, sizes: Sequence[int]) -> Exact:
    """The residual times Π`sizes`, in integers. The last axis holds the parts of a measure.

    An axis may have one more entry than its size, for rows with no listed value. Those are left out here and
    kept in the residuals without that axis, which is the same as spreading them evenly over its values.
    """
    for axis, size in enumerate(sizes):
        listed = table.take(range(size), axis)
        table = size * listed - listed.sum(axis, keepdims=True)
    return table


def recentred(values: Floats, axes: int) -> Floats:
    """Without the part that no residual can have, along the first so many axes."""
    for axis in range(axes):
        values = values - values.mean(axis, keepdims=True)
    return values


def rebuilt(sizes: Sequence[int], residuals: Mapping[Axes, Floats], table: Axes) -> Floats:
    """The table by these keys. Any axes of the residuals after their keys' stay last."""
    rest = residuals[()].shape
    total = np.zeros((*(sizes[key] for key in table), *rest))
    for axes in subsets(sizes, table):
        spread = math.prod(sizes[key] for key in table if key not in axes)
        total += (
            residuals[axes].reshape((*(sizes[key] if key in axes else 1 for key in table), *rest)) / spread
        )
    return total


def _share(sizes: Sequence[int], axes: Axes) -> Fraction:
    """p_S: the squared length of one row's residual, and the share of noise that centring keeps."""
    return Fraction(math.prod(sizes[key] - 1 for key in axes), math.prod(sizes[key] for key in axes))


def _passed_on(sizes: Sequence[int], axes: Axes, table: Axes) -> float:
    """The variance that unit noise on a residual gives to one cell of a table."""
    return math.prod(1 - 1 / sizes[key] if key in axes else sizes[key] ** -2 for key in table)
