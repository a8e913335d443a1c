"""From the user's SQL to a `Plan`. Whatever a plan cannot express is refused, with the reason."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any

import sqlglot
from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.statistics import limits
from leakspan.statistics.expressions import (
    ColumnRef,
    Constant,
    Expression,
    Kind,
    Operation,
    Operator,
    columns_of,
)
from leakspan.statistics.functions import read_aggregate
from leakspan.statistics.kinds import schema_column
from leakspan.statistics.plan import Aggregate, Key, Ordering, Plan, Shown, slot_name
from leakspan.statistics.quoting import DIALECT, quoted, spelt
from leakspan.statistics.ranges import check_magnitude, public_values
from leakspan.statistics.rescaling import is_rescaling
from leakspan.statistics.translation import Translator, require_only
from leakspan.tables.schema import Schema

TABLE = "data"

_FORM = f"SELECT keys and aggregates FROM {TABLE} [WHERE …] [GROUP BY …] [HAVING …] [ORDER BY …] [LIMIT …]"
_CLAUSES = ("expressions", "from_", "where", "group", "having", "order", "limit", "offset")
_REFUSED_CLAUSES = {
    "joins": "A join could multiply one person's rows, or mix them with another's",
    "with_": "WITH is a subquery, which could make one person's rows depend on another's",
    "distinct": "SELECT DISTINCT would show raw values; use GROUP BY with a count",
}


def parse(sql: str, schema: Schema) -> Plan:
    try:
        plan = _Parser(_statement(sql), schema).plan()
    except RecursionError:
        raise InputError("The query is nested too deeply. Simplify it.") from None
    for expression in (*plan.expressions, *(column.formula for column in plan.shown)):
        check_magnitude(expression)
    limits.PUBLIC_GROUPS.check(plan.group_count or 0, "Group by fewer or coarser keys.")
    return plan


def _statement(sql: str) -> exp.Select:
    if not isinstance(sql, str):
        raise InputError(f"The query must be text, not {type(sql).__name__}.")
    limits.SQL_CHARACTERS.check(len(sql))
    if any(char == "\0" or unicodedata.category(char) == "Cs" for char in sql):
        raise InputError("The query holds a character that is not text. Check its encoding.")
    try:
        statements = [each for each in sqlglot.parse(sql, read=DIALECT) if each and each.key != "semicolon"]
    except sqlglot.errors.SqlglotError as error:
        fault: Any = next(iter(getattr(error, "errors", [])), {})
        where = f" near {fault['highlight']!r}, on line {fault['line']}" if fault.get("highlight") else ""
        raise InputError(f"The query is not valid SQL{where}. Write: {_FORM}.") from None
    if len(statements) != 1 or not isinstance(statements[0], exp.Select):
        raise InputError(f"A query is exactly one SELECT, with no UNION. Write: {_FORM}.")
    select = statements[0]
    for clause, content in select.args.items():
        if content and clause not in _CLAUSES:
            reason = _REFUSED_CLAUSES.get(clause, f"{clause.strip('_').upper()} is not supported")
            raise InputError(f"{reason}. Write: {_FORM}.")
    return select


def _table_names(select: exp.Select) -> set[str]:
    """What a column may be prefixed with."""
    table = select.args["from_"].this if select.args.get("from_") else None
    named = isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier)
    if table is None or not named or table.name.lower() != TABLE or table.alias_column_names:
        raise InputError(
            f"A query reads the one table it is given, as FROM {TABLE}: no other table, file or subquery."
        )
    require_only(table, "this", "alias")
    return {"", TABLE, table.alias.lower()}


class _Parser:
    """Expressions are read in two scopes: a row of the table, and a row of the noisy result."""

    def __init__(self, select: exp.Select, schema: Schema) -> None:
        self._select, self._schema = select, schema
        self._tables = _table_names(select)
        self._rows = Translator(schema, self._in_row)
        self._results = Translator(schema, self._in_result)
        self._aliases = {item.alias.lower(): item.this for item in select.expressions if item.alias}
        self._keys: list[Expression] = []
        self._aggregates: list[Aggregate] = []
        self._shown: list[Shown] = []

    def plan(self) -> Plan:
        clauses = self._select.args
        where = self._rows.expression(clauses["where"].this, Kind.CONDITION) if clauses.get("where") else None
        self._keys = list(dict.fromkeys(map(self._key, self._grouping())))
        self._shown = [self._column(item) for item in self._select.expressions]
        self._check_shown()
        having = clauses.get("having") and self._results.expression(clauses["having"].this, Kind.CONDITION)
        order = tuple(map(self._ordering, clauses["order"].expressions if clauses.get("order") else ()))
        keys = tuple(self._with_values(key, where) for key in self._keys)
        offset, limit = self._row_count("offset") or 0, self._row_count("limit")
        aggregates, shown = tuple(self._aggregates), tuple(self._shown)
        return Plan(self._schema, where, keys, aggregates, shown, having, order, offset, limit)

    def _grouping(self) -> list[exp.Expr]:
        group = self._select.args.get("group")
        if group is None:
            return []
        require_only(group, "expressions", "all")
        nodes: list[exp.Expr] = group.expressions
        if group.args.get("all"):
            items = (item.unalias() for item in self._select.expressions)
            nodes = [item for item in items if not self._holds_aggregate(item)]
        limits.KEYS.check(len(nodes))
        return nodes

    def _holds_aggregate(self, node: exp.Expr) -> bool:
        return any(read_aggregate(part, self._rows, self._schema) for part in node.walk())

    def _key(self, node: exp.Expr) -> Expression:
        columns = {name.lower() for name in self._schema.columns}
        if isinstance(node, exp.Literal) and node.is_number:
            node = self._select.expressions[self._position(node)].unalias()
        elif isinstance(node, exp.Column) and node.name.lower() not in columns:
            node = self._aliases.get(node.name.lower(), node)
        key = self._rows.expression(node)
        if key == ColumnRef(self._schema.person or "", Kind.TEXT):
            raise InputError(f"Grouping by {self._schema.person!r} would give one row a person: raw data.")
        return key

    def _position(self, node: exp.Expr) -> int:
        positions = [str(position + 1) for position in range(len(self._select.expressions))]
        if node.name not in positions:
            raise InputError(
                f"SELECT has no column at position {quoted(node)}. Count from 1 to {len(positions)}."
            )
        return positions.index(node.name)

    def _column(self, item: exp.Expr) -> Shown:
        node = item.unalias().unnest()
        name = item.alias or (node.name if isinstance(node, exp.Column) else spelt(node))
        slot = self._slot(node)
        if slot is not None:
            return Shown(name, slot, self._result_column(slot))
        if not node.find(exp.Query, exp.Window) and self._holds_aggregate(node):
            return self._rescaled_figure(name, node)
        if not node.is_star:
            self._rows.expression(node)
        raise InputError(
            f"{quoted(node)} would show raw rows. Add it to GROUP BY, or put it in an aggregate such as AVG."
        )

    def _rescaled_figure(self, name: str, node: exp.Expr) -> Shown:
        formula = Translator(self._schema, self._in_formula).expression(node)
        if not is_rescaling(formula):
            raise InputError(
                f"{quoted(node)} would have no interval. One aggregate may be rounded or rescaled by plain "
                "numbers. Write a ratio as a mean, as in 100 * AVG(x > 0), or select its two terms."
            )
        slots = {slot_name(slot): slot for slot in range(len(self._keys) + len(self._aggregates))}
        return Shown(name, slots[next(columns_of(formula))], formula)

    def _check_shown(self) -> None:
        slots = {column.slot for column in self._shown}
        if not self._aggregates:
            raise InputError("The query has no aggregate. Add one, such as COUNT(*).")
        if not slots.issuperset(range(len(self._keys))):
            raise InputError(
                "Every GROUP BY expression must also be in SELECT, or rows cannot be told apart."
            )
        figures = [column.name for column in self._shown if column.slot >= len(self._keys)]
        ends = [f"{name}_{end}" for name in figures for end in ("low", "high")]
        name, times = Counter([*(column.name for column in self._shown), *ends]).most_common(1)[0]
        if times > 1:
            raise InputError(f"Two columns of the answer would be called {name!r}. Rename one with AS.")

    def _slot(self, node: exp.Expr) -> int | None:
        """The slot of a key or an aggregate. An aggregate not met before is added, and will be paid for."""
        aggregate = read_aggregate(node, self._rows, self._schema)
        if aggregate is not None:
            if aggregate not in self._aggregates:
                self._aggregates.append(aggregate)
                limits.AGGREGATES.check(len(self._aggregates))
            return len(self._keys) + self._aggregates.index(aggregate)
        try:
            return self._keys.index(self._rows.expression(node))
        except ValueError:
            return None

    def _in_row(self, node: exp.Expr) -> Expression | None:
        if not isinstance(node, exp.Column):
            return None
        if node.table.lower() not in self._tables or node.db:
            raise InputError(f"{quoted(node)} is not a column of {TABLE}.")
        return schema_column(self._schema, node.name)

    def _in_formula(self, node: exp.Expr) -> Expression | None:
        if isinstance(node, exp.Column):
            return self._in_row(node)
        slot = self._slot(node) if read_aggregate(node, self._rows, self._schema) else None
        return None if slot is None else self._result_column(slot)

    def _in_result(self, node: exp.Expr) -> Expression | None:
        if isinstance(node, exp.Literal):
            return None
        named = {column.name.lower(): column.formula for column in self._shown}
        if isinstance(node, exp.Column) and not node.table and node.name.lower() in named:
            return named[node.name.lower()]
        slot = self._slot(node)
        if slot is None and isinstance(node, exp.Column):
            raise InputError(
                f"HAVING and ORDER BY see only the noisy result, which has no {quoted(node)}. "
                "Filter rows with WHERE."
            )
        return None if slot is None else self._result_column(slot)

    def _result_column(self, slot: int) -> ColumnRef:
        return ColumnRef(slot_name(slot), self._keys[slot].kind if slot < len(self._keys) else Kind.NUMBER)

    def _ordering(self, term: exp.Ordered) -> Ordering:
        require_only(term, "this", "desc", "nulls_first")
        if isinstance(term.this, exp.Literal):
            value = self._shown[self._position(term.this)].formula
        else:
            value = self._results.expression(term.this)
        if isinstance(value, Constant):
            raise InputError(f"ORDER BY {quoted(term.this)} orders nothing. Name a column of the answer.")
        return Ordering(value, bool(term.args.get("desc")), bool(term.args.get("nulls_first")))

    def _row_count(self, clause: str) -> int | None:
        node = self._select.args.get(clause)
        if node is None:
            return None
        require_only(node, "expression")
        return self._rows.whole(node.expression, 0)

    def _with_values(self, key: Expression, where: Expression | None) -> Key:
        """A key's public values: those of the schema, narrowed or supplied by `key IN (…)` in WHERE."""
        public = public_values(key, self._schema)
        for term in _conjuncts(where):
            if isinstance(term, Operation) and term.operator is Operator.IN and term.operands[0] == key:
                listed = dict.fromkeys(each.value for each in term.operands[1:] if isinstance(each, Constant))
                known = listed if public is None else public
                public = tuple(value for value in known if value in listed and value is not None)
        if public == ():
            raise InputError("A GROUP BY expression has no possible value, so the answer would be empty.")
        return Key(key, public)


def _conjuncts(where: Expression | None) -> Iterator[Expression]:
    if isinstance(where, Operation) and where.operator is Operator.AND:
        for term in where.operands:
            yield from _conjuncts(term)
    elif where is not None:
        yield where
