"""The four ways in which Hlubinka and Šiman fix the scale of A."""

import attrs

import quantour as qt


@attrs.frozen
class C1(qt.Constraint):
    """det A⁻¹ <= 1. It gives the same affine equivariant regions as C2 and C3."""

    def cones(self, A: qt.Matrix, b: qt.Vector) -> list[qt.Cone]:
        return [qt.UnitDeterminant(A, form="c1")]


@attrs.frozen
class C2(qt.Constraint):
    """(det A)^(1/m) >= 1, whose multiplier equals the objective."""

    def cones(self, A: qt.Matrix, b: qt.Vector) -> list[qt.Cone]:
        return [qt.UnitDeterminant(A, form="c2")]


@attrs.frozen
class C3(qt.Constraint):
    """log det A >= 0."""

    def cones(self, A: qt.Matrix, b: qt.Vector) -> list[qt.Cone]:
        return [qt.UnitDeterminant(A, form="c3")]


@attrs.frozen
class C4(qt.Constraint):
    """tr A⁻¹ <= m. It gives rounder regions, which depend on the responses' relative units."""

    def cones(self, A: qt.Matrix, b: qt.Vector) -> list[qt.Cone]:
        return [qt.UnitInverseTrace(A)]
