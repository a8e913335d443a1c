"""Reference models: trained like the attacked one, each on a random part of the pool.

Which part is drawn without looking at who is a member. Only the number of members is used, to give the
references the attacked model's size.
"""

import contextlib
import os
from collections.abc import Iterator
from concurrent import futures
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from leakspan import __version__
from leakspan.audit import limits
from leakspan.audit.canaries.design import Dataset
from leakspan.audit.execution.checkpoint import fingerprint, open_checkpoint
from leakspan.audit.execution.cluster import executor_for
from leakspan.audit.execution.runner import Runner
from leakspan.audit.inference import learners
from leakspan.audit.inference.boosters import Boosters
from leakspan.audit.inference.inputs import Inputs, digestible, take
from leakspan.audit.inference.learners import BuiltIn, Clones, Learner, Predictor, Trainer
from leakspan.audit.inference.population import Mask
from leakspan.audit.inference.refits import Refits
from leakspan.audit.inference.results import ReferenceKind, ReferenceModels
from leakspan.audit.inference.targets import Target
from leakspan.core import checks
from leakspan.core.arrays import Floats, Integers, Labels
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.randomness import simulation_seed, simulator
from leakspan.training.networks.recipe import Architecture

FEWEST_REFERENCES = 4
_DEFAULT_FOR_USER_CODE = 16
_DEFAULT_RANGE = (8, 64)
# The default number of references is what fits in this many multiplications: about ten seconds on one
# core.
_DEFAULT_PRODUCTS = 1e11
# Every library takes a seed below this.
_SEEDS = 2**31
# A probability of exactly 0 or 1 comes to us as log-odds beyond this.
_CERTAIN = 60.0


class Question(Protocol):
    """What each model is asked. It is plain data, so it can be sent to a worker. Answers are log-odds."""

    @property
    def size(self) -> int:
        """The number of answers."""

    def answers(self, predict: Predictor, inputs: Inputs, *, encoded: bool) -> Floats:
        """`encoded` says that the inputs are our features, and not what the attacked model takes."""


@dataclass(frozen=True)
class Workers:
    executor: futures.Executor | None = None
    scheduler: str | None = None
    checkpoint: PathLike | None = None


@dataclass(frozen=True, eq=False)
class References:
    """`answers[r]` come from reference r, which was trained on person p if `held[r, p]`."""

    about: ReferenceModels
    held: Mask
    answers: NDArray[np.float32]

    def beside(self, attacked: Floats) -> tuple[Floats, Floats]:
        """The attacked model's answers and the references', put on one scale without changing their order.

        A stand-in may be more or less confident than the attacked model. So with stand-ins, each of the
        attacked model's answers is replaced by the stand-ins' mean answer of the same rank.
        """
        both = _without_extremes(np.concatenate([attacked[None], self.answers]))
        if self.about.kind is not ReferenceKind.STAND_IN:
            return both[0], both[1:]
        ranked = np.sort(both[1:].reshape(len(self.answers), -1), axis=1).mean(axis=0)
        places = stats.rankdata(both[0]) - 1
        return np.interp(places, np.arange(len(ranked)), ranked).reshape(attacked.shape), both[1:]


@dataclass(frozen=True, eq=False)
class _Job:
    learner: Learner
    inputs: Inputs
    labels: Labels
    classes: int
    person_of_row: Integers
    held: Mask
    question: Question
    seed: int
    band_means: Floats | None = None

    def __call__(self, runs: range) -> dict[str, NDArray[Any]]:
        encoded = isinstance(self.learner, BuiltIn)
        answers = [self.question.answers(self.model(run), self.inputs, encoded=encoded) for run in runs]
        return {"answers": np.array(answers, dtype=np.float32)}

    def model(self, run: int) -> Predictor:
        rows = np.flatnonzero(self.held[run][self.person_of_row])
        data = Dataset(take(self.inputs, rows), self.labels[rows], self.classes)
        seed = int(simulator(self.seed, "reference", run).integers(_SEEDS))
        predict, means = self.learner.trained(data, self.person_of_row[rows], seed), self.band_means
        if means is None:
            return predict
        return lambda inputs: special.softmax(predict(inputs), axis=1) @ means[:, None]


def checked_count(references: int | None) -> int | None:
    if references is None:
        return None
    limits.REFERENCE_MODELS.check(checks.whole("references", references))
    if 0 < references < FEWEST_REFERENCES:
        raise InputError(f"Give {FEWEST_REFERENCES} reference models or more, or 0 to do without them.")
    return int(references)


def settled_seed(target: Target, settings: object, seed: int | None, workers: Workers) -> tuple[int, Runner]:
    """The attack's seed, and a runner that saves its runs. A resumed attack takes its checkpoint's seed."""
    if workers.checkpoint is None:
        return simulation_seed(seed), Runner()
    pool = target.population
    data = (digestible(pool.inputs), pool.features, pool.truth, pool.starts, pool.members)
    # Stand-ins are chosen to match the attacked model, so they are valid for that model only.
    like = pool.guesses(target.logits) if target.learner is None else target.learner
    kept = open_checkpoint(workers.checkpoint, fingerprint(__version__, settings, like, data), seed)
    return kept.seed, Runner(checkpoint=kept)


