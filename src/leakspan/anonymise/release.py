"""`anonymise`: from a table to a release that has been measured, shuffled and written."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from leakspan.anonymise.distributions import distributions, warn_of_missing_codes
from leakspan.anonymise.exposure import AsReleased
from leakspan.anonymise.hierarchy import Hierarchy, HierarchySource, check_hierarchy_folder, write_hierarchies
from leakspan.anonymise.inputs import gather_hierarchies
from leakspan.anonymise.measures import Measures
from leakspan.anonymise.models import DEFAULT_WORK, Distance, Diversity, Labels, Method, Metric, Requirements
from leakspan.anonymise.places import open_to_release
from leakspan.anonymise.postcodes import REGIONS
from leakspan.anonymise.pseudonyms import load_key
from leakspan.anonymise.publication import Destination, Rows, exposed_identifiers
from leakspan.anonymise.recipe import check_recipe_request, read_recipe, recipe_of, write_recipe
from leakspan.anonymise.recoding import Damage, damage
from leakspan.anonymise.roles import Names, Roles, stated_roles
from leakspan.anonymise.solving import Problem, TradeOffPoint, solve, trade_off
from leakspan.anonymise.steering import LevelRange, steering_of
from leakspan.anonymise.stored_classes import stored_classes
from leakspan.anonymise.tally import Tally, sums
from leakspan.anonymise.treatments import Action, Rules, Treatment, treatments_of
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.options import option
from leakspan.core.randomness import randomness
from leakspan.core.results import Result
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import SchemaSource, country_code, load_schema

if TYPE_CHECKING:
    from leakspan.tables.engines.opening import EngineSource


@dataclass(frozen=True, eq=False)
class Anonymisation(Damage, Result):
    """The result of `anonymise`. Only `table` may be released: the rest describes the input too.

    - `loss`, `column_losses`, `discernibility`, `suppressed_rows`: what the recoding cost.
    - `out`: where the release was written, if anywhere.
    - `roles`, `required`, `method`, `metric`, `labels`: the request, with its defaults filled in.
    - `allowed_suppressed_rows`: the most rows that could have been left out.
    - `hierarchies`, `levels`: each column's hierarchy and its chosen level. Local recoding has no levels.
    - `optimal`: no full-domain generalisation is better.
    - `lower_bound`: none has a metric below this, even if the search was cut short.
    - `nodes`: the number of full-domain generalisations that there are.
    - `before`, `after`: the measures of the input and of the release, both against the input's distributions.
    - `commonest`: the commonest label of each quasi-identifier.
    - `trade_off`: the loss and the risk at each k that was compared.
    - `exposed_identifiers`: columns that look like direct identifiers, and that the release spells out.
    - `linked_by`: released columns that tie several rows of one person together.
    - `as_released`: the people who stand alone over all that leaves, and over each unchanged column.
    - `gives_back`: for an unchanged column, the generalised ones whose hidden detail it tells.
    - `treatments`: the rules that were applied. `before` and the losses describe the table after them.
    - `taken_for_french`: the postcodes that are released as French regions, though no country was stated.
    - `rows_as_before`: after a recipe of local recoding, the rows that got their earlier class's labels.
    - `rehearsal`: a seed was given, so the shuffle can be undone.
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
    as_released: AsReleased | None = None
    gives_back: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    treatments: tuple[Treatment, ...] = ()
    taken_for_french: tuple[str, ...] = ()
    rows_as_before: int | None = None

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
    treat: Rules | None = None,
    weight_of: Mapping[str, float] | None = None,
    levels: Mapping[str, LevelRange] | None = None,
    country: str | None = None,
    like: PathLike | None = None,
    save_recipe: PathLike | None = None,
    work: float = DEFAULT_WORK,
    compare_k: Iterable[int] = (),
    options: ReadOptions | None = None,
    out: PathLike | None = None,
    export_hierarchies: PathLike | None = None,
    seed: int | None = None,
    force: bool = False,
) -> Anonymisation:
    """Generalise the quasi-identifiers until every equivalence class meets k, and l and t where asked.

    Every column needs a role, from the arguments or the schema. `Infeasible` says why a request cannot be
    met. The guarantee is a property of the table, checked by measuring it; it is not differential privacy.

    - `table`: a path or a frame. One in PostgreSQL, on Spark or in a large Parquet file stays there, and its
      engine writes the release to `out`: a table of the same database, or a Parquet path.
    - `k`: the fewest people that a class may hold.
    - `qi`: the quasi-identifiers, the columns that an outsider could know. They are generalised.
    - `sensitive`: the columns that l and t protect. They are released as they are.
    - `keep`, `drop`, `pseudonymise`: columns to release as they are, to leave out, or to replace by
      pseudonyms.
    - `key`: bytes or a file, for pseudonyms and shifts that stay the same; else a fresh key, which is lost.
    - `person`: count the people in this column, not rows. Without it, a table whose key repeats is refused.
    - `no_person`: state that each row is a different person, though a key repeats.
    - `schema`: a schema or its path, for the roles, types and hierarchies that the arguments leave out.
    - `l`, `l_kind`: the l-diversity of every class: "distinct", "entropy" or "recursive".
    - `c`: the constant of recursive (c, l)-diversity.
    - `t`, `t_distance`: the t-closeness of every class, by the "equal", "ordered" or "hierarchical" distance.
    - `count_missing`: let an empty sensitive cell count as a value. By default it adds no diversity.
    - `method`: "optimal" (one level per column, with suppression) or "local" (each class as far as it needs).
    - `metric`: what to minimise: "loss" or "discernibility".
    - `suppress`: the share of rows that the optimal method may leave out.
    - `labels`: what the local method writes: "ranges" (the default), "hierarchy" or "means".
    - `hierarchies`: for each column, a file, lines or a frame in ARX's format, a mapping from each value to
      its labels, or cut points. Other columns get automatic ones.
    - `treat`: for a column, one rule or several to apply first: "round:100", "clamp:0,5000",
      "bands:18,30,45", "group:{clerk|nurse}", "shift:30" (days, the same for all of a person's dates) or
      "days-since:COLUMN".
    - `weight_of`: how much a quasi-identifier's detail matters; 1 for those not named.
    - `levels`: for a quasi-identifier, its least and greatest level, or its only one. None is an open end.
    - `country`: whose postcodes these are, such as "US". By default the schema's, and else France.
    - `like`: an earlier delivery's recipe, whose method, treatments and labels this table gets. With no
      schema, it also gives the roles that the arguments leave out.
    - `save_recipe`: where to write this delivery's recipe. It lists private values, so keep it internal.
    - `work`: the search stops after reading so many million distinct rows.
    - `compare_k`: other values of k to solve for, into `trade_off`.
    - `options`: how to read the file, where detection is not wanted.
    - `out`: where to write the release.
    - `export_hierarchies`: a folder to write the hierarchies to, for editing.
    - `seed`: makes the shuffle and a fresh key repeatable, and so undoable: a rehearsal.
    - `force`: replace outputs that exist.

    Example:

        >>> result = anonymise("patients.csv", k=5, qi=["age", "sex"], sensitive="diagnosis", drop="name")
        >>> print(result.after.k, result.loss)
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
    style = None if labels is None else checks.choice("labels", labels, Labels)
    suppress, work = checks.share("suppress", suppress, one=False), checks.positive("work", work)
    other_ks = {checks.whole("compare_k", other, least=1) for other in compare_k}
    facts = None if schema is None else load_schema(schema)
    if facts is not None:
        facts.require_checked()
    stated = {"qi": qi, "sensitive": sensitive, "keep": keep, "drop": drop, "pseudonymise": pseudonymise}
    check_recipe_request(like, save_recipe, levels, spared=(table, out, key, schema), force=force)
    recipe = None if like is None else read_recipe(like)
    method, style = (method, _style(style, method)) if recipe is None else recipe.method(method, style)
    if recipe is not None and facts is None:
        stated, person = recipe.completed_roles(stated), person or recipe.person
    roles = stated_roles(stated, person, facts, no_person=no_person)
    if recipe is not None:
        recipe.require_hidden(roles, stated)
        treat, levels = recipe.rules(treat), recipe.levels(roles.qi)
    treatments = treatments_of(treat or {})
    _check_request(required, roles, key, treatments)
    steering = steering_of(weight_of or {}, levels or {}, roles.qi, method, metric)
    country = country_code(country) or (None if facts is None else facts.country)
    target = None if out is None else Destination(os.fspath(out), force)
    if export_hierarchies is not None:
        check_hierarchy_folder(
            export_hierarchies, force=force, spared=(table, out, key, schema, like, save_recipe)
        )
    source = randomness(seed)
    secret = load_key(key, source)

    with open_to_release(table, options, facts, roles, target) as place:
        if treatments:
            place.treat(treatments, roles.person, secret)
        roles = place.settled(roles)
        counted = place.tally(roles)
        if not count_missing:
            warn_of_missing_codes(counted, facts)
        distance = required.t_distance
        given = hierarchies or {}
        earlier = None if recipe is None or recipe.classes is None else recipe.classes.place(counted)
        if recipe is not None and earlier is None:
            given = {**given, **recipe.hierarchies(counted, given, facts, country)}
        trees = gather_hierarchies(
            counted, given, facts, generalised=roles.qi, distance=distance, country=country
        )
        references = distributions(counted, distance, trees, count_missing=count_missing, schema=facts)
        problem = Problem(
            counted, trees, references, required, method, metric, style, suppress, work, steering, earlier
        )
        recoding, optimum = solve(problem)
        classes = None
        if save_recipe is not None and method is Method.LOCAL:
            classes = stored_classes(counted.frame[roles.qi], pl.DataFrame(dict(recoding.labels)), style)
        points = trade_off(problem, sorted(other_ks - {k}))
        release = place.publish(problem, recoding, roles, key=secret, source=source)

    cost, after = damage(counted, recoding, release.tally), release.measures
    own = (TradeOffPoint(k, cost.loss, after.mean_risk, cost.suppressed_rows),) if other_ks else ()
    if export_hierarchies is not None:
        write_hierarchies(trees, export_hierarchies, force=force)
    chosen = {} if optimum is None else optimum.levels
    if save_recipe is not None:
        write_recipe(recipe_of(roles, treatments, trees, chosen, recipe, classes), save_recipe, force=force)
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
        levels=chosen,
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
        as_released=release.as_released,
        gives_back=release.gives_back,
        treatments=treatments,
        rows_as_before=None if earlier is None else int(counted.counts @ earlier.unchanged(recoding.labels)),
        taken_for_french=tuple(
            name
            for name in (() if country else roles.qi)
            if name not in (hierarchies or {}) and _names_regions(release.tally, counted, name)
        ),
    )


def _style(style: Labels | None, method: Method) -> Labels:
    if style is None:
        return Labels.RANGES if method is Method.LOCAL else Labels.HIERARCHY
    if method is Method.OPTIMAL and style is not Labels.HIERARCHY:
        raise InputError(
            f"Only local recoding writes {style}. Add {option('method', 'local')}, or leave out "
            f"{option('labels')}."
        )
    return style


def _check_request(
    required: Requirements, roles: Roles, key: object, treatments: Sequence[Treatment]
) -> None:
    for rule in treatments:
        if rule.column == roles.person or rule.column not in (*roles.qi, *roles.sensitive, *roles.keep):
            raise InputError(
                f"{rule.column!r} has a treatment, but is no quasi-identifier, sensitive or kept column."
            )
    if required.about_values and not roles.sensitive:
        raise InputError(f"l and t protect sensitive columns, and none is named. Give {option('sensitive')}.")
    shifts = any(rule.action is Action.SHIFT for rule in treatments)
    if key is not None and not (roles.pseudonymise or shifts):
        raise InputError(f"A key is given, but no column to use it on. Give {option('pseudonymise')}.")


def _names_regions(released: Tally, original: Tally, name: str) -> bool:
    labels, values = (set(table.columns[name].values) & REGIONS.keys() for table in (released, original))
    return bool(labels - values)


def _commonest(table: Tally, name: str) -> str:
    column = table.columns[name]
    present = column.values.drop_nulls()
    rows = sums(column.codes, table.counts)[: len(present)]
    return str(present[int(rows.argmax())]) if len(present) else ""
