"""A Gaussian mixture by maximum likelihood."""

from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import (
    Estimate,
    MixtureDraws,
    MixtureRegression,
    Regression,
    choose_covariates,
    representative_rows,
    seed_clusters,
)
from quantour.transforms import spread_ties

SEARCH_ROWS = 5000
SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16)
# The search ends after this many sizes that are no better.
PATIENCE = 3
# The steps that choose among the starts.
FIRST_STEPS = 20


@attrs.frozen(eq=False, slots=False)
class EMMixture(MixtureRegression):
    """A Gaussian mixture by maximum likelihood, conditioned on the covariates.

    The size and the start are chosen on up to 5,000 rows, and further EM steps bring in the rest.
    Each component has a slope on each linear covariate. There is no posterior.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" chooses up to 16 by the Bayesian information criterion.
    covariates : {"auto", "joint", "linear"}
        "auto" models up to six continuous covariates jointly, if held-out rows favour that.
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
    covariates: Any = "auto"
    n_init: int = 2
    random_state: Any = None
    n_jobs: int | None = None
    start_: MixtureDraws | None = qt.learnt(saved=False)

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        return self.fit_sample(qt.Sample(X, Y, sample_weight, tuple(range(Y.shape[1]))))

    def fit_sample(self, sample: qt.Sample) -> Self:
        X, rng = sample.X, qt.random_stream(0, 6)
        joint, linear = choose_covariates(sample, self.covariates, self._trial)
        variables = np.column_stack([spread_ties(X[:, list(joint)], rng, sample.weights), sample.Y])
        table = variables, X[:, list(linear)], sample.weights
        start = self._search(*table, rng) if self.start_ is None else self.start_
        final = Regression(*table).maximise(start, 200, 1e-5, self.n_jobs)
        draws = attrs.evolve(final.draws, joint=joint, linear=linear)
        return attrs.evolve(self, draws_=draws, start_=None)

    def _trial(self, sample: qt.Sample, joint: tuple[int, ...]) -> Self:
        return self.with_params(covariates=joint, n_init=1, random_state=0).fit_sample(sample)

    def settled(self) -> Self:
        return attrs.evolve(self, start_=self.draws_, covariates=tuple(map(int, self.draws_.joint)))

    def _search(
        self,
        variables: qt.Matrix,
        regressors: qt.Matrix,
        weights: qt.Vector,
        rng: np.random.Generator,
    ) -> MixtureDraws:
        """Choose the size and the start, on some of the rows."""
        auto = self.n_components == "auto"
        sizes = SIZES if auto else (qt.check_count(self.n_components, "n_components"),)
        qt.check_count(self.n_init, "n_init")
        rows = np.unique(representative_rows(weights, SEARCH_ROWS, rng))
        if len(rows) < sizes[0]:
            raise ValueError(
                f"There are {len(rows)} effective rows; n_components needs {sizes[0]}."
            )
        part = Regression(variables[rows], regressors[rows], weights[rows])
        fits: list[Estimate] = []
        for size in (size for size in sizes if size <= len(rows)):
            fits.append(part.maximise(self._best_start(part, size, rng).draws, 100))
            best = int(np.argmax([fit.criterion(part.size) for fit in fits]))
            if len(fits) - best > PATIENCE:
                break
        # The seed gives one more start, but does not choose the size.
        rng, size = (
            qt.random_stream(qt.check_seed(self.random_state)),
            fits[best].draws.weights.size,
        )
        last = part.maximise(seed_clusters(part.residuals, part.weights, size, rng)[1], 100)
        better = (
            last.n_parameters == fits[best].n_parameters
            and last.log_likelihood > fits[best].log_likelihood
        )
        return last.draws if better else fits[best].draws

    def _best_start(self, rows: Regression, size: int, rng: np.random.Generator) -> Estimate:
        """Cluster what a common regression leaves, in a few ways, and keep the likeliest."""
        starts = (
            seed_clusters(rows.residuals, rows.weights, size, rng)[1] for _ in range(self.n_init)
        )
        return max(
            (rows.maximise(start, FIRST_STEPS) for start in starts),
            key=lambda fit: fit.log_likelihood,
        )
