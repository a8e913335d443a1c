"""Ways to learn what a mechanism really does, and shortcuts into the prover."""

import itertools
import math
from collections import defaultdict

from leakspan.synthesis import Differ, drawing_from
from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.frontend.lower import load
from leakspan.synthesis.frontend.source import find_source
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.proving.claims import prove_claim
from leakspan.synthesis.refuting.distribution import RAISES, Calculator


def outcome(function, *arguments, **named):
    try:
        result = function(*arguments, **named)
        return repr(list(result) if hasattr(result, "__next__") else result)
    except (ArithmeticError, LookupError, NameError, TypeError, ValueError, AssertionError):
        return RAISES


def by_running(function, arguments, reach):
    """The distribution of the output, from running the real function on all noise within ±reach."""
    found, waiting = defaultdict(float), [()]
    while waiting:
        script, scales = waiting.pop(), []

        def scripted(scale, script=script, scales=scales):
            scales.append(float(scale))
            return script[len(scales) - 1] if len(scales) <= len(script) else 0

        with drawing_from(scripted):
            shown = outcome(function, **arguments)
        if len(scales) > len(script):
            waiting += [(*script, z) for z in range(-reach, reach + 1)]
        else:
            chances = (
                math.tanh(0.5 / s) * math.exp(-abs(z) / s) for z, s in zip(script, scales, strict=True)
            )
            found[shown] += math.prod(chances)
    return found


def calculator(function, private="q"):
    return Calculator(load(find_source(function), private), Effort())


def largest_loss(function, pairs, **arguments):
    """A lower bound on the privacy loss, over these pairs in both orders."""
    calculate, loss = calculator(function).distribution, 0.0
    on = {data: calculate({**arguments, "q": list(data)}) for data in set(itertools.chain(*pairs))}
    for first, second in (order for pair in pairs for order in itertools.permutations(pair)):
        for output in on[first].probabilities:
            rare = on[second].at_most(output)
            loss = max(loss, math.log(on[first].at_least(output) / rare) if rare else math.inf)
    return loss


def proof(function, differ="all", assume=(), claim="epsilon", private="q"):
    """The certificate that the prover finds, with no refuter to stand in its way; or None."""
    source = find_source(function)
    try:
        return prove_claim(
            source, load(source, private, assume), Differ(differ), assume, claim, Effort(), wide=False
        )
    except Undecided:
        return None
