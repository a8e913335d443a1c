"""DP-SGD on any PyTorch module, several runs at once, on the CPU or a GPU.

Weights are a matrix: one row per run, holding the module's trainable parameters flattened in order.
This file needs only NumPy and PyTorch.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.func import functional_call, grad, vmap
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.core.randomness import simulator
from leakspan.training.networks.recipe import Optimiser, Recipe

_MOST_GRADIENT_ENTRIES = {"cpu": 2**22, "cuda": 2**28}


class Batching(StrEnum):
    RUNS = "runs"
    """torch.func maps over runs and records together."""

    RECORDS = "records"
    """The module draws random numbers, as dropout does: runs go one by one, each from its own seed."""

    NONE = "none"
    """torch.func cannot map the module: records go one by one too."""


def checked_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"{name!r} is no device. Give cpu, cuda or cuda:N.") from error
    if device.type not in _MOST_GRADIENT_ENTRIES:
        raise InputError(f"The device {name!r} is not supported. Give cpu, cuda or cuda:N.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"PyTorch finds no device {name!r} here. Check the driver, or use {option('device', 'cpu')}."
        )
    return device


class BatchedModule:
    """A module that maps features to logits, with the records that it is trained on by cross-entropy."""

    def __init__(self, module: torch.nn.Module, features: ArrayLike, labels: ArrayLike, device: str) -> None:
        if any(isinstance(part, _BatchNorm) for part in module.modules()):
            raise InputError(
                "Batch normalisation mixes the records of a batch, so clipping would not bound what one "
                "person gives. Use GroupNorm or LayerNorm."
            )
        if any(getattr(part, "track_running_stats", False) for part in module.modules()):
            raise InputError(
                "Running statistics are learnt from the records without noise. Set track_running_stats=False."
            )
        if any(getattr(part, "max_norm", None) is not None for part in module.modules()):
            raise InputError("An embedding's max_norm rewrites its weights without noise. Turn it off.")
        self.device = checked_device(device)
        self._module = module.to(self.device)
        trained = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
        if not trained:
            raise InputError("The module has no trainable parameter.")
        self._shapes = {name: weight.shape for name, weight in trained.items()}
        self.initial = torch.cat([weight.detach().flatten() for weight in trained.values()])
        self._features = self._tensor(features)
        self._labels = torch.tensor(np.asarray(labels), device=self.device)

    @cached_property
    def batching(self) -> Batching:
        self._module.train()
        for batching in (Batching.RUNS, Batching.RECORDS):
            try:
                self._record_gradients(self.initial[None], torch.zeros((1, 2), dtype=torch.long), batching)
            except (RuntimeError, NotImplementedError):
                continue
            return batching
        return Batching.NONE

    @cached_property
    def dense_first_layer(self) -> slice | None:
        """Where the first matrix with one column for each feature lies among the weights."""
        start = 0
        for shape in self._shapes.values():
            if len(shape) == 2 and shape[1] == self._features.shape[1]:
                return slice(start, start + shape.numel())
            start += shape.numel()
        return None

    def gradients_at(self, weights: Tensor, features: Tensor, labels: ArrayLike) -> Tensor:
        """(runs, records, weights) for any records, in evaluation mode. Autograd can pass through it."""
        self._module.eval()
        of_records = vmap(grad(self._loss), in_dims=(None, 0, 0))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "There is a performance drop")
            classes = torch.tensor(np.asarray(labels), device=self.device)
            gradients: Tensor = vmap(of_records, in_dims=(0, None, None))(weights, features, classes)
        return gradients

    def train(
        self,
        recipe: Recipe,
        *,
        noise_multiplier: float,
        divisor: float,
        seed: int,
        runs: Sequence[int],
        steps: Sequence[int],
        read: Callable[[Tensor], Tensor],
        pushed: ArrayLike = (),
        signs: ArrayLike = (),
        start: Callable[[int], Tensor] | None = None,
    ) -> Tensor:
        """(runs, steps, …): `read` of the weights after each of `steps`, on the CPU.

        Gradient canary i adds `signs[i]` × clip to weight `pushed[i]` whenever its own coin says so.
        A run's batches and noise come from its own generators, whichever runs are trained beside it.
        `start` gives the initial weights of a run, if they are not the module's.
        """
        groups = [runs] if self.batching is Batching.RUNS else [[run] for run in runs]
        readings = []
        for group in groups:
            with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
                torch.manual_seed(int(simulator(seed, "module", group[0]).integers(2**62)))
                initial = torch.stack([start(run) if start else self.initial for run in group])
                states = self._descend(
                    initial.to(self.device), recipe, noise_multiplier, divisor, seed, group, pushed, signs
                )
                seen = [read(weights) for step, weights in enumerate(states, start=1) if step in steps]
            readings.append(torch.stack(seen, dim=1).cpu())
        return torch.cat(readings)

    def outputs(self, weights: Tensor, probes: ArrayLike) -> Tensor:
        """(runs, probes, outputs), in evaluation mode."""
        self._module.eval()
        inputs = self._tensor(probes)
        with torch.no_grad():
            return torch.stack([self._forward(row, inputs) for row in weights])

    def clipped_sum(self, weights: Tensor, batches: Sequence[ArrayLike], clip: float) -> Tensor:
        """For each run, the sum of the clipped gradients of the records in its batch."""
        self._module.train()
        listed = [torch.as_tensor(batch, dtype=torch.long) for batch in batches]
        padded = torch.nn.utils.rnn.pad_sequence(listed, batch_first=True, padding_value=-1).to(self.device)
        total = torch.zeros_like(weights)
        width = max(1, _MOST_GRADIENT_ENTRIES[self.device.type] // weights.numel())
        for start in range(0, padded.shape[1], width):
            rows = padded[:, start : start + width]
            gradients = self._record_gradients(weights, rows, self.batching)
            lengths = torch.linalg.vector_norm(gradients, dim=2)
            if not lengths.isfinite().all():
                # A record whose gradient is not finite counts as zero. Otherwise every weight would reveal
                # it.
                gradients, lengths = gradients.where(lengths.isfinite()[..., None], 0), lengths.nan_to_num()
            scales = (rows >= 0) * clip / lengths.clamp(min=clip)
            total += torch.bmm(scales[:, None], gradients)[:, 0]
        return total

    def _descend(
        self,
        weights: Tensor,
        recipe: Recipe,
        noise_multiplier: float,
        divisor: float,
        seed: int,
        runs: Sequence[int],
        pushed: ArrayLike,
        signs: ArrayLike,
    ) -> Iterator[Tensor]:
        coins = [simulator(seed, "batches", run) for run in runs]
        sources = [torch.Generator(self.device).manual_seed(int(each.integers(2**62))) for each in coins]
        axes, pushes = (
            torch.tensor(np.asarray(pushed), dtype=torch.long, device=self.device),
            np.asarray(signs),
        )
        noise = torch.empty_like(weights)
        kind = torch.optim.Adam if recipe.optimiser is Optimiser.ADAM else torch.optim.SGD
        optimiser = kind([weights], lr=recipe.learning_rate)
        for _ in range(recipe.steps):
            joined = np.array([each.random(len(axes) + len(self._labels)) for each in coins])
            canaries, records = np.split(joined < recipe.sampling_rate, [len(axes)], axis=1)
            total = self.clipped_sum(weights, [np.flatnonzero(batch) for batch in records], recipe.clip)
            total[:, axes] += self._tensor(canaries * pushes * recipe.clip)
            for row, source in zip(noise, sources, strict=True):
                row.normal_(generator=source)
            weights.grad = (total + noise_multiplier * recipe.clip * noise) / divisor
            optimiser.step()
            yield weights.clone()

    def _record_gradients(self, weights: Tensor, rows: Tensor, batching: Batching) -> Tensor:
        """(runs, records, weights) for the (runs, records) `rows`."""
        features, labels = self._features[rows], self._labels[rows]
        if batching is Batching.NONE:
            own = weights[0].detach().requires_grad_()
            losses = (self._loss(own, *record) for record in zip(features[0], labels[0], strict=True))
            return torch.stack([torch.autograd.grad(loss, own)[0] for loss in losses])[None]
        randomness = "error" if batching is Batching.RUNS else "different"
        of_records = vmap(grad(self._loss), in_dims=(None, 0, 0), randomness=randomness)
        with warnings.catch_warnings(), torch.no_grad():
            warnings.filterwarnings("ignore", "There is a performance drop")
            gradients: Tensor = vmap(of_records, randomness=randomness)(weights, features, labels)
        return gradients

    def _loss(self, weights: Tensor, features: Tensor, label: Tensor) -> Tensor:
        logits = self._forward(weights, features[None])
        if logits.shape[1] == 1:
            logits = functional.pad(logits, (1, 0))
        return functional.cross_entropy(logits, label[None])

    def _forward(self, weights: Tensor, inputs: Tensor) -> Tensor:
        parts = torch.split(weights, [shape.numel() for shape in self._shapes.values()])
        named = {
            name: part.view(shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }
        # What a module writes to a buffer would reach later records and probes without noise.
        buffers = {name: buffer.clone() for name, buffer in self._module.named_buffers()}
        outputs = functional_call(self._module, named | buffers, (inputs,))
        logits: Tensor = getattr(outputs, "logits", outputs)
        return logits.reshape(len(inputs), -1)

    def _tensor(self, values: ArrayLike) -> Tensor:
        return torch.tensor(np.asarray(values), dtype=self.initial.dtype, device=self.device)
