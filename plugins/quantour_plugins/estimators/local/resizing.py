"""Resizing local regions so that they hold their level of new rows.

A region holds the level of its own window. Of new rows at the query point it holds less, having
been fitted to few rows, or more, having taken the trend across the window for spread. Training
rows whose groups are left out of their windows show by how much.
"""

import attrs
import numpy as np
from sklearn.base import clone

import quantour as qt
from quantour_plugins.estimators.local.windows import LocalFits
from quantour_plugins.weightings.held_out import spread_rows
from quantour_plugins.weightings.tuned import n_parameters

FEWEST_PROBES, MOST_PROBES = 400, 2000
# The rows times parameters in the probes' windows, at each level: a base, and more for each row.
WORK, WORK_PER_ROW = 1e7, 500
# With so many rows for each parameter, a region misses its level by less than probes can show.
AMPLE_TO_GROW, AMPLE_TO_SHRINK = 70, 250
# Expansions are found at fixed levels and interpolated, so that no level sways another.
GRID, FEWEST_OUTSIDE = np.r_[0.2, 0.5, 0.8, 0.9, 0.95, 0.975, 0.99, 0.998], 4
# Rows that tie on a contour differ in margin by rounding, which must not part them.
TIE = 1e-7


def held_out_expansions(fits: LocalFits) -> qt.Vector:
    """Return the (L,) amounts by which to expand the regions.

    Boxes and conditional regions promise at least their level, so they only grow. A directional
    level is not a coverage, and a density takes too long to fit so often.
    """
    unchanged, exact = np.zeros(len(fits.levels)), isinstance(fits.estimator, qt.EllipticalQuantile)
    if not exact and not isinstance(fits.estimator, qt.BoxQuantile | qt.ConditionalQuantile):
        return unchanged
    sample = fits.sample
    rows = _probes(fits, AMPLE_TO_SHRINK if exact and not fits.degree else AMPLE_TO_GROW)
    if not len(rows):
        return unchanged
    weights, size = sample.weights[rows], qt.effective_size(sample.weights[rows])
    levels = _probed_levels(fits.levels, size)
    probing = attrs.evolve(fits, estimator=on_native_solver(fits), levels=levels, leave_out=True)
    try:
        margins = probing.regions(fits.X, rows).margin(sample.Y[rows])
    except qt.WindowError:  # The sample has no row to spare.
        return unchanged
    wanted = (levels * (1 + 1 / size)).clip(max=1)
    steps = [qt.weighted_quantile(margin, weights, wanted[i]) for i, margin in enumerate(margins)]
    # A miss that may be due to probing only some of the rows is discounted (James and Stein).
    misses = np.average(margins <= TIE, axis=1, weights=weights) - levels
    noise = levels * (1 - levels) / size * (1 - len(rows) / len(sample.Y))
    trust = 1 - noise / np.maximum(misses**2, noise + 1e-12)
    expansions = np.interp(fits.levels, levels, trust * np.add(steps, TIE))
    return expansions if exact else expansions.clip(0)


def _probes(fits: LocalFits, ample: int) -> qt.Indices:
    """Return as many training rows as the size of their windows allows; none if it is ample."""
    sample, rows = fits.sample, spread_rows(fits.sample, MOST_PROBES)
    parameters = n_parameters(sample.Y.shape[1], len(fits.columns) * fits.degree)
    windows = fits.weigh(fits.X[rows[:: 1 + len(rows) // 16]])
    weights = np.split(windows.data * sample.weights[windows.indices], windows.indptr[1:-1])
    sizes = [qt.effective_size(w / w.max()) if len(w) else 0 for w in weights]
    if np.quantile(sizes, 0.25) >= ample * parameters:
        return rows[:0]
    work = WORK + WORK_PER_ROW * len(sample.Y)
    count = max(FEWEST_PROBES, int(work * len(sizes) / (1 + windows.nnz * parameters)))
    return rows if count >= len(rows) else spread_rows(sample, count)


def _probed_levels(levels: qt.Vector, size: float) -> qt.Vector:
    """Return the grid's levels next to the wanted ones, with enough rows on both sides."""
    grid = GRID[max(0.8, 1 - FEWEST_OUTSIDE / size) >= GRID]
    places = np.interp(levels, grid, np.arange(len(grid))).round(9)
    return grid[np.union1d(np.floor(places), np.ceil(places)).astype(int)]


def on_native_solver(fits: LocalFits) -> qt.Estimator:
    """Return the estimator on the fast solver, without its constraints if they need another."""
    native = clone(fits.estimator).set_params(solver="native")
    try:
        attrs.evolve(fits, estimator=native).rehearse()
    except ValueError:
        return type(native)()
    return native
