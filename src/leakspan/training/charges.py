"""A planned training run, as a ledger is charged for it."""

import math
from collections.abc import Mapping
from typing import Any

from leakspan.accounting.accountant import Accounting
from leakspan.core.stored import jsonable
from leakspan.ledger.costs import Charge, Cost, Envelope
from leakspan.ledger.statement import Statement
from leakspan.training.records import accounting_record

# Processors differ in the last digits of an accountant's result.
_ROUNDING = 1e-9


def training_charge(
    description: str,
    accounting: Accounting,
    details: Mapping[str, object],
    *,
    rehearsal: bool,
    unit: str = "person",
) -> Charge:
    """The run's (ε, δ) under both adjacencies, with the events from which they can be worked out again."""

    def cost(epsilon: float) -> Cost | None:
        return Cost(epsilon, accounting.delta) if math.isfinite(epsilon) else None

    return Charge(
        envelope=Envelope.TRAINING,
        description=description,
        add_remove=cost(accounting.epsilon.add_remove),
        substitute=cost(accounting.epsilon.substitute),
        unit=unit,
        details={**details, "schedule": accounting_record(accounting)["schedule"]},
        rehearsal=rehearsal,
    )


def as_answered(charge: Charge, statement: Statement, request_id: str | None) -> Charge:
    """The charge under which another machine got this request's answer, if only rounding tells them apart.

    That answer is then fetched, so no noise is ever drawn at a price that was worked out elsewhere.
    """
    for entry in statement.paid if request_id else ():
        answered = entry.request_id == request_id and entry.answer_digest is not None
        if answered and entry.charge is not None and same_but_for_rounding(entry.charge, charge):
            return entry.charge
    return charge


def same_but_for_rounding(first: object, second: object) -> bool:
    return _close(jsonable(first), jsonable(second))


def _close(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_close(first[key], second[key]) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_close, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=_ROUNDING)
    return bool(first == second)
