"""An elliptical fit as its level rises."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from quantour.holdout.models import final_step, predict_region
from quantour.plots import style

COLUMNS = 4


def plot_levels(model: Any, X: Any = None) -> Any:
    """Draw the centre, the volume and the normalisation's multiplier against the level τ.

    A centre that drifts shows skewness, since under central symmetry all levels share one. Return
    the axes: one for each response, then the volume's, then the multiplier's if the fit has one.

    Parameters
    ----------
    model : a fitted model of ellipsoids, with several levels
    X : (n, p) array or data frame, optional
        The covariates of a few rows, each of which gets a line.

    Examples
    --------
    >>> import quantour as qt
    >>> bills = qt.datasets.penguins()[["bill_length_mm", "bill_depth_mm"]]
    >>> len(plot_levels(qt.EllipticalQuantile(level=np.arange(1, 20) / 20).fit(bills)))
    4
    """
    region: Any = predict_region(model, X).batched()
    if not hasattr(region, "center") or len(region) < 2:
        raise ValueError(
            f"plot_levels needs ellipsoids at several levels, as from "
            f"EllipticalQuantile(level=[0.1, 0.5, 0.9]); got {region!r}."
        )
    labels = [f"centre of {label}" for label in style.axis_labels(region.names)]
    curves = [*zip(labels, np.moveaxis(region.center, -1, 0), strict=True)]
    curves.append(("volume", region.volume()))
    step = final_step(model)
    if hasattr(step, "solution_"):
        found = step.solution_.multipliers
        multiplier = sum(found[name] for name in found if name in ("c1", "c2", "c3", "c4"))
        curves.append(("multiplier", np.where(step.least_squares_, np.nan, multiplier)[:, None]))
    rows, columns = -(-len(curves) // COLUMNS), min(len(curves), COLUMNS)
    figure = plt.figure(figsize=(2.9 * columns, 2.7 * rows), layout="constrained")
    order = region.level.argsort()
    for i, (label, values) in enumerate(curves):
        ax = figure.add_subplot(rows, columns, i + 1, xlabel="level τ", ylabel=label, xlim=(0, 1))
        ax.set_prop_cycle(color=style.colors(values.shape[1]))
        ax.plot(region.level[order], values[order], marker="." if len(order) < 25 else None)
        ax.spines[["top", "right"]].set_visible(False)
    if 1 < region.n_rows <= 12:
        figure.axes[len(labels)].legend([f"row {i}" for i in range(region.n_rows)], frameon=False)
    return figure.axes
