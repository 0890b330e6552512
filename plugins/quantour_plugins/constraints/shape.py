"""Constraints on the ellipsoid's axes."""

import attrs
import numpy as np

import quantour as qt


@attrs.frozen
class Diagonal(qt.Constraint):
    """Align the axes with the responses: every entry of A off its diagonal is 0."""

    def cones(self, A: qt.Matrix, b: qt.Vector) -> list[qt.Cone]:
        return [qt.Zero(A - np.diag(np.diag(A)))]


@attrs.frozen
class Spherical(qt.Constraint):
    """Make the region a ball: A is a multiple of the identity."""

    def cones(self, A: qt.Matrix, b: qt.Vector) -> list[qt.Cone]:
        return [qt.Zero(A - A[0, 0] * np.eye(len(A)))]
