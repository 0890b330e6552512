"""Coverage along a covariate, and over time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import PercentFormatter

from quantour.holdout.models import level_behind, predict_batches
from quantour.holdout.rows import Rows
from quantour.inputs import tables
from quantour.inputs.labels import row_labels
from quantour.inputs.settings import check_count
from quantour.interfaces.frames import verdicts
from quantour.interfaces.region import Region
from quantour.metrics import coverage_by
from quantour.plots import style


def plot_coverage(
    model: Any,
    X: Any,
    Y: Any,
    feature: str | int = 0,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_bins: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """Draw the coverage of held-out rows in bins of a covariate, or in each of its categories.

    Bars are 95% binomial intervals, which count `groups`, and dashed lines are the levels.
    Return the axes.

    Examples
    --------
    >>> import quantour as qt
    >>> X, Y = qt.datasets.simulate("figure5", n=2000, random_state=0)
    >>> model = qt.EllipticalQuantile().fit(X[:1000], Y[:1000])
    >>> plot_coverage(model, X[1000:], Y[1000:]).get_ylabel()
    'coverage'
    """
    columns, names = tables.read_columns(X, "X")
    position = tables.column_position(feature, names, "feature")
    rows, pieces = Rows.read(X, Y, sample_weight, groups, gaps=True).grouped(), []
    for batch, region in predict_batches(model, rows):
        pieces.append(region.known_margin(batch.Y))
    levels = level_behind(region, model).ravel()
    margins = np.atleast_2d(np.hstack(pieces))
    weights = rows.weights * ~np.isnan(margins[0])
    table = coverage_by(margins <= 0, columns[position], weights, n_bins, rows.groups)
    ax = style.new_axes(ax)
    labelled = table["center"].isna().all()
    for index, color in enumerate(style.colors(len(levels))):
        bins = table[table["level_index"] == index]
        places = np.arange(len(bins)) if labelled else bins["center"]
        bars = [bins["coverage"] - bins["lower"], bins["upper"] - bins["coverage"]]
        look = {"fmt": "o" if labelled else "o-", "linewidth": 1, "markersize": 4, "color": color}
        ax.axhline(levels[index], color=color, linestyle="--", linewidth=0.8)
        ax.errorbar(places, bins["coverage"], bars, label=style.percent(levels[index]), **look)
    if labelled:
        long = bins["bin"].str.len().sum() > 50
        slant: style.Look = {"rotation": 45, "ha": "right"} if long else {}
        ax.set_xticks(places, list(map(style.plain, bins["bin"])), **slant)
        ax.set_xlim(-0.5, len(bins) - 0.5)
    if 1 < len(levels) <= 10:
        ax.legend(title="level", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set(xlabel=style.axis_labels(names, "x")[position], ylabel="coverage")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_rolling_coverage(region: Region, Y: Any, window: int = 90, ax: Axes | None = None) -> Axes:
    """Draw the coverage of the last `window` rows, for regions and outcomes in time order.

    Dashed lines are the levels. Independent rows would stay in the shaded range 95% of the time.
    The axis shows the dates in the index of `Y`, if it has any. Return the axes.

    Examples
    --------
    >>> import quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(900, 2))
    >>> region = qt.EllipticalQuantile().fit(Y[:500]).predict_region()
    >>> plot_rolling_coverage(region, Y[500:]).get_ylabel()
    'coverage of the last 90 rows'
    """
    from scipy.stats import binom

    inside = verdicts(region, Y)
    index = row_labels(Y, len(inside))
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    inside = inside.set_axis(index) if isinstance(index, pd.DatetimeIndex) else inside
    inside = inside.dropna().astype(float)
    if check_count(window, "window") >= len(inside):
        raise ValueError(f"window must be less than the {len(inside)} rows that have outcomes.")
    dated, levels = inside.index.dtype.kind == "M", region.level.ravel().tolist()
    if dated and not inside.index.is_monotonic_increasing:
        raise ValueError("The rows are not in time order; sort them by date.")
    ax = style.new_axes(ax, size=(8, 4))
    times = inside.index if dated else np.arange(len(inside))
    for (_, hits), level, color in zip(
        inside.items(), levels, style.colors(len(levels)), strict=True
    ):
        label = f"{hits.mean():.1%} in all"
        if np.isfinite(level):
            label = f"level {style.percent(level)}: {label}"
            ax.axhline(level, color=color, linestyle="--", linewidth=0.8)
            chance = np.divide(binom.interval(0.95, window, level), window)
            ax.axhspan(*chance, color=color, alpha=0.12, linewidth=0)
        ax.plot(times, hits.rolling(window).mean(), color=color, linewidth=1.2, label=label)
    if dated:
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.set(xlabel="" if dated else "row", ylabel=f"coverage of the last {window} rows")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.legend_above(ax)
    return ax
