"""The canaries that need no pilot runs: S2 to S5 of Pradhan et al., and the oversized input."""

import numpy as np

from leakspan.audit.canaries.crafting import crafted_input
from leakspan.audit.canaries.design import (
    Dataset,
    Design,
    Push,
    PushArm,
    Record,
    RecordArm,
    ScoreTerm,
    two_labels,
    two_records,
)
from leakspan.audit.canaries.reference import Reference
from leakspan.audit.games.trials import Arena
from leakspan.core.guarantee import Adjacency
from leakspan.core.randomness import simulator

_OVERSIZE = 100
_OVERSIZE_PILOTS = 4


def gradient(game: Adjacency, data: Dataset, weight: int, seed: int, *, replacing: bool = True) -> Design:
    """S2: a canary whose gradient is the whole clipping threshold on one `weight`.

    With `replacing` it takes the place of a random record, and otherwise it joins all the records.
    """
    removed = (int(simulator(seed, "gradient target").integers(data.rows)),) if replacing else ()
    sign0 = -1.0 if game is Adjacency.SUBSTITUTE else 0.0
    side0, side1 = (PushArm(removed, Push(np.array([weight]), np.array([sign]))) for sign in (sign0, 1.0))
    return Design(side0, side1)


def crafted(game: Adjacency, data: Dataset, reference: Reference, *, in_range: bool) -> Design:
    """S3. With `in_range`, each crafted feature stays between the data's least and greatest."""
    row = reference.least_confident
    target = data.record(row)
    bounds = (data.features.min(axis=0), data.features.max(axis=0)) if in_range else None
    other = Record(crafted_input(reference.weights, target, bounds, reference.activation), target.label)
    return two_records(game, *_in_play(game, target, other), removed=(row,), target=row)


def mislabelled(game: Adjacency, data: Dataset, reference: Reference) -> Design:
    """S4: the other label is the one whose gradient is most opposed."""
    row = reference.least_confident
    target = data.record(row)
    rivals = np.delete(np.arange(data.classes), target.label)
    cosines = reference.cosines(target, np.tile(target.features, (len(rivals), 1)), rivals)
    return two_labels(game, target, int(rivals[np.argmin(cosines)]), target=row)


def natural(game: Adjacency, data: Dataset, spare: Dataset, reference: Reference) -> Design:
    """S5. The other record comes from `spare`; if that is empty, it is taken out of the training data."""
    row = reference.least_confident
    target = data.record(row)
    pool = spare if spare.rows else data
    cosines = reference.cosines(target, *pool)
    if not spare.rows:
        cosines[row] = np.inf
    opposed = int(np.argmin(cosines))
    removed = (row,) if spare.rows else (row, opposed)
    return two_records(game, target, pool.record(opposed), removed=removed, target=row)


def oversized(game: Adjacency, arena: Arena) -> Design:
    """A huge input along the direction that the data uses least, with the label that pilots expect least.

    The model is scored on inputs of ordinary size, since its probabilities saturate at the canary itself.
    """
    features = arena.data.features.astype(np.float64)
    ordinary = max(float(np.median(np.linalg.norm(features, axis=1))), arena.subject.recipe.clip)
    direction = np.linalg.svd(features, full_matrices=False)[2][-1]
    # A singular vector's sign is arbitrary, and a resumed audit must find the same canary.
    direction *= ordinary * np.sign(direction[np.argmax(np.abs(direction))])
    huge = _OVERSIZE * direction
    label, *_, rival = np.argsort(arena.pilot_logits(huge[None], _OVERSIZE_PILOTS).mean(axis=0)[0]).tolist()

    probes = (
        ScoreTerm(Record(direction, label), rival),
        ScoreTerm(Record(0 * direction, label), rival, weight=-1),
    )
    other = Record(huge, rival) if game is Adjacency.SUBSTITUTE else None
    removed = (arena.data.rows - 1,)
    return Design(RecordArm(removed, other, probes), RecordArm(removed, Record(huge, label), probes))


def _in_play(game: Adjacency, target: Record, made: Record) -> tuple[Record, Record]:
    """Order the two records of a game. Add/remove uses only the first, which is then the crafted one."""
    return (target, made) if game is Adjacency.SUBSTITUTE else (made, target)
