"""Which keys place every row. Only tables by such keys have the same total.

A key that may leave rows out gets a hidden value for them, which costs some accuracy. Whether a column has
missing cells is private, so the owner states it, and the fit check holds the table to what was stated. If a
row lacks a key that was taken to be complete, privacy is not at stake: it is spread over the key's values.
"""

import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

import polars as pl

from leakspan.core.errors import InputError
from leakspan.core.options import option, spelt
from leakspan.statistics.expressions import (
    CHOOSING,
    ColumnRef,
    Constant,
    Expression,
    Kind,
    Operation,
    Operator,
)
from leakspan.statistics.plan import Key
from leakspan.tables.detection.misfits import FEWEST_PEOPLE
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines.opening import EngineSource, private_source
from leakspan.tables.engines.sources import is_remote
from leakspan.tables.private import private_batches
from leakspan.tables.schema import Column, Schema

_ROUNDING = (Operator.FLOOR, Operator.YEAR, Operator.MONTH, Operator.DAY, Operator.PERIOD)
# These give null only if an operand is null.
_DEFINED = (
    *_ROUNDING,
    *CHOOSING,
    *(Operator.ADD, Operator.SUBTRACT, Operator.MULTIPLY, Operator.ABS, Operator.SUBSTRING),
    *(Operator.EQUAL, Operator.LESS, Operator.AT_MOST, Operator.IN, Operator.LIKE),
    *(Operator.AND, Operator.OR, Operator.NOT),
)
_STEP_TOLERANCE = 1e-6
_log = logging.getLogger("leakspan")


class Need(Enum):
    FILLED = auto()
    IN_BOUNDS = auto()
    LISTED = auto()


@dataclass(frozen=True)
class Assumption:
    """What every cell of a column must be, for a key to place every row."""

    column: str
    need: Need


def assumptions(
    key: Key, where: Expression | None, schema: Schema, incomplete: Collection[str]
) -> list[Assumption] | None:
    """What makes `key` place every row that passes `where`. None if it may not, whatever is assumed."""
    if _is_narrowed(key, where):
        return []
    needed = [*_filled(key.value), *_listed(key.value, Need.LISTED)]
    known = [each for each in needed if each is not None]
    doubtful = any(
        each.column in incomplete or (each.need is Need.FILLED and schema.column(each.column).missing)
        for each in known
    )
    return None if doubtful or len(known) < len(needed) else known


def check_complete(
    table: EngineSource, schema: Schema, assumed: Iterable[Assumption], options: ReadOptions | None
) -> None:
    """A part of the fit check, with its limits: it sees columns and no filter, and stops at ten people."""
    stated = (options or ReadOptions()).over(schema.file.options())
    source, faults = private_source(table, stated), dict[str, pl.Expr]()
    for each in assumed:
        fault = _fault(pl.col(each.column), schema.column(each.column), each.need)
        faults[each.column] = faults.get(each.column, pl.lit(False)) | fault
    if not faults:
        return
    if is_remote(source):
        advice = (
            "A table on a server gets no fit check. Any row that lacks an allowed value in "
            f"{', '.join(map(repr, faults))} is spread evenly over that key's values, which inflates them. "
            f"If there are such rows, add {option('incomplete', list(faults))}."
        )
        _log.warning("%s", spelt(advice))
        return
    people: dict[str, set[object]] = {name: set() for name in faults}
    columns = list(dict.fromkeys([*([schema.person] if schema.person else []), *faults]))
    for number, batch in enumerate(private_batches(source, schema, columns, stated)):
        who = pl.col(schema.person) if schema.person else pl.int_range(pl.len())
        for name, fault in faults.items():
            found = batch.select(who.filter(fault).drop_nulls().unique().head(FEWEST_PEOPLE)).to_series()
            people[name].update(found if schema.person else ((number, row) for row in found))
    many = [name for name, found in people.items() if len(found) >= FEWEST_PEOPLE]
    if many:
        raise InputError(
            f"Some rows have no value, or none that the schema allows, in {', '.join(map(repr, many))}. "
            "Tables by such a column leave those rows out, and have a smaller total. To accept that, add "
            f"{option('incomplete', many)}. To show missing cells as a group, use COALESCE(column, "
            "'unknown') as the key. The table fails the fit check, so nothing was charged."
        )
    for name in (name for name, found in people.items() if found):
        _log.warning(
            "Column %r: a few rows have no value that the schema allows, and are spread evenly over its "
            "values.",
            name,
        )


def _fault(cell: pl.Expr, column: Column, need: Need) -> pl.Expr:
    if need is Need.FILLED:
        return cell.is_null()
    fits = pl.lit(True)
    if column.values:
        fits = cell.is_in(list(column.values))
    elif column.bounds:
        fits = cell.is_between(*column.bounds)
        if need is Need.LISTED and column.step and isinstance(column.bounds[0], float):
            steps = cell / column.step
            fits &= (steps - steps.round()).abs() < _STEP_TOLERANCE
    return cell.is_not_null() & ~fits


def _is_narrowed(key: Key, where: Expression | None) -> bool:
    """Whether the filter keeps only rows with one of the key's public values."""
    match where:
        case Operation(Operator.AND, terms):
            return any(_is_narrowed(key, term) for term in terms)
        case Operation(Operator.IN | Operator.EQUAL, (value, *listed)) if value == key.value:
            return all(isinstance(each, Constant) and each.value in (key.public or ()) for each in listed)
    return False


def _filled(value: Expression) -> Iterator[Assumption | None]:
    """What keeps `value` from being null. None stands for a cause that no assumption removes."""
    match value:
        case ColumnRef(name):
            yield Assumption(name, Need.FILLED)
        case Constant(None):
            yield None
        case Constant() | Operation(Operator.IS_NULL):
            return
        case Operation(Operator.COALESCE, (*_, last)):
            yield from _filled(last)
        case Operation(Operator.DIVIDE, (dividend, Constant(divisor))) if divisor:
            yield from _filled(dividend)
        case Operation(operator) if operator in _DEFINED:
            for operand in value.alternatives:
                yield from _filled(operand)
        case _:
            yield None


def _listed(value: Expression, need: Need) -> Iterator[Assumption]:
    """What keeps `value` among its public values, where it is not null."""
    if isinstance(value, ColumnRef):
        yield Assumption(value.name, need)
    elif isinstance(value, Operation) and value.kind is not Kind.CONDITION:
        for operand in value.alternatives:
            yield from _listed(operand, Need.IN_BOUNDS if value.operator in _ROUNDING else need)
