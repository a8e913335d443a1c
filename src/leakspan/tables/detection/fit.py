"""The fit check: before any charge, does the schema still describe the table?

A private release reads each cell by itself and says nothing about a bad one, so a table that is exported
another way would be misread, paid for and published. This check is the one step that looks at the cells
without noise, and its verdict and warnings are for whoever holds the file.

Claim: the guarantee of a release holds between any two neighbouring tables that pass the check. The check
returns nothing and changes nothing: on tables that pass, the release is the same mechanism as without it.
Limit: whether a table passes is not private. Any test has a threshold where one person changes the verdict,
so it must be off wherever the caller may not see the table. It is given columns, never a filter, so it cannot
be aimed at a person; and misfits stop it only at ten people or more, each counted once whatever their rows.
"""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from leakspan.core.decoding import decode, detect_encoding
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables import cells, frames, sources
from leakspan.tables.cells import Spelling
from leakspan.tables.detection.delimited import read_delimited
from leakspan.tables.detection.misfits import (
    FEWEST_PEOPLE,
    NEARLY_ALL,
    SIZEABLE,
    Harm,
    Misfit,
    Tally,
    misfits,
)
from leakspan.tables.detection.people import repeating_key
from leakspan.tables.detection.read import detect_table
from leakspan.tables.detection.sample import Sample, draw_sample
from leakspan.tables.dialect import Dialect, Format, ReadOptions
from leakspan.tables.engines.opening import EngineSource, private_source
from leakspan.tables.engines.sources import is_remote
from leakspan.tables.private import (
    Unread,
    check_private,
    headings,
    private_spelling,
    require_certain_rows,
)
from leakspan.tables.schema import Column, Schema
from leakspan.tables.table import TableSource

_HEAD_BYTES = 2**20
_MOST_FAULTS_NAMED = 5
_ALL = 0.99
_SCIENTIFIC = r"^[0-9](?:[.,][0-9]{1,10})?[eE]\+[0-9]{2}$"
_UNREAD = {
    Unread.ASIDE: "Rows look like totals or notes, and would be left out: {}. If they are, delete them. If "
    "they are people, describe the first column in the schema, and check that they use the `separator`.",
    Unread.TOO_LONG: "Rows have more cells than the header, and would count as all missing: {}. Put cells "
    "that hold the separator in quotes, or check `separator` under [file].",
    Unread.OTHER_SEPARATOR: "Rows have another separator than the header, and their cells would count as "
    "missing: {}. Export the whole table with the `separator` that is under [file].",
}
_log = logging.getLogger("leakspan")


@dataclass(frozen=True)
class _Finding:
    stops: bool
    text: str


def readable_twice(source: Any) -> Any:
    """The same table. A stream of batches can be read only once, so frames are gathered here."""
    return source if isinstance(source, str | os.PathLike) or is_remote(source) else frames.as_frame(source)


def check_fit(
    source: EngineSource,
    schema: Schema,
    columns: Sequence[str],
    options: ReadOptions | None = None,
    *,
    required: Collection[str] = (),
    no_person: bool = False,
) -> None:
    """Raise an `InputError` if a release of these `columns` would misread the table; warn of lesser misfits.

    Call it before the charge, and not for a stored answer. `required` are the columns, such as a label,
    without which a row is left out. `no_person` says that each row is a person, though an identifier
    repeats. A table in PostgreSQL or on Spark is not checked.
    """
    if no_person and schema.person:
        raise InputError(
            f"The schema names {schema.person!r} as the person. Leave out {option('no_person', True)}."
        )
    stated = (options or ReadOptions()).over(schema.file.options())
    table = readable_twice(private_source(source, stated))
    if is_remote(table):
        return
    names = list(dict.fromkeys([*([schema.person] if schema.person else []), *columns]))
    with naming_the_dialect(table, schema, stated):
        needed, keys = names or list(schema.columns)[:1], []
        if not (schema.person or schema.no_person or no_person):
            # A key that repeats may be a column that the release does not use, or that the schema leaves out.
            check_private(table, schema, needed, stated)
            keys = headings(table, schema, stated)
        drawn = draw_sample(table, schema, list(dict.fromkeys([*needed, *keys])), stated)
    require_certain_rows(table, schema, stated)
    sample, findings = drawn.cells, list(_row_findings(table, schema, drawn, stated))
    if sample.height and keys and (key := repeating_key(sample[keys], schema.roles)):
        findings.append(_Finding(True, key.message()))
    weights, spelling = _weights(sample, schema), private_spelling(table, stated)
    for name in names:
        if name != schema.person:
            tally = _tally(sample[name], weights, schema.column(name), spelling)
            findings += _column_findings(tally, float(weights.sum()), name in required, table)
    faults = [finding.text for finding in findings if finding.stops]
    if faults:
        raise InputError(
            "\n".join(faults[:_MOST_FAULTS_NAMED])
            + (
                f" The table fails the fit check, so nothing was charged; {option('fit_check', False)} "
                "skips the check."
            )
        )
    for finding in findings:
        _log.warning("%s", finding.text)


