"""The private step of a bulletin: read the table, add the noise, and work out every table from it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from leakspan.core.arrays import Floats
from leakspan.core.randomness import Randomness
from leakspan.ledger.accidents import before_noise
from leakspan.statistics.aggregates import Aggregates, aggregating
from leakspan.statistics.bulletins.figures import Figures, JointFigures, is_linear
from leakspan.statistics.bulletins.gaussian import Unnoised
from leakspan.statistics.bulletins.joint import is_joint
from leakspan.statistics.bulletins.mechanism import BulletinMechanism, Choices
from leakspan.statistics.bulletins.reading import Additive, bounded_sums, people_by_rows
from leakspan.statistics.bulletins.residuals import Axes
from leakspan.statistics.bulletins.results import Answer, Bounds, BulletinTable, Limits
from leakspan.statistics.bulletins.sharing import Sharing, identity, part_of, same_rows
from leakspan.statistics.bulletins.statements import Statement
from leakspan.statistics.bulletins.survey import Survey, by_value
from leakspan.statistics.estimates import Estimate, estimate
from leakspan.statistics.expressions import ColumnRef
from leakspan.statistics.finishing import Answered, answer_rows
from leakspan.statistics.measures import HEADCOUNT, Bounding
from leakspan.statistics.noising import ALPHA, Noisy, add_noise
from leakspan.statistics.plan import Aggregate, Plan, Query, Statistic
from leakspan.statistics.pricing import Mechanism
from leakspan.statistics.rows import Rows, reading_rows
from leakspan.statistics.shuffling import Salt, draw_salt
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines.opening import EngineSource

_Read = TypeVar("_Read")


@dataclass(frozen=True)
class Tables:
    """The private tables: `data`, how to read it, and those that are joined to it."""

    data: EngineSource
    options: ReadOptions | None = None
    also: Mapping[str, EngineSource] | None = None

    def read(self, plan: Plan, reader: Callable[[Rows], _Read]) -> _Read:
        def opened() -> _Read:
            with reading_rows(self.data, plan, self.options, self.also) as rows:
                return reader(rows)

        return before_noise(opened)

    def aggregates(self, part: Mechanism, salt: Salt) -> Aggregates:
        def opened() -> Aggregates:
            with aggregating(
                self.data, part.plan, part.bounding, part.sources, self.options, salt, self.also
            ) as read:
                return read()

        return before_noise(opened)


def measure(mechanism: BulletinMechanism, tables: Tables, source: Randomness) -> Answer:
    choices, limits = _surveyed(mechanism, tables, source)
    sharing = mechanism.planned if choices == mechanism.stated else mechanism.sharing(choices)
    floored, salt = mechanism.settings.non_negative, draw_salt(source)
    joints = {
        rows: JointFigures(joint, noised(tables.read(joint.plan, joint.unnoised), source), floored=floored)
        for rows, joint in sharing.joints.items()
    }
    alpha = min(query.quantile_alpha(ALPHA, False) for query in mechanism.queries)
    apart = {
        name: add_noise(part, tables.aggregates(part, salt), source, alpha=alpha)
        for name, part in sharing.apart.items()
    }
    measured = _Measured(choices, sharing, joints, apart, floored)
    made = tuple(map(measured.table, mechanism.statements, mechanism.queries))
    return Answer(made, limits, _bounds(mechanism, choices), floored)


def noised(
    exact: Mapping[tuple[Additive, Axes], Unnoised], source: Randomness
) -> dict[tuple[Additive, Axes], Floats]:
    return {name: each.noisy(source) for name, each in exact.items()}


def _surveyed(
    mechanism: BulletinMechanism, tables: Tables, source: Randomness
) -> tuple[Choices, Limits | None]:
    survey, choices, limits = Survey(mechanism.adjacency, source), mechanism.stated, None
    if (person := mechanism.schema.person) is not None:
        # A join or a subquery gives a person other rows than `data` does. Each source gets an equal share.
        sources = [tables.read(plan, people_by_rows) for plan in mechanism.sources]
        for_limit, for_cut = mechanism.rho_for_limit / len(sources), mechanism.rho_for_cut / len(sources)
        enough = (survey.limit(people, for_limit) for people in sources if mechanism.chooses_limits)
        chosen = max(filter(None, enough), default=None)
        if chosen is not None:
            choices = Choices(Bounding(chosen, chosen), chosen, {})
        cuts = (survey.cut(people, choices.joint_rows, for_cut) for people in sources)
        cut = max(cuts, key=lambda each: each.value)
        groups, rows = choices.bounding.max_groups, choices.bounding.max_rows
        apart = (groups, rows) if mechanism.planned.apart else None
        limits = Limits(person, choices.joint_rows, apart, chosen is not None, cut)
    grids = {}
    for each, plan in mechanism.loose.items():
        _, value, grid = each
        max_rows = None if plan.schema.person is None else choices.joint_rows
        sums = tables.read(
            by_value(plan, value), partial(bounded_sums, measures=[HEADCOUNT], max_rows=max_rows)
        )
        grids[each] = survey.bounds(sums, grid, max_rows, mechanism.rho_for_bounds / len(mechanism.loose))
    return replace(choices, grids=grids), limits


def _bounds(mechanism: BulletinMechanism, choices: Choices) -> tuple[Bounds, ...]:
    """What each figure's values were clamped to."""
    found: list[Bounds] = []
    for statement, query in zip(mechanism.statements, mechanism.queries, strict=True):
        for select in query.selects:
            for heading, formula in zip(query.headings, select.shown, strict=True):
                for figure in select.figures_in(formula):
                    grid = choices.grid_of(query.plans[figure.plan], figure.aggregate)
                    if grid is not None:
                        low, high = (float(end * grid.step) for end in (grid.low, grid.high))
                        chosen = grid != figure.aggregate.grid
                        found.append(Bounds(statement.name, heading.name, low, high, chosen))
    return tuple(dict.fromkeys(found))


