"""What each row says that the model has still to learn: a vector of length 1 at most, from that row alone.

For classes it is the label's indicator less the probabilities, divided by the greatest length that this can
have for any label. The divisor does not depend on the label, so the residuals of a true model still sum to
zero: unlike clipping, this leaves the probabilities honest, and it fills the length that the noise hides.
"""

import math

import numba
import numpy as np

from leakspan.core.arrays import Floats
from leakspan.training.meter import Cells

# A number's residual is cut at this many deviations of the label.
NUMBER_CLIP = 1.5


def residuals(scores: Floats, targets: Floats, *, is_number: bool) -> Floats:
    """`targets` are class numbers, or standardised numbers. `scores` has one column for two classes."""
    if is_number:
        return np.clip((targets[:, None] - scores) / NUMBER_CLIP, -1, 1)
    found: Floats = _class_residuals(scores, targets)
    return found


def slopes(scores: Floats, *, is_number: bool) -> tuple[Floats, Floats]:
    """At these scores: how fast the mean residual falls as a score rises, and the variance of a residual."""
    if is_number:
        return np.full(scores.shape, 1 / NUMBER_CLIP), np.full(scores.shape, 0.6 / NUMBER_CLIP**2)
    width = scores.shape[1]
    if width == 1:
        rarer = 1 / (1 + np.exp(np.minimum(np.abs(scores), 30)))
        return rarer, rarer / (1 - rarer)
    shares = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    shares /= shares.sum(axis=1, keepdims=True)
    longest = np.sqrt(1 - 2 * shares.min(axis=1) + np.sum(shares**2, axis=1))[:, None]
    # All the classes move at once, and each one's rise is the others' fall.
    return shares * (1 - shares) / longest / (1 - 1 / width), shares * (1 - shares) / longest**2


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def add_points(scores: Floats, cells: Cells, points: Floats) -> None:
    for row in range(len(scores)):
        for place in range(scores.shape[1]):
            scores[row, place] += points[cells[row], place]


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _class_residuals(scores: Floats, labels: Floats) -> Floats:
    found = np.empty_like(scores)
    width = scores.shape[1]
    if width == 1:
        for row in range(len(scores)):
            sign = 2 * labels[row] - 1
            found[row, 0] = sign * math.exp(min(-sign * scores[row, 0], 0.0))
        return found
    for row in range(len(scores)):
        highest, total, square, least = -math.inf, 0.0, 0.0, 1.0
        for place in range(width):
            highest = max(highest, scores[row, place])
        for place in range(width):
            found[row, place] = math.exp(scores[row, place] - highest)
            total += found[row, place]
        for place in range(width):
            found[row, place] /= total
            square += found[row, place] ** 2
            least = min(least, found[row, place])
        longest = math.sqrt(1 - 2 * least + square)
        for place in range(width):
            found[row, place] = ((place == labels[row]) - found[row, place]) / longest
    return found
