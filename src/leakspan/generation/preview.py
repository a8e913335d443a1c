"""Checking and pricing a synthetic table, from public facts alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency, Guarantee, as_adjacency
from leakspan.core.options import option
from leakspan.core.results import Result
from leakspan.core.rounding import round_up
from leakspan.generation import limits
from leakspan.generation.layout import layout_of
from leakspan.generation.mechanism import Mechanism
from leakspan.generation.pricing import allowance_for
from leakspan.ledger.accounts import Forecast
from leakspan.ledger.book import Ledger, open_ledger
from leakspan.ledger.costs import Charge, Envelope
from leakspan.tables.schema import SchemaSource, load_schema

KIND = "synthetic table"
DELTA_SHARE = 10
_DELTA_WITHOUT_LEDGER = 1e-6
_ROWS_PER_DEVIATION = 100


@dataclass(frozen=True, eq=False)
class GenerationPreview(Result):
    """What a synthetic table would cost: its `guarantee`, and the `charge` that a ledger would record.

    With fewer than `people_needed`, the rows show little of how columns go together. `forecast` says
    whether the charge fits the ledger, if one was given. `mechanism` is what would run.
    """

    guarantee: Guarantee
    charge: Charge = field(repr=False)
    people_needed: int
    forecast: Forecast | None
    mechanism: Mechanism = field(repr=False)

    @property
    def too_small(self) -> bool:
        """Whether the schema states fewer people than are needed."""
        people = self.mechanism.layout.schema.people
        return people is not None and people < self.people_needed


def preview_generation(
    *,
    schema: SchemaSource,
    epsilon: float,
    delta: float | None = None,
    ledger: PathLike | Ledger | None = None,
    adjacency: Adjacency | str | None = None,
    target: str | None = None,
    drop: Sequence[str] = (),
    max_rows: int = 1,
) -> GenerationPreview:
    """Check and price a synthetic table. It reads no data and spends nothing.

    `schema`, `epsilon`, `delta`, `target`, `drop` and `max_rows` are as in `generate`. It needs a `ledger`
    or an `adjacency`.

    Example:

        >>> preview_generation(schema="applicants.toml", epsilon=1, adjacency="substitute").people_needed
    """
    facts = load_schema(schema)
    facts.require_checked()
    book = None if ledger is None else open_ledger(ledger)
    neighbours = _adjacency(book, adjacency)
    epsilon, delta = _checked_epsilon(epsilon), _checked_delta(delta, book)
    limits.MAX_ROWS.check(checks.whole("max_rows", max_rows, least=1))
    layout = layout_of(facts, [drop] if isinstance(drop, str) else drop)
    if target is not None and facts.column(target) and target not in layout.modelled:
        raise InputError(f"The target {target!r} is dropped, an identifier or free text. Name another.")
    most = max_rows if facts.person else 1
    allowance = allowance_for(epsilon, delta, neighbours, most, keys=bool(layout.unlisted))
    mechanism = Mechanism(layout, allowance, target)

    # A ledger may name its unit after the schema's column, such as household_id.
    unit = book.unit if book is not None and book.unit == facts.person else "person"
    costs = (
        allowance.cost(each, delta, epsilon if each is neighbours else None)
        for each in (Adjacency.ADD_REMOVE, Adjacency.SUBSTITUTE)
    )
    details = {
        "kind": KIND,
        **layout.facts(),
        "target": target,
        "max_rows": most,
        "measuring": allowance.measuring,
        "choosing": allowance.choosing,
        "key_delta": allowance.key_delta,
    }
    charge = Charge(Envelope.STATISTICS, "A synthetic table", next(costs), next(costs), unit, details)
    forecast = None if book is None else book.statement().would_fit([charge])
    needed = math.ceil(round_up(_ROWS_PER_DEVIATION * mechanism.sigma / most, 2))
    return GenerationPreview(Guarantee(epsilon, delta, neighbours, unit), charge, needed, forecast, mechanism)


def _adjacency(ledger: Ledger | None, stated: Adjacency | str | None) -> Adjacency:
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


def _checked_epsilon(epsilon: float) -> float:
    value, (least, most) = checks.positive("epsilon", epsilon), limits.EPSILON_RANGE
    if not least <= value <= most:
        raise InputError(f"epsilon must be from {least:g} to {most:g}, not {epsilon}.", about="epsilon")
    return value


def _checked_delta(delta: float | None, ledger: Ledger | None) -> float:
    if delta is None and ledger is not None:
        envelope = ledger.terms.envelopes.get(Envelope.STATISTICS)
        if envelope is None or not envelope.delta:
            raise InputError(
                "A synthetic table needs a δ above 0, and the ledger has none for statistics. `budget renew` "
                "opens a period with another cap."
            )
        delta = float(envelope.delta / DELTA_SHARE)
    value = checks.share("delta", _DELTA_WITHOUT_LEDGER if delta is None else delta, one=False)
    if not limits.LEAST_DELTA <= value <= 0.1:
        raise InputError(
            f"A synthetic table has Gaussian noise, so delta must be from {limits.LEAST_DELTA:g} to 0.1.",
            about="delta",
        )
    return value
