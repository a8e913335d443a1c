"""The stored form of a ledger: JSON records, each hashed together with the hash of the one before.

Record 0 holds the format version and the terms. The others are `charged`, `refused`, `answered` (with
the hash of the stored answer), `failed` and `renewed` (with the name and the terms of a new period).
A ledger has format 1 until its first renewal.
"""

import datetime
import functools
import hashlib
import json
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from leakspan import __version__
from leakspan.ledger.amounts import Allowance, parse_amount
from leakspan.ledger.costs import Charge, Cost, Debit, Envelope, stored_cost
from leakspan.ledger.terms import Terms, make_terms

FIRST_FORMAT, FORMAT = 1, 2

_ENVELOPES = {envelope.value: envelope for envelope in Envelope}

Record = Mapping[str, Any]


class Event(StrEnum):
    OPENED = "opened"
    CHARGED = "charged"
    REFUSED = "refused"
    ANSWERED = "answered"
    FAILED = "failed"
    RENEWED = "renewed"


class Link(NamedTuple):
    text: str
    digest: str


def canonical(record: Record) -> str:
    """One spelling for one record, in ASCII, so that a record read from an extract hashes as it did."""
    return json.dumps(record, sort_keys=True, separators=(",", ":"), allow_nan=False)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_after(previous: str, text: str) -> str:
    return hashlib.sha256(f"{previous}\n{text}".encode()).hexdigest()


def link_after(previous: str, text: str) -> Link:
    return Link(text, digest_after(previous, text))


def new_record(number: int, event: Event, who: str, fields: Record) -> str:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    return canonical(
        {"number": number, "event": event, "time": now, "who": who, "software": __version__, **fields}
    )


def terms_record(terms: Terms) -> Record:
    return {
        "cap": _amounts_record(terms.cap),
        "adjacency": terms.adjacency,
        "unit": terms.unit,
        "population": terms.population,
        "envelopes": {name: _amounts_record(size) for name, size in terms.envelopes.items()},
    }


def parse_terms(record: Record) -> Terms:
    return make_terms(
        epsilon=parse_amount(record["cap"]["epsilon"]),
        delta=parse_amount(record["cap"]["delta"]),
        adjacency=record["adjacency"],
        envelopes={
            name: (parse_amount(size["epsilon"]), parse_amount(size["delta"]))
            for name, size in record["envelopes"].items()
        },
        unit=record["unit"],
        population=record["population"],
    )


def charge_record(charge: Charge) -> Record:
    return {
        "envelope": charge.envelope,
        "description": charge.description,
        "add_remove": charge.add_remove and _cost_record(charge.add_remove),
        "substitute": charge.substitute and _cost_record(charge.substitute),
        "unit": charge.unit,
        "details": charge.details,
        "rehearsal": charge.rehearsal,
    }


def parse_charge(record: Record) -> Charge:
    return Charge(
        envelope=record["envelope"],
        description=record["description"],
        add_remove=_parse_cost(record["add_remove"]),
        substitute=_parse_cost(record["substitute"]),
        unit=record["unit"],
        details=record["details"],
        rehearsal=record["rehearsal"],
    )


def parse_debit(record: Record) -> Debit:
    """It refuses what `parse_charge` would, and is far quicker, since it keeps no details."""
    unit = record["unit"]
    if (type(record["description"]), type(unit), type(record["details"])) != (str, str, dict):
        raise TypeError("not a stored charge")
    costs = _parse_cost(record["add_remove"]), _parse_cost(record["substitute"])
    return Debit(_ENVELOPES[record["envelope"]], unit, record["rehearsal"], *costs)


def _amounts_record(amounts: Allowance | Cost) -> Record:
    return {"epsilon": str(amounts.epsilon), "delta": str(amounts.delta)}


def _cost_record(cost: Cost) -> Record:
    return {**_amounts_record(cost), "rho": str(cost.rho), "rho_delta": str(cost.rho_delta)}


def _parse_cost(record: Record | None) -> Cost | None:
    if record is None:
        return None
    return _cost_from(record["epsilon"], record["delta"], record["rho"], record["rho_delta"])


@functools.lru_cache(maxsize=1024)
def _cost_from(*amounts: str) -> Cost:
    return stored_cost(*map(parse_amount, amounts))
