"""Training many models on the sides of a game, and scoring each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.canaries.design import Arm, Dataset, Design, PushArm
from leakspan.audit.execution.checkpoint import fingerprint
from leakspan.audit.execution.runner import Arrays, Finished, Job, Runner
from leakspan.audit.subjects.subject import Subject
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.core.randomness import simulator


@dataclass(frozen=True, eq=False)
class GameScores:
    """The counted scores of each side: one row per run, one column for each of `steps`."""

    side0: Floats
    side1: Floats
    steps: tuple[int, ...]
    cpu_seconds: float


@dataclass(frozen=True, eq=False)
class Arena:
    """The training and the data on which a game is played.

    Each use derives its own seed from `seed`, so that pilot runs and counted runs are never the same.
    """

    subject: Subject
    data: Dataset
    runner: Runner
    seed: int

    def counted_scores(self, name: str, design: Design, runs: int) -> GameScores:
        """The scores on which the bound rests: half the runs on each side, all independent."""
        half, steps = -(-runs // 2), self.subject.readable_steps
        seed = self.seed_for("counted", name)
        job = _Trials(self.subject, self.data, (design.side0, design.side1), half, seed, steps, paired=False)
        finished = self._run(job, runs, f"Training {runs:,} models for the {name} canary")
        scores = finished.arrays["scores"][..., 0]
        return GameScores(scores[:half], scores[half:], steps, finished.cpu_seconds)

    def paired_terms(self, arms: Sequence[Arm], runs_each: int) -> Floats:
        """(arms, runs_each, terms) of the final scores. The i-th run of every arm has the same noise."""
        last = self.subject.readable_steps[-1:]
        job = _Trials(
            self.subject, self.data, tuple(arms), runs_each, self.seed_for("pairs"), last, paired=True
        )
        finished = self._run(job, len(arms) * runs_each, "Trying the most exposed records")
        return finished.arrays["scores"].reshape(len(arms), runs_each, -1)

    def pilot_logits(self, probes: Floats, runs: int) -> Floats:
        """(runs, probes, classes) from final models trained on the data as it is."""
        job = _Pilots(self.subject, self.data, probes, self.seed_for("pilots"))
        return self._run(job, runs, "Training pilot models").arrays["logits"]

    def seed_for(self, *use: str) -> int:
        return int(simulator(self.seed, *use).integers(2**48))

    def _run(self, job: Job, runs: int, label: str) -> Finished:
        key = fingerprint(job, runs) if self.runner.checkpoint else ""
        return self.runner.run(job, runs, block=self.subject.block(self.data), key=key, label=label)


@dataclass(frozen=True, eq=False)
class _Trials:
    """Run r belongs to arm r // `runs_each`. Paired runs keep the terms of a score apart."""

    subject: Subject
    data: Dataset
    arms: tuple[Arm, ...]
    runs_each: int
    seed: int
    steps: tuple[int, ...]
    paired: bool

    def __call__(self, runs: range) -> Arrays:
        return {"scores": finite(np.concatenate([self._scores(*part) for part in self._by_arm(runs)]))}

    def _by_arm(self, runs: range) -> Iterator[tuple[Arm, range]]:
        for position in range(runs.start // self.runs_each, runs[-1] // self.runs_each + 1):
            first = position * self.runs_each
            start, stop = max(runs.start, first), min(runs.stop, first + self.runs_each)
            shift = first if self.paired else 0
            yield self.arms[position], range(start - shift, stop - shift)

    def _scores(self, arm: Arm, runs: range) -> Floats:
        shared = self.data.without(arm.removed)
        if isinstance(arm, PushArm):
            return self.subject.drift(shared, arm.push, self.seed, runs, self.steps)
        inputs = np.stack([probe.record.features for probe in arm.probes])
        logits = self.subject.logits(shared, arm.record, inputs, self.seed, runs, self.steps)
        terms = [probe.read(logits[:, :, position]) for position, probe in enumerate(arm.probes)]
        return np.stack(terms if self.paired else [np.sum(terms, axis=0)], axis=-1)


@dataclass(frozen=True, eq=False)
class _Pilots:
    subject: Subject
    data: Dataset
    probes: Floats
    seed: int

    def __call__(self, runs: range) -> Arrays:
        last = self.subject.readable_steps[-1:]
        return {
            "logits": finite(self.subject.logits(self.data, None, self.probes, self.seed, runs, last)[:, 0])
        }


def finite(readings: NDArray[Any]) -> NDArray[Any]:
    if not np.isfinite(readings).all():
        raise InputError("Training diverged: a model gives NaN or infinity. Try a smaller learning rate.")
    return readings
