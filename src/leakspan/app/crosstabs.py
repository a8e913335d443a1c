"""A cross-tab as a statement of a bulletin. The SQL in the plan is all that is kept of it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from sqlglot import exp

from leakspan.statistics.bulletins.statements import Statement, read_statements
from leakspan.statistics.quoting import DIALECT
from leakspan.tables.schema import ColumnType, Role, Schema

COUNT = "COUNT"
_BANDS = 8
_HEADING = re.compile(r"^[ \t]*--[ \t]*(name|weight)[ \t]*:.*\n?", re.IGNORECASE | re.MULTILINE)
_LONGEST_NAME = 150


@dataclass(frozen=True)
class Crosstab:
    """The figure `function`, of the column `of`, by `keys`. A number is cut into bands of its `widths`."""

    keys: tuple[str, ...]
    function: str = COUNT
    of: str | None = None
    widths: Mapping[str, float] = field(default_factory=dict)

    @property
    def figure(self) -> str:
        name = "n" if self.function == COUNT else f"{self.function.lower()}_{self.of}"
        return f"{name}_" if name.casefold() in map(str.casefold, self.keys) else name

    @property
    def name(self) -> str:
        by = " × ".join(self.keys) or "total"
        return " ".join((by if self.function == COUNT else f"{self.figure}, {by}").split())[:_LONGEST_NAME]

    def statement(self, schema: Schema, name: str | None = None) -> str:
        keys = [self._key(schema, key) for key in self.keys]
        figure = "COUNT(*)" if self.function == COUNT else f"{self.function}({_quoted(self.of or '')})"
        groups = ", ".join(str(place) for place, _ in enumerate(keys, 1))
        select = f"SELECT {', '.join([*keys, f'{figure} AS {_quoted(self.figure)}'])} FROM data"
        title = "".join(letter for letter in name or self.name if letter.isprintable())
        return f"-- name: {title}\n{select}{f' GROUP BY {groups}' if groups else ''};\n"

    def headings(self, schema: Schema, key: str) -> range | tuple[str, ...] | list[str]:
        """The values of a key, from the schema alone."""
        column = schema.columns[key]
        if column.values is not None or column.bounds is None:
            return column.values or ()
        low, high = column.bounds
        if not isinstance(low, float) and not isinstance(high, float):
            return range(low.year, high.year + 1)
        width = self.width(schema, key)
        first, last = (math.floor(Decimal(str(end)) / width) for end in (low, high))
        return [
            f"{(multiple * width).normalize():f}" for multiple in range(first, min(last, first + 10**4) + 1)
        ]

    def width(self, schema: Schema, key: str) -> Decimal:
        if key in self.widths:
            return Decimal(str(self.widths[key]))
        column = schema.columns[key]
        low, high = column.numeric_bounds or (0, 1)
        least = Decimal(str(max((high - low) / _BANDS, column.step or 0)))
        power = Decimal(1).scaleb(least.adjusted())
        return next(step * power for step in (1, 2, 5, 10) if step * power >= least)

    def _key(self, schema: Schema, key: str) -> str:
        match schema.columns[key].type:
            case ColumnType.NUMBER:
                width = f"{self.width(schema, key):f}"
                return f"FLOOR({_quoted(key)} / {width}) * {width} AS {_quoted(key)}"
            case ColumnType.DATE:
                return f"YEAR({_quoted(key)}) AS {_quoted(key)}"
        return _quoted(key)


def key_columns(schema: Schema) -> list[str]:
    """The columns whose groups follow from public facts."""
    return [
        name
        for name, column in schema.columns.items()
        if column.role is not Role.IDENTIFIER and (column.values or column.bounds) and name != schema.person
    ]


def statements_in(text: str) -> tuple[Statement, ...]:
    """A bulletin that is being built may have none yet."""
    is_empty = not _HEADING.search(text) and ";" not in text
    return () if is_empty else read_statements(f"{text}\n")


def with_statement(text: str, statement: str) -> str:
    last = statements_in(text)[-1:]
    is_open = any(";" not in text.rpartition(each.sql)[2] for each in last)
    return f"{text.rstrip()}\n{';' * is_open}\n{statement}".lstrip()


def without_statement(text: str, name: str) -> str:
    """The comments around it stay."""
    start = 0
    for each in statements_in(text):
        at = text.index(each.sql, start)
        end = text.find(";", at + len(each.sql)) + 1 or len(text)
        if each.name == name:
            return f"{text[:start]}{_HEADING.sub('', text[start:at]).rstrip()}{text[end:]}".strip() + "\n"
        start = end
    return text


def _quoted(column: str) -> str:
    return exp.to_identifier(column, quoted=True).sql(DIALECT)
