"""A bulletin as one Excel workbook: a sheet of notes, then a sheet for each table. No cell is a formula."""

import datetime
import functools
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, output_file
from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.ledger.accounts import Renewal
from leakspan.statistics.bulletins.notes import NOISE, TOO_NOISY, Language, Note, limit_notes, method_notes
from leakspan.statistics.bulletins.results import Answer, BulletinTable
from leakspan.statistics.bulletins.sheets import Entry, Layout, Line, Style
from leakspan.statistics.marks import MARK

_NOTES = "Notes"
_LONGEST_SHEET_NAME = 31
_WIDTHS = (11, 40)
_FIRST_EXCEL_YEAR = 1901
_FORMATS: dict[Style, dict[str, Any]] = {
    Style.TITLE: {"bold": True, "font_size": 14},
    Style.TEXT: {},
    Style.HEADER: {"bold": True, "bottom": 1, "bg_color": "#E8EEF4", "align": "center"},
    Style.LABEL: {"bold": True, "align": "left"},
    Style.FIGURE: {},
    Style.TOTAL: {"bold": True, "bg_color": "#F3F3F3"},
}
_REHEARSAL = Note(
    "This is a rehearsal. Its noise came from a seed, so it carries no guarantee and must not be released.",
    "Ceci est une répétition. Son bruit provient d'une graine : elle n'offre aucune garantie et ne doit pas "
    "être diffusée.",
)
_ADJACENCIES = {
    Adjacency.ADD_REMOVE: Note("add/remove", "ajout/retrait"),
    Adjacency.SUBSTITUTE: Note("substitute", "substitution"),
}


def check_workbook_name(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".xlsx":
        raise InputError(f"A bulletin is an Excel workbook: its name must end in .xlsx, unlike {path}.")


def write_workbook(
    answer: Answer,
    guarantee: Guarantee,
    renewal: Renewal | None,
    path: PathLike,
    language: Language,
    *,
    force: bool,
) -> None:
    import xlsxwriter

    check_workbook_name(path)
    names, packed = _sheet_names(table.name for table in answer.tables), io.BytesIO()
    warnings = [_REHEARSAL] * guarantee.rehearsal
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})
        writer = _Writer(book)
        writer.sheet(
            _NOTES, [*_texts(warnings, language), *_notes(answer, guarantee, renewal, names, language)]
        )
        for name, table in zip(names, answer.tables, strict=True):
            body = list(Layout(table, language).lines())
            marks = [TOO_NOISY] * any(each.noisy for line in body for each in line)
            below = _texts([*marks, *limit_notes(answer.limits), *_chosen_bounds(answer, table)], language)
            writer.sheet(
                name, [[Entry(table.name, Style.TITLE)], *_texts(warnings, language), [], *body, *below]
            )
    with output_file(path, force=force) as scratch:
        scratch.write_bytes(packed.getbuffer())


def _notes(
    answer: Answer, guarantee: Guarantee, renewal: Renewal | None, names: Sequence[str], language: Language
) -> Iterator[Line]:
    def header(en: str, fr: str) -> Line:
        return [Entry(each, Style.HEADER) for each in Note(en, fr).spoken(language).split("|")]

    yield [Entry(_NOTES, Style.TITLE)]
    yield from _texts([NOISE, TOO_NOISY, *limit_notes(answer.limits), *method_notes(answer)], language)
    yield []
    yield header(
        "Differential privacy|ε|δ|Adjacency|For each", "Confidentialité différentielle|ε|δ|Adjacence|Par"
    )
    stated = [(Note("This bulletin", "Ce bulletin"), guarantee)]
    if guarantee.rehearsal:
        stated = [(Note("None. Without a seed", "Aucune. Sans graine"), guarantee)]
    if renewal is not None:
        stated.append((Note("Period “{name}”", "Période « {name} »", {"name": renewal.period}), renewal.cap))
        stated.append((Note("For a person in all periods", "Sur toutes les périodes"), renewal.total))
    for scope, each in stated:
        unit = Note("person", "personne").spoken(language) if each.unit == "person" else each.unit
        cells = (
            scope.spoken(language),
            each.epsilon,
            each.delta,
            _ADJACENCIES[each.adjacency].spoken(language),
            unit,
        )
        yield [Entry(cell, Style.FIGURE) for cell in cells]
    if answer.bounds:
        yield []
        yield header("Table|Figure|Values clamped from|to", "Tableau|Chiffre|Valeurs écrêtées de|à")
        for bounds in answer.bounds:
            yield [
                Entry(cell, Style.FIGURE) for cell in (bounds.table, bounds.figure, bounds.low, bounds.high)
            ]
    yield []
    yield header("Table|Sheet|SQL", "Tableau|Feuille|SQL")
    for name, table in zip(names, answer.tables, strict=True):
        yield [
            Entry(table.name, Style.FIGURE),
            Entry(name, Style.FIGURE),
            Entry(" ".join(table.sql.split()), Style.TEXT),
        ]


