"""Typing columns of text for the table's owner. Where the cells allow two readings, the user is asked."""

import dataclasses
import re
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables import cells
from leakspan.tables.detection import vocabulary
from leakspan.tables.detection.layout import Body
from leakspan.tables.dialect import DateOrder, Dialect, Format, ReadOptions
from leakspan.tables.schema import Column, ColumnType
from leakspan.tables.table import Note, Remark, Table

_SAMPLE_CELLS = 300
_MOSTLY = 0.8
_UNSTATED = Column(type=ColumnType.TEXT)
_LARGEST_EXACT_FLOAT = 2**53
# Digits that are a label: a leading zero, an international phone number, or more than a float holds.
_CODE = r"^(?:0[0-9]+|\+[0-9]{9,}|[0-9]{16,})$"
_DATE_SHAPE = r"^(?:[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:19|20)[0-9]{2}|(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2})$"
_ISO_DAY = "[12][0-9]{3}-[0-9]{2}-[0-9]{2}"
_TWO_DECIMALS = r"\.[0-9]{1,2}$"
_CLOCK = r"[T ] ?([0-9]{1,2})[:h]([0-9]{2})(?::([0-9]{2}(?:[.,][0-9]+)?))? ?([AaPp][Mm])?"
_ZONE_OFFSET = r"[:h][0-9.,]+ ?[+-](?:0?[1-9]|1[0-9]|00:?[1-9])[0-9:]*$"


@dataclass(frozen=True, eq=False)
class _Readings:
    """A column as numbers or as dates, under each decimal mark or date order that reads the most cells."""

    type: ColumnType
    values: dict[str, pl.Series]
    unread: pl.Series
    is_iso: bool = False


def typed_table(body: Body, dialect: Dialect, stated: ReadOptions, known: Mapping[str, Column]) -> Table:
    """`known` gives the columns whose type a schema states. A column is typed only if all its cells fit."""
    notes = list(body.notes)
    readings = {}
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        tried = list(
            pool.map(lambda text: _readings(text, known.get(text.name), dialect, stated), body.frame)
        )
    for text, reading in zip(body.frame, tried, strict=True):
        if reading is not None and reading.unread.is_empty():
            readings[text.name] = reading
        elif reading is not None:
            notes += _misfits(text, reading, body.lines, is_stated=text.name in known)

    marks, orders = (_evidence(readings, kind) for kind in (ColumnType.NUMBER, ColumnType.DATE))
    spellings = {}
    for text in body.frame:
        reading, column = readings.get(text.name), known.get(text.name)
        if reading is None:
            values, text = _words(text, column, dialect, notes)
        elif reading.type is ColumnType.NUMBER:
            numbers = _chosen(text, reading, marks or _usual_mark(text, reading, dialect), body.lines)
            spelling = cells.Spelling(stated.decimal or _commonest(marks, "."))
            values = narrowed(cells.without_missing(numbers, column or _UNSTATED, spelling))
        else:
            days = _chosen(text, reading, orders, body.lines)
            order = DateOrder(stated.date_order or _commonest(orders, DateOrder.YMD))
            values = cells.without_missing(days, column or _UNSTATED, cells.Spelling(date_order=order))
            if not reading.is_iso:
                notes += _date_notes(text)
                values = values if column else _with_times(text, values)
        if reading is not None and values.null_count() > text.null_count():
            text = _unguarded(text, dialect)
        spellings[text.name] = (values, text)
    settled = dataclasses.replace(
        dialect,
        decimal=stated.decimal or _commonest(marks, "."),
        date_order=DateOrder(stated.date_order or _commonest(orders, DateOrder.YMD)),
    )
    return Table(pl.DataFrame([values for values, _ in spellings.values()]), settled, tuple(notes), spellings)


