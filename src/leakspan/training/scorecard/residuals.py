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


class Residuals:
    """Each row's `current` residuals, as points are added to the `base` score. They are private.

    `targets` are class numbers, or standardised numbers. Classes keep their odds, and not the logarithms,
    which saves an exponential for each row at each update.
    """

    def __init__(self, targets: Floats, base: Floats, *, is_number: bool) -> None:
        self._targets, self._is_number = targets, is_number
        self._state = np.full((len(targets), len(base)), 0.0 if is_number else 1.0)
        self.current = np.empty_like(self._state)
        self.add(np.zeros(len(targets), np.int32), base[None])

    def add(self, cells: Cells, points: Floats) -> None:
        """Give each row the points of its cell."""
        if self._is_number:
            self._state += points[cells]
            self.current = np.clip((self._targets[:, None] - self._state) / NUMBER_CLIP, -1, 1)
        else:
            _multiply_odds(self._state, cells, np.exp(points), self._targets, self.current)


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


@numba.njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _multiply_odds(odds: Floats, cells: Cells, factors: Floats, labels: Floats, residuals: Floats) -> None:
    width = odds.shape[1]
    if width == 1:
        for row in range(len(odds)):
            own = odds[row, 0] = odds[row, 0] * factors[cells[row], 0]
            # (label − p) / max(p, 1 − p), where p = own / (1 + own).
            residuals[row, 0] = (labels[row] - (1 - labels[row]) * own) / max(own, 1.0)
        return
    for row in range(len(odds)):
        total, square, least = 0.0, 0.0, 1.0
        for place in range(width):
            odds[row, place] *= factors[cells[row], place]
            total += odds[row, place]
        for place in range(width):
            odds[row, place] /= total
            square += odds[row, place] ** 2
            least = min(least, odds[row, place])
        longest = math.sqrt(1 - 2 * least + square)
        for place in range(width):
            residuals[row, place] = ((place == labels[row]) - odds[row, place]) / longest
