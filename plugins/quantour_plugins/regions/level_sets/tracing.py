"""Tracing a boundary on a grid whose lines are unevenly spaced."""

from collections.abc import Callable
from typing import Any

import numpy as np

import quantour as qt


def trace_on_axes(
    margin: Callable[[qt.Matrix], qt.Vector],
    axes: qt.Matrix,
    outcomes: Callable[[qt.Matrix], qt.Matrix],
    n_points: int,
) -> Any:
    """Trace a margin of the fitted scale, evenly in the axes' steps, into the user's units."""

    def place(steps: qt.Matrix) -> qt.Matrix:
        pairs = zip(steps.T, axes, strict=True)
        return np.column_stack([np.interp(at, np.arange(len(axis)), axis) for at, axis in pairs])

    last = np.array([len(axis) - 1.0 for axis in axes])

    def clipped(steps: qt.Matrix) -> qt.Vector:
        return np.where(((steps < 0) | (steps > last)).any(axis=1), 1.0, margin(place(steps)))

    traced = qt.trace_boundary(clipped, 0 * last, last, n_points)
    if len(axes) == 1:
        return outcomes(place(traced.reshape(-1, 1))).reshape(-1, 2)
    if len(axes) == 2:
        return [outcomes(place(curve)) for curve in traced]
    return qt.Surface(outcomes(place(traced.vertices)), traced.faces)
