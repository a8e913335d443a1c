"""Pricing a bulletin, with no data and no charge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.options import option
from leakspan.core.results import Result
from leakspan.core.rounding import exact, round_down
from leakspan.ledger.accounts import Forecast
from leakspan.ledger.amounts import Allowance
from leakspan.ledger.book import Ledger, open_ledger
from leakspan.ledger.costs import Charge, Envelope
from leakspan.statistics.accuracy import column_errors, even_group
from leakspan.statistics.bulletins.figures import figures_from, is_linear
from leakspan.statistics.bulletins.joint import is_joint
from leakspan.statistics.bulletins.mechanism import BulletinMechanism, Settings
from leakspan.statistics.bulletins.sharing import Sharing, identity, part_of, same_rows
from leakspan.statistics.bulletins.statements import Statement, StatementSource, as_text, read_statements
from leakspan.statistics.estimates import Estimate, estimate
from leakspan.statistics.noising import ALPHA
from leakspan.statistics.others import OtherTables, load_others
from leakspan.statistics.parsing import parse_query
from leakspan.statistics.plan import Aggregate, Figure, Plan, Query, Statistic, table_facts
from leakspan.statistics.preview import adjacency_for, bounding_for, checked_epsilon
from leakspan.tables.schema import Schema, SchemaSource, load_schema
from leakspan.tables.table import TableSource

_DEFAULT_DELTA_WITHOUT_LEDGER = Fraction(1, 10**8)


@dataclass(frozen=True, eq=False)
class BulletinPreview(Result):
    """What a bulletin would cost, and how accurate each table would be. All of it is public.

    - `guarantee`: the ε and δ of all its tables together.
    - `charge`: what the ledger would record.
    - `expected_errors`: for each table, the half-width of each figure's interval, under the stated limits
      and bounds. It is None where it depends on the figures, or on a size of group that is not known.
    - `forecast`: whether the charge fitted the ledger at the time, if there was one.
    - `mechanism`: the tables with their noise, which `release_bulletin` runs.
    """

    guarantee: Guarantee
    charge: Charge
    expected_errors: Mapping[str, Mapping[str, float | None]]
    forecast: Forecast | None
    mechanism: BulletinMechanism = field(repr=False)


def preview_bulletin(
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
    also_schema: Mapping[str, SchemaSource] | None = None,
) -> BulletinPreview:
    """Check and price the `statements` of a bulletin, without reading any data or charging anything.

    It needs the table's `schema`, an `epsilon`, and a `ledger` or an `adjacency`. These, `delta`,
    `max_groups`, `max_rows`, `choose_limits`, `choose_bounds`, `non_negative`, `incomplete`, `group_size`,
    `lookup` and `also_schema` mean what they do in `bulletin`.

    Example:

        >>> preview = preview_bulletin("tables.sql", schema="bank.toml", adjacency="add-remove", epsilon=2)
        >>> print(preview.expected_errors)
    """
    facts = load_schema(schema)
    facts.require_checked()
    book = None if ledger is None else open_ledger(ledger)
    neighbours, cost = adjacency_for(book, adjacency), checked_epsilon(epsilon)
    size = None if group_size is None else checks.whole("group_size", group_size, least=1)
    read, others = read_statements(statements), load_others(lookup, also_schema)
    queries = tuple(_parsed(each, facts, others) for each in read)
    bounding_for(queries[0].plans[0], max_groups, max_rows, False)
    named = sorted({incomplete} if isinstance(incomplete, str) else set(incomplete))
    for name in named:
        facts.column(name)
    switches = bool(choose_limits), bool(choose_bounds), bool(non_negative)
    settings = Settings(int(max_groups), int(max_rows), *switches, tuple(named))
    mechanism = BulletinMechanism(facts, read, queries, settings, neighbours, cost, _delta(delta, cost, book))

    # A ledger may name its unit after the schema's column, such as household_id.
    unit = book.unit if book is not None and book.unit == facts.person else "person"
    errors = {
        each.name: _errors(mechanism.planned, query, size) for each, query in zip(read, queries, strict=True)
    }
    costs = mechanism.cost(Adjacency.ADD_REMOVE), mechanism.cost(Adjacency.SUBSTITUTE)
    charge = Charge(Envelope.STATISTICS, as_text(read), *costs, unit, _details(mechanism))
    forecast = None if book is None else book.statement().would_fit([charge])
    return BulletinPreview(mechanism.guarantee(neighbours, unit), charge, errors, forecast, mechanism)


def default_delta(epsilon: Fraction, envelope: Allowance) -> Fraction:
    """A third of the envelope's δ, times the share of its ε. Under any rule, such δ fit while the ε do."""
    return exact(round_down(float(envelope.delta * min(Fraction(1), epsilon / envelope.epsilon) / 3), 1))


