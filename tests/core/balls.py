"""A small third-party estimator, with a region whose expansion rounds carelessly."""

import math

import attrs
import numpy as np

import quantour as qt


@attrs.frozen(eq=False, repr=False)
class Ball(qt.Region):
    center: np.ndarray
    radius: np.ndarray

    def compute_margin(self, points):
        distance = np.linalg.norm(points - self.center[..., None, :], axis=-1)
        return distance - self.radius[..., None]

    def compute_expansion(self, t):
        return attrs.evolve(self, radius=self.radius + t)

    def compute_bounds(self):
        reach = np.where(self.radius < 0, -np.inf, self.radius)[..., None]
        return self.center - reach, self.center + reach

    def compute_log_volume(self):
        half = self.center.shape[-1] / 2
        with np.errstate(divide="ignore"):
            size = 2 * half * np.log(self.radius.clip(0))
        return size + half * math.log(math.pi) - math.lgamma(half + 1)


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class BallQuantile(qt.Estimator):
    """A ball around the least-squares fit, `stretch` times as wide as it should be."""

    level: float = 0.9
    stretch: float = 1.0

    def fit_arrays(self, sample, levels):
        design = np.column_stack([np.ones(len(sample.Y)), sample.X])
        root = np.sqrt(sample.weights)[:, None]
        self.slopes_ = np.linalg.lstsq(design * root, sample.Y * root)[0]
        distances = np.linalg.norm(sample.Y - design @ self.slopes_, axis=1)
        self.radius_ = self.stretch * qt.weighted_quantile(distances, sample.weights, levels)
        self.seen_ = sample.Y

    def predict_arrays(self, X, levels):
        center = self.slopes_[0] + X @ self.slopes_[1:]
        shape = (len(levels), len(X))
        return Ball(
            np.broadcast_to(center, shape + center.shape[1:]),
            np.broadcast_to(self.radius_[:, None], shape),
            level=levels,
            n_rows=len(X),
        )
