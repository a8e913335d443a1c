"""`scan`: what a table holds, and where it departs from its schema. For the owner's eyes only."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

import polars as pl

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_file, write_text
from leakspan.core.options import option
from leakspan.core.results import Result
from leakspan.tables import cells
from leakspan.tables.detection.draft import draft_text
from leakspan.tables.detection.guess import Guess, find_key, guess_columns, with_key
from leakspan.tables.detection.identifiers import Finding
from leakspan.tables.detection.people import RepeatingKey, check_no_person
from leakspan.tables.detection.read import detect_table
from leakspan.tables.dialect import Dialect, ReadOptions
from leakspan.tables.private import cell_batches, private_spelling
from leakspan.tables.schema import Column, ColumnType, Role, Schema, SchemaSource, load_schema
from leakspan.tables.table import Note, TableSource

_EXAMPLES = 3
_LONGEST_EXAMPLE = 40


class Departure(StrEnum):
    BAD_CELL = "bad-cell"
    OUT_OF_BOUNDS = "out-of-bounds"
    UNLISTED = "unlisted"
    ABSENT_COLUMN = "absent-column"
    UNDESCRIBED_COLUMN = "undescribed-column"
    UNSTATED_IDENTIFIER = "unstated-identifier"
    NO_PERSON = "no-person"
    REPEATING_KEY = "repeating-key"
    ROW_COUNT = "row-count"


@dataclass(frozen=True)
class Problem:
    """`first_row` counts rows of data from 1. For `ROW_COUNT`, `count` is what a private release reads."""

    departure: Departure
    column: str = ""
    count: int = 0
    first_row: int | None = None
    examples: tuple[str, ...] = ()


@dataclass(frozen=True)
class ColumnScan:
    """The role and type are the schema's where it has the column, and otherwise guesses."""

    role: Role | None
    type: ColumnType
    identifier: Finding | None
    distinct: int
    missing: int


@dataclass(frozen=True)
class Scan(Result):
    """What `scan` found. Its counts are exact, so it is for the table's owner only.

    - `rows`: the number of rows.
    - `columns`: each column's role, type, direct identifier, and counts of distinct and missing values.
    - `dialect`, `notes`: how the file was read, and what the reader decided.
    - `problems`: where the table departs from its schema; None if no schema was given.
    - `repeating_key`: a column that looks like a person's key and repeats. It is not looked for if a person
      column is stated, or `no_person`: that each row is a different person.
    """

    rows: int
    columns: Mapping[str, ColumnScan]
    dialect: Dialect
    notes: tuple[Note, ...]
    problems: tuple[Problem, ...] | None
    repeating_key: RepeatingKey | None = None
    no_person: bool = False


def scan(
    source: TableSource,
    *,
    schema: SchemaSource | None = None,
    options: ReadOptions | None = None,
    draft: PathLike | None = None,
    no_person: bool = False,
    country: str | None = None,
    force: bool = False,
) -> Scan:
    """Describe a table and find its direct identifiers. The result is exact, so it must not be released.

    - `source`: a path, a frame or an array.
    - `schema`: a schema to check. The table is then also read as a private release would read it, and every
      cell that such a release would silently replace or clamp is counted.
    - `options`: how to read the file, where detection is not wanted.
    - `draft`, `force`: a file to write a draft schema to, and whether to replace one that exists.
    - `no_person`: state that each row is a different person, though a key repeats.
    - `country`: whose postcodes these are, for the draft. By default it is guessed.

    Example:

        >>> found = scan("bank.csv", schema="bank.toml")
        >>> print(found.rows, found.problems)
    """
    if schema is not None and draft is not None:
        raise InputError(
            f"A scan either checks a schema or drafts one. Leave out {option('schema')} or {option('draft')}."
        )
    if draft is not None:
        check_output_file(draft, force=force)
    facts = None if schema is None else load_schema(schema)
    person, no_person = (facts.person, facts.no_person or no_person) if facts else (None, no_person)
    check_no_person(person, no_person)
    described = facts.columns if facts else {}
    stated = (options or ReadOptions()).over(facts.file.options() if facts else ReadOptions())
    # Read as text, a described column cannot stop the scan: its bad cells are what the owner came to see.
    as_text = {
        name: Column(type=ColumnType.TEXT, values=column.values, missing=column.missing)
        for name, column in described.items()
    }
    table = detect_table(source, stated, as_text)
    guesses = guess_columns(table.frame)
    key = None
    if person not in table.frame.columns and not no_person:
        key = find_key(table.frame, guesses, facts.roles if facts else {})
    guesses = with_key(guesses, key)
    if draft is not None:
        write_text(draft, draft_text(table, guesses, key, no_person=no_person, country=country), force=force)

    columns = {}
    for column in table.frame:
        said: Column | Guess = described.get(column.name) or guesses[column.name]
        found = guesses[column.name].identifier
        distinct = column.drop_nulls().n_unique()
        columns[column.name] = ColumnScan(said.role, said.type, found, distinct, column.null_count())
    problems = None
    if facts is not None:
        problems = (*_cell_problems(source, table.frame, facts, stated), *_column_problems(columns, facts))
        if key is not None:
            problems = (Problem(Departure.REPEATING_KEY, key.column, key.repeats), *problems)
    return Scan(table.frame.height, columns, table.dialect, table.notes, problems, key, no_person)


def _column_problems(columns: Mapping[str, ColumnScan], schema: Schema) -> Iterator[Problem]:
    yield from (Problem(Departure.ABSENT_COLUMN, name) for name in schema.columns if name not in columns)
    for name, column in columns.items():
        if name not in schema.columns:
            yield Problem(Departure.UNDESCRIBED_COLUMN, name)
        elif column.identifier and column.identifier.cells and column.role is not Role.IDENTIFIER:
            yield Problem(Departure.UNSTATED_IDENTIFIER, name, column.identifier.cells)


def _cell_problems(
    source: TableSource, seen: pl.DataFrame, schema: Schema, stated: ReadOptions
) -> Iterator[Problem]:
    names = [name for name in schema.columns if name in seen.columns]
    batches = [batch.select(names) for batch in cell_batches(source, schema, names, stated)] if names else []
    if not batches:
        return
    raw, spelling = pl.concat(batches), private_spelling(source, stated)
    if raw.height != seen.height:
        yield Problem(Departure.ROW_COUNT, count=raw.height)
    for name in names:
        column, text = schema.columns[name], cells.trimmed(cells.as_text(raw[name]))
        values = cells.typed(raw[name], column, spelling)
        unread = cells.unread(text, values)
        coded = cells.is_missing_code(raw[name].gather(unread), column, spelling)
        found = {Departure.BAD_CELL: unread.filter(~coded)}
        if column.bounds is not None:
            found[Departure.OUT_OF_BOUNDS] = (~values.is_between(*column.bounds)).arg_true()
        if column.values is not None:
            found[Departure.UNLISTED] = (~values.is_in(column.values)).arg_true()
        if name == schema.person:
            found[Departure.NO_PERSON] = values.is_null().arg_true()
        for departure, rows in found.items():
            if len(rows):
                examples = text.gather(rows).drop_nulls().unique(maintain_order=True).head(_EXAMPLES)
                yield Problem(
                    departure, name, len(rows), rows[0] + 1, tuple(examples.str.head(_LONGEST_EXAMPLE))
                )
