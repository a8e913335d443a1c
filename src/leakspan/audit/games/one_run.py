"""The one-run game: many canaries in a single training, each assigned to a side by its own fair coin.

The coins are independent of everything else, and a score depends on them only through the trained model.
Changing one coin gives a data set that is a neighbour under the game's adjacency.
"""

import time

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.canaries.design import Dataset, Push
from leakspan.audit.canaries.names import Canary
from leakspan.audit.canaries.reference import stand_in_model
from leakspan.audit.games.trials import Arena, GameScores, finite
from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Adjacency
from leakspan.core.progress import announce
from leakspan.core.randomness import simulator
from leakspan.training.networks.network import class_logits


def one_run_scores(arena: Arena, canary: Canary, game: Adjacency, slots: int) -> GameScores:
    """At most `slots` canaries: no more than half the weights, or half the records."""
    announce(f"Training one model with {canary} canaries")
    started = time.process_time()
    play = _gradient_slots if canary is Canary.GRADIENT else _label_slots
    heads, scores = play(arena, game, slots)
    readings = finite(scores)[:, None]
    last = arena.subject.readable_steps[-1:]
    return GameScores(readings[~heads], readings[heads], last, time.process_time() - started)


def _gradient_slots(arena: Arena, game: Adjacency, slots: int) -> tuple[NDArray[np.bool_], Floats]:
    """Gradient canaries on random weights: finding those that move least would take a second training."""
    subject, generator = arena.subject, simulator(arena.seed, "gradient slots")
    available = subject.weight_count(arena.data)
    weights = generator.choice(available, min(slots, max(2, available // 2)), replace=False)
    heads = generator.random(len(weights)) < 0.5
    push = Push(weights, np.where(heads, 1.0, -1.0 if game is Adjacency.SUBSTITUTE else 0.0))
    seed = arena.seed_for("one run", Canary.GRADIENT)
    return heads, subject.drift(arena.data, push, seed, range(1), subject.readable_steps[-1:])[0, 0]


def _label_slots(arena: Arena, game: Adjacency, slots: int) -> tuple[NDArray[np.bool_], Floats]:
    """Heads gives a record a wrong label. Tails leaves it as it is, or under add/remove takes it out."""
    data, generator = arena.data, simulator(arena.seed, "label slots")
    rows = generator.choice(data.rows, min(slots, data.rows // 2), replace=False)
    features, true = data.take(rows)
    wrong = (true + generator.integers(1, data.classes, len(rows))) % data.classes
    heads = generator.random(len(rows)) < 0.5

    labels = data.labels.copy()
    labels[rows[heads]] = wrong[heads]
    played = Dataset(data.features, labels, data.classes)
    if game is Adjacency.ADD_REMOVE:
        played = played.without(rows[~heads])
    seed, last = arena.seed_for("one run", Canary.MISLABELLED), arena.subject.readable_steps[-1:]
    logits = arena.subject.logits(played, None, features, seed, range(1), last)[0, 0]

    def margins(of: Floats) -> Floats:
        positions = np.arange(len(rows))
        gaps: Floats = of[positions, wrong] - of[positions, true]
        return gaps

    # A margin mostly shows how easy the record is. A model trained without any canary predicts that part,
    # which is regressed out.
    expected = margins(class_logits(stand_in_model(data.without(rows), arena.seed).weights, features))
    trend = np.column_stack([expected, np.ones(len(rows))])
    seen = finite(margins(logits))
    return heads, seen - trend @ np.linalg.lstsq(trend, seen)[0]
