"""Curators for an attack, and what an answer says about which of two known tables it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from leakspan.core.arrays import Floats, Integers
from leakspan.generation.curator import FULL_IMPORTANCE, Ballot, Curator


@dataclass(frozen=True)
class Question:
    """A call of one of a curator's methods, and what it returned."""

    method: str
    arguments: tuple[Any, ...]
    answer: Any

    def put_to(self, curator: Curator) -> Any:
        return getattr(curator, self.method)(*self.arguments)


class Recorder:
    """Stands for a real curator, and keeps what it is asked."""

    def __init__(self, curator: Curator) -> None:
        self._curator = curator
        self.questions: list[Question] = []

    def __getattr__(self, method: str) -> Any:
        def ask(*arguments: Any) -> Any:
            self.questions.append(Question(method, arguments, getattr(self._curator, method)(*arguments)))
            return self.questions[-1].answer

        return ask


class Repeating(Curator):
    """The real curator, but each measurement is drawn `copies` times, along a new first axis."""

    copies = 1

    def _noisy(self, totals: Integers, unit: int, sigma: float) -> Floats:
        return super()._noisy(np.broadcast_to(totals, (self.copies, *totals.shape)), unit, sigma)


class Exact(Curator):
    """What knowing a table tells an attacker: a measurement's mean, and a choice's log-probabilities."""

    def choose(self, ballot: Ballot, importance: Integers, weight: float) -> Any:
        logits = np.where(
            importance > 0, self._scores(ballot, importance) * weight / FULL_IMPORTANCE, -np.inf
        )
        return logits - logsumexp(logits)

    def _noisy(self, totals: Integers, unit: int, sigma: float) -> Floats:
        return totals / unit


def log_likelihood_ratio(question: Question, answer: Any, known: Sequence[Exact]) -> Any:
    """How much likelier the `answer`, or each copy of it, is on the second table than on the first."""
    first, second = (question.put_to(curator) for curator in known)
    if question.method == "put_in_bins":
        return 0.0
    if question.method == "choose":
        return second[answer] - first[answer]
    sigma = question.arguments[-1]
    return np.tensordot(answer - (first + second) / 2, second - first, first.ndim) / sigma**2
