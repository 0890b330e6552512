"""Constraints on the ellipsoid's centre, s = -A⁻¹b / 2."""

from typing import Any

import attrs
import numpy as np

import quantour as qt


def _vector(values: Any) -> tuple[float, ...]:
    return tuple(qt.check_numbers(values, "The constraint's vector")[0].ravel().tolist())


def _matching(part: qt.Part, vector: tuple[float, ...], b: qt.Vector) -> qt.Vector:
    if len(vector) != len(b):
        raise ValueError(f"{part} has {len(vector)} entries, but Y has {len(b)} columns.")
    return np.array(vector)


@attrs.frozen
class ZeroCenter(qt.Constraint):
    """Centre the ellipsoid at the origin: b = 0."""

    def cones(self, A: qt.Matrix, b: qt.Vector) -> list[qt.Cone]:
        return [qt.Zero(b)]


@attrs.frozen
class FixedCenter(qt.Constraint):
    """Centre the ellipsoid at the point `s`, in the order of Y's columns: b + 2As = 0."""

    s: tuple[float, ...] = attrs.field(converter=_vector)

    def cones(self, A: qt.Matrix, b: qt.Vector) -> list[qt.Cone]:
        return [qt.Zero(b + 2 * A @ _matching(self, self.s, b))]


@attrs.frozen
class OrthogonalB(qt.Constraint):
    """Require u'b = 0, that is u'As = 0. This does not confine the centre to a fixed line."""

    u: tuple[float, ...] = attrs.field(converter=_vector)

    def cones(self, A: qt.Matrix, b: qt.Vector) -> list[qt.Cone]:
        return [qt.Zero(_matching(self, self.u, b) @ b)]
