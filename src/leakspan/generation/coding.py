"""From a column's values to its bins, and back."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats, Integers
from leakspan.generation.views import Codes
from leakspan.mechanisms.binning import Bins, NumberBins

_AREA_CHARACTERS = 2


@dataclass(frozen=True)
class Labels:
    """The cells of a category: its `known` values, then all the `other` values, then the missing ones.

    With no `other`, an unknown value is missing. With `areas`, an unknown postcode counts as its area.
    """

    known: tuple[str, ...]
    other: str | None = None
    areas: bool = False

    @property
    def texts(self) -> list[str | None]:
        return [*self.known, *([] if self.other is None else [self.other]), None]

    def cells(self, values: pl.Series) -> Integers:
        known = pl.Series(self.known, dtype=pl.String)
        if self.areas:
            values = values.zip_with(values.is_in(known.implode()).fill_null(False), area_of(values))
        places = values.replace_strict(known, range(len(known)), default=len(known), return_dtype=pl.Int64)
        return np.where(values.is_null().to_numpy(), len(self.texts) - 1, places.to_numpy())


@dataclass(frozen=True, eq=False)
class CategoryBins:
    labels: Labels
    bins: Bins

    def of(self, values: pl.Series) -> Integers:
        return self.bins.of_cell[self.labels.cells(values)]


Coding: TypeAlias = NumberBins | CategoryBins


def bins_of(coding: Coding) -> Bins:
    return coding.bins if isinstance(coding, CategoryBins) else coding


def area_of(postcodes: pl.Series) -> pl.Series:
    """The first characters, and zeros for the rest: 75000 for 75013."""
    rest = postcodes.str.slice(_AREA_CHARACTERS).str.replace_all(r"\S", "0")
    return postcodes.str.slice(0, _AREA_CHARACTERS) + rest


def drawn_values(coding: Coding, codes: Codes, random: np.random.Generator) -> Any:
    """A value for each of a column's `codes`: a cell of its bin by their masses, then a point of the cell."""
    bins, cells = bins_of(coding), np.zeros(len(codes), np.int64)
    for number in range(bins.size):
        rows, own = (
            np.flatnonzero(codes == number),
            np.flatnonzero((bins.of_cell == number) & (bins.mass > 0)),
        )
        cells[rows] = own[systematic(bins.mass[own], len(rows), random)]
    if isinstance(coding, CategoryBins):
        return pl.Series(coding.labels.texts, dtype=pl.String).gather(cells)
    edges = np.r_[coding.grid.edges, coding.grid.high + 2]
    values = coding.grid.values(random.integers(edges[cells], edges[cells + 1]))
    return np.where(cells == coding.grid.size - 1, np.nan, values)


def systematic(mass: Floats, count: int, random: np.random.Generator) -> Integers:
    """`count` draws in a random order, each outcome within one of its expected number."""
    positions = (np.arange(count) + random.random()) / max(count, 1)
    return random.permutation(np.searchsorted(np.cumsum(mass)[:-1] / mass.sum(), positions))
