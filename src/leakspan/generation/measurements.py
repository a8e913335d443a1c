"""All that a run learns of the data. It is noisy, so it may be kept and published."""

from dataclasses import dataclass

from leakspan.core.arrays import Floats
from leakspan.generation.coding import Coding
from leakspan.generation.views import View


@dataclass(frozen=True, eq=False)
class Measurement:
    """A `noisy` table of `columns`, each seen through one of the `views`. `sigma` is a cell's noise."""

    columns: tuple[int, ...]
    views: tuple[View, ...]
    noisy: Floats
    sigma: float


@dataclass(frozen=True, eq=False)
class Measurements:
    """Each column's bins and their `masses`, the noisy number of `rows`, and the `tables`.

    The first tables are the columns' own margins, in order. `sigma` is the noise of a chosen table.
    """

    codings: tuple[Coding, ...]
    masses: tuple[Floats, ...]
    rows: int
    sigma: float
    tables: tuple[Measurement, ...]
