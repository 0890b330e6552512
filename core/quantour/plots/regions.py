"""Drawing regions over data."""

import itertools
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import cbook
from matplotlib.axes import Axes
from mpl_toolkits.mplot3d import Axes3D

from quantour.arrays import Matrix
from quantour.inputs.censored import Censored, read_outcomes
from quantour.interfaces.region import Region
from quantour.plots import style
from quantour.plots.fan import plot_fan
from quantour.plots.matching import describe_rows, in_own_columns
from quantour.plots.open_sides import crop

MOST_REGIONS, MOST_PANEL_OUTPUTS = 400, 10


def plot_region(
    region: Region,
    data: Any = None,
    *,
    X: Any = None,
    ax: Any = None,
    labels: Sequence[str] | None = None,
    surface: bool = False,
    **line: Any,
) -> Any:
    """Draw a batch of regions, and return the axes.

    One response gives intervals, and two give contours. More give a panel for each pair, showing
    the region's shadow, and the result is an array of axes. Over ten give a `plot_fan`.

    Parameters
    ----------
    data : (n, m) array or data frame, optional
        Responses to scatter behind the regions. A censored one is a triangle at its limit. With
        `X`, it may be a pair ``(X, Y)``. Each region is then drawn with the rows that resemble it,
        in its colour: those that have its labels, and are among the nearest in other covariates.
    X : table, optional
        The covariates that the regions were predicted at, which the legend and the title name.
    ax : matplotlib axes, or an (m - 1, m - 1) array of them for pairs
    labels : sequence of str, optional
        The legend's name for each row of the batch.
    surface : bool
        Draw three responses as a surface on 3-D axes, as also happens if `ax` is such axes.
    **line
        Matplotlib settings for the outlines, such as ``color`` or ``label``.
    """
    region, data = in_own_columns(region, data)
    batch, m = region.batched(), region.n_outputs
    if m > MOST_PANEL_OUTPUTS and not surface:
        return plot_fan(region, data, X=X, ax=ax, labels=labels, **line)
    if np.prod(batch.shape) > MOST_REGIONS:
        raise ValueError(
            f"A plot takes up to {MOST_REGIONS} regions, not {batch.shape}; index them."
        )
    names = region.names or tuple(range(m))
    rows = describe_rows(batch, data, X, labels)
    clouds: Clouds = []
    if rows.points:
        shades = style.colors(len(rows.points)) if len(rows.points) > 1 else [style.GREY]
        clouds = list(zip(rows.points, shades, strict=True))
    elif data is not None:
        clouds = [(read_outcomes(data, "data", names)[0], style.GREY)]
    batch, view = crop(batch, [points.nearest for points, _ in clouds])
    members, titles = _styled(batch, rows.labels, line), style.axis_labels(names)
    if surface or isinstance(ax, Axes3D):
        ax = _surfaces(members, clouds, titles, ax)
    elif m > 2:
        ax = _pairs(members, clouds, titles, ax)
    elif m == 1:
        ax = _intervals(members, clouds, titles[0], style.new_axes(ax))
    else:
        ax = style.new_axes(ax, size=None if rows.labels is None else style.WIDE)
        _contours([(member.boundary(), look) for member, look in members], clouds, ax)
        ax.set(xlabel=titles[0], ylabel=titles[1])
        style.legend_beside(ax)
    if view is not None:
        for (row, column), panel in np.ndenumerate(np.atleast_2d(ax)):
            panel.set(xlim=view[:, column], **{"ylim": view[:, row + 1]} if m > 1 else {})
    style.heading(np.asarray(ax), rows.title)
    return ax


# Points and their colour: one entry for all the regions, or one for each row.
Clouds = list[tuple[Censored, Any]]
Members = list[tuple[Region, style.Look]]


