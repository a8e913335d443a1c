"""The main reasons for each of a scorecard's decisions."""

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats, Labels
from leakspan.training.scorecard.axes import cells_of
from leakspan.training.scorecard.points import Points, Term


def main_reasons(points: Points, frame: pl.DataFrame, decisions: Labels | None, count: int) -> pl.DataFrame:
    """The columns `reason_1` onwards: the cells that most favour each row's decision, with their points.

    Points are relative to the average person, and one that weighs against the decision is no reason for it.
    With no `decisions` the label is a number, and the reasons are the largest points of either sign.
    """
    outputs = len(points.base)
    chosen = np.zeros(frame.height, np.int64) if decisions is None or outputs == 1 else decisions
    pushes = np.empty((frame.height, len(points.terms)))
    places = np.empty(pushes.shape, np.int64)
    texts: list[str] = []
    for index, term in enumerate(points.terms):
        cells = cells_of(term.axes, frame)
        pushes[:, index] = _pushes(term.points[cells], decisions)
        places[:, index] = len(texts) + cells * outputs + chosen
        texts += _texts(term)
    ranked = np.argsort(-pushes, axis=1, kind="stable")[:, :count]
    wording = pl.Series([*texts, None], dtype=pl.String)
    picked = np.where(
        np.take_along_axis(pushes, ranked, 1) > 0, np.take_along_axis(places, ranked, 1), len(texts)
    )
    return pl.DataFrame({f"reason_{rank}": wording.gather(each) for rank, each in enumerate(picked.T, 1)})


def _pushes(points: Floats, decisions: Labels | None) -> Floats:
    if decisions is None:
        return np.abs(points[:, 0])
    if points.shape[1] == 1:
        return points[:, 0] * (2 * decisions - 1)
    pushes: Floats = points[np.arange(len(points)), decisions] - points.mean(axis=1)
    return pushes


def _texts(term: Term) -> list[str]:
    """One for each cell and output, such as "age: 18 to < 25 (+0.31)"."""
    return [
        " and ".join(f"{axis.column}: {name}" for axis, name in zip(term.axes, names, strict=True))
        + (f" ({value:+.0f})" if abs(value) >= 100 else f" ({value:+.3g})")
        for names, values in zip(term.cell_names, term.points, strict=True)
        for value in values
    ]
