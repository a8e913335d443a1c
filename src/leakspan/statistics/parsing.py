"""From the user's SQL to a closed `Query`. Whatever it cannot express is refused, with the reason."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import Any

import sqlglot
from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.statistics import limits
from leakspan.statistics.expressions import Constant, Expression, Kind, all_of, columns_of
from leakspan.statistics.formulas import require_interval
from leakspan.statistics.functions import holds_aggregate
from leakspan.statistics.kinds import unified
from leakspan.statistics.others import OtherTables
from leakspan.statistics.plan import Heading, Ordering, Query, Select, slot_name
from leakspan.statistics.quoting import DIALECT, column_name, quoted, require_only
from leakspan.statistics.ranges import check_magnitude
from leakspan.statistics.relations import TABLE, LookUp, stages_of
from leakspan.statistics.scopes import qualified, starred
from leakspan.statistics.selecting import Grouping, Plans, grouping_sets, raw_rows
from leakspan.statistics.sources import (
    Definition,
    MixesPeople,
    SourceReader,
    defined,
    definitions,
    position_of,
    renamed,
)
from leakspan.statistics.translation import Translator
from leakspan.tables.schema import Schema

_FORM = f"SELECT keys and aggregates FROM {TABLE} [WHERE …] [GROUP BY …] [HAVING …] [ORDER BY …] [LIMIT …]"
_ENDING = ("order", "limit", "offset")
_CLAUSES = ("expressions", "from_", "joins", "where", "group", "having", "with_", *_ENDING)


def parse_query(sql: str, schema: Schema, others: OtherTables | None = None) -> Query:
    try:
        query = _Parser(schema, others or OtherTables()).query(_statement(sql))
    except RecursionError:
        raise InputError("The query is nested too deeply. Simplify it.") from None
    except OverflowError:
        raise InputError("An expression has so many factors that it could overflow. Simplify it.") from None
    for part in [plan.expressions for plan in query.plans] + [each.expressions for each in query.selects]:
        for expression in part:
            check_magnitude(expression)
    groups = sum(plan.group_count or 0 for plan in query.plans)
    limits.PUBLIC_GROUPS.check(groups, "Group by fewer or coarser keys.")
    return query


def _statement(sql: str) -> exp.Expr:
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
    if len(statements) != 1 or not isinstance(statements[0], exp.Select | exp.SetOperation):
        raise InputError(f"A query is exactly one SELECT, or several joined by UNION ALL. Write: {_FORM}.")
    return statements[0]


class _Parser:
    def __init__(self, schema: Schema, others: OtherTables) -> None:
        self._schema, self._others = schema, others
        self._plans = Plans()
        self._selects = itertools.count(1)

    def query(self, statement: exp.Expr) -> Query:
        groupings = self._groupings(statement, {}, last=True)
        names = [name for name, _ in groupings[0].outputs]
        if any(len(each.outputs) != len(names) for each in groupings):
            raise InputError("The SELECTs of a UNION ALL must have the same number of columns.")
        for position in range(len(names)):
            alike = unified([each.outputs[position][1] for each in groupings], statement)
            for each, value in zip(groupings, alike, strict=True):
                each.outputs[position] = names[position], value
        terms = statement.args["order"].expressions if statement.args.get("order") else ()
        selects = tuple(self._finished(each, terms, statement) for each in groupings)
        for term, *values in zip(terms, *(select.order for select in selects), strict=True):
            if all(isinstance(value, Constant) for value in values) and len(set(values)) == 1:
                raise InputError(f"ORDER BY {quoted(term.this)} orders nothing. Name a column of the answer.")
            unified(values, term)
        headings = tuple(_heading(position, name, selects, groupings) for position, name in enumerate(names))
        _require_distinct(headings)
        order = tuple(
            Ordering(bool(each.args.get("desc")), bool(each.args.get("nulls_first"))) for each in terms
        )
        plans = tuple(self._plans.plans)
        stages = [stage for plan in plans for stage in stages_of(plan.relation)]
        used = dict.fromkeys(stage.table for stage in stages if isinstance(stage, LookUp))
        lookups = {name: self._others.lookups[name].digest for name in used}
        offset, limit = (self._row_count(statement, clause) for clause in ("offset", "limit"))
        return Query(self._schema, plans, selects, headings, order, offset or 0, limit, lookups)

    def _groupings(
        self, node: exp.Expr, outer: Mapping[str, Definition], *, last: bool = False
    ) -> list[Grouping]:
        """The groupings whose rows `node` gives. Only the `last` query may cut its rows."""
        limits.SELECTS.check(next(self._selects))
        if not last and (node.args.get("limit") or node.args.get("offset")):
            raise InputError("LIMIT and OFFSET apply to the whole answer. Move them to the end of the query.")
        known = definitions(node, outer)
        if isinstance(node, exp.Subquery):
            require_only(node, "this")
            return self._groupings(node.this, known)
        if isinstance(node, exp.SetOperation):
            if not isinstance(node, exp.Union) or node.args.get("distinct"):
                raise InputError(
                    f"{node.key.upper()} would compare noisy rows, which never match. Write UNION ALL."
                )
            require_only(node, "this", "expression", "with_", *_ENDING)
            return [each for side in (node.this, node.expression) for each in self._groupings(side, known)]
        if not isinstance(node, exp.Select):
            raise InputError(f"{quoted(node)} is not a SELECT. Write: {_FORM}.")
        if node.args.get("distinct"):
            raise InputError(
                f"SELECT DISTINCT would show raw values; use GROUP BY with a count. Write: {_FORM}."
            )
        for clause, content in node.args.items():
            if content and clause not in _CLAUSES:
                raise InputError(f"{clause.strip('_').upper()} is not supported. Write: {_FORM}.")
        try:
            return self._aggregated(node, known)
        except MixesPeople:
            source = defined(node.args["from_"].this, known)
            again = any(holds_aggregate(item, windows=False) for item in node.expressions)
            if source is None or again or any(node.args.get(each) for each in ("joins", "group", "having")):
                raise
        return self._reworked(node, source)

    def _aggregated(self, select: exp.Select, known: Mapping[str, Definition]) -> list[Grouping]:
        scope = SourceReader(self._schema, self._others).scope(select, known)
        sets = grouping_sets(select, scope)
        every_key = dict.fromkeys(key.value for keys in sets for key in keys)
        groupings = []
        for keys in sets:
            absent = tuple(value for value in every_key if all(key.value != value for key in keys))
            each = Grouping(
                scope, keys, absent, self._plans, len(sets) == 1, lambda node: self._scalar(node, known)
            )
            for item in select.expressions:
                node = (
                    item.unalias().unnest()
                    if not isinstance(item.unalias(), exp.Subquery)
                    else item.unalias()
                )
                if node.is_star:
                    raise raw_rows(node)
                each.outputs.append((column_name(item), each.key_slot(node) or each.formula(node)))
            _require_told_apart(each)
            if having := select.args.get("having"):
                each.having = each.formula(having.this, Kind.CONDITION, late=True)
                _require_no_window(each)
            groupings.append(each)
        return groupings

    def _reworked(self, select: exp.Select, source: Definition) -> list[Grouping]:
        """A SELECT from statistics: it picks, filters and combines their noisy figures."""
        groupings = self._groupings(source.query, source.seen)
        names = [name for name, _ in groupings[0].outputs]
        for each in groupings:
            named = [(name, value) for name, (_, value) in zip(names, each.outputs, strict=False)]
            each.columns, each.outputs = renamed(named, source), []
            each.alone &= len(groupings) == 1
            each.has_window = False
            for item in select.expressions:
                node = item.unalias()
                each.outputs += (
                    starred(each.columns, item) if item.is_star else [(column_name(item), each.formula(node))]
                )
            if where := select.args.get("where"):
                each.having = all_of(each.having, each.formula(where.this, Kind.CONDITION))
            if each.having is not None:
                _require_no_window(each)
        return groupings

    def _scalar(self, node: exp.Expr, known: Mapping[str, Definition]) -> Grouping:
        inner, *others = self._groupings(node.this, known)
        if others or inner.keys or len(inner.outputs) != 1 or inner.having is not None:
            raise InputError(f"The subquery {quoted(node)} must give one figure, with no GROUP BY or HAVING.")
        return inner

    def _finished(self, grouping: Grouping, terms: Any, statement: exp.Expr) -> Select:
        if isinstance(statement, exp.SetOperation):
            grouping.columns = qualified(grouping.outputs)
        order = tuple(_ordering(term, grouping) for term in terms)
        shown = tuple(value for _, value in grouping.outputs)
        plan = grouping.plan
        if not self._plans.plans[plan].aggregates:
            raise InputError("The query has no aggregate. Add one, such as COUNT(*).")
        select = Select(plan, len(grouping.keys), tuple(grouping.figures), shown, grouping.having, order)
        for name, value in grouping.outputs:
            if select.figures_in(value):
                require_interval(value, name)
        return select

    def _row_count(self, statement: exp.Expr, clause: str) -> int | None:
        node = statement.args.get(clause)
        if node is None:
            return None
        require_only(node, "expression")
        return Translator(self._schema, lambda _: None).whole(node.expression, 0)


def _ordering(term: exp.Ordered, grouping: Grouping) -> Expression:
    require_only(term, "this", "desc", "nulls_first")
    if isinstance(term.this, exp.Literal):
        return grouping.outputs[position_of(term.this, len(grouping.outputs))][1]
    return grouping.formula(term.this, late=True)


def _require_told_apart(grouping: Grouping) -> None:
    if not grouping.figures:
        raise InputError("The query has no aggregate. Add one, such as COUNT(*).")
    shown = {name for _, value in grouping.outputs for name in columns_of(value)}
    if not shown.issuperset(map(slot_name, range(len(grouping.keys)))):
        raise InputError("Every GROUP BY expression must also be in SELECT, or rows cannot be told apart.")


def _require_no_window(grouping: Grouping) -> None:
    if grouping.has_window:
        raise InputError(
            "After HAVING, a window would add up rows that their noise has picked. For a share of all rows, "
            "divide by a subquery, such as (SELECT COUNT(*) FROM data)."
        )


def _heading(position: int, name: str, selects: tuple[Select, ...], groupings: list[Grouping]) -> Heading:
    is_figure = any(select.figures_in(select.shown[position]) for select in selects)
    kind = selects[0].shown[position].kind
    hidden = any(key.public is None for each in groupings for key in each.keys)
    rolled_up = any(
        each.rolled_up and each.outputs[position][1] == Constant(None, kind) for each in groupings
    )
    return Heading(name, kind, is_figure, null_is_total=rolled_up and not hidden)


def _require_distinct(headings: tuple[Heading, ...]) -> None:
    ends = [f"{each.name}_{end}" for each in headings if each.is_figure for end in ("low", "high")]
    name, times = Counter([*(each.name for each in headings), *ends]).most_common(1)[0]
    if times > 1:
        raise InputError(f"Two columns of the answer would be called {name!r}. Rename one with AS.")
