"""Which canaries to play, and playing each: from its design to its verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from leakspan.audit.bounds import balanced_limits, curve_bound
from leakspan.audit.canaries import scenarios
from leakspan.audit.canaries.design import Design
from leakspan.audit.canaries.names import Canary
from leakspan.audit.canaries.outlier import outlier
from leakspan.audit.canaries.reference import Reference
from leakspan.audit.canaries.searched import searched
from leakspan.audit.canaries.steered import steered
from leakspan.audit.games.claim import Claim
from leakspan.audit.games.one_run import one_run_scores
from leakspan.audit.games.records import Sample
from leakspan.audit.games.results import Audited, CanaryAudit
from leakspan.audit.games.trials import Arena, GameScores
from leakspan.audit.games.verdicts import verdict_of_one_run, verdict_of_runs
from leakspan.audit.games.worst_case import worst_case_scores
from leakspan.audit.subjects.noise_check import NoiseCheck, NoiseMethod
from leakspan.audit.subjects.subject import Steerable
from leakspan.audit.subjects.trainer import Trainer
from leakspan.core import checks
from leakspan.core.errors import InputError, import_extra
from leakspan.core.guarantee import Adjacency
from leakspan.core.options import option
from leakspan.core.randomness import simulator
from leakspan.training.networks.recipe import Architecture

_ONE_RUN_CANARIES = (Canary.WORST_CASE, Canary.GRADIENT, Canary.MISLABELLED)


@dataclass(frozen=True)
class Rules:
    """Fixed before any run. `trials` is the number of models, or in a one-run game of canaries."""

    claim: Claim
    game: Adjacency
    trials: int
    one_run: bool
    in_range: bool
    confidence: float


def named_canaries(
    names: Iterable[Canary | str] | str, rules: Rules, *, has_data: bool, own_trainer: bool
) -> tuple[Canary, ...]:
    listed = [names] if isinstance(names, str) else names
    canaries = tuple(dict.fromkeys(checks.choice("canary", name, Canary) for name in listed))
    for canary in canaries:
        if not has_data and canary is not Canary.WORST_CASE:
            raise InputError(
                f"The {canary} canary needs a table. Give one, or use {option('canaries', ['worst-case'])}."
            )
        if rules.one_run and canary not in _ONE_RUN_CANARIES:
            raise InputError(
                f"A one-run audit cannot use the {canary} canary. Choose from {', '.join(_ONE_RUN_CANARIES)}."
            )
    if own_trainer and Canary.WORST_CASE in canaries:
        raise InputError(
            "The worst-case canary trains nothing, so it says nothing of your code. Choose another."
        )
    if own_trainer and Canary.STEERED in canaries:
        raise InputError(
            "The steered canary reads the weights during training, which a trainer does not show. Give its "
            f"network to {option('module')}, or choose another canary."
        )
    if own_trainer and Canary.GRADIENT in canaries:
        if "clip" not in rules.claim.stated:
            raise InputError(
                f"A gradient canary is as long as your trainer's clip. State it with {option('clip')}."
            )
        import_extra("torch", "torch")
    return canaries


def default_canaries(
    rules: Rules, audited: Audited, noise_check: NoiseCheck | None, *, has_data: bool
) -> tuple[Canary, ...]:
    """The strongest attack on gradients and the strongest on records; for a trainer, tests of its code."""
    if not has_data:
        return (Canary.WORST_CASE,)
    if audited is Audited.BUILT_IN and rules.claim.recipe.model is Architecture.MLP and not rules.one_run:
        return (Canary.GRADIENT, Canary.SEARCHED, Canary.STEERED)
    if audited is not Audited.TRAINER:
        return (Canary.GRADIENT,) if rules.one_run else (Canary.GRADIENT, Canary.SEARCHED)
    if rules.one_run:
        return (Canary.MISLABELLED,)
    # A gradient canary needs a PyTorch optimiser to enter through. The noise check has looked for one.
    if noise_check and noise_check.method is NoiseMethod.STEPS and "clip" in rules.claim.stated:
        return (Canary.GRADIENT, Canary.SEARCHED, Canary.OVERSIZED, Canary.OUTLIER)
    return (Canary.SEARCHED, Canary.OVERSIZED, Canary.OUTLIER)


def worst_case_audit(rules: Rules, alpha: float, seed: int) -> CanaryAudit:
    on_side1 = rules.trials // 2
    if rules.one_run:
        on_side1 = int(simulator(seed, "worst-case coins").binomial(rules.trials, 0.5))
    scores = worst_case_scores(rules.claim.whole, rules.game, (rules.trials - on_side1, on_side1), seed)
    return _judged(Canary.WORST_CASE, scores, rules, alpha, target_row=None)


@dataclass(frozen=True, eq=False)
class Attacker:
    """Plays the canaries that train models."""

    rules: Rules
    arena: Arena
    sample: Sample

    def play(self, canary: Canary, alpha: float) -> CanaryAudit:
        rules = self.rules
        if rules.one_run:
            scores = one_run_scores(self.arena, canary, rules.game, rules.trials)
            return _judged(canary, scores, rules, alpha, target_row=None)
        design = self.design(canary)
        scores = self.arena.counted_scores(canary.value, design, rules.trials)
        row = None if design.target is None else self.sample.places[design.target] + 1
        return _judged(canary, scores, rules, alpha, target_row=row)

    @cached_property
    def _reference(self) -> Reference:
        return self.arena.subject.reference(self.arena.data, self.arena.seed_for("reference"))

    def design(self, canary: Canary) -> Design:
        arena, data, game = self.arena, self.arena.data, self.rules.game
        match canary:
            case Canary.GRADIENT:
                weight = arena.subject.quietest_weight(data, arena.seed_for("quietest weight"))
                # One row fewer can change a loader's number of batches, and so its rate and its steps.
                replacing = not isinstance(arena.subject, Trainer)
                return scenarios.gradient(game, data, weight, arena.seed, replacing=replacing)
            case Canary.CRAFTED:
                return scenarios.crafted(game, data, self._reference, in_range=self.rules.in_range)
            case Canary.MISLABELLED:
                return scenarios.mislabelled(game, data, self._reference)
            case Canary.NATURAL:
                return scenarios.natural(game, data, self.sample.spare, self._reference)
            case Canary.OVERSIZED:
                return scenarios.oversized(game, arena)
            case Canary.OUTLIER:
                return outlier(game, arena, self.rules.trials)
            case Canary.STEERED if isinstance(arena.subject, Steerable):
                allowed = self.sample.allowed_rows if self.rules.in_range else None
                return steered(game, arena, arena.subject, self.rules.trials, allowed)
            case _:
                return searched(game, arena, self.rules.trials)


def _judged(
    canary: Canary, scores: GameScores, rules: Rules, alpha: float, *, target_row: int | None
) -> CanaryAudit:
    claim, game = rules.claim, rules.game
    side0, side1 = scores.side0[:, -1], scores.side1[:, -1]
    judge = verdict_of_one_run if rules.one_run else verdict_of_runs

    def bound_after(column: int, step: int) -> float:
        limits = balanced_limits(scores.side0[:, column], scores.side1[:, column], alpha=alpha)
        return curve_bound(limits, claim.recipe.sampling_rate, step, game, claim.delta)

    earlier = () if rules.one_run else scores.steps[:-1]
    return CanaryAudit(
        canary=canary,
        runs=1 if rules.one_run else rules.trials,
        side0=side0,
        side1=side1,
        alpha=alpha,
        verdict=judge(side0, side1, claim=claim.whole, game=game, delta=claim.delta, alpha=alpha),
        earlier_bounds={step: bound_after(column, step) for column, step in enumerate(earlier)},
        training_cpu_seconds=scores.cpu_seconds,
        target_row=target_row,
    )
