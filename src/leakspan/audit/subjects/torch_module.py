"""The user's PyTorch module, trained by our DP-SGD. This audits the algorithm on their architecture."""

import copy
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from leakspan.audit.canaries.design import Dataset, Push, Record
from leakspan.audit.canaries.reference import Reference, stand_in_model
from leakspan.audit.canaries.trajectories import Trajectories
from leakspan.audit.games.trials import finite
from leakspan.audit.predictors import class_logits, widened
from leakspan.audit.subjects.subject import spread_steps
from leakspan.audit.subjects.torch_batch import BatchedModule, Batching
from leakspan.audit.subjects.torch_trajectories import ModuleTrajectories
from leakspan.audit.subjects.user_code import USER_CODE_LOCK, UserCode
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.core.progress import announce
from leakspan.core.randomness import simulator
from leakspan.training.networks.recipe import Recipe

_GRADIENT_ENTRIES_PER_STEP = {"cpu": 2**24, "cuda": 2**30}
_LARGEST_BLOCK = 256
_MOST_SNAPSHOTS = 50
# The search for a steered canary holds a few dozen gradients for each weight that is kept.
_MOST_KEPT_WEIGHTS = 2**19


@dataclass(frozen=True, eq=False)
class TorchModule:
    """`build` is a module, or makes one from (inputs, classes).

    Every run starts from the same weights, or with `fresh` from those of a module built for it.
    """

    build: UserCode
    recipe: Recipe
    noise_multiplier: float
    divisor: float
    device: str
    initial_seed: int
    fresh: bool = False

    @property
    def readable_steps(self) -> tuple[int, ...]:
        return spread_steps(self.recipe.steps)

    def check(self, data: Dataset) -> None:
        """Refuse a module that does not fit the data, and say if it will be slow."""
        with USER_CODE_LOCK:
            batching = self._batched(data).batching
            class_logits(self._module(data), data.features[:2], data.classes)
        if self.fresh and torch.equal(self._start(data, 0, 0), self._start(data, 0, 1)):
            raise InputError(
                f"{self.build.name} gives the same weights each time. With {option('fresh_weights', True)}, "
                "give a function that builds a module and sets no seed."
            )
        if batching is not Batching.RUNS:
            cause = (
                "draws random numbers" if batching is Batching.RECORDS else "cannot be mapped by torch.func"
            )
            announce(f"{self.build.name} {cause}, so its runs are trained one by one.")

    def block(self, data: Dataset) -> int:
        entries = self.weight_count(data) * (1 + self.recipe.sampling_rate * data.rows)
        return int(
            np.clip(_GRADIENT_ENTRIES_PER_STEP[torch.device(self.device).type] / entries, 1, _LARGEST_BLOCK)
        )

    def logits(
        self,
        data: Dataset,
        record: Record | None,
        probes: Floats,
        seed: int,
        runs: range,
        steps: tuple[int, ...],
    ) -> Floats:
        batched = self._batched(data.plus(record))
        return widened(
            self._train(data, batched, seed, runs, steps, lambda weights: batched.outputs(weights, probes))
        )

    def drift(self, data: Dataset, push: Push, seed: int, runs: range, steps: tuple[int, ...]) -> Floats:
        batched, pushed = self._batched(data), push.weights.tolist()
        canaries = {"pushed": push.weights, "signs": push.signs}
        reached = self._train(
            data, batched, seed, runs, steps, lambda weights: weights[:, pushed], **canaries
        )
        starts = [self._start(data, seed, run) for run in runs] if self.fresh else [batched.initial]
        fallen: Floats = torch.stack(starts)[:, None, pushed].cpu().double().numpy() - reached
        return fallen

    def trajectories(self, data: Dataset, seed: int, pilots: int, steps: tuple[int, ...]) -> Trajectories:
        batched = self._batched(data)
        runs = range(max(1, min(pilots, _MOST_KEPT_WEIGHTS // (len(steps) * len(batched.initial)))))
        path = finite(self._train(data, batched, seed, runs, steps, lambda weights: weights))
        return ModuleTrajectories(batched, batched.initial.new_tensor(path), self.recipe.clip)

    def weight_count(self, data: Dataset) -> int:
        return sum(weight.numel() for weight in self._module(data).parameters() if weight.requires_grad)

    def quietest_weight(self, data: Dataset, seed: int) -> int:
        """The weight with the least sum of absolute changes, in a training with clipping and no noise."""
        batched, noiseless = self._batched(data), dataclasses.replace(self, noise_multiplier=0, fresh=False)
        steps = tuple(range(self.recipe.steps, 0, -max(1, self.recipe.steps // _MOST_SNAPSHOTS)))
        path = noiseless._train(
            data, batched, seed, range(1), steps, lambda weights: weights - batched.initial
        )[0]
        return int(np.argmin(np.abs(np.diff(path, axis=0, prepend=0)).sum(axis=0)))

    def reference(self, data: Dataset, seed: int) -> Reference:
        return stand_in_model(data, seed)

    def _train(
        self,
        data: Dataset,
        batched: BatchedModule,
        seed: int,
        runs: range,
        steps: tuple[int, ...],
        read: Callable[[torch.Tensor], torch.Tensor],
        **canaries: Any,
    ) -> Floats:
        with USER_CODE_LOCK:
            readings = batched.train(
                self.recipe,
                noise_multiplier=self.noise_multiplier,
                divisor=self.divisor,
                seed=seed,
                runs=runs,
                steps=steps,
                read=read,
                start=partial(self._start, data, seed) if self.fresh else None,
                **canaries,
            )
        return readings.double().numpy()

    def _start(self, data: Dataset, seed: int, run: int) -> torch.Tensor:
        own_seed = int(simulator(seed, "initial weights", run).integers(2**62))
        weights = dataclasses.replace(self, initial_seed=own_seed)._module(data).parameters()
        return torch.cat([weight.detach().flatten() for weight in weights if weight.requires_grad])

    def _batched(self, data: Dataset) -> BatchedModule:
        return BatchedModule(self._module(data), data.features, data.labels, self.device)

    def _module(self, data: Dataset) -> torch.nn.Module:
        if isinstance(self.build.function, torch.nn.Module):
            return copy.deepcopy(self.build.function)
        with USER_CODE_LOCK, torch.random.fork_rng([]):
            torch.default_generator.manual_seed(self.initial_seed)
            module = self.build(data.inputs, data.classes)
        if not isinstance(module, torch.nn.Module):
            raise InputError(
                f"{self.build.name} returned a {type(module).__name__}. With {option('module')} it must "
                "take (inputs, classes) and return an untrained torch.nn.Module."
            )
        return module
