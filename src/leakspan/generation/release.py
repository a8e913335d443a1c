"""Releasing a synthetic table: check, charge, measure, fit, store."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.options import option
from leakspan.core.randomness import Randomness, randomness, simulator
from leakspan.generation import limits
from leakspan.generation.curator import Curator
from leakspan.generation.layout import Layout
from leakspan.generation.mechanism import Mechanism
from leakspan.generation.preview import KIND, GenerationPreview, preview_generation
from leakspan.generation.results import Answer, SyntheticTable, write_rows
from leakspan.generation.rows import drawn_rows
from leakspan.generation.stored import decode_answer, encode_answer
from leakspan.ledger.accidents import answer_kept, before_noise, saying_what_is_kept
from leakspan.ledger.book import Ledger, open_ledger, resuming
from leakspan.tables.detection.fit import check_fit, readable_twice
from leakspan.tables.dialect import Dialect, ReadOptions
from leakspan.tables.private import check_private, headings, private_dialect, public_headings, read_private
from leakspan.tables.schema import SchemaSource
from leakspan.tables.table import TableSource
from leakspan.tables.write import check_table_output

_log = logging.getLogger("leakspan")


def generate(
    table: TableSource,
    *,
    schema: SchemaSource,
    epsilon: float,
    delta: float | None = None,
    ledger: PathLike | Ledger | None = None,
    adjacency: Adjacency | str | None = None,
    rows: int | None = None,
    target: str | None = None,
    drop: Sequence[str] = (),
    max_rows: int = 1,
    request_id: str | None = None,
    options: ReadOptions | None = None,
    out: PathLike | None = None,
    force: bool = False,
    seed: int | None = None,
    fit_check: bool = True,
    no_person: bool = False,
) -> SyntheticTable:
    """Make differentially private synthetic rows that resemble `table`, and charge them to the `ledger`.

    - `schema`: the table's public facts. Its identifiers and free text are replaced by made-up values.
    - `epsilon`, `delta`: the whole cost. By default δ is a tenth of what the ledger has for statistics.
    - `rows`: how many to make. By default, a noisy count of the real ones.
    - `target`: a column that models will predict. Its table with each other column is measured.
    - `drop`: columns to leave out.
    - `max_rows`: the most rows that a person counts for. A person's history is not kept.
    - `request_id`: a name under which a retry is free, whatever its number of rows.
    - `options`: how the table is written, where the schema does not say.
    - `out`, `force`: a file to write the rows to, and whether to replace one.
    - `seed`, `adjacency`: in place of the ledger, they make a rehearsal that carries no guarantee.
    - `fit_check`: False skips the check that the table fits its schema, which looks at it without noise.
    - `no_person`: each row is a different person, though an identifier repeats.

    Example:

        >>> generate("applicants.csv", schema="applicants.toml", epsilon=1, ledger="budget.db", out="new.csv")
    """
    book = None if ledger is None else open_ledger(ledger)
    preview = preview_generation(
        schema=schema,
        epsilon=epsilon,
        delta=delta,
        ledger=book,
        adjacency=adjacency,
        target=target,
        drop=drop,
        max_rows=max_rows,
    )
    if book is None and seed is None:
        raise InputError(
            f"A release must be charged: give a {option('ledger')}. To rehearse without one, give a "
            f"{option('seed')}."
        )
    mechanism, source = preview.mechanism, randomness(seed)
    layout = mechanism.layout
    _check_request(layout, rows, out, force, [table, *([] if book is None else [book.name])])
    if book is None or request_id is None or not book.statement().answered(request_id):
        table = readable_twice(table)
        _check_table(table, preview, options, fit_check, no_person)
    formats = {name: each.date_format for name, each in layout.schema.columns.items() if each.date_format}

    def produce() -> bytes:
        stated = (options or ReadOptions()).over(layout.schema.file.options())
        frame, names, dialect = before_noise(
            lambda: (
                read_private(table, layout.schema, layout.read, options),
                public_headings(table, layout.schema, stated),
                private_dialect(table, stated),
            )
        )
        answer = synthesised(mechanism, frame, source, rows, dialect)
        ordered = answer.frame[[name for name in names if name in answer.frame.columns]]
        return encode_answer(replace(answer, frame=ordered, date_formats=formats))

    guarantee, most = replace(preview.guarantee, rehearsal=source.rehearsal), mechanism.allowance.max_rows
    if book is None:
        return _delivered(SyntheticTable(decode_answer(produce()), guarantee, most), None, out, force)
    name = Path(table).name if isinstance(table, str | os.PathLike) else "a frame"
    details = {**preview.charge.details, "table": name}
    charge = replace(preview.charge, details=details, rehearsal=source.rehearsal)
    receipt = resuming(book).release(charge, produce, request_id)
    # A retry may spell its dates otherwise, as it may ask for another number of rows.
    answer = replace(resized(decode_answer(receipt.answer), rows), date_formats=formats)
    return _delivered(
        SyntheticTable(answer, guarantee, most, receipt.entry, receipt.replayed), book, out, force
    )


def more_rows(
    ledger: PathLike | Ledger,
    entry: int,
    *,
    rows: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> SyntheticTable:
    """Draw `rows` from the synthetic table that `entry` of `ledger` paid for. It is free, and needs no data.

    Without `rows`, or with the same number, it gives the rows of the first time. `out` is a file to write
    them to, and `force` replaces one.

    Example:

        >>> more_rows("budget.db", 2, rows=1_000_000, out="many.parquet")
    """
    book = open_ledger(ledger)
    stored = book.answer(entry)
    (charge,) = (each.charge for each in book.statement().paid if each.number == entry)
    cost = None if charge is None else charge.under(book.adjacency)
    if charge is None or cost is None or charge.details.get("kind") != KIND:
        raise InputError(f"Entry {entry} of {book.name} did not pay for a synthetic table.")
    answer = decode_answer(stored)
    _check_request(answer.layout, rows, out, force, [book.name])
    guarantee = Guarantee(float(cost.epsilon), float(cost.delta), book.adjacency, charge.unit)
    result = SyntheticTable(resized(answer, rows), guarantee, charge.details["max_rows"], entry, True)
    return _delivered(result, book, out, force)


def synthesised(
    mechanism: Mechanism,
    frame: pl.DataFrame,
    source: Randomness,
    rows: int | None = None,
    dialect: Dialect | None = None,
    curator: Curator | None = None,
) -> Answer:
    """The whole mechanism, on a table that was read privately. An attack may bring its own `curator`."""
    layout, random = mechanism.layout, simulator(source.below(2**128), "synthetic rows")
    measurements, fitted = mechanism.run(
        curator or Curator(frame, layout, mechanism.allowance, source), random
    )
    count = rows or min(measurements.rows, limits.CELLS.most // _width(layout))
    drawn = drawn_rows(layout, measurements.codings, fitted, count, random)
    return Answer(layout, measurements, fitted, drawn, dialect or Dialect())


def resized(answer: Answer, rows: int | None) -> Answer:
    """Another number of rows from the same fit. The same number always gives the same rows."""
    if rows is None or rows == answer.frame.height:
        return answer
    random = simulator(rows, "more rows")
    drawn = drawn_rows(answer.layout, answer.measurements.codings, answer.fitted, rows, random)
    return replace(answer, frame=drawn[answer.frame.columns])


def check_rows(layout: Layout, rows: int | None) -> None:
    if rows is not None:
        limits.CELLS.check(checks.whole("rows", rows, least=1) * _width(layout), "Ask for fewer rows.")


def warn_if_too_small(preview: GenerationPreview) -> None:
    if preview.too_small:
        _log.warning(
            "The schema states %s people, and this ε needs about %s to show how columns go together. "
            "Raise ε, or drop columns.",
            f"{preview.mechanism.layout.schema.people:,}",
            f"{preview.people_needed:,}",
        )


def _delivered(
    result: SyntheticTable, book: Ledger | None, out: PathLike | None, force: bool
) -> SyntheticTable:
    if not result.fits:
        _log.warning("The rows do not agree with the measurements. They are still private, but may mislead.")
    if out is not None:
        with saying_what_is_kept(None if book is None else answer_kept(book.name, result.entry)):
            write_rows(result, out, force=force)
    return result


def _width(layout: Layout) -> int:
    return len(layout.modelled) + len(layout.made_up)


def _check_request(
    layout: Layout, rows: int | None, out: PathLike | None, force: bool, inputs: Sequence[object]
) -> None:
    check_rows(layout, rows)
    if out is not None:
        target = check_table_output(out, force=force).resolve()
        if any(isinstance(each, str | os.PathLike) and target == Path(each).resolve() for each in inputs):
            raise InputError(
                f"{out} is the table or the ledger itself, which would be lost. Give another name."
            )


def _check_table(
    table: TableSource,
    preview: GenerationPreview,
    options: ReadOptions | None,
    fit_check: bool,
    no_person: bool,
) -> None:
    layout = preview.mechanism.layout
    schema = layout.schema
    if fit_check:
        check_fit(table, schema, layout.modelled, options, no_person=no_person)
        found = headings(table, schema, (options or ReadOptions()).over(schema.file.options()))
        if unknown := [name for name in found if name not in schema.columns]:
            _log.warning("Columns that the schema does not describe are left out: %s.", ", ".join(unknown))
    check_private(table, schema, layout.read, options)
    warn_if_too_small(preview)
