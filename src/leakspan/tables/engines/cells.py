"""Cells as numbers, dates and text, by rules that cannot fail and that agree with `tables.cells`.

An engine's own casts raise on a bad cell and quote it, which would leak it. Here a bad cell is null.
The usual spelling is tried first, so that only odd cells pay for the patterns that follow.
"""

import datetime

from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.tables import cells, folding
from leakspan.tables.dialect import DateOrder, ReadOptions
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine, Storage
from leakspan.tables.engines.rewriting import fits, folded, looked_up, rewritten, translated
from leakspan.tables.engines.syntax import Sql, binary, call, case, cast, double, text
from leakspan.tables.schema import Column, ColumnType

# PostgreSQL raises when a product overflows or underflows, so callers need a range to reason from.
LARGEST_NUMBER = 1e30
SMALLEST_NUMBER = 1e-30

_LARGEST_WHOLE_FLOAT = 1e16
_YEAR = "([0-9]{3}[1-9]|[0-9]{2}[1-9]0|[0-9][1-9]00|[1-9]000)"
_LEAP_YEAR = "([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)"
_MONTH_AND_DAY = "((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_ISO_DATE = f"{_YEAR}-{_MONTH_AND_DAY}|{_LEAP_YEAR}-02-29"
_YEAR_LAST = "[0-9]{2}[-/.][0-9]{2}[-/.][0-9]{4}"
_CASTABLE = "[^eE]{1,80}([eE][+-]?0{0,9}[0-9]{1,2})?"
_UNGUARDED = (f"^'({cells.FORMULA})", r"\1")
# On its way to 2024-01-31, a date is marked by a leading space, which no trimmed cell has.
_FULL_DATE = (
    ("^ ([0-9]+)-([0-9])-", r" \1-0\2-"),
    ("^( .*)-([0-9])$", r"\1-0\2"),
    ("^ ([0-2][0-9])-", r" 20\1-"),
    ("^ ([3-9][0-9])-", r" 19\1-"),
    ("^ ", ""),
)
_MONTH_NUMBERS = tuple(
    (f"-(?:{names.replace(' ', '|')})-", f"-{month}-") for month, names in enumerate(cells.MONTH_NAMES, 1)
)
_LOWER_CASE = {capital: capital.lower() for capital in "ABCDEFGHIJKLMNOPQRSTUVWXYZÉÛ"}
_ANY_TEXT = Column(type=ColumnType.TEXT)


def typed_cells(engine: Engine, name: str, column: Column, options: ReadOptions) -> Sql:
    """A column as its entry in the schema says."""
    spelling = cells.Spelling(options.decimal or ".", DateOrder(options.date_order or "ymd"))
    if column.type is ColumnType.NUMBER:
        value = number_cells(engine, name, spelling.decimal, cells.thousands_range(column, spelling.decimal))
        codes = [double(code) for code in cells.missing_values(column, column.type, spelling)]
    elif column.type is ColumnType.DATE:
        value = date_cells(engine, name, spelling.date_order)
        codes = [syntax.date(code) for code in cells.missing_values(column, column.type, spelling)]
    elif engine.columns[name] is Storage.CLEAN_TEXT:
        return engine.column(name)
    else:
        cell = _words(engine, name, column)
        if column.type is ColumnType.POSTCODE:
            cell = rewritten(engine, cell, cells.POSTCODE)
        return _as_listed(engine, cell, column)
    return case((syntax.negated(syntax.among(value, codes)), value)) if codes else value


def person_cells(engine: Engine, name: str, column: Column = _ANY_TEXT) -> Sql:
    """The keys that tell people apart, as `cells.person_keys` reads them."""
    codes, storage = cells.person_column(column), engine.columns[name]
    cell = _words(engine, name, codes)
    if storage is Storage.CLEAN_TEXT:
        return cell
    if storage is not Storage.INTEGER:
        zeros = folding.TRAILING_ZEROS if storage is Storage.DECIMAL else [cells.WHOLE_KEY]
        cell = rewritten(engine, cell, zeros)
    return _as_listed(engine, cell, codes)


