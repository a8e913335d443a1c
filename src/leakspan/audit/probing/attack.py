"""`probe`: a lower bound on the ε of any callable, from its outputs alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from leakspan.audit.bounds import lower_limit, upper_limit
from leakspan.audit.limits import PROBE_CALLS, PROBE_LENGTH
from leakspan.audit.probing.forms import first_answered, generated_pairs
from leakspan.audit.probing.neighbours import Neighbourhood
from leakspan.audit.probing.rounds import Rounds, Witness
from leakspan.audit.probing.simulation import CallBudget, simulated
from leakspan.audit.probing.target import make_target
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.functions import load_function
from leakspan.core.guarantee import Adjacency, Evidence, as_adjacency
from leakspan.core.progress import announce, progress
from leakspan.core.randomness import simulation_seed
from leakspan.core.results import Result
from leakspan.core.rounding import exact
from leakspan.synthesis.inputs import Differ

_FEWEST_CALLS = 100
_MOST_GROWTH = 10


class _UsualCalls(int):
    """A default that can be told from the same number given by the caller."""


class _UsualSeconds(float):
    """As `_UsualCalls`."""


_CALLS, _SECONDS = _UsualCalls(500_000), _UsualSeconds(30)


@dataclass(frozen=True)
class Probe(Result):
    """What `probe` found against the claim (`epsilon`, `evidence.delta`). Not refuted does not mean private.

    - `function`, `arguments`: the function's name, and the public arguments that it was given.
    - `differ`, `sensitivity`: how neighbouring inputs differed. `differ` is None for the caller's own
      pairs.
    - `evidence`: the lower bound on ε, with its confidence.
    - `witness`: the one test that was made, whether or not it refutes the claim.
    - `pairs`: the number of pairs of inputs tried.
    - `calls`: the number of calls made. `raised` of them ended in an exception.
    - `cut_short`: time ran out before all the calls were made.
    - `seed`: the seed of the inputs and of the noise.
    """

    function: str
    arguments: Mapping[str, Any]
    epsilon: float
    differ: Differ | None
    sensitivity: float
    evidence: Evidence
    witness: Witness
    pairs: int
    calls: int
    raised: int
    cut_short: bool
    seed: int

    @property
    def strict_bound(self) -> float:
        return self.evidence.epsilon

    @property
    def refuted(self) -> bool:
        return self.strict_bound > self.epsilon


def probe(
    function: Callable[..., Any] | str,
    *,
    epsilon: float,
    differ: Differ | str | None = None,
    private: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    delta: float = 0.0,
    sensitivity: float = 1,
    length: int | None = None,
    bounds: tuple[float, float] | None = None,
    pairs: Sequence[tuple[Any, Any]] | None = None,
    adjacency: Adjacency | str = Adjacency.SUBSTITUTE,
    float_bits: bool = False,
    confidence: float = 0.99,
    calls: int = _CALLS,
    seconds: float = _SECONDS,
    seed: int | None = None,
) -> Probe:
    """Attack the claim that `function` is (`epsilon`, `delta`)-differentially private. This runs its code.

    - `function`: a callable, or "FILE.py:FUNCTION".
    - `private`: the parameter that takes the private input. By default, the first.
    - `arguments`: the values of its other parameters. One named epsilon gets `epsilon` by default.
    - `differ`: which values of a made-up list may change between neighbours, each by at most
      `sensitivity`.
    - `length`, `bounds`: the length of those lists and the range of their values, if the function needs
      them.
    - `pairs`: your own pairs of neighbouring inputs, of any type, in place of `differ`.
    - `adjacency`: which change to a table your neighbours stand for. It only labels the evidence.
    - `float_bits`: also attack the last bits of floating-point outputs.
    - `calls`, `seconds`: the most calls to make, and the time to aim for. A smaller ε is harder to
      test: under 1, each that is left out is divided by `epsilon`, up to ten times its default.
    - `seed`: seeds the inputs and the function's noise.

    A search picks one pair, one order and one event. They are then tested once, on new runs, so the
    search needs no correction, and a private function is refuted with probability at most
    1 − `confidence`. That assumes independent calls: the function must keep no state but its generator's.

    Example:

        >>> probe("mechanisms.py:noisy_max", epsilon=1, differ="all").refuted
    """
    claim = checks.non_negative("epsilon", epsilon)
    delta = checks.share("delta", delta, one=False)
    confidence = checks.share("confidence", confidence, zero=False, one=False)
    growth = 1 / min(max(claim, 1 / _MOST_GROWTH), 1)
    calls = round(calls * growth) if calls is _CALLS else calls
    seconds = seconds * growth if seconds is _SECONDS else seconds
    PROBE_CALLS.check(checks.whole("calls", calls, least=_FEWEST_CALLS))
    seconds, adjacency = checks.positive("seconds", seconds), as_adjacency(adjacency)
    if (differ is None) == (pairs is None):
        raise InputError("Say which inputs are neighbours: give either differ or pairs.")
    neighbourhood = None if differ is None else _neighbourhood(differ, sensitivity, length, bounds)
    seed = simulation_seed(seed)
    announce(f"Running your code, up to {calls:,} times, on made-up inputs.")
    loaded = load_function(function) if isinstance(function, str) else function
    target = make_target(loaded, private, arguments or {}, epsilon)
    with progress("Probing", calls) as advance, simulated(seed, seconds):
        if neighbourhood is None:
            inputs = first_answered(target, [_own_pairs(pairs)])
        else:
            inputs = generated_pairs(target, neighbourhood, seed)
        work = CallBudget(calls, seconds)
        rounds = Rounds(target, work, advance)
        # The largest odd number up to the growth. Only made-up inputs with no bounds can be moved apart.
        stretch = 1 if neighbourhood is None or bounds is not None else (int(growth) - 1) // 2 * 2 + 1
        witness = rounds.witness(inputs, 1 - confidence, delta, float_bits, stretch)
    bound = witness_bound(witness.likelier_count, witness.rarer_count, witness.trials, delta, confidence)
    return Probe(
        function=target.name,
        arguments=target.arguments,
        epsilon=claim,
        differ=None if neighbourhood is None else neighbourhood.differ,
        sensitivity=sensitivity,
        evidence=Evidence("black-box probe", bound, delta, adjacency, confidence, 2 * witness.trials),
        witness=witness,
        pairs=rounds.pairs_tried,
        calls=work.made,
        raised=rounds.raised,
        cut_short=work.made < calls - 1,
        seed=seed,
    )


def rate_limits(likelier_count: int, rarer_count: int, trials: int, confidence: float) -> tuple[float, float]:
    """The least rate on the likelier input and the most on the rarer; both hold with that confidence."""
    level = (1 - confidence) / 2
    return float(lower_limit(likelier_count, trials, level)), float(upper_limit(rarer_count, trials, level))


def witness_bound(
    likelier_count: int, rarer_count: int, trials: int, delta: float, confidence: float
) -> float:
    """(ε, δ)-privacy demands P ≤ e^ε·Q + δ of every event, so ε ≥ ln((P − δ)/Q)."""
    at_least, at_most = rate_limits(likelier_count, rarer_count, trials, confidence)
    return math.log(max((at_least - delta) / at_most, 1.0))


def _neighbourhood(
    differ: Differ | str, sensitivity: float, length: int | None, bounds: tuple[float, float] | None
) -> Neighbourhood:
    if differ == Differ.RECORD:
        raise InputError(
            "To probe a function of records, give its neighbouring inputs as pairs, from Python."
        )
    if length is not None:
        PROBE_LENGTH.check(checks.whole("length", length, least=1))
    limits = None
    if bounds is not None:
        try:
            low, high = (exact(float(end)) for end in bounds)
        except (TypeError, ValueError):
            low = high = exact(0)
        if low >= high:
            raise InputError(f"bounds must be two finite numbers, the lower first, not {bounds!r}.")
        limits = (low, high)
    step = exact(checks.positive("sensitivity", sensitivity))
    return Neighbourhood(checks.choice("differ", differ, Differ), step, length, limits)


def _own_pairs(pairs: Sequence[tuple[Any, Any]] | None) -> list[tuple[Any, Any]]:
    try:
        listed = [(first, second) for first, second in pairs or ()]
    except (TypeError, ValueError):
        listed = []
    if not listed:
        raise InputError("pairs must list at least one pair of neighbouring inputs, as in [([0], [0, 1])].")
    return listed
