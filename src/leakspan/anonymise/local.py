"""Local recoding: each class is generalised only as far as its own rows need. No row is suppressed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import polars as pl

from leakspan.anonymise import labels, microaggregation, mondrian
from leakspan.anonymise.bands import is_whole
from leakspan.anonymise.compiled import Codes
from leakspan.anonymise.distributions import Distribution
from leakspan.anonymise.diversity import scratch_for, value_test
from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.models import Labels, Metric, Requirements
from leakspan.anonymise.pooling import pooled
from leakspan.anonymise.recoding import Recoding
from leakspan.anonymise.steering import UNSTEERED, Steering
from leakspan.anonymise.tally import Flags, Tally, coded, examples, group_numbers, sums
from leakspan.core.arrays import Floats, Integers
from leakspan.tables.cells import as_text

_EXTRA_MEAN_DECIMALS = 2
# A gap spans a quarter of the column's range, and is several times its usual step.
_GAP_SHARE, _GAP_STEPS = 0.25, 4


@dataclass(frozen=True, eq=False)
class _Axis:
    """One quasi-identifier. `tree` has its leaves in order and one root; `leaves` places each row in it."""

    kind: int
    values: pl.Series
    tree: Hierarchy
    leaves: Integers
    weight: float


def local_recoding(
    table: Tally,
    hierarchies: Mapping[str, Hierarchy],
    references: Mapping[str, Distribution],
    required: Requirements,
    *,
    metric: Metric,
    style: Labels,
    steering: Steering = UNSTEERED,
) -> Recoding:
    """Recode a table that passes as one class. Of two ways to form the classes, the metric chooses.

    One cuts the whole table. The other first sets aside the rows whose own class already passes, which
    need no generalisation; it is usually better, unless l or t has need of those rows elsewhere.
    Means start from the whole table, and are then improved by `microaggregation`.
    """
    axes = {
        name: _axis(table, name, hierarchies[name], style, float(steering.weight(name))) for name in table.qi
    }
    points = group_numbers([axis.leaves for axis in axes.values()], table.frame.height)
    persons = [] if table.person is None else [table.columns[table.person].codes]
    order = np.argsort(group_numbers([*persons, points], len(points)), kind="stable")
    space = _space(list(axes.values()), points, table.counts, persons, order)
    test = value_test(table, references, required, order)

    everyone = np.arange(len(order), dtype=np.uint32)
    failing_rows = everyone[~mondrian.passing_points(space, required.k, test)]
    can_set_aside = not len(failing_rows) or mondrian.passes(
        failing_rows, space, required.k, test, scratch_for(test)
    )
    attempts = [failing_rows] if can_set_aside else []
    # Setting rows aside would average a rare value with other rare ones, across the common values between.
    has_gaps = any(_after_gaps(axis.values).any() for axis in axes.values() if axis.kind == mondrian.RANGE)
    averaged = [axis for axis in axes.values() if axis.kind == mondrian.MEAN]
    if len(failing_rows) and averaged:
        attempts = [everyone]
    elif len(failing_rows) and (required.about_values or has_gaps or not can_set_aside):
        attempts.append(everyone)

    def classes_of(rows: Codes) -> Integers:
        by_weight = table.person is None and not required.about_values
        if by_weight and len(axes) == len(averaged) == 1 and not averaged[0].values.has_nulls():
            return microaggregation.least_squares_runs(space, required.k)
        cut = mondrian.partition(rows, np.array([len(rows)]), space, required.k, test)
        if not (averaged and len(rows)):
            return cut
        missing = np.column_stack([axis.values.is_null().to_numpy()[axis.leaves[order]] for axis in averaged])
        return microaggregation.refined(cut, space, missing, required.k, test, by_weight=by_weight)

    def failing(classes: Integers) -> Flags:
        found = np.empty(len(order), np.bool_)
        found[order] = ~mondrian.passing_points(space._replace(points=classes[order]), required.k, test)
        return found

    outcomes = []
    for rows in attempts:
        cut = np.empty(len(order), np.int64)
        cut[order] = classes_of(rows)
        classes = group_numbers([cut + 1, np.where(cut < 0, points, 0)], len(cut))
        if table.person is not None and required.about_values:
            classes = _widened_until_passing(table, axes, classes, required.k, failing)
        recoding = _recoding(table, axes, classes, required.k)
        outcomes.append((_score(axes, recoding, classes, table.counts, metric), recoding))
    return min(outcomes, key=lambda outcome: outcome[0])[1]


def _widened_until_passing(
    table: Tally, axes: Mapping[str, _Axis], cut: Integers, k: int, failing: Callable[[Integers], Flags]
) -> Integers:
    """The classes of `cut`, widened until they also pass as they are written.

    Two classes may get the same labels. They are then one, which can fail if people have several rows.
    Classes with near numbers are alike, so those that fail take in their neighbours, twice as many each
    time. At worst this ends with the whole table, which passes.
    """
    blocks = classes = cut
    while blocks.any():
        written = _recoding(table, axes, classes, k).labels.values()
        failed = failing(group_numbers([coded(text).codes for text in written], len(cut)))
        if not failed.any():
            break
        blocks = blocks // 2
        widened = np.isin(blocks, blocks[failed])
        classes = group_numbers([blocks, np.where(widened, 0, classes + 1)], len(cut))
    return classes


def _axis(table: Tally, name: str, hierarchy: Hierarchy, style: Labels, weight: float) -> _Axis:
    column = table.columns[name]
    if style is not Labels.HIERARCHY and column.values.dtype != pl.String:
        # Missing values get a branch of their own, as does each side of a gap, so that cuts are tried there.
        gaps = np.cumsum(_after_gaps(column.values))
        sides = pl.Series(np.where(column.values.is_null().to_numpy(), -1, gaps)).cast(pl.String)
        tree = _rooted([as_text(column.values), sides])
        averaged = style is Labels.MEANS and column.values.dtype.is_numeric()
        return _Axis(mondrian.MEAN if averaged else mondrian.RANGE, column.values, tree, column.codes, weight)
    places = hierarchy.leaves_of(column.values)
    shown = np.arange(hierarchy.leaves) if style is Labels.HIERARCHY else places
    ranked = shown[np.lexsort([level.codes[shown] for level in hierarchy.groups])]
    ranks = np.zeros(hierarchy.leaves, np.int64)
    ranks[ranked] = np.arange(len(ranked))
    tree = _rooted([level.gather(ranked) for level in hierarchy.levels])
    kind = mondrian.ANCESTOR if style is Labels.HIERARCHY else mondrian.SET
    return _Axis(kind, tree.levels[0], tree, ranks[places][column.codes], weight)


def _after_gaps(values: pl.Series) -> Flags:
    """Which of the ascending numbers or dates come just after a gap."""
    known = values.drop_nulls().to_physical().cast(pl.Float64).to_numpy() / 2
    found = np.zeros(len(values), np.bool_)
    if len(known) > 2:
        steps = np.diff(known)
        found[1 : len(known)] = (steps > _GAP_SHARE * steps.sum()) & (steps / _GAP_STEPS > np.median(steps))
    return found


def _rooted(levels: Sequence[pl.Series]) -> Hierarchy:
    return Hierarchy((*levels, pl.repeat(labels.ROOT, len(levels[0]), eager=True)))


def _space(
    axes: Sequence[_Axis], points: Integers, counts: Integers, persons: Sequence[Integers], order: Integers
) -> mondrian.Space:
    offsets = np.cumsum([0, *(axis.tree.leaves for axis in axes[:-1])])
    levels = np.arange(max(axis.tree.top for axis in axes) + 1)

    def side_by_side(parts: Sequence[Integers]) -> Codes:
        padded = [part[np.minimum(levels, len(part) - 1)] for part in parts]
        return np.ascontiguousarray(np.hstack(padded), np.uint32)

    return mondrian.Space(
        leaves=(np.column_stack([axis.leaves[order] for axis in axes]) + offsets).astype(np.uint32),
        points=points[order],
        weights=counts[order],
        persons=(persons[0][order] if persons else np.zeros(0)).astype(np.uint32),
        kinds=np.array([axis.kind for axis in axes]),
        unit_costs=np.array([axis.weight / max(axis.tree.leaves - 1, 1) for axis in axes]),
        labels=side_by_side([np.array([level.codes for level in axis.tree.groups]) for axis in axes]),
        spans=side_by_side([axis.tree.spans for axis in axes]),
        scores=np.concatenate(
            [_places(axis) if axis.kind == mondrian.RANGE else _standardised(axis, counts) for axis in axes]
        ),
    )


def _places(axis: _Axis) -> Floats:
    """The ranks of a column of ranges. To span a gap costs as much as to span all the values."""
    return np.arange(axis.tree.leaves) + float(axis.tree.leaves) * np.cumsum(_after_gaps(axis.values))


def _standardised(axis: _Axis, counts: Integers) -> Floats:
    """The values of a column of means, in standard deviations from their mean. Missing is at the mean."""
    scores = np.zeros(axis.tree.leaves)
    known = axis.values.drop_nulls()
    if axis.kind == mondrian.MEAN and len(known) > 1:
        numbers, rows = known.cast(pl.Float64).to_numpy(), sums(axis.leaves, counts)[: len(known)]
        # Scaled down first, so that the squares cannot overflow.
        numbers = numbers / np.abs(numbers).max()
        centred = numbers - np.average(numbers, weights=rows)
        scores[: len(known)] = centred / (np.sqrt(np.average(centred**2, weights=rows)) or 1)
    weighted: Floats = scores * np.sqrt(axis.weight)
    return weighted


def _score(
    axes: Mapping[str, _Axis], recoding: Recoding, classes: Integers, counts: Integers, metric: Metric
) -> float:
    if metric is Metric.DISCERNIBILITY:
        return float((sums(classes, counts) ** 2).sum())
    score = 0.0
    for name, axis in axes.items():
        costs = recoding.costs[name]
        if axis.kind == mondrian.RANGE and (gaps := _after_gaps(axis.values)).any():
            sides = np.cumsum(gaps, dtype=np.int64)[axis.leaves]
            pairs = examples(group_numbers([classes, sides], len(classes)))
            costs = costs + np.bincount(classes[pairs])[classes] - 1
        score += np.log1p(axis.weight * costs @ counts / counts.sum())
    return float(score)


def _recoding(table: Tally, axes: Mapping[str, _Axis], classes: Integers, k: int) -> Recoding:
    written, costs = {}, {}
    for name, axis in axes.items():
        pairs = np.unique(classes * axis.tree.leaves + axis.leaves)
        owners, leaves = np.divmod(pairs, axis.tree.leaves)
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        if axis.kind == mondrian.ANCESTOR:
            text, spans = _ancestors(axis.tree, leaves, starts)
        elif axis.kind == mondrian.SET:
            text, spans = _sets(axis.values, leaves, starts)
        else:
            text, spans = _ranges(axis.values, leaves, starts)
        if axis.kind == mondrian.MEAN:
            text = _means(axis, classes, table, k)
        written[name] = text.gather(classes).alias(name) if spans.any() else table.frame[name]
        costs[name] = spans[classes] / max(axis.tree.leaves - 1, 1)
    return Recoding(written, np.ones(len(classes), np.bool_), costs)


def _ancestors(tree: Hierarchy, leaves: Integers, starts: Integers) -> tuple[pl.Series, Integers]:
    """The lowest label common to each class, whose `leaves` begin at `starts`, and its other leaves."""
    first, last = leaves[starts], np.maximum.reduceat(leaves, starts)
    level = np.argmax([group.codes[first] == group.codes[last] for group in tree.groups], axis=0)
    return pl.concat(tree.levels).gather(level * tree.leaves + first), tree.spans[level, first]


def _sets(values: pl.Series, leaves: Integers, starts: Integers) -> tuple[pl.Series, Integers]:
    names, flat = values.to_list(), leaves.tolist()
    held = [tuple(flat[start:stop]) for start, stop in zip(starts, [*starts[1:], len(flat)], strict=True)]

    def label(members: tuple[int, ...]) -> str | None:
        if len(members) == 1:
            return names[members[0]]  # type: ignore[no-any-return]
        return labels.ROOT if len(members) == len(names) else labels.set_of(names[leaf] for leaf in members)

    text = {members: label(members) for members in set(held)}
    return pl.Series([text[members] for members in held], dtype=pl.String), np.diff([*starts, len(flat)]) - 1


def _ranges(values: pl.Series, leaves: Integers, starts: Integers) -> tuple[pl.Series, Integers]:
    known = values.drop_nulls()
    first = leaves[starts]
    last = np.maximum.reduceat(np.where(leaves < len(known), leaves, -1), starts)
    has_missing = np.maximum.reduceat(leaves, starts) == len(known)
    numeric = known.dtype.is_numeric()
    whole = numeric and is_whole(known)
    ends = (known if numeric else known.cast(pl.Date)).to_list()

    def label(low: int, high: int, with_missing: bool) -> str | None:
        if high < 0:
            return None
        text = (
            labels.closed(ends[low], ends[high], whole=whole)
            if numeric
            else labels.closed_dates(ends[low], ends[high])
        )
        return labels.set_of([text, None]) if with_missing else text

    boxes = list(zip(first.tolist(), last.tolist(), has_missing.tolist(), strict=True))
    text = {box: label(*box) for box in set(boxes)}
    spans = np.where(last < 0, 0, last - first + has_missing)
    return pl.Series([text[box] for box in boxes], dtype=pl.String), spans


def _means(axis: _Axis, classes: Integers, table: Tally, k: int) -> pl.Series:
    """Microaggregation. The mean is that of the values present, and every row of the class takes it."""
    numbers: Floats = axis.values.cast(pl.Float64).to_numpy()[axis.leaves]
    persons = None if table.person is None else table.columns[table.person].codes
    numbers = pooled(numbers, classes, table.counts, persons, k)
    weights = np.where(np.isnan(numbers), 0, table.counts)
    totals = pl.Series(np.bincount(classes, np.nan_to_num(numbers) * weights))
    means = (totals / pl.Series(np.bincount(classes, weights))).fill_nan(None)
    return means.round(decimal_places(axis.values) + _EXTRA_MEAN_DECIMALS)


def decimal_places(numbers: pl.Series) -> int:
    """The most digits that any of the numbers has after its decimal mark."""
    exponents = (Decimal(text).as_tuple().exponent for text in as_text(numbers.drop_nulls().unique()))
    return max((-int(exponent) for exponent in exponents if int(exponent) < 0), default=0)
