"""From the user's FROM, JOIN and WITH to a closed `Relation`. What could mix people's rows is refused."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlglot import exp

from leakspan.core.errors import InputError, suggestion
from leakspan.core.options import option
from leakspan.statistics import limits
from leakspan.statistics.expressions import (
    ColumnRef,
    Expression,
    Kind,
    Operator,
    all_of,
    condition,
    conjuncts,
    only_if,
)
from leakspan.statistics.functions import holds_aggregate, read_tally
from leakspan.statistics.kinds import schema_column
from leakspan.statistics.lookups import listed_facts, lookup_keys, lookup_rows
from leakspan.statistics.others import OtherTables, PublicTable
from leakspan.statistics.quoting import column_name, quoted, require_only
from leakspan.statistics.ranges import bounds, facts_of, number_facts
from leakspan.statistics.relations import TABLE, ByPerson, Join, LookUp, Reduction, Scan, Tally
from leakspan.statistics.scopes import Named, Scope, qualified, resolved, starred
from leakspan.statistics.translation import Translator
from leakspan.tables.schema import Column, ColumnType, Schema

_SUBQUERY_CLAUSES = (
    "expressions",
    "from_",
    "joins",
    "where",
    "group",
    "having",
    "with_",
    "distinct",
    "order",
)


class MixesPeople(InputError):
    """A subquery's rows are statistics of several people."""


@dataclass(frozen=True)
class Definition:
    """A subquery, its names for its columns, and the definitions of WITH that it sees."""

    query: exp.Expr
    alias: str
    names: list[str]
    seen: "Mapping[str, Definition]"


def definitions(query: exp.Expr, outer: Mapping[str, Definition]) -> Mapping[str, Definition]:
    """`outer`, and what the query's own WITH defines."""
    clause = query.args.get("with_")
    if clause and clause.args.get("recursive"):
        raise InputError("WITH RECURSIVE is not supported: how long it runs would depend on the rows.")
    for each in clause.expressions if clause else ():
        definition = Definition(each.this.unnest(), each.alias, each.alias_column_names, outer)
        outer = {**outer, each.alias.lower(): definition}
    return outer


def defined(node: exp.Expr, known: Mapping[str, Definition]) -> Definition | None:
    """The subquery that an item of FROM is, or names."""
    if isinstance(node, exp.Subquery):
        require_only(node, "this", "alias")
        return Definition(node.this.unnest(), node.alias, node.alias_column_names, known)
    if not (isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)):
        raise InputError(f"{quoted(node)} is not a table. A query reads no file and calls no table function.")
    require_only(node, "this", "alias")
    if node.alias_column_names:
        raise InputError(f"{quoted(node)} renames columns by position. Rename them with AS in a subquery.")
    found = known.get(node.name.lower())
    return found and replace(found, alias=node.alias or found.alias)


def renamed(outputs: list[tuple[str, Expression]], definition: Definition) -> tuple[Named, ...]:
    names = itertools.chain(definition.names, (name for name, _ in outputs[len(definition.names) :]))
    return qualified(
        [(name, value) for name, (_, value) in zip(names, outputs, strict=False)], definition.alias
    )


def grouping_node(select: exp.Expr, node: exp.Expr, scope: Scope) -> exp.Expr:
    """What an item of GROUP BY stands for: itself, or the column at that position or with that alias."""
    if isinstance(node, exp.Literal) and node.is_number:
        item: exp.Expr = select.expressions[position_of(node, len(select.expressions))]
        return item.unalias()
    if isinstance(node, exp.Column) and not scope.has(node.name):
        aliases: dict[str, exp.Expr] = {
            item.alias.lower(): item.this for item in select.expressions if item.alias
        }
        return aliases.get(node.name.lower(), node)
    return node


def position_of(node: exp.Expr, columns: int) -> int:
    positions = [str(position + 1) for position in range(columns)]
    if node.name not in positions:
        raise InputError(f"SELECT has no column at position {quoted(node)}. Count from 1 to {columns}.")
    return positions.index(node.name)


