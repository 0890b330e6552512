"""One row's case: which of its responses are unusual."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from quantour.inputs.censored import Censored, read_outcomes
from quantour.interfaces.frames import verdicts
from quantour.interfaces.region import Region
from quantour.plots import style

TICKS = np.array([0.001, 0.025, 0.16, 0.5, 0.84, 0.975, 0.999])
# Normal scores beyond this are drawn at the edge, as arrows.
EDGE = 4.0
VIEWS = {"centile": ("alone", -0.14), "given_rest": ("given the other responses", 0.14)}


def plot_explanation(
    account: Any, Y: Any = None, region: Region | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each response's centile in one row, alone and given the others, and return the axes.

    Parameters
    ----------
    account : series, or data frame of one row
        A line of ``model.explain(X, Y)``.
    Y : one row of outcomes, optional
        Its values are written beside the responses' names. A censored one's centile is that of
        its limit, and is drawn as a hollow triangle that points to the open side.
    region : Region, optional
        That row's. With `Y`, the title then says whether the row is inside.

    Examples
    --------
    >>> import quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(500, 3)) @ [[1, 1, 1], [0, 1, 0], [0, 0, 0.2]]
    >>> model = qt.SuperlevelQuantile(density="em").fit(Y)
    >>> plot_explanation(model.explain([[1, 1, -1]])).get_title("left")
    'centile 100.0%; most unusual: y[2], low'
    """
    if isinstance(account, pd.DataFrame) and len(account) == 1:
        account = account.iloc[0]
    if not isinstance(account, pd.Series) or "reason" not in account:
        raise ValueError("account must be one row of model.explain(X, Y); choose it with .iloc[i].")
    if pd.isna(account["centile"]):
        raise ValueError("The row has no responses, so there is nothing to explain.")
    keys = [key.removesuffix("_given_rest") for key in account.index if key.endswith("_given_rest")]
    names = tuple(keys) if isinstance(account["reason"], str) else tuple(range(len(keys)))
    labels, reason = style.axis_labels(names), names.index(account["reason"])
    words = [f"centile {account['centile']:.1%}"]
    words.append(f"most unusual: {labels[reason]}, {account['direction']}")
    ends = np.zeros((2, len(keys)))
    if Y is not None:
        values = read_outcomes(Y, "Y", names)[0]
        if len(values) != 1:
            raise ValueError(f"Y must be the one row that is explained; it has {len(values)}.")
        ends = np.vstack([values.lower, values.upper])
        labels = list(map("{}: {}".format, labels, map(_spell, *ends.tolist())))
        if region is not None:
            words.insert(0, style.verdict(region.level.ravel(), verdicts(region, values).iloc[0]))
    ax = style.new_axes(ax, size=(7.5, 2 + 0.38 * len(keys)))
    ax.axvspan(*ndtri([0.025, 0.975]), color="0.92", zorder=0)
    ax.axvline(0, color="0.7", linewidth=0.8, zorder=1)
    for (view, (label, shift)), color in zip(VIEWS.items(), style.colors(2), strict=True):
        scores = ndtri(account[[f"{key}_{view}" for key in keys]].to_numpy(float)).clip(-EDGE, EDGE)
        places = np.arange(len(keys)) + shift
        ax.hlines(places, 0, scores, color=color, linewidth=1.5, label=label)
        for marker, at in ("<", scores == -EDGE), (">", scores == EDGE), ("o", abs(scores) < EDGE):
            at &= ~np.isinf(ends).any(axis=0)
            ax.scatter(scores[at], places[at], color=color, marker=marker, s=36, zorder=3)
        points = style.side_by_side(Censored(*np.where(np.isinf(ends), ends, scores)), places)
        style.mark_censored(ax, points, color, s=90, facecolors="white", linewidths=1.2, zorder=3)
    ax.set_xticks(ndtri(TICKS), list(map(style.percent, TICKS)))
    ax.set_yticks(range(len(keys)), labels)
    ax.get_yticklabels()[reason].set(weight="bold", color=style.ALERT)
    ax.set(xlim=(-EDGE - 0.2, EDGE + 0.2), ylim=(len(keys) - 0.5, -0.5))
    ax.set_xlabel("centile of each response (shaded: the middle 95%)")
    ax.set_title("; ".join(filter(None, words)), loc="left")
    style.legend_above(ax)
    return ax


def _spell(lower: float, upper: float) -> str:
    if np.isnan(lower) or lower == upper:
        return "missing" if np.isnan(lower) else f"{lower:g}"
    if np.isfinite([lower, upper]).all():
        return f"{lower:g} to {upper:g}"
    limit, beyond, signs = (upper, np.inf, "<≤") if np.isinf(lower) else (lower, -np.inf, ">≥")
    # The interval of "<3" ends at the float before 3, which takes many digits to write.
    typed = min(limit, math.nextafter(limit, beyond) + 0, key=lambda number: len(repr(number)))
    return f"{signs[typed == limit]}{typed:g}"
