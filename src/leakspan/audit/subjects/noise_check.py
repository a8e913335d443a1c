"""Is the trainer's noise what the claim says? Some faults void the proof and yet escape every canary.

One noise vector reused at every step is such a fault: it makes the final model noisier, not less so.
So we train on features that are all zero. The weights that multiply them then get noise and nothing else.
"""

import math
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

import numpy as np
from scipy import stats

from leakspan.audit.canaries.design import Dataset
from leakspan.audit.subjects.trainer import Trainer
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.training.networks.recipe import Optimiser

FALSE_ALARM = 1e-9
TOLERANCE = 0.1
_MOST_STEPS_COMPARED = 256
_SPREAD_RUNS = 24
_MOST_WEIGHTS_READ = 256
_NOT_LINEAR = 1e-2
# With no stated clip, only a tensor with next to none of the first layer's noise is at fault.
_NEXT_TO_NONE = 1e-3


class NoiseMethod(StrEnum):
    STEPS = "steps"
    """The noise that a PyTorch optimiser received was read at every step of two trainings."""

    SPREAD = "spread"
    """The spread of a linear model's final weights was measured. Assumes plain SGD from fixed weights."""

    NONE = "none"
    """Neither was possible."""


class NoiseFault(StrEnum):
    TOO_SMALL = "too-small"
    REUSED = "reused"
    SAME_IN_EVERY_RUN = "same-in-every-run"
    TOO_MANY_STEPS = "too-many-steps"
    SPREAD_TOO_WIDE = "spread-too-wide"
    UNEVEN = "uneven"


@dataclass(frozen=True)
class NoiseCheck:
    """`ratio` is the noise measured over the noise claimed, where the claim says enough to tell.

    A ratio with the method NONE is a spread of the weights that neither fresh nor reused noise explains.
    """

    method: NoiseMethod
    faults: tuple[NoiseFault, ...] = ()
    ratio: float | None = None


def check_noise(
    trainer: Trainer, data: Dataset, noise_multiplier: float, stated: Collection[str], seed: int
) -> NoiseCheck:
    """`stated` names the settings of the recipe that the user gave. Defaults say nothing of their code."""
    blank = Dataset(np.zeros_like(data.features), data.labels, data.classes)
    recipe = trainer.recipe
    claimed = noise_multiplier * recipe.clip / trainer.divisor if "clip" in stated else None
    try:
        if noise_multiplier and (watched := _watched_noise(trainer, blank, seed)):
            check = _from_steps(*watched, claimed, recipe.steps)
            least = claimed or _NEXT_TO_NONE * math.sqrt(np.mean(watched[0] ** 2))
            if NoiseFault.TOO_SMALL not in check.faults and _spares_a_tensor(trainer, data, least, seed):
                return replace(check, faults=(*check.faults, NoiseFault.UNEVEN))
            return check
        if claimed and "learning_rate" in stated and recipe.optimiser is Optimiser.SGD:
            return _from_spread(
                trainer, blank, claimed * recipe.learning_rate * math.sqrt(recipe.steps), seed
            )
    except InputError:
        # Sound code may refuse blank features. Code that fails on the real ones fails again in the game.
        pass
    return NoiseCheck(NoiseMethod.NONE)


def noise_at_most(trainer: Trainer, data: Dataset, seed: int) -> float | None:
    """An upper limit on the standard deviation of the noise that the optimiser gets, if it can be read."""
    watched = _watched_noise(trainer, Dataset(np.zeros_like(data.features), data.labels, data.classes), seed)
    if watched is None:
        return None
    return math.sqrt(np.sum(watched[0] ** 2) / stats.chi2.ppf(FALSE_ALARM, watched[0].size))


def _spares_a_tensor(trainer: Trainer, data: Dataset, least: float, seed: int) -> bool:
    """Whether some tensor that learns from the data gets noise clearly under `least`.

    Every record gets the first label and the model is made sure of it, so that little but noise is left. What
    else is left only makes a small sum of squares rarer (Anderson's inequality), so it raises no false alarm.
    """
    from leakspan.audit.subjects.watching import squared_gradients, squares_when_sure

    alike = Dataset(np.zeros_like(data.features), np.zeros_like(data.labels), data.classes)
    try:
        tensors, steps = squares_when_sure(partial(trainer.model, alike, seed, 0), data.classes)
    except InputError:
        # Sound code may refuse a table of one class.
        return False
    # Weights that are masked or frozen get no gradient from real records either, and need no noise.
    learning = squared_gradients(partial(trainer.model, data, seed, 0)) > 0
    sizes = [len(squares) for squares in tensors]
    return len(learning) == sum(sizes) and any(
        used.any() and _below(math.sqrt(squares[used].mean() / steps) / least, steps * int(used.sum()))
        for squares, used in zip(tensors, np.split(learning, np.cumsum(sizes)[:-1]), strict=True)
    )


