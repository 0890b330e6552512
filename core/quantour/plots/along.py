"""Regions as they change along a covariate."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import cm, colors
from matplotlib.axes import Axes

from quantour.arrays import Indices, Vector
from quantour.holdout.layers import unpack
from quantour.inputs.censored import Censored
from quantour.inputs.sample import check_lengths
from quantour.inputs.tables import Names, check_numbers, column_position
from quantour.interfaces.region import Region
from quantour.plots import style
from quantour.plots.matching import (
    captions,
    covariate_table,
    in_own_columns,
    nearest_rows,
    read_pair,
    with_count,
)

MOST_GROUPS = 12


class Track(NamedTuple):
    """One group's regions in the order of the covariate, its values, and the start of a label."""

    region: Region
    values: Vector
    prefix: str


def plot_along(
    region: Region,
    X: Any,
    feature: str | int = 0,
    data: Any = None,
    output: str | int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a batch of regions against the covariate that changes from row to row.

    Two responses give one contour for each row, coloured by the covariate, with a dot at its
    middle. Otherwise, or if `output` is given, each level is a band: the extent of the regions in
    that response. If the other covariates split the rows into a few groups, as on a grid of age
    and sex, each group gets its own band, or its own dashes.

    Parameters
    ----------
    region : Region
        From ``model.predict_region(X)``.
    X : (n, p) array or data frame
    feature : name or position
        The covariate.
    data : pair of tables, optional
        ``(X, Y)``, of which the rows that resemble a group are drawn as points. A censored
        response is a triangle at its limit.
    output : name or position, optional
    ax : matplotlib axes, optional

    Examples
    --------
    >>> import quantour as qt
    >>> X, Y = qt.datasets.simulate("figure5", n=2000, random_state=0)
    >>> grid = np.linspace(-1.5, 1.5, 7)
    >>> ax = plot_along(qt.LocalQuantile(level=0.5).fit(X, Y).predict_region(grid), grid)
    """
    region, data = in_own_columns(region, data)
    if region.n_rows is None:
        raise ValueError("The region has no rows to follow; use region.plot().")
    names = region.names or tuple(range(region.n_outputs))
    if output is None and len(names) > 2:
        raise ValueError(f"With more than two responses, choose an output from {list(names)}.")
    table = covariate_table(X)
    check_lengths("X", len(table), "the region", region.n_rows)
    values, label = _covariate(table, feature)
    groups, members = group_rows(table.drop(columns=_name(table, feature)))
    words, title = captions(groups)
    members = [rows[values[rows].argsort(kind="stable")] for rows in members]
    prefixes = [f"{style.legend_label(word)}, " for word in words] if words else [""]
    tracks = [
        Track(region.batched().take(row=rows), values[rows], prefix)
        for rows, prefix in zip(members, prefixes, strict=True)
    ]
    clouds, title = _clouds(data, names, feature, groups, title)
    labels, ax = style.axis_labels(names), style.new_axes(ax, size=style.WIDE if words else None)
    if contours := output is None and len(names) == 2:
        _contours(ax, tracks, clouds, label)
        ax.set(xlabel=labels[0], ylabel=labels[1])
    else:
        j = 0 if output is None else column_position(output, names, "output")
        _bands(ax, tracks, clouds, j)
        ax.set(xlabel=label, ylabel=labels[j])
    if title:
        ax.set_title(style.plain(title), loc="left", size="medium")
    if words or np.isfinite(region.level).all() or style.censored_marks(ax):
        (style.legend_above if contours else style.legend_beside)(ax)
    return ax


def plot_centiles(
    model: Any,
    X: Any,
    feature: str | int = 0,
    output: str | int | None = None,
    data: Any = None,
    level: Any = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97),
) -> np.ndarray:
    """Draw one response's centile curves along a covariate, as a growth chart does.

    The arguments are as for `plot_along`, but `model` is any that has a density. Each group of the
    rows of `X` gets a panel, and the array of those axes is returned.

    Examples
    --------
    >>> import quantour as qt
    >>> X, Y = qt.datasets.simulate("figure5", n=500, random_state=0)
    >>> model = qt.SuperlevelQuantile(density="em").fit(X, Y)
    >>> (ax,) = plot_centiles(model, np.linspace(-1.5, 1.5, 31), output=1, data=(X, Y))
    """
    fitted, query = unpack(model, X)
    if not hasattr(fitted, "predict_distribution"):
        raise ValueError("plot_centiles needs a model with a density; plot_along draws any region.")
    law, levels, table = fitted.predict_distribution(query), np.unique(level), covariate_table(X)
    curves, j = law.quantile(output, levels), law.position(output)
    values, label = _covariate(table, feature)
    groups, members = group_rows(table.drop(columns=_name(table, feature)))
    words, title = captions(groups)
    size = 1.5 + 4.5 * min(len(members), 3), 4.5 * -(-len(members) // 3)
    axes = style.new_panels(-(-len(members) // 3), min(len(members), 3), size, sharey=True).ravel()
    for ax in axes[len(members) :]:
        ax.remove()
    clouds, title = _clouds(data, law.names, feature, groups, title)
    for k, (ax, rows) in enumerate(zip(axes, members, strict=False)):
        rows, color = rows[values[rows].argsort()], style.colors(1)[0]
        for p, curve in zip(levels, curves[:, rows], strict=True):
            ax.plot(values[rows], curve, color=color, linewidth=2 if p == 0.5 else 0.9)
            end = values[rows[-1]], curve[-1]
            ax.annotate(f" {style.percent(p)}", end, va="center", size="x-small", color=color)
        if clouds:
            style.scatter(ax, clouds[k].columns([0, 1 + j]))
        ax.set(xlabel=label, ylabel=style.axis_labels(law.names)[j] * (k % 3 == 0))
        ax.set_title(style.plain(words[k] if words else ""), size="medium")
    if marks := style.censored_marks(axes):
        axes[0].legend(handles=marks, frameon=False)
    style.heading(axes, title)
    return axes[: len(members)]


def _clouds(
    data: Any, names: Names, feature: str | int, groups: pd.DataFrame, title: str
) -> tuple[list[Censored], str]:
    """Return the covariate and the responses of each group's data, and a title that counts them."""
    if data is None:
        return [], title
    seen, Y = read_pair(data, names)
    points = style.side_by_side(_covariate(seen, feature, True)[0], Y)
    owners = nearest_rows(seen, groups)
    return [points[owners == k] for k in range(len(groups))], with_count(title, owners)


def _name(table: pd.DataFrame, feature: str | int) -> str | int:
    return table.columns[column_position(feature, tuple(table), "feature")]


def _covariate(table: pd.DataFrame, feature: str | int, gaps: bool = False) -> tuple[Vector, str]:
    name = _name(table, feature)
    values = check_numbers({name: table[name]}, "X", gaps=gaps)[0][:, 0]
    return values, style.axis_labels((name,), "x")[0]


def group_rows(others: pd.DataFrame) -> tuple[pd.DataFrame, list[Indices]]:
    """Return each group's covariates and rows. Covariates that move along the axis make none."""
    for columns in others, others.select_dtypes(exclude=["number", "datetime"]):
        if columns.shape[1]:
            codes = columns.groupby(list(columns), dropna=False, observed=True).ngroup().to_numpy()
            if codes.max() < MOST_GROUPS and np.bincount(codes).min() > 1:
                members: list[Indices] = [np.flatnonzero(codes == k) for k in np.unique(codes)]
                return columns.iloc[[rows[0] for rows in members]], members
    return others.iloc[:1, :0], [np.arange(len(others))]


def _contours(ax: Axes, tracks: list[Track], clouds: list[Censored], label: str) -> None:
    values = np.concatenate([track.values for track in tracks])
    palette = colors.ListedColormap(style.colors(256))
    scale = cm.ScalarMappable(colors.Normalize(values.min(), values.max()), palette)
    dashes = itertools.cycle(style.DASHES)
    for region, values, prefix in tracks:
        shades = np.asarray(scale.to_rgba(values))
        for level in region.level.argsort()[::-1]:
            line: style.Look = {"linestyle": next(dashes), "linewidth": 1.2}
            ax.plot([], color="0.3", label=prefix + style.percent(region.level[level]), **line)
            for row, shade in enumerate(shades):
                for curve in region.take(level, row).boundary():
                    ax.plot(*curve.T, color=shade, **line)
        corners = np.array(region.take(int(region.level.argmin())).bounds())
        middles = np.where(np.isfinite(corners), corners, np.nan).mean(axis=0)
        ax.scatter(middles[:, 0], middles[:, 1], color=shades, s=40, edgecolors="white", zorder=3)
    for points in clouds:
        style.scatter(ax, points.columns([1, 2]), scale.to_rgba(points.lower[:, 0]))
    ax.figure.colorbar(scale, ax=ax, label=label)


def _bands(ax: Axes, tracks: list[Track], clouds: list[Censored], j: int) -> None:
    """Colour by level if there is one group, and otherwise by group, with dashes for the levels."""
    grouped, hues = len(tracks) > 1, style.colors(len(tracks))
    for points, hue in zip(clouds, hues, strict=False):
        style.scatter(ax, points.columns([0, 1 + j]), hue if grouped else style.GREY)
    sides = np.concatenate([np.array(track.region.bounds())[..., j] for track in tracks], axis=-1)
    sides = style.close_sides(ax, np.concatenate([track.values for track in tracks]), sides)
    for (region, values, prefix), hue in zip(tracks, hues, strict=True):
        (lower, upper), sides = np.split(sides, [len(values)], axis=-1)
        shades = style.colors(len(region))[::-1]
        for rank, level in enumerate(region.level.argsort()[::-1]):
            shade = hue if grouped else shades[rank]
            ax.fill_between(
                values,
                lower[level],
                upper[level],
                where=lower[level] <= upper[level],
                facecolor=(shade, 0.15 if grouped else 0.3),
                edgecolor=shade,
                linestyle=style.DASHES[rank % 4 * grouped],
                label=prefix + style.percent(region.level[level]),
                zorder=2,
            )
