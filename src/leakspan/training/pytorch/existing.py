"""The figures that Opacus does not report, for a run made with its own engine."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from opacus.optimizers import AdaClipDPOptimizer, DPOptimizer, DPOptimizerFastGradientClipping
from opacus.utils.batch_memory_manager import BatchSplittingSampler
from opacus.utils.uniform_sampler import (
    DistributedUniformWithReplacementSampler,
    UniformWithReplacementSampler,
)
from torch import nn
from torch.utils.data import DataLoader

from leakspan.accounting.accountant import DEFAULT_DELTA, account
from leakspan.accounting.events import Steps
from leakspan.core.errors import InputError, PrivacyError
from leakspan.training.pytorch import refusals
from leakspan.training.pytorch.engine import PrivacyEngine
from leakspan.training.pytorch.layers import trained, trained_layers
from leakspan.training.pytorch.summary import Assumption, EngineReport

# Opacus samples an example by comparing the rate, as a float32, with one of this many equally likely
# numbers.
_COIN_FACES = 2**24


def account_engine(
    engine: Any,
    *,
    optimizer: Any,
    data_loader: DataLoader[Any],
    delta: float = DEFAULT_DELTA,
    module: Any = None,
) -> EngineReport:
    """The add/remove, substitute and group ε at `delta`, for the steps of Opacus's own `engine`.

    `optimizer` and `data_loader` are those that its `make_private` returned: the engine itself does not know
    how its batches were drawn. The rate priced is the one that was sampled, which Opacus's record can miss.
    `module`, as `make_private` returned it, has its layers checked. Ghost clipping needs that.

    Example:

        >>> model, optimizer, loader = engine.make_private(
        ...     module=model, optimizer=optimizer, data_loader=loader, noise_multiplier=1.1, max_grad_norm=1
        ... )
        >>> # Train as usual, and then:
        >>> account_engine(engine, optimizer=optimizer, data_loader=loader, module=model).epsilon
    """
    if isinstance(engine, PrivacyEngine):
        return engine.report(delta)
    history = getattr(getattr(engine, "accountant", None), "history", None)
    if history is None or not isinstance(optimizer, DPOptimizer):
        raise InputError("Give an opacus.PrivacyEngine, with the optimiser that its make_private returned.")
    if isinstance(optimizer, AdaClipDPOptimizer) or hasattr(optimizer, "_adjusted_noise_multiplier"):
        raise PrivacyError(refusals.ADAPTIVE)
    if optimizer.generator is not None and not optimizer.secure_mode:
        raise PrivacyError(
            "This run's noise came from a given torch.Generator. Whoever knows its seed can remove it."
        )
    is_ghost = isinstance(optimizer, DPOptimizerFastGradientClipping)
    refusals.refuse(*_model_faults(module, is_ghost))
    sampler = _poisson_sampler(data_loader)
    if any(rate != 1 / len(sampler) for _, rate, _ in history):
        raise PrivacyError(
            "The engine has steps that were not on this data loader, so they cannot be checked."
        )
    sampled_rate = math.ceil(float(np.float32(sampler.sample_rate)) * _COIN_FACES) / _COIN_FACES
    schedule = [Steps(sampled_rate, noise, count) for noise, _, count in history]
    assumptions = (
        Assumption.SEPARATE_LOSSES,
        *([Assumption.GHOST_NORMS] if is_ghost else []),
        Assumption.FRESH_BATCHES,
        Assumption.REAL_ARITHMETIC,
        Assumption.PUBLIC_SIZE,
        Assumption.FIXED_SCHEDULE,
        Assumption.IDEAL_NOISE,
    )
    return EngineReport(account(schedule, delta=delta), assumptions)


def _model_faults(hooks: Any, is_ghost: bool) -> Iterator[str]:
    if is_ghost and not hasattr(hooks, "trainable_parameters"):
        yield "Ghost clipping is right for some layers only. Pass the module that make_private returned."
        return
    if hooks is None:
        return
    module = getattr(hooks, "_module", hooks)
    mode = "ghost" if is_ghost else "hooks"
    yield from refusals.module_faults(module, mode, getattr(hooks, "batch_first", True))
    if not is_ghost:
        return
    if set(hooks.trainable_parameters) != set(trained(module)):
        yield refusals.CHANGED_WEIGHTS
    layers = list(trained_layers(module))
    if any(type(layer) is nn.Conv2d for layer in layers):
        yield "Opacus's ghost clipping mismeasures a Conv2d if its input was channels-last."
    if layers and getattr(layers[-1], "out_features", None) == 1:
        yield "Opacus's ghost clipping does not clip a model with one output, if its losses came as a column."


def _poisson_sampler(loader: DataLoader[Any]) -> Any:
    sampler = loader.batch_sampler
    if isinstance(sampler, BatchSplittingSampler):
        sampler = sampler.sampler
    if isinstance(sampler, DistributedUniformWithReplacementSampler):
        raise PrivacyError(refusals.DISTRIBUTED)
    if type(sampler) is not UniformWithReplacementSampler:
        raise PrivacyError(
            f"{refusals.SHUFFLED} If you did, give the data loader that make_private returned."
        )
    return sampler
