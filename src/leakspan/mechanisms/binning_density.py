"""A smooth density through a noisy histogram. All of it is post-processing: it sees no data."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression, least_squares

from leakspan.core.arrays import Floats
from leakspan.mechanisms.binning_grid import Grid

_KNOTS = 24
_STIFFNESS = 1.2
_TAIL_STIFFNESS = 10
_TAIL_START = 0.8
_POINT_MASS_DEVIATIONS = 3.3
_CURVE_ERROR = 0.1
_PULL_TO_ZERO = 0.1
_PASSES = 3


def positive(noisy: Floats, sigma: float | Floats) -> Floats:
    """Counts above zero: a large one stays as it is, and one lost in the noise comes close to zero."""
    return (noisy + np.sqrt(noisy**2 + 0.3 * sigma**2)) / 2


def pooled(noisy: Floats, sigma: float) -> tuple[Floats, NDArray[np.bool_]]:
    """Counts above zero, where each shortfall is taken from the cells near it; and which cells stand out."""
    totals = isotonic_regression(np.r_[0, np.cumsum(noisy - _PULL_TO_ZERO * sigma)]).x
    return np.diff(totals) + 1e-3 * sigma, noisy > _POINT_MASS_DEVIATIONS * sigma


def denoised(grid: Grid, noisy: Floats, sigma: float) -> tuple[Floats, NDArray[np.bool_]]:
    """The expected count of each cell but the missing one, and which cells are point masses.

    The logarithm of the density is piecewise linear, on a signed logarithmic axis for amounts. Its upper
    tail may not bend upwards: there, a little noise would otherwise move the mean a long way. A single cell
    well above the curve is a point mass, and keeps its own count.
    """
    edges = grid.edges - 0.5
    axis = edges if grid.even else np.arcsinh(edges / max(max(-grid.low, grid.high) / 2000, 3))
    axis = (axis - axis[0]) / (axis[-1] - axis[0]) * (_KNOTS - 1)
    widths, middles = np.diff(axis), (axis[1:] + axis[:-1]) / 2
    basis = np.maximum(0, 1 - np.abs(middles[:, None] - np.arange(_KNOTS)))
    single = np.diff(grid.edges) == 1
    usual_heaps = np.isin(grid.edges[:-1], [0, round(-1 / grid.step), grid.low, grid.high])
    heaped = single & usual_heaps & (noisy > _POINT_MASS_DEVIATIONS * sigma) & ~single.all()
    nearby = np.maximum(basis.T @ np.where(heaped, 0, noisy), sigma / 4)
    heights = np.log(nearby / np.maximum(basis.T @ widths, 0.5))
    for _ in range(_PASSES):
        heights = _refitted(heights, basis, widths, noisy, sigma, heaped)
        curve = _curve(heights, basis, widths)
        heaped |= single & (noisy - curve > _POINT_MASS_DEVIATIONS * np.hypot(sigma, _CURVE_ERROR * curve))
    doubt = (2 * _CURVE_ERROR * curve) ** 2
    blended = curve + doubt / (doubt + sigma**2) * (noisy - curve)
    return np.where(heaped, noisy, np.maximum(blended, curve / 10 + 1e-9)), heaped


def _curve(heights: Floats, basis: Floats, widths: Floats) -> Floats:
    return widths * np.exp(np.clip(basis @ heights, -50, 30))


def _refitted(
    heights: Floats, basis: Floats, widths: Floats, noisy: Floats, sigma: float, heaped: NDArray[np.bool_]
) -> Floats:
    """The curve's logarithm at each knot, by least squares with a penalty on its bends."""
    start = _curve(heights, basis, widths)
    weights = ~heaped / np.hypot(sigma, _CURVE_ERROR * np.clip(noisy, 0, start))
    tail_start = basis[np.searchsorted(np.cumsum(start), _TAIL_START * start.sum())] @ np.arange(_KNOTS)
    in_tail = np.arange(1, _KNOTS - 1) > tail_start
    bends = _STIFFNESS * np.diff(np.eye(_KNOTS), 2, axis=0)

    def penalty(at: Floats) -> Floats:
        return bends * np.where(in_tail & (bends @ at > 0), _TAIL_STIFFNESS, 1)[:, None]

    def residuals(at: Floats) -> Floats:
        misfit = _curve(at, basis, widths) - noisy + _PULL_TO_ZERO * sigma
        return np.concatenate([misfit * weights, penalty(at) @ at])

    def slopes(at: Floats) -> Floats:
        return np.concatenate([(_curve(at, basis, widths) * weights)[:, None] * basis, penalty(at)])

    fitted: Floats = least_squares(residuals, heights, slopes, method="lm", max_nfev=40).x
    return fitted
