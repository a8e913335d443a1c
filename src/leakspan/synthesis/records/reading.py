"""Reads the gate's private arguments as the rows of each person.

Claim: one person's cells change neither how another's are read nor whose they are, and raise nothing. So
containers are told apart by their class: a pandas object also answers to its labels, which may be people's.
"""

import contextlib
import datetime
import uuid
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np

from leakspan.core.errors import InputError, suggestion
from leakspan.synthesis.records.sandbox import plain

Row: TypeAlias = tuple[Any, ...]


class ByPerson(list[list[Any]]):
    """A private argument whose items are already told apart: it holds a list of them for each person."""


def check_header(frame: Any, wanted: Sequence[str]) -> None:
    headers = (getattr(frame, name) for name in ("column_names", "columns") if hasattr(type(frame), name))
    header = list(next(headers, wanted))
    for name in (name for name in wanted if name not in header):
        raise InputError(f"The frame has no column {name!r}. {suggestion(name, map(str, header))}")


def read_people(columns: Mapping[str, Any], person: str | None) -> list[list[Row]]:
    """The rows of each person. A row of nobody is dropped, since it could be anyone's."""
    if all(isinstance(values, ByPerson) for values in columns.values()):
        own = (dict(zip(columns, lists, strict=True)) for lists in zip(*columns.values(), strict=True))
        return [rows for lists in own if (rows := list(map(_row, _as_given(lists))))]
    given = _as_given(columns)
    rows = list(map(_row, given))
    if person is None:
        return [[row] for row in rows]
    kinds = {type(item) for row in rows for item in row} - {type(None)}
    if kinds and dict not in kinds:
        raise InputError(f"{' and '.join(columns)} must hold rows, with the key {person!r}.")
    people: dict[Hashable, list[Row]] = {}
    for items, row in zip(given, rows, strict=True):
        record = next((item for item, read in zip(items, row, strict=True) if isinstance(read, dict)), None)
        with contextlib.suppress(Exception):
            if record is not None and (owner := _owner(record, person)) is not None:
                people.setdefault(owner, []).append(row)
    return list(people.values())


def _owner(record: Any, person: str) -> Hashable:
    """A cell loses the hour of a time, and all of a UUID. A key must not: two people would become one."""
    key: Any = record.get(person) if isinstance(record, Mapping) else getattr(record, person)
    key = key.as_py() if hasattr(key, "as_py") else key
    if isinstance(key, datetime.datetime | np.datetime64 | bytes):
        return key if key == key else None
    cell = key if isinstance(key, uuid.UUID) else _cell(key)
    return None if cell is None else str(cell)


def _as_given(columns: Mapping[str, Any]) -> list[Row]:
    listed = [list(_items(name, values)) for name, values in columns.items()]
    if len(set(map(len, listed))) > 1:
        raise InputError(f"{' and '.join(columns)} must be of one length: one item for each person.")
    return list(zip(*listed, strict=True))


def _items(name: str, values: Any) -> Iterable[Any]:
    """Frames are read cell by cell: as a whole, they fail on one person's date beyond 9999."""
    kind = type(values)
    if kind is list:
        return values  # type: ignore[no-any-return]
    if hasattr(kind, "columns") and (hasattr(kind, "iloc") or hasattr(kind, "to_arrow")):
        by_place = values.iloc if hasattr(kind, "iloc") else values
        cells = [_items(name, by_place[:, place]) for place in range(len(values.columns))]
        return (dict(zip(values.columns, row, strict=True)) for row in zip(*cells, strict=True))
    if hasattr(kind, "isna"):
        array = values.array if hasattr(kind, "iloc") else values
        found = [None] * len(array)
        for place in range(len(array)):
            with contextlib.suppress(Exception):
                found[place] = array[place]
        return found
    if hasattr(kind, "to_arrow"):
        # Polars widens a whole column for one long integer, to a type that Arrow lacks.
        values = values.to_list() if "Int128" in str(getattr(values, "dtype", "")) else values.to_arrow()
    if hasattr(values, "column_names"):
        return (dict(zip(values.column_names, row, strict=True)) for row in zip(*values.columns, strict=True))
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a frame, or a list with one item for each person.")
    return values


def _row(items: Row) -> Row:
    """A cell that cannot be read is None, and those beside it are kept."""
    return tuple(
        _cell(item) or _cell({key: _cell(cell) for key, cell in item.items()})
        if type(item) is dict
        else _cell(item)
        for item in items
    )


def _cell(value: Any) -> Any:
    try:
        return plain(value, cell=True)
    except Exception:
        return None
