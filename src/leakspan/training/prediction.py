"""`predict`: a stored model's answers for the rows of a table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.results import Result
from leakspan.tables.dialect import Dialect, Format, ReadOptions
from leakspan.tables.names import require_columns
from leakspan.tables.table import Table
from leakspan.tables.write import check_table_output, write_table
from leakspan.training.arrays import DataSource
from leakspan.training.encoding import OneHot
from leakspan.training.frames import typed_columns
from leakspan.training.model import Model
from leakspan.training.storage import load_model


@dataclass(frozen=True, eq=False)
class Prediction(Result):
    """The result of `predict`. It describes the people in the rows, whom the guarantee does not cover.

    - `frame`: one row per input row, with the kept columns, `prediction`, and `probability_CLASS` for each
      class.
    - `unknown_cells`: for each column, how many cells were missing, unreadable or unlisted.
    - `rehearsal`: the model was trained with a seed, and has no guarantee.
    - `out`: the file that was written, if any.
    """

    frame: pl.DataFrame
    unknown_cells: Mapping[str, int]
    rehearsal: bool
    out: Path | None


def predict(
    model: Model | PathLike,
    source: DataSource,
    *,
    keep: Collection[str] = (),
    options: ReadOptions | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> Prediction:
    """Each row's likeliest class, and its probability for every class.

    - `model`: a model from `train`, or its folder.
    - `source`: the rows, as a table or as arrays, whichever the model was trained on.
    - `keep`: columns to copy beside the predictions, such as an identifier.
    - `options`: how the table's file is read.
    - `out`: a table file to write. `force` replaces an existing one.

    Example:

        >>> predict("model", "applicants.csv", keep=["id"]).frame
    """
    if out is not None:
        check_table_output(out, force=force)
    model = load_model(model)
    if model.schema is None and not keep:
        frame, unknown, dialect = _answers(model, source), {}, None
    else:
        table = model.read(source, options)
        require_columns(keep, table.frame.columns)
        answers = _answers(model, table)
        if clashing := sorted(set(keep) & set(answers.columns)):
            raise InputError(f"The column {clashing[0]!r} cannot be kept: the answers have one of that name.")
        frame = pl.DataFrame([*(table.frame[name] for name in dict.fromkeys(keep)), *answers])
        unknown, dialect = _unknown_cells(model, table), _output_dialect(table.dialect)
    if out is not None:
        write_table(frame, out, dialect=dialect, force=force)
    return Prediction(frame, unknown, model.guarantee.rehearsal, None if out is None else Path(out))


def _answers(model: Model, source: DataSource) -> pl.DataFrame:
    shares = model.probabilities(source)
    likeliest = pl.Series(model.classes).gather(np.argmax(shares, axis=1))
    by_class = {f"probability_{name}": column for name, column in zip(model.classes, shares.T, strict=True)}
    return pl.DataFrame({"prediction": likeliest, **by_class})


def _unknown_cells(model: Model, table: Table) -> dict[str, int]:
    if model.schema is None or model.encoding is None:
        return {}
    frame = typed_columns(table, model.schema, model.encoding.columns)
    counts = {}
    for feature in model.encoding.features:
        cells = frame[feature.column].drop_nulls()
        known = int(cells.is_in(feature.values).sum()) if isinstance(feature, OneHot) else len(cells)
        counts[feature.column] = frame.height - known
    return {name: count for name, count in counts.items() if count}


def _output_dialect(read: Dialect) -> Dialect | None:
    """The input's separator and decimal mark, so that one spreadsheet opens both; always with a header."""
    return Dialect(separator=read.separator, decimal=read.decimal) if read.format is Format.CSV else None
