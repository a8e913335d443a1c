"""Local recoding: each class is generalised only as far as its own rows need. No row is suppressed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from leakspan.anonymise import microaggregation, mondrian
from leakspan.anonymise.axes import Axis, after_gaps, axis_of, space_of
from leakspan.anonymise.class_labels import labelled
from leakspan.anonymise.compiled import Codes
from leakspan.anonymise.distributions import Distribution
from leakspan.anonymise.diversity import ValueTest, scratch_for, value_test
from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.models import Labels, Metric, Requirements
from leakspan.anonymise.recoding import Recoding
from leakspan.anonymise.steering import UNSTEERED, Steering
from leakspan.anonymise.stored_classes import NO_CLASS, Placement
from leakspan.anonymise.tally import Tally, coded, examples, group_numbers, sums
from leakspan.core.arrays import Integers

# The first cuts, down to parts of about so many people, hardly depend on k.
_PEOPLE_IN_A_PART = 250


@dataclass(frozen=True, eq=False)
class _Part:
    """The rows of the tally that `order` lists, as the compiled search takes them."""

    order: Integers
    space: mondrian.Space
    test: ValueTest

    @property
    def everyone(self) -> Codes:
        return np.arange(len(self.order), dtype=np.uint32)

    def failing(self, k: int, classes: Integers | None = None) -> Codes:
        """Its rows whose class does not pass. By default, each point is a class."""
        space = self.space if classes is None else self.space._replace(points=classes[self.order])
        return self.everyone[~mondrian.passing_points(space, k, self.test)]

    def passes(self, rows: Codes, k: int) -> bool:
        return not len(rows) or mondrian.passes(rows, self.space, k, self.test, scratch_for(self.test))


@dataclass(frozen=True, eq=False)
class _Task:
    """A tally to recode. Rows with equal `points` stay together, and stand at the same `leaves`."""

    table: Tally
    axes: Mapping[str, Axis]
    references: Mapping[str, Distribution]
    required: Requirements
    leaves: Integers
    points: Integers
    earlier: Placement | None

    @property
    def averaged(self) -> list[Axis]:
        return [axis for axis in self.axes.values() if axis.kind == mondrian.MEAN]

    def part(self, rows: Integers) -> _Part:
        table = self.table
        persons = [] if table.person is None else [table.columns[table.person].codes[rows]]
        points = group_numbers([self.points[rows]], len(rows))
        ranked = np.argsort(group_numbers([*persons, points], len(rows)), kind="stable")
        order, owners = rows[ranked], persons[0][ranked] if persons else np.zeros(0, np.int64)
        axes = list(self.axes.values())
        space = space_of(axes, table.counts, order, self.leaves[order], points[ranked], owners)
        return _Part(order, space, value_test(table, self.references, self.required, order))

    def classes(self, part: _Part, rows: Codes, whole: _Part) -> Integers:
        """A class for each row of the tally. The `rows` of `part` are cut; each other point is a class."""
        cut = np.full(len(self.points), -1)
        cut[part.order] = self._cut(part, rows)
        classes = group_numbers([cut + 1, np.where(cut < 0, self.points, 0)], len(cut))
        if self.table.person is not None and self.required.about_values:
            return self._widened_until_passing(classes, whole)
        return classes

    def recoding(self, classes: Integers) -> Recoding:
        return labelled(self.table, self.axes, classes, self.required.k, self.earlier)

    def _cut(self, part: _Part, rows: Codes) -> Integers:
        k, averaged = self.required.k, self.averaged
        by_weight = self.table.person is None and not self.required.about_values
        is_one_mean = len(self.axes) == len(averaged) == 1 and not averaged[0].values.has_nulls()
        if by_weight and is_one_mean and self.earlier is None:
            return microaggregation.least_squares_runs(part.space, k)
        cut = mondrian.partition(rows, np.array([len(rows)]), part.space, k, part.test)
        if not (averaged and len(rows)):
            return cut
        missing = [
            axis.values.is_null().to_numpy()[leaves]
            for axis, leaves in zip(self.axes.values(), self.leaves[part.order].T, strict=True)
            if axis.kind == mondrian.MEAN
        ]
        return microaggregation.refined(
            cut, part.space, np.column_stack(missing), k, part.test, by_weight=by_weight
        )

    def _widened_until_passing(self, cut: Integers, whole: _Part) -> Integers:
        """The classes of `cut`, widened until they also pass as they are written.

        Two classes may get the same labels. They are then one, which can fail if people have several rows.
        Classes with near numbers are alike, so those that fail take in their neighbours, twice as many each
        time. At worst this ends with the whole table, which passes.
        """
        blocks = classes = cut
        while blocks.any():
            written = self.recoding(classes).labels.values()
            alike = group_numbers([coded(text).codes for text in written], len(cut))
            failed = whole.order[whole.failing(self.required.k, alike)]
            if not len(failed):
                break
            blocks = blocks // 2
            widened = np.isin(blocks, blocks[failed])
            classes = group_numbers([blocks, np.where(widened, 0, classes + 1)], len(cut))
        return classes


def local_recoding(
    table: Tally,
    hierarchies: Mapping[str, Hierarchy],
    references: Mapping[str, Distribution],
    required: Requirements,
    *,
    metric: Metric,
    style: Labels,
    steering: Steering = UNSTEERED,
    earlier: Placement | None = None,
) -> Recoding:
    """Recode a table that passes as one class. Of two ways to form the classes, the metric chooses.

    One cuts the whole table. The other first sets aside the rows whose own class already passes, which
    need no generalisation; it is usually better, unless l or t has need of those rows elsewhere.
    Means start from the whole table, and are then improved by `microaggregation`.

    An `earlier` class is never split: whoever joined the two deliveries would tell its parts apart. So it
    counts as one point. If it still passes it is set aside, unless the other rows cannot pass without it.
    """
    axes, leaves, points = _placed(table, hierarchies, style, steering)
    if earlier is not None:
        leaves, points = _as_points(leaves, points, earlier.classes)
    task = _Task(table, axes, references, required, leaves, points, earlier)
    whole = task.part(np.arange(len(points)))
    failing = whole.failing(required.k)
    can_set_aside = whole.passes(failing, required.k)
    if earlier is not None and len(failing):
        part = task.part(whole.order[failing]) if can_set_aside else whole
        return task.recoding(task.classes(part, part.everyone, whole))

    attempts = [failing] if can_set_aside else []
    # Setting rows aside would average a rare value with other rare ones, across the common values between.
    has_gaps = any(after_gaps(axis.values).any() for axis in axes.values() if axis.kind == mondrian.RANGE)
    if len(failing) and task.averaged:
        attempts = [whole.everyone]
    elif len(failing) and (required.about_values or has_gaps or not can_set_aside):
        attempts.append(whole.everyone)
    outcomes = []
    for rows in attempts:
        classes = task.classes(whole, rows, whole)
        recoding = task.recoding(classes)
        outcomes.append((_score(axes, recoding, classes, table.counts, metric), recoding))
    return min(outcomes, key=lambda outcome: outcome[0])[1]


def sampled_recoder(
    table: Tally,
    hierarchies: Mapping[str, Hierarchy],
    references: Mapping[str, Distribution],
    required: Requirements,
    *,
    style: Labels,
    steering: Steering,
    rows: int,
) -> Callable[[int], tuple[Tally, Recoding]]:
    """For any k, about so many `rows` of the table and roughly how `local_recoding` would recode them.

    A sample of rows would lose far more detail than the table, since its rows lie further apart. So the first
    cuts are made once, on the whole table, and only a sample of the parts is cut further. Means are not
    improved by exchanges, so the real recoding is a little better.
    """
    axes, leaves, points = _placed(table, hierarchies, style, steering)
    task = _Task(table, axes, references, required, leaves, points, None)
    whole, stride = task.part(np.arange(len(points))), -(-len(points) // rows)

    @cache
    def parts(people: int) -> Integers:
        if stride == 1:
            return np.zeros(len(points), np.int64)
        cut: Integers = mondrian.partition(
            whole.everyone, np.array([len(points)]), whole.space, people, whole.test
        )
        return cut

    def recoded(k: int) -> tuple[Tally, Recoding]:
        part_of = parts(max(_PEOPLE_IN_A_PART, k))
        sampled = whole.everyone[part_of % stride == part_of.max() % stride // 2]
        own = whole.order[sampled]
        sample = replace(table, frame=table.frame[own], counts=table.counts[own], crowds=None)
        sample_axes = {name: replace(axis, leaves=axis.leaves[own]) for name, axis in axes.items()}
        attempts = [sampled] if task.averaged else [sampled, np.intersect1d(sampled, whole.failing(k))]
        outcomes = []
        for chosen in (each for each in attempts if each is sampled or whole.passes(each, k)):
            ranked = chosen[np.argsort(part_of[chosen], kind="stable")]
            stops = np.cumsum(np.unique(part_of[ranked], return_counts=True)[1])
            cut = mondrian.partition(ranked, stops, whole.space, k, whole.test)[sampled]
            classes = group_numbers([cut + 1, np.where(cut < 0, points[own], 0)], len(cut))
            recoding = labelled(sample, sample_axes, classes, k)
            outcomes.append((_score(sample_axes, recoding, classes, sample.counts, Metric.LOSS), recoding))
        return sample, min(outcomes, key=lambda outcome: outcome[0])[1]

    return recoded


def _placed(
    table: Tally, hierarchies: Mapping[str, Hierarchy], style: Labels, steering: Steering
) -> tuple[dict[str, Axis], Integers, Integers]:
    """The axes, each row's leaf on each, and a number that equal rows share."""
    axes = {
        name: axis_of(table, name, hierarchies[name], style, float(steering.weight(name)))
        for name in table.qi
    }
    leaves = np.column_stack([axis.leaves for axis in axes.values()])
    return axes, leaves, group_numbers(list(leaves.T), len(leaves))


