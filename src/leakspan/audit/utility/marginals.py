"""Tables of counts over a few columns, and how far those of a release are from the original's."""

import hashlib
import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from leakspan.audit.utility.reading import Reading
from leakspan.core.arrays import Floats

_MOST_SETS = {1: math.inf, 2: 2000, 3: 200}
_MOST_SETS_RANKED = 200_000


def column_sets(columns: int, size: int) -> list[tuple[int, ...]]:
    """All the sets of so many columns or, if there are too many, a sample that is the same in every run."""
    total = math.comb(columns, size)
    if total <= _MOST_SETS[size]:
        return list(itertools.combinations(range(columns), size))
    most = int(_MOST_SETS[size])
    if total > _MOST_SETS_RANKED:
        draw = np.random.default_rng(0)
        return sorted(
            {tuple(sorted(draw.choice(columns, size, replace=False).tolist())) for _ in range(most)}
        )
    sets = itertools.combinations(range(columns), size)
    return sorted(sets, key=lambda each: hashlib.sha256(repr(each).encode()).digest())[:most]


def shares(columns: Sequence[Reading]) -> Floats:
    """The share of the rows in each cell of the table, with every label spread over its bins."""
    codes, weights = [column.codes for column in columns], None
    sizes = [column.size if column.spreads is None else column.spreads.shape[0] for column in columns]
    for place, column in enumerate(columns):
        if column.spreads is None:
            continue
        # One column at a time, so that rows which have become alike are added up before the next is spread.
        own, codes[place], sizes[place] = codes[place], np.zeros_like(codes[place]), column.size
        others, rows = np.unique(np.ravel_multi_index(codes, sizes), return_inverse=True)
        counts = sparse.csr_array(
            (np.ones(len(own)) if weights is None else weights, (rows, own)),
            shape=(len(others), column.spreads.shape[0]),
        )
        spread = (counts @ column.spreads).tocoo()
        codes, weights = list(np.unravel_index(others[spread.row], sizes)), spread.data
        codes[place] = spread.col
    cells = np.bincount(np.ravel_multi_index(codes, sizes), weights, math.prod(sizes))
    return (cells / len(columns[0].codes)).reshape(sizes)


def distance(first: Floats, second: Floats) -> float:
    """Total variation: the share of the rows that would have to change cell."""
    return min(float(np.abs(first - second).sum()) / 2, 1.0)


def association(first: Reading, second: Reading, table: Floats) -> float:
    """Pearson's correlation between two columns of numbers, and otherwise Cramér's V of their `table`.

    Unknown cells show no association, so they shrink it by their share.
    """
    known = table[:-1, :-1]
    if first.numbers is not None and second.numbers is not None:
        both = ~np.isnan(first.numbers) & ~np.isnan(second.numbers)
        x, y = first.numbers[both], second.numbers[both]
        if not both.any() or x.min() == x.max() or y.min() == y.max():
            return 0.0
        return float(np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1] * known.sum())
    known = known[known.any(axis=1)][:, known.any(axis=0)]
    if min(known.shape) < 2:
        return 0.0
    phi_squared = (known**2 / np.outer(known.sum(axis=1), known.sum(axis=0))).sum() - 1
    return math.sqrt(max(phi_squared, 0) / (min(known.shape) - 1)) * float(known.sum())
