"""Replay: start the trainer twice with one seed, on tables that differ in one record.

The batch and the noise are then the same, so the first gradients that the optimiser is handed differ by one
record's effect alone. DP-SGD allows at most 2 × clip / divisor. The idea is from Cebere et al.
(arXiv 2602.17454).
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

import numpy as np
from scipy import stats

from leakspan.audit.canaries.design import Dataset, Record
from leakspan.audit.games.claim import Claim
from leakspan.audit.subjects.noise_check import FALSE_ALARM, TOLERANCE, noise_at_most
from leakspan.audit.subjects.trainer import Trainer
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError

_OUTLYING = 100
_FULL_BATCH_PILOTS, _SAMPLED_PILOTS = 3, 24
_CONFIRMING_RUNS = 200


class ReplayFault(StrEnum):
    TOO_SENSITIVE = "too-sensitive"


class ReplayObstacle(StrEnum):
    """Why a replay says nothing."""

    NO_OPTIMISER = "no-optimiser"
    NO_CLIP = "no-clip"
    NO_DIVISOR = "no-divisor"
    FAILS = "fails"
    NOT_REPEATABLE = "not-repeatable"
    UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True)
class Replay:
    """`ratio` is the largest change of a first gradient that one record made, over the most allowed."""

    ratio: float | None
    faults: tuple[ReplayFault, ...] = ()
    obstacle: ReplayObstacle | None = None


def replay(trainer: Trainer, data: Dataset, claim: Claim, seed: int) -> Replay:
    if "torch" not in sys.modules:
        return Replay(None, obstacle=ReplayObstacle.NO_OPTIMISER)
    from leakspan.audit.subjects.watching import FirstSteps, NoOptimiser

    first_steps, others = FirstSteps(), data.without([data.rows - 1])

    def gradient(record: Record, run: int) -> Floats:
        return first_steps.gradient(partial(trainer.model, others.plus(record), seed, run))

    try:
        once, again = (gradient(data.record(data.rows - 1), 0) for _ in range(2))
        if "clip" not in claim.stated:
            return Replay(None, obstacle=ReplayObstacle.NO_CLIP)
        allowed = _allowed(trainer, data, claim, seed)
        if allowed is None:
            return Replay(None, obstacle=ReplayObstacle.NO_DIVISOR)
        if np.linalg.norm(once - again) > TOLERANCE * allowed:
            return Replay(None, obstacle=ReplayObstacle.NOT_REPEATABLE)
        return _compared(lambda record, run: gradient(record, run) / allowed, data, claim)
    except NoOptimiser:
        return Replay(None, obstacle=ReplayObstacle.NO_OPTIMISER)
    except InputError:
        # Sound code may refuse an outlier. Code that fails on the real rows fails again in the game.
        return Replay(None, obstacle=ReplayObstacle.FAILS)


def _allowed(trainer: Trainer, data: Dataset, claim: Claim, seed: int) -> float | None:
    """How far one record may move a gradient. A guessed divisor may be wrong, so the noise sets the scale."""
    nominal = 2 * claim.recipe.clip / trainer.divisor
    if trainer.divisor_known:
        return nominal
    noise = noise_at_most(trainer, data, seed) if claim.noise_multiplier else None
    return None if noise is None else max(nominal, 2 * noise / claim.noise_multiplier)


def _compared(gradient: Callable[[Record, int], Floats], data: Dataset, claim: Claim) -> Replay:
    """Find the pair of records that moves `gradient` most, and confirm an excess on new seeds.

    Why sound code passes: if both runs draw alike, no change is above 1. They may not, as when the code drops
    an outlier and so draws one coin fewer. But however the draws are paired, the mean change is the change of
    the mean, which is at most the sampling rate. So a fault also needs a t-test of that mean, along a
    direction that the pilots fixed.
    """
    rate = claim.recipe.sampling_rate
    pilots = _FULL_BATCH_PILOTS if rate == 1 else _SAMPLED_PILOTS
    ratio, suspects = 0.0, []
    for outlier, rivals in _records(data):
        changes: list[Floats] = [np.zeros(1) for _ in rivals]
        largest = [0.0 for _ in rivals]
        for run in range(pilots):
            own = gradient(outlier, run)
            for place, rival in enumerate(rivals):
                change = own - gradient(rival, run)
                changes[place] = changes[place] + change
                largest[place] = max(largest[place], float(np.linalg.norm(change)))
        ratio = max(ratio, *largest)
        suspects += [
            (total, outlier, rival)
            for total, rival, most in zip(changes, rivals, largest, strict=True)
            if most > 1 + TOLERANCE
        ]
    if not suspects:
        return Replay(ratio)
    total, outlier, rival = max(suspects, key=lambda suspect: float(np.linalg.norm(suspect[0])))
    runs = range(pilots, pilots + _CONFIRMING_RUNS)
    along = np.array([(gradient(outlier, run) - gradient(rival, run)) @ total for run in runs])
    margin = stats.t.isf(FALSE_ALARM, len(runs) - 1) * along.std(ddof=1) / np.sqrt(len(runs))
    if along.mean() - margin > rate * (1 + TOLERANCE) * np.linalg.norm(total):
        return Replay(ratio, (ReplayFault.TOO_SENSITIVE,))
    return Replay(ratio, obstacle=ReplayObstacle.UNCONFIRMED)


def _records(data: Dataset) -> Iterator[tuple[Record, tuple[Record, Record]]]:
    """An outlier, to set against its opposite and against an ordinary record with its label.

    The rarest label and the commonest are tried, since code may repeat or weigh the records of one class.
    """
    far = np.full(data.inputs, _OUTLYING * max(1.0, float(np.abs(data.features).max())))
    labels, rows, counts = np.unique(data.labels, return_index=True, return_counts=True)
    for place in dict.fromkeys(np.argsort(counts, kind="stable")[[0, -1]].tolist()):
        label = int(labels[place])
        yield Record(far, label), (Record(-far, label), data.record(int(rows[place])))
