"""An example plugin: a new shape of region, and an estimator that predicts it."""

from typing import Any, Self

import attrs
import numpy as np

import quantour as qt


@attrs.frozen(eq=False, repr=False)
class Diamond(qt.Region):
    """The set Σⱼ |yⱼ - centerⱼ| / scaleⱼ <= radius. Its volume and boundary come from the base."""

    center: qt.Array  # (L, n, m)
    scale: qt.Array  # (L, n, m)
    radius: qt.Array  # (L, n)

    def compute_margin(self, points: qt.Array) -> qt.Array:
        steps = np.abs(points - self.center[:, :, None]) / self.scale[:, :, None]
        return steps.sum(axis=-1) - self.radius[:, :, None]

    def compute_expansion(self, t: qt.Array) -> Self:
        return attrs.evolve(self, radius=self.radius + t)

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        reach = self.scale * np.where(self.radius < 0, -np.inf, self.radius)[..., None]
        return self.center - reach, self.center + reach


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class DiamondQuantile(qt.Estimator):
    """Diamonds around a least-squares fit, each just large enough to hold `level` of the rows."""

    level: Any = 0.9

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        X, Y, weights = sample.X, sample.Y, sample.weights
        self.origin_, self.mean_ = weights @ X / len(X), weights @ Y / len(Y)
        X, Y, root = X - self.origin_, Y - self.mean_, np.sqrt(weights)[:, None]
        self.slopes_ = np.linalg.lstsq(root * X, root * Y)[0]
        errors = np.abs(Y - X @ self.slopes_)
        self.scale_ = weights @ errors / len(Y)
        self.radii_ = qt.weighted_quantile((errors / self.scale_).sum(axis=1), weights, levels)

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> Diamond:
        shape = (len(levels), len(X), len(self.scale_))
        return Diamond(
            center=np.broadcast_to(self.mean_ + (X - self.origin_) @ self.slopes_, shape),
            scale=np.broadcast_to(self.scale_, shape),
            radius=np.broadcast_to(self.radii_[:, None], shape[:2]),
            level=levels,
            n_rows=len(X),
        )


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {"diamond": DiamondQuantile, "diamond_region": Diamond}
