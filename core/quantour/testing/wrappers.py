"""The promises of a wrapper."""

import numpy as np

from quantour.arrays import Matrix
from quantour.distributions.coordinates import Coordinates
from quantour.holdout.layers import MetaEstimator
from quantour.holdout.models import fresh_copy
from quantour.testing.estimators import COVERAGE_ERROR, check_estimator
from quantour.testing.promises import example, promise, require, require_close

LEVEL, N_ROWS, N_DRAWS = 0.8, 200, 2000


def check_wrapper(wrapper: MetaEstimator, n_covariates: int = 1) -> None:
    """Check an unfitted wrapper as an estimator, and that all answers are in the user's units.

    Give it a density to wrap, or it has no other answers.

    Examples
    --------
    >>> import quantour as qt
    >>> check_wrapper(qt.Conformal(qt.SuperlevelQuantile(density="em")))
    """
    # Far from the origin and on unequal scales, answers in other coordinates cannot pass.
    (X, Y), (at, new) = (example(n_covariates, seed=seed) for seed in (0, 1))
    Y, at, new = Y * [1, 3] + [8, 30], at[:N_ROWS], new[:N_ROWS] * [1, 3] + [8, 30]
    with promise(wrapper, "it must fit"):
        model = fresh_copy(wrapper, 0, LEVEL).fit(X if n_covariates else None, Y)
    with promise(wrapper, "inverse must undo forward"):
        if isinstance(model, Coordinates):
            require_close(model.inverse(model.forward(Y)), Y)
    check_estimator(wrapper, n_covariates)
    if model.has_distribution:
        _check_answers(model, at if n_covariates else None, new)


def _check_answers(model: MetaEstimator, X: Matrix | None, Y: Matrix) -> None:
    with promise(model, "a row must be inside if its centile is at most the level"):
        agree = (model.centile(X, Y) <= LEVEL) == model.predict_region(X).contains(Y)
        require(agree.mean() > 0.97, f"That holds for {agree.mean():.0%} of rows.")
    with promise(model, "each response's quantiles and centiles must hold for new rows"):
        table = model.explain(X, Y)
        for j, column in enumerate(Y.T):
            below = column <= model.predict_quantile(X, j, LEVEL)
            shares = below.mean(), np.mean(table[f"{j}_centile"] <= LEVEL)
            require_close(shares, [LEVEL, LEVEL], 0, COVERAGE_ERROR)
    with promise(model, "its draws must follow log_density, which must integrate to 1"):
        first = None if X is None else X[:1]
        draws = model.sample(first, N_DRAWS, random_state=0).reshape(N_DRAWS, -1)
        logs = model.log_density(None if first is None else first.repeat(N_DRAWS, axis=0), draws)
        # The mean of 1 / f over the draws in a box is the box's volume.
        lower, upper = np.quantile(draws, [0.2, 0.8], axis=0)
        inside = ((lower < draws) & (draws < upper)).all(axis=1)
        require_close(np.exp(-logs[inside]).sum() / N_DRAWS, np.prod(upper - lower), 0.15)
