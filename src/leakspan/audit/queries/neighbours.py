"""Made-up tables on which one person matters as much as possible to a query. No real data is used."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from leakspan.core.guarantee import Adjacency
from leakspan.statistics.compiling import FRAME_TYPES
from leakspan.statistics.composition import Composition
from leakspan.statistics.expressions import Constant, Expression, Kind, Value, nodes_of
from leakspan.statistics.joining import PERSON
from leakspan.statistics.kinds import schema_column
from leakspan.statistics.measures import Count, Split
from leakspan.statistics.plan import Plan, Query
from leakspan.statistics.pricing import Mechanism
from leakspan.statistics.relations import TABLE, LookUp, Relation, Scan, stages_of
from leakspan.statistics.rows import reading_rows
from leakspan.tables.engines import syntax
from leakspan.tables.schema import Column, ColumnType, Schema

Tables: TypeAlias = Mapping[str, pl.DataFrame]

_CANDIDATE_ROWS = 20_000
_NUMBER = "number of the candidate"
_RANDOM_VALUES = 64
_MOST_GROUPS = 200
_MOST_ROWS_PER_GROUP = 2_000
# A join pairs each of the target's rows with each other one.
_MOST_JOINED_ROWS = 10_000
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

    tables: Sequence[Tables]
    pairs: Sequence[tuple[int, int]]


def worst_cases(composition: Composition, adjacency: Adjacency, random: np.random.Generator) -> Game:
    """Neighbouring tables in which the target person passes every bound on contributions.

    The target has too many groups, too many rows in each, and values beyond the bounds. The other people
    have values in the middle of the range, where a quantile is easiest to move, and are just too few to
    get a private key published. The game has no pair if no made-up row passed the query's filter.
    """
    mechanism = composition.parts[0]
    bounding, person = mechanism.bounding, mechanism.plan.schema.person
    schemas = {name: schema for name, (schema, _) in composition.query.tables.items()}
    candidates = candidate_rows(composition.query, random)
    groups = _groups(mechanism, candidates)
    if not groups:
        return Game([], [])
    flood = 1 if person is None else min(2 * bounding.max_groups + 1, _MOST_GROUPS)
    if adjacency is Adjacency.SUBSTITUTE:
        flood = min(flood, max(bounding.max_groups, len(groups) // 2))
    homes = [groups[:flood]] if adjacency is Adjacency.ADD_REMOVE else [groups[:flood], groups[-flood:]]

    def rows_of(positions: list[int], target: list[int]) -> Tables:
        names = [*(f"other {index}" for index in range(len(positions))), *["target"] * len(target)]
        return {
            name: owned(rows[positions + target], schemas[name], names) for name, rows in candidates.items()
        }

    crowd = bounding.max_rows if mechanism.selection is None else mechanism.selection.threshold - 1
    middles = [group.middle for group in dict.fromkeys(group for home in homes for group in home)]
    middles *= min(max(crowd, 1), _MOST_ROWS_PER_GROUP)

    copies = 1 if person is None else min(2 * bounding.max_rows + 1, _MOST_ROWS_PER_GROUP)
    targets = [
        [getattr(group, end) for group in home] * copies for home in homes for end in ("lowest", "highest")
    ]
    scans = max(len(part.plan.scans) for part in composition.parts)
    most = None if scans == 1 else max(2, int(_MOST_JOINED_ROWS ** (1 / scans)))
    tables = [rows_of(middles, target[:most]) for target in targets]
    if adjacency is Adjacency.ADD_REMOVE:
        return Game([rows_of(middles, []), *tables], [(0, 1), (0, 2)])
    return Game(tables, [(0, 1), (0, 2), (0, 3), (1, 3)])


def owned(rows: pl.DataFrame, schema: Schema, names: list[str]) -> pl.DataFrame:
    return rows if schema.person is None else rows.with_columns(pl.Series(schema.person, names, pl.String))


def candidate_rows(query: Query, random: np.random.Generator) -> Tables:
    """Random rows of the values most likely to matter: bounds, listed values and the query's constants."""
    nodes = [node for plan in query.plans for expression in plan.expressions for node in nodes_of(expression)]
    constants = [node for node in nodes if isinstance(node, Constant) and node.value is not None]
    for stage in (stage for plan in query.plans for stage in stages_of(plan.relation)):
        if isinstance(stage, LookUp):
            rows = stage.rows[:_RANDOM_VALUES]
            constants += [
                Constant(cell, key.kind) for row in rows for cell, key in zip(row, stage.keys, strict=False)
            ]

    def cells(schema: Schema, name: str) -> pl.Series:
        kind = schema_column(schema, name).kind
        typed = [constant.value for constant in constants if constant.kind is kind]
        choices = pl.Series(name, _choices(schema.column(name), kind, typed, random), FRAME_TYPES[kind])
        return choices.gather(random.integers(len(choices), size=_CANDIDATE_ROWS))

    return {
        table: pl.DataFrame([cells(schema, name) for name in names or list(schema.columns)[:1]])
        for table, (schema, names) in query.tables.items()
    }


