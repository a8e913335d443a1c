"""Rows of a sheet or a text file that are not data: totals, notes, units and repeated headers.

Each row is judged by itself, the header and the schema. So leaving these out keeps neighbouring tables
neighbours: a person whose row looks like one of them is merely not counted.
"""

import re
from collections.abc import Sequence

import polars as pl

from leakspan.tables.names import as_known, column_names
from leakspan.tables.schema import Column, ColumnType, Role, Schema

_TOTAL_OF = r"(?:grand |sous-|sub-?)?(?:{})(?: (?:général|general))? ?:?"
_TOTAL = _TOTAL_OF.format("totals?|totaux|sum|somme|ensemble")
# Sum is a surname, and the Somme a département: where any text may stand, they need a colon.
_PLAIN_TOTAL = _TOTAL_OF.format("totals?|totaux|(?:sum|somme|ensemble) ?:")
_UNIT = r"[(\[][a-zéµ][a-zé /.-]*[)\]]|[(\[]?(?:k?€|[$£%]|eur(?:os?)?|usd|years?|ans|kg|cm)[)\]]?"
_NUMERALS = "[-+−0-9 .,'’%€$£()\u00a0\u202f]"
_NARROWEST_WITH_NOTES = 3
_FIRST_CELLS = 3
_LONGEST_HEADING = 100


def are_asides(rows: pl.Series, header: Sequence[str], schema: Schema, separator: str) -> pl.Series:
    """Which of the records are such rows. Without a `header` of two columns or more, none is."""
    if len(header) < 2:
        return pl.zeros(len(rows), pl.Boolean, eager=True)
    names = as_known(column_names(header), schema.columns)
    columns = [None if name == schema.person else schema.columns.get(name) for name in names]
    return rows.str.contains(_pattern(header, columns, separator)).fill_null(False)


def _pattern(header: Sequence[str], columns: Sequence[Column | None], separator: str) -> str:
    mark = f"\\x{ord(separator):02x}"
    blank = '"*' if separator == " " else '[ "]*'

    def cell(content: str) -> str:
        return f"{blank}(?:{content}){blank}"

    number = f'(?:[{_NUMERALS}&&[^{mark}]]*|"{_NUMERALS}*")'
    forms = []
    start = header[: 2 * _FIRST_CELLS]
    if max(map(len, start)) <= _LONGEST_HEADING:
        forms.append("\ufeff?" + mark.join(cell(_literal(heading)) for heading in start) + f"(?:{mark}.*)?")
    for at, column in enumerate(columns[:_FIRST_CELLS]):
        # "Total" may be an employer, so it counts only where it could be no value.
        if _holds_no_word(column):
            total = _PLAIN_TOTAL if column is None or column.role is Role.IDENTIFIER else _TOTAL
            forms.append(f"(?:{blank}{mark}){{{at}}}{cell(total)}(?:{mark}{number})*")
    if len(header) >= _NARROWEST_WITH_NOTES:
        dashes, unit = cell("[-–—]*"), cell(_UNIT)
        forms.append(f"(?:{dashes}{mark})*{unit}(?:{mark}(?:{dashes}|{unit}))*")
        forms.append(f"{cell('-{3,}')}(?:{mark}{cell('-+')})+")
        # A note has three words or more, and nothing beside it.
        words = f'[^" {mark}]+(?: +[^" {mark}]+){{2,}} *|"[^" ]+(?: +[^" ]+){{2,}} *"'
        forms.append(f"(?:{words}|```[a-z]*)(?:{mark}{blank})*")
    return f"(?i)^(?:{'|'.join(forms)})$" if forms else r"\b\B"


def _holds_no_word(column: Column | None) -> bool:
    if column is None or column.role is Role.IDENTIFIER:
        return True
    if column.values is not None:
        return not any(re.fullmatch(_TOTAL, value, re.IGNORECASE) for value in column.values)
    return column.type not in (ColumnType.TEXT, ColumnType.CATEGORY)


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text.strip())
