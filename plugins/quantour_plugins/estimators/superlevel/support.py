"""Learning which values the responses can take, and spreading the piles at their limits."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

import quantour as qt
from quantour.predictive import OUTWARDS, Limits
from quantour.transforms import HEIGHT, Transform, span_above

# Rows at a column's extreme show a limit there if they are so many, or so many times as many as at
# each of the next values. A rounded tail has neither.
PILE_ROWS, PILE_MULTIPLE = 10, 4
# A pile is spread until it is this many times as dense as the values beside it. Were it much
# denser, regions would run far along the limit, in needles that have no volume.
PILE_HEIGHT = 4.0
# The seat's distance from the limit, in standard deviations of the spread pile.
DISTANCE = 2.0
THICKNESS = 0.01
# A pile is at most this much narrower beside values that the other columns predict closely.
NARROWEST, ROWS_A_COLUMN, REGRESSION_ROWS = 1 / 8, 5, 2000


def read_support(setting: Any, sample: qt.Sample) -> qt.Matrix:
    """Return the (2, m) lower and upper limits that the `support` setting asks for."""
    ends = OUTWARDS * np.full(len(sample.names), np.inf)
    if setting is None:
        return ends
    if not isinstance(setting, Mapping) and not (isinstance(setting, str) and setting == "auto"):
        raise ValueError(
            "support must be 'auto', None, or limits by response, such as "
            f"{{{sample.names[0]!r}: (0, None)}}; got {setting!r}."
        )
    stated = stated_limits(setting, sample.names)
    for j, (column, name) in enumerate(zip(sample.Y.T, sample.names, strict=True)):
        ends[:, j] = stated[j] if j in stated else natural_limits(column)
        outside = (column < ends[0, j]) | (column > ends[1, j])
        if outside.any():
            raise ValueError(
                f"Y column {name!r} has {column[outside][0]:g}, outside its support "
                f"({ends[0, j]:g}, {ends[1, j]:g}); correct the value, or widen the support."
            )
    return ends


def stated_limits(setting: Any, names: qt.Names) -> dict[int, tuple[float, float]]:
    """Return the limits that the user gave, by the response's position."""
    stated = {}
    for key, given in setting.items() if isinstance(setting, Mapping) else ():
        pair: Any = (None, None) if given is None else given
        if np.shape(pair) == (2,) and all(isinstance(end, numbers.Real | None) for end in pair):
            lower = -np.inf if pair[0] is None else float(pair[0])
            upper = np.inf if pair[1] is None else float(pair[1])
            if lower < upper:
                stated[qt.column_position(key, names, "support")] = lower, upper
                continue
        raise ValueError(
            f"support[{key!r}] must be a lower and a greater upper limit, either of which may be "
            f"None; got {pair!r}."
        )
    return stated


def natural_limits(column: qt.Vector) -> tuple[float, float]:
    """Return the limits that a column shows: a pile, one sign, or a share's or percentage's top.

    Examples
    --------
    >>> natural_limits(np.array([0.2, 0.5, 0.7])), natural_limits(np.array([-3.0, *[8.0] * 10]))
    ((0.0, 1.0), (-inf, 8.0))
    """
    values, counts = np.unique_counts(column)
    values, counts = np.sort(values), counts[values.argsort()]
    least, most = float(values[0]), float(values[-1])
    lower, upper = 0.0 if least >= 0 else -np.inf, 0.0 if most <= 0 else np.inf
    if least >= 0:
        # Values that stay far below a top are no sign of it, and a trend may pass it.
        upper = next((top for top in (1.0, 100.0) if top / 2 < most <= top), np.inf)
    return least if _piled(counts) else lower, most if _piled(counts[::-1]) else upper


def spread_piles(
    sample: qt.Sample, ends: qt.Matrix, scale: Transform, rng: np.random.Generator
) -> tuple[qt.Matrix, qt.Mask, Limits]:
    """Spread each pile into a normal heap beyond its limit, on a scale that has no ends.

    A pile that rounding explains, such as the zeros of a count, is left to its rounding step.

    Returns
    -------
    values : (n, m) array
        On that scale.
    spread : (n, m) array of bool
    limits : Limits
        In the user's units.
    """
    Y, weights = sample.Y, sample.weights
    Z, spread = scale.forward(Y), np.zeros(Y.shape, dtype=bool)
    edges, seats, thickness = scale.forward(ends), scale.forward(ends), np.zeros(ends.shape)
    for side, j in np.argwhere(ends == [Y.min(axis=0), Y.max(axis=0)]):
        outwards, end = OUTWARDS[side, 0], edges[side, j]
        inwards, at = np.unique_inverse(-outwards * scale.take([j]).forward(Y[:, [j]])[:, 0])
        masses = np.bincount(at, weights).astype(float)
        wanted = np.minimum(masses, masses.sum() - masses)
        if np.count_nonzero(at == 0) < PILE_MULTIPLE or masses[1] >= wanted[0] / HEIGHT:
            continue
        width = span_above(inwards, masses, wanted / HEIGHT)[0] * HEIGHT / PILE_HEIGHT
        width *= _unexplained(sample, j, np.flatnonzero(at))
        deviation, rows = width / np.sqrt(2 * np.pi), at == 0
        steps = np.abs(DISTANCE + rng.standard_normal(rows.sum()))
        Z[rows, j], spread[rows, j] = end + outwards * deviation * steps, True
        slab = min(THICKNESS * width, (inwards[1] - inwards[0]) / 2)
        edges[side, j], thickness[side, j] = end - outwards * slab, slab / width
        seats[side, j] = end + outwards * deviation * DISTANCE
    edges, seats = (np.where(thickness > 0, scale.inverse(z), ends) for z in (edges, seats))
    return Z, spread, Limits(ends, edges, seats, thickness, OUTWARDS * np.full(len(scale), np.inf))


def _unexplained(sample: qt.Sample, j: int, rows: qt.Indices) -> float:
    """Return the share of a response's deviation that a regression on all other columns leaves.

    Given those columns the values are denser by as much, and a pile must keep up with them, or
    regions would take in the thin outskirts of the values before they took in the pile.
    """
    sample = sample.take(rows[:: 1 + len(rows) // REGRESSION_ROWS])
    columns, weights = np.hstack([sample.Y, sample.X]), sample.weights
    size = qt.effective_size(weights)
    if size < ROWS_A_COLUMN * columns.shape[1] or not np.ptp(columns[:, j]):
        return 1.0
    columns = columns - np.average(columns, axis=0, weights=weights)
    columns *= np.sqrt(weights)[:, None] / (np.abs(columns).max(axis=0) + 1e-300)
    own, others = columns[:, j], np.delete(columns, j, axis=1)
    residuals = own - others @ np.linalg.lstsq(others, own)[0]
    share = np.sqrt(weights) @ np.abs(residuals) / (np.sqrt(weights) @ np.abs(own))
    return float(np.clip(share / np.sqrt(1 - others.shape[1] / size), NARROWEST, 1))


def _piled(counts: qt.Indices) -> bool:
    """Tell whether the first of some values' counts makes a pile."""
    return counts[0] >= min(PILE_ROWS, PILE_MULTIPLE * counts[1:PILE_ROWS].max(initial=1))
