"""What can be told without the attacked model. An attack shows leakage only by doing better."""

import numpy as np
from scipy import special

from leakspan.audit.inference import rates
from leakspan.audit.inference.population import Mask, Population
from leakspan.audit.inference.references import References
from leakspan.audit.inference.results import Setting
from leakspan.audit.inference.targets import Target
from leakspan.core.arrays import Floats, Labels
from leakspan.core.randomness import simulator
from leakspan.training.evaluation import ordinary_weights
from leakspan.training.examples import Examples
from leakspan.training.networks import network
from leakspan.training.networks.recipe import Recipe

# The false-alarm rate of the checks that can overrule an attack's own verdict.
ALARM_ALPHA = 0.001
_MOST_BLIND_PEOPLE = 5000
_FOLDS = 3


def imputed(known: Floats, secrets: Labels, values: int, generator: np.random.Generator) -> Floats:
    """Log-probabilities of each record's secret, from a logistic model of the other records.

    Folds are drawn without regard to membership, so the imputer knows members no better than non-members.
    """
    folds = generator.permutation(len(secrets)) % _FOLDS
    logits = np.empty((len(secrets), values))
    for fold in range(_FOLDS):
        logits[folds == fold] = _logits_of_rest(known, secrets, values, folds != fold)
    logarithms: Floats = special.log_softmax(logits, axis=1)
    return logarithms


def with_labels(features: Floats, labels: Labels, classes: int) -> Floats:
    return np.hstack([features, labels[:, None] == np.arange(classes)])


def describe(target: Target, references: References | None, seed: int) -> Setting:
    pool = target.population
    right = pool.guesses(target.logits) == pool.labels
    of_member = pool.is_member[pool.person_of_row]
    blind = _blind_scores(pool, simulator(seed, "blind attack"))
    errors = None
    if pool.numbers is not None:
        squares = (target.logits[:, 0] - pool.numbers) ** 2
        errors = (float(np.sqrt(squares[of_member].mean())), float(np.sqrt(squares[~of_member].mean())))
    return Setting(
        target=target.kind,
        guarantee=None if target.model is None else target.model.guarantee,
        accounting=None if target.model is None else target.model.accounting,
        label=pool.label,
        classes=pool.classes,
        members=pool.members,
        non_members=pool.people - pool.members,
        rows=len(pool.labels),
        rows_left_out=pool.rows_left_out,
        twins=pool.twins,
        accuracy_on_members=float(right[of_member].mean()),
        accuracy_on_non_members=float(right[~of_member].mean()),
        blind_auc=rates.auc(*blind),
        tables_differ=rates.auc(*blind, 2 * ALARM_ALPHA).low > 0.5,
        references=None if references is None else references.about,
        seed=seed,
        errors=errors,
        stored_rows=target.stored_rows,
    )


def _blind_scores(pool: Population, generator: np.random.Generator) -> tuple[Floats, Floats]:
    """Membership scores from a classifier that never sees the attacked model.

    It learns on half of the people to tell the two tables apart, and scores the other half.
    """
    size = min(pool.members, pool.people - pool.members, _MOST_BLIND_PEOPLE)
    sample = pool.only(pool.sample(size, generator))
    records = with_labels(sample.features, sample.labels, len(sample.classes))
    records = np.column_stack([sample.mean_by_person(records.T).T, np.log(np.diff(sample.starts))])
    learnt_on = sample.sample(size // 2, generator)
    scores = _logits_of_rest(records, sample.is_member.astype(np.int64), 2, learnt_on)[:, 1]
    is_member = sample.is_member[~learnt_on]
    return scores[is_member], scores[~is_member]


def _logits_of_rest(features: Floats, labels: Labels, classes: int, learnt_on: Mask) -> Floats:
    rows = np.flatnonzero(learnt_on)
    names = tuple(map(str, range(classes)))
    examples = Examples(features[rows], labels[rows], names, np.arange(len(rows) + 1), rows)
    return network.class_logits(ordinary_weights(examples, Recipe()), features[~learnt_on])
