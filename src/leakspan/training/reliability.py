"""Private calibration: how often each class really occurs at each predicted probability, and the correction.

One noisy histogram of the scores by label, for each class, is all that is read. The rest is post-processing.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from leakspan.core.arrays import Floats, Labels
from leakspan.training.meter import Meter

_POSITIVE_EDGES = np.array([0.5, 1, 1.5, 2, 2.5, 3, 3.75, 4.5, 5.5, 7, 9, 12, 16, 24])
_EDGES = np.concatenate([-_POSITIVE_EDGES[::-1], [0], _POSITIVE_EDGES])
_MIDDLES = (_EDGES[1:] + _EDGES[:-1]) / 2
_SIGNIFICANT_DEVIATIONS = 4
_LEAST_SLOPE = 0.02
_DEVIATIONS_IN_MARGIN = 1.96


@dataclass(frozen=True)
class Band:
    """People to whom the model gives about the probability `predicted` for the class numbered `label`.

    `observed` is the noisy share of them who are of that class, give or take `margin` at 95 %.
    """

    label: int
    predicted: float
    observed: float
    margin: float


@dataclass(frozen=True, eq=False)
class Recalibration:
    """The corrected outputs are `slope` × outputs + `shifts`. The `bands` describe the corrected model."""

    slope: float
    shifts: Floats
    bands: tuple[Band, ...]


def recalibration(outputs: Floats, labels: Labels, meter: Meter, share: float, doubt: float) -> Recalibration:
    """Platt scaling from noisy counts, which take this `share` of the `meter`.

    `outputs` are each row's logits: a single column for two classes. `doubt` is the deviation of the prior
    that keeps the correction small where the counts say little.
    """
    width = outputs.shape[1]
    noise = meter.noise_for(share / width)
    classes = [1] if width == 1 else range(width)
    counts = np.array(
        [
            meter.counts(2 * _cells(_log_odds(outputs, place)) + (labels == label), 2 * len(_MIDDLES), noise)
            for place, label in enumerate(classes)
        ]
    ).reshape(width, -1, 2)
    places, cells = np.nonzero(counts.sum(axis=2) > _SIGNIFICANT_DEVIATIONS * noise * np.sqrt(2))
    people, hits, odds = counts[places, cells].sum(axis=1), counts[places, cells, 1], _MIDDLES[cells]
    rates = np.clip(hits / people, 0, 1)
    variances = people * rates * (1 - rates) + noise**2 * (rates**2 + (1 - rates) ** 2)
    # The likelihood is flattened by as much as the noise adds to the variance of its gradient.
    trust = np.sum(people * rates * (1 - rates)) / max(variances.sum(), 1e-9)

    def loss(line: Floats) -> tuple[float, Floats]:
        logits = (1 + line[0]) * odds + line[1:][places]
        errors = people * special.expit(logits) - hits
        misfit = np.sum(people * np.logaddexp(0, logits) - hits * logits)
        slopes = np.concatenate([[errors @ odds], np.bincount(places, errors, width)])
        return trust * misfit + line @ line / (2 * doubt**2), trust * slopes + line / doubt**2

    bounds = [(_LEAST_SLOPE - 1, None), *[(None, None)] * width]
    line = optimize.minimize(loss, np.zeros(1 + width), jac=True, method="L-BFGS-B", bounds=bounds).x
    predicted = special.expit((1 + line[0]) * odds + line[1:][places])
    margins = _DEVIATIONS_IN_MARGIN * np.sqrt(variances) / people
    bands = tuple(
        Band(classes[place], *map(float, figures))
        for place, *figures in zip(places, predicted, rates, margins, strict=True)
    )
    # Among K classes, each one's odds also move against the shifts of the K − 1 others.
    return Recalibration(float(1 + line[0]), line[1:] * (1 if width == 1 else 1 - 1 / width), bands)


def _log_odds(outputs: Floats, place: int) -> Floats:
    """One class against the rest. Adding column by column keeps each row's result to itself."""
    if outputs.shape[1] == 1:
        return outputs[:, 0]
    rest = np.full(len(outputs), -np.inf)
    for other in range(outputs.shape[1]):
        if other != place:
            rest = np.logaddexp(rest, outputs[:, other])
    odds: Floats = outputs[:, place] - rest
    return odds


def _cells(odds: Floats) -> Labels:
    """A score beyond the edges counts in the nearest cell, and NaN in the last."""
    return np.searchsorted(_EDGES[1:-1], odds, side="right")
