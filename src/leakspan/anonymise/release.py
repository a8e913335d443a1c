"""`anonymise`: from a table to a release that has been measured, shuffled and written."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from leakspan.anonymise.distributions import distributions, warn_of_missing_codes
from leakspan.anonymise.export import check_hierarchy_folder, write_hierarchies
from leakspan.anonymise.hierarchy import Hierarchy, HierarchySource
from leakspan.anonymise.inputs import gather_hierarchies
from leakspan.anonymise.measures import Measures
from leakspan.anonymise.models import DEFAULT_WORK, Distance, Diversity, Labels, Method, Metric, Requirements
from leakspan.anonymise.places import open_to_release
from leakspan.anonymise.pseudonyms import load_key
from leakspan.anonymise.publication import Destination, Rows, exposed_identifiers
from leakspan.anonymise.recoding import Damage, damage
from leakspan.anonymise.roles import Names, Roles, stated_roles
from leakspan.anonymise.solving import Problem, TradeOffPoint, solve, trade_off
from leakspan.anonymise.tally import Tally, sums
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.randomness import randomness
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import SchemaSource, load_schema

if TYPE_CHECKING:
    from leakspan.tables.engines.opening import EngineSource


@dataclass(frozen=True, eq=False)
class Anonymisation(Damage):
    """Only `table` may leave. The rest is internal evidence: it describes the input too.

    `levels` is empty for local recoding. `optimal` says that no full-domain generalisation is better;
    when the search was cut short, none has a metric below `lower_bound`. `before` and `after` are both
    measured against the input's distributions. `exposed_identifiers` look like direct identifiers, and the
    release spells them out; `linked_by` are released, and tie several rows of one person together.
    `commonest` is the commonest label of each quasi-identifier.
    """

    _rows: Rows | None = field(repr=False)
    out: PathLike | None
    roles: Roles
    required: Requirements
    method: Method
    metric: Metric
    labels: Labels
    allowed_suppressed_rows: int
    hierarchies: Mapping[str, Hierarchy]
    levels: Mapping[str, int]
    optimal: bool
    lower_bound: float | None
    nodes: int | None
    before: Measures
    after: Measures
    commonest: Mapping[str, str]
    trade_off: tuple[TradeOffPoint, ...]
    exposed_identifiers: tuple[str, ...]
    linked_by: tuple[str, ...]
    rehearsal: bool

    @property
    def table(self) -> pl.DataFrame:
        """The release, unless an engine wrote it."""
        return rows_of(self).frame


def rows_of(result: Anonymisation) -> Rows:
    """The release with the spelling of its cells, for a plan to write later."""
    if result._rows is None:
        raise InputError(f"This release was written by an engine, not in memory. Read it from {result.out}.")
    return result._rows


def anonymise(
    table: "EngineSource",
    *,
    k: int,
    qi: Names = (),
    sensitive: Names = (),
    keep: Names = (),
    drop: Names = (),
    pseudonymise: Names = (),
    key: bytes | PathLike | None = None,
    person: str | None = None,
    no_person: bool = False,
    schema: SchemaSource | None = None,
    l: float | None = None,  # noqa: E741
    l_kind: Diversity | str = "distinct",
    c: float | None = None,
    t: float | None = None,
    t_distance: Distance | str = "equal",
    count_missing: bool = False,
    method: Method | str = "optimal",
    metric: Metric | str = "loss",
    suppress: float = 0.05,
    labels: Labels | str | None = None,
    hierarchies: Mapping[str, HierarchySource] | None = None,
    work: float = DEFAULT_WORK,
    compare_k: Iterable[int] = (),
    options: ReadOptions | None = None,
    out: PathLike | None = None,
    export_hierarchies: PathLike | None = None,
    seed: int | None = None,
    force: bool = False,
) -> Anonymisation:
    """Generalise the quasi-identifiers until every class meets k, and l and t where asked.

    Every column needs a role, from the arguments or the schema. `Infeasible` says why a request cannot
    be met. The guarantee is a property of the table, checked by measuring it; it is no ε.

    - `table`: one that lies in PostgreSQL, on Spark or in a large Parquet file stays there. Its engine
      writes the release to `out`: a table of the same database, or a Parquet path.
    - `person`: count the people in this column, not rows. Without it, a table whose key repeats is refused.
    - `no_person`: state that each row is a different person, though a key repeats.
    - `key`: bytes or a file, for pseudonyms that stay the same; by default a fresh key, which is lost.
    - `suppress`: the share of rows that the optimal method may leave out.
    - `labels`: what the local method writes: "ranges" (the default), "hierarchy" or "means".
    - `hierarchies`: files or lines in ARX's format. Other columns get automatic ones.
    - `work`: the search stops after reading so many million distinct rows.
    - `compare_k`: other values of k to solve for, into `trade_off`.
    - `seed`: makes the shuffle and a fresh key repeatable, and so undoable: a rehearsal.
    """
    required = Requirements(
        k,
        l,
        checks.choice("l_kind", l_kind, Diversity),
        c,
        t,
        checks.choice("t_distance", t_distance, Distance),
    )
    method, metric = checks.choice("method", method, Method), checks.choice("metric", metric, Metric)
    style = _style(labels, method)
    suppress, work = checks.share("suppress", suppress, one=False), checks.positive("work", work)
    other_ks = {checks.whole("compare_k", other, least=1) for other in compare_k}
    facts = None if schema is None else load_schema(schema)
    if facts is not None:
        facts.require_checked()
    stated = {"qi": qi, "sensitive": sensitive, "keep": keep, "drop": drop, "pseudonymise": pseudonymise}
    roles = stated_roles(stated, person, facts, no_person=no_person)
    _check_request(required, roles, key)
    target = None if out is None else Destination(os.fspath(out), force)
    if export_hierarchies is not None:
        check_hierarchy_folder(export_hierarchies, force=force, spared=(table, out, key, schema))
    source = randomness(seed)
    secret = load_key(key, source)

    with open_to_release(table, options, facts, roles, target) as place:
        roles = place.settled(roles)
        counted = place.tally(roles)
        if not count_missing:
            warn_of_missing_codes(counted)
        distance = required.t_distance
        trees = gather_hierarchies(counted, hierarchies or {}, facts, generalised=roles.qi, distance=distance)
        references = distributions(counted, distance, trees, count_missing=count_missing)
        problem = Problem(counted, trees, references, required, method, metric, style, suppress, work)
        recoding, optimum = solve(problem)
        points = trade_off(problem, sorted(other_ks - {k}))
        release = place.publish(problem, recoding, roles, key=secret, source=source)

    cost, after = damage(counted, recoding, release.tally), release.measures
    own = (TradeOffPoint(k, cost.loss, after.mean_risk, cost.suppressed_rows),) if other_ks else ()
    if export_hierarchies is not None:
        write_hierarchies(trees, export_hierarchies, force=force)
    return Anonymisation(
        **vars(cost),
        _rows=release.rows,
        out=out,
        roles=roles,
        required=required,
        method=method,
        metric=metric,
        labels=style,
        allowed_suppressed_rows=problem.allowed,
        hierarchies=trees,
        levels={} if optimum is None else optimum.levels,
        optimal=optimum is not None and optimum.proved,
        lower_bound=None if optimum is None else min(optimum.lower_bound, getattr(cost, metric)),
        nodes=None if optimum is None else optimum.nodes,
        before=problem.measure(counted),
        after=after,
        commonest={name: _commonest(release.tally, name) for name in roles.qi},
        trade_off=tuple(sorted(points + own, key=lambda point: point.k)),
        exposed_identifiers=exposed_identifiers(roles, counted, release),
        linked_by=release.linked_by,
        rehearsal=source.rehearsal,
    )


def _style(labels: Labels | str | None, method: Method) -> Labels:
    if labels is None:
        return Labels.RANGES if method is Method.LOCAL else Labels.HIERARCHY
    style = checks.choice("labels", labels, Labels)
    if method is Method.OPTIMAL and style is not Labels.HIERARCHY:
        raise InputError(f"Only local recoding writes {style}. Add --method local.")
    return style


def _check_request(required: Requirements, roles: Roles, key: object) -> None:
    if required.about_values and not roles.sensitive:
        raise InputError("l and t protect sensitive columns, and none is named. Give --sensitive.")
    if key is not None and not roles.pseudonymise:
        raise InputError("A key is given, but no column to use it on. Give --pseudonymise.")


def _commonest(table: Tally, name: str) -> str:
    column = table.columns[name]
    present = column.values.drop_nulls()
    rows = sums(column.codes, table.counts)[: len(present)]
    return str(present[int(rows.argmax())]) if len(present) else ""