class SourceReader:
    """Reads the FROM and WHERE of one SELECT. Its `schema` gains the columns of each table and subquery."""

    def __init__(self, schema: Schema, others: OtherTables) -> None:
        self._main, self._others = schema, others
        self._schema = schema.model_copy(update={"columns": dict(schema.columns)})
        self._tables = itertools.count(1)
        self._main_read = False

    def scope(self, select: exp.Expr, known: Mapping[str, Definition]) -> Scope:
        if not select.args.get("from_"):
            raise InputError(f"A SELECT reads a table. Add FROM {TABLE}.")
        scope = self._table(select.args["from_"].this, known)
        for join in select.args.get("joins") or ():
            scope = self._joined(scope, join, known)
        where = select.args.get("where")
        if where is None:
            return scope
        members: dict[int, Expression] = {}
        for node in where.walk(prune=lambda node: isinstance(node, exp.Subquery)):
            if (
                isinstance(node, exp.In)
                and node.args.get("query")
                and scope.reader.attempted(node.this) in scope.persons
            ):
                scope, members[id(node)] = self._with_members(scope, node, known)
        reader = Translator(self._schema, lambda node: members.get(id(node)) or resolved(scope.columns, node))
        return replace(scope, where=all_of(scope.where, reader.expression(where.this, Kind.CONDITION)))

    def _with_members(
        self, left: Scope, test: exp.In, known: Mapping[str, Definition]
    ) -> tuple[Scope, Expression]:
        """`person IN (SELECT person …)` is a LEFT JOIN to one row for each such person."""
        right = self._table(test.args["query"], known)
        if len(right.columns) != 1 or right.columns[0].value not in right.persons:
            raise InputError(f"In {quoted(test)}, the subquery must select the person, and nothing else.")
        member = ColumnRef(
            self._added("members", {"person": Column(type=ColumnType.TEXT)}) + "person", Kind.TEXT
        )
        once = ByPerson(right.relation, right.where, ((member.name, right.persons[0]),), ())
        relation = Join(left.relation, once, condition(Operator.EQUAL, left.persons[0], member), outer=True)
        return replace(left, relation=relation), condition(Operator.NOT, condition(Operator.IS_NULL, member))

    def _table(self, node: exp.Expr, known: Mapping[str, Definition]) -> Scope:
        limits.TABLES.check(next(self._tables))
        if (definition := defined(node, known)) is not None:
            return self._subquery(definition)
        name = node.name.lower()
        if name in self._others.lookups:
            raise InputError(
                f"The look-up {name} must be joined, by its name, to a private table: FROM {TABLE} JOIN "
                f"{name} ON …. Each of its values is then published, even with no row."
            )
        if name != TABLE and name not in self._others.schemas:
            tables = [TABLE, *self._others.lookups, *self._others.schemas, *known]
            raise InputError(
                f"There is no table {node.name!r}. {suggestion(node.name, tables)} A public table is given "
                f"with {option('lookup')}, and a private one with {option('also')}."
            )
        if name != TABLE and self._main.person is None:
            raise InputError(f"The schema of {TABLE} names no `person`, by which to match those of {name}.")
        schema = self._others.schemas.get(name, self._main)
        first = name == TABLE and not self._main_read
        self._main_read |= first
        prefix = "" if first else self._added(name, schema.columns)
        columns = {
            each: ColumnRef(prefix + each, schema_column(schema, each).kind) for each in schema.columns
        }
        # The outermost query may say `data` despite an alias. In a subquery that would mean the outer one.
        outermost = first and node.find_ancestor(exp.Subquery, exp.CTE) is None
        named = qualified(list(columns.items()), node.alias, *([name] if outermost or not node.alias else []))
        persons = () if schema.person is None else (columns[schema.person],)
        return Scope(self._schema, Scan(name, prefix, schema), None, named, persons)

    def _added(self, table: str, columns: Mapping[str, Column]) -> str:
        """Add columns to the schema, after a prefix that keeps their names apart from all others."""
        prefix = f"{table}."
        while any(prefix + name in self._schema.columns for name in columns):
            prefix = f"{prefix[:-1]}′."
        self._schema.columns.update({prefix + name: column for name, column in columns.items()})
        return prefix

    def _joined(self, left: Scope, join: exp.Join, known: Mapping[str, Definition]) -> Scope:
        if join.side not in ("", "LEFT") or join.kind not in ("", "INNER", "OUTER") or join.method:
            kind = " ".join(filter(None, (join.method, join.side, join.kind)))
            raise InputError(f"{kind} JOIN is not supported. Write JOIN or LEFT JOIN, with ON or USING.")
        if not (join.args.get("on") or join.args.get("using")):
            raise InputError(f"The join to {quoted(join.this)} needs ON or USING, or it would pair all rows.")
        require_only(join, "this", "on", "using", "side", "kind")
        table, outer = join.this, join.side == "LEFT"
        if defined(table, known) is None and table.name.lower() in self._others.lookups:
            return self._looked_up(left, join, self._others.lookups[table.name.lower()])
        right = self._table(table, known)
        columns, test = left.columns + _after_using(right.columns, join), None
        if join.args.get("on"):
            test = replace(left, columns=columns).reader.expression(join.args["on"], Kind.CONDITION)
        for name in join.args.get("using") or ():
            sides = [scope.reader.expression(exp.column(name.name)) for scope in (left, right)]
            if sides[0].kind is not sides[1].kind:
                raise InputError(
                    f"{name.name} is {sides[0].kind} in one table and {sides[1].kind} in the other."
                )
            test = all_of(test, condition(Operator.EQUAL, *sides))
        pairs = list(itertools.product(left.persons + left.partners, right.persons + right.partners))
        matches = {condition(Operator.EQUAL, *each) for pair in pairs for each in (pair, pair[::-1])}
        if test is None or matches.isdisjoint(conjuncts(test)):
            person = self._main.person
            advice = f"Join USING ({person})" if person else "The schema names no `person` to join on"
            raise InputError(
                f"The join to {quoted(table)} could mix one person's rows with another's. {advice}; or, if "
                f"the table is public, give it as {option('lookup')}."
            )
        relation = Join(left.relation, right.relation, all_of(test, right.where) or test, outer)
        if not outer:
            persons, partners = left.persons + right.persons, left.partners + right.partners
            return Scope(self._schema, relation, left.where, columns, persons, partners)
        # What a subquery computes is null where it has no row, even a constant.
        matched = condition(Operator.NOT, condition(Operator.IS_NULL, right.persons[0]))
        nullable = tuple(
            each if isinstance(each.value, ColumnRef) else replace(each, value=only_if(matched, each.value))
            for each in columns[len(left.columns) :]
        )
        partners = left.partners + right.persons + right.partners
        return Scope(self._schema, relation, left.where, left.columns + nullable, left.persons, partners)

    def _looked_up(self, left: Scope, join: exp.Join, public: PublicTable) -> Scope:
        limits.TABLES.check(next(self._tables))
        table, alias = join.this.name.lower(), join.this.alias_or_name
        keys, rest = lookup_keys(left, join, public)
        if any(key in left.persons + left.partners for key in keys.values()):
            raise InputError(
                f"{table} is joined on the person, so it is not public. Give it with {option('also')}."
            )
        kinds, rows = lookup_rows(table, public, keys, self._schema)
        facts = map(listed_facts, kinds.values(), zip(*rows, strict=True))
        prefix = self._added(table, dict(zip(kinds, facts, strict=True)))
        named = qualified([(name, ColumnRef(prefix + name, kind)) for name, kind in kinds.items()], alias)
        scope = replace(left, columns=left.columns + _after_using(named, join))
        test = all_of(*(scope.reader.expression(term, Kind.CONDITION) for term in rest))
        layout = tuple((prefix + name, kind) for name, kind in kinds.items())
        relation = LookUp(left.relation, table, tuple(keys.values()), layout, rows, test, join.side == "LEFT")
        return replace(scope, relation=relation)

    def _subquery(self, definition: Definition) -> Scope:
        select = definition.query
        if not isinstance(select, exp.Select):
            raise MixesPeople(
                f"{quoted(select)} cannot be aggregated again or joined. Aggregate in each of its SELECTs."
            )
        scope = self.scope(select, definitions(select, definition.seen))
        grouped = any(select.args.get(clause) for clause in ("group", "having", "distinct"))
        if grouped or any(holds_aggregate(item, windows=False) for item in select.expressions):
            scope, outputs = self._by_person(select, scope, definition.alias or "subquery")
        else:
            outputs = [
                pair for item in select.expressions for pair in _outputs(item, scope.columns, scope.reader)
            ]
        if select.args.get("limit") or select.args.get("offset"):
            raise InputError("LIMIT in a subquery would let one person's rows push out another's. Use WHERE.")
        require_only(select, *_SUBQUERY_CLAUSES)
        return replace(scope, columns=renamed(outputs, definition))

    def _by_person(
        self, select: exp.Select, scope: Scope, alias: str
    ) -> tuple[Scope, list[tuple[str, Expression]]]:
        rows = scope.reader
        keys = dict.fromkeys(rows.expression(node) for node in _grouped_by(select, scope))
        if keys.keys().isdisjoint(scope.persons):
            person = self._main.person
            advice = f"Add {person} to its GROUP BY" if person else "The schema names no `person` to group by"
            raise MixesPeople(
                f"The subquery {alias} would make one person's rows depend on another's. {advice}. For a "
                "share of a total, write COUNT(*) / SUM(COUNT(*)) OVER ()."
            )
        made: dict[Expression | Tally, ColumnRef] = {}

        def column(source: Expression | Tally, label: str) -> ColumnRef:
            if source not in made:
                kind, facts = self._described(source)
                made[source] = ColumnRef(self._added(alias, {label: facts}) + label, kind)
            return made[source]

        for position, key in enumerate(keys, 1):
            column(key, key.name if isinstance(key, ColumnRef) else f"key {position}")
        outputs: list[tuple[str, Expression]] = []

        def meaning(node: exp.Expr) -> Expression | None:
            if (tally := read_tally(node, rows)) is not None:
                return column(tally, column_name(node))
            if isinstance(node, exp.Column) and not scope.has(node.name):
                return resolved(qualified(outputs) + scope.columns, node)
            key = None if isinstance(node, exp.Literal) else rows.attempted(node)
            if isinstance(node, exp.Column) and key not in made:
                raise InputError(f"In {alias}, {quoted(node)} must be in GROUP BY or in an aggregate.")
            return key and made.get(key)

        groups = Translator(self._schema, meaning)
        for item in select.expressions:
            outputs.append((column_name(item), groups.expression(item.unalias())))
        having = select.args.get("having") and groups.expression(select.args["having"].this, Kind.CONDITION)
        named = [(column.name, source) for source, column in made.items()]
        relation = ByPerson(
            scope.relation,
            scope.where,
            tuple((name, source) for name, source in named if not isinstance(source, Tally)),
            tuple((name, source) for name, source in named if isinstance(source, Tally)),
        )
        persons = tuple(made[key] for key in keys if key in scope.persons)
        return Scope(self._schema, relation, having, (), persons), outputs

    def _described(self, source: Expression | Tally) -> tuple[Kind, Column]:
        if not isinstance(source, Tally):
            return source.kind, facts_of(source, self._schema)
        if source.reduction in (Reduction.MIN, Reduction.MAX):
            return self._described(source.value)
        if source.grid is None:
            return Kind.NUMBER, number_facts(0, math.inf, 1)
        low, high = bounds(source.value, self._schema)
        if source.reduction is Reduction.MEAN:
            return Kind.NUMBER, number_facts(low, high, None)
        ends = (-math.inf if low < 0 else low), (math.inf if high > 0 else high)
        return Kind.NUMBER, number_facts(*ends, float(source.grid.step))