def _chosen_bounds(answer: Answer, table: BulletinTable) -> Iterator[Note]:
    for each in answer.bounds:
        if each.chosen and each.table == table.name:
            yield Note(
                "For {figure}, values were clamped to bounds that were chosen privately: {low} to {high}.",
                "Pour {figure}, les valeurs ont été écrêtées à des bornes choisies de façon confidentielle : "
                "de {low} à {high}.",
                {"figure": each.figure, "low": each.low, "high": each.high},
            )


def _texts(notes: Iterable[Note], language: Language) -> list[Line]:
    """A sentence to a line, so that it can be read without scrolling."""
    sentences = (each for note in notes for each in re.split(r"(?<=\.) ", note.spoken(language)))
    return [[Entry(sentence, Style.TEXT)] for sentence in sentences]


def _sheet_names(names: Iterable[str]) -> list[str]:
    """Excel allows 31 characters, not all of them, and no two names that differ only in case."""
    taken, made = {_NOTES.lower(), "history"}, []
    for name in names:
        plain, copy = re.sub(r"[\[\]:*?/\\'\U00010000-\U0010ffff]", "_", name), 1
        sheet = plain[:_LONGEST_SHEET_NAME]
        while sheet.lower() in taken:
            copy += 1
            sheet = f"{plain[: _LONGEST_SHEET_NAME - len(str(copy)) - 1]} {copy}"
        taken.add(sheet.lower())
        made.append(sheet)
    return made


class _Writer:
    def __init__(self, book: Any) -> None:
        self._book, self._format = book, functools.cache(self._new_format)

    def sheet(self, name: str, lines: Sequence[Line]) -> None:
        sheet, widths = self._book.add_worksheet(name), dict[int, int]()
        sheet.hide_gridlines(2)
        sheet.fit_to_pages(1, 0)
        for row, line in enumerate(lines):
            for column, entry in enumerate(line):
                self._write(sheet, row, column, entry)
                if entry.style not in (Style.TITLE, Style.TEXT):
                    widths[column] = max(widths.get(column, 0), len(str(entry.content)) + 3)
        for column, width in widths.items():
            sheet.set_column(column, column, min(max(width, _WIDTHS[0]), _WIDTHS[1]))

    def _write(self, sheet: Any, row: int, column: int, entry: Entry) -> None:
        content = entry.content
        if isinstance(content, datetime.date) and content.year < _FIRST_EXCEL_YEAR:
            content = content.isoformat()
        style = self._format(entry.style, entry.places, entry.noisy, isinstance(content, datetime.date))
        match content:
            case None:
                sheet.write_blank(row, column, None, style)
            case bool():
                sheet.write_boolean(row, column, content, style)
            case str():
                # A cell written as a string is never a formula or a link, whatever it holds.
                sheet.write_string(row, column, content, style)
            case datetime.date():
                sheet.write_datetime(row, column, content, style)
            case _:
                sheet.write_number(row, column, content, style)

    def _new_format(self, style: Style, places: int | None, noisy: bool, is_date: bool) -> Any:
        """A marked figure stays a number: the mark is in its format."""
        settings = _FORMATS[style] | ({"num_format": "yyyy-mm-dd"} if is_date else {})
        if places is not None:
            digits = "#,##0" + (f".{'0' * places}" if places else "")
            settings["num_format"] = f'{digits}"{MARK}"' if noisy else f"{digits}_{MARK}"
        return self._book.add_format(settings | ({"italic": True, "font_color": "#6B6B6B"} if noisy else {}))
