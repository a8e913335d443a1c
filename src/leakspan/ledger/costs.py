"""What a release asks of a ledger."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from typing import Any, NamedTuple

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from leakspan.core.stored import jsonable
from leakspan.ledger.amounts import Number, amount, summable


class Envelope(StrEnum):
    """A part of the cap, set aside when the ledger is created."""

    STATISTICS = "statistics"
    TRAINING = "training"


@dataclass(frozen=True, init=False)
class Cost:
    """Two claims about one release, under one adjacency. Both must be true.

    It is (`epsilon`, `delta`)-differentially private, and it is `rho_delta`-approximately `rho`-zCDP.
    The first claim implies the second with ρ = ε²/2 and the same δ, which are the defaults.
    """

    epsilon: Fraction
    delta: Fraction
    rho: Fraction
    rho_delta: Fraction

    def __init__(
        self, epsilon: Number, delta: Number = 0, rho: Number | None = None, rho_delta: Number | None = None
    ) -> None:
        if rho is None and rho_delta is not None:
            raise InputError("rho_delta goes with rho. Give both or neither.")
        exact_epsilon = amount("epsilon", epsilon)
        amounts = {
            "epsilon": exact_epsilon,
            "delta": amount("delta", delta),
            "rho": amount("rho", exact_epsilon**2 / 2 if rho is None else rho),
            "rho_delta": amount("rho_delta", delta if rho_delta is None else rho_delta),
        }
        for name, value in amounts.items():
            object.__setattr__(self, name, summable(value))


@dataclass(frozen=True)
class Charge:
    """One release, priced under both adjacencies.

    - `envelope`: the part of the cap that pays, "statistics" or "training".
    - `add_remove`, `substitute`: its cost under each adjacency. None stands for no finite cost.
    - `unit`: what the costs protect. It must be the ledger's own unit.
    - `description`, `details`: they go into the ledger's extract, and tell a retry from a new request.
      They must hold public facts only.
    - `rehearsal`: the noise is seeded. Such a run has no guarantee, and a ledger refuses it.
    """

    envelope: Envelope | str
    description: str
    add_remove: Cost | None = None
    substitute: Cost | None = None
    unit: str = "person"
    details: Mapping[str, Any] = field(default_factory=dict)
    rehearsal: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.description, str) and isinstance(self.unit, str)):
            raise InputError("The description and the unit of a charge must be text.")
        if not (isinstance(self.add_remove, Cost | None) and isinstance(self.substitute, Cost | None)):
            raise InputError("Give each cost of a charge as Cost(epsilon, delta), or None.")
        object.__setattr__(self, "envelope", checks.choice("envelope", self.envelope, Envelope))
        try:
            # As they will read back from the ledger, so that a retry compares equal.
            object.__setattr__(self, "details", json.loads(json.dumps(jsonable(dict(self.details)))))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"The details of a charge must be a mapping of JSON values: {error}.") from error

    def under(self, adjacency: Adjacency) -> Cost | None:
        return self.add_remove if adjacency is Adjacency.ADD_REMOVE else self.substitute


class Debit(NamedTuple):
    """All of a stored charge that the totals depend on."""

    envelope: Envelope
    unit: str
    rehearsal: bool
    add_remove: Cost | None
    substitute: Cost | None

    def under(self, adjacency: Adjacency) -> Cost | None:
        return self.add_remove if adjacency is Adjacency.ADD_REMOVE else self.substitute


def stored_cost(epsilon: Fraction, delta: Fraction, rho: Fraction, rho_delta: Fraction) -> Cost:
    """A cost from amounts that `parse_amount` has checked. Opening a ledger builds thousands."""
    cost = object.__new__(Cost)
    vars(cost).update(
        epsilon=summable(epsilon), delta=summable(delta), rho=summable(rho), rho_delta=summable(rho_delta)
    )
    return cost


def charge_facts(charge: Charge) -> dict[str, Any]:
    """A charge as a request id hashes it. Changing a key or their order would make a paid plan pay again."""

    def amounts(cost: Cost | None) -> dict[str, Fraction] | None:
        if cost is None:
            return None
        return {"epsilon": cost.epsilon, "delta": cost.delta, "rho": cost.rho, "rho_delta": cost.rho_delta}

    return {
        "envelope": charge.envelope,
        "description": charge.description,
        "add_remove": amounts(charge.add_remove),
        "substitute": amounts(charge.substitute),
        "unit": charge.unit,
        "details": charge.details,
        "rehearsal": charge.rehearsal,
    }
