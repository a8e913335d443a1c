"""The counts, sums, means and spreads that read the same rows by public keys, and are measured together."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import polars as pl

from leakspan.core.guarantee import Adjacency
from leakspan.statistics.bulletins import limits
from leakspan.statistics.bulletins.completeness import Assumption, assumptions
from leakspan.statistics.bulletins.gaussian import Exact, Unnoised, unnoised
from leakspan.statistics.bulletins.reading import Additive, bounded_sums, part_names, row_weight
from leakspan.statistics.bulletins.residuals import Axes, Design, best_design, centred, subsets
from leakspan.statistics.compiling import FRAME_TYPES
from leakspan.statistics.expressions import Kind
from leakspan.statistics.measures import Bounding, Count, Moments, total
from leakspan.statistics.plan import Aggregate, Key, Plan, Statistic
from leakspan.statistics.rows import Rows

_SPREADS = (Statistic.VARIANCE, Statistic.DEVIATION)


@dataclass(frozen=True, eq=False)
class Family:
    """The tables of one measure, each with the weight of a cell's variance, and their noise.

    Values and variances are in units of the most that one row adds.
    """

    importance: Mapping[Axes, float]
    design: Design

    @property
    def loss(self) -> float:
        return sum(weight * self.design.variance(table) for table, weight in self.importance.items())


@dataclass(frozen=True, eq=False)
class Joint:
    """`plan` reads the rows, by all of `keys` at once. `max_rows` is None if each row is a person.

    `assumed` is what lets some keys go without a hidden value for the rows that they do not place.
    """

    plan: Plan
    keys: tuple[Key, ...]
    max_rows: int | None
    sources: Mapping[Aggregate, Additive]
    families: Mapping[Additive, Family]
    assumed: tuple[Assumption, ...]

    def axes(self, plan: Plan) -> Axes:
        return tuple(sorted(map(self.keys.index, plan.keys)))

    def rho(self, measure: Additive, adjacency: Adjacency) -> Fraction:
        return (self.max_rows or 1) ** 2 * self.families[measure].design.rho(measure.reach, adjacency)

    def unnoised(self, rows: Rows) -> dict[tuple[Additive, Axes], Unnoised]:
        """Read the table, and give each residual as it goes to the sampler."""
        sums = bounded_sums(rows, list(self.families), self.max_rows)
        sums = sums.with_columns(map(_position, rows.keys, self.keys))
        found = {}
        for index, (measure, family) in enumerate(self.families.items()):
            sizes = family.design.sizes
            for table in sorted(family.importance, key=len, reverse=True):
                wanted = [axes for axes in subsets(sizes, table) if (measure, axes) not in found]
                if not wanted:
                    continue
                cells = self._cells(sums, list(rows.keys), table, part_names(index, measure))
                for axes in wanted:
                    margin = cells.sum(tuple(axis for axis, key in enumerate(table) if key not in axes))
                    shape = [sizes[key] for key in axes]
                    unit, variance = (
                        row_weight(measure) * math.prod(shape),
                        1 / family.design.precisions[axes],
                    )
                    found[measure, axes] = unnoised(centred(margin, shape), unit, variance)
        return found

    def _cells(self, sums: pl.DataFrame, names: Sequence[str], table: Axes, parts: Sequence[str]) -> Exact:
        """The table by these keys. Each axis ends with the rows that its key does not place."""
        by = [names[key] for key in table]
        grouped = sums.group_by(by).agg(pl.col(parts).sum()) if by else sums.select(pl.col(parts).sum())
        cells = np.zeros((*(len(self.keys[key].public or ()) + 1 for key in table), len(parts)), object)
        for row in grouped.iter_rows():
            cells[row[: len(by)]] = row[len(by) :]
        return cells


def is_joint(plan: Plan, aggregate: Aggregate) -> bool:
    """Quantiles and counts of people are no sums over rows, and keys that are not public form no grid."""
    return plan.group_count is not None and aggregate.statistic not in (Statistic.QUANTILE, Statistic.PEOPLE)


def plan_joint(
    wanted: Sequence[tuple[Plan, float]], max_rows: int, adjacency: Adjacency, incomplete: Collection[str]
) -> Joint:
    """For plans on the same rows, each with its weight. Each family is planned at the cost ρ = 1."""
    first = wanted[0][0]
    keys = tuple(dict.fromkeys(key for plan, _ in wanted for key in plan.keys))
    # A join or a subquery may leave any column without a value.
    assumed = [
        None if first.source else assumptions(key, first.where, first.schema, incomplete) for key in keys
    ]
    sizes = tuple(len(key.public or ()) + (each is None) for key, each in zip(keys, assumed, strict=True))
    aggregates = tuple(dict.fromkeys(each for plan, _ in wanted for each in plan.aggregates))
    sources = {each: _measure(first, each, aggregates) for each in aggregates}

    importance: dict[Additive, dict[Axes, float]] = {measure: {} for measure in sources.values()}
    for plan, weight in wanted:
        table = tuple(sorted(map(keys.index, plan.keys)))
        for tables in (importance[sources[each]] for each in plan.aggregates):
            tables[table] = tables.get(table, 0) + weight * (plan.group_count or 1)
    limits.CELLS.check(sum(cell_count(sizes, each, tables) for each, tables in importance.items()))

    rows = None if first.schema.person is None else max_rows
    families = {
        measure: Family(
            tables, best_design(sizes, tables, measure.reach, adjacency).scaled((rows or 1) ** -2)
        )
        for measure, tables in importance.items()
    }
    # Without its list, a key keeps the rows that it does not place.
    reading = replace(first, keys=tuple(Key(key.value, None) for key in keys), aggregates=aggregates)
    needed = tuple(dict.fromkeys(each for listed in assumed for each in listed or ()))
    return Joint(reading, keys, rows, sources, families, needed)


def cell_count(sizes: Sequence[int], measure: Additive, tables: Collection[Axes]) -> int:
    """At least the number of noisy values that these tables need."""
    return measure.reach.parts * sum(math.prod(sizes[key] + 1 for key in table) for table in tables)


def _measure(plan: Plan, aggregate: Aggregate, aggregates: Sequence[Aggregate]) -> Additive:
    """Figures of one value share a measure, so that they agree. Rows are counted apart from any value."""
    value = aggregate.value
    alike = [each for each in aggregates if each.value == value and each.grid is not None]
    grid = aggregate.grid or next((each.grid for each in alike), None)
    asked = {each.statistic for each in alike if each.grid == grid}
    if value is not None and grid is not None and asked & {Statistic.MEAN, *_SPREADS}:
        return Moments(value, grid, 1, 2 if asked & set(_SPREADS) else 1, False)
    if value is None or aggregate.grid is None:
        return Count(value, 1)
    return total(plan, value, aggregate.grid, Bounding())


def _position(name: str, key: Key) -> pl.Expr:
    listed, kind = key.public or (), key.value.kind
    cell = pl.col(name).cast(FRAME_TYPES[kind])
    cell = cell + 0.0 if kind is Kind.NUMBER else cell
    old = pl.Series(listed, dtype=FRAME_TYPES[kind])
    positions = pl.Series(range(len(listed)), dtype=pl.UInt32)
    return cell.replace_strict(old, positions, default=len(listed), return_dtype=pl.UInt32)
