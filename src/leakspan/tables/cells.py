"""How one cell is read. Every function here maps each cell by itself, and never raises on its content.

Shortcuts that look at a whole column only skip work: they cannot change any cell's value.
The public patterns keep to the syntax that Rust, RE2, Java and PostgreSQL share, so that SQL can mirror them.
"""

import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from leakspan.tables import folding
from leakspan.tables.dialect import DateOrder
from leakspan.tables.folding import Rewrite
from leakspan.tables.schema import Column, ColumnType

BLANKS = " \t\r\n\u00a0\u202f\u2009\u200b\ufeff"
UNDECODABLE = "\ufffd"
# What programs write for a missing value. In a column of text they are kept if the schema lists them.
MISSING_MARKS = (
    *("NA", "N/A", "n/a", "<NA>", "NULL", "null", "NaN", "nan", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#VALEUR!", "#REF!", "#NUM!", "#NAME?"),
)
# What people write for a missing number or date, in lower case.
MISSING_WORDS = (
    *("na", "n/a", "n.a.", "#n/a", "<na>", "null", "nan", "nat", "none", "nil", "\\n", "missing"),
    *("-", "--", "–", "—", "?", ".", "..", "...", "nd", "n.d.", "n/d", "nc", "n.c.", "ns", "n.s."),
    *(
        "0000-00-00",
        "00/00/0000",
        "#div/0!",
        "#value!",
        "#valeur!",
        "#ref!",
        "#num!",
        "#name?",
        "inf",
        "-inf",
        "infinity",
        "-infinity",
    ),
)
# Text that a spreadsheet would run. `write_table` puts an apostrophe before it, and reading removes one.
FORMULA = r"'*[ \t\r\n]*[=+@-]"
CURRENCY = r"(?:[€$£¥]|[Ee]uros?|EUROS?|EUR|[Dd]ollars?|USD|GBP|CHF)"
DECORATIONS: tuple[Rewrite, ...] = (
    (r"^\((.*)\)$", r"-\1"),
    (f"^([+-]?) *{CURRENCY} *", r"\1"),
    (f" *{CURRENCY}$", ""),
    (r"^([0-9].*)-$", r"-\1"),
    (" *%$", "e-2"),
)
OTHER_MARK = {".": ",", ",": "."}
COMMA_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$"
# What becomes of a postcode that was taken for a number: 75 011, 75011.0 and 1000.
POSTCODE: tuple[Rewrite, ...] = (
    (r"^([0-9]{1,2})[ .,]?([0-9]{3})(?:[.,]00?)?$", r"\1\2"),
    (r"^([1-9][0-9]{3})$", r"0\1"),
)
# A whole number with decimal zeros. Three of them may be a group of thousands.
WHOLE_KEY: Rewrite = (r"^(-?[0-9]+)[.,](?:00?|0{4,})$", r"\1")
GROUP_MARKS = {".": ", '’\u00a0\u202f\u2009", ",": ". '’\u00a0\u202f\u2009"}
TIME = (
    r"(?:[T :] ?(?:[01]?[0-9]|2[0-4])[:h][0-5][0-9](?::[0-6][0-9](?:[.,][0-9]+)?)?"
    r" ?(?:[AaPp][Mm])? ?(?:Z|UTC|[+-][0-9:]{2,5})?)"
)
YEAR_FIRST_DATE = rf"^([0-9]{{4}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{1,2}}){TIME}?$"
YEAR_LAST_DATE = rf"^([0-9]{{1,2}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{4}}|[0-9]{{2}}){TIME}?$"
# As in Excel, 00 to 29 are 2000 to 2029, and 30 to 99 are 1930 to 1999.
FIRST_TWO_DIGIT_YEAR = 1930

COMPACT_DATE = r"^((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})$"
# A spreadsheet's count of days, which shows when a cell loses its date format. Fewer digits would be a year.
SERIAL_DATE = r"^[1-6][0-9]{4}$"
_SERIAL_OF_1970 = 25_569
# Past this many cells of a category, it is quicker to read each spelling once.
_FEW_CELLS = 2000

OTHER_FORMS = dict(zip("０１２３４５６７８９．，－−–\u00a0\u202f", "0123456789.,---  ", strict=True))
MONTH_NAMES = (
    "jan january janv janvier",
    "feb february fev fév fevr févr fevrier février",
    "mar march mars",
    "apr april avr avril",
    "may mai",
    "jun june juin",
    "jul july juil juill juillet",
    "aug august aou aoû aout août",
    "sep sept september septembre",
    "oct october octobre",
    "nov november novembre",
    "dec december déc decembre décembre",
)
_MONTHS = {name: str(month) for month, names in enumerate(MONTH_NAMES, 1) for name in names.split()}
_WORD = "[A-Za-zéûÉÛ]+"
_WEEKDAY = rf"(?:{_WORD}\.?,? )?"
_DAY = r"([0-9]{1,2})(?:er|st|nd|rd|th)?"
_YEAR = rf"([0-9]{{4}}|[0-9]{{2}}){TIME}?$"
_DAY_THEN_NAME = rf"^{_WEEKDAY}{_DAY}[-/ ]?({_WORD})\.?,?[-/ ]?{_YEAR}"
_NAME_THEN_DAY = rf"^{_WEEKDAY}({_WORD})\.?[- ]{_DAY},?[- ]{_YEAR}"


@dataclass(frozen=True)
class Spelling:
    """How numbers and dates are spelt in text.

    `native` is for sources that have number cells of their own, such as JSON: those reach us written
    with a decimal point, so a plain number is read as such whatever the decimal mark.
    """

    decimal: str = "."
    date_order: DateOrder = DateOrder.YMD
    native: bool = False


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, with its thousands grouped or not.

    A grouped number has no exponent but that of a percentage, so 7.446E+04 is never 7446E+04.
    """
    fraction = f"(?:[{decimal}][0-9]*)?"
    plain = f"(?:[0-9]+{fraction}|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    grouped = f"[1-9][0-9]{{0,2}}(?:[{GROUP_MARKS[decimal]}][0-9]{{3}})+{fraction}(?:e-2)?"
    return f"^[+-]?(?:{plain}|{grouped})$"


def typed(cells: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    """`cells` as the schema says: finite Float64, Date or String, with null for whatever is not."""
    if column.type is ColumnType.NUMBER:
        return without_missing(_stated_numbers(cells, column, spelling), column, spelling)
    if column.type is ColumnType.DATE:
        return without_missing(dates(trimmed(as_text(cells)), spelling.date_order), column, spelling)
    if column.values is not None and cells.dtype == pl.String and len(cells) > _FEW_CELLS:
        distinct = cells.drop_nulls().unique()
        return cells.replace_strict(
            distinct, _typed_text(distinct, column), default=None, return_dtype=pl.String
        )
    return _typed_text(cells, column)


def _typed_text(cells: pl.Series, column: Column) -> pl.Series:
    text = _words(cells, column)
    return as_listed(postcodes(text) if column.type is ColumnType.POSTCODE else text, column)


def person_keys(cells: pl.Series, column: Column) -> pl.Series:
    """The keys that tell people apart, as text whatever the type: as floats, long ones would merge.

    Spellings of one number (7, 7.0) are one person, who would otherwise count twice. Case, accents and
    leading zeros are kept, since they tell real keys apart.
    """
    codes = person_column(column)
    text = _words(cells, codes)
    if cells.dtype.is_decimal():
        text = rewritten(text, folding.TRAILING_ZEROS)
    elif not cells.dtype.is_integer():
        text = whole_keys(text)
    return as_listed(text, codes)


def whole_keys(text: pl.Series) -> pl.Series:
    """Keys with 7.0 spelt 7."""
    return rewritten(text, [WHOLE_KEY]) if text.str.contains("[.,]0").any() else text


def person_column(column: Column) -> Column:
    """The person column's entry in the schema as it is used: text, with only its `missing` codes."""
    return Column(type=ColumnType.TEXT, missing=column.missing)


@dataclass(frozen=True)
class Meanings:
    """The listed value that a cell of text stands for, or "" for a missing one.

    It is sought by the cell's `exact` spelling, and then by its `folded` one. Both come from the schema.
    """

    exact: Mapping[str, str]
    folded: Mapping[str, str]


@functools.lru_cache(maxsize=1024)
def meanings(column: Column) -> Meanings:
    listed = column.values or ()
    stated = {value: value for value in listed} | (column.aliases or {})
    stated |= dict.fromkeys(column.missing or (), "")
    folded = folding.by_folded(stated.items())
    # A listed n/a takes in N/A, but the element Na must not take in R's NA.
    stated_marks = folding.by_folded(pair for pair in stated.items() if pair[0] in MISSING_MARKS)
    marks = {mark: stated_marks.get(folding.folded(mark), "") for mark in MISSING_MARKS}
    # Where both 1 and 1000 are listed, 1.000 is neither.
    grouped = [f"{value[:-3]}.{value[-3:]}" for value in listed if re.fullmatch("[1-9][0-9]{3,5}", value)]
    doubtful = {spelling: spelling for spelling in grouped if folding.folded(spelling) in folded}
    # SQL engines do not compose accents.
    decomposed = {unicodedata.normalize("NFD", spelling): value for spelling, value in stated.items()}
    return Meanings(marks | doubtful | decomposed | stated, folded)


def kept_marks(column: Column) -> tuple[str, ...]:
    """The marks, such as NA, that stand for a listed value in this column."""
    exact = meanings(column).exact
    return tuple(mark for mark in MISSING_MARKS if exact[mark])


def as_listed(text: pl.Series, column: Column) -> pl.Series:
    """Trimmed text with listed values spelt as the schema spells them, and its `missing` codes null."""
    if not (column.values or column.missing):
        return text
    known, distinct = meanings(column), text.drop_nulls().unique()
    exact = distinct.replace_strict(known.exact, default=None, return_dtype=pl.String)
    if exact.has_nulls() and known.folded:
        keys = rewritten(distinct.str.replace_many(folding.characters()), folding.REWRITES)
        exact = exact.fill_null(keys.replace_strict(known.folded, default=None, return_dtype=pl.String))
    differs = (exact != distinct).fill_null(False)
    if not differs.any():
        return text
    values = text.replace(distinct.filter(differs), exact.filter(differs))
    return nulled(values, values == "")


def without_missing(values: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    """`values` with null for the column's `missing` codes, and no other change. They may be typed or text."""
    if not column.missing:
        return values
    if values.dtype.is_numeric() or values.dtype == pl.Date:
        kind = ColumnType.DATE if values.dtype == pl.Date else ColumnType.NUMBER
        codes = missing_values(column, kind, spelling)
        return nulled(values, values.cast(codes.dtype).is_in(codes.implode()))
    text = composed(trimmed(as_text(values)))
    stated = text.is_in(column.missing) | ~text.is_in(MISSING_MARKS)
    return nulled(values, as_listed(text, column).is_null() & stated)


def is_missing_code(cells: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    """Which cells are empty, or give no value because the column's `missing` lists them."""
    coded = without_missing(trimmed(as_text(cells)), column, spelling).is_null()
    if not column.missing:
        return coded
    # A code such as -9.0 gives a value only when the schema's `missing` is taken away.
    bare = typed(cells, column.model_copy(update={"missing": None}), spelling)
    return coded | (typed(cells, column, spelling).is_null() & bare.is_not_null())


def missing_values(column: Column, kind: ColumnType, spelling: Spelling) -> pl.Series:
    """Those of the column's `missing` codes that are numbers, or dates, so that -9 also covers -9.0."""
    codes = pl.Series(column.missing or (), dtype=pl.String)
    if kind is ColumnType.DATE:
        return dates(codes, spelling.date_order).drop_nulls()
    return numbers(codes, Spelling(spelling.decimal, native=True)).drop_nulls()


def thousands_range(column: Column, decimal: str) -> tuple[float, float] | None:
    """For a column of whole numbers, the bounds within which 74,460 is 74460 despite a decimal comma."""
    is_whole = column.step is not None and column.step.is_integer()
    return column.numeric_bounds if is_whole and decimal == "," else None


def rewritten(text: pl.Series, rewrites: Iterable[Rewrite]) -> pl.Series:
    for pattern, replacement in rewrites:
        text = text.str.replace_all(pattern, re.sub(r"\\([0-9])", r"${\1}", replacement))
    return text


def as_text(cells: pl.Series) -> pl.Series:
    """Typed cells as text. 3.0 is "3", since one missing cell makes pandas hold whole numbers as floats."""
    dtype = cells.dtype
    if dtype == pl.String:
        return cells
    if dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype == pl.Binary or dtype == pl.Object or dtype == pl.Duration or dtype.is_nested():
        return pl.Series(cells.name, [None] * len(cells), pl.String)
    if dtype == pl.Date or dtype == pl.Datetime:
        return _date_text(cells)
    return cells.cast(pl.String, strict=False)


def trimmed(text: pl.Series) -> pl.Series:
    """Text without the blanks around it; an empty cell is null."""
    stripped = text.str.strip_chars(BLANKS + "\0")
    return nulled(stripped, stripped.str.len_bytes() == 0)


def composed(text: pl.Series) -> pl.Series:
    """Text in which é is one character and a space is a plain one, however they were stored."""
    # NFC leaves alone any text made of characters below U+0300.
    is_ascii = (text.str.len_bytes() == text.str.len_chars()).all()
    if is_ascii or not text.str.contains(r"[^\x00-\x9f\xa1-\u02ff]").any():
        return text
    return text.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")


def unguarded(text: pl.Series) -> pl.Series:
    """Text without the apostrophe that keeps a spreadsheet from running it."""
    return text.str.replace(f"^'({FORMULA})", "$1") if text.str.starts_with("'").any() else text


def unmarked(text: pl.Series, *, listed: tuple[str, ...] = ()) -> pl.Series:
    return nulled(text, text.is_in([mark for mark in MISSING_MARKS if mark not in listed]))


def postcodes(text: pl.Series) -> pl.Series:
    """Five-digit postcodes."""
    return text if text.str.contains("^[0-9]{5}$").all() else rewritten(text, POSTCODE)


def is_missing_word(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(MISSING_WORDS)


def unread(text: pl.Series, values: pl.Series) -> pl.Series:
    """The positions of the cells that gave no value, though they do not say that one is missing."""
    positions = (values.is_null() & text.is_not_null()).arg_true()
    return positions.filter(~is_missing_word(text.gather(positions)))


def numbers(text: pl.Series, spelling: Spelling) -> pl.Series:
    """Trimmed text as finite Float64."""
    values = _plain_numbers(text, spelling)
    if values.null_count() > text.null_count():
        rest = (values.is_null() & text.is_not_null()).arg_true()
        values = values.scatter(rest, _written_numbers(text.gather(rest), spelling.decimal))
    return _finite(values)


def undecorated(text: pl.Series) -> pl.Series:
    """Numbers without their currency sign, and with (5), 5- and −5 written -5."""
    if not text.str.contains(r"[^0-9.,+-]|-$").any():
        return text
    return rewritten(text.str.replace_many(OTHER_FORMS), DECORATIONS)


def dates(text: pl.Series, order: DateOrder) -> pl.Series:
    """Trimmed text as Date. A time of day is dropped, and a day that does not exist is null."""
    distinct = text.drop_nulls().unique()
    if distinct.is_empty():
        return text.cast(pl.Date)
    return text.replace_strict(distinct, _distinct_dates(distinct, order), default=None, return_dtype=pl.Date)


def date_forms(order: DateOrder) -> list[tuple[str, str]]:
    """Each pattern of a date, and which of its groups hold the year, the month and the day."""
    forms = [
        (YEAR_FIRST_DATE, "123"),
        (COMPACT_DATE, "123"),
        (_DAY_THEN_NAME, "321"),
        (_NAME_THEN_DAY, "312"),
    ]
    if order is not DateOrder.YMD:
        forms.insert(1, (YEAR_LAST_DATE, "321" if order is DateOrder.DMY else "312"))
    return forms


def nulled(cells: pl.Series, where: pl.Series) -> pl.Series:
    if not where.any():
        return cells
    return pl.select(pl.when(where).then(None).otherwise(cells).alias(cells.name)).to_series()


def _words(cells: pl.Series, column: Column) -> pl.Series:
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    if cells.dtype.is_float():
        return as_text(_finite(cells)).replace("-0", "0")
    text = unmarked(unguarded(composed(trimmed(as_text(cells)))), listed=kept_marks(column))
    return nulled(text, text.str.contains(UNDECODABLE, literal=True))


def _stated_numbers(cells: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    """The schema says that these are numbers, so a cell that only the other decimal mark explains is read."""
    if cells.dtype.is_integer() or cells.dtype == pl.Float64:
        return _finite(cells.cast(pl.Float64))
    if cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    text = as_text(cells)
    values = _plain_numbers(text, spelling)
    if values.has_nulls() and len(rest := (values.is_null() & (text.str.len_bytes() > 0)).arg_true()):
        values = values.scatter(rest, _other_numbers(trimmed(text.gather(rest)), column, spelling))
    return _finite(values)


def _plain_numbers(text: pl.Series, spelling: Spelling) -> pl.Series:
    """The cells that are bare numbers, such as -12.5, as most are. The others are null."""
    values = text.cast(pl.Float64, strict=False)
    if spelling.decimal == "," and not spelling.native:
        return nulled(values, text.str.contains(".", literal=True))
    return values


def _other_numbers(text: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    values = numbers(text, spelling)
    rest = (values.is_null() & text.is_not_null()).arg_true()
    if len(rest):
        other = _written_numbers(text.gather(rest), OTHER_MARK[spelling.decimal])
        values = values.scatter(rest, _finite(other))
    bounds = thousands_range(column, spelling.decimal)
    if bounds and text.str.contains(",[0-9]{3}").any():
        bare = undecorated(text)
        whole = _written_numbers(nulled(bare, ~bare.str.contains(COMMA_THOUSANDS)), ".")
        values = nulled(whole, ~whole.is_between(*bounds)).fill_null(values)
    return values


def _finite(values: pl.Series) -> pl.Series:
    return nulled(values, ~values.is_finite())


def _written_numbers(text: pl.Series, decimal: str) -> pl.Series:
    bare = undecorated(text)
    digits = nulled(bare, ~bare.str.contains(number_pattern(decimal)))
    digits = digits.str.replace_all(f"[{GROUP_MARKS[decimal]}]", "").str.replace(",", ".", literal=True)
    return digits.cast(pl.Float64, strict=False)


def _distinct_dates(text: pl.Series, order: DateOrder) -> pl.Series:
    serials = nulled(text, ~text.str.contains(SERIAL_DATE)).cast(pl.Int32)
    found = (serials - _SERIAL_OF_1970).cast(pl.Date)
    for pattern, positions in date_forms(order):
        if found.has_nulls() and text.str.contains(pattern).any():
            groups = text.str.extract_groups(pattern).struct.unnest()
            found = found.fill_null(groups.select(_date(*map(pl.col, positions))).to_series())
    return found


def _date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    written = year.cast(pl.Int32)
    in_century = (written - FIRST_TWO_DIGIT_YEAR) % 100 + FIRST_TWO_DIGIT_YEAR
    full_year = pl.when(year.str.len_bytes() == 2).then(in_century).when(written > 0).then(written)
    parts = [full_year.cast(pl.String).str.zfill(4), month.str.to_lowercase().replace(_MONTHS), day]
    return pl.concat_str(parts, separator="-").str.to_date("%Y-%m-%d", strict=False)


def _date_text(cells: pl.Series) -> pl.Series:
    """ISO text. Dates outside the years 1 to 9999 are null: Polars cannot print them all."""
    days = cells.to_physical()
    if isinstance(cells.dtype, pl.Datetime):
        days = days // (86_400 * {"ms": 10**3, "us": 10**6, "ns": 10**9}[cells.dtype.time_unit])
    printable = nulled(cells, ~days.is_between(-719_162, 2_932_896))
    if cells.dtype == pl.Date:
        return printable.cast(pl.String)
    return printable.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