def number_cells(
    engine: Engine, name: str, decimal: str = ".", thousands: tuple[float, float] | None = None
) -> Sql:
    """Doubles. NaN, unparsable text and anything beyond ±1e30 are null; anything within ±1e-30 is 0."""
    stored = engine.column(name)
    match engine.columns[name]:
        case Storage.INTEGER:
            return cast(stored, "DOUBLE")
        case Storage.BOOLEAN:
            return case((stored, double(1)), (syntax.negated(stored), double(0)))
        case Storage.FLOAT:
            return in_range(_as_printed(engine, stored))
        case Storage.DECIMAL:
            return _decimal_in_range(stored)
        case Storage.TEXT | Storage.CLEAN_TEXT:
            return _parsed_number(engine, _trimmed(engine, stored), decimal, thousands)
    raise _unreadable(engine, name, "numbers")


def text_cells(engine: Engine, name: str) -> Sql:
    """Trimmed text. An empty cell is null, and so is a mark such as NA. The float 2.0 reads as 2."""
    return _words(engine, name, _ANY_TEXT)


def date_cells(engine: Engine, name: str, order: str = "ymd") -> Sql:
    """Dates of the years 1 to 9999."""
    stored = engine.column(name)
    match engine.columns[name]:
        case Storage.DATE | Storage.TIMESTAMP:
            day = cast(stored, "DATE")
            first, last = syntax.date(datetime.date.min), syntax.date(datetime.date.max)
            return case((syntax.between(day, first, last), day))
        case Storage.TEXT | Storage.CLEAN_TEXT | Storage.INTEGER:
            cell = _trimmed(engine, stored)
            iso = _year_first(engine, cell, order)
            serial = cast(case((fits(engine, cell, cells.SERIAL_DATE), cell)), "INT")
            return call(
                "COALESCE",
                cast(case((engine.matches(iso, _ISO_DATE), iso)), "DATE"),
                binary(exp.Add, syntax.date(datetime.date(1899, 12, 30)), serial),
            )
    raise _unreadable(engine, name, "dates")


def _words(engine: Engine, name: str, column: Column) -> Sql:
    stored = engine.column(name)
    match engine.columns[name]:
        case Storage.CLEAN_TEXT:
            return stored
        case Storage.TEXT | Storage.OTHER:
            cell = _trimmed(engine, stored)
            marks = [
                text(mark) for mark in ("", *cells.MISSING_MARKS) if mark not in cells.kept_marks(column)
            ]
            faults = [syntax.among(cell, marks)]
            if engine.can_hold(cells.UNDECODABLE):
                faults.append(binary(exp.Like, cell, text(f"%{cells.UNDECODABLE}%")))
            plain = rewritten(engine, translated(engine, cell, {"\u00a0": " ", "\u202f": " "}), [_UNGUARDED])
            return case((syntax.negated(syntax.either(faults)), plain))
        case Storage.FLOAT:
            number = _as_printed(engine, stored)
            small = binary(exp.LT, call("ABS", number), double(_LARGEST_WHOLE_FLOAT))
            whole = binary(exp.EQ, number, engine.floor(number))
            digits = case((whole, engine.as_text(cast(number, "BIGINT"))), otherwise=engine.as_text(stored))
            finite = binary(exp.LT, call("ABS", number), double(float("inf")))
            return case((small, digits), (finite, engine.as_text(stored)))
        case Storage.DECIMAL:
            cell = engine.as_text(stored)
            return case(
                (syntax.negated(syntax.among(cell, map(text, ("NaN", "Infinity", "-Infinity")))), cell)
            )
    return engine.as_text(stored)


def _as_listed(engine: Engine, cell: Sql, column: Column) -> Sql:
    if not (column.values or column.missing):
        return cell
    known = cells.meanings(column)
    found = [looked_up(engine, cell, known.exact)]
    if known.folded:
        found.append(looked_up(engine, folded(engine, cell, known.folded), known.folded))
    return call("NULLIF", call("COALESCE", *found, cell), text(""))


