"""The promises of an estimator."""

import numpy as np
from sklearn.base import clone

from quantour.arrays import Array, Matrix, Vector
from quantour.holdout.layers import layers
from quantour.holdout.models import fresh_copy
from quantour.interfaces.estimator import Estimator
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
# What a sound fit to the example may miss its level by, on new rows.
COVERAGE_ERROR = 0.12


def check_estimator(estimator: Estimator, n_covariates: int = 1, n_outputs: int = 2) -> None:
    """Check an unfitted estimator's conventions, coverage, weights, seeding, regions and saving.

    With ``n_covariates=0`` it is fitted to responses alone.

    Examples
    --------
    >>> import quantour as qt
    >>> check_estimator(qt.EllipticalQuantile())
    """
    X, Y = example(n_covariates, n_outputs)

    def fitted(level: float | list[float] = LEVELS, weights: Vector | None = None) -> Estimator:
        model = fresh_copy(estimator, 0, level)
        with unchanged(X, Y, model):
            returned = model.fit(X if n_covariates else None, Y, sample_weight=weights)
        require(returned is model, "fit must return self.")
        return model

    def margins(model: Estimator, rows: slice | list[int] = slice(100)) -> Array:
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
    with promise(estimator, "heavier rows must draw the regions towards them"):
        gains, heavy = (first - weighted).sum(axis=0), weights[:100] > 1
        require(np.median(gains[heavy]) > np.median(gains[~heavy]), "They push them away.")
    _check_new_rows(model, *example(n_covariates, n_outputs, seed=1))
    check_region(region)
    check_copies(model, lambda copy: margins(copy, slice(10)))


def _check_new_rows(model: Estimator, X: Matrix, Y: Matrix) -> None:
    with promise(model, "its regions must cover about their level of new rows"):
        region = model.predict_region(X if X.size else None)
        covers = [layer.covers for layer in layers(model) if isinstance(layer, Estimator)]
        coverage = region.contains(Y).mean(axis=1)
        found = f"Coverage is {coverage.round(2)} at the levels {LEVELS}."
        require("less" in covers or coverage > region.level - COVERAGE_ERROR, found)
        require("at least" in covers or coverage < region.level + COVERAGE_ERROR, found)
    with promise(model, "its regions must follow the covariates; or check with n_covariates=0"):
        if X.size:
            closer = np.mean(region.margin(Y) < model.predict_region(-X).margin(Y))
            require(closer > 0.55, f"Only {closer:.0%} of rows fit their x better than -x.")