def _outputs(item: exp.Expr, columns: tuple[Named, ...], reader: Translator) -> list[tuple[str, Expression]]:
    return (
        starred(columns, item) if item.is_star else [(column_name(item), reader.expression(item.unalias()))]
    )


def _grouped_by(select: exp.Select, scope: Scope) -> list[exp.Expr]:
    group, distinct = select.args.get("group"), select.args.get("distinct")
    if any(item.is_star for item in select.expressions):
        raise InputError("A subquery with GROUP BY or DISTINCT must name its columns, not select *.")
    if distinct and (group or distinct.args.get("on")):
        raise InputError(
            "In a subquery, write GROUP BY in place of DISTINCT ON, or of DISTINCT with GROUP BY."
        )
    if distinct or (group and group.args.get("all")):
        return [item.unalias() for item in select.expressions if not holds_aggregate(item)]
    if group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
        raise MixesPeople("A subquery with subtotals cannot be aggregated again or joined.")
    return [grouping_node(select, node, scope) for node in (group.expressions if group else ())]


def _after_using(columns: tuple[Named, ...], join: exp.Join) -> tuple[Named, ...]:
    """A name in USING, standing alone, is the left table's."""
    shared = {name.name.casefold() for name in join.args.get("using") or ()}
    return tuple(
        replace(each, tables=each.tables - {""}) if each.name.casefold() in shared else each
        for each in columns
    )
