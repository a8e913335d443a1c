"""JSON Lines: one object per line, each read by itself, with its values as text."""

import functools
import json
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from leakspan.core.errors import InputError
from leakspan.tables import limits
from leakspan.tables.cells import BLANKS
from leakspan.tables.frames import cell_text
from leakspan.tables.names import as_known, column_names, tidy_name

# Whole numbers stay text: they may be longer than Python agrees to convert.
_DECODER = json.JSONDecoder(parse_int=str, strict=False)


def private_cells(lines: Iterable[str], columns: Sequence[str], known: Iterable[str] = ()) -> pl.DataFrame:
    """The keys named. A line that is no object is a row of nulls, and a key that a line lacks is null."""
    rows = [_parsed(line) for line in lines if line.strip(BLANKS)]
    names = (*columns, *known)
    objects = [_with_keys(row, columns, names) if isinstance(row, dict) else {} for row in rows]
    return pl.DataFrame(
        {name: [cell_text(row.get(name)) for row in objects] for name in columns},
        schema=dict.fromkeys(columns, pl.String),
    )


def read_json_lines(text: str, source: str) -> pl.DataFrame:
    """Every key of every line, or of one JSON array of objects. Nested values are kept as JSON text."""
    whole = _parsed(text) if text.lstrip(BLANKS).startswith("[") else None
    if isinstance(whole, list):
        rows = dict(enumerate(whole, 1))
    else:
        lines = enumerate(text.split("\n" if "\n" in text else "\r"), 1)
        rows = {number: _parsed(line) for number, line in lines if line.strip(BLANKS)}
    keys: dict[str, Any] = {}
    for number, row in rows.items():
        if not isinstance(row, dict):
            raise InputError(
                f"{source}, line {number}: this is not one JSON object. "
                'JSON Lines holds one on each line, such as {"age": 34}.'
            )
        keys |= row
        limits.COLUMNS.check(len(keys), "Every line should have the same keys.")
    names = column_names([cell_text(key) for key in keys])
    return pl.DataFrame(
        {name: [_text(row.get(key)) for row in rows.values()] for name, key in zip(names, keys, strict=True)},
        schema=dict.fromkeys(names, pl.String),
    )


def _with_keys(row: dict[str, Any], columns: Sequence[str], known: tuple[str, ...]) -> dict[str, Any]:
    if all(name in row for name in columns):
        return row
    return dict(zip(_names(tuple(row), known), row.values(), strict=True)) | row


@functools.lru_cache(maxsize=256)
def _names(keys: tuple[str, ...], known: tuple[str, ...]) -> list[str]:
    return as_known([tidy_name(key) for key in keys], known)


def _parsed(line: str) -> object:
    try:
        return _DECODER.decode(line.strip(BLANKS).removesuffix(","))
    except (ValueError, RecursionError):
        return None


def _text(value: object) -> str | None:
    return cell_text(json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value)
