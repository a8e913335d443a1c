"""The tables that a query may join to `data`: public look-ups, and private tables about the same people."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.statistics import limits
from leakspan.statistics.expressions import Kind, Value
from leakspan.statistics.relations import TABLE
from leakspan.tables.cells import Spelling, typed
from leakspan.tables.detection.read import read_table
from leakspan.tables.dialect import DateOrder
from leakspan.tables.engines.cells import LARGEST_NUMBER, SMALLEST_NUMBER
from leakspan.tables.schema import Column, ColumnType, Schema, SchemaSource, load_schema
from leakspan.tables.table import TableSource

_TYPES = {Kind.NUMBER: ColumnType.NUMBER, Kind.DATE: ColumnType.DATE}


@dataclass(frozen=True, eq=False)
class PublicTable:
    frame: pl.DataFrame

    @property
    def digest(self) -> str:
        """It tells a retry from a request with another look-up."""
        content = json.dumps([self.frame.columns, self.frame.rows()], default=str)
        return hashlib.sha256(content.encode()).hexdigest()

    def kind(self, name: str) -> Kind:
        stored = self.frame.schema[name]
        return Kind.NUMBER if stored.is_numeric() else Kind.DATE if stored.is_temporal() else Kind.TEXT

    def cells(self, name: str, kind: Kind, like: Column | None = None) -> list[Value]:
        """A column as `kind`, in the range and the spelling of a private one that has the facts `like`."""
        column = like or Column(type=_TYPES.get(kind, ColumnType.TEXT))
        cells = typed(self.frame[name], column, Spelling(".", DateOrder("ymd"))).to_list()
        if kind is Kind.TEXT:
            return [cell and cell.replace("\0", "") for cell in cells]
        return list(map(_in_range, cells)) if kind is Kind.NUMBER else cells


@dataclass(frozen=True)
class OtherTables:
    """All of it is public: the look-ups, and the schemas of the other private tables, by lower-case name."""

    lookups: Mapping[str, PublicTable] = field(default_factory=dict)
    schemas: Mapping[str, Schema] = field(default_factory=dict)


def load_others(
    lookup: Mapping[str, TableSource] | None, also_schema: Mapping[str, SchemaSource] | None
) -> OtherTables:
    names = [TABLE]
    for name in (*(lookup or {}), *(also_schema or {})):
        if not re.fullmatch(r"[^\W\d]\w{0,62}", name):
            raise InputError(f"{name!r} cannot name a table. Use letters, digits and _, as in sectors.")
        if name.lower() in names:
            raise InputError(f"Two tables are called {name!r}. Give each its own name.")
        names.append(name.lower())
    lookups = {name.lower(): PublicTable(read_table(table).frame) for name, table in (lookup or {}).items()}
    for table in lookups.values():
        limits.LOOKUP_ROWS.check(table.frame.height, f"If it is about people, give it as {option('also')}.")
    schemas = {name.lower(): load_schema(schema) for name, schema in (also_schema or {}).items()}
    for name, schema in schemas.items():
        schema.require_checked()
        if schema.person is None:
            raise InputError(
                f"The schema of {name} names no `person`, so its rows cannot be matched with those of "
                f"{TABLE}. Name that column. If the table is public, give it as {option('lookup')}."
            )
    return OtherTables(lookups, schemas)


def _in_range(cell: float | None) -> float | None:
    if cell is None or not abs(cell) <= LARGEST_NUMBER:
        return None
    return cell if abs(cell) >= SMALLEST_NUMBER else 0.0
