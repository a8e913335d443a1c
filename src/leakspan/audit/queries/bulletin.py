"""The floor of a bulletin: an attack between made-up neighbours, through the release's own reader and SQL.

The attacker knows both tables, and sees the noisy measurements from which the figures are worked out. For the
joint tables, all that tells the two apart is the noise along their difference. That is one Gaussian number,
so each trial draws it alone, with the release's sampler. Its shift comes from the very integers and variances
that a release hands to the sampler, never from the declared sensitivity. A survey of limits or bounds is not
attacked, which can only lower the floor.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from leakspan.audit.bounds import balanced_limits, curve_bound, sharpest_limits
from leakspan.audit.limits import QUERY_TRIALS
from leakspan.audit.queries.floor import Contrast
from leakspan.audit.queries.neighbours import candidate_rows, computed, owned
from leakspan.core import checks
from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Adjacency, Evidence, Guarantee, Span, as_adjacency
from leakspan.core.progress import announce
from leakspan.core.randomness import Randomness, randomness, simulation_seed, simulator
from leakspan.core.results import Result
from leakspan.statistics.bulletins.gaussian import LEAST_DEVIATION, Unnoised
from leakspan.statistics.bulletins.measuring import Tables
from leakspan.statistics.bulletins.mechanism import BulletinMechanism
from leakspan.statistics.bulletins.preview import BulletinPreview
from leakspan.statistics.bulletins.sharing import same_rows
from leakspan.statistics.expressions import columns_of
from leakspan.statistics.relations import TABLE
from leakspan.statistics.shuffling import draw_salt
from leakspan.tables.schema import Schema

Scores: TypeAlias = Mapping[str, tuple[Floats, Floats]]

JOINT, EVERY = "worst-case neighbours, joint tables", "worst-case neighbours, all tables"

# The joint tables' ceiling is exact, so at 95 % one attack in twenty could pass it by chance.
_ALPHA = 1e-4
_CONDITION = "the trade-off curve is Gaussian"
# A shift of μ needs trials in proportion to 1/μ² to be seen as well.
_TRIALS_AT_UNIT_SHIFT, _DEFAULT_TRIALS = 4_000, (20_000, 100_000)
_FEWEST_TRIALS = 400
_TARGETS, _READINGS = (3, 12), 60
_MOST_COPIES = 2_000
_MOST_COPIES_JOINED = 20


@dataclass(frozen=True, eq=False)
class BulletinFloor(Result):
    """The result of `attack_bulletin`. `span` holds the proved ε and the lower bound that the attack reached.

    `scores` are each attack's scores on the two tables. The bound follows from them alone.
    """

    span: Span
    scores: Scores = field(repr=False)


def attack_bulletin(
    preview: BulletinPreview,
    *,
    adjacency: Adjacency | str | None = None,
    trials: int | None = None,
    seed: int | None = None,
) -> BulletinFloor:
    """A lower bound on a priced bulletin's ε, at 99.99 % confidence. It reads no data and spends nothing.

    - `preview`: the priced bulletin, from `preview_bulletin`.
    - `adjacency`: which tables count as neighbours. By default, the bulletin's own adjacency.
    - `trials`: the number of noisy answers drawn, on both tables together.
    - `seed`: makes the attack repeatable.

    Example:

        >>> attack_bulletin(preview).span
    """
    mechanism = preview.mechanism
    neighbours = mechanism.adjacency if adjacency is None else as_adjacency(adjacency)
    ceiling = mechanism.guarantee(neighbours, preview.guarantee.unit)
    if trials is not None:
        QUERY_TRIALS.check(checks.whole("trials", trials, least=2))
    announce("Attacking the bulletin on made-up tables")
    source, sharing = randomness(seed), mechanism.planned
    tables, salt = _made_up(mechanism, simulator(simulation_seed(seed), "bulletin floor")), draw_salt(source)
    joint = [[each.read(part.plan, part.unnoised) for part in sharing.joints.values()] for each in tables]
    apart = [[each.aggregates(part, salt) for part in sharing.apart.values()] for each in tables]

    def contrasts(first: int, second: int) -> list[Contrast]:
        return list(map(Contrast, sharing.apart.values(), apart[first], apart[second]))

    def distance(pair: tuple[int, int]) -> float:
        return shift_between(*(joint[at] for at in pair)) + sum(each.distance() for each in contrasts(*pair))

    targets = range(1, len(tables))
    pairs = (
        itertools.combinations(targets, 2)
        if neighbours is Adjacency.SUBSTITUTE
        else ((0, at) for at in targets)
    )
    first, second = max(pairs, key=distance, default=(0, 0))
    shift, others = shift_between(joint[first], joint[second]), contrasts(first, second)
    scores = {}
    if shift:
        enough = int(np.clip(_TRIALS_AT_UNIT_SHIFT / shift**2, *_DEFAULT_TRIALS))
        scores[JOINT] = _gaussian_scores(shift, (trials or enough) // 2, source)
    if others := [each for each in others if each.distance()]:
        affordable = max(_FEWEST_TRIALS, min(each.affordable_trials() for each in others) // len(others))
        count = (trials or affordable) // 2
        # The parts draw their noise apart, so their log-likelihoods add.
        side0, side1 = (
            np.sum([shift * gaussian, *(each.scores(side, count, source) for each in others)], axis=0)
            for side, gaussian in enumerate(_gaussian_scores(shift, count, source))
        )
        scores[EVERY] = side0, side1
    return BulletinFloor(Span(ceiling, floor_from(scores, ceiling)), scores)


def floor_from(scores: Scores, ceiling: Guarantee) -> Evidence | None:
    """The best bound of the attacks, which share the chance of an error. None if none could be run."""
    delta, floors = ceiling.delta, []
    for attack, sides in scores.items():
        alpha = _ALPHA / len(scores)
        if attack == JOINT:
            bound = curve_bound(balanced_limits(*sides, alpha=alpha), 1, 1, Adjacency.ADD_REMOVE, delta)
        else:
            bound = sharpest_limits(*sides, delta=delta, alpha=alpha).strict_bound(delta)
        condition = _CONDITION if attack == JOINT else None
        floors.append(
            Evidence(attack, bound, delta, ceiling.adjacency, 1 - _ALPHA, sum(map(len, sides)), condition)
        )
    return max(floors, key=lambda each: each.epsilon, default=None)


def shift_between(first: Sequence[Mapping[Any, Unnoised]], second: Sequence[Mapping[Any, Unnoised]]) -> float:
    """How many deviations of noise lie between two tables' measurements."""
    pairs = (
        (each, after[name])
        for before, after in zip(first, second, strict=True)
        for name, each in before.items()
    )
    return math.sqrt(
        sum(float(((old.integers - new.integers) ** 2).sum() / old.variance) for old, new in pairs)
    )


