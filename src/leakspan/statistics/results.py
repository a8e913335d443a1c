"""The answer to a query, and its form in the ledger."""

import datetime
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from leakspan.core.guarantee import Guarantee
from leakspan.core.results import Result
from leakspan.core.stored import check_format, jsonable
from leakspan.statistics.compiling import FRAME_TYPES
from leakspan.statistics.estimates import Estimate
from leakspan.statistics.expressions import Kind
from leakspan.statistics.finishing import Cell
from leakspan.statistics.plan import Heading
from leakspan.statistics.preview import QueryPreview

ANSWER_FORMAT = 1

_LARGEST_WHOLE = 2**53
_FIGURE = "figure"
_KINDS = {Kind.NUMBER: "number", Kind.TEXT: "text", Kind.DATE: "date", Kind.CONDITION: "condition"}


@dataclass(frozen=True)
class QueryResult(Result):
    """A noisy answer. All of it may be published, unless its guarantee says that it is a rehearsal.

    - `rows`: each maps a key's column to its value, and an aggregate's column to an `Estimate`. A ratio
      is None where its divisor cannot be told from 0.
    - `guarantee`: the ε and δ of the whole answer.
    - `preview`: the query as it was priced.
    - `entry`: the ledger's entry that paid for it.
    - `replayed`: the answer was fetched from that entry again, for free.
    """

    rows: tuple[Mapping[str, Cell], ...]
    guarantee: Guarantee
    preview: QueryPreview
    entry: int | None = None
    replayed: bool = False

    @property
    def keys(self) -> tuple[str, ...]:
        return self.preview.mechanism.query.keys

    @property
    def figures(self) -> tuple[str, ...]:
        return self.preview.mechanism.query.figures

    def to_frame(self) -> pl.DataFrame:
        """A column for each key, and NAME, NAME_low and NAME_high for each figure."""
        return answer_frame(self.rows, self.preview.mechanism.query.headings)


def answer_frame(rows: Sequence[Mapping[str, Cell]], headings: Sequence[Heading]) -> pl.DataFrame:
    columns = []
    for column in headings:
        cells: list[Any] = [row[column.name] for row in rows]
        if not column.is_figure:
            columns.append(_series(column.name, cells, column.kind))
            continue
        for end, suffix in (("value", ""), ("low", "_low"), ("high", "_high")):
            columns.append(_series(column.name + suffix, [cell and getattr(cell, end) for cell in cells]))
    return pl.DataFrame(columns)


def encode_answer(rows: Sequence[Sequence[Cell]], headings: Sequence[Heading] | None = None) -> bytes:
    """With its `headings`, an answer can be written out later without the query's schemas and look-ups."""

    def stored(cell: Cell) -> object:
        return (
            {"value": cell.value, "low": cell.low, "high": cell.high} if isinstance(cell, Estimate) else cell
        )

    content = {
        "kind": "query answer",
        "format": ANSWER_FORMAT,
        "rows": [list(map(stored, row)) for row in rows],
    }
    if headings is not None:
        content["columns"] = [
            [each.name, _FIGURE if each.is_figure else _KINDS[each.kind]] for each in headings
        ]
    return json.dumps(jsonable(content)).encode()


def stored_headings(answer: bytes) -> list[Heading]:
    """Empty for an answer that was stored without them."""
    kinds = {name: kind for kind, name in _KINDS.items()}
    columns = json.loads(answer).get("columns", ())
    return [Heading(name, kinds.get(kind, Kind.NUMBER), kind == _FIGURE) for name, kind in columns]


def decode_answer(answer: bytes, headings: Sequence[Heading]) -> tuple[dict[str, Cell], ...]:
    stored = json.loads(answer)
    check_format("The stored answer", stored.get("format"), ANSWER_FORMAT)

    def cell(content: Any, heading: Heading) -> Cell:
        if content is not None and heading.is_figure:
            return Estimate(content["value"], content["low"], content["high"])
        if content is not None and heading.kind is Kind.DATE:
            return datetime.date.fromisoformat(content)
        whole = isinstance(content, float) and content.is_integer() and abs(content) < _LARGEST_WHOLE
        return int(content) if whole else content

    return tuple(
        {column.name: cell(content, column) for column, content in zip(headings, row, strict=True)}
        for row in stored["rows"]
    )


def _series(name: str, cells: list[Any], kind: Kind = Kind.NUMBER) -> pl.Series:
    if kind is not Kind.NUMBER:
        return pl.Series(name, cells, FRAME_TYPES[kind])
    if all(cell is None or (isinstance(cell, int) and abs(cell) < _LARGEST_WHOLE) for cell in cells):
        return pl.Series(name, cells, pl.Int64)
    return pl.Series(name, [None if cell is None else float(cell) for cell in cells], pl.Float64)
