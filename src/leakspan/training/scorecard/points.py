"""Tables of points, and the scores that they give."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leakspan.core.arrays import Floats
from leakspan.training.scorecard.axes import Axis, cells_of


@dataclass(frozen=True, eq=False)
class Term:
    """The table of one column, or of a pair. It has a cell for each bin, or for each pair of bins.

    `points` has a row for each cell and a column for each output. `people` is each cell's noisy size.
    """

    axes: tuple[Axis, ...]
    points: Floats
    people: Floats

    @property
    def name(self) -> str:
        return " × ".join(axis.column for axis in self.axes)

    @property
    def cell_names(self) -> list[tuple[str, ...]]:
        return list(itertools.product(*(axis.names for axis in self.axes)))

    @property
    def shares(self) -> Floats:
        return self.people / max(float(self.people.sum()), 1e-9)

    @property
    def importance(self) -> float:
        """How far the table moves a score, on average over people."""
        return float(np.mean(self.shares @ np.abs(self.points)))


@dataclass(frozen=True, eq=False)
class Points:
    """A row's score is `base`, plus the points of its cell in each of the `terms`.

    Two classes have one output, the log-odds of the second; more have a logit each. For a number, the score
    is the prediction.
    """

    base: Floats
    terms: tuple[Term, ...]

    def scores(self, frame: pl.DataFrame) -> Floats:
        """One row of scores for each row of a frame that is typed as `read_private` types it."""
        scores = np.tile(self.base, (frame.height, 1))
        for term in self.terms:
            scores += term.points[cells_of(term.axes, frame)]
        return scores

    def logits(self, frame: pl.DataFrame) -> Floats:
        """One column per class. With two classes, the first has logit 0."""
        scores = self.scores(frame)
        return np.column_stack([np.zeros(len(scores)), scores]) if len(self.base) == 1 else scores

    def centred(self) -> "Points":
        """With 0 as each table's mean among people. A cell in which nobody was seen gets that mean."""
        means = [term.shares @ term.points for term in self.terms]
        terms = (
            replace(term, points=np.where(term.people[:, None] > 0, term.points - mean, 0))
            for term, mean in zip(self.terms, means, strict=True)
        )
        return Points(self.base + np.sum(means, axis=0), tuple(terms))

    def scaled(self, factor: float, shift: Floats | float) -> "Points":
        terms = tuple(replace(term, points=factor * term.points) for term in self.terms)
        return Points(factor * self.base + shift, terms)
