"""What the scores of a game show. Everything here can be worked out again without the data."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from leakspan.accounting.curves import TradeOff, trade_off
from leakspan.accounting.events import Steps
from leakspan.audit.bounds import balanced_limits, curve_bound, error_limits, paper_estimate, refuted_epsilon
from leakspan.audit.games.one_run_bounds import guesses_from
from leakspan.core.guarantee import Adjacency
from leakspan.core.results import Result


@dataclass(frozen=True)
class Exceeds:
    """Whether the attack refutes the trade-off curve that the claim has under each adjacency."""

    add_remove: bool
    substitute: bool

    def under(self, adjacency: Adjacency) -> bool:
        return self.add_remove if adjacency is Adjacency.ADD_REMOVE else self.substitute


@dataclass(frozen=True)
class AuditVerdict(Result):
    """What one attack shows. Both bounds are lower bounds on ε, under the game's adjacency.

    - `exceeds`: whether the attack refutes the claim's trade-off curve, under each adjacency. It assumes
      nothing.
    - `strict_bound`: a bound that assumes nothing.
    - `curve_bound`: a bound that assumes that the training's trade-off curve is that of DP-SGD, at the
      claimed sampling rate and steps, with some amount of noise.
    - `paper_estimate`: the estimate of Pradhan et al. It is not a bound.
    - `success_rate`: a lower bound on how often the attack is right between two equally likely sides.
    """

    exceeds: Exceeds
    strict_bound: float
    curve_bound: float
    paper_estimate: float | None
    success_rate: float | None


def verdict_of_runs(
    side0: ArrayLike,
    side1: ArrayLike,
    *,
    claim: Steps,
    game: Adjacency,
    delta: float,
    alpha: float,
    piloted: bool = True,
) -> AuditVerdict:
    """Judge an attack from one score for each of many independent trainings.

    - `side0`, `side1`: the scores of the models trained on each of two neighbouring data sets. Side 1
      should score higher, and the score must be chosen before these runs.
    - `claim`: the steps of DP-SGD that the training claims to take.
    - `game`: the adjacency under which the two data sets are neighbours.
    - `delta`: the δ at which ε is bounded.
    - `alpha`: the verdict is wrong with at most this probability.
    - `piloted`: a tenth of the runs fix the main threshold, which gives tighter bounds. False gives the
      figures of leakspan 0.1.0.

    Example:

        >>> verdict_of_runs(
        ...     side0, side1, claim=Steps(0.1, 2.0, 100), game=Adjacency.SUBSTITUTE, delta=1e-5, alpha=0.05
        ... ).strict_bound
    """
    limits = (balanced_limits if piloted else error_limits)(side0, side1, alpha=alpha)
    return AuditVerdict(
        _exceeds(limits.refutes, claim),
        limits.strict_bound(delta),
        curve_bound(limits, claim.sampling_rate, claim.count, game, delta),
        paper_estimate(side0, side1, delta),
        success_rate=max(0.5, 1 - float(min(limits.false_alarms + limits.misses)) / 2),
    )


def verdict_of_one_run(
    side0: ArrayLike, side1: ArrayLike, *, claim: Steps, game: Adjacency, delta: float, alpha: float
) -> AuditVerdict:
    """Judge an attack from one score for each canary of a single training.

    Each canary must have been put on its side by an independent fair coin. `side0` and `side1` hold the
    scores of the canaries on each side, and side 1 should score higher. `claim`, `game` and `delta` are as
    in `verdict_of_runs`. The error probability `alpha` is shared among all the tests tried.

    Example:

        >>> verdict_of_one_run(
        ...     side0, side1, claim=Steps(0.1, 2.0, 100), game=Adjacency.SUBSTITUTE, delta=1e-5, alpha=0.05
        ... ).strict_bound
    """
    tried = guesses_from(side0, side1)
    level = alpha / (2 * len(tried))

    def refutes(curve: TradeOff) -> bool:
        return any(guesses.refute(curve, level) for guesses in tried)

    def slack(curve: TradeOff) -> float:
        return 1.0 if refutes(curve) else -1.0

    return AuditVerdict(
        _exceeds(refutes, claim),
        max(guesses.strict_bound(delta, level) for guesses in tried),
        refuted_epsilon(slack, claim.sampling_rate, claim.count, game, delta),
        paper_estimate=None,
        success_rate=None,
    )


def _exceeds(refutes: Callable[[TradeOff], bool], claim: Steps) -> Exceeds:
    return Exceeds(
        add_remove=refutes(trade_off([claim], Adjacency.ADD_REMOVE)),
        substitute=refutes(trade_off([claim], Adjacency.SUBSTITUTE)),
    )
