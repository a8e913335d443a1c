"""Pricing a query, with no data and no charge."""

import functools
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from leakspan.core import checks
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency, Guarantee, as_adjacency
from leakspan.core.options import option
from leakspan.core.results import Result
from leakspan.core.rounding import exact
from leakspan.ledger.accounts import Forecast
from leakspan.ledger.book import Ledger, open_ledger
from leakspan.ledger.costs import Charge, Envelope
from leakspan.mechanisms.bounding import person_limits
from leakspan.statistics.accuracy import accuracy_targets, expected_errors, least_epsilon
from leakspan.statistics.composition import Composition, compose
from leakspan.statistics.measures import Bounding, choose_measures
from leakspan.statistics.noising import ALPHA
from leakspan.statistics.options import NoiseChoice
from leakspan.statistics.others import load_others
from leakspan.statistics.parsing import parse_query
from leakspan.statistics.plan import Plan, Query, table_facts
from leakspan.statistics.pricing import Law, Mechanism, noisiness
from leakspan.tables.schema import SchemaSource, load_schema
from leakspan.tables.table import TableSource

# When keys must be selected and no δ is given, a query takes this share of the δ set aside for statistics.
_DEFAULT_DELTA_SHARE = Fraction(1, 100)
_DEFAULT_DELTA_WITHOUT_LEDGER = Fraction(1, 10**8)
_EPSILON_RANGE = (1e-9, 1e12)


@dataclass(frozen=True)
class QueryPreview(Result):
    """What a query would cost and how accurate it would be. All of it is public.

    - `sql`: the query.
    - `guarantee`: the ε and δ of its answer.
    - `charge`: what the ledger would record.
    - `expected_errors`: the half-width of each figure's interval. Those of means, spreads and quantiles are
      for a group of `group_size` rows spread evenly between the bounds, and None if no size is known or
      the error depends on the figures, as a ratio's does.
    - `simultaneous`: the intervals hold all together, not just each by itself.
    - `forecast`: whether the charge fitted the ledger at the time, if there was one.
    - `mechanism`: the plan with its noise, which `release_query` runs.
    - `earlier`: the same query as version 0.1.0 priced it, if that differs. A request that was paid for at
      that price keeps it, and its stored answer.
    """

    sql: str
    guarantee: Guarantee
    charge: Charge
    expected_errors: Mapping[str, float | None]
    group_size: int | None
    simultaneous: bool
    forecast: Forecast | None
    mechanism: Composition = field(repr=False)
    earlier: "QueryPreview | None" = field(default=None, repr=False)

    def as_paid(self, charges: Iterable[Charge | None]) -> "QueryPreview":
        """`earlier` if one of the `charges` that were made for this request has its noise; else itself."""
        noises = [charge.details.get("noise") for charge in charges if charge is not None]
        return self.earlier if self.earlier and self.earlier.charge.details["noise"] in noises else self


def preview_query(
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
    lookup: Mapping[str, TableSource] | None = None,
    also_schema: Mapping[str, SchemaSource] | None = None,
) -> QueryPreview:
    """Check and price the query `sql`, without reading any data or charging anything.

    It needs the table's `schema`, a `ledger` or an `adjacency`, and an `epsilon` or an `accuracy`. These,
    `delta`, `max_groups`, `max_rows`, `clamp_totals`, `noise`, `group_size`, `simultaneous`, `lookup` and
    `also_schema` mean what they do in `query`.

    Example:

        >>> sql = "SELECT region, COUNT(*) AS n FROM data GROUP BY region"
        >>> preview = preview_query(sql, schema="bank.toml", adjacency="add-remove", epsilon=0.5)
        >>> print(preview.expected_errors["n"])
    """
    facts = load_schema(schema)
    facts.require_checked()
    book = None if ledger is None else open_ledger(ledger)
    neighbours = adjacency_for(book, adjacency)
    query = parse_query(sql, facts, load_others(lookup, also_schema))
    bounding = functools.partial(
        bounding_for, max_groups=max_groups, max_rows=max_rows, clamp_totals=clamp_totals
    )
    allowed_delta = (
        _default_delta(query, book) if delta is None else exact(checks.share("delta", delta, one=False))
    )
    laws = _laws(checks.choice("noise", noise, NoiseChoice), delta)
    size = _nominal_size(query) if group_size is None else checks.whole("group_size", group_size, least=1)
    if (epsilon is None) == (accuracy is None):
        raise InputError(
            f"Give either {option('epsilon')}, the cost of the whole query, or {option('accuracy')}."
        )
    # A ledger may name its unit after the schema's column, such as household_id.
    unit = book.unit if book is not None and book.unit == facts.person else "person"

    def priced(cost: Fraction, sharing: bool) -> Composition:
        choices = [
            compose(query, bounding, neighbours, cost, allowed_delta, law, sharing=sharing) for law in laws
        ]
        return min(choices, key=lambda each: noisiness(each.parts, ALPHA))

    def previewed(sharing: bool) -> QueryPreview:
        if accuracy is None:
            cost = checked_epsilon(epsilon)
        else:
            targets = accuracy_targets(accuracy, query)
            cost = least_epsilon(
                lambda each: expected_errors(priced(each, sharing), size, simultaneous), targets
            )
        mechanism = priced(cost, sharing)
        costs = mechanism.cost(Adjacency.ADD_REMOVE), mechanism.cost(Adjacency.SUBSTITUTE)
        charge = Charge(Envelope.STATISTICS, sql, *costs, unit, _details(mechanism, simultaneous))
        guarantee, errors = (
            mechanism.guarantee(neighbours, unit),
            expected_errors(mechanism, size, simultaneous),
        )
        return QueryPreview(sql, guarantee, charge, errors, size, simultaneous, None, mechanism)

    preview = previewed(sharing=True)
    first, *others = preview.mechanism.parts
    if not others and first.sources != choose_measures(first.plan, first.bounding):
        with suppress(PrivacyError):
            preview = replace(preview, earlier=previewed(sharing=False))
    return (
        preview if book is None else replace(preview, forecast=book.statement().would_fit([preview.charge]))
    )


