"""`export`: a scorecard as a table of points, or as SQL that scores rows in a database."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, write_text
from leakspan.core.guarantee import Guarantee
from leakspan.core.options import option
from leakspan.core.results import Result
from leakspan.tables.write import write_table
from leakspan.training import limits
from leakspan.training.model import Model
from leakspan.training.prediction import checked_threshold
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.scorecard.sql import scoring_sql
from leakspan.training.storage import load_model


@dataclass(frozen=True, eq=False)
class Export(Result):
    """The result of `export`. It holds nothing but the model, so the model's `guarantee` covers it.

    - `points`: the base score in its first row, then one row for each cell of each table.
    - `sql`: the SELECT, if one was written.
    - `out`: the file that was written.
    """

    guarantee: Guarantee
    points: pl.DataFrame
    sql: str | None
    out: Path


def export(
    model: Scorecard | Model | PathLike,
    *,
    out: PathLike,
    table: str | None = None,
    threshold: float | None = None,
    force: bool = False,
) -> Export:
    """Write a scorecard in a form that needs no Python.

    - `model`: a scorecard from `train`, or its folder.
    - `out`: a .sql file gets a SELECT for DuckDB or PostgreSQL, with the answers of `predict`. A table file,
      such as .xlsx, gets the points. `force` replaces an existing file.
    - `table`: the table that the SELECT reads, by default "data". It may name a schema, as "loans.new".
    - `threshold`: as in `predict`, for the SELECT.

    Example:

        >>> export("model", out="score.sql", table="applicants", threshold=0.3)
    """
    scorecard = load_model(model)
    if not isinstance(scorecard, Scorecard):
        raise InputError(f"Only a scorecard can be exported. Train one with {option('model', 'scorecard')}.")
    points, sql = _points_table(scorecard), None
    if Path(out).suffix.lower() == ".sql":
        limits.SQL_CLASSES.check(len(scorecard.classes), "Export the table of points.")
        if table is not None and not all(table.split(".")):
            raise InputError(f"{option('table')} must name a table, such as applicants or loans.applicants.")
        sql = scoring_sql(scorecard, table or "data", checked_threshold(threshold, scorecard))
        write_text(out, sql, force=force)
    elif table is not None or threshold is not None:
        raise InputError(f"{option('table')} and {option('threshold')} are for a .sql file. Leave them out.")
    else:
        write_table(points, out, force=force)
    return Export(scorecard.guarantee, points, sql, Path(out))


def _points_table(model: Scorecard) -> pl.DataFrame:
    base = model.points.base
    outputs = ["points"] if len(base) == 1 else [f"points_{name}" for name in model.classes]
    caption = "REHEARSAL, with no guarantee" if model.guarantee.rehearsal else "everyone"
    rows: list[tuple[object, ...]] = [("(base)", caption, None, None, 1.0, *base)]
    for term in model.points.terms:
        for names, share, points in zip(term.cell_names, term.shares, term.points, strict=True):
            second = (term.axes[1].column, names[1]) if len(names) == 2 else (None, None)
            rows.append((term.axes[0].column, names[0], *second, round(share, 4), *points))
    texts = dict.fromkeys(("column", "bin", "second_column", "second_bin"), pl.String)
    return pl.DataFrame(rows, texts | dict.fromkeys(("share_of_people", *outputs), pl.Float64), orient="row")