@contextmanager
def naming_the_dialect(
    table: TableSource, schema: Schema, options: ReadOptions | None = None
) -> Iterator[None]:
    """If the header cannot be read inside this block, add the `[file]` lines under which it can."""
    try:
        yield
    except InputError as error:
        lines = _mending_lines(table, schema, (options or ReadOptions()).over(schema.file.options()))
        if not lines:
            raise
        raise InputError(f"{error.template} This file needs {' and '.join(lines)} under [file].") from None


def _mending_lines(table: TableSource, schema: Schema, stated: ReadOptions) -> list[str]:
    found = _detected(table)
    if found is None:
        return []
    if found.format is Format.EXCEL:
        facts = {"sheet": (found.sheet, stated.sheet)}
    else:
        facts = {
            "separator": (found.separator, stated.separator or sources.named_separator(Path(str(table)))),
            "encoding": (found.encoding.removesuffix("-sig"), stated.encoding or "utf-8"),
        }
    changes = {key: new for key, (new, old) in facts.items() if new != old}
    lines = [f'`{key} = "{new}"`'.replace("\t", "tab") for key, new in changes.items()]
    if found.header_row != (stated.header_row or 1):
        lines.append(f"`header_row = {found.header_row}`")
    mended = ReadOptions(header_row=found.header_row, **changes).over(stated)  # type: ignore[arg-type]
    try:
        check_private(table, schema, [], mended)
    except InputError:
        return []
    return lines


def _detected(table: TableSource) -> Dialect | None:
    """How the owner's reader takes a workbook, or the start of a text file."""
    try:
        if _format(table) is Format.EXCEL:
            return detect_table(table, ReadOptions(decimal=".", date_order="dmy"), {}).dialect
        if _format(table) is not Format.CSV:
            return None
        path = Path(str(table))
        head = _head(path)
        text, encoding = decode(head, detect_encoding(head, str(path)), str(path))
        dialect = read_delimited(text, ReadOptions(), sources.named_separator(path), str(path))[1]
    except InputError:
        return None
    return Dialect(separator=dialect.separator, header_row=dialect.header_row, encoding=encoding)


def _format(table: TableSource) -> Format:
    if not isinstance(table, str | os.PathLike):
        return Format.FRAME
    return Format.PARQUET if Path(table).is_dir() else sources.named_format(Path(table))


def _head(path: Path) -> bytes:
    """The first whole lines of a text file."""
    start = next(sources.blocks(path, gzipped=sources.is_gzip_name(path)), b"")
    if len(start) <= _HEAD_BYTES:
        return start
    end = start.rfind(b"\n", 0, _HEAD_BYTES) + 1
    return start[: end + (start[end] == 0 and end % 2)]


def _keys(persons: pl.Series, schema: Schema) -> pl.Series:
    return cells.person_keys(persons, schema.column(persons.name))


def _weights(sample: pl.DataFrame, schema: Schema) -> pl.Series:
    """Each person weighs 1, shared among their rows. A row without a person is in no release."""
    if not schema.person:
        return pl.ones(sample.height, eager=True)
    key = pl.first()
    keys = _keys(sample[schema.person], schema)
    return keys.to_frame().select(key.is_not_null() / pl.len().over(key)).to_series()


def _tally(raw: pl.Series, weights: pl.Series, column: Column, spelling: Spelling) -> Tally:
    if raw.dtype.is_nested() or raw.dtype == pl.Object:
        raw = cells.as_text(raw)
    distinct = (
        pl.DataFrame({"cell": raw, "people": weights})
        .filter(pl.col("people") > 0)
        .group_by("cell", maintain_order=True)
        .sum()
        .sort("people", descending=True, maintain_order=True)
    )
    text = cells.trimmed(cells.as_text(distinct["cell"]))
    values = cells.typed(distinct["cell"], column, spelling)
    listed = values.is_in(column.values).fill_null(False) if column.values else values.is_not_null()
    coded = cells.is_missing_code(distinct["cell"], column, spelling)
    filled = listed | ~(coded | cells.is_missing_word(text).fill_null(True))
    kept = (each.filter(filled) for each in (text, values, distinct["people"]))
    return Tally(raw.name, column, spelling, *kept)


