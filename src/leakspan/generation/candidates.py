"""The tables that may be chosen for measurement: pairs and triples of views."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from leakspan.core.arrays import Floats, Integers
from leakspan.generation.kernels import count_tables
from leakspan.generation.views import LEVELS, Codes, View

_MOST_TRIPLES = 2500
_MOST_CELLS = 400
_NOISE_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each row of `members` names three views, as column × LEVELS + level. A pair's third is −1."""

    views: Sequence[Sequence[View]]
    members: Integers

    @cached_property
    def sizes(self) -> Integers:
        """The number of groups of each view. The last, which −1 names, is a view with a single group."""
        return np.array([view.groups.max() + 1 for column in self.views for view in column] + [1])

    @cached_property
    def starts(self) -> Integers:
        """Where each candidate's cells start among those of all, and then where they end."""
        return np.concatenate([[0], np.cumsum(self.sizes[self.members].prod(axis=1))])

    @cached_property
    def columns(self) -> NDArray[np.bool_]:
        """For each candidate, which columns it holds."""
        held = np.zeros((len(self.members), len(self.views) + 1), bool)
        np.put_along_axis(held, self.members // LEVELS, True, axis=1)
        return held[:, :-1]

    def counts(self, codes: Codes) -> Integers:
        """The number of rows in each cell of each candidate."""
        grouped = np.zeros((len(self.sizes), codes.shape[1]), np.uint8)
        for column, views in enumerate(self.views):
            for level, view in enumerate(views):
                grouped[column * LEVELS + level] = view.groups[codes[column]]
        return count_tables(grouped, self.sizes, self.members % len(self.sizes), self.starts)

    def noise(self, masses: Sequence[Floats]) -> Floats:
        """The noise in each cell, for a measurement with σ = 1. Overlapping bumps average some of it out."""
        gains = [
            np.average(view.weights.sum(axis=1), weights=mass) * (view.groups.max() + 1) / view.width
            for column, mass in zip(self.views, masses, strict=True)
            for view in column
        ]
        return np.repeat(1 / np.array([*gains, 1])[self.members].prod(axis=1), np.diff(self.starts))


def candidates_for(
    views: Sequence[Sequence[View]], rows: float, sigma: float, random: np.random.Generator
) -> Candidates:
    """Pairs at neighbouring levels and triples at one level, but for those that noise would drown."""
    numbers = [[at * LEVELS + column.index(view) for view in column] for at, column in enumerate(views)]
    levels = [
        (a, b)
        for a, b in itertools.product(range(LEVELS), repeat=2)
        if abs(a - b) <= 1 and a + b < 2 * LEVELS - 2
    ]
    members = {
        (first[a], second[b], -1) for first, second in itertools.combinations(numbers, 2) for a, b in levels
    }
    share = _MOST_TRIPLES / max(1, math.comb(len(views), 3))
    for triple in itertools.combinations(numbers, 3):
        if share >= 1 or random.random() < share:
            members |= {(triple[0][level], triple[1][level], triple[2][level]) for level in range(1, LEVELS)}
    every = Candidates(views, np.array(sorted(members)))
    cells = np.diff(every.starts)
    most = max(min(_MOST_CELLS, _NOISE_SHARE * rows / sigma), cells.min())
    return Candidates(views, every.members[cells <= most])
