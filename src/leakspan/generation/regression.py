"""One column's law given the others: a ridge multinomial regression on noisy totals.

With a coefficient α for each cell of each measured table that holds the column, the log-odds of its bins
are base + Σ α·features. Minimising Σ_rows ln(normaliser) − α·measured + ridge·α²/2 makes the expected tables
equal to the measured ones, less ridge·α.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from leakspan.core.arrays import Floats
from leakspan.generation.kernels import LANES, draw_bins, spread_out
from leakspan.generation.views import Codes

_EVALUATIONS = 40
_TOLERANCE = 5
_MEMORY = 8
_HESSIAN_ROWS = 3000
_DAMPING = 4
_STIFFENING = 4
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SHUFFLING_BITS = np.uint64(20)


@dataclass(frozen=True, eq=False)
class Term:
    """A measured table, as one of its columns sees it.

    `context` has the features of each combination of bins of the `others`, which have `sizes` bins. `own`
    has those of the column. `measured` has a row for each of the former, and a column for each of the latter.
    """

    others: Sequence[int]
    sizes: Sequence[int]
    context: Floats
    own: Floats
    measured: Floats
    ridge: float


class Regression:
    def __init__(self, column: int, shares: Floats) -> None:
        self.column, self.base = column, np.log(shares)
        self.terms: list[Term] = []
        self.stiffness = 1.0
        self._coefficients: Floats = np.zeros(0)
        self._factor: Floats | None = None

    def add(self, term: Term) -> None:
        self.terms.append(term)
        self._coefficients = np.r_[self._coefficients, np.zeros(term.measured.size)]
        self._factor = None

    def redraw(self, codes: Codes, random: np.random.Generator) -> None:
        """Fit by L-BFGS from the last fit, then redraw the column. An unfinished fit is never sampled.

        Tables that the other columns cannot yet meet drive the coefficients far out. So a fit that does not
        finish gets more ridge, which it loses again as fits succeed.
        """
        problem = _Problem(self, codes, random)
        at, past = self._coefficients, list[tuple[Floats, Floats]]()
        value, slope = problem.evaluate(at)
        while problem.evaluations < _EVALUATIONS:
            if self._factor is None or len(past) == _MEMORY:
                self._factor, past = problem.curvature(random), []
            step = _direction(slope, past, self._factor)
            if slope @ step < _TOLERANCE:
                self._coefficients = at
                problem.draw(codes[self.column], random)
                if self.stiffness > 1:
                    self.stiffness, self._factor = self.stiffness / 2, None
                return
            while (tried := problem.evaluate(at - step))[0] > value + 0.05:
                step = step * 0.3
                if problem.evaluations >= _EVALUATIONS:
                    break
            if step @ (slope - tried[1]) > 1e-9:
                past.append((-step, tried[1] - slope))
            at, (value, slope) = at - step, tried
        self._coefficients, self._factor = self._coefficients / _STIFFENING, None
        self.stiffness *= _STIFFENING


def _direction(slope: Floats, past: Sequence[tuple[Floats, Floats]], factor: Floats) -> Floats:
    """The two loops of L-BFGS, around a Cholesky `factor` of the Hessian."""
    step: Floats = slope
    projections = []
    for moved, turned in reversed(past):
        projections.append(moved @ step / (moved @ turned))
        step = step - projections[-1] * turned
    step = np.asarray(cho_solve((factor, False), step, check_finite=False), np.float64)
    for (moved, turned), projection in zip(past, reversed(projections), strict=True):
        step = step + moved * (projection - turned @ step / (moved @ turned))
    return step


class _Problem:
    """A regression on today's rows. Rows that agree on the other columns of every term share a context."""

    def __init__(self, regression: Regression, codes: Codes, random: np.random.Generator) -> None:
        self._base, self._terms, self.evaluations = regression.base, regression.terms, 0
        terms, rows = self._terms, codes.shape[1]
        self._lines_of, self._cells_of = (
            _slices(sizes) for sizes in ([len(t.context) for t in terms], [t.measured.size for t in terms])
        )
        keys = np.zeros(rows, np.uint64)
        for other in sorted({other for term in terms for other in term.others}):
            keys = (keys + codes[other]) * _HASH_MULTIPLIER
        # The row's place in a shuffle fills the low bits, so that one sort groups the rows in a random order.
        shuffle = random.permutation(rows)
        keys = np.sort(keys[shuffle] >> _SHUFFLING_BITS << _SHUFFLING_BITS | np.arange(rows, dtype=np.uint64))
        self._order = shuffle[keys % np.uint64(2**20)]
        self._firsts = np.flatnonzero(np.r_[True, np.diff(keys >> _SHUFFLING_BITS) != 0])
        self._sizes = np.diff(np.r_[self._firsts, rows]).astype(np.float32)
        examples = codes[:, self._order[self._firsts]]
        self._lines = np.empty((len(self._sizes), len(terms)), np.int32)
        for at, term in enumerate(terms):
            line = np.zeros(len(self._sizes), np.int32)
            for other, size in zip(term.others, term.sizes, strict=True):
                line = line * size + examples[other]
            self._lines[:, at] = line + self._lines_of[at].start
        width = math.ceil(len(self._base) / LANES) * LANES
        self._odds = np.zeros((self._lines_of[-1].stop, width), np.float32)
        self._shares = np.empty((len(self._sizes), width), np.float32)
        self._uses = np.bincount(self._lines.ravel(), self._sizes.repeat(len(terms)), len(self._odds))
        self._measured = np.concatenate([term.measured.ravel() for term in terms])
        self._ridges = np.repeat(
            [term.ridge * regression.stiffness for term in terms], [term.measured.size for term in terms]
        )

    def evaluate(self, at: Floats) -> tuple[float, Floats]:
        """The objective and its gradient."""
        self.evaluations += 1
        bins, parts = len(self._base), list(zip(self._terms, self._cells_of, self._lines_of, strict=True))
        logits = np.concatenate(
            [term.context @ (at[cells].reshape(term.measured.shape) @ term.own.T) for term, cells, _ in parts]
        )
        logits[self._lines_of[0]] += self._base
        peaks = logits.max(axis=1)
        self._odds[:, :bins] = np.exp(np.maximum(logits - peaks[:, None], -60))
        totals, sums = np.zeros_like(self._odds), np.empty_like(self._sizes)
        self._shares.fill(1)
        spread_out(self._lines, self._sizes, self._odds, self._shares, totals, sums)
        expected = np.concatenate(
            [(term.context.T @ totals[lines, :bins] @ term.own).ravel() for term, _, lines in parts]
        )
        normalisers = np.log(sums, dtype=np.float64) @ self._sizes + self._uses @ peaks
        value = normalisers + at @ (self._ridges * at / 2 - self._measured)
        return float(value), expected - self._measured + self._ridges * at

    def curvature(self, random: np.random.Generator) -> Floats:
        """The Hessian's Cholesky factor, from two draws for each of a sample of rows.

        Half the squared difference of two draws estimates a covariance, and has its flat directions.
        """
        rows = len(self._order)
        sample = random.permutation(rows)[:_HESSIAN_ROWS]
        contexts = np.searchsorted(self._firsts, sample, side="right") - 1
        below = np.cumsum(self._shares[contexts, : len(self._base)], axis=1)
        first, second = (below[:, :-1] < random.random((2, len(sample), 1)) * below[:, -1:]).sum(axis=2)
        contexts, first, second = (each[first != second] for each in (contexts, first, second))
        changes = np.empty((len(contexts), len(self._measured)), np.float32)
        for at, (term, cells) in enumerate(zip(self._terms, self._cells_of, strict=True)):
            around = term.context[self._lines[contexts, at] - self._lines_of[at].start].astype(np.float32)
            own = (term.own[first] - term.own[second]).astype(np.float32)
            changes[:, cells] = np.einsum("ia,ib->iab", around, own).reshape(len(own), term.measured.size)
        hessian = (changes.T @ changes).astype(np.float64) * (rows / len(sample) / 2)
        hessian[np.diag_indices_from(hessian)] += self._ridges + _DAMPING
        factor: Floats = cho_factor(hessian.T, overwrite_a=True, check_finite=False)[0]
        return factor

    def draw(self, column: Codes, random: np.random.Generator) -> None:
        offsets = random.random(len(self._sizes))
        draw_bins(self._shares, self._sizes, self._order, offsets, len(self._base) - 1, column)


def _slices(sizes: Sequence[int]) -> list[slice]:
    ends = np.cumsum(sizes).tolist()
    return [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
