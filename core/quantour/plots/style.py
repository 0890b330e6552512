"""What all the pictures share: axes, labels, and colours that survive printing in grey."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from quantour.arrays import Array
from quantour.inputs.tables import Names

POINTS = {"color": "0.55", "linewidths": 0, "rasterized": True}
ALERT = "#c4301c"
DASHES = ("-", "--", "-.", ":")
MOST_POINTS = 20_000


def new_axes(ax: Any = None, size: Any = None, **options: Any) -> Any:
    """Return the user's axes, or those of a new figure."""
    if ax is not None:
        return ax
    ax = plt.figure(figsize=size, layout="constrained").add_subplot(**options)
    if ax.name != "3d":
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def colors(count: int) -> Array:
    """Return (count, 4) colours that run from dark to light."""
    return plt.colormaps["viridis"](np.linspace(0.15, 0.75, count))


def plain(text: object) -> str:
    """Return a user's text so that matplotlib shows it as it is, dollar signs included."""
    return str(text).replace("$", r"\$")


def axis_labels(names: Names, symbol: str = "y") -> list[str]:
    """Return labels for columns; one that has only a position is called y[0], and so on."""
    return [plain(name) if isinstance(name, str) else f"{symbol}[{name}]" for name in names]


def percent(level: float) -> str:
    """Write a level as a percentage."""
    return f"{100 * level:.4g}%"


def scatter(ax: Any, points: Array) -> None:
    """Draw data behind the regions, fainter the more there are, and thinned if they are many."""
    if len(points) > MOST_POINTS:
        points = np.random.default_rng(0).choice(points, MOST_POINTS, replace=False, shuffle=False)
    size = float(np.clip(250 / len(points) ** 0.5, 2, 14))
    ax.scatter(*points.T, s=size, alpha=0.6, zorder=1, **POINTS)


def legend_above(ax: Any, columns: int = 3) -> None:
    """Put the legend between the axes and their title, where it hides nothing."""
    if count := len(ax.get_legend_handles_labels()[0]):
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1}
        ax.legend(frameon=False, ncols=columns, fontsize="small", **place)
        title = ax.get_title("left")
        ax.set_title(title, loc="left", size="medium", pad=10 + 15 * -(-count // columns))


def verdict(levels: Array, inside: Any) -> str:
    """Name the smallest region that holds an outcome, or else the largest; "" if unknown."""
    if pd.isna(inside).any():
        return ""
    held = levels[np.asarray(inside, dtype=bool)]
    side, level = ("inside", held.min()) if len(held) else ("outside", levels.max())
    return f"{side} the {'' if np.isnan(level) else percent(level) + ' '}region"
