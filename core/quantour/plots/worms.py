"""Worm plots: normal quantile plots of z-scores, less their diagonal."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import betaincinv, ndtr, ndtri

from quantour.arrays import Vector
from quantour.inputs.sample import effective_size, weighted_quantile
from quantour.plots import style

MOST_ROWS, MOST_COLUMNS = 6, 4
# The axes reach this far from 0, in normal scores.
REACH, HEIGHT = 3.0, 1.25


class Worm(NamedTuple):
    """The z-scores of some rows, and their weights."""

    z: Vector
    weights: Vector


def plot_worms(table: pd.DataFrame, worms: list[Worm]) -> Any:
    """Draw a worm for each line of a `Diagnosis`'s table, and return the array of axes.

    Of many responses or covariates, those with the most problems are drawn.
    """
    faults = table["problem"] != ""
    responses = _most(faults.groupby(table["response"], sort=False).sum(), MOST_ROWS, -1)
    covariates = _most(faults.groupby(table["covariate"], sort=False).sum(), MOST_COLUMNS, 0)
    size = 1 + 3.3 * len(covariates), 1 + 2.5 * len(responses)
    axes = style.new_panels(len(responses), len(covariates), size, sharex=True, sharey=True)
    for (i, j), ax in np.ndenumerate(axes):
        lines = table[(table["response"] == responses[i]) & (table["covariate"] == covariates[j])]
        if len(lines):
            _panel(ax, lines, [worms[k] for k in lines.index])
        ax.set_title(style.plain(covariates[j]) * (i == 0), size="medium")
        ax.set_ylabel(style.plain(responses[i]) * (j == 0))
    axes[0, 0].set(xlim=(-REACH, REACH), ylim=(-HEIGHT, HEIGHT))
    axes[0, 0].figure.supxlabel(
        "expected z-score (legends: coverage; red: a problem)", size="medium"
    )
    axes[0, 0].figure.supylabel("observed less expected z-score", size="medium")
    return axes


def _most(counts: pd.Series, most: int, always: int) -> list[str]:
    """Return the names with the greatest counts, and the one at `always`, in their own order."""
    counts = counts.mask(counts.index == counts.index[always], counts.max() + 1)
    return [name for name in counts.index if name in counts.nlargest(most).index]


def _panel(ax: Axes, lines: pd.DataFrame, worms: list[Worm]) -> None:
    """Draw some worms, over the range that holds 95% of right ones as short as the shortest."""
    n = min(effective_size(worm.weights) for worm in worms)
    x = np.linspace(-REACH, REACH, 121)
    ranks = (n + 1) * ndtr(x)
    chance = ndtri(betaincinv(ranks, n + 1 - ranks, [[0.025], [0.975]])) - x
    ax.fill_between(x, *chance.clip(-2 * HEIGHT, 2 * HEIGHT), color="0.92", linewidth=0)
    ax.axhline(0, color="0.6", linewidth=0.8)
    for line, worm, color in zip(lines.itertuples(), worms, style.colors(len(worms)), strict=True):
        own = x[ndtr(-np.abs(x)) * len(worm.z) >= 1]
        label = f"{style.legend_label(line.band)}: {line.coverage:.1%}".removeprefix(": ")
        heights = weighted_quantile(worm.z, worm.weights, ndtr(own)) - own
        ax.plot(own, heights.clip(-HEIGHT, HEIGHT), color=color, linewidth=1.3, label=label)
    legend = ax.legend(frameon=False, fontsize="x-small", loc="upper center", handlelength=1)
    for text, problem in zip(legend.get_texts(), lines["problem"], strict=True):
        text.set_color(style.ALERT if problem else "black")
