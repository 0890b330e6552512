"""The picture of a study: size against coverage."""

import textwrap
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from quantour.plots import style

MARKERS = "osD^vP*X<>h"
# Okabe and Ito's palette: methods have no order, and neighbours in it must differ.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MAX_COLUMNS = 3


def plot_summary(summary: pd.DataFrame, ax: Any = None, figure: Figure | None = None) -> Any:
    """Draw a panel for each data set and level: on `ax`, in `figure`, or in a new pyplot figure."""
    marks = zip(summary["method"].unique(), cycle(COLORS), cycle(MARKERS))
    looks: Any = {method: {"color": color, "marker": marker} for method, color, marker in marks}
    panels = list(summary.dropna(subset="level").groupby(["dataset", "level"], sort=False))
    names = [style.plain(textwrap.fill(name, 40)) for name in looks]
    handles = [Line2D([], [], linestyle="", **look) for look in looks.values()]
    if ax is None:
        figure = figure or plt.figure()
        axes = _new_axes(max(len(panels), 1), "\n".join(names).count("\n") + 1, figure)
        figure.legend(handles, names, loc="outside right upper", frameon=False)
    else:
        axes = np.ravel(ax)
        if len(axes) < len(panels):
            raise ValueError(f"The study has {len(panels)} panels, but ax holds {len(axes)}.")
        axes[0].legend(handles, names, frameon=False)
    for axis, ((dataset, level), rows) in zip(axes, panels, strict=False):
        _panel(axis, rows, level, looks)
        axis.set_title(f"{style.plain(textwrap.fill(dataset, 28))}, {style.percent(level)}")
    return axes[0] if len(axes) == 1 else axes


def _new_axes(count: int, legend_lines: int, figure: Figure) -> Any:
    columns = 2 if count == 4 else min(count, MAX_COLUMNS)
    rows = -(-count // columns)
    figure.set_size_inches(3.6 * columns + 2.2, max(3.2 * rows, 0.22 * legend_lines + 0.4))
    figure.set_layout_engine("constrained")
    return np.array([figure.add_subplot(rows, columns, i + 1) for i in range(count)])


def _panel(ax: Any, rows: pd.DataFrame, level: float, looks: dict[str, dict[str, Any]]) -> None:
    conditional = rows["worst_slab_coverage"].notna().any()
    heights = rows["worst_slab_coverage" if conditional else "coverage"]
    ax.axhline(level, color="0.5", linestyle="--", linewidth=0.8)
    for row, height in zip(rows.itertuples(), heights, strict=True):
        if np.isfinite([row.mean_log_volume, height]).all():
            error = np.nan_to_num(row.standard_error)
            ax.errorbar(row.mean_log_volume, height, xerr=error, linewidth=1, **looks[row.method])
    lower, upper = ax.get_ylim()
    ax.set_ylim(min(lower, level - 0.03), max(upper, min(level + 0.03, 1.005)))
    ax.set_xlabel("mean log volume")
    ax.set_ylabel("worst-slab coverage" if conditional else "coverage")
    ax.locator_params(nbins=5)
    ax.spines[["top", "right"]].set_visible(False)