def _as_points(leaves: Integers, points: Integers, earlier: Integers) -> tuple[Integers, Integers]:
    """Leaves and points in which each earlier class is one point, at its median in every column."""
    groups = group_numbers([earlier - NO_CLASS, np.where(earlier == NO_CLASS, points, 0)], len(points))
    sizes = np.bincount(groups)
    middles = np.cumsum(sizes) - sizes + sizes // 2
    medians = [column[np.lexsort([column, groups])[middles]][groups] for column in leaves.T]
    return np.column_stack(medians), group_numbers([*medians, groups], len(points))


def _score(
    axes: Mapping[str, Axis], recoding: Recoding, classes: Integers, counts: Integers, metric: Metric
) -> float:
    if metric is Metric.DISCERNIBILITY:
        return float((sums(classes, counts) ** 2).sum())
    score = 0.0
    for name, axis in axes.items():
        costs = recoding.costs[name]
        if axis.kind == mondrian.RANGE and (gaps := after_gaps(axis.values)).any():
            sides = np.cumsum(gaps, dtype=np.int64)[axis.leaves]
            pairs = examples(group_numbers([classes, sides], len(classes)))
            costs = costs + np.bincount(classes[pairs])[classes] - 1
        score += np.log1p(axis.weight * costs @ counts / counts.sum())
    return float(score)
