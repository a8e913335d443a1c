"""The budget of one call, and all the noise that it pays for.

Each step takes 1/`split` of the budget, and the shares never add up to more than 1. They may be chosen from
earlier answers: such a filter is sound for ε (Rogers, Roth, Ullman and Vadhan 2016) and for ρ in zCDP
(Feldman and Zrnic 2021). Which of the two is shared out is settled before the first draw.
"""

import functools
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from leakspan.core import checks
from leakspan.core.errors import InputError, PrivacyError
from leakspan.ledger.privacy_filter import largest_rho
from leakspan.mechanisms.exact import gaussian_draw
from leakspan.mechanisms.sensitivity import Sensitivity
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.records.sandbox import Moments, plain
from leakspan.synthesis.runtime import current_randomness, laplace

_ROOT_UNITS = 10**12


def kept(question: Callable[..., Any]) -> Callable[..., Any]:
    """Keep each noisy answer, in case the function then fails; and each mistake, in case it does not."""

    @functools.wraps(question)
    def answered(data: Any, *positional: Any, **named: Any) -> Any:
        try:
            answer = question(data, *positional, **named)
        except InputError as mistake:
            data._spending.mistakes.append(mistake)
            raise
        copy = plain(answer)
        data._spending.answers.append(
            {question.__name__: copy._asdict() if isinstance(copy, Moments) else copy}
        )
        return answer

    return answered


class Spending:
    def __init__(self, epsilon: Fraction, delta: Fraction, decision: Any) -> None:
        self._epsilon, self._left, self._decision = epsilon, Fraction(1), decision
        self._rho = largest_rho(epsilon, delta) if delta else Fraction(0)
        self.answers: list[dict[str, Any]] = []
        self.mistakes: list[InputError] = []

    def noisy(self, sums: list[int], moved: Sensitivity, split: int) -> list[int]:
        """Laplace noise costs L1/scale in ε, and Gaussian noise L2²/2σ² in ρ. The first step chooses."""
        is_first, share = self._left == 1, self._share(split)
        if not moved.l1:
            return sums
        scale = moved.l1 / (share * self._epsilon)
        variance = moved.l2_squared / (2 * share * self._rho) if self._rho else None
        if variance is not None and (not is_first or variance < 2 * scale**2):
            return [each + gaussian_draw(variance, current_randomness()) for each in sums]
        self._rho = Fraction(0)
        return [each + laplace(scale) for each in sums]

    def decide(
        self,
        sums: list[int],
        step: Fraction,
        moves: tuple[int, int],
        arguments: Mapping[str, Any],
        split: int,
    ) -> Any:
        """The proved function's answer on sums of `step`, each of which `moves` so far one way or the other.

        It is proved for lists that move by S at most. A person's move is a path of k such moves, so by group
        privacy it gets ε/k. If it is proved only for moves in one direction, the path rises and then falls.
        """
        declared = self._decision.declared
        differ, private, proved = declared["differ"], declared["private"], Fraction(declared["sensitivity"])
        is_whole = declared["takes"][private].element is not Takes.NUMBER
        if differ not in (Differ.ALL, Differ.MONOTONE) or (is_whole and (step % 1 or proved % 1)):
            raise InputError("The function that decides was proved for other neighbours.")
        path = (max if differ == Differ.ALL else sum)([math.ceil(most * step / proved) for most in moves])
        named, epsilon = plain(dict(arguments)), self.epsilon(split) / max(path, 1)
        try:
            answer = self._decision(**named, **{private: [each * step for each in sums]}, epsilon=epsilon)
        except ArithmeticError as error:
            # The proof covers the kind of an error. Its text can hold a number.
            failure = type(error)
        else:
            return list(answer) if hasattr(answer, "__next__") else answer
        raise failure

    def epsilon(self, split: int) -> Fraction:
        """The ε that a step with no δ may spend. In zCDP that costs ε²/2."""
        if self._left == 1:
            self._rho = Fraction(0)
        share = self._share(split)
        if not self._rho:
            return share * self._epsilon
        return Fraction(math.isqrt(math.floor(2 * share * self._rho * _ROOT_UNITS**2)), _ROOT_UNITS)

    def _share(self, split: int) -> Fraction:
        share = Fraction(1, checks.whole("split", split, least=1))
        if share > self._left:
            raise PrivacyError(
                "The function asks for more than its budget. Was it edited? Synthesise it again."
            )
        self._left -= share
        return share