def _as_printed(engine: Engine, stored: Sql) -> Sql:
    """A float as a double. One of 32 bits goes through its digits, or 0.1 would be 0.10000000149."""
    if engine.dialect == "postgres":
        is_single = binary(exp.EQ, call("PG_COLUMN_SIZE", stored), exp.Literal.number(4))
    else:
        is_single = syntax.among(call("TYPEOF", stored), map(text, ("float", "FLOAT")))
    return case((is_single, cast(cast(stored, "TEXT"), "DOUBLE")), otherwise=cast(stored, "DOUBLE"))


def _trimmed(engine: Engine, stored: Sql) -> Sql:
    # PostgreSQL's text cannot hold a NUL.
    blanks = cells.BLANKS + ("" if engine.dialect == "postgres" else "\0")
    return engine.trim(engine.as_text(stored), "".join(filter(engine.can_hold, blanks)))


def _part(value: Sql, start: int, length: int) -> Sql:
    return call("SUBSTR", value, exp.Literal.number(start), exp.Literal.number(length))


def in_range(number: Sql) -> Sql:
    # All three engines rank NaN above infinity, so it fails both tests.
    size = call("ABS", number)
    tiny = binary(exp.LT, size, double(SMALLEST_NUMBER))
    return case((tiny, double(0)), (binary(exp.LTE, size, double(LARGEST_NUMBER)), number))


def _decimal_in_range(stored: Sql) -> Sql:
    # PostgreSQL's decimals outrun its doubles. It reads these bare literals as decimals; the others, whose
    # decimals always fit, read them as doubles.
    size = call("ABS", stored)
    tiny = binary(exp.LT, size, exp.Literal.number(SMALLEST_NUMBER))
    fits = binary(exp.LTE, size, exp.Literal.number(LARGEST_NUMBER))
    return case((tiny, double(0)), (fits, cast(stored, "DOUBLE")))


def _parsed_number(engine: Engine, cell: Sql, decimal: str, thousands: tuple[float, float] | None) -> Sql:
    def digits(written: Sql, mark: str) -> Sql:
        return translated(engine, written, dict.fromkeys(cells.GROUP_MARKS[mark], "") | {mark: "."})

    places = "{0,2}" if thousands else "{0,29}"
    usual = engine.matches(cell, f"-?[0-9]{{1,29}}([{decimal}][0-9]{places})?")
    bare = rewritten(engine, translated(engine, cell, cells.OTHER_FORMS), cells.DECORATIONS)
    readings = [
        (fits(engine, bare, cells.number_pattern(mark)), digits(bare, mark))
        for mark in (decimal, cells.OTHER_MARK[decimal])
    ]
    if thousands:
        whole = cast(case((fits(engine, bare, cells.COMMA_THOUSANDS), digits(bare, "."))), "DOUBLE")
        readings.insert(0, (syntax.between(whole, *map(double, thousands)), digits(bare, ".")))
    odd = case((engine.matches(bare, _CASTABLE), case(*readings)))
    # Adding 0 turns -0 into 0, as `in_range` does.
    plain = binary(exp.Add, cast(case((usual, digits(cell, decimal))), "DOUBLE"), double(0))
    return call("COALESCE", plain, in_range(cast(odd, "DOUBLE")))


def _year_first(engine: Engine, cell: Sql, order: str) -> Sql:
    """A date as 2024-01-31, whether or not that day exists. Any other cell gives something else."""
    usual = [(engine.matches(cell, f"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}{cells.TIME}?"), _part(cell, 1, 10))]
    if order != "ymd":
        day, month = (1, 4) if order == "dmy" else (4, 1)
        parts = _part(cell, 7, 4), text("-"), _part(cell, month, 2), text("-"), _part(cell, day, 2)
        usual.append((engine.matches(cell, f"{_YEAR_LAST}{cells.TIME}?"), call("CONCAT", *parts)))
    forms = cells.date_forms(DateOrder(order))
    marked = rewritten(engine, cell, [(form, r" \{}-\{}-\{}".format(*order)) for form, order in forms])
    numbered = rewritten(engine, translated(engine, marked, _LOWER_CASE), _MONTH_NUMBERS + _FULL_DATE)
    return case(*usual, otherwise=numbered)


def _unreadable(engine: Engine, name: str, wanted: str) -> InputError:
    return InputError(
        f"The column {name!r} is stored as {engine.columns[name]}, which cannot be read as {wanted}. "
        "Correct its type in the schema."
    )
