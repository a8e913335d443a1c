"""The rounds of a probe: more and more runs on fewer and fewer pairs, then one test on fresh runs."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from leakspan.audit.probing.events import Event, occurrences
from leakspan.audit.probing.outputs import RAISED, Output, Sample
from leakspan.audit.probing.search import FinalTest, Lead, best_lead, optimistic_floor
from leakspan.audit.probing.simulation import CallBudget
from leakspan.audit.probing.target import Target
from leakspan.core.progress import Advance


@dataclass(frozen=True)
class _Round:
    """One round of the search.

    It spends this `share` of the remaining calls, tries events of up to `conditions` conditions, and
    passes the best `kept` pairs to the next round.
    """

    share: float
    conditions: int
    kept: int


_ROUNDS = (_Round(0.15, 2, 20), _Round(0.15, 2, 8), _Round(0.17, 2, 3), _Round(0.18, 3, 1))
_FINAL_SHARE = 0.5
_FEWEST_RUNS = 20
# Where stretched pairs are searched too, each search spends so much of the usual shares.
_STRETCHED_EFFORT, _REAL_EFFORT = 0.25, 0.5
# The search keeps its outputs in memory; the final test only counts.
_MOST_SYMBOLS_PER_ROUND = 5_000_000
_PILOT_SHARE = 0.01
_FINAL_BLOCK = 5_000


@dataclass(frozen=True)
class Witness:
    """In `trials` new runs on each of two neighbouring inputs, how often the output met all of `event`."""

    likelier: Any
    rarer: Any
    event: Event
    trials: int
    likelier_count: int
    rarer_count: int


class Rounds:
    def __init__(self, target: Target, work: CallBudget, advance: Advance) -> None:
        self._target, self._work, self._advance = target, work, advance
        self.pairs_tried = self.raised = self._symbols = 0

    def witness(
        self, pairs: Sequence[tuple[Any, Any]], alpha: float, delta: float, float_bits: bool, stretch: int
    ) -> Witness:
        """With a `stretch` over 1, pairs that are so many times further apart help to choose the test."""
        self._learn_pace(pairs)
        trials = max(1, int(self._work.affordable() * _FINAL_SHARE / 2))
        final = FinalTest(trials, -NormalDist().inv_cdf(alpha / 2), delta)
        pair, lead = self._search(pairs, final, float_bits, 1 if stretch == 1 else _REAL_EFFORT)
        if stretch > 1 and lead.promise < 1 / stretch:
            # A small loss drowns in sampling noise. It grows about in step with the distance between inputs.
            far, raised = [_stretched(*each, stretch) for each in pairs], self.raised
            scaled = replace(final, trials=max(1, trials // stretch**2))
            found, hint = self._search(far, scaled, float_bits, _STRETCHED_EFFORT)
            if self.raised == raised and hint.promise / stretch > lead.promise:
                pair, lead = next(real for real, each in zip(pairs, far, strict=True) if each is found), hint
        return self._test(pair[lead.likelier], pair[1 - lead.likelier], lead.event)

    def _learn_pace(self, pairs: Sequence[tuple[Any, Any]]) -> None:
        for data, _ in itertools.cycle(pairs):
            self._run(data, 1)
            if self._work.used >= _PILOT_SHARE:
                return

    def _search(
        self, pairs: Sequence[tuple[Any, Any]], final: FinalTest, float_bits: bool, effort: float
    ) -> tuple[tuple[Any, Any], Lead]:
        # Keyed by identity, so that pairs with an input in common share its runs, and inputs need not be
        # hashable.
        seen: dict[int, Counter[Output]] = {}
        for stage in _ROUNDS:
            in_memory = _MOST_SYMBOLS_PER_ROUND * self._work.made // self._symbols
            calls = min(int(self._work.affordable() * stage.share * effort), in_memory)
            pairs = pairs[: max(1, calls // (2 * _FEWEST_RUNS))]
            self.pairs_tried = max(self.pairs_tried, len(pairs))
            inputs = {id(data): data for pair in pairs for data in pair}
            runs = max(1, calls // len(inputs))
            seen = {key: seen.get(key, Counter()) for key in inputs}
            for key, data in inputs.items():
                seen[key].update(self._run(data, runs))
            judged = []
            for pair in pairs:
                sample = Sample(*(seen[id(data)] for data in pair))
                lead = best_lead(sample, final, conditions=stage.conditions, float_bits=float_bits)
                judged.append(
                    (
                        lead.promise if stage is _ROUNDS[-1] else optimistic_floor(lead, sample, final),
                        pair,
                        lead,
                    )
                )
            judged.sort(key=lambda entry: -entry[0])
            pairs = [pair for _, pair, _ in judged[: stage.kept]]
        return judged[0][1:]

    def _test(self, likelier: Any, rarer: Any, event: Event) -> Witness:
        """The number of trials is fixed before the first, so both counts are binomial."""
        trials = max(1, self._work.affordable() // 2)
        counts = np.zeros(2, np.int64)
        for done in range(0, trials, _FINAL_BLOCK):
            runs = min(_FINAL_BLOCK, trials - done)
            counts += occurrences(event, Sample(self._run(likelier, runs), self._run(rarer, runs)))
        return Witness(likelier, rarer, event, trials, int(counts[0]), int(counts[1]))

    def _run(self, data: Any, times: int) -> Counter[Output]:
        outputs = self._target.run(data, times)
        self._work.made += times
        for (pattern, _), count in outputs.items():
            self._symbols += count * len(pattern)
            self.raised += count * (RAISED in pattern)
        self._advance(times)
        return outputs


def _stretched(first: Any, second: Any, stretch: int) -> tuple[Any, Any]:
    """Two numbers, lists or arrays, moved apart around their middle. `stretch` is odd."""
    if isinstance(first, list):
        apart = [_stretched(one, other, stretch) for one, other in zip(first, second, strict=True)]
        return [one for one, _ in apart], [other for _, other in apart]
    step = (first - second) * (stretch // 2)
    return first + step, second - step
