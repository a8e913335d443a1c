"""The classes of a release that each outside person could be in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.class_labels import decimal_places
from leakspan.anonymise.hierarchy import HierarchySource
from leakspan.anonymise.tally import Coded, coded, examples, group_numbers
from leakspan.audit.linkage.coverage import Coverage, as_numbers, coverage
from leakspan.core.arrays import Integers

# People are matched in batches. A batch is halved until its (person, class) pairs fit in a few hundred
# megabytes.
_MOST_PAIRS = 4_000_000


@dataclass(frozen=True, eq=False)
class _Step:
    """One column, as edges of a tree over the classes' labels. Each edge admits a run of outside values."""

    parents: Integers
    children: Integers
    lows: Integers
    stops: Integers
    codes: Integers
    width: int


class Matcher:
    """Finds each person's possible classes, by following a tree of the classes' labels column by column.

    `means` lists the microaggregated columns. Their values cover nobody, so a person is matched to the
    nearest classes. `unread` lists the columns whose labels seem not to have been understood.
    """

    def __init__(
        self,
        release: pl.DataFrame,
        outside: pl.DataFrame,
        on: Sequence[str],
        hierarchies: Mapping[str, HierarchySource],
        tolerance: Mapping[str, float],
        *,
        exact: bool = False,
    ) -> None:
        released = {name: coded(release[name]) for name in on}
        self.on = tuple(on)
        self.means = tuple(
            name
            for name in on
            if name not in tolerance and _holds_means(released[name].values, outside[name])
        )
        unread, self._steps = [], []
        nodes = np.zeros(release.height, np.int64)
        for name in sorted(on, key=lambda name: len(released[name].values)):
            if name in self.means:
                continue
            known = coded(outside[name])
            covered = coverage(
                released[name], known, hierarchies.get(name), tolerance.get(name, 0), exact=exact
            )
            unread += [] if covered.understood else [name]
            step, nodes = _step(nodes, released[name], known, covered)
            self._steps.append(step)
        self.unread = tuple(name for name in on if name in unread)
        # Classes are numbered so that those which differ only in their means are neighbours.
        self.classes = group_numbers([nodes, *(released[name].codes for name in self.means)], release.height)
        members = examples(self.classes)
        self._first_classes = np.searchsorted(nodes[members], np.arange(nodes.max() + 2))
        self._points = [
            (as_numbers(release[name])[members], as_numbers(outside[name])) for name in self.means
        ]
        self._people = outside.height

    def pairs(self) -> Iterator[tuple[Integers, Integers]]:
        """Batches of (outside row, class) pairs. All the pairs of one person come in the same batch."""
        pending = [np.arange(self._people)]
        while pending:
            people = pending.pop()
            found = self._walk(people, _MOST_PAIRS if len(people) > 1 else np.inf)
            if found is None:
                pending += np.array_split(people, 2)
            else:
                yield found

    def _walk(self, people: Integers, most: float) -> tuple[Integers, Integers] | None:
        nodes = np.zeros(len(people), np.int64)
        for step in self._steps:
            keys = nodes * step.width + step.codes[people]
            order = np.argsort(keys)
            first = np.searchsorted(keys[order], step.parents * step.width + step.lows)
            stop = np.searchsorted(keys[order], step.parents * step.width + step.stops)
            if (stop - first).sum() > most:
                return None
            edges, places = _expanded(first, stop)
            people, nodes = people[order[places]], step.children[edges]
        first, stop = self._first_classes[nodes], self._first_classes[nodes + 1]
        if (stop - first).sum() > most:
            return None
        owners, classes = _expanded(first, stop)
        return self._nearest(people[owners], classes) if self.means else (people[owners], classes)

    def _nearest(self, people: Integers, classes: Integers) -> tuple[Integers, Integers]:
        distances = np.zeros(len(people))
        for means, values in self._points:
            distances += np.nan_to_num((means[classes] - values[people]) / (np.nanstd(means) or 1)) ** 2
        least = np.full(self._people, np.inf)
        np.minimum.at(least, people, distances)
        nearest = distances == least[people]
        return people[nearest], classes[nearest]


def _holds_means(released: pl.Series, outside: pl.Series) -> bool:
    """Means have more decimals than the values that they were made from."""
    if not (released.dtype.is_float() and outside.dtype.is_numeric()):
        return False
    return decimal_places(released) > decimal_places(outside)


def _step(nodes: Integers, released: Coded, outside: Coded, covered: Coverage) -> tuple[_Step, Integers]:
    """The edges from the rows' `nodes` by their label in one more column, and the nodes that they reach."""
    children = group_numbers([nodes, released.codes], len(nodes))
    members = examples(children)
    label = released.codes[members]
    edges, runs = _expanded(covered.starts[label], covered.starts[label + 1])
    width = len(outside.values) + 1
    return _Step(
        nodes[members][edges], edges, covered.lows[runs], covered.stops[runs], outside.codes, width
    ), children


def _expanded(first: Integers, stop: Integers) -> tuple[Integers, Integers]:
    """Every position of every range from `first` up to `stop`, preceded by the number of its range."""
    lengths = stop - first
    owners = np.repeat(np.arange(len(first)), lengths)
    return owners, np.arange(len(owners)) + (first - np.cumsum(lengths) + lengths)[owners]
