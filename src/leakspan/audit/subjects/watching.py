"""Watching the user's own PyTorch loop from outside, through PyTorch's global hooks.

Just before the optimiser steps, its gradients are the noisy clipped sum over the divisor. Adding to
them there is the same as adding to the sum before the noise, since addition commutes.
Weights are numbered in the optimiser's order, each tensor flattened.
"""

import inspect
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.modules.conv import _ConvNd
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook

from leakspan.audit.subjects.user_code import USER_CODE_LOCK
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError

TrainingLoop: TypeAlias = Callable[[], object]
Tensors: TypeAlias = Sequence[torch.Tensor]

_MOST_IDLE_WEIGHTS = 1024
_SURE_MARGIN = 30


class NoOptimiser(InputError):
    """The training stepped no PyTorch optimiser."""


class _StopTraining(BaseException):
    """Stops the user's loop from inside a hook. It is no Exception, so that the loop does not catch it."""


def count_weights(train: TrainingLoop) -> int:
    """Stops the training at its first step."""
    counts = []

    def count(weights: Tensors) -> None:
        counts.append(sum(weight.numel() for weight in weights))
        raise _StopTraining

    with suppress(_StopTraining):
        _watch(train, count)
    return counts[0]


def opacus_divisor(train: TrainingLoop) -> float | None:
    """What Opacus divides the noisy sum by, if Opacus takes the first step. Stops the training there."""
    divisors: list[float] = []

    def read(weights: Tensors) -> None:
        # An optimiser has no reference to Opacus's wrapper, but the wrapper is on the call stack.
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            caller: Any = frame.f_locals.get("self")
            if hasattr(caller, "original_optimizer") and hasattr(caller, "expected_batch_size"):
                averages = caller.loss_reduction == "mean"
                divisors.append(float(caller.expected_batch_size) if averages else 1.0)
        raise _StopTraining

    with suppress(_StopTraining, NoOptimiser):
        _watch(train, read)
    return divisors[0] if divisors else None


def squared_gradients(train: TrainingLoop) -> Floats:
    """Each weight's squared gradient, summed over the steps.

    A weight that gets no gradient cannot carry a canary, so its sum is infinite.
    """
    total = np.zeros(1)

    def add(weights: Tensors) -> None:
        nonlocal total
        total = total + _gradients(weights, torch.inf) ** 2

    _watch(train, add)
    return total


def squares_when_sure(train: TrainingLoop, classes: int) -> tuple[list[Floats], int]:
    """As `squared_gradients`, tensor by tensor, with outputs sure of class 0; and the steps taken."""
    total, steps = np.zeros(1), 0

    def make_sure(module: torch.nn.Module, _: object, output: Any) -> Any:
        if not (isinstance(module, torch.nn.Linear) and module.out_features in (1, classes)):
            return None
        # A single output is the logit of class 1.
        others = torch.arange(module.out_features, device=output.device) >= min(1, module.out_features - 1)
        return output - _SURE_MARGIN * others

    def add(weights: Tensors) -> None:
        nonlocal total, steps
        total, steps = total + _gradients(weights, torch.inf) ** 2, steps + 1

    with USER_CODE_LOCK, register_module_forward_hook(make_sure):
        weights = _watch(train, add)
    return np.split(total, np.cumsum([weight.numel() for weight in weights])[:-1]), steps


class FirstSteps:
    """Stops trainings at their first step. All start from the first one's weights, whatever their seeds."""

    def __init__(self) -> None:
        self._start: list[torch.Tensor] = []
        self._size = 0

    def gradient(self, train: TrainingLoop) -> Floats:
        """What the optimiser is handed."""
        placed: dict[int, torch.Tensor] = {}
        handed = []

        def place(module: torch.nn.Module, _: object) -> None:
            for weight in module.parameters(recurse=False):
                if type(weight) is torch.nn.Parameter and weight.requires_grad and id(weight) not in placed:
                    if len(placed) == len(self._start):
                        self._start.append(weight.data.clone())
                    elif (start := self._start[len(placed)]).shape == weight.shape:
                        weight.data.copy_(start)
                    placed[id(weight)] = weight

        def read(weights: Tensors) -> None:
            handed.append(_gradients(weights, 0))
            raise _StopTraining

        with suppress(_StopTraining), USER_CODE_LOCK, register_module_forward_pre_hook(place):
            _watch(train, read, stock_only=True)
        self._size = self._size or len(handed[0])
        if len(handed[0]) != self._size or not np.isfinite(handed[0]).all():
            raise InputError("The trainer's first gradient is not finite, or its size changes.")
        return handed[0]