def _readings(
    text: pl.Series, column: Column | None, dialect: Dialect, stated: ReadOptions
) -> _Readings | None:
    if (column is None or column.type is ColumnType.DATE) and (days := _iso_days(text)) is not None:
        return _Readings(ColumnType.DATE, {"": days}, pl.Series(dtype=pl.UInt32), is_iso=True)
    if column is None:
        kind = _likely_type(text, dialect)
    else:
        kind = column.type if column.type in (ColumnType.NUMBER, ColumnType.DATE) else None
    if kind is None:
        return None
    if kind is ColumnType.NUMBER:
        values = _as_numbers(text, stated.decimal, native=not dialect.format.is_written)
    else:
        values = _as_dates(text, stated.date_order)
    unread = {choice: cells.unread(text, reading) for choice, reading in values.items()}
    if column is not None and column.missing:
        is_code = cells.without_missing(text, column, cells.Spelling()).is_null()
        unread = {choice: places.filter(~is_code.gather(places)) for choice, places in unread.items()}
    fewest = min(unread.values(), key=len)
    best = {choice: reading for choice, reading in values.items() if len(unread[choice]) == len(fewest)}
    return _Readings(kind, best, fewest)


def _iso_days(text: pl.Series) -> pl.Series | None:
    """The usual column of dates, in which every cell is like 2024-01-31. It needs no other check."""
    if not re.fullmatch(_ISO_DAY, text.first(ignore_nulls=True) or ""):  # type: ignore[arg-type]
        return None
    distinct = text.unique().drop_nulls()
    days = distinct.str.to_date("%Y-%m-%d", strict=False)
    if days.has_nulls() or not distinct.str.contains(f"^{_ISO_DAY}$").all():
        return None
    return text.replace_strict(distinct, days, default=None, return_dtype=pl.Date)


