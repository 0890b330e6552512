"""Grid lines that crowd where a distribution does, however tight or far apart its clusters."""

import numpy as np

import quantour as qt

ANCHORS = 48


def graded_axis(values: qt.Vector, lower: float, upper: float, n_cells: int) -> qt.Vector:
    """Return edges from `lower` to `upper`, whose cells widen geometrically away from the values.

    They are evenly spaced in Σ asinh((y − aᵢ) / hᵢ), where the aᵢ are quantiles of the values and
    each hᵢ is a few times their local spacing.
    """
    anchors = np.quantile(values, (np.arange(ANCHORS) + 0.5) / ANCHORS)
    gaps = np.diff(anchors, prepend=-np.inf, append=np.inf)
    widths = (6 * np.minimum(gaps[1:], gaps[:-1])).clip(1e-9 * (upper - lower), upper - lower)
    reach = np.arcsinh((upper - lower) / widths)
    nodes = anchors + widths * np.sinh(np.linspace(-reach, reach, 32))
    nodes = np.unique(np.append(nodes.clip(lower, upper), [lower, upper]))
    places = np.arcsinh((nodes[:, None] - anchors) / widths).sum(axis=1)
    return np.interp(np.linspace(places[0], places[-1], n_cells + 1), places, nodes)