def drift_when_pushed(train: TrainingLoop, pushed: NDArray[np.intp], pushes: Iterator[Floats]) -> Floats:
    """How far the weights `pushed` fall when each step adds the next of `pushes` to their gradients."""
    initial = np.empty(0)

    def push(weights: Tensors) -> None:
        nonlocal initial
        if not initial.size:
            initial = _flat(weights)
        addition = np.zeros(len(initial))
        addition[pushed] = next(pushes)
        parts = torch.split(torch.from_numpy(addition), [weight.numel() for weight in weights])
        for weight, part in zip(weights, parts, strict=True):
            if weight.grad is not None:
                weight.grad += part.view_as(weight).to(weight.grad)

    final = _flat(_watch(train, push))
    fallen: Floats = (initial - final)[pushed]
    return fallen


def idle_gradients(train: TrainingLoop) -> Floats:
    """(steps, weights): the gradients of some weights whose layer saw only zeros. Empty if there are none.

    Such a weight has no true gradient, so what the optimiser gets for it is the noise alone.
    """
    idle: dict[int, bool] = {}
    seen: dict[int, list[Floats]] = {}

    def look(module: torch.nn.Module, inputs: tuple[Any, ...]) -> None:
        if isinstance(module, torch.nn.Linear | _ConvNd):
            idle[id(module.weight)] = idle.get(id(module.weight), True) and _all_zero(inputs)

    def note(weights: Tensors) -> None:
        for weight in weights:
            if idle.get(id(weight)) and weight.grad is not None:
                seen.setdefault(id(weight), []).append(_flat([weight.grad.flatten()[:_MOST_IDLE_WEIGHTS]]))

    with USER_CODE_LOCK, register_module_forward_pre_hook(look):
        _watch(train, note, stock_only=True)
    return np.array(next((steps for weight, steps in seen.items() if idle[weight]), []))


def _watch(train: TrainingLoop, before_step: Callable[[Tensors], None], stock_only: bool = False) -> Tensors:
    """Follow the first optimiser that steps, and return its weights.

    An optimiser of the user's own may clip and add noise inside its step, after the hook has looked. So what
    judges a trainer by its gradients follows the `stock_only`: those whose step is PyTorch's.
    """
    stepped: list[torch.optim.Optimizer] = []

    def hook(optimiser: torch.optim.Optimizer, *_: Any) -> None:
        # Opacus's wrapper has not yet clipped or added noise; the optimiser inside it steps afterwards.
        is_readable = not stock_only or type(optimiser).step.__module__.startswith("torch.")
        if not stepped and is_readable and not hasattr(optimiser, "original_optimizer"):
            stepped.append(optimiser)
        if optimiser in stepped:
            before_step(_weights(optimiser))

    with USER_CODE_LOCK, register_optimizer_step_pre_hook(hook):
        train()
    if not stepped:
        raise NoOptimiser(
            "The trainer stepped no torch.optim optimiser, so a gradient canary has no way in. "
            "Choose a canary that is a record, such as searched or mislabelled."
        )
    return _weights(stepped[0])


def _weights(optimiser: torch.optim.Optimizer) -> Tensors:
    return [weight for group in optimiser.param_groups for weight in group["params"] if weight.requires_grad]


def _gradients(weights: Tensors, absent: float) -> Floats:
    return _flat([torch.full_like(each, absent) if each.grad is None else each.grad for each in weights])


def _flat(tensors: Tensors) -> Floats:
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).cpu().double().numpy()


def _all_zero(inputs: tuple[Any, ...]) -> bool:
    try:
        return bool(inputs) and not bool(inputs[0].any())
    except RuntimeError:
        # Inside torch.func.vmap, values cannot be read.
        return False
