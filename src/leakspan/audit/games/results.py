"""What an audit found. It is computed from the private data: internal evidence, never to be published."""

from dataclasses import dataclass
from enum import StrEnum

from leakspan.accounting.accountant import Accounting, Epsilons
from leakspan.accounting.events import Steps
from leakspan.audit.canaries.names import Canary
from leakspan.audit.games.records import DataSummary
from leakspan.audit.games.verdicts import AuditVerdict
from leakspan.audit.subjects.noise_check import NoiseCheck
from leakspan.audit.subjects.replay import Replay
from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Adjacency, Evidence, Guarantee, Span
from leakspan.core.results import Result
from leakspan.training.networks.recipe import Recipe

CURVE_CONDITION = "the training's trade-off curve is that of DP-SGD at the stated sampling rate and steps"


class Audited(StrEnum):
    BUILT_IN = "built-in"
    MODULE = "module"
    TRAINER = "trainer"


@dataclass(frozen=True, eq=False)
class CanaryAudit:
    """The attack with one `canary`, on `runs` trained models.

    - `side0`, `side1`: the scores on each side. There is one for each final model or, in a one-run audit,
      for each canary.
    - `alpha`: this attack's share of the audit's error probability.
    - `verdict`: what follows from the scores and `alpha`.
    - `earlier_bounds`: the curve bound after some earlier steps. Each holds at `alpha` by itself, and no
      verdict rests on them.
    - `training_cpu_seconds`: the CPU time of the trainings that were scored.
    - `target_row`: the table's row that was attacked, counted from 1, if the canary is a real record.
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
class AuditResult(Result):
    """The attacks on one training. All their verdicts and bounds hold together with `confidence`.

    - `audits`: one result for each canary.
    - `game`: the adjacency under which the two data sets are neighbours.
    - `one_run`: a single training held all the canaries.
    - `accounting`: the proved cost of the training steps alone. The encoding is the same on both sides of
      a game, so this is what an attack must beat. `earlier_epsilons` is the same after some earlier steps.
    - `model_accounting`: all that an audited model paid, its encoding included.
    - `recipe`: the claimed settings of DP-SGD.
    - `audited`: whether a built-in model, a module or a trainer was trained. `code_name` names the user's
      code.
    - `noise_check`: the direct check of a trainer's noise.
    - `assumed_divisor`: what a trainer was assumed to divide its noisy sum by, if a measurement rests on
      that guess.
    - `data`: a summary of the rows used.
    - `seed`: repeats the audit.
    - `fresh_weights`: each run drew its own initial weights.
    - `replay`: how far one record moved a trainer's first step, with the seed held fixed.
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
    fresh_weights: bool = False
    replay: Replay | None = None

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
        """An attack beat the curve of the game's own adjacency, or a check of a trainer found a fault."""
        return self.exceeds(self.game) or any(
            check and check.faults for check in (self.noise_check, self.replay)
        )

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