@dataclass(frozen=True)
class _Measured:
    choices: Choices
    sharing: Sharing
    joints: Mapping[Hashable, JointFigures]
    apart: Mapping[Hashable, Noisy]
    floored: bool

    def table(self, statement: Statement, query: Query) -> BulletinTable:
        answered = [self._answered(self.choices.applied(plan)) for plan in query.plans]
        names = [heading.name for heading in query.headings]
        rows = tuple(dict(zip(names, row, strict=True)) for row in answer_rows(query, answered, ALPHA))
        return BulletinTable(statement.name, statement.sql, query.headings, rows, _summable(query))

    def _answered(self, plan: Plan) -> Answered:
        keys = self.apart[identity(plan)].keys if plan.group_count is None else list(plan.public_groups())
        figures = [self._figures(plan, aggregate) for aggregate in plan.aggregates]
        return Answered(keys, lambda aggregate, group, alpha: figures[aggregate](group, alpha))

    def _figures(self, plan: Plan, aggregate: Aggregate) -> Figures:
        if is_joint(plan, aggregate):
            return self.joints[same_rows(plan)].of(plan, aggregate)
        name = identity(part_of(plan, joint=False))
        part, whole_rows = self.sharing.apart[name], plan.schema.person is None
        source = part.sources[part.plan.aggregates.index(aggregate)]
        noise, parts = part.noises[source], self.apart[name].parts[source]
        additive = is_linear(aggregate) or aggregate.statistic is Statistic.PEOPLE
        floored = self.floored and additive and (aggregate.grid is None or aggregate.grid.low >= 0)

        def figure(group: int, alpha: float) -> Estimate:
            found = estimate(aggregate, source, noise, parts[group], alpha, whole_rows=whole_rows)
            if floored and found.value < 0:
                # It keeps its whole margin above 0, or it would read as exact.
                return Estimate(0, 0, found.high - found.value)
            return replace(found, low=max(found.low, 0)) if floored else found

        return figure


def _summable(query: Query) -> tuple[str, ...]:
    """The columns that add up to their margins: plain counts and sums, in a table with all its rows."""
    select, *others = query.selects
    if others or select.having is not None or query.offset or query.limit is not None:
        return ()
    plan = query.plans[select.plan]
    return tuple(
        heading.name
        for heading, formula in zip(query.headings, select.shown, strict=True)
        for figure in select.figures_in(formula)
        if isinstance(formula, ColumnRef)
        and figure.plan == select.plan
        and is_linear(figure.aggregate)
        and is_joint(plan, figure.aggregate)
    )
