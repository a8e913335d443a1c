"""A schema drafted from the data. Its figures are coarse, and it stays marked until it is checked."""

import datetime
import math
import re
import textwrap
import tomllib
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import polars as pl
import tomlkit

from leakspan.core.files import PathLike, check_output_file, write_text
from leakspan.tables.cells import UNDECODABLE, as_text
from leakspan.tables.date_formats import USUAL, commonest_format
from leakspan.tables.detection import vocabulary
from leakspan.tables.detection.guess import (
    MOST_CATEGORIES,
    UNKNOWN_COUNTRY,
    Guess,
    find_key,
    guess_columns,
    guess_country,
    with_key,
)
from leakspan.tables.detection.identifiers import IdentifierKind
from leakspan.tables.detection.infer import narrowed
from leakspan.tables.detection.people import RepeatingKey
from leakspan.tables.detection.read import read_table
from leakspan.tables.dialect import DateOrder, Dialect, Format, ReadOptions
from leakspan.tables.folding import folded
from leakspan.tables.schema import SCHEMA_FORMAT, ColumnType, Role, Schema, country_code, load_schema
from leakspan.tables.table import Table, TableSource

_RARE_ROWS = 5
_WIDEST_LINE = 100
_MOST_STEPS = 10**7
_PREAMBLE = """\
# A draft of the public facts about a table. They were read from the data, so they are not public yet.
# Check each role. Replace bounds and values by those that you would have given without seeing the data:
# from the form, the law or the product. Then remove the line `drafted = true`.
#   role: identifier (names a person) | quasi (known to others) | sensitive (must not be learnt) | other
#     A column is quasi unless there is a reason. Sensitive and other columns leave a table unchanged.
#   type: number | category | date | postcode | text"""


def draft_schema(
    source: TableSource,
    *,
    options: ReadOptions | None = None,
    out: PathLike | None = None,
    no_person: bool = False,
    country: str | None = None,
    force: bool = False,
) -> Schema:
    """Guess a schema from a table. Private releases refuse it until its owner has checked it.

    - `source`: a path, a frame or an array.
    - `options`: how to read the file, where detection is not wanted.
    - `out`, `force`: a file to write the draft to, with comments, and whether to replace one that exists.
    - `no_person`: state that each row is a different person. Otherwise a key that repeats is drafted as
      `person`.
    - `country`: whose postcodes these are, such as "US". By default it is guessed.

    Example:

        >>> draft = draft_schema("bank.csv", out="bank.toml")
    """
    if out is not None:
        check_output_file(out, force=force)
    table = read_table(source, options)
    guesses = guess_columns(table.frame)
    key = None if no_person else find_key(table.frame, guesses, {})
    text = draft_text(table, with_key(guesses, key), key, no_person=no_person, country=country)
    if out is not None:
        write_text(out, text, force=force)
    return load_schema(tomllib.loads(text))


def draft_text(
    table: Table,
    guesses: Mapping[str, Guess],
    key: RepeatingKey | None,
    *,
    no_person: bool = False,
    country: str | None = None,
) -> str:
    frame = table.frame
    person = None if no_person else _named_person(guesses) if key is None else key.column
    lines = [_PREAMBLE, _entry("format", SCHEMA_FORMAT), _entry("drafted", True)]
    if no_person:
        lines.append(_entry("person", False, "as you stated: each row is a different person"))
    elif person is None:
        lines.append(
            '# person = "..."  # name the column that tells people apart, if one can have several rows'
        )
    else:
        doubt = "" if key is None else "; it repeats. Write false if each row is a different person"
        lines.append(_entry("person", person, f"rows that share it are one person{doubt}"))
    people = frame.height if person is None else frame[person].n_unique()
    lines.append(_entry("people", _coarse_count(people), "a public, round figure; never the exact count"))
    doubt = f"a guess at whose postcodes these are: US, GB, FR..., or {UNKNOWN_COUNTRY} if unknown"
    lines.append(
        _entry("country", country_code(country) or guess_country(frame, guesses), "" if country else doubt)
    )
    if facts := _file_facts(table.dialect):
        lines += ["", "[file]  # private releases detect nothing, and read the table as stated here"]
        lines += [_entry(key, value) for key, value in facts.items()]
    for name, guess in guesses.items():
        lines += ["", f"[columns.{tomlkit.key(name).as_string()}]", *_column_lines(frame[name], guess)]
        if guess.type is ColumnType.DATE:
            lines += _format_lines(table, name)
    return "\n".join(lines) + "\n"


def column_draft(column: pl.Series, kind: ColumnType) -> dict[str, Any]:
    """The keys that a draft would give a column of this type, but for its role."""
    if not column.count():
        return {"type": kind.value}
    _, *lines = _column_lines(column, Guess(Role.OTHER, kind))
    return tomllib.loads("\n".join(lines))


def _entry(key: str, value: Any, comment: str = "") -> str:
    written = tomlkit.item(value).as_string()
    if isinstance(value, list) and len(written) > _WIDEST_LINE:
        items = "".join(f"{tomlkit.item(item).as_string()},\n" for item in value)
        written = f"[\n{textwrap.indent(items, '    ')}]"
    return f"{key} = {written}" + (f"  # {comment}" if comment else "")


