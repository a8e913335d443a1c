"""From one SELECT with aggregates to the plans that it needs, and the formulas of its columns."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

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
    conjuncts,
    number,
)
from leakspan.statistics.functions import association, holds_aggregate, read_aggregate
from leakspan.statistics.plan import Aggregate, Figure, Key, Plan, Statistic, slot_name
from leakspan.statistics.quoting import quoted, require_only
from leakspan.statistics.ranges import check_magnitude, public_values
from leakspan.statistics.relations import TABLE, Scan
from leakspan.statistics.scopes import Named, Scope, resolved
from leakspan.statistics.sources import grouping_node
from leakspan.statistics.translation import Translator

Outputs: TypeAlias = list[tuple[str, Expression]]


class Plans:
    """The plans of a query. SELECTs that group the same rows alike share one, so equal figures are equal."""

    def __init__(self) -> None:
        self.plans: list[Plan] = []

    def position(self, scope: Scope, keys: tuple[Key, ...]) -> int:
        plain = isinstance(scope.relation, Scan) and scope.relation.table == TABLE
        new = Plan(scope.schema, scope.where, keys, (), None if plain else scope.relation)
        for position, plan in enumerate(self.plans):
            if plan.reads_as(new) and plan.keys == keys:
                return position
        self.plans.append(new)
        limits.SELECTS.check(len(self.plans))
        return len(self.plans) - 1

    def figure(self, position: int, aggregate: Aggregate, keys: tuple[int, ...]) -> Figure:
        """An aggregate that was not met before is added, and will be paid for."""
        plan = self.plans[position]
        if aggregate not in plan.aggregates:
            self.plans[position] = replace(plan, aggregates=(*plan.aggregates, aggregate))
            limits.AGGREGATES.check(len(plan.aggregates) + 1)
        return Figure(position, aggregate, keys)


@dataclass
class Grouping:
    """The rows of the answer for one grouping set. Formulas read a row's slots: its keys, then `figures`.

    `rolled_up` are the keys of the other sets, which are null here. `columns` are what a name can stand for
    in an outer query, once this one is read as its table.
    """

    scope: Scope
    keys: tuple[Key, ...]
    rolled_up: tuple[Expression, ...]
    plans: Plans
    alone: bool
    scalar: "Callable[[exp.Expr], Grouping]"
    figures: list[Figure] = field(default_factory=list)
    outputs: Outputs = field(default_factory=list)
    having: Expression | None = None
    columns: tuple[Named, ...] | None = None
    has_window: bool = False

    @property
    def plan(self) -> int:
        return self.plans.position(self.scope, self.keys)

    def formula(self, node: exp.Expr, kind: Kind | None = None, *, late: bool = False) -> Expression:
        """`late` is for HAVING and ORDER BY, where an alias hides a column of the table."""
        return Translator(self.scope.schema, lambda each: self._meaning(each, late)).expression(node, kind)

    def key_slot(self, node: exp.Expr) -> Expression | None:
        key = self.scope.reader.attempted(node) if self.columns is None else None
        for slot, each in enumerate(self.keys):
            if each.value == key:
                return ColumnRef(slot_name(slot), each.value.kind)
        return Constant(None, key.kind) if key in self.rolled_up and key is not None else None

    def slot(self, figure: Figure) -> ColumnRef:
        if figure not in self.figures:
            self.figures.append(figure)
        return ColumnRef(slot_name(len(self.keys) + self.figures.index(figure)), Kind.NUMBER)

    def _meaning(self, node: exp.Expr, late: bool) -> Expression | None:
        match node:
            case exp.Literal():
                return None
            case exp.Column():
                return self._named(node, late)
            case exp.Window():
                return self._total(node)
            case exp.Subquery():
                inner = self.scalar(node)
                return self._adopted(inner, inner.outputs[0][1])
            case _ if self.columns is not None:
                return None
            case exp.Grouping():
                absent = [self._is_rolled_up(each) for each in node.expressions]
                return number(sum(bit << place for place, bit in enumerate(reversed(absent))))
        if (formula := association(node, self.scope.reader, self._measured)) is not None:
            return formula
        aggregate = read_aggregate(node, self.scope)
        return self.key_slot(node) if aggregate is None else self._measured(aggregate)

    def _named(self, node: exp.Column, late: bool) -> Expression | None:
        aliases = {name.lower(): value for name, value in self.outputs}
        if self.columns is None:
            is_column = self.scope.has(node.name)
        else:
            is_column = any(each.name.casefold() == node.name.casefold() for each in self.columns)
        if not node.table and node.name.lower() in aliases and (late or not is_column):
            return aliases[node.name.lower()]
        if self.columns is not None:
            return resolved(self.columns, node)
        if (key := self.key_slot(node)) is not None:
            return key
        if late:
            raise InputError(
                f"HAVING and ORDER BY see only the noisy result, which has no {quoted(node)}. "
                "Filter rows with WHERE."
            )
        self.scope.reader.expression(node)
        raise raw_rows(node)

    def _measured(self, aggregate: Aggregate) -> Expression:
        return self.slot(self.plans.figure(self.plan, aggregate, tuple(range(len(self.keys)))))

    def _is_rolled_up(self, node: exp.Expr) -> bool:
        key = self.formula(node)
        if not isinstance(key, ColumnRef | Constant):
            raise InputError(f"GROUPING takes keys of GROUP BY, and {quoted(node)} is none.")
        return isinstance(key, Constant)

    def _total(self, window: exp.Window) -> Expression:
        """SUM(figure) OVER (PARTITION BY keys) is the same aggregate, grouped by those keys alone."""
        inner = window.this.this if isinstance(window.this, exp.Sum) else None
        if inner is None or not (self.columns is not None or self.outputs or holds_aggregate(inner)):
            raise _window_refusal(window)
        summed = self.formula(inner)
        figure = next((each for each in list(self.figures) if self.slot(each) == summed), None)
        additive = figure and figure.aggregate.statistic in (Statistic.COUNT, Statistic.SUM)
        extras = {name for name, value in window.args.items() if value} - {"this", "over", "partition_by"}
        if figure is None or not additive or figure.plan != self.plan or extras:
            raise _window_refusal(window)
        if not self.alone:
            raise InputError(
                f"{quoted(window)} would add subtotals in. Divide by a subquery's total instead."
            )
        slots = [ColumnRef(slot_name(slot), key.value.kind) for slot, key in enumerate(self.keys)]
        parts = [self.formula(part) for part in window.args.get("partition_by") or ()]
        if any(part not in slots or self.keys[slots.index(part)].public is None for part in parts):
            raise InputError(
                f"In {quoted(window)}, PARTITION BY takes keys of GROUP BY whose values are public."
            )
        positions = tuple(slot for slot, each in enumerate(slots) if each in parts)
        coarser = self.plans.position(self.scope, tuple(self.keys[slot] for slot in positions))
        self.has_window = True
        return self.slot(self.plans.figure(coarser, figure.aggregate, positions))

    def _adopted(self, inner: "Grouping", formula: Expression) -> Expression:
        """A formula of a subquery with one row, over this one's slots."""
        if isinstance(formula, Operation):
            return replace(formula, operands=tuple(self._adopted(inner, each) for each in formula.operands))
        found = (self.slot(figure) for figure in inner.figures if inner.slot(figure) == formula)
        return next(found, formula)


