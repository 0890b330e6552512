"""The uncertainty of a contour."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from quantour.inputs.settings import equal_tails
from quantour.interfaces.region import Region
from quantour.plots import style
from quantour.plots.regions import plot_region

GRID, MOST_CONTOURS = 120, 12


def plot_contour_band(
    region: Region,
    draws: Sequence[Region],
    data: Any = None,
    probability: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw regions of two responses, and shade the outcomes that may lie on either side.

    Those are the outcomes whose margin has an interval that holds 0. The band is pointwise: the
    true contour may leave it somewhere with more than 1 - `probability`.

    Parameters
    ----------
    region : Region
    draws : sequence of regions
        Versions of it, from `inference.bootstrap` or `inference.posterior`.
    data : (n, 2) array or data frame, optional
    """
    tails, batch = equal_tails(probability), region.batched()
    if region.n_outputs != 2 or np.prod(batch.shape) > MOST_CONTOURS:
        raise ValueError(
            f"A band takes up to {MOST_CONTOURS} regions of two responses; got {region!r}. "
            "For intervals of limits, let the statistic return bounds()."
        )
    ax = plot_region(region, data, ax=ax)
    lines = ax.lines[-np.prod(batch.shape) :]
    for (row, level), line in zip(np.ndindex(batch.shape[::-1]), lines, strict=True):
        members = [draw.batched().take(level, row) for draw in draws]
        corners = np.array([member.bounds() for member in members])
        corners = corners[np.isfinite(corners).all(axis=(1, 2))]
        if not len(corners):
            continue
        lower, upper = np.quantile(corners, tails, axis=0)[[0, 1], [0, 1]]
        spare = (upper - lower) / 20
        mesh = np.meshgrid(*np.linspace(lower - spare, upper + spare, GRID).T)
        points = np.reshape(mesh, (2, -1)).T
        margins = np.array([member.margin(points) for member in members]).clip(-1e6, 1e6)
        least, most = np.quantile(margins, tails, axis=0).reshape(2, GRID, GRID)
        # The product is negative just where the two ends differ in sign.
        shade = {"colors": [line.get_color()], "alpha": 0.25}
        band = ax.contourf(*mesh, least * most, levels=[-np.inf, 0], **shade)
        band.sticky_edges.x[:] = band.sticky_edges.y[:] = []
    ax.autoscale()
    ax.set_title(f"Shaded: {style.percent(probability)} pointwise band", loc="left", size="medium")
    return ax
