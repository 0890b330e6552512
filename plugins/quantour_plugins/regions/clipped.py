"""The possible outcomes in an ellipsoid."""

from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import IMPOSSIBLE

# Up to this many responses, points are counted. With more, these many draws give the share.
FEW, DRAWS = 6, 128


@attrs.frozen(eq=False, repr=False)
class ClippedEllipsoid(qt.ResponsewiseRegion):
    """The part of an ellipsoid that is within limits. Its bounds are the ellipsoid's, cut at them.

    With many responses, its volume is right to about 1% along each axis.

    Attributes
    ----------
    ends : (n, 2, m) array
        The lower and upper limits.
    center, matrix, kappa : arrays
        Those of the whole ellipsoid, `region`.

    Examples
    --------
    >>> disc = qt.Ellipsoid(center=[0, 0], matrix=np.eye(2), kappa=1)
    >>> half = ClippedEllipsoid(disc, np.array([[0, -np.inf], [np.inf, np.inf]]))
    >>> print(half.bounds()[0], half.volume().round(1))
    [ 0. -1.] 1.6
    """

    ends: qt.Array = qt.region_field("row")
    state_shapes = "ends: *rows 2 m"

    @classmethod
    def of(cls, region: qt.Region, ends: qt.Array) -> qt.Region:
        """Cut ellipsoids with a row axis at (2, m) or (n, 2, m) limits, if any is finite."""
        if not np.isfinite(ends).any():
            return region
        ends = np.broadcast_to(ends, (region.shape[-1], *ends.shape[-2:]))
        return cls(region, ends, **region.labels())

    def compute_margin(self, points: qt.Array) -> qt.Array:
        margins = self.region.compute_margin(points)
        return np.where(self._holds(points) | (margins < -IMPOSSIBLE / 2), margins, IMPOSSIBLE)

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        corners = np.array(self.region.compute_bounds())
        cut = corners.clip(self.ends[:, 0], self.ends[:, 1])
        lower, upper = np.where((corners[0] > corners[1]) | (np.abs(corners) > 1e100), corners, cut)
        return lower, upper

    def compute_log_volume(self) -> qt.Array:
        logs = np.array(self.region.compute_log_volume())
        corners = np.stack(self.region.compute_bounds(), axis=2)
        for level, cut in enumerate(~self._holds(corners).all(axis=2) & np.isfinite(logs)):
            for rows in self._pieces(cut):
                part = self.take([level], rows)
                if self.ends.shape[2] <= FEW:
                    logs[level, rows] = qt.count_log_volume(part)[0]
                else:
                    logs[level, rows] += _log_share(part.take(0))
        return logs

    def compute_extreme(self, directions: qt.Array) -> qt.Array:
        points = np.array(self.region.compute_extreme(directions))
        for level, cut in enumerate(~self._holds(points[:, :, None])[..., 0]):
            for rows in self._pieces(cut):
                part, aims = self.take([level], rows), directions[None, level, rows]
                starts = np.stack([points[None, level, rows], part.center], axis=2)
                points[level, rows] = qt.search_extreme(part, aims, starts, smooth=True)[0]
        return points

    def _pieces(self, marked: qt.Mask) -> list[qt.Indices]:
        rows, m = np.flatnonzero(marked), self.ends.shape[2]
        return [rows[piece] for piece in qt.batches(len(rows), m * (m + DRAWS)) if len(rows)]

    def _holds(self, points: qt.Array) -> qt.Mask:
        lower, upper = self.ends[:, None, 0], self.ends[:, None, 1]
        return ~np.asarray(((points < lower) | (points > upper)).any(axis=-1))

    def __getattr__(self, name: str) -> Any:
        if name not in ("center", "matrix", "kappa", "semi_axes", "principal_axes"):
            raise AttributeError(name)
        return getattr(self.region, name)


def _log_share(region: ClippedEllipsoid) -> qt.Vector:
    """Return the log share of each of n ellipsoids that is within its limits.

    With many responses, even points in an ellipsoid are nearly normal. So this is the probability
    of a box, which the GHK simulator finds one response at a time, however small it is.
    """
    from scipy.special import ndtr, ndtri
    from scipy.stats.qmc import Sobol

    n, _, m = region.ends.shape
    scales = np.sqrt(region.matrix.diagonal(axis1=1, axis2=2))
    scatter = np.linalg.inv(region.matrix / scales[..., None] / scales[:, None])
    roots = np.linalg.cholesky(scatter * region.kappa[:, None, None] / (m + 2))
    ends = (region.ends - region.center[:, None]) * scales[:, None]
    normals, logs = np.zeros((n, DRAWS, m)), np.zeros((n, DRAWS))
    for j, shares in enumerate(Sobol(m, rng=0).random(DRAWS).T):
        mean = np.einsum("ndi,ni->nd", normals[..., :j], roots[:, j, :j])
        below, above = ndtr((ends[:, :, j].T[..., None] - mean) / roots[:, j, [j]])
        logs += np.log((above - below).clip(1e-300))
        normals[..., j] = ndtri(below + shares * (above - below)).clip(-40, 40)
    return np.logaddexp.reduce(logs, axis=1) - np.log(DRAWS)
