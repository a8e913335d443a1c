"""`audit_claim`: attack any trainer that claims to be (ε, δ)-differentially private, whatever its method."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from leakspan import __version__
from leakspan.accounting.accountant import DEFAULT_DELTA
from leakspan.audit import limits
from leakspan.audit.bounds import sharpest_limits
from leakspan.audit.canaries.names import Canary
from leakspan.audit.execution.checkpoint import fingerprint, open_checkpoint
from leakspan.audit.execution.cluster import executor_for
from leakspan.audit.execution.runner import Runner
from leakspan.audit.games.attacks import Attacker, Rules, named_canaries
from leakspan.audit.games.claim import Claim
from leakspan.audit.games.records import FEWEST_ROWS, DataSummary, read_records
from leakspan.audit.games.trials import Arena
from leakspan.audit.subjects.trainer import Trainer
from leakspan.audit.subjects.user_code import user_code
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency
from leakspan.core.randomness import simulation_seed
from leakspan.core.results import Result
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import SchemaSource
from leakspan.training.arrays import DataSource
from leakspan.training.networks.recipe import Recipe

_RUNS = 400
_CANARIES = (Canary.SEARCHED, Canary.OVERSIZED, Canary.OUTLIER)


@dataclass(frozen=True)
class ClaimAudit(Result):
    """The attacks on a plain `claim` of ε, at `delta` and under the adjacency of the `game`.

    - `bounds`: for each canary, a lower bound on ε that assumes nothing. All hold together with `confidence`.
    - `runs`: the number of models trained for each canary.
    - `reach`: the bound that a faultless attack would give with so many runs.
    - `code_name`, `data`: the trainer's name, and a summary of the rows used.
    - `seed`: repeats the audit.
    """

    claim: float
    delta: float
    game: Adjacency
    bounds: dict[Canary, float]
    confidence: float
    runs: int
    reach: float
    code_name: str
    data: DataSummary
    seed: int

    @property
    def strict_bound(self) -> float:
        return max(self.bounds.values())

    @property
    def refuted(self) -> bool:
        return self.strict_bound > self.claim


def audit_claim(
    table: DataSource,
    *,
    trainer: Callable[..., Any] | str,
    claim: float,
    delta: float = DEFAULT_DELTA,
    game: Adjacency | str = Adjacency.SUBSTITUTE,
    label: str | None = None,
    schema: SchemaSource | None = None,
    drop: Collection[str] = (),
    rows: int | None = None,
    options: ReadOptions | None = None,
    canaries: Iterable[Canary | str] = (),
    runs: int | None = None,
    in_range: bool = False,
    confidence: float = 0.95,
    executor: Executor | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    seed: int | None = None,
) -> ClaimAudit:
    """Attack the claim that `trainer` is (`claim`, `delta`)-private under the adjacency `game`.

    The trainer need not use DP-SGD: only its models' predictions are read. `table`, `label`, `schema`,
    `drop`, `rows`, `options`, `canaries`, `runs`, `in_range`, `confidence`, `executor`, `scheduler`,
    `checkpoint` and `seed` are as in `audit`, and so is the reason why the bounds hold.

    Example:

        >>> audit_claim("people.csv", label="income", trainer="forest.py:train", claim=1).refuted
    """
    claim, delta = checks.non_negative("claim", claim), checks.share("delta", delta, one=False)
    runs = checks.whole("runs", _RUNS if runs is None else runs, least=2)
    limits.RUNS.check(runs)
    rules = Rules(
        # Nothing is stated of DP-SGD. The default recipe only guides the choice of canaries.
        Claim(Recipe(), stated=(), noise_multiplier=0, delta=delta),
        game=checks.choice("game", game, Adjacency),
        trials=runs,
        one_run=False,
        in_range=in_range,
        confidence=checks.share("confidence", confidence, zero=False, one=False),
    )
    listed = [canaries] if isinstance(canaries, str) else list(canaries)
    if Canary.GRADIENT in listed:
        raise InputError("A plain claim says nothing of gradients. Choose a canary that is a record.")
    named = named_canaries(listed, rules, has_data=True, own_trainer=True) or _CANARIES
    rows = None if rows is None else checks.whole("rows", rows, least=FEWEST_ROWS)
    seed = None if seed is None else checks.whole("seed", seed)
    code, dropped = user_code(trainer), (drop,) if isinstance(drop, str) else drop
    records = read_records(table, label=label, schema=schema, drop=dropped, options=options, trained=None)
    alpha = (1 - rules.confidence) / len(named)

    with executor_for(executor, scheduler) as workers:
        kept = None
        if checkpoint is not None:
            kept = open_checkpoint(
                checkpoint, fingerprint(__version__, rules, named, code, records, rows), seed
            )
        seed = simulation_seed(seed) if kept is None else kept.seed
        sample = records.sample(rows, seed)
        arena = Arena(Trainer(code, rules.claim.recipe, divisor=1), sample.data, Runner(workers, kept), seed)
        attacker, bounds = Attacker(rules, arena, sample), {}
        for canary in named:
            scores = arena.counted_scores(canary.value, attacker.design(canary), runs)
            found = sharpest_limits(scores.side0[:, -1], scores.side1[:, -1], delta=delta, alpha=alpha)
            bounds[canary] = found.strict_bound(delta)
    faultless = sharpest_limits(np.zeros(runs - runs // 2), np.ones(runs // 2), delta=delta, alpha=alpha)
    return ClaimAudit(
        claim=claim,
        delta=delta,
        game=rules.game,
        bounds=bounds,
        confidence=rules.confidence,
        runs=runs,
        reach=faultless.strict_bound(delta),
        code_name=code.name,
        data=sample.summary,
        seed=seed,
    )
