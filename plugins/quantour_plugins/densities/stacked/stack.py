"""The stacked density."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import joblib
import numpy as np

import quantour as qt
from quantour.mixtures import affordable, has_many_responses, split_covariates
from quantour_plugins.densities.gibbs import GibbsMixture
from quantour_plugins.densities.sample_density import SampleDensity
from quantour_plugins.densities.stacked import shrunken_mixture
from quantour_plugins.densities.stacked.boosted.density import BoostedDensity
from quantour_plugins.densities.stacked.folds import MANY_ROWS, Fold, plan_folds
from quantour_plugins.densities.stacked.neighbours.density import NeighbourDensity
from quantour_plugins.densities.stacked.network.density import NetworkDensity
from quantour_plugins.densities.stacked.pool import Pool
from quantour_plugins.densities.stacked.shrunken_student import ShrunkenStudent
from quantour_plugins.densities.stacked.weights import gain_of_members, stacking_weights

# Sparse enough to find a few useful covariates among dozens, and to leave smooth effects smooth.
SPARSE_NETWORK = NetworkDensity(sparsity=1.3, n_knots=10)
# A long table supports more components, and has only two folds to contribute them. These are
# by the number of responses, which make each one dearer.
LONG_TABLE_COMPONENTS = {1: 24, 2: 24, 3: 14}
# Without the training rows, this stands in for the neighbours on fine detail.
FINE_NETWORK = NetworkDensity(sparsity=0.9, n_knots=24)
# On fewer rows, the tree-based members win the held-out rows by chance, with too narrow a fit.
FEWEST_FOR_TREES = 20
# Averaging over a posterior pays only on short tables, which must still have rows for each column.
SHORT_TABLE, ROWS_A_VARIABLE = 600, 5
POSTERIOR = GibbsMixture(n_components=10, n_burn=500, n_draws=100, thin=4, n_chains=2)
MOST_COMPONENTS, ROWS_A_COMPONENT = 8, 16
# Components × rows × variables², beyond which a joint mixture is slow and loses to the networks.
MIXTURE_WORK = 1.2e6


@attrs.frozen(eq=False, slots=False)
class StackedDensity(SampleDensity, Pool):
    """The average of several conditional densities that best predicts held-out rows.

    It needs no tuning, and of the built-in densities it gives the smallest regions on real data.

    Parameters
    ----------
    members : "auto" or a list of densities and registered names
        ``"auto"`` picks among `NetworkDensity`, `NeighbourDensity`, `BoostedDensity`,
        `ShrunkenMixture` and `GibbsMixture` by the table's shape and by `keep_rows`. It may be in
        the list too: ``["auto", "kde"]``.
    random_state : int or None
        Seeds the folds and the built-in members.
    n_jobs : int, optional
        Threads for the folds and trees: by default, those of the estimator. It changes no result.
    keep_rows : bool
        Whether members may consist of the training rows, as `NeighbourDensity` does. They make
        regions smaller, but anyone with the saved model can read the rows.

    Attributes
    ----------
    members_ : list of Density
        The fitted members that earned a weight.
    weights_ : array
        Their weights, which sum to 1.
    scores_ : array
        Their mean held-out log densities.
    gain_of_rows_ : float
        About how many times smaller the regions would be with `keep_rows`; 1 if it is set.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (400, 1))
    >>> Y = np.hstack([np.sin(2 * X), X**2]) + 0.1 * rng.standard_normal((400, 2))
    >>> density = StackedDensity().fit(X, Y, np.ones(400))
    >>> density.log_density(np.zeros((1, 1)), np.array([[[0.0, 0.0], [1.0, 1.0]]])) > 0
    array([[ True, False]])
    """

    state_version = 2

    members: str | Sequence[qt.Density | str] = "auto"
    random_state: int | None = 0
    n_jobs: int | None = None
    keep_rows: bool = True
    scores_: qt.Vector = qt.learnt()
    gain_of_rows_: float = qt.learnt(1.0)
    chosen_: list[qt.Density] | None = qt.learnt(saved=False)
    state_shapes = "scores_: K"

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return state | {"keep_rows": True, "gain_of_rows_": 1.0}

    @property
    def becomes_student(self) -> bool:
        return self.members == "auto"

    def fit_sample(self, sample: qt.Sample) -> Self:
        from threadpoolctl import threadpool_limits

        seed = qt.check_seed(self.random_state)
        sample, folds = plan_folds(sample, seed)
        members = self._candidates(sample, seed)
        fits, workers = [], qt.worker_count(self.n_jobs)
        setting = {"n_jobs": workers} if workers > 1 else {"backend": "sequential"}
        # The members' products are too small to share between threads; their folds are shared.
        with (
            threadpool_limits(1, "blas"),
            joblib.parallel_config(**setting),
            qt.progress("Stacking", len(members)) as advance,
        ):
            for member in members:
                # A member that cannot be kept only tells what is lost, for which half will do.
                step = 2 if member.holds_rows and not self.keep_rows else 1
                fits.append(_cross_fit(member, sample, folds[: -(-len(folds) // step)], seed))
                advance(1)
        weights = sample.weights[np.concatenate([fold.held_out for fold in folds])]
        allowed = [i for i, (fit, _) in enumerate(fits) if self.keep_rows or not fit.holds_rows]
        shares = np.zeros(len(fits))
        shares[allowed] = stacking_weights(np.column_stack([fits[i][1] for i in allowed]), weights)
        kept = np.flatnonzero(shares)
        return attrs.evolve(
            self,
            members_=[fits[i][0] for i in kept],
            weights_=shares[kept],
            scores_=np.average([fits[i][1] for i in kept], axis=1, weights=weights),
            gain_of_rows_=gain_of_members([scores for _, scores in fits], weights, allowed),
            chosen_=[members[i] for i in kept],
        )

    def settled(self) -> Self:
        return self.with_params(members=self.chosen_ or self.members)

    def summary(self) -> str:
        pairs = zip(self.weights_, self.members_, strict=True)
        return "\n".join(f"{weight:.2f} {type(member).__name__}" for weight, member in pairs)

    def holds_rows_unasked(self) -> bool:
        return self.holds_rows

    def _candidates(self, sample: qt.Sample, seed: int) -> list[qt.Density]:
        named = self.members if isinstance(self.members, list | tuple) else [self.members]
        if not named:
            raise ValueError("members is empty; give at least one density, or 'auto'.")
        members: list[qt.Density] = []
        for member in named:
            if member == "auto":
                members += _automatic(sample, seed, self.keep_rows)
                continue
            members.append(qt.resolve(member, qt.Density))
            if members[-1].own_scale:
                raise ValueError(
                    f"{member!r} wants its own scale, but a stack's members share one."
                )
            if members[-1].holds_rows and not self.keep_rows:
                raise ValueError(
                    f"{type(members[-1]).__name__} consists of the training rows, so as a member "
                    "it needs keep_rows=True, or --keep-rows on the command line."
                )
        return members


def _automatic(sample: qt.Sample, seed: int, keep_rows: bool) -> list[qt.Density]:
    if has_many_responses(sample.Y):
        return [ShrunkenStudent()]
    (n, p), m = sample.X.shape, sample.Y.shape[1]
    work = min(n, shrunken_mixture.MOST_ROWS) * (p + m) ** 2
    size = min(qt.effective_size(sample.weights) / ROWS_A_COMPONENT, MIXTURE_WORK / work)
    network = SPARSE_NETWORK if p > 1 else NetworkDensity()
    if n >= MANY_ROWS and m in LONG_TABLE_COMPONENTS:
        network = network.with_params(n_components=LONG_TABLE_COMPONENTS[m])
    members: list[qt.Density] = [network]
    if p and n >= FEWEST_FOR_TREES:
        members.append(NeighbourDensity())
        if not keep_rows:
            members += [BoostedDensity(), *[FINE_NETWORK] * (n > SHORT_TABLE)]
    if ROWS_A_VARIABLE * (p + m) <= n <= SHORT_TABLE:
        # The stack's own held-out rows judge these joint covariates.
        joint = split_covariates(sample.X, sample.Y, "auto", affordable(n))[0]
        members.append(POSTERIOR.with_params(covariates=joint, random_state=seed))
    return [*members, shrunken_mixture.ShrunkenMixture(int(np.clip(size, 1, MOST_COMPONENTS)))]


def _cross_fit(
    member: qt.Density, sample: qt.Sample, folds: Sequence[Fold], seed: int
) -> tuple[qt.Density, qt.Vector]:
    """Return a fitted member and its log density at the held-out rows."""
    fitted, scores = member.cross_fit(sample, folds, seed)
    if not (scores < np.inf).all():
        raise ValueError(
            f"The member {type(member).__name__} gave NaN or infinity as the log density of a "
            "held-out row; mend it, or take it out of members."
        )
    return fitted, scores