def raw_rows(node: exp.Expr) -> InputError:
    return InputError(
        f"{quoted(node)} would show raw rows. Add it to GROUP BY, or put it in an aggregate such as AVG."
    )


def grouping_sets(select: exp.Expr, scope: Scope) -> list[tuple[Key, ...]]:
    """The keys of each grouping set: one set, unless there is a ROLLUP, a CUBE or GROUPING SETS."""
    group = select.args.get("group")
    if group is None:
        return [()]
    require_only(group, "expressions", "all")
    nodes: list[exp.Expr] = group.expressions
    if group.args.get("all"):
        nodes = [item.unalias() for item in select.expressions if not holds_aggregate(item)]
    limits.KEYS.check(len(nodes))
    known: dict[exp.Expr, Key] = {}

    def key(node: exp.Expr) -> Key:
        if node not in known:
            known[node] = _key(scope.reader.expression(grouping_node(select, node, scope)), scope)
        return known[node]

    sets = [tuple(dict.fromkeys(map(key, each))) for each in _combined(nodes)]
    limits.KEYS.check(max(map(len, sets)))
    return sets


def _combined(nodes: list[exp.Expr]) -> list[list[exp.Expr]]:
    sets: list[list[exp.Expr]] = [[]]
    for node in nodes:
        wider = ([*first, *second] for first in sets for second in _sets_of(node))
        sets = list(itertools.islice(wider, limits.SELECTS.most + 1))
        limits.SELECTS.check(len(sets))
    return sets


def _sets_of(node: exp.Expr) -> Iterator[list[exp.Expr]]:
    if isinstance(node, exp.GroupingSets):
        for each in node.expressions:
            yield from _sets_of(each)
    elif isinstance(node, exp.Rollup | exp.Cube):
        units = [each.expressions if isinstance(each, exp.Tuple) else [each] for each in node.expressions]
        if not units:
            raise InputError(f"Write {node.key.upper()} with its keys: GROUP BY {node.key.upper()} (a, b).")
        for size in range(len(units), -1, -1):
            for chosen in itertools.combinations(units, size) if node.key == "cube" else [units[:size]]:
                yield list(itertools.chain(*chosen))
    else:
        yield node.expressions if isinstance(node, exp.Tuple) else [node.unnest()]


def _key(key: Expression, scope: Scope) -> Key:
    """With its public values: those of the schema, narrowed or supplied by `key IN (…)` in WHERE."""
    if key in scope.persons + scope.partners:
        raise InputError(f"Grouping by {scope.schema.person!r} would give one row a person: raw data.")
    check_magnitude(key)
    public = public_values(key, scope.schema)
    for term in conjuncts(scope.where):
        if isinstance(term, Operation) and term.operator is Operator.IN and term.operands[0] == key:
            listed = dict.fromkeys(each.value for each in term.operands[1:] if isinstance(each, Constant))
            known = listed if public is None else public
            public = tuple(value for value in known if value in listed and value is not None)
    if public == ():
        raise InputError("A GROUP BY expression has no possible value, so the answer would be empty.")
    return Key(key, public)


def _window_refusal(window: exp.Window) -> InputError:
    return InputError(
        f"{quoted(window)} is not allowed: the one window is the total of a count or a sum, as in "
        "SUM(COUNT(*)) OVER (PARTITION BY key). One over rows would mix different people's."
    )
