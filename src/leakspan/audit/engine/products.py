"""Matrix products with chosen rows of a table, which are read in place and never copied.

Only the first `width` columns of the table count. In a `triangular` table, row r is zero beyond column r;
those zeros are skipped, for which `rows` must rise.
"""

from leakspan.audit.engine.tiles import (
    DOT_TILE_HEIGHT,
    DOT_TILE_ROWS,
    SUM_TILE_HEIGHT,
    add_dot_tile,
    add_sum_tile,
)
from leakspan.audit.engine.vectors import LANES, Indices, Singles, compiled, inlined


@inlined
def _tile_height(remaining: int, most: int) -> int:
    """The height of the next tile. The last two split the rest evenly, since a very short tile is slow."""
    if remaining <= most:
        return remaining
    return (remaining + 1) // 2 if remaining < 2 * most else most


@compiled
def add_dot_products(
    out: Singles, left: Singles, table: Singles, rows: Indices, width: int, triangular: bool
) -> None:
    """out += left @ table[rows].T. Up to a multiple of four, further columns of `out` repeat the last."""
    last = len(rows) - 1
    for column in range(0, len(rows), DOT_TILE_ROWS):
        four = (
            rows[column],
            rows[min(column + 1, last)],
            rows[min(column + 2, last)],
            rows[min(column + 3, last)],
        )
        length = min(width, four[3] + 1) if triangular else width
        top = 0
        while top < len(left):
            height = _tile_height(len(left) - top, DOT_TILE_HEIGHT)
            add_dot_tile(out, left, table, four, top, height, column, length)
            top += height


@compiled
def add_weighted_rows(
    out: Singles, left: Singles, table: Singles, rows: Indices, width: int, triangular: bool
) -> None:
    """out += left[: len(out), : len(rows)] @ table[rows]."""
    skipped = 0
    for column in range(0, min(width, rows[-1] + 1) if triangular else width, LANES):
        while triangular and rows[skipped] < column:
            skipped += 1
        top = 0
        while top < len(out):
            height = _tile_height(len(out) - top, SUM_TILE_HEIGHT)
            add_sum_tile(out, left, table, rows, top, height, column, skipped)
            top += height
