"""What all the pictures share: axes, labels, and colours that survive printing in grey."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from quantour.arrays import Array
from quantour.inputs.tables import Names, column_title

GREY = "0.55"
ALERT = "#c4301c"
DASHES = ("-", "--", "-.", ":")
MOST_POINTS = 20_000
# A figure with room for a worded legend.
WIDE = (8, 4.8)
# Matplotlib's settings for something that is drawn.
Look = dict[str, Any]


def new_axes(ax: Axes | None = None, size: tuple[float, float] | None = None) -> Axes:
    """Return the user's axes, or those of a new figure."""
    return new_panels(1, 1, size).item() if ax is None else ax


def new_panels(n: int, k: int, size: tuple[float, float] | None, **options: Any) -> np.ndarray:
    """Return the (n, k) axes of a new figure."""
    panels = plt.subplots(n, k, squeeze=False, figsize=size, layout="constrained", **options)[1]
    for ax in panels.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return panels


def colors(count: int) -> Array:
    """Return (count, 4) colours that run from dark to light."""
    return plt.colormaps["viridis"](np.linspace(0.15, 0.75, count))


def plain(text: object) -> str:
    """Return a user's text so that matplotlib shows it as it is, dollar signs included."""
    return str(text).replace("$", r"\$")


def legend_label(text: object) -> str:
    """Return a user's text as the start of a label that every legend will list."""
    # Legends leave out a label that starts with an underscore. This space has no width.
    return "\u200b" * str(text).startswith("_") + plain(text)


def axis_labels(names: Names, symbol: str = "y") -> list[str]:
    """Return labels for columns; one that has only a position is called y[0], and so on."""
    return [plain(column_title(name, symbol)) for name in names]


def percent(level: float) -> str:
    """Write a level as a percentage, with the digits that keep it apart from 100%.

    Examples
    --------
    >>> percent(2 / 3), percent(0.999999), percent(1)
    ('66.67%', '99.9999%', '100%')
    """
    nines = int(-np.log10(1 - level)) if 0 < level < 1 else 0
    return f"{100 * level:.{min(max(4, nines + 2), 16)}g}%"


def scatter(ax: Axes, points: Array, color: Any = GREY) -> None:
    """Draw data behind the regions, smaller the more there are, and thinned if they are many.

    `color` is one colour, or an (n, 4) array. Points with gaps are left out.
    """
    kept = np.flatnonzero(~np.isnan(points).any(axis=1))
    if len(kept) > MOST_POINTS:
        kept = np.random.default_rng(0).choice(kept, MOST_POINTS, False, shuffle=False)
    points, color = points[kept], color[kept] if np.ndim(color) == 2 else color
    size = float(np.clip(250 / max(len(points), 1) ** 0.5, 2, 14))
    look: Look = {"s": size, "color": color, "alpha": 0.6, "linewidths": 0}
    ax.scatter(*points.T, zorder=1, rasterized=True, **look)


def close_sides(ax: Axes, x: Array, limits: Array) -> Array:
    """Fit the view to the finite (..., k) limits at k places, and move the others to its edges."""
    finite = np.isfinite(limits)
    ax.update_datalim(np.column_stack([np.broadcast_to(x, limits.shape)[finite], limits[finite]]))
    ax.autoscale_view()
    bottom, top = ax.set_ylim(ax.get_ylim(), auto=bool(finite.all()))
    return np.nan_to_num(limits, nan=np.nan, neginf=bottom, posinf=top)


def legend_beside(ax: Axes) -> None:
    """Put the legend to the right of the axes, unless the figure would make no room for it."""
    count = len(ax.get_legend_handles_labels()[0])
    if count > 5 or (count and ax.figure.get_layout_engine()):
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    elif count:
        # Searching a mesh for the best place takes seconds.
        ax.legend(frameon=False, loc="upper left" if ax.name == "3d" else "best")


def heading(axes: np.ndarray, text: str) -> None:
    """Write a title over one axes, or over the figure of several."""
    if text := plain(text):
        first = axes.flat[0]
        if axes.size == 1:
            first.set_title(text, size="medium", wrap=True)
        else:
            first.figure.suptitle(text, size="medium", wrap=True)


def legend_above(ax: Axes, columns: int = 3) -> None:
    """Put the legend between the axes and their title, where it hides nothing."""
    if count := len(ax.get_legend_handles_labels()[0]):
        look = {"frameon": False, "ncols": columns, "fontsize": "small", "borderaxespad": 0.1}
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), **look)
        title = ax.get_title("left")
        ax.set_title(title, loc="left", size="medium", pad=10 + 15 * -(-count // columns))


def verdict(levels: Array, inside: ArrayLike) -> str:
    """Name the smallest region that holds an outcome, or else the largest; "" if unknown."""
    if pd.isna(inside).any():
        return ""
    held = levels[np.asarray(inside, dtype=bool)]
    side, level = ("inside", held.min()) if len(held) else ("outside", levels.max())
    return f"{side} the {'' if np.isnan(level) else percent(level) + ' '}region"
