"""Closed curves as GeoJSON."""

from typing import Any

import numpy as np

from quantour.arrays import Matrix


def multi_polygon(curves: list[Matrix]) -> dict[str, Any]:
    """Return the MultiPolygon that closed (k, 2) curves bound, none of which cross.

    A curve within an odd number of others is a hole in the innermost of them. As RFC 7946 asks,
    outer rings run anticlockwise and holes clockwise.
    """
    from matplotlib.path import Path

    curves = [curve for curve in curves if _area(curve)]
    # Rings may touch, so most of a ring's vertices decide.
    holders = [
        [
            j
            for j, outer in enumerate(curves)
            if j != i and Path(outer).contains_points(curve).mean() > 0.5
        ]
        for i, curve in enumerate(curves)
    ]
    polygons: dict[int, list[Any]] = {}
    for i in sorted(range(len(curves)), key=lambda i: len(holders[i])):
        hole = len(holders[i]) % 2 == 1
        owner = max(holders[i], key=lambda j: len(holders[j])) if hole else i
        ring = curves[i][:: 1 if (_area(curves[i]) < 0) == hole else -1]
        polygons.setdefault(owner, []).append(ring.tolist())
    return {"type": "MultiPolygon", "coordinates": list(polygons.values())}


def _area(curve: Matrix) -> float:
    """Return the area within a closed curve, which is negative if that runs clockwise."""
    x, y = (curve - curve[0]).T
    return float(np.sum(x[:-1] * y[1:] - x[1:] * y[:-1]) / 2)
