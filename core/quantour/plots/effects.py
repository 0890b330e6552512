"""Quantile effects, along their covariate, along the level, or group by group."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from quantour.arrays import Array, Vector
from quantour.distributions.effect import Effect, spell
from quantour.plots import style
from quantour.plots.along import MOST_GROUPS, group_rows


def plot_effect(effect: Effect, curves: Array, ax: Axes | None) -> Axes:
    """Draw the (1 or 3, L, n) means and ends of intervals; see `Effect.plot`."""
    ax, levels, rows = style.new_axes(ax), effect.level.ravel(), effect.covariates
    varies = rows.nunique(dropna=False) > 1
    rows = rows.loc[:, varies] if varies.any() else rows
    title, names = _names(rows), _values(rows)
    counts = rows.select_dtypes("number").nunique()
    if long := counts.index[counts > len(levels)].tolist():
        across = effect.feature if effect.feature in long else long[0]
        title = _along_covariate(ax, rows, across, levels, curves)
    elif len(levels) == 1:
        _curve(
            ax,
            np.arange(len(rows), dtype=float),
            curves[:, 0],
            {"color": style.colors(1)[0], "linestyle": ""},
        )
        ax.set(xlabel="row", xlim=(-0.5, len(rows) - 0.5))
        if len(rows) <= MOST_GROUPS:
            ax.set(xticks=range(len(rows)), xticklabels=names, xlabel=title)
    else:
        for row, color in enumerate(style.colors(len(rows))):
            _curve(ax, levels, curves[..., row], {"color": color, "label": names[row]})
        ax.set_xlabel("level")
    ax.axhline(0, color="0.6", linewidth=0.8, zorder=0)
    ax.set_ylabel(style.plain(effect.description))
    if 0 < len(ax.get_legend_handles_labels()[0]) <= MOST_GROUPS:
        ax.legend(title=title, frameon=False)
    return ax


def _along_covariate(
    ax: Axes, table: pd.DataFrame, across: str | int, levels: Vector, curves: Array
) -> str:
    """Draw a curve for each group of rows and each level, and return the legend's title."""
    others, x = table.drop(columns=across), table[across].to_numpy(float)
    groups, members = group_rows(others)
    grouped = len(members) > 1
    # Rows that differ in other ways too lie on no curve.
    look: style.Look = {"linestyle": ""} if groups.shape[1] < others.shape[1] else {}
    colors = style.colors(len(members) if grouped else len(levels))
    for k, (name, rows) in enumerate(zip(_values(groups), members, strict=True)):
        for i, level in enumerate(levels):
            own = {"color": colors[k if grouped else i], "linestyle": style.DASHES[i % 4 * grouped]}
            own["label"] = f"{name}; " * grouped + f"{level:.15g}"
            _curve(ax, x[rows], curves[:, i, rows], own | look)
    ax.set_xlabel(_names(table[[across]]))
    return f"{_names(groups)}; " * grouped + "level"


def _curve(ax: Axes, x: Vector, curves: Array, look: style.Look) -> None:
    x, (mean, *band) = np.sort(x), curves[:, np.argsort(x)]
    few, joined = len(x) <= MOST_GROUPS, look.get("linestyle") != ""
    ax.plot(x, mean, marker="o" if few else "" if joined else ".", **look)
    if band and not joined:
        ax.vlines(x, *band, color=look["color"], alpha=1 if few else 0.1)
    elif band:
        ax.fill_between(x, *band, color=look["color"], alpha=0.18, linewidth=0)


def _names(table: pd.DataFrame) -> str:
    return "; ".join(style.axis_labels(tuple(table), "x"))


def _values(table: pd.DataFrame) -> list[str]:
    cells = table.map(spell)
    return [style.legend_label("; ".join(row)) for row in cells.to_numpy()]
