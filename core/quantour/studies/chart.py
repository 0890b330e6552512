"""The pictures of a study: a metric against coverage, or along the sample size or the level."""

import functools
import re
import textwrap
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from quantour.inputs.settings import check_choice
from quantour.plots import style
from quantour.studies.columns import ORACLE, contest_keys, heading
from quantour.studies.summary import summarise, with_oracle

MARKERS = "osD^vP*X<>hpd"
# Okabe and Ito's palette, then some of Tol's: methods have no order, and neighbours must differ.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MORE_COLORS = ("#882255", "#999933", "#332288", "#44aa99", "#8c510a", "#ee3377", "#888888")
MAX_COLUMNS = 3
GUIDE: Any = {"color": "0.5", "linestyle": "--", "linewidth": 0.8}


def plot_study(
    table: pd.DataFrame,
    metric: str,
    baseline: str | None,
    x: str | None = None,
    ax: Any = None,
    figure: Figure | None = None,
    math: bool = False,
) -> Any:
    """Draw the panels on `ax`, in `figure`, or in a new pyplot figure; see `Study.plot`."""
    summary = with_oracle(summarise(table, metric, baseline))
    value, error, label = metric, "standard_error_of_mean", heading(metric)
    if baseline is not None:
        value, error, label = "difference", "standard_error", f"{label}, less {baseline}"
    label = _wrapped(f"{label[0].lower()}{label[1:]} (±\N{NO-BREAK SPACE}standard error)", 32, math)
    keys = contest_keys(summary)
    if x is not None:
        check_choice(x, "x", keys[1:])
        keys.remove(x)
    looks = _looks(table["method"].unique().tolist())
    if summary[value][summary["method"] == ORACLE].notna().any():
        looks[ORACLE] = {"color": "0.4", "marker": "x", "linestyle": ":"}
    panels = [rows for _, rows in summary.dropna(subset="level").groupby(keys, sort=False)]
    names = [_wrapped(name, 40, math) for name in looks]
    lines: style.Look = {} if x else {"linestyle": ""}
    handles = [Line2D([], [], **look | lines) for look in looks.values()]
    if x and not summary["covers"][summary[value].notna()].all():
        names.append("misses the level")
        handles.append(Line2D([], [], linestyle="", marker="o", color="0.4", mfc="white"))
    if ax is None:
        figure = figure or plt.figure()
        axes = _new_axes(max(len(panels), 1), "\n".join(names).count("\n") + 1, figure)
        figure.legend(handles, names, loc="outside right upper", frameon=False)
    else:
        axes = np.ravel(ax)
        if len(axes) < len(panels):
            raise ValueError(f"The study has {len(panels)} panels, but ax holds {len(axes)}.")
        axes[0].legend(handles, names, frameon=False)
    draw = _against_coverage if x is None else functools.partial(_along, x)
    for axis, rows in zip(axes, panels, strict=False):
        values = rows[value].where(np.isfinite(rows[value]))
        rows = rows.assign(_value=values, _error=rows[error].fillna(0))
        axis.locator_params(nbins=5)
        draw(axis, rows, looks, label)
        if x == "n" and value == "coverage":
            axis.axhline(rows["level"].iloc[0], **GUIDE)
        axis.set_title(_title(rows.iloc[0], keys, math))
        axis.spines[["top", "right"]].set_visible(False)
    return axes[0] if len(axes) == 1 else axes


def _looks(methods: list[str]) -> dict[str, style.Look]:
    """Give each method a colour and a marker, and each seven of them a kind of line."""
    marks = enumerate(zip(methods, cycle(COLORS + MORE_COLORS), cycle(MARKERS)))
    return {
        method: {"color": color, "marker": marker, "linestyle": style.DASHES[i // len(COLORS) % 4]}
        for i, (method, color, marker) in marks
    }


def _wrapped(text: str, width: int, math: bool) -> str:
    # A formula must stay on one line.
    return text if math and re.search(r"\$.+\$", text) else style.plain(textwrap.fill(text, width))


def _title(row: pd.Series, keys: list[str], math: bool) -> str:
    words = {"dataset": lambda name: _wrapped(name, 28, math), "n": "n = {:,}".format}
    return ", ".join(words.get(key, style.percent)(row[key]) for key in keys)  # type: ignore[operator]


def _new_axes(count: int, legend_lines: int, figure: Figure) -> Any:
    columns = 2 if count == 4 else min(count, MAX_COLUMNS)
    rows = -(-count // columns)
    figure.set_size_inches(3.6 * columns + 2.2, max(3.2 * rows, 0.22 * legend_lines + 0.4))
    figure.set_layout_engine("constrained")
    return np.array([figure.add_subplot(rows, columns, i + 1) for i in range(count)])


def _against_coverage(ax: Any, rows: pd.DataFrame, looks: dict[str, Any], label: str) -> None:
    conditional, level = rows["worst_slab_coverage"].notna().any(), rows["level"].iloc[0]
    height = "worst_slab_coverage" if conditional else "coverage"
    ax.axhline(level, **GUIDE)
    heights = rows[height].mask(rows["method"] == ORACLE, level)
    rows = rows.assign(
        _y=heights, _dy=rows["coverage_standard_error"].fillna(0) * (not conditional)
    )
    for method, *point in rows[["method", "_value", "_y", "_dy", "_error"]].dropna().values:
        ax.errorbar(*point, linewidth=1, **looks[method])
    lower, upper = ax.get_ylim()
    ax.set_ylim(min(lower, level - 0.03), max(upper, min(level + 0.03, 1.005)))
    ax.set(xlabel=label, ylabel=heading(height).lower())


def _along(x: str, ax: Any, rows: pd.DataFrame, looks: dict[str, Any], label: str) -> None:
    for method, own in rows.dropna(subset="_value").sort_values(x).groupby("method"):
        look, short = looks[method], own[~own["covers"]]
        ax.errorbar(own[x], own["_value"], own["_error"], linewidth=1, ms=5, **look)
        ax.plot(short[x], short["_value"], ms=5, mfc="white", zorder=3, **look | {"linestyle": ""})
    ticks = rows[x].unique()
    ax.set(xscale="log" if x == "n" else "linear", xlabel=x, ylabel=label)
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
