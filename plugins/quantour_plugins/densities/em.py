"""A Gaussian mixture by maximum likelihood."""

import warnings
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import (
    FLOOR,
    Estimate,
    MixtureRegression,
    Regression,
    affordable,
    representative_rows,
    split_covariates,
)
from quantour.transforms import spread_ties

SEARCH_ROWS = 5000
SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16)
# The search ends after this many sizes that are no better.
PATIENCE = 3
# scikit-learn's steps, which choose among the starts. The compiled ones that follow cost far less.
FIRST_STEPS = 10


@attrs.frozen(eq=False, slots=False)
class EMMixture(MixtureRegression):
    """scikit-learn's Gaussian mixture, conditioned on the covariates. It has no posterior.

    scikit-learn starts the components, on up to 5,000 rows. Further EM steps bring in all rows,
    their weights, and a slope on each linear covariate.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" chooses up to 16 by the Bayesian information criterion.
    covariates : {"auto", "joint", "linear"}
        "auto" models up to six continuous covariates jointly, and regresses on the rest.
    n_init : int
        Starts for each size.
    random_state, n_jobs : optional
        By default, those of the estimator.

    Examples
    --------
    >>> import numpy as np, quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=600) + [0, 10, 20] * 200
    >>> qt.SuperlevelQuantile(density=qt.EMMixture()).fit(Y).density_.draws_.weights.round(2)
    array([[0.33, 0.33, 0.33]])
    """

    n_components: int | str = "auto"
    covariates: str = "auto"
    n_init: int = 2
    random_state: Any = None
    n_jobs: int | None = None

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        auto = self.n_components == "auto"
        sizes = SIZES if auto else (qt.check_count(self.n_components, "n_components"),)
        qt.check_count(self.n_init, "n_init")
        rng = qt.random_stream(qt.check_seed(self.random_state))
        joint, linear = split_covariates(X, Y, self.covariates, affordable(len(Y)))
        variables = np.column_stack([spread_ties(X[:, list(joint)], rng, sample_weight), Y])
        regressors = X[:, list(linear)]
        rows = np.unique(representative_rows(sample_weight, SEARCH_ROWS, rng))
        if len(rows) < sizes[0]:
            raise ValueError(
                f"There are {len(rows)} effective rows; n_components needs {sizes[0]}."
            )
        part = Regression(variables[rows], regressors[rows], sample_weight[rows])
        fits: list[Estimate] = []
        for size in (size for size in sizes if size <= len(rows)):
            fits.append(part.maximise(self._labels(part.residuals, size, rng), 100))
            best = int(np.argmax([fit.criterion(part.size) for fit in fits]))
            if len(fits) - best > PATIENCE:
                break
        whole = Regression(variables, regressors, sample_weight)
        final = whole.maximise(fits[best].draws, 200, 1e-5, self.n_jobs)
        return attrs.evolve(self, draws_=attrs.evolve(final.draws, joint=joint, linear=linear))

    def _labels(self, residuals: qt.Matrix, size: int, rng: np.random.Generator) -> qt.Indices:
        """Cluster what a common regression leaves."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        if size == 1:
            return np.zeros(len(residuals), dtype=int)
        seed = int(rng.integers(2**31))
        mixture = GaussianMixture(
            size, reg_covar=100 * FLOOR, max_iter=FIRST_STEPS, n_init=self.n_init, random_state=seed
        )
        with warnings.catch_warnings():
            # This is only a start, from which the steps go on.
            warnings.simplefilter("ignore", ConvergenceWarning)
            return mixture.fit_predict(residuals)
