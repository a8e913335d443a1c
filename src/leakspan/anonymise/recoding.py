"""A recoding says what becomes of each distinct row. Applying one needs no search, and no hierarchy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.search import Optimum
from leakspan.anonymise.tally import Flags, Tally, group_numbers, sums
from leakspan.core.arrays import Floats, Integers
from leakspan.tables.detection.infer import one_zero


@dataclass(frozen=True, eq=False)
class Recoding:
    """For each row of a tally: its quasi-identifiers as released, whether it is kept, and each cell's cost.

    All three depend on the row's quasi-identifiers alone.
    """

    labels: Mapping[str, pl.Series]
    kept: Flags
    costs: Mapping[str, Floats]


@dataclass(frozen=True)
class Damage:
    """What a recoding costs. A column's loss is 0 if it is untouched, and 1 if nothing is left of it."""

    loss: float
    column_losses: Mapping[str, float]
    discernibility: int
    suppressed_rows: int


def recoding_at(table: Tally, hierarchies: Mapping[str, Hierarchy], optimum: Optimum) -> Recoding:
    """Every row at the optimum's levels. A column at level 0 keeps its type."""
    labels, costs, codes = {}, {}, []
    for name, level in optimum.levels.items():
        hierarchy, column = hierarchies[name], table.columns[name]
        leaves = hierarchy.leaves_of(column.values)[column.codes]
        labels[name] = hierarchy.levels[level][leaves].alias(name) if level else table.frame[name]
        costs[name] = hierarchy.spans[level][leaves] / max(hierarchy.leaves - 1, 1)
        codes.append(hierarchy.groups[level].codes[leaves])
    classes = group_numbers(codes, table.frame.height)
    return Recoding(labels, np.isin(classes, classes[optimum.examples], kind="table"), costs)


def recoded(frame: pl.DataFrame, places: Integers, recoding: Recoding) -> pl.DataFrame:
    """The rows of `frame` that are kept, with their labels. `places` are theirs in the recoded tally."""
    kept = np.flatnonzero(recoding.kept[places]).astype(np.uint32)
    own = pl.Series(places[kept], dtype=pl.UInt32)
    return pl.DataFrame(
        [
            one_zero(recoding.labels[column.name])[own] if column.name in recoding.labels else column[kept]
            for column in frame
        ]
    )


def damage(table: Tally, recoding: Recoding, released: Tally) -> Damage:
    """Discernibility is read from the tally of the release itself, where equal labels make one class."""
    losses = column_losses(table, recoding)
    sizes = sums(released.groups(released.qi), released.counts)
    suppressed = table.rows - released.rows
    return Damage(
        loss=overall_loss(losses),
        column_losses=losses,
        discernibility=int(sizes @ sizes) + table.rows * suppressed,
        suppressed_rows=suppressed,
    )


def column_losses(table: Tally, recoding: Recoding) -> dict[str, float]:
    return {
        name: float(np.where(recoding.kept, costs, 1) @ table.counts / table.rows)
        for name, costs in recoding.costs.items()
    }


def overall_loss(losses: Mapping[str, float]) -> float:
    return math.expm1(math.fsum(map(math.log1p, losses.values())) / len(losses))
