"""A Student's t whose covariance has structure, for many responses and few rows."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import RowStudents, banded, fit_tails, student_log_density
from quantour_plugins.densities.stacked.folds import CrossFitted, Fold

WIDTHS, RANKS = (0, 1, 2, 4, 8, 16, 32), (1, 2, 3, 5, 8, 16)
# The share of the plain covariance, beside the structured one.
SHARES = np.array([0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.95, 0.99, 0.999])
# Ridge penalties, for covariates of unit variance. The first leaves no slopes.
PENALTIES = np.r_[1e12, 10.0 ** np.arange(2, -4.1, -0.5)]
FACTOR_STEPS, JITTER = 10, 1e-9


@attrs.frozen(eq=False, slots=False)
class ShrunkenStudent(CrossFitted):
    """A multivariate t whose location and log scale are ridge regressions on the covariates.

    Its scatter is shrunk towards a banded one, which suits ordered responses, or towards a few
    factors plus a diagonal. Held-out rows choose the structure and the penalties, and then give the
    scale and the tails, so that regions allow for the error of the estimates.

    Parameters
    ----------
    random_state : int or None
        The seed when fitted alone. In a `StackedDensity`, the stack's seed is used.

    Attributes
    ----------
    coefficients_ : (1 + p, m + 1) array
        The intercepts and slopes of the location, and in the last column those of the log scale.
    scatter_ : (m, m) array
    freedom_ : float
    structure_ : str

    Examples
    --------
    >>> Y = np.random.default_rng(0).normal(size=(300, 50)).cumsum(axis=1)
    >>> ShrunkenStudent().fit(Y[:, :0], Y, np.ones(300)).structure_
    'a band of width 1'
    """

    coefficients_: qt.Matrix = qt.learnt()
    scatter_: qt.Matrix = qt.learnt()
    freedom_: float = qt.learnt()
    structure_: str = qt.learnt()
    state_shapes = "coefficients_: 1+p m+1, scatter_: m m"

    @property
    def becomes_student(self) -> bool:
        return True

    def cross_fit(
        self, sample: qt.Sample, folds: Sequence[Fold], seed: int
    ) -> tuple[Self, qt.Vector]:
        X, Y, m = sample.X, sample.Y, sample.Y.shape[1]
        held = np.concatenate([fold.held_out for fold in folds])
        # Rows are weighed by their size, as a t would, so that a few wild ones cannot rule.
        gaps = Y - np.median(Y, axis=0)
        sizes = np.mean(np.square(gaps / np.abs(gaps).mean(axis=0)), axis=1)
        weights = sample.weights * _downweight(sizes, m)
        errors: qt.Matrix = Y - np.average(Y, axis=0, weights=weights)
        whitener = np.linalg.inv(np.linalg.cholesky(banded(_moment(errors, weights), 2)))
        weights = sample.weights * _downweight(np.square(errors @ whitener.T).mean(axis=1), m)
        slopes, errors = _ridge(X, Y, weights, folds, whitener)

        tables = [_held_out_losses(errors, weights, sample.weights, fold) for fold in folds]
        losses = np.sum([[losses for losses, _ in table] for table in tables], axis=0)
        best, share = np.unravel_index(losses.argmin(), losses.shape)
        forms: qt.Vector = np.ones(len(Y))
        forms[held] = np.concatenate([table[best][1][share] for table in tables])
        covariance = _moment(errors, weights)
        name, target = list(_structures(covariance, len(Y)))[best]
        scatter = target + SHARES[share] * (covariance - target)
        if len(held) < len(Y):
            rest = np.delete(np.arange(len(Y)), held)
            forms[rest] = (errors[rest] * np.linalg.solve(scatter, errors[rest].T).T).sum(axis=1)

        logs = np.log(forms + 0.01 * np.median(forms))[:, None] / 2
        growth, surprises = _ridge(X, logs, sample.weights, folds, np.eye(1))
        forms *= np.exp(2 * (surprises - logs))[:, 0]
        freedom, factor = fit_tails(forms[held], m, sample.weights[held])
        fitted = attrs.evolve(
            self,
            coefficients_=np.hstack([slopes, growth]),
            scatter_=factor**2 * scatter,
            freedom_=freedom,
            structure_=name,
        )
        stretch = m * (logs - surprises)[held, 0] + np.linalg.slogdet(fitted.scatter_)[1] / 2
        return fitted, student_log_density(forms[held] / factor**2, m, freedom) - stretch

    def components(self, X: qt.Matrix) -> Any:
        # Unlike a product of matrices, this gives a row the same bits in any batch.
        trend = np.einsum("kp,pm->km", X, self.coefficients_[1:])
        location = self.coefficients_[0, :-1] + trend[:, :-1]
        scale = np.exp(self.coefficients_[0, -1] + trend[:, -1:].clip(-3, 3))
        return RowStudents(
            location, scale.repeat(location.shape[1], 1), self.scatter_, self.freedom_
        )

    def summary(self) -> str:
        return f"{self.freedom_:.0f} degrees of freedom; shrunk towards {self.structure_}"


def _downweight(sizes: qt.Vector, m: int) -> qt.Vector:
    """Return the weights that a t of 5 degrees of freedom gives rows of these squared sizes."""
    return (5 + m) / (5 + m * sizes / np.median(sizes).clip(1e-300))


def _moment(errors: qt.Matrix, weights: qt.Vector) -> qt.Matrix:
    moment = (errors.T * weights) @ errors / weights.sum()
    return moment + np.diag(JITTER * moment.diagonal() + 1e-24)


def _ridge(
    X: qt.Matrix, Y: qt.Matrix, weights: qt.Vector, folds: Sequence[Fold], whitener: qt.Matrix
) -> tuple[qt.Matrix, qt.Matrix]:
    """Return the (1 + p, m) coefficients, and the residuals: out of sample for held-out rows."""

    def solver(rows: Any) -> Any:
        (mean, joint), p = qt.weighted_moments((X[rows], Y[rows]), weights[rows]), X.shape[1]
        variances, axes = np.linalg.eigh(joint[:p, :p])
        slopes = axes / (variances + PENALTIES[:, None, None]) @ (axes.T @ joint[:p, p:])
        return np.concatenate([(mean[p:] - mean[:p] @ slopes)[:, None], slopes], axis=1)

    design, fits = np.column_stack([np.ones(len(X)), X]), [solver(fold.train) for fold in folds]
    losses = np.zeros(len(PENALTIES))
    for fit, (_, rows) in zip(fits, folds, strict=True):
        losses += np.square((Y[rows] - design[rows] @ fit) @ whitener.T).sum(axis=2) @ weights[rows]
    coefficients = solver(slice(None))[losses.argmin()]
    residuals = Y - design @ coefficients
    for fit, (_, rows) in zip(fits, folds, strict=True):
        residuals[rows] = Y[rows] - design[rows] @ fit[losses.argmin()]
    return coefficients, residuals


def _structures(covariance: qt.Matrix, n: int) -> Iterator[tuple[str, qt.Matrix]]:
    """Yield banded covariances, and factor models fitted by EM from the principal components."""
    m, variances = len(covariance), covariance.diagonal()
    for width in (width for width in WIDTHS if width < min(m, n / 4)):
        yield f"a band of width {width}", banded(covariance, width)
    sizes, axes = np.linalg.eigh(covariance / np.sqrt(np.outer(variances, variances)))
    for rank in (rank for rank in RANKS if 2 * rank < min(m, n / 2)):
        loadings = axes[:, -rank:] * np.sqrt(np.outer(variances, sizes[-rank:].clip(0)))
        own = (variances - np.square(loadings).sum(axis=1)).clip(1e-6 * variances)
        for _ in range(FACTOR_STEPS):
            posterior = np.linalg.inv(np.eye(rank) + loadings.T / own @ loadings)
            scores = posterior @ (loadings.T / own)
            cross = covariance @ scores.T
            loadings = cross @ np.linalg.inv(posterior + scores @ cross)
            own = (variances - (loadings * cross).sum(axis=1)).clip(1e-6 * variances)
        yield f"{rank} factor(s)", loadings @ loadings.T + np.diag(own)


def _held_out_losses(
    errors: qt.Matrix, weights: qt.Vector, counts: qt.Vector, fold: Fold
) -> list[tuple[qt.Vector, qt.Matrix]]:
    """Return each structure's loss at each share, and the held-out rows' squared distances.

    The loss is the log volume of the ellipsoid through each row, which no overall scale affects.
    """
    from scipy.linalg import eigh

    covariance, table = _moment(errors[fold.train], weights[fold.train]), []
    for _, target in _structures(covariance, len(errors)):
        # In these axes the target is the identity, and every blend is diagonal.
        ratios, axes = eigh(covariance, target)
        variances = 1 + SHARES[:, None] * (ratios - 1)
        forms = (1 / variances) @ np.square(errors[fold.held_out] @ axes).T
        volumes = np.log(variances).sum(axis=1, keepdims=True) + np.linalg.slogdet(target)[1]
        volumes = volumes + len(target) * np.log(forms + 1e-300)
        table.append((volumes @ counts[fold.held_out], forms))
    return table
