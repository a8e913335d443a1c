"""The outlier canary: the sides differ in a record's features, which exposes what is fitted on them.

A scaler that is fitted on the private rows changes every other record's inputs, and so the whole model.
"""

import numpy as np

from leakspan.audit.canaries.design import Design, Record, RecordArm, ScoreTerm
from leakspan.audit.games.trials import Arena
from leakspan.core.guarantee import Adjacency
from leakspan.core.randomness import simulator

_OUTLYING = 100
_MOST_PROBES = 32
_FEWEST_PAIRS, _MOST_PAIRS = 2, 24
_RUNS_PER_PAIR = 16
_TINY = 1e-12


def outlier(game: Adjacency, arena: Arena, counted_runs: int) -> Design:
    """A real record against one that lies far out in every column, with the same label.

    The score weighs the model's answers on some real records, by how pilot runs show each to shift.
    """
    data, last = arena.data, arena.data.rows - 1
    ordinary = data.record(last)
    far = np.full(data.inputs, _OUTLYING * max(1.0, float(np.abs(data.features).max())))
    records = (ordinary if game is Adjacency.SUBSTITUTE else None, Record(far, ordinary.label))
    rows = simulator(arena.seed, "outlier probes").permutation(data.rows)[:_MOST_PROBES]
    probes = tuple(ScoreTerm(data.record(row)) for row in rows)

    pairs = int(np.clip(counted_runs // _RUNS_PER_PAIR, _FEWEST_PAIRS, _MOST_PAIRS))
    side0, side1 = arena.paired_terms([RecordArm((last,), record, probes) for record in records], pairs)
    weights = (side1 - side0).mean(axis=0) / (side0.var(axis=0) + side1.var(axis=0) + _TINY)
    score = tuple(
        ScoreTerm(probe.record, weight=weight) for probe, weight in zip(probes, weights.tolist(), strict=True)
    )
    return Design(RecordArm((last,), records[0], score), RecordArm((last,), records[1], score))
