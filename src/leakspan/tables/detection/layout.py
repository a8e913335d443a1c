"""Finding the table in a grid of text: its header below the titles, and its end above totals and notes."""

import functools
import itertools
import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from leakspan.core.errors import InputError
from leakspan.tables import cells
from leakspan.tables.detection.subtotals import total_rows
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.names import column_names
from leakspan.tables.table import Note, Remark

Row: TypeAlias = Sequence[str | None]

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 30
_MOST_NOTE_ROWS = 30
_VALUE = re.compile(r"[-+−(]?[$€£]? ?[.,]?\d[\d\s.,:/'’+eEZ-]*(?:T[\d:.Z+-]+)? ?[€$£%)]?|\S+@\S+\.\w+")
_TOTAL = re.compile(r"(?:grand |sous-|sub-?)?(?:totals?|totaux|sum|somme|ensemble)\b.{0,20}", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].{1,15}[)\]]|[€$£%]|k?€|eur(?:os?)?|usd|years?|ans|kg|cm", re.IGNORECASE)
# "No unit" under the headings, or the rule that database consoles draw there.
_DASHES = re.compile("[-–—]+")


@dataclass(frozen=True)
class Start:
    """Where the table begins, counted from 0, and whether that row is a header."""

    row: int
    header: bool


@dataclass(frozen=True, eq=False)
class Body:
    """The table's trimmed text, and the line of the file on which each row begins."""

    frame: pl.DataFrame
    lines: pl.Series
    notes: tuple[Note, ...] = ()


