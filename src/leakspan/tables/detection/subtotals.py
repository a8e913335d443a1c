"""Totals and subtotals among the rows of the owner's table. They are not people."""

import re

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats
from leakspan.tables import cells

_LABEL = r"(?i)^(?:(?:grand |sous[- ]|sub-?)?(?:totals?|totaux|sum|somme|ensemble)\b.{0,40}|.{1,40} total)$"
_NOBODYS_LABEL = re.compile(r"(?:grand |sous[- ]|sub-?)tota|total g[ée]n[ée]ral", re.IGNORECASE)
_FIRST_CELLS = 3


def total_rows(grid: pl.DataFrame, filled: pl.Series) -> list[int]:
    """The rows that are called a total, leave a cell empty, and otherwise hold only numbers.

    "Total" alone may be an employer. So most of its numbers must also add up the rows above it: since the
    last total, the last total of totals, or the top.
    """
    sparse = ((filled < grid.width) & (filled > 1)).arg_true()
    called = grid[sparse, :_FIRST_CELLS].select(pl.any_horizontal(pl.all().str.contains(_LABEL)))
    places = sparse.filter(called.to_series().fill_null(False)).to_list()
    if not places:
        return []
    numbers = np.column_stack([_numbers(column) for column in grid])
    sums = np.nan_to_num(numbers).cumsum(axis=0)
    totals: list[int] = []
    counted_twice = np.zeros(grid.width)
    starts = [counted_twice] * 3
    for at in places:
        known = ~np.isnan(numbers[at])
        if known.sum() != filled[at] - 1:
            continue
        above = sums[at] - np.nan_to_num(numbers[at]) - counted_twice
        adding = [np.isclose(above - start, numbers[at], rtol=1e-3)[known].mean() > 0.5 for start in starts]
        is_named = any(cell and _NOBODYS_LABEL.match(cell) for cell in grid.row(at)[:_FIRST_CELLS])
        if is_named or (any(adding) and numbers[at][known].any()):
            totals.append(at)
            counted_twice = counted_twice + np.nan_to_num(numbers[at])
            starts = [above, starts[1] if adding[0] else above, starts[2]]
    return totals


def _numbers(text: pl.Series) -> Floats:
    readings = (cells.numbers(text, cells.Spelling(decimal)) for decimal in ".,")
    return max(readings, key=pl.Series.count).to_numpy()
