"""The floor of a synthetic table: attacks on its real code, between made-up worst-case neighbours.

The made-up tables get the release's own allowance. In three games, all their cells are well filled, so that
nothing is pooled, and one person differs in every column. In the fourth she has an extreme amount and a value
that nobody shares, which shows at once if a bound or a category is read from the data.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, cast

import numpy as np
import polars as pl

from leakspan.audit.bounds import balanced_limits, curve_bound, sharpest_limits
from leakspan.audit.limits import GENERATION_RUNS
from leakspan.audit.synthetic.questions import Exact, Recorder, Repeating, log_likelihood_ratio
from leakspan.core import checks
from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Adjacency, Evidence, Guarantee, Span
from leakspan.core.progress import progress
from leakspan.core.randomness import Randomness, randomness
from leakspan.core.results import Result
from leakspan.generation.curator import Curator
from leakspan.generation.layout import layout_of
from leakspan.generation.mechanism import Mechanism
from leakspan.generation.preview import GenerationPreview
from leakspan.generation.release import synthesised
from leakspan.generation.results import Answer
from leakspan.mechanisms.binning import NumberBins
from leakspan.tables.schema import load_schema

MEASUREMENTS, WHOLE_RUNS, ROWS, OUTLIER = "measurements", "whole runs", "rows", "outlier"
CONDITION = "the trade-off curve is Gaussian"
Scores: TypeAlias = Mapping[str, tuple[Floats, Floats]]

_ALPHA = 0.05
_DEFAULT_RUNS = 200
_COPIES = 100_000
_OUTLIER_RUNS = 25
_YES_NO = ("a", "b", "c")
_EXTREME = 10**6
_DIGITS = 6


@dataclass(frozen=True)
class GameFloor:
    """Lower bounds on ε from one game. The `strict_bound` assumes nothing; the `curve_bound`, `CONDITION`."""

    trials: int
    strict_bound: float
    curve_bound: float


@dataclass(frozen=True, eq=False)
class GenerationFloor(Result):
    """The result of `attack_generation`. The floor of `span` is the best curve bound among the `games`.

    `scores` holds each game's scores on the two tables, from which its bounds follow.
    """

    span: Span
    games: Mapping[str, GameFloor]
    scores: Scores = field(repr=False)

    @property
    def strict_bound(self) -> float:
        return max(game.strict_bound for game in self.games.values())

    @property
    def curve_bound(self) -> float:
        return max(game.curve_bound for game in self.games.values())


def attack_generation(
    preview: GenerationPreview, *, runs: int | None = None, seed: int | None = None
) -> GenerationFloor:
    """A lower bound on the ε of the synthetic table that `preview` priced, at 95 % confidence.

    It reads no data and spends nothing. `runs` is the number of whole runs, on both tables together: 200 by
    default, and a floor from the rows alone needs thousands. A `seed` makes the attack repeatable.

    Example:

        >>> preview = preview_generation(schema="applicants.toml", epsilon=3, adjacency="substitute")
        >>> attack_generation(preview).span
    """
    total = _DEFAULT_RUNS if runs is None else checks.whole("runs", runs, least=2)
    GENERATION_RUNS.check(total)
    source, adjacency = randomness(seed), preview.guarantee.adjacency
    filled, outlying = (game(preview.mechanism, adjacency) for game in (_filled_game, _outlier_game))
    whole: list[list[tuple[float, float]]] = [[], []]
    outliers: list[list[float]] = [[], []]
    with progress("Attacking made-up tables", total // 2 + _OUTLIER_RUNS) as advance:
        repeated = filled.repeated_measurements(source)
        for _ in range(total // 2):
            for side in (0, 1):
                whole[side].append(filled.whole_run(side, source))
            advance(1)
        for _ in range(_OUTLIER_RUNS):
            for side, table in enumerate(outlying.tables):
                outliers[side].append(_outlier_score(synthesised(outlying.mechanism, table, source)))
            advance(1)
    answers, rows = np.array(whole).transpose(2, 0, 1)
    sides = {MEASUREMENTS: repeated, WHOLE_RUNS: answers, ROWS: rows, OUTLIER: np.array(outliers)}
    scores = {name: (each[0].round(_DIGITS), each[1].round(_DIGITS)) for name, each in sides.items()}
    return floor_from(scores, preview.guarantee)


def floor_from(scores: Scores, ceiling: Guarantee) -> GenerationFloor:
    """The games share the risk of error, so the best of their bounds of one kind holds at 95 %."""
    alpha, delta = _ALPHA / len(scores), ceiling.delta
    games = {
        name: GameFloor(
            sum(map(len, sides)),
            sharpest_limits(*sides, delta=delta, alpha=alpha).strict_bound(delta),
            # One step without sampling has a Gaussian curve.
            curve_bound(balanced_limits(*sides, alpha=alpha), 1, 1, Adjacency.ADD_REMOVE, delta),
        )
        for name, sides in scores.items()
    }
    name, best = max(games.items(), key=lambda game: game[1].curve_bound)
    floor = Evidence(name, best.curve_bound, delta, ceiling.adjacency, 1 - _ALPHA, best.trials, CONDITION)
    return GenerationFloor(Span(ceiling, floor), games, scores)


@dataclass(frozen=True)
class _Game:
    mechanism: Mechanism
    tables: tuple[pl.DataFrame, pl.DataFrame]
    adjacency: Adjacency

    def repeated_measurements(self, source: Randomness) -> Floats:
        """The measurements that one run chose, drawn many times on each table."""
        questions = [each for each in self._recorded(0, source)[0].questions if each.method != "choose"]
        scores, known = np.zeros((2, _COPIES)), self._known(source)
        for side in (0, 1):
            curator = self._curator(Repeating, side, source)
            curator.copies = _COPIES
            for question in questions:
                scores[side] += log_likelihood_ratio(question, question.put_to(curator), known)
        return scores

    def whole_run(self, side: int, source: Randomness) -> tuple[float, float]:
        """A score from all the answers, choices included, and one from the margins of the rows alone."""
        (recorder, answer), known = self._recorded(side, source), self._known(source)
        ratio = sum(log_likelihood_ratio(each, each.answer, known) for each in recorder.questions)
        yes = (answer.frame[list(_YES_NO)].to_numpy() == "yes").sum(axis=1)
        # A row with k of a person's values is in k(k + 1)/2 of her one- and two-way cells.
        like_new, like_old = (np.sum(k * (k + 1) / 2) for k in (yes, len(_YES_NO) - yes))
        return ratio, like_new - (like_old if self.adjacency is Adjacency.SUBSTITUTE else 0)

    def _recorded(self, side: int, source: Randomness) -> tuple[Recorder, Answer]:
        recorder = Recorder(self._curator(Curator, side, source))
        return recorder, synthesised(
            self.mechanism, self.tables[side], source, curator=cast(Curator, recorder)
        )

    def _known(self, source: Randomness) -> list[Exact]:
        return [self._curator(Exact, side, source) for side in (0, 1)]

    def _curator(self, kind: type[Curator], side: int, source: Randomness) -> Any:
        return kind(self.tables[side], self.mechanism.layout, self.mechanism.allowance, source)


def _filled_game(real: Mechanism, adjacency: Adjacency) -> _Game:
    copies = int(np.clip(3 * math.sqrt(len(_YES_NO) / real.shares[0]), 25, 500))
    others = list(itertools.product(("no", "yes"), repeat=len(_YES_NO))) * copies
    columns = {name: {"values": ["no", "yes"]} for name in _YES_NO}
    return _game(real, adjacency, columns, others, ("no",) * len(_YES_NO), ("yes",) * len(_YES_NO))


def _outlier_game(real: Mechanism, adjacency: Adjacency) -> _Game:
    listed = {} if real.allowance.key_delta else {"values": ["common"]}
    columns = {"amount": {"bounds": [0, _EXTREME], "step": 1}, "code": {"type": "category", **listed}}
    others = [(float(at % 100), "common") for at in range(1000)]
    return _game(real, adjacency, columns, others, (50.0, "common"), (float(_EXTREME), "hers"))


def _game(
    real: Mechanism,
    adjacency: Adjacency,
    columns: Mapping[str, Any],
    others: list[Any],
    old: tuple[Any, ...],
    new: tuple[Any, ...],
) -> _Game:
    """Where people may have several rows, the one who differs has twice as many as may count."""
    person = None if real.layout.schema.person is None else "person"
    held = 1 if person is None else 2 * real.allowance.max_rows

    def table(hers: list[Any]) -> pl.DataFrame:
        keys = [*map(str, range(len(others))), *["her"] * len(hers)]
        return pl.DataFrame(others + hers, list(columns), orient="row").with_columns(person=pl.Series(keys))

    layout = layout_of(load_schema({"person": person, "columns": columns}))
    mechanism = replace(real, layout=layout, target=None if real.target is None else layout.modelled[-1])
    before = [old] * held if adjacency is Adjacency.SUBSTITUTE else []
    return _Game(mechanism, (table(before), table([new] * held)), adjacency)


def _outlier_score(answer: Answer) -> float:
    """How far the published range and rows reach, and whether her value shows."""
    amounts, code = answer.measurements.codings
    assert isinstance(amounts, NumberBins)
    assert not isinstance(code, NumberBins)
    reach = float(amounts.grid.high * amounts.grid.step) + max(answer.frame["amount"].drop_nulls(), default=0)
    return float(reach + 2 * _EXTREME * ("hers" in code.labels.known))
