"""A bulletin's table laid out for a reader: a cross-tab, rounded, with totals and intervals."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from enum import Enum, auto
from typing import TypeAlias

from leakspan.statistics.bulletins.notes import Language, Note
from leakspan.statistics.bulletins.results import BulletinTable
from leakspan.statistics.estimates import Estimate
from leakspan.statistics.expressions import Value
from leakspan.statistics.finishing import Cell
from leakspan.statistics.marks import too_noisy
from leakspan.tables import limits

_MOST_COLUMNS_ACROSS = 200
_MOST_PLACES = 15
_WIDE = Context(prec=400)
_TOTAL = Note("Total", "Total")
_MISSING = Note("(missing)", "(manquant)")
_LOW = Note("{name}, low end", "{name}, borne basse")
_HIGH = Note("{name}, high end", "{name}, borne haute")
_MARGIN = Note(
    "Each cell of {name} is within ±{margin} of its figure without noise, at 95 %.",
    "Chaque case de {name} est à ±{margin} près de son chiffre sans bruit, à 95 %.",
)


class Style(Enum):
    TITLE = auto()
    TEXT = auto()
    HEADER = auto()
    LABEL = auto()
    FIGURE = auto()
    TOTAL = auto()


@dataclass(frozen=True)
class Entry:
    """One cell of a sheet. A number shows so many `places` after the point, and a mark if it is `noisy`."""

    content: Value
    style: Style
    places: int | None = None
    noisy: bool = False


Line: TypeAlias = list[Entry]
Row: TypeAlias = Mapping[str, Cell]


class Layout:
    def __init__(self, table: BulletinTable, language: Language) -> None:
        self._table, self._language = table, language
        self._places = {name: _places(_estimates(table.rows, name)) for name in table.figures}

    def lines(self) -> Iterator[Line]:
        """With several keys the last goes across, and each figure has a block. With one, figures do."""
        table = self._table
        labels = [tuple(row[key] for key in table.keys) for row in table.rows]
        crossed = len(table.keys) > 1 and len(set(labels)) == len(labels)
        crossed = crossed and len({each[-1] for each in labels}) <= _MOST_COLUMNS_ACROSS
        if crossed and 4 * len(table.figures) * len(labels) < limits.EXCEL_ROWS.most:
            for name in table.figures:
                yield from self._blocks(name)
        else:
            yield from self._listed()

    def _listed(self) -> Iterator[Line]:
        table = self._table
        names = [
            each for name in table.figures for each in (name, self._say(_LOW, name), self._say(_HIGH, name))
        ]
        yield [Entry(name, Style.HEADER) for name in (*table.keys, *names)]
        for row in table.rows:
            figures = (
                show(name, row[name])
                for name in table.figures
                for show in (self._value, self._low, self._high)
            )
            yield [*(self._label(key, row[key]) for key in table.keys), *figures]
        if table.keys and table.summable:
            blank = Entry(None, Style.TOTAL)
            totals = [
                self._total(name, table.rows) if name in table.summable else blank for name in table.figures
            ]
            yield [
                *self._total_label(len(table.keys)),
                *(each for total in totals for each in (total, blank, blank)),
            ]
        yield []

    def _blocks(self, name: str) -> Iterator[Line]:
        yield from self._crossed(name, name, self._value, name in self._table.summable)
        if name in self._table.summable:
            widest = max(
                max(each.high - each.value, each.value - each.low)
                for each in _estimates(self._table.rows, name)
            )
            margin = _rounded(widest, self._places[name], ROUND_CEILING)
            yield [
                Entry(
                    Note(_MARGIN.en, _MARGIN.fr, {"name": name, "margin": margin}).spoken(self._language),
                    Style.TEXT,
                )
            ]
            yield []
        else:
            yield from self._crossed(self._say(_LOW, name), name, self._low, False)
            yield from self._crossed(self._say(_HIGH, name), name, self._high, False)

    def _crossed(
        self, title: str, name: str, show: Callable[[str, Cell], Entry], totals: bool
    ) -> Iterator[Line]:
        *down, across = self._table.keys
        lines: dict[tuple[Cell, ...], dict[Cell, Row]] = {}
        columns: dict[Cell, list[Row]] = {}
        for row in self._table.rows:
            lines.setdefault(tuple(row[key] for key in down), {})[row[across]] = row
            columns.setdefault(row[across], []).append(row)
        order = sorted(columns, key=lambda value: value is None)
        yield [
            Entry(title, Style.LABEL),
            *[Entry(None, Style.TEXT)] * (len(down) - 1),
            Entry(across, Style.LABEL),
        ]
        header = [
            *down,
            *(self._label(across, value).content for value in order),
            *[self._say(_TOTAL)] * totals,
        ]
        yield [Entry(each, Style.HEADER) for each in header]
        for labels, rows in lines.items():
            cells = [show(name, rows[value][name] if value in rows else None) for value in order]
            total = [self._total(name, list(rows.values()))] if totals else []
            yield [*map(self._label, down, labels), *cells, *total]
        if totals:
            margins = [*(columns[value] for value in order), self._table.rows]
            yield [*self._total_label(len(down)), *(self._total(name, rows) for rows in margins)]
        yield []

    def _label(self, key: str, value: Cell) -> Entry:
        if value is None or isinstance(value, Estimate):
            is_total = any(each.name == key and each.null_is_total for each in self._table.headings)
            return Entry(self._say(_TOTAL if is_total else _MISSING), Style.LABEL)
        return Entry(value, Style.LABEL)

    def _total_label(self, width: int) -> Line:
        return [Entry(self._say(_TOTAL), Style.TOTAL), *[Entry(None, Style.TOTAL)] * (width - 1)]

    def _total(self, name: str, rows: Sequence[Row]) -> Entry:
        """A total keeps its units, to be the same on every sheet. Its mark takes cells as independent."""
        cells, places = _estimates(rows, name), max(self._places[name], 0)
        total = math.fsum(each.value for each in cells)
        margin = math.hypot(*((each.high - each.low) / 2 for each in cells))
        noisy = too_noisy(Estimate(total, total - margin, total + margin))
        return Entry(_rounded(total, places, ROUND_HALF_EVEN), Style.TOTAL, places, noisy)

    def _value(self, name: str, cell: Cell) -> Entry:
        return self._figure(name, cell, "value", ROUND_HALF_EVEN)

    def _low(self, name: str, cell: Cell) -> Entry:
        return self._figure(name, cell, "low", ROUND_FLOOR)

    def _high(self, name: str, cell: Cell) -> Entry:
        return self._figure(name, cell, "high", ROUND_CEILING)

    def _figure(self, name: str, cell: Cell, end: str, rounding: str) -> Entry:
        if not isinstance(cell, Estimate):
            return Entry(None, Style.FIGURE)
        places = self._places[name]
        number = _rounded(getattr(cell, end), places, rounding)
        return Entry(number, Style.FIGURE, max(places, 0), end == "value" and too_noisy(cell))

    def _say(self, note: Note, name: str = "") -> str:
        return Note(note.en, note.fr, {"name": name}).spoken(self._language)


def _estimates(rows: Sequence[Row], name: str) -> list[Estimate]:
    return [cell for row in rows if isinstance(cell := row[name], Estimate)]


def _places(figures: Sequence[Estimate]) -> int:
    """Two significant digits of the narrowest half-width, and no decimals if all the ends are whole."""
    margin = min(((each.high - each.low) / 2 for each in figures if each.high > each.low), default=0)
    places = min(1 - math.floor(math.log10(margin)), _MOST_PLACES) if margin else 2
    whole = all(float(end).is_integer() for each in figures for end in (each.low, each.high))
    return min(places, 0) if whole and (margin >= 1 or not margin) else places


def _rounded(number: float, places: int, rounding: str) -> float:
    return float(Decimal(str(number)).quantize(Decimal(1).scaleb(-places), rounding, _WIDE)) + 0.0
