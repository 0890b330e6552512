"""The map of the settings that meet a specification."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from quantour.holdout.layers import unpack
from quantour.inputs.tables import check_numbers, column_position
from quantour.plots import style
from quantour.plots.matching import captions, covariate_table

N_GRID = 33
CONTOURS = (0.1, 0.5, 0.8, 0.9, 0.95, 0.99)


def plot_probability(
    model: Any,
    X: Any,
    features: Sequence[str | int] = (0, 1),
    lower: Any = None,
    upper: Any = None,
    *,
    fixed: Mapping[str | int, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the probability that all responses are within limits, over two covariates.

    Parameters
    ----------
    model : a fitted model that has `probability`, or a pipeline that ends in one
        Make squares and products in the pipeline, so that they move with the two covariates.
    X : table
        The rows, which set the axes' ranges and are drawn as points.
    features : two names or positions
    lower, upper : dict
        Limits by response, as `SuperlevelQuantile.probability` takes them.
    fixed : dict, optional
        Values of the other covariates; by default, each one's median or most common label.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> import quantour as qt
    >>> days = qt.datasets.power(40)
    >>> X, Y = days[["wind_speed", "cloud"]], days[["wind", "solar"]]
    >>> model = qt.SuperlevelQuantile(density="linear").fit(X, Y)
    >>> plot_probability(model, X, lower={"wind": 150, "solar": 150}).get_xlabel()
    'wind_speed'
    """
    table = covariate_table(X)

    def named(key: str | int, argument: str) -> str | int:
        return table.columns[column_position(key, tuple(table), argument)]

    names = tuple(named(key, "features") for key in np.array(features, dtype=object, ndmin=1))
    held = {named(key, "fixed"): value for key, value in (fixed or {}).items()}
    if len(names) != 2 or len({*names} - {*held}) != 2:
        raise ValueError(f"features must be two covariates that are not fixed; got {features!r}.")
    points = check_numbers({name: table[name] for name in names}, "X", gaps=True)[0]
    x, y = np.meshgrid(*np.linspace(np.nanmin(points, 0), np.nanmax(points, 0), N_GRID).T)
    held |= zip(names, (x.ravel(), y.ravel()), strict=True)
    grid = pd.DataFrame(
        {name: held[name] if name in held else _typical(table[name]) for name in table}
    )
    step, rows = unpack(model, grid)
    if not hasattr(step, "probability"):
        raise ValueError(f"{type(step).__name__} has no probability; use a SuperlevelQuantile.")
    chances = step.probability(rows, lower=lower, upper=upper).reshape(x.shape)

    ax, labels = style.new_axes(ax), style.axis_labels(names, "x")
    shades = ax.contourf(x, y, chances, np.linspace(0, 1, 21), cmap="Greens", vmax=1.5)
    ax.figure.colorbar(
        shades, ax=ax, ticks=np.linspace(0, 1, 6), label="probability within the limits"
    )
    lines = ax.contour(x, y, chances, CONTOURS, colors="0.15", linewidths=0.8)
    ax.clabel(lines, fmt=style.percent, fontsize="small")
    style.scatter(ax, points, "0.15")
    ax.collections[-1].set_clip_on(False)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    ax.set_title(
        style.plain(captions(grid[:1].drop(columns=list(names)))[1]), loc="left", size="medium"
    )
    return ax


def _typical(column: pd.Series) -> Any:
    is_number = column.dtype.kind in "iuf"
    return column.quantile(0.5, interpolation="lower") if is_number else column.mode().get(0)
