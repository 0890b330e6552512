"""What the classical rivals share: each face of their regions is one quantile regression.

The regressions run on e: the responses less their least-squares trend, standardised.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np
from scipy.sparse import csr_array

import quantour as qt
from quantour_plugins.estimators import trends
from quantour_plugins.estimators.leverage import sparse_in_windows, supported_columns
from quantour_plugins.estimators.rivals.faces import Columns, Faces, fit_faces, sort_faces
from quantour_plugins.estimators.rivals.planes import Planes, polytopes
from quantour_plugins.estimators.sample_quantile import SampleQuantile

# What detrending and standardising may move a row by, in the responses' standard deviations.
ROUNDING = 1e-12


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class HalfSpaceEstimator(SampleQuantile):
    """An intersection of half-spaces, which subclasses describe with `faces`."""

    covers: ClassVar[str | None] = "at least"

    level: float | Sequence[float] = 0.9
    select_covariates: bool = qt.added(True)
    solver: str | qt.Solver = "auto"
    x_mean_: qt.Vector = qt.fitted()
    y_mean_: qt.Vector = qt.fitted()
    trend_: qt.Matrix = qt.fitted()
    normals_: qt.Array = qt.fitted()
    slack_: qt.Array = qt.fitted()
    slopes_: qt.Array = qt.fitted()
    spreads_: qt.Array = qt.fitted()
    fence_: qt.Array = qt.fitted()
    objective_: qt.Array = qt.fitted()
    state_shapes = (
        "x_mean_: p, y_mean_: m, trend_: p m, normals_: L 1 F m, slack_: L 1 F, slopes_: L F p, "
        "spreads_: L 1 F, fence_: 1 2*m"
    )

    @abstractmethod
    def faces(self, m: int) -> Faces:
        """Return the regressions for m responses."""

    def face_levels(self, levels: qt.Vector, m: int) -> qt.Vector:
        """Return each face's probability. By default 2m faces share what a region leaves out."""
        return 1 - (1 - levels) / (2 * m)

    def contour_rows(self, n_outputs: int, n_covariates: int) -> float:
        n_sharing = 1 / (1 - self.face_levels(np.zeros(1), n_outputs)[0])
        return round(n_sharing) * (1 + n_covariates + self.faces(n_outputs).others.shape[1])

    def standardiser(self, noise: qt.Array) -> qt.Array:
        """Return the (k, m, m) maps from residuals to e, given their covariances."""
        return np.eye(noise.shape[-1]) / _scales(noise)[..., None]

    def regions(self, planes: Planes, levels: qt.Vector, local: bool) -> qt.Region:
        """Return the (L, n) regions."""
        # Batches of windows must have as many faces as each other, to be joined.
        return polytopes(planes, levels, always_fenced=local)

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        self.fit_planes(sample, levels)
        self.check_levels(sample, levels)

    def fit_planes(self, sample: qt.Sample, levels: qt.Vector) -> None:
        """Fit every face by linear quantile regression."""
        (n, p), m = sample.X.shape, sample.Y.shape[1]
        mean, covariance = qt.weighted_moments((sample.X, sample.Y), sample.weights)
        self.x_mean_, self.y_mean_ = mean[:p], mean[p:]
        self.trend_, noise = trends.regress(covariance, slice(p), slice(p, None))
        if not (supported := supported_columns(sample)).all():
            # The faces cannot undo these columns' trend, and that of the medians keeps ties tied.
            half = np.array([0.5])
            fits = (qt.quantile_regression(sample.X, y, sample.weights, half) for y in sample.Y.T)
            self.trend_ = np.column_stack([coefficients[0, 1:] for coefficients, _ in fits])
        residuals = trends.detrended(sample, self.x_mean_, self.trend_) - self.y_mean_
        maps = self.standardiser(noise[None])
        whitener = qt.whitener(covariance[:p, :p] * np.outer(supported, supported))
        tables = (sample.X, self.x_mean_, whitener), (residuals, np.zeros(m), maps[0])
        design, faces = (qt.stack_columns(*tables), sample.weights, np.array([0, n])), self.faces(m)
        coefficients, objective = fit_faces(faces, design, self.face_levels(levels, m), self.solver)
        self.normals_, self.slack_, slopes, lengths = _read(faces, coefficients, maps, sample)
        self.slopes_, self.spreads_ = slopes[:, 0] @ whitener, _spreads(self.normals_, noise)
        self.fence_ = _fence(residuals.T, design[2])
        self.objective_ = (objective / lengths).reshape((*self.level_.shape, -1))

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        X = X - self.x_mean_
        heights, centers = X @ self.slopes_.mT, self.y_mean_ + X @ self.trend_
        heights += self.slack_
        planes = Planes(self.normals_, heights, centers, self.spreads_, self.slack_, self.fence_)
        return self.regions(planes, levels, local=False)

    def fit_local(
        self,
        sample: qt.Sample,
        windows: csr_array,
        at: qt.Matrix,
        levels: qt.Vector,
        degree: int = 0,
    ) -> qt.Region:
        p, m, starts = at.shape[1] * degree, sample.Y.shape[1], windows.indptr.astype(np.intp)
        mean, scales, x, y = sample.moments[0], _scales(sample.moments[1]), *_blocks(p)
        tables = [trends.local_regressors(sample.X, windows, at)] if p else []
        responses = sample.Y.take(windows.indices, axis=0)
        columns = qt.stack_columns(*tables, (responses, mean, np.diag(1 / scales)))
        means, covariances = trends.window_moments(columns, windows.data, starts)
        slopes, noise = trends.regress(covariances, x, y)
        _require_spread(noise, covariances[:, y, y], sample.names)
        # Each window's map of the columns, first to centred x and residuals, and then to e.
        maps = np.tile(np.eye(len(columns)), (len(at), 1, 1))
        maps[:, 1:, 0] = -means[:, 1:]
        maps[:, y] = (maps[:, y] - slopes.mT @ maps[:, x]) * scales[:, None]
        fence = _fence(trends.map_windows(maps[:, y], columns, starts), starts)
        centers, noise = mean - maps[:, y, 0], noise * scales * scales[:, None]
        standardisers = self.standardiser(noise)
        maps[:, y] = standardisers @ maps[:, y]
        kept = ~sparse_in_windows(columns[x], windows, means[:, x], covariances[:, x, x], m)
        maps[:, x] *= kept[..., None]
        design = trends.map_windows(maps, columns, starts), windows.data, starts
        faces = self.faces(m)
        coefficients = self._fit_windows(faces, design, self.face_levels(levels, m))
        normals, slack, rates, _ = _read(faces, coefficients, standardisers, sample)
        heights = slack - (rates * (kept * means[:, x])[:, None]).sum(axis=-1)
        planes = Planes(normals, heights, centers, _spreads(normals, noise), slack, fence)
        return self.regions(planes, levels, local=True)

    def _fit_windows(self, faces: Faces, design: Columns, levels: qt.Vector) -> qt.Array:
        regressors = len(design[0]) - 1 - faces.targets.shape[1] + faces.others.shape[1]
        if not regressors and self.solver in ("auto", "native"):
            return sort_faces(faces, design, levels)
        try:
            return fit_faces(faces, design, levels, self.solver)[0]
        except qt.SolverError as error:
            message = "Its rows are too few or too alike to fix a plane."
            own_fault = isinstance(error, qt.IterationLimitError) or not error.rows
            raise qt.WindowError(str(error) if own_fault else message, error.rows) from error