def _styled(batch: Region, labels: Sequence[str] | None, line: style.Look) -> Members:
    """Colour by level if there is one row, and otherwise by row, with dashes for the levels."""
    n_levels, n_rows = batch.shape
    ranks, palette = (
        batch.level.argsort().argsort(),
        style.colors(n_rows if n_rows > 1 else n_levels),
    )
    members = []
    for row, level in itertools.product(range(n_rows), range(n_levels)):
        words = [] if np.isnan(batch.level[level]) else [style.percent(batch.level[level])]
        if n_rows > 1 or labels is not None:
            words.insert(0, f"row {row}" if labels is None else style.legend_label(labels[row]))
        look = {
            "color": palette[row if n_rows > 1 else ranks[level]],
            "linestyle": style.DASHES[ranks[level] % 4 if n_rows > 1 else 0],
            "label": ", ".join(words) if n_levels * n_rows <= 12 else "",
        }
        members.append((batch.take(level, row), look | cbook.normalize_kwargs(line, plt.Line2D)))
    return members


def _contours(outlines: list[tuple[list[Matrix], style.Look]], clouds: Clouds, ax: Axes) -> None:
    for points, color in clouds:
        style.scatter(ax, points, color)
    for curves, look in outlines:
        # One broken line for all the pieces, so that the legend has one entry.
        joined = np.vstack([np.zeros((0, 2)), *(np.vstack([c, [np.nan] * 2]) for c in curves)])
        ax.plot(*joined.T, **look)


def _intervals(members: Members, clouds: Clouds, title: str, ax: Axes) -> Axes:
    for height, (member, look) in enumerate(members):
        ends = np.insert(member.boundary(), 2, np.nan, axis=1).ravel()
        # Dashes would look like pieces.
        look = {"linewidth": 5, "solid_capstyle": "butt", **look, "linestyle": "-"}
        ax.plot(ends, np.full(len(ends), height), **look)
    for row, (points, color) in enumerate(clouds):
        # Each cloud lies under the first interval of its row.
        heights = np.random.default_rng(0).uniform(-0.6, -0.2, len(points))
        heights += row * len(members) // len(clouds)
        style.scatter(ax, style.side_by_side(points, heights), color)
    if marks := style.censored_marks(ax):
        ax.legend(handles=marks, frameon=False)
    ax.set_yticks(range(len(members)), [look["label"] for _, look in members])
    ax.set(xlabel=title, ylim=(-0.8 if clouds else -0.5, len(members) - 0.5))
    return ax


def _pairs(
    members: Members, clouds: Clouds, titles: list[str], axes: np.ndarray | None
) -> np.ndarray:
    size = len(titles) - 1
    if axes is None:
        inches = 1.5 + 2.4 * size, 1 + 2.4 * size
        axes = style.new_panels(size, size, inches, sharex="col", sharey="row")
    if np.shape(axes) != (size, size):
        raise ValueError(f"{size + 1} responses need a {size} × {size} array of axes.")
    shadows = [(member.batched().compute_shadows(), look) for member, look in members]
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.set_axis_off()
            continue
        pair = (column, row + 1)
        outlines = [(curves[pair], look) for curves, look in shadows]
        _contours(outlines, [(points.columns(list(pair)), color) for points, color in clouds], ax)
        ax.set(xlabel=titles[column] * (row == size - 1), ylabel=titles[row + 1] * (column == 0))
    if handles := style.legend_handles(axes):
        axes[0][-1].legend(handles=handles, frameon=False, loc="center")
    return axes


def _surfaces(members: Members, clouds: Clouds, titles: list[str], ax: Axes3D | None) -> Axes3D:
    if len(titles) != 3:
        raise ValueError(f"A surface takes 3 responses, not {len(titles)}.")
    ax = ax or plt.figure(layout="constrained").add_subplot(projection="3d")
    for member, look in members:
        vertices, faces = member.boundary()
        if len(faces):
            paint = {key: look[key] for key in ("color", "label", "alpha") if key in look}
            ax.plot_trisurf(*vertices.T, triangles=faces, **{"alpha": 0.25, "linewidth": 0} | paint)
    for points, color in clouds:
        style.scatter(ax, points, color)
    ax.set(xlabel=titles[0], ylabel=titles[1], zlabel=titles[2])
    ax.set_box_aspect(None, zoom=0.88)
    style.legend_beside(ax)
    return ax
