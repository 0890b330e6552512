"""Regions as they change along a covariate."""

from typing import Any

import numpy as np
from matplotlib import cm, colors

from quantour.arrays import Matrix, Vector
from quantour.inputs.sample import check_lengths
from quantour.inputs.tables import check_numbers, column_position, read_columns
from quantour.interfaces.region import Region
from quantour.plots import style


def plot_along(
    region: Region, X: Any, feature: Any = 0, data: Any = None, output: Any = None, ax: Any = None
) -> Any:
    """Draw a batch of regions against the covariate that changes from row to row.

    Two responses give one contour for each row, coloured by the covariate, with a dot at its
    middle. Otherwise, or if `output` is given, each level is a band: the extent of the regions in
    that response.

    Parameters
    ----------
    region : Region
        From ``model.predict_region(X)``.
    X : (n, p) array or data frame
    feature : name or position
        The covariate.
    data : pair of tables, optional
        ``(X, Y)``, to be drawn as points.
    output : name or position, optional
    ax : matplotlib axes, optional

    Examples
    --------
    >>> import quantour as qt
    >>> X, Y = qt.datasets.simulate("figure5", n=2000, random_state=0)
    >>> grid = np.linspace(-1.5, 1.5, 7)
    >>> ax = plot_along(qt.LocalQuantile(level=0.5).fit(X, Y).predict_region(grid), grid)
    """
    if region.n_rows is None:
        raise ValueError("The region has no rows to follow; use region.plot().")
    names = region.names or tuple(range(region.n_outputs))
    if output is None and len(names) > 2:
        raise ValueError(f"With more than two responses, choose an output from {list(names)}.")
    values, label = _covariate(X, feature)
    check_lengths("X", len(values), "the region", region.n_rows)
    if data is not None and not (isinstance(data, tuple) and len(data) == 2):
        raise ValueError("data must be a pair (X, Y).")
    Y = None if data is None else check_numbers(data[1], "Y", names)[0]
    order, labels = values.argsort(kind="stable"), style.axis_labels(names)
    region, values = region.batched().take(row=order), values[order]
    j = 0 if output is None else column_position(output, names, "output")
    ax = style.new_axes(ax)
    if output is None and len(names) == 2:
        _contours(ax, region, values, label)
        ax.set(xlabel=labels[0], ylabel=labels[1])
    else:
        _bands(ax, region, values, j)
        ax.set(xlabel=label, ylabel=labels[j])
        if data is not None and Y is not None:
            x = _covariate(data[0], feature)[0]
            check_lengths("X", len(x), "Y", len(Y))
            Y = np.column_stack([x, Y[:, j]])
    if Y is not None:
        style.scatter(ax, Y)
    if np.isfinite(region.level).all():
        ax.legend(frameon=False)
    return ax


def _covariate(X: Any, feature: Any) -> tuple[Vector, str]:
    columns, names = read_columns(X, "X")
    j = column_position(feature, names, "feature")
    return check_numbers(columns[j], "X")[0][:, 0], style.axis_labels(names, "x")[j]


def _contours(ax: Any, region: Region, values: Vector, label: str) -> None:
    palette = colors.ListedColormap(style.colors(256))
    scale = cm.ScalarMappable(colors.Normalize(values[0], values[-1]), palette)
    shades = np.asarray(scale.to_rgba(values))
    for rank, level in enumerate(region.level.argsort()[::-1]):
        line = {"linestyle": style.DASHES[rank % 4], "linewidth": 1.2}
        ax.plot([], color="0.3", label=style.percent(region.level[level]), **line)
        for row, shade in enumerate(shades):
            for curve in region.take(level, row).boundary():
                ax.plot(*curve.T, color=shade, **line)
    lower, upper = _finite_bounds(region.take(int(region.level.argmin())))
    ax.scatter(*(lower + upper).T / 2, color=shades, s=12, zorder=3)
    ax.figure.colorbar(scale, ax=ax, label=label)


def _bands(ax: Any, region: Region, values: Vector, j: int) -> None:
    lower, upper = _finite_bounds(region)
    for level, shade in zip(
        region.level.argsort()[::-1], style.colors(len(region))[::-1], strict=True
    ):
        label = style.percent(region.level[level])
        edges = lower[level, :, j], upper[level, :, j]
        ax.fill_between(
            values, *edges, facecolor=(shade, 0.3), edgecolor=shade, label=label, zorder=2
        )


def _finite_bounds(region: Region) -> Matrix:
    """Return the two corners, with NaN, which is not drawn, for empty and unbounded regions."""
    corners = np.array(region.bounds())
    return np.where(np.isfinite(corners), corners, np.nan)
