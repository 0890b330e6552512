"""Superlevel sets in closed form: those of a t, if it is exact or has many responses."""

from typing import Any

import numpy as np

import quantour as qt
from quantour.mixtures import FEW_RESPONSES, RowStudents
from quantour.predictive import Predictive


def ellipsoids(predictive: Predictive, X: qt.Matrix, levels: qt.Vector) -> qt.Region | None:
    """Return the (L, n) regions, if the density is a t that is exact or has many responses.

    They are one ellipsoid for each level, moved to each row, on the scale of any transform, and
    cut at any limits.
    """
    from scipy.special import fdtri

    transform, m = predictive.transform, len(predictive.transform)
    labels: dict[str, Any] = {"level": levels, "n_rows": len(X)}
    if _freedom(predictive, X) is None:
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


def ellipsoid_centiles(
    predictive: Predictive, X: qt.Matrix, margins: qt.Vector
) -> qt.Vector | None:
    """Return the centiles of points with these margins from any `ellipsoids` of level 0.5."""
    from scipy.special import fdtr, fdtri

    if (freedom := _freedom(predictive, X)) is None:
        return None
    m = len(predictive.transform)
    return np.asarray(fdtr(m, freedom, fdtri(m, freedom, 0.5) * (1 + margins).clip(0)))


def _freedom(predictive: Predictive, X: qt.Matrix) -> float | None:
    wanted = len(predictive.transform) > FEW_RESPONSES or predictive.density.as_given
    return (
        rows.freedom
        if wanted and isinstance(rows := predictive.density.at(X[:1]), RowStudents)
        else None
    )
