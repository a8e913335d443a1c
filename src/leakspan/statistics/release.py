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
from leakspan.ledger.statement import Status
from leakspan.statistics.aggregates import aggregating
from leakspan.statistics.finishing import finish
from leakspan.statistics.fitting import fitted, require_paired
from leakspan.statistics.noising import ALPHA, add_noise
from leakspan.statistics.options import NoiseChoice
from leakspan.statistics.preview import QueryPreview, preview_query
from leakspan.statistics.results import QueryResult, decode_answer, encode_answer
from leakspan.statistics.shuffling import draw_salt
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines.opening import EngineSource
from leakspan.tables.engines.sources import PostgresTable, SparkTable
from leakspan.tables.schema import SchemaSource
from leakspan.tables.table import TableSource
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
    lookup: Mapping[str, TableSource] | None = None,
    also: Mapping[str, EngineSource] | None = None,
    also_schema: Mapping[str, SchemaSource] | None = None,
) -> QueryResult:
    """Answer a SELECT with differential privacy, and charge it to the ledger.

    - `table`: a file, a frame, a `PostgresTable`, a `SparkTable` or a Spark DataFrame.
    - `sql`: one SELECT of keys and aggregates, which calls the table `data`.
    - `schema`: the public facts about the table, or their file.
    - `ledger`: the ledger that pays, or its path or URL.
    - `adjacency`: "add-remove" or "substitute". By default it is the ledger's.
    - `epsilon`: the cost of the whole query.
    - `accuracy`: instead of `epsilon`, the half-width wanted of every figure's interval, or of those it
      names.
    - `delta`: pays for selecting keys that are not public, and for Gaussian noise.
    - `max_groups`, `max_rows`: a person counts in at most so many groups, and for so many rows in each.
    - `clamp_totals`: a sum clamps each person's total in a group, instead of scaling their rows down.
    - `noise`: "laplace", "gaussian", or "auto": Gaussian if a `delta` is given and its intervals are
      narrower.
    - `group_size`: the rows per group at which the errors of means, spreads and quantiles are forecast.
    - `simultaneous`: make all the intervals hold together at 95 %.
    - `request_id`: a name for the request. A retry with the same one gets the stored answer, for free.
    - `options`: how to read the file, overriding the schema's `[file]`.
    - `out`, `force`: a file to write the answer to, and whether to replace one that exists.
    - `seed`: makes the noise repeatable. That is a rehearsal, which carries no guarantee and needs no ledger.
    - `fit_check`: check first that a local table fits the schema. That looks at its cells without noise, so a
      service must turn it off.
    - `no_person`: state that each row is a different person, though an identifier repeats.
    - `lookup`: public tables that the SQL may join, by name.
    - `also`, `also_schema`: other private tables about the same people, and their schemas, by name. The SQL
      joins them on the person.

    Example:

        >>> sql = "SELECT region, AVG(income) AS income FROM data GROUP BY region"
        >>> result = query("bank.csv", sql, schema="bank.toml", ledger="bank.ledger", epsilon=0.5)
        >>> print(result.to_frame())
    """
    book = None if ledger is None else open_ledger(ledger)
    try:
        require_paired(also, also_schema)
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
            lookup=lookup,
            also_schema=also_schema,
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
        also=also,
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
    also: Mapping[str, EngineSource] | None = None,
) -> QueryResult:
    """Run on `table` exactly the query that `preview` priced, and charge it to the `ledger`.

    `request_id`, `options`, `out`, `force`, `seed`, `fit_check`, `no_person` and `also` mean what they do in
    `query`.

    Example:

        >>> preview = preview_query(sql, schema="bank.toml", ledger="bank.ledger", epsilon=0.5)
        >>> result = release_query("bank.csv", preview, ledger="bank.ledger")
    """
    if ledger is None and seed is None:
        raise InputError(
            f"A release must be charged: give a {option('ledger')}. To rehearse without one, give a "
            f"{option('seed')}."
        )
    if out is not None:
        for each in (table, *(also or {}).values()):
            check_output(out, each, force)
    book = None if ledger is None else open_ledger(ledger)
    if book is not None and book.adjacency is not preview.guarantee.adjacency:
        raise InputError(
            f"The query was priced under {preview.guarantee.adjacency} adjacency, unlike the ledger."
        )
    if book is not None and preview.earlier is not None:
        # With no id, a request is known only if it was interrupted: it then takes over its charge.
        attempts = (each for each in book.statement().paid if each.request_id == request_id)
        interrupted = (Status.UNANSWERED, preview.sql)
        preview = preview.as_paid(
            each.charge for each in attempts if request_id or (each.status, each.description) == interrupted
        )
    mechanism, source, parsed = preview.mechanism, randomness(seed), preview.mechanism.query
    # A stored answer needs no table, so it can be fetched while the engine is down.
    stored = book is not None and request_id is not None and book.statement().answered(request_id)
    if not stored:
        table, also = fitted(table, also, [parsed], options, fit_check=fit_check, no_person=no_person)
    salt = draw_salt(source)

    with ExitStack() as closing:
        readings = [
            closing.enter_context(
                aggregating(table, part.plan, part.bounding, part.sources, options, salt, also)
            )
            for part in ([] if stored else mechanism.parts)
        ]

        def answer() -> bytes:
            exact = before_noise(lambda: [read() for read in readings])
            together = preview.simultaneous
            alpha = parsed.quantile_alpha(ALPHA, together)
            noisy = [
                add_noise(part, each, source, simultaneous=together, alpha=alpha)
                for part, each in zip(mechanism.parts, exact, strict=True)
            ]
            return encode_answer(finish(mechanism, noisy, simultaneous=together), parsed.headings)

        guarantee = replace(preview.guarantee, rehearsal=source.rehearsal)
        if book is None:
            result = QueryResult(decode_answer(answer(), parsed.headings), guarantee, preview)
        else:
            charge = replace(
                preview.charge,
                details={**preview.charge.details, "table": table_name(table)},
                rehearsal=source.rehearsal,
            )
            receipt = resuming(book).release(charge, answer, request_id)
            rows = decode_answer(receipt.answer, parsed.headings)
            result = QueryResult(rows, guarantee, preview, receipt.entry, receipt.replayed)
    if out is not None:
        frame = result.to_frame()
        with saying_what_is_kept(None if book is None else answer_kept(book.name, result.entry)):
            write_table(frame.with_columns(rehearsal=True) if source.rehearsal else frame, out, force=force)
    return result


def check_output(out: PathLike, table: EngineSource, force: bool) -> None:
    target = check_table_output(out, force=force)
    if isinstance(table, str | os.PathLike) and target.resolve() == Path(table).resolve():
        raise InputError(f"{out} is the table itself, which would be lost. Give another name.")


def table_name(table: EngineSource) -> str:
    if isinstance(table, PostgresTable):
        return table.table
    if isinstance(table, SparkTable):
        return Path(table.path).name
    return Path(table).name if isinstance(table, str | os.PathLike) else "a frame"
