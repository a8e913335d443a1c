"""An OpenDocument sheet for a private release. The workbook library stops at one odd cell; this does not."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import polars as pl

from leakspan.core.errors import InputError
from leakspan.tables import limits
from leakspan.tables.excel import sheet_name
from leakspan.tables.sources import first_bytes

_OFFICE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{part}:1.0}}" for part in ("office", "table", "text")
)
_CELLS = (f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell")
_SPACES = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_MOST_SPACES = 1000


def sheet_grid(path: Path, sheet: str | int, decimal: str) -> pl.DataFrame:
    """Every cell from A1 on, as a CSV file with this decimal mark would hold it."""
    sheets = {table.get(f"{_TABLE}name", ""): table for table in _outermost(_content(path), "table")}
    advice = f"Delete the stray cells far from the table in {path}."
    rows: list[list[str | None]] = []
    blank = width = 0
    for row in _outermost(sheets[sheet_name(path, list(sheets), sheet)], "table-row"):
        found, times = _cells(row, decimal), _count(row, f"{_TABLE}number-rows-repeated")
        if not found:
            blank += times
            continue
        width = max(width, len(found))
        limits.SHEET_CELLS.check((len(rows) + blank + times) * width, advice)
        rows += [[]] * blank + [found] * times
        blank = 0
    columns = {str(at): [row[at] if at < len(row) else None for row in rows] for at in range(width)}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _content(path: Path) -> Element:
    first_bytes(path)
    try:
        with zipfile.ZipFile(path) as archive:
            limits.WORKBOOK_BYTES.check(archive.getinfo("content.xml").file_size, f"Save {path} as CSV.")
            return ElementTree.fromstring(archive.read("content.xml"))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ElementTree.ParseError):
        raise InputError(
            f"{path} is not a workbook that can be read: it is damaged, protected by a password, or another "
            "kind of file. Save it again as .xlsx or CSV."
        ) from None


def _outermost(parent: Element, name: str) -> Iterator[Element]:
    """A table inside somebody's cell is no sheet, and its rows are not the sheet's."""
    waiting = [parent]
    while waiting:
        element = waiting.pop()
        if element.tag == f"{_TABLE}{name}":
            yield element
        else:
            waiting += reversed(element)


def _cells(row: Element, decimal: str) -> list[str | None]:
    """The row up to its last filled cell."""
    found: list[str | None] = []
    at = 0
    for cell in row:
        if cell.tag in _CELLS and at < limits.COLUMNS.most:
            times = min(_count(cell, f"{_TABLE}number-columns-repeated"), limits.COLUMNS.most - at)
            if text := _value(cell, decimal):
                found += [None] * (at - len(found)) + [text] * times
            at += times
    return found


def _value(cell: Element, decimal: str) -> str | None:
    match cell.get(f"{_OFFICE}value-type"):
        case "float" | "percentage" | "currency":
            return cell.get(f"{_OFFICE}value", "").removesuffix(".0").replace(".", decimal)
        case "date":
            return cell.get(f"{_OFFICE}date-value", "").removesuffix("T00:00:00").replace("T", " ")
        case "boolean":
            return cell.get(f"{_OFFICE}boolean-value")
    lines = ("".join(_pieces(paragraph)) for paragraph in cell.findall(f"{_TEXT}p"))
    return cell.get(f"{_OFFICE}string-value") or "\n".join(lines)


def _pieces(paragraph: Element) -> Iterator[str]:
    """Its text in order, without recursion: a cell may nest its styles to any depth."""
    waiting: list[Element | str] = [paragraph]
    while waiting:
        part = waiting.pop()
        if isinstance(part, str):
            yield part
            continue
        yield _SPACES.get(part.tag, "") * min(_count(part, f"{_TEXT}c"), _MOST_SPACES) + (part.text or "")
        for child in reversed(part):
            waiting += [child.tail or "", child]


def _count(element: Element, attribute: str) -> int:
    stated = element.get(attribute, "")
    return int(stated) if stated.isdecimal() and len(stated) < 10 else 1
