"""The privacy measures of a table. Each is that of its worst equivalence class.

Nothing here is shared with the search, so that measuring a release checks the search that made it.

A person counts once in a class, and may hold several values there. Of the n people of a class who have a
known value, say that n_v hold the value v. The n_v may then add up to more than n, and shares of their
sum would let other rows dilute a value that everyone holds. So each measure bounds n_v / n:

- Every kind of l is that of the class's *most uneven reading*: give the commonest value its n_v people,
  then the next value, and stop when n are used up. Pick any one value for each person: no j values then
  cover more people than the first j of this reading do. So the reading majorises every such choice, and
  has no more values, no more entropy and no smaller recursive c than any. Its largest share is the
  largest n_v / n, so that l bounds this share just as it does with one row a person.
- t is the distance between the n_v and the table's, each as shares of their sum. Where someone holds
  several values, it is also at least the most by which an n_v / n exceeds that share in the table.
  Where nobody does, the first already compares the n_v / n, and with shares no higher than the table's.
- alpha, β and δ are taken on n_v / n, and people are exposed when some n_v is n.

With one value a person the n_v add up to n, and all of these are the usual definitions.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leakspan.anonymise.distributions import Distribution
from leakspan.anonymise.models import TOLERANCE, Distance, Diversity, Requirements
from leakspan.anonymise.tally import Tally, examples, group_numbers, sums
from leakspan.core.arrays import Floats, Integers


@dataclass(frozen=True)
class Disclosure:
    """What the classes reveal about one sensitive column.

    The table is recursive (c, `recursive_l`)-diverse for every c strictly above `recursive_c`, and
    δ-disclosure private for every δ strictly above `delta`. `alpha` is the largest share of a class's
    people who hold one value. `exposed_people` are in a class where everyone with a known value holds the
    same one. `reference` is the P that t, β and δ were measured against.
    """

    distinct_l: int
    entropy_l: float
    recursive_l: int
    recursive_c: float
    t: float
    t_distance: Distance
    alpha: float
    beta: float
    enhanced_beta: float
    delta: float
    exposed_people: int
    reference: Distribution


@dataclass(frozen=True)
class Measures:
    """The privacy measures of a table. An equivalence class is the rows with equal quasi-identifiers.

    - `rows`, `people`, `classes`: how many of each the table has.
    - `k`: the number of people in the smallest class.
    - `unique_rows`: the rows whose class holds one person.
    - `class_sizes`: maps a number of people to the number of classes that hold so many.
    - `sensitive`: for each sensitive column, its l-diversity, t-closeness and related measures.
    """

    rows: int
    people: int
    classes: int
    k: int
    unique_rows: int
    class_sizes: Mapping[int, int]
    sensitive: Mapping[str, Disclosure]

    @property
    def highest_risk(self) -> float:
        """The best chance of picking a target's row, for someone who knows that she is in the table."""
        return 1 / self.k

    @property
    def mean_risk(self) -> float:
        return self.classes / self._places

    def share_at_risk(self, threshold: float) -> float:
        """The share of people whose chance of being picked is above `threshold`."""
        at_risk = (size * classes for size, classes in self.class_sizes.items() if 1 / size > threshold)
        return sum(at_risk) / self._places

    @property
    def _places(self) -> int:
        return sum(size * classes for size, classes in self.class_sizes.items())


def measure(
    table: Tally,
    references: Mapping[str, Distribution],
    *,
    distance: Distance = Distance.EQUAL,
    recursive_l: int = 2,
    others_known: bool = False,
) -> Measures:
    """With `others_known`, the other sensitive columns count as quasi-identifiers for each one."""
    classes = table.groups(table.qi)
    sizes = table.people_in(classes)
    sensitive = {}
    for name in table.sensitive:
        others = [other for other in table.sensitive if others_known and other != name]
        groups = table.groups([*table.qi, *others]) if others else classes
        sensitive[name] = _disclosure(table, groups, name, references[name], distance, recursive_l)
    return Measures(
        rows=table.rows,
        people=table.people,
        classes=len(sizes),
        k=int(sizes.min()),
        unique_rows=int(table.counts[sizes[classes] == 1].sum()),
        class_sizes=dict(zip(*(part.tolist() for part in np.unique(sizes, return_counts=True)), strict=True)),
        sensitive=sensitive,
    )


def shortfalls(measures: Measures, required: Requirements) -> list[str]:
    """Each way in which a table misses the requirements. It must be measured with their distance and l."""
    found = [f"k is {measures.k:,}, not {required.k:,}"] if measures.k < required.k else []
    for name, column in measures.sensitive.items():
        if column.distinct_l < required.least_values:
            found.append(
                f"{name!r} has a distinct l of {column.distinct_l:,}, too few for l = {required.l:g}"
            )
        elif required.l_kind is Diversity.ENTROPY and required.l is not None:
            if math.log(column.entropy_l) < math.log(required.l) - TOLERANCE:
                found.append(f"{name!r} has an entropy l of {column.entropy_l:.6g}, below {required.l:g}")
        elif required.c is not None and not column.recursive_c < required.c:
            found.append(f"{name!r} needs a c above {column.recursive_c:.6g}, not {required.c:g}")
        if required.t is not None and column.t > required.t + TOLERANCE:
            found.append(f"{name!r} has a t of {column.t:.6g}, above {required.t:g}")
    return found