def find_start(rows: Sequence[Row], stated: ReadOptions) -> Start:
    """The first well-filled row starts the table. It is a header unless it looks like the rows below it."""
    if stated.header_row is not None:
        return Start(stated.header_row - 1, stated.header is not False)
    filled = [sum(cell is not None for cell in row) for row in rows]
    if not any(filled):
        return Start(0, stated.header is not False)
    used = [row for row, count in zip(rows, filled, strict=True) if count]
    value_columns = _value_columns(used[len(used) // 2 :])
    usual = sorted(count for count in filled if count)[len(used) * 3 // 4]
    candidates = [
        at for at, count in enumerate(filled) if count > usual / 2 or _lacks_corner(rows[at], usual)
    ]
    first = candidates[0]
    if stated.header is False:
        return Start(first, header=False)
    for at in candidates[1:]:
        # Export details can be as wide as a narrow table; a blank row sets them apart from its header.
        set_apart = not filled[at - 1] and _are_labels(rows[at], value_columns) and rows[at] != rows[first]
        # Names of groups of columns leave gaps, which the true header fills.
        fills_gaps = at == first + 1 and filled[at] > filled[first] and _are_labels(rows[at], value_columns)
        if at <= _MOST_TITLE_ROWS and (set_apart or fills_gaps):
            first = at
            break
    return Start(first, stated.header or not _is_data(rows[first], rows[first + 1 :], value_columns))


def body(columns: Sequence[pl.Series], start: Start, source: str, widths: pl.Series | None = None) -> Body:
    """The rows of the trimmed `columns`, which begin at `start`. `widths` counts each line's cells."""
    grid = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
    if grid.is_empty() or all(column.null_count() == grid.height for column in grid):
        raise InputError(f"{source} holds no table: it is empty{' from that row on' if start.row else ''}.")
    header = grid.row(0) if start.header else [None] * grid.width
    subheaded = start.header and _has_subheadings(grid)
    if subheaded:
        header = [below or above for above, below in zip(header, grid.row(1), strict=True)]
    names = column_names(header)
    blanks = (column.is_null().cast(pl.UInt32) for column in grid if column.has_nulls())
    filled = functools.reduce(
        operator.sub, blanks, pl.repeat(grid.width, grid.height, dtype=pl.UInt32, eager=True)
    )
    first = start.header + subheaded
    end = _end(grid, filled, widths)
    left_out = [at for at in range(end, grid.height) if filled[at]]
    left_out += [first + at for at in total_rows(grid[first:end], filled[first:end])]
    if start.header:
        left_out += _unit_rows(grid) + _repeated_headers(grid)
    positions = pl.int_range(grid.height, eager=True)
    kept = (positions >= first) & (filled > 0) & ~positions.is_in(left_out)
    lines = positions + start.row + 1

    notes = [Note(Remark.ROWS_LEFT_OUT, count=len(left_out), line=lines[min(left_out)])] if left_out else []
    rows = grid.slice(first) if kept.sum() == grid.height - first else grid.filter(kept)
    frame = rows.rename(dict(zip(grid.columns, names, strict=True)))
    used = [at for at, column in enumerate(frame) if header[at] or column.null_count() < frame.height]
    if widths is not None and len(short := lines.filter(kept & (widths <= max(used, default=0)))):
        notes.append(Note(Remark.SHORT_ROWS, count=len(short), line=short[0]))
    # Without a header, a column is known by its position alone, so an empty one keeps its place.
    positions_used = used if start.header else list(range(max(used, default=0) + 1))
    return Body(frame[:, positions_used], lines.filter(kept), tuple(notes))


def _lacks_corner(row: Row, width: int) -> bool:
    """Whether only the first cell is blank, as pandas and R leave the heading of the row numbers."""
    return len(row) == width > 1 and row[0] is None and all(row[1:])


def _is_value(cell: str) -> bool:
    return len(cell) < 100 and _VALUE.fullmatch(cell) is not None


def _present(row: Row, columns: Sequence[int]) -> list[str]:
    found = (row[at] for at in columns if at < len(row))
    return [cell for cell in found if cell is not None and cell.lower() not in cells.MISSING_WORDS]


def _value_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that mostly hold numbers, dates or addresses, which a heading seldom is."""
    columns = (_present(column, range(len(rows))) for column in itertools.zip_longest(*rows))
    return [at for at, column in enumerate(columns) if sum(map(_is_value, column)) > 0.7 * len(column)]


def _are_labels(row: Row, value_columns: Sequence[int]) -> bool:
    present = _present(row, value_columns)
    return bool(present) and not any(map(_is_value, present))


def _is_data(row: Row, below: Sequence[Row], value_columns: Sequence[int]) -> bool:
    present = _present(row, value_columns)
    if present:
        return all(map(_is_value, present)) and not _counts_columns(row, below, value_columns)
    others = [other for other in below if other != row]
    recurring = [
        cell is not None and any(at < len(other) and other[at] == cell for other in others)
        for at, cell in enumerate(row)
    ]
    return len(row) > 1 and sum(recurring) > len(row) / 2


def _counts_columns(row: Row, below: Sequence[Row], value_columns: Sequence[int]) -> bool:
    """Whether the row alone is a run such as 2021, 2022, 2023, or the 0, 1, 2 that pandas writes."""

    def is_run(candidate: Row) -> bool:
        present = _present(candidate, value_columns)
        if len(present) < 2 or not all(cell.isdecimal() and len(cell) <= 4 for cell in present):
            return False
        numbers = [int(cell) for cell in present]
        steps = {after - before for before, after in itertools.pairwise(numbers)}
        are_years = all(1900 <= number <= 2100 for number in numbers) and min(steps) > 0
        return are_years or (numbers == list(range(len(candidate))) and len(numbers) > 2)

    return is_run(row) and not any(map(is_run, below[:10]))


def _end(grid: pl.DataFrame, filled: pl.Series, widths: pl.Series | None) -> int:
    """One past the last row of data. A note is a lone cell: below a blank row, or without a separator."""
    last = int((filled > 0).arg_true()[-1])
    end = at = last + 1
    while grid.width > 2 and at > max(2, last - _MOST_NOTE_ROWS) and filled[at - 1] <= 1:
        at -= 1
        if not filled[at] or (at == end - 1 and widths is not None and widths[at] == 1):
            end = at
    return end - 1 if _is_total(grid.head(end)) else end


def _is_total(grid: pl.DataFrame) -> bool:
    """Whether the last row is called a total and adds up a column: "Total" alone may be an employer."""
    if grid.height < 3 or not any(cell and _TOTAL.fullmatch(cell) for cell in grid.row(-1)):
        return False
    for column, decimal in itertools.product(grid, ".,"):
        values = cells.numbers(column, cells.Spelling(decimal)) if column[-1] else None
        if values is not None and values[-1] and math.isclose(values[-1], values[:-1].sum(), rel_tol=1e-3):
            return True
    return False


def _has_subheadings(grid: pl.DataFrame) -> bool:
    """Whether the second row only names the columns that a merged heading spans."""
    if grid.height <= 2 or all(header := grid.row(0)):
        return False
    spanned = {at + side for at in range(1, grid.width) if not header[at] for side in (-1, 0)}
    named = {at for at, cell in enumerate(grid.row(1)) if cell}
    if named != spanned or len(named) == grid.width or _unit_rows(grid):
        return False
    return _are_labels(grid.row(1), _value_columns(grid.slice(2, SAMPLE_ROWS).rows()))


def _unit_rows(grid: pl.DataFrame) -> list[int]:
    if grid.height <= 2:
        return []
    if grid.width > 1 and _DASHES.fullmatch("".join(filter(None, grid.row(1)))):
        return [1]
    present = _present(grid.row(1), range(grid.width))
    if not present or not all(_UNIT.fullmatch(cell) and not _is_value(cell) for cell in present):
        return []
    value_columns = _value_columns(grid.slice(2, SAMPLE_ROWS).rows())
    return [1] if _are_labels(grid.row(1), value_columns) else []


def _repeated_headers(grid: pl.DataFrame) -> list[int]:
    """Exports that were joined end to end repeat their header."""
    if grid.width < 2:
        return []
    places = grid[:, 0].eq_missing(grid[0, 0]).arg_true()
    same = grid[places].select(pl.all_horizontal(pl.all().eq_missing(pl.all().first()))).to_series()
    repeats: list[int] = places.filter(same).to_list()
    return repeats[1:]
