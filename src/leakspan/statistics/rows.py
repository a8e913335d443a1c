"""The SQL that works row by row: reading cells, filtering, keys, and values on their grids."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.statistics.compiling import grid_index, in_steps, literal
from leakspan.statistics.joining import Cells, OpenTable
from leakspan.statistics.measures import Count, Measure, Moments, Split, Summed
from leakspan.statistics.plan import Key, Plan
from leakspan.statistics.relations import TABLE
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine
from leakspan.tables.engines.opening import EngineSource, open_private, place_of
from leakspan.tables.engines.syntax import Sql, binary, call, case, cast, double, integer, select


class Rows:
    """The rows of a table that count for a plan. Each is one person's, and depends on no one else.

    Rows with no person are dropped, since they could be anyone's. So are rows whose key is not in its
    public list; the others hold the key's position in that list, which is quicker to group and sort.
    """

    def __init__(self, plan: Plan, tables: Mapping[str, OpenTable]) -> None:
        self._plan, self.cells = plan, Cells(plan, tables)
        self.engine = self.cells.engine
        self.keys = {f"key{index}": exp.column(f"key{index}") for index in range(len(plan.keys))}

    def with_values(self, measures: Mapping[str, Measure]) -> exp.Select:
        """The person, the keys, and under each name 1 for a count, or else the index of a grid point."""
        plan, person = self._plan, self.cells.person
        keys = {name: self.cells.compiled(key.value) for name, key in zip(self.keys, plan.keys, strict=True)}
        steps = {name: self._steps(measure) for name, measure in measures.items()}
        splits = {_cell(name): each.cell for name, each in measures.items() if isinstance(each, Split)}
        steps |= {name: self.cells.compiled(cell) for name, cell in splits.items()}
        tests = [syntax.negated(syntax.is_null(cell)) for cell in person.values()]
        tests += [] if plan.where is None else [self.cells.compiled(plan.where)]
        filtered = select(self.cells.table, **person, **keys, **steps).where(syntax.every(tests))

        public = {name: key for name, key in zip(self.keys, plan.keys, strict=True) if key.public}
        positions = self.keys | {name: exp.column(f"{name}_position") for name in public}
        indices = {name: _index(exp.column(name), measure) for name, measure in measures.items()}
        for name, each in measures.items():
            if isinstance(each, Split):
                indices[_cell(name)] = cell = exp.column(_cell(name))
                indices[name] = case((syntax.negated(syntax.is_null(cell)), indices[name]))
        rows = select(filtered, **person, **positions, **indices)
        for name, key in public.items():
            # No value is listed twice, so the join repeats no row.
            rows = rows.join(
                _listed(name, key), on=binary(exp.EQ, self.keys[name], exp.column(f"{name}_value"))
            )
        return rows

    def _steps(self, measure: Measure) -> Sql:
        """A count's 1, or the value in steps of its grid; null where the value is."""
        if isinstance(measure, Split):
            return self._steps(measure.inner)
        if measure.value is None:
            return integer(1)
        value = self.cells.compiled(measure.value)
        if isinstance(measure, Count):
            return case((syntax.negated(syntax.is_null(value)), integer(1)))
        return in_steps(value, measure.grid)


@contextmanager
def reading_rows(
    table: EngineSource,
    plan: Plan,
    options: ReadOptions | None,
    also: Mapping[str, EngineSource] | None = None,
) -> Iterator[Rows]:
    """Open the plan's tables in one engine, and check their columns. That touches no row.

    `options` are for `table`. Each of `also` is read as its own schema says.
    """
    sources = {name.lower(): source for name, source in (also or {}).items()} | {TABLE: table}
    tables: dict[str, OpenTable] = {}
    places = set()
    with ExitStack() as closing:
        for name, (schema, columns) in plan.tables.items():
            if name not in sources:
                raise InputError(f"The query reads {name}. Give that table with {option('also')}.")
            stated = ((options if name == TABLE else None) or ReadOptions()).over(schema.file.options())
            places.add(place_of(sources[name], stated))
            if len(places) > 1:
                raise InputError(
                    "Joined tables must lie in one place: all in files, in one database, or on Spark."
                )
            beside = next((each.engine for each in tables.values()), None)
            engine = closing.enter_context(open_private(sources[name], schema, columns, stated, beside))
            tables[name] = OpenTable(engine, stated)
        yield Rows(plan, tables)


class SqlArithmetic:
    """The `Arithmetic` of `mechanisms.bounding`, in 64-bit integers. Null stays null."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def whole(self, constant: int) -> Sql:
        return integer(constant)

    def minus(self, left: Sql, right: Sql) -> Sql:
        return binary(exp.Sub, left, right)

    def times(self, left: Sql, factor: int) -> Sql:
        return binary(exp.Mul, left, integer(factor))

    def least(self, left: Sql, most: int) -> Sql:
        return call("LEAST", left, integer(most))

    def clamped(self, value: Sql, low: int, high: int) -> Sql:
        return syntax.clamped(value, integer(low), integer(high))

    def cross(self, upper: Sql, lower: Sql, weight: int) -> Sql:
        """At most `upper`, as the ratio is at most 1; at most `lower`, as rounding errors are far below 1."""
        ratio = binary(exp.Div, cast(lower, "DOUBLE"), double(weight))
        return cast(call("FLOOR", binary(exp.Mul, cast(upper, "DOUBLE"), ratio)), "BIGINT")

    def scaled(self, summed: Sql, held: Sql, most: int) -> Sql:
        quotient = self._engine.quotient(self.times(summed, most), held)
        return case((binary(exp.GT, held, integer(most)), quotient), otherwise=summed)


def row_parts(measure: Summed, index: Sql, by: SqlArithmetic) -> list[Sql]:
    """What one row gives to each part of a measure. Null gives nothing, unless nulls are counted."""
    if isinstance(measure, Split):
        inner, cell = measure.inner, exp.column(_cell(index.name))
        given = (
            row_parts(inner, index, by) if isinstance(inner, Moments) else [by.times(index, measure.weight)]
        )
        return [
            case((binary(exp.EQ, cell, double(at)), part)) for at in range(measure.cells) for part in given
        ]
    parts = measure.parts(index, by)
    if isinstance(measure, Moments) and measure.counts_nulls:
        parts.append(case((syntax.is_null(index), integer(measure.weight))))
    return parts


def _index(steps: Sql, measure: Measure) -> Sql:
    inner = measure.inner if isinstance(measure, Split) else measure
    return steps if isinstance(inner, Count) else grid_index(steps, inner.grid)


def _cell(name: str) -> str:
    return f"{name}_cell"


def _listed(name: str, key: Key) -> exp.Values:
    pairs = [(literal(value, key.value.kind), position) for position, value in enumerate(key.public or ())]
    return exp.values(pairs, f"{name}_list", [f"{name}_value", f"{name}_position"])
