"""The cones in which constraints are written."""

from typing import Any

import attrs
import numpy as np

from quantour.arrays import Array, as_floats


@attrs.frozen(eq=False)
class Cone:
    """A requirement on `value`, an expression that is affine in the parameters."""

    value: Array = attrs.field(converter=as_floats)


@attrs.frozen(eq=False)
class Zero(Cone):
    """Every entry is 0."""


@attrs.frozen(eq=False)
class Nonnegative(Cone):
    """Every entry is at least 0."""


@attrs.frozen(eq=False)
class PSD(Cone):
    """The symmetric matrix is positive semidefinite."""


@attrs.frozen(eq=False, init=False)
class SecondOrder(Cone):
    """The Euclidean length of `entries` is at most `bound`; `value` holds the bound, then them."""

    def __init__(self, bound: Any, entries: Any) -> None:
        Cone.__init__(self, np.append(as_floats(bound).item(), entries))


@attrs.frozen(eq=False)
class UnitDeterminant(Cone):
    """The normalisation det A >= 1.

    `form` says how it is written, which decides the multiplier and nothing else: ``"c1"`` is
    det A⁻¹ <= 1, ``"c2"`` is (det A)^(1/m) >= 1, and ``"c3"`` is log det A >= 0.
    """

    form: str = attrs.field(default="c2", validator=attrs.validators.in_(("c1", "c2", "c3")))


@attrs.frozen(eq=False)
class UnitInverseTrace(Cone):
    """The normalisation tr A⁻¹ <= m."""
