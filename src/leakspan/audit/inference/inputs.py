"""Rows in the form that a model takes them: a matrix, a Polars frame or a pandas frame."""

import sys
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from leakspan.core.arrays import Integers

Inputs: TypeAlias = Any


def is_pandas(inputs: object) -> bool:
    # Whoever holds such a frame has imported pandas, which leakspan does not require.
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(inputs, pandas.DataFrame)


def take(inputs: Inputs, rows: Integers) -> Inputs:
    """A copy of these rows, which the user's code may change."""
    return inputs.iloc[rows].reset_index(drop=True) if is_pandas(inputs) else inputs[rows]


def with_cell_of(inputs: Inputs, rows: Integers, place: str | slice, donor: int) -> Inputs:
    """These rows, each with the `donor` row's value at `place`. Copying a real cell keeps its type."""
    changed = take(inputs, rows)
    cells = take(inputs, np.full(len(rows), donor))
    if isinstance(changed, pl.DataFrame):
        return changed.with_columns(cells[place])
    if is_pandas(changed):
        changed[place] = cells[place]
    else:
        changed[:, place] = cells[:, place]
    return changed


def digestible(inputs: Inputs) -> object:
    """The rows in a form that a checkpoint's fingerprint can hash."""
    if is_pandas(inputs):
        return inputs.to_csv()
    return inputs.write_json() if isinstance(inputs, pl.DataFrame) else inputs