def _watched_noise(trainer: Trainer, blank: Dataset, seed: int) -> tuple[Floats, Floats] | None:
    if "torch" not in sys.modules:
        return None
    from leakspan.audit.subjects.watching import NoOptimiser, idle_gradients

    try:
        first, second = (idle_gradients(partial(trainer.model, blank, seed, run)) for run in range(2))
    except NoOptimiser:
        return None
    return (first, second) if first.size and second.size and np.isfinite(first).all() else None


def _from_steps(first: Floats, second: Floats, claimed: float | None, steps: int) -> NoiseCheck:
    """Check the noise seen at each step of two trainings.

    Fresh noise has independent signs, whatever its size, so the tests for reuse need no clipping threshold
    and no divisor.
    """
    signs, other_signs = (np.sign(noise[:_MOST_STEPS_COMPARED]) for noise in (first, second))
    shared = min(len(signs), len(other_signs))
    ratio = None if claimed is None else math.sqrt(np.mean(first**2)) / claimed
    found = {
        NoiseFault.TOO_SMALL: not first.any() or (ratio is not None and _below(ratio, first.size)),
        NoiseFault.REUSED: any(_agree(signs[lag:], signs[:-lag]) for lag in range(1, len(signs))),
        NoiseFault.SAME_IN_EVERY_RUN: _agree(signs[:shared], other_signs[:shared]),
        NoiseFault.TOO_MANY_STEPS: len(first) > steps,
    }
    return NoiseCheck(NoiseMethod.STEPS, tuple(fault for fault, seen in found.items() if seen), ratio)


def _from_spread(trainer: Trainer, blank: Dataset, claimed: float, seed: int) -> NoiseCheck:
    """Check the noise by the spread of the final weights over several trainings.

    T independent noise vectors add up to √T times the size of one, whereas the same vector reused T times
    adds up to T times. Any other excess can have innocent causes, such as random initial weights, so it
    proves nothing.
    """
    axes = np.eye(min(blank.inputs, _MOST_WEIGHTS_READ), blank.inputs)
    probes = np.vstack([axes, -axes, np.zeros(blank.inputs)])
    logits = trainer.logits(blank, None, probes, seed, range(_SPREAD_RUNS), trainer.readable_steps)[:, 0]
    margins = logits[:, :, 1] - logits[:, :, 0]
    weights, mirrored = np.split(margins[:, :-1] - margins[:, -1:], 2, axis=1)
    if np.abs(weights + mirrored).max() > _NOT_LINEAR * np.abs(weights).max():
        return NoiseCheck(NoiseMethod.NONE)

    freedom = (_SPREAD_RUNS - 1) * len(axes)
    ratio = math.sqrt(np.mean(np.var(weights, axis=0, ddof=1))) / claimed
    too_wide, if_reused = _above(ratio, freedom), ratio / math.sqrt(trainer.recipe.steps)
    if too_wide and (_below(if_reused, freedom) or _above(if_reused, freedom)):
        return NoiseCheck(NoiseMethod.NONE, ratio=ratio)
    alike = bool(weights.any() and np.all(weights == weights[0]))
    found = {
        NoiseFault.TOO_SMALL: _below(ratio, freedom) and not alike,
        NoiseFault.SAME_IN_EVERY_RUN: alike,
        NoiseFault.SPREAD_TOO_WIDE: too_wide,
    }
    return NoiseCheck(NoiseMethod.SPREAD, tuple(fault for fault, seen in found.items() if seen), ratio)


def _below(ratio: float, freedom: int) -> bool:
    return ratio < (1 - TOLERANCE) * math.sqrt(stats.chi2.ppf(FALSE_ALARM, freedom) / freedom)


def _above(ratio: float, freedom: int) -> bool:
    """Whether the spread is clearly too wide.

    It may be √2 times the claim: a margin is the difference of two outputs, unless the model has only one.
    """
    return ratio > (1 + TOLERANCE) * math.sqrt(2 * stats.chi2.isf(FALSE_ALARM, freedom) / freedom)


def _agree(signs: Floats, others: Floats) -> bool:
    """Whether most signs are equal, and more than chance explains. Independent signs agree half the time."""
    equal = int(np.sum(signs * others > 0))
    chance = stats.binom.sf(equal - 1, signs.size, 0.5)
    return bool(equal > 0.75 * signs.size and chance < FALSE_ALARM / _MOST_STEPS_COMPARED)
