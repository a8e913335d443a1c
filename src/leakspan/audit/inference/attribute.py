"""`attack attribute`: knowing the rest of a person's record, what does the model tell of one secret?

A good model predicts secrets about anyone, through correlation. So each attack is also run on non-members,
and only its extra success on members counts as leakage from training. One table may be easier than the
other by luck, so we subtract the same gap for an imputer: a baseline that guesses the secret from the
other columns and never sees the model.
"""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
from scipy import optimize, special

from leakspan.accounting.curves import trade_off
from leakspan.audit.inference import rates
from leakspan.audit.inference.controls import ALARM_ALPHA, describe, imputed, with_labels
from leakspan.audit.inference.population import Mask
from leakspan.audit.inference.references import (
    References,
    Workers,
    checked_count,
    settled_seed,
    train_references,
)
from leakspan.audit.inference.results import AttributeAttack, AttributeMethod, AttributeResult, Measurement
from leakspan.audit.inference.scores import normal_fit
from leakspan.audit.inference.secret import EachLabel, Secret, column_secret, column_values, label_secret
from leakspan.audit.inference.targets import TableSettings, Target, open_target
from leakspan.core import checks
from leakspan.core.arrays import Floats, Labels
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency
from leakspan.core.randomness import simulator
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import SchemaSource
from leakspan.training.arrays import DataSource

_REFERENCES_FOR_WEIGHT = 4
_LARGEST_WEIGHT = 50.0


def attack_attribute(
    model: object,
    *,
    members: DataSource,
    non_members: DataSource,
    secret: str | int | None = None,
    bands: int = 4,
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
) -> AttributeResult:
    """Attribute inference: try to recover one secret column from the model and the rest of each record.

    - `secret`: the column to recover. By default, the label. A column of arrays goes by its number.
    - `bands`: a number or a date is guessed to within one of this many bands, which hold equally many
      people.

    These are as in `attack_membership`: `model`, `members`, `non_members`, `label`, `schema`, `drop`,
    `person`, `classes`, `options`, `trainer`, `references`, `executor`, `scheduler`, `checkpoint`, `seed`
    and `regression`.

    Example:

        >>> attack_attribute("model", members="train.csv", non_members="test.csv", secret="illness").leaks
    """
    count, bands = checked_count(references), checks.whole("bands", bands, least=2)
    reading = TableSettings(label, schema, drop, person, classes, options, regression, bands)
    target = open_target(model, (members, non_members), reading, trainer)
    pool, workers = target.population, Workers(executor, scheduler, checkpoint)
    name = pool.label if secret is None else str(secret)
    values = None if name == pool.label else column_values(target, name, bands)
    seed, runner = settled_seed(target, ("attribute", name, bands, count, pool.is_member), seed, workers)
    generator = simulator(seed, "attacked rows")
    hidden = (
        label_secret(pool, generator) if values is None else column_secret(target, name, values, generator)
    )
    trained = train_references(target, hidden.question, count, seed, workers, runner)

    people = pool.person_of_row[hidden.question.rows]
    answers, prior, imputer = _evidence(target, hidden, seed)
    beliefs = {AttributeMethod.CONFIDENCE: prior + special.log_expit(answers)}
    if trained is not None:
        beliefs[AttributeMethod.CALIBRATED] = _calibrated(
            answers, imputer, hidden.truth, trained, trained.held[:, people]
        )
    is_member = pool.is_member[people]
    right = {method: belief.argmax(axis=1) == hidden.truth for method, belief in beliefs.items()}
    baseline = imputer.argmax(axis=1) == hidden.truth
    return AttributeResult(
        secret=name,
        values=hidden.values,
        attacks=tuple(
            _measured(method, each, baseline, is_member, len(right)) for method, each in right.items()
        ),
        imputer=_share(baseline[is_member]),
        imputer_on_non_members=_share(baseline[~is_member]),
        majority=_share((np.bincount(hidden.truth).argmax() == hidden.truth)[is_member]),
        members=int(is_member.sum()),
        non_members=int((~is_member).sum()),
        above_ceiling=_above_ceiling(target, list(right.values()), is_member),
        setting=describe(target, trained, seed),
    )


