"""Made-up tables on which one person matters as much as possible to a query. No real data is used."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.core.guarantee import Adjacency
from leakspan.statistics.compiling import compiled
from leakspan.statistics.expressions import Constant, Expression, Kind, Operation, Value
from leakspan.statistics.finishing import FRAME_TYPES
from leakspan.statistics.kinds import schema_column
from leakspan.statistics.measures import Count
from leakspan.statistics.plan import Plan
from leakspan.statistics.pricing import Mechanism
from leakspan.tables.engines import syntax
from leakspan.tables.engines.duck import open_batches

_CANDIDATE_ROWS = 20_000
_RANDOM_VALUES = 64
_MOST_GROUPS = 200
_MOST_ROWS_PER_GROUP = 2_000
_DEFAULT_DATES = (datetime.date(1950, 1, 1), datetime.date(2030, 1, 1))


@dataclass(frozen=True)
class _Group:
    """Candidate rows that pass the filter and fall in one group, by the values that they give."""

    lowest: int
    middle: int
    highest: int


@dataclass(frozen=True)
class Game:
    """Tables, and the pairs of them that are neighbours."""

    tables: Sequence[pl.DataFrame]
    pairs: Sequence[tuple[int, int]]


def worst_cases(mechanism: Mechanism, adjacency: Adjacency, random: np.random.Generator) -> Game:
    """Neighbouring tables in which the target person passes every bound on contributions.

    The target has too many groups, too many rows in each, and values beyond the bounds. The other people
    have values in the middle of the range, where a quantile is easiest to move, and are just too few to
    get a private key published. The game has no pair if no made-up row passed the query's filter.
    """
    plan, bounding = mechanism.plan, mechanism.bounding
    person = plan.schema.person
    candidates = _candidates(plan, random)
    groups = _groups(mechanism, candidates)
    if not groups:
        return Game([], [])
    flood = 1 if person is None else min(2 * bounding.max_groups + 1, _MOST_GROUPS)
    if adjacency is Adjacency.SUBSTITUTE:
        flood = min(flood, max(bounding.max_groups, len(groups) // 2))
    homes = [groups[:flood]] if adjacency is Adjacency.ADD_REMOVE else [groups[:flood], groups[-flood:]]

    def rows_of(positions: list[int], names: list[str]) -> pl.DataFrame:
        rows = candidates[positions]
        return rows if person is None else rows.with_columns(pl.Series(person, names))

    crowd = bounding.max_rows if mechanism.selection is None else mechanism.selection.threshold - 1
    middles = [group.middle for group in dict.fromkeys(group for home in homes for group in home)]
    middles *= min(max(crowd, 1), _MOST_ROWS_PER_GROUP)
    others = rows_of(middles, [f"other {index}" for index in range(len(middles))])

    copies = 1 if person is None else min(2 * bounding.max_rows + 1, _MOST_ROWS_PER_GROUP)
    targets = [
        [getattr(group, end) for group in home] * copies for home in homes for end in ("lowest", "highest")
    ]
    tables = [pl.concat([others, rows_of(target, ["target"] * len(target))]) for target in targets]
    if adjacency is Adjacency.ADD_REMOVE:
        return Game([others, *tables], [(0, 1), (0, 2)])
    return Game(tables, [(0, 1), (0, 2), (0, 3), (1, 3)])


def _candidates(plan: Plan, random: np.random.Generator) -> pl.DataFrame:
    """Random rows of the values most likely to matter: bounds, listed values and the query's constants."""
    constants = [constant for expression in plan.expressions for constant in _constants(expression)]
    columns = []
    for name in plan.columns or list(plan.schema.columns)[:1]:
        kind = schema_column(plan.schema, name).kind
        typed = [
            constant.value for constant in constants if constant.kind is kind and constant.value is not None
        ]
        choices = pl.Series(name, _choices(plan, name, kind, typed, random), FRAME_TYPES[kind])
        columns.append(choices.gather(random.integers(len(choices), size=_CANDIDATE_ROWS)))
    return pl.DataFrame(columns)


def _constants(expression: Expression) -> Iterator[Constant]:
    if isinstance(expression, Constant):
        yield expression
    elif isinstance(expression, Operation):
        for operand in expression.operands:
            yield from _constants(operand)


def _choices(
    plan: Plan, name: str, kind: Kind, typed: Sequence[Value], random: np.random.Generator
) -> list[Value]:
    column = plan.schema.column(name)
    if kind is Kind.TEXT:
        made_up = [f"{index:02} made up" for index in range(_RANDOM_VALUES)]
        return [None, *(column.values or [*(str(text).replace("%", "") or None for text in typed), *made_up])]
    if kind is Kind.DATE:
        days = [
            day.toordinal()
            for day in (*(column.bounds or _DEFAULT_DATES), *typed)
            if isinstance(day, datetime.date)
        ]
        near = [day + shift for day in days for shift in (-1, 0, 1)]
        spread = random.integers(days[0], days[1], _RANDOM_VALUES, endpoint=True).tolist()
        last = datetime.date.max.toordinal()
        return [None, *(datetime.date.fromordinal(day) for day in near + spread if 1 <= day <= last)]
    (low, high), step = column.numeric_bounds or (0.0, 1000.0), column.step or 1.0
    ends = [low, high, (low + high) / 2, 2 * low - high, 2 * high - low]
    named = [number + shift for number in typed if isinstance(number, float) for shift in (-step, 0, step)]
    within = np.round(random.uniform(low, high, _RANDOM_VALUES) / step) * step
    return [None, *ends * 4, *named, *within.tolist()]


def _groups(mechanism: Mechanism, candidates: pl.DataFrame) -> list[_Group]:
    plan = mechanism.plan
    keys = [f"key{index}" for index in range(len(plan.keys))]
    measured = [measure for measure in mechanism.noises if measure.value is not None]
    numbered = candidates.hstack([pl.Series(" row", range(candidates.height))])
    with open_batches(lambda: iter([numbered])) as engine:
        cells = {name: engine.column(name) for name in numbered.columns}
        wanted = dict(zip(keys, (key.value for key in plan.keys), strict=True))
        wanted |= {f"value{index}": measure.value for index, measure in enumerate(measured) if measure.value}
        outputs = {name: compiled(value, cells, engine) for name, value in wanted.items()}
        statement = syntax.select(engine.table, candidate=cells[" row"], **outputs)
        rows = engine.run(statement.where(compiled(plan.where, cells, engine)) if plan.where else statement)
    for name, key in zip(keys, plan.keys, strict=True):
        rows = rows if key.public is None else rows.filter(pl.col(name).is_in(list(key.public)))

    # A row with a null gives that measure nothing, so each group keeps its rows with the fewest.
    nulls, level = pl.lit(0), pl.lit(0.0)
    for index, measure in enumerate(measured):
        value = pl.col(f"value{index}")
        nulls += value.is_null()
        if not isinstance(measure, Count):
            grid = measure.grid
            level += (value.fill_null(0) / float(grid.step) - (grid.low + grid.high) / 2) / grid.width
    rows = rows.with_columns(nulls=nulls, level=level, everyone=True).sort("candidate")
    by = ["everyone", *keys]
    complete, row = rows.filter(pl.col("nulls") == pl.col("nulls").min().over(by)), pl.col("candidate")
    found = complete.group_by(by, maintain_order=True).agg(
        lowest=row.get(pl.col("level").arg_min()),
        middle=row.get(pl.col("level").abs().arg_min()),
        highest=row.get(pl.col("level").arg_max()),
    )
    return [_Group(*ends) for ends in found.select("lowest", "middle", "highest").iter_rows()]
