"""The pieces of a game: the data, the one record that differs, and the terms of a model's score.

A game has two sides, which are neighbouring data sets. An arm says how one side is trained and scored.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.predictors import log_odds
from leakspan.core.arrays import Floats, Labels
from leakspan.core.guarantee import Adjacency


@dataclass(frozen=True, eq=False)
class Dataset:
    """Encoded records: `features` of shape (rows, inputs), and `labels` from 0 to `classes` − 1.

    It unpacks as `features, labels = data`. A trainer gets float32 features and int64 labels.
    """

    features: NDArray[Any]
    labels: Labels
    classes: int

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.features, self.labels))

    @property
    def rows(self) -> int:
        return len(self.labels)

    @property
    def inputs(self) -> int:
        return int(self.features.shape[1])

    def record(self, row: int) -> "Record":
        return Record(self.features[row].astype(np.float64), int(self.labels[row]))

    def take(self, rows: NDArray[np.intp]) -> "Dataset":
        return Dataset(self.features[rows], self.labels[rows], self.classes)

    def without(self, rows: Sequence[int] | NDArray[np.intp]) -> "Dataset":
        return self.take(np.delete(np.arange(self.rows), np.asarray(rows, dtype=np.intp)))

    def plus(self, record: "Record | None") -> "Dataset":
        if record is None:
            return self
        features = np.vstack([self.features, record.features])
        return Dataset(features, np.append(self.labels, record.label), self.classes)


@dataclass(frozen=True, eq=False)
class Record:
    features: Floats
    label: int


@dataclass(frozen=True, eq=False)
class Push:
    """Gradient canaries. When canary i is sampled, its gradient is `signs[i]` × clip on weight `weights[i]`.

    Each counts as one more person, sampled like any other. A sign of 0 stands for an absent canary.
    """

    weights: NDArray[np.intp]
    signs: Floats


@dataclass(frozen=True, eq=False)
class ScoreTerm:
    """One term of a score: `weight` × the log-odds of a record's label against `rival`, or against all."""

    record: Record
    rival: int | None = None
    weight: float = 1

    def read(self, logits: Floats) -> Floats:
        if self.rival is None:
            return self.weight * log_odds(logits, self.record.label)
        return self.weight * (logits[..., self.record.label] - logits[..., self.rival])


@dataclass(frozen=True, eq=False)
class RecordArm:
    """Train without the rows `removed` and with `record`, if any. The score is the sum of the probes."""

    removed: tuple[int, ...]
    record: Record | None
    probes: tuple[ScoreTerm, ...]


@dataclass(frozen=True, eq=False)
class PushArm:
    """Train without the rows `removed` and with one gradient canary. The score is how far its weight fell."""

    removed: tuple[int, ...]
    push: Push


Arm: TypeAlias = RecordArm | PushArm


@dataclass(frozen=True, eq=False)
class Design:
    """The two sides of a game. They share every other record and the score; side 1 should score higher.

    `target` is the row of the real record under attack, if there is one.
    """

    side0: Arm
    side1: Arm
    target: int | None = None


def two_records(
    game: Adjacency, record: Record, other: Record, *, removed: tuple[int, ...], target: int
) -> Design:
    """`record` against `other` under substitution, and against nothing under add/remove."""
    if game is Adjacency.ADD_REMOVE:
        return _design(None, record, (ScoreTerm(record),), removed, target)
    return _design(other, record, (ScoreTerm(record), ScoreTerm(other, weight=-1)), removed, target)


def two_labels(game: Adjacency, record: Record, rival: int, *, target: int) -> Design:
    """`record` against itself labelled `rival` under substitution, and against nothing under add/remove."""
    other = None if game is Adjacency.ADD_REMOVE else Record(record.features, rival)
    return _design(other, record, (ScoreTerm(record, rival),), (target,), target)


def _design(
    record0: Record | None,
    record1: Record,
    probes: tuple[ScoreTerm, ...],
    removed: tuple[int, ...],
    target: int,
) -> Design:
    return Design(RecordArm(removed, record0, probes), RecordArm(removed, record1, probes), target)
