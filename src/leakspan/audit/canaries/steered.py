"""The steered canary: invented records that the training cannot help but remember.

Several pairs are steered along pilot trajectories (see `steering`). Further pilots then fit a score to each,
and pick the pair whose sides it parts best. All of them have seeds of their own: the runs that count towards
the bound start afresh.
"""

from dataclasses import replace

import numpy as np

from leakspan.audit.canaries import steering
from leakspan.audit.canaries.allowed import AllowedRows
from leakspan.audit.canaries.design import Dataset, Design, Record, RecordArm, ScoreTerm
from leakspan.audit.games.trials import Arena
from leakspan.audit.subjects.subject import Steerable
from leakspan.core.arrays import Floats, Labels
from leakspan.core.guarantee import Adjacency
from leakspan.core.progress import announce
from leakspan.core.randomness import simulator
from leakspan.training.networks.recipe import Optimiser

_PAIRS = 12
_SNAPSHOTS = 8
_FEWEST_TRAJECTORIES, _MOST_TRAJECTORIES = 2, 24
_FEWEST_PILOTS, _MOST_PILOTS = 16, 600
_MOST_PAIRED_RUNS = 24
# The search spends about as much on one record, at one snapshot, as a training does on this many.
_SEARCH_COST = 30
# The stiffnesses that are tried, as multiples of the learning rate times the steps.
_STIFFNESSES = (0.3, 3)
_MOST_ADAM_GAIN = 1000
_RIDGE = 0.01
_TINY = 1e-12


def steered(
    game: Adjacency, arena: Arena, subject: Steerable, counted_runs: int, allowed: AllowedRows | None
) -> Design:
    """The pilots are about a quarter as many as the counted runs."""
    data, recipe = arena.data, subject.recipe
    announce("Steering a canary along pilot trainings")
    counted_records = counted_runs * recipe.steps * recipe.sampling_rate * data.rows
    affordable = counted_records / (_SEARCH_COST * steering.STEPS * _SNAPSHOTS * 2 * _PAIRS)
    pilots = int(np.clip(min(affordable, counted_runs / 50), _FEWEST_TRAJECTORIES, _MOST_TRAJECTORIES))
    steps = np.unique(np.ceil((np.arange(_SNAPSHOTS) + 0.5) * recipe.steps / _SNAPSHOTS).astype(int))
    trajectories = subject.trajectories(data, arena.seed_for("trajectories"), pilots, tuple(steps.tolist()))

    stiffnesses = np.repeat(_STIFFNESSES, _PAIRS // len(_STIFFNESSES)) * _step_size(subject) * recipe.steps
    freedom = steering.freedom_of(data.features, stiffnesses)
    starts, labels = _starts(data, freedom, recipe.clip, arena.seed)
    signs = np.array([-1.0 if game is Adjacency.SUBSTITUTE else 0.0, 1.0])
    pairs = steering.steer(steering.Gap(trajectories, freedom, labels, signs), starts, allowed)

    centre = data.features.mean(axis=0, dtype=np.float64)
    candidates = zip(pairs, freedom.of(pairs)[..., :-1], labels.tolist(), strict=True)
    return _best_fitted(arena, [_design(game, *each, centre) for each in candidates], counted_runs // 8)


def _step_size(subject: Steerable) -> float:
    """The learning rate of SGD that moves as far. Adam divides by a gradient that is mostly noise."""
    recipe = subject.recipe
    if recipe.optimiser is Optimiser.SGD:
        return recipe.learning_rate
    noise = subject.noise_multiplier * recipe.clip / subject.divisor
    return recipe.learning_rate / max(noise, 1 / _MOST_ADAM_GAIN)


def _starts(data: Dataset, freedom: steering.Freedom, clip: float, seed: int) -> tuple[Floats, Labels]:
    """Pairs in free directions, of two kinds that take turns.

    One input under two common labels has opposite gradients while the model hesitates between them.
    Opposite inputs under one rare label have them while the model's units respond alike to both.
    """
    length = max(float(np.median(np.linalg.norm(data.features, axis=1))), 2 * clip)
    draws = simulator(seed, "steered starts").normal(size=(_PAIRS, 1, data.inputs))
    free = freedom.of(draws)[..., :-1]
    opposite = np.arange(_PAIRS) % 2 == 1
    starts = length * free / (np.linalg.norm(free, axis=2, keepdims=True) + _TINY)
    starts = starts * np.where(opposite[:, None], [-1, 1], 1)[..., None]

    common = np.argsort(-np.bincount(data.labels, minlength=data.classes), kind="stable")
    rank = np.arange(_PAIRS)[:, None] // 2
    return starts, common[np.where(opposite[:, None], -1 - rank, rank + np.arange(2)) % data.classes]


def _design(game: Adjacency, pair: Floats, free: Floats, labels: list[int], centre: Floats) -> Design:
    """The score's terms read the model at the pair itself, and nearby, where they see much the same noise."""
    rival = None if labels[0] == labels[1] else labels[0]
    inputs = (*pair, *-pair, *(3 * pair), *free, centre, 0 * centre)
    probes = tuple(ScoreTerm(Record(features, labels[1]), rival) for features in inputs)
    other = Record(pair[0], labels[0]) if game is Adjacency.SUBSTITUTE else None
    return Design(RecordArm((), other, probes), RecordArm((), Record(pair[1], labels[1]), probes))


def _best_fitted(arena: Arena, designs: list[Design], budget: int) -> Design:
    """Weigh each design's terms by Fisher's discriminant, and keep the one whose sides lie furthest apart.

    Runs with no canary give the terms' covariance. Pairs of runs with common noise give the canary's effect.
    """
    arms = [arm for each in designs for arm in (each.side0, each.side1) if isinstance(arm, RecordArm)]
    means = arena.paired_terms(arms, int(np.clip(budget // len(arms), 1, _MOST_PAIRED_RUNS))).mean(axis=1)
    terms = [term for arm in arms[::2] for term in arm.probes]
    pilots = int(np.clip(budget, _FEWEST_PILOTS, _MOST_PILOTS))
    logits = arena.pilot_logits(np.stack([term.record.features for term in terms]), pilots)
    readings = np.array([term.read(logits[:, place]) for place, term in enumerate(terms)])

    effects = means[1::2] - means[::2]
    covariances = np.array([np.cov(part) for part in np.split(readings, len(designs))])
    ridges = (_RIDGE + 1 / pilots) * np.diagonal(covariances, axis1=1, axis2=2) + _TINY
    weights = np.linalg.solve(covariances + ridges[:, None] * np.eye(ridges.shape[1]), effects[..., None])
    best = int(np.argmax((effects * weights[..., 0]).sum(axis=1)))
    chosen = weights[best, :, 0] / (np.abs(weights[best]).max() + _TINY)
    probes = tuple(
        replace(term, weight=weight)
        for term, weight in zip(arms[2 * best].probes, chosen.tolist(), strict=True)
    )
    return Design(replace(arms[2 * best], probes=probes), replace(arms[2 * best + 1], probes=probes))