def _named_person(guesses: Mapping[str, Guess]) -> str | None:
    """A key whose heading speaks of people. It does not repeat today, but may in the next export."""
    keys = (
        name
        for name, guess in guesses.items()
        if guess.identifier and guess.identifier.kind is IdentifierKind.KEY
    )
    return next(
        (name for name in keys if name in vocabulary.PERSON or name in vocabulary.PERSON_NUMBER), None
    )


def _file_facts(dialect: Dialect) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if dialect.format is Format.CSV:
        facts["separator"] = dialect.separator
    if dialect.format in (Format.CSV, Format.JSON_LINES):
        facts["encoding"] = dialect.encoding
    if dialect.format is Format.CSV or dialect.decimal != ".":
        facts["decimal"] = dialect.decimal
    if dialect.sheet is not None:
        facts["sheet"] = dialect.sheet
    if not dialect.header:
        facts["header"] = False
    if dialect.header_row != 1:
        facts["header_row"] = dialect.header_row
    if dialect.date_order is not DateOrder.YMD:
        facts["date_order"] = dialect.date_order.value
    return facts


def _column_lines(column: pl.Series, guess: Guess) -> Iterator[str]:
    yield _entry(
        "role", guess.role.value, f"found: {guess.identifier.kind}" if guess.identifier else guess.why
    )
    yield _entry("type", guess.type.value)
    if guess.missing:
        yield _entry("missing", list(guess.missing), "words among numbers, taken to mean no value")
        column = narrowed(column.cast(pl.Float64, strict=False))
    present = column.drop_nulls().sort()
    if guess.type is ColumnType.NUMBER:
        low, high = _coarse_bounds(present[0], present[-1])
        yield _entry("bounds", [low, high])
        yield _entry("step", _step(present, high - low))
    elif guess.type is ColumnType.DATE:
        first, last = present[0].year // 10 * 10, present[-1].year // 10 * 10 + 9
        yield _entry("bounds", [datetime.date(max(first, 1), 1, 1), datetime.date(last, 12, 31)])
    elif guess.type is ColumnType.CATEGORY:
        if guess.role is Role.SENSITIVE and present.dtype == pl.String:
            # A listed value adds diversity, which neither "unknown" nor another spelling should.
            unknown = vocabulary.is_like_missing(present)
            if unknown.any() and not unknown.all():
                yield _entry("missing", present.filter(unknown).unique().sort().to_list())
                present = present.filter(~unknown)
            present = _spelt_alike(present)
        yield _values_line(present)


def _format_lines(table: Table, name: str) -> list[str]:
    """Nothing where dates have a type of their own, or are spelt as synthetic rows would be anyway."""
    order, text = table.dialect.date_order, table.spelt(name)
    if text is None or table.dialect.format not in (Format.CSV, Format.JSON_LINES):
        return []
    found = commonest_format(table.frame[name], text, order)
    usual = USUAL[order if table.dialect.format is Format.CSV else DateOrder.YMD]
    return [] if found in (None, usual) else [_entry("date_format", found, "how synthetic rows spell it")]


def _spelt_alike(text: pl.Series) -> pl.Series:
    """Each word in its commonest spelling, sorted."""
    counted = text.rename("cell").value_counts().sort("count", "cell")["cell"]
    words = counted.filter(counted.str.contains(r"\p{L}"))
    commonest = {folded(word): word for word in words}
    return text.replace({word: commonest[folded(word)] for word in words}).sort()


def _values_line(ordered: pl.Series) -> str:
    runs = as_text(ordered).rle().struct.unnest().filter(~pl.col("value").str.contains(UNDECODABLE))
    if not 0 < runs.height <= MOST_CATEGORIES:
        return "# values = [...]  # too many to draft; list them if they are public"
    has_rare = (runs["len"] < _RARE_ROWS).any()
    warning = "some are rare in the data: listing one tells that its holder is there" if has_rare else ""
    return _entry("values", sorted(runs["value"], key=_reading_order), warning)


def _reading_order(value: str) -> tuple[float, list[str | int]]:
    """Numbers by their size, then words. Digits within a word count as a number: A2 comes before A10."""
    size = float(value) if re.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?", value) else math.inf
    parts = re.split("([0-9]{1,18})", value)
    return size, [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _coarse_count(count: int) -> int:
    """One significant digit, or two from 10,000 on."""
    digits = len(str(count))
    return max(10, round(count, (2 if digits > 4 else 1) - digits))


def _coarse_bounds(least: float, most: float) -> tuple[float, float]:
    """Round figures strictly outside the data, except that a column without negatives may start at 0."""
    low, high = Decimal(str(least)), Decimal(str(most))
    spread = (high - low) or abs(high) or Decimal(1)
    grid = Decimal(10) ** max(spread.adjusted(), max(abs(low), abs(high)).adjusted() - 12)
    below, above = (math.ceil(low / grid) - 1) * grid, (math.floor(high / grid) + 1) * grid
    return _plain(max(below, Decimal(0)) if low >= 0 else below), _plain(above)


def _step(present: pl.Series, spread: float) -> float:
    """1 for whole numbers, 0.01 for cents, and otherwise a power of ten that is fine against the bounds."""
    if present.dtype.is_integer():
        return 1
    if (present == present.round(2)).all():
        return 0.01
    return _plain(Decimal(10) ** math.ceil(math.log10(spread / _MOST_STEPS)))


def _plain(number: Decimal) -> float:
    return int(number) if number == number.to_integral_value() and abs(number) < 10**15 else float(number)