def bounding_for(plan: Plan, max_groups: int, max_rows: int, clamp_totals: bool) -> Bounding:
    """The limits asked for, lowered to what a person can have at all."""
    has_person = plan.schema.person is not None
    asked = person_limits(max_groups, max_rows, has_person=has_person)
    groups = min(asked.max_groups, plan.group_count or asked.max_groups)
    return Bounding(groups, asked.max_rows, clamp_totals and has_person)


def adjacency_for(ledger: Ledger | None, stated: Adjacency | str | None) -> Adjacency:
    if ledger is None:
        if stated is None:
            raise InputError(
                f"Give a {option('ledger')}. A preview or a seeded rehearsal may give {option('adjacency')} "
                "instead."
            )
        return as_adjacency(stated)
    if stated is not None and as_adjacency(stated) is not ledger.adjacency:
        raise InputError(f"The ledger is kept under {ledger.adjacency} adjacency, not {stated}.")
    return ledger.adjacency


def _default_delta(query: Query, ledger: Ledger | None) -> Fraction:
    if all(plan.group_count is not None for plan in query.plans):
        return Fraction(0)
    if ledger is None:
        return _DEFAULT_DELTA_WITHOUT_LEDGER
    envelope = ledger.terms.envelopes.get(Envelope.STATISTICS)
    return Fraction(0) if envelope is None else envelope.delta * _DEFAULT_DELTA_SHARE


def _laws(choice: NoiseChoice, delta: float | None) -> list[Law]:
    if choice is not NoiseChoice.AUTO:
        return [Law(choice.value)]
    return [Law.LAPLACE, Law.GAUSSIAN] if delta else [Law.LAPLACE]


def _nominal_size(query: Query) -> int | None:
    """The schema's people, one row each, shared evenly between the public groups."""
    plan = query.plans[query.selects[0].plan]
    if plan.schema.people is None or plan.group_count is None:
        return None
    return max(1, plan.schema.people // plan.group_count)


def checked_epsilon(epsilon: object) -> Fraction:
    value, (least, most) = checks.positive("epsilon", epsilon), _EPSILON_RANGE
    if not least <= value <= most:
        raise InputError(f"epsilon must be from {least:g} to {most:g}, not {epsilon}.")
    return exact(value)


def _details(mechanism: Composition, simultaneous: bool) -> dict[str, Any]:
    """The public facts behind the answer. They go into the ledger, and tell a retry from a new request."""
    query = mechanism.query
    first, *others = map(_part_details, mechanism.parts)
    return {
        "kind": "query",
        **table_facts(query.schema, query.columns),
        **first,
        "simultaneous": simultaneous,
        **({"other_groupings": others} if others else {}),
        **query.facts,
    }


def _part_details(mechanism: Mechanism) -> dict[str, Any]:
    selection, bounding = mechanism.selection, mechanism.bounding
    return {
        "bounding": {
            "max_groups": bounding.max_groups,
            "max_rows": bounding.max_rows,
            "clamp_totals": bounding.clamp_totals,
        },
        "noise": [
            {"measure": measure.tag, "law": noise.law, "scale": str(noise.scale)}
            for measure, noise in mechanism.noises.items()
        ],
        "keys": "public"
        if selection is None
        else {"scale": str(selection.noise.scale), "threshold": selection.threshold},
    }
