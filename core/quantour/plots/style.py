"""What all the pictures share: axes, labels, and colours that survive printing in grey."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from quantour.arrays import Array
from quantour.inputs.censored import Censored
from quantour.inputs.tables import Names, column_title

GREY = "0.55"
ALERT = "#c4301c"
DASHES = ("-", "--", "-.", ":")
MOST_POINTS = 20_000
CENSORED = "censored"
# A triangle that points to the right, as complex numbers. It is narrow, so that its tip is plain.
TRIANGLE = np.array([1.2, -0.8 + 0.7j, -0.8 - 0.7j, 1.2])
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


def scatter(ax: Axes, points: Array | Censored, color: Any = GREY) -> None:
    """Draw data behind the regions, smaller the more there are, and thinned if they are many.

    `color` is one colour, or an (n, 4) array. Points with gaps are left out.
    """
    points = side_by_side(points)
    kept = np.flatnonzero(~points.gaps.any(axis=1))
    if len(kept) > MOST_POINTS:
        kept = np.random.default_rng(0).choice(kept, MOST_POINTS, False, shuffle=False)
    points, color = points[kept], _some(color, kept)
    size = float(np.clip(250 / max(len(points), 1) ** 0.5, 2, 14))
    exact = ~points.censored.any(axis=1)
    look: Look = {"s": size, "color": _some(color, exact), "alpha": 0.6, "linewidths": 0}
    ax.scatter(*points.lower[exact].T, zorder=1, rasterized=True, **look)
    mark_censored(
        ax, points, "0.2" if color is GREY else color, s=25 + 2 * size, zorder=1.5, rasterized=True
    )


def mark_censored(ax: Axes, points: Censored, color: Any, **look: Any) -> None:
    """Draw each censored point at its limit, as a hollow triangle that points to the open side.

    It is a diamond if no side is open, or if none lies in the plane of the page.
    """
    marked = points.censored.any(axis=1) & ~points.gaps.any(axis=1)
    sides = np.isinf(points.upper).astype(int) - np.isinf(points.lower)
    turns = sides[:, 0] * (ax.name != "3d") + 1j * sides[:, -1]
    look = {"facecolors": "none", "linewidths": 0.8, **look}
    for turn in np.unique(turns[marked]):
        rows, corners = marked & (turns == turn), TRIANGLE * turn
        marker: Any = np.c_[corners.real, corners.imag] if turn else "d"
        label = "" if censored_marks(ax) else CENSORED
        edges = _some(color, rows)
        ax.scatter(*points.nearest[rows].T, marker=marker, edgecolors=edges, label=label, **look)


def side_by_side(*parts: Array | Censored) -> Censored:
    """Join columns of exact values and of intervals, as the coordinates of points."""
    ends = [(p.lower, p.upper) if isinstance(p, Censored) else (p, p) for p in parts]
    lower, upper = map(np.column_stack, zip(*ends, strict=True))
    return Censored.of(lower, upper, tuple(range(lower.shape[1])))


def _some(color: Any, rows: ArrayLike) -> Any:
    return color[rows] if np.ndim(color) == 2 else color


def close_sides(ax: Axes, x: Array, limits: Array) -> Array:
    """Fit the view to the finite (..., k) limits at k places, and move the others to its edges."""
    finite = np.isfinite(limits)
    ax.update_datalim(np.column_stack([np.broadcast_to(x, limits.shape)[finite], limits[finite]]))
    ax.autoscale_view()
    bottom, top = ax.set_ylim(ax.get_ylim(), auto=bool(finite.all()))
    return np.nan_to_num(limits, nan=np.nan, neginf=bottom, posinf=top)


def censored_marks(axes: Any) -> list[Any]:
    """Return the legend's one handle for censored points, if any of some axes has them."""
    return [c for ax in np.ravel(axes) for c in ax.collections if c.get_label() == CENSORED][:1]


def legend_handles(axes: Any) -> list[Any]:
    """Return what the first of some axes has labelled, and last the censored points of any."""
    handles = np.ravel(axes)[0].get_legend_handles_labels()[0]
    return [handle for handle in handles if handle.get_label() != CENSORED] + censored_marks(axes)


def legend_beside(ax: Axes) -> None:
    """Put the legend to the right of the axes, unless the figure would make no room for it."""
    count = len(handles := legend_handles(ax))
    if count > 5 or (count and ax.figure.get_layout_engine()):
        ax.legend(handles=handles, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    elif count:
        # Searching a mesh for the best place takes seconds.
        ax.legend(handles=handles, frameon=False, loc="upper left" if ax.name == "3d" else "best")


def heading(axes: np.ndarray, text: str) -> None:
    """Write a title over one axes, or over the figure of several."""
    if text := plain(text):
        first = axes.flat[0]
        if axes.size == 1:
            first.set_title(text, size="medium", wrap=True)
        else:
            first.figure.suptitle(text, size="medium", wrap=True)


def legend_above(axes: Any, columns: int = 3) -> None:
    """Put the legend of some axes between the first and its title, where it hides nothing."""
    ax, handles = np.ravel(axes)[0], legend_handles(axes)
    if count := len(handles):
        look = {"frameon": False, "ncols": columns, "fontsize": "small", "borderaxespad": 0.1}
        ax.legend(handles=handles, loc="lower left", bbox_to_anchor=(0, 1), **look)
        title = ax.get_title("left")
        ax.set_title(title, loc="left", size="medium", pad=10 + 15 * -(-count // columns))


def verdict(levels: Array, inside: ArrayLike) -> str:
    """Name the smallest region that holds an outcome, or else the largest; "" if unknown."""
    if pd.isna(inside).any():
        return ""
    held = levels[np.asarray(inside, dtype=bool)]
    side, level = ("inside", held.min()) if len(held) else ("outside", levels.max())
    return f"{side} the {'' if np.isnan(level) else percent(level) + ' '}region"
