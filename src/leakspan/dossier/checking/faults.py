"""How a check says what is wrong."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from leakspan.dossier.editions import release_of
from leakspan.dossier.layout import ANSWER, Place
from leakspan.dossier.parts import PrivateFinding
from leakspan.ledger.chain import digest_of
from leakspan.ledger.costs import Charge
from leakspan.ledger.statement import Statement

# Figures are worked out again on another machine, whose libraries may round differently.
_RELATIVE_TOLERANCE = 1e-4


class Fault(Exception):
    """A file or a figure is not what the rest of the dossier implies. The message names it."""


def require(holds: bool, fault: str) -> None:
    if not holds:
        raise Fault(fault)


def require_same(name: str, stated: object, derived: object) -> None:
    """Compare two values of any depth. The fault names the first figure that differs."""
    if dataclasses.is_dataclass(stated) and dataclasses.is_dataclass(derived):
        for field in dataclasses.fields(stated):
            require_same(f"{name}.{field.name}", getattr(stated, field.name), getattr(derived, field.name))
    elif isinstance(stated, Mapping) and isinstance(derived, Mapping) and stated.keys() == derived.keys():
        for key in stated:
            require_same(f"{name}.{key}", stated[key], derived[key])
    elif isinstance(stated, tuple) and isinstance(derived, Sequence) and len(stated) == len(derived):
        for position, pair in enumerate(zip(stated, derived, strict=True), 1):
            require_same(f"{name}.{position}", *pair)
    else:
        same = stated == derived
        if isinstance(stated, float) and isinstance(derived, float):
            same = math.isclose(stated, derived, rel_tol=_RELATIVE_TOLERANCE)
        require(same, f"{name} is stated as {stated}, but works out as {derived}.")


def paid_answer(
    folder: Path, place: Place, finding: PrivateFinding, statement: Statement
) -> tuple[Charge, bytes]:
    """The charge for a release, at the guarantee that is stated, and the answer that it paid for."""
    ceiling = finding.span.ceiling
    entry = next((entry for entry in statement.paid if entry.number == finding.entry), None)
    cost = None if entry is None or entry.charge is None else entry.charge.under(ceiling.adjacency)
    if entry is None or entry.charge is None or cost is None:
        raise Fault(f"The ledger has no charge in entry {finding.entry}.")
    require(release_of(entry.request_id or "") == place.key, f"Entry {entry.number} is another release's.")
    charged = dataclasses.replace(statement.guarantee, epsilon=float(cost.epsilon), delta=float(cost.delta))
    require_same("span.ceiling", ceiling, charged)
    answer = (folder / place.evidence / ANSWER).read_bytes()
    require(
        digest_of(answer) == entry.answer_digest,
        f"{place.evidence}/{ANSWER} is not the answer that entry {entry.number} paid for.",
    )
    return entry.charge, answer
