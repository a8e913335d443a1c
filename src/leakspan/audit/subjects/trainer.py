"""The user's own training code: any function from (data, seed) to a model."""

import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leakspan.audit.canaries.design import Dataset, Push, Record
from leakspan.audit.canaries.reference import Reference, stand_in_model
from leakspan.audit.predictors import class_logits
from leakspan.audit.subjects.user_code import USER_CODE_LOCK, UserCode
from leakspan.core.arrays import Floats
from leakspan.core.randomness import simulator
from leakspan.training.networks.recipe import Recipe

# Every library takes a seed below 2³¹. An odd stride gives each run another, far from its neighbour's.
_SEEDS = 2**31
_SEED_STRIDE = 1_327_217_885
_QUIET_PILOTS = 4


@dataclass(frozen=True, eq=False)
class Trainer:
    """`recipe` and `divisor` are what the user claims of `train`; nothing makes it follow them.

    Both a gradient canary and the expected noise scale as clip / `divisor`, so too small a divisor would
    refute correct code. Unless `divisor_known`, the divisor is assumed to be the usual one, sampling rate
    × rows, and the report says so.
    """

    train: UserCode
    recipe: Recipe
    divisor: float
    divisor_known: bool = False

    def with_opacus_divisor(self, data: Dataset) -> "Trainer":
        if "opacus" not in sys.modules:
            return self
        from leakspan.audit.subjects.watching import opacus_divisor

        divisor = opacus_divisor(partial(self.model, data, 0, 0))
        return self if divisor is None else replace(self, divisor=divisor, divisor_known=True)

    @property
    def readable_steps(self) -> tuple[int, ...]:
        return (self.recipe.steps,)

    def block(self, data: Dataset) -> int:
        return 1

    def model(self, data: Dataset, seed: int, run: int) -> Any:
        """Train one model. The user's function gets copies of the arrays, which it may change."""
        copy = Dataset(data.features.astype(np.float32), data.labels.copy(), data.classes)
        first = int(simulator(seed, "trainer").integers(_SEEDS))
        with USER_CODE_LOCK:
            _seed_global_generators(simulator(seed, "global generators", run))
            return self.train(copy, (first + run * _SEED_STRIDE) % _SEEDS)

    def logits(
        self,
        data: Dataset,
        record: Record | None,
        probes: Floats,
        seed: int,
        runs: range,
        steps: tuple[int, ...],
    ) -> Floats:
        whole = data.plus(record)
        with USER_CODE_LOCK:
            models = (self.model(whole, seed, run) for run in runs)
            return np.array(
                [[class_logits(model, probes.astype(np.float32), data.classes)] for model in models]
            )

    def drift(self, data: Dataset, push: Push, seed: int, runs: range, steps: tuple[int, ...]) -> Floats:
        """Each canary is one more person, with the claimed sampling rate and the claimed clip."""
        from leakspan.audit.subjects.watching import drift_when_pushed

        def pushes(run: int) -> Iterator[Floats]:
            coins = simulator(seed, "canary coins", run)
            while True:
                sampled = coins.random(len(push.signs)) < self.recipe.sampling_rate
                yield sampled * push.signs * self.recipe.clip / self.divisor

        return np.array(
            [
                [drift_when_pushed(partial(self.model, data, seed, run), push.weights, pushes(run))]
                for run in runs
            ]
        )

    def weight_count(self, data: Dataset) -> int:
        from leakspan.audit.subjects.watching import count_weights

        return count_weights(partial(self.model, data, 0, 0))

    def quietest_weight(self, data: Dataset, seed: int) -> int:
        """The weight with the least sum of squared gradients in a few pilots. Noise adds the same to all."""
        from leakspan.audit.subjects.watching import squared_gradients

        pilots = (partial(self.model, data, seed, run) for run in range(_QUIET_PILOTS))
        return int(np.argmin(np.sum([squared_gradients(pilot) for pilot in pilots], axis=0)))

    def reference(self, data: Dataset, seed: int) -> Reference:
        return stand_in_model(data, seed)


def _seed_global_generators(source: np.random.Generator) -> None:
    """Seed Python, NumPy and PyTorch afresh for each run.

    A script often seeds them once, on import, and ignores its `seed` argument. Every worker would then
    repeat the same runs, and the bounds would count each of them several times.
    """
    python_seed, numpy_seed, torch_seed = source.integers(2**32, size=3).tolist()
    random.seed(python_seed)
    np.random.seed(numpy_seed)
    if (torch := sys.modules.get("torch")) is not None:
        # Seeding devices that are absent takes milliseconds, which can be more than the training.
        seeded = torch if torch.accelerator.is_available() else torch.default_generator
        seeded.manual_seed(torch_seed)
