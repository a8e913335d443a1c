"""The distribution P of a sensitive column over the whole input, against which t is measured."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.models import Distance
from leakspan.anonymise.tally import Tally, positions
from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables.cells import as_text

_log = logging.getLogger("leakspan")

# Not "none", which is often an answer.
_LIKE_MISSING = ("?", "-", "--", ".", "na", "n/a", "n.a.", "null", "nan", "missing", "unknown", "inconnu")


@dataclass(frozen=True)
class Distribution:
    """The distribution of one sensitive column over a table.

    - `values`: the distinct values, ascending for the ordered distance. Missing is among them, as None, only
      when it was asked to count as one.
    - `counts`: how many people have each value.
    - `merges`: for the hierarchical distance, the number of each value's label at every level between the
      leaves and the root.
    - `people`: how many have a value that counts; fewer than the sum of `counts` if some hold several. It is
      None in what 0.1.0 stored, and that sum is then used.
    """

    values: tuple[str | None, ...]
    counts: tuple[int, ...]
    merges: tuple[tuple[int, ...], ...] = ()
    people: int | None = None

    @property
    def shares(self) -> Floats:
        counts = np.array(self.counts, np.float64)
        return counts / max(sum(self.counts), 1)

    @property
    def prevalence(self) -> Floats:
        """The share of the people who hold each value. Unlike `shares`, these may add up to more than 1."""
        return np.array(self.counts) / self.people if self.people else self.shares

    @property
    def levels(self) -> Integers:
        """The group of each value at each level below the root."""
        return np.array([range(len(self.values)), *self.merges], np.int64)

    def codes(self, table: Tally, name: str) -> Integers:
        """The position of each distinct row's value; -1 for a missing one that does not count."""
        column = table.columns[name]
        text = as_text(column.values)
        found = positions(text, pl.Series(self.values, dtype=pl.String))
        unknown = text.filter(found < 0).drop_nulls()
        if len(unknown):
            raise InputError(
                f"{name!r} holds {unknown[0]!r}, which the original table does not. "
                "Give the table that this one was made from."
            )
        return found[column.codes]


def distributions(
    table: Tally, distance: Distance, hierarchies: Mapping[str, Hierarchy], *, count_missing: bool
) -> dict[str, Distribution]:
    """P for each sensitive column. A hierarchy gives text its order, and any values their labels."""
    return {
        name: _distribution(table, name, distance, hierarchies.get(name), count_missing)
        for name in table.sensitive
    }


def warn_of_missing_codes(table: Tally) -> None:
    """Warn of codes for "not known". Counted as a value, one makes {flu, flu, ?} look diverse."""
    for name in table.sensitive:
        values = table.columns[name].values
        if values.dtype != pl.String:
            continue
        for code in values.filter(values.str.to_lowercase().is_in(_LIKE_MISSING)):
            _log.warning(
                "%r holds %r, which counts as a value in l and t. If it means that none is known, "
                'write missing = ["%s"] for that column in a schema, and take it out of its values.',
                *(name, code, code),
            )


def _distribution(
    table: Tally, name: str, distance: Distance, hierarchy: Hierarchy | None, count_missing: bool
) -> Distribution:
    column = table.columns[name]
    values = column.values if count_missing else column.values.drop_nulls()
    counts = table.people_in(column.codes)[: len(values)]
    people = table.people_among(column.codes < len(values))
    if distance is Distance.ORDERED and values.dtype == pl.String:
        if hierarchy is None:
            raise InputError(
                f"The ordered distance needs an order, and {name!r} holds text. Give a hierarchy that lists "
                "its values in order, or use the equal distance. If they are numbers, check "
                f"{option('decimal')}."
            )
        order = np.argsort(hierarchy.leaves_of(values))
        values, counts = values.gather(order), counts[order]
    merges = []
    if distance is Distance.HIERARCHICAL and hierarchy is not None:
        below_root = hierarchy.groups[1 : -1 if hierarchy.has_root else None]
        leaves = hierarchy.leaves_of(values)
        merges = [np.unique(level.codes[leaves], return_inverse=True)[1] for level in below_root]
    return Distribution(
        tuple(as_text(values)),
        tuple(counts.tolist()),
        tuple(tuple(level.tolist()) for level in merges),
        people,
    )
