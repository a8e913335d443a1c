import numpy as np
import pytest
from scipy import stats

from leakspan.core.errors import InputError
from leakspan.core.randomness import Rehearsal
from leakspan.mechanisms.binning import category_bins, measured_bins, noisy_totals, private_bins
from leakspan.mechanisms.binning_grid import public_grid
from leakspan.tables.schema import Column


def grid_of(low, high, **facts):
    return public_grid(Column(bounds=(low, high), **facts))


@pytest.mark.parametrize("unit", [1, 2**24])
def test_the_noise_has_the_stated_deviation(unit):
    """A false alarm has probability 1e-4."""
    noise = noisy_totals(np.full(40_000, 7 * unit), unit, 13.0, Rehearsal(0)) - 7
    fits = [stats.kstest(noise / (13 * scale), "norm").pvalue > 1e-4 for scale in (0.9, 1, 1.1)]
    assert fits == [False, True, False]


@pytest.mark.parametrize(
    "grid",
    [
        grid_of(0, 1),
        grid_of(-8019, 102127, step=1),
        grid_of(-1e299, 1e299),
        grid_of(1900, 2100),
        grid_of(-5e6, -1, step=0.01),
        grid_of("1930-01-01", "2030-01-01", type="date"),
    ],
)
def test_any_value_has_a_cell_and_any_table_has_bins(grid):
    values = np.array([np.nan, np.inf, -np.inf, 1e308, -1e308, 0, 5e-324, 0.3])
    cells = grid.cells(values)
    assert (grid.edges[0], grid.edges[-1]) == (grid.low, grid.high + 1)
    assert cells[:3].tolist() == [grid.size - 1, grid.size - 2, 0]
    assert grid.roundness(values).max() <= len(grid.steps)
    for table in (values, values[:0]):
        bins = private_bins(table, grid, 5.0, Rehearsal(1))
        assert set(bins.of_cell) == set(range(bins.size))
        assert np.all(bins.masses > 0)


def test_the_histograms_cost_no_more_than_one():
    asked = []

    def counter(cells, size, sigma):
        asked.append(sigma)
        return np.zeros(size)

    measured_bins(counter, grid_of(0, 1e6), 10.0)
    assert len(asked) == 2
    assert 0.9999 / 100 < sum(sigma**-2 for sigma in asked) <= 1 / 100


def test_a_point_mass_the_tail_and_missing_values_are_kept():
    random = np.random.default_rng(0)
    amounts = np.rint(random.lognormal(7, 1, 20_000))
    values = np.r_[amounts, np.zeros(8000), np.full(2000, np.nan)]
    bins = private_bins(values, grid_of(0, 1e6, step=1), 30.0, Rehearsal(2))
    zero, fifty, missing = bins.of(np.array([0, 50, np.nan]))
    assert bins.apart[[zero, fifty, missing]].tolist() == [True, False, True]
    assert bins.masses[[zero, missing]] == pytest.approx([8000, 2000], abs=120)
    assert bins.quantile(0.99) == pytest.approx(np.nanquantile(values, 0.99), rel=0.25)
    assert np.array_equal(np.searchsorted(bins.cuts, amounts), bins.of(amounts))


@pytest.mark.parametrize("step", [0.01, 1, 1000])
def test_the_step_is_found_through_the_noise(step):
    values = np.random.default_rng(0).integers(1, 400, 20_000) * step
    assert float(private_bins(values, grid_of(0, 1e6), 10.0, Rehearsal(3)).grid.step) == step


def test_rare_categories_share_a_bin():
    bins = category_bins(np.array([500.0, 3, 900, -8, 12]), 10.0)
    assert bins.of_cell.tolist() == [0, 2, 1, 2, 1]
    assert not bins.has_missing


def test_a_number_without_bounds_is_refused():
    with pytest.raises(InputError, match="bounds of 'age'"):
        public_grid(Column(type="number"), "'age'")
