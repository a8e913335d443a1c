"""A planned training run, as a ledger is charged for it."""

import math
from collections.abc import Mapping

from leakspan.accounting.accountant import Accounting
from leakspan.ledger.costs import Charge, Cost, Envelope
from leakspan.training.records import accounting_record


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
