"""The SQL of a `Relation`: a row's person, and its cells read by the schema. No cell can make it fail."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from sqlglot import exp

from leakspan.statistics.compiling import FRAME_TYPES, compiled, grid_index, in_steps, literal
from leakspan.statistics.expressions import Expression, Kind
from leakspan.statistics.plan import Plan
from leakspan.statistics.relations import ByPerson, Join, LookUp, Reduction, Relation, Scan, Tally, stages_of
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine, Storage
from leakspan.tables.engines.cells import in_range, person_cells, typed_cells
from leakspan.tables.engines.syntax import Sql, binary, call, cast, double, integer, select
from leakspan.tables.names import headings_of

PERSON = exp.column("person")


@dataclass(frozen=True)
class OpenTable:
    engine: Engine
    options: ReadOptions


class Cells:
    """`table` has the `person`, if the schema names one, and under `columns` each that the plan uses."""

    def __init__(self, plan: Plan, tables: Mapping[str, OpenTable]) -> None:
        self._plan, self._tables = plan, tables
        self.engine = next(iter(tables.values())).engine
        self.person = {} if plan.schema.person is None else {PERSON.name: PERSON}
        self.columns = {name: exp.column(f"cell{index}") for index, name in enumerate(plan.names)}
        self.table, _ = self._rows(plan.relation)

    def compiled(self, expression: Expression) -> Sql:
        return compiled(expression, self.columns, self.engine)

    def _rows(self, relation: Relation) -> tuple[exp.Select, dict[str, Sql]]:
        """The statement, and the cells that it gives."""
        match relation:
            case Scan():
                rows, given = self._scan(relation)
            case Join():
                rows, given = self._join(relation)
            case LookUp():
                rows, given = self._look_up(relation)
            case ByPerson():
                rows, given = self._by_person(relation)
        return rows, {name: exp.column(name) for name in given}

    def _scan(self, scan: Scan) -> tuple[exp.Select, list[str]]:
        table, schema, person = self._tables[scan.table], scan.schema, scan.schema.person
        engine = table.engine
        headings = headings_of(self._plan.read_from(scan), list(engine.columns), schema.columns)

        def cell(name: str) -> Sql:
            if name == person:
                return person_cells(engine, headings[name], schema.column(name))
            return typed_cells(engine, headings[name], schema.column(name), table.options)

        used = {name: self.columns.get(scan.prefix + name) for name in headings}
        read = {column.name: cell(name) for name, column in used.items() if column is not None}
        owner = {}
        if person is not None:
            # Integers tell people apart as their text does, and are quicker. Another table may have text.
            alone = not any(isinstance(stage, Join) for stage in stages_of(self._plan.relation))
            whole = engine.columns[headings[person]] is Storage.INTEGER and not schema.column(person).missing
            owner[PERSON.name] = engine.column(headings[person]) if whole and alone else cell(person)
        return select(engine.table, **(read | owner) or {"unread": integer(0)}), list(read)

    def _join(self, join: Join) -> tuple[exp.Select, list[str]]:
        (left, first), (right, second) = self._rows(join.source), self._rows(join.right)
        partner = select(right, partner=PERSON, **second).subquery("partners", copy=False)
        # Whatever the user's condition is, only one person's rows are paired.
        test = syntax.every([binary(exp.EQ, PERSON, exp.column("partner")), self.compiled(join.condition)])
        rows = select(left, **self.person, **first, **second)
        return _joined(rows, partner, test, join.outer), [*first, *second]

    def _look_up(self, lookup: LookUp) -> tuple[exp.Select, list[str]]:
        left, first = self._rows(lookup.source)
        names = {
            place: self.columns[name].name if name in self.columns else f"match{len(first)}_{place}"
            for place, (name, _) in enumerate(lookup.columns)
            if name in self.columns or place < len(lookup.keys)
        }
        tests = [
            binary(exp.EQ, self.compiled(key), exp.column(names[at])) for at, key in enumerate(lookup.keys)
        ]
        tests += [] if lookup.condition is None else [self.compiled(lookup.condition)]
        second = {name: exp.column(name) for name in names.values() if name.startswith("cell")}
        rows = select(left, **(self.person | first | second) or {"unread": integer(0)})
        public = self._listed(lookup, names)
        return _joined(rows, public, syntax.every(tests), lookup.outer), [*first, *second]

    def _listed(self, lookup: LookUp, names: Mapping[int, str]) -> Sql:
        """The look-up's columns at these positions. A server is sent values: it may be open to read only."""
        kinds = {place: lookup.columns[place][1] for place in names}
        if self.engine.dialect == "duckdb":
            cells = list(zip(*lookup.rows, strict=True))
            series = [
                pl.Series(name, cells[place], FRAME_TYPES[kinds[place]]) for place, name in names.items()
            ]
            return self.engine.upload(pl.DataFrame(series))
        rows = [tuple(literal(row[place], kind) for place, kind in kinds.items()) for row in lookup.rows]
        return exp.values(rows, "lookup", list(names.values()))

    def _by_person(self, grouping: ByPerson) -> tuple[exp.Select, list[str]]:
        source, _ = self._rows(grouping.source)
        keys = {f"by{index}": key for index, (_, key) in enumerate(grouping.keys)}
        values = {f"of{index}": tally for index, (_, tally) in enumerate(grouping.tallies)}
        computed = {name: self._plain(key) for name, key in keys.items()}
        for name, tally in values.items():
            grid = tally.grid
            value = self._plain(tally.value)
            computed[name] = value if grid is None else grid_index(in_steps(value, grid), grid)
        rows = select(source, **self.person, **computed)
        if grouping.where is not None:
            rows = rows.where(self.compiled(grouping.where), copy=False)
        results = [
            *map(exp.column, keys),
            *(self._tally(each, exp.column(name)) for name, each in values.items()),
        ]
        names = [name for name, _ in (*grouping.keys, *grouping.tallies)]
        pairs = zip(names, results, strict=True)
        given = {self.columns[name].name: result for name, result in pairs if name in self.columns}
        return select(rows, **self.person, **given).group_by(PERSON, *map(exp.column, keys)), list(given)

    def _plain(self, expression: Expression) -> Sql:
        """A value like a cell's: a number is within 1e±30 and never −0, and text sorts by its bytes."""
        value = self.compiled(expression)
        if expression.kind is Kind.TEXT:
            return self.engine.as_text(value)
        return in_range(value) if expression.kind is Kind.NUMBER else value

    def _tally(self, tally: Tally, value: Sql) -> Sql:
        """A sum of doubles would depend on the order of rows, and so on other people's. This is exact."""
        if tally.reduction in (Reduction.MIN, Reduction.MAX):
            return call(tally.reduction.name, value)
        if tally.grid is None:
            counted = exp.Distinct(expressions=[value]) if tally.reduction is Reduction.DISTINCT else value
            return cast(call("COUNT", counted), "DOUBLE")
        steps, step = cast(self.engine.exact_sum(value), "DOUBLE"), tally.grid.step
        total = binary(exp.Div, binary(exp.Mul, steps, double(step.numerator)), double(step.denominator))
        if tally.reduction is Reduction.MEAN:
            total = binary(exp.Div, total, call("NULLIF", cast(call("COUNT", value), "DOUBLE"), double(0)))
        return in_range(total)


def _joined(rows: exp.Select, other: Sql, test: Sql, outer: bool) -> exp.Select:
    rows.append("joins", exp.Join(this=other, on=test, side="LEFT" if outer else None))
    return rows
