"""What the classical rivals share: each face of their regions is one quantile regression."""

import functools
from abc import abstractmethod
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy import sparse

import quantour as qt
from quantour_plugins.regions.polytopes import Polytope

EPSILON = np.finfo(float).eps


class Faces(NamedTuple):
    """Face f regresses ``targets[f] @ y`` on x and on ``others[f] @ y``: (F, m) and (F, r, m)."""

    targets: qt.Matrix
    others: qt.Array


class Planes(NamedTuple):
    """Half-spaces ``normals @ y <= offsets`` for L levels and n rows.

    Attributes
    ----------
    normals, offsets : (L, n or 1, F, m) and (L, n, F) arrays
    centers : (n, m) array
        Where the responses are centred in each row.
    spreads, slack : (L, n or 1, F) arrays
        The standard deviation of each face's residuals, and their mean distance below it.
    fence : (n or 1, 2m) array
        How far above the centre each response was ever seen, and then how far below.
    """

    normals: qt.Array
    offsets: qt.Array
    centers: qt.Matrix
    spreads: qt.Array
    slack: qt.Array
    fence: qt.Matrix


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class HalfSpaceEstimator(qt.Estimator):
    """An intersection of half-spaces, which subclasses describe with `faces` and `face_levels`."""

    level: Any = 0.9
    solver: Any = "auto"

    @abstractmethod
    def faces(self, covariance: qt.Matrix) -> Faces:
        """Return the regressions, given the responses' covariance about their linear trend."""

    def face_levels(self, levels: qt.Vector, m: int) -> qt.Vector:
        """Return each face's probability. By default 2m faces share what a region leaves out."""
        return 1 - (1 - levels) / (2 * m)

    def regions(self, planes: Planes, levels: qt.Vector, local: bool) -> qt.Region:
        """Return the (L, n) regions, with margins that follow each one's size.

        With skewed responses the faces can open into a cone, which the fence then closes.
        """
        normals: qt.Array = planes.normals / planes.spreads[..., None]
        offsets: qt.Array = planes.offsets / planes.spreads
        slack = offsets.mean(axis=-1) - (normals.mean(axis=2) * planes.centers).sum(axis=-1)
        typical = (planes.slack / planes.spreads).mean(axis=-1)
        unit = np.maximum(slack, np.maximum(typical, 1) / 4)
        shapes = Polytope(
            normals, np.ones(normals.shape[:3]), level=levels, n_rows=normals.shape[1]
        )
        endless = np.asarray(np.isinf(shapes.bounds()).any(axis=(0, 3)))
        # Batches of windows must have as many faces as each other, to be joined.
        if local or endless.any():
            normals, offsets = _fenced(normals, offsets, endless, planes)
        normals = np.broadcast_to(normals, (*offsets.shape, normals.shape[-1]))
        return Polytope(normals, offsets, unit, level=levels, n_rows=offsets.shape[1])

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        p, m = sample.X.shape[1], sample.Y.shape[1]
        mean, covariance = qt.weighted_moments(np.hstack([sample.X, sample.Y]), sample.weights)
        self.x_mean_, self.y_mean_ = mean[:p], mean[p:]
        self.trend_, noise = _regress(covariance, p)
        residuals = sample.Y - self.y_mean_ - (sample.X - self.x_mean_) @ self.trend_
        self.fence_, faces = _fence(residuals, np.zeros(1, dtype=int)), self.faces(noise)
        task = functools.partial(_fit_face, sample, mean, self.face_levels(levels, m), self.solver)
        n_jobs = None if len(sample.Y) * len(levels) > 2000 else 1
        fits = qt.parallel_map(task, zip(*faces, strict=True), n_jobs)
        coefficients, objective = (np.stack(parts, axis=1) for parts in zip(*fits, strict=True))
        self.slack_, self.slopes_ = coefficients[..., 0], coefficients[..., 1 : 1 + p]
        self.normals_ = _normals(faces, coefficients[..., 1 + p :])
        self.spreads_ = _spreads(self.normals_, noise)
        self.objective_ = objective if self.level_.ndim else objective[0]

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        X, normals, slack = X - self.x_mean_, self.normals_[:, None], self.slack_[:, None]
        offsets = X @ self.slopes_.mT
        offsets += _offsets(normals, slack, self.y_mean_)
        centers = self.y_mean_ + X @ self.trend_
        planes = Planes(normals, offsets, centers, self.spreads_[:, None], slack, self.fence_)
        return self.regions(planes, levels, local=False)

    def fit_local(
        self, sample: qt.Sample, windows: Any, at: qt.Matrix, levels: qt.Vector, degree: int = 0
    ) -> qt.Region:
        p, m = at.shape[1] * degree, sample.Y.shape[1]
        # Only the windows' own rows are touched, each as often as it is used.
        values = np.hstack([sample.X[:, :p][windows.indices], sample.Y[windows.indices]])
        own = sparse.csr_array((windows.data, np.arange(len(values)), windows.indptr))
        means, covariances = _center_windows(values, own)
        trends, noises = _regress(covariances, p)
        _require_spread(noises, covariances[:, p:, p:], sample.names)
        faces, fits = self.faces(sample.moments[1]), []
        for target, others in zip(*faces, strict=True):
            X, y = np.hstack([values[:, :p], values[:, p:] @ others.T]), values[:, p:] @ target
            origins, tails = np.zeros((len(at), X.shape[1])), self.face_levels(levels, m)
            fits.append(qt.local_quantile_regression(X, y, own, origins, tails, self.solver))
        coefficients, steps = np.stack(fits, axis=2), at[:, :p] - means[:, :p]
        slack, normals = coefficients[..., 0], _normals(faces, coefficients[..., 1 + p :])
        offsets = _offsets(normals, slack, means[:, p:])
        offsets += (coefficients[..., 1 : 1 + p] * steps[:, None]).sum(axis=-1)
        centers = means[:, p:] + (steps[:, None] @ trends)[:, 0]
        trend = np.einsum("ij,ijk->ik", values[:, :p], trends.repeat(np.diff(own.indptr), axis=0))
        fence = _fence(values[:, p:] - trend, own.indptr[:-1])
        planes = Planes(normals, offsets, centers, _spreads(normals, noises), slack, fence)
        return self.regions(planes, levels, local=True)


