"""A join to a public look-up: which of its columns are the key, and that no key is there twice."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from sqlglot import exp

from leakspan.core.errors import InputError, suggestion
from leakspan.statistics.expressions import ColumnRef, Expression, Kind, Value
from leakspan.statistics.others import PublicTable
from leakspan.statistics.ranges import number_facts
from leakspan.statistics.scopes import Scope
from leakspan.tables.schema import Column, ColumnType, Schema


def lookup_keys(
    left: Scope, join: exp.Join, public: PublicTable
) -> tuple[dict[str, Expression], list[exp.Expr]]:
    """The look-up's columns that the join equates to something of a row, and the rest of its condition."""
    alias, names = join.this.alias_or_name, {name.casefold(): name for name in public.frame.columns}
    on: Any = join.args.get("on") and join.args["on"].unnest()
    terms = list(on.flatten()) if isinstance(on, exp.And) else [on] if on else []
    for name in join.args.get("using") or ():
        if name.name.casefold() not in names:
            advice = suggestion(name.name, names.values())
            raise InputError(f"The look-up {join.this.name} has no column {name.name!r}. {advice}")
        terms.append(exp.column(name.name, alias).eq(exp.column(name.name)))

    def own(node: exp.Expr) -> str | None:
        if not isinstance(node, exp.Column):
            return None
        theirs = node.table.lower() == alias.lower() if node.table else not left.has(node.name)
        return names.get(node.name.casefold()) if theirs else None

    keys: dict[str, Expression] = {}
    rest = []
    for term in terms:
        sides = (
            sorted(term.iter_expressions(), key=lambda side: not own(side))
            if isinstance(term, exp.EQ)
            else []
        )
        name = own(sides[0]) if sides else None
        if name and name not in keys and not any(map(own, sides[1].walk())):
            keys[name] = left.reader.expression(sides[1])
        else:
            rest.append(term)
    if not keys or any(key.kind is Kind.CONDITION for key in keys.values()):
        raise InputError(
            f"The join to {join.this.name} could give a row several partners. Equate a column of the look-up "
            f"to a value of the row, as in ON {alias}.{public.frame.columns[0]} = …; write ranges with CASE."
        )
    return keys, rest


def listed_facts(kind: Kind, cells: tuple[Any, ...]) -> Column:
    """The facts of a public column, from its own cells."""
    known = tuple(dict.fromkeys(cell for cell in cells if cell is not None))
    if kind is Kind.TEXT or not known:
        return Column.model_construct(type=ColumnType.TEXT, values=known if known else None)
    if kind is Kind.DATE:
        return Column.model_construct(type=ColumnType.DATE, bounds=(min(known), max(known)))
    return number_facts(min(known), max(known), 1 if all(cell.is_integer() for cell in known) else None)


def lookup_rows(
    table: str, public: PublicTable, keys: Mapping[str, Expression], schema: Schema
) -> tuple[dict[str, Kind], tuple[tuple[Value, ...], ...]]:
    """The kind of each column and the rows, with the keys first. Keys are compared as the engine will."""
    kinds = {name: key.kind for name, key in keys.items()}
    kinds |= {name: public.kind(name) for name in public.frame.columns if name not in keys}
    cells = [public.cells(name, kind, _spelling(keys.get(name), schema)) for name, kind in kinds.items()]
    rows = tuple(row for row in zip(*cells, strict=True) if None not in row[: len(keys)])
    if not rows:
        raise InputError(f"No row of the look-up {table} has a {' and '.join(keys)} that could match.")
    key, times = Counter(row[: len(keys)] for row in rows).most_common(1)[0]
    if times > 1:
        raise InputError(
            f"The look-up {table} has {times} rows for {', '.join(map(str, key))}, so the join would "
            f"count a person {times} times. Keep one row for each {' and '.join(keys)}."
        )
    return kinds, rows


def _spelling(key: Expression | None, schema: Schema) -> Column | None:
    """The facts by which a key's text was read, such as its aliases."""
    column = schema.column(key.name) if isinstance(key, ColumnRef) and key.kind is Kind.TEXT else None
    return None if column is None or column.type is ColumnType.NUMBER else column
