"""The kinds of record on which an attack does best."""

from collections.abc import Iterator

import numpy as np

from leakspan.audit.inference import rates
from leakspan.audit.inference.population import FEWEST_PEOPLE, Mask, Population
from leakspan.audit.inference.results import Band, ExposedKind
from leakspan.audit.inference.values import MISSING, values_of
from leakspan.core.arrays import Floats

_BANDS = 4
_MOST_LISTED = 5


def exposed_kinds(pool: Population, scores: Floats, unexpected: Mask | None) -> tuple[ExposedKind, ...]:
    """The groups on which the attack beats both its overall AUC and, clearly, chance. The clearest first.

    Members are compared with non-members of the same group, so a group that is merely easy to predict does
    not stand out. The error probability is split among all the groups, or some would stand out by luck.
    """
    kinds = [
        (column, value, people)
        for column, value, people in _kinds(pool, unexpected)
        if min(np.sum(people & pool.is_member), np.sum(people & ~pool.is_member)) >= FEWEST_PEOPLE
    ]
    overall = rates.auc(scores[pool.is_member], scores[~pool.is_member]).value
    found = []
    for column, value, people in kinds:
        members, others = scores[people & pool.is_member], scores[people & ~pool.is_member]
        area = rates.auc(members, others, rates.ALPHA / len(kinds))
        if area.low > 0.5 and area.value > overall:
            found.append(ExposedKind(column, value, len(members), area))
    return tuple(sorted(found, key=lambda kind: -kind.auc.low)[:_MOST_LISTED])


def _kinds(pool: Population, unexpected: Mask | None) -> Iterator[tuple[str | None, str | Band | None, Mask]]:
    """The groups to compare. A person with several rows is grouped by the first of them."""
    first_rows = pool.starts[:-1]
    if unexpected is not None:
        yield None, None, unexpected
    for number, name in enumerate(pool.bands or pool.classes):
        yield pool.label, name, pool.labels[first_rows] == number
    for cells in pool.cells:
        values = values_of(cells[first_rows], _BANDS)
        sizes = np.bincount(values.codes[values.codes != MISSING])
        for code in np.flatnonzero(sizes >= 2 * FEWEST_PEOPLE):
            yield cells.name, values.names[code], values.codes == code
