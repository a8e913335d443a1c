"""What privacy costs in accuracy. All of it comes from the data without noise: it is internal evidence."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from leakspan.core.arrays import Floats, Labels
from leakspan.core.randomness import simulator
from leakspan.training.examples import Examples
from leakspan.training.networks import network
from leakspan.training.networks.descent import noiseless_steps
from leakspan.training.networks.network import Weights
from leakspan.training.networks.recipe import Activation, Architecture, Optimiser, Recipe

_BATCH = 200
_MOST_EPOCHS = 200
_PATIENCE = 10
_HELD_OUT_SHARE = 0.1
_CALIBRATION_GROUPS = 10


@dataclass(frozen=True)
class Scores:
    """A model's `accuracy` and its `auc`, the area under the ROC curve.

    `auc` is the mean over the classes of each against the rest. It is None if the rows have one class.
    `log_loss` is the mean of −ln(the probability given to the true class). `calibration_error` is the mean
    gap between a class's predicted and real shares, over ten equal groups of rows ranked by that probability.
    These two are None in a dossier that was written without them.
    """

    accuracy: float
    auc: float | None
    log_loss: float | None = None
    calibration_error: float | None = None


@dataclass(frozen=True)
class Evaluation:
    """The scores of the `private` model, and of an `ordinary` one trained without privacy.

    `rows` is the number of test rows. `commonest_share` is the accuracy of always predicting the commonest
    class.
    """

    rows: int
    private: Scores
    ordinary: Scores
    commonest_share: float


@dataclass(frozen=True)
class RegressionScores:
    """`r2` is the share of the label's variance that a model explains: None if the label does not vary.

    `mean_error` is the mean distance between a prediction and the truth.
    """

    r2: float | None
    mean_error: float


@dataclass(frozen=True)
class RegressionEvaluation:
    """The scores of the `private` model and of an `ordinary` one on so many test `rows`, for a number."""

    rows: int
    private: RegressionScores
    ordinary: RegressionScores


def compared(labels: Labels, private: Floats, ordinary: Floats) -> Evaluation:
    """From each model's logits for the test rows, with one column per class."""
    commonest = float(np.bincount(labels).max() / len(labels))
    return Evaluation(len(labels), class_scores(private, labels), class_scores(ordinary, labels), commonest)


def class_scores(logits: Floats, labels: Labels) -> Scores:
    logarithms, classes = special.log_softmax(logits, axis=1), logits.shape[1]
    ranked = logarithms if classes > 2 else logits - logits[:, ::-1]
    present = np.unique(labels)
    areas = [area_under_curve(ranked[:, label], labels == label) for label in present if len(present) > 1]
    gaps = [
        abs(np.mean(np.exp(logarithms[rows, label]) - (labels[rows] == label)))
        for label in (range(classes) if classes > 2 else [1])
        for rows in np.array_split(np.argsort(ranked[:, label], kind="stable"), _CALIBRATION_GROUPS)
        if len(rows)
    ]
    log_loss, gap = float(-logarithms[np.arange(len(labels)), labels].mean()), float(np.mean(gaps))
    return Scores(
        accuracy=float(np.mean(logits.argmax(axis=1) == labels)),
        auc=float(np.mean(areas)) if areas else None,
        log_loss=log_loss,
        calibration_error=gap,
    )


def regression_scores(predicted: Floats, truth: Floats) -> RegressionScores:
    errors, variance = predicted - truth, float(truth.var())
    r2 = 1 - float(np.mean(errors**2)) / variance if variance else None
    return RegressionScores(r2, float(np.abs(errors).mean()))


def area_under_curve(values: Floats, positive: np.typing.NDArray[np.bool_]) -> float:
    """The chance that a positive has a higher value than a negative; a tie counts as half."""
    return float(share_below(values[positive], values[~positive]).mean())


def share_below(scores: Floats, rivals: Floats) -> Floats:
    """For each score, the share of the rivals that it beats, a tie counting half."""
    ranked = np.sort(rivals)
    return (np.searchsorted(ranked, scores, "left") + np.searchsorted(ranked, scores, "right")) / (
        2 * len(ranked)
    )


def ordinary_weights(examples: Examples, recipe: Recipe) -> Weights:
    """The same architecture, trained as one would with no thought of privacy."""
    generator = simulator(0, "ordinary training")
    initial = network.initial_weights(recipe, examples.features.shape[1], len(examples.classes), generator)
    if recipe.model is Architecture.LOGISTIC:
        return _penalised_optimum(examples.features, examples.labels, initial)
    return _stopped_early(examples, recipe, initial, generator)


def _loss(
    weights: Weights, features: Floats, labels: Labels, activation: Activation = Activation.RELU
) -> float:
    logarithms = special.log_softmax(network.class_logits(weights, features, activation), axis=1)
    return float(-logarithms[np.arange(len(labels)), labels].sum())


def _penalised_optimum(features: Floats, labels: Labels, initial: Weights) -> Weights:
    """Logistic regression with the usual L2 penalty, half the squared weights, which spares the bias."""
    is_penalised = np.ones_like(initial[0])
    is_penalised[:, -1] = 0

    def objective(vector: Floats) -> tuple[float, Floats]:
        weights, penalised = network.unflatten(vector, initial), vector * is_penalised.ravel()
        loss = _loss(weights, features, labels) + float(penalised @ penalised) / 2
        rows = max(len(labels), 1)
        return loss / rows, (network.summed_gradient(weights, features, labels) + penalised) / rows

    options = {"maxiter": 300, "gtol": 1e-4}
    best = optimize.minimize(
        objective, network.flatten(initial), jac=True, method="L-BFGS-B", options=options
    )
    return network.unflatten(best.x, initial)


def _stopped_early(
    examples: Examples, recipe: Recipe, initial: Weights, generator: np.random.Generator
) -> Weights:
    """Adam on small batches, stopped when the loss on a held-out tenth of the rows no longer falls."""
    held_out = generator.random(len(examples.labels)) < _HELD_OUT_SHARE
    features, labels = examples.features[~held_out], examples.labels[~held_out]
    epoch = max(1, math.ceil(len(labels) / _BATCH))
    adam = Recipe(
        recipe.model,
        recipe.hidden,
        Optimiser.ADAM,
        1 / epoch,
        epoch * _MOST_EPOCHS,
        0.001,
        activation=recipe.activation,
    )
    steps = noiseless_steps(features, labels, adam, clipped=False, initial=initial, generator=generator)
    best, least_loss, best_epoch = initial, math.inf, 0
    for number, weights in enumerate(itertools.islice(steps, epoch - 1, None, epoch)):
        loss = _loss(weights, examples.features[held_out], examples.labels[held_out], recipe.activation)
        if loss <= least_loss:
            best, least_loss, best_epoch = weights, loss, number
        if number - best_epoch >= _PATIENCE:
            break
    return best
