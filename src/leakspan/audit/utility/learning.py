"""A model learnt from the release and one learnt from the original, both tested on real rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from leakspan.audit.utility.boosting import boosted_scores
from leakspan.audit.utility.reading import Axis, Reading
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError

_MOST_CLASSES = 12
_PRIOR_ROWS = 20


@dataclass(frozen=True)
class ModelScores:
    """The `metric` is "auc", the mean of each class against the rest, or "r2" if the label is an amount."""

    label: str
    metric: str
    original: float
    release: float
    test_rows: int


def model_scores(
    label: str,
    axis: Axis,
    original: Mapping[str, Reading],
    release: Mapping[str, Reading],
    test: Mapping[str, Reading],
) -> ModelScores:
    if len(original) < 2:
        raise InputError(f"There is no other column to predict {label!r} from.")
    truth = _targets(axis, test[label])
    tested = [place for place, values in enumerate(truth) if len(np.unique(values[~np.isnan(values)])) > 1]
    if not tested:
        raise InputError(
            f"The test table must hold at least two of the original's values of {label!r}, and does not."
        )
    is_amount = axis.edges is not None

    def score(table: Mapping[str, Reading]) -> float:
        targets = _targets(axis, table[label])
        return float(np.mean([_score(label, table, targets[i], test, truth[i], is_amount) for i in tested]))

    rows = int((~np.isnan(truth[0])).sum())
    return ModelScores(label, "r2" if is_amount else "auc", score(original), score(release), rows)


def _targets(axis: Axis, column: Reading) -> list[Floats]:
    """An amount itself, or each row's chance of being in each class. NaN where the cell says nothing."""
    if axis.edges is not None and column.numbers is not None:
        return [column.numbers]
    classes = len(axis.names)
    if classes > _MOST_CLASSES:
        raise InputError(
            f"{axis.known.name!r} has {len(axis.known):,} values. A label is an amount, or has at most "
            f"{_MOST_CLASSES} classes."
        )
    chances = np.array([column.expected(np.eye(axis.size)[place]) for place in range(max(classes, 1))])
    with np.errstate(invalid="ignore"):
        return list(chances / chances.sum(axis=0))[classes == 2 :]


def _score(
    label: str,
    table: Mapping[str, Reading],
    target: Floats,
    test: Mapping[str, Reading],
    truth: Floats,
    is_amount: bool,
) -> float:
    learnt, scored = ~np.isnan(target), ~np.isnan(truth)
    if not learnt.any():
        return 0.0 if is_amount else 0.5
    pairs = [_feature(table[name], test[name], target) for name in table if name != label]
    features, unseen = (np.column_stack(side) for side in zip(*pairs, strict=True))
    predicted = boosted_scores(features[learnt], target[learnt], unseen[scored], logistic=not is_amount)
    truth = truth[scored]
    if is_amount:
        return float(1 - np.mean((predicted - truth) ** 2) / truth.var())
    return _auc(predicted[truth > 0.5], predicted[truth <= 0.5])


def _feature(learnt: Reading, tested: Reading, target: Floats) -> tuple[Floats, Floats]:
    """Numbers as they are. A category becomes its mean target in the table learnt from, shrunk if rare."""
    if learnt.numbers is not None and tested.numbers is not None:
        return learnt.numbers, tested.numbers
    known = ~np.isnan(target)
    centred = np.where(known, target - target[known].mean(), 0)
    means = learnt.totals(centred) / (learnt.totals(known.astype(float)) + _PRIOR_ROWS)
    return learnt.expected(means), tested.expected(means)


def _auc(positives: Floats, negatives: Floats) -> float:
    ordered = np.sort(negatives)
    beaten = np.searchsorted(ordered, positives, "left") + np.searchsorted(ordered, positives, "right")
    return float(beaten.mean() / 2 / len(ordered))
