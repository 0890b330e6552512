"""Ellipsoids."""

import itertools
import math
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt


@attrs.frozen(eq=False, repr=False)
class Ellipsoid(qt.Region):
    """The set (y - center)' matrix (y - center) <= kappa, which is empty if kappa is negative.

    Attributes
    ----------
    center : array of ``shape + (m,)``
    matrix : array of ``shape + (m, m)``
        Positive definite, and normalised as the fit's constraints say.
    kappa : array of ``shape``
    unit : array of ``shape``
        The margin is the quadratic form less kappa, in this unit. It starts as kappa, so that
        calibration grows wide and narrow ellipsoids by the same factor.

    Examples
    --------
    >>> disc = Ellipsoid(center=[0, 0], matrix=np.eye(2), kappa=4)
    >>> disc.contains([[2, 0], [2, 1]])
    array([ True, False])
    >>> print(disc.volume().round(3))
    12.566
    """

    center: qt.Array = attrs.field(converter=qt.as_floats)
    matrix: qt.Array = attrs.field(converter=qt.as_floats)
    kappa: qt.Array = attrs.field(converter=qt.as_floats)
    unit: qt.Array = attrs.field(
        converter=qt.as_floats,
        default=attrs.Factory(
            lambda self: np.where(self.kappa == 0, 1, np.abs(self.kappa)), takes_self=True
        ),
    )
    state_shapes = "center: *shape m, matrix: *shape m m, kappa: *shape, unit: *shape"

    def __attrs_post_init__(self) -> None:
        self.broadcast_fields(center=1, matrix=2, kappa=0, unit=0)

    @property
    def b(self) -> qt.Array:
        """The b of the same set written y'Ay + y'b <= c, A being `matrix`: ``shape + (m,)``."""
        return -2 * (self.matrix @ self.center[..., None])[..., 0]

    @property
    def c(self) -> qt.Array:
        """The constant of that form: ``shape``."""
        return self.kappa + (self.b * self.center).sum(axis=-1) / 2

    @property
    def semi_axes(self) -> qt.Array:
        """The distances from the centre to the ends of the axes, longest first; NaN if empty."""
        kappa = np.where(self.kappa < 0, np.nan, self.kappa)
        return np.sqrt(kappa)[..., None] * np.linalg.svd(self._root(), compute_uv=False)

    @property
    def principal_axes(self) -> qt.Array:
        """The unit vectors of those axes, as rows: ``shape + (m, m)``."""
        return np.broadcast_to(np.linalg.svd(self._root())[2], self.matrix.shape)

    def compute_margin(self, points: qt.Array) -> qt.Array:
        offsets = (points - self.center[..., None, :]).mT
        form = np.einsum("...is,...is->...s", self.matrix @ offsets, offsets)
        return (form - self.kappa[..., None]) / self.unit[..., None]

    def compute_expansion(self, t: qt.Array) -> Self:
        return attrs.evolve(self, kappa=qt.raise_bound(self.kappa, t * self.unit))

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        scales, balanced = self._balanced()
        variances = np.linalg.inv(balanced).diagonal(axis1=-2, axis2=-1)
        reach = scales * np.sqrt(variances * self.kappa[..., None].clip(0))
        reach = np.where(self.kappa[..., None] < 0, -np.inf, reach)
        return self.center - reach, self.center + reach

    def compute_extreme(self, directions: qt.Array) -> qt.Array:
        scales, balanced = self._balanced()
        scaled = scales * directions
        steps = (np.linalg.inv(balanced) @ scaled[..., None])[..., 0]
        with np.errstate(invalid="ignore"):
            reach = np.sqrt(self.kappa / (steps * scaled).sum(axis=-1))[..., None]
            points = self.center + scales * steps * reach
        whole = qt.box_extreme(-reach, reach, directions)
        return np.where(reach == np.inf, whole, points)

    def compute_log_volume(self) -> qt.Array:
        scales, balanced = self._balanced()
        half = scales.shape[-1] / 2
        ball = half * math.log(math.pi) - math.lgamma(half + 1)
        stretch = np.log(scales).sum(axis=-1) - np.linalg.slogdet(balanced)[1] / 2
        with np.errstate(divide="ignore"):
            return ball + stretch + half * np.log(self.kappa.clip(0))

    def compute_boundary(self) -> Any:
        m, kappa = self.center.shape[-1], self.kappa.item()
        if not 0 < kappa < np.inf:
            return super().compute_boundary()
        stretch = np.sqrt(kappa) * self._root()[0, 0]

        def place(directions: qt.Matrix) -> qt.Matrix:
            units = directions / np.linalg.norm(directions, axis=1, keepdims=True)
            return self.center[0, 0] + units @ stretch

        if m == 1:
            return place(np.array([[-1.0], [1.0]])).T
        if m == 2:
            angles = np.arange(257) % 256 * (np.pi / 128)
            return [place(np.column_stack([np.cos(angles), np.sin(angles)]))]
        sphere = qt.trace_boundary(lambda y: (y**2).sum(axis=1) - 1, -np.ones(3), np.ones(3), 32)
        return qt.Surface(place(sphere.vertices), sphere.faces)

    def compute_shadows(self) -> dict[tuple[int, int], list[qt.Matrix]]:
        scales, balanced = (array[0, 0] for array in self._balanced())
        spread = np.linalg.inv(balanced) * scales * scales[:, None]
        return {
            pair: Ellipsoid(
                self.center[0, 0, pair], np.linalg.inv(spread[np.ix_(pair, pair)]), self.kappa[0, 0]
            ).boundary()
            for pair in itertools.combinations(range(len(scales)), 2)
        }

    def _root(self) -> qt.Array:
        """Return R such that the rows u @ R, for unit vectors u, are the contour at kappa = 1."""
        scales, balanced = self._balanced()
        return np.linalg.inv(np.linalg.cholesky(balanced)) * scales[..., None, :]

    def _balanced(self) -> tuple[qt.Array, qt.Array]:
        """Split the matrix into scales and a unit diagonal, since units may differ by 1e12."""
        matrix = qt.unbroadcast(self.matrix)
        scales = matrix.diagonal(axis1=-2, axis2=-1) ** -0.5
        return scales, matrix * scales[..., None] * scales[..., None, :]
