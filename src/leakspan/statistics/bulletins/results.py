"""A bulletin's tables, and their form in the ledger. That form is whole: it can be written out by itself."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from leakspan.core.guarantee import Guarantee
from leakspan.core.results import Result
from leakspan.core.stored import check_format
from leakspan.statistics.estimates import Estimate
from leakspan.statistics.finishing import Cell
from leakspan.statistics.marks import too_noisy
from leakspan.statistics.plan import Heading
from leakspan.statistics.results import answer_frame, decode_answer, encode_answer, stored_headings

if TYPE_CHECKING:
    from leakspan.statistics.bulletins.preview import BulletinPreview

_KIND, _FORMAT = "bulletin", 1


@dataclass(frozen=True)
class BulletinTable:
    """One table of a bulletin: its `name`, its `sql`, the `headings` of its columns, and its `rows`.

    Each row maps a key's column to its value, and a figure's column to an `Estimate`. The figures that are
    `summable` add up to their margins, which agree with those of the other tables on the same rows.
    """

    name: str
    sql: str
    headings: tuple[Heading, ...]
    rows: tuple[Mapping[str, Cell], ...] = field(repr=False)
    summable: tuple[str, ...]

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.headings if not each.is_figure)

    @property
    def figures(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.headings if each.is_figure)

    @property
    def too_noisy(self) -> dict[str, list[int]]:
        """For each figure, the positions of the rows where it is too noisy to use."""
        return {
            name: [
                at
                for at, row in enumerate(self.rows)
                if isinstance(cell := row[name], Estimate) and too_noisy(cell)
            ]
            for name in self.figures
        }

    def to_frame(self) -> pl.DataFrame:
        """A column for each key, and NAME, NAME_low and NAME_high for each figure."""
        return answer_frame(self.rows, self.headings)


@dataclass(frozen=True)
class Limits:
    """A `person` weighs at most `max_rows` rows in joint tables; in others, `apart` = (groups, rows in each).

    `people_cut` is the noisy number of people who have more than `max_rows` rows. If the tables read
    several sources, such as `data` and a join, it is the largest such number.
    """

    person: str
    max_rows: int
    apart: tuple[int, int] | None
    chosen: bool
    people_cut: Estimate


@dataclass(frozen=True)
class Bounds:
    """The values behind one `figure` of a `table` were clamped to these bounds, `chosen` privately or not."""

    table: str
    figure: str
    low: float
    high: float
    chosen: bool


@dataclass(frozen=True)
class Answer:
    """All that the charge paid for. `limits` is None if each row is a person."""

    tables: tuple[BulletinTable, ...]
    limits: Limits | None
    bounds: tuple[Bounds, ...]
    non_negative: bool


@dataclass(frozen=True, eq=False)
class Bulletin(Result):
    """Noisy tables. All of it may be published, unless its guarantee says that it is a rehearsal.

    - `answer`: the tables, with the limits and bounds that were applied. `tables` gives them by name.
    - `guarantee`: the ε and δ of all of them together.
    - `preview`: the bulletin as it was priced.
    - `entry`: the ledger's entry that paid for it.
    - `replayed`: the answer was fetched from that entry again, for free.
    """

    answer: Answer = field(repr=False)
    guarantee: Guarantee
    preview: "BulletinPreview" = field(repr=False)
    entry: int | None = None
    replayed: bool = False

    @property
    def tables(self) -> dict[str, BulletinTable]:
        return {table.name: table for table in self.answer.tables}


def encode_bulletin(answer: Answer) -> bytes:
    limits = answer.limits
    content = {
        "kind": _KIND,
        "format": _FORMAT,
        "tables": [
            {
                "name": table.name,
                "sql": table.sql,
                "summable": table.summable,
                "null_is_total": [each.name for each in table.headings if each.null_is_total],
                "answer": json.loads(
                    encode_answer([list(row.values()) for row in table.rows], table.headings)
                ),
            }
            for table in answer.tables
        ],
        "limits": limits
        and {
            "person": limits.person,
            "max_rows": limits.max_rows,
            "apart": limits.apart,
            "chosen": limits.chosen,
            "people_cut": [limits.people_cut.value, limits.people_cut.low, limits.people_cut.high],
        },
        "bounds": [[each.table, each.figure, each.low, each.high, each.chosen] for each in answer.bounds],
        "non_negative": answer.non_negative,
    }
    return json.dumps(content).encode()


def decode_bulletin(stored: bytes) -> Answer:
    content = json.loads(stored)
    check_format("The stored bulletin", content.get("format"), _FORMAT)
    return Answer(
        tuple(map(_table, content["tables"])),
        content["limits"] and _limits(content["limits"]),
        tuple(Bounds(*each) for each in content["bounds"]),
        content["non_negative"],
    )


def _table(content: Mapping[str, Any]) -> BulletinTable:
    answer = json.dumps(content["answer"]).encode()
    headings = tuple(
        replace(each, null_is_total=each.name in content["null_is_total"]) for each in stored_headings(answer)
    )
    rows = decode_answer(answer, headings)
    return BulletinTable(content["name"], content["sql"], headings, rows, tuple(content["summable"]))


def _limits(content: Mapping[str, Any]) -> Limits:
    apart, cut = content["apart"], Estimate(*content["people_cut"])
    return Limits(content["person"], content["max_rows"], apart and tuple(apart), content["chosen"], cut)
