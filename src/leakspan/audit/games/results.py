"""What an audit found. It is computed from the private data: internal evidence, never to be published."""

from dataclasses import dataclass
from enum import StrEnum

from leakspan.accounting.accountant import Accounting, Epsilons
from leakspan.accounting.events import Steps
from leakspan.audit.canaries.names import Canary
from leakspan.audit.games.records import DataSummary
from leakspan.audit.games.verdicts import AuditVerdict
from leakspan.audit.subjects.noise_check import NoiseCheck
from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Adjacency, Evidence, Guarantee, Span
from leakspan.training.networks.recipe import Recipe

CURVE_CONDITION = "the training's trade-off curve is that of DP-SGD at the stated sampling rate and steps"


class Audited(StrEnum):
    BUILT_IN = "built-in"
    MODULE = "module"
    TRAINER = "trainer"


@dataclass(frozen=True, eq=False)
class CanaryAudit:
    """One attack. `verdict` follows from the scores and `alpha`, this attack's share of the error level.

    There is one score for each final model, or in a one-run audit for each canary. `earlier_bounds` maps
    steps to the curve bound there; each holds at `alpha` by itself, and no verdict rests on them.
    `target_row` counts the table's rows from 1.
    """

    canary: Canary
    runs: int
    side0: Floats
    side1: Floats
    alpha: float
    verdict: AuditVerdict
    earlier_bounds: dict[int, float]
    training_cpu_seconds: float
    target_row: int | None


@dataclass(frozen=True, eq=False)
class AuditResult:
    """The attacks on one training, whose verdicts and bounds all hold together with `confidence`.

    `accounting` prices the training steps alone: the encoding is the same on both sides of a game, so those
    are the curves to beat. `model_accounting` is what an audited model paid in all, encoding included.
    `assumed_divisor` is what a trainer was taken to divide by, where a measurement rests on that guess.
    """

    audits: tuple[CanaryAudit, ...]
    game: Adjacency
    one_run: bool
    confidence: float
    accounting: Accounting
    earlier_epsilons: dict[int, Epsilons]
    recipe: Recipe
    audited: Audited
    code_name: str | None
    noise_check: NoiseCheck | None
    assumed_divisor: float | None
    data: DataSummary | None
    model_accounting: Accounting | None
    seed: int

    @property
    def claim(self) -> Steps:
        return self.accounting.schedule[0]

    @property
    def strongest(self) -> CanaryAudit:
        return max(self.audits, key=lambda each: each.verdict.curve_bound)

    def exceeds(self, adjacency: Adjacency) -> bool:
        return any(each.verdict.exceeds.under(adjacency) for each in self.audits)

    @property
    def refuted(self) -> bool:
        """An attack beat the curve of the game's own adjacency, or the noise is not what was claimed."""
        return self.exceeds(self.game) or bool(self.noise_check and self.noise_check.faults)

    @property
    def span(self) -> Span:
        best, delta = self.strongest, self.accounting.delta
        trials = len(best.side0) + len(best.side1)
        return Span(
            Guarantee(self.accounting.epsilon.under(self.game), delta, self.game, "person"),
            Evidence(
                f"{best.canary} canary",
                best.verdict.curve_bound,
                delta,
                self.game,
                self.confidence,
                trials,
                CURVE_CONDITION,
            ),
        )
