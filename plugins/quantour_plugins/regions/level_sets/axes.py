"""Grid lines that crowd where a distribution does, however tight or far apart its clusters."""

import numpy as np

import quantour as qt
from quantour_plugins.regions.level_sets.rowwise import interpolate_rows

MOST_ANCHORS = 48


def graded_axes(values: qt.Matrix, lower: qt.Vector, upper: qt.Vector, n_cells: int) -> qt.Matrix:
    """Return edges for each of k rows of values, between its ends: (k, n_cells + 1).

    Cells widen geometrically away from the values: they are even in Σ asinh((y − aᵢ) / hᵢ), where
    the aᵢ are quantiles of the values and each hᵢ is a few times their local spacing.
    """
    count = int(np.clip(n_cells // 2, 8, MOST_ANCHORS))
    ranks = (np.arange(count) + 0.5) / count * values.shape[1]
    lower, upper = lower[:, None], upper[:, None]
    anchors = (np.sort(values)[:, ranks.astype(int)] - lower) / (upper - lower)
    gaps = np.diff(anchors, prepend=-np.inf, append=np.inf)
    widths = (count / 8 * np.minimum(gaps[:, 1:], gaps[:, :-1])).clip(1e-9, 1)
    steps = np.linspace(-1, 1, min(count, 16))[:, None] * np.arcsinh(1 / widths)[:, None]
    nodes = (anchors[:, None] + widths[:, None] * np.sinh(steps)).reshape(len(values), -1)
    nodes = np.sort(np.pad(nodes.clip(0, 1), [(0, 0), (1, 1)], constant_values=(0, 1)))
    places = np.zeros(nodes.shape)
    for anchor, width in zip(anchors.T, widths.T, strict=True):
        places += np.arcsinh((nodes - anchor[:, None]) / width[:, None])
    even = np.linspace(places[:, 0], places[:, -1], n_cells + 1, axis=1)
    return lower + (upper - lower) * interpolate_rows(even, places, nodes)
