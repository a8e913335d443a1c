"""Releasing a bulletin: check, charge once, measure, store the answer, write the workbook."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency
from leakspan.core.options import option
from leakspan.core.randomness import randomness
from leakspan.ledger.accidents import answer_kept, saying_what_is_kept
from leakspan.ledger.book import Ledger, open_ledger, resuming
from leakspan.statistics.bulletins.completeness import check_complete
from leakspan.statistics.bulletins.measuring import Tables, measure
from leakspan.statistics.bulletins.mechanism import BulletinMechanism
from leakspan.statistics.bulletins.notes import Language
from leakspan.statistics.bulletins.preview import BulletinPreview, preview_bulletin
from leakspan.statistics.bulletins.results import Bulletin, decode_bulletin, encode_bulletin
from leakspan.statistics.bulletins.statements import StatementSource
from leakspan.statistics.bulletins.workbook import check_workbook_name, write_workbook
from leakspan.statistics.fitting import fitted, require_paired
from leakspan.statistics.release import check_output, table_name
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines.opening import EngineSource
from leakspan.tables.schema import SchemaSource
from leakspan.tables.table import TableSource


def bulletin(
    table: EngineSource,
    statements: StatementSource,
    *,
    schema: SchemaSource,
    epsilon: float,
    delta: float | None = None,
    ledger: PathLike | Ledger | None = None,
    adjacency: Adjacency | str | None = None,
    max_groups: int = 1,
    max_rows: int = 1,
    choose_limits: bool = False,
    choose_bounds: bool = False,
    non_negative: bool = False,
    incomplete: Sequence[str] = (),
    group_size: int | None = None,
    lookup: Mapping[str, TableSource] | None = None,
    also: Mapping[str, EngineSource] | None = None,
    also_schema: Mapping[str, SchemaSource] | None = None,
    request_id: str | None = None,
    options: ReadOptions | None = None,
    out: PathLike | None = None,
    language: str = "en",
    force: bool = False,
    seed: int | None = None,
    fit_check: bool = True,
    no_person: bool = False,
) -> Bulletin:
    """Publish many tables under one `epsilon` and one charge. Their totals agree.

    - `statements`: a file of SELECTs that end in `;`, each after a line `-- name: NAME` and perhaps
      `-- weight: W`. Or the text of such a file, or a mapping from names to SQL.
    - `delta`: above 0. By default, a third of the ledger's, times the share of its ε that is spent here.
    - `max_groups`, `max_rows`: a person weighs at most their product, in rows. Quantiles, counts of people
      and tables whose keys are not public apply each, as `query` does.
    - `choose_limits`: spend a little of the budget to choose those limits from the table.
    - `choose_bounds`: likewise, to narrow the bounds of the values that are added up or ranked.
    - `non_negative`: give the nearest figures that are not negative and still add up.
    - `incomplete`: key columns in which some cells are missing. Tables by them leave those rows out.
    - `out`, `language`, `force`: an Excel workbook to write, in "en" or "fr", and whether to replace one.

    `table`, `schema`, `ledger`, `adjacency`, `group_size`, `lookup`, `also`, `also_schema`, `request_id`,
    `options`, `seed`, `fit_check` and `no_person` mean what they do in `query`.

    Example:

        >>> result = bulletin("bank.csv", "tables.sql", schema="bank.toml", ledger="bank.ledger", epsilon=2)
        >>> print(result.tables["jobs"].to_frame())
    """
    book = None if ledger is None else open_ledger(ledger)
    try:
        require_paired(also, also_schema)
        preview = preview_bulletin(
            statements,
            schema=schema,
            epsilon=epsilon,
            delta=delta,
            ledger=book,
            adjacency=adjacency,
            max_groups=max_groups,
            max_rows=max_rows,
            choose_limits=choose_limits,
            choose_bounds=choose_bounds,
            non_negative=non_negative,
            incomplete=incomplete,
            group_size=group_size,
            lookup=lookup,
            also_schema=also_schema,
        )
    except InputError as error:
        if book is not None:
            book.record_refusal(f"Bulletin: {statements}", str(error))
        raise
    return release_bulletin(
        table,
        preview,
        ledger=book,
        also=also,
        request_id=request_id,
        options=options,
        out=out,
        language=language,
        force=force,
        seed=seed,
        fit_check=fit_check,
        no_person=no_person,
    )


def release_bulletin(
    table: EngineSource,
    preview: BulletinPreview,
    *,
    ledger: PathLike | Ledger | None = None,
    also: Mapping[str, EngineSource] | None = None,
    request_id: str | None = None,
    options: ReadOptions | None = None,
    out: PathLike | None = None,
    language: str = "en",
    force: bool = False,
    seed: int | None = None,
    fit_check: bool = True,
    no_person: bool = False,
) -> Bulletin:
    """Run on `table` exactly the bulletin that `preview` priced, and charge it to the `ledger`.

    `also`, `request_id`, `options`, `out`, `language`, `force`, `seed`, `fit_check` and `no_person` mean what
    they do in `bulletin`.

    Example:

        >>> preview = preview_bulletin("tables.sql", schema="bank.toml", ledger="bank.ledger", epsilon=2)
        >>> result = release_bulletin("bank.csv", preview, ledger="bank.ledger", out="tables.xlsx")
    """
    if ledger is None and seed is None:
        raise InputError(
            f"A release must be charged: give a {option('ledger')}. To rehearse without one, give a "
            f"{option('seed')}."
        )
    spoken = checks.choice("language", language, Language)
    if out is not None:
        check_workbook_name(out)
        for each in (table, *(also or {}).values()):
            check_output(out, each, force)
    book = None if ledger is None else open_ledger(ledger)
    if book is not None and book.adjacency is not preview.guarantee.adjacency:
        raise InputError(
            f"The bulletin was priced under {preview.guarantee.adjacency} adjacency, unlike the ledger."
        )
    mechanism, source, name = preview.mechanism, randomness(seed), table_name(table)
    # A stored answer needs no table.
    if book is None or request_id is None or not book.statement().answered(request_id):
        table, also = fitted(
            table, also, mechanism.queries, options, fit_check=fit_check, no_person=no_person
        )
        if fit_check:
            check_keys(table, mechanism, options)
        _check_columns(Tables(table, options, also), mechanism)

    def produce() -> bytes:
        return encode_bulletin(measure(mechanism, Tables(table, options, also), source))

    guarantee, renewal = replace(preview.guarantee, rehearsal=source.rehearsal), None
    if book is None:
        result = Bulletin(decode_bulletin(produce()), guarantee, preview)
    else:
        details = {**preview.charge.details, "table": name}
        charge = replace(preview.charge, details=details, rehearsal=source.rehearsal)
        receipt = resuming(book).release(charge, produce, request_id)
        result = Bulletin(
            decode_bulletin(receipt.answer), guarantee, preview, receipt.entry, receipt.replayed
        )
        renewal = book.statement().renewal
    if out is not None:
        with saying_what_is_kept(None if book is None else answer_kept(book.name, result.entry)):
            write_workbook(result.answer, guarantee, renewal, out, spoken, force=force)
    return result


def check_keys(table: EngineSource, mechanism: BulletinMechanism, options: ReadOptions | None) -> None:
    """The bulletin's own part of the fit check."""
    assumed = (each for joint in mechanism.planned.joints.values() for each in joint.assumed)
    check_complete(table, mechanism.schema, assumed, options)


def _check_columns(tables: Tables, mechanism: BulletinMechanism) -> None:
    """Open the tables, which touches no row, so that a wrong path or column costs nothing."""
    seen: set[tuple[str, str]] = set()
    for plan in (*(joint.plan for joint in mechanism.planned.joints.values()), *mechanism.plans):
        read = {(name, column) for name, (_, columns) in plan.tables.items() for column in ("", *columns)}
        if not read <= seen:
            tables.read(plan, lambda rows: None)
            seen |= read
