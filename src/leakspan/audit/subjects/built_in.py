"""Our own logistic model and MLP, trained by the fast engine."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leakspan.audit import engine
from leakspan.audit.canaries.design import Dataset, Push, Record
from leakspan.audit.canaries.reference import Reference, reference_model
from leakspan.audit.canaries.trajectories import NetworkTrajectories, Trajectories
from leakspan.audit.games.trials import finite
from leakspan.audit.predictors import widened
from leakspan.audit.subjects.subject import spread_steps
from leakspan.core.arrays import Floats
from leakspan.core.randomness import simulator
from leakspan.training.networks.descent import descend, final
from leakspan.training.networks.network import Weights, summed_gradient
from leakspan.training.networks.recipe import Recipe

# Roughly a second of work: long enough to fill the cores, short enough to lose little to Ctrl-C.
_PRODUCTS_PER_BLOCK = 2**34
_SMALLEST_BLOCK, _LARGEST_BLOCK = 64, 4096
_MOST_KEPT_WEIGHTS = 2**25


@dataclass(frozen=True, eq=False)
class BuiltIn:
    """Every run divides by `divisor`. It starts from `initial`, or with `fresh` from weights of its own."""

    recipe: Recipe
    noise_multiplier: float
    divisor: float
    initial: Weights
    fresh: bool = False

    @property
    def readable_steps(self) -> tuple[int, ...]:
        return spread_steps(self.recipe.steps)

    def block(self, data: Dataset) -> int:
        products = self.recipe.steps * self.weight_count(data) * (1 + self.recipe.sampling_rate * data.rows)
        blocks = int(_PRODUCTS_PER_BLOCK / products / _SMALLEST_BLOCK)
        return min(_SMALLEST_BLOCK * max(1, blocks), _LARGEST_BLOCK)

    def logits(
        self,
        data: Dataset,
        record: Record | None,
        probes: Floats,
        seed: int,
        runs: range,
        steps: tuple[int, ...],
    ) -> Floats:
        extra = None if record is None else engine.Extra(record.features, record.label)
        job = self._job(data, seed, extra=extra)
        return widened(engine.train_runs(job, runs, engine.Logits(probes), at=steps).values)

    def drift(self, data: Dataset, push: Push, seed: int, runs: range, steps: tuple[int, ...]) -> Floats:
        job = self._job(data, seed, canaries=engine.GradientCanaries(push.weights, push.signs))
        if len(push.weights) == 1:
            axis = np.arange(job.size) == push.weights[:, None]
            reading = engine.Projections(axis.astype(np.float64))
            values = engine.train_runs(job, runs, reading, at=(0, *steps)).values
        else:
            values = engine.train_runs(job, runs, engine.AllWeights(), at=(0, *steps)).values
            values = values[:, :, push.weights]
        return np.subtract(values[:, :1], values[:, 1:], dtype=np.float64)

    def trajectories(self, data: Dataset, seed: int, pilots: int, steps: tuple[int, ...]) -> Trajectories:
        job = self._job(data, seed)
        runs = range(max(1, min(pilots, _MOST_KEPT_WEIGHTS // (len(steps) * job.size))))
        flat = finite(engine.train_runs(job, runs, engine.AllWeights(), at=steps).values)
        parts = np.split(flat, np.cumsum([layer.size for layer in self.initial])[:-1], axis=2)
        layers = (
            part.reshape(*flat.shape[:2], *shape) for part, shape in zip(parts, job.shapes, strict=True)
        )
        return NetworkTrajectories(tuple(layers), self.recipe.activation, self.recipe.clip)

    def weight_count(self, data: Dataset) -> int:
        return sum(layer.size for layer in self.initial)

    def quietest_weight(self, data: Dataset, seed: int) -> int:
        """The weight with the least sum of squared gradients, in a training with clipping and no noise."""
        generator = simulator(seed, "quietest weight")
        squares = np.zeros(self.weight_count(data))

        def gradient(weights: Weights) -> Floats:
            batch = data.take(np.flatnonzero(generator.random(data.rows) < self.recipe.sampling_rate))
            total = summed_gradient(
                weights, batch.features, batch.labels, self.recipe.clip, self.recipe.activation
            )
            np.add(squares, total**2, out=squares)
            return total / self.divisor

        final(descend(self.recipe, self.initial, gradient))
        return int(np.argmin(squares))

    def reference(self, data: Dataset, seed: int) -> Reference:
        return reference_model(data, self.recipe, self.initial, seed)

    def _job(self, data: Dataset, seed: int, **canary: Any) -> engine.Job:
        return engine.Job(
            recipe=self.recipe,
            features=data.features,
            labels=data.labels,
            classes=data.classes,
            noise_multiplier=self.noise_multiplier,
            divisor=self.divisor,
            seed=seed,
            initial=None if self.fresh else self.initial,
            **canary,
        )