def train_references(
    target: Target, question: Question, count: int | None, seed: int, workers: Workers, runner: Runner
) -> References | None:
    if count == 0:
        return None
    pool = target.population
    learner = target.learner or _stand_in(target, seed)
    if count is None:
        count = _default_count(target, learner)
    limits.REFERENCE_ANSWERS.check(count * question.size, "Use fewer references, or fewer rows.")
    job = _job(target, learner, question, _training_membership(pool.people, pool.members, count, seed), seed)
    with _executor(workers, learner) as executor:
        finished = Runner(executor, runner.checkpoint).run(
            job, count, block=1, key="references", label="Training reference models"
        )
    answers = finished.arrays["answers"]
    if not np.isfinite(answers).all():
        raise InputError("The training of a reference model diverged. Rescale the features.")
    about = ReferenceModels(
        kind=_kind(target),
        count=count,
        each_person_in=int(job.held[:, 0].sum()),
        recipe=learner.recipe if isinstance(learner, BuiltIn) else None,
        trainer=learner.train.name if isinstance(learner, Trainer) else None,
        cpu_seconds=finished.cpu_seconds,
    )
    return References(about, job.held, answers)


def _job(target: Target, learner: Learner, question: Question, held: Mask, seed: int) -> _Job:
    """A stand-in for a model of a number learns its bands, and predicts the mean that they imply."""
    pool = target.population
    common = (pool.person_of_row, held, question, seed)
    if not isinstance(learner, BuiltIn):
        return _Job(learner, pool.inputs, pool.truth, pool.outputs, *common)
    means = (
        None if pool.numbers is None else np.bincount(pool.labels, pool.numbers) / np.bincount(pool.labels)
    )
    return _Job(learner, pool.features, pool.labels, len(pool.classes), *common, means)


def _training_membership(people: int, members: int, count: int, seed: int) -> Mask:
    """Which reference models train on which people, as a mask of shape (references, people).

    Every person is in the same number of references. That number is `count` times the fraction of people
    who are members, kept between a quarter and three quarters of `count`, and it leaves at least two
    references that never saw the person.
    """
    fewest = count // 4
    each_in = min(max(round(count * members / people), fewest), count - max(fewest, 2))
    ordered = np.broadcast_to(np.arange(count)[:, None] < each_in, (count, people))
    return simulator(seed, "holdings").permuted(ordered, axis=0)


def _stand_in(target: Target, seed: int) -> BuiltIn:
    """A built-in learner to imitate a model whose training is unknown.

    It is the architecture whose accuracy on all the people is nearest to the attacked model's, since that
    one memorises about as much.
    """
    pool = target.population
    trained_on = simulator(seed, "pilot").permutation(pool.people) < pool.members
    rows = pool.rows_of(trained_on)
    data = Dataset(pool.features[rows], pool.labels[rows], len(pool.classes))

    def accuracy(guesses: Labels) -> float:
        return float(np.mean(guesses == pool.labels))

    def distance(learner: BuiltIn) -> float:
        pilot = learner.trained(data, pool.person_of_row[rows], seed)
        return abs(accuracy(pilot(pool.features).argmax(axis=1)) - accuracy(pool.guesses(target.logits)))

    return min((learners.ordinary(each, pool.members) for each in Architecture), key=distance)


def _default_count(target: Target, learner: Learner) -> int:
    if not isinstance(learner, BuiltIn):
        return _DEFAULT_FOR_USER_CODE
    pool = target.population
    width, classes = pool.features.shape[1], len(pool.classes)
    training = learner.products(len(pool.rows_of(pool.is_member)), width, classes)
    return int(np.clip(_DEFAULT_PRODUCTS / training // 8 * 8, *_DEFAULT_RANGE))


def _kind(target: Target) -> ReferenceKind:
    kinds = {BuiltIn: ReferenceKind.RECIPE, Trainer: ReferenceKind.TRAINER, Clones: ReferenceKind.CLONE}
    kinds[Refits] = kinds[Boosters] = ReferenceKind.RECIPE
    return ReferenceKind.STAND_IN if target.learner is None else kinds[type(target.learner)]


@contextlib.contextmanager
def _executor(workers: Workers, learner: Learner) -> Iterator[futures.Executor | None]:
    """Unless told otherwise, the engine uses every core. The user's code may not be safe in threads."""
    with executor_for(workers.executor, workers.scheduler) as chosen:
        if chosen is None and isinstance(learner, BuiltIn):
            with futures.ThreadPoolExecutor(os.cpu_count()) as threads:
                yield threads
        else:
            yield chosen


def _without_extremes(odds: Floats) -> Floats:
    """Move the huge log-odds of probabilities 0 and 1, which trees give, to just beyond all the others."""
    sizes = np.abs(odds)
    certain = sizes >= _CERTAIN
    if not certain.any():
        return odds
    gap = sizes[certain].min() - sizes[~certain].max(initial=0) - 1
    return np.where(certain, odds - np.sign(odds) * max(gap, 0), odds)
