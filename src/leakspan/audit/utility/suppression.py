"""Who is missing from a release, worked out from the two tables alone, though the release is shuffled."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.hierarchy import HierarchySource
from leakspan.anonymise.tally import coded, group_numbers
from leakspan.audit.utility.reading import Axis, covers
from leakspan.core.arrays import Floats

_GROUPS_LISTED = 10


@dataclass(frozen=True)
class SuppressedGroup:
    """Of the original's `rows` with this `value` in this `column`, so many were `suppressed`."""

    column: str
    value: str | None
    rows: int
    suppressed: int


def suppressed_groups(
    axes: Mapping[str, Axis], release: pl.DataFrame, hierarchies: Mapping[str, HierarchySource]
) -> tuple[SuppressedGroup, ...] | None:
    """The groups that lost most beyond their share. None if the release's rows are not the original's."""
    gone = _gone(axes, release, hierarchies)
    if gone is None:
        return None
    ranked = []
    for name, axis in axes.items():
        bins = axis.bins[axis.column.codes]
        rows, lost = np.bincount(bins), np.rint(np.bincount(bins, gone))
        expected = rows * gone.mean()
        for place in np.flatnonzero(lost > expected):
            value = None if place == axis.missing else axis.names[place]
            excess = (lost[place] - expected[place]) / np.sqrt(expected[place])
            ranked.append((excess, SuppressedGroup(name, value, int(rows[place]), int(lost[place]))))
    ranked.sort(key=lambda pair: -pair[0])
    return tuple(group for _, group in ranked[:_GROUPS_LISTED])


def _gone(
    axes: Mapping[str, Axis], release: pl.DataFrame, hierarchies: Mapping[str, HierarchySource]
) -> Floats | None:
    """For each original row, the share of its like that the release lacks: 0 or 1 if whole classes went.

    Rows are alike if they get the same labels, in the columns whose labels do not overlap.
    """
    keys = []
    for name, axis in axes.items():
        if name not in release.columns:
            continue
        written = coded(release[name])
        covered = covers(axis, written, hierarchies.get(name))
        sizes = [len(values) for values in covered]
        if min(sizes) and np.bincount(values := np.concatenate(covered)).max() == 1:
            label_of = np.full(len(axis.bins), len(covered))
            label_of[values] = np.repeat(np.arange(len(covered)), sizes)
            keys.append(np.append(label_of[axis.column.codes], written.codes))
    if not keys:
        return None
    groups = group_numbers(keys, len(keys[0]))
    own = groups[: -release.height]
    before, after = (np.bincount(part, minlength=groups.max() + 1) for part in (own, groups[len(own) :]))
    return None if (after > before).any() else 1 - after[own] / before[own]