def columns_read(mechanism: BulletinMechanism) -> list[str]:
    return list(dict.fromkeys(name for query in mechanism.queries for name in query.columns))


def _parsed(statement: Statement, schema: Schema, others: OtherTables) -> Query:
    try:
        return parse_query(statement.sql, schema, others)
    except InputError as error:
        raise InputError(f"In the table {statement.name!r}: {error.template}") from None


def _delta(stated: float | None, epsilon: Fraction, ledger: Ledger | None) -> Fraction:
    envelope = None if ledger is None else ledger.terms.envelopes.get(Envelope.STATISTICS)
    if stated is not None:
        delta = exact(checks.share("delta", stated, one=False))
    else:
        delta = _DEFAULT_DELTA_WITHOUT_LEDGER if envelope is None else default_delta(epsilon, envelope)
    if not delta:
        raise InputError(
            f"A bulletin's noise is Gaussian, so it needs a {option('delta')} above 0, and a ledger that "
            "allows one: `budget renew` opens a period with another cap. With δ = 0, "
            "ask for each table with `query`."
        )
    return delta


def _errors(sharing: Sharing, query: Query, group_size: int | None) -> dict[str, float | None]:
    def half_width(figure: Figure) -> float | None:
        plan, aggregate, rows = query.plans[figure.plan], figure.aggregate, group_size
        if is_linear(aggregate) or aggregate.statistic is Statistic.PEOPLE:
            rows = 0
        elif rows is None and plan.schema.people is not None and plan.group_count is not None:
            rows = max(1, plan.schema.people // plan.group_count)
        if rows is None:
            return None
        even = _even_figure(sharing, plan, aggregate, rows)
        return (even.high - even.low) / 2

    return column_errors(query, half_width)


def _even_figure(sharing: Sharing, plan: Plan, aggregate: Aggregate, rows: int) -> Estimate:
    """The figure of a group whose rows are spread evenly between the bounds."""
    if is_joint(plan, aggregate):
        joint = sharing.joints[same_rows(plan)]
        parts = joint.sources[aggregate].reach.parts
        return figures_from(joint, plan, aggregate, np.full((1, parts), rows / parts))(0, ALPHA)
    part = sharing.apart[identity(part_of(plan, joint=False))]
    measure = part.sources[part.plan.aggregates.index(aggregate)]
    noise, whole_rows = part.noises[measure], plan.schema.person is None
    return estimate(
        aggregate, measure, noise, even_group(measure, noise, rows, ALPHA), ALPHA, whole_rows=whole_rows
    )


def _details(mechanism: BulletinMechanism) -> dict[str, Any]:
    """The public facts behind the answer. Request ids hash these keys, in this order."""
    settings = mechanism.settings
    joined = {
        each.name: query.facts for each, query in zip(mechanism.statements, mechanism.queries, strict=True)
    }
    return {
        "kind": "bulletin",
        **table_facts(mechanism.schema, columns_read(mechanism)),
        "max_groups": settings.max_groups,
        "max_rows": settings.max_rows,
        "choose_limits": settings.choose_limits,
        "choose_bounds": settings.choose_bounds,
        "non_negative": settings.non_negative,
        "incomplete": list(settings.incomplete),
        "joined": {name: facts for name, facts in joined.items() if facts},
    }
