"""A file of predictions, as `predict` writes it: one `probability_CLASS` column a class."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from leakspan.audit.predictors import logits_of
from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.tables.cells import as_text

_PREFIX = "probability_"


def predicted_classes(predictions: pl.DataFrame) -> tuple[str, ...]:
    classes = tuple(name.removeprefix(_PREFIX) for name in predictions.columns if name.startswith(_PREFIX))
    if not classes:
        raise InputError(
            f"The file of predictions has no column named {_PREFIX}CLASS, such as {_PREFIX}yes. MODEL must "
            "be such a file, a folder that `train` wrote, or FILE.py:FUNCTION."
        )
    return classes


def holds_numbers(predictions: pl.DataFrame) -> bool:
    """A regression writes `prediction` alone."""
    has_shares = any(name.startswith(_PREFIX) for name in predictions.columns)
    return not has_shares and "prediction" in predictions and predictions["prediction"].dtype.is_float()


def predicted_values(predictions: pl.DataFrame, rows: pl.DataFrame | int) -> Floats:
    cells = predictions.get_column("prediction", default=None)
    if cells is None or not cells.dtype.is_numeric() or not cells.is_finite().fill_null(False).all():
        raise InputError(
            "The file of predictions must have a column 'prediction', with a number in every row."
        )
    numbers: Floats = cells.cast(pl.Float64).to_numpy()[_places(predictions, rows), None]
    return numbers


def predicted_logits(predictions: pl.DataFrame, classes: Sequence[str], rows: pl.DataFrame | int) -> Floats:
    """One row of logits for each of `rows`, the members' and then the non-members'; or just their number.

    With two classes, the probability of either will do.
    """
    given = predicted_classes(predictions)
    if set(given) != set(classes) and not (len(classes) == 2 and set(given) < set(classes)):
        raise InputError(
            f"The predictions are for {', '.join(map(repr, given))}, but the label's classes are "
            f"{', '.join(map(repr, classes))}. Give one {_PREFIX}CLASS column for each."
        )
    shares = {name: _numbers(predictions[_PREFIX + name]) for name in given}
    columns = [shares[name] if name in shares else 1 - shares[given[0]] for name in classes]
    return logits_of(np.column_stack(columns))[_places(predictions, rows)]


def _numbers(cells: pl.Series) -> Floats:
    if not cells.dtype.is_numeric() or cells.has_nulls():
        raise InputError(f"The column {cells.name!r} must hold a probability in every row.")
    return cells.cast(pl.Float64).to_numpy()


def _places(predictions: pl.DataFrame, rows: pl.DataFrame | int) -> Integers:
    """Rows are matched by the columns that they share with the predictions, or else by their order."""
    count = rows if isinstance(rows, int) else rows.height
    if isinstance(rows, pl.DataFrame):
        own = [name for name in predictions.columns if name == "prediction" or name.startswith(_PREFIX)]
        keys = [name for name in predictions.drop(own).columns if name in rows.columns]
        wanted, offered = (
            list(zip(*(as_text(each[key]) for key in keys), strict=True)) for each in (rows, predictions)
        )
        if keys and wanted != offered:
            return _matched(wanted, offered, keys)
    if predictions.height != count:
        raise InputError(
            f"There are {predictions.height:,} predictions for {count:,} rows. Give one for each member and "
            "then one for each non-member, or add a column that identifies the rows."
        )
    return np.arange(count)


def _matched(wanted: list[tuple[str, ...]], offered: list[tuple[str, ...]], keys: list[str]) -> Integers:
    places = {key: place for place, key in enumerate(offered)}
    named = ", ".join(map(repr, keys))
    if len(places) < len(offered):
        raise InputError(
            f"The predictions are not in the order of the members and then the non-members, and {named} "
            "cannot tell their rows apart. Reorder them, or add a column that identifies the rows."
        )
    if missing := sum(key not in places for key in wanted):
        raise InputError(
            f"Rows that have no prediction with the same {named}: {missing:,}. Predict them too."
        )
    return np.array([places[key] for key in wanted])
