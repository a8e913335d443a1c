"""From a table's columns to a model's inputs.

The layout comes from the schema alone, and each row is encoded by itself. A missing, unreadable or unlisted
cell gives zeros, which for a number is its mean.
"""

import itertools
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables.schema import Column, ColumnType, Role, Schema
from leakspan.training import limits

_BUCKETS = 100
_MOST_DEVIATIONS = 6
_DAYS_FROM_1900_TO_2100 = (-25_567.0, 47_482.0)


@dataclass(frozen=True)
class Scaled:
    """A number, or a date in days from 1970. It is clamped to [low, high], then becomes (x − mean)/scale."""

    column: str
    low: float
    high: float
    mean: float
    scale: float
    kind: Literal["scaled"] = "scaled"

    @property
    def names(self) -> tuple[str, ...]:
        return (self.column,)

    def standardised(self, mean: float, scale: float) -> "Scaled":
        """With this mean and scale, and clamped so that an outlier cannot dominate its row's gradient."""
        reach = _MOST_DEVIATIONS * scale
        return Scaled(self.column, max(self.low, mean - reach), min(self.high, mean + reach), mean, scale)

    def clamped(self, cells: pl.Series) -> Floats:
        """The values within the bounds, and NaN for a missing one."""
        return cells.to_physical().cast(pl.Float64).clip(self.low, self.high).to_numpy()

    def fill(self, block: Floats, cells: pl.Series) -> None:
        block[:, 0] = np.nan_to_num((self.clamped(cells) - self.mean) / self.scale)


@dataclass(frozen=True)
class OneHot:
    """One input for each listed value."""

    column: str
    values: tuple[str, ...]
    kind: Literal["one-hot"] = "one-hot"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={value}" for value in self.values)

    def fill(self, block: Floats, cells: pl.Series) -> None:
        _mark(block, cells, {value: place for place, value in enumerate(self.values)}.get)


@dataclass(frozen=True)
class Bucketed:
    """One input for each of 100 fixed buckets, where no list of values is public.

    A postcode's bucket is its first two digits: in France, the department. Anything else is hashed.
    """

    column: str
    postcode: bool
    kind: Literal["bucketed"] = "bucketed"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}#{bucket:02}" for bucket in range(_BUCKETS))

    def fill(self, block: Floats, cells: pl.Series) -> None:
        _mark(block, cells, self._bucket)

    def _bucket(self, value: str) -> int:
        key = value[:2].upper() if self.postcode else value
        if self.postcode and key.isascii() and key.isdigit():
            return int(key)
        return zlib.crc32(key.encode()) % _BUCKETS


Feature: TypeAlias = Scaled | OneHot | Bucketed


@dataclass(frozen=True)
class Encoding:
    features: tuple[Feature, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(feature.column for feature in self.features)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(name for feature in self.features for name in feature.names)

    @property
    def scaled(self) -> tuple[Scaled, ...]:
        return tuple(feature for feature in self.features if isinstance(feature, Scaled))

    def spans(self) -> dict[str, slice]:
        """Which inputs each column fills."""
        edges = itertools.accumulate((len(feature.names) for feature in self.features), initial=0)
        return {
            name: slice(*ends) for name, ends in zip(self.columns, itertools.pairwise(edges), strict=True)
        }

    def with_scales(self, scaled: Collection[Scaled]) -> "Encoding":
        replacements: dict[str, Feature] = {number.column: number for number in scaled}
        return Encoding(tuple(replacements.get(feature.column, feature) for feature in self.features))

    def encode(self, frame: pl.DataFrame) -> Floats:
        """One row of inputs for each row of a frame that is typed as `read_private` types it."""
        inputs = np.zeros((frame.height, len(self.feature_names)))
        for feature, span in zip(self.features, self.spans().values(), strict=True):
            feature.fill(inputs[:, span], frame[feature.column])
        return inputs


class Omission(StrEnum):
    """Why a column is not used as a feature."""

    IDENTIFIER = "identifier"
    TEXT = "text"
    DROPPED = "dropped"
    UNLISTED = "unlisted"


def omitted_columns(schema: Schema, label: str, drop: Collection[str] = ()) -> dict[str, Omission]:
    for name in (label, *drop):
        schema.column(name)
    omitted = {}
    for name, column in schema.columns.items():
        if name == label:
            continue
        if column.role is Role.IDENTIFIER or name == schema.person:
            omitted[name] = Omission.IDENTIFIER
        elif name in drop:
            omitted[name] = Omission.DROPPED
        elif column.type is ColumnType.TEXT:
            omitted[name] = Omission.TEXT
    return omitted


def layout(schema: Schema, label: str, drop: Collection[str] = ()) -> Encoding:
    """The encoding that the schema alone gives: numbers go from their bounds to [−1, 1]."""
    left_out = {label, *omitted_columns(schema, label, drop)}
    features = [_feature(name, column) for name, column in schema.columns.items() if name not in left_out]
    if not features:
        raise InputError(
            "No column is left to learn from: identifiers and free text are never features. "
            "Describe the other columns in the schema."
        )
    encoding = Encoding(tuple(features))
    limits.FEATURES.check(len(encoding.feature_names), "List fewer values, or drop a column.")
    return encoding


def _feature(name: str, column: Column) -> Feature:
    if column.type is ColumnType.POSTCODE:
        return Bucketed(name, postcode=True)
    if column.type is ColumnType.CATEGORY:
        return Bucketed(name, postcode=False) if column.values is None else OneHot(name, column.values)
    if column.type is ColumnType.NUMBER and column.bounds is None:
        raise InputError(
            f"The column {name!r} has no bounds in the schema, and they are never read from the data. Add "
            f"some, such as bounds = [0, 1000000] (loose ones will do), or pass it to {option('drop')}."
        )
    low, high = column.numeric_bounds or _DAYS_FROM_1900_TO_2100
    return Scaled(name, low, high, (low + high) / 2, (high - low) / 2)


def _mark(block: Floats, cells: pl.Series, place_of: Callable[[str], int | None]) -> None:
    places = {value: place_of(value) for value in cells.drop_nulls().unique()}
    if places:
        found = cells.replace_strict(places, default=None, return_dtype=pl.Int64)
        block[found.is_not_null().to_numpy(), found.drop_nulls().to_numpy()] = 1