def _evidence(target: Target, secret: Secret, seed: int) -> tuple[Floats, Floats, Floats]:
    """For each row and value: the model's log-odds, the log-prior that goes with them, and the imputer's.

    By Bayes' rule P(value | rest, label) ∝ P(value | rest) × P(label | rest, value), and the model gives the
    last factor. The imputer, which has no model, learns the left side directly.
    """
    question, pool = secret.question, target.population

    def from_known(known: Floats) -> Floats:
        return imputed(known, secret.truth, len(secret.values), simulator(seed, "folds"))

    if isinstance(question, EachLabel):
        answers = question.of_logits(target.logits[question.rows])
        return answers, np.zeros_like(answers), from_known(secret.known)
    assert target.predict is not None
    return (
        question.answers(target.predict, pool.inputs, encoded=False),
        from_known(secret.known),
        from_known(with_labels(secret.known, pool.labels[question.rows], len(pool.classes))),
    )


def _calibrated(
    answers: Floats, imputer: Floats, truth: Labels, references: References, held: Mask
) -> Floats:
    """The imputer's log-probabilities, shifted by how much more the model favours a value than references do.

    Only references that never saw the person are compared. Suppose that training on a person shifts the
    answer for their true value by a fixed number of standard deviations. Bayes' rule then adds a multiple
    of the observed shift to the log-prior. That multiple is fitted by maximum likelihood on the
    references, for the people whom they did see.
    """
    attacked, odds = (each - each.mean(axis=-1, keepdims=True) for each in references.beside(answers))
    mean, variance = normal_fit(odds, ~held[:, :, None])
    deviation = np.sqrt(variance.mean(axis=1, keepdims=True))
    run, row = np.nonzero(held[:_REFERENCES_FOR_WEIGHT])
    surprises = (odds[run, row] - mean[row]) / deviation[row]

    def loss(weight: float) -> float:
        beliefs = special.log_softmax(imputer[row] + weight * surprises, axis=1)
        return float(-beliefs[np.arange(len(row)), truth[row]].mean())

    weight = float(optimize.minimize_scalar(loss, bounds=(0, _LARGEST_WEIGHT), method="bounded").x)
    beliefs: Floats = imputer + weight * (attacked - mean) / deviation
    return beliefs


def _share(right: Mask, alpha: float = rates.ALPHA) -> Measurement:
    return rates.proportion(int(right.sum()), len(right), alpha)


def _measured(
    name: AttributeMethod, right: Mask, baseline: Mask, is_member: Mask, tried: int
) -> AttributeAttack:
    sides = (is_member, ~is_member)
    gains = (rates.paired_gain(right[side], baseline[side], rates.ALPHA / tried) for side in sides)
    return AttributeAttack(
        name, _share(right[is_member]), _share(right[~is_member]), rates.difference(*gains)
    )


def _above_ceiling(target: Target, attacks: Sequence[Mask], is_member: Mask) -> bool:
    """Whether an attack's gap between members and non-members is clearly more than the guarantee allows.

    Answering "member" whenever the guess is right is a membership test, and its advantage is that raw gap.
    So the add/remove curve bounds the gap, by the argument given for membership attacks.
    """
    if target.model is None:
        return False
    advantage = 2 * trade_off(target.model.accounting.schedule, Adjacency.ADD_REMOVE).best_accuracy - 1
    alpha = ALARM_ALPHA / len(attacks)
    gaps = (
        rates.difference(_share(right[is_member], alpha), _share(right[~is_member], alpha))
        for right in attacks
    )
    return any(gap.low > advantage for gap in gaps)
