"""Bounds from one training with many canaries, each put on one side by a fair coin of its own."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from leakspan.accounting.curves import TradeOff
from leakspan.core.errors import InputError

_FEWEST_GUESSES = 16
_LARGEST_EPSILON = 30.0
_BISECTIONS = 40


@dataclass(frozen=True)
class Guesses:
    """Of `slots` canaries, the attacker guessed the side of `made` and got `right` right."""

    slots: int
    made: int
    right: int

    def p_value(self, epsilon: float, delta: float) -> float:
        """The most that (ε, δ)-privacy allows for the chance of so many right guesses.

        Steinke, Nasr and Jagielski, "Privacy auditing with one (1) training run" (2023).
        """
        law = stats.binom(self.made, 1 / (1 + math.exp(-epsilon)))
        shortfalls = np.arange(1, self.right + 1)
        near_misses = np.cumsum(law.pmf(self.right - shortfalls)) / shortfalls
        return float(law.sf(self.right - 1) + 2 * self.slots * delta * near_misses.max(initial=0))

    def strict_bound(self, delta: float, alpha: float) -> float:
        """The largest ε seen to be refuted at level `alpha`; 0 if none is."""
        refuted, allowed = 0.0, _LARGEST_EPSILON
        for _ in range(_BISECTIONS):
            middle = (refuted + allowed) / 2
            refuted, allowed = (
                (middle, allowed) if self.p_value(middle, delta) <= alpha else (refuted, middle)
            )
        return refuted

    def refute(self, curve: TradeOff, alpha: float) -> bool:
        """Whether the curve gives so many right guesses a chance of at most `alpha`.

        Mahloujifar, Melis and Chaudhuri, "Auditing f-differential privacy in one run" (2024). The proof is
        by contradiction. If the chance were larger, the curve would force some probability on each smaller
        number of right guesses in turn. That is impossible if these add up to more than the total
        available.
        """
        on_right = alpha * self.right / self.slots
        on_wrong = alpha * (self.made - self.right) / self.slots
        for count in range(self.right - 1, -1, -1):
            forced = float(curve(1 - on_right))
            if forced <= on_wrong:
                break
            on_right = min(1.0, on_right + (forced - on_wrong) * count / (self.made - count))
            on_wrong = forced
            if on_right + on_wrong > self.made / self.slots:
                return True
        return False


def guesses_from(side0: ArrayLike, side1: ArrayLike) -> tuple[Guesses, ...]:
    """Guess side 1 for the highest scores and side 0 for the lowest, and count the right guesses.

    Guesses are made for all the canaries, then for a quarter, a sixteenth and so on, so their numbers
    depend on the number of canaries alone. A guess that ties with the first score left out counts as
    wrong: the scores arrive sorted by side, so any tie-break here would use the secret coins.
    """
    low, high = np.asarray(side0, dtype=np.float64), np.asarray(side1, dtype=np.float64)
    ranked = np.sort(np.concatenate([low, high]))
    if np.isnan(ranked).any():
        raise InputError("Some scores are NaN, as when training diverges. Try a smaller learning rate.")
    tried: list[Guesses] = []
    each = len(ranked) // 2
    while not tried or 2 * each >= _FEWEST_GUESSES:
        right = np.sum(low < ranked[each]) + np.sum(high > ranked[-1 - each])
        tried.append(Guesses(len(ranked), 2 * each, int(right)))
        each //= 4
    return tuple(tried)