def _likely_type(text: pl.Series, dialect: Dialect) -> ColumnType | None:
    present = text.drop_nulls()
    sample = present.gather_every(len(present) // _SAMPLE_CELLS + 1)
    sample = sample.filter(~cells.is_missing_word(sample))
    if sample.is_empty() or sample.str.contains("[0-9]").sum() < _MOSTLY * len(sample):
        return None

    def mostly(readings: Mapping[str, pl.Series]) -> bool:
        return any(values.count() >= _MOSTLY * len(sample) for values in readings.values())

    is_code = vocabulary.names_a_code(text.name)
    are_digits = sample.str.contains("^[-+0-9]?[0-9]*[.,]?[0-9]+$").any()
    may_be_dates = not are_digits or (text.name in vocabulary.DATE and not is_code)
    if may_be_dates and (sample.str.contains(_DATE_SHAPE).all() or mostly(_as_dates(sample, None))):
        return None if present.str.contains(_ZONE_OFFSET).any() else ColumnType.DATE
    # A frame has types of its own, so digits that it holds as text are meant as text.
    if is_code or dialect.format in (Format.FRAME, Format.PARQUET) or dialect.format.is_labelled:
        return None
    is_number = mostly(_as_numbers(sample, None, native=False)) and not _has_codes(present)
    return ColumnType.NUMBER if is_number else None


def _has_codes(text: pl.Series) -> bool:
    """Only a long cell, or one that sorts before "1", can be a code. That is quicker to test."""
    return text.filter((text < "1") | (text.str.len_bytes() > 15)).str.contains(_CODE).any()


def _as_numbers(text: pl.Series, stated: str | None, *, native: bool) -> dict[str, pl.Series]:
    """The key "" stands for a reading that says nothing about the decimal mark."""
    for part in (text.head(_SAMPLE_CELLS), text):
        if (whole := part.cast(pl.Int64, strict=False)).null_count() > part.null_count():
            break
    else:
        return {"": whole}
    if stated is not None:
        return {stated: cells.numbers(text, cells.Spelling(stated, native=native))}
    with_point = cells.numbers(text, cells.Spelling("."))
    sample = text.head(_SAMPLE_CELLS)
    if not native and with_point.count() == text.count() and sample.str.contains(_TWO_DECIMALS).any():
        return {".": with_point}
    if not text.str.contains(",", literal=True).any():
        pointed = text.filter(text.str.contains(".", literal=True))
        if pointed.is_empty() or (native and cells.unread(text, with_point).is_empty()):
            return {"": with_point}
        if not pointed.str.contains(r"\.[0-9]{3}(?:[^0-9]|$)").all():
            return {".": with_point}
    return {".": with_point, ",": cells.numbers(text, cells.Spelling(",", native=native))}


def _as_dates(text: pl.Series, stated: str | None) -> dict[str, pl.Series]:
    if not text.str.contains(cells.YEAR_LAST_DATE).any():
        return {"": cells.dates(text, DateOrder.YMD)}
    orders = [DateOrder(stated)] if stated else [DateOrder.DMY, DateOrder.MDY]
    return {order: cells.dates(text, order) for order in orders}


def _misfits(text: pl.Series, reading: _Readings, lines: pl.Series, *, is_stated: bool) -> list[Note]:
    count, first = len(reading.unread), reading.unread[0]
    is_number = reading.type is ColumnType.NUMBER
    # Left as text, an impossible or mixed-up date would pass for a label.
    looks_like_dates = not is_number and text.gather(reading.unread).str.contains(_DATE_SHAPE).all()
    if is_stated or looks_like_dates:
        raise InputError(
            f"Line {lines[first]}, column {text.name!r}: {text[first][:40]!r} is not a {reading.type} "
            f"(cells like it: {count}). Correct it, or check "
            f"{option('decimal' if is_number else 'date_order')}."
        )
    return [Note(Remark.MOSTLY_NUMBERS if is_number else Remark.MOSTLY_DATES, text.name, count, lines[first])]


def _evidence(readings: Mapping[str, _Readings], kind: ColumnType) -> Counter[str]:
    """For each decimal mark or date order, the number of columns that can only be read that way."""
    sure = (reading for reading in readings.values() if reading.type is kind and len(reading.values) == 1)
    return Counter(choice for reading in sure for choice in reading.values if choice)


def _commonest(evidence: Counter[str], default: str) -> str:
    return evidence.most_common(1)[0][0] if evidence else default


def _usual_mark(text: pl.Series, reading: _Readings, dialect: Dialect) -> Counter[str]:
    """1.234 has a decimal point, except between the semicolons of countries that group with points."""
    if len(reading.values) == 1:
        return Counter()
    is_plain = dialect.separator != ";" and not text.str.contains(",", literal=True).any()
    return Counter("." if is_plain else "")


def _chosen(text: pl.Series, reading: _Readings, evidence: Counter[str], lines: pl.Series) -> pl.Series:
    first, *others = reading.values.values()
    if not others or first.equals(others[0]):
        return first
    if len(evidence) == 1:
        return reading.values[next(iter(evidence))]
    at = first.ne_missing(others[0]).arg_true()[0]
    keyword = "decimal" if reading.type is ColumnType.NUMBER else "date_order"
    choices = " or ".join(
        f"{values[at]} ({option(keyword, choice)})" for choice, values in reading.values.items()
    )
    raise InputError(f"Line {lines[at]}, column {text.name!r}: {text[at]!r} may be {choices}. Say which.")


def narrowed(values: pl.Series) -> pl.Series:
    """Int64 if every number is whole: 12.0 and 1.2E+01 are 12."""
    if values.dtype.is_integer():
        return values
    are_whole = ((values == values.round()) & (values.abs() <= _LARGEST_EXACT_FLOAT)).all()
    return values.cast(pl.Int64) if are_whole else one_zero(values)


def one_key_each(keys: pl.Series) -> pl.Series:
    """A person column in which 7 and 7.0 are one key, even as text: as two, she would count twice."""
    return cells.rewritten(keys, [cells.WHOLE_KEY]) if keys.dtype == pl.String else keys


def one_zero(values: pl.Series) -> pl.Series:
    """-0.0 equals 0.0, so it is counted with it, and must not be written apart from it."""
    return values.abs().zip_with(values == 0, values) if values.dtype.is_float() else values


def _date_notes(text: pl.Series) -> list[Note]:
    forms = {
        Remark.TWO_DIGIT_YEARS: rf"^[0-9]{{1,2}}[-/. ]\w+\.?[-/. ][0-9]{{2}}{cells.TIME}?$",
        Remark.SERIAL_DATES: cells.SERIAL_DATE,
    }
    return [Note(remark, text.name) for remark, form in forms.items() if text.str.contains(form).any()]


def _with_times(text: pl.Series, days: pl.Series) -> pl.Series:
    """Datetime if any cell has a time of day: dropping it would hide how well the column singles out."""
    if not text.str.contains_any([":", "h"]).any():
        return days
    hour, minute, second, half = text.str.extract_groups(_CLOCK).struct.unnest()
    hours = hour.cast(pl.Int64)
    hours = (hours % 12 + 12 * half.str.contains("[Pp]").cast(pl.Int64)).fill_null(hours)
    seconds = second.str.replace(",", ".").cast(pl.Float64).fill_null(0)
    elapsed = (3600 * hours + 60 * minute.cast(pl.Int64) + seconds).fill_null(0)
    if (elapsed == 0).all():
        return days
    return days.cast(pl.Datetime("us")) + (elapsed * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def _unguarded(text: pl.Series, dialect: Dialect) -> pl.Series:
    return cells.unguarded(text) if dialect.format is Format.CSV else text


def _words(
    text: pl.Series, column: Column | None, dialect: Dialect, notes: list[Note]
) -> tuple[pl.Series, pl.Series]:
    """The values and the text as it was typed. Most columns are clean, which their distinct cells show."""
    is_clean = False
    if text.head(_SAMPLE_CELLS).n_unique() <= _SAMPLE_CELLS / 3:
        distinct = text.unique()
        words = _cleaned(_unguarded(distinct, dialect), column, dialect)
        notes += _spelling_notes(words)
        is_clean = words.equals(distinct)
    typed_in = text if is_clean else _unguarded(text, dialect)
    text = text if is_clean else _cleaned(typed_in, column, dialect)
    if not (column.type is ColumnType.POSTCODE if column else _has_five_digit_postcodes(text)):
        return text, typed_in
    if restored := text.filter(text.str.len_bytes() == 4).str.contains("^[1-9][0-9]{3}$").sum():
        notes.append(Note(Remark.ZEROS_RESTORED, text.name, int(restored)))
    return cells.as_listed(cells.postcodes(text), column or _UNSTATED), typed_in


def _cleaned(text: pl.Series, column: Column | None, dialect: Dialect) -> pl.Series:
    text = cells.composed(text)
    if dialect.format.is_written:
        text = cells.unmarked(text, listed=_kept_marks(column) if column else _initials(text))
    return cells.as_listed(text, column or _UNSTATED)


def _kept_marks(column: Column) -> tuple[str, ...]:
    """Those of NA, null and the like that stand for a listed value."""
    return tuple(mark for mark in cells.MISSING_MARKS if cells.meanings(column).exact[mark])


def _spelling_notes(text: pl.Series) -> list[Note]:
    """Flu and flu. would count as two values, and make a group look more diverse than it is."""
    distinct = text.drop_nulls().unique()
    folded = distinct.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[\u0300-\u036f]|\.$", "")
    surplus = len(distinct) - folded.n_unique()
    return [Note(Remark.SPELLINGS, text.name, surplus)] if surplus else []


def _initials(text: pl.Series) -> tuple[str, ...]:
    """Among codes of two capitals, NA is Namibia or North America."""
    others = text.filter(text != "NA") if (text == "NA").any() else text.clear()
    return ("NA",) if len(others) and others.str.contains("^[A-Z]{2}$").all() else ()


def _has_five_digit_postcodes(text: pl.Series) -> bool:
    if text.name not in vocabulary.POSTCODE:
        return False
    return (
        text.name in vocabulary.FRENCH_POSTCODE
        or text.str.contains("^[0-9]{2}[ .,]?[0-9]{3}(?:[.,]0)?$").sum() >= text.count() / 2
    )
