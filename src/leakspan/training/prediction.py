"""`predict`: a stored model's answers for the rows of a table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.options import option
from leakspan.core.results import Result
from leakspan.tables.dialect import Dialect, Format, ReadOptions
from leakspan.tables.names import require_columns
from leakspan.tables.write import check_table_output, write_table
from leakspan.training.arrays import DataSource
from leakspan.training.family import PrivateModel
from leakspan.training.model import Model
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.scorecard.reasons import main_reasons
from leakspan.training.storage import load_model


@dataclass(frozen=True, eq=False)
class Prediction(Result):
    """The result of `predict`. It describes the people in the rows, whom the guarantee does not cover.

    - `frame`: one row per input row, with the kept columns, `prediction`, `probability_CLASS` for each
      class, and `reason_1` onwards if reasons were asked for.
    - `unknown_cells`: for each column, how many cells were missing, unreadable or unlisted.
    - `rehearsal`: the model was trained with a seed, and has no guarantee.
    - `out`: the file that was written, if any.
    """

    frame: pl.DataFrame
    unknown_cells: Mapping[str, int]
    rehearsal: bool
    out: Path | None


def predict(
    model: Model | Scorecard | PathLike,
    source: DataSource,
    *,
    keep: Collection[str] = (),
    options: ReadOptions | None = None,
    out: PathLike | None = None,
    force: bool = False,
    threshold: float | None = None,
    reasons: int = 0,
) -> Prediction:
    """Each row's likeliest class and its probability for every class, or else its predicted number.

    - `model`: a model from `train`, or its folder.
    - `source`: the rows, as a table or as arrays, whichever the model was trained on.
    - `keep`: columns to copy beside the predictions, such as an identifier.
    - `options`: how the table's file is read.
    - `out`: a table file to write. `force` replaces an existing one.
    - `threshold`: with two classes, answer the second when its probability is at least this.
    - `reasons`: for a scorecard, name up to so many cells that most favour each decision.

    Example:

        >>> predict("model", "applicants.csv", keep=["id"]).frame
    """
    if out is not None:
        check_table_output(out, force=force)
    model = load_model(model)
    threshold = checked_threshold(threshold, model)
    if checks.whole("reasons", reasons) and not isinstance(model, Scorecard):
        raise InputError(f"Only a scorecard gives reasons. Train one with {option('model', 'scorecard')}.")
    if model.schema is None and not keep:
        frame, unknown, dialect = _answers(model, source, threshold, reasons), {}, None
    else:
        table = model.read(source, options)
        require_columns(keep, table.frame.columns)
        answers = _answers(model, table, threshold, reasons)
        if clashing := sorted(set(keep) & set(answers.columns)):
            raise InputError(f"The column {clashing[0]!r} cannot be kept: the answers have one of that name.")
        frame = pl.DataFrame([*(table.frame[name] for name in dict.fromkeys(keep)), *answers])
        unknown = {name: count for name, count in model.unknown_cells(table).items() if count}
        dialect = _output_dialect(table.dialect)
    if out is not None:
        write_table(frame, out, dialect=dialect, force=force)
    return Prediction(frame, unknown, model.guarantee.rehearsal, None if out is None else Path(out))


def checked_threshold(threshold: float | None, model: PrivateModel) -> float | None:
    if threshold is not None and len(model.classes) != 2:
        raise InputError(f"{option('threshold')} is for a model of two classes. Leave it out.")
    return None if threshold is None else checks.share("threshold", threshold)


def _answers(model: PrivateModel, source: DataSource, threshold: float | None, reasons: int) -> pl.DataFrame:
    if isinstance(model, Scorecard) and not model.classes:
        decisions, answers = None, pl.DataFrame({"prediction": model.numbers(source)})
    else:
        shares = model.probabilities(source)
        decisions = (
            shares.argmax(axis=1) if threshold is None else (shares[:, 1] >= threshold).astype(np.int64)
        )
        by_class = {f"probability_{name}": each for name, each in zip(model.classes, shares.T, strict=True)}
        answers = pl.DataFrame({"prediction": pl.Series(model.classes).gather(decisions), **by_class})
    if reasons and isinstance(model, Scorecard):
        return answers.hstack(main_reasons(model.points, model.typed(source), decisions, reasons))
    return answers


def _output_dialect(read: Dialect) -> Dialect | None:
    """The input's separator and decimal mark, so that one spreadsheet opens both; always with a header."""
    return Dialect(separator=read.separator, decimal=read.decimal) if read.format is Format.CSV else None
