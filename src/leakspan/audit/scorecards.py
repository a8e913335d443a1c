"""The floor of a scorecard: an attack on its real training, between made-up worst-case neighbours.

All the made-up people have the same cells, and their labels are evenly split. So the model stays undecided,
and the one person who differs has the longest residual in every query, with opposite signs on the two tables.
She has several rows. The attacker sees every noisy sum, which the guarantee allows.

One real training fixes the queries. Each is summed by the real code on both tables, and then answered many
times with the real noise. Nothing here uses the declared sensitivity, so a mistake in it, in the clipping or
in the sharing of the budget shows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from leakspan.accounting.accountant import Accounting
from leakspan.audit import limits
from leakspan.audit.games.verdicts import AuditVerdict, verdict_of_runs
from leakspan.core import checks
from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency, Evidence, Guarantee, Span
from leakspan.core.progress import announce
from leakspan.core.randomness import Randomness, Rehearsal, simulation_seed
from leakspan.core.results import Result
from leakspan.mechanisms.rounded_gaussian import NoiseGrid
from leakspan.training.meter import Cells, Meter, clipped_cell_sums
from leakspan.training.model import Model
from leakspan.training.scorecard import boosting
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.scorecard.recipe import Measured, Task
from leakspan.training.storage import load_model

CONDITION = "the scorecard's queries are Gaussian, and are those of one real training on either table"

_RUNS = 40_000
_BYSTANDERS = 20_000
_CANARY_ROWS = 3
_DRAWS_AT_ONCE = 2**20
_SCORE_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class ScorecardAudit(Result):
    """The result of `audit_scorecard`. It comes from made-up tables, and says nothing of the real one.

    - `span`: the proved ε, and the lower bound that the attack reached.
    - `verdict`: all that the scores show. It is wrong with probability `alpha` at most.
    - `accounting`: the model's proved cost.
    - `queries`: the number of noisy sums in one training.
    - `scores`: the attack's scores on each of the two tables.
    - `seed`: repeats the audit.
    """

    span: Span
    verdict: AuditVerdict
    alpha: float
    accounting: Accounting
    queries: int
    scores: tuple[Floats, Floats] = field(repr=False)
    seed: int

    @property
    def refuted(self) -> bool:
        """The attack beat the curve of its own adjacency."""
        return self.verdict.exceeds.under(self.span.ceiling.adjacency)


def audit_scorecard(
    model: Scorecard | Model | PathLike,
    *,
    game: Adjacency | str = Adjacency.SUBSTITUTE,
    runs: int | None = None,
    confidence: float = 0.95,
    seed: int | None = None,
) -> ScorecardAudit:
    """A lower bound on a scorecard's ε. It reads no data and spends nothing.

    - `model`: a scorecard from `train`, or its folder.
    - `game`: the adjacency under which the two tables are neighbours.
    - `runs`: how many times all the queries are answered, on both tables together. By default 40,000.
    - `confidence`: the probability that the bound holds.
    - `seed`: makes the audit repeatable.

    Example:

        >>> audit_scorecard("model").span
    """
    scorecard = load_model(model)
    if not isinstance(scorecard, Scorecard):
        raise InputError("This model is a network, not a scorecard. Use `audit` on it.")
    game = checks.choice("game", game, Adjacency)
    runs = checks.whole("runs", _RUNS if runs is None else runs, least=2)
    limits.RUNS.check(runs)
    confidence = checks.share("confidence", confidence, zero=False, one=False)
    alpha, seed = round(1 - confidence, 15), simulation_seed(seed)
    announce("Attacking the scorecard on made-up tables")
    queries = _queries(scorecard, game, Rehearsal(seed))
    side0, side1 = (
        np.round(np.sum([query.evidence(side, runs // 2) for query in queries], 0), _SCORE_DECIMALS)
        for side in (0, 1)
    )
    accounting, delta = scorecard.accounting, scorecard.accounting.delta
    verdict = verdict_of_runs(
        side0, side1, claim=accounting.schedule[-1], game=game, delta=delta, alpha=alpha
    )
    span = Span(
        Guarantee(accounting.epsilon.under(game), delta, game, "person", scorecard.guarantee.rehearsal),
        Evidence(
            "worst-case neighbours", verdict.curve_bound, delta, game, confidence, 2 * len(side0), CONDITION
        ),
    )
    return ScorecardAudit(span, verdict, alpha, accounting, len(queries), (side0, side1), seed)


@dataclass(frozen=True, eq=False)
class _Query:
    """One query's exact sums on the two tables, in the cells where they differ."""

    sums: Integers
    grid: NoiseGrid
    noisy: Callable[[Integers, NoiseGrid], Floats]

    def evidence(self, side: int, runs: int) -> Floats:
        """For each run on that `side`, the log of how much likelier the answer is on table 1."""
        exact, deviation = self.sums / self.grid.radius, 2 ** (self.grid.bits or 0) / self.grid.radius
        weights, width = (exact[1] - exact[0]) / deviation**2, self.sums.shape[1]
        parts = np.array_split(np.arange(runs), 1 + runs * width // _DRAWS_AT_ONCE)
        answers = (
            self.noisy(np.tile(self.sums[side], len(part)), self.grid).reshape(len(part), width)
            for part in parts
        )
        return np.concatenate([(each - exact.mean(axis=0)) @ weights for each in answers])


class _TwoTables(Meter):
    """Its first person is in table 0 alone, and its last in table 1 alone. Training sees table 1."""

    def __init__(self, starts: Integers, game: Adjacency, noise_multiplier: float, noise: Randomness) -> None:
        super().__init__(starts[1:], noise_multiplier, noise)
        self._other = starts[:-1] if game is Adjacency.SUBSTITUTE else starts[1:-1]
        self.queries: list[_Query] = []

    def _exact(self, cells: Cells, vectors: Floats, size: int, grid: NoiseGrid) -> Integers:
        total = super()._exact(cells, vectors, size, grid)
        other = clipped_cell_sums(cells, vectors, self._other, size, grid.radius)
        self.queries.append(
            _Query(np.array([other[other != total], total[other != total]]), grid, self._noisy)
        )
        return total


def _queries(model: Scorecard, game: Adjacency, noise: Randomness) -> list[_Query]:
    task = model.task
    frame, persons = _made_up(task)
    grouping = boosting.grouped(task, frame, persons)
    meter = _TwoTables(grouping.starts, game, model.noise_multiplier, noise)
    boosting.fit(task, model.recipe, frame, grouping, meter)
    return meter.queries


def _made_up(task: Task) -> tuple[pl.DataFrame, pl.Series]:
    """Both tables in one, and each row's person."""
    bystanders = _BYSTANDERS // max(task.outputs // 10, 1)
    if task.grid is None:
        ends, middle = np.array(task.classes[:2]), np.resize(task.classes, bystanders)
    else:
        ends = task.grid.values(np.array([task.grid.low, task.grid.high]))
        middle = np.full(bystanders, ends.mean())
    repeats = np.r_[_CANARY_ROWS, np.ones(bystanders, int), _CANARY_ROWS]
    labels = pl.DataFrame({task.label: np.repeat(np.concatenate([ends[:1], middle, ends[1:]]), repeats)})
    cells = (
        pl.lit(float(each.grid.low * each.grid.step) if isinstance(each, Measured) else each.values[0][0])
        for each in task.features
    )
    frame = labels.with_columns(cell.alias(name) for cell, name in zip(cells, task.columns, strict=True))
    return frame, pl.Series(np.repeat(np.arange(len(repeats)), repeats))
