"""How a generalised cell is written, and how a reader of the release understands it.

| Label                          | Covers                                              |
|--------------------------------|-----------------------------------------------------|
| `*`                            | everything                                          |
| `30-39`, `<30`, `>=70`         | numbers; for dates, `1990-1994` is a span of years  |
| `[-5, 2.5)`, `[1.5, 2]`        | numbers or days; a round bracket leaves its end out |
| `1990`, `1990-03`              | the days of a year or a month                       |
| `262**`                        | codes that begin so                                 |
| `{clerk|nurse}`, `{30-39|}`    | any of the items; an empty item is a missing cell   |
"""

import datetime
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

ROOT = "*"
EPOCH = datetime.date(1970, 1, 1)

_SMALLEST_IN_FULL, _LARGEST_IN_FULL = 1e-9, 1e21
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_DATE = r"\d{4}(?:-\d\d(?:-\d\d)?)?"
_ITEM = re.compile(r"((?:\\.|[^\\|])*)\|", re.DOTALL)


@dataclass(frozen=True)
class Interval:
    """The numbers, or days since 1970, from `low` to `high`, both included."""

    low: float
    high: float


def number_text(number: float | Decimal) -> str:
    if not _SMALLEST_IN_FULL <= abs(float(number)) < _LARGEST_IN_FULL:
        return repr(float(number)) if number else "0"
    return f"{Decimal(str(number)):f}".removesuffix(".0")


def half_open(low: Decimal | None, high: Decimal | None, *, whole: bool) -> str:
    """The numbers from `low` up to, and without, `high`. None leaves an end open."""
    if low is None:
        return ROOT if high is None else f"<{number_text(high)}"
    if high is None:
        return f">={number_text(low)}"
    if whole:
        return closed(math.ceil(low), math.ceil(high) - 1, whole=True)
    return f"[{number_text(low)}, {number_text(high)})"


def closed(low: float, high: float, *, whole: bool) -> str:
    first, last = number_text(low), number_text(high)
    if low == high:
        return first
    return f"{first}-{last}" if whole and low >= 0 else f"[{first}, {last}]"


def closed_dates(first: datetime.date, last: datetime.date) -> str:
    return str(first) if first == last else f"[{first}, {last}]"


def set_of(members: Iterable[str | None]) -> str:
    escaped = ((member or "").replace("\\", "\\\\").replace("|", "\\|") for member in members)
    return "{" + "|".join(escaped) + "}"


def union_of(members: Iterable[str | None]) -> str:
    """As `set_of`, but a member that is itself a set, as the treatment `group` writes, gives its items."""
    return set_of(item for member in members for item in members_of(member or "") or [member or ""])


def members_of(label: str) -> list[str] | None:
    """The items of a label from `set_of`, with "" for missing; None if it is no set."""
    if not (label.startswith("{") and label.endswith("}")):
        return None
    return [re.sub(r"\\(.)", r"\1", item, flags=re.DOTALL) for item in _ITEM.findall(label[1:-1] + "|")]


def masked(code: str, kept: int, width: int) -> str:
    """`code` with all but its first `kept` characters hidden, in a column whose longest has `width`."""
    return code if len(code) <= kept else code[:kept] + "*" * (width - kept)


def interval_of(label: str, *, dates: bool) -> Interval | None:
    """What a label says about a number or a date, or None. ARX's `[20, 30[` is understood too."""
    end = _DATE if dates else _NUMBER
    try:
        if re.fullmatch(end, label):
            return _extent(label, dates)
        if found := re.fullmatch(rf"(<=?|>=?|≤|≥) ?({end})", label):
            return _beyond(found[1], _extent(found[2], dates))
        if found := re.fullmatch(rf"({end})\+", label):
            return _beyond(">=", _extent(found[1], dates))
        if found := re.fullmatch(rf"({end}) ?(?:-|–|\.\.) ?({end})", label):
            return Interval(_extent(found[1], dates).low, _extent(found[2], dates).high)
        if found := re.fullmatch(rf"([\[(\]]) ?({end}) ?[,;-] ?({end}) ?([\])\[])", label):
            return Interval(
                _beyond(">=" if found[1] == "[" else ">", _extent(found[2], dates)).low,
                _beyond("<=" if found[4] == "]" else "<", _extent(found[3], dates)).high,
            )
    except ValueError:
        return None
    return None


def _extent(text: str, dates: bool) -> Interval:
    if not dates:
        return Interval(float(text), float(text))
    year, *rest = map(int, text.split("-"))
    if len(rest) == 2:
        first = last = datetime.date(year, *rest)
    else:
        first_month, last_month = (rest[0], rest[0]) if rest else (1, 12)
        first, last = datetime.date(year, first_month, 1), _last_day(year, last_month)
    return Interval((first - EPOCH).days, (last - EPOCH).days)


def _last_day(year: int, month: int) -> datetime.date:
    if month == 12:
        return datetime.date(year, 12, 31)
    return datetime.date(year, month + 1, 1) - datetime.timedelta(days=1)


def _beyond(sign: str, end: Interval) -> Interval:
    match sign:
        case "<":
            return Interval(-math.inf, math.nextafter(end.low, -math.inf))
        case ">":
            return Interval(math.nextafter(end.high, math.inf), math.inf)
        case "<=" | "≤":
            return Interval(-math.inf, end.high)
    return Interval(end.low, math.inf)
