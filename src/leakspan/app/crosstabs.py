"""A cross-tab as a statement of a bulletin. The SQL in the plan is all that is kept of it."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from sqlglot import exp

from leakspan.anonymise.labels import half_open
from leakspan.statistics.bulletins.statements import Statement, read_statements
from leakspan.statistics.quoting import DIALECT
from leakspan.tables.schema import ColumnType, Role, Schema

COUNT = "COUNT"
_BANDS = 8
_HEADING = re.compile(r"^[ \t]*--[ \t]*(name|weight)[ \t]*:.*\n?", re.IGNORECASE | re.MULTILINE)
_LONGEST_NAME = 150


@dataclass(frozen=True)
class Crosstab:
    """The figure `function` of the column `of`, by `keys`. A number is a key in bands, between its `cuts`.

    `word` is what a reader calls the function.
    """

    keys: tuple[str, ...]
    function: str = COUNT
    of: str | None = None
    cuts: Mapping[str, Sequence[float]] = field(default_factory=dict)
    word: str = "n"

    @property
    def figure(self) -> str:
        name = "n" if self.function == COUNT else f"{self.word} ({self.of})"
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

    def headings(self, schema: Schema, key: str) -> Sequence[object]:
        """The values of a key, from the schema alone."""
        column = schema.columns[key]
        if column.values is not None or column.bounds is None:
            return column.values or ()
        low, high = column.bounds
        if not isinstance(low, float) and not isinstance(high, float):
            return range(low.year, high.year + 1)
        cuts = self.cuts_of(schema, key)
        whole = (column.step or 0.5) % 1 == 0 and all(cut % 1 == 0 for cut in cuts)
        return [
            half_open(start, stop, whole=whole) for start, stop in itertools.pairwise([None, *cuts, None])
        ]

    def cuts_of(self, schema: Schema, key: str) -> list[Decimal]:
        """By default, round ones between the bounds. Never a table's bands: those were set on the data."""
        if self.cuts.get(key):
            return [Decimal(str(cut)) for cut in self.cuts[key]]
        column = schema.columns[key]
        low, high = (Decimal(str(end)) for end in column.numeric_bounds or (0, 1))
        least = max((high - low) / _BANDS, Decimal(str(column.step or 0)))
        power = Decimal(1).scaleb(least.adjusted())
        width = next(step * power for step in (1, 2, 5, 10) if step * power >= least)
        return [each * width for each in range(math.floor(low / width) + 1, math.ceil(high / width))] or [
            high
        ]

    def _key(self, schema: Schema, key: str) -> str:
        match schema.columns[key].type:
            case ColumnType.NUMBER:
                cuts = self.cuts_of(schema, key)
                tests = [*(f"< {cut:f}" for cut in cuts), f">= {cuts[-1]:f}"]
                bands = zip(tests, self.headings(schema, key), strict=True)
                cases = "".join(f"\n  WHEN {_quoted(key)} {test} THEN '{label}'" for test, label in bands)
                return f"CASE{cases}\nEND AS {_quoted(key)}"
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
