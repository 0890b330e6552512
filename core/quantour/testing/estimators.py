"""The promises of an estimator, and of a weighting."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from quantour import registry
from quantour.arrays import Array, Matrix
from quantour.holdout.models import fresh_copy
from quantour.interfaces.estimator import Estimator
from quantour.interfaces.weighting import Weighting
from quantour.testing.promises import (
    check_copies,
    example,
    promise,
    require,
    require_close,
    require_shape,
    unchanged,
)
from quantour.testing.regions import check_region

LEVELS = [0.9, 0.6]


def check_estimator(estimator: Estimator, n_covariates: int = 1, n_outputs: int = 2) -> None:
    """Check an unfitted estimator's conventions, levels, weights, seeding, regions and saving.

    With ``n_covariates=0`` it is fitted to responses alone.

    Examples
    --------
    >>> import quantour as qt
    >>> check_estimator(qt.EllipticalQuantile())
    """
    X, Y = example(n_covariates, n_outputs)

    def fitted(level: Any = LEVELS, weights: Any = None) -> Estimator:
        model = fresh_copy(estimator, 0, level)
        with unchanged(X, Y, model):
            returned = model.fit(X if n_covariates else None, Y, sample_weight=weights)
        require(returned is model, "fit must return self.")
        return model

    def margins(model: Estimator, rows: Any = slice(100)) -> Array:
        return model.predict_region(X[rows] if n_covariates else None).margin(Y[rows])

    with promise(estimator, "it must follow scikit-learn's conventions for settings"):
        clone(estimator).set_params(**estimator.get_params(deep=False))
    with promise(estimator, "fit must learn into attributes that end in an underscore"):
        model = fitted()
        learnt = set(vars(model)) - set(vars(clone(estimator)))
        strays = [n for n in learnt if "_" not in (n[0], n[-1]) and not hasattr(type(model), n)]
        require(not strays, f"It sets {strays}.")
    with promise(estimator, "it must predict a region for each level and row"):
        region = model.predict_region(X[:5] if n_covariates else None)
        require(region.shape == (2, 5)[: 1 + bool(n_covariates)], f"Got shape {region.shape}.")
        require_close(region.level, LEVELS)
        require_shape(margins(fitted(0.8)), (100,))
    with promise(estimator, "levels must come in the order given, the higher covering more"):
        first = margins(model)
        high, low = (first <= 0).mean(axis=1)
        require(high > low, f"Coverage is {high:.2f} at {LEVELS[0]} and {low:.2f} at {LEVELS[1]}.")
    with promise(estimator, "a row's region must not depend on the other query rows"):
        require_close(margins(model, [7, 3]), first[:, [7, 3]])
    with promise(estimator, "the same seed must give the same fit"):
        require_close(margins(fitted()), first)
    with promise(estimator, "it must use the weights, and only their ratios"):
        weights = np.where(Y[:, 0] > 0.5, 4.0, 1.0)
        weighted = margins(fitted(weights=weights))
        require(not np.allclose(weighted, first), "They made no difference.")
        require_close(margins(fitted(weights=weights / 1024)), weighted)
    check_region(region)
    check_copies(model, lambda copy: margins(copy, slice(10)))


def check_weighting(weighting: Weighting, n_covariates: int = 2) -> None:
    """Check an unfitted weighting on covariates of unit spread, alone and in a local fit.

    Examples
    --------
    >>> import quantour as qt
    >>> check_weighting(qt.KNearest(k=50))
    """
    X, Y = example(n_covariates)
    at = X[:6] * 0.9

    def weigh(fitted: Weighting, points: Matrix = at) -> Matrix:
        weights = fitted.weights(X, points)
        return weights.toarray() if sparse.issparse(weights) else np.asarray(weights)

    with (
        promise(weighting, "fit must return a weighting, and change nothing"),
        unchanged(X, Y, weighting),
    ):
        fitted = weighting.fit(X, Y, np.ones(len(X)))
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
    check_copies(fitted, weigh)
    with promise(weighting, "it must serve a local fit"):
        local = registry.resolve("local", Estimator).set_params(weighting=weighting)
        require(local.fit(X, Y).predict_region(at).volume() > 0)
