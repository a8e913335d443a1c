"""The quasi-identifiers as local recoding sees them: each an axis, and together a space to cut."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise import labels, mondrian
from leakspan.anonymise.compiled import Codes
from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.models import Labels
from leakspan.anonymise.tally import Flags, Tally, sums
from leakspan.core.arrays import Floats, Integers
from leakspan.tables.cells import as_text

# A gap spans a quarter of the column's range, and is several times its usual step.
_GAP_SHARE, _GAP_STEPS = 0.25, 4


@dataclass(frozen=True, eq=False)
class Axis:
    """One quasi-identifier. `tree` has its leaves in order and one root; `leaves` places each row in it."""

    kind: int
    values: pl.Series
    tree: Hierarchy
    leaves: Integers
    weight: float


def axis_of(table: Tally, name: str, hierarchy: Hierarchy, style: Labels, weight: float) -> Axis:
    column = table.columns[name]
    if style is not Labels.HIERARCHY and column.values.dtype != pl.String:
        # Missing values get a branch of their own, as does each side of a gap, so that cuts are tried there.
        gaps = np.cumsum(after_gaps(column.values))
        sides = pl.Series(np.where(column.values.is_null().to_numpy(), -1, gaps)).cast(pl.String)
        tree = _rooted([as_text(column.values), sides])
        averaged = style is Labels.MEANS and column.values.dtype.is_numeric()
        return Axis(mondrian.MEAN if averaged else mondrian.RANGE, column.values, tree, column.codes, weight)
    places = hierarchy.leaves_of(column.values)
    shown = np.arange(hierarchy.leaves) if style is Labels.HIERARCHY else places
    ranked = shown[np.lexsort([level.codes[shown] for level in hierarchy.groups])]
    ranks = np.zeros(hierarchy.leaves, np.int64)
    ranks[ranked] = np.arange(len(ranked))
    tree = _rooted([level.gather(ranked) for level in hierarchy.levels])
    kind = mondrian.ANCESTOR if style is Labels.HIERARCHY else mondrian.SET
    return Axis(kind, tree.levels[0], tree, ranks[places][column.codes], weight)


def after_gaps(values: pl.Series) -> Flags:
    """Which of the ascending numbers or dates come just after a gap."""
    known = values.drop_nulls().to_physical().cast(pl.Float64).to_numpy() / 2
    found = np.zeros(len(values), np.bool_)
    if len(known) > 2:
        steps = np.diff(known)
        found[1 : len(known)] = (steps > _GAP_SHARE * steps.sum()) & (steps / _GAP_STEPS > np.median(steps))
    return found


def _rooted(levels: Sequence[pl.Series]) -> Hierarchy:
    return Hierarchy((*levels, pl.repeat(labels.ROOT, len(levels[0]), eager=True)))


def space_of(
    axes: Sequence[Axis],
    counts: Integers,
    order: Integers,
    leaves: Integers,
    points: Integers,
    persons: Integers,
) -> mondrian.Space:
    """The tally's rows that `order` lists. `leaves`, `points` and `persons` are those of these rows."""
    offsets = np.cumsum([0, *(axis.tree.leaves for axis in axes[:-1])])
    levels = np.arange(max(axis.tree.top for axis in axes) + 1)

    def side_by_side(parts: Sequence[Integers]) -> Codes:
        padded = [part[np.minimum(levels, len(part) - 1)] for part in parts]
        return np.ascontiguousarray(np.hstack(padded), np.uint32)

    return mondrian.Space(
        leaves=(leaves + offsets).astype(np.uint32),
        points=points,
        weights=counts[order],
        persons=persons.astype(np.uint32),
        kinds=np.array([axis.kind for axis in axes]),
        unit_costs=np.array([axis.weight / max(axis.tree.leaves - 1, 1) for axis in axes]),
        labels=side_by_side([np.array([level.codes for level in axis.tree.groups]) for axis in axes]),
        spans=side_by_side([axis.tree.spans for axis in axes]),
        scores=np.concatenate(
            [_places(axis) if axis.kind == mondrian.RANGE else _standardised(axis, counts) for axis in axes]
        ),
    )


def _places(axis: Axis) -> Floats:
    """The ranks of a column of ranges. To span a gap costs as much as to span all the values."""
    return np.arange(axis.tree.leaves) + float(axis.tree.leaves) * np.cumsum(after_gaps(axis.values))


def _standardised(axis: Axis, counts: Integers) -> Floats:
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
