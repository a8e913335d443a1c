"""Where a plan's rows come from: private tables, joined and grouped person by person, and public look-ups.

Claim: every row of a relation belongs to one person, and a person's rows are a function of that person's
rows in the private tables and of public facts. A scan reads each row by itself. A join pairs only rows of one
person. A grouping never mixes people, and its result does not depend on the order of rows. A look-up gives a
row at most one partner. So neighbouring tables give neighbouring relations, whose contributions are bounded
afterwards, however many rows a join has made.

All the columns of a relation go by names of one `Plan.schema`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

from leakspan.statistics.expressions import Expression, Kind, Value
from leakspan.statistics.ranges import Grid
from leakspan.tables.schema import Schema

TABLE = "data"


@dataclass(frozen=True)
class Scan:
    """A private table. Its columns go by their names after `prefix`."""

    table: str
    prefix: str
    schema: Schema = field(compare=False, repr=False)


@dataclass(frozen=True)
class Join:
    """The pairs of one person's rows that meet `condition`. An `outer` join keeps the other left rows too."""

    source: "Relation"
    right: "Relation"
    condition: Expression
    outer: bool


@dataclass(frozen=True)
class LookUp:
    """Each row beside the public row whose first cells equal its `keys`. No two `rows` start alike."""

    source: "Relation"
    table: str
    keys: tuple[Expression, ...]
    columns: tuple[tuple[str, Kind], ...]
    rows: tuple[tuple[Value, ...], ...] = field(compare=False, repr=False)
    condition: Expression | None
    outer: bool


class Reduction(StrEnum):
    COUNT = "count"
    DISTINCT = "distinct"
    SUM = "sum"
    MEAN = "mean"
    MIN = "min"
    MAX = "max"


@dataclass(frozen=True)
class Tally:
    """An aggregate of one person's rows. A sum or a mean has a `grid`, on which it is exact in any order."""

    reduction: Reduction
    value: Expression
    grid: Grid | None = None


@dataclass(frozen=True)
class ByPerson:
    """One row for each person and each value of the other `keys`. Keys and tallies come with their names."""

    source: "Relation"
    where: Expression | None
    keys: tuple[tuple[str, Expression], ...]
    tallies: tuple[tuple[str, Tally], ...]


Relation: TypeAlias = Scan | Join | LookUp | ByPerson


def stages_of(relation: Relation) -> Iterator[Relation]:
    if not isinstance(relation, Scan):
        yield from stages_of(relation.source)
    if isinstance(relation, Join):
        yield from stages_of(relation.right)
    yield relation


def expressions_of(relation: Relation) -> Iterator[Expression]:
    """All that its stages compute from a row."""
    for stage in stages_of(relation):
        found: list[Expression | None] = []
        if isinstance(stage, Join | LookUp):
            found = [stage.condition, *(stage.keys if isinstance(stage, LookUp) else ())]
        elif isinstance(stage, ByPerson):
            found = [stage.where, *(key for _, key in stage.keys), *(each.value for _, each in stage.tallies)]
        yield from (expression for expression in found if expression is not None)
