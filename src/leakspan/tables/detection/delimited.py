"""CSV and TSV for the table's owner: separator and header are detected, and a long row is an error."""

import itertools
import re

import clevercsv
import numpy as np
import polars as pl

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables import cells, limits, records
from leakspan.tables.detection import layout
from leakspan.tables.dialect import Dialect, ReadOptions

SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[;,\t]*', re.IGNORECASE)
# The bars in a release's label, such as {clerk|nurse}, separate no cells.
_SET_LABEL = re.compile(r"\{[^{}\n|]*\|[^{}\n]*\}")
# CleverCSV's time grows faster than the length of a cell.
_SAMPLE_CHARACTERS = 2**13
# A block that fits the processor's cache.
_CACHED_BYTES = 2**18


def read_delimited(text: str, stated: ReadOptions, usual: str, source: str) -> tuple[layout.Body, Dialect]:
    """`usual` is the separator that the file's name suggests."""
    line_end = records.first_line_end(text)
    if line_end == "\r":
        text = re.sub(r"\r\n?", "\n", text)
    skipped = (stated.header_row or 1) - 1
    top = _lines(text[: _offset(text, skipped + layout.SAMPLE_ROWS)])
    if skipped >= len(top):
        raise InputError(f"{source} has no line {stated.header_row}. Check {option('header_row')}.")
    declared = _SEPARATOR_LINE.fullmatch(top[0])
    if declared:
        top = top.scatter(0, "")
    separator = stated.separator or (
        declared[1] if declared else detect_separator("\n".join(top[skipped:]), usual)
    )

    sample = _sample(_records(top, separator, stated), separator)
    start = layout.find_start(sample, stated)
    width = len(sample[start.row])
    text = text[_offset(text, start.row) :]
    if width * len(text) > limits.TABLE_CELLS.most:
        advice = f"Check the separator, or save {source} as Parquet."
        limits.TABLE_CELLS.check(width * text.count("\n"), advice)
    dialect = Dialect(separator=separator, header=start.header, header_row=start.row + 1, line_end=line_end)
    if (regular := _regular_columns(text, separator, width)) is not None:
        return layout.body(regular, start, source), dialect

    rows = records.split(_records(_lines(text), separator, stated, width), separator)
    too_long = records.overflows(rows, width).arg_true()
    if len(too_long):
        raise InputError(
            f"{source}, line {start.row + too_long[0] + 1}: {len(rows[too_long[0]])} cells, where line "
            f"{start.row + 1} has {width}. Put a cell that holds {separator!r} in double quotes, or correct "
            f"the reading with {option('separator')} or {option('header_row')}."
        )
    columns = [cells.trimmed(records.unquoted(column)) for column in records.columns_at(rows, range(width))]
    return layout.body(columns, start, source, rows.list.len()), dialect


def _regular_columns(text: str, separator: str, width: int) -> list[pl.Series] | None:
    """The same columns, faster, from Polars' own reader, if each line is one well-formed, full row."""
    if any(blank in text for blank in set(cells.BLANKS + "\0") - set(" \r\n" + separator)):
        return None
    has_quotes = '"' in text
    if (has_quotes or "\r" in text) and not records.are_well_formed_lines(text, separator):
        return None
    schema = {str(position): pl.String for position in range(width)}
    content = text.encode()
    try:
        grid = pl.read_csv(content, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if grid[:, -1].has_nulls() and (has_quotes or text.count(separator) != (width - 1) * grid.height):
        return None
    if not (_has_padding(content, separator) or (has_quotes and '""' in text)):
        return grid.get_columns()
    return [cells.trimmed(column) if _is_padded(column) else column for column in grid]


def _has_padding(content: bytes, separator: str) -> bool:
    """Whether some space stands at the end of a cell. One pass over the file is quicker than one a column."""
    letters = np.frombuffer(content, np.uint8)
    is_edge = np.isin(np.arange(256), list(f'{separator}"\r\n'.encode()))
    for start in range(0, len(letters), _CACHED_BYTES):
        spaces = start + np.flatnonzero(letters[start : start + _CACHED_BYTES] == ord(" "))
        if is_edge[letters.take(np.append(spaces - 1, spaces + 1), mode="clip")].any():
            return True
    return b" " in (content[:1], content[-1:])


def _is_padded(column: pl.Series) -> bool:
    return (column.str.starts_with(" ") | column.str.ends_with(" ") | (column == "")).any()


def _offset(text: str, lines: int) -> int:
    """Where the text goes on after this many lines."""
    offset = 0
    for _ in range(lines):
        offset = text.find("\n", offset) + 1
        if not offset:
            return len(text)
    return offset


def _lines(text: str) -> pl.Series:
    lines: pl.Series = pl.Series([text]).str.split("\n")[0]
    return lines.str.strip_chars_end("\r")


def _records(lines: pl.Series, separator: str, stated: ReadOptions, width: int | None = None) -> pl.Series:
    return (
        lines if stated.multiline is False else pl.concat(records.record_batches([lines], separator, width))
    )


def _sample(top: pl.Series, separator: str) -> list[layout.Row]:
    rows = records.split(top.fill_null(""), separator)
    widths = rows.list.len().to_list()
    limits.COLUMNS.check(max(widths), "Check the separator.")
    flat = iter(cells.trimmed(records.unquoted(rows.explode())).to_list())
    return [list(itertools.islice(flat, width)) for width in widths]


def detect_separator(text: str, usual: str) -> str:
    """`usual` is the answer for a single column."""
    sample = text[:_SAMPLE_CHARACTERS].replace("\0", "")  # CleverCSV raises on a NUL.
    found = clevercsv.Sniffer().sniff(_SET_LABEL.sub("set", sample), SEPARATORS)
    return (found and found.delimiter) or usual