def _choices(column: Column, kind: Kind, typed: Sequence[Value], random: np.random.Generator) -> list[Value]:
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


def _groups(mechanism: Mechanism, candidates: Tables) -> list[_Group]:
    plan = mechanism.plan
    keys = [f"key{index}" for index in range(len(plan.keys))]
    measured = [measure.inner if isinstance(measure, Split) else measure for measure in mechanism.noises]
    values = [measure.value for measure in measured]
    values += [measure.cell for measure in mechanism.noises if isinstance(measure, Split)]
    wanted = dict(zip(keys, (key.value for key in plan.keys), strict=True))
    wanted |= {f"value{index}": value for index, value in enumerate(values) if value is not None}
    rows = computed(plan, candidates, wanted)
    for name, key in zip(keys, plan.keys, strict=True):
        rows = rows if key.public is None else rows.filter(pl.col(name).is_in(list(key.public)))

    # A row with a null gives that measure nothing, so each group keeps its rows with the fewest.
    nulls = pl.sum_horizontal(pl.lit(0), *(pl.col(name).is_null() for name in wanted if name not in keys))
    level = pl.lit(0.0)
    for index, measure in enumerate(measured):
        value = pl.col(f"value{index}")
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


def computed(plan: Plan, candidates: Tables, wanted: Mapping[str, Expression]) -> pl.DataFrame:
    """The `wanted` values of each candidate that passes the filter. Each is one person, in every table."""
    numbers = [str(number) for number in range(_CANDIDATE_ROWS)]
    if plan.schema.person is None:
        plan = _with_person(plan)
    tables = {name: owned(candidates[name], schema, numbers) for name, (schema, _) in plan.tables.items()}
    with reading_rows(tables.get(TABLE, next(iter(tables.values()))), plan, None, tables) as rows:
        cells = rows.cells
        outputs = {name: cells.compiled(value) for name, value in wanted.items()}
        statement = syntax.select(cells.table, candidate=syntax.cast(PERSON, "BIGINT"), **outputs)
        return rows.engine.run(statement.where(cells.compiled(plan.where)) if plan.where else statement)


def _with_person(plan: Plan) -> Plan:
    """The same plan on a table whose rows are numbered."""

    def numbered(schema: Schema) -> Schema:
        columns = {**schema.columns, _NUMBER: Column(type=ColumnType.TEXT)}
        return schema.model_copy(update={"person": _NUMBER, "columns": columns})

    def rebuilt(relation: Relation) -> Relation:
        if isinstance(relation, Scan):
            return replace(relation, schema=numbered(relation.schema))
        return replace(relation, source=rebuilt(relation.source))

    return replace(plan, schema=numbered(plan.schema), source=plan.source and rebuilt(plan.source))
