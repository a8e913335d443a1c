"""S1: every other gradient is zero, so the summed update along the canary's axis is all there is to see.

After t steps, in units of the clipping threshold, that sum is sign × Binomial(t, q) + N(0, tσ²). The
likelihood ratio of the two sides rises with it, so it is the best score on the final model.
"""

import time

import numpy as np

from leakspan.accounting.events import Steps
from leakspan.audit.games.trials import GameScores
from leakspan.audit.subjects.subject import spread_steps
from leakspan.core.guarantee import Adjacency
from leakspan.core.randomness import simulator


def worst_case_scores(claim: Steps, game: Adjacency, sizes: tuple[int, int], seed: int) -> GameScores:
    started = time.process_time()
    steps = spread_steps(claim.count)
    stretches = np.diff(steps, prepend=0)
    sides = []
    for sign, size in zip((-1 if game is Adjacency.SUBSTITUTE else 0, 1), sizes, strict=True):
        generator = simulator(seed, "worst-case", sign)
        pushes = generator.binomial(stretches, claim.sampling_rate, (size, len(steps)))
        noise = generator.normal(0, claim.noise_multiplier * np.sqrt(stretches), pushes.shape)
        sides.append(np.cumsum(sign * pushes + noise, axis=1))
    return GameScores(sides[0], sides[1], steps, time.process_time() - started)
