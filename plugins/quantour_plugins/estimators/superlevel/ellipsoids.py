"""Superlevel sets in closed form, for more responses than a cubature serves."""

from typing import Any

import numpy as np

import quantour as qt
from quantour.mixtures import FEW_RESPONSES, RowStudents
from quantour.predictive import Predictive


def ellipsoids(predictive: Predictive, X: qt.Matrix, levels: qt.Vector) -> qt.Region | None:
    """Return the (L, n) regions, if the rows' distributions are t's of many responses.

    They are one ellipsoid for each level, moved to each row, on the scale of any transform, and
    cut at any limits.
    """
    from scipy.special import fdtri

    transform = predictive.transform
    labels: dict[str, Any] = {"level": levels, "n_rows": len(X)}
    if (m := len(transform)) <= FEW_RESPONSES:
        return None
    if not isinstance(predictive.density.at(X[:1]), RowStudents):
        return None
    rows: Any = predictive.density.at(X)
    matrix, kappa = rows.whitener.T @ rows.whitener, m * fdtri(m, rows.freedom, levels)[:, None]
    standard = qt.StudentEllipsoid(
        np.zeros(m), matrix, kappa, freedom=rows.freedom, dimension=m, **labels
    )
    if set(transform.maps) != {"none"} or transform.point_masses:
        region = qt.MovedRegion(standard, rows.location, rows.scale, **labels)
        clipped = qt.ClippedEllipsoid.of(region, transform.forward(predictive.ends(X)))
        return qt.TransformedRegion(clipped, transform, **labels)
    scale = rows.scale * transform.parameters[:, [1, 4]].prod(axis=1)
    region = qt.MovedRegion(standard, transform.inverse(rows.location), scale, **labels)
    return qt.ClippedEllipsoid.of(region, predictive.ends(X))


def ellipsoid_centiles(median: Any, margins: qt.Vector) -> qt.Vector:
    """Return the centiles of points with these margins from the `ellipsoids` of level 0.5."""
    from scipy.special import fdtr

    while not isinstance(median, qt.StudentEllipsoid):
        median = median.region
    m = median.dimension
    return fdtr(m, median.freedom, median.kappa.flat[0] * (1 + margins).clip(0) / m)
