"""A query as a closed plan: all that the rest of the package knows of the user's SQL."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from typing import Any, TypeAlias

from leakspan.statistics.expressions import SLOT, Expression, Kind, Value, columns_of
from leakspan.statistics.ranges import Grid
from leakspan.statistics.relations import TABLE, Relation, Scan, expressions_of, stages_of
from leakspan.tables.schema import Schema

GroupKey: TypeAlias = tuple[Value, ...]

_COLUMN_KEYS = ("type", "bounds", "step", "values", "missing", "aliases")


class Statistic(StrEnum):
    PEOPLE = "people"
    COUNT = "count"
    SUM = "sum"
    MEAN = "mean"
    VARIANCE = "variance"
    DEVIATION = "deviation"
    QUANTILE = "quantile"


@dataclass(frozen=True)
class Aggregate:
    """A statistic of the rows where `value` is not null; with no `value`, of all rows."""

    statistic: Statistic
    value: Expression | None = None
    grid: Grid | None = None
    share: Fraction | None = None
    """For a quantile: one half is the median."""
    sample: bool = False
    """For a variance or a deviation: divide by n − 1."""


@dataclass(frozen=True)
class Key:
    """A GROUP BY expression, and its values if they are public."""

    value: Expression
    public: tuple[Value, ...] | None


@dataclass(frozen=True)
class Plan:
    """Aggregates of some rows, by group. With no `source`, the rows are those of `data`.

    `schema` also describes the columns that a source adds.
    """

    schema: Schema
    where: Expression | None
    keys: tuple[Key, ...]
    aggregates: tuple[Aggregate, ...]
    source: Relation | None = None

    @property
    def group_count(self) -> int | None:
        """The number of groups if every key is public. Otherwise the groups are selected privately."""
        lists = [key.public for key in self.keys if key.public is not None]
        return math.prod(map(len, lists)) if len(lists) == len(self.keys) else None

    def public_groups(self) -> Iterator[GroupKey]:
        return itertools.product(*(key.public or () for key in self.keys))

    def reads_as(self, other: "Plan") -> bool:
        return (self.source, self.where) == (other.source, other.where)

    @property
    def relation(self) -> Relation:
        return self.source or Scan(TABLE, "", self.schema)

    @property
    def scans(self) -> list[Scan]:
        return [stage for stage in stages_of(self.relation) if isinstance(stage, Scan)]

    @property
    def expressions(self) -> list[Expression]:
        """All that is computed from a row."""
        values = [self.where, *(key.value for key in self.keys), *(each.value for each in self.aggregates)]
        return [*(value for value in values if value is not None), *expressions_of(self.relation)]

    @property
    def names(self) -> list[str]:
        """The columns of `schema` that are used."""
        return list(dict.fromkeys(itertools.chain(*map(columns_of, self.expressions))))

    def read_from(self, scan: Scan) -> list[str]:
        """The columns that are read from a private table, by its own names."""
        own = {scan.prefix + name: name for name in scan.schema.columns}
        person = [] if scan.schema.person is None else [scan.schema.person]
        return list(dict.fromkeys([*person, *(own[name] for name in self.names if name in own)]))

    @property
    def columns(self) -> list[str]:
        """The columns that are read from `data`."""
        return _read((self,)).get(TABLE, (self.schema, []))[1]

    @property
    def tables(self) -> dict[str, tuple[Schema, list[str]]]:
        """Each private table that is read, with its schema and the columns read."""
        return _read((self,))


@dataclass(frozen=True)
class Figure:
    """An `aggregate` of the query's plan number `plan`, in the group named by a row's slots `keys`."""

    plan: int
    aggregate: Aggregate
    keys: tuple[int, ...]


@dataclass(frozen=True)
class Select:
    """A row of the answer for each group of the plan number `plan`, which has `width` keys.

    `shown`, `having` and `order` are formulas of the row's slots: its keys, then its `figures`.
    """

    plan: int
    width: int
    figures: tuple[Figure, ...]
    shown: tuple[Expression, ...]
    having: Expression | None
    order: tuple[Expression, ...]

    @property
    def expressions(self) -> list[Expression]:
        return [*self.shown, *self.order, *([] if self.having is None else [self.having])]

    def figures_in(self, formula: Expression) -> list[Figure]:
        used = set(columns_of(formula))
        return [figure for slot, figure in enumerate(self.figures, self.width) if slot_name(slot) in used]


@dataclass(frozen=True)
class Heading:
    """A column of the answer: figures with intervals, or labels. A null label may stand for all values."""

    name: str
    kind: Kind
    is_figure: bool
    null_is_total: bool = False


@dataclass(frozen=True)
class Ordering:
    descending: bool
    nulls_first: bool


@dataclass(frozen=True)
class Query:
    """The `plans` that must be answered, and how the rows of the answer follow from their noisy figures.

    Each grouping set, and each side of a UNION ALL, is one of `selects`. `lookups` has the digest of each
    public table that is used.
    """

    schema: Schema
    plans: tuple[Plan, ...]
    selects: tuple[Select, ...]
    headings: tuple[Heading, ...]
    order: tuple[Ordering, ...]
    offset: int
    limit: int | None
    lookups: Mapping[str, str]

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(heading.name for heading in self.headings if not heading.is_figure)

    @property
    def figures(self) -> tuple[str, ...]:
        return tuple(heading.name for heading in self.headings if heading.is_figure)

    @property
    def tables(self) -> dict[str, tuple[Schema, list[str]]]:
        """Each private table that is read, with its schema and the columns read."""
        return _read(self.plans)

    @property
    def columns(self) -> list[str]:
        """The columns that are read from `data`."""
        return self.tables.get(TABLE, (self.schema, []))[1]

    @property
    def facts(self) -> dict[str, Any]:
        """What the answer depends on in other tables. It goes into the ledger, and into request ids."""
        others = {name: table_facts(*read) for name, read in self.tables.items() if name != TABLE}
        return {key: value for key, value in (("also", others), ("lookups", dict(self.lookups))) if value}

    def alpha(self, alpha: float, simultaneous: bool) -> float:
        """A plan's share of α. With several, a quantile and a subtotal of one plan each get their own."""
        return alpha / (2 * len(self.plans)) if simultaneous and self.plans[1:] else alpha

    def quantile_alpha(self, alpha: float, simultaneous: bool) -> float:
        """A quantile's interval is drawn once, so it must serve the longest formula that holds one."""
        formulas = (select.figures_in(formula) for select in self.selects for formula in select.shown)
        terms = [len(each) for each in formulas if any(figure.aggregate.share for figure in each)]
        return self.alpha(alpha, simultaneous) / max(terms, default=1)


def slot_name(slot: int) -> str:
    return f"{SLOT}{slot}"


def table_facts(schema: Schema, columns: Sequence[str]) -> dict[str, Any]:
    """The public facts about the columns read. Request ids hash these keys, in this order."""
    nobody = None if schema.person is None else schema.column(schema.person).missing
    stated = {name: schema.column(name).model_dump(mode="json", exclude_none=True) for name in columns}
    return {
        "person": schema.person,
        **({"missing_persons": list(nobody)} if nobody else {}),
        "columns": {
            name: {key: each[key] for key in _COLUMN_KEYS if key in each} for name, each in stated.items()
        },
    }


def _read(plans: Sequence[Plan]) -> dict[str, tuple[Schema, list[str]]]:
    tables: dict[str, tuple[Schema, list[str]]] = {}
    for plan in plans:
        for scan in plan.scans:
            _, columns = tables.setdefault(scan.table, (scan.schema, []))
            columns += [name for name in plan.read_from(scan) if name not in columns]
    return tables