def _fit_face(
    sample: qt.Sample, mean: qt.Vector, levels: qt.Vector, solver: Any, face: tuple[Any, Any]
) -> tuple[qt.Matrix, qt.Vector]:
    (target, others), p = face, sample.X.shape[1]
    Y = sample.Y - mean[p:]
    X = np.hstack([sample.X - mean[:p], Y @ others.T])
    coefficients, solution = qt.quantile_regression(X, Y @ target, sample.weights, levels, solver)
    return coefficients, solution.objective


def _center_windows(values: qt.Matrix, windows: Any) -> tuple[qt.Matrix, qt.Array]:
    """Centre the rows of windows that share none, in place; return the means and covariances."""
    sizes, totals = np.diff(windows.indptr), windows.sum(axis=1)[:, None]
    # Measured from one of its rows, a column that is constant in a window is exactly 0.
    origins = values[windows.indptr[:-1]]
    values -= origins.repeat(sizes, axis=0)
    means = windows @ values / totals
    values -= means.repeat(sizes, axis=0)
    columns = [windows @ (values * column[:, None]) / totals for column in values.T]
    return origins + means, np.stack(columns, axis=1)


def _fence(residuals: qt.Matrix, starts: qt.Indices) -> qt.Matrix:
    extremes = np.maximum.reduceat(residuals, starts), -np.minimum.reduceat(residuals, starts)
    return np.hstack(extremes) * (1 + 1e-9)


def _fenced(
    normals: qt.Array, offsets: qt.Array, endless: qt.Mask, planes: Planes
) -> tuple[qt.Array, qt.Array]:
    """Add 2m faces: the fence where a polytope has no end, or else copies of its first face."""
    axes = np.eye(normals.shape[-1])
    axes = np.vstack([axes, -axes])
    # Distances from the fence count in about its responses' standard deviations.
    units = (planes.fence + np.roll(planes.fence, len(axes) // 2, axis=1)) / 6
    walls = axes / units[..., None]
    heights = _offsets(walls, planes.fence / units, planes.centers)
    walls = np.where(endless[..., None, None], walls, normals[:, :, :1])
    heights = np.where(endless[..., None], heights, offsets[..., :1])
    return np.concatenate([normals, walls], axis=2), np.concatenate([offsets, heights], axis=2)


def _normals(faces: Faces, coefficients: qt.Array) -> qt.Array:
    return faces.targets - np.einsum("...fr,frm->...fm", coefficients, faces.others)


def _offsets(normals: qt.Array, slack: qt.Array, mean: qt.Array) -> qt.Array:
    """Undo the centring, with an allowance that keeps the rows on a face inside."""
    terms = normals * mean[..., None, :]
    rounding = 4 * EPSILON * np.abs(terms).sum(axis=-1) + 1e-12 * np.abs(slack)
    return slack + terms.sum(axis=-1) + rounding


def _spreads(normals: qt.Array, covariance: qt.Array) -> qt.Array:
    return np.sqrt(((normals @ covariance) * normals).sum(axis=-1))


def _regress(covariance: qt.Array, p: int) -> tuple[qt.Array, qt.Array]:
    """Return the least-squares slopes on the first p columns, and the residual covariance."""
    scales = np.sqrt(covariance.diagonal(axis1=-2, axis2=-1))[..., None]
    scales = np.where(scales > 0, scales, 1)
    unit = covariance / scales / scales.mT
    slopes = np.linalg.solve(unit[..., :p, :p] + 1e-14 * np.eye(p), unit[..., :p, p:])
    noise = unit[..., p:, p:] - unit[..., p:, :p] @ slopes
    # Positive definite even where the covariates determine a response.
    noise += 1e-13 * np.eye(noise.shape[-1])
    x, y = scales[..., :p, :], scales[..., p:, :]
    return slopes / x * y.mT, noise * y * y.mT


def _require_spread(noises: qt.Array, covariances: qt.Array, names: qt.Names) -> None:
    scales = np.sqrt(noises.diagonal(axis1=1, axis2=2))[..., None]
    flat = np.linalg.eigvalsh(noises / scales / scales.mT)[:, 0] < 1e-11
    flat |= (covariances.diagonal(axis1=1, axis2=2) == 0).any(axis=1)
    if flat.any():
        message = f"Y columns {list(names)} are constant or collinear there."
        raise qt.WindowError(message, np.flatnonzero(flat).tolist())
