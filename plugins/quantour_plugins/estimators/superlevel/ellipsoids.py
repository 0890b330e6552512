"""Superlevel sets in closed form, for more responses than a cubature serves."""

from typing import Any

import numpy as np

import quantour as qt
from quantour.mixtures import FEW_RESPONSES, RowStudents
from quantour.predictive import Predictive


def students_at(predictive: Predictive, X: qt.Matrix) -> RowStudents | None:
    """Return the rows' distributions in the user's units, if they are t's of many responses."""
    transform = predictive.transform
    plain = set(transform.maps) == {"none"} and np.isinf(predictive.limits.ends).all()
    if len(transform) <= FEW_RESPONSES or not plain:
        return None
    if not isinstance(predictive.density.at(X[:1]), RowStudents):
        return None
    rows, stretch = predictive.density.at(X), transform.parameters[:, [1, 4]].prod(axis=1)
    assert isinstance(rows, RowStudents)
    location = transform.inverse(rows.location)
    return RowStudents(location, rows.scale * stretch, rows.scatter, rows.freedom)


def ellipsoids(rows: RowStudents, levels: qt.Vector) -> qt.Region:
    """Return the (L, n) superlevel sets: one ellipsoid for each level, moved to each row."""
    from scipy.special import fdtri

    (n, m), matrix = rows.location.shape, rows.whitener.T @ rows.whitener
    kappa = m * fdtri(m, rows.freedom, levels)[:, None]
    standard = qt.StudentEllipsoid(
        np.zeros(m), matrix, kappa, freedom=rows.freedom, dimension=m, level=levels, n_rows=n
    )
    return qt.MovedRegion(standard, rows.location, rows.scale, level=levels, n_rows=n)


def ellipsoid_centiles(median: Any, margins: qt.Vector) -> qt.Vector:
    """Return the centiles of points with these margins from the ellipsoid of level 0.5."""
    from scipy.special import fdtr

    m = median.dimension
    return fdtr(m, median.freedom, median.kappa.flat[0] * (1 + margins).clip(0) / m)
