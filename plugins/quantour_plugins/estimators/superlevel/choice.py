"""Choosing transforms from the data: only where they help a mixture.

Making each column normal would be wrong: it bends straight relations, and distorts clusters that
were already Gaussian.
"""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import (
    Estimate,
    FixedMixture,
    Regression,
    affordable,
    is_continuous,
    split_covariates,
)
from quantour.transforms import Transform

SIZES = (1, 2, 3, 4)
STEPS = 25
# Rows that a normal sample has with less than this chance, and at most this share of all rows.
OUTLIER_CHANCE, OUTLIER_SHARE = 1e-3, 0.02


def choose_transforms(
    X: qt.Matrix, Y: qt.Matrix, x_maps: Sequence[str], y_maps: Sequence[str]
) -> tuple[Transform, Transform]:
    """Learn both transforms from equally weighted rows, settling each "auto" on asinh or none.

    A mixture can fit a skewed column by itself and still do better, given the covariates, with that
    column bent. So bending every response is tried too.
    """
    if len(Y) < 4 * (X.shape[1] + Y.shape[1]):
        return _options(X, x_maps)[-1], _options(Y, y_maps)[-1]
    all_bent = tuple("asinh" if name == "auto" else name for name in y_maps)
    X, Y = _without_outliers(X, Y, Transform.learn(all_bent, Y))
    x_options, y_options = _options(X, x_maps), _options(Y, y_maps)
    if all_bent != y_options[-1].maps:
        y_options.append(Transform.learn(all_bent, Y))
    pairs = list(itertools.product(x_options, y_options))
    if len(pairs) == 1:
        return pairs[0]
    scores = []
    for x_transform, y_transform in pairs:
        bent = (x_transform.maps + y_transform.maps).count("asinh")
        score = _conditional_score(_apply(x_transform, X)[0], *_apply(y_transform, Y))
        scores.append(score - bent * np.log(len(Y)) / 2)
    return pairs[int(np.argmax(scores))]


def _without_outliers(X: qt.Matrix, Y: qt.Matrix, bent: Transform) -> tuple[qt.Matrix, qt.Matrix]:
    """Drop the rows that are gross outliers even with the responses bent.

    No region holds a mistyped row, but bending a whole column would be the cheapest way to fit it.
    """
    from scipy.special import betaincinv

    (n, m), Z, centred = Y.shape, _apply(bent, Y)[0], X - X.mean(axis=0)
    design = centred / (np.abs(centred).max(axis=0) + 1e-300)
    residuals = Z - design @ np.linalg.lstsq(design, Z)[0]
    # A row's share of the residuals' sum of squares has a beta distribution (Wilks, 1963).
    shares = np.square(np.linalg.svd(residuals, full_matrices=False)[0]).sum(axis=1)
    limit = betaincinv(m / 2, (n - m - X.shape[1] - 1) / 2, 1 - OUTLIER_CHANCE / n)
    usual = shares <= max(limit, np.quantile(shares, 1 - OUTLIER_SHARE))
    flattened = any((np.ptp(a, axis=0) > 0)[np.ptp(a[usual], axis=0) == 0].any() for a in (X, Y))
    return (X, Y) if flattened else (X[usual], Y[usual])


def _options(values: qt.Matrix, maps: Sequence[str]) -> list[Transform]:
    """Return the transform that leaves "auto" columns alone, and one that bends those that gain."""
    plain = Transform.learn(["none" if name == "auto" else name for name in maps], values)
    names, parameters = list(plain.maps), plain.parameters.copy()
    for j, name in enumerate(maps):
        if name == "auto" and is_continuous(values[:, j]):
            column = values[:, [j]]
            bent = Transform.learn(["asinh"], column)
            scores = [_column_score(*_apply(option, column)) for option in (plain.take([j]), bent)]
            if scores[1] - np.log(len(values)) > scores[0]:
                names[j], parameters[j] = "asinh", bent.parameters[0]
    return [plain] if tuple(names) == plain.maps else [plain, Transform(tuple(names), parameters)]


def _apply(transform: Transform, values: qt.Matrix) -> tuple[qt.Matrix, float]:
    """Return the standardised columns, and the log Jacobian of all rows."""
    transform, Z = transform.standardised(transform.forward(values), np.ones(len(values)))
    return Z, -float(transform.log_stretch(Z).sum())


def _column_score(Z: qt.Matrix, jacobian: float) -> float:
    """Return the best Bayesian information criterion of small mixtures of one column."""
    return jacobian + max(fit.criterion(len(Z)) for fit in _small_mixtures(Z, Z[:, :0]))


def _conditional_score(X: qt.Matrix, Z: qt.Matrix, jacobian: float) -> float:
    """Return the same for the responses given the covariates."""
    joint, linear = map(list, split_covariates(X, Z, "auto", affordable(len(Z))))
    scores = []
    for fit in _small_mixtures(np.column_stack([X[:, joint], Z]), X[:, linear]):
        density = FixedMixture(draws_=attrs.evolve(fit.draws, joint=joint, linear=linear))
        J = len(joint)
        counted = fit.n_parameters - J * (J + 3) / 2 - J * len(linear)
        scores.append(density.log_density(X, Z[:, None]).sum() - counted * np.log(len(Z)) / 2)
    return jacobian + max(scores)


def _small_mixtures(variables: qt.Matrix, regressors: qt.Matrix) -> list[Estimate]:
    """Fit a few mixtures, started from slices and from shells along the longest axis."""
    axis = variables @ np.linalg.eigh(variables.T @ variables)[1][:, -1]
    lower, middle, upper = np.quantile(axis, [0.1, 0.5, 0.9])
    ranks = [np.argsort(np.argsort(key)) / len(key) for key in (axis, np.abs(axis - middle))]
    starts = [(size * ranks[0]).astype(int) for size in SIZES]
    starts += [(2 * ranks[1]).astype(int), (axis > (lower + upper) / 2).astype(int)]
    rows = Regression(variables, regressors, np.ones(len(axis)))
    return [rows.maximise(start, STEPS, 3e-4) for start in starts]
