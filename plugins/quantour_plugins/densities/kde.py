"""A kernel density whose kernels take the shape of their neighbourhood."""

from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import (
    FLOOR,
    MixtureDraws,
    MixtureRegression,
    Regression,
    RowMixtures,
    choose_covariates,
    representative_rows,
)
from quantour.transforms import spread_ties
from quantour_plugins.densities.sample_density import SampleDensity

MOST_KERNELS, SCORED_ROWS = 8192, 2000
BANDWIDTHS = (0.3, 0.45, 0.6, 0.8, 1.0, 1.3)
NEIGHBOURS = (32, 128, 512)


@attrs.frozen(eq=False, slots=False)
class KernelDensity(SampleDensity, MixtureRegression):
    """An adaptive Gaussian kernel density of the responses and continuous covariates.

    Each row's kernel has the covariance of its nearest neighbours times the squared bandwidth, and
    is drawn towards their mean enough to undo the blur. Other covariates shift it linearly.
    Kernels that nearly coincide are merged, and at most 8,192 rows are used.

    Parameters
    ----------
    bandwidth : float or "auto"
        Relative to the neighbours' spread.
    n_neighbors : int or "auto"
        "auto" chooses either by the conditional likelihood of held-out rows.
    covariates : {"auto", "joint", "linear"}
        "auto" models up to six continuous covariates jointly, if held-out rows favour that.
    random_state, n_jobs : optional
        By default, those of the estimator.

    Examples
    --------
    >>> import numpy as np, quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(500, 2))
    >>> qt.SuperlevelQuantile(density="kde").fit(Y).predict_region().contains([[0, 0], [3, 3]])
    array([ True, False])
    """

    holds_rows = True

    bandwidth: float | str = "auto"
    n_neighbors: int | str = "auto"
    covariates: Any = "auto"
    random_state: Any = None
    n_jobs: int | None = None
    chosen_: dict[str, Any] | None = qt.learnt(saved=False)

    def fit_sample(self, sample: qt.Sample) -> Self:
        X, Y, sample_weight, options = sample.X, sample.Y, sample.weights, self._options()
        rng = qt.random_stream(0, 6)
        joint, linear = choose_covariates(sample, self.covariates, self._trial)
        variables = np.column_stack([spread_ties(X[:, list(joint)], rng, sample_weight), Y])
        regressors = X[:, list(linear)]
        plane = (
            Regression(variables, regressors, sample_weight)
            .maximise(np.zeros(len(Y), int), 1)
            .draws
        )
        plane = attrs.evolve(plane, joint=joint, linear=linear)
        residuals = variables - regressors @ plane.slopes[0, 0].T
        rows, weights = _kernel_rows(sample_weight, rng)
        held, kept = _hold_out(rows, sample.units, rng)
        local = _neighbourhoods(residuals[kept], weights[kept], list(options), self.n_jobs)

        def score(option: tuple[int, float]) -> float:
            draws = _kernels(plane, residuals[kept], weights[kept], *local[option[0]], option[1])
            logs = _log_conditional(draws, residuals[held])
            # A few stray rows must not widen every kernel.
            return float(logs.clip(np.quantile(logs, 0.005)) @ weights[held])

        tried = [(count, bandwidth) for count in options for bandwidth in options[count]]
        count, bandwidth = tried[np.argmax(qt.parallel_map(score, tried, self.n_jobs))]
        rng = qt.random_stream(qt.check_seed(self.random_state))
        rows, weights = _kernel_rows(sample_weight, rng)
        local = _neighbourhoods(residuals[rows], weights[rows], [count], self.n_jobs)
        draws = _kernels(plane, residuals[rows], weights[rows], *local[count], bandwidth)
        chosen = {"n_neighbors": count, "bandwidth": bandwidth, "covariates": joint}
        return attrs.evolve(self, draws_=draws, chosen_=chosen)

    def _trial(self, sample: qt.Sample, joint: tuple[int, ...]) -> qt.Density:
        trial = self.with_params(bandwidth=0.8, n_neighbors=128, covariates=joint, random_state=0)
        return trial.fit_sample(sample.take(slice(SCORED_ROWS)))

    def settled(self) -> Self:
        return self.with_params(**self.chosen_ or {})

    def _options(self) -> dict[int, tuple[float, ...]]:
        """Return the bandwidths to try for each number of neighbours."""
        bandwidths: tuple[float, ...] = BANDWIDTHS
        if self.bandwidth != "auto":
            if isinstance(self.bandwidth, str) or not 0 < self.bandwidth < np.inf:
                raise ValueError(f"bandwidth must be 'auto' or positive; got {self.bandwidth!r}.")
            bandwidths = (float(self.bandwidth),)
        if self.n_neighbors == "auto":
            return dict.fromkeys(NEIGHBOURS, bandwidths)
        return {qt.check_count(self.n_neighbors, "n_neighbors", least=3): bandwidths}


