"""Views of a column: its bins, and coarser summaries of them that stand more noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from leakspan.core.arrays import Floats, Integers
from leakspan.mechanisms.binning import equal_runs

# The bin of each column (first axis) in each row (second axis).
Codes: TypeAlias = NDArray[np.uint8]

LENGTH = 256
# For each coarser view: the number of an amount's features, and the share under which categories are pooled.
_LEVELS = ((9, 0.015), (6, 0.05), (3, 0.15))
LEVELS = len(_LEVELS) + 1
_BUMP_WIDTH = 0.55


@dataclass(frozen=True, eq=False)
class View:
    """`features` has a row of whole numbers for each bin: none negative, and together at most `LENGTH` long.

    `groups` puts each bin in one group. It stands in for the features when candidates are scored.
    """

    features: Integers
    groups: Integers

    @property
    def width(self) -> int:
        return int(self.features.shape[1])

    @cached_property
    def weights(self) -> Floats:
        return self.features / LENGTH

    @cached_property
    def is_bounded(self) -> bool:
        within = self.features.dtype == np.int64 and 0 <= self.features.min() <= self.features.max() <= LENGTH
        return bool(within and (self.features**2).sum(axis=1).max() <= LENGTH**2)


def grouping(groups: Integers) -> View:
    return View(np.eye(groups.max() + 1, dtype=np.int64)[groups] * LENGTH, groups)


def views_of(mass: Floats, *, ordered: bool, apart: NDArray[np.bool_] | None) -> tuple[View, ...]:
    """A view for each level, from fine to coarse. One that would be no coarser repeats the one before.

    An amount gives the bins that stand `apart` from its smooth part; a category gives None.
    """
    shares = mass / mass.sum()
    views = [grouping(np.arange(len(mass)))]
    for width, rare in _LEVELS:
        view = _pooled(shares < rare, ordered) if apart is None else _bumps(shares, apart, width)
        views.append(view if 1 < view.width < views[-1].width and view.groups.any() else views[-1])
    return tuple(views)


def seen_through(codes: Codes, columns: Sequence[int], views: Sequence[View]) -> Integers:
    """A table of `columns`, with an axis for each view's features, in units of LENGTH ** len(views)."""
    shape = [len(view.features) for view in views]
    cells = np.ravel_multi_index(tuple(codes[column] for column in columns), shape)
    table = np.bincount(cells, minlength=int(np.prod(shape)))
    for view in views:
        table = table.reshape(len(view.features), -1).T @ view.features
    return table.reshape([view.width for view in views])


def _pooled(rare: NDArray[np.bool_], ordered: bool) -> View:
    if ordered:
        return grouping(np.cumsum(np.r_[0, ~(rare[1:] & rare[:-1])]))
    return grouping(np.where(rare, np.sum(~rare), np.cumsum(~rare) - 1))


def _bumps(shares: Floats, apart: NDArray[np.bool_], width: int) -> View:
    """Overlapping bumps along an amount's rank, and a feature for each heavy point mass."""
    alone = apart & (shares > 0.5 / width)
    groups, smooth = equal_runs(shares, width, alone), shares[~alone]
    if len(smooth) <= 2:
        return grouping(groups)
    count = max(2, round(width * smooth.sum()))
    ranks = (np.cumsum(smooth) - smooth / 2) / smooth.sum()
    heights = np.exp(-0.5 * ((ranks[:, None] * count - np.arange(count) - 0.5) / _BUMP_WIDTH) ** 2)
    heights[heights < 0.02] = 0
    features = np.zeros((len(shares), count + alone.sum()), np.int64)
    features[~alone, :count] = heights / np.linalg.norm(heights, axis=1, keepdims=True) * LENGTH
    features[alone, count:] = np.eye(alone.sum()) * LENGTH
    return View(features, groups)
