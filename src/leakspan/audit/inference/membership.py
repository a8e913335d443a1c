"""`attack membership`: was this person among those that the model was trained on?"""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakspan.accounting.accountant import Accounting
from leakspan.accounting.curves import trade_off
from leakspan.audit.bounds import error_limits
from leakspan.audit.inference import rates
from leakspan.audit.inference.controls import ALARM_ALPHA, describe
from leakspan.audit.inference.exposure import exposed_kinds
from leakspan.audit.inference.inputs import Inputs, take
from leakspan.audit.inference.learners import Predictor
from leakspan.audit.inference.outputs import sureness
from leakspan.audit.inference.population import Mask
from leakspan.audit.inference.references import Workers, checked_count, settled_seed, train_references
from leakspan.audit.inference.results import MembershipAttack, MembershipMethod, MembershipResult
from leakspan.audit.inference.scores import reference_scores, tuned_a
from leakspan.audit.inference.targets import TableSettings, Target, open_target
from leakspan.core.arrays import Floats
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency
from leakspan.core.randomness import simulator
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import SchemaSource
from leakspan.training.arrays import DataSource

# The tenth of the people whose labels the references find least likely.
_UNEXPECTED_SHARE = 0.1


def attack_membership(
    model: object,
    *,
    members: DataSource,
    non_members: DataSource,
    label: str | None = None,
    schema: SchemaSource | None = None,
    drop: Collection[str] = (),
    person: str | None = None,
    classes: Sequence[str | int] | None = None,
    options: ReadOptions | None = None,
    trainer: Callable[..., Any] | str | None = None,
    references: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    seed: int | None = None,
    regression: bool = False,
) -> MembershipResult:
    """Membership inference: try to tell the people whom a model was trained on from others like them.

    - `model`: a model from `train` or its folder, a PyTorch module, a scikit-learn estimator, a LightGBM
      or XGBoost model or its file, a function that returns probabilities (or "FILE.py:FUNCTION"), or a table
      of predictions.
    - `members`: rows that the model was trained on, as a table or as arrays.
    - `non_members`: rows of the same population that it never saw.
    - `label`, `schema`, `drop`: the column predicted, the tables' description, and the columns that the
      model does not read. A model from `train` knows these, and the next two.
    - `person`: the column that says whose row it is. One person's rows are attacked together.
    - `classes`: the order of the model's outputs, if that is not the sorted one.
    - `options`: how the tables' files are read.
    - `references`: the number of reference models, which the LiRA and RMIA attacks compare with the model.
      With 0, only the loss attack is run.
    - `trainer`: a function from (data, seed) to a reference model. Without it, references are made by the
      model's own recipe, by cloning it, or else by built-in stand-ins.
    - `executor`, `scheduler`: where references are trained, as an executor or the address of a Dask
      scheduler.
    - `checkpoint`: a file that keeps the references' answers, so that an interrupted attack resumes.
    - `seed`: makes the attack repeatable.
    - `regression`: the model predicts a number. Only a function or a PyTorch module needs this said.

    Example:

        >>> result = attack_membership("model", members="train.csv", non_members="test.csv")
        >>> result.leaks, result.best.auc
    """
    count = checked_count(references)
    reading = TableSettings(label, schema, drop, person, classes, options, regression)
    target = open_target(model, (members, non_members), reading, trainer)
    return membership_of(target, count, Workers(executor, scheduler, checkpoint), seed)


@dataclass(frozen=True, eq=False)
class _OwnLabels:
    """How sure is the model of each row's label?"""

    labels: NDArray[Any]

    @property
    def size(self) -> int:
        return len(self.labels)

    def answers(self, predict: Predictor, inputs: Inputs, *, encoded: bool) -> Floats:
        return sureness(predict(take(inputs, np.arange(self.size))), self.labels)


def membership_of(target: Target, count: int | None, workers: Workers, seed: int | None) -> MembershipResult:
    pool = target.population
    seed, runner = settled_seed(target, ("membership", count), seed, workers)
    references = train_references(target, _OwnLabels(pool.truth), count, seed, workers, runner)
    answers = sureness(target.logits, pool.truth)
    scores, a, unexpected = {MembershipMethod.LOSS: pool.mean_by_person(answers)}, None, None
    if references is not None:
        attacked, odds = map(pool.mean_by_person, references.beside(answers))
        a = tuned_a(odds, references.held)
        scores |= reference_scores(attacked, odds, references.held, a)
        expected = odds.mean(axis=0, where=~references.held)
        unexpected = expected <= np.quantile(expected, _UNEXPECTED_SHARE)
    attacks = tuple(_measured(name, each, pool.is_member, len(scores), seed) for name, each in scores.items())
    best = max(attacks, key=lambda attack: attack.auc.value)
    return MembershipResult(
        attacks,
        exposed_kinds(pool, scores[best.name], unexpected),
        _above_ceiling(target, attacks),
        a,
        describe(target, references, seed),
    )


def _measured(
    name: MembershipMethod, scores: Floats, is_member: Mask, tried: int, seed: int
) -> MembershipAttack:
    members, others = scores[is_member], scores[~is_member]
    return MembershipAttack(
        name=name,
        auc=rates.auc(members, others),
        accuracy=rates.accuracy(members, others, simulator(seed, "halves")),
        true_positive_rates={
            rate: rates.true_positive_rate(members, others, rate) for rate in rates.FALSE_POSITIVE_RATES
        },
        beats_chance=rates.auc(members, others, rates.ALPHA / tried).low > 0.5,
        member_scores=members,
        non_member_scores=others,
    )


def _above_ceiling(target: Target, attacks: Sequence[MembershipAttack]) -> bool:
    """Whether some attack is clearly better than the add/remove trade-off curve of the model allows.

    Why the curve applies: suppose that each person joins the training by an independent coin toss. Given
    the others' coins, training with and without one person are neighbours under add/remove, whichever
    adjacency the noise was calibrated for. That person's score is a function of the model and of the two
    tables. So its error rates lie above the curve of the whole schedule and, since the curve is convex, so
    do their means over people. The argument needs one score per person, because all of a person's rows
    join or leave together. The number of members is also used, but only to size the reference models, in
    the same way for everyone.
    """
    scores = [(each.non_member_scores, each.member_scores) for each in attacks]
    return target.model is not None and refutes(target.model.accounting, scores)


def refutes(accounting: Accounting, scores: Sequence[tuple[Floats, Floats]]) -> bool:
    """`scores` are each attack's, for the non-members and the members. The argument is `_above_ceiling`'s."""
    curve = trade_off(accounting.schedule, Adjacency.ADD_REMOVE)
    return any(error_limits(*sides, alpha=ALARM_ALPHA / len(scores)).refutes(curve) for sides in scores)
