"""The stacked density."""

import functools
from collections.abc import Sequence
from typing import ClassVar, Self

import attrs
import joblib
import numpy as np

import quantour as qt
from quantour_plugins.densities.gibbs import GibbsMixture
from quantour_plugins.densities.stacked import shrunken_mixture
from quantour_plugins.densities.stacked.boosted.density import BoostedDensity
from quantour_plugins.densities.stacked.folds import (
    CrossFitted,
    Fold,
    distinct_rows,
    make_folds,
)
from quantour_plugins.densities.stacked.neighbours.density import NeighbourDensity
from quantour_plugins.densities.stacked.network.density import NetworkDensity
from quantour_plugins.densities.stacked.pool import Pool
from quantour_plugins.densities.stacked.weights import stacking_weights

# So few rows rank the members unreliably, and a posterior is the best guess until they do.
VERY_FEW_ROWS, ROWS_A_VARIABLE = 600, 5
# Given covariates the members differ in kind, and their average is a good guess too.
FAVOUR_WITH_COVARIATES = 0.25
POSTERIOR = GibbsMixture(n_components=10, n_burn=500, n_draws=100, thin=4, n_chains=2)
MIXTURE_SIZES = (2, 3, 5, 8)
ROWS_A_COMPONENT = 16
# Components × rows × variables², beyond which a joint mixture is slow and loses to the networks.
MIXTURE_WORK = 1.2e6


@attrs.frozen(eq=False, slots=False)
class StackedDensity(Pool):
    """The average of several conditional densities that best predicts held-out rows.

    It needs no tuning, and of the built-in densities it gives the smallest regions on real data.

    Parameters
    ----------
    members : "auto" or a list of densities and registered names
        ``"auto"`` picks among `NetworkDensity`, `NeighbourDensity`, `BoostedDensity`,
        `ShrunkenMixture` and `GibbsMixture` by the table's shape. It may be in the list too:
        ``["auto", "kde"]``.
    random_state : int or None
        Seeds the folds and the built-in members.
    n_jobs : int, optional
        Threads for the folds and trees: by default, those of the estimator. It changes no result.

    Attributes
    ----------
    members_ : list of Density
        The fitted members that earned a weight.
    weights_ : array
        Their weights, which sum to 1.
    scores_ : array
        Their mean held-out log densities.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (400, 1))
    >>> Y = np.hstack([np.sin(2 * X), X**2]) + 0.1 * rng.standard_normal((400, 2))
    >>> density = StackedDensity().fit(X, Y, np.ones(400))
    >>> density.log_density(np.zeros((1, 1)), np.array([[[0.0, 0.0], [1.0, 1.0]]])) > 0
    array([[ True, False]])
    """

    flexible: ClassVar[bool] = True

    members: str | Sequence[qt.Density | str] = "auto"
    random_state: int | None = 0
    n_jobs: int | None = None
    scores_: qt.Vector = qt.learnt()
    state_shapes = "scores_: K"

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        from threadpoolctl import threadpool_limits

        sample, seed = distinct_rows(X, Y, sample_weight), qt.check_seed(self.random_state)
        members, folds = self._candidates(sample, seed), make_folds(len(sample.Y), seed)
        fits, workers = [], qt.worker_count(self.n_jobs)
        setting = {"n_jobs": workers} if workers > 1 else {"backend": "sequential"}
        # The members' products are too small to share between threads; their folds are shared.
        with (
            threadpool_limits(1, "blas"),
            joblib.parallel_config(**setting),
            qt.progress("Stacking", len(members)) as advance,
        ):
            for member in members:
                fits.append(_cross_fit(member, sample, folds, seed))
                advance(1)
        scores = np.column_stack([held_out for _, held_out in fits])
        weights = sample.weights[np.concatenate([fold.held_out for fold in folds])]
        shares = stacking_weights(scores, weights, _favour(members, sample))
        kept = np.flatnonzero(shares)
        return attrs.evolve(
            self,
            members_=[fits[i][0] for i in kept],
            weights_=shares[kept],
            scores_=np.average(scores[:, kept], axis=0, weights=weights),
        )

    def _candidates(self, sample: qt.Sample, seed: int) -> list[qt.Density]:
        named = self.members if isinstance(self.members, list | tuple) else [self.members]
        if not named:
            raise ValueError("members is empty; give at least one density, or 'auto'.")
        members: list[qt.Density] = []
        for member in named:
            members += (
                _automatic(sample, seed) if member == "auto" else [qt.resolve(member, qt.Density)]
            )
        return members


def _automatic(sample: qt.Sample, seed: int) -> list[qt.Density]:
    (n, p), m = sample.X.shape, sample.Y.shape[1]
    work = min(n, shrunken_mixture.MOST_ROWS) * (p + m) ** 2
    most = min(qt.effective_size(sample.weights) / ROWS_A_COMPONENT, MIXTURE_WORK / work)
    sizes = [1, *(size for size in MIXTURE_SIZES if size <= most)]
    members: list[qt.Density] = [NetworkDensity()]
    if p:
        sparse = NetworkDensity(n_components=3, width=32, sparsity=1.2)
        members += [sparse, NeighbourDensity(), BoostedDensity()]
    if ROWS_A_VARIABLE * (p + m) <= n <= VERY_FEW_ROWS:
        members.append(POSTERIOR.with_params(random_state=seed))
    return members + [shrunken_mixture.ShrunkenMixture(size) for size in sizes]


def _favour(members: Sequence[qt.Density], sample: qt.Sample) -> qt.Vector:
    n, p = sample.X.shape
    posteriors = np.array([isinstance(m, GibbsMixture) and n <= VERY_FEW_ROWS for m in members])
    return posteriors * (FAVOUR_WITH_COVARIATES if p else 1.0)


def _cross_fit(
    member: qt.Density, sample: qt.Sample, folds: Sequence[Fold], seed: int
) -> tuple[qt.Density, qt.Vector]:
    """Return a fitted member and its log density at the held-out rows."""
    fitted: qt.Density
    if isinstance(member, CrossFitted):
        fitted, scores = member.cross_fit(sample, folds, seed)
    else:
        scores = np.concatenate(qt.parallel_map(functools.partial(_score, member, sample), folds))
        fitted = member.fit(sample.X, sample.Y, sample.weights)
    if not (scores < np.inf).all():
        raise ValueError(
            f"The member {type(member).__name__} gave NaN or infinity as the log density of a "
            "held-out row; mend it, or take it out of members."
        )
    return fitted, scores


def _score(member: qt.Density, sample: qt.Sample, fold: Fold) -> qt.Vector:
    train, rows = sample.take(fold.train), fold.held_out
    fitted = member.fit(train.X, train.Y, train.weights)
    return fitted.log_density(sample.X[rows], sample.Y[rows, None])[:, 0]
