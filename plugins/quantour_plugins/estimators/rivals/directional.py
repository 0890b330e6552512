"""Directional quantiles (Hallin, Paindaveine and Šiman 2010)."""

import functools

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.rivals.faces import Faces, check_slanted
from quantour_plugins.estimators.rivals.half_spaces import HalfSpaceEstimator

MOST_DIRECTIONS = 10_000


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class DirectionalQuantile(HalfSpaceEstimator):
    """The intersection of one quantile half-space for each direction u.

    Each regresses u'y on the covariates and on the part of y that is orthogonal to u. Without
    covariates, more directions bring the region down to that of Tukey depth at least 1 - level.

    Parameters
    ----------
    level : float or list of floats
        The probability of each half-space. The region holds less, and is empty near and below 0.5.
    n_directions : int, optional
        At least 2m; by default 8m, or 32 if that is more. They are spread evenly over the whitened
        residuals. One response has only its two directions.
    solver : Solver or its name

    Attributes
    ----------
    objective_ : (directions,) or (L, directions) array
        The weighted mean check loss of each face, for a direction of length 1.

    Examples
    --------
    >>> bills = qt.datasets.penguins()[["bill_length_mm", "bill_depth_mm"]]
    >>> region = DirectionalQuantile(level=0.9, n_directions=20).fit(bills).predict_region()
    >>> print(region.contains(bills).mean().round(1))
    0.5
    """

    covers = "less"

    n_directions: int | None = None

    def face_levels(self, levels: qt.Vector, m: int) -> qt.Vector:
        return levels

    def check_size(self, n_outputs: int, has_covariates: bool) -> None:
        check_slanted(n_outputs)

    def faces(self, m: int) -> Faces:
        count = max(32, 8 * m) if self.n_directions is None else self.n_directions
        directions = _directions(m, qt.check_count(count, "n_directions", 2 * m, MOST_DIRECTIONS))
        return Faces(directions, np.linalg.svd(directions[:, None])[2][:, 1:])

    def standardiser(self, noise: qt.Array) -> qt.Array:
        scaling = super().standardiser(noise)
        variances, axes = np.linalg.eigh(scaling @ noise @ scaling)
        # The symmetric root favours no response over another.
        return axes / np.sqrt(variances.clip(1e-14))[:, None] @ axes.mT @ scaling


@functools.lru_cache(maxsize=8)
def _directions(m: int, count: int) -> qt.Matrix:
    """Spread unit vectors: above two dimensions, the axes and then always the farthest one."""
    if m == 1:
        return np.array([[1.0], [-1.0]])
    if m == 2:
        angles = 2 * np.pi * np.arange(count) / count
        return np.column_stack([np.cos(angles), np.sin(angles)])
    pool = np.random.default_rng(0).normal(size=(2000 + 8 * count, m))
    pool /= np.linalg.norm(pool, axis=1, keepdims=True)
    chosen, closeness = [*np.eye(m), *-np.eye(m)], np.abs(pool).max(axis=1)
    while len(chosen) < count:
        farthest = pool[closeness.argmin()]
        chosen += [farthest, -farthest]
        closeness = np.maximum(closeness, np.abs(pool @ farthest))
    return np.array(chosen[:count])
