"""The rows that a table could hold, as a model's inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leakspan.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class AllowedRows:
    """Of the inputs in each of `groups`, one is 1 and the others 0. Any other takes a value in `seen`.

    So a category has one of its listed values, and a number a value that some record has: that respects
    its bounds and its step.
    """

    seen: Floats
    groups: tuple[tuple[int, ...], ...]

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        low, high = self.seen.min(axis=0).astype(np.float64), self.seen.max(axis=0).astype(np.float64)
        for group in self.groups:
            low[list(group)], high[list(group)] = 0, 1
        return low, high

    def nearest(self, points: Floats) -> Floats:
        """The allowed row nearest to each row of `points`."""
        rows = np.zeros_like(points)
        for group in self.groups:
            rows[np.arange(len(rows)), np.take(group, points[:, group].argmax(axis=1))] = 1
        for column, values in self._values.items():
            rows[:, column] = values[np.searchsorted((values[:-1] + values[1:]) / 2, points[:, column])]
        return rows

    def nearest_mixture(self, points: Floats) -> Floats:
        """The nearest weighted mean of allowed rows, which moves smoothly with `points`."""
        rows = np.clip(points, *self.bounds)
        for group in self.groups:
            # The projection on a simplex lowers all entries by one amount, and stops them at 0.
            excess = np.cumsum(-np.sort(-points[:, group]), axis=1) - 1
            lowered = (excess / np.arange(1, len(group) + 1)).max(axis=1, keepdims=True)
            rows[:, group] = np.maximum(points[:, group] - lowered, 0)
        return rows

    @cached_property
    def _values(self) -> dict[int, Floats]:
        grouped = {column for group in self.groups for column in group}
        numbers = (column for column in range(self.seen.shape[1]) if column not in grouped)
        return {column: np.unique(self.seen[:, column]).astype(np.float64) for column in numbers}
