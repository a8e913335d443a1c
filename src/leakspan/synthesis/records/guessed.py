"""The fit check of a frame or an array: it refuses a column that one person may have turned into text.

`pandas.read_csv` and the like choose a column's type from its cells. One `?` makes everybody's numbers text,
so everybody's code fails, and the answer shows that one person. The gate cannot undo this cell by cell, since
"06000" may be a postcode. So it refuses, before any noise is drawn.

Claim: suppose that a reader made numbers of a column in one table, and text of it in a neighbour. Then in the
neighbour, all cells but one person's are spelt as some reader would take a number, and one cell is spelt as
this reader would not. That is refused here, so the guarantee holds between tables that both pass. The same
goes for truth values and ISO dates. Whether a table passes is not private. A list is never checked.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from datetime import datetime
from types import CodeType, FunctionType
from typing import Any

from leakspan.core.errors import InputError
from leakspan.synthesis.records.reading import Row

# Up to this share of odd cells is taken for a misreading too, though no single person decided it.
_FEW = 0.05
# Every version of pandas can hold a time in these years.
_YEARS = range(1678, 2262)
_NUMBER = re.compile(r"(?i)\s*[+-]?([.,]?\d[\d\s.,']*+(e[+-]?\d+)?|inf|infinity|nan)\s*")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,20})?")
_TRUTH = re.compile(r"(?i)\s*(true|false)\s*")
_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d.*", re.DOTALL)


def _are_plain_numbers(texts: Set[str]) -> bool:
    return all(map(_PLAIN_NUMBER.fullmatch, texts))


def _are_plain_truths(texts: Set[str]) -> bool:
    return texts <= {"True", "False", "true", "false"}


def _are_plain_dates(texts: Set[str]) -> bool:
    """Real dates or times, all of one form and in one time zone."""
    try:
        times = list(map(datetime.fromisoformat, texts))
    except ValueError:
        return False
    forms = {(re.sub("[0-9]", "0", text), time.tzinfo) for text, time in zip(texts, times, strict=True)}
    return len(forms) == 1 and all(time.year in _YEARS for time in times)


# For each kind of value: what some reader may take for one, and whether every reader would take them all.
_KINDS = {
    "numbers": (_NUMBER, _are_plain_numbers),
    "truth values": (_TRUTH, _are_plain_truths),
    "dates": (_DATE, _are_plain_dates),
}


def check_types(people: Sequence[list[Row]], given: Mapping[str, Any], mentioned: set[str]) -> None:
    """Look at the columns that are `mentioned`, or at all if none is. `given` holds the private arguments."""
    for place, (name, values) in enumerate(given.items()):
        if not (hasattr(type(values), "shape") or hasattr(type(values), "to_pylist")):
            continue
        holders: dict[Any, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for person, rows in enumerate(people):
            for row in rows:
                item = row[place]
                for column, cell in item.items() if isinstance(item, dict) else [(name, item)]:
                    texts = holders[column]
                    for text in texts_in(cell):
                        texts[text].add(person)
        for column in [each for each in holders if each in mentioned] or holders:
            _check_column(column, holders[column])


def _check_column(column: object, holders: Mapping[str, set[int]]) -> None:
    """`holders` gives the people who hold each text."""
    few = max(1, _FEW * len(set().union(*holders.values())))
    for kind, (pattern, are_plain) in _KINDS.items():
        odd = [people for text, people in holders.items() if not pattern.fullmatch(text)]
        if len(odd) < len(holders) and len(set().union(*odd)) <= few and not are_plain(holders.keys()):
            raise InputError(
                f"{column!r} holds {kind} as text, and not all of them are plain. If a reader guessed its "
                "type, one odd cell changed how everybody is read, and the answer would show it. Nothing was "
                "spent. Read the file with leakspan.tables.read_private, or convert the column, with odd "
                "cells as missing. If it is meant to be text, pass a list."
            )


def texts_in(value: object) -> Iterator[str]:
    """The text in a value, or in a function's constants and defaults, however deep."""
    match value:
        case str():
            yield value
        case CodeType():
            yield from texts_in(value.co_consts)
        case FunctionType():
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from texts_in([value.__code__, value.__defaults__, value.__kwdefaults__, held])
        case Mapping():
            yield from texts_in(list(value.items()))
        case list() | tuple() | set() | frozenset():
            for item in value:
                yield from texts_in(item)
