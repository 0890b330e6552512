"""Fan charts: the limits of many responses, side by side."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator

from quantour.arrays import Array, Matrix
from quantour.inputs.censored import Censored, read_outcomes
from quantour.inputs.labels import check_aligned
from quantour.interfaces.frames import verdicts
from quantour.interfaces.region import Region
from quantour.plots import style
from quantour.plots.matching import describe_rows, in_own_columns

MOST_ROWS, MOST_SERIES, MOST_PATHS, MOST_TICKS = 8, 4, 200, 12


def plot_fan(
    region: Region, Y: Any = None, *, X: Any = None, ax: Any = None, labels: Any = None, **fill: Any
) -> Any:
    """Draw each level's limits over the horizon, with the outcome and where it left them.

    The limits are the region's bounds, so those of a `Band` are the narrowest that hold together.
    Any other region is smaller than its fan, and the title says if an outcome is outside it.

    Parameters
    ----------
    region : Region
        Each row gets a panel, as does each of the series that `windows` laid side by side.
        Of more than eight rows, the last eight are drawn.
    Y : array or data frame, optional
        One outcome for each row, which may have gaps and censored values. Any other number are
        drawn faintly behind.
    X : table, optional
        The regions' covariates, which name the panels. `Y` may then be a pair ``(X, Y)``, of which
        each panel gets the rows that resemble it, as in `plot_region`.
    ax : matplotlib axes, or an array of them with one for each panel
    labels : sequence of str, optional
        Each row's title; by default its index, such as its date.
    **fill
        Matplotlib settings for the fans, such as ``color``.

    Returns
    -------
    The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> import quantour as qt
    >>> reach = np.sqrt(np.arange(1, 25)) * [[1], [2]]
    >>> ax = plot_fan(qt.Box(-reach, reach, level=[0.5, 0.9]), np.arange(24) / 2)
    >>> ax.get_title("left")
    'outside the 90% region'
    """
    region, Y = in_own_columns(region, Y)
    batch, names = region.batched(), region.names or tuple(range(region.n_outputs))
    n, series = batch.shape[1], _series(style.axis_labels(names))
    labels, heading, matched = describe_rows(batch, Y, X, labels)
    Y = None if matched else Y
    check_aligned(region.row_labels, Y=Y)
    none = style.side_by_side(np.zeros((0, len(names))))
    paths = none if Y is None else read_outcomes(Y, "Y", names)[0]
    titles, paired = _titles(region.row_labels if labels is None else labels, n), len(paths) == n
    behind = (matched or [paths] * n)[-MOST_ROWS:]
    if n > MOST_ROWS:
        last = slice(-MOST_ROWS, None)
        batch, titles, paths = batch.take(row=last), titles[last], paths[last] if paired else paths
        titles[0], n = f"The last {MOST_ROWS} of {n:,} rows. {titles[0]}", MOST_ROWS
    for row, inside in enumerate(verdicts(batch, paths).to_numpy() if paired else ()):
        titles[row] = ": ".join(filter(None, [titles[row], style.verdict(batch.level, inside)]))
    axes, corners = _panels(ax, n, len(series)), np.array(batch.bounds())
    for (row, k), panel in np.ndenumerate(axes):
        name, columns, steps = series[k]
        x = np.array(range(len(steps)) if isinstance(steps[0], str) else steps, dtype=float)
        if paired:
            path = _points(x, paths[row].columns(columns))
            _outcome(panel, path, corners[:, batch.level.argmax(), row, columns])
        elif len(behind[row]):
            some = behind[row][:: -(-len(behind[row]) // MOST_PATHS)].columns(columns)
            panel.plot(x, some.nearest.T, color="0.2", linewidth=0.4, alpha=0.2)
            style.mark_censored(panel, _points(x, some), "0.2", s=30, zorder=3)
        _fans(panel, x, corners[:, :, row][..., columns], batch.level, fill)
        if isinstance(steps[0], str):
            every = -(-len(x) // MOST_TICKS)
            panel.set_xticks(x[::every], steps[::every], rotation=45, ha="right")
        else:
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
            panel.set(xlabel="step" * (row == n - 1), ylabel=name)
        panel.set_title(titles[row] * (k == 0), loc="left", size="medium")
    style.legend_above(axes, 5)
    if heading:
        axes[0, 0].figure.suptitle(style.plain(heading), size="medium", wrap=True)
    return axes.item() if axes.size == 1 else axes.squeeze()


def _series(names: list[str]) -> list[tuple[str, list[int], list[Any]]]:
    """Return each series' name, columns and steps; names that are not numbered are their own."""
    found: dict[str, dict[int, int]] = {}
    for j, name in enumerate(names):
        if match := re.fullmatch(r"(.*?)(?:_step|[ _+\[])?([0-9]+)\]?", name):
            found.setdefault(match[1], {})[int(match[2])] = j
    numbered = sum(map(len, found.values()))
    if numbered < max(len(names), 2 * len(found)) or len(found) > MOST_SERIES:
        return [("", list(range(len(names))), names)]
    return [(name, [at[k] for k in sorted(at)], sorted(at)) for name, at in found.items()]


def _titles(labels: Any, n: int) -> list[str]:
    if labels is None:
        return [f"row {row}" * (n > 1) for row in range(n)]
    index = pd.Index(labels).to_flat_index()
    return [style.plain("row " * (index.dtype.kind == "i") + text) for text in index.astype(str)]


def _panels(ax: Axes | np.ndarray | None, n: int, k: int) -> np.ndarray:
    if ax is None:
        return style.new_panels(n, k, (3 + 5 * k, 2 + 2 * n), sharex="col")
    if (panels := np.asarray(ax)).size != n * k:
        raise ValueError(f"This fan has {n * k} panels, so ax must be as many axes.")
    return panels.reshape(n, k)


def _points(x: Array, paths: Censored) -> Censored:
    """Return each step of each path as a point."""
    steps = Censored.of(paths.lower.reshape(-1, 1), paths.upper.reshape(-1, 1), (0,))
    return style.side_by_side(np.tile(x, len(paths)), steps)


def _outcome(ax: Axes, points: Censored, limits: Matrix) -> None:
    x, path = points.nearest.T
    if np.isfinite(path).any():
        ax.plot(x, path, ".-", color="0.1", linewidth=1.2, markersize=3, label="outcome", zorder=4)
    style.mark_censored(ax, points, "0.1", s=160, zorder=4)
    if (left := (points.upper[:, 1] < limits[0]) | (points.lower[:, 1] > limits[1])).any():
        look: style.Look = {"color": style.ALERT, "marker": "X", "linewidths": 0, "zorder": 5}
        ax.scatter(x[left], path[left], 45, label="beyond the limits", **look)


def _fans(ax: Axes, x: Array, corners: Array, levels: Array, fill: style.Look) -> None:
    """Fill between (2, L, m) limits. An open side runs to the edge of the axes."""
    corners = style.close_sides(ax, x, corners)
    for level, shade in zip(levels.argsort()[::-1], style.colors(len(levels))[::-1], strict=True):
        lower, upper = corners[:, level]
        label = "" if np.isnan(levels[level]) else style.percent(levels[level])
        # Opaque tints, since nested fans would mix into colours that the legend lacks.
        tint = {"facecolor": tuple(0.6 + 0.4 * np.array(to_rgb(shade))), "edgecolor": shade}
        look = {"linewidth": 0.8, "label": label, **({"alpha": 0.4} if "color" in fill else tint)}
        ax.fill_between(x, lower, upper, where=lower <= upper, **{**look, **fill})