def _blocks(p: int) -> tuple[slice, slice]:
    """Return where the covariates and the responses are among the columns."""
    return slice(1, 1 + p), slice(1 + p, None)


def _read(
    faces: Faces, coefficients: qt.Array, standardisers: qt.Array, sample: qt.Sample
) -> tuple[qt.Array, qt.Array, qt.Array, qt.Matrix]:
    """Return normals, slack and slopes for targets of length 1, and their (k, F) lengths before."""
    x, e = _blocks(coefficients.shape[-1] - 1 - faces.targets.shape[1])
    lengths = np.linalg.norm(faces.targets @ standardisers, axis=-1)
    coefficients = coefficients / lengths[..., None]
    normals = coefficients[..., e] @ standardisers
    rounding = ROUNDING * (np.abs(normals) * _scales(sample.moments[1])).sum(axis=-1)
    return normals, rounding - coefficients[..., 0], -coefficients[..., x], lengths


def _fence(residuals: qt.Matrix, starts: qt.Indices) -> qt.Matrix:
    """Return the (k, 2m) extremes of (m, N) residuals."""
    high, low = (side.reduceat(residuals, starts[:-1], axis=1) for side in (np.maximum, np.minimum))
    return np.vstack([high, -low]).T * (1 + 1e-9)


def _scales(covariance: qt.Array) -> qt.Array:
    return np.sqrt(covariance.diagonal(axis1=-2, axis2=-1))


def _spreads(normals: qt.Array, covariance: qt.Array) -> qt.Array:
    return np.sqrt(((normals @ covariance) * normals).sum(axis=-1))


def _require_spread(noise: qt.Array, covariances: qt.Array, names: qt.Names) -> None:
    scales = _scales(noise)[..., None]
    flat = np.linalg.eigvalsh(noise / scales / scales.mT)[:, 0] < 1e-11
    flat |= (_scales(covariances) == 0).any(axis=1)
    if flat.any():
        message = f"Y columns {list(names)} are constant or collinear there."
        raise qt.WindowError(message, np.flatnonzero(flat).tolist())
