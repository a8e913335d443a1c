"""What is fixed when a ledger is created, or renewed for a new period."""

from collections.abc import Mapping
from dataclasses import dataclass

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency, Guarantee, as_adjacency
from leakspan.ledger import limits
from leakspan.ledger.amounts import Allowance, Number, amount, printed_above
from leakspan.ledger.costs import Envelope

EnvelopeSizes = Mapping[str, tuple[Number, Number]]


@dataclass(frozen=True)
class Terms:
    """A cap for one `unit` of a named population, under one adjacency, split into envelopes."""

    cap: Allowance
    adjacency: Adjacency
    unit: str
    population: str
    envelopes: Mapping[Envelope, Allowance]

    @property
    def guarantee(self) -> Guarantee:
        """What holds for all of the ledger's releases together, however they were chosen."""
        return Guarantee(
            printed_above(self.cap.epsilon), printed_above(self.cap.delta), self.adjacency, self.unit
        )


def make_terms(
    *,
    epsilon: Number,
    delta: Number,
    adjacency: Adjacency | str,
    envelopes: EnvelopeSizes | None = None,
    unit: str = "person",
    population: str = "unnamed",
) -> Terms:
    """Checked terms. An envelope that is not given gets the rest of the cap, statistics first."""
    cap = _allowance("the cap", (epsilon, delta))
    sizes = {
        checks.choice("envelope", name, Envelope): _allowance(f"the {name} envelope", size)
        for name, size in (envelopes or {}).items()
    }
    total = sum(sizes.values(), Allowance())
    if not cap.covers(total):
        raise InputError(
            f"The envelopes add up to {_figures(total)}, which passes the cap of {_figures(cap)}. "
            "Make them smaller."
        )
    unsized = [envelope for envelope in Envelope if envelope not in sizes]
    if unsized and total.epsilon < cap.epsilon:
        sizes[unsized[0]] = cap - total
    return Terms(
        cap,
        as_adjacency(adjacency),
        checked_name("unit", unit),
        checked_name("population", population),
        {envelope: sizes[envelope] for envelope in Envelope if envelope in sizes},
    )


def renewed_terms(terms: Terms, epsilon: Number, delta: Number, envelopes: EnvelopeSizes | None) -> Terms:
    """`terms` with another cap. With no `envelopes`, each keeps its share of the cap."""
    cap, old = _allowance("the cap", (epsilon, delta)), terms.cap
    if not envelopes:
        envelopes = {
            name: (
                cap.epsilon * size.epsilon / old.epsilon,
                cap.delta * (size.delta / old.delta if old.delta else size.epsilon / old.epsilon),
            )
            for name, size in terms.envelopes.items()
        }
    return make_terms(
        epsilon=epsilon,
        delta=delta,
        adjacency=terms.adjacency,
        envelopes=envelopes,
        unit=terms.unit,
        population=terms.population,
    )


def checked_name(what: str, name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"The {what} must be some text, not {name!r}.")
    limits.NAME_CHARACTERS.check(len(name), f"Shorten the {what}.")
    return name


def _allowance(what: str, size: tuple[Number, Number]) -> Allowance:
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise InputError(f"Give {what} as a pair (epsilon, delta), not {size!r}.")
    epsilon, delta = size
    checks.positive(f"The epsilon of {what}", epsilon)
    checks.share(f"The delta of {what}", delta, one=False)
    return Allowance(amount("epsilon", epsilon), amount("delta", delta))


def _figures(allowance: Allowance) -> str:
    return f"ε = {float(allowance.epsilon):.15g}, δ = {float(allowance.delta):.15g}"
