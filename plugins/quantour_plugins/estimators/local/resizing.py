"""Resizing local regions so that they hold their level of new rows.

A region holds the level of its own window. Of new rows at the query point it holds less, having
been fitted to few rows, or more, having taken the trend across the window for spread. Training
rows whose groups are left out of their windows show by how much.
"""

import numpy as np

import quantour as qt
from quantour_plugins.estimators.local.windows import LocalFits

FEWEST_PROBES, MOST_PROBES = 400, 2000
# The rows times parameters in the probes' windows, at each level: a base, and more for each row.
WORK, WORK_PER_ROW = 1e7, 500
# With so many rows for each parameter, a region misses its level by less than probes can show.
AMPLE_TO_GROW, AMPLE_TO_SHRINK = 70, 250
# Expansions are found at fixed levels and interpolated, so that no level sways another.
GRID, FEWEST_OUTSIDE = np.r_[0.2, 0.5, 0.8, 0.9, 0.95, 0.975, 0.99, 0.998], 4
# Rows that tie on a contour differ in margin by rounding, which must not part them.
TIE = 1e-7


def held_out_expansions(fits: LocalFits) -> tuple[qt.Vector, float]:
    """Return the (L,) amounts by which to expand regions that cover exactly, or at least.

    Also returns the highest level that the held-out rows vouch for.
    """
    sample, unchanged = fits.sample, (np.zeros(len(fits.levels)), 0.0)
    exact = fits.estimator.covers == "exactly"
    rows = _probes(fits, AMPLE_TO_SHRINK if exact and not fits.degree else AMPLE_TO_GROW)
    if not len(rows):
        return unchanged
    weights, size = sample.weights[rows], qt.effective_size(sample.weights[rows])
    levels = _probed_levels(fits.levels, size)
    try:
        margins = fits.held_out(levels).regions(fits.X, rows).margin(sample.Y[rows])
    except qt.WindowError:  # The sample has no row to spare.
        return unchanged
    wanted = (levels * (1 + 1 / size)).clip(max=1)
    steps = [qt.weighted_quantile(margin, weights, wanted[i]) for i, margin in enumerate(margins)]
    # A miss that may be due to probing only some of the rows is discounted (James and Stein).
    misses = np.average(margins <= TIE, axis=1, weights=weights) - levels
    noise = levels * (1 - levels) / size * (1 - len(rows) / len(sample.Y))
    trust = 1 - noise / np.maximum(misses**2, noise + 1e-12)
    expansions = np.interp(fits.levels, levels, trust * np.add(steps, TIE))
    return expansions if exact else expansions.clip(0), float(levels.max())


def _probes(fits: LocalFits, ample: int) -> qt.Indices:
    """Return as many training rows as the size of their windows allows; none if it is ample."""
    sample, rows = fits.sample, fits.sample.spread_rows(MOST_PROBES)
    parameters = qt.LocalTask.n_parameters(sample.Y.shape[1], len(fits.columns) * fits.degree)
    effective, mean = fits.window_sizes
    if effective >= ample * parameters:
        return rows[:0]
    work = WORK + WORK_PER_ROW * len(sample.Y)
    count = max(FEWEST_PROBES, int(work / (1 + mean * parameters)))
    return rows if count >= len(rows) else sample.spread_rows(count)


def _probed_levels(levels: qt.Vector, size: float) -> qt.Vector:
    """Return the grid's levels next to the wanted ones, with enough rows on both sides."""
    grid = GRID[max(0.8, 1 - FEWEST_OUTSIDE / size) >= GRID]
    places = np.interp(levels, grid, np.arange(len(grid))).round(9)
    return grid[np.union1d(np.floor(places), np.ceil(places)).astype(int)]
