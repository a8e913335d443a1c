"""A column as a few values: its categories, or bands that hold equally many of its numbers."""

import datetime
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.audit.inference.results import Band
from leakspan.core.arrays import Integers
from leakspan.tables.cells import as_text

MISSING = -1
_MOST_UNBANDED_NUMBERS = 10


@dataclass(frozen=True, eq=False)
class Values:
    """Row i has `names[codes[i]]`, unless its code is MISSING. Row `typical[v]` stands for value v."""

    names: tuple[str | Band, ...]
    codes: Integers
    typical: Integers


def values_of(cells: pl.Series, bands: int) -> Values:
    """Equal numbers stay in one band, so there may be fewer than `bands`."""
    rows = np.flatnonzero(cells.is_not_null().to_numpy())
    rows = rows[cells[rows].arg_sort().to_numpy()]
    ordered = cells[rows]
    starts = np.flatnonzero(ordered.is_first_distinct().to_numpy())
    banded = cells.dtype != pl.String and len(starts) > max(bands, _MOST_UNBANDED_NUMBERS)
    if banded:
        wanted = np.arange(bands) * len(rows) / bands
        starts = np.unique(starts[np.minimum(np.searchsorted(starts, wanted), len(starts) - 1)])
    stops = np.append(starts, len(rows))[1:]
    codes = np.full(len(cells), MISSING)
    codes[rows] = np.repeat(np.arange(len(starts)), stops - starts)
    names: tuple[str | Band, ...] = tuple(as_text(ordered[starts]))
    if banded:
        names = tuple(map(Band, map(_plain, ordered[starts]), map(_plain, ordered[stops - 1])))
    return Values(names, codes, rows[(starts + stops) // 2])


def _plain(cell: float | datetime.date) -> float | str:
    return cell.isoformat() if isinstance(cell, datetime.date) else cell