def _gaussian_scores(shift: float, trials: int, source: Randomness) -> tuple[Floats, Floats]:
    means = (np.full(trials, round(side * shift * LEAST_DEVIATION), object) for side in (0, 1))
    side0, side1 = (
        Unnoised(each, Fraction(LEAST_DEVIATION**2), LEAST_DEVIATION).noisy(source) for each in means
    )
    return side0.round(3), side1.round(3)


def _middling(rows: pl.DataFrame, schema: Schema, ranked: set[str]) -> pl.DataFrame:
    """The `ranked` numbers in the middle of their range, where a quantile is easiest to move."""
    numbers = (cells.name for cells in rows if cells.name in ranked and cells.dtype == pl.Float64)
    middles = {name: sum(schema.column(name).numeric_bounds or ()) / 2 for name in numbers}
    return rows.with_columns(pl.repeat(middle, rows.height).alias(name) for name, middle in middles.items())


def _made_up(mechanism: BulletinMechanism, random: np.random.Generator) -> list[Tables]:
    """A table of other people, then that table with each of several targets, who has far too many rows.

    The targets are the random rows that pass most filters, have no empty cell, and lie on most bounds.
    """
    query = replace(mechanism.queries[0], plans=tuple(mechanism.plans))
    candidates = candidate_rows(query, random)
    merit = np.zeros(next(iter(candidates.values())).height)
    for plan in {same_rows(plan): plan for plan in mechanism.plans}.values():
        merit[np.unique(computed(plan, candidates, {})["candidate"].to_numpy())] += 100
    for name, (schema, _) in query.tables.items():
        for cells in candidates[name]:
            bounds = schema.column(cells.name).bounds
            extreme = (
                cells.is_in(list(bounds)) if bounds and cells.dtype == pl.Float64 else cells.is_not_null()
            )
            merit += 10 * cells.is_not_null().to_numpy() + extreme.fill_null(False).to_numpy()
    sharing = mechanism.planned
    count = int(np.clip(_READINGS // (len(sharing.joints) + len(sharing.apart)), *_TARGETS))
    targets = np.argsort(-merit, kind="stable")[:count].tolist()

    # The others are just too few to get a private key published.
    crowds = (part.selection.threshold - 1 if part.selection else 1 for part in sharing.apart.values())
    others = targets * min(max(crowds, default=1), _MOST_COPIES)
    most = _MOST_COPIES if all(len(plan.scans) == 1 for plan in mechanism.plans) else _MOST_COPIES_JOINED
    copies = 1 if mechanism.schema.person is None else min(2 * mechanism.stated.joint_rows + 1, most)

    quantiles = (each.value for plan in mechanism.plans for each in plan.aggregates if each.share is not None)
    ranked = {name for value in quantiles if value is not None for name in columns_of(value)}

    def with_rows(target: list[int]) -> Tables:
        names = [*(f"other {index}" for index in range(len(others))), *["target"] * len(target)]
        frames = {
            name: owned(
                pl.concat([_middling(candidates[name][others], schema, ranked), candidates[name][target]]),
                schema,
                names,
            )
            for name, (schema, _) in query.tables.items()
        }
        return Tables(frames.get(TABLE, next(iter(frames.values()))), None, frames)

    return [with_rows([]), *(with_rows([target] * copies) for target in targets)]
