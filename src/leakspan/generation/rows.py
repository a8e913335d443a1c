"""From fitted bins to a table with the input's headings and types."""

import datetime
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats
from leakspan.generation.coding import CategoryBins, Coding, drawn_values
from leakspan.generation.fit import Fitted
from leakspan.generation.layout import Layout
from leakspan.generation.margins import OTHER_POSTCODE
from leakspan.generation.views import Codes
from leakspan.mechanisms.binning_grid import Grid
from leakspan.tables.schema import ColumnType

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_LARGEST_WHOLE = 2**53
_MADE_UP_DATE = datetime.date(1900, 1, 1)


def drawn_rows(
    layout: Layout, codings: Sequence[Coding], fitted: Fitted, count: int, random: np.random.Generator
) -> pl.DataFrame:
    """`count` rows, with the modelled columns and then the made-up ones."""
    coded = dict(zip(layout.modelled, codings, strict=True))
    codes = dict(zip(layout.modelled, _codes(fitted, count, random), strict=True))
    values = {name: drawn_values(coding, codes[name], random) for name, coding in coded.items()}
    numbers = layout.without_gaps({name: values[name] for name in layout.grids})
    gaps = {rule.upper for rule in layout.rules}
    columns = {}
    for name, coding in coded.items():
        column = layout.schema.column(name)
        if not isinstance(coding, CategoryBins):
            columns[name] = _typed(
                numbers[name], layout.grids[name] if name in gaps else coding.grid, column.type
            )
        elif column.type is ColumnType.CATEGORY and all(map(_WHOLE.fullmatch, column.values or [""])):
            columns[name] = values[name].cast(pl.Int64)
        else:
            columns[name] = values[name]
    made_up = {name: _made_up(layout.schema.column(name).type, count) for name in layout.made_up}
    return pl.DataFrame(columns | made_up)


def _codes(fitted: Fitted, count: int, random: np.random.Generator) -> Codes:
    """The best rows, and then those of each version in turn, as often as needed."""
    held = fitted.best.shape[1]
    pool = np.concatenate([fitted.best, *fitted.versions], axis=1)
    whole, rest = divmod(count, held)
    places = np.r_[np.arange(whole * held), whole * held + random.permutation(held)[:rest]]
    return pool[:, random.permutation(places) % pool.shape[1]]


def _typed(values: Floats, grid: Grid, kind: ColumnType) -> pl.Series:
    series = pl.Series(values, nan_to_null=True)
    if kind is ColumnType.DATE:
        return series.cast(pl.Int32).cast(pl.Date)
    whole = grid.step.denominator == 1 and max(-grid.low, grid.high) * grid.step < _LARGEST_WHOLE
    return series.cast(pl.Int64) if whole else series


def _made_up(kind: ColumnType, count: int) -> pl.Series:
    """Values that nobody could take for real. Numbers and texts differ from row to row, as keys do."""
    numbers = pl.int_range(1, count + 1, eager=True)
    if kind in (ColumnType.DATE, ColumnType.POSTCODE):
        return pl.repeat(_MADE_UP_DATE if kind is ColumnType.DATE else OTHER_POSTCODE, count, eager=True)
    return numbers if kind is ColumnType.NUMBER else "synthetic-" + numbers.cast(pl.String)
