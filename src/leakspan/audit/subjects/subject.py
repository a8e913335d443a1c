"""What a game needs from the training that it audits."""

from typing import Protocol, runtime_checkable

from leakspan.audit.canaries.design import Dataset, Push, Record
from leakspan.audit.canaries.reference import Reference
from leakspan.audit.canaries.trajectories import Trajectories
from leakspan.core.arrays import Floats
from leakspan.training.networks.recipe import Recipe


class Subject(Protocol):
    """A picklable way of training. Each (seed, run number) has its own batches and noise.

    The argument `steps` is a subset of `readable_steps`. The number by which the noisy gradient sum is
    divided must not depend on the side of the game.
    """

    @property
    def recipe(self) -> Recipe: ...

    @property
    def readable_steps(self) -> tuple[int, ...]:
        """The steps after which a model can be read, ending with the last."""

    def block(self, data: Dataset) -> int:
        """How many runs are worth training at once."""

    def logits(
        self,
        data: Dataset,
        record: Record | None,
        probes: Floats,
        seed: int,
        runs: range,
        steps: tuple[int, ...],
    ) -> Floats:
        """Logits of shape (runs, steps, probes, classes), after training on `data` and `record`."""

    def drift(self, data: Dataset, push: Push, seed: int, runs: range, steps: tuple[int, ...]) -> Floats:
        """How far each canary's weight has fallen from its initial value: shape (runs, steps, canaries)."""

    def weight_count(self, data: Dataset) -> int: ...

    def quietest_weight(self, data: Dataset, seed: int) -> int:
        """The weight that the data moves least."""

    def reference(self, data: Dataset, seed: int) -> Reference: ...


@runtime_checkable
class Steerable(Subject, Protocol):
    """A training that is ours, so that the weights of its pilots can be read along the way."""

    @property
    def noise_multiplier(self) -> float: ...

    @property
    def divisor(self) -> float: ...

    def trajectories(self, data: Dataset, seed: int, pilots: int, steps: tuple[int, ...]) -> Trajectories:
        """Of `pilots` trainings on `data`, or fewer if memory is short, after each of `steps`."""


_READINGS = 6


def spread_steps(steps: int) -> tuple[int, ...]:
    """A few steps up to the last, closer together early on, when ε grows fastest."""
    return tuple(
        sorted({max(1, round(steps * (part / _READINGS) ** 1.5)) for part in range(1, _READINGS + 1)})
    )