@dataclass(frozen=True)
class _Cells:
    """The people of each class with each value, where there are any; sorted by class, then by value."""

    classes: Integers
    values: Integers
    people: Integers

    @cached_property
    def starts(self) -> Integers:
        return np.flatnonzero(np.diff(self.classes, prepend=-1))

    @cached_property
    def lengths(self) -> Integers:
        return np.diff(self.starts, append=len(self.classes))

    @cached_property
    def totals(self) -> Integers:
        """For each cell, the sum over its whole class."""
        return np.repeat(np.add.reduceat(self.people, self.starts), self.lengths)

    @cached_property
    def shares(self) -> Floats:
        return self.people / self.totals

    def by_class(self, amounts: Floats) -> Floats:
        return np.add.reduceat(amounts, self.starts)

    @cached_property
    def earlier(self) -> Integers:
        """For each cell, the sum over those before it in its class."""
        before: Integers = np.cumsum(self.people) - self.people
        return before - np.repeat(before[self.starts], self.lengths)

    def most_uneven(self, sizes: Integers) -> "_Cells":
        """Each class's `sizes` people, given to its commonest values first. Sorted in that order."""
        order = np.lexsort((-self.people, self.classes))
        ranked = _Cells(self.classes, self.values[order], self.people[order])
        people = np.minimum(ranked.people, sizes[self.classes] - ranked.earlier)
        return _Cells(self.classes[people > 0], ranked.values[people > 0], people[people > 0])

    def merged(self, labels: Integers) -> "_Cells":
        cells, classes, values = _pairs(self.classes, labels[self.values])
        return _Cells(classes, values, sums(cells, self.people))


def _pairs(classes: Integers, values: Integers) -> tuple[Integers, Integers, Integers]:
    """The number of each (class, value) pair, and the class and the value of each such number."""
    numbers = group_numbers([classes, values], len(classes))
    example = examples(numbers)
    return numbers, classes[example], values[example]


def _disclosure(
    table: Tally, classes: Integers, name: str, reference: Distribution, distance: Distance, rank: int
) -> Disclosure:
    """A class with no known value has no diversity, and no distance from P: it shows no value at all."""
    codes = reference.codes(table, name)
    known = codes >= 0
    if not known.any():
        return Disclosure(0, 0.0, rank, math.inf, 0.0, distance, 0.0, 0.0, 0.0, 0.0, 0, reference)
    numbers, cell_classes, values = _pairs(classes[known], codes[known])
    cells = _Cells(cell_classes, values, table.people_in(numbers, known))
    all_known = len(cells.starts) == classes.max() + 1
    sizes = table.people_in(classes[known], known)
    uneven = cells.most_uneven(sizes)
    own, overall = cells.people / sizes[cells.classes], reference.prevalence[cells.values]
    excess = (own - overall)[cells.totals > sizes[cells.classes]].max(initial=0.0)
    exposed = np.isin(classes, cells.classes[cells.people == sizes[cells.classes]])
    gains = (own - overall) / overall
    beta = max(float(gains.max()), 0.0)
    complete = bool((cells.lengths == len(reference.values)).all())
    entropy = float(uneven.by_class(-uneven.shares * np.log(uneven.shares)).min())
    return Disclosure(
        distinct_l=int(uneven.lengths.min()) if all_known else 0,
        entropy_l=math.exp(entropy) if all_known else 0.0,
        recursive_l=rank,
        recursive_c=_recursive_c(uneven, rank) if all_known else math.inf,
        t=max(float(_distances(cells, reference, distance).max()), float(excess)),
        t_distance=distance,
        alpha=float(own.max()),
        beta=beta,
        enhanced_beta=beta if (gains <= TOLERANCE - np.log(overall)).all() else math.inf,
        delta=float(np.abs(np.log(own / overall)).max()) if complete else math.inf,
        exposed_people=table.people_among(exposed & known),
        reference=reference,
    )


def _recursive_c(cells: _Cells, rank: int) -> float:
    """The largest r1 / (r_l + r_(l+1) + ...), where each class's counts r descend."""
    if cells.lengths.min() < rank:
        return math.inf
    ranks = np.arange(len(cells.people)) - np.repeat(cells.starts, cells.lengths) + 1
    tails = np.add.reduceat(np.where(ranks >= rank, cells.people, 0), cells.starts)
    return float((cells.people[cells.starts] / tails).max())


def _distances(cells: _Cells, reference: Distribution, distance: Distance) -> Floats:
    if distance is Distance.ORDERED:
        return _ordered_distances(cells, reference)
    levels = reference.levels if distance is Distance.HIERARCHICAL else reference.levels[:1]
    distances = _variations(cells, reference.shares)
    for labels in levels[1:]:
        distances += _variations(
            cells.merged(labels), sums(labels, np.array(reference.counts)) / sum(reference.counts)
        )
    return distances / len(levels)


def _variations(cells: _Cells, overall: Floats) -> Floats:
    """Total variation is the sum of the excesses of p over P, and only values present can exceed."""
    return cells.by_class(np.maximum(cells.shares - overall[cells.values], 0))


def _ordered_distances(cells: _Cells, reference: Distribution) -> Floats:
    """The area between the two cumulative distributions, over m - 1.

    A class's own is flat from each of its values to the next. Over such a stretch P's crosses it at
    most once, so running sums of P's give the area without a pass over all m values.
    """
    count = len(reference.values)
    overall = np.cumsum(reference.counts) / sum(reference.counts)
    running = np.concatenate([[0], np.cumsum(overall)])
    own = (cells.earlier + cells.people) / cells.totals
    first, stop = cells.values, np.roll(cells.values, -1)
    stop[cells.starts - 1] = count
    crossing = np.clip(np.searchsorted(overall, own), first, stop)
    above = own * (crossing - first) - (running[crossing] - running[first])
    below = running[stop] - running[crossing] - own * (stop - crossing)
    before_the_first: Floats = running[cells.values[cells.starts]]
    return (cells.by_class(above + below) + before_the_first) / max(count - 1, 1)
