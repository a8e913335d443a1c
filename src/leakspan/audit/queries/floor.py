"""The floor of a query: an attack on its real code path, between made-up worst-case neighbours.

The attacker knows both tables and the salt, which the guarantee allows, and sees the noisy measures from
which the published figures are computed. The tables go through the same reader, SQL and noise as a
release. Nothing here uses the declared sensitivity, so a mistake in it or in the bounding shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.bounds import sharpest_limits
from leakspan.audit.limits import QUERY_TRIALS
from leakspan.audit.queries.neighbours import Tables, worst_cases
from leakspan.core import checks
from leakspan.core.guarantee import Adjacency, Evidence, Span, as_adjacency
from leakspan.core.progress import announce
from leakspan.core.randomness import Randomness, randomness, simulation_seed, simulator
from leakspan.core.results import Result
from leakspan.statistics.aggregates import Aggregates, Parts, aggregating
from leakspan.statistics.measures import HEADCOUNT, Measure, Quantile
from leakspan.statistics.noising import ALPHA, Noisy, add_noise
from leakspan.statistics.preview import QueryPreview
from leakspan.statistics.pricing import Law, Mechanism
from leakspan.statistics.quantiles import aims, scored_runs
from leakspan.statistics.relations import TABLE
from leakspan.statistics.shuffling import Salt, draw_salt

_ALPHA = 0.05
_DEFAULT_TRIALS = (400, 40_000)
_DEFAULT_DRAWS = 200_000
_DRAWS_PER_QUANTILE = 40


@dataclass(frozen=True, eq=False)
class QueryFloor(Result):
    """The result of `attack_query`. `span` holds the proved ε and the lower bound that the attack reached.

    `scores` are the attack's scores on each of the two tables. The bound follows from them alone.
    """

    span: Span
    scores: tuple[NDArray[np.float64], NDArray[np.float64]] = field(repr=False)


def attack_query(
    preview: QueryPreview,
    *,
    adjacency: Adjacency | str | None = None,
    trials: int | None = None,
    seed: int | None = None,
) -> QueryFloor:
    """A lower bound on a priced query's ε, at 95 % confidence. It reads no data and spends nothing.

    - `preview`: the priced query, from `preview_query`.
    - `adjacency`: which tables count as neighbours. By default, the query's own adjacency.
    - `trials`: the number of noisy answers drawn, on both tables together. By default, as many as take a
      few seconds.
    - `seed`: makes the attack repeatable.

    The span has no floor if no made-up row passes the query's filter.

    Example:

        >>> attack_query(preview, trials=10_000).span
    """
    mechanism = preview.mechanism
    neighbours = preview.guarantee.adjacency if adjacency is None else as_adjacency(adjacency)
    ceiling = mechanism.guarantee(neighbours, preview.guarantee.unit)
    if trials is not None:
        QUERY_TRIALS.check(checks.whole("trials", trials, least=2))
    announce("Attacking the query on made-up tables")
    source, random = randomness(seed), simulator(simulation_seed(seed), "query floor")
    game = worst_cases(mechanism, neighbours, random)
    if not game.pairs:
        return QueryFloor(Span(ceiling), (np.empty(0), np.empty(0)))

    salt = draw_salt(source)
    exact = [[_aggregates(part, tables, salt) for tables in game.tables] for part in mechanism.parts]
    choices = (
        [Contrast(part, sides[a], sides[b]) for part, sides in zip(mechanism.parts, exact, strict=True)]
        for a, b in game.pairs
    )
    contrasts = max(choices, key=lambda choice: sum(map(Contrast.distance, choice)))
    each = (trials or min(map(Contrast.affordable_trials, contrasts))) // 2
    # The parts draw their noise apart, so their log-likelihoods add.
    side0, side1 = (
        np.sum([part.scores(side, each, source) for part in contrasts], axis=0) for side in (0, 1)
    )
    bound = sharpest_limits(side0, side1, delta=ceiling.delta, alpha=_ALPHA).strict_bound(ceiling.delta)
    floor = Evidence("worst-case neighbours", bound, ceiling.delta, neighbours, 1 - _ALPHA, 2 * each)
    return QueryFloor(Span(ceiling, floor), (side0, side1))


def _aggregates(mechanism: Mechanism, tables: Tables, salt: Salt) -> Aggregates:
    main = tables.get(TABLE, next(iter(tables.values())))
    with aggregating(main, mechanism.plan, mechanism.bounding, mechanism.sources, None, salt, tables) as read:
        return read()


class Contrast:
    """Two tables' aggregates in the groups where they differ. Other groups' noise says nothing."""

    def __init__(self, mechanism: Mechanism, *sides: Aggregates) -> None:
        self._mechanism, self._sides = mechanism, sides
        shared = set(sides[0].keys) & set(sides[1].keys)
        places = [[at for at, key in enumerate(side.keys) if key in shared] for side in sides]
        self._groups = [pair for pair in zip(*places, strict=True) if self._distance(*pair)]

    def distance(self) -> float:
        return sum(self._distance(*pair) for pair in self._groups)

    def affordable_trials(self) -> int:
        measures = self._mechanism.noises
        draws = sum(
            _DRAWS_PER_QUANTILE if isinstance(each, Quantile) else each.reach.parts for each in measures
        )
        return int(np.clip(_DEFAULT_DRAWS // (draws * max(1, len(self._groups))), *_DEFAULT_TRIALS))

    def scores(self, side: int, trials: int, source: Randomness) -> NDArray[np.float64]:
        """The log of how much likelier each trial's output is on table 1, when `side` is the true table."""
        exact, places = self._sides[side], [pair[side] for pair in self._groups] * trials
        repeated = Aggregates(
            [(float(copy),) for copy in range(len(places))],
            {measure: [groups[at] for at in places] for measure, groups in exact.totals.items()},
            {measure: [groups[at] for at in places] for measure, groups in exact.histograms.items()},
        )
        noisy = add_noise(self._mechanism, repeated, source)
        trial, group = np.divmod(np.array(noisy.keys, np.int64).reshape(-1), max(1, len(self._groups)))
        scores = np.zeros(trials)
        for index, pair in enumerate(self._groups):
            published = np.flatnonzero(group == index)
            scores[trial[published]] += self._group_scores(pair, noisy, published.tolist())
        return scores

    def _group_scores(self, pair: Sequence[int], noisy: Noisy, published: list[int]) -> NDArray[np.float64]:
        scores = np.zeros(len(published))
        if self._mechanism.selection is not None:
            # At the threshold, the odds of publishing move by about 2/scale for each person.
            scores += 2 * self._more_people(*pair) / float(self._mechanism.selection.noise.scale)
        for measure in self._mechanism.noises if published else ():
            seen = list(map(noisy.parts[measure].__getitem__, published))
            scores += self._log_weight(1, pair[1], measure, seen) - self._log_weight(
                0, pair[0], measure, seen
            )
        return scores

    def _log_weight(self, side: int, at: int, measure: Measure, seen: Sequence[Parts]) -> NDArray[np.float64]:
        """The log of the chance of each output on one table, up to a constant."""
        noise, outputs = self._mechanism.noises[measure], np.array(seen, np.float64)
        scale = float(noise.scale)
        if isinstance(measure, Quantile):
            weights = np.zeros(len(seen))
            for points, aim in zip(outputs.T, aims(measure, noise, ALPHA), strict=True):
                runs = scored_runs(measure, self._sides[side].histograms[measure][at], aim)
                weights += runs.scores[np.searchsorted(runs.starts, points, side="right") - 1] / scale
            return weights
        gaps = (outputs - np.array(self._sides[side].totals[measure][at], np.float64)) / scale
        penalties: NDArray[np.float64] = (gaps**2 / 2 if noise.law is Law.GAUSSIAN else np.abs(gaps)).sum(
            axis=1
        )
        return -penalties

    def _more_people(self, at0: int, at1: int) -> int:
        return self._sides[1].totals[HEADCOUNT][at1][0] - self._sides[0].totals[HEADCOUNT][at0][0]

    def _distance(self, at0: int, at1: int) -> float:
        """How far apart one group is on the two tables, in units of noise."""
        selection = self._mechanism.selection
        distance = (
            0.0 if selection is None else abs(self._more_people(at0, at1)) / float(selection.noise.scale)
        )
        for measure, noise in self._mechanism.noises.items():
            if isinstance(measure, Quantile):
                grid = measure.grid
                points = [(point,) * 3 for point in (grid.low + grid.width // 4, grid.high - grid.width // 4)]
                low, high = self._log_weight(1, at1, measure, points) - self._log_weight(
                    0, at0, measure, points
                )
                distance += abs(high - low)
            else:
                parts = zip(
                    self._sides[0].totals[measure][at0], self._sides[1].totals[measure][at1], strict=True
                )
                distance += sum(abs(after - before) for before, after in parts) / float(noise.scale)
        return distance
