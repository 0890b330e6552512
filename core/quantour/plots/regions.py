"""Drawing regions over data."""

import itertools
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import cbook

from quantour.arrays import Matrix
from quantour.inputs.tables import check_numbers
from quantour.interfaces.region import Region
from quantour.plots import style
from quantour.plots.fan import plot_fan

MOST_REGIONS, MOST_PANEL_OUTPUTS = 400, 10


def plot_region(
    region: Region,
    data: Any = None,
    *,
    ax: Any = None,
    labels: Any = None,
    surface: bool = False,
    **line: Any,
) -> Any:
    """Draw a batch of regions, and return the axes.

    One response gives intervals, and two give contours. More give a panel for each pair, showing
    the region's shadow, and the result is an array of axes. Over ten give a `plot_fan`.

    Parameters
    ----------
    data : (n, m) array or data frame, optional
        Responses to scatter behind the regions.
    ax : matplotlib axes, or an (m - 1, m - 1) array of them for pairs
    labels : sequence of str, optional
        The legend's name for each row of the batch.
    surface : bool
        Draw three responses as a surface on 3-D axes, as also happens if `ax` is such axes.
    **line
        Matplotlib settings for the outlines, such as ``color`` or ``label``.
    """
    batch, m = region.batched(), region.n_outputs
    if m > MOST_PANEL_OUTPUTS and not surface:
        return plot_fan(region, data, ax=ax, labels=labels, **line)
    if np.prod(batch.shape) > MOST_REGIONS:
        raise ValueError(
            f"A plot takes up to {MOST_REGIONS} regions, not {batch.shape}; index them."
        )
    names = region.names or tuple(range(m))
    points = None if data is None else check_numbers(data, "data", names)[0]
    members, titles = _styled(batch, labels, line), style.axis_labels(names)
    if surface or getattr(ax, "name", None) == "3d":
        return _surfaces(members, points, titles, ax)
    if m > 2:
        return _pairs(members, points, titles, ax)
    ax = style.new_axes(ax)
    if m == 1:
        return _intervals(members, points, titles[0], ax)
    _contours([(member.boundary(), look) for member, look in members], points, ax)
    ax.set(xlabel=titles[0], ylabel=titles[1])
    return _legend(ax)


Members = list[tuple[Region, dict[str, Any]]]


def _styled(batch: Region, labels: Any, line: dict[str, Any]) -> Members:
    """Colour by level if there is one row, and otherwise by row, with dashes for the levels."""
    n_levels, n_rows = batch.shape
    if labels is not None and len(labels) != n_rows:
        raise ValueError(f"labels has {len(labels)} entries, but the region has {n_rows} rows.")
    ranks, palette = (
        batch.level.argsort().argsort(),
        style.colors(n_rows if n_rows > 1 else n_levels),
    )
    members = []
    for row, level in itertools.product(range(n_rows), range(n_levels)):
        words = [] if np.isnan(batch.level[level]) else [style.percent(batch.level[level])]
        if n_rows > 1 or labels is not None:
            words.insert(0, f"row {row}" if labels is None else style.plain(labels[row]))
        look = {
            "color": palette[row if n_rows > 1 else ranks[level]],
            "linestyle": style.DASHES[ranks[level] % 4 if n_rows > 1 else 0],
            "label": ", ".join(words) if n_levels * n_rows <= 12 else "",
        }
        members.append((batch.take(level, row), look | cbook.normalize_kwargs(line, plt.Line2D)))
    return members


def _legend(ax: Any) -> Any:
    count = len(ax.get_legend_handles_labels()[0])
    if count > 5:
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    elif count:
        # Searching a mesh for the best place takes seconds.
        ax.legend(frameon=False, loc="upper left" if ax.name == "3d" else "best")
    return ax


def _contours(outlines: list[tuple[list[Matrix], dict]], points: Matrix | None, ax: Any) -> None:
    if points is not None:
        style.scatter(ax, points)
    for curves, look in outlines:
        # One broken line for all the pieces, so that the legend has one entry.
        joined = np.vstack([np.zeros((0, 2)), *(np.vstack([c, [np.nan] * 2]) for c in curves)])
        ax.plot(*joined.T, **look)


def _intervals(members: Members, points: Matrix | None, title: str, ax: Any) -> Any:
    for height, (member, look) in enumerate(members):
        ends = np.insert(member.boundary(), 2, np.nan, axis=1).ravel()
        ax.plot(
            ends, np.full(len(ends), height), **{"linewidth": 5, "solid_capstyle": "butt"} | look
        )
    if points is not None:
        heights = np.random.default_rng(0).uniform(-1.2, -0.6, len(points))
        style.scatter(ax, np.column_stack([points, heights]))
    ax.set_yticks(range(len(members)), [look["label"] for _, look in members])
    ax.set(xlabel=title, ylim=(-1.5 if points is not None else -0.5, len(members) - 0.5))
    return ax


def _pairs(members: Members, points: Matrix | None, titles: list[str], axes: Any) -> Any:
    size = len(titles) - 1
    if axes is None:
        figure = plt.figure(figsize=(1.5 + 2.4 * size, 1 + 2.4 * size), layout="constrained")
        axes = figure.subplots(size, size, sharex="col", sharey="row")
    if np.shape(axes) != (size, size):
        raise ValueError(f"{size + 1} responses need a {size} × {size} array of axes.")
    shadows = [(member.batched().compute_shadows(), look) for member, look in members]
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.set_axis_off()
            continue
        pair = (column, row + 1)
        outlines = [(curves[pair], look) for curves, look in shadows]
        _contours(outlines, None if points is None else points[:, pair], ax)
        ax.spines[["top", "right"]].set_visible(False)
        ax.set(xlabel=titles[column] * (row == size - 1), ylabel=titles[row + 1] * (column == 0))
    handles, words = axes[0][0].get_legend_handles_labels()
    if handles:
        axes[0][-1].legend(handles, words, frameon=False, loc="center")
    return axes


def _surfaces(members: Members, points: Matrix | None, titles: list[str], ax: Any) -> Any:
    if len(titles) != 3:
        raise ValueError(f"A surface takes 3 responses, not {len(titles)}.")
    ax = style.new_axes(ax, projection="3d")
    for member, look in members:
        vertices, faces = member.boundary()
        if len(faces):
            paint = {key: look[key] for key in ("color", "label", "alpha") if key in look}
            ax.plot_trisurf(*vertices.T, triangles=faces, **{"alpha": 0.25, "linewidth": 0} | paint)
    if points is not None:
        style.scatter(ax, points)
    ax.set(xlabel=titles[0], ylabel=titles[1], zlabel=titles[2])
    ax.set_box_aspect(None, zoom=0.88)
    return _legend(ax)
