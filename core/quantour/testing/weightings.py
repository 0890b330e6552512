"""The promises of a weighting."""

from typing import Any

import numpy as np
from scipy import sparse

from quantour import registry
from quantour.arrays import Matrix
from quantour.inputs.training import check_training
from quantour.interfaces.weighting import LocalTask, Weighting
from quantour.testing.promises import (
    check_copies,
    example,
    promise,
    require,
    require_close,
    require_shape,
    unchanged,
)


def check_weighting(weighting: Weighting, n_covariates: int = 2, X: Any = None) -> None:
    """Check an unfitted weighting, alone and in a local fit.

    The covariates have unit spread. If it needs certain names or units, give a table `X` of them.

    Examples
    --------
    >>> import quantour as qt
    >>> check_weighting(qt.KNearest(k=50))
    """
    table = example(n_covariates)[0] if X is None else X
    noise = np.random.default_rng(1).normal(size=(len(table), 2))
    sample, covariates = check_training(table, noise, None, None)
    X, at = sample.X, sample.X[:20].copy()
    sample.Y[:] += 2 * (X[:, :1] - X[:, 0].mean()) / X[:, 0].std()

    def weigh(fitted: Weighting, points: Matrix = at) -> Matrix:
        weights = fitted.weights(X, points)
        return weights.toarray() if sparse.issparse(weights) else np.asarray(weights, dtype=float)

    with promise(weighting, "fit must return a weighting, and change nothing"):
        with unchanged(X, sample.Y, weighting):
            fitted = weighting.fit_task(LocalTask(sample, covariates))
        require(isinstance(fitted, Weighting), f"Got {fitted!r}.")
    with promise(weighting, "its weights must be a (k, n) array, finite and not negative"):
        with unchanged(X, at):
            weights = weigh(fitted)
        require_shape(weights, (len(at), len(X)))
        require(np.isfinite(weights) & (weights >= 0))
        require(weights.any(axis=1), "A point among the data has no weights at all.")
    with promise(weighting, "a point's weights must not depend on the other query points"):
        alone = weigh(fitted, at[4:5])[0]
        require_close(alone / alone.sum(), weights[4] / weights[4].sum())
    with promise(weighting, "nearer rows must weigh more, and a row's offset from itself be 0"):
        require_close(fitted.offsets(at, at), 0 * at)
        offsets = np.array([fitted.offsets(X, np.broadcast_to(point, X.shape)) for point in at])
        distances = ((offsets / X.std(axis=0)) ** 2).sum(axis=-1)
        require(np.average(distances, 1, weights).mean() < 0.99 * distances.mean())
    with promise(weighting, "its weights must depend on no columns but its used_columns"):
        if (used := fitted.used_columns()) is not None:
            moved = np.where(np.isin(range(X.shape[1]), used), at, X[-len(at) :])
            require_close(weigh(fitted, moved), weights)
    check_copies(fitted, weigh)
    with promise(weighting, "it must serve a local fit"):
        local = registry.create("estimator", "local").set_params(weighting=weighting)
        require(local.fit(table, sample.Y).predict_region(table[:6]).volume() > 0)
