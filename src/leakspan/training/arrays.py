"""Features that are already numbers: an .npz file, or a pair of arrays. They are used as they are."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.core.stored import check_format
from leakspan.tables.cells import trimmed
from leakspan.tables.frames import cell_text
from leakspan.tables.table import TableSource
from leakspan.training import limits
from leakspan.training.examples import Examples, examples_of, group_rows, observed_classes
from leakspan.training.npz import FEATURES_FORMAT, is_npz, read_arrays

DataSource: TypeAlias = TableSource | tuple[ArrayLike, ArrayLike]
"""A table, an .npz file, or a pair (features, labels)."""


@dataclass(frozen=True, eq=False)
class FeatureArrays:
    """Arrays whose shapes and types agree. No value has been looked at."""

    features: NDArray[Any]
    labels: NDArray[Any] | None
    persons: NDArray[Any] | None

    @property
    def width(self) -> int:
        return int(self.features.shape[1])

    def finite_features(self) -> Floats:
        """A feature that is not a finite number counts as 0."""
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.features.astype(np.float64), copy=False, posinf=0, neginf=0)

    def examples(self, classes: Sequence[str] | None) -> Examples:
        """With no `classes`, they are read from the labels, which a release must not do."""
        labels = as_series("labels", self.require_labels())
        classes = observed_classes(labels) if classes is None else classes
        persons = None if self.persons is None else as_series("person", self.persons)
        grouping = group_rows(labels, persons, classes)
        return examples_of(self.finite_features()[grouping.rows], grouping, classes)

    def require_labels(self) -> NDArray[Any]:
        if self.labels is None:
            raise InputError(
                f"There is no array 'labels' beside the features. `embed` adds it with {option('label')}."
            )
        return self.labels


def holds_arrays(source: DataSource) -> bool:
    return is_npz(source) or isinstance(source, tuple)


def table_source(source: DataSource) -> TableSource:
    if isinstance(source, tuple) or is_npz(source):
        raise InputError("This model learns from a table, so it needs a table and not arrays of features.")
    return source


def feature_arrays(source: DataSource) -> FeatureArrays:
    """From a file with `features`, `labels` and `person`, a pair (features, labels), or features alone."""
    if isinstance(source, str | os.PathLike):
        if not is_npz(source):
            raise InputError(
                "This model learns from arrays of features, so it needs an .npz file and not a table."
            )
        arrays = read_arrays(source, ["features"], ["labels", "person", "format"])
        if "format" in arrays:
            check_format(source, arrays.pop("format").tolist(), FEATURES_FORMAT)
    else:
        arrays = _given_arrays(source if isinstance(source, tuple) else (source,))
    features = arrays.pop("features")
    if features.ndim != 2 or features.shape[1] == 0 or features.dtype.kind not in "biuf":
        raise InputError("'features' must be a two-dimensional array of numbers, with one row a record.")
    limits.FEATURES.check(features.shape[1])
    for name, array in arrays.items():
        if array.shape not in ((len(features),), (len(features), 1)) or array.dtype.kind not in "biufSUO":
            raise InputError(f"{name!r} must hold one number or string for each row of 'features'.")
    return FeatureArrays(features, arrays.get("labels"), arrays.get("person"))


def _given_arrays(given: tuple[Any, ...]) -> dict[str, NDArray[Any]]:
    if len(given) not in (1, 2):
        raise InputError("Give the arrays as a pair, (features, labels).")
    try:
        arrays = {"features": np.asarray(given[0])}
        if len(given) == 2:
            # NumPy would choose one type for a whole list, so one odd label would respell the others.
            arrays["labels"] = np.asarray(given[1], dtype=None if hasattr(given[1], "dtype") else object)
    except ValueError:
        raise InputError("The features and the labels must be arrays, with rows of one length.") from None
    return arrays


def as_series(name: str, array: NDArray[Any]) -> pl.Series:
    """Numbers, or trimmed text, with null for NaN and for the empty string."""
    values = array.ravel()
    if values.dtype.kind == "f":
        return pl.Series(name, values.astype(np.float64)).fill_nan(None)
    if values.dtype.kind in "biu":
        return pl.Series(name, values.astype(np.int64))
    return trimmed(pl.Series(name, [_text(value) for value in values.tolist()], dtype=pl.String))


def _text(value: object) -> str | None:
    """A label as text, spelt as it would be in an array of numbers: 1.0 and True are both "1"."""
    return cell_text(int(value) if isinstance(value, bool | np.bool_) else value)
