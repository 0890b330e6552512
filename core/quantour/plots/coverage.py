"""Coverage along a covariate."""

from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from quantour.holdout.models import level_behind, predict_batches
from quantour.holdout.rows import Rows
from quantour.inputs import tables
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
    ax: Any = None,
) -> Any:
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
    rows, pieces = Rows.read(X, Y, sample_weight, groups).grouped(), []
    for batch, region in predict_batches(model, rows):
        pieces.append(region.contains(batch.Y))
    levels = level_behind(region, model).ravel()
    inside = np.atleast_2d(np.hstack(pieces))
    table = coverage_by(inside, columns[position], rows.weights, n_bins, rows.groups)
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
        slant = {"rotation": 45, "ha": "right"} if bins["bin"].str.len().sum() > 50 else {}
        ax.set_xticks(places, list(map(style.plain, bins["bin"])), **slant)
        ax.set_xlim(-0.5, len(bins) - 0.5)
    if 1 < len(levels) <= 10:
        ax.legend(title="level", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set(xlabel=style.axis_labels(names, "x")[position], ylabel="coverage")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax
