"""Noisy sums by cell: the only way in which a scorecard, or a recalibration, learns anything from the rows.

Claim: all the answers of one `Meter` together are `Steps(1, noise_multiplier, 1)`, under either adjacency and
up to the sampler's error, provided that each row's cell and vector depend only on that row, on public facts
and on earlier answers.

- A person adds one vector of integers to a sum: the mean of her rows' vectors, each placed in its cell,
  clipped as a whole to the grid's radius and truncated. It comes from one compiled loop over her rows alone,
  with the margin for rounding that `networks.clipping` explains. So adding or removing her moves the sum by
  one radius at most, and substituting her by two.
- The exact sum gets rounded Gaussian noise of at least σᵢ radii (`NoiseGrid`), in empty cells too.
- Gaussian queries compose exactly by adding 1/σᵢ² (Dong, Roth and Su 2022, Corollary 3.3), also when each is
  chosen from the earlier answers. The meter adds these up as fractions, and stops before they pass 1/σ².
"""

import math
from fractions import Fraction

import numba
import numpy as np
from numpy.typing import NDArray

from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.randomness import Randomness
from leakspan.mechanisms.rounded_gaussian import MOST_CONTRIBUTIONS, NoiseGrid, noise_grid, rounded_gaussian

Cells = NDArray[np.int32]

_SAFETY = 1 - 2.0**-24
# Shares are floats, so their sum may pass 1 in its last bits.
_SHARE_MARGIN = 1 + 1e-9
_DRAWS_AT_ONCE = 1024


class Meter:
    """Person p holds the rows from starts[p] up to starts[p + 1]."""

    def __init__(self, starts: Integers, noise_multiplier: float, randomness: Randomness) -> None:
        if len(starts) > MOST_CONTRIBUTIONS:
            raise InputError(f"Too many people: the limit is {MOST_CONTRIBUTIONS:,}.")
        self._starts, self._noise_multiplier, self._randomness = starts, noise_multiplier, randomness
        self._left = 1 / Fraction(noise_multiplier) ** 2
        self._unused: dict[int, Integers] = {}

    def noise_for(self, share: float) -> float:
        """The deviation, in people, of the noise on a query that takes this share of the whole."""
        return self._noise_multiplier / math.sqrt(share) * _SHARE_MARGIN

    def counts(self, cells: Cells | Integers, size: int, noise: float) -> Floats:
        """The noisy number of people in each of `size` cells. A person is shared among her rows' cells."""
        return self.sums(cells, np.ones((len(cells), 1)), size, noise)[:, 0]

    def sums(self, cells: Cells | Integers, vectors: Floats, size: int, noise: float) -> Floats:
        """The noisy sum of the rows' `vectors` in each of `size` cells, with one row for each cell."""
        cost = 1 / Fraction(noise) ** 2
        if cost > self._left:
            raise PrivacyError("Training asked for more than it paid for, and was stopped. This is a bug.")
        self._left -= cost
        grid = noise_grid(noise)
        total = self._exact(cells.astype(np.int32, copy=False), vectors, size, grid)
        return self._noisy(total.ravel(), grid).reshape(total.shape)

    def _noisy(self, total: Integers, grid: NoiseGrid) -> Floats:
        """As `NoiseGrid.noisy`. The draws are independent, so they are made ahead; each is used once."""
        assert grid.bits is not None
        draws = self._unused.get(grid.bits, total[:0])
        if len(draws) < len(total):
            draws = rounded_gaussian(grid.bits, max(len(total), _DRAWS_AT_ONCE), self._randomness)
        self._unused[grid.bits] = draws[len(total) :]
        return (total + draws[: len(total)]) / grid.radius

    def _exact(self, cells: Cells, vectors: Floats, size: int, grid: NoiseGrid) -> Integers:
        return clipped_cell_sums(cells, vectors, self._starts, size, grid.radius)


def clipped_cell_sums(cells: Cells, vectors: Floats, starts: Integers, size: int, radius: int) -> Integers:
    """The exact sum, in units of 1/`radius`, over the people of `starts`. It has one row for each cell."""
    # The compiled loop does not check its indices.
    fits = len(cells) == len(vectors) >= starts[-1] and starts[0] >= 0
    if not fits or cells.min(initial=0) < 0 or cells.max(initial=0) >= size:
        raise ValueError("each row needs one vector, and one cell below the size")
    total: Integers = _cell_sums(cells, np.ascontiguousarray(vectors, np.float64), starts, size, radius)
    return total


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _cell_sums(cells: Cells, vectors: Floats, starts: Integers, size: int, radius: int) -> Integers:
    width = vectors.shape[1]
    total = np.zeros((size, width), np.int64)
    own = np.zeros((size, width))
    held = np.empty(size, np.int64)
    last_holder = np.full(size, -1)
    for person in range(len(starts) - 1):
        first, end = starts[person], starts[person + 1]
        if width == 1 and end - first == 1 and abs(vectors[first, 0]) <= 1:
            # The usual case, with the same result as below and much faster.
            total[cells[first], 0] += int(vectors[first, 0] * (_SAFETY * radius))
            continue
        count = 0
        for row in range(first, end):
            cell = cells[row]
            if last_holder[cell] != person:
                last_holder[cell], held[count] = person, cell
                count += 1
            for place in range(width):
                own[cell, place] += vectors[row, place]
        square = 0.0
        for index in range(count):
            for place in range(width):
                square += own[held[index], place] ** 2
        rows = float(max(end - first, 1))
        scale = _SAFETY * radius / (math.sqrt(square) if square > rows * rows else rows)
        for index in range(count):
            for place in range(width):
                if square < math.inf:  # A vector whose length is not finite counts as zero.
                    total[held[index], place] += int(own[held[index], place] * scale)
                own[held[index], place] = 0
    return total
