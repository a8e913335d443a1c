"""Releasing a query: check, charge, read, add noise, store the answer."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency
from leakspan.core.options import option
from leakspan.core.randomness import randomness
from leakspan.ledger.accidents import answer_kept, before_noise, saying_what_is_kept
from leakspan.ledger.book import Ledger, open_ledger, resuming
from leakspan.statistics.aggregates import aggregating
from leakspan.statistics.finishing import finish
from leakspan.statistics.noising import add_noise
from leakspan.statistics.options import NoiseChoice
from leakspan.statistics.preview import QueryPreview, preview_query
from leakspan.statistics.results import QueryResult, decode_answer, encode_answer
from leakspan.statistics.shuffling import draw_salt
from leakspan.tables.detection.fit import check_fit, readable_twice
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines.opening import EngineSource
from leakspan.tables.engines.sources import PostgresTable, SparkTable
from leakspan.tables.schema import SchemaSource
from leakspan.tables.write import check_table_output, write_table


def query(
    table: EngineSource,
    sql: str,
    *,
    schema: SchemaSource,
    ledger: PathLike | Ledger | None = None,
    adjacency: Adjacency | str | None = None,
    epsilon: float | None = None,
    accuracy: float | Mapping[str, float] | None = None,
    delta: float | None = None,
    max_groups: int = 1,
    max_rows: int = 1,
    clamp_totals: bool = False,
    noise: NoiseChoice | str = NoiseChoice.AUTO,
    group_size: int | None = None,
    simultaneous: bool = False,
    request_id: str | None = None,
    options: ReadOptions | None = None,
    out: PathLike | None = None,
    force: bool = False,
    seed: int | None = None,
    fit_check: bool = True,
    no_person: bool = False,
) -> QueryResult:
    """Answer a SELECT on the table `data` with differential privacy, and charge it to the ledger.

    `table` is a file, a frame, a `PostgresTable`, a `SparkTable` or a Spark DataFrame. `epsilon` is the cost
    of the whole query. Instead of it, `accuracy` asks for the half-width of every figure's interval, or of
    the columns that it names. `delta` pays for selecting keys that are not public, and for Gaussian noise.

    A person counts in at most `max_groups` groups, and for at most `max_rows` rows in each. With
    `simultaneous`, all the intervals hold together at 95 %. A retry with the same `request_id` is free.

    A local table must first pass the fit check, which looks at its cells without noise: a service turns it
    off with `fit_check=False`. `no_person` says that each row is a person, though an identifier repeats.

    With a `seed` and an `adjacency` in place of the ledger, it is a rehearsal that carries no guarantee.
    """
    book = None if ledger is None else open_ledger(ledger)
    try:
        preview = preview_query(
            sql,
            schema=schema,
            ledger=book,
            adjacency=adjacency,
            epsilon=epsilon,
            accuracy=accuracy,
            delta=delta,
            max_groups=max_groups,
            max_rows=max_rows,
            clamp_totals=clamp_totals,
            noise=noise,
            group_size=group_size,
            simultaneous=simultaneous,
        )
    except InputError as error:
        if book is not None:
            book.record_refusal(str(sql), str(error))
        raise
    return release_query(
        table,
        preview,
        ledger=book,
        request_id=request_id,
        options=options,
        out=out,
        force=force,
        seed=seed,
        fit_check=fit_check,
        no_person=no_person,
    )


def release_query(
    table: EngineSource,
    preview: QueryPreview,
    *,
    ledger: PathLike | Ledger | None = None,
    request_id: str | None = None,
    options: ReadOptions | None = None,
    out: PathLike | None = None,
    force: bool = False,
    seed: int | None = None,
    fit_check: bool = True,
    no_person: bool = False,
) -> QueryResult:
    """Release exactly what `preview_query` priced. The options are those of `query`."""
    if ledger is None and seed is None:
        raise InputError(
            f"A release must be charged: give a {option('ledger')}. To rehearse without one, give a "
            f"{option('seed')}."
        )
    if out is not None:
        _check_output(out, table, force)
    book = None if ledger is None else open_ledger(ledger)
    if book is not None and book.adjacency is not preview.guarantee.adjacency:
        raise InputError(
            f"The query was priced under {preview.guarantee.adjacency} adjacency, unlike the ledger."
        )
    mechanism, source = preview.mechanism, randomness(seed)
    # A stored answer needs no table, so it can be fetched while the engine is down.
    stored = book is not None and request_id is not None and book.statement().answered(request_id)
    if fit_check and not stored:
        table = readable_twice(table)
        check_fit(table, mechanism.plan.schema, mechanism.plan.columns, options, no_person=no_person)
    reading = aggregating(
        table, mechanism.plan, mechanism.bounding, mechanism.sources, options, draw_salt(source)
    )

    with ExitStack() as closing:
        if not stored:
            read = closing.enter_context(reading)

        def answer() -> bytes:
            noisy = add_noise(mechanism, before_noise(read), source, simultaneous=preview.simultaneous)
            return encode_answer(finish(mechanism, noisy))

        guarantee = replace(preview.guarantee, rehearsal=source.rehearsal)
        if book is None:
            result = QueryResult(decode_answer(answer(), mechanism.plan), guarantee, preview)
        else:
            details = {**preview.charge.details, "table": _table_name(table)}
            charge = replace(preview.charge, details=details, rehearsal=source.rehearsal)
            receipt = resuming(book).release(charge, answer, request_id)
            rows = decode_answer(receipt.answer, mechanism.plan)
            result = QueryResult(rows, guarantee, preview, receipt.entry, receipt.replayed)
    if out is not None:
        frame = result.to_frame()
        with saying_what_is_kept(None if book is None else answer_kept(book.name, result.entry)):
            write_table(frame.with_columns(rehearsal=True) if source.rehearsal else frame, out, force=force)
    return result


def _check_output(out: PathLike, table: EngineSource, force: bool) -> None:
    target = check_table_output(out, force=force)
    if isinstance(table, str | os.PathLike) and target.resolve() == Path(table).resolve():
        raise InputError(f"{out} is the table itself, which would be lost. Give another name.")


def _table_name(table: EngineSource) -> str:
    if isinstance(table, PostgresTable):
        return table.table
    if isinstance(table, SparkTable):
        return Path(table.path).name
    return Path(table).name if isinstance(table, str | os.PathLike) else "a frame"
