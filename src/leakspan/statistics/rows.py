"""The SQL that works row by row: reading cells, filtering, keys, and values on their grids."""

from collections.abc import Mapping

from sqlglot import exp

from leakspan.statistics.compiling import compiled, literal
from leakspan.statistics.expressions import Expression
from leakspan.statistics.measures import Count, Measure, Moments, Total
from leakspan.statistics.plan import Key, Plan
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine, Storage
from leakspan.tables.engines.cells import person_cells, typed_cells
from leakspan.tables.engines.syntax import Sql, binary, call, case, cast, double, integer, select
from leakspan.tables.names import headings_of

PERSON = exp.column("person")


class Rows:
    """The rows of a table that count for a plan. Each depends on one row of the table and on nothing else.

    Rows with no person are dropped, since they could be anyone's. So are rows whose key is not in its
    public list; the others hold the key's position in that list, which is quicker to group and sort.
    """

    def __init__(self, plan: Plan, engine: Engine, options: ReadOptions) -> None:
        self._plan, self._engine = plan, engine
        person = plan.schema.person
        used = [*plan.columns, *([] if person is None else [person])]
        self._headings = headings_of(used, list(engine.columns), plan.schema.columns)
        self.keys = {f"key{index}": exp.column(f"key{index}") for index in range(len(plan.keys))}
        self._cells = {name: exp.column(f"cell{index}") for index, name in enumerate(plan.columns)}
        read = {cell.name: self._read(name, options) for name, cell in self._cells.items()}
        self._person = {} if person is None else {PERSON.name: PERSON}
        if person is not None:
            # Integers tell people apart as their text does, and are quicker.
            heading = self._headings[person]
            whole = engine.columns[heading] is Storage.INTEGER and not plan.schema.column(person).missing
            read[PERSON.name] = engine.column(heading) if whole else self._read(person, options)
        self._table = select(engine.table, **read or {"unread": integer(0)})

    def with_values(self, measures: Mapping[str, Measure]) -> exp.Select:
        """The person, the keys, and under each name 1 for a count, or else the index of a grid point."""
        plan, person = self._plan, self._person
        keys = {name: self._compiled(key.value) for name, key in zip(self.keys, plan.keys, strict=True)}
        steps = {name: self._steps(measure) for name, measure in measures.items()}
        tests = [syntax.negated(syntax.is_null(cell)) for cell in person.values()]
        tests += [] if plan.where is None else [self._compiled(plan.where)]
        filtered = select(self._table, **person, **keys, **steps).where(syntax.every(tests))

        public = {name: key for name, key in zip(self.keys, plan.keys, strict=True) if key.public}
        positions = self.keys | {name: exp.column(f"{name}_position") for name in public}
        indices = {name: _index(exp.column(name), measure) for name, measure in measures.items()}
        rows = select(filtered, **person, **positions, **indices)
        for name, key in public.items():
            # No value is listed twice, so the join repeats no row.
            rows = rows.join(
                _listed(name, key), on=binary(exp.EQ, self.keys[name], exp.column(f"{name}_value"))
            )
        return rows

    def _compiled(self, expression: Expression) -> Sql:
        return compiled(expression, self._cells, self._engine)

    def _read(self, name: str, options: ReadOptions) -> Sql:
        heading, column = self._headings[name], self._plan.schema.column(name)
        if name == self._plan.schema.person:
            return person_cells(self._engine, heading, column)
        return typed_cells(self._engine, heading, column, options)

    def _steps(self, measure: Measure) -> Sql:
        """A count's 1, or the value in steps of its grid; null where the value is."""
        if measure.value is None:
            return integer(1)
        value = self._compiled(measure.value)
        if isinstance(measure, Count):
            return case((syntax.negated(syntax.is_null(value)), integer(1)))
        step = measure.grid.step
        return binary(exp.Div, binary(exp.Mul, value, double(step.denominator)), double(step.numerator))


def row_parts(measure: Count | Total | Moments, index: Sql) -> list[Sql]:
    """What one row gives to each part of a measure. Null gives nothing."""
    if isinstance(measure, Count):
        return [index]
    if isinstance(measure, Total):
        return [binary(exp.Mul, index, integer(measure.fineness))]
    upper = binary(exp.Mul, binary(exp.Sub, index, integer(measure.grid.low)), integer(measure.fineness))
    lower = binary(exp.Sub, integer(measure.weight), upper)
    parts = [lower, upper]
    if measure.degree == 2:
        # About weight·u(1 − u). It is at most `upper`, as the ratio is at most 1, and at most `lower`, as
        # rounding errors stay far below one unit. So no part is negative, and they add up exactly.
        ratio = binary(exp.Div, cast(lower, "DOUBLE"), double(measure.weight))
        cross = cast(call("FLOOR", binary(exp.Mul, cast(upper, "DOUBLE"), ratio)), "BIGINT")
        parts = [
            binary(exp.Sub, lower, cross),
            binary(exp.Mul, cross, integer(2)),
            binary(exp.Sub, upper, cross),
        ]
    if measure.counts_nulls:
        parts.append(case((syntax.is_null(index), integer(measure.weight))))
    return parts


def _index(steps: Sql, measure: Measure) -> Sql:
    """The nearest point of the measure's grid; halves go up."""
    if isinstance(measure, Count):
        return steps
    within = syntax.clamped(steps, double(measure.grid.low), double(measure.grid.high))
    return cast(call("FLOOR", binary(exp.Add, within, double(0.5))), "BIGINT")


def _listed(name: str, key: Key) -> exp.Values:
    pairs = [(literal(value, key.value.kind), position) for position, value in enumerate(key.public or ())]
    return exp.values(pairs, f"{name}_list", [f"{name}_value", f"{name}_position"])
