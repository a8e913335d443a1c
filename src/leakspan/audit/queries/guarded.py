"""A query that is attacked first, and released only if the attack finds nothing wrong."""

from collections.abc import Mapping
from dataclasses import dataclass

from leakspan.audit.confirming import confirmed
from leakspan.audit.queries.floor import QueryFloor, attack_query
from leakspan.core.files import PathLike
from leakspan.core.results import Result
from leakspan.ledger.book import Ledger
from leakspan.statistics.preview import QueryPreview
from leakspan.statistics.release import release_query
from leakspan.statistics.results import QueryResult
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines.opening import EngineSource


@dataclass(frozen=True, eq=False)
class AttackedQuery(Result):
    """The `floor` that the attack reached on the `preview`, and the `result`: None if it was withheld."""

    preview: QueryPreview
    floor: QueryFloor
    result: QueryResult | None


def attack_then_release(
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
) -> AttackedQuery:
    """Attack the query of `preview` on made-up tables, then answer it on `table`.

    A floor above the ceiling, four times in a row, points to a bug. Then `table` is not read, `ledger` is not
    charged and nothing is written to `out`. The attack sees no data, so that decision reveals nothing.
    `request_id`, `options`, `force`, `seed`, `fit_check`, `no_person` and `also` are as in `release_query`.

    Example:

        >>> preview = preview_query("SELECT COUNT(*) FROM data", schema=schema, ledger=ledger, epsilon=0.5)
        >>> attacked = attack_then_release("applicants.csv", preview, ledger=ledger)
    """
    floor = confirmed(
        lambda own: attack_query(preview, seed=own), lambda found: found.span.contradicted, seed
    )
    if floor.span.contradicted:
        return AttackedQuery(preview, floor, None)
    result = release_query(
        table,
        preview,
        ledger=ledger,
        request_id=request_id,
        options=options,
        out=out,
        force=force,
        seed=seed,
        fit_check=fit_check,
        no_person=no_person,
        also=also,
    )
    return AttackedQuery(preview, floor, result)