def _column_findings(tally: Tally, people: float, required: bool, table: TableSource) -> Iterator[_Finding]:
    filled = float(tally.people.sum())
    if required and filled <= (1 - _ALL) * people and people >= FEWEST_PEOPLE > filled:
        yield _Finding(True, f"Column {tally.name!r} is all but empty, and rows without it are left out.")
    elif people and not filled:
        yield _Finding(
            people >= FEWEST_PEOPLE,
            f"Column {tally.name!r} has no value in any row. Fill it in, or leave it out of the release.",
        )
    found = list(misfits(tally, lambda: _encoding_line(table)))
    if not found:
        return

    def held(misfit: Misfit) -> float:
        return tally.holders(misfit.where)

    misread = [misfit for misfit in found if misfit.harm is Harm.MISREAD]
    wrong, unfit = sum(map(held, misread)), sum(map(held, found))
    fitting = filled - unfit
    none_fits = unfit >= _ALL * filled or (unfit >= NEARLY_ALL * filled and fitting < FEWEST_PEOPLE)
    if wrong >= max(FEWEST_PEOPLE, SIZEABLE * filled):
        yield _described(tally, max(misread, key=held), stops=True)
    elif unfit >= FEWEST_PEOPLE and none_fits:
        yield _described(tally, max(found, key=held), stops=True)
    else:
        shown = (each for each in found if each.harm is not Harm.CLAMPED or held(each) >= SIZEABLE * filled)
        yield from (_described(tally, misfit, stops=False) for misfit in shown)


def _described(tally: Tally, misfit: Misfit, *, stops: bool) -> _Finding:
    share = tally.share(misfit.where)
    few = tally.holders(misfit.where) < FEWEST_PEOPLE or share < 0.01
    amount = "a few" if few else "all" if share > 0.995 else f"{100 * share:.0f} %"
    return _Finding(stops, f"Column {tally.name!r}: {amount} of its cells {misfit.cause}. {misfit.mend}")


def _encoding_line(table: TableSource) -> str:
    found = _detected(table)
    if found is None or found.format is not Format.CSV:
        return "Check `encoding` under [file], or export the table again as UTF-8."
    return f'The file needs `encoding = "{found.encoding}"` under [file]; if it has that, export it again.'


def _row_findings(
    table: TableSource, schema: Schema, sample: Sample, stated: ReadOptions
) -> Iterator[_Finding]:
    for kind, examples in sample.examples.items():
        count, total = sample.unread[kind], sample.rows + sample.unread[Unread.ASIDE]
        if kind is Unread.TOO_LONG and schema.person:
            header = headings(table, schema, stated)
            at = header.index(schema.person)
            # The key has either kept its place, or slid with the cells after it.
            people = min(examples.list.get(place).n_unique() for place in (at, at and at - len(header)))
        else:
            # A header or a line of units that comes back on each page is one row.
            people = examples.n_unique() if kind is Unread.ASIDE else count
        if kind is not Unread.ASIDE or people >= FEWEST_PEOPLE:
            stops = people >= FEWEST_PEOPLE and count >= SIZEABLE * total
            yield _Finding(stops, _UNREAD[kind].format(f"{count:,} of {total:,}"))
    if not sample.rows:
        yield _Finding(
            True, "The table has no rows. Check the export, and `sheet` and `header_row` under [file]."
        )
    elif schema.person:
        yield from _person_findings(sample.cells[schema.person], schema, table)


def _person_findings(raw: pl.Series, schema: Schema, table: TableSource) -> Iterator[_Finding]:
    where, keys = f"Column {raw.name!r}, the person:", _keys(raw, schema)
    spelt = cells.trimmed(cells.as_text(raw)).drop_nulls().unique()

    def is_sizeable(count: float) -> bool:
        return count >= max(FEWEST_PEOPLE, SIZEABLE * len(spelt))

    if rounded := int(spelt.str.contains(_SCIENTIFIC).sum()):
        # Rounding may leave only a handful of different keys.
        collapsed = rounded >= NEARLY_ALL * len(spelt) and keys.count() >= max(FEWEST_PEOPLE, 2 * rounded)
        yield _Finding(
            is_sizeable(rounded) or collapsed,
            f"{where} keys are in scientific notation, such as 1.2E+12. A spreadsheet has rounded them, so "
            "different people would count as one. Export it again as text, or name another `person`.",
        )
    if garbled := int(spelt.str.contains(cells.UNDECODABLE, literal=True).sum()):
        yield _Finding(
            is_sizeable(garbled), f"{where} keys hold letters of another encoding. {_encoding_line(table)}"
        )
    elif keys.has_nulls():
        yield _Finding(
            keys.null_count() >= max(FEWEST_PEOPLE, _ALL * len(keys)) and len(spelt) < FEWEST_PEOPLE,
            f"{where} rows that have none are left out: {keys.null_count():,} of {len(keys):,}. "
            "Fill it in, or name another `person`.",
        )
