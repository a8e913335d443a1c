"""The privacy of scorecards: what one person can move, and that all the noise is paid for."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from leakspan import PrivacyError
from leakspan.core.randomness import Rehearsal
from leakspan.tables import load_schema, read_private
from leakspan.training import train
from leakspan.training.meter import Meter, clipped_cell_sums
from leakspan.training.scorecard import boosting
from leakspan.training.scorecard.recipe import ScorecardRecipe, scorecard_task
from leakspan.training.scorecard.residuals import Residuals
from leakspan.training.storage import model_bytes

RADIUS = 2**32


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data(), st.integers(1, 3), st.integers(1, 5))
def test_a_person_adds_one_short_vector_whatever_her_rows(data, width, rows):
    numbers = st.lists(st.floats() | st.floats(-1, 1), min_size=width, max_size=width)
    vectors = np.array(data.draw(st.lists(numbers, min_size=rows, max_size=rows)))
    cells = np.array(data.draw(st.lists(st.integers(0, 2), min_size=rows, max_size=rows)), np.int32)
    alone = clipped_cell_sums(cells, vectors, np.array([0, rows]), 3, RADIUS)
    assert sum(int(each) ** 2 for each in alone.ravel()) <= RADIUS**2

    starts = np.array([0, rows, rows + 1, rows + 3])
    both = np.r_[cells, 0, 1, 2].astype(np.int32), np.vstack([vectors, np.full((3, width), 0.3)])
    with_her, without = (clipped_cell_sums(*both, each, 3, RADIUS) for each in (starts, starts[1:]))
    assert (with_her - without == alone).all()


def test_a_person_counts_once_across_her_rows():
    meter = Meter(np.array([0, 4, 5]), 1e-5, Rehearsal(0))
    assert meter.counts(np.array([0, 0, 0, 1, 1]), 3, 1e-5) == pytest.approx([0.75, 1.25, 0], abs=1e-4)


def test_the_noise_has_the_stated_size_and_the_meter_stops_at_its_budget():
    """The first test has a false-alarm rate of 1e-4, and noise that is a tenth off fails it."""
    meter = Meter(np.array([0]), 3.0, Rehearsal(0))
    draws = [meter.counts(np.empty(0, int), 200, meter.noise_for(1 / 100)) for _ in range(100)]
    assert len(np.unique(draws)) == 20_000
    fits = [stats.kstest(np.ravel(draws), "norm", (0, size)).pvalue > 1e-4 for size in (27, 30, 33)]
    assert fits == [False, True, False]
    with pytest.raises(PrivacyError):
        meter.counts(np.empty(0, int), 1, 1000.0)


@pytest.mark.parametrize("classes", [2, 4])
def test_residuals_fill_the_radius_and_have_no_bias(classes):
    scores = np.random.default_rng(0).normal(0, 3, (50, 1 if classes == 2 else classes))
    shares = special.softmax(np.column_stack([np.zeros(50), scores]) if classes == 2 else scores, axis=1)
    found = np.empty((classes, *scores.shape))
    for label in range(classes):
        residuals = Residuals(np.full(50, float(label)), np.zeros(scores.shape[1]), is_number=False)
        residuals.add(np.arange(50, dtype=np.int32), scores)
        found[label] = residuals.current
    assert np.linalg.norm(found, axis=2).max(axis=0) == pytest.approx(1)
    assert np.einsum("lrk,rl->rk", found, shares) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("label", ["default", "job", "income"])
def test_the_model_is_a_function_of_noisy_sums_that_use_just_the_budget(label, table, schema, monkeypatch):
    """Given the first table's answers, a quite different table gives the very same model."""
    request = {"schema": schema, "label": label, "epsilon": 3, "adjacency": "substitute", "seed": 1}
    real, heard, precisions = Meter._noisy, [], []

    def recorded(meter, total, grid):
        precisions.append((grid.radius / 2**grid.bits) ** 2)
        heard.append(real(meter, total, grid))
        return heard[-1].copy()

    monkeypatch.setattr(Meter, "_noisy", recorded)
    first = train(table, model="scorecard", pairs=2, **request).model
    assert 0.99 < math.fsum(precisions) * first.noise_multiplier**2 <= 1

    monkeypatch.setattr(Meter, "_noisy", lambda *_: heard.pop(0))
    odd = table.head(7).with_columns(income=pl.lit(-1e300), job=pl.lit("nurse"), id=pl.lit("one"))
    assert model_bytes(
        train(odd, model="scorecard", pairs=2, fit_check=False, **request).model
    ) == model_bytes(first)
    assert not heard


@pytest.mark.parametrize("label", ["default", "job", "income"])
def test_someone_with_many_wild_rows_moves_no_sum_by_more_than_one_radius(label, table, schema):
    facts = load_schema(schema)
    wild = table.head(200).with_columns(id=pl.lit("her"), income=pl.lit(1e30), default=pl.lit("yes"))
    frame = read_private(pl.concat([wild, table]), facts, [name for name in facts.columns if name != "note"])
    task, moves = scorecard_task(facts, label)[0], []
    grouping = boosting.grouped(task, frame, frame["id"])

    class Watched(Meter):
        def _exact(self, cells, vectors, size, grid):
            total = super()._exact(cells, vectors, size, grid)
            without = clipped_cell_sums(cells, vectors, grouping.starts[1:], size, grid.radius)
            moves.append(np.linalg.norm((total - without) / grid.radius))
            return total

    boosting.fit(task, ScorecardRecipe(8, 16, 2), frame, grouping, Watched(grouping.starts, 3, Rehearsal(0)))
    assert 0.99 < max(moves) <= 1


@pytest.mark.parametrize("label", ["default", "income"])
@pytest.mark.parametrize("rows", [0, 1])
def test_no_table_is_too_small_or_too_odd(label, rows, table, schema):
    odd = table.head(rows).with_columns(opened=pl.lit("soon"), job=pl.lit("?"), postcode=pl.lit("é"))
    request = {"schema": schema, "label": label, "epsilon": 1, "adjacency": "add-remove", "seed": rows}
    model = train(odd, model="scorecard", pairs=3, fit_check=False, **request).model
    assert np.isfinite(model.points.scores(model.typed(table))).all()
