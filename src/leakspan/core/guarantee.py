"""A proved ceiling, an attacked floor, and the span between them."""

from dataclasses import dataclass
from enum import StrEnum

from leakspan.core import checks
from leakspan.core.errors import InputError


class Adjacency(StrEnum):
    """Which two tables an observer must be unable to tell apart."""

    ADD_REMOVE = "add-remove"
    """One has a person whom the other lacks. Protects "was she in the data?"."""

    SUBSTITUTE = "substitute"
    """One person's records are replaced by any others. Protects "what is her diagnosis?"."""


def as_adjacency(value: Adjacency | str) -> Adjacency:
    return checks.choice("adjacency", value, Adjacency)


@dataclass(frozen=True)
class Guarantee:
    """(`epsilon`, `delta`)-differential privacy for one `unit`, such as a person, under one `adjacency`.

    A `rehearsal` was drawn from a seed. Whoever knows the seed can subtract the noise, so it is protected by
    nothing: its figures only say what the same run would guarantee without a seed.
    """

    epsilon: float
    delta: float
    adjacency: Adjacency
    unit: str
    rehearsal: bool = False

    def __post_init__(self) -> None:
        if not self.epsilon >= 0:
            raise InputError(f"epsilon must be 0 or more, not {self.epsilon}.")
        checks.share("delta", self.delta, one=False)
        object.__setattr__(self, "adjacency", as_adjacency(self.adjacency))


@dataclass(frozen=True)
class Evidence:
    """A lower bound on ε that an attack reached.

    - `attack`: the attack's name.
    - `epsilon`, `delta`, `adjacency`: the bound, and the δ and the adjacency that it is for.
    - `confidence`: the probability with which the bound holds.
    - `trials`: the number of trials behind it.
    - `condition`: what the bound assumes beyond independent trials, if anything.
    """

    attack: str
    epsilon: float
    delta: float
    adjacency: Adjacency
    confidence: float
    trials: int
    condition: str | None = None


@dataclass(frozen=True)
class Span:
    """Where the true leakage of a release lies: between an attack's `floor` and the proved `ceiling`.

    With no floor, no attack was run.
    """

    ceiling: Guarantee
    floor: Evidence | None = None

    def __post_init__(self) -> None:
        if self.floor is None:
            return
        if self.floor.adjacency != self.ceiling.adjacency:
            raise InputError(
                f"A floor under {self.floor.adjacency} adjacency cannot be set against a ceiling "
                f"under {self.ceiling.adjacency} adjacency: they answer different questions."
            )
        # ε falls as δ grows, so a floor at a larger δ is also a floor at the ceiling's, but not the reverse.
        if self.floor.delta < self.ceiling.delta:
            raise InputError(
                f"A floor at δ = {self.floor.delta:g} says nothing about δ = {self.ceiling.delta:g}."
            )

    @property
    def contradicted(self) -> bool:
        """The attack did better than the proof allows: a bug, or bad luck within the floor's confidence."""
        return self.floor is not None and self.floor.epsilon > self.ceiling.epsilon
