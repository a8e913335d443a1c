"""The only code of a synthetic table that holds the data. It answers questions, and each answer is noisy.

Claim: whatever is asked, the answers together cost at most the `Allowance` (see `pricing`), provided that
each function passed in maps every row by itself. The rest of the package is post-processing.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import PrivacyError
from leakspan.core.randomness import Randomness
from leakspan.generation.candidates import Candidates
from leakspan.generation.layout import Layout
from leakspan.generation.pricing import Allowance
from leakspan.generation.views import LENGTH, Codes, View, seen_through
from leakspan.mechanisms.binning import noisy_totals
from leakspan.mechanisms.selection import exponential_choice

FULL_IMPORTANCE = 1024
_SUMMING_ERROR = 1e-12


@dataclass(frozen=True, eq=False)
class Ballot:
    """The `candidates`, the model's count in each of their cells, and the error that each should have."""

    candidates: Candidates
    guesses: Integers
    expected: Integers


class Curator:
    def __init__(self, frame: pl.DataFrame, layout: Layout, allowance: Allowance, source: Randomness) -> None:
        self._allowance, self._source = allowance, source
        self._values = layout.values(bounded(frame, layout.schema.person, allowance.max_rows, source))
        self._spent = {"measuring": 0.0, "choosing": 0.0, "key_delta": 0.0}
        self._codes: Codes = np.empty((0, 0), np.uint8)
        self._counted: dict[Candidates, Integers] = {}
        self._errors: dict[Ballot, Integers] = {}

    def keys(self, name: str, key: Callable[[Any], pl.Series], sigma: float, delta: float) -> list[str]:
        """In sorted order, the keys whose noisy count passes a threshold.

        A key that one person alone holds has c rows at most, and she holds c keys at most. So one of them
        passes with probability below `delta`. The last terms allow for the rounding of σ and of the noise.
        """
        self._spend("key_delta", delta)
        most = self._allowance.max_rows
        threshold = most - 1.001 * sigma * float(ndtri(delta / most)) + 1
        held = key(self._values[name]).drop_nulls().alias("key").value_counts().sort("key")
        noisy = self._noisy(held["count"].cast(pl.Int64).to_numpy(), 1, sigma)
        return held["key"].filter(noisy > threshold).to_list()

    def histogram(self, name: str, cells: Callable[[Any], Integers], size: int, sigma: float) -> Floats:
        return self._noisy(np.bincount(cells(self._values[name]), minlength=size), 1, sigma)

    def put_in_bins(self, bins: Sequence[Callable[[Any], Integers]]) -> None:
        """Fix each column's bins, in which later questions are asked."""
        columns = zip(bins, self._values.values(), strict=True)
        self._codes = np.array([bin_of(values).astype(np.uint8) for bin_of, values in columns])

    def table(self, columns: Sequence[int], views: Sequence[View], sigma: float) -> Floats:
        """The sum over rows of the product of their features. Lengths multiply, so a row's is at most 1."""
        if not all(view.is_bounded for view in views):
            raise PrivacyError("A view's features would let one row count for more than was paid for.")
        return self._noisy(seen_through(self._codes, columns, views), LENGTH ** len(views), sigma)

    def choose(self, ballot: Ballot, importance: Integers, weight: float) -> int:
        """The exponential mechanism, among the candidates whose `importance` is above 0."""
        self._spend("choosing", weight**2)
        scores = self._scores(ballot, importance)
        return exponential_choice(
            scores, Fraction(weight) / FULL_IMPORTANCE, self._source, 1 * (importance > 0)
        )

    def _scores(self, ballot: Ballot, importance: Integers) -> Integers:
        """A row is in one cell of each candidate, so it moves a score by `FULL_IMPORTANCE` at most."""
        candidates = ballot.candidates
        if candidates not in self._counted:
            self._counted = {candidates: candidates.counts(self._codes)}
        if ballot not in self._errors:
            misses = np.abs(self._counted[candidates] - ballot.guesses)
            self._errors = {ballot: np.add.reduceat(misses, candidates.starts[:-1]) - ballot.expected}
        scores: Integers = self._errors[ballot] * importance.clip(0, FULL_IMPORTANCE)
        return scores

    def _noisy(self, totals: Integers, unit: int, sigma: float) -> Floats:
        self._spend("measuring", sigma**-2)
        return noisy_totals(totals, unit, sigma, self._source)

    def _spend(self, part: str, amount: float) -> None:
        self._spent[part] += amount
        within = self._spent[part] <= getattr(self._allowance, part) * (1 + _SUMMING_ERROR)
        if not (within and 0 < amount < math.inf):
            raise PrivacyError("A synthetic table asked more of the data than was paid for. This is a bug.")


def bounded(frame: pl.DataFrame, person: str | None, max_rows: int, source: Randomness) -> pl.DataFrame:
    """At most `max_rows` rows of each person, drawn uniformly and apart from anyone else's.

    Rows without a person are left out.
    """
    if person is None:
        return frame
    shuffled = frame[source.permutation(frame.height)]
    turns = shuffled[person].alias("key").to_frame().select(pl.int_range(pl.len()).over("key")).to_series()
    return shuffled.filter(shuffled[person].is_not_null() & (turns < max_rows))
