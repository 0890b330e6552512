"""Forward selection of encoded covariates: the optional ones, or all if the rows are too few."""

import attrs
import numpy as np
from scipy.special import chdtri, ndtri
from scipy.stats import rankdata

from quantour.arrays import Indices, Mask, Matrix, Vector
from quantour.inputs.sample import Sample, effective_size, weighted_moments, whitener

ROWS_PER_COLUMN, FEW_COLUMNS, FEWEST_ROWS_PER_COLUMN = 10, 10, 3
# The chance that a step takes one of the idle columns.
SIGNIFICANCE = 0.05
MOST_STEPS, PATIENCE, MOST_CELLS = 200, 10, 10**7


def screen(sample: Sample, optional: Mask, select: bool = True) -> Indices | None:
    """Return the columns of ``sample.X`` that estimators should get; None means all.

    Unless `select` is set, all are kept that are not `optional`, however few the rows.
    """
    required = ~optional
    if select and required.sum() > _affordable(sample):
        required &= np.ptp(sample.X, axis=0) > 0
        if required.sum() > _affordable(sample):
            required[:] = False
    elif required.all():
        return None
    offered = np.flatnonzero(~optional | ~_within_one_group(sample))
    sample = (
        attrs.evolve(sample, X=sample.X[:, offered]) if len(offered) < len(optional) else sample
    )
    return offered[select_columns(sample.without_copies(), required[offered])]


def _within_one_group(sample: Sample) -> Mask:
    """Mark the dummies that just one group has, and that so say nothing of a new group."""
    if sample.groups is None:
        return np.zeros(sample.X.shape[1], dtype=bool)
    return np.array([len(np.unique(sample.groups[column != 0])) < 2 for column in sample.X.T])


def select_columns(sample: Sample, required: Mask) -> Indices:
    """Return the `required` columns, and others that explain the responses' centre or spread.

    Each step adds the column, or square of one, that is most correlated with the normal scores of
    the least-squares residuals and of their lengths. The path is cut where the likelihood ratios
    exceed their Bonferroni bounds by most, in total.
    """
    p = len(required)
    if sample.X.size > MOST_CELLS:
        sample = sample.take(np.arange(0, len(sample.X), max(1, sample.X.size // MOST_CELLS)))
    roots, n = np.sqrt(sample.weights)[:, None], effective_size(sample.weights)
    X = _standardised(sample.X, sample.weights)
    curved = np.flatnonzero(~required & ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0))
    sources = np.r_[:p, curved]
    # The responses come last, and are residualised together with the candidates.
    columns = roots * _standardised(np.hstack([X, X[:, curved] ** 2, sample.Y]), sample.weights)
    candidates, residuals = columns[:, : len(sources)], columns[:, len(sources) :]
    given = columns[:, :p][:, required]
    basis = given @ whitener(given.T @ given).T
    columns -= basis @ (basis.T @ columns)
    path: list[int] = []
    total, best, chosen = 0.0, 0.0, 0
    while len(path) < min(MOST_STEPS, chosen + PATIENCE, n / FEWEST_ROWS_PER_COLUMN - len(basis.T)):
        lengths = np.einsum("ij,ij->j", candidates, candidates)
        free, scores = lengths > 1e-9 * len(X), roots * _scores(residuals / roots, sample.weights)
        if not free.any() or not scores.size:
            break
        shares = free * ((scores.T @ candidates) ** 2).sum(axis=0) / lengths.clip(1e-9) / len(X)
        # Dummies that split the rest alike tie, and rounding must not choose between them.
        j = int(shares.round(12).argmax())
        ratio = -(n - len(path) - len(basis.T) - 2) * np.log1p(-min(shares[j], 1 - 1e-12))
        total += ratio - chdtri(scores.shape[1], SIGNIFICANCE / free.sum())
        path.append(sources[j])
        if total > best:
            best, chosen = total, len(path)
        columns -= np.outer(columns[:, j], columns[:, j] @ columns / lengths[j])
    return np.union1d(np.flatnonzero(required), np.array(path[:chosen], dtype=int))


def _affordable(sample: Sample) -> float:
    n = effective_size(sample.weights)
    return max(n / ROWS_PER_COLUMN, min(FEW_COLUMNS, n / FEWEST_ROWS_PER_COLUMN))


def _standardised(values: Matrix, weights: Vector) -> Matrix:
    values = values - values[0]
    values /= np.abs(values).max(axis=0).clip(1e-300)
    values -= np.average(values, axis=0, weights=weights)
    return values / np.sqrt(np.average(values**2, axis=0, weights=weights)).clip(1e-300)


def _scores(residuals: Matrix, weights: Vector) -> Matrix:
    """Return the whitened normal scores of the residuals, and of their lengths."""

    def white(values: Matrix) -> Matrix:
        mean, covariance = weighted_moments(values, weights)
        return (values - mean) @ whitener(covariance).T

    def normal(values: Matrix) -> Matrix:
        return ndtri(rankdata(values.round(9), axis=0) / (len(values) + 1))

    lengths = (white(residuals) ** 2).sum(axis=1, keepdims=True)
    return white(normal(np.hstack([residuals, lengths])))