def _kernel_rows(weights: qt.Vector, rng: np.random.Generator) -> tuple[qt.Indices, qt.Vector]:
    """Return the rows that get a kernel, shuffled, and all rows' weights."""
    rows = rng.permutation(len(weights))
    if len(weights) > MOST_KERNELS:
        drawn = representative_rows(weights, MOST_KERNELS, rng)
        weights = np.bincount(drawn, minlength=len(weights)).astype(float)
    return rows[weights[rows] > 0], weights


def _hold_out(
    rows: qt.Indices, units: qt.Indices, rng: np.random.Generator
) -> tuple[qt.Indices, qt.Indices]:
    """Split shuffled rows into those to score and the others, keeping units whole if it can."""
    size, keys = min(SCORED_ROWS, -(-len(rows) // 4)), rng.permutation(units.max() + 1)[units[rows]]
    held = keys <= np.sort(keys)[size - 1]
    return (rows[held], rows[~held]) if held.mean() <= 0.75 else (rows[:size], rows[size:])


def _neighbourhoods(
    points: qt.Matrix, weights: qt.Vector, counts: list[int], n_jobs: int | None
) -> dict[int, tuple[qt.Matrix, qt.Array]]:
    """Return the mean and covariance of each point's nearest neighbours, for each count of them."""
    from scipy.spatial.distance import cdist

    (n, K), roots = points.shape, np.sqrt(weights)
    sizes = np.clip(counts, 4 * K, n)

    def moments(rows: slice) -> list[tuple[qt.Matrix, qt.Array]]:
        # So many neighbours are wanted that a tree would be slower than all the distances.
        distances = cdist(points[rows], points, "sqeuclidean")
        near = distances.argpartition(sizes.max() - 1)[:, : sizes.max()]
        near = np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(), 1)
        found = []
        for size in sizes:
            shares, offsets = roots[near[:, None, :size]], points.take(near[:, :size], axis=0)
            shares /= shares.sum(axis=2, keepdims=True)
            means = shares @ offsets
            offsets -= means
            covariances = (shares * offsets.mT) @ offsets
            found.append((means[:, 0], covariances * (1 + 1e-9 * np.eye(K)) + FLOOR * np.eye(K)))
        return found

    parts = zip(*qt.parallel_map(moments, qt.batches(n, n, 2**18), n_jobs), strict=True)
    return {
        count: (np.vstack([means for means, _ in part]), np.vstack([spread for _, spread in part]))
        for count, part in zip(counts, parts, strict=True)
    }


def _kernels(
    plane: MixtureDraws,
    points: qt.Matrix,
    weights: qt.Vector,
    means: qt.Matrix,
    covariances: qt.Array,
    bandwidth: float,
) -> MixtureDraws:
    """Return one component for each point, all with the plane's slopes."""
    centres = points + min(bandwidth**2 / 2, 1) * (means - points)
    return attrs.evolve(
        plane,
        weights=weights[None] / weights.sum(),
        intercepts=centres[None],
        slopes=np.broadcast_to(plane.slopes, (1, len(points), *plane.slopes.shape[2:])),
        covariances=bandwidth**2 * covariances[None],
    )


def _log_conditional(draws: MixtureDraws, points: qt.Matrix) -> qt.Vector:
    """Return log f(x, y) − log f(x) under the unmerged kernels."""
    kernels, known = (
        RowMixtures(draws.weights, draws.intercepts, draws.covariances),
        len(draws.joint),
    )
    logs = kernels.log_density(points[None])[0]
    return (
        logs - kernels.marginal(range(known)).log_density(points[None, :, :known])[0]
        if known
        else logs
    )
