"""Opacus's optimisers, with our noise and with a check of every step.

Opacus clips and sums in floats. That sum is rounded to the noise grid and gets a rounded Gaussian from the
cryptographic source, so the noise leaves no low bits to read. The sum's own rounding error is not bounded
here: unlike that of `train`, this guarantee assumes real arithmetic up to the sum.
"""

import math
import weakref
from dataclasses import dataclass
from typing import Any

import torch
from opacus.optimizers import DPOptimizer, DPPerLayerOptimizer

from leakspan.core.errors import PrivacyError
from leakspan.core.randomness import Randomness
from leakspan.mechanisms.bulk_gaussian import noisy_sum
from leakspan.mechanisms.rounded_gaussian import noise_grid
from leakspan.training.pytorch.accountant import Accountant
from leakspan.training.pytorch.batches import PoissonBatches
from leakspan.training.pytorch.erasure import erase, erase_with_gradients
from leakspan.training.pytorch.layers import trained
from leakspan.training.pytorch.refusals import (
    BATCH_STATISTICS,
    CHANGED_WEIGHTS,
    ESCAPED,
    NOT_ONE_ROW_EACH,
    reads_the_batch,
)

# Far above the rounding of a float32 sum.
_LENGTH_TOLERANCE = 1.01
_WEIGHTS_AT_ONCE = 2**16


@dataclass
class _Gate:
    """Lets the wrapped optimiser apply only gradients that have had their noise."""

    hooks: Any
    is_open: bool = False


_gates: weakref.WeakKeyDictionary[Any, _Gate] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Run:
    """What each step is checked against and recorded in. `hooks` is Opacus's wrapper of the model."""

    hooks: Any
    batches: PoissonBatches
    accountant: Accountant
    randomness: Randomness

    @property
    def module(self) -> torch.nn.Module:
        module: torch.nn.Module = self.hooks._module
        return module


class FlatOptimiser(DPOptimizer):  # type: ignore[misc]
    """Clips each example's whole gradient to one length."""

    def __init__(self, optimizer: torch.optim.Optimizer, run: Run, **settings: Any) -> None:
        super().__init__(optimizer, **settings)
        self._run = run
        self._examples = 0
        self._longest_clip = 0.0
        self._weights = self._trained_now()
        if optimizer not in _gates:
            optimizer.register_step_pre_hook(_require_noise)
        _gates[optimizer] = _Gate(run.hooks)

    def step(self, closure: Any = None) -> Any:
        """A step that fails, for whatever reason, leaves nothing of its examples behind."""
        try:
            return super().step(closure)
        except BaseException:
            self._forget()
            raise

    def pre_step(self, closure: Any = None) -> bool:
        """Clip and add noise, then erase all but the noisy gradients and an unfinished batch's sum."""
        try:
            self._check_weights()
            self._run.module.zero_grad(set_to_none=True)
            if self._run.batches.next_is_empty:
                self._allow_no_pass()
            is_step: bool = super().pre_step(closure)
        except BaseException:
            self._forget()
            raise
        sums = [None if is_step else parameter.summed_grad for parameter in self.params]
        erase(self._run.hooks)
        for parameter, summed in zip(self.params, sums, strict=True):
            parameter.summed_grad = summed
        return is_step

    def clip_and_accumulate(self) -> None:
        gradients = [each.to(p.dtype) for p, each in zip(self.params, self.grad_samples, strict=True)]
        if self._run.batches.next_is_empty and not any(len(each) > 1 or each.any() for each in gradients):
            # For no example, Opacus gives convolutions and embeddings one row of zeros.
            gradients = [each[:0] for each in gradients]
        if len({len(each) for each in gradients}) > 1:
            raise PrivacyError(NOT_ONE_ROW_EACH)
        _drop_non_finite(gradients)
        for parameter, each in zip(self.params, gradients, strict=True):
            parameter.grad_sample = each
        super().clip_and_accumulate()
        self._count(len(gradients[0]), self._clip())

    def add_noise(self) -> None:
        """Check the step, record it, and only then draw its noise."""
        examples, clip = self._examples, self._longest_clip
        self._examples, self._longest_clip = 0, 0.0
        self._check_step(examples, clip)
        grid = noise_grid(self.noise_multiplier)
        self._run.accountant.step(
            noise_multiplier=self.noise_multiplier, sample_rate=self._run.batches.sample_rate
        )
        for parameter in self.params:
            summed = parameter.summed_grad.detach().cpu().numpy().ravel()
            noisy = torch.from_numpy(noisy_sum(summed, clip, grid, self._run.randomness))
            parameter.grad = noisy.to(parameter).view(parameter.shape)
        _gates[self.original_optimizer].is_open = True

    def _check_step(self, examples: int, clip: float) -> None:
        self._run.batches.use(examples)
        if reads_the_batch(self._run.module):
            raise PrivacyError(f"{BATCH_STATISTICS} One has just done so: do not release this model.")
        parts = (part for each in self.params for part in each.summed_grad.flatten().split(_WEIGHTS_AT_ONCE))
        length = math.hypot(*(float(part.double().norm()) for part in parts))
        if not math.isfinite(length):
            raise PrivacyError(
                "A gradient is not finite, and no noise hides that. Do not release this model."
            )
        if length > _LENGTH_TOLERANCE * examples * clip:
            raise PrivacyError(ESCAPED)

    def _allow_no_pass(self) -> None:
        """Many models cannot run on an empty batch. Its sum is zero, so its step needs no pass."""
        for parameter in self.params:
            if getattr(parameter, "grad_sample", None) is None:
                parameter.grad_sample = parameter.new_zeros((0, *parameter.shape))

    def _trained_now(self) -> tuple[set[torch.Tensor], set[torch.Tensor]]:
        return set(trained(self._run.module)), set(self.params)

    def _check_weights(self) -> None:
        """Opacus measures only the weights that were trainable when it wrapped the model."""
        if self._trained_now() != self._weights:
            raise PrivacyError(CHANGED_WEIGHTS)

    def _forget(self) -> None:
        self._examples, self._longest_clip, self._is_last_step_skipped = 0, 0.0, False
        _gates[self.original_optimizer].is_open = False
        erase_with_gradients(self._run.hooks)

    def _clip(self) -> float:
        return float(self.max_grad_norm)

    def _count(self, examples: int, clip: float) -> None:
        """Record the clipping threshold really used: it sizes the noise, whatever a scheduler sets later."""
        self._examples += examples
        self._longest_clip = max(self._longest_clip, clip)


class PerLayerOptimiser(FlatOptimiser, DPPerLayerOptimizer):  # type: ignore[misc]
    """Clips each parameter's gradient to a length of its own."""

    def _clip(self) -> float:
        return math.hypot(*self.max_grad_norms)


def _drop_non_finite(gradients: list[torch.Tensor]) -> None:
    """Zero any example's gradient that is NaN or infinite: it would spread to the model and reveal it."""
    if len(gradients[0]) == 0:
        return
    sums = [gradient.reshape(len(gradient), -1).sum(dim=1).cpu() for gradient in gradients]
    broken = ~torch.stack(sums).isfinite().all(dim=0)
    if broken.any():
        for gradient in gradients:
            gradient[broken] = 0


def _require_noise(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    gate = _gates[optimizer]
    if not gate.is_open:
        erase_with_gradients(gate.hooks)
        raise PrivacyError(
            "This optimiser would apply gradients with no clipping and no noise. Call step() on the one that "
            "make_private returned."
        )
    gate.is_open = False
