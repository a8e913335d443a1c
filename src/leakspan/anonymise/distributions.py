"""The distribution P of a sensitive column over the whole input, against which t is measured."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.labels import members_of
from leakspan.anonymise.models import Distance
from leakspan.anonymise.tally import Tally, positions
from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables.cells import as_text
from leakspan.tables.detection.vocabulary import is_like_missing
from leakspan.tables.folding import folded
from leakspan.tables.schema import Schema

_log = logging.getLogger("leakspan")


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
        """The position of each distinct row's value; -1 for a missing one that does not count.

        Words that are not among the `values` are another spelling of one, or say that none is known.
        """
        column = table.columns[name]
        text = as_text(column.values)
        found = positions(text, pl.Series(self.values, dtype=pl.String))
        strays = np.flatnonzero((found < 0) & (text.is_not_null()).to_numpy())
        if len(strays):
            places = {
                meaning_of(value): place for place, value in enumerate(self.values) if value is not None
            }
            found[strays] = [places.get(meaning_of(stray), -1) for stray in text.gather(strays)]
            if len(unknown := strays[(found[strays] < 0) & ~_says_nothing(text).to_numpy()[strays]]):
                raise InputError(
                    f"{name!r} holds {text[int(unknown[0])]!r}, which the original table does not. "
                    "Give the table that this one was made from."
                )
        return found[column.codes]


def distributions(
    table: Tally,
    distance: Distance,
    hierarchies: Mapping[str, Hierarchy],
    *,
    count_missing: bool,
    schema: Schema | None = None,
) -> dict[str, Distribution]:
    """P for each sensitive column. A hierarchy gives text its order, and any values their labels.

    {HIV, hiv, ?} tells as much as {HIV}. So spellings that fold alike are one value, and words for "not
    known" are none, unless the `schema` lists them.
    """
    return {
        name: _distribution(
            table, name, distance, hierarchies.get(name), count_missing, _listed(schema, name)
        )
        for name in table.sensitive
    }


def warn_of_missing_codes(table: Tally, schema: Schema | None = None) -> None:
    """Warn of codes for "not known" that the schema lists as values: they make {flu, flu, ?} look diverse."""
    for name in table.sensitive:
        values = as_text(table.columns[name].values)
        for code in values.filter(is_like_missing(values) & values.is_in(_listed(schema, name))):
            _log.warning(
                "%r holds %r, which counts as a value in l and t. If it means that none is known, "
                'write missing = ["%s"] for that column in the schema, and take it out of its values.',
                *(name, code, code),
            )


def _listed(schema: Schema | None, name: str) -> list[str]:
    return list(schema.columns[name].values or ()) if schema is not None and name in schema.columns else []


def meaning_of(text: str) -> str:
    """Codes without a letter are left alone: in ICD-9, 250.0 is not 250.00."""
    return folded(text) if any(map(str.isalpha, text)) else text


def _says_nothing(values: pl.Series) -> pl.Series:
    """Words for "not known", and groups of nothing else, such as {?|unknown}."""
    groups = [
        value
        for value in values.filter(values.str.starts_with("{"))
        if (members := members_of(value)) and is_like_missing(pl.Series(members)).all()
    ]
    return is_like_missing(values) | values.is_in(groups).fill_null(False)


def _counted(values: pl.Series, count_missing: bool, listed: list[str]) -> pl.Series:
    """The values that count, with one spelling for each."""
    if not count_missing:
        values = values.drop_nulls()
    if values.dtype != pl.String:
        return values
    if not count_missing:
        values = values.filter(~_says_nothing(values) | values.is_in(listed))
    stated = set(listed)
    seen = {meaning_of(value) for value in values if value in stated}
    is_first = []
    for value in values:
        meaning = None if value is None or value in stated else meaning_of(value)
        is_first.append(meaning is None or meaning not in seen)
        seen.add(meaning or "")
    return values.filter(pl.Series(is_first, dtype=pl.Boolean))


def _distribution(
    table: Tally,
    name: str,
    distance: Distance,
    hierarchy: Hierarchy | None,
    count_missing: bool,
    listed: list[str],
) -> Distribution:
    values = _counted(table.columns[name].values, count_missing, listed)
    codes = Distribution(tuple(as_text(values)), ()).codes(table, name)
    counts, people = table.people_in(codes[codes >= 0], codes >= 0), table.people_among(codes >= 0)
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
